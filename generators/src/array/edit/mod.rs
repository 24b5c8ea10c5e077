//! Edits to array programs: repairing one, making one smaller, and taking a feature out of one.

mod passes;
mod removal;
mod search;
mod unused;

pub use removal::without;
pub use search::shrink;

use super::Judged;
use diverge_array::{Block, Expected, Features, Kind, Operand, Program, Stmt, Var, check, judge};
use diverge_kernel::interp::Permitted;
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashMap;

/// Takes statements out until the program keeps the rules, is defined, and uses only `allowed`.
pub(super) fn repaired(mut program: Program, allowed: Features) -> Judged {
    loop {
        let is_foreign = |used: &Features| !used.without(allowed).is_empty();
        let foreign = || Features::of_statements(&program).iter().rposition(is_foreign);
        let place = match check(&program).err().map(|invalid| invalid.place).or_else(foreign) {
            Some(place) => place,
            None => match judge(&program) {
                Ok(expected) => return Judged { program, expected },
                Err(undefined) => undefined.place,
            },
        };
        bypass(&mut program, place);
    }
}

/// Puts statements in the place of one, and operands in the place of as many of its results.
fn replace(program: &mut Program, place: usize, with: impl FnOnce(Stmt) -> (Vec<Stmt>, Vec<Operand>)) {
    fn locate(body: &mut Vec<Stmt>, mut place: usize) -> (&mut Vec<Stmt>, usize) {
        let size = |body: &[Stmt]| body.iter().map(Stmt::size).sum::<usize>();
        let mut at = 0;
        while place >= body[at].size() {
            place -= body[at].size();
            at += 1;
        }
        let Some(mut place) = place.checked_sub(1) else { return (body, at) };
        let holds = |block: &&mut Block| place.checked_sub(size(&block.body)).map(|rest| place = rest).is_none();
        let block = body[at].blocks.iter_mut().find(holds).expect("a place is inside the program");
        locate(&mut block.body, place)
    }
    let (body, at) = locate(&mut program.body, place);
    let stmt = body.remove(at);
    let results = stmt.results.clone();
    let (statements, operands) = with(stmt);
    body.splice(at..at, statements);
    substitute(&mut program.body, &results.into_iter().zip(operands).collect());
}

fn change(program: &mut Program, place: usize, edit: impl FnOnce(&mut Stmt)) {
    replace(program, place, |mut stmt| {
        edit(&mut stmt);
        (vec![stmt], Vec::new())
    });
}

fn substitute(body: &mut [Stmt], replacements: &FxHashMap<Var, Operand>) {
    let replaced =
        |operand: &mut Operand| *operand = *operand.var().and_then(|var| replacements.get(&var)).unwrap_or(operand);
    body.iter_mut().for_each(|stmt| stmt.walk_mut(&mut |stmt| stmt.operands_mut().for_each(replaced)));
}

/// Removes a statement. Its users get an argument of the right type in place of each result, or else a constant.
fn bypass(program: &mut Program, place: usize) {
    replace(program, place, |stmt| {
        let stand_in = |result: &Var| {
            let mut args = stmt.args.iter().skip(stmt.kind.selectors().max(stmt.kind.is_indexed().into()));
            let alike = args.find(|arg| arg.var().is_some_and(|var| var.scalar == result.scalar));
            alike.copied().unwrap_or(Operand::number(result.scalar, 1.0))
        };
        (Vec::new(), stmt.results.iter().map(stand_in).collect())
    });
}

/// Constructors for what the judge found in a top-level statement's results.
fn as_data(stmt: &Stmt, expected: &Expected) -> Option<Vec<Stmt>> {
    let data = |&var: &Var| {
        let lane = |lane: &Permitted| match *lane {
            Permitted::Bits(bits) => Operand::Const(var.scalar, bits),
            Permitted::Float { value, .. } => Operand::number(var.scalar, value),
            Permitted::Anything => Operand::Const(var.scalar, 0),
        };
        Some(Stmt::new(Some(var), Kind::Data, expected.definition(var.id)?.lanes.iter().map(lane).collect()))
    };
    stmt.results.iter().map(data).collect()
}

/// A copy of a block that works on `args`, with variables numbered from `next_id`.
fn instantiate(stmt: &Stmt, block: usize, args: &[Operand], next_id: &mut u32) -> Block {
    let mut copy = [Stmt { results: Vec::new(), blocks: vec![stmt.blocks[block].clone()], ..stmt.clone() }];
    renumber(&mut copy, next_id);
    let replacements = copy[0].params.iter().copied().zip(args.iter().copied()).collect();
    substitute(&mut copy, &replacements);
    let [mut copy] = copy;
    copy.blocks.remove(0)
}

/// Puts one of a statement's blocks in its place: once for each call if it is frozen, and otherwise once.
fn inline(program: &mut Program, place: usize, block: usize) {
    let mut next_id = program.variable_count();
    replace(program, place, |stmt| {
        let args = &stmt.args[stmt.kind.selectors()..];
        let calls: Vec<_> = if args.is_empty() { vec![args] } else { args.chunks(stmt.params.len()).collect() };
        let copies: Vec<_> = calls.into_iter().map(|args| instantiate(&stmt, block, args, &mut next_id)).collect();
        let yields = copies.iter().flat_map(|copy| copy.yields.clone()).cycle().take(stmt.results.len()).collect();
        (copies.into_iter().flat_map(|copy| copy.body).collect(), yields)
    });
}

/// Numbers the variables that `body` defines in the order of its text.
fn renumber(body: &mut [Stmt], next_id: &mut u32) {
    let mut replacements = FxHashMap::default();
    let mut rename = |var: &mut Var| {
        let old = std::mem::replace(var, Var { id: *next_id, ..*var });
        replacements.insert(old, Operand::Var(*var));
        *next_id += 1;
    };
    let mut definitions = |stmt: &mut Stmt| stmt.results.iter_mut().chain(&mut stmt.params).for_each(&mut rename);
    body.iter_mut().for_each(|stmt| stmt.walk_mut(&mut definitions));
    substitute(body, &replacements);
}

/// Changes one type into another throughout.
fn retype(program: &mut Program, from: Scalar, to: Scalar) {
    program.walk_mut(|stmt| {
        stmt.results
            .iter_mut()
            .chain(&mut stmt.params)
            .filter(|var| var.scalar == from)
            .for_each(|var| var.scalar = to);
        for operand in stmt.operands_mut().filter(|operand| operand.scalar() == from) {
            *operand = match *operand {
                Operand::Var(var) => Var { scalar: to, ..var }.into(),
                Operand::Const(_, bits) if from.is_float() || to.is_float() => Operand::number(to, from.to_f64(bits)),
                Operand::Const(_, bits) => Operand::Const(to, from.to_integer(bits) as u64 & to.mask()),
            };
        }
        if matches!(stmt.kind, Kind::Map(Op::Convert | Op::Bitcast)) && stmt.args[0].scalar() == stmt.results[0].scalar
        {
            stmt.kind = Kind::Copy;
        }
    });
}
