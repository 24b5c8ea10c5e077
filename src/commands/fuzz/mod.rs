//! `diverge fuzz`.

mod display;
mod tables;

use super::check::{self, Comparison};
use super::options::{Targets, cancel_on_signals, print, print_json, width};
use crate::campaign::{self, Budget, Report, Settings, Shard, Tally};
use crate::families;
use crate::filing::parts;
use anyhow::bail;
use diverge_targets::Pipeline;
use diverge_triage::printable;
use diverge_triage::store::Loaded;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::Duration;

#[derive(clap::Args)]
// A script gives its defaults first, and its user's options after them.
#[command(args_override_self = true)]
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
    /// Run part I of N, counted from 1. Shards that have one seed share no program
    #[arg(long, value_name = "I/N", default_value = "1/1", hide_default_value = true)]
    shard: Shard,
    #[command(flatten)]
    check: check::Options,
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
    let comparison = Comparison::new(&arguments.check, &pipelines)?;
    let settings = Settings {
        budget: arguments.count.map_or(Budget::Time(arguments.time), Budget::Count),
        families: families::ALL.iter().copied().filter(|family| is_wanted(family.name())).collect(),
        pipelines,
        configuration: arguments.targets.config.iter().flat_map(std::fs::read).flatten().collect(),
        seed: arguments.seed,
        shard: arguments.shard,
        jobs: arguments.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
        out: arguments.out,
        known: &comparison.known,
        replays_own: arguments.check.check,
    };
    let mut live = display::Live::start(&settings);
    let report = campaign::run(&settings, &catalog, cancel.clone(), |progress| live.show(&progress));
    live.finish(report.as_ref().ok());
    let report = report?;
    let loaded = comparison.publish(&report.store, &arguments.targets.names, cancel.clone())?;
    if arguments.json {
        print_json(&json(&report, &loaded))?;
    } else {
        print(display::summary(&report, &loaded, &settings, width()))?;
    }
    let is_cancelled = cancel.load(Ordering::Relaxed);
    if !is_cancelled && report.progress.programs > 0 {
        check_completion(&report, &loaded, &arguments.targets)?;
    }
    let status = comparison.status(&loaded, &named_stages(&arguments.targets, &settings.pipelines));
    // A check that did not run to its end has not passed.
    let is_undecided = is_cancelled && arguments.check.check && status == ExitCode::SUCCESS;
    Ok(if is_undecided { ExitCode::from(check::INTERRUPTED) } else { status })
}

/// The stages and devices whose findings `--check` looks at: those in `--target`, or else those in the configuration
/// file, or else all that run.
fn named_stages(targets: &Targets, pipelines: &[Pipeline]) -> Vec<String> {
    let configured = pipelines.iter().flat_map(configured_parts).map(String::from).collect();
    let all = pipelines.iter().flat_map(parts).map(String::from).collect();
    let choices: [Vec<String>; 3] = [check::stages_in(&targets.names), configured, all];
    choices.into_iter().find(|names| !names.is_empty()).unwrap_or_default()
}

fn configured_parts(pipeline: &Pipeline) -> impl Iterator<Item = &str> {
    let stages = pipeline.steps.iter().map(|step| step.stage.configured);
    let are_configured = stages.chain(pipeline.device.iter().map(|step| step.device.configured));
    parts(pipeline).zip(are_configured).filter_map(|(name, is_configured)| is_configured.then_some(name))
}

fn json(report: &Report, loaded: &Loaded) -> serde_json::Value {
    let progress = &report.progress;
    let mut json = check::json(loaded, progress.programs, progress.total.runs, progress.elapsed.as_secs_f64());
    let lane = |lane: &campaign::LaneReport| {
        let mut json = serde_json::json!(lane.tally);
        json["pipeline"] = lane.pipeline.to_string().into();
        json["kind"] = lane.kind.into();
        json["lacks"] = lane.lacking.clone().into();
        json["avoided"] = serde_json::json!(lane.avoided);
        json
    };
    json["seed"] = report.seed.into();
    json["resumed"] = report.resumed.into();
    json["compared"] = progress.total.compared.into();
    json["pending"] = report.pending.into();
    json["pipelines"] = report.lanes.iter().map(lane).collect();
    json
}

/// A stage that the user asked for and that never got through a program is most likely set up wrongly.
fn check_completion(report: &Report, loaded: &Loaded, targets: &Targets) -> anyhow::Result<()> {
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
    // While others were running, a stage whose only runs the end of the budget cut short has not had its chance.
    let is_alone = report.progress.total.runs == 0;
    let was_tried = |tally: &Tally| {
        tally.runs > 0 || tally.excuses.keys().any(|reason| is_alone || reason != diverge_targets::CANCELLED)
    };
    let has_failed = |tally: &Tally| tally.completed == 0 && was_tried(tally);
    let Some((name, tally)) = tallies.iter().find(|(_, tally)| has_failed(tally)) else {
        return Ok(());
    };
    let finding =
        loaded.findings.iter().find(|stored| stored.finding.stage == *name).map(|stored| &stored.finding.message);
    let reason = finding
        .or(tally.excuses.iter().max_by_key(|(_, count)| **count).map(|(reason, _)| reason))
        .map_or(String::new(), |reason| format!(": {}", printable(reason)));
    bail!("`{name}` completed no program in {} runs{reason}", tally.runs)
}
