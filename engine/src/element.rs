//! The types of an array's elements.

use crate::error::{Error, Result};
use diverge_kernel::Scalar;

/// A Rust type that arrays can hold.
pub trait Element: Copy {
    const SCALAR: Scalar;

    /// The value's bits, zero-extended.
    fn into_bits(self) -> u64;
    fn with_bits(bits: u64) -> Self;
}

macro_rules! elements {
    ($($type:ty: $scalar:ident, $into:expr, $with:expr;)+) => {$(
        impl Element for $type {
            const SCALAR: Scalar = Scalar::$scalar;

            #[inline]
            fn into_bits(self) -> u64 {
                $into(self)
            }

            #[inline]
            fn with_bits(bits: u64) -> Self {
                $with(bits)
            }
        }
    )+};
}

elements! {
    bool: Bool, u64::from, |bits| bits != 0;
    u32: U32, u64::from, |bits| bits as u32;
    i32: I32, |value| u64::from(value as u32), |bits| bits as i32;
    u64: U64, u64::from, u64::from;
    i64: I64, i64::cast_unsigned, u64::cast_signed;
    f32: F32, |value| u64::from(f32::to_bits(value)), |bits| f32::from_bits(bits as u32);
    f64: F64, f64::to_bits, f64::from_bits;
}

pub(crate) fn expect_element(scalar: Scalar) -> Result<()> {
    match scalar.bits() {
        1 | 32 | 64 => Ok(()),
        _ => Err(Error::Type { what: "an array", expected: "bool or a 32- or 64-bit number", found: scalar }),
    }
}

/// The bytes that an element takes in memory.
pub(crate) const fn size(scalar: Scalar) -> usize {
    scalar.bits().div_ceil(8) as usize
}
