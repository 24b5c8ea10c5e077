//! The command line: one module for each command, each a thin layer on the library.

mod check;
mod doctor;
mod fuzz;
mod generate;
mod mark;
mod merge;
mod options;
mod reduce;
mod run;
mod triage;

use clap::{CommandFactory, Parser, Subcommand};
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
    /// Test compilers on random programs, and keep what fails as minimized findings
    Fuzz(fuzz::Arguments),
    /// Write one random program
    Gen(generate::Arguments),
    /// Run one program on several pipelines, and show their results side by side
    Run(run::Arguments),
    /// Say which compilers and devices are usable, and how to get the rest
    Doctor(doctor::Arguments),
    #[command(flatten)]
    Reduce(reduce::Command),
    #[command(flatten)]
    Triage(triage::Command),
    /// Join the output folders of shards or of earlier runs into one
    Merge(merge::Arguments),
    /// Note that a finding was reported, or that the behaviour is intended
    Mark(mark::Arguments),
    /// Write a script that completes diverge's command lines in a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process arguments name.
pub fn main() -> ExitCode {
    diverge_targets::worker::serve_if_asked();
    let result = match Cli::parse().command {
        Command::Fuzz(arguments) => fuzz::run(arguments),
        Command::Gen(arguments) => generate::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Reduce(command) => command.run(),
        Command::Triage(command) => command.run(),
        Command::Merge(arguments) => merge::run(&arguments),
        Command::Mark(arguments) => mark::run(arguments),
        Command::Completions { shell } => print_completions(shell),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(USAGE_OR_SETUP_ERROR)
    })
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "diverge", &mut script);
    options::print(script).map(|()| ExitCode::SUCCESS)
}
