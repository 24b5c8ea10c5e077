//! Operations that are defined by other operations, in the forms whose precision Vulkan says they inherit.

use super::Op;
use crate::ir::{Scalar, Type};
use smallvec::SmallVec;
use std::f64::consts::FRAC_PI_2;

/// A register of the interpreter: one scalar on every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub index: u32,
    pub scalar: Scalar,
}

pub(crate) type Slots = SmallVec<Slot, 4>;

pub(crate) struct Operand<'a> {
    pub ty: &'a Type,
    pub slots: Slots,
}

/// Where formulas send their scalar steps.
pub(crate) trait Emit {
    fn op(&mut self, op: Op, args: &[Slot]) -> Slot;
    fn number(&mut self, like: Slot, number: f64) -> Slot;
    /// Makes `result` undefined where `condition` does not hold.
    fn require(&mut self, condition: Slot, result: Slot) -> Slot;
}

pub(crate) type Formula = fn(&mut dyn Emit, &[Slot]) -> Slot;
pub(crate) type Whole = fn(&mut dyn Emit, &[Operand]) -> Slots;

/// Emits a nested formula, written with [`Op`] names as functions and `{number}` typed like `$like`.
macro_rules! emit {
    ($e:ident, $like:expr, $op:ident($($arg:tt $(($($inner:tt)*))?),*)) => {{
        let args = [$(emit!($e, $like, $arg $(($($inner)*))?)),*];
        $e.op(Op::$op, &args)
    }};
    ($e:ident, $like:expr, {$number:expr}) => { $e.number($like, $number) };
    ($e:ident, $like:expr, $slot:ident) => { $slot };
}

/// Defines component-wise formulas, each from its operands' names and one [`emit!`] expression.
macro_rules! formulas {
    ($($name:ident($first:ident $(, $rest:ident)*) = { $($formula:tt)* })*) => {$(
        pub fn $name(e: &mut dyn Emit, args: &[Slot]) -> Slot {
            let &[$first $(, $rest)*] = args else { unreachable!("operands are checked against the shape") };
            emit!(e, $first, $($formula)*)
        }
    )*};
}

formulas! {
    sign(x) = { Select(Gt(x, {0.0}), {1.0}, Select(Lt(x, {0.0}), {-1.0}, {0.0})) }
    fract(x) = { Sub(x, Floor(x)) }
    fma(a, b, c) = { Add(Mul(a, b), c) }
    mix(x, y, t) = { Add(Mul(x, Sub({1.0}, t)), Mul(y, t)) }
    // Drivers spell it as a difference, whose terms may then be reassociated with those around it.
    step(edge, x) = { Sub({1.0}, Select(Lt(x, edge), {1.0}, {0.0})) }
    pow(x, y) = { Exp2(Mul(y, Log2(x))) }
    atan(x) = { Atan2(x, {1.0}) }
    asin(x) = { Atan2(x, Sqrt(Sub({1.0}, Mul(x, x)))) }
    // Drivers take the arcsine from a right angle, whose terms may then be reassociated with those around it.
    acos(x) = { Sub({FRAC_PI_2}, Sub({FRAC_PI_2}, Atan2(Sqrt(Sub({1.0}, Mul(x, x))), x))) }
}

pub fn clamp(e: &mut dyn Emit, args: &[Slot]) -> Slot {
    let (x, low, high) = (args[0], args[1], args[2]);
    let (ordered, result) = (emit!(e, x, Le(low, high)), emit!(e, x, Min(Max(x, low), high)));
    e.require(ordered, result)
}

pub fn smooth_step(e: &mut dyn Emit, args: &[Slot]) -> Slot {
    let (low, high, x) = (args[0], args[1], args[2]);
    let t = emit!(e, x, Min(Max(Div(Sub(x, low), Sub(high, low)), { 0.0 }), { 1.0 }));
    let (ordered, result) = (emit!(e, x, Lt(low, high)), emit!(e, x, Mul(Mul(t, t), Sub({ 3.0 }, Mul({ 2.0 }, t)))));
    e.require(ordered, result)
}

pub fn remainder(e: &mut dyn Emit, args: &[Slot], rounding: Op) -> Slot {
    let (x, y) = (args[0], args[1]);
    let quotient = e.op(Op::Div, args);
    let whole = e.op(rounding, &[quotient]);
    emit!(e, x, Sub(x, Mul(y, whole)))
}

pub fn ratio(e: &mut dyn Emit, args: &[Slot], numerator: Op, denominator: Op) -> Slot {
    let parts = [e.op(numerator, args), e.op(denominator, args)];
    e.op(Op::Div, &parts)
}

pub fn hyperbolic(e: &mut dyn Emit, args: &[Slot], combine: Op) -> Slot {
    let x = args[0];
    let halves = [emit!(e, x, Exp(x)), emit!(e, x, Exp(Neg(x)))];
    let both = e.op(combine, &halves);
    emit!(e, x, Mul(both, { 0.5 }))
}

pub fn fold(e: &mut dyn Emit, op: Op, slots: &[Slot]) -> Slots {
    [slots[1..].iter().fold(slots[0], |sum, &next| e.op(op, &[sum, next]))].into()
}

fn pairwise(e: &mut dyn Emit, op: Op, a: &[Slot], b: &[Slot]) -> Slots {
    a.iter().zip(b.iter().cycle()).map(|(&a, &b)| e.op(op, &[a, b])).collect()
}

fn sum_of_products(e: &mut dyn Emit, a: &[Slot], b: &[Slot]) -> Slot {
    let products = pairwise(e, Op::Mul, a, b);
    fold(e, Op::Add, &products)[0]
}

fn norm(e: &mut dyn Emit, vector: &[Slot]) -> Slots {
    let square = sum_of_products(e, vector, vector);
    [e.op(Op::Sqrt, &[square])].into()
}

pub fn dot(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    [sum_of_products(e, &args[0].slots, &args[1].slots)].into()
}

pub fn length(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    norm(e, &args[0].slots)
}

pub fn distance(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    let difference = pairwise(e, Op::Sub, &args[0].slots, &args[1].slots);
    norm(e, &difference)
}

pub fn normalize(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    let length = norm(e, &args[0].slots);
    pairwise(e, Op::Div, &args[0].slots, &length)
}

pub fn reflect(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    let (incident, normal) = (&args[0].slots, &args[1].slots);
    let along = sum_of_products(e, normal, incident);
    let twice = emit!(e, along, Mul({ 2.0 }, along));
    let offset = pairwise(e, Op::Mul, normal, &[twice]);
    pairwise(e, Op::Sub, incident, &offset)
}

pub fn face_forward(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    let along = sum_of_products(e, &args[2].slots, &args[1].slots);
    let keep = emit!(e, along, Lt(along, { 0.0 }));
    args[0].slots.iter().map(|&normal| emit!(e, normal, Select(keep, normal, Neg(normal)))).collect()
}

pub fn cross(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    let (a, b) = (&args[0].slots, &args[1].slots);
    let component = |(i, j): (usize, usize)| {
        let (ai, aj, bi, bj) = (a[i], a[j], b[i], b[j]);
        emit!(e, ai, Sub(Mul(ai, bj), Mul(aj, bi)))
    };
    [(1, 2), (2, 0), (0, 1)].into_iter().map(component).collect()
}

pub fn scale(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    pairwise(e, Op::Mul, &args[0].slots, &args[1].slots)
}

/// The rows of a matrix laid end to end. A vector is one row.
fn by_rows(operand: &Operand) -> Slots {
    let rows = operand.ty.member_start(1);
    (0..rows).flat_map(|row| operand.slots.iter().skip(row).step_by(rows).copied()).collect()
}

pub fn product(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    let (rows, inner) = (by_rows(&args[0]), args[0].ty.member_count() as usize);
    let pairs = args[1].slots.chunks(inner).flat_map(|column| rows.chunks(inner).map(move |row| (row, column)));
    pairs.map(|(row, column)| sum_of_products(e, row, column)).collect()
}

pub fn outer(e: &mut dyn Emit, args: &[Operand]) -> Slots {
    args[1].slots.iter().flat_map(|&factor| pairwise(e, Op::Mul, &args[0].slots, &[factor])).collect()
}

pub fn transpose(_: &mut dyn Emit, args: &[Operand]) -> Slots {
    by_rows(&args[0])
}
