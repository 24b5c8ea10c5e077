//! Passes that inline calls and trim signatures.

use super::search::Search;
use super::statements::{replace_stmt, stmt_at, stmt_count};
use super::tidy::renumber_locals;
use diverge_kernel::*;

pub(super) fn simplify(search: &mut Search) {
    search.each(stmt_count, |search, position| {
        matches!(stmt_at(&search.best, position).1, Stmt::Call { .. })
            && search.attempt(|program| inline(program, position))
    });
    search.each(
        |search| search.best.entry().0,
        |search, index| {
            let (function, count) = (FunctionId(index), search.best.functions[index].parameters().count());
            let make_entry = |program: &mut Program| {
                (0..count).for_each(|_| drop_parameter(program, function, 0));
                drop_result(program, function);
                program.functions.truncate(index + 1);
            };
            search.attempt(make_entry)
                || search.attempt(|program| drop_result(program, function))
                || (0..count).any(|parameter| search.attempt(|program| drop_parameter(program, function, parameter)))
        },
    );
}

/// Replaces the call at `position` by its callee's statements, if those return only at their end.
pub(super) fn inline(program: &mut Program, position: usize) {
    let (caller, Stmt::Call { function, args, result }) = stmt_at(program, position) else { return };
    let (mut callee, args, result) = (program.functions[function.0].clone(), args.clone(), *result);
    let Body::Tree(stmts) = &callee.body else { return };
    if stmts.iter().any(|stmt| stmt.returns() && !matches!(stmt, Stmt::Return(_))) {
        return;
    }
    let first = program.functions[caller.0].locals.len();
    renumber_locals(&mut callee, |index| first + index);
    let (mut args, mut stmts) = (args.into_iter(), Vec::new());
    for local in callee.locals.clone() {
        let role = if local.role.is_parameter() { Role::Value } else { local.role.clone() };
        let id = program.functions[caller.0].add_local(local.ty, role);
        match local.role.is_parameter().then(|| args.next()).flatten() {
            Some(arg) if local.role == Role::Parameter => stmts.push(Stmt::Let(id, arg)),
            Some(place) => callee.rewrite_exprs(&mut |expr| {
                *expr = if expr.kind == Kind::Local(id) { place.clone() } else { expr.take() }
            }),
            None => {}
        }
    }
    stmts.extend(std::mem::take(&mut callee.body.blocks_mut()[0]).into_iter().filter_map(|stmt| match stmt {
        Stmt::Return(value) => Some(Stmt::Let(result?, value?)),
        other => Some(other),
    }));
    replace_stmt(program, position, stmts);
}

/// A pointer becomes a variable, and a value is left for its uses to be filled in.
fn drop_parameter(program: &mut Program, function: FunctionId, parameter: usize) {
    let callee = &mut program.functions[function.0];
    let Some(local) = callee.locals.iter_mut().filter(|local| local.role.is_parameter()).nth(parameter) else { return };
    let first = Expr::number(&local.ty, 1.0).as_literal().map(Leaves::from);
    local.role = if local.role == Role::Parameter { Role::Value } else { Role::Variable(first) };
    program.rewrite_stmts(&mut |stmt| match stmt {
        Stmt::Call { function: called, args, .. } if *called == function => drop(args.remove(parameter)),
        _ => {}
    });
}

fn drop_result(program: &mut Program, function: FunctionId) {
    program.functions[function.0].result = None;
    program.functions[function.0].rewrite_stmts(&mut |stmt| {
        if let Stmt::Return(value) = stmt {
            *value = None;
        }
    });
    program.rewrite_stmts(&mut |stmt| match stmt {
        Stmt::Call { function: called, result, .. } if *called == function => *result = None,
        _ => {}
    });
}
