//! A campaign: threads that generate programs, run them, and turn what fails into findings.

mod buckets;
mod filing;
mod schedule;
mod worker;

pub use schedule::Tally;

use crate::families::{self, Family};
use anyhow::{bail, ensure};
use buckets::Buckets;
use diverge_targets::{Catalog, Pipeline};
use diverge_triage::{Store, StoredFinding};
use filing::Job;
use schedule::{Lane, Schedule};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub enum Budget {
    /// Each program goes to the pipeline whose turn it is, and steers around that one's known bugs.
    Time(Duration),
    /// Each program goes to every pipeline, and depends on nothing but the seed.
    Count(u64),
}

pub struct Settings {
    pub budget: Budget,
    pub families: Vec<&'static dyn Family>,
    pub pipelines: Vec<Pipeline>,
    pub seed: u64,
    pub jobs: usize,
    pub out: PathBuf,
}

/// How far a campaign has come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub elapsed: Duration,
    pub programs: u64,
    pub total: Tally,
    pub buckets: usize,
    /// What has happened since the last report, a line each.
    pub news: Vec<String>,
}

/// What one kind of program did on one pipeline.
#[derive(Clone, Debug)]
pub struct LaneReport {
    pub kind: &'static str,
    pub pipeline: Pipeline,
    pub tally: Tally,
    /// The features that the pipeline lacks.
    pub lacking: Vec<String>,
    /// The combinations of features that were steered around, each with its bucket.
    pub avoided: Vec<(String, Vec<String>)>,
}

pub struct Report {
    pub progress: Progress,
    pub lanes: Vec<LaneReport>,
    /// Everything in the output folder, earlier runs' findings included.
    pub findings: Vec<StoredFinding>,
    /// The failures that are left for the next run to confirm or sort.
    pub pending: usize,
}

/// What the threads change.
#[derive(Default)]
struct State {
    schedule: Schedule,
    buckets: Buckets,
    queue: Vec<Job>,
    programs: u64,
    investigating: Duration,
    disputes: usize,
    news: Vec<String>,
}

struct Campaign<'a> {
    settings: &'a Settings,
    catalog: &'a Catalog,
    lanes: Vec<Lane>,
    store: Store,
    started: Instant,
    cancel: Arc<AtomicBool>,
    state: Mutex<State>,
}

fn lanes(settings: &Settings) -> anyhow::Result<Vec<Lane>> {
    let mut lanes = Vec::new();
    for pipeline in &settings.pipelines {
        if let Some(name) = pipeline.lacks().find(|name| !families::ALL.iter().any(|family| family.has_feature(name))) {
            bail!("`lacks` for `{pipeline}` names `{name}`, which is not a feature");
        }
        let suited = settings.families.iter().filter(|family| family.suits(pipeline));
        lanes.extend(suited.map(|&family| Lane {
            family,
            pipeline: pipeline.clone(),
            lacking: family.lacking(pipeline),
        }));
    }
    ensure!(!lanes.is_empty(), "none of the selected pipelines takes programs of the selected kinds");
    Ok(lanes)
}

/// Runs a campaign until its budget is spent or `cancel` is set, calling `watch` a few times a second.
///
/// It goes on from whatever the output folder holds, and leaves there all that it found.
pub fn run(
    settings: &Settings,
    catalog: &Catalog,
    cancel: Arc<AtomicBool>,
    mut watch: impl FnMut(Progress),
) -> anyhow::Result<Report> {
    let (started, lanes) = (Instant::now(), lanes(settings)?);
    let state = Mutex::new(State { schedule: Schedule::new(&lanes), ..State::default() });
    let campaign = Campaign { settings, catalog, lanes, store: Store::open(&settings.out)?, started, cancel, state };
    campaign.resume()?;
    let worked = std::thread::scope(|scope| {
        let (running, all_done) = std::sync::mpsc::channel::<()>();
        let spawn = |_| {
            let (campaign, running) = (&campaign, running.clone());
            scope.spawn(move || {
                let _running = running;
                campaign.work().inspect_err(|_| campaign.cancel.store(true, Ordering::Relaxed))
            })
        };
        let threads: Vec<_> = (0..settings.jobs).map(spawn).collect();
        drop(running);
        while all_done.recv_timeout(PROGRESS_INTERVAL) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            watch(campaign.progress());
        }
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let pending = campaign.suspend();
    let (progress, pending) = (campaign.progress(), worked.and(pending)?);
    let (findings, state) = (campaign.store.publish()?.findings, campaign.state());
    let report = |(index, lane): (usize, &Lane)| LaneReport {
        kind: lane.family.name(),
        pipeline: lane.pipeline.clone(),
        tally: state.schedule.tally(index).clone(),
        lacking: lane.lacking.clone(),
        avoided: if campaign.deadline().is_some() { state.buckets.triggers_of(lane) } else { Vec::new() },
    };
    Ok(Report { progress, lanes: campaign.lanes.iter().enumerate().map(report).collect(), findings, pending })
}

impl Campaign<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn deadline(&self) -> Option<Instant> {
        if let Budget::Time(time) = self.settings.budget { self.started.checked_add(time) } else { None }
    }

    fn progress(&self) -> Progress {
        let mut state = self.state();
        Progress {
            elapsed: self.started.elapsed(),
            programs: state.programs,
            total: state.schedule.total(),
            buckets: state.buckets.len(),
            news: std::mem::take(&mut state.news),
        }
    }
}
