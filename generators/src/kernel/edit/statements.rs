//! Passes that delete, unwrap and inline statements.

use super::search::Search;
use super::{storable, tidy};
use diverge_kernel::*;
use std::ops::Range;

pub(super) fn stmt_count(search: &Search) -> usize {
    let mut count = 0;
    search.best.walk_stmts(&mut |_| count += 1);
    count
}

/// The statement at a position in the order of [`Program::walk_stmts`], and its function.
pub(super) fn stmt_at(program: &Program, position: usize) -> (FunctionId, &Stmt) {
    let mut all = Vec::new();
    for (index, function) in program.functions.iter().enumerate() {
        function.walk_stmts(&mut |stmt| all.push((FunctionId(index), stmt)));
    }
    all[position]
}

/// Replaces each statement for which `replace` gives others. It is told the statement's position.
pub(super) fn splice(program: &mut Program, replace: &mut impl FnMut(usize, &Stmt) -> Option<Vec<Stmt>>) {
    fn list(stmts: &mut Vec<Stmt>, next: &mut usize, replace: &mut impl FnMut(usize, &Stmt) -> Option<Vec<Stmt>>) {
        for mut stmt in std::mem::take(stmts) {
            if let Some(replacement) = replace(*next, &stmt) {
                stmt.walk(&mut |_| *next += 1);
                stmts.extend(replacement);
            } else {
                *next += 1;
                stmt.blocks_mut().for_each(|block| list(block, next, replace));
                stmts.push(stmt);
            }
        }
    }
    let mut next = 0;
    program
        .functions
        .iter_mut()
        .flat_map(|function| function.body.blocks_mut())
        .for_each(|stmts| list(stmts, &mut next, replace));
}

pub(super) fn replace_stmt(program: &mut Program, position: usize, replacement: Vec<Stmt>) {
    let mut replacement = Some(replacement);
    splice(program, &mut |at, _| replacement.take_if(|_| at == position));
}

/// Deletes the statements at some positions. A function keeps its last return, and a block its terminator.
fn delete_where(program: &mut Program, is_doomed: impl Fn(usize, &Stmt) -> bool) {
    let ends = |function: &Function| {
        function.body.blocks().iter().map(|stmts| stmts.last().filter(|last| last.is_terminator()).cloned()).collect()
    };
    let ends: Vec<Vec<Option<Stmt>>> = program.functions.iter().map(ends).collect();
    splice(program, &mut |at, stmt| is_doomed(at, stmt).then(Vec::new));
    for (function, ends) in program.functions.iter_mut().zip(ends) {
        let needs_end = function.result.is_some() || matches!(function.body, Body::Graph(_));
        for (stmts, end) in function.body.blocks_mut().iter_mut().zip(ends).filter(|_| needs_end) {
            stmts.extend(end.filter(|_| !stmts.last().is_some_and(Stmt::is_terminator)));
        }
    }
}

pub(super) fn delete_unrun(search: &mut Search) {
    let (values, mut is_unrun) = (search.values_by_site(), Vec::new());
    search.best.walk_stmts(&mut |stmt| {
        is_unrun.push(
            stmt.exprs().next().is_some()
                && !stmt.exprs().any(|expr| expr.any(&mut |expr| values.contains_key(&expr.site()))),
        );
    });
    search.attempt(|program| delete_where(program, |at, stmt| is_unrun[at] && stmt.is_straight()));
}

/// Deletes runs of statements, longest first and from the end, where outputs keep the rest alive.
pub(super) fn delete(search: &mut Search) {
    let mut length = stmt_count(search).div_ceil(2);
    while length > 0 {
        let mut end = stmt_count(search);
        while end > 0 {
            let run: Range<usize> = end.saturating_sub(length)..end;
            // A statement that holds others goes only with all of them, or it would always take them along.
            search.attempt(|program| {
                delete_where(program, |at, stmt| run.contains(&at) && (length == 1 || at + size(stmt) <= run.end))
            });
            end = run.start.min(stmt_count(search));
        }
        length = (length / 2).min(stmt_count(search).div_ceil(2));
    }
}

pub(super) fn size(stmt: &Stmt) -> usize {
    let mut size = 0;
    stmt.walk(&mut |_| size += 1);
    size
}

/// The statements without the jumps that would have left them.
fn without_jumps(stmts: &[Stmt], continues_too: bool) -> Vec<Stmt> {
    let keep = |stmt: &Stmt| {
        let mut stmt = stmt.clone();
        match &mut stmt {
            Stmt::Break => return None,
            Stmt::Continue if continues_too => return None,
            Stmt::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| *arm = without_jumps(arm, continues_too))
            }
            Stmt::Switch { cases, .. } if continues_too => {
                cases.iter_mut().for_each(|case| case.body = without_jumps(&case.body, true))
            }
            _ => {}
        }
        Some(stmt)
    };
    stmts.iter().filter_map(keep).collect()
}

fn conditional(condition: Expr, then: Vec<Stmt>, otherwise: Vec<Stmt>) -> Vec<Stmt> {
    vec![Stmt::If { condition, then, otherwise }]
}

/// The plainer statements that may stand for `stmt`, the plainest first.
pub(super) fn unwrappings(stmt: &Stmt) -> Vec<Vec<Stmt>> {
    let constants = [1, 0].map(|bit| Expr::splat(Type::BOOL, bit));
    match stmt {
        Stmt::If { then, otherwise, .. } => vec![then.clone(), otherwise.clone()],
        Stmt::Switch { selector, cases } => {
            let bodies: Vec<Vec<Stmt>> = cases.iter().map(|case| without_jumps(&case.body, false)).collect();
            let mut options = bodies.clone();
            options.push(bodies.concat());
            for (index, case) in cases.iter().enumerate() {
                let tests = case
                    .labels
                    .first()
                    .map(|&label| Expr::op(Op::Eq, [selector.clone(), Expr::splat(selector.ty.clone(), label)]));
                let others = || {
                    bodies
                        .iter()
                        .enumerate()
                        .filter(|&(other, _)| other != index)
                        .flat_map(|(_, body)| body.clone())
                        .collect()
                };
                options.extend(
                    constants
                        .iter()
                        .cloned()
                        .chain(tests)
                        .map(|test| conditional(test, bodies[index].clone(), others())),
                );
                let changes: [fn(&mut Vec<Case>, usize); 4] = [
                    |cases, index| drop(cases.remove(index)),
                    |cases, index| cases[index].falls_through = false,
                    |cases, index| {
                        cases[index].labels = cases[index]
                            .labels
                            .first()
                            .copied()
                            .filter(|_| !cases[index].is_default)
                            .into_iter()
                            .collect()
                    },
                    |cases, index| cases[index].labels = cases[index].labels.last().copied().into_iter().collect(),
                ];
                options.extend(changes.map(|change| {
                    let mut cases = cases.clone();
                    change(&mut cases, index);
                    cases.last_mut().into_iter().for_each(|last| last.falls_through = false);
                    vec![Stmt::Switch { selector: selector.clone(), cases }]
                }));
            }
            options
        }
        Stmt::Loop { body, continuing, break_if } => {
            let once = [without_jumps(body, true), continuing.clone()].concat();
            let exit =
                break_if.iter().flat_map(|condition| conditional(condition.clone(), vec![Stmt::Break], Vec::new()));
            let flat: Vec<Stmt> = body.iter().chain(continuing).cloned().chain(exit).collect();
            let one_trip = [body.clone(), vec![Stmt::Break]].concat();
            let mut options = vec![once.clone()];
            options.extend(constants.map(|constant| conditional(constant, once.clone(), Vec::new())));
            options
                .extend([one_trip, flat].map(|body| vec![Stmt::Loop { body, continuing: Vec::new(), break_if: None }]));
            options
        }
        Stmt::Atomic { op, target, value, .. } => vec![
            vec![Stmt::Store { target: target.clone(), value: value.clone() }],
            vec![Stmt::Atomic {
                op: *op,
                target: target.clone(),
                value: value.clone(),
                result: None,
                via_subgroup: false,
            }],
        ],
        Stmt::Barrier { .. } => vec![vec![Stmt::Barrier { storage: false }]],
        Stmt::Continue | Stmt::Return(_) => vec![vec![Stmt::Break]],
        _ => Vec::new(),
    }
}

pub(super) fn unwrap(search: &mut Search) {
    search.each(stmt_count, |search, position| {
        let options = unwrappings(stmt_at(&search.best, position).1);
        options.into_iter().any(|option| search.attempt(|program| replace_stmt(program, position, option)))
    });
}

/// A statement that stores a value in a new buffer of its own.
fn publish(program: &mut Program, value: Expr) -> Option<Stmt> {
    let value = if value.ty.as_numeric().is_some() { storable(value)? } else { value };
    let first = Expr::number(&value.ty, 77.0).as_literal()?.into();
    let buffer = program.add_global(Space::Storage, value.ty.clone(), Some(first));
    Some(Stmt::Store { target: program.global(buffer), value })
}

/// Sends a value straight to the output, so that whatever carried it there can go.
pub(super) fn observe_directly(search: &mut Search) {
    search.each(stmt_count, |search, position| {
        let (values, stmt, mut sources) = (search.values_by_site(), stmt_at(&search.best, position).1, Vec::new());
        // A loop goes as a whole, since it would never end without its test.
        if let Stmt::Loop { .. } = stmt { stmt.walk(&mut |inner| sources.push(inner)) } else { sources.push(stmt) }
        let mut parts = Vec::new();
        for expr in sources.into_iter().flat_map(Stmt::exprs) {
            expr.walk(&mut |part| parts.extend((values.contains_key(&part.site()) && part.as_literal().is_none()).then(|| part.clone())));
        }
        parts.into_iter().any(|part| {
            search.attempt(|program| {
                let is_output = |stmt: &Stmt, program: &Program| match stmt {
                    Stmt::Store { target, .. } | Stmt::Atomic { target, .. } => {
                        matches!(target.root().kind, Kind::Global(global) if program.globals[global.0].space == Space::Storage)
                    }
                    _ => false,
                };
                let before = program.clone();
                let mut store = publish(program, part);
                splice(program, &mut |at, stmt| match at == position {
                    true => Some(store.take().into_iter().chain(Some(stmt.clone()).filter(|stmt| stmt.is_terminator())).collect()),
                    false => is_output(stmt, &before).then(Vec::new),
                });
            })
        })
    });
}

/// Leaves only one expression of a statement, as a value that nothing uses. Many crashes need no more.
pub(super) fn compute_only(search: &mut Search) {
    search.each(stmt_count, |search, position| {
        let (function, stmt) = stmt_at(&search.best, position);
        let mut parts = Vec::new();
        stmt.exprs().for_each(|expr| {
            expr.walk(&mut |part| parts.extend(matches!(part.kind, Kind::Op(_)).then(|| part.clone())))
        });
        let end = stmt.is_terminator().then_some(Stmt::Return(None));
        parts.into_iter().any(|part| {
            search.attempt(|program| {
                let value = program.functions[function.0].add_local(part.ty.clone(), Role::Value);
                replace_stmt(program, position, [Stmt::Let(value, part)].into_iter().chain(end.clone()).collect());
            })
        })
    });
}

/// Puts a value in place of the reads of the local or private variable that held it.
pub(super) fn inline_values(search: &mut Search) {
    search.each(stmt_count, |search, position| {
        let (function, holder, value) = match stmt_at(&search.best, position) {
            (function, Stmt::Let(local, value)) => {
                (function, search.best.functions[function.0].local(*local), value.clone())
            }
            (function, Stmt::Store { target, value }) => (function, target.clone(), value.clone()),
            _ => return false,
        };
        let substitute = |expr: &mut Expr| {
            expr.rewrite(&mut |expr| *expr = if *expr == holder { value.clone() } else { expr.take() })
        };
        // Either every read changes, or only those in the next statement.
        let everywhere = |program: &mut Program| {
            replace_stmt(program, position, Vec::new());
            program.functions[function.0].rewrite_stmts(&mut |stmt| read_exprs(stmt).for_each(substitute));
        };
        let in_next = |program: &mut Program| {
            splice(program, &mut |at, stmt| {
                let mut next = (at == position + 1).then(|| stmt.clone());
                next.iter_mut().flat_map(read_exprs).for_each(substitute);
                (at == position || next.is_some()).then(|| next.into_iter().collect())
            });
        };
        search.attempt(everywhere) || search.attempt(in_next)
    });
    search.attempt(tidy::fold_members);
}

/// A statement's expressions, less a store's target but for its indices.
fn read_exprs(stmt: &mut Stmt) -> impl Iterator<Item = &mut Expr> {
    fn indices<'a>(place: &'a mut Expr, found: &mut Vec<&'a mut Expr>) {
        if let [base, index @ ..] = &mut place.args[..] {
            indices(base, found);
            found.extend(index);
        }
    }
    let (has_target, mut found) = (matches!(stmt, Stmt::Store { .. } | Stmt::Atomic { .. }), Vec::new());
    let mut exprs = stmt.exprs_mut();
    exprs.by_ref().take(usize::from(has_target)).for_each(|target| indices(target, &mut found));
    found.into_iter().chain(exprs)
}
