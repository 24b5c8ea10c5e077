//! `diverge reduce`.

pub(super) mod command_line;
pub(super) mod files;
pub(super) mod front_end;
pub(super) mod launcher;
mod no_script;
pub(super) mod sandbox;
mod script;
pub(super) mod session;
pub(super) mod trial;

use super::options::Targets;
use anyhow::{bail, ensure};
use diverge_targets::Catalog;
use session::Session;
use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Shrink a file while it still fails
    #[command(override_usage = "diverge reduce [OPTIONS] TEST FILE...
       diverge reduce [OPTIONS] FILE -- COMMAND ... @@ ...
       diverge reduce [OPTIONS] FILE [--target T]")]
    Reduce(Arguments),
    #[command(name = launcher::SUBCOMMAND, hide = true)]
    Launch(launcher::Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A test and the files to shrink in place, or one file to shrink into NAME.reduced.EXT
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The command that fails. `@@` stands for the file, and `{output}` for a SPIR-V module that it writes
    #[arg(last = true)]
    command: Vec<OsString>,
    /// Tests to run at once; the result is the same for any number [default: one for each core]
    #[arg(long, short = 'j', visible_alias = "n", short_alias = 'n', value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The limit on one test, in seconds or as `500ms` [default: ten times what the original takes]
    #[arg(long, value_parser = parse_timeout, value_name = "TIME")]
    timeout: Option<Duration>,
    /// The limit on one test's resident memory
    #[arg(long, default_value = "8GiB", value_name = "SIZE")]
    memory: String,
    /// Let tests write outside their own folder
    #[arg(long)]
    unconfined: bool,
    #[command(flatten)]
    targets: Targets,
    /// A command line that compiles `@@` to SPIR-V without optimizing; it decides what is valid and what is expected
    #[arg(long, value_name = "COMMAND")]
    reference: Option<String>,
    /// A JSON file with the workgroup count and buffers on which results are judged [default: made up]
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Where the result goes [default: NAME.reduced.EXT]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// C-Reduce's flag, which existing scripts pass. The language comes from the file's name.
    #[arg(long = "not-c", hide = true)]
    _not_c: bool,
}

pub(super) fn parse_timeout(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| time.as_millis() > 0).ok_or_else(|| "expected a time above zero, such as `30` or `500ms`".into())
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Reduce(arguments) => reduce(&arguments),
            Self::Launch(arguments) => launcher::run(&arguments),
        }
    }
}

fn reduce(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (has_command, has_target) = (!arguments.command.is_empty(), !arguments.targets.names.is_empty());
    ensure!(!(has_command && has_target), "give a command or `--target`, not both");
    let catalog = Catalog::load(arguments.targets.config.as_deref())?;
    let session = Session::new(arguments, &catalog)?;
    let result = match &arguments.paths[..] {
        [file] => no_script::reduce(&session, file),
        _ if has_command || has_target => bail!("a command or `--target` takes one file and no test script"),
        _ if arguments.output.is_some() || arguments.reference.is_some() || arguments.inputs.is_some() => {
            bail!("with a test script the files shrink in place, and the script alone decides what is interesting")
        }
        [test, files @ ..] => script::reduce(&session, test, files),
        [] => bail!("no file was given"),
    };
    session.finish(result)
}
