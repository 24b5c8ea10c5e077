//! The failures that wait to be confirmed or minimized, and whose turn it is.

use super::buckets::Bucket;
use super::leftovers::Earlier;
use super::{Filing, Hit};
use crate::suspect::Suspect;
use diverge_triage::Kind;
use std::time::Duration;

/// A reduction gets time for this many runs before others have their turn, and twice as much each time after.
/// Counting in runs keeps a slow compiler or a loaded machine from cutting every reduction short.
const RUNS_OF_A_SLICE: u32 = 1000;
const SHORTEST_SLICE: Duration = Duration::from_secs(3);
/// A pressing job gets this many slices before any other has one.
const SLICES_AHEAD: u32 = 2;
/// A failure whose runs keep being interrupted, as on a device that is lost, is left for the next run.
const MOST_LOST_TURNS: u32 = 5;
const MOST_DOUBLINGS: u32 = 8;
/// Investigations may run this far ahead of fuzzing, so that a short campaign still minimizes something.
const HEAD_START: Duration = Duration::from_secs(1);
/// A wrong result counts as much as a bug that stops this many programs in a hundred, and less the more often
/// those of its stage have turned out to be known.
const WORTH_OF_A_WRONG_RESULT: f64 = 5.0;

/// The time that reductions may take.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// What all investigations may have taken so far: as much as fuzzing has, where the two share the time.
    pub so_far: Duration,
    /// What they may have taken in any case, for the sake of a pressing job.
    pub ahead_of_time: Duration,
    /// Whether the run is near its end, so that bugs with no minimized case may have all the time, and others none.
    pub is_closing: bool,
    pub longest_first_slice: Duration,
    /// The slices after which a reduction is left as it is.
    pub most_slices: u32,
}

pub struct Job {
    pub(super) suspect: Suspect,
    /// The lane that found it, unless an earlier run did.
    pub(super) lane: Option<usize>,
    pub(super) seen_at: Duration,
    pub(super) slices: u32,
    /// The turns in which it could not even be confirmed.
    pub(super) lost_turns: u32,
    /// Its bucket, once it has one.
    pub(super) bucket: Option<String>,
    /// The hits that are to be counted in that bucket.
    pub(super) hits: u64,
    /// What stands for it on disk until then.
    pub(super) earlier: Option<Earlier>,
    run_time: Duration,
    features: usize,
    /// Whether, when its turn came, its bug had no minimized case yet or stood in the way of fuzzing.
    is_pressing: bool,
}

impl Job {
    pub(super) fn new(Hit { suspect, lane, run_time, seen_at }: Hit, features: usize, bucket: Option<String>) -> Job {
        let hits = bucket.is_none().into();
        Job { lane: Some(lane), seen_at, run_time, features, bucket, hits, ..Job::resumed(suspect) }
    }

    pub(super) fn resumed(suspect: Suspect) -> Job {
        Job {
            suspect,
            lane: None,
            seen_at: Duration::ZERO,
            slices: 0,
            lost_turns: 0,
            bucket: None,
            hits: 0,
            earlier: None,
            run_time: Duration::ZERO,
            features: 0,
            is_pressing: false,
        }
    }

    /// Takes a simpler case of its bug in place of its own, which saves most of a reduction's runs.
    pub(super) fn offer(&mut self, suspect: Suspect, features: usize) {
        if self.slices == 0 && features < self.features && self.suspect.rate.is_none() {
            (self.suspect, self.features) = (suspect, features);
        }
    }

    /// Whether confirming it is all that it takes to open its bucket.
    pub(super) fn has_new_signature(&self) -> bool {
        self.bucket.is_none() && !self.suspect.failure.needs_sorting()
    }

    pub(super) fn slice(&self, allowance: &Allowance) -> Duration {
        let longest = allowance.longest_first_slice.min(if self.is_pressing {
            allowance.ahead_of_time
        } else {
            allowance.so_far
        });
        let first = (self.run_time * RUNS_OF_A_SLICE).min(longest).max(SHORTEST_SLICE);
        first * (1 << self.slices.min(MOST_DOUBLINGS))
    }

    fn worth(&self, bucket: Option<&Bucket>, repeats: u32) -> f64 {
        match bucket {
            // Until it is sorted again, hits of a known bug would pass for new.
            _ if matches!(self.earlier, Some(Earlier::Known(_))) => f64::MAX,
            None if self.suspect.failure.kind == Kind::WrongResult => WORTH_OF_A_WRONG_RESULT / f64::from(1 + repeats),
            None => 1.0,
            Some(bucket) if bucket.is_minimized() => bucket.unexplained / f64::from(bucket.investigations()),
            Some(bucket) => 1.0 + bucket.unexplained,
        }
    }
}

impl Filing<'_> {
    /// New signatures are confirmed at once. Stages share the time for reductions evenly, and within a stage the bug
    /// that costs the most programs goes first.
    pub fn next_job(&self, allowance: &Allowance) -> Option<Job> {
        let state = &mut *self.state();
        let spent: Duration = state.stages.values().map(|stage| stage.investigating).sum();
        let budget = allowance.so_far.saturating_add(HEAD_START);
        let even_share = budget / state.stages.len().max(1) as u32;
        let mut due = Vec::new();
        for (index, job) in state.queue.iter_mut().enumerate().filter(|(_, job)| job.lost_turns < MOST_LOST_TURNS) {
            let stage = &job.suspect.failure.stage;
            let bucket = state.buckets.of_stage(stage).find(|bucket| Some(&bucket.id) == job.bucket.as_ref());
            let record = state.stages.get(stage).map(|stage| (stage.investigating, stage.repeats));
            let (had, repeats) = record.unwrap_or_default();
            let is_first = bucket.is_none_or(|bucket| !bucket.is_minimized());
            job.is_pressing = is_first || bucket.is_some_and(|bucket| state.buckets.holds_back_its_stage(bucket));
            let has_time = match allowance.is_closing {
                true => is_first,
                // Slow stages that went ahead must not starve quick ones.
                false => spent < budget || had < even_share || (job.is_pressing && spent < allowance.ahead_of_time),
            };
            if job.has_new_signature() || (has_time && job.slices < allowance.most_slices) {
                let worth = std::cmp::Reverse(job.worth(bucket, repeats).to_bits());
                let turn = job.slices + if job.is_pressing { 0 } else { SLICES_AHEAD };
                due.push((!job.has_new_signature(), had, turn, worth, index));
            }
        }
        due.into_iter().min().map(|(.., index)| state.queue.remove(index))
    }
}
