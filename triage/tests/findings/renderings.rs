//! The table, the summary, the report, the script and SARIF.

use crate::samples::{HOSTILE, HOSTILE_NAME, contents, crash, hostile, new_store, wrong_result};
use diverge_triage::render::{Summary, table};
use diverge_triage::{Contents, Finding};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

fn written((finding, contents): (Finding, Contents), name: &str) -> String {
    let (_out, store) = new_store();
    fs::read_to_string(store.save(&finding, &contents).unwrap().join(name)).unwrap()
}

fn has_controls(text: &str) -> bool {
    text.contains(['\u{1b}', '\u{7}', '\r', '\u{202e}'])
}

#[test]
fn the_table_fits_its_width_and_passes_no_control_character() {
    let (_out, store) = new_store();
    assert_eq!(table(&[], 80), "No findings.");
    let folder = store.save(&crash().0, &crash().1).unwrap();
    let expected = format!(
        "KIND   STAGE  HITS  MESSAGE\ncrash  flowc   412  assertion failed: open_regions.is_…\n  {}/repro.spvasm",
        folder.display()
    );
    assert_eq!(table(&store.load().unwrap().findings, 55), expected);

    store.save(&hostile().0, &hostile().1).unwrap();
    let text = table(&store.load().unwrap().findings, 1000);
    assert!(!has_controls(&text) && text.contains(r"\u{1b}[2J") && text.lines().count() == 5, "{text}");
}

#[test]
fn the_summary_has_the_documented_keys() {
    let (_out, store) = new_store();
    let (finding, contents) = crash();
    let folder = store.save(&finding, &contents).unwrap();
    let summary = json!(Summary::new(10, 40, 1.5, &store.load().unwrap().findings));
    assert_eq!(json!([summary["programs"], summary["runs"], summary["seconds"]]), json!([10, 40, 1.5]));
    let row = ["bucket", "kind", "stage", "count", "message", "repro"].map(|key| &summary["findings"][0][key]);
    assert_eq!(
        json!(row),
        json!([finding.bucket, "crash", "flowc", 412, finding.message, folder.join("repro.spvasm")])
    );
}

#[test]
fn the_report_has_what_a_maintainer_asks_for() {
    let report = written(wrong_result(), "report.md");
    for part in [
        "# shadec gives a wrong result: out.total is 1 on lane 1",
        "- **Compiler:** shadec 1.2.0",
        "- **Fails in:** 3 of 10 runs",
        "```wgsl\n@compute",
        "2 of 6 values differ.",
        "| `out.total` | 4 | `8` | `4` | **differs** |",
        "| level O0 | goes away |",
    ] {
        assert!(report.contains(part), "{part} is not in\n{report}");
    }
}

#[test]
fn the_report_of_a_huge_or_binary_reproducer_can_still_be_pasted() {
    let huge = Contents { log: "noise ".repeat(99_000), ..contents("repro.wgsl", &"let a = 1;\n".repeat(99_000)) };
    let report = written((crash().0, huge), "report.md");
    assert!(report.len() < 65_536 && report.contains("The start of `repro.wgsl`"));
    assert!(
        written((crash().0, contents("repro.spv", "\u{3}\u{2}\0\0")), "report.md")
            .contains("See the file `repro.spv`.")
    );
}

#[test]
fn outside_text_adds_no_markup_to_the_report() {
    let report = written(hostile(), "report.md");
    assert!(!has_controls(&report));
    let (mut headings, mut cells, mut in_code) = (0, 0, false);
    for event in Parser::new_ext(&report, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                panic!("{event:?}")
            }
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Code(text) => cells += usize::from(text.starts_with("</script>") && text.ends_with(" end")),
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(_) => in_code = false,
            Event::Text(text) => assert!(in_code || !text.contains(['@', '#', '<', '`']), "{text}"),
            _ => {}
        }
    }
    assert_eq!((headings, cells), (5, 3), "{report}");
}

#[test]
fn the_script_passes_each_word_untouched_from_any_folder() {
    let (out, store) = new_store();
    let (mut finding, contents) = hostile();
    finding.commands.push(vec!["cat".into(), HOSTILE_NAME.into()]);
    let folder = store.save(&finding, &contents).unwrap();
    // Through `sh`, since a file that another thread's child still has open cannot be executed.
    let output = Command::new("sh").arg(folder.join("repro.sh")).current_dir(out.path()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), HOSTILE.repeat(2));
    assert!(!folder.join("ran").exists() && !out.path().join("ran").exists());
}

#[test]
fn the_script_needs_diverge_only_where_the_compiler_is_not_enough() {
    assert!(written(crash(), "repro.sh").ends_with("\nflowc -O repro.spvasm\n"));
    assert!(written(wrong_result(), "repro.sh").ends_with("\ndiverge replay .\n"));
    assert!(written(wrong_result(), "report.md").contains("```sh\nshadec repro.wgsl\n```"));
    let linked_in = Finding { commands: Vec::new(), ..crash().0 };
    assert!(written((linked_in, crash().1), "repro.sh").ends_with("\ndiverge replay .\n"));
}

#[test]
fn sarif_points_at_reproducers_and_holds_no_links_or_placeholders() {
    let (out, store) = new_store();
    for (finding, contents) in [crash(), hostile()] {
        store.save(&finding, &contents).unwrap();
    }
    store.publish().unwrap();
    let sarif: Value = serde_json::from_slice(&fs::read(out.path().join("findings.sarif")).unwrap()).unwrap();
    assert_eq!(sarif["version"], "2.1.0");
    let run = &sarif["runs"][0];
    let uri =
        |index: usize| run["results"][index]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str();
    assert!(out.path().join(uri(0).unwrap()).is_file());
    assert!(
        uri(1).unwrap().ends_with(
            "/javascript%3Aa%20%3Cb%3E%20%22c%22%20%27d%27%20%24%28touch%20ran%29%20%60e%60%20%23%3F%25.wgsl"
        )
    );
    assert_eq!(run["results"][1]["ruleId"], run["tool"]["driver"]["rules"][1]["id"]);
    let message = run["results"][1]["message"]["text"].as_str().unwrap();
    assert!(!has_controls(message) && !message.contains("](") && message.contains(" {{0}} "), "{message}");
}
