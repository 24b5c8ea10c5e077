//! `diverge gen`.

use super::options::{Targets, print};
use crate::families::{self, Withheld};
use anyhow::Context;
use std::path::PathBuf;
use std::process::ExitCode;

/// `llvm` is short for `llvm-amdgpu`.
const FORMS: [&str; 12] = [
    "program",
    "spirv",
    "spvasm",
    "hlsl",
    "glsl",
    "wgsl",
    "cuda",
    "llvm",
    "llvm-spirv",
    "llvm-amdgpu",
    "llvm-nvptx",
    "drjit",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind of program
    #[arg(long, default_value = "shader")]
    kind: String,
    /// The seed [default: random, and printed]
    #[arg(long)]
    seed: Option<u64>,
    /// The form to write it in
    #[arg(long, default_value = "program", ignore_case = true, value_parser = FORMS)]
    emit: String,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten, next_help_heading = "To leave out what some targets lack")]
    targets: Targets,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (family, format) = (families::named(&arguments.kind)?, arguments.emit.to_ascii_lowercase());
    let pipelines = if arguments.targets.names.is_empty() { Vec::new() } else { arguments.targets.load()?.1 };
    let format = if format == "llvm" { "llvm-amdgpu".into() } else { format };
    let of_targets = pipelines.iter().flat_map(|pipeline| family.lacking(pipeline));
    let lacking: Vec<String> = of_targets.chain(families::kernel::unprintable(&format)).collect();
    let seed = arguments.seed.unwrap_or_else(|| {
        let seed = fastrand::u64(..1 << 32);
        eprintln!("seed {seed}");
        seed
    });
    let case = families::generate(family, seed, Withheld { lacking: &lacking, avoided: &[] });
    let bytes = if format == "program" { Some(case.text().into_bytes()) } else { case.emit(&format) };
    let bytes = bytes.with_context(|| format!("programs of kind `{}` cannot be written as {format}", family.name()))?;
    match &arguments.output {
        Some(path) => std::fs::write(path, bytes).with_context(|| format!("cannot write {path:?}"))?,
        None => print(bytes)?,
    }
    Ok(ExitCode::SUCCESS)
}
