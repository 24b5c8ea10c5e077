//! A compiler whose bugs come and go.

use crate::support::{DIVERGE, Sandbox, findings, skip, text};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub const COPY: &str = "cp \"$1\" \"$2\"";
pub const MINE: &str = "--config diverge.toml --target mine --jobs 1";

pub fn example(name: &str) -> PathBuf {
    Path::new(DIVERGE).with_file_name("examples").join(name)
}

/// Whether the examples of `fuzz/` are there. If not, the test is to skip.
pub fn has_fuzzers() -> bool {
    let are_built = example("test-fuzzer").exists();
    if !are_built {
        skip("the example test-fuzzer, which `cargo test --workspace` builds,");
    }
    are_built
}

/// A stage that panics on each module that subtracts integers, and copies the others.
pub fn panicking(message: &str, line: u32) -> String {
    format!(
        r#"if od -An -v -tx4 "$1" | grep -q 00050082; then
            printf "thread 'main' panicked at src/fold.rs:{line}:9:\n{message}\nstack backtrace:\n" >&2
            printf '   0: mine::fold::subtraction\n   1: mine::fold::run\n' >&2
            exit 101
        fi
        {COPY}"#
    )
}

/// A stage with one of the miscompilations of the example `test-stage`.
pub fn miscompiling(fault: &str) -> String {
    format!("exec '{}' {fault} \"$1\" \"$2\"", example("test-stage").display())
}

/// The exit status and the summary of a command, whose words are separated by spaces.
pub fn checked(sandbox: &Sandbox, words: &str) -> (i32, Value) {
    let output = sandbox.run(&words.split(' ').chain(["--json"]).collect::<Vec<_>>());
    let summary = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
    (output.status.code().unwrap(), summary)
}

/// One key of each finding.
pub fn each<'a>(summary: &'a Value, key: &str) -> Vec<&'a Value> {
    findings(summary).iter().map(|finding| &finding[key]).collect()
}

pub fn folder_of(finding: &Value) -> &str {
    finding["repro"].as_str().unwrap().rsplit_once('/').unwrap().0
}
