//! What each thread does: run the next program, or take up a failure that is waiting.

use super::schedule::Lane;
use super::{Budget, Campaign};
use crate::families::{self, Case, Withheld};
use crate::filing::{Allowance, Hit, is_subset};
use crate::oracle::{Lab, Route, Verdict};
use crate::suspect::Suspect;
use anyhow::ensure;
use diverge_triage::printable;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Output that gave the right results is validated every time where a run takes this long anyway, and
/// in proportion where it is quicker.
const WORTH_VALIDATING: Duration = Duration::from_millis(8);
/// A generator cannot always keep clear of a combination. It gets another try for each of these that a run takes.
const WORTH_ANOTHER_TRY: Duration = Duration::from_millis(5);
const MOST_TRIES: u64 = 12;
/// Keeps a pipeline that cannot start from spinning.
const PAUSE_AFTER_INTERRUPTION: Duration = Duration::from_millis(5);
/// A pipeline whose runs are interrupted this often in a row is given up.
const MOST_INTERRUPTIONS: u32 = 20;
/// However long the campaign, reductions take at most this many times what fuzzing has had.
const LONGEST_LEAD: u32 = 8;
/// The limits on one reduction where the budget is a count.
const COUNTED_FIRST_SLICE: Duration = Duration::from_secs(10);
const COUNTED_SLICES: u32 = 5;

/// The seed of a campaign's program. `diverge gen` takes it.
fn program_seed(campaign_seed: u64, index: u64) -> u64 {
    // JSON readers keep only 53 bits of a number.
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(campaign_seed).u64(..) ^ index).u64(..1 << 53)
}

/// A program that holds none of the avoided combinations, or else the last of so many tries, with its seed.
fn generate(lane: &Lane, mut seed: u64, avoided: &[&[String]], tries: u64) -> (Arc<dyn Case>, u64) {
    let generate = |seed| families::generate(lane.family, seed, Withheld { lacking: &lane.lacking, avoided });
    let mut case = generate(seed);
    for attempt in (1..tries).take_while(|_| !avoided.is_empty()) {
        let features = case.features();
        if !avoided.iter().any(|combination| !combination.is_empty() && is_subset(combination, &features)) {
            break;
        }
        seed = program_seed(seed, attempt);
        case = generate(seed);
    }
    (case, seed)
}

impl Campaign<'_> {
    pub(super) fn work(&self) -> anyhow::Result<()> {
        let mut lab = Lab::new(self.catalog, self.cancel.clone(), self.deadline());
        while !lab.runner.is_cancelled() {
            let allowance = self.allowance();
            if let Some(job) = self.filing.next_job(&allowance) {
                if let Some(lane) = self.filing.investigate(job, &allowance, &mut lab.fresh())? {
                    self.credit_find(lane);
                }
                continue;
            }
            let has_more = match self.settings.budget {
                Budget::Time(_) => self.run_on_next_lane(&mut lab)?,
                Budget::Count(count) => self.run_on_every_lane(self.settings.shard.share_of(count), &mut lab)?,
            };
            if !has_more {
                break;
            }
        }
        Ok(())
    }

    fn allowance(&self) -> Allowance {
        let Budget::Time(time) = self.settings.budget else {
            let (so_far, ahead_of_time) = (Duration::MAX, Duration::MAX);
            return Allowance {
                so_far,
                ahead_of_time,
                is_closing: false,
                longest_first_slice: COUNTED_FIRST_SLICE,
                most_slices: COUNTED_SLICES,
            };
        };
        let left = time.saturating_sub(self.earlier_time);
        let so_far = self.state().schedule.fuzzing_time();
        Allowance {
            so_far,
            // Less than the half that is theirs, so that some is left for what is found late.
            ahead_of_time: (left.saturating_mul(self.settings.jobs as u32) / 5 * 2).min(so_far * LONGEST_LEAD),
            is_closing: self.started.elapsed() > left / 10 * 9,
            longest_first_slice: left / 10,
            most_slices: u32::MAX,
        }
    }

    /// A new bucket earns its lane more time, or is the one at which a stage is stopped.
    fn credit_find(&self, lane: usize) {
        let stopped: Vec<_> =
            (0..self.lanes.len()).filter(|&lane| self.filing.has_stopped(&self.lanes[lane].pipeline)).collect();
        let schedule = &mut self.state().schedule;
        schedule.credit_find(lane);
        stopped.into_iter().for_each(|lane| schedule.close(lane));
    }

    fn run_on_next_lane(&self, lab: &mut Lab) -> anyhow::Result<bool> {
        let (started, mut state) = (Instant::now(), self.state());
        let Some(index) = state.schedule.next() else { return Ok(false) };
        let Some((nth, _)) = state.cursor.take(u64::MAX) else { return Ok(false) };
        state.schedule.start(index);
        let (lane, run_time) = (&self.lanes[index], state.schedule.tally(index).run_time());
        drop(state);
        let seed = program_seed(self.seed, self.settings.shard.program(nth));
        let mut random = fastrand::Rng::with_seed(!seed);
        lab.validates_everything = run_time.is_zero() || WORTH_VALIDATING.mul_f64(random.f64()) <= run_time;
        let avoided = self.filing.draw_avoided(lane.family.name(), &lane.pipeline, &mut random);
        let avoided: Vec<&[String]> = avoided.iter().map(|features| &**features).collect();
        let tries = MOST_TRIES.min(1 + run_time.div_duration_f64(WORTH_ANOTHER_TRY) as u64);
        let (case, seed) = generate(lane, seed, &avoided, tries);
        self.run(index, case, seed, started, lab)?;
        self.state().cursor.finish(nth);
        Ok(true)
    }

    fn run_on_every_lane(&self, programs: u64, lab: &mut Lab) -> anyhow::Result<bool> {
        let mut state = self.state();
        let next = state.schedule.next().and_then(|_| state.cursor.take(programs));
        drop(state);
        let Some((nth, first_lane)) = next else { return Ok(false) };
        let program = self.settings.shard.program(nth);
        let kinds = self.settings.families.iter().map(|family| family.name());
        let kinds: Vec<&str> = kinds.filter(|&kind| self.lanes.iter().any(|lane| lane.family.name() == kind)).collect();
        let (kind, seed) = (kinds[program as usize % kinds.len()], program_seed(self.seed, program));
        let mut generated: Option<(&[String], Arc<dyn Case>)> = None;
        for (index, lane) in self.lanes.iter().enumerate().skip(first_lane) {
            if lane.family.name() != kind || self.state().schedule.is_closed(index) {
                continue;
            }
            let started = Instant::now();
            self.state().schedule.start(index);
            let case = match generated.take().filter(|(lacking, _)| *lacking == lane.lacking) {
                Some((_, case)) => case,
                None => generate(lane, seed, &[], 1).0,
            };
            generated = Some((&lane.lacking, case.clone()));
            lab.validates_everything = true;
            if !self.run(index, case, seed, started, lab)? {
                return Ok(false);
            }
            self.state().cursor.pass_lane(nth, index);
        }
        self.state().cursor.finish(nth);
        Ok(true)
    }

    /// Returns false if the campaign's end cut the run short.
    fn run(
        &self,
        index: usize,
        case: Arc<dyn Case>,
        seed: u64,
        started: Instant,
        lab: &mut Lab,
    ) -> anyhow::Result<bool> {
        let lane = &self.lanes[index];
        let route = Route::new(&lane.pipeline, seed);
        let verdict = case.test(&route, lab);
        let mut state = self.state();
        let interruptions = state.schedule.finish(index, &verdict, started.elapsed());
        let run_time = state.schedule.tally(index).run_time();
        drop(state);
        match verdict {
            Verdict::Interrupted(_) if lab.runner.is_cancelled() => return Ok(false),
            Verdict::Interrupted(reason) if interruptions == MOST_INTERRUPTIONS => self.give_up(index, &reason)?,
            Verdict::Interrupted(_) => std::thread::sleep(PAUSE_AFTER_INTERRUPTION),
            Verdict::Failed(failure) => {
                let suspect = Suspect::new(case, route, *failure, Some(seed));
                let hit = Hit { suspect, lane: index, run_time, seen_at: self.elapsed() };
                self.filing.take_hit(hit, &lane.lacking, lab)?;
            }
            _ => {}
        }
        Ok(true)
    }

    fn give_up(&self, lane: usize, reason: &str) -> anyhow::Result<()> {
        let is_disk = ["disk is full", "No space left", "quota exceeded"].iter().any(|words| reason.contains(words));
        ensure!(
            !is_disk,
            "the disk is full: cannot write to {:?}; free some space or set TMPDIR",
            std::env::temp_dir()
        );
        let problem = format!("`{}` cannot run: {}", self.lanes[lane].pipeline, printable(reason));
        let mut state = self.state();
        state.schedule.close(lane);
        ensure!(state.schedule.next().is_some(), problem);
        drop(state);
        self.filing.tell(format!("giving up, since {problem}"));
        Ok(())
    }
}
