//! Removing the statements, parameters and results that nothing uses.

use super::{change, replace, substitute};
use diverge_array::{Kind, Operand, Program, Stmt, Var};
use rustc_hash::FxHashSet;

/// The variables whose values something reads. A loop that only hands a parameter on does not read it.
fn used_variables(program: &Program) -> FxHashSet<Var> {
    let mut used = FxHashSet::default();
    for stmt in program.statements().into_iter().filter(|stmt| !stmt.kind.is_directive() || stmt.kind == Kind::Observe)
    {
        let mut operands: Vec<_> = stmt.operands().collect();
        if matches!(stmt.kind, Kind::Loop { .. }) {
            let next = operands.split_off(operands.len() - stmt.params.len());
            operands.extend(
                next.into_iter().zip(&stmt.params).filter(|&(next, &param)| next != param.into()).map(|(next, _)| next),
            );
        }
        used.extend(operands.into_iter().filter_map(Operand::var));
    }
    used
}

/// Removes what an edit to `before` has left without a use. What never had one may be there for its effect on the JIT.
pub(super) fn without_orphans(before: &Program, program: Program) -> Program {
    let was_used = used_variables(before);
    without_unused(program, |var| was_used.contains(&var))
}

/// Removes each unused statement, parameter and result that has a variable which `may_go`.
pub(super) fn without_unused(mut program: Program, may_go: impl Fn(Var) -> bool) -> Program {
    loop {
        let (used, statements) = (used_variables(&program), program.statements());
        let defined: FxHashSet<_> =
            statements.iter().flat_map(|stmt| stmt.results.iter().chain(&stmt.params)).collect();
        let are_spare =
            |vars: &[Var]| vars.iter().any(|&var| may_go(var)) && !vars.iter().any(|var| used.contains(var));
        let is_dangling = |arg: &Operand| arg.var().is_none_or(|var| !defined.contains(&var));
        let spare_part = |(place, &stmt): (usize, &&Stmt)| {
            let is_spare = if stmt.kind.is_directive() {
                stmt.args.iter().any(is_dangling)
            } else {
                are_spare(&stmt.results) && !writes_outside(stmt)
            };
            Some((place, if is_spare { Part::Whole } else { spare_column(stmt, &are_spare)? }))
        };
        match statements.iter().enumerate().rev().find_map(spare_part) {
            None => return program,
            Some((place, Part::Whole)) => replace(&mut program, place, |_| Default::default()),
            Some((place, Part::Result(column))) => change(&mut program, place, |stmt| remove_result(stmt, column)),
            Some((place, Part::Parameter(column))) => change(&mut program, place, |stmt| {
                remove_parameter(stmt, column, Operand::number(stmt.params[column].scalar, 0.0));
            }),
        }
    }
}

enum Part {
    Whole,
    Result(usize),
    Parameter(usize),
}

fn writes_outside(stmt: &Stmt) -> bool {
    let mut writes = false;
    stmt.walk(&mut |inner| writes |= inner.kind.is_scatter());
    writes && (stmt.blocks.is_empty() || stmt.kind.is_control_flow())
}

fn spare_column(stmt: &Stmt, are_spare: &impl Fn(&[Var]) -> bool) -> Option<Part> {
    let yields = stmt.blocks.last()?.yields.len();
    let are_paired = matches!(stmt.kind, Kind::Loop { .. } | Kind::Reverse);
    let is_spare_result =
        |&column: &usize| are_spare(&stmt.results.iter().skip(column).step_by(yields).copied().collect::<Vec<_>>());
    let is_spare_parameter = |&column: &usize| {
        let pair = [stmt.params[column]].into_iter().chain(stmt.results.get(column).copied().filter(|_| are_paired));
        are_spare(&pair.collect::<Vec<_>>())
    };
    let may_shrink = |count: usize| count > 1 || stmt.kind.selectors() > 0;
    let result = (0..yields).filter(|_| !are_paired && may_shrink(yields)).find(is_spare_result).map(Part::Result);
    result.or_else(|| {
        (0..stmt.params.len()).filter(|_| may_shrink(stmt.params.len())).find(is_spare_parameter).map(Part::Parameter)
    })
}

fn remove_column<T>(items: &mut Vec<T>, column: usize, columns: usize) {
    let mut positions = 0..;
    items.retain(|_| positions.next().is_some_and(|position| position % columns != column));
}

pub(super) fn remove_result(stmt: &mut Stmt, column: usize) {
    remove_column(&mut stmt.results, column, stmt.blocks[0].yields.len());
    stmt.blocks.iter_mut().for_each(|block| _ = block.yields.remove(column));
}

pub(super) fn remove_parameter(stmt: &mut Stmt, column: usize, stand_in: Operand) {
    let mut args = stmt.args.split_off(stmt.kind.selectors());
    remove_column(&mut args, column, stmt.params.len());
    stmt.args.extend(args);
    if matches!(stmt.kind, Kind::Loop { .. } | Kind::Reverse) {
        stmt.results.remove(column);
    }
    if matches!(stmt.kind, Kind::Loop { .. }) {
        stmt.blocks[1].yields.remove(column);
    }
    let param = stmt.params.remove(column);
    substitute(std::slice::from_mut(stmt), &[(param, stand_in)].into_iter().collect());
}
