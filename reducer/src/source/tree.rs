//! A syntax tree in which nodes have roles that mean the same in every language.

use super::grammars::Grammar;
use crate::edit::{Piece, Span};
use crate::lexer::{Lexicon, Tokens};
use std::iter::successors;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A list of statements, declarations or fields.
    Statements,
    /// Adds only attributes or a semicolon to its last named child.
    Wrapper,
    Function,
    Parameters,
    Variable,
    /// A type alias or a macro without parameters.
    Alias,
    /// A struct, class or enum.
    Record,
    Import,
    /// The part of a declaration around its name.
    Declarator,
    /// Any other statement that encloses statements.
    Branch,
    /// What `break` leaves.
    Loop,
    /// An optional part of a branch, such as `else`.
    Clause,
    Return,
    Jump,
    Assignment,
    Call,
    Arguments,
    /// An argument or initializer that names its parameter or field.
    Keyword,
    Member,
    Index,
    /// An expression that needs parentheses to be an operand.
    Operator,
    /// Any other expression.
    Primary,
    List,
    Tuple,
    /// A name with a namespace or template arguments.
    Path,
    Literal,
    /// A string that may hold expressions.
    FormatString,
    Name,
    TypeName,
    Type,
    /// A keyword, attribute or annotation that the syntax can do without.
    Qualifier,
    /// Text that the grammar does not look into, such as a macro's body.
    Raw,
    Comment,
    /// Punctuation and keywords.
    Token,
    Other,
}

/// What a node is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    None,
    Name,
    Left,
    Type,
    Body,
    Member,
    Condition,
    Other,
}

impl Slot {
    pub fn of_field(field: Option<&str>) -> Self {
        match field {
            None => Self::None,
            Some("name" | "declarator" | "pattern") => Self::Name,
            Some("left") => Self::Left,
            Some("type" | "return_type") => Self::Type,
            Some("body" | "consequence") => Self::Body,
            Some("field" | "attribute" | "component") => Self::Member,
            Some("condition") => Self::Condition,
            Some(_) => Self::Other,
        }
    }
}

pub struct NodeData {
    role: Role,
    slot: Slot,
    opens_scope: bool,
    span: Span,
    parent: u32,
    /// The id after its last descendant; nodes are stored in preorder.
    end: u32,
}

impl NodeData {
    pub fn new(role: Role, slot: Slot, span: Span, opens_scope: bool) -> Self {
        Self { role, slot, opens_scope, span, parent: 0, end: 0 }
    }
}

pub struct Tree<'t> {
    pub text: &'t str,
    pub grammar: &'static Grammar,
    /// Where the grammar failed.
    pub unparsed: Vec<Span>,
    nodes: Vec<NodeData>,
}

impl<'t> Tree<'t> {
    pub fn new(text: &'t str, grammar: &'static Grammar) -> Self {
        let root = NodeData::new(Role::Statements, Slot::None, Span::new(0, text.len()), true);
        Self { text, grammar, unparsed: Vec::new(), nodes: vec![root] }
    }

    pub fn push(&mut self, node: NodeData, parent: usize) -> usize {
        self.nodes.push(NodeData { parent: parent as u32, ..node });
        self.nodes.len() - 1
    }

    /// Gives a node its tokens as children, so that the names in it count as uses.
    pub fn push_tokens(&mut self, parent: usize) {
        let tokens = Tokens::new(self.text, self.nodes[parent].span, Lexicon::Braces);
        for index in tokens.all() {
            let is_name = tokens.text(index).starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
            let role = if is_name { Role::Name } else { Role::Token };
            let slot = if index > 0 && tokens.text(index - 1) == "." { Slot::Member } else { Slot::None };
            let id = self.push(NodeData::new(role, slot, tokens.list[index].span, false), parent);
            self.close(id);
        }
    }

    /// Ends a node after all that has been pushed.
    pub fn close(&mut self, id: usize) {
        self.nodes[id].end = self.nodes.len() as u32;
    }

    pub fn root(&'t self) -> Node<'t> {
        Node { tree: self, id: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree<'t>,
    pub id: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl From<Node<'_>> for Piece {
    fn from(node: Node) -> Self {
        Self::Copy(node.span())
    }
}

impl<'t> Node<'t> {
    fn data(self) -> &'t NodeData {
        &self.tree.nodes[self.id]
    }

    fn at(self, id: usize) -> Self {
        Self { id, ..self }
    }

    fn end(self) -> usize {
        self.data().end as usize
    }

    pub fn role(self) -> Role {
        self.data().role
    }

    pub fn is(self, role: Role) -> bool {
        self.role() == role
    }

    pub fn slot(self) -> Slot {
        self.data().slot
    }

    pub fn span(self) -> Span {
        self.data().span
    }

    pub fn text(self) -> &'t str {
        self.span().of(self.tree.text)
    }

    pub fn opens_scope(self) -> bool {
        self.data().opens_scope
    }

    pub fn is_root(self) -> bool {
        self.id == 0
    }

    /// The root is its own parent.
    pub fn parent(self) -> Self {
        self.at(self.data().parent as usize)
    }

    /// This node, its parent and so on.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |node| (!node.is_root()).then(|| node.parent()))
    }

    pub fn enclosing(self, role: Role) -> Option<Self> {
        self.ancestors().skip(1).find(|node| node.is(role))
    }

    pub fn contains(self, other: Self) -> bool {
        (self.id..self.end()).contains(&other.id)
    }

    /// This node and all below it, in preorder.
    pub fn subtree(self) -> impl DoubleEndedIterator<Item = Self> {
        (self.id..self.end()).map(move |id| self.at(id))
    }

    pub fn next(self) -> Option<Self> {
        (self.end() < self.parent().end()).then(|| self.at(self.end()))
    }

    pub fn previous(self) -> Option<Self> {
        let before = self.at(self.id.checked_sub(1)?);
        before.ancestors().take_while(|node| *node != self.parent()).last()
    }

    pub fn first_child(self) -> Option<Self> {
        (self.id + 1 < self.end()).then(|| self.at(self.id + 1))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        successors(self.first_child(), |node| node.next())
    }

    pub fn is_named(self) -> bool {
        !matches!(self.role(), Role::Token | Role::Comment)
    }

    pub fn named_children(self) -> impl Iterator<Item = Self> {
        self.children().filter(|node| node.is_named())
    }

    pub fn child(self, role: Role) -> Option<Self> {
        self.children().find(|node| node.is(role))
    }

    pub fn child_in(self, slot: Slot) -> Option<Self> {
        self.children().find(|node| node.slot() == slot)
    }

    /// The child that follows a token.
    pub fn after(self, token: &str) -> Option<Self> {
        self.children().skip_while(|node| node.text() != token).skip(1).find(|node| node.is_named())
    }

    pub fn is_between_commas(self) -> bool {
        [self.next(), self.previous()].into_iter().flatten().any(|node| node.text() == ",")
    }

    /// Whether this is an item of a list of statements.
    pub fn is_listed(self) -> bool {
        self.parent().is(Role::Statements)
            && self.slot() == Slot::None
            && !self.is_root()
            && self.is_named()
            && !self.is(Role::Qualifier)
    }

    pub fn statements(self) -> impl Iterator<Item = Self> {
        self.children().filter(|node| node.is_listed())
    }

    /// Listed, or a body without braces.
    pub fn is_statement(self) -> bool {
        self.is_listed()
            || (matches!(self.role(), Role::Wrapper | Role::Return | Role::Jump | Role::Branch | Role::Loop)
                && matches!(self.parent().role(), Role::Branch | Role::Loop | Role::Clause))
    }

    /// The innermost statement that holds this node.
    pub fn statement(self) -> Self {
        self.ancestors().find(|node| node.is_statement()).unwrap_or(self)
    }

    /// Without wrappers.
    pub fn core(self) -> Self {
        let inner = |node: &Self| node.is(Role::Wrapper).then(|| node.named_children().last()).flatten();
        successors(Some(self), inner).last().unwrap_or(self)
    }

    pub fn is_whole_statement(self) -> bool {
        self.statement().core() == self && !self.is_tail_value()
    }

    /// Whether this is the expression that gives a block its value.
    pub fn is_tail_value(self) -> bool {
        self.tree.grammar.has_tail_values
            && self.is_listed()
            && !self.text().ends_with(';')
            && self.next().is_some_and(|next| next.text() == "}")
            && !matches!(self.role(), Role::Function | Role::Variable | Role::Record | Role::Other)
    }

    pub fn is_callee(self) -> bool {
        self.parent().is(Role::Call) && self.parent().first_child() == Some(self)
    }

    /// Whether an assignment writes to this node or to a part of it.
    pub fn is_written(self) -> bool {
        let is_base = |node: &Self| {
            (matches!(node.parent().role(), Role::Member | Role::Index) && node.parent().first_child() == Some(*node))
                || node.parent().is(Role::Tuple)
                || node.slot() == Slot::Member
        };
        let place = self.ancestors().find(|node| !is_base(node)).unwrap_or(self);
        let is_step = |node: Self| ["++", "--"].contains(&node.text());
        (place.slot() == Slot::Left && !place.parent().is(Role::Operator))
            || [place.next(), place.previous()].into_iter().flatten().any(is_step)
    }

    /// The arguments, if this is a call.
    pub fn arguments(self) -> Vec<Self> {
        self.child(Role::Arguments).map_or(Vec::new(), |list| list.named_children().collect())
    }

    /// From the start of this node's first line to the end of the node.
    pub fn line_start(self) -> &'t str {
        let newline = self.tree.text[..self.span().start].rfind('\n');
        &self.tree.text[newline.map_or(0, |newline| newline + 1)..self.span().end]
    }

    /// The blanks at the start of this node's first line.
    pub fn indentation(self) -> &'t str {
        let line = self.line_start();
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }
}
