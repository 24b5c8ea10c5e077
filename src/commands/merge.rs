//! `diverge merge`.

use super::check::{self, Comparison};
use super::options::{cancel_on_signals, print, print_json, width};
use crate::filing::join_findings;
use anyhow::ensure;
use diverge_triage::Store;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Output folders, findings, or folders with either below them. They are only read
    #[arg(required = true, value_name = "DIR")]
    paths: Vec<PathBuf>,
    /// The folder to join them in. It keeps what it holds already
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    check: check::Options,
    /// The stages and devices whose findings --check looks at [default: all]
    #[arg(long = "target", value_name = "T,...", value_delimiter = ',')]
    targets: Vec<String>,
    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (comparison, sources) = (Comparison::new(&arguments.check, &[])?, check::load(&arguments.paths)?);
    let has_results = !sources.findings.is_empty() || !sources.outputs.is_empty();
    ensure!(has_results, "there is no finding and no output folder in {:?}", arguments.paths);
    let store = Store::open(&arguments.out)?;
    let earlier = store.load()?.findings;
    store.merge(&arguments.paths)?;
    join_findings(&store, &[earlier, sources.findings].concat())?;
    let loaded = comparison.publish(&store, &arguments.targets, cancel_on_signals()?)?;
    let total = loaded.ledgers.total();
    if arguments.json {
        print_json(&check::json(&loaded, total.programs, total.runs, total.seconds))?;
    } else {
        let totals = format!("{} buckets from {} programs.", loaded.findings.len(), total.programs);
        print(check::summary(&loaded, &totals, &arguments.out, width()))?;
    }
    Ok(comparison.status(&loaded, &check::stages_in(&arguments.targets)))
}
