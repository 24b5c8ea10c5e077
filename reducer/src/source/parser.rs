//! Turns tree-sitter's tree into a [`Tree`] of roles.

use super::grammars::Grammar;
use super::tree::{NodeData, Role, Slot, Tree};
use crate::edit::Span;
use crate::lexer::{Lexicon, Tokens};

/// Deeper nodes are kept as tokens, so that no pass is quadratic in the nesting.
const MAX_DEPTH: usize = 200;

pub struct Parser {
    pub grammar: &'static Grammar,
    parser: tree_sitter::Parser,
    /// By kind id: its role, and whether it opens a scope.
    kinds: Vec<(Role, bool)>,
    /// By field id.
    slots: Vec<Slot>,
}

impl Parser {
    pub fn new(grammar: &'static Grammar) -> Self {
        let language = (grammar.parser)();
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&language).expect("the grammars are built for this version of tree-sitter");
        let describe = |id: usize| {
            let kind = language.node_kind_for_id(id as u16).unwrap_or_default();
            let is_in = |kinds: &str| kinds.split_whitespace().any(|listed| listed == kind);
            let role = grammar.roles.iter().find(|(_, kinds)| is_in(kinds)).map(|(role, _)| *role);
            if language.node_kind_is_named(id as u16) {
                (role.unwrap_or(Role::Other), is_in(grammar.scopes))
            } else {
                (role.filter(|&role| role == Role::Qualifier).unwrap_or(Role::Token), false)
            }
        };
        let kinds = (0..language.node_kind_count()).map(describe).collect();
        let slot = |id: usize| Slot::of_field(language.field_name_for_id(id as u16));
        let slots = (0..=language.field_count()).map(slot).collect();
        Self { grammar, parser, kinds, slots }
    }

    fn parse_span(&mut self, text: &str, span: Span) -> tree_sitter::Tree {
        let respelled = self.grammar.misread.map(|(valid, readable)| span.of(text).replace(valid, readable));
        self.parser.parse(respelled.as_deref().unwrap_or(span.of(text)), None).expect("parsing is never cancelled")
    }

    pub fn count_errors(&mut self, text: &str) -> usize {
        let parsed = self.parse_span(text, Span::new(0, text.len()));
        let (mut pending, mut errors) = (vec![parsed.root_node()], 0);
        while let Some(node) = pending.pop() {
            errors += usize::from(node.is_error() || node.is_missing());
            if node.has_error() {
                pending.extend(node.children(&mut node.walk()));
            }
        }
        errors
    }

    pub fn parse<'t>(&mut self, text: &'t str) -> Tree<'t> {
        let whole = Span::new(0, text.len());
        let mut tree = Tree::new(text, self.grammar);
        let parsed = self.parse_span(text, whole);
        let root = parsed.root_node();
        let items = if root.is_error() { vec![root] } else { root.children(&mut root.walk()).collect() };
        for item in items {
            if !item.has_error() || self.grammar.is_indented {
                self.append(item, 0, &mut tree);
                continue;
            }
            // Error recovery swallows the neighbours of what it cannot read, so give each its own chance.
            let tokens = Tokens::new(text, span_of(item, 0, text), Lexicon::Braces);
            for statement in tokens.statements(tokens.all()) {
                let span = tokens.span(statement);
                let span = Span::new(span.start, span.end + usize::from(text[span.end..].starts_with('\n')));
                let parsed = self.parse_span(text, span);
                let root = parsed.root_node();
                if root.has_error() {
                    tree.unparsed.push(span);
                }
                root.children(&mut root.walk()).for_each(|item| self.append(item, span.start, &mut tree));
            }
        }
        if root.has_error() && self.grammar.is_indented {
            tree.unparsed.push(whole);
        }
        tree.close(0);
        tree
    }

    fn append(&self, item: tree_sitter::Node, offset: usize, tree: &mut Tree) {
        let mut cursor = item.walk();
        let mut open = vec![0];
        loop {
            let node = cursor.node();
            let (role, opens_scope) =
                self.kinds.get(usize::from(node.kind_id())).copied().unwrap_or((Role::Other, false));
            let slot = self.slots[cursor.field_id().map_or(0, |id| usize::from(id.get()))];
            let span = span_of(node, offset, tree.text);
            if span.len() > 0 || role == Role::Statements {
                let id = tree.push(NodeData::new(role, slot, span, opens_scope), open[open.len() - 1]);
                let is_too_deep = open.len() >= MAX_DEPTH && node.child_count() > 0;
                if is_too_deep {
                    tree.unparsed.push(span);
                }
                if role == Role::Raw || is_too_deep {
                    tree.push_tokens(id);
                } else if !matches!(role, Role::Literal | Role::Comment) && cursor.goto_first_child() {
                    open.push(id);
                    continue;
                }
                tree.close(id);
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                tree.close(open.pop().unwrap_or_default());
            }
        }
    }
}

/// Without the line break that ends a directive, which must stay behind when the directive moves.
fn span_of(node: tree_sitter::Node, offset: usize, text: &str) -> Span {
    let (start, end) = (offset + node.start_byte(), offset + node.end_byte());
    let span = Span::new(text.floor_char_boundary(start), text.floor_char_boundary(end));
    Span::new(span.start, span.start + span.of(text).trim_ascii_end().len())
}
