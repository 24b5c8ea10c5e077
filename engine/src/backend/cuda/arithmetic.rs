//! Lane-wise operations. None of them traps.

use super::assembler::{Assembler, Register, typed};
use crate::backend::math;
use diverge_kernel::{Op, Scalar};

impl Assembler {
    /// An operation on one or two operands of type `scalar`. A float's result is rounded once.
    pub fn operation(&self, op: Op, scalar: Scalar, a: Register, b: Register) -> Option<Register> {
        match (op, scalar) {
            (_, Scalar::Bool) => self.logical(op, a, b),
            (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, _) => {
                let unordered = if op == Op::Ne && scalar.is_float() { "u" } else { "" };
                Some(self.compute(Scalar::Bool, format_args!("setp.{op}{unordered}.{}", typed(scalar)), &[&a, &b]))
            }
            (Op::Min | Op::Max, _) => Some(self.compute(scalar, format_args!("{op}.{}", typed(scalar)), &[&a, &b])),
            (Op::Neg | Op::Abs, _) => Some(self.compute(scalar, format_args!("{op}.{}", typed(scalar)), &[&a])),
            _ if scalar.is_float() => self.real(op, scalar, a, b),
            _ => self.integer(op, scalar, a, b),
        }
    }

    /// For the operations that every number of this class has.
    pub fn binary(&self, op: Op, scalar: Scalar, a: Register, b: Register) -> Register {
        self.operation(op, scalar, a, b).expect("the type has this operation")
    }

    fn logical(&self, op: Op, a: Register, b: Register) -> Option<Register> {
        Some(match op {
            Op::And | Op::Or | Op::Xor => self.compute(Scalar::Bool, format_args!("{op}.pred"), &[&a, &b]),
            Op::Not => self.compute(Scalar::Bool, "not.pred", &[&a]),
            Op::Ne => self.logical(Op::Xor, a, b)?,
            Op::Eq => self.logical(Op::Not, self.logical(Op::Xor, a, b)?, b)?,
            _ => return None,
        })
    }

    fn integer(&self, op: Op, scalar: Scalar, a: Register, b: Register) -> Option<Register> {
        let (ty, bits) = (typed(scalar), a.bits());
        let (apply, number) = (|op, a, b| self.binary(op, scalar, a, b), |bits| self.constant(scalar, bits));
        // These give 32 bits whatever they count, and −1 for no bit at all.
        let counted =
            |opcode: String, of: Register| self.convert(self.compute(Scalar::I32, opcode, &[&of]), Scalar::I32, scalar);
        Some(match op {
            Op::Add | Op::Sub | Op::Div | Op::Rem => self.compute(scalar, format_args!("{op}.{ty}"), &[&a, &b]),
            Op::Mul => self.compute(scalar, format_args!("mul.lo.{ty}"), &[&a, &b]),
            Op::And | Op::Or | Op::Xor => self.compute(scalar, format_args!("{op}.{bits}"), &[&a, &b]),
            Op::Not => self.compute(scalar, format_args!("not.{bits}"), &[&a]),
            Op::Shl | Op::Shr => {
                // PTX clamps the amount, which is always 32 bits.
                let amount = if b.is_wide() { self.convert(b, Scalar::U64, Scalar::U32) } else { b };
                let amount = self.compute(Scalar::U32, "and.b32", &[&amount, &(scalar.bits() - 1)]);
                self.compute(scalar, format_args!("{op}.{}", if op == Op::Shl { bits } else { &ty }), &[&a, &amount])
            }
            Op::Mod => {
                let (rest, zero) = (apply(Op::Rem, a, b), number(0));
                let signs_differ = apply(Op::Lt, apply(Op::Xor, rest, b), zero);
                let is_off = self.logical(Op::And, signs_differ, apply(Op::Ne, rest, zero))?;
                self.select(is_off, apply(Op::Add, rest, b), rest)
            }
            Op::Sign => apply(Op::Max, apply(Op::Min, a, number(1)), number(u64::MAX)),
            Op::CountBits => counted(format!("popc.{bits}"), a),
            Op::ReverseBits => self.compute(scalar, format_args!("brev.{bits}"), &[&a]),
            Op::LowestBit => {
                let reversed = self.integer(Op::ReverseBits, scalar, a, a)?;
                counted(format!("bfind.shiftamt.u{}", scalar.bits()), reversed)
            }
            Op::HighestBit => counted(format!("bfind.{ty}"), a),
            _ => return None,
        })
    }

    fn real(&self, op: Op, scalar: Scalar, a: Register, b: Register) -> Option<Register> {
        let ty = typed(scalar);
        let whole = |mode, x: Register| self.compute(scalar, format_args!("cvt.{mode}.{ty}.{ty}"), &[&x]);
        Some(match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div => self.compute(scalar, format_args!("{op}.rn.{ty}"), &[&a, &b]),
            Op::Floor => whole("rmi", a),
            Op::Ceil => whole("rpi", a),
            Op::Trunc => whole("rzi", a),
            Op::RoundEven => whole("rni", a),
            Op::Round => {
                // A sum that is rounded towards zero never reaches the next whole number too soon.
                let half = self.compute(
                    scalar,
                    format_args!("copysign.{ty}"),
                    &[&a, &self.constant(scalar, scalar.encode(0.5))],
                );
                whole("rzi", self.compute(scalar, format_args!("add.rz.{ty}"), &[&a, &half]))
            }
            Op::Sqrt => self.compute(scalar, format_args!("sqrt.rn.{ty}"), &[&a]),
            Op::InverseSqrt => {
                self.compute(scalar, format_args!("rcp.rn.{ty}"), &[&self.real(Op::Sqrt, scalar, a, a)?])
            }
            _ => math::transcendental(self, op, scalar, [a, b])?,
        })
    }

    pub fn select(&self, condition: Register, then: Register, otherwise: Register) -> Register {
        if then.bits() != condition.bits() {
            let scalar = if then.is_wide() { Scalar::U64 } else { Scalar::U32 };
            return self.compute(scalar, format_args!("selp.{}", then.bits()), &[&then, &otherwise, &condition]);
        }
        let apply = |op, a, b| self.binary(op, Scalar::Bool, a, b);
        apply(Op::Xor, otherwise, apply(Op::And, condition, apply(Op::Xor, then, otherwise)))
    }

    /// Converts between numbers.
    pub fn convert(&self, value: Register, from: Scalar, to: Scalar) -> Register {
        let rounding = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            (false, false) if from.bits().max(32) == to.bits().max(32) => return value,
            (true, false) => ".rzi",
            (false, true) => ".rn",
            (true, true) if to.bits() < from.bits() => ".rn",
            _ => "",
        };
        self.compute(to, format_args!("cvt{rounding}.{}.{}", typed(to), typed(from)), &[&value])
    }
}
