//! The two ways to hold a float: as the bits that one device gives, or as every result that is permitted.

use super::Undefined;
use crate::ir::Scalar;
use crate::ops::approx::{Approx, Bound, Precision, Slack};
use std::cmp::Ordering;

/// One scalar of one lane. An integer is its bits, with a default `S`.
pub(super) type Cell<S> = (u64, S);

pub(super) trait Floats {
    type Slack: Copy + Default;
    /// Whether undefined behaviour is reported where it arises. Otherwise it gives undefined values, since
    /// compilers may compute what a program never uses.
    const JUDGES: bool;

    /// Reads the bits of a float.
    fn decode(scalar: Scalar, bits: u64) -> Result<Cell<Self::Slack>, Undefined>;
    /// The bits of a float, as a bitcast sees them.
    fn encode(scalar: Scalar, cell: Cell<Self::Slack>) -> Result<u64, Undefined>;
    /// The float, or the middle of its interval.
    fn number(scalar: Scalar, cell: Cell<Self::Slack>) -> f64;
    fn apply(
        scalar: Scalar,
        exact: fn(f64, f64) -> f64,
        bound: Bound,
        args: [Cell<Self::Slack>; 2],
    ) -> Result<Cell<Self::Slack>, Undefined>;
    fn compare(scalar: Scalar, args: [Cell<Self::Slack>; 2]) -> Result<Option<Ordering>, Undefined>;
    /// Converts between two types of which at least one is a float.
    fn convert(from: Scalar, to: Scalar, cell: Cell<Self::Slack>) -> Result<Cell<Self::Slack>, Undefined>;

    /// Reads the bits of any scalar.
    fn load(scalar: Scalar, bits: u64) -> Result<Cell<Self::Slack>, Undefined> {
        if scalar.is_float() { Self::decode(scalar, bits) } else { Ok((bits, Self::Slack::default())) }
    }
}

/// The bits of a whole number as an integer of type `to`, if it fits.
fn fitted(whole: f64, to: Scalar) -> Result<u64, Undefined> {
    let bits = to.encode(whole);
    if whole.is_finite() && to.to_integer(bits) == whole as i128 { Ok(bits) } else { Err(Undefined::Domain) }
}

pub(super) struct Concrete;

impl Floats for Concrete {
    type Slack = ();
    const JUDGES: bool = false;

    fn decode(_: Scalar, bits: u64) -> Result<Cell<()>, Undefined> {
        Ok((bits, ()))
    }

    fn encode(_: Scalar, (bits, ()): Cell<()>) -> Result<u64, Undefined> {
        Ok(bits)
    }

    fn number(scalar: Scalar, (bits, ()): Cell<()>) -> f64 {
        scalar.to_f64(bits)
    }

    fn apply(
        scalar: Scalar,
        exact: fn(f64, f64) -> f64,
        _: Bound,
        [a, b]: [Cell<()>; 2],
    ) -> Result<Cell<()>, Undefined> {
        Ok((scalar.encode(exact(scalar.to_f64(a.0), scalar.to_f64(b.0))), ()))
    }

    fn compare(scalar: Scalar, [a, b]: [Cell<()>; 2]) -> Result<Option<Ordering>, Undefined> {
        Ok(scalar.to_f64(a.0).partial_cmp(&scalar.to_f64(b.0)))
    }

    fn convert(from: Scalar, to: Scalar, (bits, ()): Cell<()>) -> Result<Cell<()>, Undefined> {
        let number = from.to_f64(bits);
        Ok((if to.is_float() { to.encode(number) } else { fitted(number.trunc(), to)? }, ()))
    }
}

pub(super) struct Intervals;

impl Intervals {
    pub fn approx((bits, slack): Cell<Slack>) -> Approx {
        Approx { value: f64::from_bits(bits), slack }
    }

    fn cell(approx: Approx) -> Cell<Slack> {
        (approx.value.to_bits(), approx.slack)
    }
}

impl Floats for Intervals {
    type Slack = Slack;
    const JUDGES: bool = true;

    fn decode(scalar: Scalar, bits: u64) -> Result<Cell<Slack>, Undefined> {
        Approx::input(scalar.to_f64(bits), Precision::of(scalar)).map(Self::cell)
    }

    fn encode(scalar: Scalar, cell: Cell<Slack>) -> Result<u64, Undefined> {
        let approx = Self::approx(cell);
        // Nothing fixes the sign of a zero.
        if approx.is_exact() && approx.value != 0.0 {
            Ok(scalar.encode(approx.value))
        } else {
            Err(Undefined::Imprecise)
        }
    }

    fn number(_: Scalar, cell: Cell<Slack>) -> f64 {
        Self::approx(cell).value
    }

    fn apply(
        scalar: Scalar,
        _: fn(f64, f64) -> f64,
        bound: Bound,
        [a, b]: [Cell<Slack>; 2],
    ) -> Result<Cell<Slack>, Undefined> {
        bound(Self::approx(a), Self::approx(b), Precision::of(scalar)).map(Self::cell)
    }

    fn compare(scalar: Scalar, [a, b]: [Cell<Slack>; 2]) -> Result<Option<Ordering>, Undefined> {
        Self::approx(a).compare(Self::approx(b), Precision::of(scalar)).map(Some)
    }

    fn convert(from: Scalar, to: Scalar, cell: Cell<Slack>) -> Result<Cell<Slack>, Undefined> {
        let (approx, source, target) = (Self::approx(cell), Precision::of(from), Precision::of(to));
        if !from.is_float() {
            Approx::from_integer(from.to_integer(cell.0), target).map(Self::cell)
        } else if to.is_float() {
            approx.converted(source, target).map(Self::cell)
        } else if !to.is_signed() && approx.value < approx.tolerance(source) {
            Err(Undefined::Domain)
        } else {
            Ok((fitted(approx.stepped(source, f64::trunc)?.value, to)?, Slack::default()))
        }
    }
}
