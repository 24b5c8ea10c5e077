//! The kernels that are not traced: fills, prefix sums and compression. Each has a thread for every element.
//!
//! A prefix sum takes each warp's total, sums those in the same way, and adds them to each warp's own sums.

use super::assembler::{Assembler, ENTRY, Register, WARP};
use super::{BLOCK, gpu};
use crate::array::Scan;
use crate::element::size;
use crate::error::Result;
use crate::memory::{Buffer, Pool};
use crate::recipe::Derivation;
use diverge_cuda::{Kernel, Memory};
use diverge_kernel::Scalar::{Bool, U8, U32, U64};
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// The words of each are the length, the target, the source or the bits to fill with, and the warps' prefix sum.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Primitive {
    Fill,
    /// Writes each warp's sum.
    Totals {
        reverse: bool,
    },
    PrefixSum(Scan),
    Compress,
}

/// Bools are counted, and `f32` is summed as on the other back ends.
fn sum_of(scalar: Scalar) -> Scalar {
    match scalar {
        Bool => U32,
        Scalar::F32 => Scalar::F64,
        scalar => scalar,
    }
}

impl Primitive {
    fn launch(self, scalar: Scalar, words: [u64; 4]) -> Result<()> {
        type Loaded = FxHashMap<(Primitive, Scalar), Arc<Kernel>>;
        static LOADED: LazyLock<Mutex<Loaded>> = LazyLock::new(Mutex::default);
        let Some(blocks) = Some((words[0] as u32).div_ceil(BLOCK)).filter(|&blocks| blocks > 0) else { return Ok(()) };
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let kernel = match loaded.get(&(self, scalar)) {
            Some(kernel) => kernel.clone(),
            None => Arc::new(gpu()?.load_ptx(&self.ptx(scalar), ENTRY)?),
        };
        loaded.insert((self, scalar), kernel.clone());
        Ok(kernel.launch([blocks, 1, 1], [BLOCK, 1, 1], &words)?)
    }

    fn ptx(self, scalar: Scalar) -> String {
        let asm = Assembler::new(4);
        let (stored, sum) = (if scalar == Bool { U8 } else { scalar }, sum_of(scalar));
        let (thread, length, lane) = (asm.thread(), asm.short_word(0), asm.special("%laneid"));
        let (apply, number) = (|op, a, b| asm.binary(op, U32, a, b), |number: u32| asm.constant(U32, number.into()));
        let at = |word, scalar, index| asm.element(scalar, asm.word(word), asm.convert(index, U32, U64));
        let is_inside = apply(Op::Lt, thread, length);
        let position = match self {
            Primitive::Fill => {
                let bits = if size(scalar) == 8 { asm.word(2) } else { asm.short_word(2) };
                asm.when(is_inside, || asm.store(stored, at(1, stored, thread), bits));
                return asm.finish();
            }
            Primitive::Totals { reverse: true } | Primitive::PrefixSum(Scan { reverse: true, .. }) => {
                apply(Op::Sub, apply(Op::Sub, length, number(1)), thread)
            }
            _ => thread,
        };
        let value = asm.constant(sum, 0);
        asm.when(is_inside, || asm.assign(value, asm.convert(asm.load(stored, at(2, stored, position)), stored, sum)));
        let earlier = |sums: Register, distance| {
            asm.select(asm.test(lane, Op::Ge, distance), asm.shuffle("up", sums, distance), asm.constant(sum, 0))
        };
        let inclusive =
            (0..WARP.ilog2()).fold(value, |sums, bit| asm.binary(Op::Add, sum, sums, earlier(sums, 1 << bit)));
        let warp = apply(Op::Shr, thread, number(WARP.ilog2()));
        if let Primitive::Totals { .. } = self {
            let has_elements = apply(Op::Lt, apply(Op::Sub, thread, lane), length);
            let writes = asm.binary(Op::And, Bool, has_elements, asm.test(lane, Op::Eq, WARP - 1));
            asm.when(writes, || asm.store(sum, at(1, sum, warp), inclusive));
            return asm.finish();
        }
        let is_inclusive = matches!(self, Primitive::PrefixSum(Scan { exclusive: false, .. }));
        let result = if is_inclusive { inclusive } else { earlier(inclusive, 1) };
        asm.when(is_inside, || {
            asm.when(asm.test(warp, Op::Gt, 0), || {
                let carry = asm.load(sum, at(3, sum, apply(Op::Sub, warp, number(1))));
                asm.assign(result, asm.binary(Op::Add, sum, carry, result));
            });
            if self == Primitive::Compress {
                asm.when(asm.test(value, Op::Ne, 0), || asm.store(U32, at(1, U32, result), thread));
            } else {
                asm.store(scalar, at(1, scalar, position), asm.convert(result, sum, scalar));
            }
        });
        asm.finish()
    }

    fn run(self, source: &Buffer, carries: Option<&Buffer>, target: &Buffer) -> Result<()> {
        let carries = carries.map_or(Ok(0), |carries| carries.on_device(false).map(Memory::address))?;
        let words = [source.len as u64, target.on_device(true)?.address(), source.on_device(false)?.address(), carries];
        self.launch(source.scalar, words)
    }
}

pub(crate) fn fill(memory: &Memory, scalar: Scalar, len: usize, bits: u64) -> Result<()> {
    let word = [U8, U32, U64][size(scalar) / 4];
    Primitive::Fill.launch(word, [len as u64, memory.address(), bits, 0])
}

/// For each warp of `source`, the sum of its elements and all before them.
fn carries(pool: &Rc<Pool>, source: &Buffer, reverse: bool) -> Result<Buffer> {
    let totals = pool.allocate(sum_of(source.scalar), source.len.div_ceil(WARP as usize), None)?;
    Primitive::Totals { reverse }.run(source, None, &totals)?;
    if totals.len <= 1 { Ok(totals) } else { derive(pool, Derivation::PrefixSum(Scan::default()), &totals) }
}

pub(crate) fn derive(pool: &Rc<Pool>, derivation: Derivation, source: &Buffer) -> Result<Buffer> {
    let alike = || pool.allocate(source.scalar, source.len, None);
    match derivation {
        Derivation::Copy => {
            let copy = alike()?;
            copy.on_device(true)?.copy_from(source.on_device(false)?, source.size())?;
            Ok(copy)
        }
        Derivation::PrefixSum(scan) => {
            let carries = (source.len > WARP as usize).then(|| carries(pool, source, scan.reverse)).transpose()?;
            let sums = alike()?;
            Primitive::PrefixSum(scan).run(source, carries.as_ref(), &sums).map(|()| sums)
        }
        Derivation::Compress => {
            let (carries, mut count) = (carries(pool, source, false)?, [0; 4]);
            if let Some(last) = carries.size().checked_sub(count.len()) {
                carries.on_device(false)?.download(last, &mut count)?;
            }
            let positions = pool.allocate(U32, u32::from_le_bytes(count) as usize, None)?;
            Primitive::Compress.run(source, Some(&carries), &positions).map(|()| positions)
        }
    }
}
