//! Runs one of the engine's kernels on all cores.

use super::access::atomic_access;
use super::emit::unsupported;
use super::plan::{Home, Plan};
use super::runtime::{self, Lent, Status};
use super::{Native, Options, host};
use crate::backend::Kernel;
use crate::element::size;
use crate::error::{Error, Result};
use crate::memory::{Buffer, Pool};
use crate::settings::{Level, Switch};
use crate::trace::{Tracer, identity};
use diverge_kernel::interp::Bound;
use diverge_kernel::interp::code::{Code, Instr};
use diverge_kernel::{Op, Program};
use std::cell::RefCell;
use std::num::NonZero;
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// The operations on single lanes that repay starting a thread.
const WORK_PER_THREAD: u64 = 1 << 21;
/// A guess at how often a loop runs.
const ITERATIONS: u64 = 64;
/// The most invocations that a thread takes at a time.
const CHUNK: u64 = 1 << 16;
/// The largest array of which each thread gets a copy to add into, in place of atomics.
const PRIVATE_BYTES: usize = 1 << 24;

/// The results of this many invocations would not stay in the cache until the next kernel.
const BULK_FROM: u32 = 1 << 22;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// A kernel's machine code, once it has been compiled: for any launch, and for the bulk of a large one.
#[derive(Default)]
pub(crate) struct Loaded(RefCell<[Option<(Options, Vectorized)>; 2]>);

impl Tracer {
    pub(in crate::backend) fn run_on_llvm(
        &self,
        kernel: &Kernel,
        level: Level,
        lanes: u32,
        buffers: &[&Buffer],
    ) -> Result<()> {
        let settings = self.settings.get();
        let options = Options { level, contracts: settings.has(Switch::FastMath), is_fueled: settings.fuel.is_some() };
        let bulk = if lanes >= BULK_FROM { lanes - lanes % vector_lanes(lanes)? } else { 0 };
        for (range, is_bulk) in
            [(0..bulk, true), (bulk..lanes, false)].into_iter().filter(|(range, _)| !range.is_empty())
        {
            let (mut compiled, count) = (kernel.on_host.0.borrow_mut(), range.end - range.start);
            let (_, code) = match &mut compiled[usize::from(is_bulk)] {
                Some(known) if known.0 == options && known.1.is_wide_enough(count) => known,
                slot => {
                    self.statistics.borrow_mut().compilations += 1;
                    slot.insert((options, Vectorized::new(kernel.compiled.program(), options, count, is_bulk)?))
                }
            };
            kernel.tier.is_compiled.set(true);
            let fuel = settings.fuel.unwrap_or(u64::MAX);
            kernel.with_bound(buffers, |bound| code.launch(range, bound, settings.threads, fuel))?;
        }
        Ok(())
    }
}

struct Vectorized {
    native: Native,
    plan: Plan,
    buffers: usize,
    /// About how many operations one invocation runs.
    cost: u64,
}

/// The lanes of a vector, for a launch of this many invocations.
fn vector_lanes(invocations: u32) -> Result<u32> {
    // A lane's operations mostly wait for one another, so several registers of lanes keep the processor busier.
    let register = host()?.lanes;
    Ok(if invocations <= 2 * register { register } else { 4 * register })
}

impl Vectorized {
    /// Compiles for launches of about this many invocations. Unless it is for bulk, the code is right for any number.
    fn new(program: &Program, options: Options, invocations: u32, is_bulk: bool) -> Result<Vectorized> {
        let code = Code::single_assignment(program, true)?;
        let plan = Plan { is_bulk, ..Plan::new(&code, vector_lanes(invocations)?, true) };
        if code.functions.len() > 1 || code.has_barriers || plan.homes.contains(&Home::Frame) {
            return Err(unsupported("calls, barriers and local arrays in a kernel on bound buffers"));
        }
        let cost = |(instr, _): &(Instr, _)| match instr {
            Instr::Load { .. } | Instr::Store { .. } | Instr::Atomic { .. } => 8,
            Instr::Real { op: Op::Exp | Op::Exp2 | Op::Log | Op::Log2 | Op::Sin | Op::Cos | Op::Atan2, .. } => 16,
            _ => 1,
        };
        let cost = code.instrs.iter().map(cost).sum::<u64>() * if plan.has_loops { ITERATIONS } else { 1 };
        Ok(Vectorized { native: Native::new(&code, &plan, options)?, plan, buffers: program.globals.len(), cost })
    }

    fn is_wide_enough(&self, invocations: u32) -> bool {
        vector_lanes(invocations).is_ok_and(|lanes| lanes <= self.plan.lanes)
    }

    fn launch(
        &self,
        range: Range<u32>,
        buffers: &mut [Bound],
        threads: Option<NonZero<usize>>,
        fuel: u64,
    ) -> Result<()> {
        let (end, lanes) = (u64::from(range.end), range.end - range.start);
        let (total, vector) = (u64::from(lanes), u64::from(self.plan.lanes));
        let wanted = (total * self.cost / WORK_PER_THREAD).min(total.div_ceil(vector)).max(1);
        let threads = if wanted == 1 { 1 } else { threads.map_or(*CORES, NonZero::get).min(wanted as usize) };
        let is_private = |position: usize, buffer: &Bound| {
            let bytes = buffer.bytes().len();
            let is_small = bytes <= PRIVATE_BYTES && bytes * threads <= lanes as usize * 4;
            self.plan
                .accumulated
                .get(&(position as u32))
                .filter(|_| threads > 1 && is_small)
                .map(|&how| (position, bytes, how))
        };
        let private: Vec<_> =
            buffers.iter().enumerate().filter_map(|(position, buffer)| is_private(position, buffer)).collect();
        let misfit = || Error::Internal("a kernel's buffers are misaligned or too few".into());
        let mut lent = Lent::default();
        if buffers.len() != self.buffers {
            return Err(misfit());
        }
        for (position, buffer) in buffers.iter_mut().enumerate() {
            let is_shared = threads > 1 && private.iter().all(|&(other, ..)| other != position);
            lent.lend(position, buffer.reborrow(), is_shared).ok_or_else(misfit)?;
        }
        let (entry, next) = (self.native.entry(), AtomicU64::new(range.start.into()));
        let chunk =
            if threads == 1 { CHUNK } else { (total / threads as u64 / 8).clamp(1, CHUNK).next_multiple_of(vector) };
        let work = |lent: &Lent| {
            let (mut fuel, mut status) = (fuel, Status::Finished);
            while let start = next.fetch_add(chunk, Ordering::Relaxed)
                && start < end
                && status == Status::Finished
            {
                status = lent.call(entry, &mut fuel, start as u32..end.min(start + chunk) as u32);
            }
            status
        };
        if threads == 1 {
            return work(&lent).check();
        }

        let (pool, mut copies) = (Rc::<Pool>::default(), Vec::new());
        for &(_, bytes, (op, scalar)) in private.iter().cycle().take(private.len() * (threads - 1)) {
            copies.push(pool.allocate(scalar, bytes / size(scalar), Some(identity(op, scalar)?))?);
        }
        let mut parts = copies.iter().map(|copy| copy.bytes_mut()).collect::<Result<Vec<_>>>()?;
        let (mut unlent, mut views) = (parts.iter_mut(), Vec::new());
        for _ in 1..threads {
            let mut view = lent.clone();
            for (&(position, ..), part) in private.iter().zip(&mut unlent) {
                view.lend(position, Bound::Writable(part), false).ok_or_else(misfit)?;
            }
            views.push(view);
        }
        let status = std::thread::scope(|scope| {
            // A thread that cannot be started leaves its share to the others.
            let spawn = |view| std::thread::Builder::new().spawn_scoped(scope, move || work(&view)).ok();
            let helpers: Vec<_> = views.into_iter().filter_map(spawn).collect();
            let own = work(&lent);
            helpers
                .into_iter()
                .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .fold(own, Status::max)
        });
        for (part, &(position, _, (op, scalar))) in parts.iter_mut().zip(private.iter().cycle()) {
            runtime::merge(&lent, position, atomic_access(op, scalar)?, size(scalar), part);
        }
        status.check()
    }
}
