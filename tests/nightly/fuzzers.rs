//! Fuzz targets for a function of the user's. They are built without coverage here, which libFuzzer puts up with.

use crate::planted::{checked, each, example, has_fuzzers};
use crate::support::{Sandbox, text};
use std::process::{Command, Output};

fn fuzz(sandbox: &Sandbox, target: &str, planted: &str, words: &str) -> Output {
    let mut command = Command::new(example(target));
    command.args(["-seed=1", "-len_control=0", "-artifact_prefix=tmp/"]).args(words.split(' '));
    command.env("PLANTED", planted).current_dir(sandbox.path("")).output().unwrap()
}

fn messages(sandbox: &Sandbox, out: &str) -> Vec<String> {
    let (_, merged) = checked(sandbox, &format!("merge {out} --out {out}"));
    each(&merged, "message").iter().map(|message| message.as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_target_in_the_manual_runs_and_serves_as_a_stage() {
    assert!(include_str!("../../docs/cargo-fuzz.md").contains(include_str!("../../fuzz/examples/fuzz-target.rs")));
    if !has_fuzzers() {
        return;
    }
    let sandbox = Sandbox::new();
    let output = fuzz(&sandbox, "fuzz-target", "", "-runs=100");
    assert!(output.status.success() && messages(&sandbox, "diverge-out").is_empty(), "{}", text(&output.stderr));
    sandbox.write("diverge.toml", fuzz(&sandbox, "fuzz-target", "", "--print-config").stdout);
    assert_eq!(sandbox.fuzz("--config diverge.toml --target my-compiler --count 10")["compared"], 10);
    assert!(text(&fuzz(&sandbox, "fuzz-target", "", "--keepgoing").stderr).contains("there are --known=DIR"));
}

#[test]
fn a_target_stops_at_a_new_bucket_and_then_goes_past_it() {
    if !has_fuzzers() {
        return;
    }
    let sandbox = Sandbox::new();
    assert!(!fuzz(&sandbox, "test-fuzzer", "panic", "-runs=100").status.success());
    assert_eq!(messages(&sandbox, "diverge-out"), ["the planted bug of subtractions"]);
    let mut saved: Vec<_> =
        std::fs::read_dir(sandbox.path("tmp")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    saved.sort();
    let [artifact, program] = &saved[..] else { panic!("{saved:?}") };
    assert_eq!(program.to_str(), Some(&*format!("{}.program", artifact.display())));
    let again = fuzz(&sandbox, "test-fuzzer", "panic", &format!("tmp/{}", artifact.display()));
    assert!(!again.status.success() && text(&again.stderr).contains("the planted bug"), "a file always shows its bug");

    sandbox.write("diverge.toml", fuzz(&sandbox, "test-fuzzer", "", "--print-config").stdout);
    std::fs::remove_file(sandbox.path("tmp").join(program)).unwrap();
    let words = "triage tmp --kind shader --config diverge.toml --target planted --reduce-time 0s --out raw --json";
    let triaged =
        sandbox.command(&words.split(' ').collect::<Vec<_>>()).env("PLANTED", "panic").env_remove("TMPDIR").output();
    assert!(text(&triaged.unwrap().stdout).contains("the planted bug"), "the raw bytes stand for the same program");

    let later = fuzz(&sandbox, "test-fuzzer", "panic", "-runs=100 --known=diverge-out --out=later");
    assert!(later.status.success(), "{}", text(&later.stderr));
    assert_eq!(messages(&sandbox, "later"), ["the planted bug of subtractions"]);
}

#[test]
fn a_bug_that_kills_the_process_does_so_once() {
    if !has_fuzzers() {
        return;
    }
    let sandbox = Sandbox::new();
    assert!(!fuzz(&sandbox, "test-fuzzer", "abort", "-runs=60 --keep-going").status.success());
    let later = fuzz(&sandbox, "test-fuzzer", "abort", "-runs=60 --keep-going");
    assert!(later.status.success(), "{}", text(&later.stderr));
    assert_eq!(messages(&sandbox, "diverge-out"), ["the planted bug of multiplications"]);
}
