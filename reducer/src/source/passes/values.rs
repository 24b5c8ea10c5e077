//! Removes a name by putting something else in its place: its value, a constant, or another name.

use crate::edit::{Piece, pieces};
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::{Rewrite, operand};
use crate::source::symbols::{Kind, Program, Symbol, reference};
use crate::source::tree::{Node, Role, Slot};
use std::iter::successors;

const INLINE: Pass = Pass::new("inline values", 0.85).detour();
const FORWARD: Pass = Pass::new("forward assignments", 0.6);
const STUB: Pass = Pass::new("replace a name by a constant", 0.4);
const MERGE: Pass = Pass::new("merge names", 0.3);

pub fn propose(program: &Program, out: &mut Proposals) {
    let mut free_of_cost = Rewrite::new(program);
    for (index, symbol) in program.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.uses.is_empty()) {
        let mut rewrite = Rewrite::new(program);
        if let Some(value) = inline(&mut rewrite, symbol) {
            rewrite.offer(INLINE, out);
            if symbol.scope.is_root() && (symbol.uses.len() == 1 || value.span().len() <= 12) {
                inline(&mut free_of_cost, symbol);
            }
        }
        stub(program, symbol, out);
        if out.is_endgame() {
            merge(program, symbol, &program.symbols[..index], out);
        }
    }
    free_of_cost.offer(INLINE, out);
    for assignment in program.tree.root().subtree().filter(|node| node.is(Role::Assignment)) {
        forward(program, assignment, out);
    }
}

fn inline<'t>(rewrite: &mut Rewrite<'_, 't>, symbol: &Symbol<'t>) -> Option<Node<'t>> {
    let [binding] = symbol.bindings[..] else { return None };
    if binding.kind == Kind::Import {
        let keyword = binding.name.previous().filter(|previous| previous.text() == "as")?;
        let module = keyword.previous()?;
        rewrite.edits.delete(keyword.span().to(binding.name.span()));
        symbol.uses.iter().for_each(|&name| rewrite.replace(name, pieces![module]));
        return Some(module);
    }
    let value = binding.value().filter(|_| matches!(binding.kind, Kind::Variable | Kind::Field | Kind::Alias))?;
    if symbol
        .uses
        .iter()
        .any(|&name| (name.is_written() && !value.is(Role::Name) && !value.is(Role::Member)) || value.contains(name))
    {
        return None;
    }
    rewrite.remove_bindings(symbol)?;
    for place in symbol.uses.iter().map(|&name| reference(name)) {
        rewrite.replace(place, operand(value, place));
    }
    Some(value)
}

/// Moves an assigned value into the reads that follow it, up to the next assignment.
fn forward<'t>(program: &Program<'t>, assignment: Node<'t>, out: &mut Proposals) -> Option<()> {
    /// Bounds the search in long blocks.
    const WINDOW: usize = 32;
    let (target, value) = (assignment.child_in(Slot::Left)?, assignment.after("=")?);
    let statement = Some(assignment.statement()).filter(|statement| statement.core() == assignment)?;
    let mut rewrite = Rewrite::removing(program, [statement]);
    let mut reads = 0;
    for later in successors(statement.next(), |node| node.next()).take(WINDOW) {
        let same = later.subtree().filter(|node| node.role() == target.role() && node.text() == target.text());
        let (writes, found): (Vec<Node>, Vec<Node>) =
            same.filter(|node| node.slot() != Slot::Member).partition(|node| node.is_written());
        found.iter().for_each(|&read| rewrite.replace(read, operand(value, read)));
        reads += found.len();
        if !writes.is_empty() {
            break;
        }
    }
    if reads > 0 {
        rewrite.offer(FORWARD, out);
    }
    Some(())
}

/// Replaces every read of a variable, or every call of a function, by a constant.
fn stub<'t>(program: &Program<'t>, symbol: &Symbol<'t>, out: &mut Proposals) -> Option<()> {
    let definition = symbol.definition();
    let places: Vec<Node> = match definition.kind {
        Kind::Function => symbol.calls().collect(),
        Kind::Variable | Kind::Field => symbol.uses.iter().map(|&name| reference(name)).collect(),
        _ => return None,
    };
    let grammar = program.tree.grammar;
    let zero = definition.declared_type().filter(|_| !grammar.types.is_empty()).map(|of_type| program.zero(of_type));
    let constants = grammar.constants.iter().map(|&constant| vec![Piece::from(constant)]);
    for (rank, value) in zero.into_iter().chain(constants).take(2).enumerate() {
        let mut rewrite = Rewrite::new(program);
        rewrite.remove_bindings(symbol)?;
        for &place in &places {
            if place.is_written() || place.is_whole_statement() {
                rewrite.remove(place.statement());
            } else {
                rewrite.replace(place, value.clone());
            }
        }
        rewrite.offer(STUB.scaled(1.0 / (1 + rank) as f64), out);
    }
    Some(())
}

/// Makes two names one.
fn merge<'t>(program: &Program<'t>, symbol: &Symbol<'t>, earlier: &[Symbol<'t>], out: &mut Proposals) {
    let family = |symbol: &Symbol| if symbol.kind() == Kind::Parameter { Kind::Variable } else { symbol.kind() };
    let type_of = |symbol: &Symbol<'t>| symbol.definition().declared_type().map(Node::text);
    let is_visible = |other: &&Symbol| family(other) == family(symbol) && other.scope.contains(symbol.scope);
    for other in earlier.iter().rev().filter(is_visible).take(3) {
        let pass = if type_of(other) == type_of(symbol) { MERGE.scaled(1.5) } else { MERGE.scaled(0.5) };
        for (lost, kept) in [(symbol, other), (other, symbol)] {
            let is_declared_in_time =
                lost.uses.iter().all(|&name| name.id > kept.bindings[0].name.id && kept.scope.contains(name));
            let mut rewrite = Rewrite::new(program);
            if is_declared_in_time && (rewrite.remove_bindings(lost).is_some() || lost.kind() == Kind::Parameter) {
                lost.uses.iter().for_each(|&name| rewrite.replace(name, pieces![kept.bindings[0].name]));
                rewrite.offer(if lost.kind() == Kind::Parameter { pass.detour() } else { pass }, out);
            }
        }
    }
}
