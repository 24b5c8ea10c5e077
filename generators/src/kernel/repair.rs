//! Makes a program defined on its inputs, by guarding only the operations that the judge objects to.

use super::FUEL;
use diverge_kernel::interp::{self, Expected, Fault, Stop, Undefined};
use diverge_kernel::*;

/// Guards can need guards. After this many rounds, an operation that still fails becomes a literal.
const GUARDED_ROUNDS: u32 = 3;
const MOST_ROUNDS: u32 = 40;

/// A defined program and the results that it may have.
#[derive(Clone, Debug)]
pub struct Judged {
    pub program: Program,
    /// `None` if the program does not finish. It can be compiled, but never run or compared.
    pub expected: Option<Expected>,
}

/// Returns `None` for a program whose undefined behaviour no guard can cure, such as a race.
pub fn repair(mut program: Program) -> Option<Judged> {
    for round in 0..MOST_ROUNDS {
        let mut faults = undefined_constants(&program);
        let expected = match interp::judge(&program, FUEL) {
            Ok(expected) => Some(expected),
            Err(Stop::OutOfFuel) => None,
            Err(Stop::Limit(_)) => return None,
            Err(Stop::Undefined(met)) => {
                faults.extend(met);
                None
            }
        };
        if faults.is_empty() {
            return Some(Judged { program, expected });
        }
        let mut changed = false;
        program.rewrite_exprs(&mut |expr| {
            if let Some(fault) = faults.iter().find(|fault| fault.site == expr.site()) {
                changed |= cure(expr, fault, round < GUARDED_ROUNDS);
            }
        });
        if !changed {
            return None;
        }
    }
    None
}

fn cure(expr: &mut Expr, fault: &Fault, may_guard: bool) -> bool {
    let is_guardable = may_guard && matches!(fault.kind, Undefined::Operand | Undefined::Domain);
    if let Kind::Op(op) = expr.kind
        && is_guardable
        && guard(op, expr)
    {
        return true;
    }
    match expr.kind {
        Kind::Index if matches!(fault.kind, Undefined::OutOfBounds | Undefined::Operand) => {
            let length = expr.args[0].ty.member_count();
            let index = &mut expr.args[1];
            let is_signed = index.ty.scalar().is_some_and(Scalar::is_signed);
            if is_signed { apply(index, Op::And, f64::from(length - 1)) } else { apply(index, Op::Rem, length.into()) }
        }
        Kind::Op(_) | Kind::Subgroup(_) => {
            // An operand keeps more of the computation alive than a literal does.
            let operand = expr.args.iter().position(|arg| arg.ty == expr.ty && arg.as_literal().is_none());
            *expr = operand.map_or_else(|| Expr::number(&expr.ty, 1.0), |index| expr.args[index].take());
        }
        _ => return false,
    }
    true
}

/// Makes `operand` into `op(operand, number)`.
fn apply(operand: &mut Expr, op: Op, number: f64) {
    let number = Expr::number(&operand.ty, number);
    *operand = Expr::op(op, [operand.take(), number]);
}

fn confine(operand: &mut Expr, low: f64, high: f64) {
    let [low, high] = [low, high].map(|end| Expr::number(&operand.ty, end));
    *operand = Expr::op(Op::Clamp, [operand.take(), low, high]);
}

fn make_positive(operand: &mut Expr) {
    *operand = Expr::op(Op::Abs, [operand.take()]);
    apply(operand, Op::Add, 0.5);
}

/// Changes an operation's operands so that it has a result. Returns false if there is no guard for it.
fn guard(op: Op, expr: &mut Expr) -> bool {
    let Some(scalar) = expr.args[0].ty.scalar() else { return false };
    match (op, scalar.class(), &mut expr.args[..]) {
        (Op::Div | Op::Rem, Class::Unsigned, [_, divisor]) => apply(divisor, Op::Max, 1.0),
        (Op::Div | Op::Rem | Op::Mod, Class::Signed, [dividend, divisor]) => {
            apply(divisor, Op::And, 63.0);
            apply(divisor, Op::Add, 1.0);
            if op != Op::Div {
                *dividend = Expr::op(Op::And, [dividend.take(), Expr::splat(expr.ty.clone(), scalar.mask() >> 1)]);
            }
        }
        (Op::Shl | Op::Shr, _, [_, amount]) => apply(amount, Op::And, f64::from(scalar.bits() - 1)),
        (Op::ExtractBits | Op::InsertBits, _, [.., offset, count]) => {
            [offset, count].into_iter().for_each(|part| apply(part, Op::And, 15.0))
        }
        (Op::Clamp | Op::SmoothStep, _, [first, second, third]) => {
            let (low, high) = if op == Op::Clamp { (second, third) } else { (first, second) };
            apply(low, Op::Min, 2.0);
            apply(high, Op::Max, 3.0);
        }
        (Op::Div | Op::Rem | Op::Mod, _, [_, operand])
        | (Op::Sqrt | Op::InverseSqrt | Op::Log | Op::Log2 | Op::Normalize | Op::Length, _, [operand])
        | (Op::Pow, _, [operand, _])
        | (Op::Atan2, _, [_, operand]) => make_positive(operand),
        (Op::Sin | Op::Cos, _, [angle]) => confine(angle, -3.0, 3.0),
        (Op::Tan | Op::Asin | Op::Acos, _, [operand]) => confine(operand, -0.75, 0.75),
        (Op::Convert, Class::Float, [operand]) => confine(operand, 0.25, 100.25),
        _ => return false,
    }
    true
}
