//! The command line: one module for each command, each a thin layer on the library.

mod reduce;
mod triage;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

const USAGE_OR_SETUP_ERROR: u8 = 2;

/// Finds bugs in GPU compilers and hands each one back as a small report.
#[derive(Parser)]
#[command(name = "diverge", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Reduce(reduce::Command),
    #[command(flatten)]
    Triage(triage::Command),
}

/// Runs the command that the process arguments name.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Reduce(command) => command.run(),
        Command::Triage(command) => command.run(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(USAGE_OR_SETUP_ERROR)
    })
}
