//! Definitions and their uses. Names resolve by scope and members by spelling alone: a wrong guess costs one test.

use super::tree::{Node, Role, Slot, Tree};
use crate::edit::Span;
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Function,
    Variable,
    Parameter,
    Field,
    Record,
    Alias,
    Import,
}

/// One place that declares a name.
#[derive(Clone, Copy)]
pub struct Binding<'t> {
    pub kind: Kind,
    pub name: Node<'t>,
    /// The declaration, parameter, assignment or loop.
    pub site: Node<'t>,
}

impl<'t> Binding<'t> {
    /// The nodes around the name, up to the site.
    fn levels(self) -> impl Iterator<Item = Node<'t>> {
        self.name.ancestors().skip(1).take_while(move |node| self.site.contains(*node))
    }

    pub fn declared_type(self) -> Option<Node<'t>> {
        self.levels().find_map(|node| node.child_in(Slot::Type))
    }

    /// The name with what C writes around it, such as `*p` or `a[2]`.
    pub fn declarator(self) -> Node<'t> {
        let is_part = |node: &Node| node.is(Role::Declarator) && node.slot() != Slot::None && node.after("=").is_none();
        self.levels().take_while(is_part).last().unwrap_or(self.name)
    }

    /// The initializer, or what an alias stands for.
    pub fn value(self) -> Option<Node<'t>> {
        if self.levels().any(|node| node.is(Role::Tuple)) {
            return None;
        }
        let typedef = || self.declared_type().filter(|_| self.kind == Kind::Alias && self.declarator() == self.name);
        self.levels().find_map(|node| node.after("=").or_else(|| node.child(Role::Raw))).or_else(typedef)
    }

    pub fn parameter_list(self) -> Option<Node<'t>> {
        self.levels().find_map(|node| node.child(Role::Parameters))
    }

    pub fn parameters(self) -> Vec<Node<'t>> {
        let parameters = self.parameter_list().into_iter().flat_map(Node::named_children);
        parameters.filter(|parameter| parameter.text() != "void").collect()
    }

    pub fn body(self) -> Option<Node<'t>> {
        self.site.child_in(Slot::Body).or_else(|| self.site.child(Role::Raw))
    }

    /// What to delete to be rid of this binding and nothing else.
    pub fn item(self) -> Option<Node<'t>> {
        if self.kind == Kind::Parameter || self.levels().any(|node| node.is(Role::Tuple)) {
            return None;
        }
        let mut parts = self.name.ancestors().take_while(|node| *node != self.site);
        let statement = self.site.statement();
        parts.find(|node| node.is_between_commas()).or((statement.core() == self.site).then_some(statement))
    }
}

pub struct Symbol<'t> {
    pub bindings: Vec<Binding<'t>>,
    pub uses: Vec<Node<'t>>,
    pub scope: Node<'t>,
    pub is_member: bool,
}

impl<'t> Symbol<'t> {
    /// The binding with a body if there is one, or else the first.
    pub fn definition(&self) -> Binding<'t> {
        let is_defining = |binding: &&Binding| binding.kind == Kind::Function && binding.body().is_some();
        *self.bindings.iter().find(is_defining).unwrap_or(&self.bindings[0])
    }

    pub fn kind(&self) -> Kind {
        self.bindings[0].kind
    }

    pub fn name(&self) -> &'t str {
        self.bindings[0].name.text()
    }

    pub fn is_written(&self) -> bool {
        self.bindings.len() > 1 || self.uses.iter().any(|name| name.is_written())
    }

    pub fn occurrences(&self) -> impl Iterator<Item = Node<'t>> {
        self.bindings.iter().map(|binding| binding.name).chain(self.uses.iter().copied())
    }

    /// The calls of this function, or the constructions of this record.
    pub fn calls(&self) -> impl Iterator<Item = Node<'t>> {
        self.uses.iter().map(|&name| reference(name)).filter(|node| node.is_callee()).map(Node::parent)
    }
}

/// The expression that a name completes: `a.name` or `n::name<T>`.
pub fn reference(name: Node) -> Node {
    let is_part = |node: &Node| {
        (node.slot() == Slot::Member && node.parent().is(Role::Member))
            || (node.slot() == Slot::Name && node.parent().is(Role::Path))
    };
    name.ancestors().find(|node| !is_part(node)).unwrap_or(name)
}

#[derive(Clone, Copy)]
pub struct Occurrence<'t> {
    pub node: Node<'t>,
    pub symbol: usize,
    pub binding: Option<Binding<'t>>,
}

pub struct Program<'t> {
    pub tree: &'t Tree<'t>,
    pub symbols: Vec<Symbol<'t>>,
    /// Every resolved name, in the order of the text.
    pub occurrences: Vec<Occurrence<'t>>,
    /// By node id, an index into `occurrences`.
    occurrence_of_node: Vec<Option<u32>>,
}

/// Stands for the scope of all members.
const MEMBERS: usize = usize::MAX;

impl<'t> Program<'t> {
    pub fn new(tree: &'t Tree<'t>) -> Self {
        let names = tree.root().subtree().filter(|node| matches!(node.role(), Role::Name | Role::TypeName));
        let names: Vec<_> = names.map(|name| (name, binding_of(name, tree.grammar.is_indented))).collect();
        let occurrence_of_node = vec![None; tree.root().subtree().size_hint().0];
        let mut program = Self { tree, symbols: Vec::new(), occurrences: Vec::new(), occurrence_of_node };
        let mut table: FxHashMap<(usize, &str), usize> = FxHashMap::default();
        let mut declared = Vec::new();
        for binding in names.iter().filter_map(|(_, binding)| *binding) {
            let (scope, is_member) = scope_of(binding);
            let key = (if is_member { MEMBERS } else { scope.id }, binding.name.text());
            let symbol = *table.entry(key).or_insert_with(|| {
                program.symbols.push(Symbol { bindings: Vec::new(), uses: Vec::new(), scope, is_member });
                program.symbols.len() - 1
            });
            program.symbols[symbol].bindings.push(binding);
            declared.push(symbol);
        }
        let mut declared = declared.into_iter();
        for (node, binding) in names {
            let symbol = if binding.is_some() { declared.next() } else { resolve(node, &table, tree) };
            let Some(symbol) = symbol else { continue };
            if binding.is_none() {
                program.symbols[symbol].uses.push(node);
            }
            program.occurrence_of_node[node.id] = Some(program.occurrences.len() as u32);
            program.occurrences.push(Occurrence { node, symbol, binding });
        }
        program
    }

    pub fn occurrence_index(&self, name: Node) -> Option<usize> {
        self.occurrence_of_node[name.id].map(|index| index as usize)
    }

    pub fn occurrences_in(&self, span: Span) -> Range<usize> {
        let before = |offset| self.occurrences.partition_point(|occurrence| occurrence.node.span().start < offset);
        before(span.start)..before(span.end)
    }

    pub fn symbol_of(&self, name: Node) -> Option<&Symbol<'t>> {
        Some(&self.symbols[self.occurrences[self.occurrence_index(name)?].symbol])
    }

    pub fn binding_at(&self, name: Node) -> Option<Binding<'t>> {
        self.occurrences[self.occurrence_index(name)?].binding
    }

    /// The bindings in a subtree.
    pub fn bindings_in(&self, node: Node<'t>) -> impl Iterator<Item = Binding<'t>> {
        node.subtree().filter_map(|name| self.binding_at(name))
    }

    pub fn symbols_of_kind(&self, kind: Kind) -> impl Iterator<Item = &Symbol<'t>> {
        self.symbols.iter().filter(move |symbol| symbol.kind() == kind)
    }

    /// The function whose body holds this node.
    pub fn function_around(&self, node: Node<'t>) -> Option<Binding<'t>> {
        let site = node.enclosing(Role::Function)?;
        self.bindings_in(site).find(|binding| binding.site == site)
    }

    /// What a name, member or path stands for.
    pub fn referent(&self, node: Node) -> Option<&Symbol<'t>> {
        match node.role() {
            Role::Member => self.symbol_of(node.child_in(Slot::Member)?),
            Role::Path => self.referent(node.child_in(Slot::Name)?),
            Role::Type => self.symbol_of(node.first_child()?),
            _ => self.symbol_of(node),
        }
    }

    pub fn is_expression(&self, node: Node) -> bool {
        let is_value = match node.role() {
            Role::Operator | Role::Primary | Role::Call | Role::Index | Role::List | Role::Tuple | Role::Literal => {
                true
            }
            Role::FormatString => true,
            Role::Member | Role::Path => !node.is_callee(),
            Role::Name => {
                let is_variable = |symbol: &Symbol| !matches!(symbol.kind(), Kind::Record) && !node.is_callee();
                self.binding_at(node).is_none()
                    && self
                        .symbol_of(node)
                        .map_or(!node.is_callee() && node.enclosing(Role::Qualifier).is_none(), is_variable)
                    && !matches!(node.parent().role(), Role::Raw | Role::Path | Role::Type)
                    && node.enclosing(Role::Import).is_none()
            }
            _ => false,
        };
        is_value && !matches!(node.slot(), Slot::Name | Slot::Member | Slot::Type)
    }

    /// The type of an expression, where a declaration spells it out.
    pub fn type_of(&self, node: Node<'t>) -> Option<Node<'t>> {
        let callee = node.first_child().filter(|_| node.is(Role::Call));
        let Some(symbol) = self.referent(callee.unwrap_or(node)) else {
            return callee.filter(|callee| looks_like_type(callee.text()));
        };
        let binding = symbol.definition();
        match binding.kind {
            Kind::Record | Kind::Alias => callee,
            Kind::Function => callee.and(binding.declared_type()),
            _ if callee.is_some() || binding.declarator() != binding.name => None,
            _ => binding.declared_type(),
        }
    }
}

/// Shading languages name their built-in types after a few stems.
pub fn looks_like_type(name: &str) -> bool {
    const STEMS: &str = "bool int uint half float double vec ivec uvec bvec dvec mat dmat i u f";
    let (stem, size) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    STEMS.split(' ').any(|known| known == stem) && (stem.len() > 1 || size.len() == 2) && size.len() <= 4
}

/// Grammars leave some names without a field. Those come before any `=`, and outside lists of values.
fn is_in_name_position(node: Node) -> bool {
    let parent = node.parent();
    match node.slot() {
        Slot::None if matches!(parent.role(), Role::Tuple | Role::Statements | Role::Arguments | Role::List) => false,
        Slot::None => parent.children().take_while(|child| *child != node).all(|child| child.text() != "="),
        slot => slot == Slot::Name,
    }
}

/// Climbs from a name through declarators and patterns, to see whether something declares it.
fn binding_of(name: Node, assignment_declares: bool) -> Option<Binding> {
    let found = |kind, site| Some(Binding { kind, name, site });
    if let Some(import) = name.ancestors().take(6).find(|node| node.is(Role::Import)) {
        let following = import.subtree().find(|node| node.id > name.id && node.first_child().is_none());
        let is_last = following.is_none_or(|next| [",", ";", "}", ")"].contains(&next.text()));
        return found(Kind::Import, import).filter(|_| is_last);
    }
    let mut node = name;
    if assignment_declares && name.slot() == Slot::Member && name.parent().first_child()?.text() == "self" {
        node = name.parent();
    }
    let mut declares_function = false;
    loop {
        let parent = node.parent();
        let is_name = is_in_name_position(node);
        let variable = if name.slot() == Slot::Member { Kind::Field } else { Kind::Variable };
        match parent.role() {
            Role::Parameters if node == name && name.is(Role::Name) => return found(Kind::Parameter, name),
            _ if is_name && parent.parent().is(Role::Parameters) => return found(Kind::Parameter, parent),
            Role::Declarator if is_name => declares_function |= parent.child(Role::Parameters).is_some(),
            Role::Tuple => {}
            Role::Function if is_name => return found(Kind::Function, parent),
            Role::Variable if is_name && declares_function => return found(Kind::Function, parent),
            Role::Variable if is_name => {
                // GLSL's blocks are variables that hold a list of fields.
                let is_field =
                    parent.is_listed() && matches!(parent.parent().parent().role(), Role::Record | Role::Variable);
                return found(if is_field { Kind::Field } else { Kind::Variable }, parent);
            }
            Role::Alias if node.slot() == Slot::Name => return found(Kind::Alias, parent),
            Role::Record if node.slot() == Slot::Name && parent.child_in(Slot::Body).is_some() => {
                return found(Kind::Record, parent);
            }
            Role::Loop | Role::Clause if matches!(node.slot(), Slot::Name | Slot::Left) => {
                return found(variable, parent);
            }
            Role::Assignment if assignment_declares && node.slot() == Slot::Left => {
                return parent.after("=").and(found(variable, parent));
            }
            _ => return None,
        }
        node = parent;
    }
}

fn scope_of(binding: Binding) -> (Node, bool) {
    let innermost = match binding.kind {
        Kind::Function => binding.site.parent(),
        // A prototype's parameters are visible nowhere else.
        Kind::Parameter if binding.site.statement().core().is(Role::Variable) => return (binding.site.parent(), false),
        _ => binding.site,
    };
    // A block outside any function holds globals, as HLSL's cbuffer does.
    let is_scope =
        |node: &Node| node.opens_scope() && !(node.is(Role::Statements) && node.is_listed() && node.parent().is_root());
    let scope = innermost.ancestors().find(|node| is_scope(node) || node.is(Role::Record)).unwrap_or(innermost);
    match binding.kind {
        Kind::Record if scope == binding.site => (scope.parent().ancestors().find(is_scope).unwrap_or(scope), false),
        kind => (scope, kind == Kind::Field || scope.is(Role::Record)),
    }
}

fn resolve(name: Node, table: &FxHashMap<(usize, &str), usize>, tree: &Tree) -> Option<usize> {
    let member = || table.get(&(MEMBERS, name.text())).copied();
    if name.slot() == Slot::Member {
        return member();
    }
    if (name.slot() == Slot::Name && name.parent().is(Role::Keyword)) || name.enclosing(Role::Import).is_some() {
        return None;
    }
    let mut scopes = name.ancestors().filter(|node| node.opens_scope());
    let in_scope = scopes.find_map(|scope| table.get(&(scope.id, name.text())).copied());
    in_scope.or_else(|| member().filter(|_| !tree.grammar.is_indented))
}
