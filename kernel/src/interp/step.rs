//! What each instruction does.

use super::code::{Address, Instr, Region};
use super::floats::Floats;
use super::machine::{MAX_LANES, Machine, Mask};
use super::memory::Moment;
use super::{Stop, Undefined};
use crate::ir::{Leaves, Scalar, Subgroup};
use crate::ops::formulas::Slot;
use crate::ops::integer::{Int, Kernel};
use crate::ops::{Meaning, Op};
use crate::set_bits;

/// Combines two numbers as an atomic or a subgroup reduction does.
pub(super) fn combine(op: Op, scalar: Scalar, a: u64, b: u64) -> u64 {
    let kernel = match op.form(scalar.class()) {
        Some((_, Meaning::Bits(kernel))) => kernel,
        Some((_, Meaning::Real(exact, _))) => return scalar.encode(exact(scalar.to_f64(a), scalar.to_f64(b))),
        _ => unreachable!("{op} is checked to take {scalar}"),
    };
    let mut result = [0];
    kernel(Int { scalar, portable: false }, &[&[a], &[b], &[b], &[b]], &mut result);
    result[0]
}

impl<F: Floats> Machine<'_, F> {
    pub fn step(&mut self, instr: &Instr, position: usize, active: Mask) -> Result<(), Stop> {
        let integer = |bits| (bits, F::Slack::default());
        match *instr {
            Instr::Bits { op, kernel, absorbing, to, args, .. } => {
                if self.overflows.is_some() && to.scalar.is_signed() {
                    self.note_overflow(op, args, active);
                }
                self.bits_op(kernel, absorbing, to, args, active)
            }
            Instr::Real { exact, bound, to, args, .. } => {
                self.map(to, args, active, |args| F::apply(to.scalar, exact, bound, args))
            }
            Instr::Order { holds, to, args, .. } => {
                self.map(to, args, active, |cells| Ok(integer(holds(F::compare(args[0].scalar, cells)?).into())));
            }
            Instr::Convert { to, from } if from.scalar.is_integer() && to.scalar.is_integer() => {
                self.map(to, [from], active, |[cell]| {
                    Ok(integer(from.scalar.to_integer(cell.0) as u64 & to.scalar.mask()))
                });
            }
            Instr::Convert { to, from } => {
                self.map(to, [from], active, |[cell]| F::convert(from.scalar, to.scalar, cell))
            }
            Instr::Bitcast { to, from } if to.scalar.is_float() => {
                self.map(to, [from], active, |[cell]| F::decode(to.scalar, cell.0))
            }
            Instr::Bitcast { to, from } => {
                self.map(to, [from], active, |[cell]| F::encode(from.scalar, cell).map(integer))
            }
            Instr::Select { to, condition, args } => {
                let unchosen = self.lanes_with(condition, 0);
                self.copy(to, args[0], active & !unchosen);
                self.copy(to, args[1], active & unchosen);
                self.undefined[to.index as usize] |= self.undefined_in(condition) & active;
            }
            Instr::Copy { to, from } => self.copy(to, from, active),
            Instr::Undefine(slot) => self.undefined[slot.index as usize] |= active,
            Instr::Require { condition, result } => {
                let failed = self.lanes_with(condition, 0) & !self.undefined_in(condition) & active;
                self.undefined[result.index as usize] |= self.no_result(Undefined::Operand, failed);
            }
            Instr::Offset { to, base, index, stride, length } => self.offset(to, base, index, stride, length, active),
            Instr::Load { to, address } if address.region == Region::Bound => self.load_bound(to, address, active)?,
            Instr::Store { from, address } if address.region == Region::Bound => {
                self.store_bound(from, address, active)?
            }
            Instr::Atomic { op, to, value, address } if address.region == Region::Bound => {
                self.atomic_bound(op, [to, value], address, active)?
            }
            Instr::Load { to, address } => self.load(to, address, active),
            Instr::Store { from, address } => self.store(from, address, active),
            Instr::Atomic { op, to, value, address } => self.atomic(op, to, value, address, active),
            Instr::Subgroup { op, to, from } => self.subgroup(op, to, from, active),
            Instr::Barrier { storage } => {
                self.fault(Undefined::DivergentBarrier, self.launched & !active);
                self.epochs = [self.epochs[0] + 1, self.epochs[1] + u32::from(storage)];
            }
            Instr::Call(function) => self.call(function, active)?,
            Instr::Observe(slot) => self.observe(slot, position, active.trailing_zeros() as usize),
        }
        Ok(())
    }

    fn write_bits(&mut self, to: Slot, results: &[u64], active: Mask) {
        let range = self.range(to);
        if active == self.launched {
            self.bits[range].copy_from_slice(results);
        } else {
            let register = &mut self.bits[range];
            set_bits(active).for_each(|lane| register[lane] = results[lane]);
        }
    }

    fn bits_op(&mut self, kernel: Kernel, absorbing: bool, to: Slot, args: [Slot; 4], active: Mask) {
        let int = Int { scalar: args[0].scalar, portable: F::JUDGES };
        let results = &mut [0; MAX_LANES][..self.lanes];
        let failed = kernel(int, &args.map(|arg| &self.bits[self.range(arg)]), results);
        let mut undefined = self.undefined_operands(&args, active);
        if absorbing && undefined != 0 {
            // Both operations are monotonic, so the two extremes decide whether an undefined operand matters.
            let extreme = |lane: usize, fill: u64| {
                let known = |arg: Slot| {
                    if self.undefined_in(arg) >> lane & 1 == 1 { fill } else { self.get(arg.index as usize, lane).0 }
                };
                let mut result = [0];
                kernel(int, &[&[known(args[0])], &[known(args[1])], &[0], &[0]], &mut result);
                result[0]
            };
            for lane in set_bits(undefined).filter(|&lane| extreme(lane, 0) == extreme(lane, u64::MAX)) {
                results[lane] = extreme(lane, 0);
                undefined &= !(1 << lane);
            }
        }
        undefined |= self.no_result(Undefined::Operand, failed & active & !undefined);
        self.write_bits(to, results, active);
        self.mark(to.index as usize, active, undefined);
    }

    fn note_overflow(&mut self, op: Op, args: [Slot; 4], active: Mask) {
        let scalar = args[0].scalar;
        let overflows = |lane: usize| {
            let [a, b] = [args[0], args[1]].map(|arg| arg.scalar.to_integer(self.get(arg.index as usize, lane).0));
            let exact = match op {
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::Neg => -a,
                Op::Abs => a.abs(),
                Op::Shl if a < 0 => return true,
                Op::Shl => a << (b & 63),
                _ => return false,
            };
            scalar.to_integer(exact as u64 & scalar.mask()) != exact
        };
        if set_bits(active).any(overflows) {
            self.overflows.get_or_insert_default().insert(self.site);
        }
    }

    fn copy(&mut self, to: Slot, from: Slot, active: Mask) {
        let (source, target) = (self.range(from), self.range(to).start);
        if active == self.launched {
            self.bits.copy_within(source.clone(), target);
            if to.scalar.is_float() {
                self.slack.copy_within(source, target);
            }
        } else if to.scalar.is_float() {
            set_bits(active).for_each(|lane| self.set(to.index as usize, lane, self.get(from.index as usize, lane)));
        } else {
            set_bits(active).for_each(|lane| self.bits[target + lane] = self.bits[source.start + lane]);
        }
        self.mark(to.index as usize, active, self.undefined_in(from));
    }

    fn offset(&mut self, to: Slot, base: Slot, index: Slot, stride: u32, length: u32, active: Mask) {
        let results = &mut [0; MAX_LANES][..self.lanes];
        let (bases, indices) = (&self.bits[self.range(base)], &self.bits[self.range(index)]);
        let mut outside = 0;
        for lane in set_bits(active) {
            // SPIR-V reads every index as signed.
            let mut index = index.scalar.sign_extend(indices[lane]) as u64;
            if index >= length.into() {
                outside |= 1 << lane;
                index = indices[lane] % u64::from(length);
            }
            results[lane] = bases[lane].wrapping_add(index * u64::from(stride));
        }
        let undefined = self.undefined_in(base) | self.undefined_in(index);
        let undefined = undefined | self.no_result(Undefined::OutOfBounds, outside & !undefined);
        self.write_bits(to, results, active);
        self.mark(to.index as usize, active, undefined);
    }

    /// The lanes of `active` on which an address is defined. Loads elsewhere may be speculative; nothing else is.
    fn addressed(&mut self, address: Address, active: Mask, is_load: bool) -> Mask {
        let undefined = address.varying.map_or(0, |slot| self.undefined_in(slot)) & active;
        if F::JUDGES || !is_load {
            self.fault(Undefined::UndefinedAddress, undefined);
        }
        active & !undefined
    }

    fn locate(&self, address: Address, lane: usize) -> usize {
        address.offset as usize
            + address.varying.map_or(0, |slot| self.bits[slot.index as usize * self.lanes + lane] as usize)
    }

    fn moment(&self, cell: usize, lane: usize) -> Moment {
        let epoch = self.epochs[usize::from(self.cells[cell].is_in_buffer)];
        Moment { invocation: self.first_invocation + lane as u32, workgroup: self.workgroup, epoch }
    }

    fn load(&mut self, to: Slot, address: Address, active: Mask) {
        let addressed = self.addressed(address, active, true);
        let (mut undefined, mut raced) = (!addressed, 0);
        for lane in set_bits(addressed) {
            let at = self.locate(address, lane);
            let value = if address.region == Region::Registers {
                (self.undefined[at] >> lane & 1 == 0).then(|| self.get(at, lane))
            } else {
                if address.region == Region::Shared {
                    let now = self.moment(at, lane);
                    raced |= Mask::from(self.cells[at].note_read(now)) << lane;
                }
                self.cells[at].value
            };
            match value {
                Some(cell) => self.set(to.index as usize, lane, cell),
                None => undefined |= 1 << lane,
            }
        }
        undefined |= self.no_result(Undefined::Race, raced);
        self.mark(to.index as usize, active, undefined);
    }

    /// Writes a shared cell. After a race, nobody knows what it holds.
    fn write_cell(&mut self, at: usize, lane: usize, value: Option<(u64, F::Slack)>, atomic: Option<Op>) {
        let now = self.moment(at, lane);
        let raced = Mask::from(self.cells[at].note_write(now, atomic)) << lane;
        self.cells[at].value = if self.no_result(Undefined::Race, raced) == 0 { value } else { None };
    }

    fn store(&mut self, from: Slot, address: Address, active: Mask) {
        let undefined = self.undefined_in(from);
        for lane in set_bits(self.addressed(address, active, false)) {
            let (at, cell) = (self.locate(address, lane), self.get(from.index as usize, lane));
            if address.region == Region::Registers {
                self.set(at, lane, cell);
                self.mark(at, 1 << lane, undefined);
            } else {
                self.write_cell(at, lane, (undefined >> lane & 1 == 0).then_some(cell), None);
            }
        }
    }

    fn atomic(&mut self, op: Op, to: Slot, value: Slot, address: Address, active: Mask) {
        // What an atomic returns depends on the order of the invocations, so the judge lets nothing use it.
        let mut undefined = if F::JUDGES { Mask::MAX } else { 0 };
        for lane in set_bits(self.addressed(address, active, false)) {
            let at = self.locate(address, lane);
            let (old, operand) = (self.cells[at].value, self.get(value.index as usize, lane).0);
            let new = old.map(|(bits, slack)| (combine(op, value.scalar, bits, operand), slack));
            self.write_cell(at, lane, new.filter(|_| self.undefined_in(value) >> lane & 1 == 0), Some(op));
            self.set(to.index as usize, lane, old.unwrap_or_default());
            undefined |= Mask::from(old.is_none()) << lane;
        }
        self.mark(to.index as usize, active, undefined);
    }

    /// The active lanes stand in for one subgroup.
    fn subgroup(&mut self, op: Subgroup, to: Slot, from: Slot, active: Mask) {
        let first_lane = active.trailing_zeros() as usize;
        let (first, slack) = self.get(from.index as usize, first_lane);
        let is_uniform = active & !self.lanes_with(from, first) == 0;
        let result = match op {
            Subgroup::Reduce(op) => {
                let values = set_bits(active).skip(1).map(|lane| self.get(from.index as usize, lane).0);
                values.fold(first, |sum, next| combine(op, from.scalar, sum, next))
            }
            Subgroup::First => first,
            Subgroup::AllEqual => is_uniform.into(),
            Subgroup::Elect => 0,
        };
        let ignores_size =
            !matches!(op, Subgroup::Elect | Subgroup::Reduce(Op::Add | Op::Xor)) && !from.scalar.is_float();
        if F::JUDGES && !(ignores_size && is_uniform) {
            self.fault(Undefined::SubgroupSize, active);
        }
        for lane in set_bits(active) {
            self.set(to.index as usize, lane, (result | u64::from(op == Subgroup::Elect && lane == first_lane), slack));
        }
        self.mark(to.index as usize, active, if self.undefined_in(from) & active == 0 { 0 } else { active });
    }

    fn observe(&mut self, slot: Slot, position: usize, lane: usize) {
        let cell = self.get(slot.index as usize, lane);
        let bits = match slot.scalar {
            _ if self.undefined_in(slot) >> lane & 1 == 1 => 0,
            scalar if scalar.is_float() => scalar.encode(F::number(scalar, cell)),
            _ => cell.0,
        };
        let (first, leaves) = self.observed.entry(self.site).or_insert((position, Leaves::new()));
        if position == *first + leaves.len() {
            leaves.push(bits);
        }
    }
}
