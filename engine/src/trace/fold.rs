//! Constant folding.

use super::{Tracer, Value};
use crate::faults::Fault;
use crate::settings::Switch;
use crate::width::Width;
use diverge_kernel::{Class, Op, Scalar};
use smallvec::SmallVec;

impl Tracer {
    /// Something simpler that equals the operation once it is broadcast to the operation's width.
    pub(super) fn fold(&self, op: Op, scalar: Scalar, args: &[&Value]) -> Option<Value> {
        let read_as = |scalar: Scalar| match Scalar::new(Class::Unsigned, scalar.bits()) {
            Some(unsigned) if self.has_fault(Fault::FoldUnsigned) && scalar.is_signed() => unsigned,
            _ => scalar,
        };
        let literals: Option<SmallVec<_, 3>> =
            args.iter().map(|arg| Some((read_as(arg.scalar), arg.literal()?))).collect();
        if let Some(literals) = literals {
            return Some(self.literal(scalar, diverge_kernel::interp::fold(op, &literals, scalar)?, Width::ONE));
        }
        let is = |value: &Value, number: f64| value.literal().is_some_and(|bits| value.scalar.to_f64(bits) == number);
        // Adding zero changes the sign of a zero, and infinity times zero is not zero.
        let is_zero = |value: &Value| is(value, 0.0) && (!scalar.is_float() || self.has(Switch::FastMath));
        let is_full = |value: &Value| value.literal() == Some(scalar.mask());
        let one_sided = |x: &Value, other: &Value| match op {
            Op::Add | Op::Or | Op::Xor if is_zero(other) => Some(x.clone()),
            Op::Mul if is(other, 1.0) => Some(x.clone()),
            Op::And if is_full(other) => Some(x.clone()),
            Op::Mul | Op::And if is_zero(other) => Some(other.clone()),
            Op::Or if is_full(other) => Some(other.clone()),
            Op::And | Op::Or | Op::Min | Op::Max if x.id == other.id => Some(x.clone()),
            _ => None,
        };
        match (op, args) {
            (Op::Select, &[_, a, b]) if a.id == b.id => Some(a.clone()),
            (Op::Select, &[condition, a, b]) => Some(if condition.literal()? != 0 { a } else { b }.clone()),
            (Op::Sub | Op::Shl | Op::Shr, &[x, zero]) if is_zero(zero) => Some(x.clone()),
            (Op::Sub, &[zero, x]) if is_zero(zero) && self.has_fault(Fault::ZeroMinus) => Some(x.clone()),
            (Op::Div, &[x, one]) if is(one, 1.0) => Some(x.clone()),
            (Op::Sub | Op::Xor, &[a, b]) if a.id == b.id && scalar.is_integer() => Some(self.number(scalar, 0.0)),
            (_, &[a, b]) => one_sided(a, b).or_else(|| one_sided(b, a)),
            _ => None,
        }
    }
}
