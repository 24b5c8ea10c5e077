//! Lays a program out so that it can be pasted into a report: one statement a line, and even spacing.

use super::tree::{Node, Role, Slot, Tree};
use crate::size::is_word_byte;

pub fn tidy(tree: &Tree) -> String {
    let mut out = String::new();
    let mut previous: Option<Node> = None;
    for leaf in tree.root().subtree().filter(|node| is_leaf(*node, tree)) {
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
fn is_leaf(node: Node, tree: &Tree) -> bool {
    let is_verbatim = |node: Node| {
        let text = node.text();
        let is_string = text.ends_with(['"', '\''])
            && node.first_child().is_some_and(|first| {
                first.is(Role::Other)
                    && first.text().ends_with(['"', '\''])
                    && first.text().len() <= 5
                    && first.first_child().is_none()
            });
        !node.is_root()
            && (is_string
                || (!tree.grammar.is_indented
                    && text.starts_with('#')
                    && !node.is(Role::Statements)
                    && node.is_listed()))
    };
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
        || previous.text().starts_with('#')
        || leaf.text().starts_with('#')
        || previous.ancestors().any(|node| node.slot() != Slot::None && node.parent().text().starts_with('#'));
    let continues = leaf.text() == ";" || (leaf.text() == "{" && !previous.text().ends_with([';', '{', '}']));
    (leaf.ancestors().take_while(starts).any(starts_line) && !continues)
        || closes_block
        || (is_line_bound && gap(previous, leaf, tree).contains('\n'))
}

fn has_space_between(previous: Node, leaf: Node, tree: &Tree) -> bool {
    let (before, after) = (previous.text(), leaf.text());
    let is_infix = |node: Node| {
        !node.is_named()
            && (node.text() == "=" && !node.parent().is(Role::Keyword)
                || matches!(node.parent().role(), Role::Operator | Role::Assignment)
                    && node.text() != ":"
                    && [node.previous(), node.next()].iter().all(|side| side.is_some_and(Node::is_named))
                    && !["(", ")"].contains(&node.text()))
    };
    let would_fuse =
        before.bytes().next_back().is_some_and(is_word_byte) && after.bytes().next().is_some_and(is_word_byte);
    if ["(", "["].contains(&before) || [")", "]", ",", ";"].contains(&after) || (before, after) == ("{", "}") {
        return false;
    }
    would_fuse
        || (after == "{" && leaf.parent().is(Role::Statements))
        || before == ","
        || is_infix(previous)
        || is_infix(leaf)
        || !gap(previous, leaf, tree).is_empty()
}
