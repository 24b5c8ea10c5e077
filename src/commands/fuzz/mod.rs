//! `diverge fuzz`.

mod display;

use super::options::{Targets, cancel_on_signals, print, print_json, width};
use crate::campaign::{self, Budget, Report, Settings, Tally};
use crate::families;
use anyhow::bail;
use diverge_triage::{printable, render};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// How long to run, such as 30s or 2h
    #[arg(long, default_value = "10m", value_parser = humantime::parse_duration)]
    time: Duration,
    /// Run this many programs, each on every pipeline, in place of a time
    #[arg(long, value_name = "N", conflicts_with = "time")]
    count: Option<u64>,
    /// The kinds of program [default: all]
    #[arg(long = "kind", value_name = "K,...", value_delimiter = ',')]
    kinds: Vec<String>,
    /// The seed [default: random, and printed]
    #[arg(long)]
    seed: Option<u64>,
    /// The programs to test at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The folder for findings. A campaign goes on from what is in it
    #[arg(long, value_name = "DIR", default_value = "diverge-out")]
    out: PathBuf,
    #[command(flatten)]
    targets: Targets,
    /// Print one JSON object in place of the tables
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let cancel = cancel_on_signals()?;
    let named = arguments.kinds.iter().map(|kind| families::named(kind.trim())).collect::<anyhow::Result<Vec<_>>>()?;
    let is_wanted = |name| named.is_empty() || named.iter().any(|family| family.name() == name);
    let (catalog, pipelines) = arguments.targets.load()?;
    let settings = Settings {
        budget: arguments.count.map_or(Budget::Time(arguments.time), Budget::Count),
        families: families::ALL.iter().copied().filter(|family| is_wanted(family.name())).collect(),
        pipelines,
        seed: arguments.seed.unwrap_or_else(|| fastrand::u64(..1 << 32)),
        jobs: arguments.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
        out: arguments.out,
    };
    let mut live = display::Live::start(&settings);
    let report = campaign::run(&settings, &catalog, cancel.clone(), |progress| live.show(&progress));
    live.finish(report.as_ref().ok());
    let report = report?;
    if arguments.json {
        print_json(&json(&report, settings.seed)?)?;
    } else {
        print(display::summary(&report, &settings, width()))?;
    }
    if !cancel.load(Ordering::Relaxed) && report.progress.programs > 0 {
        check_completion(&report, &arguments.targets)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn json(report: &Report, seed: u64) -> anyhow::Result<serde_json::Value> {
    let progress = &report.progress;
    let mut json = serde_json::to_value(render::Summary::new(
        progress.programs,
        progress.total.runs,
        progress.elapsed.as_secs_f64(),
        &report.findings,
    ))?;
    let lane = |lane: &campaign::LaneReport| {
        let avoided =
            lane.avoided.iter().map(|(bucket, features)| serde_json::json!({ "bucket": bucket, "features": features }));
        let mut json = serde_json::json!(lane.tally);
        json["pipeline"] = lane.pipeline.to_string().into();
        json["kind"] = lane.kind.into();
        json["lacks"] = lane.lacking.clone().into();
        json["avoided"] = avoided.collect();
        json
    };
    json["seed"] = seed.into();
    json["compared"] = progress.total.compared.into();
    json["pending"] = report.pending.into();
    json["pipelines"] = report.lanes.iter().map(lane).collect();
    Ok(json)
}

/// A stage that the user asked for and that never got through a program is most likely set up wrongly.
fn check_completion(report: &Report, targets: &Targets) -> anyhow::Result<()> {
    let mut tallies = BTreeMap::<&str, Tally>::new();
    for lane in &report.lanes {
        let stages = lane.pipeline.steps.iter().map(|step| (&step.stage.name, step.stage.configured));
        let drivers = lane.pipeline.device.iter().filter(|step| !step.device.is_interpreter());
        for (name, is_configured) in stages.chain(drivers.map(|step| (&step.device.name, step.device.configured))) {
            if is_configured || !targets.names.is_empty() {
                tallies.entry(name).or_default().add(&lane.tally);
            }
        }
    }
    let Some((name, tally)) = tallies.iter().find(|(_, tally)| tally.completed == 0 && !tally.time.is_zero()) else {
        return Ok(());
    };
    let finding =
        report.findings.iter().find(|stored| stored.finding.stage == *name).map(|stored| &stored.finding.message);
    let reason = finding
        .or(tally.excuses.iter().max_by_key(|(_, count)| **count).map(|(reason, _)| reason))
        .map_or(String::new(), |reason| format!(": {}", printable(reason)));
    bail!("`{name}` completed no program in {} runs{reason}", tally.runs)
}
