//! A campaign: threads that generate programs, run them, and hand what fails to a [`Filing`].

mod checkpoint;
mod schedule;
mod shard;
mod worker;

pub use schedule::Tally;
pub use shard::Shard;

use crate::families::{self, Family};
use crate::filing::{Avoided, Filing};
use crate::oracle::Lab;
use anyhow::{bail, ensure};
use checkpoint::{Checkpoint, Cursor, Phase};
use diverge_targets::{Catalog, Pipeline};
use diverge_triage::Store;
use diverge_triage::store::Loaded;
use schedule::{Lane, Schedule};
use serde_json::json;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub enum Budget {
    /// Each program goes to the pipeline whose turn it is, and steers around that one's known bugs.
    Time(Duration),
    /// Each program goes to every pipeline, and depends on nothing but the seed. Shards share the count.
    Count(u64),
}

pub struct Settings<'a> {
    pub budget: Budget,
    pub families: Vec<&'static dyn Family>,
    pub pipelines: Vec<Pipeline>,
    /// The configuration file's contents. A run under another one is not gone on with.
    pub configuration: Vec<u8>,
    /// With none, it is that of the run that is gone on with, or random.
    pub seed: Option<u64>,
    pub shard: Shard,
    pub jobs: usize,
    pub out: PathBuf,
    pub known: &'a Loaded,
    /// Whether the output folder's earlier findings are replayed too, and set aside if they are fixed.
    pub replays_own: bool,
}

/// How far a campaign has come, with what it did before it was interrupted.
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
    pub avoided: Vec<Avoided>,
}

pub struct Report {
    pub progress: Progress,
    pub seed: u64,
    /// The programs that were done before this process began.
    pub resumed: u64,
    pub lanes: Vec<LaneReport>,
    /// The failures that are left for the next run to confirm or sort.
    pub pending: usize,
    pub store: Store,
}

/// What the threads change.
struct State {
    schedule: Schedule,
    cursor: Cursor,
}

struct Campaign<'a> {
    settings: &'a Settings<'a>,
    catalog: &'a Catalog,
    lanes: Vec<Lane>,
    filing: Filing<'a>,
    command: String,
    seed: u64,
    started: Instant,
    /// The time that the run had had before this process began.
    earlier_time: Duration,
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

/// A hash of all that decides which programs run where.
fn command_hash(settings: &Settings, lanes: &[Lane]) -> String {
    let lanes: Vec<_> = lanes.iter().map(|lane| (lane.family.name(), lane.pipeline.to_string())).collect();
    let Settings { budget, configuration, seed, shard, .. } = settings;
    let all = json!([env!("CARGO_PKG_VERSION"), format!("{budget:?} {shard}"), configuration, seed, lanes]);
    sha1_smol::Sha1::from(all.to_string()).digest().to_string()[..16].to_owned()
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
    let lanes = lanes(settings)?;
    let filing = Filing::open(&settings.out, catalog, &settings.pipelines, settings.shard)?;
    let lab = Lab::new(catalog, cancel.clone(), None);
    if let known @ 1.. = settings.known.findings.len() {
        watch(Progress {
            news: vec![format!("replaying what applies of {known} known findings")],
            ..Progress::default()
        });
    }
    filing.start(settings.known, settings.replays_own, settings.jobs, &lab)?;
    let campaign = Campaign::new(settings, catalog, lanes, filing, cancel)?;
    let resumed = campaign.state().cursor.finished();
    let worked = campaign.work_on_all_threads(&mut watch);
    let is_cut_short = campaign.cancel.load(Ordering::Relaxed);
    let pending = campaign.filing.suspend(&lab);
    let saved = campaign.save_checkpoint(if is_cut_short { Phase::Stopped } else { Phase::Finished });
    let (progress, pending) = (campaign.progress(), worked.and(saved).and(pending)?);
    let report = |(index, lane): (usize, &Lane)| LaneReport {
        kind: lane.family.name(),
        pipeline: lane.pipeline.clone(),
        tally: campaign.state().schedule.tally(index).clone(),
        lacking: lane.lacking.clone(),
        avoided: campaign.filing.avoided(lane.family.name(), &lane.pipeline),
    };
    let lanes = campaign.lanes.iter().enumerate().map(report).collect();
    Ok(Report { progress, seed: campaign.seed, resumed, lanes, pending, store: campaign.filing.store })
}

impl<'a> Campaign<'a> {
    /// Goes on with a run of the same command that did not finish, or begins one.
    fn new(
        settings: &'a Settings<'a>,
        catalog: &'a Catalog,
        lanes: Vec<Lane>,
        filing: Filing<'a>,
        cancel: Arc<AtomicBool>,
    ) -> anyhow::Result<Self> {
        let (command, store) = (command_hash(settings, &lanes), &filing.store);
        let latest = store.ledgers()?.iter().map(|(_, ledger)| ledger.revision).max().unwrap_or(0);
        let (mut earlier_time, seed) = (Duration::ZERO, settings.seed.unwrap_or_else(|| fastrand::u64(..1 << 32)));
        let mut from = Checkpoint { seed, ..Checkpoint::default() };
        let abandoned = checkpoint::abandoned(store, &command)?;
        store.record(|ledger| {
            ledger.revision = ledger.revision.max(latest);
            if let Some((earlier, checkpoint)) = abandoned {
                (from, earlier_time) = (checkpoint, Duration::try_from_secs_f64(earlier.seconds).unwrap_or_default());
                (ledger.run, ledger.hits) = (earlier.run, earlier.hits);
            } else if settings.seed.is_some() && matches!(settings.budget, Budget::Count(1..)) {
                // These are the same programs wherever and however often they run.
                ledger.run = command.clone();
            }
        });
        let Checkpoint { seed, cursor, tallies, .. } = from;
        let shard = if settings.shard == Shard::WHOLE { String::new() } else { format!(", shard {}", settings.shard) };
        filing.tell(format!("seed {seed}{shard}, {} pipelines, {} jobs", settings.pipelines.len(), settings.jobs));
        if cursor.taken > 0 {
            filing.tell(format!(
                "going on from {} programs and {:.0} seconds, where this command was interrupted",
                cursor.finished(),
                earlier_time.as_secs_f64()
            ));
        }
        let state = Mutex::new(State { schedule: Schedule::new(&lanes, tallies), cursor });
        Ok(Campaign {
            settings,
            catalog,
            lanes,
            filing,
            command,
            seed,
            started: Instant::now(),
            earlier_time,
            cancel,
            state,
        })
    }

    fn work_on_all_threads(&self, watch: &mut impl FnMut(Progress)) -> anyhow::Result<()> {
        let stop_all = |_: &anyhow::Error| self.cancel.store(true, Ordering::Relaxed);
        let mut saved = self.save_checkpoint(Phase::Running).inspect_err(stop_all);
        watch(self.progress());
        std::thread::scope(|scope| {
            let (running, all_done) = std::sync::mpsc::channel::<()>();
            let spawn = |_| {
                let running = running.clone();
                scope.spawn(move || {
                    let _running = running;
                    self.work().inspect_err(stop_all)
                })
            };
            let threads: Vec<_> = (0..self.settings.jobs).map(spawn).collect();
            drop(running);
            let mut saved_at = Instant::now();
            while all_done.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                watch(self.progress());
                if saved.is_ok() && saved_at.elapsed() >= checkpoint::INTERVAL {
                    (saved, saved_at) = (self.save_checkpoint(Phase::Running).inspect_err(stop_all), Instant::now());
                }
            }
            let mut results = threads.into_iter().map(|thread| thread.join());
            results.try_for_each(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).and(saved)
        })
    }

    fn save_checkpoint(&self, phase: Phase) -> anyhow::Result<()> {
        let state = self.state();
        let tallies = state.schedule.counts();
        let (programs, runs) = (state.cursor.taken, tallies.iter().map(|tally| tally.runs).sum());
        let checkpoint = Checkpoint {
            command: self.command.clone(),
            phase,
            seed: self.seed,
            cursor: state.cursor.clone(),
            tallies: if phase == Phase::Finished { Vec::new() } else { tallies },
            written_at: checkpoint::now(),
        };
        drop(state);
        self.filing.store.record(|ledger| {
            (ledger.programs, ledger.runs, ledger.seconds) = (programs, runs, self.elapsed().as_secs_f64());
            ledger.checkpoint = json!(checkpoint);
        });
        Ok(self.filing.store.flush()?)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn elapsed(&self) -> Duration {
        self.earlier_time.saturating_add(self.started.elapsed())
    }

    fn deadline(&self) -> Option<Instant> {
        let Budget::Time(time) = self.settings.budget else { return None };
        self.started.checked_add(time.saturating_sub(self.earlier_time))
    }

    fn progress(&self) -> Progress {
        let (buckets, news, state) = (self.filing.bucket_count(), self.filing.take_news(), self.state());
        Progress { elapsed: self.elapsed(), programs: state.cursor.taken, total: state.schedule.total(), buckets, news }
    }
}
