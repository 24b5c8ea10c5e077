//! Chooses between the interpreter and LLVM. A kernel is interpreted until that has cost as much as compiling it
//! would, so that whatever comes next, the total is at most about twice the best.

use super::Kernel;
use super::llvm::{Options, Vectorized};
use crate::error::{Error, Result};
use crate::settings::{Backend, Level, Switch};
use crate::trace::Tracer;
use diverge_kernel::interp::Bound;
use diverge_kernel::{Program, Stmt};
use std::cell::{Cell, RefCell};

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
    compiled: RefCell<Option<(Options, Vectorized)>>,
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
    pub(super) fn run_on_backend(&self, kernel: &Kernel, lanes: u32, buffers: &mut [Bound]) -> Result<()> {
        let settings = self.settings.get();
        let level = match settings.backend {
            Backend::Interpreter => return self.interpret(kernel, lanes, buffers, u64::MAX).map(drop),
            Backend::Auto if self.interpret_if_cheap(kernel, lanes, buffers)? => return Ok(()),
            Backend::Auto => Level::O1,
            Backend::Llvm(level) => level,
        };
        let options = Options { level, contracts: settings.has(Switch::FastMath), is_fueled: settings.fuel.is_some() };
        let mut compiled = kernel.tier.compiled.borrow_mut();
        let (_, code) = match &mut *compiled {
            Some(known) if known.0 == options && known.1.is_wide_enough(lanes) => known,
            slot => {
                self.statistics.borrow_mut().compilations += 1;
                slot.insert((options, Vectorized::new(kernel.compiled.program(), options, lanes)?))
            }
        };
        code.launch(lanes, buffers, settings.threads, settings.fuel.unwrap_or(u64::MAX))
    }

    /// Whether the kernel has been run.
    fn interpret_if_cheap(&self, kernel: &Kernel, lanes: u32, buffers: &mut [Bound]) -> Result<bool> {
        let (tier, operations) = (&kernel.tier, kernel.operations as u64);
        let step = u64::from(lanes).min(LOCKSTEP) + DISPATCH;
        let fuel = (COMPILATION + COMPILATION_PER_OPERATION * operations).saturating_sub(tier.spent.get()) / step;
        let is_large = tier.has_loops && writable(buffers).map(|bytes| bytes.len()).sum::<usize>() > SAVED_BYTES;
        if tier.compiled.borrow().is_some() || u64::from(lanes).div_ceil(LOCKSTEP) * operations > fuel || is_large {
            return Ok(false);
        }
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
    }
}
