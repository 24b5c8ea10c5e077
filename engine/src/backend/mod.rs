//! Running kernels: the cache, and the choice of a back end.

#[cfg(any(feature = "llvm", feature = "cuda"))]
mod analysis;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(feature = "llvm")]
pub(crate) mod llvm;
#[cfg(any(feature = "llvm", feature = "cuda"))]
mod math;
#[cfg(any(feature = "llvm", feature = "cuda"))]
mod tiers;

use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::limits;
use crate::memory::Buffer;
use crate::settings::{Backend, Switch};
use crate::trace::Tracer;
use diverge_kernel::interp::{Bound, Compiled, Stop, Undefined};
use diverge_kernel::{Kind, Program, Stmt};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::cell::{Ref, RefMut};
use std::hash::BuildHasher;
use std::rc::Rc;

pub(crate) struct Kernel {
    compiled: Compiled,
    /// For each global, whether the kernel writes it.
    writes: Vec<bool>,
    operations: usize,
    #[cfg(any(feature = "llvm", feature = "cuda"))]
    tier: tiers::Tier,
    #[cfg(feature = "llvm")]
    on_host: llvm::Loaded,
    #[cfg(feature = "cuda")]
    on_gpu: cuda::Loaded,
}

/// Kernels by the hash of their program. When the young ones fill half the cache, the old ones are dropped.
#[derive(Default)]
pub(crate) struct Cache {
    young: FxHashMap<u64, Rc<Kernel>>,
    old: FxHashMap<u64, Rc<Kernel>>,
    young_operations: usize,
}

impl Cache {
    fn find(&mut self, hash: u64, program: &Program) -> Option<Rc<Kernel>> {
        if let Some(kernel) = self.old.remove(&hash) {
            self.insert(hash, &kernel);
        }
        self.young.get(&hash).filter(|kernel| kernel.compiled.program() == program).cloned()
    }

    fn insert(&mut self, hash: u64, kernel: &Rc<Kernel>) {
        // Machine code takes a few pages however short it is.
        const OVERHEAD: usize = 128;
        if self.young_operations > limits::CACHED_OPERATIONS / 2 {
            (self.old, self.young_operations) = (std::mem::take(&mut self.young), 0);
        }
        self.young_operations += kernel.operations + OVERHEAD;
        self.young.insert(hash, kernel.clone());
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Error {
        match stop {
            Stop::OutOfFuel => Error::OutOfFuel,
            Stop::Undefined(faults) if faults[0].kind == Undefined::OutOfBounds => Error::OutOfBounds,
            Stop::Undefined(_) => Error::Internal(stop.to_string()),
            Stop::Limit(_) => Error::Backend(stop.to_string()),
        }
    }
}

impl Kernel {
    fn new(program: Program) -> Result<Kernel> {
        let (mut writes, mut operations) = (vec![false; program.globals.len()], 0);
        program.walk_stmts(&mut |stmt| {
            operations += 1;
            if let Stmt::Store { target, .. } | Stmt::Atomic { target, .. } = stmt
                && let Kind::Global(global) = target.root().kind
            {
                writes[global.0] = true;
            }
        });
        Ok(Kernel {
            #[cfg(any(feature = "llvm", feature = "cuda"))]
            tier: tiers::Tier::new(&program),
            #[cfg(feature = "llvm")]
            on_host: llvm::Loaded::default(),
            #[cfg(feature = "cuda")]
            on_gpu: cuda::Loaded::default(),
            compiled: Compiled::new(program)?,
            writes,
            operations,
        })
    }

    /// Lends the buffers' bytes on the host.
    fn with_bound<T>(&self, buffers: &[&Buffer], run: impl FnOnce(&mut [Bound]) -> Result<T>) -> Result<T> {
        let borrows = buffers.iter().zip(&self.writes).map(|(buffer, &is_written)| {
            if is_written { buffer.bytes_mut().map(Borrow::Exclusive) } else { buffer.bytes().map(Borrow::Shared) }
        });
        let mut borrows = borrows.collect::<Result<SmallVec<_, 8>>>()?;
        run(&mut borrows.iter_mut().map(Borrow::bind).collect::<SmallVec<_, 8>>())
    }
}

enum Borrow<'a> {
    Shared(Ref<'a, [u8]>),
    Exclusive(RefMut<'a, [u8]>),
}

impl Borrow<'_> {
    fn bind(&mut self) -> Bound<'_> {
        match self {
            Borrow::Shared(bytes) => Bound::ReadOnly(bytes),
            Borrow::Exclusive(bytes) => Bound::Writable(bytes),
        }
    }
}

impl Tracer {
    pub fn kernel(&self, program: Program) -> Result<Rc<Kernel>> {
        let hash = self.has(Switch::KernelCache).then(|| FxBuildHasher.hash_one(&program));
        if let Some(kernel) = hash.and_then(|hash| self.cache.borrow_mut().find(hash, &program)) {
            return Ok(kernel);
        }
        let kernel = Rc::new(Kernel::new(program)?);
        self.statistics.borrow_mut().kernels += 1;
        self.statistics.borrow_mut().operations += kernel.operations as u64;
        if let Some(hash) = hash {
            self.cache.borrow_mut().insert(hash, &kernel);
        }
        Ok(kernel)
    }

    pub fn launch(&self, kernel: &Kernel, lanes: usize, buffers: &[&Buffer]) -> Result<()> {
        let lanes = if self.has_fault(Fault::TailLanes) && lanes > 8 { lanes / 8 * 8 } else { lanes } as u32;
        self.statistics.borrow_mut().launches += 1;
        match self.settings.get().backend {
            #[cfg(feature = "cuda")]
            Backend::Cuda | Backend::AutoCuda => {
                let is_done = !self.keeps_on_gpu(buffers) && self.interpret_if_cheap(kernel, lanes, buffers)?;
                if is_done { Ok(()) } else { self.run_on_gpu(kernel, lanes, buffers) }
            }
            #[cfg(feature = "llvm")]
            Backend::Auto if !self.interpret_if_cheap(kernel, lanes, buffers)? => {
                self.run_on_llvm(kernel, crate::Level::O1, lanes, buffers)
            }
            #[cfg(feature = "llvm")]
            Backend::Auto => Ok(()),
            #[cfg(feature = "llvm")]
            Backend::Llvm(level) => self.run_on_llvm(kernel, level, lanes, buffers),
            backend if backend.is_available() => {
                kernel.with_bound(buffers, |bound| self.interpret(kernel, lanes, bound, u64::MAX)).map(drop)
            }
            backend => {
                let feature = if matches!(backend, Backend::Llvm(_)) { "llvm" } else { "cuda" };
                Err(Error::Backend(format!("this build lacks it: turn on the cargo feature `{feature}`")))
            }
        }
    }

    /// Gives the steps taken, which both `fuel` and the settings bound.
    fn interpret(&self, kernel: &Kernel, lanes: u32, buffers: &mut [Bound], fuel: u64) -> Result<u64> {
        Ok(kernel.compiled.run(lanes, buffers, self.settings.get().fuel.map_or(fuel, |limit| limit.min(fuel)))?)
    }
}
