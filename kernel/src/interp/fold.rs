//! One operation on constants, computed as [`execute`](super::execute) would.

use super::floats::{Concrete, Floats};
use crate::ir::Scalar;
use crate::ops::formulas::{Emit, Slot};
use crate::ops::integer::Int;
use crate::ops::{Meaning, Op};
use smallvec::SmallVec;

/// The bits that a component-wise operation gives as a `result`, or `None` if it has no value for these operands.
pub fn fold(op: Op, operands: &[(Scalar, u64)], result: Scalar) -> Option<u64> {
    let &(first, bits) = operands.first()?;
    match op {
        Op::Bitcast => Some(bits),
        Op::Convert if first.is_integer() && result.is_integer() => Some(first.to_integer(bits) as u64 & result.mask()),
        Op::Convert => Concrete::convert(first, result, (bits, ())).ok().map(|(bits, ())| bits),
        _ => {
            let mut constants = Constants::default();
            let slots: SmallVec<Slot, 4> =
                operands.iter().map(|&(scalar, bits)| constants.hold(scalar, Some(bits))).collect();
            let slot = constants.op(op, &slots);
            constants.get(slot)
        }
    }
}

#[derive(Default)]
struct Constants(SmallVec<Option<u64>, 8>);

impl Constants {
    fn hold(&mut self, scalar: Scalar, bits: Option<u64>) -> Slot {
        self.0.push(bits);
        Slot { index: self.0.len() as u32 - 1, scalar }
    }

    fn get(&self, slot: Slot) -> Option<u64> {
        self.0[slot.index as usize]
    }

    fn primitive(&self, meaning: Meaning, args: &[Slot]) -> Option<u64> {
        let [a, b, c, d] = std::array::from_fn(|position| self.get(args[position.min(args.len() - 1)]));
        let (scalar, mut result) = (args[0].scalar, [0]);
        let [x, y] = [a?, b?].map(|bits| scalar.to_f64(bits));
        match meaning {
            Meaning::Bits(kernel) => {
                let failed = kernel(Int { scalar, portable: false }, &[&[a?], &[b?], &[c?], &[d?]], &mut result);
                (failed == 0).then_some(result[0])
            }
            Meaning::Real(exact, _) => Some(scalar.encode(exact(x, y))),
            Meaning::Order(holds) => Some(holds(x.partial_cmp(&y)).into()),
            _ => None,
        }
    }
}

impl Emit for Constants {
    fn op(&mut self, op: Op, args: &[Slot]) -> Slot {
        if let (Op::Select, &[condition, then, otherwise]) = (op, args) {
            let bits = self.get(condition).and_then(|holds| self.get(if holds != 0 { then } else { otherwise }));
            return self.hold(then.scalar, bits);
        }
        let scalar = if let crate::ops::Shape::Test(_) = op.shape() { Scalar::Bool } else { args[0].scalar };
        match op.form(args[0].scalar.class()) {
            Some((_, Meaning::Formula(formula))) => formula(self, args),
            form => self.hold(scalar, form.and_then(|(_, meaning)| self.primitive(meaning, args))),
        }
    }

    fn number(&mut self, like: Slot, number: f64) -> Slot {
        self.hold(like.scalar, Some(like.scalar.encode(number)))
    }

    fn require(&mut self, condition: Slot, result: Slot) -> Slot {
        self.hold(result.scalar, self.get(result).filter(|_| self.get(condition) == Some(1)))
    }
}
