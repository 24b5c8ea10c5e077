//! Passes that replace one expression.

use super::search::Search;
use super::tidy::stand_in;
use diverge_kernel::*;

/// The expression at a position in the order of [`Program::walk_exprs`].
fn expr_at(program: &Program, position: usize) -> &Expr {
    let mut all = Vec::new();
    program.walk_exprs(&mut |expr| all.push(expr));
    all[position]
}

fn replace_at(program: &mut Program, position: usize, replacement: Expr) {
    let (site, mut replacement) = (expr_at(program, position).site(), Some(replacement));
    program.rewrite_exprs(&mut |expr| {
        if let Some(replacement) = replacement.take_if(|_| expr.site() == site) {
            *expr = replacement;
        }
    });
}

fn try_each(search: &mut Search, position: usize, options: Vec<Expr>) -> bool {
    options.into_iter().any(|option| search.attempt(|program| replace_at(program, position, option)))
}

/// The nearest expressions inside `expr` that have the type `ty`.
fn parts_of_type(expr: &Expr, ty: &Type, found: &mut Vec<Expr>) {
    for arg in &expr.args {
        if arg.ty == *ty { found.push(arg.clone()) } else { parts_of_type(arg, ty, found) }
    }
}

/// Replaces an expression by the value that it had, by a part of itself, or by an input with that value.
pub(super) fn replace(search: &mut Search) {
    search.each(Search::expr_count, |search, position| {
        let (expr, seen) = (expr_at(&search.best, position), search.value(position));
        if expr.as_literal().is_some() || expr.ty.leaf_count() > 64 {
            return false;
        }
        let (literal, is_read) = (stand_in(&expr.ty, seen.clone()), seen.is_some());
        let mut options = vec![literal.clone()];
        parts_of_type(expr, &expr.ty, &mut options);
        if expr.ty == Type::U32 && search.best.workgroup_size != [1; 3] {
            options.push(Expr::builtin(Builtin::LocalIndex));
        }
        if expr.ty == Type::BOOL {
            options.extend([0, 1].map(|bit| Expr::splat(Type::BOOL, bit)));
        }
        if let (Kind::Index, [base, _]) = (&expr.kind, &expr.args[..]) {
            let index = search.values_by_site().get(&expr.args[1].site()).map_or(0, |index| index[0] as u32);
            options.extend(Expr::try_new(Kind::Member(index), vec![base.clone()]));
        }
        // An input hides a value from the compiler, as the expression did.
        let as_input = |program: &mut Program| {
            let is_bool = literal.ty == Type::BOOL;
            let buffer =
                program.add_global(Space::Storage, if is_bool { Type::U32 } else { literal.ty.clone() }, seen.clone());
            let input = program.global(buffer);
            replace_at(program, position, if is_bool { Expr::op(Op::Ne, [input, Expr::u32(0)]) } else { input });
        };
        try_each(search, position, options) || (is_read && search.attempt(as_input))
    });
}

/// Replaces an operation by an earlier one of the table, so that what stays unusual is what matters.
pub(super) fn simplify_operations(search: &mut Search) {
    search.each(Search::expr_count, |search, position| {
        let expr = expr_at(&search.best, position);
        let with = |(op, count)| {
            Expr::try_new(Kind::Op(op), expr.args.get(..count)?.to_vec()).filter(|simpler| simpler.ty == expr.ty)
        };
        let options = if let Kind::Op(_) = expr.kind {
            [(Op::Add, 2), (Op::Neg, 1), (Op::Eq, 2), (Op::Ne, 2)].into_iter().filter_map(with).collect()
        } else {
            Vec::new()
        };
        try_each(search, position, options)
    });
}

/// Plainer values that may stand for `leaves`, the plainest first.
pub(super) fn plainer_values(ty: &Type, leaves: &[u64]) -> Vec<Leaves> {
    let mut options: Vec<Leaves> =
        [0.0, 1.0].iter().filter_map(|&number| Expr::number(ty, number).as_literal().map(Leaves::from)).collect();
    for (leaf, scalar) in ty.leaves().into_iter().enumerate().filter(|_| leaves.len() <= 16) {
        let numbers: &[f64] = if leaves.len() == 1 { &[2.0, -1.0, 3.0] } else { &[0.0, 1.0] };
        options.extend(numbers.iter().map(|&number| {
            let mut changed = Leaves::from(leaves);
            changed[leaf] = scalar.encode(number);
            changed
        }));
    }
    options
}

pub(super) fn simplify_literals(search: &mut Search) {
    search.each(Search::expr_count, |search, position| {
        let expr = expr_at(&search.best, position);
        let options = expr.as_literal().map_or(Vec::new(), |leaves| plainer_values(&expr.ty, leaves));
        let options = options.into_iter().map(|leaves| Expr::leaf(expr.ty.clone(), Kind::Literal(leaves))).collect();
        try_each(search, position, options)
    });
    super::data::simplify_data(search);
}
