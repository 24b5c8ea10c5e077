//! Who runs next: time is shared evenly between stages, and moves to those that still yield new bugs.

use crate::families::Family;
use crate::filing::parts;
use crate::oracle::Verdict;
use diverge_targets::Pipeline;
use diverge_triage::{Kind, normalize_message};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// A stage that has found this many bugs lately gets no larger share for finding more.
const MOST_RECENT_FINDS: usize = 3;
const MOST_EXCUSES: usize = 20;
/// A lane whose programs get nowhere keeps this much of its share. It learns little from them.
const LEAST_HEALTH: f64 = 0.1;
/// How much one run moves a lane's health.
const WEIGHT_OF_A_RUN: f64 = 0.03;

/// One kind of program on one pipeline.
pub(super) struct Lane {
    pub family: &'static dyn Family,
    pub pipeline: Pipeline,
    pub lacking: Vec<String>,
}

/// How the runs of a pipeline ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub runs: u64,
    /// Runs whose results were compared with the interpreter's, whether or not they agreed.
    pub compared: u64,
    /// Runs in which the program compiled to valid output, and ran if there was anything to run it.
    pub ran: u64,
    /// Runs in which every stage gave some output.
    pub completed: u64,
    pub failed: u64,
    /// The runs that were skipped or interrupted, by reason.
    pub excuses: BTreeMap<String, u64>,
    pub seconds: f64,
}

impl Tally {
    pub fn of(verdict: &Verdict, time: Duration) -> Tally {
        let one = Tally { runs: 1, seconds: time.as_secs_f64(), ..Tally::default() };
        let excused = |reason: &str| [(normalize_message(reason), 1)].into();
        match verdict {
            Verdict::Agreed(_) => Tally { compared: 1, ran: 1, completed: 1, ..one },
            Verdict::Compiled => Tally { ran: 1, completed: 1, ..one },
            Verdict::Failed(failure) => match failure.kind {
                Kind::WrongResult => Tally { compared: 1, ran: 1, completed: 1, failed: 1, ..one },
                Kind::InvalidOutput => Tally { completed: 1, failed: 1, ..one },
                _ => Tally { failed: 1, ..one },
            },
            Verdict::Skipped(reason) => Tally { excuses: excused(reason), ..one },
            Verdict::Interrupted(reason) => Tally { runs: 0, excuses: excused(reason), ..one },
        }
    }

    pub fn add(&mut self, other: &Tally) {
        self.runs += other.runs;
        self.compared += other.compared;
        self.completed += other.completed;
        self.failed += other.failed;
        self.ran += other.ran;
        self.seconds += other.seconds;
        for (reason, count) in &other.excuses {
            let is_listed = self.excuses.len() < MOST_EXCUSES || self.excuses.contains_key(reason);
            *self.excuses.entry(if is_listed { reason.clone() } else { "other reasons".into() }).or_default() += count;
        }
    }

    pub fn percent(&self, part: u64) -> u64 {
        100 * part / self.runs.max(1)
    }

    /// What one run takes on average.
    pub(super) fn run_time(&self) -> Duration {
        Duration::try_from_secs_f64(self.seconds / self.runs as f64).unwrap_or_default()
    }
}

#[derive(Default)]
struct Share {
    tally: Tally,
    /// The lanes that differ from this one only in level or kind, itself included.
    siblings: Vec<usize>,
    /// The time that it has had, divided by the weight that it had then.
    charged: f64,
    /// The seconds that it had had when it found each of its new bugs.
    finds: Vec<f64>,
    /// The share of its recent programs that ran.
    health: f64,
    /// Its latest runs that were interrupted, with none between that was not.
    interruptions: u32,
    is_running: u32,
    is_closed: bool,
}

pub(super) struct Schedule {
    shares: Vec<Share>,
    fuzzing_time: Duration,
}

impl Schedule {
    /// `tallies` are those of a run that is gone on with.
    pub fn new(lanes: &[Lane], tallies: Vec<Tally>) -> Schedule {
        let share = |(lane, tally): (&Lane, Tally)| {
            let is_sibling = |&other: &usize| parts(&lanes[other].pipeline).eq(parts(&lane.pipeline));
            Share { tally, siblings: (0..lanes.len()).filter(is_sibling).collect(), health: 1.0, ..Share::default() }
        };
        let tallies = tallies.into_iter().chain(std::iter::repeat_with(Tally::default));
        Schedule { shares: lanes.iter().zip(tallies).map(share).collect(), fuzzing_time: Duration::ZERO }
    }

    /// The open lane that is furthest behind. One that other threads are in waits, since it may be about to hang.
    pub fn next(&self) -> Option<usize> {
        let behind = |&lane: &usize| (self.shares[lane].is_running, self.shares[lane].charged.to_bits());
        (0..self.shares.len()).filter(|&lane| !self.is_closed(lane)).min_by_key(behind)
    }

    pub fn close(&mut self, lane: usize) {
        self.shares[lane].is_closed = true;
    }

    pub fn is_closed(&self, lane: usize) -> bool {
        self.shares[lane].is_closed
    }

    pub fn start(&mut self, lane: usize) {
        self.shares[lane].is_running += 1;
    }

    /// Returns how many of the lane's runs in a row have now been interrupted.
    pub fn finish(&mut self, lane: usize, verdict: &Verdict, time: Duration) -> u32 {
        let recent_finds = |share: &Share| share.finds.iter().filter(|&&at| 2.0 * at > share.tally.seconds).count();
        let siblings = &self.shares[lane].siblings;
        let finds = siblings.iter().map(|&sibling| recent_finds(&self.shares[sibling])).sum::<usize>();
        let weight = (1 + finds.min(MOST_RECENT_FINDS)) as f64 / siblings.len() as f64;
        let (share, run) = (&mut self.shares[lane], Tally::of(verdict, time));
        share.charged += run.seconds / weight / share.health.max(LEAST_HEALTH);
        share.health += WEIGHT_OF_A_RUN * (run.ran as f64 - share.health);
        share.interruptions = if run.runs == 0 { share.interruptions + 1 } else { 0 };
        share.is_running -= 1;
        share.tally.add(&run);
        self.fuzzing_time += time;
        share.interruptions
    }

    pub fn credit_find(&mut self, lane: usize) {
        let share = &mut self.shares[lane];
        share.finds.push(share.tally.seconds);
    }

    pub fn tally(&self, lane: usize) -> &Tally {
        &self.shares[lane].tally
    }

    /// Each lane's tally without its excuses, which are too long to write down every second.
    pub fn counts(&self) -> Vec<Tally> {
        self.shares.iter().map(|share| Tally { excuses: BTreeMap::new(), ..share.tally }).collect()
    }

    /// In this process.
    pub fn fuzzing_time(&self) -> Duration {
        self.fuzzing_time
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.shares.iter().for_each(|share| total.add(&share.tally));
        total
    }
}
