//! Sharing a GPU between threads. A context for each would fill its memory, and it would switch between them for
//! every kernel.
//!
//! A thread that finds a worker free takes along every dispatch that has queued up meanwhile, so batches grow with the
//! load and nobody waits for one to fill.

use super::process::COMPUTING;
use super::{Limits, Pool, Profile, Runner, retired};
use crate::worker::protocol::{Answer, Request, Service};
use crate::{Device, DeviceLevel, Dispatch, Outcome, parallel};
use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

/// A driver compiles about one module at a time in each process, and each process holds some of the GPU's memory.
static WORKERS: LazyLock<usize> = LazyLock::new(|| (parallel::cores() / 2).clamp(2, 8));
const LARGEST_BATCH: usize = 64;

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    workers: Pool,
}

#[derive(Default)]
struct State {
    tickets: u64,
    waiting: Vec<(u64, Dispatch)>,
    done: HashMap<u64, Outcome<Answer>>,
    busy_workers: usize,
}

impl fmt::Debug for Queue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Queue")
    }
}

impl Queue {
    /// Waits until a call of `run`, this thread's or another's, has given the outcome of `dispatch`.
    fn join(&self, dispatch: &Dispatch, mut run: impl FnMut(&[Dispatch]) -> Vec<Outcome<Answer>>) -> Outcome<Answer> {
        let lock = || self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = lock();
        state.tickets += 1;
        let ticket = state.tickets;
        state.waiting.push((ticket, dispatch.clone()));
        loop {
            if let Some(outcome) = state.done.remove(&ticket) {
                return outcome;
            }
            if state.busy_workers == *WORKERS || state.waiting.iter().all(|&(other, _)| other != ticket) {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let size = state.waiting.len().min(LARGEST_BATCH);
            let (tickets, batch): (Vec<_>, Vec<_>) = state.waiting.drain(..size).unzip();
            state.busy_workers += 1;
            drop(state);
            let outcomes = run(&batch);
            state = lock();
            state.busy_workers -= 1;
            state.done.extend(tickets.into_iter().zip(outcomes));
            self.changed.notify_all();
        }
    }
}

/// A device at one level.
#[derive(Clone, Copy)]
struct Place<'a> {
    device: &'a Device,
    profile: &'a Profile,
    is_hardware: bool,
    /// The shared workers, or `None` for the runner's own.
    pool: Option<&'a Pool>,
}

impl Runner {
    pub(super) fn submit(
        &mut self,
        device: &Device,
        level: &DeviceLevel,
        profile: &Profile,
        dispatch: &Dispatch,
    ) -> Outcome<Answer> {
        let is_hardware = device.info().is_ok_and(|info| info.hardware);
        let is_shared = self.shares && (is_hardware || matches!(profile.service, Service::Vulkan(None, _)));
        let queue = device.levels.iter().zip(&device.queues).find(|(own, _)| is_shared && *own == level);
        let place = Place { device, profile, is_hardware, pool: queue.map(|(_, queue)| &queue.workers) };
        match queue {
            Some((_, queue)) => queue.join(dispatch, |batch| self.run_batch(place, batch)),
            None => self.run_alone(place, dispatch),
        }
    }

    fn run_alone(&mut self, place: Place, dispatch: &Dispatch) -> Outcome<Answer> {
        self.send(place, &Request::Dispatch(Cow::Borrowed(dispatch)), 1)
    }

    /// What fails in company is run again alone, so only a culprit is blamed.
    fn run_batch(&mut self, place: Place, batch: &[Dispatch]) -> Vec<Outcome<Answer>> {
        let outcome = (batch.len() > 1).then(|| self.send(place, &Request::Batch(batch.into()), batch.len() as u32));
        let mut results = match outcome {
            Some(Outcome::Done(Answer::Batch(results))) => results.into_iter(),
            // Finding out which one it was would hang the GPU again, so all stay suspects for a later run.
            Some(Outcome::Hung { log }) if has_hung_hardware(place, &log) => {
                return batch.iter().map(|_| Outcome::Hung { log: log.clone() }).collect();
            }
            _ => Vec::new().into_iter(),
        };
        let outcome_of = |dispatch| match results.next().flatten() {
            Some(buffers) => Outcome::Done(Answer::Buffers(buffers)),
            None => self.run_alone(place, dispatch),
        };
        batch.iter().map(outcome_of).collect()
    }

    fn send(&mut self, place: Place, request: &Request, programs: u32) -> Outcome<Answer> {
        let Some(driver) = place.device.driver.as_ref().filter(|driver| !driver.retired.load(Ordering::Relaxed)) else {
            return retired(&place.device.name);
        };
        let limits = self.scaled(place.device.limits);
        let limits = Limits { time: limits.time.saturating_mul(programs), ..limits };
        let outcome = match place.pool {
            Some(pool) => self.call_in(pool, place.profile, limits, request),
            None => self.call(place.profile, limits, request),
        };
        if matches!(&outcome, Outcome::Hung { log } if has_hung_hardware(place, log)) {
            driver.retired.store(true, Ordering::Relaxed);
        }
        outcome
    }
}

/// A hang that keeps the processor busy is the driver's compiler's, and leaves the GPU alone.
fn has_hung_hardware(place: Place, log: &str) -> bool {
    place.is_hardware && !log.trim_end().ends_with(COMPUTING)
}
