//! Replaces a branch, loop or block by the statements inside it.

use crate::edit::{Piece, pieces};
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::{Rewrite, fill, operand};
use crate::source::symbols::Program;
use crate::source::tree::{Node, Role, Slot};

const UNWRAP: Pass = Pass::new("unwrap control flow", 0.7);
const UNROLL: Pass = Pass::new("unroll loops", 0.7).detour();
const MAX_UNROLLED: usize = 4;

pub fn propose(program: &Program, out: &mut Proposals) {
    for statement in program.tree.root().subtree().filter(|node| node.is_statement() || node.slot() == Slot::Body) {
        let construct = statement.core();
        if !out.is_worth(statement.span()) {
            continue;
        }
        let is_block = construct.is(Role::Statements);
        if statement.is_statement()
            && (is_block || matches!(construct.role(), Role::Branch | Role::Loop | Role::Variable))
        {
            bodies(construct).for_each(|body| unwrap(program, statement, body, out));
        } else if is_block
            && let [only] = construct.statements().collect::<Vec<_>>()[..]
            && allows_bare_bodies(program, construct)
        {
            Rewrite::replacing(program, construct, pieces![only]).offer(UNWRAP, out);
        }
    }
}

fn allows_bare_bodies(program: &Program, block: Node) -> bool {
    program.tree.grammar.is_c_like && matches!(block.parent().role(), Role::Branch | Role::Loop)
}

/// The blocks, and bodies without braces, that are at most two levels inside a construct.
fn bodies(construct: Node) -> impl Iterator<Item = Node> {
    let is_body = |node: &Node| node.is(Role::Statements) || (node.is_statement() && !node.is_listed());
    construct.subtree().filter(is_body).filter(move |body| {
        let between = body.ancestors().take_while(|node| *node != construct);
        between.filter(is_body).count() <= if construct.is(Role::Loop) { 2 } else { 1 }
    })
}

fn unwrap<'t>(program: &Program<'t>, statement: Node<'t>, body: Node<'t>, out: &mut Proposals) {
    let construct = statement.core();
    let inner: Vec<Node> = if body.is(Role::Statements) { body.statements().collect() } else { vec![body] };
    let (Some(&first), Some(&last)) = (inner.first(), inner.last()) else { return };
    let mut without_jumps = Rewrite::new(program);
    for jump in body.subtree().filter(|node| node.is(Role::Jump)) {
        if jump.enclosing(Role::Loop).is_some_and(|target| construct.contains(target) && target.contains(body)) {
            without_jumps.remove(jump.statement());
        }
    }
    let end = last.next().filter(|next| next.text() == ";").unwrap_or(last);
    let contents = without_jumps.pieces_of(first.span().to(end.span()));
    let contents = program.reindent(contents, first.indentation(), statement.indentation());
    let mut offer = |pass: Pass, statements: Vec<Vec<Piece>>| {
        let mut rewrite = Rewrite::replacing(program, statement, program.sequence(statements, statement));
        if let Some(namespace) = construct.child_in(Slot::Name).filter(|_| construct.is(Role::Branch)) {
            rewrite.unqualify(namespace.text());
        }
        rewrite.offer(pass, out);
    };
    offer(UNWRAP, vec![contents.clone()]);
    if !construct.is(Role::Loop) {
        return;
    }
    let header = || construct.subtree().filter(|node| node.id < body.id);
    if let Some(counter) = header().find(|node| node.is(Role::Variable)) {
        let semicolon = if counter.text().ends_with(';') { "" } else { ";" };
        offer(UNWRAP, vec![pieces![counter, semicolon], contents.clone()]);
    }
    let target = construct.child_in(Slot::Left).or(construct.child_in(Slot::Name));
    let (Some(target), Some(source)) = (target, construct.after("in")) else {
        return offer(UNROLL.scaled(0.1), vec![contents; 2]);
    };
    let grammar = program.tree.grammar;
    let iteration = |value: Vec<Piece>| {
        vec![fill(grammar.define, &[("name", &[target.into()]), ("value", &value)]), contents.clone()]
    };
    if matches!(source.role(), Role::List | Role::Tuple) {
        let iterations: Vec<_> =
            source.named_children().take(MAX_UNROLLED).map(|item| iteration(pieces![item])).collect();
        iterations.iter().for_each(|statements| offer(UNWRAP, statements.clone()));
        offer(UNROLL, iterations.concat());
    } else {
        offer(UNWRAP.scaled(0.5), iteration(pieces![grammar.constants[0]]));
        offer(UNWRAP.scaled(0.3), iteration(pieces![source]));
        if let Some(template) = grammar.last_item {
            offer(UNROLL, iteration(fill(template, &[("value", &operand(source, source))])));
        }
    }
}
