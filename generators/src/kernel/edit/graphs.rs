//! Passes that simplify block graphs.

use super::search::Search;
use super::statements::{replace_stmt, stmt_at, stmt_count};
use super::tidy::retain_used;
use diverge_kernel::*;

fn targets(stmt: &mut Stmt) -> Vec<&mut BlockId> {
    match stmt {
        Stmt::Jump { cases, default, .. } => cases.iter_mut().map(|(_, target)| target).chain([default]).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn drop_unreached(function: &mut Function) {
    let Body::Graph(blocks) = &mut function.body else { return };
    let (mut reached, mut pending) = (vec![false; blocks.len()], vec![0]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(blocks[block].iter_mut().flat_map(targets).map(|target| target.0));
        }
    }
    let positions = retain_used(blocks, &reached);
    blocks.iter_mut().flatten().flat_map(targets).for_each(|target| target.0 = positions[target.0]);
}

pub(super) fn simplify(search: &mut Search) {
    search.each(stmt_count, |search, position| {
        let (function, stmt) = stmt_at(&search.best, position);
        let (Stmt::Jump { selector, cases, default }, Body::Graph(blocks)) =
            (stmt, &search.best.functions[function.0].body)
        else {
            return false;
        };
        let result = search.best.functions[function.0].result.as_ref();
        let mut options = vec![vec![Stmt::Return(result.map(|ty| Expr::number(ty, 1.0)))]];
        if selector.is_none() {
            options.push(blocks[default.0].clone());
        }
        for (index, &(_, target)) in cases.iter().enumerate() {
            let mut fewer = cases.clone();
            fewer.remove(index);
            let constant = |bit| Stmt::branch(Expr::splat(Type::BOOL, bit), target, *default);
            let plainer = [
                Stmt::goto(target),
                constant(1),
                constant(0),
                Stmt::Jump { selector: selector.clone(), cases: fewer, default: *default },
            ];
            options.extend(plainer.map(|stmt| vec![stmt]));
        }
        options.push(vec![Stmt::goto(*default)]);
        options.into_iter().any(|option| search.attempt(|program| replace_stmt(program, position, option)))
    });
    search.each(
        |search| search.best.functions.len(),
        |search, function| {
            let count = search.best.functions[function].body.blocks().len();
            let mut pairs = (1..count).flat_map(|from| (1..count).map(move |to| (from, to))).filter(|_| count <= 8);
            search.attempt(|program| into_tree(&mut program.functions[function]))
                || pairs
                    .any(|(from, to)| search.attempt(|program| redirect(&mut program.functions[function], from, to)))
        },
    );
}

/// Sends every jump to one block to another.
fn redirect(function: &mut Function, from: usize, to: usize) {
    function
        .body
        .blocks_mut()
        .iter_mut()
        .flatten()
        .flat_map(targets)
        .filter(|target| target.0 == from)
        .for_each(|target| target.0 = to);
}

fn into_tree(function: &mut Function) {
    if let [only] = function.body.blocks_mut() {
        function.body = Body::Tree(std::mem::take(only));
    }
}
