//! Transcendental functions, for the back ends that compile. LLVM would call the C library once for each lane, and PTX
//! has only rough ones.
//!
//! Each reduces its argument to a short range and evaluates a Chebyshev fit of the series' tail there.

use diverge_kernel::{Op, Scalar};
use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E, PI};

/// What a back end emits these functions with.
pub(super) trait Arithmetic {
    type Value: Copy;

    fn constant(&self, scalar: Scalar, bits: u64) -> Self::Value;
    /// An operation on operands of type `scalar`, of which a unary one ignores the second. It rounds once.
    fn apply(&self, op: Op, scalar: Scalar, a: Self::Value, b: Self::Value) -> Self::Value;
    fn fma(&self, scalar: Scalar, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value;
    fn select(&self, condition: Self::Value, then: Self::Value, otherwise: Self::Value) -> Self::Value;
    fn convert(&self, value: Self::Value, from: Scalar, to: Scalar) -> Self::Value;
    fn reinterpret(&self, value: Self::Value, to: Scalar) -> Self::Value;
    /// Finishes a sine or cosine, given the way to take the sine of an angle within ±π/2.
    fn wave(&self, wave: Wave<Self::Value>, sine: impl Fn(Self::Value) -> Self::Value) -> Self::Value;
}

pub(super) struct Wave<V> {
    pub x: V,
    pub scalar: Scalar,
    pub is_cosine: bool,
    /// The angle whose sine is the result, unless `x` is too far from zero for a short reduction.
    pub angle: V,
    pub is_far: V,
}

struct Format {
    fraction_bits: u64,
    bias: u64,
    /// Beyond this, sines are left to [`Arithmetic::wave`].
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

pub(super) fn transcendental<A: Arithmetic>(on: &A, op: Op, scalar: Scalar, [a, b]: [A::Value; 2]) -> Option<A::Value> {
    let math = match scalar {
        Scalar::F32 => Math { on, scalar, unsigned: Scalar::U32, signed: Scalar::I32, format: &SINGLE },
        _ => Math { on, scalar, unsigned: Scalar::U64, signed: Scalar::I64, format: &DOUBLE },
    };
    Some(match op {
        Op::Exp | Op::Exp2 => math.exp(a, op == Op::Exp2),
        Op::Log | Op::Log2 => math.log(a, op == Op::Log2),
        Op::Sin | Op::Cos => math.wave(a, op == Op::Cos),
        Op::Atan2 => math.atan2(a, b),
        _ => return None,
    })
}

struct Math<'a, A> {
    on: &'a A,
    scalar: Scalar,
    /// The integers of its size.
    unsigned: Scalar,
    signed: Scalar,
    format: &'static Format,
}

impl<V: Copy, A: Arithmetic<Value = V>> Math<'_, A> {
    fn number(&self, number: f64) -> V {
        self.on.constant(self.scalar, self.scalar.encode(number))
    }

    fn word(&self, bits: u64) -> V {
        self.on.constant(self.unsigned, bits)
    }

    fn bits(&self, float: V) -> V {
        self.on.reinterpret(float, self.unsigned)
    }

    fn float(&self, bits: V) -> V {
        self.on.reinterpret(bits, self.scalar)
    }

    fn real(&self, a: V, op: Op, b: V) -> V {
        self.on.apply(op, self.scalar, a, b)
    }

    /// An operation with a constant.
    fn with(&self, a: V, op: Op, number: f64) -> V {
        self.real(a, op, self.number(number))
    }

    fn integer(&self, a: V, op: Op, b: V) -> V {
        self.on.apply(op, self.unsigned, a, b)
    }

    fn fma(&self, a: V, b: V, c: V) -> V {
        self.on.fma(self.scalar, a, b, c)
    }

    fn polynomial(&self, x: V, coefficients: &[f64]) -> V {
        let terms = coefficients.iter().rev().map(|&coefficient| self.number(coefficient));
        terms.reduce(|sum, term| self.fma(sum, x, term)).unwrap_or(x)
    }

    /// `first + x³ · tail(x²)`
    fn odd_series(&self, first: V, x: V, tail: &[f64]) -> V {
        let square = self.real(x, Op::Mul, x);
        self.fma(self.real(x, Op::Mul, square), self.polynomial(square, tail), first)
    }

    /// `x − count · constant`, with a constant that has more digits than one float.
    fn reduce(&self, x: V, count: V, parts: &[f64]) -> V {
        parts.iter().fold(x, |rest, &part| self.fma(count, self.number(-part), rest))
    }

    /// Adding this rounds to a whole number, and leaves that number in the low bits.
    fn rounder(&self) -> f64 {
        (3u64 << (self.format.fraction_bits - 1)) as f64
    }

    fn exp(&self, x: V, is_binary: bool) -> V {
        let (on, Format { fraction_bits, bias, .. }) = (self.on, self.format);
        let reach = (bias + fraction_bits + 4) as f64 * if is_binary { 1.0 } else { LN_2 };
        let x = on.select(self.with(x, Op::Gt, reach), self.number(reach), x);
        let x = on.select(self.with(x, Op::Lt, -reach), self.number(-reach), x);
        let rounder = self.rounder() + (2 * bias) as f64;
        let rounded = self.fma(x, self.number(if is_binary { 1.0 } else { LOG2_E }), self.number(rounder));
        let whole = self.with(rounded, Op::Add, -rounder);
        let rest = match is_binary {
            true => self.with(self.real(x, Op::Sub, whole), Op::Mul, LN_2),
            false => self.reduce(x, whole, &self.format.ln_2),
        };
        let one = self.number(1.0);
        let near = self.fma(self.fma(self.polynomial(rest, self.format.exp), rest, one), rest, one);
        // Scaling in two halves reaches both the subnormals and infinity.
        let half = self.integer(self.bits(rounded), Op::Shr, self.word(1));
        let scale =
            |x, exponent| self.real(x, Op::Mul, self.float(self.integer(exponent, Op::Shl, self.word(*fraction_bits))));
        scale(scale(near, half), self.integer(self.bits(rounded), Op::Sub, half))
    }

    fn log(&self, x: V, is_binary: bool) -> V {
        let (on, &Format { fraction_bits, bias, .. }) = (self.on, self.format);
        let is_tiny = self.with(x, Op::Lt, 0.5f64.powi(bias as i32 - 1));
        let scaled = on.select(is_tiny, self.with(x, Op::Mul, (1u64 << fraction_bits) as f64), x);
        // The significand is taken between √½ and √2.
        let shifted = self.integer(self.bits(scaled), Op::Sub, self.word(self.scalar.encode(FRAC_1_SQRT_2)));
        let exponent_bits = self.integer(shifted, Op::And, self.word(u64::MAX << fraction_bits));
        let significand = self.float(self.integer(self.bits(scaled), Op::Sub, exponent_bits));
        let exponent = on.apply(Op::Shr, self.signed, shifted, self.word(fraction_bits));
        let exponent = on.convert(on.convert(exponent, self.unsigned, Scalar::I32), Scalar::I32, self.scalar);
        let exponent =
            self.real(exponent, Op::Sub, on.select(is_tiny, self.number(fraction_bits as f64), self.number(0.0)));
        let ratio = self.real(self.with(significand, Op::Add, -1.0), Op::Div, self.with(significand, Op::Add, 1.0));
        let near = self.odd_series(self.real(ratio, Op::Add, ratio), ratio, self.format.log);
        let result = if is_binary {
            self.fma(near, self.number(LOG2_E), exponent)
        } else {
            self.fma(exponent, self.number(LN_2), near)
        };
        let result = on.select(self.with(x, Op::Lt, f64::INFINITY), result, x);
        let outside = on.select(self.with(x, Op::Eq, 0.0), self.number(f64::NEG_INFINITY), self.number(f64::NAN));
        on.select(self.with(x, Op::Gt, 0.0), result, outside)
    }

    fn wave(&self, x: V, is_cosine: bool) -> V {
        let rounder = self.rounder();
        let is_far = self.with(self.real(x, Op::Abs, x), Op::Gt, self.format.wave_reach);
        let rounded = match is_cosine {
            true => self.with(self.fma(x, self.number(FRAC_1_PI), self.number(0.5)), Op::Add, rounder),
            false => self.fma(x, self.number(FRAC_1_PI), self.number(rounder)),
        };
        let turns = self.with(rounded, Op::Add, -rounder);
        let rest = self.reduce(x, if is_cosine { self.with(turns, Op::Add, -0.5) } else { turns }, &self.format.pi);
        let sign = self.integer(self.bits(rounded), Op::Shl, self.word((self.scalar.bits() - 1).into()));
        let angle = self.float(self.integer(self.bits(rest), Op::Xor, sign));
        let wave = Wave { x, scalar: self.scalar, is_cosine, angle, is_far };
        self.on.wave(wave, |angle| self.odd_series(angle, angle, self.format.sin))
    }

    fn atan2(&self, y: V, x: V) -> V {
        let on = self.on;
        let [rise, run] = [y, x].map(|side| self.real(side, Op::Abs, side));
        let is_steep = self.real(rise, Op::Gt, run);
        let slope = self.real(on.select(is_steep, run, rise), Op::Div, on.select(is_steep, rise, run));
        // Two zeros and two infinities have angles too.
        let diagonal = on.select(self.with(rise, Op::Eq, 0.0), rise, self.number(1.0));
        let slope = on.select(self.real(rise, Op::Eq, run), diagonal, slope);
        let mirror =
            |is_mirrored, axis, angle| on.select(is_mirrored, self.real(self.number(axis), Op::Sub, angle), angle);
        let angle = mirror(is_steep, FRAC_PI_2, self.odd_series(slope, slope, self.format.atan));
        let angle = mirror(on.apply(Op::Lt, self.signed, self.bits(x), self.word(0)), PI, angle);
        let sign = self.integer(self.bits(y), Op::And, self.word(1 << (self.scalar.bits() - 1)));
        self.float(self.integer(self.bits(angle), Op::Or, sign))
    }
}
