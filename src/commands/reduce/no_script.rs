//! `diverge reduce FILE -- COMMAND @@` and `FILE --target T`: learns today's failure, and keeps exactly that.

use super::command_line;
use super::files::{self, Input};
use super::front_end::FrontEnd;
use super::launcher::Job;
use super::sandbox::Sandbox;
use super::session::{Reduced, Session, Summary};
use super::trial::Trial;
use crate::foreign::Inputs;
use crate::oracle::{Failure, Route, Verdict};
use anyhow::{Context, anyhow, bail, ensure};
use diverge_reducer::Language;
use diverge_targets::{Limits, Pipeline};
use diverge_triage::{Kind, Signature, printable};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

/// Every step of a hang's reduction waits for the limit, so this share of it is tried first.
const QUICK_HANG_SCALE: f64 = 0.1;
/// When several pipelines fail, the earliest kind here is reduced.
const KINDS_BY_URGENCY: [Kind; 5] = [Kind::Crash, Kind::WrongResult, Kind::InvalidOutput, Kind::Hang, Kind::Rejected];

/// A failure of the original.
struct Found<'a> {
    trial: Trial<'a>,
    failure: Box<Failure>,
    time: Duration,
}

pub fn reduce(session: &Session, path: &Path) -> anyhow::Result<Summary> {
    let arguments = session.arguments;
    let input = Input::read(path)?;
    let inputs = arguments.inputs.as_deref().map(Inputs::load).transpose()?.unwrap_or_default();
    let output = arguments.output.clone().unwrap_or_else(|| input.reduced_path());
    ensure!(
        fs::canonicalize(&output).ok() != fs::canonicalize(path).ok(),
        "`--output` names the input, which is never changed"
    );
    let is_confined = session.confines(&input)?;
    let job = |command| Job {
        command,
        names: vec![input.name.clone()],
        companions: input.headers(),
        environment: None,
        module_path: (Language::of_file(path) == Language::Python).then(|| input.folder.clone()),
        is_confined,
    };
    let command = match &arguments.command[..] {
        [] => None,
        words => Some(session.sandbox(&job(command_line::relocate(words, &input)?), session.compiler_timeout())?),
    };
    let front_end = FrontEnd::find(session, &input, job)?;
    let trials = trials(session, &input, command.as_ref(), front_end.as_ref())?;
    let found = most_urgent_failure(session, &input, trials, &inputs)?;
    if let Some(command) = &command {
        check_command(session, command, &found)?;
    }
    let validator =
        front_end.as_ref().filter(|front_end| front_end.is_checking()).map(|front_end| front_end.name.clone());
    announce(&found, command.is_some(), validator.as_deref());

    if let Ok(earlier) = fs::read(&output) {
        eprintln!(
            "The earlier {} is kept as {}.",
            output.display(),
            files::keep_original(&output, &earlier)?.display()
        );
    }
    let (bytes, failure) = shrink(session, &input, &output, found)?;
    let file = Reduced { path: output, original: path.into(), bytes_before: input.bytes.len(), bytes };
    Ok(Summary { files: vec![file], kind: Some(failure.kind.name()), message: Some(failure.message), validator })
}

/// Returns the size of the result, and its failure as a last run with the full time limit shows it.
fn shrink(session: &Session, input: &Input, output: &Path, found: Found) -> anyhow::Result<(usize, Failure)> {
    let Found { mut trial, failure, time } = found;
    let full_scale = trial.time_scale;
    let time_scales = match failure.kind {
        Kind::Hang if session.arguments.timeout.is_none() => vec![QUICK_HANG_SCALE, full_scale],
        _ => vec![session.time_scale(time, trial.limit).min(full_scale)],
    };
    for time_scale in time_scales {
        files::replace(output, &input.bytes).context("cannot write the result")?;
        trial.time_scale = time_scale;
        let bytes =
            session.shrink(input, output, |candidate| session.test(|lab| trial.keeps(lab, candidate, &failure)))?;
        if session.is_cancelled() {
            return Ok((bytes.len(), *failure));
        }
        trial.time_scale = full_scale;
        if let Verdict::Failed(last) = session.test(|lab| trial.run(lab, &bytes))?
            && last.matches(&failure)
        {
            return Ok((bytes.len(), *last));
        }
    }
    bail!("the failure is flaky: {} had it once, and then did not", output.display())
}

/// A command that cannot start, or that fails for want of a flag, fails alike on any file.
fn check_command(session: &Session, command: &Sandbox, found: &Found) -> anyhow::Result<()> {
    command.check_log(&found.failure.log)?;
    let verdict = session.test(|lab| found.trial.run_with_module(lab, b"", b""))?;
    ensure!(
        !matches!(verdict, Verdict::Failed(other) if other.matches(&found.failure)),
        "the command fails in the same way on an empty file, so this one is not the cause: {}{}",
        printable(&found.failure.message),
        if session.arguments.unconfined {
            ""
        } else {
            "\nIt can write only to its own folder and $TMPDIR, unless you pass --unconfined."
        }
    );
    Ok(())
}

fn announce(Found { trial, failure, .. }: &Found, is_command: bool, validator: Option<&str>) {
    let place = if is_command { String::new() } else { format!(" of {}", trial.route.pipeline) };
    eprintln!("Keeping this failure{place} ({}): {}", failure.kind, printable(&failure.message));
    if failure.kind == Kind::Crash && Signature::of(&failure.log).weak {
        eprintln!("warning: its log has no stack or message to tell it from other crashes like it");
    }
    match validator {
        Some(name) if trial.inputs.is_some() => {
            eprintln!("The result will stay valid, as {name} sees it, and defined.")
        }
        Some(name) => eprintln!("The result will stay valid, as {name} sees it."),
        None => eprintln!("No installed validator accepts the original, so the result may be invalid."),
    }
}

fn trials<'a>(
    session: &Session,
    input: &Input,
    command: Option<&Sandbox>,
    front_end: Option<&'a FrontEnd>,
) -> anyhow::Result<Vec<Trial<'a>>> {
    let trial = |pipeline: &Pipeline, takes_module| {
        let limit = pipeline.steps.first().map_or(Limits::default(), |step| step.stage.limits).time;
        let time_scale = session.arguments.timeout.unwrap_or(limit).div_duration_f64(limit);
        Trial { route: Route::new(pipeline, 0), front_end, takes_module, inputs: None, limit, time_scale }
    };
    if let Some(command) = command {
        return Ok(vec![trial(&command.pipeline, false)]);
    }
    let mut trials = Vec::new();
    for pipeline in session.catalog.select(&session.arguments.targets.names)? {
        let extension = pipeline.steps.first().map_or("spv", |step| step.stage.input.extension());
        match Language::of_file(&Path::new("input").with_extension(extension)) {
            Language::Spirv if front_end.is_some_and(|front_end| front_end.gives_module) => {
                trials.push(trial(&pipeline, true))
            }
            Language::Spirv | Language::Plain => {}
            language if language == Language::of_file(&input.name) => trials.push(trial(&pipeline, false)),
            _ => {}
        }
    }
    ensure!(
        !trials.is_empty(),
        "no selected stage reads {}, and nothing installed compiles it to SPIR-V. \
         Give a test script before the file, a command after `--`, or `--reference`",
        input.name.display()
    );
    Ok(trials)
}

fn most_urgent_failure<'a>(
    session: &Session,
    input: &Input,
    trials: Vec<Trial<'a>>,
    inputs: &'a Inputs,
) -> anyhow::Result<Found<'a>> {
    let (mut failures, mut unchecked) = (Vec::new(), None);
    for mut trial in trials {
        let started = Instant::now();
        let mut verdict = session.test(|lab| trial.run(lab, &input.bytes))?;
        if matches!(verdict, Verdict::Compiled) {
            trial.inputs = Some(inputs);
            verdict = match trial.front_end.filter(|front_end| front_end.gives_module) {
                Some(_) => session.test(|lab| trial.run(lab, &input.bytes))?,
                None => Verdict::Skipped("no reference front end compiles it to SPIR-V; see `--reference`".into()),
            };
        }
        match verdict {
            Verdict::Failed(failure) => failures.push(Found { trial, failure, time: started.elapsed() }),
            Verdict::Skipped(reason) | Verdict::Interrupted(reason) => unchecked = unchecked.or(Some(reason)),
            Verdict::Agreed(_) | Verdict::Compiled => {}
        }
    }
    let urgency = |found: &Found| KINDS_BY_URGENCY.iter().position(|kind| *kind == found.failure.kind);
    failures.into_iter().min_by_key(urgency).ok_or_else(|| {
        let caveat =
            unchecked.map_or(String::new(), |reason| format!(". Its result was not checked: {}", printable(&reason)));
        anyhow!("{} does not fail, so there is nothing to keep{caveat}", input.path.display())
    })
}
