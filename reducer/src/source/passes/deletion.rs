//! Deletes statements, list items and optional parts.

use crate::edit::{Edits, Span};
use crate::proposal::{Pass, Proposals};
use crate::source::rewrite::Rewrite;
use crate::source::symbols::{Kind, Program};
use crate::source::tree::{Node, Role, Slot};

const UNUSED: Pass = Pass::new("delete unused definitions", 0.9);
const STATEMENTS: Pass = Pass::new("delete statements", 0.8);
const DEFINITIONS: Pass = Pass::new("delete definitions with their uses", 0.7);
const UNREPAIRED: Pass = Pass::new("delete what is still used", 0.03);
const ITEMS: Pass = Pass::new("delete list items", 0.25);
const OPTIONAL: Pass = Pass::new("delete optional parts", 0.6);
const COMMENTS: Pass = Pass::new("delete comments", 0.9);

pub fn propose<'t>(program: &Program<'t>, out: &mut Proposals) {
    delete_unused(program, out);
    let mut comments = Vec::new();
    for node in program.tree.root().subtree() {
        match node.role() {
            Role::Comment => comments.push(node.span()),
            _ if !out.is_worth(node.span()) => {}
            Role::Statements => delete_statements(program, node, out),
            Role::Clause | Role::Qualifier => {
                Rewrite::removing(program, [node]).offer(OPTIONAL, out);
            }
            // Parameters go with their arguments, in another pass.
            Role::Parameters => {}
            _ => delete_items(program, node, out),
        }
        if out.is_worth(node.span()) && node.is_statement() && !node.is_listed() {
            Rewrite::removing(program, [node]).offer(STATEMENTS, out);
        }
    }
    out.offer_deletions(COMMENTS, &comments);
    if out.wants_details() {
        delete_initializers_and_annotations(program, out);
    }
}

fn delete_unused(program: &Program, out: &mut Proposals) {
    let is_used_outside = |item: Node| {
        let symbols = program.bindings_in(item).filter_map(|binding| program.symbol_of(binding.name));
        symbols.flat_map(|symbol| &symbol.uses).any(|&name| !item.contains(name))
    };
    let unused = program
        .symbols
        .iter()
        .filter(|symbol| symbol.name() != "main" && !symbol.name().starts_with("__") && symbol.kind() != Kind::Field);
    let unused = unused.filter(|symbol| symbol.uses.iter().all(|&name| symbol.definition().site.contains(name)));
    let items = unused.flat_map(|symbol| &symbol.bindings).filter_map(|binding| binding.item());
    let items: Vec<Node> = items.filter(|&item| !is_used_outside(item)).collect();
    for chunk in out.chunks(&items, |item| item.span()) {
        Rewrite::removing(program, chunk.iter().copied()).offer(UNUSED, out);
    }
}

fn delete_statements<'t>(program: &Program<'t>, list: Node<'t>, out: &mut Proposals) {
    let statements: Vec<Node> = list.statements().collect();
    let pass = if list.is_root() || list.parent().is(Role::Record) { DEFINITIONS } else { STATEMENTS };
    for chunk in out.chunks(&statements, |statement| statement.span()) {
        let (&last, others) = chunk.split_last().expect("chunks are not empty");
        let mut rewrite = Rewrite::removing(program, others.iter().copied());
        rewrite.neutralize(last);
        let was_repaired = rewrite.offer(pass, out);
        if was_repaired || program.returned_value(last).is_some() {
            Rewrite::removing(program, chunk.iter().copied()).offer_unrepaired(UNREPAIRED, out);
        }
    }
}

fn delete_items<'t>(program: &Program<'t>, list: Node<'t>, out: &mut Proposals) {
    let is_list = matches!(list.role(), Role::Arguments | Role::List);
    let items: Vec<Node> = list.named_children().filter(|item| is_list || item.is_between_commas()).collect();
    let callee = list.parent().first_child().filter(|_| list.is(Role::Arguments));
    let has_fixed_length =
        callee.and_then(|callee| program.referent(callee)).is_some_and(|f| f.kind() == Kind::Function);
    for chunk in out.chunks(&items, |item| item.span()) {
        let rewrite = Rewrite::removing(program, chunk.iter().copied());
        rewrite.offer(if has_fixed_length { UNREPAIRED } else { ITEMS }, out);
    }
}

fn delete_initializers_and_annotations(program: &Program, out: &mut Proposals) {
    let from_token = |node: Node, token: &str| {
        let token = node.previous().filter(|previous| previous.text() == token)?;
        Some(Span::new(token.previous()?.span().end, node.span().end))
    };
    for binding in program.symbols.iter().flat_map(|symbol| &symbol.bindings) {
        let value = binding.value().filter(|_| binding.declared_type().is_some() || binding.kind == Kind::Parameter);
        let annotation =
            binding.declared_type().filter(|_| binding.value().is_some() || program.tree.grammar.is_indented);
        let spans = [value.and_then(|value| from_token(value, "=")), annotation.and_then(|ty| from_token(ty, ":"))];
        for span in spans.into_iter().flatten() {
            let mut rewrite = Rewrite::new(program);
            rewrite.edits.delete(span);
            rewrite.offer(OPTIONAL, out);
        }
    }
    // Attributes often need each other, as a group and a binding do.
    for node in program.tree.root().subtree().filter(|node| node.slot() != Slot::Type) {
        let qualifiers: Vec<Span> = node.children().filter(|child| child.is(Role::Qualifier)).map(Node::span).collect();
        if qualifiers.len() > 1 {
            out.offer(OPTIONAL, Edits::deleting(qualifiers));
        }
    }
}
