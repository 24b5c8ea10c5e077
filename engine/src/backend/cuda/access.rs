//! Addresses, atomics and reductions.

use super::OUT_OF_BOUNDS;
use super::assembler::{Assembler, Register, WARP, ptx, typed};
use super::emit::{Emitter, unsupported};
use crate::error::Result;
use crate::trace::identity;
use diverge_kernel::Scalar::{U8, U32, U64};
use diverge_kernel::interp::code::{Address, Code, Instr, Region, Slot};
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashMap;

/// A thread's part of what is combined into the first element of a buffer.
pub(super) struct Accumulator {
    sum: Register,
    op: Op,
    scalar: Scalar,
    neutral: u64,
}

impl Emitter<'_> {
    fn constant_index(&self, address: Address) -> Option<u64> {
        self.constants.get(&address.varying?.index).copied()
    }

    /// Stops the thread if the index is outside the buffer, and gives the element's address.
    pub fn locate(&mut self, address: Address, scalar: Scalar) -> Result<Register> {
        let slot =
            address.varying.filter(|_| address.region == Region::Bound).ok_or_else(|| unsupported("local arrays"))?;
        let (buffer, index) = (address.offset as usize, self.get(slot));
        match self.constant_index(address) {
            None if index != self.lane => self.needs.is_open = true,
            known => self.needs.known.push((buffer, known)),
        }
        // A negative index becomes one that no array has.
        let (index, [start, length]) = (self.asm.convert(index, slot.scalar, U64), self.buffers[buffer]);
        self.stop_if(self.asm.binary(Op::Ge, U64, index, length), OUT_OF_BOUNDS);
        Ok(self.asm.element(scalar, start, index))
    }

    pub fn start_accumulators(&mut self, code: &Code, accumulated: &FxHashMap<u32, (Op, Scalar)>) -> Result<()> {
        for (instr, _) in &code.instrs {
            if let Instr::Atomic { address, .. } = *instr
                && let Some(&(op, scalar)) = accumulated.get(&address.offset)
                && self.constant_index(address) == Some(0)
            {
                let neutral = identity(op, scalar)?;
                let sum = self.asm.constant(scalar, neutral);
                self.accumulators.insert(address.offset, Accumulator { sum, op, scalar, neutral });
            }
        }
        Ok(())
    }

    pub fn atomic(&mut self, op: Op, from: Slot, address: Address) -> Result<Register> {
        identity(op, from.scalar)?;
        let (value, place) = (self.get(from), self.locate(address, from.scalar)?);
        match self.accumulators.get(&address.offset).filter(|_| self.constant_index(address) == Some(0)) {
            Some(&Accumulator { sum, .. }) => self.asm.assign(sum, self.asm.binary(op, from.scalar, sum, value)),
            None => return Ok(self.asm.atomic(op, from.scalar, place, value)),
        }
        Ok(value)
    }

    /// Each warp combines its parts, and makes one atomic of them. Every thread gets here, even one that failed.
    pub fn flush_accumulators(&self) {
        let asm = &self.asm;
        for (&buffer, &Accumulator { sum, op, scalar, neutral }) in &self.accumulators {
            let step = |sum, bit: u32| asm.binary(op, scalar, sum, asm.shuffle("bfly", sum, 1 << bit));
            let total = (0..WARP.ilog2()).fold(sum, step);
            // Whatever changed a part has passed the check of its index.
            let has_changed = asm.compute(
                Scalar::Bool,
                format_args!("setp.ne.{}", total.bits()),
                &[&total, &format_args!("{neutral:#x}")],
            );
            let is_first = asm.test(asm.special("%laneid"), Op::Eq, 0);
            asm.when(asm.binary(Op::And, Scalar::Bool, is_first, has_changed), || {
                asm.atomic(op, scalar, self.buffers[buffer as usize][0], total);
            });
        }
    }
}

impl Assembler {
    /// Gives the old value.
    fn atomic(&self, op: Op, scalar: Scalar, place: Register, value: Register) -> Register {
        let ty = match op {
            _ if scalar == U8 => return self.atomic_on_byte(op, place, value),
            Op::And | Op::Or | Op::Xor => value.bits().into(),
            Op::Add if scalar.is_integer() => format!("u{}", scalar.bits()),
            Op::Add => typed(scalar),
            Op::Min | Op::Max if scalar.is_integer() => typed(scalar),
            _ => return self.exchange(scalar, place, |old| self.binary(op, scalar, old, value)),
        };
        self.compute(scalar, format_args!("atom.global.{op}.{ty}"), &[&format_args!("[{place}]"), &value])
    }

    /// Changes a word by compare-and-swap, and gives its old value.
    fn exchange(&self, scalar: Scalar, place: Register, change: impl FnOnce(Register) -> Register) -> Register {
        let (old, again) = (self.load(scalar, place), self.label());
        self.place(again);
        let operands: [&dyn std::fmt::Display; 3] = [&format_args!("[{place}]"), &old, &change(old)];
        let found = self.compute(scalar, format_args!("atom.global.cas.{}", old.bits()), &operands);
        let has_lost = self.compute(Scalar::Bool, format_args!("setp.ne.{}", old.bits()), &[&found, &old]);
        self.assign(old, found);
        ptx!(self, "@{has_lost} bra {again}");
        old
    }

    /// PTX has no atomics on bytes, so this changes the word around one.
    fn atomic_on_byte(&self, op: Op, place: Register, value: Register) -> Register {
        let (apply, number) = (|op, a, b| self.binary(op, U32, a, b), |bits| self.constant(U32, bits));
        let shift = apply(Op::Mul, apply(Op::And, self.convert(place, U64, U32), number(3)), number(8));
        let byte_of = |word| apply(Op::And, apply(Op::Shr, word, shift), number(0xff));
        let change = |word| {
            let old = byte_of(word);
            apply(Op::Xor, word, apply(Op::Shl, apply(Op::Xor, old, apply(op, old, value)), shift))
        };
        byte_of(self.exchange(U32, self.binary(Op::And, U64, place, self.constant(U64, !3)), change))
    }
}
