//! `diverge triage`.

use super::command::{Options, UserCommand};
use super::inputs::{self, Reader};
use super::journal::{Fate, Journal};
use super::note;
use super::sweep::{Swept, Triage};
use crate::commands::check::INTERRUPTED;
use crate::commands::options::{Targets, cancel_on_signals, check_temporary_folder, print, print_json, width};
use crate::commands::reduce::{self, session::Session};
use crate::families;
use crate::oracle::Route;
use anyhow::{bail, ensure};
use clap::{Args, FromArgMatches};
use diverge_targets::Catalog;
use diverge_triage::{Scrubber, Store, StoredFinding, printable, render};
use serde_json::json;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

const MOST_REASONS: usize = 5;
const LONGEST_REASON: usize = 160;

#[derive(clap::Args)]
pub struct Arguments {
    /// Shaders, SPIR-V, LLVM IR, scripts, stored programs and fuzzers' artifacts, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The folder for findings. A run goes on from what is in it
    #[arg(long, value_name = "DIR", default_value = "diverge-out")]
    out: PathBuf,
    /// The files to run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How long to minimize each bucket in this run; `0s` only sorts the files
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = humantime::parse_duration)]
    reduce_time: Duration,
    /// The files are known to be valid, so an error from the command is a finding too
    #[arg(long, requires = "command")]
    refusals: bool,
    /// The kind of program that a fuzz target of diverge's made of its raw artifacts
    #[arg(long, value_name = "K", conflicts_with = "command")]
    kind: Option<String>,
    #[command(flatten)]
    targets: Targets,
    /// Print one JSON object, with what became of every file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

/// A command names its own program, so nothing that selects or moves stages applies to it.
pub fn check_exclusive(targets: &Targets, options: &Options) -> anyhow::Result<()> {
    let names_stages = !targets.names.is_empty() || targets.config.is_some();
    ensure!(options.command.is_empty() || !names_stages, "give a command, or `--target` and `--config`, not both");
    Ok(())
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (started, cancel) = (Instant::now(), cancel_on_signals()?);
    check_exclusive(&arguments.targets, &arguments.options)?;
    check_temporary_folder()?;
    let command = arguments.options.parse()?;
    let catalog = Catalog::load(arguments.targets.config.as_deref())?;
    let routes: Vec<Route> = match &command {
        Some(command) => vec![command.route.clone()],
        None => catalog.select(&arguments.targets.names)?.iter().map(|pipeline| Route::new(pipeline, 0)).collect(),
    };
    let family = arguments.kind.as_deref().map(families::named).transpose()?;
    let paths = inputs::find(&arguments.paths, &arguments.out)?;
    let defaults =
        reduce::Arguments::augment_args(clap::Command::new("reduce")).try_get_matches_from(["reduce", "FILE"])?;
    let defaults = reduce::Arguments::from_arg_matches(&defaults)?;
    let session = Session::new(&defaults, &catalog)?;
    let store = Store::open(&arguments.out)?;
    let triage = Triage {
        catalog: &catalog,
        journal: Journal::open(&arguments.out, setup(arguments, command.as_deref(), &routes))?,
        reports_refusals: command.is_none() || arguments.refusals,
        reader: Reader { session: &session, command, family, routes: &routes },
        store,
        scrubber: Scrubber::from_environment(),
        cancel,
        jobs: arguments.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
        reduce_time: arguments.reduce_time,
        started,
        runs: 0.into(),
        bar: indicatif::ProgressBar::new(0),
    };
    let files = triage.sweep(&paths)?;
    triage.investigate(&files)?;
    let loaded = triage.store.publish()?;
    loaded.skipped.iter().for_each(|error| note(format!("skipped: {error}")));

    let rows: Vec<Row> = files.iter().map(|file| Row::new(file, &triage.journal)).collect();
    let (left, resumed) = (paths.len() - files.len(), files.iter().filter(|file| file.is_resumed).count());
    if arguments.json {
        let (runs, seconds) = (triage.runs.load(Ordering::Relaxed), started.elapsed().as_secs_f64());
        let mut json = json!(render::Summary::new(paths.len() as u64, runs, seconds, &loaded.findings));
        (json["resumed"], json["left"], json["files"]) = (resumed.into(), left.into(), json!(rows));
        print_json(&json)?;
    } else {
        print(summary(&rows, &loaded.findings, resumed, left, arguments))?;
    }
    if triage.is_cancelled() {
        return Ok(ExitCode::from(INTERRUPTED));
    }
    if rows.iter().all(|row| row.reason.is_some()) {
        let example = rows.iter().find_map(|row| Some(format!("; {}: {}", row.path, row.reason.as_ref()?)));
        bail!("no file was compiled{}", printable(&example.unwrap_or_default()));
    }
    Ok(ExitCode::SUCCESS)
}

/// A hash of all that decides a file's fate, apart from the file.
fn setup(arguments: &Arguments, command: Option<&UserCommand>, routes: &[Route]) -> String {
    let route = |route: &Route| {
        let stages = route.pipeline.steps.iter().map(|step| step.stage.identity());
        let builds: Vec<_> = stages.chain(route.pipeline.device.iter().map(|step| step.device.identity())).collect();
        json!([route.pipeline.to_string(), route.flags, builds])
    };
    let config = arguments.targets.config.as_ref().map(|path| std::fs::read(path).unwrap_or_default());
    let command = command.map(|UserCommand { options, .. }| json!([options.command, options.timeout, options.memory]));
    let routes: Vec<_> = routes.iter().map(route).collect();
    let all = json!([env!("CARGO_PKG_VERSION"), routes, config, command, arguments.refusals, arguments.kind]);
    sha1_smol::Sha1::from(all.to_string()).digest().to_string()[..16].to_owned()
}

#[derive(serde::Serialize)]
struct Row {
    path: String,
    status: &'static str,
    /// Why it was refused or skipped.
    reason: Option<String>,
    buckets: Vec<String>,
}

impl Row {
    fn new(file: &Swept, journal: &Journal) -> Row {
        let (status, reason, hits) = match &file.fate {
            Fate::Passed => ("passed", None, &[][..]),
            Fate::Refused(reason) => ("refused", Some(reason.clone()), &[][..]),
            Fate::Skipped(reason) => ("skipped", Some(reason.clone()), &[][..]),
            Fate::Failed(hits) => ("failed", None, &hits[..]),
        };
        let homes = hits.iter().filter_map(|hit| journal.filed(&file.id, &hit.group()).unwrap_or(Some(hit.group())));
        let buckets: Vec<String> = homes.collect();
        let status = if status == "failed" && buckets.is_empty() { "unconfirmed" } else { status };
        Row { path: file.path.to_string_lossy().into_owned(), status, reason, buckets }
    }
}

fn summary(rows: &[Row], findings: &[StoredFinding], resumed: usize, left: usize, arguments: &Arguments) -> String {
    let with_status = |status| (rows.iter().filter(|row| row.status == status).count(), status);
    let counts = ["failed", "passed", "refused", "skipped", "unconfirmed"].map(with_status);
    let counts = counts.into_iter().chain([(left, "not run yet"), (resumed, "of them known from an earlier run")]);
    let counts: Vec<_> =
        counts.filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    let files = if rows.len() + left == 1 { "1 file".into() } else { format!("{} files", rows.len() + left) };
    let mut text = format!("{}\n\n{files}: {}.\n", render::table(findings, width()), counts.join(", "));

    let mut reasons = BTreeMap::<_, Vec<&Row>>::new();
    for (reason, row) in rows.iter().filter_map(|row| Some((row.reason.as_ref()?, row))) {
        reasons.entry((row.status, diverge_triage::normalize_message(reason))).or_default().push(row);
    }
    let mut reasons: Vec<_> = reasons.into_values().collect();
    reasons.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
    for rows in reasons.iter().take(MOST_REASONS) {
        let reason = printable(rows[0].reason.as_deref().unwrap_or_default());
        let reason = console::truncate_str(&reason, LONGEST_REASON, "…");
        text += &format!("  {} {}, such as {}: {reason}\n", rows.len(), rows[0].status, printable(&rows[0].path));
    }
    if rows.iter().any(|row| row.status == "refused") {
        text += "A refusal is a finding only with --refusals, since the file may be invalid.\n";
    }
    if left > 0 || findings.iter().any(|stored| !stored.finding.minimized) {
        text += "Run it again, or with a longer --reduce-time, to go on.\n";
    }
    if !findings.is_empty() {
        let out = printable(&arguments.out.to_string_lossy());
        text += &format!("Each finding has a report.md, and {out}/index.html shows them all.\n");
    }
    text
}
