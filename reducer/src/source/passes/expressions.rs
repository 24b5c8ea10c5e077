//! Replaces an expression by a part of itself, a constant or a variable, and a statement by an expression in it.

use crate::edit::pieces;
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::{Rewrite, operand};
use crate::source::symbols::{Kind, Program};
use crate::source::tree::{Node, Role, Slot};

const OPERAND: Pass = Pass::new("hoist operands", 0.5);
const EXTRACT: Pass = Pass::new("keep only an expression", 0.6);
const CONSTANT: Pass = Pass::new("replace by a constant", 0.4);
const ZERO: Pass = Pass::new("replace by a typed zero", 0.7);
const VARIABLE: Pass = Pass::new("replace by a variable", 0.15);
const LITERAL: Pass = Pass::new("simplify literals", 0.5);
const SWIZZLE: Pass = Pass::new("shorten swizzles", 0.3);

/// Wider expressions are lists, which shrink by deletion first.
const MAX_HOISTED: usize = 12;

pub fn propose(program: &Program, out: &mut Proposals) {
    for node in program.tree.root().subtree() {
        if !out.is_worth(node.span()) || !program.is_expression(node) {
            continue;
        }
        if !node.is_whole_statement() {
            extract(program, node, out);
        }
        hoist_operands(program, node, out);
        if !node.is_written() && !node.is_whole_statement() {
            replace_by_constants(program, node, out);
        }
        if out.is_endgame() {
            replace_by_variables(program, node, out);
            shorten_swizzle(program, node, out);
        }
    }
}

/// How many expressions enclose `node` inside `outer`.
fn depth_below(program: &Program, node: Node, outer: Node) -> i32 {
    node.ancestors().skip(1).take_while(|above| *above != outer).filter(|above| program.is_expression(*above)).count()
        as i32
}

fn extract<'t>(program: &Program<'t>, node: Node<'t>, out: &mut Proposals) {
    let statement = node.statement();
    let is_executable = statement.enclosing(Role::Function).is_some() || program.tree.grammar.is_indented;
    let is_outermost = depth_below(program, node, statement) == 0;
    let is_promising = node.is(Role::Call) || (node.first_child().is_some() && (is_outermost || out.is_endgame()));
    let must_return = program.returned_value(statement).is_some()
        && program.function_around(statement).is_some_and(|function| function.declared_type().is_some());
    if is_executable && is_promising && !must_return && !node.is_written() && !statement.core().is(Role::Function) {
        let pass = if node.is(Role::Call) { EXTRACT } else { EXTRACT.scaled(0.5) };
        Rewrite::replacing(program, statement, program.discard(node)).offer(pass, out);
    }
}

fn hoist_operands<'t>(program: &Program<'t>, node: Node<'t>, out: &mut Proposals) {
    let inner = node.subtree().skip(1).take(20 * MAX_HOISTED).filter(|inner| program.is_expression(*inner));
    let inner = inner.map(|inner| (inner, depth_below(program, inner, node)));
    let deepest = if out.is_endgame() { 2 } else { 1 };
    for (inner, depth) in inner.filter(|(_, depth)| *depth <= deepest).take(MAX_HOISTED) {
        let fit = match (program.type_of(node), program.type_of(inner)) {
            (Some(outer), Some(inner)) if outer.text() == inner.text() => 1.8,
            (Some(_), Some(_)) => 0.3,
            _ if matches!(node.role(), Role::Member | Role::Index) && depth == 0 => 0.4,
            _ => 0.5_f64.powi(depth),
        };
        if node.is_whole_statement() && inner.first_child().is_none() {
            continue;
        }
        let replacement = if node.is(Role::Primary) && depth == 0 { pieces![inner] } else { operand(inner, node) };
        let is_required = node.slot() == Slot::Condition && node.is(Role::Primary) && program.tree.grammar.is_c_like;
        if !is_required {
            Rewrite::replacing(program, node, replacement).offer(OPERAND.scaled(fit), out);
        }
    }
}

/// The type that the context asks for.
fn expected_type<'t>(program: &Program<'t>, node: Node<'t>) -> Option<Node<'t>> {
    let parent = node.parent();
    match parent.role() {
        Role::Return => program.function_around(node)?.declared_type(),
        Role::Assignment => program.type_of(parent.first_child()?),
        Role::Variable | Role::Declarator => {
            let binding = program.bindings_in(parent).next().filter(|binding| binding.value() == Some(node))?;
            binding.declared_type().filter(|_| binding.declarator() == binding.name)
        }
        Role::Arguments => {
            let parameters = program.referent(parent.parent().first_child()?)?.definition().parameters();
            let position = parent.named_children().position(|argument| argument == node)?;
            program.bindings_in(*parameters.get(position)?).next()?.declared_type()
        }
        _ => None,
    }
}

fn replace_by_constants<'t>(program: &Program<'t>, node: Node<'t>, out: &mut Proposals) {
    let grammar = program.tree.grammar;
    let is_condition = node.slot() == Slot::Condition
        || node.parent().slot() == Slot::Condition && !program.is_expression(node.parent());
    let constants = if is_condition { &grammar.conditions } else { grammar.constants };
    let is_base =
        node.parent().first_child() == Some(node) && matches!(node.parent().role(), Role::Member | Role::Index);
    for (rank, &constant) in constants.iter().enumerate().filter(|_| !is_base) {
        let pass = if node.is(Role::Literal) { LITERAL } else { CONSTANT };
        let pass = pass.scaled(if rank == 0 || is_condition { 1.0 } else { 0.3 });
        if node.text() != constant && (node.first_child().is_some() || out.is_endgame() || node.is(Role::Name)) {
            Rewrite::replacing(program, node, pieces![constant]).offer(pass, out);
        }
    }
    if !grammar.types.is_empty()
        && let Some(of_type) = program.type_of(node).or_else(|| expected_type(program, node))
    {
        Rewrite::replacing(program, node, program.zero(of_type)).offer(ZERO, out);
    }
}

fn replace_by_variables<'t>(program: &Program<'t>, node: Node<'t>, out: &mut Proposals) {
    if node.first_child().is_none() || node.is_whole_statement() || node.is_written() {
        return;
    }
    let visible = program.symbols.iter().rev().filter(|symbol| {
        let binding = symbol.bindings[0];
        matches!(binding.kind, Kind::Variable | Kind::Parameter)
            && symbol.scope.contains(node)
            && binding.site.span().end <= node.span().start
            && !symbol.uses.iter().any(|&name| node.contains(name))
    });
    for symbol in visible.take(2) {
        Rewrite::replacing(program, node, pieces![symbol.name().to_owned()]).offer(VARIABLE, out);
    }
}

fn shorten_swizzle(program: &Program, node: Node, out: &mut Proposals) {
    if let Some(member) = node.child_in(Slot::Member)
        && !program.tree.grammar.types.is_empty()
        && member.text() != "x"
        && member.text().bytes().all(|component| b"xyzwrgba".contains(&component))
    {
        Rewrite::replacing(program, member, pieces!["x"]).offer(SWIZZLE, out);
    }
}
