//! The derivative of each operation. A lane-wise factor serves both modes.

use super::variable::Scatter;
use crate::error::{Error, Result};
use crate::trace::{Tracer, Value, Write};
use diverge_kernel::Op;
use std::f64::consts::LN_2;

pub(super) const ADD: Write = Write { op: Some(Op::Add), returns_old: false };
pub(super) const REPLACE: Write = Write { op: None, returns_old: false };

pub(super) fn add(tracer: &Tracer, sum: Option<Value>, term: Value) -> Result<Value> {
    match sum {
        Some(sum) => tracer.op(Op::Add, &[&sum, &term]),
        None => Ok(term),
    }
}

/// A zero stays zero even if the factor is not finite, as it may be in a lane whose result is not selected.
pub(super) fn scale(tracer: &Tracer, change: &Value, factor: &Value) -> Result<Value> {
    let is_finite = factor.literal().is_some_and(|bits| factor.scalar.to_f64(bits).is_finite());
    if is_finite {
        return tracer.op(Op::Mul, &[change, factor]);
    }
    Ok(formula!(tracer, change.scalar, Select(Eq(change, [0.0]), [0.0], Mul(change, factor))))
}

/// `change` times the derivative of `op` by one operand, or `None` if that is zero everywhere.
pub(super) fn lanewise(tracer: &Tracer, op: Op, kept: &[Value], by: usize, change: &Value) -> Result<Option<Value>> {
    macro_rules! f {
        ($($formula:tt)+) => { formula!(tracer, change.scalar, $($formula)+) };
    }
    let only_where = |holds: Value, is_taken: bool| {
        Ok(Some(if is_taken { f!(Select(holds, change, [0.0])) } else { f!(Select(holds, [0.0], change)) }))
    };
    let factor = match (op, by, kept) {
        (Op::Floor | Op::Ceil | Op::Trunc | Op::Round | Op::RoundEven | Op::Sign | Op::Step, ..) => return Ok(None),
        (Op::Add | Op::Fract, ..) | (Op::Sub | Op::Rem | Op::Mod, 0, _) | (Op::Fma, 2, _) => {
            return Ok(Some(change.clone()));
        }
        (Op::Sub | Op::Neg, ..) => return Ok(Some(f!(Neg(change)))),
        (Op::Select, _, [condition]) => return only_where(condition.clone(), by == 1),
        (Op::Min, _, [a, b, _]) => return only_where(f!(Le(a, b)), by == 0),
        (Op::Max, _, [a, b, _]) => return only_where(f!(Gt(a, b)), by == 0),
        (Op::Clamp, 0, [x, low, high, _]) => return only_where(f!(And(Gt(x, low), Le(x, high))), true),
        (Op::Clamp, 1, [x, low, high, _]) => return only_where(f!(And(Le(x, low), Le(low, high))), true),
        (Op::Clamp, _, [x, low, high, _]) => return only_where(f!(Le(Max(x, low), high)), false),
        (Op::Abs, _, [x, _]) => return Ok(Some(f!(Select(Lt(x, [0.0]), Neg(change), change)))),
        (Op::Mul | Op::Fma, ..) => kept[1 - by].clone(),
        (Op::Div, 0, [_, b, _]) => f!(Div([1.0], b)),
        (Op::Div, _, [_, b, result]) => f!(Neg(Mul(result, Div([1.0], b)))),
        (Op::Rem, _, [a, b, _]) => f!(Neg(Trunc(Div(a, b)))),
        (Op::Mod, _, [a, b, _]) => f!(Neg(Floor(Div(a, b)))),
        (Op::Mix, 0, [_, _, t, _]) => f!(Sub([1.0], t)),
        (Op::Mix, 1, [_, _, t, _]) => t.clone(),
        (Op::Mix, _, [a, b, ..]) => f!(Sub(b, a)),
        (Op::SmoothStep, _, [low, high, x, _]) => {
            let t = f!(Clamp(Div(Sub(x, low), Sub(high, low)), [0.0], [1.0]));
            let slope = f!(Div(Mul(Mul([6.0], t), Sub([1.0], t)), Sub(high, low)));
            match by {
                0 => f!(Mul(slope, Sub(t, [1.0]))),
                1 => f!(Neg(Mul(slope, t))),
                _ => slope,
            }
        }
        (Op::Sqrt, _, [_, result]) => f!(Div([0.5], result)),
        (Op::InverseSqrt, _, [_, result]) => f!(Mul([-0.5], Mul(result, Mul(result, result)))),
        (Op::Exp, _, [_, result]) => result.clone(),
        (Op::Exp2, _, [_, result]) => f!(Mul(result, [LN_2])),
        (Op::Log, _, [x, _]) => f!(Div([1.0], x)),
        (Op::Log2, _, [x, _]) => f!(Div([1.0 / LN_2], x)),
        (Op::Pow, 0, [x, y, _]) => f!(Mul(y, Pow(x, Sub(y, [1.0])))),
        (Op::Pow, _, [x, _, result]) => f!(Mul(result, Log(x))),
        (Op::Sin, _, [x, _]) => f!(Cos(x)),
        (Op::Cos, _, [x, _]) => f!(Neg(Sin(x))),
        (Op::Tan, _, [_, result]) => f!(Fma(result, result, [1.0])),
        (Op::Asin, _, [x, _]) => f!(InverseSqrt(Sub([1.0], Mul(x, x)))),
        (Op::Acos, _, [x, _]) => f!(Neg(InverseSqrt(Sub([1.0], Mul(x, x))))),
        (Op::Atan, _, [x, _]) => f!(Div([1.0], Fma(x, x, [1.0]))),
        (Op::Atan2, 0, [y, x, _]) => f!(Div(x, Fma(x, x, Mul(y, y)))),
        (Op::Atan2, _, [y, x, _]) => f!(Neg(Div(y, Fma(x, x, Mul(y, y))))),
        (Op::Sinh, _, [x, _]) => f!(Cosh(x)),
        (Op::Cosh, _, [x, _]) => f!(Sinh(x)),
        (Op::Tanh, _, [x, _]) => f!(Div([1.0], Mul(Cosh(x), Cosh(x)))),
        _ => return Err(Error::Internal(format!("`{op}` has no derivative"))),
    };
    scale(tracer, change, &factor).map(Some)
}

/// The derivative of a product, minimum or maximum by each element. Equal extremes share it.
pub(super) fn reduction(tracer: &Tracer, op: Op, [x, result]: &[Value; 2]) -> Result<Value> {
    let scalar = x.scalar;
    let is_special =
        if op == Op::Mul { formula!(tracer, scalar, Eq(x, [0.0])) } else { tracer.op(Op::Eq, &[x, result])? };
    let special = tracer.cast(&is_special, scalar)?;
    let count = tracer.reduce(Op::Add, &special)?;
    if op != Op::Mul {
        return tracer.op(Op::Div, &[&special, &count]);
    }
    // The product of the others cannot be had by dividing by zero, so zeros are counted apart.
    let nonzero = formula!(tracer, scalar, Select(is_special, [1.0], x));
    let product = tracer.reduce(Op::Mul, &nonzero)?;
    Ok(formula!(tracer, scalar, Select(Eq(count, special), Div(product, nonzero), [0.0])))
}

/// The derivatives of a scatter by minimum or maximum: of each element by what it was, and by each lane's value.
pub(super) fn extreme_scatter(tracer: &Tracer, scatter: &Scatter, compared: &[Value; 3]) -> Result<[Value; 2]> {
    if scatter.op == Some(Op::Mul) {
        return Err(Error::Unsupported("the derivative of a scatter that multiplies"));
    }
    let ([before, value, after], access) = (compared, &scatter.access);
    let (scalar, found, mask) = (value.scalar, tracer.gather(after, access)?, &access.mask);
    let kept = tracer.cast(&tracer.op(Op::Eq, &[before, after])?, scalar)?;
    let won = tracer.cast(&formula!(tracer, scalar, And(mask, Eq(value, found))), scalar)?;
    let mut count = kept.clone();
    tracer.scatter(&mut count, ADD, &won, access)?;
    let rivals = tracer.gather(&count, access)?;
    Ok([formula!(tracer, scalar, Div(kept, Max(count, [1.0]))), formula!(tracer, scalar, Div(won, Max(rivals, [1.0])))])
}

/// The write that carries a derivative through a scatter inside a region.
pub(super) fn linear_write(op: Option<Op>) -> Result<Write> {
    match op {
        None => Ok(REPLACE),
        Some(Op::Add) => Ok(ADD),
        _ => {
            Err(Error::Unsupported("in a recorded region, the derivative of a scatter that neither adds nor replaces"))
        }
    }
}
