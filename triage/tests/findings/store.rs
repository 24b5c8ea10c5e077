//! One writer, and folders that are damaged or came from a stranger.

use crate::samples::{contents, crash, finding, new_store, strings};
use diverge_triage::store::{Error, load};
use diverge_triage::{Attachment, Contents, Finding, Kind, Store};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

fn edit_json(folder: &Path, key: &str, value: Value) {
    let path = folder.join("finding.json");
    let mut finding: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    finding[key] = value;
    fs::write(path, finding.to_string()).unwrap();
}

#[test]
fn a_finding_loads_as_it_was_saved() {
    let (out, store) = new_store();
    let (finding, contents) = crash();
    let folder = store.save(&finding, &contents).unwrap();
    assert_eq!(folder, out.path().join(format!("findings/flowc-crash-{}", finding.bucket)));

    for path in [out.path(), &out.path().join("findings"), &folder] {
        let [stored] = &load(path).unwrap().findings[..] else { panic!("{path:?} should hold one finding") };
        assert_eq!(stored.contents().unwrap(), contents);
        assert_eq!((&stored.finding.graph, stored.finding.count), (&finding.graph, 412));
        assert_eq!(stored.finding.title, "flowc crashes in structurize: assertion failed: open_regions.is_empty()");
    }
}

#[test]
fn only_a_better_finding_replaces_the_stored_one() {
    let (out, store) = new_store();
    let kept_after = |minimized, source: &str| {
        let finding = Finding { minimized, ..finding("flowc", Kind::Crash, "lost block") };
        let folder = store.save(&finding, &contents("repro.wgsl", source)).unwrap();
        fs::read_to_string(folder.join("repro.wgsl")).unwrap()
    };
    assert_eq!(kept_after(false, "ab"), "ab");
    assert_eq!(kept_after(true, "abcd"), "abcd");
    assert_eq!(kept_after(false, "a"), "abcd");
    assert_eq!(kept_after(true, "abcde"), "abcd");
    assert_eq!(kept_after(true, "abc"), "abc");
    assert_eq!(kept_after(true, "xyz"), "xyz");
    assert_eq!(fs::read_dir(out.path().join("findings")).unwrap().count(), 1);
    assert_eq!(fs::read_dir(out.path()).unwrap().count(), 2, "only findings/ and runs/ remain");
}

#[test]
fn hits_add_up_over_runs_and_reach_the_finding_when_published() {
    let (out, store) = new_store();
    let finding = finding("flowc", Kind::Hang, "timeout");
    let folder = store.save(&finding, &contents("repro.wgsl", "loop {}")).unwrap();
    (0..1000).for_each(|_| store.add_hits(&finding.bucket, 1));
    drop(store);

    let store = Store::open(out.path()).unwrap();
    store.add_hits(&finding.bucket, 5);
    for _ in 0..2 {
        assert_eq!(store.publish().unwrap().findings[0].finding.count, 1005);
    }
    assert_eq!(load(&folder).unwrap().findings[0].finding.count, 1005);
}

#[test]
fn three_examples_are_kept_and_a_long_log_keeps_both_ends() {
    let (_out, store) = new_store();
    let examples = (0..5).map(|index| Attachment::new(format!("example-{index}.wgsl"), "fn f() {}")).collect();
    let log = format!("first\n{}last\n", "flöod\n".repeat(400_000));
    store.save(&crash().0, &Contents { examples, log, ..crash().1 }).unwrap();
    let stored = store.load().unwrap().findings[0].contents().unwrap();
    assert_eq!(stored.examples.len(), 3);
    assert!(stored.log.starts_with("first\n") && stored.log.ends_with("last\n") && stored.log.len() < 1_100_000);
}

#[test]
fn nothing_private_is_written() {
    let (out, store) = new_store();
    let private =
        "account7@box12 /home/account7/.cargo/registry/src/index-1f/spirt-0.2.0/src/cfg.rs:9 /tmp/.tmpQ1/in.spv";
    let finding = Finding {
        commands: vec![strings(&["/home/account7/llvm build/llc", "/tmp/.tmpQ1/repro.ll"])],
        ..finding("llc", Kind::Crash, private)
    };
    let folder = store.save(&finding, &Contents { log: private.into(), ..contents("repro.ll", "ret void") }).unwrap();
    store.publish().unwrap();

    let written = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for path in written.chain(["index.html", "findings.sarif"].map(|name| out.path().join(name))) {
        let text = fs::read_to_string(&path).unwrap();
        assert!(
            ["account7", "box12", "tmpQ1", ".cargo", "diverge out"].iter().all(|word| !text.contains(word)),
            "{text}"
        );
    }
    assert_eq!(fs::read_to_string(folder.join("log.txt")).unwrap(), "USER@HOST spirt-0.2.0/src/cfg.rs:9 in.spv");
    assert!(fs::read_to_string(folder.join("repro.sh")).unwrap().ends_with("\"$HOME\"/'llvm build/llc' repro.ll\n"));
}

#[test]
fn damaged_findings_are_named_and_the_rest_load() {
    type Damage = fn(&Path);
    let damages: [(&str, Damage); 9] = [
        ("EOF while parsing", |folder| fs::write(folder.join("finding.json"), "{\"bucket\":").unwrap()),
        ("\"format_version\" is missing", |folder| fs::write(folder.join("finding.json"), "[]").unwrap()),
        ("\"repro.wgsl\" is missing", |folder| fs::remove_file(folder.join("repro.wgsl")).unwrap()),
        ("format version 2", |folder| edit_json(folder, "format_version", json!(2))),
        ("not 12 hex digits", |folder| edit_json(folder, "bucket", json!("../x"))),
        ("names no node", |folder| edit_json(folder, "graph", json!({"nodes": [], "edges": [{"from": 0, "to": 0}]}))),
        ("not a plain file name", |folder| edit_json(folder, "repro", json!("../../outside.txt"))),
        ("is a symbolic link", |folder| {
            symlink("../../outside.txt", folder.join("link")).unwrap();
            edit_json(folder, "repro", json!("link"));
        }),
        ("is a link or a file", |folder| {
            fs::remove_dir_all(folder).unwrap();
            symlink("..", folder).unwrap();
        }),
    ];
    for (reason, damage) in damages {
        let (out, store) = new_store();
        fs::write(out.path().join("outside.txt"), "private").unwrap();
        store.save(&crash().0, &crash().1).unwrap();
        let folder = store.save(&finding("shadec", Kind::Hang, "timeout"), &contents("repro.wgsl", "loop {}")).unwrap();
        damage(&folder);

        let loaded = store.publish().unwrap();
        assert_eq!((loaded.findings.len(), loaded.skipped.len()), (1, 1), "{reason}");
        let message = loaded.skipped[0].to_string();
        assert!(message.contains(reason) && message.contains("shadec-hang-"), "{message}");
    }
}

#[test]
fn saving_repairs_a_damaged_finding_and_spares_a_newer_one() {
    let (_out, store) = new_store();
    let (finding, contents) = crash();
    let folder = store.save(&finding, &contents).unwrap();
    fs::remove_file(folder.join("log.txt")).unwrap();
    store.save(&finding, &contents).unwrap();
    assert!(store.load().unwrap().skipped.is_empty());

    edit_json(&folder, "format_version", json!(2));
    store.save(&finding, &contents).unwrap();
    assert!(matches!(store.load().unwrap().skipped[..], [Error::NewerFormat { version: 2, .. }]));
}

#[test]
fn a_finding_that_an_editor_saved_with_a_byte_order_mark_loads() {
    let (_out, store) = new_store();
    let path = store.save(&crash().0, &crash().1).unwrap().join("finding.json");
    let before = store.load().unwrap().findings;
    fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"))).unwrap();
    assert_eq!(store.load().unwrap().findings, before);
}

#[test]
fn no_name_leads_out_of_the_folder() {
    let (out, store) = new_store();
    let outside = out.path().join("outside.txt");
    fs::write(&outside, "private").unwrap();
    let folder = store.save(&crash().0, &crash().1).unwrap();
    symlink(&outside, folder.join("link")).unwrap();
    let stored = store.load().unwrap().findings.remove(0);

    for name in ["../../outside.txt", outside.to_str().unwrap(), "link", "..", ""] {
        assert!(matches!(stored.read_file(name), Err(Error::Damaged { .. })), "{name}");
    }
    for name in ["../../outside.txt", "finding.json", "-rf", "two\nlines"] {
        assert!(matches!(store.save(&crash().0, &contents(name, "x")), Err(Error::Invalid(_))), "{name}");
    }
    symlink(&outside, out.path().join("index.html")).unwrap();
    store.publish().unwrap();
    assert_eq!(fs::read_to_string(outside).unwrap(), "private");
}
