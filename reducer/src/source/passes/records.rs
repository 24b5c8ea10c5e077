//! Drops fields with their initializers, and takes structs and classes apart.

use super::calls::{Inlining, self_parameter};
use crate::edit::{Span, pieces};
use crate::names::FreshNames;
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::{Rewrite, operand};
use crate::source::symbols::{Binding, Kind, Program, Symbol, reference};
use crate::source::tree::{Node, Role, Slot};

const FIELDS: Pass = Pass::new("drop fields", 0.8);
const UNWRAP: Pass = Pass::new("replace a struct by a field", 0.6);
const DISSOLVE: Pass = Pass::new("dissolve classes", 0.6);

pub fn propose(program: &Program, out: &mut Proposals) {
    if !program.tree.grammar.is_indented {
        for record in program.tree.root().subtree().filter(|node| node.is(Role::Record)) {
            hoist_members(program, record, out);
        }
    }
    for record in program.symbols_of_kind(Kind::Record) {
        let Some(body) = record.definition().body() else { continue };
        if program.tree.grammar.is_indented {
            dissolve(program, record, body, out);
            continue;
        }
        let fields = program.bindings_in(body).filter(|field| field.kind == Kind::Field && field.site.parent() == body);
        let fields: Vec<(usize, Binding)> = fields.enumerate().collect();
        let initializers = initializers(program, record);
        let is_unused = |field: Binding| program.symbol_of(field.name).is_none_or(|symbol| symbol.uses.is_empty());
        let unused: Vec<_> = fields.iter().copied().filter(|(_, field)| is_unused(*field)).collect();
        for chunk in out.chunks(&unused, |(_, field)| field.site.span()).into_iter().chain(fields.chunks(1)) {
            let mut rewrite = Rewrite::removing(program, chunk.iter().filter_map(|(_, field)| field.item()));
            for values in initializers.iter().map(|(_, values)| values).filter(|values| values.len() == fields.len()) {
                chunk.iter().for_each(|(position, _)| rewrite.remove(values[*position]));
            }
            rewrite.offer(FIELDS, out);
        }
        for &(position, field) in fields.iter().filter(|(_, field)| fields.len() == 1 || !is_unused(*field)) {
            unwrap(program, record, field, position, &initializers, out);
        }
    }
}

/// The expressions that list a record's fields by position, with their items.
fn initializers<'t>(program: &Program<'t>, record: &Symbol<'t>) -> Vec<(Node<'t>, Vec<Node<'t>>)> {
    let declared = record.uses.iter().filter_map(|name| {
        let declaration = name.ancestors().take(3).find(|node| node.is(Role::Variable))?;
        let binding = program.bindings_in(declaration).next()?;
        Some((binding.value().filter(|value| value.is(Role::List))?, binding.declarator() != binding.name))
    });
    let lists =
        declared.flat_map(|(list, is_array)| if is_array { list.named_children().collect() } else { vec![list] });
    let lists = lists.filter(|list| list.is(Role::List)).map(|list| (list, list.named_children().collect()));
    record.calls().map(|call| (call, call.arguments())).chain(lists).collect()
}

fn unwrap<'t>(
    program: &Program<'t>,
    record: &Symbol<'t>,
    field: Binding<'t>,
    position: usize,
    initializers: &[(Node<'t>, Vec<Node<'t>>)],
    out: &mut Proposals,
) -> Option<()> {
    let of_type = field.declared_type()?;
    let mut rewrite = Rewrite::new(program);
    rewrite.remove_bindings(record)?;
    for (initializer, values) in initializers {
        if let Some(&value) = values.get(position) {
            rewrite.replace(*initializer, operand(value, *initializer));
        }
    }
    let dimensions = Span::new(field.name.span().end, field.declarator().span().end);
    for &name in &record.uses {
        rewrite.replace(name, pieces![of_type]);
        let variable =
            program.bindings_in(name.parent()).next().filter(|_| dimensions.len() > 0 && name.slot() == Slot::Type);
        variable
            .into_iter()
            .for_each(|variable| rewrite.edits.insert(variable.declarator().span().end, pieces![dimensions]));
    }
    for access in program.symbol_of(field.name)?.uses.iter().map(|&name| reference(name)) {
        if let Some(object) = access.first_child() {
            rewrite.replace(access, pieces![object]);
        }
    }
    rewrite.offer(UNWRAP, out);
    Some(())
}

/// Makes methods free functions, and fields globals.
fn hoist_members<'t>(program: &Program<'t>, record: Node<'t>, out: &mut Proposals) -> Option<()> {
    let (body, statement) = (record.child_in(Slot::Body)?, record.statement());
    let name = record.child_in(Slot::Name).or(record.child_in(Slot::Type))?.text();
    let is_hoisted = |binding: &Binding| {
        binding.site.statement().parent() == body
            && binding.name.text() != name
            && (binding.kind == Kind::Function || program.tree.grammar.is_c_like)
    };
    let members: Vec<Binding> = program.bindings_in(body).filter(is_hoisted).collect();
    members.iter().find(|member| member.kind == Kind::Function)?;
    let mut rewrite = Rewrite::new(program);
    let mut statements = Vec::new();
    for member in members {
        statements.push(pieces![member.site.statement()]);
        self_parameter(member).into_iter().for_each(|receiver| rewrite.remove(receiver));
        for &used in &program.symbol_of(member.name)?.uses {
            if used.slot() == Slot::Member {
                rewrite.replace(reference(used), pieces![used]);
            }
        }
    }
    statements.dedup();
    rewrite.unqualify(name);
    rewrite.replace(statement, program.sequence(statements, statement));
    rewrite.offer(DISSOLVE, out);
    Some(())
}

/// Turns a class that is instantiated once, and has no methods left, into the statements of its constructor.
fn dissolve<'t>(program: &Program<'t>, class: &Symbol<'t>, body: Node<'t>, out: &mut Proposals) -> Option<()> {
    let [call] = class.calls().collect::<Vec<_>>()[..] else { return None };
    let constructor = program.bindings_in(body).find(|binding| binding.name.text() == "__init__");
    let fresh = FreshNames::new(out.text);
    let mut names = fresh.iter();
    let (mut rewrite, mut inner) = (Rewrite::new(program), Rewrite::new(program));
    for field in program.symbols_of_kind(Kind::Field) {
        let is_ours = field.bindings.iter().any(|binding| body.contains(binding.name));
        let is_taken = program.symbols.iter().any(|other| !other.is_member && other.name() == field.name());
        let name = if is_taken { names.next()? } else { field.name().to_owned() };
        for access in field.occurrences().filter(|_| is_ours).map(reference) {
            if body.contains(access) { &mut inner } else { &mut rewrite }.replace(access, pieces![name.clone()]);
        }
    }
    match constructor {
        Some(function) => {
            Inlining { program, function, call, substitutes_all: false }.apply(inner, &mut rewrite, &mut names)
        }
        None => rewrite.replace(call, pieces![program.tree.grammar.constants[0]]),
    }
    rewrite.offer(DISSOLVE, out);
    Some(())
}
