//! The program that says whether a candidate is valid, and for shaders compiles it to the SPIR-V that is judged.

use super::files::Input;
use super::launcher::Job;
use super::sandbox::{ANY_ENVIRONMENT, OUTPUT, Sandbox};
use super::session::{Session, log_tail};
use crate::oracle::Lab;
use anyhow::{bail, ensure};
use diverge_reducer::Language;
use diverge_targets::{Limits, Outcome};
use std::ffi::OsString;
use std::path::Path;
use std::{env, io};

const STAGES: [&str; 3] = ["comp", "frag", "vert"];
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 15..=24;

/// Command lines to try in turn. The first that is installed and accepts the original is used.
fn known_commands(input: &Input) -> Vec<String> {
    let glslang = |flags: &str| {
        let stages = STAGES.map(|stage| format!("-S {stage}")).into_iter().chain([String::new()]);
        let environments = stages
            .flat_map(|stage| ["-V", "--target-env vulkan1.2", "-G --aml --amb"].map(|env| format!("{env} {stage}")));
        environments.map(|options| format!("glslangValidator {flags} {options} @@ -o {{output}}")).collect::<Vec<_>>()
    };
    let lines = |lines: &[&str]| lines.iter().map(|&line| line.to_owned()).collect();
    match Language::of_file(&input.name) {
        Language::Glsl => glslang("-Od"),
        Language::Hlsl => {
            let dxc =
                ["cs", "ps", "vs"].map(|stage| format!("dxc -spirv -O0 -T {stage}_6_6 -E main @@ -Fo {{output}}"));
            [dxc.to_vec(), glslang("-Od -D -e main")].concat()
        }
        Language::Wgsl => lines(&["naga --input-kind wgsl @@ {output}", "naga --input-kind wgsl @@"]),
        Language::LlvmIr => {
            let suffixes = LLVM_VERSIONS.rev().map(|version| format!("-{version}"));
            [String::new()]
                .into_iter()
                .chain(suffixes)
                .map(|suffix| format!("llvm-as{suffix} @@ -o /dev/null"))
                .collect()
        }
        // Later versions want more in an entry point's interface, so the module says which it was written for.
        Language::Spirv => {
            (0..=6).map(|minor| format!("spirv-as --target-env spv1.{minor} @@ -o {{output}}")).collect()
        }
        Language::Cpp if input.name.extension().is_some_and(|extension| extension == "c") => {
            lines(&["cc -fsyntax-only -pedantic-errors @@", "cc -fsyntax-only @@"])
        }
        Language::Cpp => lines(&["c++ -fsyntax-only -pedantic-errors @@", "c++ -fsyntax-only @@"]),
        Language::Python => lines(&["python3 -m py_compile @@"]),
        Language::Rust => lines(&["rustc --edition 2021 --crate-type lib --crate-name reduced --emit metadata @@"]),
        Language::Plain => Vec::new(),
    }
}

pub struct FrontEnd {
    pub name: String,
    /// Whether it compiles the original to SPIR-V.
    pub gives_module: bool,
    /// `None` for a SPIR-V binary, which is its own module.
    sandbox: Option<Sandbox>,
    /// Whether `spirv-val` accepts the original's module, and so must accept each candidate's.
    validates_module: bool,
}

impl FrontEnd {
    /// `None` when nothing that is installed accepts the original.
    pub fn find(session: &Session, input: &Input, job: impl Fn(Vec<OsString>) -> Job) -> anyhow::Result<Option<Self>> {
        let try_line = |line: &str, name: &str, lab: &mut Lab| -> anyhow::Result<Outcome<Self>> {
            // The file's name reaches the shell as an argument, never as text.
            let script = line.replace("@@", "\"$1\"").replace(OUTPUT.0, OUTPUT.1);
            let words = vec!["sh".into(), "-c".into(), script.into(), "sh".into(), input.name_as_argument()];
            let sandbox = session.sandbox(&job(words), session.compiler_timeout().max(Limits::default().time))?;
            Ok(sandbox.run(&mut lab.runner, &input.bytes)?.map(|module| Self::new(name, Some(sandbox), &module, lab)))
        };
        session.test(|lab| {
            if let Some(line) = &session.arguments.reference {
                ensure!(line.contains("@@"), "`--reference` has no @@, so it would never see the file");
                return match try_line(&with_absolute_program(line), "`--reference`", lab)? {
                    Outcome::Done(front_end) => Ok(Some(front_end)),
                    failure => bail!("`--reference` does not accept the original{}", log_tail(failure.text())),
                };
            }
            if input.is_spirv_binary() {
                return Ok(Some(Self::new("spirv-val", None, &input.bytes, lab)));
            }
            let mut first_accepting = None;
            for line in known_commands(input) {
                let (name, arguments) = line.split_once(' ').unwrap_or_default();
                let Some(program) = session.catalog.program(name) else { continue };
                match try_line(&format!("{} {arguments}", quoted(&program)), name, lab)? {
                    Outcome::Done(front_end) if front_end.gives_module && !front_end.validates_module => {
                        first_accepting = first_accepting.or(Some(front_end));
                    }
                    Outcome::Done(front_end) => return Ok(Some(front_end)),
                    _ => {}
                }
            }
            Ok(first_accepting)
        })
    }

    fn new(name: &str, sandbox: Option<Sandbox>, module: &[u8], lab: &mut Lab) -> Self {
        let gives_module = !module.is_empty();
        Self { name: name.into(), gives_module, sandbox, validates_module: gives_module && is_valid(module, lab) }
    }

    /// Whether it checks anything: a binary that was invalid from the start is only passed on.
    pub fn is_checking(&self) -> bool {
        self.sandbox.is_some() || self.validates_module
    }

    /// `None` for an invalid candidate, and an empty module for a language that does not compile to SPIR-V.
    pub fn compile(&self, lab: &mut Lab, candidate: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let module = match &self.sandbox {
            Some(sandbox) => sandbox.run(&mut lab.runner, candidate)?.into_result::<()>().ok(),
            None => Some(candidate.to_vec()),
        };
        Ok(module.filter(|module| !self.validates_module || is_valid(module, lab)))
    }
}

fn is_valid(module: &[u8], lab: &mut Lab) -> bool {
    lab.validate(module, &ANY_ENVIRONMENT.map(String::from)) == Some(Outcome::Done(()))
}

/// The line runs in another folder, where `build/bin/dxc` would not be found.
fn with_absolute_program(line: &str) -> String {
    let program = line.split_whitespace().next().unwrap_or_default();
    match env::current_dir() {
        Ok(folder) if program.contains('/') && Path::new(program).is_relative() && Path::new(program).is_file() => {
            format!("{}/{}", quoted(&folder), line.trim_start())
        }
        _ => line.to_owned(),
    }
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
