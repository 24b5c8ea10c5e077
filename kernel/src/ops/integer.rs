//! Integer and bool operations on all lanes at once.

use crate::ir::Scalar;

/// Computes every lane of `out` and returns the mask of the lanes whose result is undefined.
pub(crate) type Kernel = fn(Int, &[&[u64]; 4], &mut [u64]) -> u64;

/// The type of an operation's first operand, and how strictly it is judged.
#[derive(Clone, Copy)]
pub struct Int {
    pub scalar: Scalar,
    /// Whether only what every language defines is defined.
    pub portable: bool,
}

/// A result and whether it is defined. An undefined one is the value that the generator's guard would give,
/// so that one run of the judge finds most of the guards that a program needs.
pub struct Checked(pub u64, pub bool);

impl From<u64> for Checked {
    fn from(bits: u64) -> Checked {
        Checked(bits, true)
    }
}

impl From<bool> for Checked {
    fn from(holds: bool) -> Checked {
        Checked(holds.into(), true)
    }
}

#[inline(always)]
pub(crate) fn each_lane<R: Into<Checked>>(
    int: Int,
    args: &[&[u64]; 4],
    out: &mut [u64],
    lane: impl Fn(Int, u64, u64, u64, u64) -> R,
) -> u64 {
    let [a, b, c, d] = args.map(|arg| &arg[..out.len()]);
    let mask = int.scalar.mask();
    let mut undefined = 0;
    for (i, out) in out.iter_mut().enumerate() {
        let Checked(bits, defined) = lane(int, a[i], b[i], c[i], d[i]).into();
        *out = bits & mask;
        undefined |= u64::from(!defined) << i;
    }
    undefined
}

impl Int {
    pub fn signed(self, bits: u64) -> i64 {
        self.scalar.sign_extend(bits)
    }

    fn width(self) -> u64 {
        self.scalar.bits().into()
    }

    /// A number that orders as `bits` does in this type.
    pub fn rank(self, bits: u64) -> u64 {
        bits ^ (u64::from(self.scalar.is_signed()) << (self.width() - 1))
    }

    pub fn shift(self, amount: u64, shifted: impl Fn(u64) -> u64) -> Checked {
        Checked(shifted(amount & (self.width() - 1)), amount < self.width())
    }

    pub fn divide(self, a: u64, b: u64) -> Checked {
        let overflows = a == 1 << (self.width() - 1) && b == self.scalar.mask();
        let divisor = Some(self.signed(b)).filter(|&divisor| divisor != 0).unwrap_or(1);
        Checked(self.signed(a).wrapping_div(divisor) as u64, b != 0 && !overflows)
    }

    /// The remainder with the sign of `a`, or if `floored` with that of `b`.
    pub fn remainder(self, a: u64, b: u64, floored: bool) -> Checked {
        let Checked(_, defined) = self.divide(a, b);
        let (a, b) = (self.signed(a), self.signed(b));
        let truncated = a.checked_rem(b).unwrap_or(0);
        let adjust = floored && truncated != 0 && (truncated < 0) != (b < 0);
        // Vulkan leaves the remainder of negative numbers undefined.
        Checked((truncated + if adjust { b } else { 0 }) as u64, defined && !(self.portable && (a < 0 || b < 0)))
    }

    /// The mask of a bit field, and whether it lies inside the type.
    fn field(self, offset: u64, count: u64) -> Checked {
        let inside = offset.saturating_add(count) <= self.width();
        let (offset, count) = if inside { (offset, count) } else { (offset & 15, count & 15) };
        Checked((((1u128 << count) - 1) << offset) as u64, inside)
    }

    pub fn extract_bits(self, base: u64, offset: u64, count: u64) -> Checked {
        let Checked(field, inside) = self.field(offset, count);
        if field == 0 {
            return Checked(0, inside);
        }
        let (at_top, spare) = (base << field.leading_zeros(), field.count_zeros());
        Checked(if self.scalar.is_signed() { (at_top as i64 >> spare) as u64 } else { at_top >> spare }, inside)
    }

    pub fn insert_bits(self, base: u64, part: u64, offset: u64, count: u64) -> Checked {
        let Checked(field, inside) = self.field(offset, count);
        Checked(base & !field | part.wrapping_shl(field.trailing_zeros()) & field, inside)
    }

    pub fn reverse(self, bits: u64) -> u64 {
        bits.reverse_bits() >> (64 - self.width())
    }

    pub fn highest_bit(self, bits: u64) -> u64 {
        let negative = self.scalar.is_signed() && self.signed(bits) < 0;
        let bits = if negative { !bits & self.scalar.mask() } else { bits };
        bits.checked_ilog2().map_or(u64::MAX, u64::from)
    }
}
