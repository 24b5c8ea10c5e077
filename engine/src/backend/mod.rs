//! Running kernels: the cache, and the choice of a back end.

#[cfg(feature = "llvm")]
pub(crate) mod llvm;
#[cfg(feature = "llvm")]
mod tiers;

use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::limits;
use crate::memory::Buffer;
use crate::settings::Switch;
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
    #[cfg(feature = "llvm")]
    tier: tiers::Tier,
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
            #[cfg(feature = "llvm")]
            tier: tiers::Tier::new(&program),
            compiled: Compiled::new(program)?,
            writes,
            operations,
        })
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

    pub fn launch<'a>(&self, kernel: &Kernel, lanes: usize, buffers: impl Iterator<Item = &'a Buffer>) -> Result<()> {
        let borrow = |(buffer, &is_written): (&'a Buffer, &bool)| {
            if is_written { buffer.bytes_mut().map(Borrow::Exclusive) } else { buffer.bytes().map(Borrow::Shared) }
        };
        let mut borrows = buffers.zip(&kernel.writes).map(borrow).collect::<Result<SmallVec<[_; 8]>>>()?;
        let mut bound: SmallVec<[_; 8]> = borrows.iter_mut().map(Borrow::bind).collect();
        let lanes = if self.has_fault(Fault::TailLanes) && lanes > 8 { lanes / 8 * 8 } else { lanes } as u32;
        self.statistics.borrow_mut().launches += 1;
        self.run_on_backend(kernel, lanes, &mut bound)
    }

    #[cfg(not(feature = "llvm"))]
    fn run_on_backend(&self, kernel: &Kernel, lanes: u32, buffers: &mut [Bound]) -> Result<()> {
        if !self.settings.get().backend.is_available() {
            return Err(Error::Backend("this build has no LLVM: turn on the cargo feature `llvm`".into()));
        }
        self.interpret(kernel, lanes, buffers, u64::MAX).map(drop)
    }

    /// Gives the steps taken, which both `fuel` and the settings bound.
    fn interpret(&self, kernel: &Kernel, lanes: u32, buffers: &mut [Bound], fuel: u64) -> Result<u64> {
        Ok(kernel.compiled.run(lanes, buffers, self.settings.get().fuel.map_or(fuel, |limit| limit.min(fuel)))?)
    }
}
