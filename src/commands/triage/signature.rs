//! `diverge signature`.

use anyhow::{Context, bail};
use diverge_triage::{Signature, render};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Logs of a compiler, sanitizer, debugger or CI job; `-` reads standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print one line of JSON for each log
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct JsonLine<'a> {
    #[serde(flatten)]
    signature: &'a Signature,
    log: &'a str,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let mut unread = Vec::new();
    for path in &arguments.logs {
        let log = &path.to_string_lossy();
        let text = match read(path) {
            Ok(signature) if arguments.json => serde_json::to_string(&JsonLine { signature: &signature, log })?,
            Ok(signature) => render::signature(log, &signature),
            Err(error) => {
                unread.push(format!("cannot read {path:?}: {error}"));
                continue;
            }
        };
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written.context("cannot write to standard output")?,
        }
    }
    if !unread.is_empty() {
        bail!(unread.join("\nerror: "));
    }
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> io::Result<Signature> {
    if path != Path::new("-") {
        return Signature::read(File::open(path)?);
    }
    let signature = Signature::read(io::stdin())?;
    // Leaving early would kill the program that is still writing to the pipe.
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(signature)
}
