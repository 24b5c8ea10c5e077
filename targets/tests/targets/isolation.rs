//! Whatever a stage does, the call ends, says what happened, and leaves nothing behind.

use crate::support::*;
use diverge_targets::{Outcome, Runner};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const SHORT: &str = "timeout = \"200ms\"";
const PATIENT: &str = "timeout = \"10m\"";

/// Notes the temporary folder and four processes: the worker, the script, a child, and an orphan in a new session.
const SCATTER: &str = r#"
    echo "$TMPDIR" >>"$NOTES"; echo $PPID >>"$NOTES"; echo $$ >>"$NOTES"
    mktemp; touch litter
    sleep 600 & echo $! >>"$NOTES"
    (setsid sleep 600 & echo $! >>"$NOTES")
"#;

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn has_scattered(project: &Project) -> bool {
    project.notes().len() == 5
}

fn is_all_gone(project: &Project) -> bool {
    let notes = project.notes();
    has_scattered(project)
        && !Path::new(&notes[0]).parent().unwrap().exists()
        && !notes[1..].iter().any(|p| is_running(p))
}

fn signal(name: &str, target: &str) {
    let status = Command::new("sh").args(["-c", r#"kill -s "$0" -- "$1""#, name, target]).status();
    assert!(status.unwrap().success());
}

#[test]
fn output_comes_back_as_it_is() {
    let project = Project::new();
    let stage = project.stage(r#"cp "$1" "$2""#, "");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut runner = Runner::default();
    for length in [0, 3, 3 << 20] {
        let garbage: Vec<_> = (0..length).map(|_| rng.u8(..)).collect();
        assert!(runner.compile(&stage, &[], &garbage) == Outcome::Done(garbage));
    }
}

#[test]
fn no_output_file_is_no_bytes_and_never_an_earlier_calls() {
    let project = Project::new();
    let stage = project.stage(r#"if [ -s "$1" ]; then cp "$1" "$2"; fi"#, "");
    let mut runner = Runner::default();
    assert_eq!(done(runner.compile(&stage, &[], b"first")), b"first");
    assert_eq!(done(runner.compile(&stage, &[], b"")), b"");
    for script in [r#"mkfifo "$2""#, r#"ln -s /dev/zero "$2""#, r#"mkdir "$2""#, r#"cat >"$2""#] {
        assert_eq!(done(run_script(script, "")), b"", "{script}");
    }
}

#[test]
fn exits_and_signals() {
    let crashed = |log: &str| Outcome::Crashed { log: log.into() };
    let log = "cannot read in.spv\n\u{fffd} and more\n".into();
    let script = r#"echo "cannot read $1"; printf '\377 and more' >&2; exit 3"#;
    assert_eq!(run_script(script, ""), Outcome::Rejected { log, status: Some(3) });
    assert_eq!(run_script("echo last words; kill -SEGV $$", ""), crashed("last words\nSegmentation fault\n"));
    assert_eq!(run_script("exit 134", ""), crashed("Aborted\n"));
    assert_eq!(run_script("exit 255", ""), Outcome::Rejected { log: String::new(), status: Some(255) });
}

#[test]
fn a_stated_limitation_is_unsupported_but_a_panic_is_not() {
    let keys = "unsupported = [\"Not Implemented\"]";
    let reason = "error: f16 is not implemented".into();
    assert_eq!(
        run_script("echo hello; echo error: f16 is not implemented; exit 1", keys),
        Outcome::Unsupported { reason }
    );
    let panic = run_script("echo thread main panicked at a.rs:1:1:; echo not implemented; exit 101", keys);
    assert!(matches!(panic, Outcome::Rejected { status: Some(101), .. }), "{panic:?}");
}

#[test]
fn outside_causes_are_not_the_compilers_fault() {
    let scripts = ["kill -KILL $$", "kill -TERM 0", "exit 137", "kill -KILL $PPID", "env LC_ALL=C cp \"$1\" /dev/full"];
    for script in scripts {
        let outcome = run_script(script, "");
        assert!(matches!(outcome, Outcome::Interrupted { .. }), "{script}: {outcome:?}");
    }
    let project = Project::new();
    let stage = project.stage("true", "");
    std::fs::remove_file(project.path("stage.sh")).unwrap();
    let outcome = Runner::default().compile(&stage, &[], b"");
    assert!(matches!(&outcome, Outcome::Interrupted { reason } if reason.contains("stage.sh")), "{outcome:?}");
}

#[test]
fn spinning_and_sleeping_are_hangs() {
    let cases = [
        ("while :; do :; done", "of CPU time"),
        ("(setsid sh -c 'while :; do :; done' &); sleep 600", "of CPU time"),
        ("sleep 600", "asleep"),
        ("while :; do sleep 0.05; done", "TIMEOUT"),
        ("exec >&- 2>&-; sleep 600", "asleep"),
    ];
    for (script, expected) in cases {
        let outcome = run_script(script, SHORT);
        assert!(matches!(outcome, Outcome::Hung { .. }), "{script}: {outcome:?}");
        assert_contains(outcome.text().lines().last().unwrap(), expected);
    }
}

#[test]
fn a_hung_program_may_print_its_stack() {
    let outcome = run_script("trap 'echo Running pass X; exit 1' ABRT; while :; do :; done", SHORT);
    assert_eq!(outcome, Outcome::Hung { log: "Running pass X\nTIMEOUT: more than 200ms of CPU time\n".into() });
}

#[test]
fn the_time_limit_scales() {
    let project = Project::new();
    let stage = project.stage("sleep 1", "timeout = \"10s\"");
    let mut runner = Runner::default();
    runner.set_time_scale(0.001);
    assert!(matches!(runner.compile(&stage, &[], b""), Outcome::Hung { .. }));
    runner.set_time_scale(2.0);
    done(runner.compile(&stage, &[], b""));
}

#[test]
fn eating_memory_is_a_crash() {
    let outcome = run_script("tail /dev/zero", "memory = \"64MiB\"\ntimeout = \"10m\"");
    let log = "ERROR: out of memory: resident size passed the limit of 64 MiB\n".into();
    assert_eq!(outcome, Outcome::Crashed { log });
}

#[test]
fn floods_are_bounded() {
    let endless = run_script("echo first; yes", SHORT);
    assert!(matches!(&endless, Outcome::Hung { log } if log.starts_with("first\ny\n") && log.len() < 70_000));

    let finite = run_script("echo first; yes | head -c 5000000; echo last; exit 1", PATIENT);
    let log = finite.text();
    assert!(log.starts_with("first\n") && log.ends_with("y\nlast\n") && log.len() < 70_000);
    assert_contains(log, &format!("[{} bytes left out]", 5_000_011 - (64 << 10)));

    let file = run_script(r#"exec cat /dev/zero >"$2""#, PATIENT);
    assert_eq!(file, Outcome::Crashed { log: "File size limit exceeded\n".into() });
}

#[test]
fn children_end_with_the_call_and_files_with_the_runner() {
    let project = Project::new();
    let mut runner = Runner::default();
    done(runner.compile(&project.stage(SCATTER, PATIENT), &[], b""));
    assert!(has_scattered(&project) && !project.notes()[2..].iter().any(|pid| is_running(pid)));
    drop(runner);
    assert!(is_all_gone(&project));
}

#[test]
fn a_hang_leaves_nothing() {
    let project = Project::new();
    let stage = project.stage(&format!("trap '' ABRT TERM\n{SCATTER}\nsleep 600"), SHORT);
    let mut runner = Runner::default();
    assert!(matches!(runner.compile(&stage, &[], b""), Outcome::Hung { .. }));
    assert!(is_all_gone(&project));
}

#[test]
fn cancelling_interrupts_a_running_call() {
    let project = Project::new();
    let stage = project.stage(&format!("{SCATTER}\nsleep 600"), PATIENT);
    let cancel = Arc::new(AtomicBool::new(false));
    let mut runner = Runner::new(cancel.clone());
    let call = std::thread::spawn(move || runner.compile(&stage, &[], b""));
    wait_until("the stage runs", || has_scattered(&project));
    cancel.store(true, Ordering::Relaxed);
    assert_eq!(call.join().unwrap(), Outcome::Interrupted { reason: "cancelled".into() });
    assert!(is_all_gone(&project));
}

#[test]
fn a_deadline_interrupts_until_it_is_lifted() {
    let project = Project::new();
    let stage = project.stage(r#"sleep "$(cat "$1")""#, PATIENT);
    let mut runner = Runner::default();
    runner.set_deadline(Some(Instant::now() + Duration::from_millis(100)));
    assert!(matches!(runner.compile(&stage, &[], b"600"), Outcome::Interrupted { .. }));
    assert!(matches!(runner.compile(&stage, &[], b"0"), Outcome::Interrupted { .. }));
    runner.set_deadline(None);
    done(runner.compile(&stage, &[], b"0"));
}

#[test]
fn killing_the_campaign_leaves_nothing() {
    // Both go to the campaign's whole process group, as a terminal's Ctrl-C does.
    for name in ["KILL", "TERM"] {
        let project = Project::new();
        project.stage(&format!("{SCATTER}\nsleep 600"), PATIENT);
        let mut campaign = Command::new(WORKER);
        let mut campaign = campaign.arg(project.path("diverge.toml")).arg("test").process_group(0).spawn().unwrap();
        wait_until("the stage runs", || has_scattered(&project));
        signal(name, &format!("-{}", campaign.id()));
        assert!(!campaign.wait().unwrap().success());
        wait_until("everything is gone", || is_all_gone(&project));
    }
}

#[test]
fn a_worker_lasts_through_failures_until_a_restart() {
    let project = Project::new();
    let stage = project.stage(r#"echo $PPID >>"$NOTES"; kill -ABRT $$"#, "");
    let mut runner = Runner::default();
    for restart in [false, true, false] {
        assert!(matches!(runner.compile(&stage, &[], b""), Outcome::Crashed { .. }));
        if restart {
            runner.restart();
        }
    }
    let workers = project.notes();
    assert!(workers[0] == workers[1] && workers[1] != workers[2], "{workers:?}");

    signal("KILL", &workers[2]);
    wait_until("the worker is dead", || !is_running(&workers[2]));
    assert!(matches!(runner.compile(&stage, &[], b""), Outcome::Interrupted { .. }));
    assert!(matches!(runner.compile(&stage, &[], b""), Outcome::Crashed { .. }));
}

#[test]
fn the_worker_argument_deletes_nothing_of_a_users() {
    let project = Project::new();
    let file = project.write("diverge-worker-notes/keep", "");
    let mut worker = Command::new(WORKER);
    let output = worker.arg("--diverge-worker").arg(file.parent().unwrap()).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.code() == Some(2) && file.exists());
}

/// Builds a C program that copies its input and leaks. If the input starts with `u`, it reads freed memory first.
fn run_c_stage(flags: &[&str], input: &[u8]) -> Option<Outcome<Vec<u8>>> {
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
            char *bytes = malloc(64);
            size_t length = fread(bytes, 1, 64, fopen(argv[1], "rb"));
            if (bytes[0] == 'u') {
                static int answer;
                int **stale = malloc(64), *fence = malloc(64);
                stale[4] = &answer;
                free(stale);
                length += *stale[4];
            }
            fwrite(bytes, 1, length, fopen(argv[2], "wb"));
            bytes = NULL;
        }"#;
    let project = Project::new();
    let mut compiler = Command::new("cc");
    compiler.args(flags).arg("-w").arg(project.write("copy.c", source)).arg("-o").arg(project.path("copy"));
    require(&format!("cc {flags:?}"), compiler.status().ok().filter(|status| status.success()))?;
    let stage = project.stage(r#"exec "$(dirname "$0")/copy" "$@""#, "");
    Some(Runner::default().compile(&stage, &[], input))
}

#[test]
fn the_heap_is_poisoned() {
    let Some(outcome) = run_c_stage(&[], b"use after free") else { return };
    assert_eq!(outcome, Outcome::Crashed { log: "Segmentation fault\n".into() });
}

#[test]
fn a_sanitized_stage_reports_errors_but_not_leaks() {
    let Some(leak) = run_c_stage(&["-fsanitize=address"], b"leak") else { return };
    assert_eq!(done(leak), b"leak");
    let error = run_c_stage(&["-fsanitize=address"], b"use after free").unwrap();
    assert!(matches!(&error, Outcome::Crashed { log } if log.contains("heap-use-after-free")), "{error:?}");
}
