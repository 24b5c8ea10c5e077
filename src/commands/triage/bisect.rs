//! `diverge bisect`.

use super::command::{Options, file_name};
use super::replay::{self, Build, Replayed, status_name};
use crate::commands::options::{cancel_on_signals, print, print_json, table};
use crate::oracle::{Lab, Status};
use anyhow::{bail, ensure};
use diverge_targets::Catalog;
use diverge_triage::{StoredFinding, printable};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of one finding
    finding: PathBuf,
    /// A configuration file for each build, oldest first. With a command: each build's program, or its folder
    #[arg(required = true, num_args = 2.., value_name = "CONFIG")]
    builds: Vec<PathBuf>,
    /// The stage or device to run it on, if not its own, or the hardware that its own needs
    #[arg(long = "target", value_name = "T", value_delimiter = ',', conflicts_with = "command")]
    targets: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

/// Two builds that disagree, with none between them that could be judged.
#[derive(Debug, PartialEq, Eq)]
struct Change {
    before: usize,
    after: usize,
}

/// `fails` is `None` for a build that says nothing either way, and is asked about a build any number of times.
fn find_change(count: usize, mut fails: impl FnMut(usize) -> Option<bool>) -> Option<Change> {
    let mut before = (0..count).find(|&build| fails(build).is_some())?;
    let first = fails(before);
    let mut differs = |build| fails(build).map(|fails| Some(fails) != first);
    let last = (before..count).rfind(|&build| differs(build).is_some())?;
    // A bug that came and went leaves both ends alike.
    let mut after = [last].into_iter().chain(before..last).find(|&build| differs(build) == Some(true))?;
    loop {
        let mut between: Vec<usize> = (before + 1..after).collect();
        between.sort_by_key(|build| build.abs_diff(before.midpoint(after)));
        match between.into_iter().find_map(|build| Some((build, differs(build)?))) {
            Some((build, true)) => after = build,
            Some((build, false)) => before = build,
            None => return Some(Change { before, after }),
        }
    }
}

fn replay_on(
    build: &Path,
    stored: &StoredFinding,
    arguments: &Arguments,
    cancel: &Arc<AtomicBool>,
) -> anyhow::Result<Replayed> {
    let mut options = arguments.options.clone();
    let catalog = Catalog::load(options.command.is_empty().then_some(build))?;
    if let Some(program) = options.command.first_mut() {
        let places = [build.join(file_name(&program)), build.join("bin").join(file_name(&program))];
        let path = places
            .iter()
            .find(|path| path.is_file())
            .map_or(if build.is_dir() { &places[0] } else { build }, |path| path);
        *program = std::path::absolute(path)?.to_string_lossy().into_owned();
    }
    let lab = Lab::new(&catalog, cancel.clone(), None);
    Ok(Build { command: options.parse()?, targets: &arguments.targets, hardware: &arguments.targets, lab }
        .replay(stored))
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let findings = replay::load(std::slice::from_ref(&arguments.finding))?;
    let [stored] = &findings[..] else {
        bail!("{:?} holds {} findings: name the folder of one", arguments.finding, findings.len())
    };
    for build in &arguments.builds {
        ensure!(build.exists(), "{build:?} does not exist");
    }
    let cancel = cancel_on_signals()?;
    let mut tested = BTreeMap::<usize, Replayed>::new();
    let change = find_change(arguments.builds.len(), |index| {
        let replay =
            || replay_on(&arguments.builds[index], stored, arguments, &cancel).unwrap_or_else(Replayed::could_not_run);
        let status = tested.entry(index).or_insert_with(replay).status;
        matches!(status, Status::Failing | Status::Fixed).then_some(status == Status::Failing)
    });
    ensure!(!cancel.load(Ordering::Relaxed), "interrupted");

    let name = |index: usize| arguments.builds[index].to_string_lossy().into_owned();
    let has = |status| tested.values().any(|replayed| replayed.status == status);
    let result = match &change {
        Some(change) if tested[&change.after].status == Status::Fixed => "fixed",
        Some(_) => "breaks",
        None if has(Status::Failing) => "always-fails",
        None if has(Status::Fixed) => "never-fails",
        None => "could-not-run",
    };
    let undecided: Vec<String> = change.iter().flat_map(|change| change.before + 1..change.after).map(name).collect();
    if arguments.json {
        let row = |(&index, replayed): (&usize, &Replayed)| json!({ "config": name(index), "status": replayed.status, "version": replayed.version, "message": replayed.message });
        print_json(&json!({
            "bucket": stored.finding.bucket,
            "result": result,
            "first": change.as_ref().map(|change| name(change.after)),
            "previous": change.as_ref().map(|change| name(change.before)),
            "undecided": undecided,
            "builds": tested.iter().map(row).collect::<Vec<_>>(),
        }))?;
    } else {
        let row = |(&index, Replayed { status, message, version, .. }): (&usize, &Replayed)| {
            vec![name(index), version.clone().unwrap_or_default(), status_name(*status), message.clone()]
        };
        let header = ["BUILD", "VERSION", "STATUS", "MESSAGE"].map(String::from).to_vec();
        let conclusion = match &change {
            Some(change) => {
                let verb = if result == "fixed" { "is fixed" } else { "breaks" };
                let doubt = undecided.iter().map(|build| format!(", or in {build}, which cannot be judged"));
                format!("It {verb} in {}{}.", name(change.after), doubt.collect::<String>())
            }
            None if has(Status::Failing) => "It fails in every build that could be judged.".into(),
            None => "It fails in no build that could be judged.".into(),
        };
        print(format!(
            "{}\n{}\n",
            table(&[header].into_iter().chain(tested.iter().map(row)).collect::<Vec<_>>()),
            printable(&conclusion)
        ))?;
    }
    ensure!(result != "could-not-run", "no build could be judged");
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::{Change, find_change};

    /// `x` fails, `.` passes, and `?` cannot be judged.
    fn change(builds: &str) -> Option<(usize, usize)> {
        let fails =
            |index: usize| Some(builds.as_bytes()[index]).filter(|&build| build != b'?').map(|build| build == b'x');
        find_change(builds.len(), fails).map(|Change { before, after }| (before, after))
    }

    #[test]
    fn the_change_is_found_around_builds_that_say_nothing() {
        assert_eq!(change("xxx....."), Some((2, 3)));
        assert_eq!(change("?..??xx?"), Some((2, 5)));
        assert_eq!(change("...xx..."), Some((2, 3)));
        assert_eq!([change("xx?x"), change("???"), change("..")], [None; 3]);
    }
}
