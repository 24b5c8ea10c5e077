//! `diverge mark`.

use super::options::print;
use super::triage::replay;
use anyhow::ensure;
use diverge_triage::{Decision, printable, render};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("decision").required(true))]
pub struct Arguments {
    /// The folder of a finding
    #[arg(required = true, value_name = "FINDING")]
    paths: Vec<PathBuf>,
    /// It is in a tracker, at this address
    #[arg(long, value_name = "URL", group = "decision", value_parser = parse_url)]
    reported: Option<String>,
    /// The compiler is meant to behave so
    #[arg(long, group = "decision")]
    intended: bool,
    /// Why it is meant to
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["reported", "clear"])]
    reason: Option<String>,
    /// Take a mark back
    #[arg(long, group = "decision")]
    clear: bool,
}

fn parse_url(text: &str) -> Result<String, &'static str> {
    let url = text.trim();
    render::is_web_address(url).then(|| url.into()).ok_or("expected an address such as https://example.com/issues/12")
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let decision = match arguments.reported {
        Some(url) => Decision::Reported { url },
        None if arguments.intended => Decision::Intended { reason: arguments.reason.unwrap_or_default() },
        None => Decision::Open,
    };
    for path in &arguments.paths {
        // Marking a whole output folder by mistake would silence every bug in it.
        let is_finding = !path.is_dir() || path.join("finding.json").exists();
        ensure!(is_finding, "{path:?} is not the folder of one finding; an output folder has those in findings/");
    }
    for stored in replay::load(&arguments.paths)? {
        stored.mark(decision.clone())?;
        print(printable(&format!("{}: {}", stored.folder.display(), decision.description())) + "\n")?;
    }
    Ok(ExitCode::SUCCESS)
}
