//! Transcendental functions on whole vectors. LLVM would call the C library once for each lane.
//!
//! Each reduces its argument to a short range and evaluates a Chebyshev fit of the series' tail there.

use super::runtime::{Map, wave};
use super::simd::{Opcode, Simd, Value, unsigned};
use diverge_kernel::{Op, Scalar};
use inkwell::{FloatPredicate, IntPredicate};
use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E, PI};

struct Format {
    fraction_bits: u64,
    bias: u64,
    /// Beyond this, sines are left to the C library.
    wave_reach: f64,
    /// π and ln 2 as sums of floats.
    pi: [f64; 3],
    ln_2: [f64; 2],
    /// (eʳ − 1 − r) / r², for |r| ≤ 0.3475.
    exp: &'static [f64],
    /// 2 (artanh s − s) / s³ in s², for |s| ≤ 0.1716.
    log: &'static [f64],
    /// (sin r − r) / r³ in r², for |r| ≤ 1.58.
    sin: &'static [f64],
    /// (arctan t − t) / t³ in t², for |t| ≤ 1.
    atan: &'static [f64],
}

const SINGLE: Format = Format {
    fraction_bits: 23,
    bias: 127,
    wave_reach: 32768.0,
    pi: [PI, -8.742277657347586e-8, -3.4302490200117637e-15],
    ln_2: [LN_2, -1.904654299957768e-9],
    exp: &[0.5, 0.166665761, 0.0416665535, 0.00836333308, 0.0013926376],
    log: &[0.66666685, 0.399887784, 0.295800462],
    sin: &[-0.166666659, 0.00833323892, -0.000198223077, 2.63336568e-6],
    atan: &[
        -0.333333231,
        0.199986812,
        -0.142570449,
        0.108657591,
        -0.0800968172,
        0.0489143215,
        -0.0200267476,
        0.00386673891,
    ],
};

#[rustfmt::skip]
const DOUBLE: Format = Format {
    fraction_bits: 52,
    bias: 1023,
    wave_reach: 1e12,
    pi: [PI, 1.2246467991473532e-16, -2.9947698097183397e-33],
    ln_2: [LN_2, 2.3190468138462996e-17],
    exp: &[
        0.5000000000000001, 0.16666666666666669, 0.04166666666662324, 0.008333333333329994, 0.0013888888917654016,
        0.00019841269863392214, 2.4801520613566223e-5, 2.7557267935231926e-6, 2.762041219449885e-7,
        2.5100634461878497e-8,
    ],
    log: &[
        0.666666666666667, 0.3999999999989945, 0.28571428626001427, 0.22222211130560726, 0.18182889433757515,
        0.15331711346672997, 0.14616576421644387,
    ],
    sin: &[
        -0.16666666666666666, 0.008333333333333314, -0.00019841269841253898, 2.7557319218874464e-6,
        -2.50521075804369e-8, 1.605897495602995e-10, -7.643895502615885e-13, 2.730517615374652e-15,
    ],
    atan: &[
        -0.3333333333333333, 0.1999999999999753, -0.14285714285384132, 0.11111111093490827, -0.09090908590891934,
        0.07692298971033217, -0.06666564699289104, 0.05881506877793656, -0.052579733342841106, 0.04737749579527779,
        -0.04260356632601652, 0.03749486812535247, -0.031277189066996385, 0.023696731580048622,
        -0.015535152475414177, 0.008368931178450162, -0.0034958859739163094, 0.0010496035084968515,
        -0.00019996189377901382, 1.806195461861215e-5,
    ],
};

impl<'c> Simd<'_, 'c> {
    pub fn transcendental(&self, op: Op, scalar: Scalar, [a, b]: [Value<'c>; 2]) -> Option<Value<'c>> {
        let math = Math { simd: self, scalar, format: if scalar == Scalar::F32 { &SINGLE } else { &DOUBLE } };
        Some(match op {
            Op::Exp | Op::Exp2 => math.exp(a, op == Op::Exp2),
            Op::Log | Op::Log2 => math.log(a, op == Op::Log2),
            Op::Sin | Op::Cos => math.wave(a, op == Op::Cos),
            Op::Atan2 => math.atan2(a, b),
            _ => return None,
        })
    }
}

struct Math<'s, 'a, 'c> {
    simd: &'s Simd<'a, 'c>,
    scalar: Scalar,
    format: &'static Format,
}

impl<'c> Math<'_, '_, 'c> {
    fn number(&self, number: f64) -> Value<'c> {
        self.simd.number(self.scalar, number)
    }

    fn word(&self, bits: u64) -> Value<'c> {
        self.simd.constant(unsigned(self.scalar), bits)
    }

    fn bits(&self, float: Value<'c>) -> Value<'c> {
        self.simd.reinterpret(float, unsigned(self.scalar))
    }

    fn float(&self, bits: Value<'c>) -> Value<'c> {
        self.simd.reinterpret(bits, self.scalar)
    }

    fn add(&self, a: Value<'c>, number: f64) -> Value<'c> {
        self.simd.binary(Opcode::FAdd, a, self.number(number))
    }

    fn mul(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.simd.binary(Opcode::FMul, a, b)
    }

    fn fma(&self, a: Value<'c>, b: Value<'c>, c: Value<'c>) -> Value<'c> {
        self.simd.intrinsic("llvm.fma", &[a, b, c])
    }

    fn test(&self, x: Value<'c>, predicate: FloatPredicate, number: f64) -> Value<'c> {
        self.simd.order(predicate, x, self.number(number))
    }

    fn polynomial(&self, x: Value<'c>, coefficients: &[f64]) -> Value<'c> {
        let terms = coefficients.iter().rev().map(|&coefficient| self.number(coefficient));
        terms.reduce(|sum, term| self.fma(sum, x, term)).unwrap_or(x)
    }

    /// `first + x³ · tail(x²)`
    fn odd_series(&self, first: Value<'c>, x: Value<'c>, tail: &[f64]) -> Value<'c> {
        let square = self.mul(x, x);
        self.fma(self.mul(x, square), self.polynomial(square, tail), first)
    }

    /// `x − count · constant`, with a constant that has more digits than one float.
    fn reduce(&self, x: Value<'c>, count: Value<'c>, parts: &[f64]) -> Value<'c> {
        parts.iter().fold(x, |rest, &part| self.fma(count, self.number(-part), rest))
    }

    /// Adding this rounds to a whole number, and leaves that number in the low bits.
    fn rounder(&self) -> f64 {
        (3u64 << (self.format.fraction_bits - 1)) as f64
    }

    fn exp(&self, x: Value<'c>, is_binary: bool) -> Value<'c> {
        let (simd, Format { fraction_bits, bias, .. }) = (self.simd, self.format);
        let reach = (bias + fraction_bits + 4) as f64 * if is_binary { 1.0 } else { LN_2 };
        let x = simd.select(self.test(x, FloatPredicate::OGT, reach), self.number(reach), x);
        let x = simd.select(self.test(x, FloatPredicate::OLT, -reach), self.number(-reach), x);
        let rounder = self.rounder() + (2 * bias) as f64;
        let rounded = self.fma(x, self.number(if is_binary { 1.0 } else { LOG2_E }), self.number(rounder));
        let whole = self.add(rounded, -rounder);
        let rest = match is_binary {
            true => self.mul(simd.binary(Opcode::FSub, x, whole), self.number(LN_2)),
            false => self.reduce(x, whole, &self.format.ln_2),
        };
        let one = self.number(1.0);
        let near = self.fma(self.fma(self.polynomial(rest, self.format.exp), rest, one), rest, one);
        // Scaling in two halves reaches both the subnormals and infinity.
        let half = simd.binary(Opcode::LShr, self.bits(rounded), self.word(1));
        let power = |exponent| self.float(simd.binary(Opcode::Shl, exponent, self.word(*fraction_bits)));
        self.mul(self.mul(near, power(half)), power(simd.binary(Opcode::Sub, self.bits(rounded), half)))
    }

    fn log(&self, x: Value<'c>, is_binary: bool) -> Value<'c> {
        let (simd, &Format { fraction_bits, bias, .. }) = (self.simd, self.format);
        let is_tiny = self.test(x, FloatPredicate::OLT, 0.5f64.powi(bias as i32 - 1));
        let scaled = simd.select(is_tiny, self.mul(x, self.number((1u64 << fraction_bits) as f64)), x);
        // The significand is taken between √½ and √2.
        let shifted = simd.binary(Opcode::Sub, self.bits(scaled), self.word(self.scalar.encode(FRAC_1_SQRT_2)));
        let exponent_bits = simd.binary(Opcode::And, shifted, self.word(u64::MAX << fraction_bits));
        let significand = self.float(simd.binary(Opcode::Sub, self.bits(scaled), exponent_bits));
        let exponent = simd.binary(Opcode::AShr, shifted, self.word(fraction_bits));
        let exponent =
            simd.convert(simd.convert(exponent, unsigned(self.scalar), Scalar::I32), Scalar::I32, self.scalar);
        let correction = simd.select(is_tiny, self.number(fraction_bits as f64), self.number(0.0));
        let exponent = simd.binary(Opcode::FSub, exponent, correction);
        let ratio = simd.binary(Opcode::FDiv, self.add(significand, -1.0), self.add(significand, 1.0));
        let near = self.odd_series(simd.binary(Opcode::FAdd, ratio, ratio), ratio, self.format.log);
        let result = if is_binary {
            self.fma(near, self.number(LOG2_E), exponent)
        } else {
            self.fma(exponent, self.number(LN_2), near)
        };
        let result = simd.select(self.test(x, FloatPredicate::OLT, f64::INFINITY), result, x);
        let outside =
            simd.select(self.test(x, FloatPredicate::OEQ, 0.0), self.number(f64::NEG_INFINITY), self.number(f64::NAN));
        simd.select(self.test(x, FloatPredicate::OGT, 0.0), result, outside)
    }

    fn wave(&self, x: Value<'c>, is_cosine: bool) -> Value<'c> {
        let (simd, rounder) = (self.simd, self.rounder());
        let is_far = self.test(simd.intrinsic("llvm.fabs", &[x]), FloatPredicate::OGT, self.format.wave_reach);
        let rounded = match is_cosine {
            true => self.add(self.fma(x, self.number(FRAC_1_PI), self.number(0.5)), rounder),
            false => self.fma(x, self.number(FRAC_1_PI), self.number(rounder)),
        };
        let turns = self.add(rounded, -rounder);
        let rest = self.reduce(x, if is_cosine { self.add(turns, -0.5) } else { turns }, &self.format.pi);
        let sign = simd.binary(Opcode::Shl, self.bits(rounded), self.word((self.scalar.bits() - 1).into()));
        let rest = self.float(simd.binary(Opcode::Xor, self.bits(rest), sign));
        let near = self.odd_series(rest, rest, self.format.sin);
        let exact = || {
            let (place, wide) = (simd.place(simd.vector(Scalar::F64)), simd.convert(x, self.scalar, Scalar::F64));
            simd.store(place, wide);
            let function: Map = if is_cosine { wave::<true> } else { wave::<false> };
            simd.call_host(
                function as usize,
                &[place.into(), simd.single(Scalar::U32, simd.lanes.into())],
                false,
                true,
            );
            simd.select(is_far, simd.convert(simd.load(wide.get_type(), place), Scalar::F64, self.scalar), near)
        };
        simd.either(simd.any(is_far), exact, || near)
    }

    fn atan2(&self, y: Value<'c>, x: Value<'c>) -> Value<'c> {
        let simd = self.simd;
        let [rise, run] = [y, x].map(|side| simd.intrinsic("llvm.fabs", &[side]));
        let is_steep = simd.order(FloatPredicate::OGT, rise, run);
        let slope = simd.binary(Opcode::FDiv, simd.select(is_steep, run, rise), simd.select(is_steep, rise, run));
        // Two zeros and two infinities have angles too.
        let diagonal = simd.select(self.test(rise, FloatPredicate::OEQ, 0.0), rise, self.number(1.0));
        let slope = simd.select(simd.order(FloatPredicate::OEQ, rise, run), diagonal, slope);
        let mirror = |is_mirrored, axis, angle| {
            simd.select(is_mirrored, simd.binary(Opcode::FSub, self.number(axis), angle), angle)
        };
        let angle = mirror(is_steep, FRAC_PI_2, self.odd_series(slope, slope, self.format.atan));
        let angle = mirror(simd.compare(IntPredicate::SLT, self.bits(x), self.word(0)), PI, angle);
        simd.intrinsic("llvm.copysign", &[angle, y])
    }
}
