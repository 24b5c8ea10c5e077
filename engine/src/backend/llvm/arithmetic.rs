//! Lane-wise operations. None of them traps or gives poison, whatever the lanes that are not running hold.

use super::simd::{Opcode, Simd, Value, built, unsigned};
use crate::backend::math::transcendental;
use diverge_kernel::{Op, Scalar};
use inkwell::{FloatPredicate, IntPredicate};

impl<'c> Simd<'_, 'c> {
    /// An operation that atomics and reductions combine with, on any type.
    pub fn combine(&self, op: Op, scalar: Scalar, a: Value<'c>, b: Value<'c>) -> Option<Value<'c>> {
        if scalar.is_float() { self.real(op, scalar, [a, b]) } else { self.integer(op, scalar, [a, b, b, b]) }
    }

    pub fn integer(&self, op: Op, scalar: Scalar, [a, b, c, d]: [Value<'c>; 4]) -> Option<Value<'c>> {
        let (is_signed, top) = (scalar.is_signed(), u64::from(scalar.bits() - 1));
        let constant = |bits| self.constant(scalar, bits);
        let compare = |signed, unsigned| self.compare(if is_signed { signed } else { unsigned }, a, b);
        let no = self.single(Scalar::Bool, 0);
        Some(match op {
            Op::Add => self.binary(Opcode::Add, a, b),
            Op::Sub => self.binary(Opcode::Sub, a, b),
            Op::Mul => self.binary(Opcode::Mul, a, b),
            Op::And => self.binary(Opcode::And, a, b),
            Op::Or => self.binary(Opcode::Or, a, b),
            Op::Xor => self.binary(Opcode::Xor, a, b),
            Op::Not => self.binary(Opcode::Xor, a, constant(u64::MAX)),
            Op::Neg => self.binary(Opcode::Sub, constant(0), a),
            Op::Div | Op::Rem | Op::Mod => self.divide(op, scalar, a, b),
            Op::Abs => self.intrinsic("llvm.abs", &[a, no]),
            Op::Sign => self.overloaded("llvm.scmp", &[a.get_type(); 2], &[a, constant(0)]),
            Op::Min => self.intrinsic(if is_signed { "llvm.smin" } else { "llvm.umin" }, &[a, b]),
            Op::Max => self.intrinsic(if is_signed { "llvm.smax" } else { "llvm.umax" }, &[a, b]),
            Op::Shl => self.shift(Opcode::Shl, scalar, a, b),
            Op::Shr => self.shift(if is_signed { Opcode::AShr } else { Opcode::LShr }, scalar, a, b),
            Op::CountBits => self.intrinsic("llvm.ctpop", &[a]),
            Op::ReverseBits => self.intrinsic("llvm.bitreverse", &[a]),
            Op::LowestBit => {
                let is_zero = self.compare(IntPredicate::EQ, a, constant(0));
                self.select(is_zero, constant(u64::MAX), self.intrinsic("llvm.cttz", &[a, no]))
            }
            Op::HighestBit => {
                let sign = if is_signed { self.binary(Opcode::AShr, a, constant(top)) } else { constant(0) };
                self.binary(
                    Opcode::Sub,
                    constant(top),
                    self.intrinsic("llvm.ctlz", &[self.binary(Opcode::Xor, a, sign), no]),
                )
            }
            Op::ExtractBits => {
                let spare = self.binary(Opcode::Sub, constant(0), c);
                let raised = self.shift(Opcode::Shl, scalar, a, self.binary(Opcode::Sub, spare, b));
                let field = self.integer(Op::Shr, scalar, [raised, spare, spare, spare])?;
                self.select(self.compare(IntPredicate::EQ, c, constant(0)), constant(0), field)
            }
            Op::InsertBits => {
                let ones =
                    self.shift(Opcode::LShr, scalar, constant(u64::MAX), self.binary(Opcode::Sub, constant(0), d));
                let changed = self.binary(Opcode::Xor, a, self.shift(Opcode::Shl, scalar, b, c));
                let changed = self.binary(Opcode::And, changed, self.shift(Opcode::Shl, scalar, ones, c));
                self.select(self.compare(IntPredicate::EQ, d, constant(0)), a, self.binary(Opcode::Xor, a, changed))
            }
            Op::Eq => self.compare(IntPredicate::EQ, a, b),
            Op::Ne => self.compare(IntPredicate::NE, a, b),
            Op::Lt => compare(IntPredicate::SLT, IntPredicate::ULT),
            Op::Le => compare(IntPredicate::SLE, IntPredicate::ULE),
            Op::Gt => compare(IntPredicate::SGT, IntPredicate::UGT),
            Op::Ge => compare(IntPredicate::SGE, IntPredicate::UGE),
            _ => return None,
        })
    }

    fn shift(&self, opcode: Opcode, scalar: Scalar, value: Value<'c>, amount: Value<'c>) -> Value<'c> {
        self.binary(opcode, value, self.binary(Opcode::And, amount, self.constant(scalar, (scalar.bits() - 1).into())))
    }

    /// Divides by 1 where the processor would trap.
    fn divide(&self, op: Op, scalar: Scalar, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let equals = |value, bits| self.compare(IntPredicate::EQ, value, self.constant(scalar, bits));
        let mut traps = equals(b, 0);
        if scalar.is_signed() {
            let overflows = self.binary(Opcode::And, equals(a, 1 << (scalar.bits() - 1)), equals(b, u64::MAX));
            traps = self.binary(Opcode::Or, traps, overflows);
        }
        let (b, zero) = (self.select(traps, self.constant(scalar, 1), b), self.constant(scalar, 0));
        let opcodes = if scalar.is_signed() { [Opcode::SDiv, Opcode::SRem] } else { [Opcode::UDiv, Opcode::URem] };
        let result = self.binary(opcodes[usize::from(op != Op::Div)], a, b);
        if op != Op::Mod {
            return result;
        }
        let signs_differ = self.compare(IntPredicate::SLT, self.binary(Opcode::Xor, result, b), zero);
        self.select(self.and_not(signs_differ, equals(result, 0)), self.binary(Opcode::Add, result, b), result)
    }

    pub fn real(&self, op: Op, scalar: Scalar, [a, b]: [Value<'c>; 2]) -> Option<Value<'c>> {
        Some(match op {
            Op::Add => self.binary(Opcode::FAdd, a, b),
            Op::Sub => self.binary(Opcode::FSub, a, b),
            Op::Mul => self.binary(Opcode::FMul, a, b),
            Op::Div => self.binary(Opcode::FDiv, a, b),
            Op::Neg => built(self.builder.build_float_neg(a.into_vector_value(), "")).into(),
            Op::Abs => self.intrinsic("llvm.fabs", &[a]),
            Op::Min => self.intrinsic("llvm.minnum", &[a, b]),
            Op::Max => self.intrinsic("llvm.maxnum", &[a, b]),
            Op::Floor => self.intrinsic("llvm.floor", &[a]),
            Op::Ceil => self.intrinsic("llvm.ceil", &[a]),
            Op::Trunc => self.intrinsic("llvm.trunc", &[a]),
            Op::Round => self.intrinsic("llvm.round", &[a]),
            Op::RoundEven => self.intrinsic("llvm.rint", &[a]),
            Op::Sqrt => self.intrinsic("llvm.sqrt", &[a]),
            Op::InverseSqrt => self.binary(Opcode::FDiv, self.number(scalar, 1.0), self.intrinsic("llvm.sqrt", &[a])),
            Op::Eq => self.order(FloatPredicate::OEQ, a, b),
            Op::Ne => self.order(FloatPredicate::UNE, a, b),
            Op::Lt => self.order(FloatPredicate::OLT, a, b),
            Op::Le => self.order(FloatPredicate::OLE, a, b),
            Op::Gt => self.order(FloatPredicate::OGT, a, b),
            Op::Ge => self.order(FloatPredicate::OGE, a, b),
            _ if scalar == Scalar::F16 => {
                let args = [a, b].map(|arg| self.convert(arg, scalar, Scalar::F32));
                self.convert(transcendental(self, op, Scalar::F32, args)?, Scalar::F32, scalar)
            }
            _ => transcendental(self, op, scalar, [a, b])?,
        })
    }

    pub fn convert(&self, value: Value<'c>, from: Scalar, to: Scalar) -> Value<'c> {
        match (from, to) {
            _ if from == to => return value,
            (Scalar::Bool, _) => return self.select(value, self.number(to, 1.0), self.number(to, 0.0)),
            (_, Scalar::Bool) => return self.compare(IntPredicate::NE, value, self.constant(from, 0)),
            _ => {}
        }
        // The direct conversions are calls into a library that the process may lack.
        if [from, to].contains(&Scalar::F16) && ![from, to].contains(&Scalar::F32) {
            return self.convert(self.convert(value, from, Scalar::F32), Scalar::F32, to);
        }
        let by_sign = |scalar: Scalar, signed, unsigned| if scalar.is_signed() { signed } else { unsigned };
        let opcode = match (from.is_float(), to.is_float(), to.bits() > from.bits()) {
            (true, true, true) => Opcode::FPExt,
            (true, true, false) => Opcode::FPTrunc,
            (false, true, _) => by_sign(from, Opcode::SIToFP, Opcode::UIToFP),
            (false, false, true) => by_sign(from, Opcode::SExt, Opcode::ZExt),
            (false, false, false) => Opcode::Trunc,
            (true, false, _) => {
                return self.freeze(self.cast(by_sign(to, Opcode::FPToSI, Opcode::FPToUI), value, self.vector(to)));
            }
        };
        self.cast(opcode, value, self.vector(to))
    }

    /// Settles on some value where a float did not fit an integer, since that integer may become an index.
    fn freeze(&self, value: Value<'c>) -> Value<'c> {
        use inkwell::values::AsValueRef;
        #[expect(unsafe_code)]
        // SAFETY: any value can be frozen. inkwell has no form for it.
        unsafe {
            Value::new(inkwell::llvm_sys::core::LLVMBuildFreeze(
                self.builder.as_mut_ptr(),
                value.as_value_ref(),
                c"".as_ptr(),
            ))
        }
    }

    /// An index of any integer type as a `u32`. One that does not fit becomes one that no array has.
    pub fn narrow_index(&self, index: Value<'c>, scalar: Scalar) -> Value<'c> {
        if scalar.bits() < 64 {
            return self.convert(index, scalar, Scalar::U32);
        }
        let clamped = self.intrinsic("llvm.umin", &[index, self.constant(scalar, u32::MAX.into())]);
        self.convert(clamped, unsigned(scalar), Scalar::U32)
    }
}
