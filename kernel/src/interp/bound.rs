//! Programs that are compiled once and then run many times, on buffers of any length that the caller lends.

use super::code::{Address, Code};
use super::compile::{Options, compile};
use super::floats::{Concrete, Floats};
use super::machine::{MAX_LANES, Machine, Mask};
use super::{Stop, Undefined};
use crate::ir::{Kind, Length, Program, Scalar, Space, Type};
use crate::ops::Op;
use crate::ops::formulas::Slot;
use crate::set_bits;

/// The elements of a buffer, little-endian and with no padding.
pub enum Bound<'a> {
    ReadOnly(&'a [u8]),
    Writable(&'a mut [u8]),
}

impl Bound<'_> {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Bound::ReadOnly(bytes) => bytes,
            Bound::Writable(bytes) => bytes,
        }
    }

    pub fn reborrow(&mut self) -> Bound<'_> {
        match self {
            Bound::ReadOnly(bytes) => Bound::ReadOnly(bytes),
            Bound::Writable(bytes) => Bound::Writable(bytes),
        }
    }

    fn get(&self, scalar: Scalar, index: u64) -> Option<u64> {
        let field = self.bytes().chunks_exact(scalar.bits() as usize / 8).nth(index.try_into().ok()?)?;
        Some(field.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn set(&mut self, scalar: Scalar, index: u64, bits: u64) -> Option<()> {
        let Bound::Writable(bytes) = self else { return None };
        let field = bytes.chunks_exact_mut(scalar.bits() as usize / 8).nth(index.try_into().ok()?)?;
        field.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        Some(())
    }
}

/// A program whose globals are all storage arrays of numbers, with lengths that are set at run time.
///
/// It runs as a device would: races go unnoticed, an operation with no result gives some value, and an atomic
/// may combine any two numbers. Only an access outside a buffer stops it.
pub struct Compiled {
    program: Program,
    code: Code,
}

impl Compiled {
    pub fn new(program: Program) -> Result<Compiled, Stop> {
        let is_number = |ty: &Type| matches!(ty, Type::Scalar(scalar) if *scalar != Scalar::Bool);
        let mut fits = program.workgroup_size[1..] == [1, 1]
            && program.globals.iter().all(|global| {
                (global.space, global.length) == (Space::Storage, Length::Runtime)
                    && global.ty.member(0).is_some_and(|element| is_number(&element))
            });
        program.walk_exprs(&mut |expr| fits &= !matches!(expr.kind, Kind::Length(_)));
        if !fits {
            return Err(Stop::Limit("a compiled program is one-dimensional, and only indexes arrays of numbers"));
        }
        Ok(Compiled { code: compile(&program, Options { binds_buffers: true, ..Options::default() })?, program })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Runs exactly this many invocations, with a buffer for each global, and gives the fuel that they took.
    pub fn run(&self, invocations: u32, buffers: &mut [Bound], fuel: u64) -> Result<u64, Stop> {
        if buffers.len() != self.program.globals.len() {
            return Err(Stop::Limit("a compiled program needs one buffer for each global"));
        }
        let lanes = (invocations.min(self.program.workgroup_size[0]) as usize).min(MAX_LANES);
        let mut machine = Machine::<Concrete>::with_lanes(&self.program, &self.code, fuel, lanes);
        machine.bound = Some(buffers.iter_mut().map(Bound::reborrow).collect());
        machine.run_invocations(invocations)?;
        Ok(fuel - machine.fuel)
    }
}

impl<F: Floats> Machine<'_, F> {
    /// Calls `access` with each active lane's buffer and index. The first lane for which it fails ends the run.
    fn each_bound(
        &mut self,
        address: Address,
        active: Mask,
        mut access: impl FnMut(&mut Bound, u64, &mut [u64], usize) -> Option<()>,
    ) -> Result<(), Stop> {
        let indices = address.varying.map_or(0, |slot| self.range(slot).start);
        let buffer = self.bound.as_mut().and_then(|buffers| buffers.get_mut(address.offset as usize));
        let buffer = buffer.ok_or(Stop::Limit("a buffer is not bound"))?;
        let failed =
            set_bits(active).find(|&lane| access(buffer, self.bits[indices + lane], &mut self.bits, lane).is_none());
        let Some(lane) = failed else { return Ok(()) };
        self.fault(Undefined::OutOfBounds, 1 << lane);
        Err(Stop::Undefined(self.faults.clone()))
    }

    pub(super) fn load_bound(&mut self, to: Slot, address: Address, active: Mask) -> Result<(), Stop> {
        self.mark(to.index as usize, active, 0);
        let start = self.range(to).start;
        self.each_bound(address, active, |buffer, index, registers, lane| {
            buffer.get(to.scalar, index).map(|bits| registers[start + lane] = bits)
        })
    }

    pub(super) fn store_bound(&mut self, from: Slot, address: Address, active: Mask) -> Result<(), Stop> {
        let start = self.range(from).start;
        self.each_bound(address, active, |buffer, index, registers, lane| {
            buffer.set(from.scalar, index, registers[start + lane])
        })
    }

    pub(super) fn atomic_bound(
        &mut self,
        op: Op,
        [to, value]: [Slot; 2],
        at: Address,
        active: Mask,
    ) -> Result<(), Stop> {
        self.mark(to.index as usize, active, 0);
        let (results, operands) = (self.range(to).start, self.range(value).start);
        self.each_bound(at, active, |buffer, index, registers, lane| {
            let old = buffer.get(value.scalar, index)?;
            let new = super::step::combine(op, value.scalar, old, registers[operands + lane]);
            registers[results + lane] = old;
            buffer.set(value.scalar, index, new)
        })
    }
}
