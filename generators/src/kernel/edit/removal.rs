//! Takes one feature out of a program, disturbing as little else as it can.

use super::statements::{size, splice, unwrappings};
use super::{calls, tidy};
use crate::kernel::{FUEL, Judged, repair};
use diverge_kernel::*;

/// The program without `feature`, or `None` if what is left is not a valid program.
///
/// The way to an invocation's own inputs and results stays, though it goes through an array and a struct.
pub fn without(original: &Program, feature: Feature) -> Option<Judged> {
    let mut program = original.clone();
    program.spelling.set(feature, false);
    if !feature.is_spelling() {
        if matches!(feature, Feature::Construct(Construct::RuntimeArray | Construct::SpecLength)) {
            program.globals.iter_mut().for_each(|global| global.length = Length::Fixed);
        }
        remove_expressions(&mut program, feature);
        remove_statements(&mut program, feature);
        tidy::drop_unreachable_tails(&mut program);
        tidy::fill_orphans(&mut program, |_, _| None);
        tidy::drop_unused(&mut program);
    }
    check_shape(&program).ok()?;
    repair(program)
}

fn remove_expressions(program: &mut Program, feature: Feature) {
    let mut values = interp::observe(program, FUEL);
    let Program { globals, functions, .. } = program;
    for function in functions {
        let roles: Vec<Role> = function.locals.iter().map(|local| local.role.clone()).collect();
        let uses = |expr: &Expr| match (&expr.kind, &expr.root().kind) {
            (Kind::Length(global), _) if globals[global.0].length == Length::Fixed => true,
            (_, Kind::Global(global)) if globals[global.0].space == Space::Storage => {
                !expr.ty.is_aggregate() && (Features::of_type(&expr.ty) | Features::of_stored(&expr.ty)).has(feature)
            }
            (_, Kind::Global(global)) if Features::of_global(&globals[global.0]).has(feature) => true,
            (_, Kind::Local(local))
                if matches!(roles[local.0], Role::Variable(_)) && feature == Construct::Variable.into() =>
            {
                true
            }
            _ => Features::of_type(&expr.ty).has(feature) || Features::of_expr(expr) == Some(feature),
        };
        let is_tainted = |expr: &Expr| uses(expr) || expr.args.iter().any(uses);
        function.rewrite_blocks(&mut |stmts| {
            stmts.retain(
                |stmt| !matches!(stmt, Stmt::Store { target, .. } | Stmt::Atomic { target, .. } if is_tainted(target)),
            );
        });
        function.rewrite_exprs(&mut |expr| {
            // What does not run as a value may be a place, or the whole that a member is taken from.
            let may_be_place =
                matches!(expr.root().kind, Kind::Global(_) | Kind::Local(_)) && expr.ty.member_count() > 0;
            let seen = values.remove(&expr.site());
            if Features::of_expr(expr) == Some(feature) && respell(expr) {
                return;
            }
            if is_tainted(expr) && (seen.is_some() || !may_be_place) {
                // An operand keeps what it computes in play, and with it any other failure.
                let operand = expr.args.iter().position(|arg| arg.ty == expr.ty && arg.as_literal().is_none());
                *expr = operand.map_or_else(|| tidy::stand_in(&expr.ty, seen), |index| expr.args[index].take());
            }
        });
        function.rewrite_blocks(&mut |stmts| stmts.retain(|stmt| !(stmt.is_straight() && stmt.exprs().any(uses))));
    }
}

/// Says the same with another operation where loops rely on this one to end. Returns whether there is such a way.
fn respell(expr: &mut Expr) -> bool {
    let (&Kind::Op(op), [a, b]) = (&expr.kind, &mut expr.args[..]) else { return false };
    let zero = Expr::number(&a.ty, 0.0);
    *expr = match op {
        Op::Lt => Expr::op(Op::Gt, [b.take(), a.take()]),
        Op::Gt => Expr::op(Op::Lt, [b.take(), a.take()]),
        Op::Le => Expr::op(Op::Ge, [b.take(), a.take()]),
        Op::Ge => Expr::op(Op::Le, [b.take(), a.take()]),
        Op::Add => Expr::op(Op::Sub, [a.take(), Expr::op(Op::Sub, [zero, b.take()])]),
        Op::Sub => Expr::op(Op::Add, [a.take(), Expr::op(Op::Mul, [b.take(), Expr::number(&zero.ty, -1.0)])]),
        _ => return false,
    };
    true
}

fn remove_statements(program: &mut Program, feature: Feature) {
    if matches!(feature, Feature::Construct(Construct::Call | Construct::PointerParameter)) {
        // Callees come first, so going backwards leaves the positions still to come as they are.
        let mut is_call = Vec::new();
        program.walk_stmts(&mut |stmt| is_call.push(matches!(stmt, Stmt::Call { .. })));
        (0..is_call.len())
            .rev()
            .filter(|&position| is_call[position])
            .for_each(|position| calls::inline(program, position));
    }
    if feature == Construct::StorageBarrier.into() {
        program.rewrite_stmts(&mut |stmt| {
            if let Stmt::Barrier { storage } = stmt {
                *storage = false;
            }
        });
    }
    let has_it = |stmt: &Stmt| Features::of_stmt(stmt).has(feature);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        splice(program, &mut |_, stmt| {
            let is_same_kind = |other: &Stmt| std::mem::discriminant(other) == std::mem::discriminant(stmt);
            let lacks_it = |option: &Vec<Stmt>| {
                !option.iter().any(|other| has_it(other) && (is_same_kind(other) || size(other) >= size(stmt)))
            };
            let fullest = || {
                unwrappings(stmt)
                    .into_iter()
                    .filter(lacks_it)
                    .max_by_key(|option| option.iter().map(size).sum::<usize>())
            };
            changed |= has_it(stmt);
            has_it(stmt).then(|| fullest().unwrap_or_default())
        });
    }
}
