//! `diverge signature`, as a user runs it.

use serde_json::{Value, json};
use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};

const PANIC: &str = "thread 'main' panicked at src/ssa.rs:5:9:\nvalue %7 has \u{7}no definition\n\
    stack backtrace:\n   0: core::panicking::panic_fmt\n   1: flow::ssa::rename\n";

/// Runs the command in a folder that holds `a crash.log` and `clean.log`.
fn signature(arguments: &[&str], input: &[u8]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a crash.log"), PANIC).unwrap();
    fs::write(folder.path().join("clean.log"), "compiled 3 shaders\n").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_diverge"));
    command.arg("signature").args(arguments).current_dir(&folder);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).expect("all of standard input is read");
    child.wait_with_output().unwrap()
}

fn json_lines(output: &Output) -> Vec<Value> {
    String::from_utf8_lossy(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn json_has_a_line_for_each_log() {
    let piped = format!("\u{feff}{}{}", PANIC.replace('\n', "\r\n"), "later output\r\n".repeat(500_000));
    let output = signature(&["a crash.log", "clean.log", "-", "--json"], piped.as_bytes());
    assert!(output.status.success());
    let [crash, clean, piped] = &json_lines(&output)[..] else { panic!("{output:?}") };

    let fields = |line: &Value| json!(["kind", "message", "pass", "frames", "weak"].map(|key| &line[key]));
    assert_eq!(fields(crash), json!(["crash", "value %7 has \u{7}no definition", null, ["flow::ssa::rename"], false]));
    assert_eq!(fields(clean), json!(["none", "", null, [], false]));
    assert_eq!(crash["bucket"].as_str().unwrap().len(), 12);
    assert_eq!((&piped["bucket"], &clean["bucket"]), (&crash["bucket"], &Value::Null));
}

#[test]
fn text_is_safe_for_a_terminal_and_says_when_a_bucket_is_weak() {
    let output = signature(&["a crash.log", "clean.log", "-"], b"Segmentation fault (core dumped)\n");
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[0].starts_with("a crash.log: crash, bucket "), "{text}");
    assert_eq!(
        lines[1..4],
        [r"  message  value %7 has \u{7}no definition", "  frames   flow::ssa::rename", "clean.log: no failure"]
    );
    assert!(lines[4].contains("weak"), "{text}");
}

#[test]
fn an_unreadable_log_is_named_and_the_others_are_still_read() {
    let output = signature(&["--json", "missing.log", ".", "clean.log"], b"");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), json_lines(&output).len()), (Some(2), 1));
    assert!(errors.contains("\"missing.log\": No such file") && errors.contains("\".\": Is a directory"), "{errors}");
}
