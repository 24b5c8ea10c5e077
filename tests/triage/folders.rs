//! From a folder of files to findings.

use crate::support::{BUGS, Project, errors, findings, folder_of, shader, text};
use serde_json::{Value, json};

fn with_status(summary: &Value, status: &str) -> usize {
    summary["files"].as_array().unwrap().iter().filter(|file| file["status"] == status).count()
}

#[test]
fn a_thousand_files_with_ten_bugs_give_ten_minimized_findings() {
    let project = Project::new();
    for number in 0..1000 {
        let (name, contents) = match number % 20 {
            0 => ("notes.txt", b"nothing to see".to_vec()),
            1 => ("image.png", b"\x89PNG\r\n\x1a\n\xff\xfe".to_vec()),
            2..10 => ("good.wgsl", shader("nothing", number % 7).into_bytes()),
            10 => ("from windows.WGSL", format!("\u{feff}{}", shader(BUGS[0], 2).replace('\n', "\r\n")).into_bytes()),
            rest => ("bad shader.wgsl", shader(BUGS[rest - 10], number % 13).into_bytes()),
        };
        project.write(
            &format!("in/part {}/{}{name}", number % 3, "xyz".repeat(number % 5) + &number.to_string()),
            contents,
        );
    }
    let summary = project.triage("-- ./cc @@");
    assert_eq!(["failed", "passed", "refused"].map(|status| with_status(&summary, status)), [500, 400, 100]);
    assert_eq!(findings(&summary).len(), 10);
    for bug in BUGS {
        let finding = findings(&summary).iter().find(|finding| text(&finding["message"]).contains(bug)).unwrap();
        let repro = project.read(text(&finding["repro"]));
        assert_eq!((&finding["count"], &finding["minimized"]), (&json!(50), &json!(true)));
        assert!(repro.contains(&format!("use_{bug}")) && repro.len() < 40, "{repro}");
    }
}

#[test]
fn a_second_run_does_only_what_is_left() {
    let project = Project::new();
    project.write("in/a.wgsl", shader("matrix", 9));
    project.write("in/b.wgsl", shader("matrix", 3));
    let state =
        |summary: Value| json!([summary["runs"], summary["findings"][0]["count"], summary["findings"][0]["minimized"]]);
    assert_eq!(state(project.triage("--reduce-time 0s -- ./cc @@")), json!([2, 2, false]));
    // As a killed run leaves it.
    project.write("out/triage.jsonl", project.read("out/triage.jsonl") + "{\"tested\":{\"set");
    assert_eq!(state(project.triage("-- ./cc @@")), json!([0, 2, true]));
    project.write("in/c.wgsl", shader("matrix", 1));
    assert_eq!(state(project.triage("-- ./cc @@")), json!([1, 3, true]));
    // A new build runs every file again, and counts none twice.
    project.compiler("cc", &["matrix"]);
    assert_eq!(state(project.triage("-- ./cc @@")), json!([3, 3, true]));
    assert_eq!(std::fs::read_dir(project.path("in")).unwrap().count(), 3);
}

#[test]
fn a_file_keeps_its_name_and_its_headers() {
    let project = Project::new();
    project.script(
        "cc",
        "case $1 in *.frag.hlsl) ;; *) exit 0;; esac
        cat \"$1\" \"$(dirname \"$1\")/common.h\" 2>/dev/null | grep -q needle && kill -ABRT $$; exit 0",
    );
    project.write("in/a.frag.hlsl", "#include \"common.h\"\nvoid main() {}\n");
    project.write("in/common.h", "int unused;\nint needle;\n");
    let summary = project.triage("-- ./cc @@");
    let [finding] = &findings(&summary)[..] else { panic!("{summary}") };
    assert!(text(&finding["repro"]).ends_with("/a.frag.hlsl"));
    assert_eq!(project.json("replay", "out -- ./cc @@").1[0]["status"], "failing");
}

#[test]
fn names_and_output_stay_text() {
    let project = Project::new();
    project.script(
        "bin/loud",
        "grep -q use_ \"$1\" || exit 0; printf 'Assertion failed: \\033]0;title\\007 <script>\\n'; kill -ABRT $$",
    );
    project.write("in/$(touch planted) `touch planted`';.wgsl", shader("it", 1));
    project.write("in/-o\u{1b}[2J.wgsl", shader("it", 5));
    let output = project.run("triage in --out out -- loud @@");
    assert!(output.status.success() && ![output.stdout, output.stderr].concat().contains(&0x1b));
    let summary = project.triage("-- loud @@");
    let [finding] = &findings(&summary)[..] else { panic!("{summary}") };
    let folder = folder_of(finding);
    let repro = project.command("sh").arg(format!("{folder}/repro.sh")).output().unwrap();
    assert!(!repro.status.success() && String::from_utf8_lossy(&repro.stdout).contains("Assertion failed"));
    assert!(!project.path("planted").exists() && !project.path(&format!("{folder}/planted")).exists());
}

#[test]
fn refusals_and_hangs_are_findings_of_their_own_kinds() {
    let project = Project::new();
    project.script(
        "cc",
        "grep -q spin \"$1\" && while :; do :; done; grep -q odd \"$1\" || exit 0; echo 'error: odd type'; exit 1",
    );
    project.write("in/a.wgsl", "spin");
    project.write("in/b.wgsl", "odd");
    let kinds =
        |summary: Value| findings(&summary).iter().map(|finding| text(&finding["kind"]).to_owned()).collect::<Vec<_>>();
    assert_eq!(kinds(project.triage("--timeout 400ms --reduce-time 0s -- ./cc @@")), ["hang"]);
    assert_eq!(kinds(project.triage("--timeout 400ms --reduce-time 0s --refusals -- ./cc @@")), ["hang", "rejected"]);
}

#[test]
fn a_failure_that_never_shows_again_is_not_reported() {
    let project = Project::new();
    project.script("cc", "mkdir \"$(dirname \"$0\")/once\" 2>/dev/null && kill -SEGV $$; exit 0");
    project.write("in/a.wgsl", shader("it", 1));
    let summary = project.triage("-- ./cc @@");
    assert_eq!((findings(&summary).len(), with_status(&summary, "unconfirmed")), (0, 1));
}

#[test]
fn mistakes_are_named() {
    let project = Project::new();
    project.write("in/notes.txt", "nothing to see");
    for (arguments, cause) in [
        ("missing -- ./cc @@", "\"missing\""),
        ("in -- ./cc", "has no @@"),
        ("in -- ./absent @@", "not an executable file"),
        ("in --target naga -- ./cc @@", "not both"),
        ("in --out in -- ./cc @@", "both an input and `--out`"),
        ("in -- ./cc @@", "no file was compiled; in/notes.txt: expected a function"),
        ("in --target naga", "it is not a shader"),
    ] {
        let output = project.run(&format!("triage {arguments}"));
        assert!(output.status.code() == Some(2) && errors(&output).contains(cause), "{arguments}: {}", errors(&output));
    }
}

#[test]
fn a_crash_that_spoils_its_worker_is_minimized_in_fresh_ones() {
    let project = Project::new();
    project.script(
        "cc",
        r#"grep -q use_matrix "$1" && : >"$XDG_CACHE_HOME/spoiled"
           [ -e "$XDG_CACHE_HOME/spoiled" ] || exit 0
           echo 'LLVM ERROR: the cache is spoiled'; kill -ABRT $$"#,
    );
    project.write("in/a.wgsl", shader("matrix", 3));
    let summary = project.triage("-- ./cc @@");
    let [finding] = &findings(&summary)[..] else { panic!("{summary}") };
    let repro = project.read(text(&finding["repro"]));
    assert!(repro.contains("use_matrix") && !repro.contains("let"), "{repro}");
}
