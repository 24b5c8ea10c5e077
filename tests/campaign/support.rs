//! A folder to run diverge in.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const DIVERGE: &str = env!("CARGO_BIN_EXE_diverge");

pub struct Sandbox(tempfile::TempDir);

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Says that a test is skipped for want of a tool, or fails it where every tool must be there.
pub fn skip(tool: &str) {
    assert!(std::env::var_os("DIVERGE_REQUIRE_TOOLS").is_none(), "{tool} is missing");
    eprintln!("skipped: {tool} is missing");
}

/// Whether `doctor` finds all of these usable. If not, the test is to skip.
pub fn has(names: &[&str]) -> bool {
    let checks = Sandbox::new().json(&["doctor", "--json"]);
    let is_usable =
        |name: &&str| checks.as_array().unwrap().iter().any(|check| check["name"] == *name && check["usable"] == true);
    names.iter().filter(|name| !is_usable(name)).inspect(|name| skip(name)).count() == 0
}

/// The example `test-stage`, which `cargo test` builds unless it is told to build only one test.
pub fn test_stage_config() -> Vec<u8> {
    let program = Path::new(DIVERGE).with_file_name("examples").join("test-stage");
    Command::new(program).arg("config").output().expect("run `cargo build --examples` first").stdout
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let sandbox = Sandbox(tempfile::Builder::new().prefix("with space ").tempdir().unwrap());
        std::fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Writes `diverge.toml` with a stage `mine` that is a shell script, whose `$1` and `$2` are its input and output.
    pub fn script_stage(&self, script: &str, more: &str) -> &Self {
        let stage = r#"[stage.mine]
            input = "spirv"
            output = "spirv"
            command = ["sh", "./stage.sh", "{input}", "{output}"]"#;
        self.write("stage.sh", script).write("diverge.toml", format!("{stage}\n{more}"))
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(DIVERGE);
        command.args(words).current_dir(self.0.path()).env("TMPDIR", self.path("tmp"));
        command
    }

    pub fn run(&self, words: &[&str]) -> Output {
        self.command(words).output().unwrap()
    }

    pub fn json(&self, words: &[&str]) -> Value {
        let output = self.run(words);
        assert!(output.status.success(), "{words:?}: {}", text(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs `fuzz` with seed 1 and these words, which are separated by spaces.
    pub fn fuzz(&self, words: &str) -> Value {
        let seed: &[&str] = if words.contains("--seed") { &[] } else { &["--seed", "1"] };
        self.json(&[&["fuzz", "--json"], seed, &words.split(' ').collect::<Vec<_>>()].concat())
    }

    /// What a command that must end with status 2 says.
    pub fn error(&self, words: &str) -> String {
        let output = self.run(&words.split(' ').collect::<Vec<_>>());
        assert_eq!(output.status.code(), Some(2), "{words}: {}", text(&output.stderr));
        text(&output.stderr)
    }

    /// A file from the folder of one of a summary's findings.
    pub fn file_of(&self, finding: &Value, name: &str) -> Vec<u8> {
        std::fs::read(self.path(finding["repro"].as_str().unwrap()).with_file_name(name)).unwrap()
    }
}

pub fn findings(summary: &Value) -> &[Value] {
    summary["findings"].as_array().unwrap()
}
