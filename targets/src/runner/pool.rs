//! Workers that outlive the runners which use them.

use super::process::Worker;
use super::{Limits, Profile, Runner};
use crate::Outcome;
use crate::worker::protocol::{Answer, Request};
use std::fmt;
use std::sync::{Mutex, PoisonError};

/// Idle workers of one profile. [`Runner::restart`] leaves them alone.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<Worker>>);

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Pool")
    }
}

impl Runner {
    /// Like [`call`](Self::call), on a worker that is borrowed from `pool` or joins it.
    pub(crate) fn call_in(
        &mut self,
        pool: &Pool,
        profile: &Profile,
        limits: Limits,
        request: &Request,
    ) -> Outcome<Answer> {
        let idle = || pool.0.lock().unwrap_or_else(PoisonError::into_inner);
        let own = std::mem::replace(&mut self.workers, Vec::from_iter(idle().pop()));
        let outcome = self.call(profile, limits, request);
        idle().extend(std::mem::replace(&mut self.workers, own));
        outcome
    }
}
