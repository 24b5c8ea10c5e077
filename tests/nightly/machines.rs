//! Shards, shared folders, merging, and campaigns that are killed or cannot go on.

use crate::planted::{COPY, MINE, checked, each, folder_of, miscompiling, panicking};
use crate::support::{Sandbox, findings, text};
use serde_json::Value;
use std::collections::BTreeSet;
use std::process::{Child, Stdio};
use std::time::Duration;

/// A stage that notes each module that it is given.
fn noting(sandbox: &Sandbox) -> String {
    format!("cksum <\"$1\" >>'{}'; {COPY}", sandbox.path("seen").display())
}

fn take_seen(sandbox: &Sandbox) -> Vec<String> {
    let mut seen: Vec<_> = std::fs::read_to_string(sandbox.path("seen")).unwrap().lines().map(String::from).collect();
    seen.sort();
    sandbox.write("seen", "");
    seen
}

fn spawn(sandbox: &Sandbox, words: &str) -> Child {
    let words: Vec<_> = words.split(' ').chain(["--json"]).collect();
    sandbox.command(&words).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn hits(summary: &Value) -> u64 {
    each(summary, "count").iter().map(|count| count.as_u64().unwrap()).sum()
}

#[test]
fn shards_run_each_program_of_the_whole_once() {
    let sandbox = Sandbox::new();
    sandbox.script_stage(&noting(&sandbox), "").fuzz(&format!("{MINE} --count 20"));
    let whole = take_seen(&sandbox);
    (1..=3).for_each(|shard| _ = sandbox.fuzz(&format!("{MINE} --count 20 --shard {shard}/3 --out shards")));
    assert_eq!((whole.len(), take_seen(&sandbox)), (20, whole));
    assert!(sandbox.error("fuzz --shard 4/3").contains("from 1 to N"));
}

#[test]
fn merging_keeps_the_smallest_reproducer_and_counts_no_run_twice() {
    let sandbox = Sandbox::new();
    sandbox.script_stage(&panicking("operands of a subtraction differ", 10), "");
    let shard = |shard, out| sandbox.fuzz(&format!("{MINE} --count 30 --shard {shard}/2 --out {out}"));
    let shards = [shard(1, "all/a"), shard(2, "all/b"), shard(2, "again")];
    let size = |summary: &Value| sandbox.file_of(&findings(summary)[0], "repro.spvasm").len();
    for words in ["all/a all/b --out one", "all one again all/b --out two", "two all --out two", ". --out three"] {
        let (_, merged) = checked(&sandbox, &format!("merge {words}"));
        assert_eq!((&merged["programs"], hits(&merged)), (&30.into(), hits(&shards[0]) + hits(&shards[1])), "{words}");
        assert_eq!(size(&merged), shards.iter().map(size).min().unwrap());
    }
    assert!(sandbox.error("merge tmp --out four").contains("no finding"));
    let replayed = sandbox.run(&["replay", "all", "--config", "diverge.toml"]);
    assert_eq!((replayed.status.code(), text(&replayed.stdout).matches("failing").count()), (Some(1), 1));
}

#[test]
fn two_campaigns_in_one_folder_lose_no_hit_and_merge_into_one_bucket() {
    let sandbox = Sandbox::new();
    sandbox.script_stage(&miscompiling("swapped-subtraction"), "");
    let campaigns = [1, 2].map(|seed| spawn(&sandbox, &format!("fuzz {MINE} --count 30 --seed {seed}")));
    let summaries =
        campaigns.map(|child| serde_json::from_slice::<Value>(&child.wait_with_output().unwrap().stdout).unwrap());
    let failed: u64 = summaries.iter().map(|summary| summary["pipelines"][0]["failed"].as_u64().unwrap()).sum();
    let (_, merged) = checked(&sandbox, "merge diverge-out --out merged");
    // One that starts later may take up what the other has pending, and count it too.
    assert!(findings(&merged).len() == 1 && (failed..=failed + 1).contains(&hits(&merged)), "{failed} {merged}");
    assert_eq!(merged["programs"], 60);
}

#[test]
fn a_wrong_result_that_two_shards_named_differently_merges_into_one() {
    let sandbox = Sandbox::new();
    sandbox.script_stage(&miscompiling("swapped-subtraction"), "");
    let [plain, longer] = ["plain", "longer"].map(|out| sandbox.fuzz(&format!("{MINE} --count 12 --out {out}")));
    let folder = folder_of(&findings(&longer)[0]);
    let mut stored: Value = serde_json::from_slice(&sandbox.file_of(&findings(&longer)[0], "finding.json")).unwrap();
    stored["features"].as_array_mut().unwrap().push("loop".into());
    stored["bucket"] = "0123456789ab".into();
    sandbox.write(&format!("{folder}/finding.json"), stored.to_string()).run(&["mark", folder, "--intended"]);
    let (_, merged) = checked(&sandbox, "merge longer plain --out merged");
    assert_eq!((each(&merged, "bucket"), hits(&merged)), (each(&plain, "bucket"), hits(&plain)));
    assert_eq!(findings(&merged)[0]["mark"]["status"], "intended");
}

#[test]
fn a_failure_that_cannot_be_run_again_stays_pending() {
    let sandbox = Sandbox::new();
    let calls = sandbox.path("calls");
    let script = format!(
        "echo >>'{0}'; case $(wc -l <'{0}') in 1) {COPY};; 2) kill -SEGV $$;; *) kill -KILL $$;; esac",
        calls.display()
    );
    let summary = sandbox.script_stage(&script, "").fuzz(&format!("{MINE} --count 2"));
    assert_eq!((findings(&summary).len(), &summary["pending"]), (0, &1.into()));
}

#[test]
fn the_same_command_goes_on_after_kill_9() {
    let sandbox = Sandbox::new();
    let (seen, gate) = (sandbox.path("seen"), sandbox.path("gate"));
    let wait_at_the_eleventh =
        format!("[ $(wc -l <'{}') -lt 10 ] || [ -e '{}' ] || sleep 1000", seen.display(), gate.display());
    sandbox.write("seen", "").script_stage(&format!("{wait_at_the_eleventh}; {}", noting(&sandbox)), "timeout = '1h'");
    let words = format!("fuzz {MINE} --count 25");
    let mut child = spawn(&sandbox, &words);
    let has_checkpoint = || {
        let loaded = diverge_triage::store::load(&sandbox.path("diverge-out"));
        loaded.is_ok_and(|loaded| loaded.ledgers.total().runs == 10)
    };
    while !has_checkpoint() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let (_, summary) = checked(sandbox.write("gate", ""), &words);
    assert_eq!([&summary["resumed"], &summary["programs"], &summary["runs"]], [10, 25, 25]);
    let seen = take_seen(&sandbox);
    assert_eq!((seen.len(), BTreeSet::from_iter(&seen).len()), (25, 25));
    assert_eq!(checked(&sandbox, &words).1["resumed"], 0, "a run that has finished starts anew");
}

#[test]
fn a_stage_whose_failures_all_look_new_is_stopped() {
    let sandbox = Sandbox::new();
    let noise = "echo \"LLVM ERROR: no rule for $(cksum <\"$1\" | tr '0-9 ' g-q) in this block\" >&2; kill -ABRT $$";
    let script = format!("[ -e '{0}' ] || {{ : >'{0}'; {COPY}; exit; }}; {noise}", sandbox.path("warm").display());
    let words = format!("fuzz {MINE} --time 24h --seed 1 --json");
    let output = sandbox.script_stage(&script, "").run(&words.split(' ').collect::<Vec<_>>());
    assert!(text(&output.stderr).contains("mine is stopped at 100 buckets"), "{}", text(&output.stderr));
    assert_eq!(findings(&serde_json::from_slice(&output.stdout).unwrap()).len(), 100);
}

#[test]
fn a_full_temporary_disk_is_an_error_and_no_finding() {
    let sandbox = Sandbox::new();
    let error = sandbox.script_stage("cp \"$1\" /dev/full", "").error(&format!("fuzz {MINE} --time 24h"));
    assert!(error.contains("the disk is full"), "{error}");
    assert!(diverge_triage::store::load(&sandbox.path("diverge-out")).unwrap().findings.is_empty());
}

#[test]
fn completions_name_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = text(&Sandbox::new().run(&["completions", shell]).stdout);
        assert!(script.contains("merge") && script.contains("baseline"), "{shell}");
    }
}
