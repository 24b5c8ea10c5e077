//! The triage commands.

mod batch;
mod bisect;
mod command;
mod command_verdict;
mod input_file;
mod inputs;
mod investigation;
mod journal;
mod llvm;
mod module;
pub(super) mod replay;
mod signature;
mod stored;
mod sweep;
mod variations;

use super::options::note;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run many files, and keep one minimized finding for each bug that they hit
    Triage(batch::Arguments),
    /// Say what failed in each log, and which bucket it belongs to
    Signature(signature::Arguments),
    /// Say of each finding whether it still fails
    Replay(replay::Arguments),
    /// Find the first of several builds at which a finding breaks or is fixed
    Bisect(bisect::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Triage(arguments) => batch::run(&arguments),
            Command::Signature(arguments) => signature::run(&arguments),
            Command::Replay(arguments) => replay::run(&arguments),
            Command::Bisect(arguments) => bisect::run(&arguments),
        }
    }
}
