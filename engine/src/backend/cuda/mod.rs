//! The CUDA back end. It prints the interpreter's scalar code as PTX, with a thread for each lane, so it needs only
//! the driver. Every memory access is checked.

mod access;
mod arithmetic;
mod assembler;
mod emit;
mod math;
mod primitives;

pub(crate) use primitives::{derive, fill};

use super::Kernel;
use crate::error::{Error, Result};
use crate::memory::{Buffer, Pool};
use crate::settings::{Backend, Switch};
use crate::trace::Tracer;
use diverge_cuda::{Gpu, PARAMETER_WORDS};
use diverge_kernel::Scalar;
use diverge_kernel::interp::code::Code;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;

/// The threads of a block: whole warps, and few enough that each may have the most registers there are.
const BLOCK: u32 = 256;
/// Threads take one lane after another, so that a reduction ends in few atomics.
const BLOCKS_PER_MULTIPROCESSOR: u32 = 32;
/// What a kernel leaves in its status word when it fails.
const OUT_OF_BOUNDS: u64 = 1;
const OUT_OF_FUEL: u64 = 2;

pub(crate) fn gpu() -> Result<Gpu> {
    static GPU: LazyLock<diverge_cuda::Result<Gpu>> = LazyLock::new(|| Gpu::open(0));
    let gpu = GPU.clone()?;
    if gpu.description.capability < assembler::OLDEST_CAPABILITY {
        return Err(Error::NoGpu(format!(
            "{} is older than sm_{}",
            gpu.description.name,
            assembler::OLDEST_CAPABILITY
        )));
    }
    Ok(gpu)
}

impl From<diverge_cuda::Error> for Error {
    fn from(error: diverge_cuda::Error) -> Error {
        match error {
            diverge_cuda::Error::Missing(what) => Error::NoGpu(what),
            diverge_cuda::Error::Lost(cause) => Error::GpuLost(cause),
            diverge_cuda::Error::Rejected(log) => Error::Internal(log),
            error => Error::Backend(error.to_string()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Options {
    /// Whether a multiplication and an addition may round once.
    contracts: bool,
    /// Whether loops count their steps.
    is_fueled: bool,
}

/// A kernel's code on the GPU, once it has run there.
#[derive(Default)]
pub(super) struct Loaded(RefCell<Option<(Options, diverge_cuda::Kernel, Needs)>>);

/// What a launch must have so that it cannot fail. Such a launch is not waited for.
#[derive(Default)]
struct Needs {
    /// For each access, its buffer and its index, or `None` for the lane's own number.
    known: Vec<(usize, Option<u64>)>,
    /// Whether it computes an index or burns fuel, so that only running it can tell.
    is_open: bool,
}

impl Needs {
    fn are_met(&self, lanes: u32, buffers: &[&Buffer]) -> bool {
        let is_inside = |&(buffer, index): &(usize, Option<u64>)| {
            index.unwrap_or(u64::from(lanes.saturating_sub(1))) < buffers[buffer].len as u64
        };
        !self.is_open && self.known.iter().all(is_inside)
    }
}

/// The word in which an engine's kernels report failure. It is zero between launches.
#[derive(Default)]
pub(crate) struct StatusWord(RefCell<Option<Buffer>>);

fn table(pool: &Rc<Pool>, words: &[u64]) -> Result<Buffer> {
    let table = pool.allocate(Scalar::U64, words.len(), None)?;
    table.write(words.iter().copied())?;
    Ok(table)
}

impl Tracer {
    /// Whether work on these buffers goes to the GPU however little it is.
    pub fn keeps_on_gpu(&self, buffers: &[&Buffer]) -> bool {
        match self.settings.get().backend {
            Backend::AutoCuda => buffers.iter().any(|buffer| buffer.is_only_on_device()),
            backend => backend == Backend::Cuda,
        }
    }

    pub(super) fn run_on_gpu(&self, kernel: &Kernel, lanes: u32, buffers: &[&Buffer]) -> Result<()> {
        let (gpu, settings) = (gpu()?, self.settings.get());
        let options = Options { contracts: settings.has(Switch::FastMath), is_fueled: settings.fuel.is_some() };
        let mut loaded = kernel.on_gpu.0.borrow_mut();
        let (_, code, needs) = match &mut *loaded {
            Some(known) if known.0 == options => known,
            slot => {
                self.statistics.borrow_mut().compilations += 1;
                let code = Code::single_assignment(kernel.compiled.program(), true)?;
                let (ptx, needs) = emit::emit(&code, buffers.len(), options)?;
                slot.insert((options, gpu.load_ptx(&ptx, assembler::ENTRY)?, needs))
            }
        };
        kernel.tier.is_compiled.set(true);

        let status = self.status_word.0.take().map_or_else(|| table(&self.pool, &[0]), Ok)?;
        let can_fail = !needs.are_met(lanes, buffers);
        let mut words = vec![lanes.into(), settings.fuel.unwrap_or(0), status.on_device(can_fail)?.address()];
        for (buffer, &is_written) in buffers.iter().zip(&kernel.writes) {
            words.extend([buffer.on_device(is_written)?.address(), buffer.len as u64]);
        }
        if words.len() > PARAMETER_WORDS {
            // Work happens in order, so whatever reuses this memory comes after the launch.
            words = vec![table(&self.pool, &words)?.on_device(false)?.address()];
        }
        let blocks = lanes.div_ceil(BLOCK).clamp(1, BLOCKS_PER_MULTIPROCESSOR * gpu.description.multiprocessors);
        code.launch([blocks, 1, 1], [BLOCK, 1, 1], &words)?;
        let failure = u64::from(status.bytes()?[0]);
        match failure {
            OUT_OF_BOUNDS => return Err(Error::OutOfBounds),
            OUT_OF_FUEL => return Err(Error::OutOfFuel),
            _ => self.status_word.0.replace(Some(status)),
        };
        Ok(())
    }
}
