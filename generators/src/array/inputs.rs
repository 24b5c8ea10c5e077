//! Input arrays and constants.

use super::builder::{Builder, Value};
use diverge_array::{Construct, Kind, Operand};
use diverge_kernel::{Class, Scalar};

/// What an input must hold. Another call of a frozen function gets arguments that hold the like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fill {
    Any,
    /// The same values in every call.
    Fixed,
    /// Numbers below this one.
    Below(usize),
    /// Positions in an array of this width.
    Index {
        into: usize,
        distinct: bool,
    },
}

/// Widths from this one up are labels for widths that only the judge knows.
pub(super) const UNKNOWN_WIDTHS: usize = 1 << 20;

impl Builder<'_, '_> {
    /// Mostly small, and otherwise on either side of a multiple of the SIMD width.
    pub(super) fn any_width(&mut self) -> usize {
        if self.has(Construct::Empty) && self.choices.chance(35) {
            return 0;
        }
        self.choices.pick(&[2, 3, 2, 3, 4, 4, 5, 6, 7, 8, 9, 15, 16, 17, 1, 33]).unwrap_or(1)
    }

    /// The values that simplifications look for, and the ends of the type's range.
    pub(super) fn notable_bits(&mut self, scalar: Scalar) -> u64 {
        let top = 1 << (scalar.bits() - 1);
        let notable: &[u64] = match scalar.class() {
            Class::Bool => &[0, 1],
            Class::Float => &[0.0, 1.0, 0.0, 1.0, 2.0, -1.0, 0.5, 3.0, -2.5, 0.1, 0.0, 4.0].map(|x| scalar.encode(x)),
            _ => &[0, 1, 0, 1, 2, scalar.mask(), 3, 4, 0, 7, 8, 31, top, top - 1, scalar.mask() - 1, 1000],
        };
        self.choices.pick(notable).unwrap_or_default()
    }

    /// A new array at the top level, from which `take` brings it down.
    pub(super) fn input(&mut self, scalar: Scalar, width: usize, fill: Fill) -> Value {
        let width = if width < UNKNOWN_WIDTHS { width } else { 1 };
        let (bound, is_distinct) = match fill {
            Fill::Any | Fill::Fixed => (None, false),
            Fill::Below(bound) => (Some(bound), false),
            Fill::Index { into, distinct } => (Some(if into < UNKNOWN_WIDTHS { into.max(1) } else { 1 }), distinct),
        };
        let counts_up = scalar != Scalar::Bool && bound.is_none_or(|bound| width <= bound);
        let (kind, lanes) = match self.choices.below(10) {
            7.. if self.has(Construct::Literal) && !(is_distinct && width > 1) => {
                let bits =
                    if let Some(bound) = bound { self.choices.below(bound) as u64 } else { self.notable_bits(scalar) };
                (Kind::Full(width as u32), vec![bits])
            }
            5 | 6 if self.has(Construct::Arange) && counts_up => (Kind::Arange(width as u32), Vec::new()),
            _ => (Kind::Data, self.lanes_of(scalar, width, bound, is_distinct)),
        };
        let args = lanes.into_iter().map(|bits| Operand::Const(scalar, bits)).collect();
        Value { fill, ..self.at_depth(0, |builder| builder.define(kind, args, scalar, width)) }
    }

    fn lanes_of(&mut self, scalar: Scalar, width: usize, bound: Option<usize>, is_distinct: bool) -> Vec<u64> {
        let (mut random, style) = (self.choices.bulk(), self.choices.below(8));
        if let Some(bound) = bound.filter(|_| is_distinct) {
            let mut positions: Vec<_> = (0..bound as u64).collect();
            random.shuffle(&mut positions);
            return positions.into_iter().cycle().take(width).collect();
        }
        let mut lane = || match (bound, scalar.class(), style) {
            (Some(bound), ..) => random.u64(..bound as u64),
            (_, Class::Bool, 6 | 7) => style as u64 & 1,
            (_, Class::Bool, _) => random.bool().into(),
            // Quarters keep sums and products exact.
            (_, Class::Float, ..4) => scalar.encode(f64::from(random.i8(-12..=12)) / 4.0),
            (_, Class::Float, ..7) => scalar.encode(f64::from(random.u8(1..=48)) / 16.0),
            (_, Class::Float, _) => scalar.encode(random.f64() * 4.0 - 2.0),
            (_, _, 6 | 7) => random.u64(..) & scalar.mask(),
            (_, Class::Signed, 3..) => random.i64(-9..=9) as u64 & scalar.mask(),
            _ => random.u64(..10),
        };
        (0..width).map(|_| lane()).collect()
    }
}
