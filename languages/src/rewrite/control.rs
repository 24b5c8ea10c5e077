//! Loops and subgroup operations.

use super::editor::{Editor, convert, each_expr, each_stmt};
use crate::Language;
use diverge_kernel::{Expr, Kind, Op, Program, Scalar, Stmt, Subgroup, Type};

fn only_if(condition: Expr, then: Vec<Stmt>) -> Stmt {
    Stmt::If { condition, then, otherwise: Vec::new() }
}

/// Leaves the loops that C has: one with a single step, as `for` has, and one with a test last and no step.
pub(super) fn simplify_loops(program: &mut Program) {
    each_stmt(program, |editor, stmt| match stmt {
        Stmt::Loop { body, continuing, break_if } => simplify_loop(editor, body, continuing, break_if),
        other => editor.push(other),
    });
}

fn simplify_loop(editor: &mut Editor, mut body: Vec<Stmt>, mut continuing: Vec<Stmt>, mut break_if: Option<Expr>) {
    let is_step = matches!(&continuing[..], [Stmt::Store { value, .. }] if !value.ty.is_aggregate());
    if continuing.is_empty() || is_step && break_if.is_none() {
        return editor.push(Stmt::Loop { body, continuing, break_if });
    }
    let continues = body.iter().any(Stmt::continues_out);
    // The test of a `do` is outside the scope of its body.
    let defines = |local| continuing.iter().any(|stmt| stmt.defined() == Some(local));
    let needs_scope = |test: &mut Expr| test.any(&mut |part| matches!(part.kind, Kind::Local(local) if defines(local)));
    let inner_test = break_if.take_if(|test| continues || needs_scope(test));
    continuing.extend(inner_test.map(|test| only_if(test, vec![Stmt::Break])));
    if continues {
        let repeats = editor.variable(Expr::splat(Type::BOOL, 0));
        let mark = Stmt::Store { target: repeats.clone(), value: Expr::splat(Type::BOOL, 1) };
        body.splice(..0, [only_if(repeats, continuing), mark]);
    } else {
        body.append(&mut continuing);
    }
    editor.push(Stmt::Loop { body, continuing: Vec::new(), break_if });
}

/// Spells out the atomics that a subgroup combines, and gives each subgroup operation a statement of its own, since
/// `&&` and `?:` would let only some invocations reach it.
pub(super) fn spell_subgroups(program: &mut Program, language: Language) {
    let subgroup = |op, args| Expr::new(Kind::Subgroup(op), args);
    each_stmt(program, |editor, stmt| match stmt {
        Stmt::Atomic { op, target, value, via_subgroup: true, result } => {
            let value = editor.bind(subgroup(Subgroup::Reduce(op), vec![value]));
            // Nothing computes with what an atomic returns.
            result.into_iter().for_each(|result| editor.push(Stmt::Let(result, value.clone())));
            let atomic = Stmt::Atomic { op, target, value, result: None, via_subgroup: false };
            editor.push(only_if(subgroup(Subgroup::Elect, Vec::new()), vec![atomic]));
        }
        other => editor.push(other),
    });
    each_expr(program, |editor, expr| {
        for arg in expr.args.iter_mut().filter(|arg| matches!(arg.kind, Kind::Subgroup(_))) {
            *arg = editor.bind(arg.take());
        }
        let (&Kind::Subgroup(op), [arg]) = (&expr.kind, &mut expr.args[..]) else { return };
        match (language, op, &arg.ty) {
            (Language::Wgsl, Subgroup::AllEqual, Type::Scalar(scalar)) => {
                let is_bool = *scalar == Scalar::Bool;
                let value = editor.shared(if is_bool { convert(arg.take(), Scalar::U32) } else { arg.take() });
                let first = editor.bind(subgroup(Subgroup::First, vec![value.clone()]));
                *expr = subgroup(Subgroup::Reduce(Op::And), vec![Expr::op(Op::Eq, [value, first])]);
            }
            (Language::Wgsl, Subgroup::First, &Type::BOOL) => {
                *expr = convert(subgroup(op, vec![convert(arg.take(), Scalar::U32)]), Scalar::Bool);
            }
            (Language::Hlsl, Subgroup::Reduce(Op::And | Op::Or | Op::Xor), _)
                if arg.ty.scalar() == Some(Scalar::I32) =>
            {
                *expr = convert(subgroup(op, vec![convert(arg.take(), Scalar::U32)]), Scalar::I32);
            }
            _ => {}
        }
    });
}
