//! `diverge replay`. Of a finding it uses the program and the names of stages, and nothing that could be run.

use super::batch::check_exclusive;
use super::command::{Options, UserCommand};
use super::{note, stored};
use crate::commands::check::INTERRUPTED;
use crate::commands::options::{Targets, cancel_on_signals, print, print_json, table};
use crate::filing::resembles;
use crate::oracle::{Lab, Route, Status, Verdict};
use crate::suspect::Suspect;
use anyhow::{bail, ensure};
use diverge_targets::{Catalog, Pipeline, target_parts};
use diverge_triage::{Finding, Kind, StoredFinding, store};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

const LONGEST_MESSAGE: usize = 300;
const STILL_FAILS: u8 = 1;
const COULD_NOT_RUN: u8 = 2;
/// What `git bisect run` takes for a commit that cannot be tested.
const SKIP: u8 = 125;
/// When a finding runs in several ways, the first of these that one of them gives is its status.
const BY_WEIGHT: [Status; 4] = [Status::Failing, Status::Changed, Status::CouldNotRun, Status::Fixed];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a finding, an output folder, or a folder with such folders below it
    #[arg(required = true, value_name = "FINDING|DIR")]
    paths: Vec<PathBuf>,
    /// Exit as `git bisect run` expects: 125 when it cannot run or fails differently
    #[arg(long)]
    bisect: bool,
    #[command(flatten)]
    targets: Targets,
    /// Print one line of JSON for each finding
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(serde::Serialize)]
pub struct Replayed {
    pub status: Status,
    /// The failure that showed, or why nothing could run.
    pub message: String,
    /// Of the stage or driver that is to blame.
    pub version: Option<String>,
    /// Whether it is the finding's bug, if under another key.
    #[serde(skip)]
    pub shows_the_bug: bool,
}

impl Replayed {
    pub fn could_not_run(error: impl Into<anyhow::Error>) -> Replayed {
        Replayed {
            status: Status::CouldNotRun,
            message: format!("{:#}", error.into()),
            version: None,
            shows_the_bug: false,
        }
    }
}

pub fn status_name(status: Status) -> String {
    serde_json::json!(status).as_str().unwrap_or_default().to_owned()
}

/// Damaged findings are named and left out.
pub fn load(paths: &[PathBuf]) -> anyhow::Result<Vec<StoredFinding>> {
    let (mut findings, mut has_damage) = (Vec::new(), false);
    for path in paths {
        ensure!(path.exists(), "{path:?} does not exist");
        // The path that `--json` gives is that of a file in the finding.
        let folder = if path.is_file() { path.with_file_name(".") } else { path.clone() };
        let loaded =
            store::load(&folder).unwrap_or_else(|error| store::Loaded { skipped: vec![error], ..Default::default() });
        loaded.skipped.iter().for_each(|error| note(format!("skipped: {error}")));
        has_damage |= !loaded.skipped.is_empty() || loaded.outputs.is_empty();
        findings.extend(loaded.findings);
    }
    // An output folder with nothing in it is a good result, and a folder that is none is a mistake.
    ensure!(!findings.is_empty() || !has_damage, "there is no finding in {paths:?}");
    Ok(findings)
}

/// What to replay on.
pub struct Build<'a> {
    pub command: Option<Arc<UserCommand>>,
    pub targets: &'a [String],
    /// The `--target` values that may name hardware.
    pub hardware: &'a [String],
    pub lab: Lab<'a>,
}

/// Whether the pipeline of a finding passes through one that the user selected.
fn passes_through(finding: &Finding, selected: &Pipeline) -> bool {
    let selected = selected.to_string();
    let mut parts = target_parts(&selected).filter(|(name, _)| *name != "interp");
    parts.all(|part| target_parts(&finding.pipeline).any(|own| own == part))
}

impl Build<'_> {
    fn selected(&self) -> anyhow::Result<Vec<Pipeline>> {
        Ok(if self.targets.is_empty() { Vec::new() } else { self.lab.catalog.select(self.targets)? })
    }

    pub fn replay(&mut self, stored: &StoredFinding) -> Replayed {
        let suspects = match self.suspects(stored) {
            Ok(suspects) => suspects,
            Err(error) => return Replayed::could_not_run(error),
        };
        let results = suspects.iter().map(|suspect| self.run(suspect, &stored.finding));
        let worst = results.min_by_key(|result| BY_WEIGHT.iter().position(|status| *status == result.status));
        worst.unwrap_or_else(|| Replayed::could_not_run(anyhow::anyhow!("nothing that is selected takes its program")))
    }

    fn suspects(&self, stored: &StoredFinding) -> anyhow::Result<Vec<Suspect>> {
        let finding = &stored.finding;
        let case = stored::case(stored, self.command.as_ref())?;
        let selected = self.selected()?;
        let routes = if let Some(command) = &self.command {
            let is_own_command = stored::claimed_command(finding).is_some_and(|claimed| !claimed.contains("{output}"));
            let needs_output = matches!(finding.kind, Kind::WrongResult | Kind::InvalidOutput) && !is_own_command;
            ensure!(command.has_output() || !needs_output, "it shows in the output, so the command needs {{output}}");
            vec![command.route.clone()]
        } else if !selected.is_empty() && !selected.iter().any(|pipeline| passes_through(finding, pipeline)) {
            selected.iter().map(|pipeline| Route::new(pipeline, 0)).collect()
        } else if let Some(claimed) = stored::claimed_command(finding) {
            bail!("it was found with a command, which runs only when given after `--`: {claimed}")
        } else {
            let route = Suspect::stored_route(finding, self.lab.catalog)?;
            if let Some(hardware) = route.pipeline.hardware() {
                let mut parts = self.hardware.iter().flat_map(|target| target_parts(target));
                let is_named = parts.any(|(name, level)| {
                    target_parts(&hardware).any(|own| own == (name, level) || own == (name, None))
                });
                ensure!(is_named, "`{hardware}` is hardware, and runs only when `--target` names it");
            }
            return Ok(vec![Suspect::restore_case(stored, case, route)?]);
        };
        let on_route = |route: Route| Ok(Suspect::restore_case(stored, case.clone(), route.clone())?.moved_to(route));
        routes.into_iter().filter(|route| case.family().suits(&route.pipeline)).map(on_route).collect()
    }

    fn run(&mut self, suspect: &Suspect, finding: &Finding) -> Replayed {
        let pipeline = &suspect.route.pipeline;
        let version = match pipeline.steps.get(suspect.failure.position) {
            Some(step) => step.stage.version().map(Into::into),
            None => pipeline.device.as_ref().and_then(|step| step.device.identity().version),
        };
        let has_output = self.command.as_ref().is_none_or(|command| command.has_output());
        if suspect.failure.kind == Kind::InvalidOutput && has_output && self.lab.catalog.validator().is_none() {
            note("warning: without spirv-val, most invalid output passes for valid");
        }
        self.lab.runner.restart();
        let verdict = suspect.retry(&*suspect.case, &suspect.route, &mut self.lab);
        let is_variant = |bucket| finding.variants.iter().any(|variant| variant.bucket == bucket);
        let status = match suspect.failure.other_bucket_in(&verdict).is_some_and(is_variant) {
            true => Status::Failing,
            false => verdict.status(&suspect.failure),
        };
        let shows_the_bug = status == Status::Failing
            || matches!(&verdict, Verdict::Failed(failure) if resembles(&suspect.failure, failure));
        let message = match verdict {
            Verdict::Failed(failure) if status == Status::Failing => failure.message,
            Verdict::Failed(failure) => format!("{} in {}: {}", failure.kind, failure.stage, failure.message),
            Verdict::Skipped(reason) | Verdict::Interrupted(reason) => reason,
            Verdict::Compiled if status == Status::CouldNotRun => "there were no results to compare".into(),
            Verdict::Agreed(_) | Verdict::Compiled => String::new(),
        };
        Replayed { status, message, version, shows_the_bug }
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    check_exclusive(&arguments.targets, &arguments.options)?;
    let (findings, cancel) = (load(&arguments.paths)?, cancel_on_signals()?);
    let is_cancelled = || cancel.load(std::sync::atomic::Ordering::Relaxed);
    let statuses = match replay_all(arguments, findings, cancel.clone()) {
        // At a commit that does not build, the compiler is missing.
        Err(error) if arguments.bisect => {
            note(format!("error: {error:#}"));
            vec![Status::CouldNotRun]
        }
        statuses => statuses?,
    };
    Ok(ExitCode::from(match BY_WEIGHT.into_iter().find(|status| statuses.contains(status)) {
        // Above 127, `git bisect run` stops.
        _ if is_cancelled() => INTERRUPTED,
        None | Some(Status::Fixed) => 0,
        Some(Status::Changed | Status::CouldNotRun) if arguments.bisect => SKIP,
        Some(Status::Failing | Status::Changed) => STILL_FAILS,
        Some(Status::CouldNotRun) => COULD_NOT_RUN,
    }))
}

fn replay_all(
    arguments: &Arguments,
    mut findings: Vec<StoredFinding>,
    cancel: Arc<std::sync::atomic::AtomicBool>,
) -> anyhow::Result<Vec<Status>> {
    let catalog = Catalog::load(arguments.targets.config.as_deref())?;
    let lab = Lab::new(&catalog, cancel, None);
    let targets = &arguments.targets.names;
    let mut build = Build { command: arguments.options.parse()?, targets, hardware: targets, lab };
    let selected = build.selected()?;
    let is_selected =
        |stored: &StoredFinding| selected.iter().any(|pipeline| passes_through(&stored.finding, pipeline));
    if findings.iter().any(is_selected) {
        findings.retain(is_selected);
    } else if !selected.is_empty() {
        note("No finding passes through `--target`, so each runs there in place of its own pipeline.");
    }
    let (mut statuses, mut rows) = (Vec::new(), vec![["STATUS", "FINDING", "MESSAGE"].map(String::from).to_vec()]);
    for stored in &findings {
        let replayed = build.replay(stored);
        let (finding, folder) = (&stored.finding, stored.folder.to_string_lossy().into_owned());
        if arguments.json {
            let mut json =
                serde_json::json!({ "bucket": finding.bucket, "kind": finding.kind, "stage": finding.stage });
            (json["status"], json["message"]) = (status_name(replayed.status).into(), replayed.message.clone().into());
            (json["version"], json["finding"]) = (replayed.version.into(), folder.clone().into());
            print_json(&json)?;
        }
        statuses.push(replayed.status);
        let message = console::truncate_str(&replayed.message, LONGEST_MESSAGE, "…").into_owned();
        rows.push(vec![status_name(replayed.status), folder, message]);
    }
    if !arguments.json {
        print(if findings.is_empty() { "No findings.\n".into() } else { table(&rows) })?;
    }
    Ok(statuses)
}
