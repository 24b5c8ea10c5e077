//! What several commands share: their options, and how they print.

use anyhow::Context;
use diverge_targets::{Catalog, Pipeline};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[derive(clap::Args, Clone, Default)]
pub struct Targets {
    /// Stages or devices, each as NAME, NAME:LEVEL or a chain a+b+c [default: all that are usable but hardware]
    #[arg(long = "target", value_name = "T,...", value_delimiter = ',')]
    pub names: Vec<String>,
    /// A TOML file that adds stages and devices, or points the built-in ones at your builds
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Targets {
    pub fn load(&self) -> anyhow::Result<(Catalog, Vec<Pipeline>)> {
        check_temporary_folder()?;
        let catalog = Catalog::load(self.config.as_deref())?;
        let pipelines = catalog.select(&self.names)?;
        Ok((catalog, pipelines))
    }
}

/// Without room there, compilers cannot be asked what they support, and would pass for unusable.
pub fn check_temporary_folder() -> anyhow::Result<()> {
    let probe = tempfile::tempfile().and_then(|mut file| file.write_all(&[0; 4096]));
    probe.with_context(|| format!("cannot write to {:?}; free some space or set TMPDIR", std::env::temp_dir()))
}

/// A flag that Ctrl-C, SIGTERM and SIGHUP set. A second Ctrl-C ends the process at once.
pub fn cancel_on_signals() -> anyhow::Result<Arc<AtomicBool>> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    let cancel = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, cancel.clone())?;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, cancel.clone())?;
    }
    Ok(cancel)
}

/// Writes a command's result. A reader that has gone, as `head` does, is no error.
pub fn print(output: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(output.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// A line on standard error, which may be closed and may quote a compiler or a stranger.
pub fn note(line: impl AsRef<str>) {
    _ = writeln!(io::stderr(), "{}", diverge_triage::printable(line.as_ref()));
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string(value)? + "\n")
}

/// The width that tables may take.
pub fn width() -> usize {
    console::Term::stdout().size_checked().map_or(160, |(_, columns)| columns.into())
}

/// Rows as aligned columns, with their control characters spelled out.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| diverge_triage::printable(cell)).collect()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect()
}
