//! Dual numbers on intervals: a value with its partial derivatives.

use super::Reason;
use diverge_kernel::scalar::Judged;
use diverge_kernel::{Op, Scalar};
use std::f64::consts::LN_2;

/// PTX's bound on `tanh.approx.f32`. A GPU's other approximate instructions keep to Vulkan's bounds.
const HARDWARE_TANH_ERROR: f64 = 1.0 / 2048.0;

/// One lane.
#[derive(Clone, Debug)]
pub(super) struct Dual {
    pub value: Judged,
    /// The derivative by each input that it depends on, in the order of the inputs' numbers.
    pub slopes: Vec<(u32, Judged)>,
}

impl From<Judged> for Dual {
    fn from(value: Judged) -> Dual {
        Dual { value, slopes: Vec::new() }
    }
}

impl Dual {
    pub fn is_true(&self) -> bool {
        self.value.bits() != 0
    }

    /// Applies an operation that gives a `result`.
    pub fn apply(op: Op, args: &[&Dual], result: Scalar) -> Result<Dual, Reason> {
        let all: [Judged; 3] = std::array::from_fn(|at| args[at.min(args.len() - 1)].value);
        let values = &all[..args.len()];
        let has_slopes = result.is_float() && args.iter().any(|arg| !arg.slopes.is_empty());
        let value = match op {
            Op::Select => return Ok(args[if args[0].is_true() { 1 } else { 2 }].clone()),
            Op::Bitcast => return Ok(values[0].bitcast(result)?.into()),
            Op::Convert => values[0].convert(result)?,
            Op::Tanh if result == Scalar::F32 => Judged::apply(op, values)?.widened(HARDWARE_TANH_ERROR)?,
            _ => Judged::apply(op, values)?,
        };
        let mut dual = Dual::from(value);
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| has_slopes && !arg.slopes.is_empty()) {
            match partial_derivative(op, values, value, position)? {
                Partial::Zero => {}
                Partial::One => dual.add_slopes(arg.slopes.iter().copied())?,
                Partial::Factor(factor) => dual.add_slopes(arg.scaled_slopes(factor)?)?,
            }
        }
        Ok(dual)
    }

    pub fn scaled_slopes(&self, factor: Judged) -> Result<Vec<(u32, Judged)>, Reason> {
        let scaled = |&(input, slope): &(u32, Judged)| {
            Ok((input, Judged::apply(Op::Mul, &[slope, factor.convert(slope.scalar())?])?))
        };
        self.slopes.iter().map(scaled).collect()
    }

    pub fn add_slopes(&mut self, slopes: impl IntoIterator<Item = (u32, Judged)>) -> Result<(), Reason> {
        for (input, slope) in slopes {
            match self.slopes.binary_search_by_key(&input, |&(input, _)| input) {
                Ok(at) => self.slopes[at].1 = Judged::apply(Op::Add, &[self.slopes[at].1, slope])?,
                Err(at) => self.slopes.insert(at, (input, slope)),
            }
        }
        Ok(())
    }
}

enum Partial {
    Zero,
    One,
    Factor(Judged),
}

/// Evaluates a nested formula, written with [`Op`] names as functions and `{number}` typed like `$like`.
macro_rules! formula {
    ($like:ident: $op:ident($($arg:tt $(($($inner:tt)*))?),*)) => {
        Judged::apply(Op::$op, &[$(formula!($like: $arg $(($($inner)*))?)),*])?
    };
    ($like:ident: {$number:expr}) => { Judged::number($like.scalar(), $number)? };
    ($like:ident: $value:ident) => { $value };
}

/// The derivative of `result` by the operand at `position`.
fn partial_derivative(op: Op, args: &[Judged], result: Judged, position: usize) -> Result<Partial, Reason> {
    let (a, b, y) = (args[0], args[args.len().min(2) - 1], result);
    let is_less = |a: Judged, b: Judged| match (formula!(a: Lt(a, b)).bits(), formula!(a: Gt(a, b)).bits()) {
        (0, 0) => Err(Reason::Kink),
        (less, _) => Ok(less != 0),
    };
    Ok(Partial::Factor(match (op, position) {
        (Op::Add | Op::Convert, _) | (Op::Sub, 0) | (Op::Fma, 2) => return Ok(Partial::One),
        (Op::Min | Op::Max, _) => {
            let is_first = is_less(a, b)? == (op == Op::Min);
            return Ok(if is_first == (position == 0) { Partial::One } else { Partial::Zero });
        }
        (Op::Sub | Op::Neg, _) => formula!(a: {-1.0}),
        (Op::Abs, _) => formula!(a: {if is_less(a, Judged::zero(a.scalar()))? { -1.0 } else { 1.0 }}),
        (Op::Mul | Op::Fma, 0) => b,
        (Op::Mul | Op::Fma, _) => a,
        (Op::Div, 0) => formula!(a: Div({1.0}, b)),
        (Op::Div, _) => formula!(a: Neg(Div(y, b))),
        (Op::Sqrt, _) => formula!(a: Div({0.5}, y)),
        (Op::InverseSqrt, _) => formula!(a: Mul(Mul({-0.5}, y), Mul(y, y))),
        (Op::Exp, _) => y,
        (Op::Exp2, _) => formula!(a: Mul(y, {LN_2})),
        (Op::Log, _) => formula!(a: Div({1.0}, a)),
        (Op::Log2, _) => formula!(a: Div({1.0}, Mul(a, {LN_2}))),
        (Op::Pow, 0) => formula!(a: Div(Mul(b, y), a)),
        (Op::Pow, _) => formula!(a: Mul(y, Log(a))),
        (Op::Sin, _) => formula!(a: Cos(a)),
        (Op::Cos, _) => formula!(a: Neg(Sin(a))),
        (Op::Tan, _) => formula!(a: Div({1.0}, Mul(Cos(a), Cos(a)))),
        (Op::Asin, _) => formula!(a: InverseSqrt(Sub({1.0}, Mul(a, a)))),
        (Op::Acos, _) => formula!(a: Neg(InverseSqrt(Sub({1.0}, Mul(a, a))))),
        (Op::Atan, _) => formula!(a: Div({1.0}, Add({1.0}, Mul(a, a)))),
        (Op::Atan2, 0) => formula!(a: Div(b, Add(Mul(a, a), Mul(b, b)))),
        (Op::Atan2, _) => formula!(a: Div(Neg(a), Add(Mul(a, a), Mul(b, b)))),
        (Op::Sinh, _) => formula!(a: Cosh(a)),
        (Op::Cosh, _) => formula!(a: Sinh(a)),
        (Op::Tanh, _) => formula!(a: Sub({1.0}, Mul(y, y))),
        (Op::Floor | Op::Ceil | Op::Trunc | Op::RoundEven, _) => return Ok(Partial::Zero),
        _ => unreachable!("{op} gives no float, or is not an operation of arrays"),
    }))
}
