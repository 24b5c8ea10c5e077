//! Configuration files, scripts and shaders for the tests.

use diverge_targets::{Buffer, Catalog, Dispatch, Error, Outcome, Runner, Stage, worker};
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const WORKER: &str = env!("CARGO_BIN_EXE_diverge-test-worker");

pub fn builtin() -> Catalog {
    worker::set_program(WORKER);
    Catalog::load(None).unwrap()
}

/// A user's folder, with a space and a quote in its name.
pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        worker::set_program(WORKER);
        Self(tempfile::Builder::new().prefix("user's project ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Another process makes the file, since one that any thread of ours has had open for writing may be busy.
    pub fn script(&self, name: &str, body: &str) {
        let text = self.write(&format!("{name}.txt"), format!("#!/bin/sh\n{body}\n"));
        assert!(Command::new("install").arg(text).arg(self.path(name)).status().unwrap().success());
    }

    pub fn load(&self, config: &str) -> Result<Catalog, Error> {
        Catalog::load(Some(&self.write("diverge.toml", config)))
    }

    /// The stage `test`: a script that gets its input, its output and, as `$NOTES`, a file of the project's.
    pub fn stage(&self, body: &str, keys: &str) -> Arc<Stage> {
        self.script("stage.sh", body);
        self.write("notes", "");
        let table = r#"[stage.test]
            input = "spirv"
            output = "spirv"
            command = ["./stage.sh", "{input}", "{output}"]
            env = { NOTES = "./notes" }"#;
        self.load(&format!("{table}\n{keys}")).unwrap().stage("test").unwrap().clone()
    }

    pub fn notes(&self) -> Vec<String> {
        std::fs::read_to_string(self.path("notes")).unwrap().lines().map(Into::into).collect()
    }
}

pub fn run_script(body: &str, keys: &str) -> Outcome<Vec<u8>> {
    Runner::default().compile(&Project::new().stage(body, keys), &[], b"input")
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

#[track_caller]
pub fn done<T: Debug>(outcome: Outcome<T>) -> T {
    match outcome {
        Outcome::Done(value) => value,
        failure => panic!("{failure:?}"),
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < give_up, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Passes a tool through. Without it the test skips, or fails when the tools are required.
pub fn require<T>(name: &str, tool: Option<T>) -> Option<T> {
    if tool.is_none() {
        assert!(std::env::var_os("DIVERGE_REQUIRE_TOOLS").is_none(), "{name} is missing: run scripts/setup");
        eprintln!("skipped: {name} is missing");
    }
    tool
}

pub fn shader_source(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/targets/shaders/{name}.spvasm"));
    std::fs::read_to_string(path).unwrap()
}

pub fn assemble(source: &str) -> Option<Vec<u8>> {
    let config = r#"[stage.assembler]
        input = "spirv"
        output = "spirv"
        command = ["spirv-as", "--target-env", "vulkan1.1", "{input}", "-o", "{output}"]"#;
    let catalog = Project::new().load(config).unwrap();
    let assembler = require("spirv-as", catalog.stage("assembler").filter(|stage| stage.usable().is_ok()))?;
    Some(done(Runner::default().compile(assembler, &[], source.as_bytes())))
}

pub fn shader(name: &str) -> Option<Vec<u8>> {
    assemble(&shader_source(name))
}

pub fn bytes(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// A run of the shader `sum` over `length` elements, and the buffers that it must leave.
pub fn sum_dispatch(spirv: &[u8], length: u32) -> (Dispatch, Vec<Vec<u8>>) {
    let (factor, limit) = (3, 6);
    let buffers = vec![
        Buffer { set: 2, binding: 1, uniform: true, bytes: bytes([factor, limit]) },
        Buffer { set: 0, binding: 3, uniform: false, bytes: bytes(0..length) },
    ];
    let data = (0..length).map(|i| if i < limit { 2 * i * factor + 5 } else { i });
    (
        Dispatch {
            module: spirv.into(),
            format: diverge_targets::Format::Spirv,
            group_size: [1; 3],
            groups: [1, 1, 1],
            buffers,
        },
        vec![bytes([factor, limit]), bytes(data)],
    )
}
