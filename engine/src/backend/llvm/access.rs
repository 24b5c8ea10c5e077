//! Loads, stores and atomics. Those that stream, gather or reduce are compiled; the rest call the runtime.

use super::emit::{Emitter, unsupported};
use super::runtime::{self, Access, BYTES_WORD, Status, WORDS, WRITABLE_BYTES_WORD};
use super::simd::{Opcode, Simd, Value, unsigned};
use crate::element::size;
use crate::error::Result;
use crate::trace::identity;
use diverge_kernel::interp::code::{Address, Region, Slot};
use diverge_kernel::{Op, Scalar};
use inkwell::IntPredicate;
use inkwell::values::PointerValue;
use rustc_hash::FxHashMap;

/// The buffers of a shader. Each of their cells has eight bytes, whatever its type.
pub(super) const SHARED: u32 = 0;
pub(super) const FRAME: u32 = 1;
/// The offset that an index outside its array gives.
const OUTSIDE: u64 = 1 << 31;
const LINE_BYTES: u64 = 64;
/// How far ahead a stream is fetched. The processor's own prefetcher stops at the end of each page.
const PREFETCHED_BYTES: u64 = 2048;

pub(super) struct Memory<'c> {
    /// Where indices and values are handed to the runtime.
    scratch: [PointerValue<'c>; 2],
    ramp: Option<Ramp<'c>>,
    /// What the prologue has loaded: by buffer, and by the word of its description.
    words: FxHashMap<(u32, u32), Value<'c>>,
    accumulators: Vec<Accumulator<'c>>,
}

/// The register whose lanes count up by one.
#[derive(Clone, Copy)]
struct Ramp<'c> {
    register: u32,
    first: Value<'c>,
    /// A single bool: whether every lane has an invocation.
    is_full: Value<'c>,
}

/// Each lane's part of what is combined into one element.
struct Accumulator<'c> {
    place: PointerValue<'c>,
    buffer: u32,
    index: u64,
    op: Op,
    scalar: Scalar,
}

impl<'c> Memory<'c> {
    pub fn new(simd: &Simd<'_, 'c>) -> Self {
        let scratch = [Scalar::U32, Scalar::U64].map(|scalar| simd.place(simd.vector(scalar)));
        Memory { scratch, ramp: None, words: FxHashMap::default(), accumulators: Vec::new() }
    }

    pub fn set_ramp(&mut self, slot: Slot, first: Value<'c>, is_full: Value<'c>) {
        self.ramp = Some(Ramp { register: slot.index, first, is_full });
    }
}

/// Memory has no bools.
fn in_memory(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::U8 } else { scalar }
}

impl<'c> Simd<'_, 'c> {
    fn description(&self, buffer: u32, word: u32) -> PointerValue<'c> {
        let position = self.single(Scalar::U32, (buffer * WORDS + word).into());
        self.offset(Scalar::U64, self.argument(0).into_pointer_value(), position).into_pointer_value()
    }

    fn element_at(&self, scalar: Scalar, start: PointerValue<'c>, index: Value<'c>) -> PointerValue<'c> {
        self.offset(scalar, start, self.cast(Opcode::ZExt, index, self.element(Scalar::U64))).into_pointer_value()
    }
}

impl<'c> Emitter<'_, 'c> {
    fn word(&mut self, buffer: u32, word: u32) -> Value<'c> {
        let ty = if word == 0 { self.simd.pointer() } else { self.simd.element(Scalar::U64) };
        let load = || self.simd.once(|simd| simd.load(ty, simd.description(buffer, word)));
        *self.memory.words.entry((buffer, word)).or_insert_with(load)
    }

    fn start(&mut self, buffer: u32) -> PointerValue<'c> {
        self.word(buffer, 0).into_pointer_value()
    }

    /// The elements that may be read or written, as a single `u32` that is not negative.
    fn length(&mut self, buffer: u32, word: u32, scalar: Scalar) -> Value<'c> {
        let bytes = self.word(buffer, word);
        self.simd.once(|simd| {
            let length = simd.binary(Opcode::UDiv, bytes, simd.single(Scalar::U64, size(scalar) as u64));
            let length = simd.intrinsic("llvm.umin", &[length, simd.single(Scalar::U64, OUTSIDE - 1)]);
            simd.cast(Opcode::Trunc, length, simd.element(Scalar::U32))
        })
    }

    fn frame_place(&mut self, slot: Slot) -> PointerValue<'c> {
        let (start, simd) = (self.start(FRAME), &self.simd);
        simd.element_at(Scalar::U64, start, simd.single(Scalar::U32, (slot.index * simd.lanes).into()))
    }

    pub fn load_frame(&mut self, slot: Slot) -> Value<'c> {
        let (place, stored) = (self.frame_place(slot), in_memory(slot.scalar));
        self.simd.convert(self.simd.load_packed(stored, place), stored, slot.scalar)
    }

    pub fn store_frame(&mut self, slot: Slot, value: Value<'c>) {
        let place = self.frame_place(slot);
        self.simd.store_packed(place, self.simd.convert(value, slot.scalar, in_memory(slot.scalar)));
    }

    pub fn offset(&mut self, base: Slot, index: Slot, stride: u32, length: u32) -> Value<'c> {
        let (base, position, simd) = (self.get(base), self.get(index), &self.simd);
        let constant = |bits: u64| simd.constant(Scalar::U32, bits);
        let position = simd.narrow_index(position, index.scalar);
        let offset = simd.binary(Opcode::Add, base, simd.binary(Opcode::Mul, position, constant(stride.into())));
        simd.select(simd.compare(IntPredicate::ULT, position, constant(length.into())), offset, constant(OUTSIDE))
    }

    /// The buffer of an address, and each lane's index in it when it is seen as an array of `scalar`.
    fn locate(&mut self, address: Address, scalar: Scalar) -> (u32, Value<'c>) {
        let varying = address.varying.map(|slot| (self.get(slot), slot.scalar));
        let simd = &self.simd;
        let constant = |bits: u64| simd.constant(Scalar::U32, bits);
        let varying = varying.map_or(constant(0), |(index, scalar)| simd.narrow_index(index, scalar));
        if address.region == Region::Bound {
            return (address.offset, varying);
        }
        let cell = simd.binary(Opcode::Add, varying, constant(address.offset.into()));
        let is_frame = address.region == Region::Registers;
        let per_cell = 8 / size(scalar) as u64 * if is_frame { simd.lanes.into() } else { 1 };
        let index = simd.binary(Opcode::Mul, cell, constant(per_cell));
        let index = if is_frame { simd.binary(Opcode::Add, index, simd.positions()) } else { index };
        let is_outside = simd.compare(IntPredicate::SLT, varying, constant(0));
        (if is_frame { FRAME } else { SHARED }, simd.select(is_outside, constant(u32::MAX.into()), index))
    }

    /// Has the runtime make an access, and gives what it read.
    fn call(&self, access: Access, (buffer, index): (u32, Value<'c>), value: Value<'c>, how: Call<'c>) -> Value<'c> {
        let (simd, [indices, values]) = (&self.simd, self.memory.scratch);
        simd.store(indices, index);
        simd.store(values, value);
        let args = [simd.description(buffer, 0).into(), simd.bits(how.mask), indices.into(), values.into()];
        if let Some(outside) = simd.call_host(access as usize, &args, true, how.is_rare).filter(|_| how.is_checked) {
            simd.fail_if(simd.compare(IntPredicate::NE, outside, simd.single(Scalar::U64, 0)), Status::OutOfBounds);
        }
        simd.load(value.get_type(), values)
    }

    fn usual_call(&self) -> Call<'c> {
        Call { mask: self.mask, is_rare: false, is_checked: true }
    }

    /// If the lanes access one element each in a row: a single bool for whether all do and all may, and the address.
    fn streaming(&mut self, address: Address, word: u32, scalar: Scalar) -> Option<(Value<'c>, PointerValue<'c>)> {
        let ramp = self
            .memory
            .ramp
            .filter(|ramp| self.is_convergent && address.varying.is_some_and(|slot| slot.index == ramp.register))?;
        let (start, length) = (self.start(address.offset), self.length(address.offset, word, scalar));
        let simd = &self.simd;
        let is_whole = if self.plan.is_bulk {
            simd.fail_if(simd.compare(IntPredicate::UGT, simd.argument(3), length), Status::OutOfBounds);
            simd.single(Scalar::Bool, 1)
        } else {
            simd.binary(Opcode::And, ramp.is_full, simd.compare(IntPredicate::ULE, simd.argument(3), length))
        };
        Some((is_whole, simd.element_at(scalar, start, ramp.first)))
    }

    fn constant_index(&self, address: Address) -> Option<u64> {
        self.constants.get(&address.varying.filter(|_| address.region == Region::Bound)?.index).copied()
    }

    pub fn load(&mut self, scalar: Scalar, address: Address) -> Value<'c> {
        let stored = in_memory(scalar);
        let (located, zeros, [load, _]) =
            (self.locate(address, stored), self.simd.constant(stored, 0), runtime::moves(stored));
        if address.region != Region::Bound {
            // A compiler may load from an address that it then does not use.
            let value = self.call(load, located, zeros, Call { is_checked: false, ..self.usual_call() });
            return self.simd.convert(value, stored, scalar);
        }
        if let Some((is_whole, place)) = self.streaming(address, BYTES_WORD, scalar) {
            let by_lane = || self.call(load, located, zeros, Call { is_rare: true, ..self.usual_call() });
            for line in (0..u64::from(self.simd.lanes) * size(scalar) as u64).step_by(LINE_BYTES as usize) {
                self.simd.prefetch(place, PREFETCHED_BYTES + line);
            }
            return self.simd.either(is_whole, || self.simd.load_packed(scalar, place), by_lane);
        }
        let (start, length) = (self.start(address.offset), self.length(address.offset, BYTES_WORD, scalar));
        let (simd, index) = (&self.simd, located.1);
        if self.constant_index(address) == Some(0) {
            let is_empty = simd.compare(IntPredicate::EQ, length, simd.single(Scalar::U32, 0));
            simd.fail_if(
                if self.is_convergent { is_empty } else { simd.binary(Opcode::And, is_empty, simd.any(self.mask)) },
                Status::OutOfBounds,
            );
            return simd.splat(scalar, simd.load(simd.element(scalar), start));
        }
        let is_inside = simd.compare(IntPredicate::ULT, index, simd.splat(Scalar::U32, length));
        simd.fail_if(simd.any(simd.and_not(self.mask, is_inside)), Status::OutOfBounds);
        // With every lane reading something, the loads need no branches.
        let index = simd.select(is_inside, index, simd.constant(Scalar::U32, 0));
        let places = simd.offset(scalar, start, simd.convert(index, Scalar::U32, Scalar::U64));
        simd.overloaded(
            "llvm.masked.gather",
            &[zeros.get_type(), places.get_type()],
            &[places, simd.narrow(simd.constant(Scalar::Bool, 1)).into(), zeros],
        )
    }

    pub fn store(&mut self, from: Slot, address: Address) {
        let (value, stored) = (self.get(from), in_memory(from.scalar));
        let value = self.simd.convert(value, from.scalar, stored);
        let (located, [_, store]) = (self.locate(address, stored), runtime::moves(stored));
        let Some((is_whole, place)) = self.streaming(address, WRITABLE_BYTES_WORD, stored) else {
            self.call(store, located, value, self.usual_call());
            return;
        };
        let at_once = || {
            // A buffer starts at a line, and a vector at a multiple of its lanes.
            let alignment = (LINE_BYTES as u32).min(self.simd.lanes * size(stored) as u32);
            match self.plan.is_bulk {
                true => self.simd.store_uncached(place, value, alignment),
                false => self.simd.store_packed(place, value),
            }
            value
        };
        self.simd.either(is_whole, at_once, || {
            self.call(store, located, value, Call { is_rare: true, ..self.usual_call() })
        });
    }

    pub fn atomic(&mut self, op: Op, from: Slot, address: Address) -> Result<Value<'c>> {
        let (value, scalar, buffer) = (self.get(from), from.scalar, address.offset);
        let access = atomic_access(op, scalar)?;
        let Some(index) = self.constant_index(address).filter(|_| self.plan.accumulated.contains_key(&buffer)) else {
            let located = self.locate(address, scalar);
            return Ok(self.call(access, located, value, self.usual_call()));
        };
        let (simd, neutral) = (&self.simd, self.simd.constant(scalar, identity(op, scalar)?));
        let place = simd.variable(neutral);
        let sum = simd.combine(op, scalar, simd.load(value.get_type(), place), simd.select(self.mask, value, neutral));
        simd.store(place, sum.ok_or_else(|| unsupported(op))?);
        self.memory.accumulators.push(Accumulator { place, buffer, index, op, scalar });
        Ok(neutral)
    }

    pub fn flush_accumulators(&self) -> Result<()> {
        let simd = &self.simd;
        for &Accumulator { place, buffer, index, op, scalar } in &self.memory.accumulators {
            let (sums, word) = (simd.load(simd.vector(scalar), place), unsigned(scalar));
            let mask = simd.compare(
                IntPredicate::NE,
                simd.reinterpret(sums, word),
                simd.constant(word, identity(op, scalar)?),
            );
            let located = (buffer, simd.constant(Scalar::U32, index.min(u32::MAX.into())));
            self.call(atomic_access(op, scalar)?, located, sums, Call { mask, ..self.usual_call() });
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Call<'c> {
    mask: Value<'c>,
    is_rare: bool,
    /// Whether an index outside the buffer ends the run.
    is_checked: bool,
}

pub(super) fn atomic_access(op: Op, scalar: Scalar) -> Result<Access> {
    runtime::atomic(op, scalar).ok_or_else(|| unsupported(format_args!("an atomic `{op}` on {scalar}")))
}
