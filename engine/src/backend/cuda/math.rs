//! What the shared transcendental functions need of PTX.

use super::assembler::{Assembler, Register, ptx, typed};
use crate::backend::math::{Arithmetic, Wave};
use diverge_kernel::Scalar::{F64, I64, U32, U64};
use diverge_kernel::{Op, Scalar};
use std::f64::consts::TAU;

/// The bits of 1 / 2π, from the 64th before the point.
#[rustfmt::skip]
const TURNS_PER_RADIAN: [u64; 19] = [
    0, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410, 0x7f9458eaf7aef158, 0x6dc91b8e909374b8,
    0x01924bba82746487, 0x3f877ac72c4a69cf, 0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d,
    0x272117e2ef7e4a0e, 0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742,
];
const QUARTER_TURN: u64 = 1 << 62;

impl Arithmetic for Assembler {
    type Value = Register;

    fn constant(&self, scalar: Scalar, bits: u64) -> Register {
        self.constant(scalar, bits)
    }

    fn apply(&self, op: Op, scalar: Scalar, a: Register, b: Register) -> Register {
        self.binary(op, scalar, a, b)
    }

    fn fma(&self, scalar: Scalar, a: Register, b: Register, c: Register) -> Register {
        self.compute(scalar, format_args!("fma.rn.{}", typed(scalar)), &[&a, &b, &c])
    }

    fn select(&self, condition: Register, then: Register, otherwise: Register) -> Register {
        self.select(condition, then, otherwise)
    }

    fn convert(&self, value: Register, from: Scalar, to: Scalar) -> Register {
        self.convert(value, from, to)
    }

    fn reinterpret(&self, value: Register, _: Scalar) -> Register {
        value
    }

    fn wave(&self, wave: Wave<Register>, sine: impl Fn(Register) -> Register) -> Register {
        self.when(wave.is_far, || {
            let angle = self.reduce_far(self.convert(wave.x, wave.scalar, F64), wave.is_cosine);
            self.assign(wave.angle, self.convert(angle, F64, wave.scalar));
        });
        sine(wave.angle)
    }
}

impl Assembler {
    /// The angle within ±π/2 whose sine is the sine or cosine of a large `f64`. Whole turns are dropped by
    /// multiplying its significand with only those bits of 1 / 2π that can reach the fraction.
    fn reduce_far(&self, x: Register, is_cosine: bool) -> Register {
        let words = TURNS_PER_RADIAN.map(|word| format!("{word:#x}")).join(", ");
        self.declarations.replace(format!(".const .align 8 .u64 turns[{}] = {{{words}}};\n", TURNS_PER_RADIAN.len()));
        let (apply, number) = (|op, a, b| self.binary(op, U64, a, b), |bits| self.constant(U64, bits));
        let significand = apply(Op::Or, apply(Op::And, x, number((1 << 52) - 1)), number(1 << 52));
        let exponent = apply(Op::And, apply(Op::Shr, x, number(52)), number(0x7ff));
        let first_bit = apply(Op::Sub, exponent, number(1075 - 64));
        let start = self.element(U64, self.compute(U64, "mov.u64", &[&"turns"]), apply(Op::Shr, first_bit, number(6)));
        let [a, b, c] =
            [0, 8, 16].map(|offset| self.compute(U64, "ld.const.u64", &[&format_args!("[{start}+{offset}]")]));
        let up = self.convert(apply(Op::And, first_bit, number(63)), U64, U32);
        let down = self.compute(U32, "sub.u32", &[&64, &up]);
        // PTX shifts everything out by 64.
        let window =
            |high, low: Register| apply(Op::Or, apply(Op::Shl, high, up), self.compute(U64, "shr.u64", &[&low, &down]));
        let carried = self.compute(U64, "mul.hi.u64", &[&significand, &window(b, c)]);
        let turn = apply(Op::Add, apply(Op::Mul, significand, window(a, b)), carried);

        let is_negative = |value| self.binary(Op::Lt, I64, value, number(0));
        ptx!(self, "@{} neg.s64 {turn}, {turn}", is_negative(x));
        let turn = apply(Op::Add, turn, number(if is_cosine { QUARTER_TURN } else { 0 }));
        let is_mirrored = is_negative(apply(Op::Add, turn, number(QUARTER_TURN)));
        let turn = self.select(is_mirrored, apply(Op::Sub, number(2 * QUARTER_TURN), turn), turn);
        let radians = self.constant(F64, (TAU / 2f64.powi(64)).to_bits());
        // Infinity less itself is NaN, as its sine is.
        self.fma(F64, self.convert(turn, I64, F64), radians, self.binary(Op::Sub, F64, x, x))
    }
}
