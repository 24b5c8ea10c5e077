//! `--known`, `--baseline`, `--check` and `mark`.

use crate::planted::{COPY, MINE, checked, each, folder_of, miscompiling, panicking};
use crate::support::{Sandbox, findings, text};
use serde_json::{Value, json};

fn night(sandbox: &Sandbox, script: &str, options: &str) -> (i32, Value) {
    checked(sandbox.script_stage(script, ""), &format!("fuzz {MINE} --count 25 --check {options}"))
}

#[test]
fn a_crash_stays_known_when_its_line_moves_or_its_message_is_reworded() {
    let sandbox = Sandbox::new();
    let (status, first) = night(&sandbox, &panicking("operands of a subtraction differ", 10), "--seed 1 --out known/a");
    assert_eq!((status, each(&first, "standing")), (1, vec![&json!("new")]));

    let moved = panicking("operands of a subtraction differ", 99);
    let (status, second) = night(&sandbox, &moved, "--seed 2 --known known --out moved");
    assert_eq!((status, each(&second, "bucket")), (0, each(&first, "bucket")));

    let reworded = panicking("cannot fold these two integers", 99);
    let (status, third) = night(&sandbox, &reworded, "--seed 3 --known known --out reworded");
    assert_eq!((status, each(&third, "standing")), (0, vec![&json!("known")]));
    let (_, merged) = checked(&sandbox, "merge reworded --out known/a");
    assert_eq!(each(&merged, "message"), [&json!("cannot fold these two integers")]);

    let elsewhere = panicking("the register file is exhausted", 5).replace("mine::fold", "mine::allocate");
    assert_eq!(night(&sandbox, &elsewhere, "--seed 3 --known known --out other").0, 1);
}

#[test]
fn a_wrong_result_stays_known_when_the_generator_changes_and_another_is_new() {
    let sandbox = Sandbox::new();
    let (status, first) = night(&sandbox, &miscompiling("swapped-subtraction"), "--seed 1 --out known");
    assert_eq!((status, each(&first, "kind")), (1, vec![&json!("wrong-result")]));
    let (status, second) = night(&sandbox, &miscompiling("swapped-subtraction"), "--seed 2 --known known --out second");
    assert_eq!((status, each(&second, "bucket")), (0, each(&first, "bucket")));

    // As an older generator, with other names for its features, would have stored it.
    let file = format!("{}/finding.json", folder_of(&findings(&first)[0]));
    let mut stored: Value = serde_json::from_slice(&std::fs::read(sandbox.path(&file)).unwrap()).unwrap();
    (stored["features"], stored["bucket"]) = (json!(["minus"]), json!("0123456789ab"));
    sandbox.write(&file, stored.to_string());
    let (status, third) = night(&sandbox, &miscompiling("swapped-subtraction"), "--seed 3 --known known --out third");
    assert_eq!((status, each(&third, "standing")), (0, vec![&json!("known")]));

    let (status, fourth) = night(&sandbox, &miscompiling("swapped-branch"), "--seed 3 --known known --out fourth");
    assert_eq!((status, &fourth["fixed"][0]["bucket"]), (1, &json!("0123456789ab")));
}

#[test]
fn only_a_regression_fails_against_a_baseline() {
    let sandbox = Sandbox::new();
    let bug = panicking("operands of a subtraction differ", 10);
    let config = std::fs::read_to_string(sandbox.script_stage("", "").path("diverge.toml")).unwrap();
    sandbox.write("old.toml", config.replace("stage.sh", "old.sh"));
    for (old, out, expected) in [(&bug[..], "same", (0, "baseline")), (COPY, "worse", (1, "new"))] {
        let (status, summary) =
            night(sandbox.write("old.sh", old), &bug, &format!("--seed 1 --baseline old.toml --out {out}"));
        assert_eq!((status, each(&summary, "standing")), (expected.0, vec![&json!(expected.1)]));
    }
    let error = sandbox.write("old.toml", "").error(&format!("fuzz {MINE} --baseline old.toml"));
    assert!(error.contains("--baseline") && error.contains("mine"), "{error}");
    assert!(sandbox.error("fuzz --known absent").contains("absent"));

    assert_eq!(checked(&sandbox, "fuzz --target naga:trusted --count 0 --check --out worse").0, 0, "another stage's");
    let (status, after_the_fix) = night(&sandbox, COPY, "--seed 1 --out worse");
    assert_eq!((status, findings(&after_the_fix).len()), (0, 0));
    assert_eq!(checked(&sandbox, "replay worse/fixed --config diverge.toml").1["status"], "fixed");
}

#[test]
fn a_mark_silences_the_check_and_follows_the_bug() {
    let (sandbox, bug) = (Sandbox::new(), panicking("operands of a subtraction differ", 10));
    let (_, first) = night(&sandbox, &bug, "--seed 1 --out first");
    let (folder, url) = (folder_of(&findings(&first)[0]), "https://example.com/issues/7");
    assert!(sandbox.error("mark first --intended").contains("not the folder of one finding"));
    assert!(sandbox.error(&format!("mark {folder} --reported javascript:alert(1)")).contains("expected an address"));
    assert!(sandbox.run(&["mark", folder, "--reported", url]).status.success());
    assert_eq!(night(&sandbox, &bug, "--seed 2 --out first").0, 0);

    night(&sandbox, &bug, "--seed 3 --out second");
    let (status, merged) = checked(&sandbox, "merge second first --out both --check");
    assert_eq!((status, each(&merged, "mark")), (0, vec![&json!({"status": "reported", "url": url})]));
    assert!(text(&std::fs::read(sandbox.path("both/summary.md")).unwrap()).contains(&format!("<{url}>")));

    assert!(sandbox.run(&["mark", folder, "--intended", "--reason", "@someone says so"]).status.success());
    checked(&sandbox, "merge first --out both");
    let sarif: Value = serde_json::from_slice(&std::fs::read(sandbox.path("both/findings.sarif")).unwrap()).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["suppressions"][0]["justification"], "intended: @someone says so");
    assert!(text(&std::fs::read(sandbox.path("both/summary.md")).unwrap()).contains("`@someone`"));

    assert!(sandbox.run(&["mark", folder, "--clear"]).status.success());
    assert_eq!(checked(&sandbox, "merge first --out both --check").0, 1);
}
