//! `scripts/nightly`, and the steps of the GitHub action around it.

use crate::planted::{COPY, example, has_fuzzers, panicking};
use crate::support::{DIVERGE, Sandbox, skip, text};
use std::fs;
use std::process::Command;

const BUG: &str = "operands of a subtraction differ";

fn script(sandbox: &Sandbox, name: &str) -> Command {
    let mut command = Command::new(format!("{}/scripts/{name}", env!("CARGO_MANIFEST_DIR")));
    command.current_dir(sandbox.path("")).env("DIVERGE", DIVERGE);
    command
}

/// The exit status, and the heading of the summary.
fn night(command: &mut Command, words: &str) -> (i32, String) {
    let output = command.args(words.split(' ')).args(["--config", "diverge.toml", "--jobs", "1"]).output().unwrap();
    eprintln!("{}", text(&output.stderr));
    (output.status.code().unwrap(), text(&output.stdout).lines().next().unwrap_or_default().replace("# diverge: ", ""))
}

#[test]
fn a_planted_bug_is_new_then_known_then_fixed_and_new_if_it_returns() {
    let (sandbox, bug) = (Sandbox::new(), panicking(BUG, 10));
    let nights = [
        (&bug[..], 1, "1 new, 0 known, 0 fixed"),
        (&bug, 0, "0 new, 1 known, 0 fixed"),
        (COPY, 0, "0 new, 0 known, 1 fixed"),
        (COPY, 0, "0 new, 0 known, 0 fixed"),
        (&bug, 1, "1 new, 0 known, 0 fixed"),
    ];
    for (seed, (stage, status, heading)) in (1..).zip(nights) {
        let words = format!("--target mine --count 15 --seed {seed}");
        assert_eq!(night(&mut script(sandbox.script_stage(stage, ""), "nightly"), &words), (status, heading.into()));
        assert!(
            ["index.html", "findings.sarif"]
                .iter()
                .all(|file| sandbox.path("diverge-nightly/report").join(file).exists())
        );
    }
    for mistake in ["--target absent", "--tiem 1h", "--shard ../1", "merge"] {
        assert_eq!(night(&mut script(&sandbox, "nightly"), mistake).0, 2, "{mistake}");
    }
}

#[test]
fn a_fuzz_targets_death_is_triaged_and_its_corpus_kept() {
    if !has_fuzzers() {
        return;
    }
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("seeds/test-fuzzer")).unwrap();
    (0..40)
        .for_each(|seed| _ = sandbox.write(&format!("seeds/test-fuzzer/{seed}"), format!("{seed} starts a program")));
    let with_bug = |planted: &str| {
        let mut command = script(sandbox.script_stage(COPY, ""), "nightly");
        command.env("PLANTED", planted).arg("--fuzzer").arg(example("test-fuzzer"));
        night(&mut command, "--target mine --count 1 --seeds seeds --fuzz-time 1")
    };
    assert_eq!(with_bug("abort"), (1, "1 new, 0 known, 0 fixed".into()));
    assert!(sandbox.path("diverge-state/corpus/test-fuzzer").is_dir());
    assert_eq!(with_bug(""), (0, "0 new, 0 known, 1 fixed".into()));
}

/// Runs one of the action's steps in a runner's folder, and gives its exit status and all the outputs so far.
fn action(sandbox: &Sandbox, step: &str, inputs: &[(&str, &str)]) -> (i32, String) {
    let mut command = script(sandbox, "action");
    let unset = ["KEY", "PUBLISH", "PRIVATE", "KNOWN", "BASELINE", "FUZZ_DIR", "FUZZ_TARGET", "FUZZ_TIME", "SEEDS"];
    command.envs(unset.map(|name| (name, ""))).envs([("NAME", "diverge"), ("SHARD", "1/1"), ("PROGRAM", DIVERGE)]);
    command.envs([("CONFIG", "diverge.toml"), ("TARGET", "mine"), ("TIME", "1s")]).envs(inputs.iter().copied());
    let files = [
        ("RUNNER_TEMP", "tmp"),
        ("GNUPGHOME", "tmp"),
        ("GITHUB_OUTPUT", "outputs"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ];
    sandbox.write("outputs", "");
    let output = command.envs(files.map(|(name, file)| (name, sandbox.path(file)))).arg(step).output().unwrap();
    eprintln!("{}{}", text(&output.stdout), text(&output.stderr));
    (output.status.code().unwrap(), fs::read_to_string(sandbox.path("outputs")).unwrap())
}

#[test]
fn a_public_repository_uploads_reproducers_only_encrypted_or_when_asked() {
    let sandbox = Sandbox::new();
    let uploads = |inputs: &[_]| action(&sandbox, "prepare", inputs).1.contains("uploads=true");
    assert!(!uploads(&[("STEP", "run")]));
    assert!(
        [("PRIVATE", "true"), ("PUBLISH", "true"), ("KEY", "k")]
            .iter()
            .all(|&input| uploads(&[("STEP", "run"), input]))
    );
    assert_eq!(action(&sandbox, "prepare", &[("STEP", "shard")]).0, 2);

    if Command::new("gpg").arg("--version").output().is_err() {
        return skip("gpg");
    }
    sandbox.script_stage(&format!("[ -z \"$KEY\" ] || exit 1; {COPY}"), "");
    let (home, key) = (sandbox.path("tmp/diverge"), ("KEY", "a $ecret"));
    action(&sandbox, "run", &[("STEP", "shard"), ("SHARD", "2/2"), key]);
    fs::rename(home.join("upload"), home.join("download")).unwrap();
    fs::remove_dir_all(home.join("out")).unwrap();
    assert!(home.join("download/shard-2-of-2.tgz.gpg").exists());
    assert_eq!(action(&sandbox, "run", &[("STEP", "merge"), ("KEY", "another")]).0, 2);
    assert!(action(&sandbox, "run", &[("STEP", "merge"), key]).1.contains("status=0\nreport="));
    assert!(fs::read_to_string(sandbox.path("summary")).unwrap().starts_with("# diverge: 0 new"));
    assert!(home.join("cache/state.tgz.gpg").exists() && home.join("upload/report.tgz.gpg").exists());
}
