//! `--known`, `--baseline` and `--check`: which findings are new.

use super::options::note;
use super::triage::replay::{Build, status_name};
use crate::filing::{Buckets, Traits};
use crate::oracle::{Lab, Status};
use anyhow::{Context, ensure};
use diverge_targets::{Catalog, Pipeline, target_parts};
use diverge_triage::store::{self, Loaded};
use diverge_triage::{Finding, Standing, Store, StoredFinding, printable, render};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

const SOMETHING_IS_NEW: u8 = 1;
pub const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
#[group(id = "checking")]
pub struct Options {
    /// A folder with findings somewhere below it that are not new. It is only read, and may be given more than once
    #[arg(long, value_name = "DIR")]
    known: Vec<PathBuf>,
    /// The configuration file of an older build. A finding that shows there too is not new
    #[arg(long, value_name = "CONFIG")]
    baseline: Option<PathBuf>,
    /// Exit with 1 if a finding in the named stages is new
    #[arg(long)]
    pub check: bool,
}

/// What findings are compared with.
pub struct Comparison<'a> {
    options: &'a Options,
    pub known: Loaded,
    baseline: Option<Catalog>,
}

/// Loads folders that the user named, and names what it skips in them.
pub fn load(paths: &[PathBuf]) -> anyhow::Result<Loaded> {
    for path in paths {
        ensure!(path.is_dir(), "{path:?} is not a folder");
    }
    let loaded = store::load_all(paths)?;
    loaded.skipped.iter().for_each(|error| note(format!("skipped: {error}")));
    Ok(loaded)
}

/// The stages and devices that `--target` values spell out. `interp` alone stands for all, and gives none.
pub fn stages_in(targets: &[String]) -> Vec<String> {
    let parts = targets.iter().flat_map(|target| target_parts(target));
    let names = parts.map(|(name, _)| name).filter(|name| *name != "interp");
    let names_all = targets.iter().any(|target| target.trim() == "interp");
    names.filter(|_| !names_all).map(String::from).collect()
}

impl<'a> Comparison<'a> {
    /// Fails at once if the baseline cannot run these pipelines, since all of their findings would pass for new.
    pub fn new(options: &'a Options, pipelines: &[Pipeline]) -> anyhow::Result<Self> {
        let baseline = |config: &PathBuf| {
            let catalog = Catalog::load(Some(config))?;
            pipelines
                .iter()
                .try_for_each(|pipeline| catalog.select(&[pipeline.to_string()]).map(drop))
                .map(|()| catalog)
        };
        let baseline = options.baseline.as_ref().map(baseline).transpose().context("--baseline")?;
        Ok(Comparison { options, known: load(&options.known).context("--known")?, baseline })
    }

    /// Loads an output folder, says how each finding stands, and writes its page, SARIF and summary.
    /// Hardware runs for the baseline only if `targets` names it.
    pub fn publish(&self, store: &Store, targets: &[String], cancel: Arc<AtomicBool>) -> anyhow::Result<Loaded> {
        let mut loaded = store.load()?;
        if self.options.check || self.baseline.is_some() || !self.options.known.is_empty() {
            self.compare_with_known(&mut loaded);
        }
        if let Some(catalog) = &self.baseline {
            let mut build =
                Build { command: None, targets: &[], hardware: targets, lab: Lab::new(catalog, cancel, None) };
            for stored in loaded.findings.iter_mut().filter(|stored| stored.finding.standing == Some(Standing::New)) {
                if has_too(&mut build, stored) {
                    stored.finding.standing = Some(Standing::Baseline);
                }
            }
        }
        store.show(&loaded)?;
        Ok(loaded)
    }

    fn compare_with_known(&self, loaded: &mut Loaded) {
        let (total, mut by_bucket, mut wrong_results) = (loaded.ledgers.total(), BTreeMap::new(), Buckets::default());
        let is_fixed = |known: &Finding| total.retirement_of(known).is_some_and(|retired| retired.successor.is_none());
        for known in self.known.findings.iter().map(|stored| &stored.finding) {
            by_bucket.extend(known.variants.iter().map(|variant| (&*variant.bucket, known)));
            by_bucket.extend(total.successors(&known.bucket).map(|successor| (successor, known)));
            if !is_fixed(known) {
                wrong_results.learn(known);
            }
        }
        by_bucket.extend(self.known.findings.iter().map(|stored| (&*stored.finding.bucket, &stored.finding)));
        let mut hit = Vec::new();
        for StoredFinding { finding, .. } in &mut loaded.findings {
            let related = || Traits::of(finding).and_then(|traits| wrong_results.home_of(traits));
            let variant = || finding.variants.iter().find_map(|variant| by_bucket.get(&*variant.bucket));
            let known = by_bucket.get(&*finding.bucket).or_else(variant).or_else(|| by_bucket.get(&*related()?));
            let marks = finding.mark.take().into_iter().chain(known.and_then(|known| known.mark.clone()));
            finding.mark = marks.max_by_key(|mark| mark.marked_at);
            finding.standing = Some(if known.is_some() { Standing::Known } else { finding.standing_or_mark() });
            hit.extend(known.map(|known| &known.bucket));
        }
        let others = self.known.findings.iter().filter(|stored| !hit.contains(&&stored.finding.bucket)).cloned();
        (loaded.fixed, loaded.not_hit) = others.partition(|stored| is_fixed(&stored.finding));
    }

    /// The exit status, going by the findings in these stages, or in all if there are none.
    pub fn status(&self, loaded: &Loaded, stages: &[String]) -> ExitCode {
        let fails = |finding: &&Finding| {
            let mut blamed = finding.variants.iter().map(|variant| &variant.stage).chain([&finding.stage]);
            finding.standing == Some(Standing::New) && (stages.is_empty() || blamed.any(|stage| stages.contains(stage)))
        };
        let findings = loaded.findings.iter().map(|stored| &stored.finding);
        let new: Vec<_> = findings.filter(fails).filter(|_| self.options.check).collect();
        new.iter().for_each(|finding| note(format!("new: {} {}", finding.bucket, finding.title)));
        if new.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(SOMETHING_IS_NEW) }
    }
}

/// Whether the older build has a finding's bug.
fn has_too(build: &mut Build, stored: &StoredFinding) -> bool {
    let replayed = build.replay(stored);
    if matches!(replayed.status, Status::Changed | Status::CouldNotRun) && !replayed.shows_the_bug {
        let status = status_name(replayed.status);
        note(format!("{} on the baseline: {status}: {}", stored.finding.bucket, replayed.message));
    }
    // A minimized case can lose what another build needs. A wrong result of the whole program could be any bug.
    let mut original = stored.clone();
    original.finding.files.minimized = stored.finding.files.original.clone();
    let has_a_key = !matches!(stored.finding.kind, diverge_triage::Kind::WrongResult | diverge_triage::Kind::Hang);
    replayed.shows_the_bug || (has_a_key && build.replay(&original).status == Status::Failing)
}

pub fn json(loaded: &Loaded, programs: u64, runs: u64, seconds: f64) -> Value {
    let mut json = json!(render::Summary::new(programs, runs, seconds, &loaded.findings));
    json["fixed"] = json!(render::Summary::new(0, 0, 0.0, &loaded.fixed).findings);
    json
}

/// The table of findings, the totals, and where to read on.
pub fn summary(loaded: &Loaded, totals: &str, out: &Path, width: usize) -> String {
    let mut text = format!("{}\n\n", render::table(&loaded.findings, width).trim_end());
    for StoredFinding { finding, .. } in &loaded.fixed {
        text += &format!("Fixed: {} {}\n", finding.bucket, printable(&finding.title));
    }
    text += &format!("{totals}\n");
    if !loaded.findings.is_empty() {
        let out = printable(&out.to_string_lossy());
        text += &format!("Each finding has a report.md, and {out}/index.html shows them all.\n");
    }
    text
}
