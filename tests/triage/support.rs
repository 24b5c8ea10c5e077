//! A user's project, with a small compiler that has known bugs.

use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

pub const BUGS: [&str; 10] =
    ["atomic", "barrier", "bitcast", "discard", "matrix", "pointer", "sampler", "subgroup", "switch", "texture"];

pub struct Project(tempfile::TempDir);

impl Project {
    /// `./cc FILE` refuses a file without `fn`, and panics at the first line that uses one of [`BUGS`].
    pub fn new() -> Self {
        let project = Self(tempfile::Builder::new().prefix("user's project ").tempdir().unwrap());
        project.compiler("cc", &BUGS);
        project
    }

    pub fn compiler(&self, name: &str, bugs: &[&str]) {
        let crash = |bug: &&str| {
            format!(
                "*use_{bug}*) echo \"thread 'main' panicked at src/{bug}.rs:7:5:\"
                 echo \"cannot lower {bug} value %$n of $1\"; exit 101;;\n"
            )
        };
        let crashes: String = bugs.iter().map(crash).collect();
        self.script(
            name,
            &format!(
                "n=0; while IFS= read -r line || [ -n \"$line\" ]; do n=$((n + 1))
                   case $line in *fn*) valid=1;; esac
                   [ -z \"$valid\" ] || case $line in {crashes} esac
                 done <\"$1\"
                 [ -n \"$valid\" ] || {{ echo \"$1:1:1: error: expected a function\"; exit 1; }}"
            ),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Another process makes the file, since one that any thread of ours has had open for writing may be busy.
    pub fn script(&self, name: &str, body: &str) {
        self.write(".script", format!("#!/bin/sh\n{body}\n"));
        assert!(self.command("install").args(["-D", ".script", name]).status().unwrap().success());
    }

    /// It finds the programs in the project's `bin/`, and `diverge`.
    pub fn command(&self, program: &str) -> Command {
        let own = [self.path("bin"), PathBuf::from(env!("CARGO_BIN_EXE_diverge")).with_file_name("")];
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let mut command = Command::new(program);
        command.env("PATH", std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited))).unwrap());
        command.current_dir(&self.0);
        command
    }

    /// The arguments are separated by spaces.
    pub fn run(&self, arguments: &str) -> Output {
        self.command(env!("CARGO_BIN_EXE_diverge")).args(arguments.split(' ')).output().unwrap()
    }

    /// The exit status, and each line of JSON.
    #[track_caller]
    pub fn json(&self, subcommand: &str, arguments: &str) -> (i32, Vec<Value>) {
        let output = self.run(&format!("{subcommand} --json {arguments}"));
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        (output.status.code().unwrap(), text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    }

    /// Triages `in/` into `out/`.
    #[track_caller]
    pub fn triage(&self, arguments: &str) -> Value {
        let (status, mut lines) = self.json("triage", &format!("in --out out --jobs 2 {arguments}"));
        assert_eq!(status, 0);
        lines.remove(0)
    }

    /// The folder of the finding that `./cc` gives for one bug.
    pub fn finding(&self, bug: &str) -> String {
        self.write(&format!("in/{bug}.wgsl"), shader(bug, 1));
        let summary = self.triage("-- ./cc @@");
        folder_of(findings(&summary).iter().find(|finding| text(&finding["message"]).contains(bug)).unwrap())
    }

    pub fn stored(&self, folder: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{folder}/finding.json"))).unwrap()
    }

    /// What a finding says of each change, as `CHANGE: OUTCOME`.
    pub fn conditions(&self, folder: &str) -> Vec<String> {
        let row = |row: &Value| format!("{}: {}", text(&row["change"]), text(&row["outcome"]));
        self.stored(folder)["conditions"].as_array().unwrap().iter().map(row).collect()
    }
}

pub fn shader(call: &str, padding: usize) -> String {
    let lines: String = (0..padding).map(|number| format!("  let v{number} = {number} + 1;\n")).collect();
    format!("fn main() {{\n{lines}  use_{call}(1, 2);\n  let last = 3;\n}}\n")
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn findings(summary: &Value) -> &Vec<Value> {
    summary["findings"].as_array().unwrap()
}

pub fn folder_of(finding: &Value) -> String {
    text(&finding["repro"]).rsplit_once('/').unwrap().0.to_owned()
}

pub fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
