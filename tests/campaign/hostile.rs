//! Stages that misbehave, and campaigns that are stopped.

use crate::support::{Sandbox, findings, text};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

const COPY: &str = "cp \"$1\" \"$2\"";

/// Runs a stage that does `misdeed` to the modules whose size leaves one of three remainders, and copies the others.
fn campaign_against(misdeed: &str, limits: &str) -> Value {
    let sandbox = Sandbox::new();
    let script = format!("if [ $(($(wc -c <\"$1\") / 4 % 3)) = 0 ]; then\n{misdeed}\nelse {COPY}; fi");
    let summary = sandbox.script_stage(&script, limits).fuzz("--config diverge.toml --target mine --count 12");
    assert_eq!(summary["programs"], 12);
    assert_nothing_is_left(&sandbox);
    summary
}

fn assert_nothing_is_left(sandbox: &Sandbox) {
    assert_eq!(std::fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0, "temporary files are left");
    let folder = sandbox.path("").to_string_lossy().into_owned();
    let environments =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("environ")).ok());
    assert_eq!(environments.filter(|environment| text(environment).contains(&folder)).count(), 0, "processes are left");
}

fn kinds(summary: &Value) -> Vec<&str> {
    findings(summary).iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_stage_that_spins_or_sleeps_is_a_hang() {
    for misdeed in ["while :; do :; done", "sleep 1000"] {
        assert_eq!(kinds(&campaign_against(misdeed, "timeout = '300ms'")), ["hang"], "{misdeed}");
    }
}

#[test]
fn a_stage_that_eats_memory_is_a_crash() {
    assert_eq!(kinds(&campaign_against("tail /dev/zero", "memory = '32MiB'")), ["crash"]);
}

#[test]
fn a_stage_that_writes_garbage_gives_invalid_output() {
    assert_eq!(kinds(&campaign_against("echo garbage! >\"$2\"", "")), ["invalid-output"]);
}

#[test]
fn a_stage_that_floods_its_log_or_forks_is_no_finding() {
    let misdeed = format!("head -c 20000000 /dev/zero; setsid sleep 1000 & {COPY}");
    assert!(kinds(&campaign_against(&misdeed, "")).is_empty());
}

#[test]
fn a_failure_that_comes_one_time_in_ten_is_kept_with_its_rate() {
    let sandbox = Sandbox::new();
    let counter = sandbox.path("calls").to_string_lossy().into_owned();
    let script = format!("echo >>'{counter}'; [ $(($(wc -l <'{counter}') % 10)) != 0 ] || kill -SEGV $$; {COPY}");
    let summary = sandbox.script_stage(&script, "").fuzz("--config diverge.toml --target mine --count 30 --jobs 1");
    let [finding] = findings(&summary) else { panic!("{summary}") };
    let stored: Value = serde_json::from_slice(&sandbox.file_of(finding, "finding.json")).unwrap();
    assert_eq!(stored["reproduction"], serde_json::json!({ "failures": 4, "attempts": 40 }));
}

#[test]
fn a_stage_that_completes_nothing_is_a_set_up_error() {
    let sandbox = Sandbox::new();
    let error = sandbox
        .script_stage("echo 'error: no licence' >&2; exit 1", "")
        .error("fuzz --config diverge.toml --target mine --count 3");
    assert!(error.contains("`mine` completed no program") && error.contains("no licence"), "{error}");
}

#[test]
fn the_time_budget_ends_a_call_that_would_go_on() {
    let sandbox = Sandbox::new();
    let error = sandbox
        .script_stage("sleep 100000", "timeout = '24h'")
        .error("fuzz --config diverge.toml --target mine --time 500ms");
    assert!(error.contains("`mine` completed no program"), "{error}");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_signal_keeps_what_was_found_and_the_next_run_goes_on() {
    for signal in ["-INT", "-TERM"] {
        let sandbox = Sandbox::new();
        let mut command =
            sandbox.command(&["fuzz", "--target", "spirt-0.2", "--kind", "graph", "--time", "24h", "--json"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().starts_with("crash in spirt-0.2")));
        assert!(Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap().success());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        let found = findings(&serde_json::from_slice(&output.stdout).unwrap()).len();
        assert_nothing_is_left(&sandbox);
        let later = sandbox.fuzz("--target spirt-0.2 --kind graph --count 0");
        assert!(
            found > 0
                && findings(&later).len() >= found
                && findings(&later).iter().all(|finding| finding["minimized"] == true),
            "{later}"
        );
    }
}
