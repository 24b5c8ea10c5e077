//! Lays a program out so that it can be pasted into a report: one statement a line, and even spacing.

use super::tree::{Node, Role, Tree};

pub fn tidy(tree: &Tree) -> String {
    let mut out = String::new();
    let mut previous: Option<Node> = None;
    for leaf in tree.root().subtree().filter(|node| is_leaf(*node)) {
        match previous {
            Some(previous) if breaks_between(previous, leaf, tree) => {
                let depth = leaf.ancestors().filter(|node| node.is_listed() && !node.parent().is_root()).count();
                out.push('\n');
                out.push_str(&if tree.grammar.is_indented { "    " } else { "  " }.repeat(depth));
            }
            Some(previous) if has_space_between(previous, leaf, tree) => out.push(' '),
            _ => {}
        }
        out.push_str(leaf.text());
        previous = Some(leaf);
    }
    if !out.is_empty() {
        out.push('\n');
    }
    out
}

/// Strings and directives are kept as they are.
fn is_leaf(node: Node) -> bool {
    let is_directive = |node: Node| node.is_listed() && node.text().starts_with('#') && !node.is(Role::Statements);
    let is_verbatim = |node: Node| node.is(Role::FormatString) || is_directive(node);
    node.span().len() > 0
        && !node.is_root()
        && (node.first_child().is_none() || is_verbatim(node))
        && !node.ancestors().skip(1).any(is_verbatim)
}

fn gap<'t>(previous: Node, leaf: Node, tree: &'t Tree) -> &'t str {
    &tree.text[previous.span().end..leaf.span().start.max(previous.span().end)]
}

fn breaks_between(previous: Node, leaf: Node, tree: &Tree) -> bool {
    let starts = |node: &Node| node.span().start == leaf.span().start;
    let starts_line = |node: Node| {
        let is_clause = node.is(Role::Clause) && node.parent().is_statement();
        let follows_decorator = node.previous().is_some_and(|previous| previous.is(Role::Qualifier));
        node.is_listed() || (tree.grammar.is_indented && (is_clause || follows_decorator))
    };
    let closes_block = leaf.text() == "}" && leaf.parent().is(Role::Statements) && previous.text() != "{";
    let is_line_bound = previous.is(Role::Comment)
        || [previous, leaf].iter().any(|node| node.line_start().trim_start().starts_with('#'));
    let continues = leaf.text() == ";" || (leaf.text() == "{" && !previous.text().ends_with([';', '{', '}']));
    (leaf.ancestors().take_while(starts).any(starts_line) && !continues)
        || closes_block
        || (is_line_bound && gap(previous, leaf, tree).contains('\n'))
}

fn is_infix(token: Node) -> bool {
    let has_operands = [token.previous(), token.next()].iter().all(|side| side.is_some_and(Node::is_named));
    match token.text() {
        "=" => !token.parent().is(Role::Keyword),
        ":" | "(" | ")" => false,
        _ => !token.is_named() && has_operands && matches!(token.parent().role(), Role::Operator | Role::Assignment),
    }
}

fn has_space_between(previous: Node, leaf: Node, tree: &Tree) -> bool {
    match (previous.text(), leaf.text()) {
        ("(" | "[", _) | (_, ")" | "]" | "," | ";") | ("{", "}") => false,
        (",", _) => true,
        (_, "{") if leaf.parent().is(Role::Statements) => true,
        _ => is_infix(previous) || is_infix(leaf) || !gap(previous, leaf, tree).is_empty(),
    }
}
