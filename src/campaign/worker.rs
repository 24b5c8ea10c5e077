//! What each thread does: run the next program, or take up a failure that is waiting.

use super::{Budget, Campaign};
use crate::families::{self, Case, Withheld};
use crate::oracle::{Lab, Route, Verdict};
use crate::suspect::Suspect;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Output that gave the right results is validated every time where a run takes this long anyway, and
/// in proportion where it is quicker.
const WORTH_VALIDATING: Duration = Duration::from_millis(8);
/// Keeps a pipeline that cannot start from spinning.
const PAUSE_AFTER_INTERRUPTION: Duration = Duration::from_millis(5);

/// The seed of a campaign's program. `diverge gen` takes it.
fn program_seed(campaign_seed: u64, index: u64) -> u64 {
    // JSON readers keep only 53 bits of a number.
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(campaign_seed).u64(..) ^ index).u64(..1 << 53)
}

impl Campaign<'_> {
    pub(super) fn work(&self) -> anyhow::Result<()> {
        let mut lab = Lab::new(self.catalog, self.cancel.clone(), self.deadline());
        while !lab.runner.is_cancelled() {
            if let Some(job) = self.next_job() {
                self.investigate(job, &mut lab.fresh())?;
                continue;
            }
            let mut state = self.state();
            let (index, seed) = (state.programs, program_seed(self.settings.seed, state.programs));
            if matches!(self.settings.budget, Budget::Count(count) if index >= count) {
                break;
            }
            state.programs += 1;
            drop(state);
            if self.deadline().is_some() {
                self.run_on_next_lane(seed, &mut lab)
            } else {
                self.run_on_every_lane(index, seed, &mut lab)
            }?;
        }
        Ok(())
    }

    fn run_on_next_lane(&self, seed: u64, lab: &mut Lab) -> anyhow::Result<()> {
        let (started, mut random, mut state) = (Instant::now(), fastrand::Rng::with_seed(!seed), self.state());
        let index = state.schedule.next();
        state.schedule.start(index);
        let (lane, tally) = (&self.lanes[index], state.schedule.tally(index));
        lab.validates_everything =
            random.f64() * WORTH_VALIDATING.as_secs_f64() * tally.runs as f64 <= tally.time.as_secs_f64();
        let avoided = state.buckets.draw_avoided(lane, &mut random);
        drop(state);
        let avoided: Vec<&[String]> = avoided.iter().map(|features| &**features).collect();
        let case = families::generate(lane.family, seed, Withheld { lacking: &lane.lacking, avoided: &avoided });
        self.run(index, case, seed, started, lab)
    }

    fn run_on_every_lane(&self, program: u64, seed: u64, lab: &mut Lab) -> anyhow::Result<()> {
        let families = self
            .settings
            .families
            .iter()
            .filter(|family| self.lanes.iter().any(|lane| lane.family.name() == family.name()));
        let names: Vec<&str> = families.map(|family| family.name()).collect();
        let mut generated: Option<(&[String], Arc<dyn Case>)> = None;
        for (index, lane) in self
            .lanes
            .iter()
            .enumerate()
            .filter(|(_, lane)| lane.family.name() == names[program as usize % names.len()])
        {
            let started = Instant::now();
            self.state().schedule.start(index);
            let case = match generated.take().filter(|(lacking, _)| *lacking == lane.lacking) {
                Some((_, case)) => case,
                None => families::generate(lane.family, seed, Withheld { lacking: &lane.lacking, avoided: &[] }),
            };
            generated = Some((&lane.lacking, case.clone()));
            lab.validates_everything = true;
            self.run(index, case, seed, started, lab)?;
        }
        Ok(())
    }

    fn run(&self, lane: usize, case: Arc<dyn Case>, seed: u64, started: Instant, lab: &mut Lab) -> anyhow::Result<()> {
        let route = Route::new(&self.lanes[lane].pipeline, seed);
        let verdict = case.test(&route, lab);
        if matches!(verdict, Verdict::Interrupted(_)) {
            std::thread::sleep(PAUSE_AFTER_INTERRUPTION);
        }
        self.state().schedule.finish(lane, &verdict, started.elapsed());
        let Verdict::Failed(failure) = verdict else { return Ok(()) };
        let suspect = Suspect::new(case, route, *failure, Some(seed));
        // A generator cannot leave out every feature, and a stage is not to blame for one that it says it lacks.
        let (features, lacking) = (suspect.case.features(), &self.lanes[lane].lacking);
        let is_lacking = |feature: &String| {
            lacking.iter().any(|name| name.eq_ignore_ascii_case(feature) || feature.split('.').next() == Some(name))
        };
        if features.iter().any(is_lacking) { Ok(()) } else { self.take_hit(suspect, &features, lane, lab) }
    }
}
