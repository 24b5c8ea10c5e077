//! Chooses between the interpreter and a compiler. A kernel is interpreted until that has cost as much as compiling
//! it would, so that whatever comes next, the total is at most about twice the best.

use super::Kernel;
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::trace::Tracer;
use diverge_kernel::interp::Bound;
use diverge_kernel::{Program, Stmt};
use std::cell::Cell;

// Costs are in the time that the interpreter takes for one operation on one lane, about 10 ns.
const COMPILATION: u64 = 900_000;
const COMPILATION_PER_OPERATION: u64 = 12_000;
/// What a step costs the interpreter whatever its lanes.
const DISPATCH: u64 = 8;
/// The lanes that the interpreter steps at once.
const LOCKSTEP: u64 = 64;
/// The most that is copied so that an interpreted loop can be abandoned.
const SAVED_BYTES: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Tier {
    has_loops: bool,
    spent: Cell<u64>,
    pub is_compiled: Cell<bool>,
}

impl Tier {
    pub fn new(program: &Program) -> Tier {
        let mut has_loops = false;
        program.walk_stmts(&mut |stmt| has_loops |= matches!(stmt, Stmt::Loop { .. }));
        Tier { has_loops, ..Tier::default() }
    }
}

fn writable<'a>(buffers: &'a mut [Bound]) -> impl Iterator<Item = &'a mut [u8]> {
    buffers.iter_mut().filter_map(|buffer| if let Bound::Writable(bytes) = buffer { Some(&mut **bytes) } else { None })
}

impl Tracer {
    /// Whether the kernel has been run.
    pub(super) fn interpret_if_cheap(&self, kernel: &Kernel, lanes: u32, buffers: &[&Buffer]) -> Result<bool> {
        let (tier, operations) = (&kernel.tier, kernel.operations as u64);
        if tier.is_compiled.get() {
            return Ok(false);
        }
        let step = u64::from(lanes).min(LOCKSTEP) + DISPATCH;
        let fuel = (COMPILATION + COMPILATION_PER_OPERATION * operations).saturating_sub(tier.spent.get()) / step;
        let written = buffers.iter().zip(&kernel.writes).filter(|(_, is_written)| **is_written);
        let is_large = tier.has_loops && written.map(|(buffer, _)| buffer.size()).sum::<usize>() > SAVED_BYTES;
        if u64::from(lanes).div_ceil(LOCKSTEP) * operations > fuel || is_large {
            return Ok(false);
        }
        kernel.with_bound(buffers, |buffers| {
            // Only running a loop shows how long it is.
            let saved: Option<Vec<Vec<u8>>> =
                tier.has_loops.then(|| writable(buffers).map(|bytes| bytes.to_vec()).collect());
            match (self.interpret(kernel, lanes, buffers, if tier.has_loops { fuel } else { u64::MAX }), saved) {
                (Err(Error::OutOfFuel), Some(saved)) => {
                    writable(buffers).zip(saved).for_each(|(bytes, before)| bytes.copy_from_slice(&before));
                    Ok(false)
                }
                (steps, _) => {
                    tier.spent.set(tier.spent.get() + steps? * step);
                    Ok(true)
                }
            }
        })
    }
}
