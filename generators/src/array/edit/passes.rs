//! The edits that make a program smaller. The search throws away the candidates that break a rule.

use super::unused::{remove_parameter, remove_result, without_orphans, without_unused};
use super::{Judged, as_data, change, inline, renumber, repaired, replace, retype, substitute};
use diverge_array::{Block, Features, Kind, Mode, OPERATIONS, Operand, Program, SCALARS, Stmt, Strategy, Var};
use diverge_kernel::{Op, Scalar};

/// The candidates at one place, the boldest first.
pub(super) type Pass = fn(&Judged, usize) -> Vec<Program>;

pub(super) const STRUCTURE: &[Pass] = &[slice, delete, forward, unwrap, trim_interface, narrow];
pub(super) const DETAILS: &[Pass] = &[
    collapse,
    observe_operand,
    plainest,
    reroute,
    retarget_results,
    simplify_types,
    simplify_kind,
    simplify_constants,
];

/// How many of the simplest operations are tried in the place of another.
const PLAIN_OPERATIONS: usize = 4;
/// Lanes are tried one at a time up to this width.
const FEW_LANES: usize = 4;

fn statement(judged: &Judged, place: usize) -> &Stmt {
    judged.program.statements()[place]
}

/// A copy of the program with an edit, and without what that leaves unused.
fn edited(judged: &Judged, edit: impl FnOnce(&mut Program)) -> Program {
    let mut program = judged.program.clone();
    edit(&mut program);
    without_orphans(&judged.program, program)
}

fn changed(judged: &Judged, place: usize, edit: impl FnOnce(&mut Stmt)) -> Program {
    edited(judged, |program| change(program, place, edit))
}

/// Keeps one top-level statement, and of those before it the ones that make or touch what it uses.
fn slice(judged: &Judged, place: usize) -> Vec<Program> {
    let is_input = statement(judged, place).kind.is_constructor();
    let Some(last) = top_level_position(judged, place).filter(|_| !is_input) else { return Vec::new() };
    let (mut needed, mut body) = (Vec::<Var>::new(), Vec::new());
    for top in judged.program.body[..=last].iter().rev() {
        let (mut touched, mut used) = (top.results.clone(), Vec::new());
        top.walk(&mut |stmt| {
            touched.extend(stmt.target());
            used.extend(stmt.operands().filter_map(Operand::var));
        });
        touched.extend(used.iter().filter(|_| top.kind.is_directive()));
        if body.is_empty() || touched.iter().any(|var| needed.contains(var)) {
            needed.extend(used);
            body.insert(0, top.clone());
        }
    }
    let kept = body.last().map(|last| last.results.clone()).unwrap_or_default();
    let program = Program { body };
    vec![without_unused(program.clone(), |var| !kept.contains(&var)), program]
}

fn top_level_position(judged: &Judged, place: usize) -> Option<usize> {
    let stmt = statement(judged, place);
    judged.program.body.iter().position(|top| std::ptr::eq(top, stmt))
}

/// Deletes a statement, with what only it uses or alone. A top-level one takes its users along.
fn delete(judged: &Judged, place: usize) -> Vec<Program> {
    let mut program = judged.program.clone();
    replace(&mut program, place, |_| Default::default());
    if top_level_position(judged, place).is_some() {
        while let Err(invalid) = diverge_array::check(&program) {
            replace(&mut program, invalid.place, |_| Default::default());
        }
    }
    vec![without_orphans(&judged.program, program.clone()), program]
}

/// Replaces a statement by its values, one of its arguments, or a constant.
fn forward(judged: &Judged, place: usize) -> Vec<Program> {
    let stmt = statement(judged, place);
    let mut replacements = Vec::from_iter(as_data(stmt, &judged.expected).map(|data| (data, Vec::new())));
    // Data is opaque to the JIT, where the statement may have given a literal.
    let as_literals = as_data(stmt, &judged.expected).and_then(|data| data.into_iter().map(as_full).collect());
    replacements.extend(as_literals.map(|literals| (literals, Vec::new())));
    let constants = |number| stmt.results.iter().map(|result| Operand::number(result.scalar, number)).collect();
    match (&stmt.results[..], stmt.kind) {
        ([], _) => return Vec::new(),
        (_, Kind::Loop { .. }) => replacements.push((Vec::new(), stmt.args.clone())),
        (_, Kind::Data | Kind::Full(_)) => {
            replacements.extend(stmt.args.first().map(|&first| (Vec::new(), vec![first])))
        }
        ([_], _) => {
            replacements.extend(stmt.args.iter().filter(|arg| arg.var().is_some()).map(|&arg| (Vec::new(), vec![arg])))
        }
        _ => {}
    }
    replacements.extend([0.0, 1.0].map(|number| (Vec::new(), constants(number))));
    replacements.into_iter().map(|with| edited(judged, |program| replace(program, place, |_| with))).collect()
}

/// The literal array for data whose lanes are all the same.
fn as_full(mut data: Stmt) -> Option<Stmt> {
    data.kind = Kind::Full(data.args.len() as u32);
    data.args.dedup();
    (data.args.len() == 1).then_some(data)
}

/// Replaces a statement by one of its blocks.
fn unwrap(judged: &Judged, place: usize) -> Vec<Program> {
    let stmt = statement(judged, place);
    let blocks = usize::from(matches!(stmt.kind, Kind::Loop { .. }))..stmt.blocks.len();
    let inlined = |block| {
        let mut program = edited(judged, |program| inline(program, place, block));
        renumber(&mut program.body, &mut 0);
        repaired(program, Features::all()).program
    };
    blocks.map(inlined).collect()
}

/// Removes a result, parameter, call or case, or one of the arrays of a directive.
fn trim_interface(judged: &Judged, place: usize) -> Vec<Program> {
    let stmt = statement(judged, place);
    let mut candidates = Vec::new();
    let yields = stmt.blocks.last().map_or(0, |block| block.yields.len());
    let params_are_results = matches!(stmt.kind, Kind::Loop { .. } | Kind::Reverse);
    for column in (0..yields).filter(|_| !params_are_results) {
        candidates.push(changed(judged, place, |stmt| remove_result(stmt, column)));
    }
    for (column, &param) in stmt.params.iter().enumerate() {
        let others = stmt
            .params
            .iter()
            .filter(|other| **other != param && other.scalar == param.scalar)
            .map(|&other| other.into());
        let constants = [0.0, 1.0].map(|number| Operand::number(param.scalar, number));
        for stand_in in constants.into_iter().chain([stmt.args[stmt.kind.selectors() + column]]).chain(others) {
            candidates.push(changed(judged, place, |stmt| remove_parameter(stmt, column, stand_in)));
        }
    }
    let mut try_each = |count: usize, edit: &dyn Fn(&mut Stmt, usize)| {
        candidates.extend((0..count).filter(|_| count > 1).map(|at| changed(judged, place, |stmt| edit(stmt, at))));
    };
    match stmt.kind {
        Kind::Freeze(calls) => try_each(calls as usize, &|stmt, call| {
            stmt.args.drain(call * stmt.params.len()..(call + 1) * stmt.params.len());
            stmt.results.drain(call * yields..(call + 1) * yields);
            stmt.kind = Kind::Freeze(calls - 1);
        }),
        Kind::Switch(_) => {
            try_each(stmt.blocks.len(), &|stmt, case| _ = stmt.blocks.remove(case));
            try_each(stmt.blocks.len(), &|stmt, case| {
                stmt.blocks = vec![stmt.blocks.remove(case)];
                stmt.args[0] = Operand::number(Scalar::U32, 0.0);
            });
        }
        Kind::Eval | Kind::Schedule => try_each(stmt.args.len(), &|stmt, at| _ = stmt.args.remove(at)),
        _ => {}
    }
    candidates
}

/// Cuts the same lanes out of every input that is as wide as this one, or out of this one alone.
fn narrow(judged: &Judged, place: usize) -> Vec<Program> {
    let stmt = statement(judged, place);
    let Some(width) = stmt.constructed_width() else { return Vec::new() };
    let mut selections: Vec<Vec<usize>> = Vec::new();
    for kept in [1, 2, 3, width / 2, width.saturating_sub(1)].into_iter().filter(|kept| (1..width).contains(kept)) {
        selections.extend([(0..kept).collect(), (width - kept..width).collect()]);
    }
    if width <= 2 * FEW_LANES {
        selections.extend((0..width).map(|dropped| (0..width).filter(|&lane| lane != dropped).collect()));
    }
    let cut = |lanes: &Vec<usize>, is_alone: bool, wraps_indices: bool| {
        let mut program = judged.program.clone();
        program.walk_mut(|other| {
            if other.constructed_width() == Some(width) && (!is_alone || other.results == stmt.results) {
                match &mut other.kind {
                    Kind::Full(width) | Kind::Arange(width) => *width = lanes.len() as u32,
                    _ => other.args = lanes.iter().map(|&lane| other.args[lane]).collect(),
                }
            }
            for operand in other.args.iter_mut().filter(|_| wraps_indices) {
                if let Operand::Const(Scalar::U32, index) = operand
                    && *index < width as u64
                {
                    *index %= lanes.len().max(1) as u64;
                }
            }
        });
        program
    };
    let is_defined = |program: &Program| diverge_array::judge(program).is_ok();
    let cut_defined =
        |lanes, is_alone| [false, true].into_iter().map(|wraps| cut(lanes, is_alone, wraps)).find(is_defined);
    let together = selections.iter().filter_map(|lanes| cut_defined(lanes, false));
    together.chain(selections.iter().take(4).filter_map(|lanes| cut_defined(lanes, true))).collect()
}

/// The variables that are defined before a place or inside the statement there, the earliest first.
fn variables_up_to(judged: &Judged, place: usize) -> Vec<Var> {
    let statements = judged.program.statements();
    let before = statements[..place + statements[place].size()].iter();
    before.flat_map(|stmt| stmt.params.iter().chain(&stmt.results)).copied().collect()
}

/// Gives an operand's place to a constant or another variable.
fn reroute(judged: &Judged, place: usize) -> Vec<Program> {
    let (stmt, variables) = (statement(judged, place), variables_up_to(judged, place));
    let mut candidates = Vec::new();
    for (position, operand) in stmt.operands().enumerate().filter(|_| !stmt.kind.is_constructor()) {
        let constants = [1.0, 0.0, 2.0].map(|number| Operand::number(operand.scalar(), number));
        let others = variables.iter().filter(|var| var.scalar == operand.scalar() || stmt.kind.is_directive());
        for stand_in in constants.into_iter().chain(others.map(|&var| var.into())) {
            let put =
                |stmt: &mut Stmt| stmt.operands_mut().skip(position).take(1).for_each(|operand| *operand = stand_in);
            candidates.push(changed(judged, place, put));
        }
    }
    candidates
}

/// Gives a frozen or differentiated block another body and another result, which may have another type.
fn with_result(judged: &Judged, place: usize, body: &[Stmt], var: Var) -> Program {
    let stmt = statement(judged, place);
    let retyped =
        |result: &Var| if stmt.kind == Kind::Reverse { *result } else { Var { scalar: var.scalar, ..*result } };
    edited(judged, |program| {
        change(program, place, |stmt| {
            stmt.blocks[0] = Block { body: body.to_vec(), yields: vec![var.into()] };
            stmt.results = stmt.results.iter().map(retyped).collect();
        });
        substitute(&mut program.body, &stmt.results.iter().map(|result| (*result, retyped(result).into())).collect());
    })
}

fn block_with_one_result(stmt: &Stmt) -> Option<&Block> {
    stmt.blocks.first().filter(|block| stmt.blocks.len() == 1 && block.yields.len() == 1)
}

/// Has a block yield an earlier value.
fn retarget_results(judged: &Judged, place: usize) -> Vec<Program> {
    let Some(block) = block_with_one_result(statement(judged, place)) else { return Vec::new() };
    let earlier = block.body.iter().flat_map(|inner| &inner.results);
    earlier.map(|&var| with_result(judged, place, &block.body, var)).collect()
}

/// Makes a block one plain operation on a parameter. Many bodies can lead to one bug, and this gives them one form.
fn collapse(judged: &Judged, place: usize) -> Vec<Program> {
    let (stmt, mut candidates) = (statement(judged, place), Vec::new());
    for &param in stmt.params.iter().filter(|_| block_with_one_result(stmt).is_some()) {
        let result = Var { id: judged.program.variable_count(), ..param };
        for (op, number) in plain_forms() {
            let args = vec![param.into(), Operand::number(param.scalar, number)];
            let body = [Stmt::new(Some(result), Kind::Map(op), args)];
            candidates.push(with_result(judged, place, &body, result));
        }
    }
    candidates
}

/// Reads an operand in the place of the statement that passed on what was wrong with it.
fn observe_operand(judged: &Judged, place: usize) -> Vec<Program> {
    let Some(position) = top_level_position(judged, place) else { return Vec::new() };
    let observing = |&arg: &Operand| {
        let mut body = judged.program.body[..position].to_vec();
        body.push(Stmt::new(None, Kind::Observe, vec![arg]));
        // What spoils an operand may be a statement whose own result nothing reads.
        [without_orphans(&judged.program, Program { body: body.clone() }), Program { body }]
    };
    statement(judged, place).args.iter().filter(|arg| arg.var().is_some()).flat_map(observing).collect()
}

/// Makes an operation a plain one, and all inputs plain integers, at once. Each alone may lose what folds.
fn plainest(judged: &Judged, place: usize) -> Vec<Program> {
    let plain = |(op, number): (Op, f64)| {
        let mut program = changed(judged, place, |stmt| respell(stmt, Kind::Map(op)));
        SCALARS[1..].iter().for_each(|&from| retype(&mut program, from, SCALARS[0]));
        program.walk_mut(|stmt| {
            if let Kind::Arange(width) = stmt.kind {
                (stmt.kind, stmt.args) = (Kind::Full(width), vec![Operand::UNMASKED]);
            }
            if stmt.kind.is_constructor() {
                stmt.args.fill(Operand::number(SCALARS[0], number));
            }
        });
        program
    };
    plain_forms().filter(|_| matches!(statement(judged, place).kind, Kind::Map(_))).map(plain).collect()
}

/// The simplest operations, each with the constants that simplifications look for.
fn plain_forms() -> impl Iterator<Item = (Op, f64)> {
    OPERATIONS[..PLAIN_OPERATIONS].iter().flat_map(|plain| [(plain.op, 0.0), (plain.op, 1.0)])
}

/// Changes a statement's kind. An operation keeps its last two operands.
fn respell(stmt: &mut Stmt, kind: Kind) {
    stmt.kind = kind;
    if let (Kind::Map(_), Some(surplus)) = (kind, stmt.args.len().checked_sub(2)) {
        stmt.args.drain(..surplus);
    }
}

fn simplify_types(judged: &Judged, place: usize) -> Vec<Program> {
    let Some(from) = statement(judged, place).results.first().map(|result| result.scalar) else { return Vec::new() };
    let simpler = SCALARS.into_iter().take_while(|&to| to != from).filter(|&to| to != Scalar::Bool);
    simpler.map(|to| edited(judged, |program| retype(program, from, to))).collect()
}

fn simplify_kind(judged: &Judged, place: usize) -> Vec<Program> {
    let stmt = statement(judged, place);
    let kinds = match stmt.kind {
        Kind::Map(_) => OPERATIONS[..PLAIN_OPERATIONS].iter().map(|operation| Kind::Map(operation.op)).collect(),
        Kind::Reduce(_) => vec![Kind::Reduce(Op::Add)],
        Kind::ScatterReduce(op, strategy) => {
            vec![Kind::ScatterReduce(Op::Add, strategy), Kind::ScatterReduce(op, Strategy::Auto)]
        }
        Kind::PrefixSum { .. } => vec![Kind::PrefixSum { inclusive: false }],
        Kind::Schedule | Kind::MakeOpaque => vec![Kind::Eval],
        Kind::Reverse => vec![Kind::Forward],
        kind => vec![kind.with_mode(Mode::Recorded), kind.with_mode(Mode::Evaluated)],
    };
    let respelled = |kind| changed(judged, place, |stmt| respell(stmt, kind));
    let mut candidates: Vec<_> = kinds.iter().copied().map(respelled).collect();
    // An operation may matter only for how it meets a constant, so both change together.
    let subject = stmt.args.iter().find(|arg| arg.var().is_some() && matches!(stmt.kind, Kind::Map(_)));
    for (&subject, number) in subject.into_iter().flat_map(|subject| [(subject, 0.0), (subject, 1.0)]) {
        let args = vec![subject, Operand::number(subject.scalar(), number)];
        candidates.extend(
            kinds.iter().map(|&kind| changed(judged, place, |stmt| (stmt.kind, stmt.args) = (kind, args.clone()))),
        );
    }
    candidates
}

fn simplify_constants(judged: &Judged, place: usize) -> Vec<Program> {
    let stmt = statement(judged, place);
    let (Some(width), &[Var { scalar, .. }]) = (stmt.constructed_width(), &stmt.results[..]) else { return Vec::new() };
    let filled = |number: &dyn Fn(usize) -> Option<f64>| {
        changed(judged, place, |stmt| {
            for (lane, value) in stmt.args.iter_mut().enumerate() {
                *value = number(lane).map_or(*value, |number| Operand::number(scalar, number));
            }
        })
    };
    let mut candidates = vec![filled(&|_| Some(0.0)), filled(&|_| Some(1.0))];
    candidates.extend([0, 1].map(|first| filled(&|lane| Some((first + lane) as f64))));
    for only in (0..stmt.args.len()).filter(|_| width <= FEW_LANES) {
        candidates.extend([0.0, 1.0, 2.0].map(|number| filled(&|lane| (lane == only).then_some(number))));
    }
    candidates
}
