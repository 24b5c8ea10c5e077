//! Simplifies types and arrays.

use crate::edit::{Piece, Span, pieces};
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::Rewrite;
use crate::source::symbols::{Binding, Kind, Program, looks_like_type, reference};
use crate::source::tree::{Node, Role, Slot};
use std::collections::BTreeMap;

const TYPES: Pass = Pass::new("simplify types", 0.3);
const ARRAYS: Pass = Pass::new("shrink arrays", 0.6);
const RETYPE: Pass = Pass::new("hoist an initializer's part", 0.15);

pub fn propose(program: &Program, out: &mut Proposals) {
    let mut by_spelling: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
    for node in program.tree.root().subtree().filter(|node| is_type(program, *node)) {
        by_spelling.entry(node.text()).or_default().push(node);
    }
    for nodes in by_spelling.values() {
        let singles = nodes.chunks(1).filter(|_| nodes.len() > 1 && out.is_endgame());
        for group in [&nodes[..]].into_iter().chain(singles).collect::<Vec<_>>() {
            for simpler in simpler_types(program, group[0]) {
                let mut rewrite = Rewrite::new(program);
                group.iter().for_each(|&node| rewrite.replace(node, vec![simpler.clone()]));
                rewrite.offer(TYPES, out);
            }
        }
    }
    for symbol in program.symbols.iter().filter(|symbol| symbol.kind() != Kind::Function) {
        shrink_array(program, symbol.definition(), &symbol.uses, out);
        if out.is_endgame() {
            retype(program, symbol.definition(), out);
        }
    }
}

fn is_type(program: &Program, node: Node) -> bool {
    let is_constructor = node.is_callee() && program.referent(node).is_none() && looks_like_type(node.text());
    let is_argument = node.is(Role::Name)
        && node.parent().parent().is(Role::Type)
        && node.parent().text().starts_with('<')
        && (looks_like_type(node.text())
            || program.symbol_of(node).is_some_and(|symbol| symbol.kind() == Kind::Record));
    let is_declared = matches!(node.role(), Role::Type | Role::TypeName) && node.slot() != Slot::Name;
    (is_declared && node.text() != "void") || is_constructor || is_argument
}

/// A type's arguments, and the simplest types of the language.
fn simpler_types(program: &Program, of_type: Node) -> Vec<Piece> {
    let list = of_type.children().find(|child| child.text().starts_with('<'));
    let parts: Vec<Node> = list.iter().flat_map(|list| list.children()).collect();
    let arguments = parts.split(|part| ["<", ",", ">"].contains(&part.text()));
    let arguments = arguments.filter_map(|argument| Some(argument.first()?.span().to(argument.last()?.span())));
    let inner = of_type.named_children().filter(|child| is_type(program, *child)).map(Node::span);
    let simplest = program.tree.grammar.types.iter().take_while(|simple| **simple != of_type.text());
    let is_builtin = of_type.subtree().count() <= 2 && program.referent(of_type).is_none();
    let simplest = simplest.take(if is_builtin { 1 } else { usize::MAX });
    arguments.chain(inner).map(Piece::from).chain(simplest.map(|&simple| simple.into())).collect()
}

/// Shortens an array together with its initializer, or makes it a single element.
fn shrink_array<'t>(program: &Program<'t>, array: Binding<'t>, uses: &[Node<'t>], out: &mut Proposals) -> Option<()> {
    let declarator = array.name.parent();
    let (size, element) = match (declarator.after("["), array.declared_type()) {
        (Some(size), _) if declarator.is(Role::Declarator) => (Some(size), (declarator.span(), array.name.span())),
        _ if declarator.is(Role::Declarator) && declarator.text().ends_with("[]") => {
            (None, (declarator.span(), array.name.span()))
        }
        (_, Some(of_type)) if of_type.text().starts_with("array<") => {
            let list = of_type.named_children().last()?;
            let size = list.after(",");
            let end = size.and_then(Node::previous).or(list.children().last())?.span().start;
            (size, (of_type.span(), Span::new(list.span().start + 1, end)))
        }
        _ => return None,
    };
    let items: Vec<Node> = array.value().map_or(Vec::new(), |value| {
        if value.is(Role::List) { value.named_children().collect() } else { value.arguments() }
    });
    for length in [1, 2].into_iter().filter(|&length| length < items.len()) {
        let mut rewrite = Rewrite::removing(program, items[length..].iter().copied());
        size.into_iter().for_each(|size| rewrite.replace(size, pieces![length.to_string()]));
        rewrite.offer(ARRAYS, out);
    }
    let mut rewrite = Rewrite::new(program);
    rewrite.edits.replace(element.0, pieces![element.1]);
    if let (Some(value), Some(&first)) = (array.value(), items.first()) {
        rewrite.replace(value, pieces![first]);
    }
    for base in uses.iter().map(|&name| reference(name)) {
        if base.parent().is(Role::Index) && base.parent().first_child() == Some(base) {
            rewrite.replace(base.parent(), pieces![base]);
        }
    }
    rewrite.offer(ARRAYS, out);
    Some(())
}

/// Initializes a variable with a part of its value, which may well have another type.
fn retype<'t>(program: &Program<'t>, variable: Binding<'t>, out: &mut Proposals) -> Option<()> {
    let (of_type, value) = (variable.declared_type()?, variable.value()?);
    let parts = value.subtree().skip(1).filter(|part| program.is_expression(*part) && part.first_child().is_some());
    for part in parts.take(3) {
        let simplest = program.tree.grammar.types.iter().map(|&simple| Piece::from(simple));
        for new_type in program.type_of(part).map_or_else(|| simplest.collect(), |known| pieces![known]) {
            let mut rewrite = Rewrite::replacing(program, value, pieces![part]);
            rewrite.replace(of_type, vec![new_type]);
            rewrite.offer(RETYPE, out);
        }
    }
    Some(())
}
