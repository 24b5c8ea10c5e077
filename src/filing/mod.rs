//! From a hit to a finding: counting it if its bug is known, and otherwise confirming, minimizing and saving it.
//! Campaigns and cargo-fuzz targets both hand their failures to a [`Filing`].

mod buckets;
mod kinship;
mod known;
mod leftovers;
mod queue;
mod saving;
mod steering;
mod theme;
mod variants;

pub use buckets::{Avoided, Buckets, Traits, is_subset, parts};
pub use known::resembles;
pub use queue::{Allowance, Job};
pub use saving::MOST_LONE_BUCKETS;
pub use variants::join_findings;

use crate::campaign::Shard;
use crate::oracle::Lab;
use crate::suspect::{Setback, Suspect, is_among};
use diverge_targets::{Catalog, Pipeline};
use diverge_triage::{Mark, Store};
use rustc_hash::FxHashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MOST_WAITING_OF_A_STAGE: usize = 6;
/// The failures of a stage that may vanish before the user hears of it.
const VANISHINGS_WORTH_TELLING: u32 = 20;

/// A failure of a generated program.
pub struct Hit {
    pub suspect: Suspect,
    /// The caller's number for where it came from, which [`Filing::investigate`] hands back with a new bucket.
    pub lane: usize,
    /// What one run on that pipeline usually takes.
    pub run_time: Duration,
    /// How far into the run it came.
    pub seen_at: Duration,
}

/// One process's findings, and the work on them that is left. Share it between threads.
pub struct Filing<'a> {
    pub store: Store,
    catalog: &'a Catalog,
    /// What a folder names runs only if it is one of these, which would run anyway.
    pipelines: Vec<String>,
    shard: Shard,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    buckets: Buckets,
    queue: Vec<Job>,
    stages: FxHashMap<String, StageRecord>,
    /// Those of known findings, for a bucket that is opened again.
    marks: FxHashMap<String, Mark>,
    disputes: usize,
    news: Vec<String>,
}

#[derive(Default)]
struct StageRecord {
    investigating: Duration,
    /// The turns that its wrong results and hangs have had since one of them last opened a bucket.
    repeats: u32,
    vanishings: u32,
    is_stopped: bool,
}

impl State {
    fn stage(&mut self, name: &str) -> &mut StageRecord {
        self.stages.entry(name.to_owned()).or_default()
    }
}

impl<'a> Filing<'a> {
    pub fn open(out: &Path, catalog: &'a Catalog, pipelines: &[Pipeline], shard: Shard) -> anyhow::Result<Self> {
        let pipelines = pipelines.iter().map(Pipeline::to_string).collect();
        Ok(Filing { store: Store::open(out)?, catalog, pipelines, shard, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bucket_count(&self) -> usize {
        self.state().buckets.count()
    }

    /// What has happened since the last call, a line each.
    pub fn take_news(&self) -> Vec<String> {
        std::mem::take(&mut self.state().news)
    }

    pub fn tell(&self, news: String) {
        self.state().news.push(news);
    }

    /// Whether a part of the pipeline has had too many buckets.
    pub fn has_stopped(&self, pipeline: &Pipeline) -> bool {
        let state = self.state();
        parts(pipeline).any(|part| state.stages.get(part).is_some_and(|stage| stage.is_stopped))
    }

    /// Draws the combinations of features that the next program of a pipeline is to avoid.
    pub fn draw_avoided(&self, kind: &str, pipeline: &Pipeline, random: &mut fastrand::Rng) -> Vec<Arc<[String]>> {
        self.state().buckets.draw_avoided(kind, pipeline, random)
    }

    pub fn avoided(&self, kind: &str, pipeline: &Pipeline) -> Vec<Avoided> {
        self.state().buckets.avoided(kind, pipeline)
    }

    /// Counts a hit in its bucket, or queues it. `lacking` are the features that its pipeline does not support.
    pub fn take_hit(&self, hit: Hit, lacking: &[String], lab: &mut Lab) -> anyhow::Result<()> {
        let (suspect, features) = (&hit.suspect, hit.suspect.case.features());
        // A generator cannot leave out every feature, and a stage is not to blame for one that it says it lacks.
        if lacking.iter().any(|name| is_among(name, &features)) {
            return Ok(());
        }
        let (started, needs_sorting) = (Instant::now(), suspect.failure.needs_sorting());
        let id = if needs_sorting { self.recognize(suspect, &features, lab) } else { Some(suspect.bucket()) };
        let mut guard = self.state();
        let state = &mut *guard;
        let stage = state.stage(&suspect.failure.stage);
        stage.investigating += started.elapsed();
        if stage.is_stopped {
            return Ok(());
        }
        if let Some(bucket) = id.and_then(|id| state.buckets.get(&id)) {
            let id = bucket.id.clone();
            if !bucket.press(suspect.original.family().name(), &features) {
                if bucket.takes_up_a_case() {
                    state.queue.push(Job::new(hit, features.len(), Some(id.clone())));
                } else if let Some(job) = state.queue.iter_mut().find(|job| job.bucket.as_ref() == Some(&id)) {
                    job.offer(hit.suspect, features.len());
                }
            }
            return self.count(state, &id, 1);
        }
        let is_alike = |job: &&mut Job| job.bucket.is_none() && job.suspect.failure.matches(&suspect.failure);
        match &mut state.queue.iter_mut().filter(is_alike).collect::<Vec<_>>()[..] {
            [job, ..] if !needs_sorting => job.hits += 1,
            waiting if waiting.len() >= MOST_WAITING_OF_A_STAGE => {}
            _ => {
                drop(guard);
                let mut job = Job::new(hit, features.len(), None);
                self.keep_pending(&mut job, lab)?;
                self.state().queue.push(job);
            }
        }
        Ok(())
    }

    /// The known bucket of a wrong result or a hang, if taking that bucket's pass and features out cures it.
    fn recognize(&self, suspect: &Suspect, features: &[String], lab: &mut Lab) -> Option<String> {
        let state = self.state();
        // Taking plumbing out stops a program from showing anything, so it says little about any one bug.
        let core = |way: &[String]| suspect.case.family().cores(way).pop().unwrap_or_default();
        let ways = state
            .buckets
            .like(&suspect.failure)
            .filter(|bucket| bucket.has_programs_in(Some(suspect.route.pipeline.input())))
            .flat_map(|bucket| bucket.ways().map(|way| (bucket.id.clone(), bucket.finding.pass.clone(), core(way))));
        let mut candidates: Vec<_> = ways.filter(|(.., needed)| is_subset(needed, features)).collect();
        candidates.dedup();
        drop(state);
        // The most specific explanation goes first.
        candidates.sort_by_key(|(.., needed)| std::cmp::Reverse(needed.len()));
        candidates
            .into_iter()
            .find(|(_, pass, needed)| suspect.is_cured_without(pass.as_deref(), needed, lab))
            .map(|(id, ..)| id)
    }

    /// Works on a job for one turn. If that opens a bucket, it returns the lane of the job's hit.
    pub fn investigate(&self, mut job: Job, allowance: &Allowance, lab: &mut Lab) -> anyhow::Result<Option<usize>> {
        let (started, slices) = (Instant::now(), job.slices);
        let result = self.examine(&mut job, allowance, lab);
        job.lost_turns += u32::from(result == Err(Setback::Interrupted) && job.slices == slices);
        let stage = job.suspect.failure.stage.clone();
        self.state().stage(&stage).investigating += started.elapsed();
        let Suspect { is_confirmed, is_minimized, ref failure, .. } = job.suspect;
        let (mut is_new, is_unsorted) = (false, job.bucket.is_none() && failure.needs_sorting());
        self.state().stage(&stage).repeats += u32::from(is_unsorted && job.slices > slices);
        match result {
            _ if self.state().stage(&stage).is_stopped => return self.close(&mut job, None).map(|()| None),
            Ok(Some(home)) => return self.join(job, &home).map(|()| None),
            Err(Setback::Vanished) => {
                self.note_vanishing(&job.suspect);
                return self.close(&mut job, None).map(|()| None);
            }
            Err(Setback::Disputed(reason)) => {
                self.dispute(&job.suspect, &reason, lab)?;
                return self.close(&mut job, None).map(|()| None);
            }
            _ if is_confirmed && (is_minimized || !failure.needs_sorting()) => is_new = self.file(&mut job, lab)?,
            _ => {}
        }
        let lane = job.lane.filter(|_| is_new);
        let mut state = self.state();
        if is_new && is_unsorted {
            state.stage(&stage).repeats = 0;
        }
        if !is_minimized && !state.stage(&stage).is_stopped {
            state.queue.push(job);
        }
        Ok(lane)
    }

    /// Confirms the job's case or minimizes it for a slice. Returns its bucket if that has a report as good as any
    /// that this case would give.
    fn examine(&self, job: &mut Job, allowance: &Allowance, lab: &mut Lab) -> Result<Option<String>, Setback> {
        let is_new_signature = job.has_new_signature();
        let (slice, suspect) = (job.slice(allowance), &mut job.suspect);
        let needs_sorting = suspect.failure.needs_sorting();
        let is_unsorted = needs_sorting && job.bucket.is_none();
        // Its bucket may have been opened while it waited.
        if is_unsorted && let Some(home) = self.recognize(suspect, &suspect.case.features(), lab) {
            return Ok(Some(home));
        }
        // Second opinions can wait where the failure will be reported only once it is minimized.
        let has_sibling = self.state().buckets.like(&suspect.failure).any(|bucket| bucket.is_minimized());
        match suspect.is_confirmed {
            true => {}
            false if has_sibling && needs_sorting => suspect.reproduce(lab)?,
            false => suspect.confirm(lab)?,
        }
        if is_new_signature {
            return Ok(None);
        }
        let home = |suspect: &Suspect| match job.bucket.as_ref().filter(|_| !needs_sorting) {
            Some(id) => self.has_smaller_case(suspect, id).then(|| id.clone()),
            None => self.state().buckets.covering(suspect),
        };
        job.slices += 1;
        let is_known = suspect.minimize_unless(lab, Instant::now() + slice, |suspect| home(suspect).is_some())?;
        Ok(is_known.then(|| home(suspect)).flatten())
    }

    fn note_vanishing(&self, suspect: &Suspect) {
        let (mut state, failure) = (self.state(), &suspect.failure);
        let vanishings = &mut state.stage(&failure.stage).vanishings;
        *vanishings += 1;
        if *vanishings == VANISHINGS_WORTH_TELLING {
            state.news.push(format!(
                "{VANISHINGS_WORTH_TELLING} failures of {} did not show again and are not reported, such as: {}",
                failure.stage,
                diverge_triage::printable(&failure.message)
            ));
        }
    }
}
