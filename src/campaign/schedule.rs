//! Who runs next: time is shared evenly between stages, and moves to those that still yield new bugs.

use crate::families::Family;
use crate::oracle::Verdict;
use diverge_targets::Pipeline;
use diverge_triage::normalize_message;
use std::collections::BTreeMap;
use std::time::Duration;

/// A stage that has found this many bugs lately gets no larger share for finding more.
const MOST_RECENT_FINDS: usize = 3;
const MOST_EXCUSES: usize = 20;

/// One kind of program on one pipeline.
pub(super) struct Lane {
    pub family: &'static dyn Family,
    pub pipeline: Pipeline,
    pub lacking: Vec<String>,
}

impl Lane {
    /// The names of the pipeline's stages and device, without their levels.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        let stages = self.pipeline.steps.iter().map(|step| &step.stage.name);
        stages.chain(self.pipeline.device.iter().map(|step| &step.device.name)).map(String::as_str)
    }
}

/// How the runs of a pipeline ended.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Tally {
    pub runs: u64,
    /// Runs whose results were compared with the interpreter's, whether or not they agreed.
    pub compared: u64,
    /// Runs in which every stage gave some output.
    pub completed: u64,
    pub failed: u64,
    /// The runs that were skipped or interrupted, by reason.
    pub excuses: BTreeMap<String, u64>,
    #[serde(skip)]
    pub time: Duration,
}

impl Tally {
    pub fn add(&mut self, other: &Tally) {
        self.runs += other.runs;
        self.compared += other.compared;
        self.completed += other.completed;
        self.failed += other.failed;
        self.time += other.time;
        for (reason, count) in &other.excuses {
            let is_listed = self.excuses.len() < MOST_EXCUSES || self.excuses.contains_key(reason);
            *self.excuses.entry(if is_listed { reason.clone() } else { "other reasons".into() }).or_default() += count;
        }
    }

    pub fn percent_compared(&self) -> u64 {
        100 * self.compared / self.runs.max(1)
    }
}

#[derive(Default)]
struct Share {
    tally: Tally,
    /// The lanes that differ from this one only in level or kind, itself included.
    siblings: Vec<usize>,
    /// The time that it has had, divided by the weight that it had then.
    charged: f64,
    /// The time that it had had when it found each of its new bugs.
    finds: Vec<Duration>,
    is_running: u32,
}

#[derive(Default)]
pub(super) struct Schedule {
    shares: Vec<Share>,
}

impl Schedule {
    pub fn new(lanes: &[Lane]) -> Schedule {
        let siblings = |lane: &Lane| (0..lanes.len()).filter(|&other| lanes[other].parts().eq(lane.parts())).collect();
        Schedule { shares: lanes.iter().map(|lane| Share { siblings: siblings(lane), ..Share::default() }).collect() }
    }

    /// The lane that is furthest behind. One that other threads are in waits, since it may be about to hang.
    pub fn next(&self) -> usize {
        let behind = |&lane: &usize| (self.shares[lane].is_running, self.shares[lane].charged.to_bits());
        (0..self.shares.len()).min_by_key(behind).unwrap_or(0)
    }

    pub fn start(&mut self, lane: usize) {
        self.shares[lane].is_running += 1;
    }

    pub fn finish(&mut self, lane: usize, verdict: &Verdict, time: Duration) {
        use diverge_triage::Kind::{InvalidOutput, WrongResult};
        let recent_finds = |share: &Share| share.finds.iter().filter(|&&at| 2 * at > share.tally.time).count();
        let siblings = &self.shares[lane].siblings;
        let finds = siblings.iter().map(|&sibling| recent_finds(&self.shares[sibling])).sum::<usize>();
        let weight = (1 + finds.min(MOST_RECENT_FINDS)) as f64 / siblings.len() as f64;
        let Share { tally, charged, is_running, .. } = &mut self.shares[lane];
        *charged += time.as_secs_f64() / weight;
        *is_running -= 1;
        let mut excuses = BTreeMap::new();
        let (compared, completed) = match verdict {
            Verdict::Agreed(_) => (true, true),
            Verdict::Compiled => (false, true),
            Verdict::Failed(failure) => {
                (failure.kind == WrongResult, matches!(failure.kind, WrongResult | InvalidOutput))
            }
            Verdict::Skipped(reason) | Verdict::Interrupted(reason) => {
                excuses.insert(normalize_message(reason), 1);
                (false, false)
            }
        };
        let (runs, failed) = (!matches!(verdict, Verdict::Interrupted(_)), matches!(verdict, Verdict::Failed(_)));
        let [runs, compared, completed, failed] = [runs, compared, completed, failed].map(u64::from);
        tally.add(&Tally { runs, compared, completed, failed, excuses, time });
    }

    pub fn credit_find(&mut self, lane: usize) {
        let share = &mut self.shares[lane];
        share.finds.push(share.tally.time);
    }

    pub fn tally(&self, lane: usize) -> &Tally {
        &self.shares[lane].tally
    }

    pub fn fuzzing_time(&self) -> Duration {
        self.shares.iter().map(|share| share.tally.time).sum()
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.shares.iter().for_each(|share| total.add(&share.tally));
        total
    }
}
