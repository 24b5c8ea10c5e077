//! Minimizes a hang. Every step waits out the time limit, so steps run under a short one. A program that is only slow
//! passes for a hang there, so each run of steps is checked under the whole limit.

use super::{Setback, Suspect};
use crate::oracle::Lab;
use std::time::Instant;

pub(super) const FIRST_TIME_SCALE: f64 = 0.05;
/// How much longer the short limit gets when it has misled.
const LENGTHENING: f64 = 4.0;
const FIRST_STEPS: usize = 8;

impl Suspect {
    pub(super) fn reduce_hang(&mut self, lab: &mut Lab, until: Instant) -> Result<(), Setback> {
        let mut steps = FIRST_STEPS;
        loop {
            let mut smaller = self.clone();
            lab.runner.set_time_scale(self.hang_time_scale);
            let reduced = smaller.reduce(lab, until, steps);
            lab.runner.set_time_scale(1.0);
            let still_hangs = smaller.failure_in(smaller.case.test(&smaller.route, lab))?.is_some();
            match (still_hangs, self.hang_time_scale < 1.0) {
                (true, _) => (*self, steps) = (smaller, 2 * steps),
                (false, true) => self.hang_time_scale = (LENGTHENING * self.hang_time_scale).min(1.0),
                (false, false) => return Ok(()),
            }
            if still_hangs && reduced.is_ok() {
                return Ok(());
            } else if Instant::now() >= until {
                return Err(Setback::Interrupted);
            }
        }
    }
}
