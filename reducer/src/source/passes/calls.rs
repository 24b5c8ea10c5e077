//! Inlines functions, methods and macros, and makes a callee the entry point.

use crate::edit::{Piece, Span, pieces};
use crate::names::FreshNames;
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::{Rewrite, operand};
use crate::source::symbols::{Binding, Kind, Program, Symbol};
use crate::source::tree::{Node, Role, Slot};
use rustc_hash::FxHashSet;

const INLINE: Pass = Pass::new("inline functions", 0.7).detour();
const PROMOTE: Pass = Pass::new("make a callee the entry point", 0.6);
const MAX_INLINED_CALLS: usize = 4;

pub fn propose(program: &Program, out: &mut Proposals) {
    let functions = program.symbols_of_kind(Kind::Function).filter(|function| function.definition().body().is_some());
    let (entries, callees): (Vec<&Symbol>, Vec<&Symbol>) = functions.partition(|function| function.uses.is_empty());
    let entry = entries.iter().find(|function| function.name() == "main").or(entries.last());
    let fresh = FreshNames::new(out.text);
    for callee in callees {
        if out.is_worth(callee.definition().site.span()) {
            inline_everywhere(program, callee, &fresh, out);
            if let Some(entry) = entry {
                promote(program, entry, callee, out);
            }
        }
    }
}

/// The parameter that receives the object, in languages that spell it out.
pub fn self_parameter(function: Binding) -> Option<Node> {
    function.parameters().first().copied().filter(|first| first.text().ends_with("self"))
}

/// For each parameter, the argument that a call gives it.
pub fn pair_arguments<'t>(program: &Program<'t>, function: Binding<'t>, call: Node<'t>) -> Vec<Option<Node<'t>>> {
    let arguments = call.arguments();
    let mut positional = arguments.iter().copied().filter(|argument| !argument.is(Role::Keyword));
    let callee = call.first_child().filter(|callee| !callee.is(Role::Path));
    let argument_for = |parameter: Node<'t>| {
        if let Some(callee) = callee.filter(|_| Some(parameter) == self_parameter(function)) {
            return callee.first_child();
        }
        let name = program.bindings_in(parameter).next().map(|binding| binding.name.text());
        let is_named = |argument: &Node| argument.is(Role::Keyword) && argument.first_child().map(Node::text) == name;
        arguments.iter().copied().find(is_named).or_else(|| positional.next())
    };
    function.parameters().into_iter().map(argument_for).collect()
}

/// The value that a parameter takes from an argument, or by default.
pub fn passed_value<'t>(parameter: Binding<'t>, argument: Option<Node<'t>>) -> Option<Node<'t>> {
    match argument {
        Some(keyword) if keyword.is(Role::Keyword) => keyword.after("="),
        _ => argument.or(parameter.value()),
    }
}

fn inline_everywhere<'t>(program: &Program<'t>, symbol: &Symbol<'t>, fresh: &FreshNames, out: &mut Proposals) {
    let function = symbol.definition();
    let calls: Vec<Node> = symbol.calls().filter(|&call| !function.site.contains(call)).collect();
    if calls.is_empty() || calls.len() > MAX_INLINED_CALLS {
        return;
    }
    for substitutes_all in [false, true] {
        let mut rewrite = Rewrite::new(program);
        let mut names = fresh.iter();
        for &call in &calls {
            Inlining { program, function, call, substitutes_all }.apply(
                Rewrite::new(program),
                &mut rewrite,
                &mut names,
            );
        }
        let is_decorated = program.tree.grammar.is_indented && function.site.parent().is(Role::Wrapper);
        let fit = if substitutes_all { 0.5 } else { 1.0 } * if is_decorated { 0.3 } else { 1.0 };
        rewrite.offer(INLINE.scaled(fit), out);
    }
}

pub struct Inlining<'p, 't> {
    pub program: &'p Program<'t>,
    pub function: Binding<'t>,
    pub call: Node<'t>,
    /// Passes every argument by name, and none through a new variable.
    pub substitutes_all: bool,
}

impl<'t> Inlining<'_, 't> {
    /// `inner` holds edits for the copy of the body, and `outer` receives that copy.
    pub fn apply(
        &self,
        mut inner: Rewrite<'_, 't>,
        outer: &mut Rewrite<'_, 't>,
        names: &mut dyn Iterator<Item = String>,
    ) {
        let Self { program, function, call, .. } = *self;
        let Some(body) = function.body() else { return };
        let place = call.statement();
        let mut statements = self.bind_names(&mut inner, names);
        if body.is(Role::Raw) {
            return outer.replace(call, inner.pieces_of(body.span()));
        }
        let returns = program.returns(function);
        let result = returns.iter().rev().find_map(|&statement| Some((statement, program.returned_value(statement)?)));
        let result = result.filter(|_| !call.is_whole_statement());
        let value = match result {
            Some((statement, value)) if statement.text().starts_with("yield") => pieces!["[", value, "]"],
            Some((_, value)) => operand(value, call),
            None => pieces![program.tree.grammar.constants[0]],
        };
        let expand = |piece| if let Piece::Copy(span) = piece { inner.pieces_of(span) } else { vec![piece] };
        let value: Vec<Piece> = value.into_iter().flat_map(expand).collect();
        for statement in returns {
            match result {
                Some((returning, _)) if returning == statement => inner.remove(statement),
                _ => drop_return(&mut inner, statement),
            }
        }
        statements.push(contents(&inner, body, place));
        if !call.is_whole_statement() {
            statements.push(Rewrite::replacing(program, call, value.clone()).pieces_of(place.span()));
        }
        let is_expression =
            body.statements().count() == 1 && result.is_some_and(|(statement, _)| statement.parent() == body);
        if is_expression && statements.len() == 2 {
            outer.replace(call, value);
        } else {
            outer.replace(place, program.sequence(statements, place));
        }
    }

    /// Whether `argument` is written out at each use of `parameter`, and gets no variable.
    fn passes_by_name(&self, parameter: &Symbol, argument: Node) -> bool {
        let is_macro = self.function.body().is_some_and(|body| body.is(Role::Raw));
        match argument.role() {
            _ if is_macro => true,
            Role::Name => true,
            Role::Member | Role::Index if self.substitutes_all => true,
            _ if parameter.is_written() => false,
            _ => self.substitutes_all || argument.first_child().is_none() || parameter.uses.len() <= 1,
        }
    }

    /// Gives parameters their arguments, and keeps the callee's names apart from the caller's.
    fn bind_names(&self, inner: &mut Rewrite, names: &mut dyn Iterator<Item = String>) -> Vec<Vec<Piece>> {
        let Self { program, function, call, .. } = *self;
        let caller = call.enclosing(Role::Function).unwrap_or(program.tree.root());
        let outside = caller.subtree().filter(|node| node.is(Role::Name) && node.slot() != Slot::Member);
        let taken: FxHashSet<&str> = outside.filter(|node| !function.site.contains(*node)).map(Node::text).collect();
        let mut name_for = |symbol: &Symbol, inner: &mut Rewrite| {
            let name = if taken.contains(symbol.name()) { names.next() } else { None };
            let name = name.unwrap_or_else(|| symbol.name().to_owned());
            if name != symbol.name() {
                symbol.occurrences().for_each(|occurrence| inner.replace(occurrence, pieces![name.clone()]));
            }
            name
        };
        let mut declarations = Vec::new();
        for (parameter, argument) in function.parameters().into_iter().zip(pair_arguments(program, function, call)) {
            let Some(binding) = program.bindings_in(parameter).next() else { continue };
            let (Some(symbol), Some(value)) = (program.symbol_of(binding.name), passed_value(binding, argument)) else {
                continue;
            };
            if self.passes_by_name(symbol, value) {
                symbol.occurrences().for_each(|name| inner.replace(name, operand(value, name)));
            } else {
                declarations.push(program.local(binding, name_for(symbol, inner).into(), Some(pieces![value])));
            }
        }
        let locals = function.body().into_iter().flat_map(|body| program.bindings_in(body));
        for binding in locals {
            if let Some(symbol) = program.symbol_of(binding.name)
                && symbol.bindings[0].name == binding.name
                && !symbol.is_member
            {
                name_for(symbol, inner);
            }
        }
        declarations
    }
}

/// The statements of `body` after a rewrite, indented as `place` is.
fn contents(rewrite: &Rewrite, body: Node, place: Node) -> Vec<Piece> {
    let (Some(first), Some(last)) = (body.statements().next(), body.statements().last()) else { return Vec::new() };
    let pieces = rewrite.pieces_of(first.span().to(last.span()));
    rewrite.program.reindent(pieces, first.indentation(), place.indentation())
}

/// Keeps only the evaluation of what a statement returns.
pub fn drop_return<'t>(rewrite: &mut Rewrite<'_, 't>, statement: Node<'t>) {
    match rewrite.program.returned_value(statement).filter(|value| value.first_child().is_some()) {
        Some(value) => rewrite.replace(statement, rewrite.program.discard(value)),
        None => rewrite.remove(statement),
    }
}

/// Cuts a chain of calls short, in two ways: the entry point takes the callee's body, or the callee takes its name.
fn promote<'t>(program: &Program<'t>, entry: &Symbol<'t>, callee: &Symbol<'t>, out: &mut Proposals) -> Option<()> {
    let (old, new) = (entry.definition(), callee.definition());
    let (old_body, new_body) = (old.body()?, new.body()?);
    if callee.is_member
        || entry.is_member
        || new_body.is(Role::Raw)
        || old_body.is(Role::Raw)
        || program.tree.grammar.is_indented
    {
        return None;
    }
    let place = old_body.statements().next()?;
    let mut inner = Rewrite::new(program);
    program.returns(new).into_iter().for_each(|statement| drop_return(&mut inner, statement));
    let parameters = new.parameters().into_iter().filter_map(|parameter| program.bindings_in(parameter).next());
    let mut statements: Vec<_> =
        parameters.map(|parameter| program.local(parameter, parameter.name.into(), None)).collect();
    statements.push(contents(&inner, new_body, place));
    let mut rewrite = Rewrite::removing(program, old.parameters());
    let old_statements = place.span().to(old_body.statements().last()?.span());
    rewrite.edits.replace(old_statements, program.sequence(statements, place));
    rewrite.edits.delete(new.item()?.span());
    rewrite.offer(PROMOTE, out);

    let mut rewrite = Rewrite::removing(program, [old.item()?]);
    let attributes = old.item()?.children().take_while(|child| child.is(Role::Qualifier));
    let attributes = attributes.flat_map(|attribute| pieces![attribute, " "]).collect();
    rewrite.edits.replace(Span::at(new.item()?.span().start), attributes);
    rewrite.replace(new.name, pieces![old.name]);
    rewrite.offer(PROMOTE.scaled(0.4), out);
    Some(())
}
