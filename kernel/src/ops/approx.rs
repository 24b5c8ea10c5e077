//! The float results that a compiler may give.
//!
//! Compilers may use any identity of real arithmetic, round either way and flush denormals. So a value
//! carries facts about its whole expression that hold however that expression is rearranged. Summed in
//! any order, terms are off by at most one unit in the last place of their summed magnitudes for each
//! rounding, and not at all when the magnitude and the finest bit fit one significand.

use crate::interp::Undefined::{self, Domain, Imprecise, Overflow};
use crate::ir::Scalar;
use std::cmp::Ordering;
use std::f64::consts::PI;

pub(crate) type Bounded = Result<Approx, Undefined>;
pub(crate) type Bound = fn(Approx, Approx, &Precision) -> Bounded;

/// A float format, with the errors that Vulkan's "Precision of Individual Operations" permits in it.
pub struct Precision {
    digits: i32,
    min_exponent: i32,
    /// The largest relative error of one rounding, to whichever neighbour.
    rounding: f64,
    /// The relative size of the unit that the errors of division and of functions are given in.
    unit: f64,
    exp_units: f64,
    atan_units: f64,
    wave_error: f64,
    log_error_near_one: f64,
}

const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

const HALF: Precision = Precision {
    digits: 11,
    min_exponent: -14,
    rounding: power_of_two(-10),
    unit: power_of_two(-10),
    exp_units: 1.0,
    atan_units: 5.0,
    wave_error: power_of_two(-7),
    log_error_near_one: power_of_two(-7),
};

const SINGLE: Precision = Precision {
    digits: 24,
    min_exponent: -126,
    rounding: power_of_two(-23),
    unit: power_of_two(-23),
    exp_units: 3.0,
    atan_units: 4096.0,
    wave_error: power_of_two(-11),
    log_error_near_one: power_of_two(-21),
};

/// Vulkan asks no more of double division and functions than of single. Our own value is a double too,
/// so each rounding counts twice.
const DOUBLE: Precision = Precision { digits: 53, min_exponent: -1022, rounding: power_of_two(-51), ..SINGLE };

const DIVISION_UNITS: f64 = 2.5;
const INVERSE_SQRT_UNITS: f64 = 2.0;
const LOG_UNITS: f64 = 3.0;

/// Past this relative error, errors of errors stop being small and a result says little.
const WIDEST: f64 = 1.0 / 8.0;
const INEXACT: i16 = i16::MIN;
/// The finest bit of zero, which is a multiple of anything.
const COARSEST: i16 = 4096;

impl Precision {
    pub fn of(scalar: Scalar) -> &'static Precision {
        match scalar {
            Scalar::F16 => &HALF,
            Scalar::F64 => &DOUBLE,
            _ => &SINGLE,
        }
    }
}

/// What is known of a float besides its value in real arithmetic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slack {
    /// The error that comes from divisions and functions inside the expression.
    spread: f64,
    /// The sum of the terms' absolute values.
    magnitude: f64,
    /// The most roundings that a term can go through.
    roundings: u32,
    /// Every term is a multiple of two to this power, unless it is `INEXACT`.
    finest: i16,
    /// No product of some of the factors exceeds two to this power.
    peak: i16,
}

#[derive(Clone, Copy, Debug)]
pub struct Approx {
    pub value: f64,
    pub slack: Slack,
}

/// The least power of two, from zero up, that is above `number`.
fn exponent_above(number: f64) -> i16 {
    (((number.to_bits() >> 52) & 0x7ff) as i16 - 1022).max(0)
}

fn finest_bit(number: f64) -> i16 {
    if number == 0.0 {
        return COARSEST;
    }
    let bits = number.to_bits();
    ((bits >> 52) & 0x7ff) as i16 - 1075 + (bits | 1 << 52).trailing_zeros() as i16
}

impl Approx {
    /// A number that the format holds exactly.
    pub fn exactly(value: f64) -> Approx {
        let (magnitude, finest, peak) = (value.abs(), finest_bit(value), exponent_above(value));
        Approx { value, slack: Slack { spread: 0.0, magnitude, roundings: 0, finest, peak } }
    }

    /// An input or a literal. Devices may treat infinities, NaNs and denormals as they like.
    pub fn input(value: f64, p: &Precision) -> Bounded {
        let is_normal = value.is_finite() && value.abs() >= power_of_two(p.min_exponent);
        if is_normal || value == 0.0 { Ok(Approx::exactly(value)) } else { Err(Domain) }
    }

    pub fn from_integer(number: i128, p: &Precision) -> Bounded {
        let mut result = Approx::exactly(number as f64);
        let size = number.unsigned_abs();
        if size != 0 && (size.ilog2() - size.trailing_zeros()) as i32 >= p.digits {
            (result.slack.roundings, result.slack.finest) = (1, INEXACT);
        }
        result.settled(p)
    }

    /// The result of a function, known to within `spread`.
    fn within(value: f64, spread: f64, peak: i16, p: &Precision) -> Bounded {
        let peak = peak.max(exponent_above(value.abs() + spread));
        Approx { value, slack: Slack { spread, magnitude: value.abs(), roundings: 0, finest: INEXACT, peak } }
            .settled(p)
    }

    /// This value with a further error, as a share of its size.
    pub fn widened(mut self, relative: f64, p: &Precision) -> Bounded {
        self.slack.spread += relative * (self.value.abs() + self.tolerance(p));
        self.slack.finest = INEXACT;
        self.settled(p)
    }

    pub fn is_exact(self) -> bool {
        self.slack.finest != INEXACT
    }

    fn is_plain_number(self) -> bool {
        self.is_exact() && self.slack.roundings == 0
    }

    /// How far from `value` a result may be.
    pub fn tolerance(self, p: &Precision) -> f64 {
        if self.is_exact() { 0.0 } else { self.error_if_rounded(p) }
    }

    fn error_if_rounded(self, p: &Precision) -> f64 {
        let Slack { spread, magnitude, roundings, peak, .. } = self.slack;
        let relative = f64::from(roundings) * p.rounding;
        let flushed = (f64::from(roundings) + 1.0) * power_of_two(p.min_exponent + i32::from(peak));
        spread + relative * (1.0 + 2.0 * relative) * (magnitude + spread) + flushed
    }

    /// Decides whether a new result is still exact, and refuses one that may overflow or says too little.
    fn settled(mut self, p: &Precision) -> Bounded {
        let Slack { spread, magnitude, roundings, finest, peak } = self.slack;
        if i32::from(peak) > -p.min_exponent || !(magnitude + spread).is_finite() {
            return Err(Overflow);
        }
        if self.is_exact() && roundings > 0 && magnitude != 0.0 {
            let finest = i32::from(finest);
            let stays_normal = finest - i32::from(peak) >= p.min_exponent;
            if !stays_normal || magnitude >= power_of_two((finest + p.digits).min(1023)) {
                self.slack.finest = INEXACT;
            }
        }
        if !self.is_exact() && f64::from(roundings) * p.rounding > WIDEST { Err(Imprecise) } else { Ok(self) }
    }

    pub fn negated(self) -> Approx {
        Approx { value: -self.value, ..self }
    }

    pub fn abs(self) -> Approx {
        Approx { value: self.value.abs(), ..self }
    }

    pub fn add(self, other: Approx, p: &Precision) -> Bounded {
        let (a, b) = (self.slack, other.slack);
        let (spread, magnitude) = (a.spread + b.spread, a.magnitude + b.magnitude);
        let roundings = a.roundings.saturating_add(b.roundings).saturating_add(1);
        let peak = a.peak.max(b.peak).max(exponent_above(magnitude + spread));
        let slack = Slack { spread, magnitude, roundings, finest: a.finest.min(b.finest), peak };
        Approx { value: self.value + other.value, slack }.settled(p)
    }

    pub fn sub(self, other: Approx, p: &Precision) -> Bounded {
        self.add(other.negated(), p)
    }

    pub fn mul(self, other: Approx, p: &Precision) -> Bounded {
        let (a, b) = (self.slack, other.slack);
        let slack = Slack {
            spread: a.spread * b.magnitude + b.spread * a.magnitude + a.spread * b.spread,
            magnitude: a.magnitude * b.magnitude,
            // Multiplying out gives a term for each pair of terms.
            roundings: a.roundings.saturating_add(1).saturating_mul(b.roundings.saturating_add(1)),
            finest: if self.is_exact() && other.is_exact() { (a.finest + b.finest).min(COARSEST) } else { INEXACT },
            peak: a.peak + b.peak,
        };
        Approx { value: self.value * other.value, slack }.settled(p)
    }

    pub fn div(self, other: Approx, p: &Precision) -> Bounded {
        let mut reciprocal = other.abs().falling(p, f64::recip, DIVISION_UNITS)?;
        reciprocal.value = reciprocal.value.copysign(other.value);
        self.mul(reciprocal, p)
    }

    pub fn min(self, other: Approx, p: &Precision) -> Bounded {
        let (low, high) = if self.value <= other.value { (self, other) } else { (other, self) };
        if high.value - low.value > 2.0 * (low.error_if_rounded(p) + high.error_if_rounded(p)) {
            return Ok(low);
        }
        let (a, b) = (low.slack, high.slack);
        let slack = Slack {
            spread: a.spread.max(b.spread),
            magnitude: a.magnitude.max(b.magnitude),
            roundings: a.roundings.max(b.roundings),
            finest: a.finest.min(b.finest),
            peak: a.peak.max(b.peak),
        };
        Approx { value: low.value, slack }.settled(p)
    }

    pub fn max(self, other: Approx, p: &Precision) -> Bounded {
        self.negated().min(other.negated(), p).map(Approx::negated)
    }

    /// Compilers move terms across a comparison, so it is decided only if the difference's sign is.
    pub fn compare(self, other: Approx, p: &Precision) -> Result<Ordering, Undefined> {
        if !(self.is_plain_number() && other.is_plain_number()) {
            let difference = self.sub(other, p)?;
            if !difference.is_exact() && difference.value.abs() <= difference.tolerance(p) {
                return Err(Imprecise);
            }
        }
        self.value.partial_cmp(&other.value).ok_or(Domain)
    }

    fn ends(self, p: &Precision) -> (f64, f64) {
        let tolerance = self.tolerance(p);
        (self.value - tolerance, self.value + tolerance)
    }

    /// Applies a step function, which must give one result over the whole interval.
    pub fn stepped(self, p: &Precision, step: fn(f64) -> f64) -> Bounded {
        let (low, high) = self.ends(p);
        if step(low) == step(high) { Ok(Approx::exactly(step(low))) } else { Err(Imprecise) }
    }

    /// This value in another float format.
    pub fn converted(mut self, from: &Precision, to: &Precision) -> Bounded {
        if to.digits < from.digits {
            // Counting the earlier roundings as narrow ones lets a compiler narrow the whole expression.
            self.slack.roundings = self.slack.roundings.saturating_add(1);
        } else if !self.is_exact() {
            (self.slack.spread, self.slack.roundings) = (self.tolerance(from), 0);
        }
        self.settled(to)
    }

    /// How many times a function may be applied when a compiler splits it over this argument's parts.
    fn parts(self) -> f64 {
        f64::from(self.slack.roundings) + 1.0
    }

    /// Applies a monotonic function whose own error is `error(result)`.
    fn monotonic(self, p: &Precision, function: fn(f64) -> f64, peak: i16, error: impl Fn(f64) -> f64) -> Bounded {
        let (value, (low, high)) = (function(self.value), self.ends(p));
        let moved =
            if self.is_exact() { 0.0 } else { (function(low) - value).abs().max((function(high) - value).abs()) };
        Approx::within(value, moved + error(value.abs() + moved), peak, p)
    }

    fn clearly_positive(self, p: &Precision) -> Result<(), Undefined> {
        if self.value > 2.0 * self.tolerance(p) { Ok(()) } else { Err(Domain) }
    }

    /// Applies a negative power. The argument's factors may be moved out of it, so their peak counts too.
    fn falling(self, p: &Precision, function: fn(f64) -> f64, units: f64) -> Bounded {
        self.clearly_positive(p)?;
        let peak = self.slack.peak + exponent_above(2.0 / self.value);
        self.monotonic(p, function, peak, |result| units * self.parts() * p.unit * result)
    }
}

/// Halves may round either way.
pub(crate) fn round(x: Approx, _: Approx, p: &Precision) -> Bounded {
    let (low, high) = x.abs().ends(p);
    if low.fract() == 0.5 || high.fract() == 0.5 { Err(Imprecise) } else { x.stepped(p, f64::round) }
}

pub(crate) fn sqrt(x: Approx, _: Approx, p: &Precision) -> Bounded {
    if x.is_exact() && x.value == 0.0 {
        return Approx::within(0.0, 0.0, 0, p);
    }
    x.clearly_positive(p)?;
    x.monotonic(p, f64::sqrt, x.slack.peak, |root| (INVERSE_SQRT_UNITS + DIVISION_UNITS) * x.parts() * p.unit * root)
}

pub(crate) fn inverse_sqrt(x: Approx, _: Approx, p: &Precision) -> Bounded {
    // It is the same as dividing by a square root, whose error is the larger.
    x.falling(p, |x| x.sqrt().recip(), INVERSE_SQRT_UNITS + 2.0 * DIVISION_UNITS)
}

pub(crate) fn exp(x: Approx, p: &Precision, function: fn(f64) -> f64) -> Bounded {
    // Vulkan permits 2|x| units. The third is for rounding the sum when two exponentials are merged.
    let units = (p.exp_units + 1.0) * x.parts() + 3.0 * (x.slack.magnitude + x.slack.spread);
    x.monotonic(p, function, exponent_above(function(x.slack.magnitude)), |result| units * p.unit * result)
}

pub(crate) fn log(x: Approx, p: &Precision, function: fn(f64) -> f64) -> Bounded {
    x.clearly_positive(p)?;
    // The logarithm of a product may become a sum of logarithms that cancel.
    let cancelled = if x.slack.roundings > 0 { 2.0 * f64::from(x.slack.peak) } else { 0.0 };
    x.monotonic(p, function, 0, |result| x.parts() * (p.log_error_near_one + LOG_UNITS * p.unit * (result + cancelled)))
}

pub(crate) fn wave(x: Approx, p: &Precision, function: fn(f64) -> f64) -> Bounded {
    let moved = x.tolerance(p);
    if x.value.abs() + moved > PI { Err(Domain) } else { Approx::within(function(x.value), moved + p.wave_error, 0, p) }
}

pub(crate) fn atan2(y: Approx, x: Approx, p: &Precision) -> Bounded {
    let (moved, radius) = (x.tolerance(p) + y.tolerance(p), x.value.hypot(y.value));
    let crosses_the_cut = x.value <= x.tolerance(p) && y.value.abs() <= y.tolerance(p);
    if crosses_the_cut || radius <= 4.0 * moved {
        return Err(Domain);
    }
    let (angle, turned) = (y.value.atan2(x.value), moved / (radius - moved));
    let peak = x.slack.peak.max(y.slack.peak) + exponent_above(radius.recip());
    Approx::within(angle, turned + p.atan_units * p.unit * (angle.abs() + turned), peak, p)
}
