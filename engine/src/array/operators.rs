//! Operators and mathematical functions: short forms of [`Array::apply`] that panic where it fails.

use super::Array;
use crate::error::{Error, Result};
use diverge_kernel::{Op, Scalar};

/// An array, or a plain number that takes the type of the array beside it.
pub trait Operand {
    /// The operand as an array. A number must be one that the type of `other` can hold.
    fn beside(self, other: &Array) -> Result<Array>;
}

impl Operand for Array {
    fn beside(self, _: &Array) -> Result<Array> {
        Ok(self)
    }
}

impl Operand for &Array {
    fn beside(self, _: &Array) -> Result<Array> {
        Ok(self.clone())
    }
}

impl Operand for bool {
    fn beside(self, other: &Array) -> Result<Array> {
        Ok(other.engine.literal(self))
    }
}

fn misfit(found: Scalar) -> Error {
    Error::Type { what: "the array beside a number", expected: "a type that holds the number", found }
}

fn float(number: f64, other: &Array) -> Result<Array> {
    let scalar = other.scalar();
    if scalar.is_float() { other.engine.full_bits(scalar, scalar.encode(number), 1) } else { Err(misfit(scalar)) }
}

fn integer(number: i128, other: &Array) -> Result<Array> {
    let (scalar, bits) = (other.scalar(), number as u64 & other.scalar().mask());
    let fits = scalar.is_integer() && scalar.to_integer(bits) == number;
    if fits { other.engine.full_bits(scalar, bits, 1) } else { float(number as f64, other) }
}

#[track_caller]
fn or_panic(result: Result<Array>) -> Array {
    match result {
        Ok(array) => array,
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn binary(op: Op, left: &Array, right: impl Operand) -> Array {
    or_panic(right.beside(left).and_then(|right| Array::apply(op, &[left, &right])))
}

macro_rules! numbers {
    ($($number:ty => $convert:ident),+) => {$(
        impl Operand for $number {
            fn beside(self, other: &Array) -> Result<Array> {
                $convert(self.into(), other)
            }
        }
    )+};
}

numbers!(i32 => integer, u32 => integer, i64 => integer, u64 => integer, f32 => float, f64 => float);

/// Implements one operator for an owned and a borrowed array.
macro_rules! operator {
    ($trait:ident $method:ident $op:ident, $array:ty, [$($number:ty),*]) => {
        impl<T: Operand> std::ops::$trait<T> for $array {
            type Output = Array;

            #[track_caller]
            fn $method(self, right: T) -> Array {
                binary(Op::$op, &self, right)
            }
        }

        $(impl std::ops::$trait<$array> for $number {
            type Output = Array;

            #[track_caller]
            fn $method(self, right: $array) -> Array {
                binary(Op::$op, &or_panic(self.beside(&right)), right)
            }
        })*
    };
    ($($trait:ident $method:ident $assign_trait:ident $assign:ident $op:ident;)+) => {$(
        // One type of each kind on the left, so that a bare number there needs no suffix.
        operator!($trait $method $op, Array, [i32, f64]);
        operator!($trait $method $op, &Array, [i32, f64]);

        impl<T: Operand> std::ops::$assign_trait<T> for Array {
            #[track_caller]
            fn $assign(&mut self, right: T) {
                *self = binary(Op::$op, self, right);
            }
        }
    )+};
}

operator! {
    Add add AddAssign add_assign Add;
    Sub sub SubAssign sub_assign Sub;
    Mul mul MulAssign mul_assign Mul;
    Div div DivAssign div_assign Div;
    Rem rem RemAssign rem_assign Rem;
    BitAnd bitand BitAndAssign bitand_assign And;
    BitOr bitor BitOrAssign bitor_assign Or;
    BitXor bitxor BitXorAssign bitxor_assign Xor;
    Shl shl ShlAssign shl_assign Shl;
    Shr shr ShrAssign shr_assign Shr;
}

macro_rules! prefix_operators {
    ($($op:ident $method:ident $array:ty),+) => {$(
        impl std::ops::$op for $array {
            type Output = Array;

            #[track_caller]
            fn $method(self) -> Array {
                or_panic(Array::apply(Op::$op, &[&self]))
            }
        }
    )+};
}

prefix_operators!(Neg neg Array, Neg neg &Array, Not not Array, Not not &Array);

macro_rules! functions {
    ($($method:ident($($operand:ident),*) $op:ident),+) => {$(
        #[doc = concat!("Applies [`Op::", stringify!($op), "`] in each lane.")]
        #[track_caller]
        pub fn $method(&self $(, $operand: impl Operand)*) -> Array {
            or_panic(Array::apply(Op::$op, &[self $(, &or_panic($operand.beside(self)))*]))
        }
    )+};
}

impl Array {
    functions! {
        abs() Abs, sign() Sign, floor() Floor, ceil() Ceil, trunc() Trunc, round_even() RoundEven,
        sqrt() Sqrt, inverse_sqrt() InverseSqrt, exp() Exp, exp2() Exp2, log() Log, log2() Log2, pow(exponent) Pow,
        sin() Sin, cos() Cos, tan() Tan, asin() Asin, acos() Acos, atan() Atan, atan2(x) Atan2,
        sinh() Sinh, cosh() Cosh, tanh() Tanh,
        min(other) Min, max(other) Max, clamp(low, high) Clamp, fma(factor, term) Fma,
        eq(other) Eq, ne(other) Ne, lt(other) Lt, le(other) Le, gt(other) Gt, ge(other) Ge
    }

    /// Takes `then` in the lanes where this array of bools is true, and `otherwise` in the rest.
    #[track_caller]
    pub fn select(&self, then: impl std::borrow::Borrow<Array>, otherwise: impl Operand) -> Array {
        let then = then.borrow();
        or_panic(otherwise.beside(then).and_then(|otherwise| Array::apply(Op::Select, &[self, then, &otherwise])))
    }
}
