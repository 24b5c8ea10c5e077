//! The triage commands.

mod signature;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say what failed in each log, and which bucket it belongs to
    Signature(signature::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Signature(arguments) => signature::run(&arguments),
        }
    }
}
