//! Drops parameters with their arguments, and results with their uses.

use super::calls::{drop_return, pair_arguments, passed_value};
use crate::edit::{Piece, Span, pieces};
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::{Rewrite, operand};
use crate::source::symbols::{Binding, Kind, Program, Symbol};
use crate::source::tree::{Node, Role};
use std::collections::BTreeMap;

const PARAMETERS: Pass = Pass::new("drop parameters", 0.85);
const USED_PARAMETERS: Pass = Pass::new("drop used parameters", 0.5);
const RESULTS: Pass = Pass::new("drop return values", 0.7);
const INTERFACE: Pass = Pass::new("move variables into a signature", 0.4);
const TUPLES: Pass = Pass::new("drop tuple items", 0.6);

pub fn propose(program: &Program, out: &mut Proposals) {
    for function in program.symbols_of_kind(Kind::Function) {
        drop_parameters(program, function, out);
        drop_result(program, function, out);
        return_one_item(program, function, out);
        if out.is_endgame() && function.uses.is_empty() {
            return_stored_value(program, function.definition(), out);
            turn_variables_into_parameters(program, function.definition(), out);
        }
    }
    drop_tuple_items(program, out);
}

/// Includes the calls that reach a function by another name: as its class, or through a variable.
fn calls_of<'t>(program: &Program<'t>, function: &Symbol<'t>) -> Vec<Node<'t>> {
    let definition = function.definition();
    let mut calls: Vec<Node> = function.calls().collect();
    if function.name() == "__init__" {
        let class = definition.site.enclosing(Role::Record).and_then(|class| program.bindings_in(class).next());
        calls.extend(class.and_then(|class| program.symbol_of(class.name)).into_iter().flat_map(Symbol::calls));
    } else if calls.len() < function.uses.len() {
        let holders =
            program.symbols.iter().filter(|s| matches!(s.kind(), Kind::Variable | Kind::Field | Kind::Parameter));
        let arity = definition.parameters().len();
        calls.extend(holders.flat_map(Symbol::calls).filter(|call| call.arguments().len() == arity));
    }
    calls
}

fn drop_parameters<'t>(program: &Program<'t>, function: &Symbol<'t>, out: &mut Proposals) {
    let definition = function.definition();
    let parameters = definition.parameters();
    let calls = calls_of(program, function);
    let arguments: Vec<_> = calls.iter().map(|&call| pair_arguments(program, definition, call)).collect();
    let without = |positions: &[usize]| {
        let mut rewrite = Rewrite::new(program);
        for &position in positions {
            let declared = function.bindings.iter().filter(|binding| {
                binding.kind == Kind::Function && (function.name() != "__init__" || binding.site == definition.site)
            });
            let declared = declared.filter_map(|binding| binding.parameters().get(position).copied());
            let passed = arguments.iter().filter_map(|arguments| arguments[position]);
            declared
                .chain(passed.filter(|argument| argument.parent().is(Role::Arguments)))
                .for_each(|node| rewrite.remove(node));
        }
        rewrite
    };
    let symbol_at = |position: usize| program.symbol_of(program.bindings_in(parameters[position]).next()?.name);
    let positions = (0..parameters.len()).filter(|&position| !parameters[position].text().ends_with("self"));
    let (unused, used): (Vec<usize>, Vec<usize>) =
        positions.partition(|&position| symbol_at(position).is_none_or(|symbol| symbol.uses.is_empty()));
    for chunk in out.chunks(&unused, |&position| parameters[position].span()) {
        without(chunk).offer(PARAMETERS, out);
    }
    for position in used {
        let Some(symbol) = symbol_at(position) else { continue };
        let parameter = symbol.bindings[0];
        without(&[position]).offer(USED_PARAMETERS, out);
        let is_global =
            |name: Node| program.symbol_of(name).is_none_or(|symbol| symbol.scope.is_root() || symbol.is_member);
        let passed = arguments.first().and_then(|arguments| passed_value(parameter, arguments[position]));
        let passed = passed.filter(|value| value.subtree().all(is_global));
        if !symbol.is_written() {
            let mut rewrite = without(&[position]);
            for &name in &symbol.uses {
                let constant = || pieces![program.tree.grammar.constants[0]];
                rewrite.replace(name, passed.map_or_else(constant, |value| operand(value, name)));
            }
            rewrite.offer(if passed.is_some() { PARAMETERS } else { USED_PARAMETERS.scaled(0.5) }, out);
        }
        if let Some(first) = definition.body().and_then(|body| body.statements().next()) {
            let mut rewrite = without(&[position]);
            let value = passed.filter(|_| parameter.declared_type().is_none()).map(|value| pieces![value]);
            let local = program.local(parameter, parameter.name.into(), value);
            rewrite.edits.insert(first.span().start, [local, pieces![format!("\n{}", first.indentation())]].concat());
            rewrite.offer(USED_PARAMETERS.detour(), out);
        }
    }
}

fn drop_result<'t>(program: &Program<'t>, function: &Symbol<'t>, out: &mut Proposals) {
    let definition = function.definition();
    let returns = program.returns(definition);
    if definition.declared_type().map_or(returns.is_empty(), |of_type| of_type.text() == "void") {
        return;
    }
    let mut rewrite = Rewrite::new(program);
    for binding in &function.bindings {
        let Some(of_type) = binding.declared_type() else { continue };
        match of_type.parent().children().find(|child| child.text() == "->") {
            Some(arrow) => rewrite.edits.delete(arrow.span().to(of_type.span())),
            None => rewrite.replace(of_type, pieces!["void"]),
        }
        // HLSL's semantics describe the result.
        let after_parameters = binding.parameter_list().and_then(Node::next);
        after_parameters
            .filter(|node| node.text().starts_with(':') && node.is(Role::Qualifier))
            .into_iter()
            .for_each(|node| rewrite.remove(node));
    }
    for call in function.calls().filter(|call| !call.is_whole_statement()) {
        let statement = call.statement();
        let mut statements = vec![program.discard(call)];
        if let Some(of_type) = definition.declared_type().filter(|_| program.returned_value(statement).is_some()) {
            statements.push(Rewrite::replacing(program, call, program.zero(of_type)).pieces_of(statement.span()));
        }
        rewrite.replace(statement, program.sequence(statements, statement));
    }
    let mut keeping_values = rewrite.clone();
    for statement in returns {
        rewrite.remove(statement);
        drop_return(&mut keeping_values, statement);
    }
    rewrite.offer(RESULTS, out);
    keeping_values.offer(RESULTS, out);
}

/// Returns one item of a tuple, and stops the callers from indexing it.
fn return_one_item<'t>(program: &Program<'t>, function: &Symbol<'t>, out: &mut Proposals) {
    let values =
        program.returns(function.definition()).into_iter().filter_map(|statement| program.returned_value(statement));
    let tuples: Vec<Node> = values.filter(|value| value.is(Role::Tuple)).collect();
    for position in 0..tuples.first().map_or(0, |tuple| tuple.named_children().count()) {
        let mut rewrite = Rewrite::new(program);
        for (tuple, item) in tuples.iter().filter_map(|&tuple| Some((tuple, tuple.named_children().nth(position)?))) {
            rewrite.replace(tuple, pieces![item]);
        }
        for call in function.calls().filter(|call| call.parent().is(Role::Index) && call.previous().is_none()) {
            rewrite.replace(call.parent(), pieces![call]);
        }
        rewrite.offer(TUPLES, out);
    }
}

/// A result keeps a value alive through dead-code elimination, with less text than a buffer to store it in.
fn return_stored_value<'t>(program: &Program<'t>, function: Binding<'t>, out: &mut Proposals) -> Option<()> {
    let body = function.body()?;
    let statement = body.statements().last()?;
    let value = Some(statement.core()).filter(|core| core.is(Role::Assignment))?.after("=")?;
    let known = program.type_of(value).map(Piece::from);
    for of_type in known.into_iter().chain(program.tree.grammar.types.iter().map(|&simple| simple.into())).take(2) {
        let mut rewrite = Rewrite::replacing(program, statement, pieces!["return ", value, ";"]);
        match function.declared_type() {
            Some(old) => rewrite.replace(old, vec![of_type]),
            None => rewrite.edits.insert(body.span().start, pieces!["-> ", of_type, " "]),
        }
        rewrite.offer(INTERFACE, out);
    }
    Some(())
}

/// A parameter is as unknown to the optimizer as a buffer's contents are.
fn turn_variables_into_parameters<'t>(program: &Program<'t>, function: Binding<'t>, out: &mut Proposals) -> Option<()> {
    let body = function.body()?;
    let close = function.site.subtree().take_while(|node| *node != body).filter(|node| node.text() == ")").last()?;
    let comma = if function.parameters().is_empty() { "" } else { ", " };
    for symbol in program.symbols_of_kind(Kind::Variable) {
        let variable = symbol.definition();
        let Some(of_type) = variable.declared_type() else { continue };
        let mut rewrite = Rewrite::new(program);
        if symbol.uses.iter().all(|&name| body.contains(name)) && rewrite.remove_bindings(symbol).is_some() {
            let parameter = match program.tree.grammar.is_c_like {
                true => pieces![comma, of_type, " ", variable.declarator()],
                false => pieces![comma, variable.name, ": ", of_type],
            };
            rewrite.edits.insert(close.span().start, parameter);
            rewrite.offer(INTERFACE, out);
        }
    }
    Some(())
}

/// Tuples that are packed in one place and unpacked in another must shrink together. Their length links them.
fn drop_tuple_items(program: &Program, out: &mut Proposals) {
    let mut by_length: BTreeMap<usize, Vec<Node>> = BTreeMap::new();
    for tuple in program.tree.root().subtree().filter(|node| node.is(Role::Tuple)) {
        by_length.entry(tuple.named_children().count()).or_default().push(tuple);
    }
    for (length, tuples) in by_length.into_iter().filter(|(length, _)| (2..=8).contains(length)) {
        let (bare, enclosed): (Vec<Node>, Vec<Node>) = tuples.iter().partition(|tuple| !tuple.text().starts_with('('));
        let in_one_statement = tuples.chunk_by(|a, b| a.parent() == b.parent()).filter(|group| group.len() > 1);
        let groups = [&tuples[..], &bare, &enclosed].into_iter().chain(in_one_statement);
        for (group, position) in groups.flat_map(|group| (0..length).map(move |position| (group, position))) {
            let items = group.iter().filter_map(|tuple| tuple.named_children().nth(position));
            Rewrite::removing(program, items).offer(TUPLES, out);
        }
        for target in tuples.iter().filter(|tuple| tuple.is_written()) {
            let Some(value) = target.parent().after("=").filter(|value| !value.is(Role::Tuple)) else { continue };
            for (position, item) in target.named_children().enumerate() {
                let mut rewrite = Rewrite::replacing(program, *target, pieces![item]);
                rewrite.edits.replace(Span::at(value.span().end), pieces![format!("[{position}]")]);
                rewrite.offer(TUPLES.detour(), out);
            }
        }
    }
}
