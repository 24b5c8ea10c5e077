//! Work on all cores.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

/// That of a main thread, so that a compiler recurses as deeply in a batch as alone.
const STACK_BYTES: usize = 8 << 20;

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// `work` on each item, in order. A single one stays on this thread, whose stack is sampled if it hangs.
pub(crate) fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let threads = if items.len() > 1 { cores() } else { 1 };
    let mut results: Vec<Option<U>> = items.iter().map(|_| None).collect();
    let jobs = Mutex::new(items.iter().zip(&mut results));
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let run = || std::iter::from_fn(next).for_each(|(item, result)| *result = Some(work(item)));
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            // A thread that cannot be started leaves its share to the others.
            _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run);
        }
        run();
    });
    results.into_iter().flatten().collect()
}
