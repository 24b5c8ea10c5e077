//! Edits on a syntax tree that repair what they break: separators, empty blocks, and uses of what was removed.

use super::symbols::{Binding, Kind, Program, Symbol};
use super::tree::{Node, Role, Slot};
use crate::edit::{Edits, Piece, Span, pieces};
use crate::proposal::{Pass, Proposals};
use rustc_hash::FxHashSet;

/// Fills a template of the grammar, such as `$type $name = $value;`.
pub fn fill(template: &'static str, values: &[(&str, &[Piece])]) -> Vec<Piece> {
    let mut parts = template.split('$');
    let mut out: Vec<Piece> = parts.next().into_iter().map(Piece::from).collect();
    for part in parts {
        if let Some((key, value)) = values.iter().find(|(key, _)| part.starts_with(key)) {
            out.extend_from_slice(value);
            out.push(part[key.len()..].into());
        }
    }
    out
}

/// `value` in a form that can stand where `place` is.
pub fn operand(value: Node, place: Node) -> Vec<Piece> {
    let parent = place.parent();
    let is_base =
        matches!(parent.role(), Role::Member | Role::Index | Role::Call) && parent.first_child() == Some(place);
    let binds_loosely = match value.role() {
        Role::Operator | Role::Assignment => is_base || parent.is(Role::Operator),
        Role::Tuple => !value.text().starts_with('(') && !matches!(parent.role(), Role::Assignment | Role::Return),
        _ => false,
    };
    if binds_loosely { pieces!["(", value, ")"] } else { pieces![value] }
}

#[derive(Clone)]
pub struct Rewrite<'p, 't> {
    pub program: &'p Program<'t>,
    pub edits: Edits,
    removed: Vec<Node<'t>>,
}

impl<'p, 't> Rewrite<'p, 't> {
    pub fn new(program: &'p Program<'t>) -> Self {
        Self { program, edits: Edits::default(), removed: Vec::new() }
    }

    pub fn replacing(program: &'p Program<'t>, node: Node, with: Vec<Piece>) -> Self {
        Self { edits: Edits::replacing(node.span(), with), ..Self::new(program) }
    }

    pub fn removing(program: &'p Program<'t>, nodes: impl IntoIterator<Item = Node<'t>>) -> Self {
        Self { removed: nodes.into_iter().collect(), ..Self::new(program) }
    }

    pub fn replace(&mut self, node: Node, with: Vec<Piece>) {
        self.edits.replace(node.span(), with);
    }

    /// Removes a statement or a list item, with its separator.
    pub fn remove(&mut self, node: Node<'t>) {
        self.removed.push(node);
    }

    /// Removes every declaration of a symbol, if they all stand alone.
    pub fn remove_bindings(&mut self, symbol: &Symbol<'t>) -> Option<()> {
        let items: Option<Vec<Node>> = symbol.bindings.iter().map(|binding| binding.item()).collect();
        self.removed.extend(items?);
        Some(())
    }

    /// Removes a statement, unless its function needs a value from it: then that becomes a constant.
    pub fn neutralize(&mut self, statement: Node<'t>) {
        let zero = self.program.returned_value(statement).zip(self.program.function_around(statement));
        match zero.and_then(|(value, function)| Some((value, self.program.zero(function.declared_type()?)))) {
            Some((value, zero)) if statement.parent().parent().is(Role::Function) => self.replace(value, zero),
            _ => self.remove(statement),
        }
    }

    /// Drops `scope::` from paths, and the statements that import from `scope`.
    pub fn unqualify(&mut self, scope: &str) {
        let names = self.program.tree.root().subtree().filter(|node| node.is(Role::Name) || node.is(Role::TypeName));
        for name in names.filter(|name| name.text() == scope) {
            match name.next().filter(|next| next.text() == "::") {
                _ if name.statement().first_child().is_some_and(|word| ["use", "using"].contains(&word.text())) => {
                    self.remove(name.statement())
                }
                Some(separator) => self.edits.delete(name.span().to(separator.span())),
                None => {}
            }
        }
    }

    /// Offers the edits as they are.
    pub fn offer_unrepaired(&self, pass: Pass, out: &mut Proposals) {
        out.offer_pieces(pass, self.pieces());
    }

    /// Also removes the statements that would use a missing definition, and then the definitions left unused.
    /// Returns whether any use was in need of that.
    pub fn offer(mut self, pass: Pass, out: &mut Proposals) -> bool {
        let mut pieces = self.pieces();
        let mut losses = Losses::new(self.program, &pieces);
        let repaired = self.remove_dangling_uses(&mut losses);
        if repaired {
            pieces = self.pieces();
        }
        if self.remove_unused_definitions(&mut losses) {
            out.offer_pieces(pass, self.pieces());
            out.offer_pieces(pass.keeping_dead_code(), pieces);
        } else {
            out.offer_pieces(pass, pieces);
        }
        repaired
    }

    fn remove_dangling_uses(&mut self, losses: &mut Losses<'p, 't>) -> bool {
        let mut changed = false;
        let mut next = 0;
        while let Some(&index) = losses.order.get(next) {
            next += 1;
            let occurrence = self.program.occurrences[index];
            let symbol = &self.program.symbols[occurrence.symbol];
            if occurrence.binding.is_none() || !symbol.bindings.iter().rev().all(|binding| losses.has(binding.name)) {
                continue;
            }
            for &name in &symbol.uses {
                if !losses.has(name) {
                    let initializer =
                        name.ancestors().find(|node| node.is(Role::Keyword) && name.slot() == Slot::Member);
                    let user = initializer.unwrap_or_else(|| name.statement());
                    self.neutralize(user);
                    losses.add(user.span());
                    changed = true;
                }
            }
        }
        changed
    }

    fn remove_unused_definitions(&mut self, losses: &mut Losses<'p, 't>) -> bool {
        let removed = self.removed.len();
        let mut next = 0;
        while next < losses.order.len() {
            let lost = losses.order[next..].iter().map(|&index| self.program.occurrences[index]);
            let mut touched: Vec<usize> = lost.filter(|lost| lost.binding.is_none()).map(|lost| lost.symbol).collect();
            next = losses.order.len();
            touched.sort_unstable();
            touched.dedup();
            for symbol in touched.into_iter().map(|index| &self.program.symbols[index]) {
                if !symbol.uses.iter().rev().all(|&name| losses.has(name)) {
                    continue;
                }
                for &binding in &symbol.bindings {
                    if let Some(item) =
                        binding.item().filter(|_| !losses.has(binding.name) && is_inert(binding, symbol, self.program))
                        && !self.edits.replaces(item.span())
                    {
                        self.remove(item);
                        losses.add(item.span());
                    }
                }
            }
        }
        self.removed.len() > removed
    }

    fn pieces(&self) -> Vec<Piece> {
        self.pieces_of(self.program.tree.root().span())
    }

    /// What a part of the text becomes.
    pub fn pieces_of(&self, span: Span) -> Vec<Piece> {
        let mut edits = self.edits.clone();
        let removed: FxHashSet<usize> = self.removed.iter().map(|node| node.id).collect();
        let is_kept = |node: &Node| node.is_named() && !removed.contains(&node.id);
        let grammar = self.program.tree.grammar;
        for &node in &self.removed {
            let is_last =
                node.is_listed() && !node.parent().is_root() && node.next().is_none_or(|next| next.is(Role::Comment));
            let empties_block =
                grammar.is_indented && is_last && !node.parent().children().any(|sibling| is_kept(&sibling));
            if empties_block || (node.is_statement() && !node.is_listed()) {
                edits.replace(node.span(), pieces![grammar.empty_statement]);
            } else {
                delete_with_separator(node, is_kept, &mut edits);
            }
        }
        edits.apply(span)
    }
}

/// Takes the separator after an item, or for the last of a list, the comma after the last item that is kept.
fn delete_with_separator(node: Node, is_kept: impl Fn(&Node) -> bool, edits: &mut Edits) {
    let is_comma = |sibling: &Node| sibling.text() == ",";
    if let Some(separator) = node.next().filter(|next| is_comma(next) || (next.text() == ";" && node.is_listed())) {
        let next_item = separator.next().filter(|next| next.is_named() && !node.is_listed());
        return edits
            .delete(Span::new(node.span().start, next_item.map_or(separator.span().end, |next| next.span().start)));
    }
    edits.delete(node.span());
    let earlier = std::iter::successors(node.previous().filter(is_comma), |sibling| sibling.previous());
    if let Some(comma) = earlier.take_while(|sibling| !is_kept(sibling)).filter(is_comma).last() {
        edits.delete(comma.span());
    }
}

/// Whether a definition matters only through its uses.
fn is_inert(binding: Binding, symbol: &Symbol, program: &Program) -> bool {
    let calls_our_function = |node: Node| {
        node.is_callee()
            && program
                .referent(node)
                .is_some_and(|callee| callee.kind() != Kind::Alias && callee.kind() != Kind::Record)
    };
    match binding.kind {
        Kind::Variable => !binding.value().is_some_and(|value| value.subtree().any(calls_our_function)),
        // Initializers may list fields by position.
        Kind::Field => binding.site.is(Role::Assignment),
        _ => symbol.name() != "main",
    }
}

/// The occurrences of names that a rewrite drops.
struct Losses<'p, 't> {
    program: &'p Program<'t>,
    /// How often each occurrence appears in the result. Inlining makes that more than once.
    copies: Vec<u8>,
    order: Vec<usize>,
}

impl<'p, 't> Losses<'p, 't> {
    fn new(program: &'p Program<'t>, pieces: &[Piece]) -> Self {
        let mut copies = vec![0_u8; program.occurrences.len()];
        for piece in pieces {
            if let Piece::Copy(span) = piece {
                copies[program.occurrences_in(*span)].iter_mut().for_each(|count| *count = count.saturating_add(1));
            }
        }
        let order = (0..copies.len()).filter(|&index| copies[index] == 0).collect();
        Self { program, copies, order }
    }

    fn add(&mut self, span: Span) {
        for index in self.program.occurrences_in(span) {
            if self.copies[index] == 1 {
                self.copies[index] = 0;
                self.order.push(index);
            }
        }
    }

    fn has(&self, name: Node) -> bool {
        self.program.occurrence_index(name).is_some_and(|index| self.copies[index] == 0)
    }
}

/// Spellings that several passes need.
impl<'t> Program<'t> {
    pub fn zero(&self, of_type: Node) -> Vec<Piece> {
        fill(self.tree.grammar.zero, &[("type", &[of_type.into()])])
    }

    /// The expression that a statement returns.
    pub fn returned_value(&self, statement: Node<'t>) -> Option<Node<'t>> {
        match statement.core() {
            core if core.is(Role::Return) => core.named_children().next(),
            _ => (statement.is_tail_value() && statement.parent().parent().is(Role::Function)).then_some(statement),
        }
    }

    /// The statements that return from a function, and not from one nested in it.
    pub fn returns(&self, function: Binding<'t>) -> Vec<Node<'t>> {
        let is_return = |node: &Node<'t>| {
            node.is_statement()
                && (node.core().is(Role::Return) || self.returned_value(*node).is_some())
                && node.enclosing(Role::Function) == Some(function.site)
        };
        function.site.subtree().filter(is_return).collect()
    }

    /// A statement that only evaluates `value`.
    pub fn discard(&self, value: Node) -> Vec<Piece> {
        let discards = self.tree.grammar.discards;
        let calls_our_function = value.is(Role::Call)
            && value.first_child().and_then(|f| self.referent(f)).is_some_and(|f| f.kind() == Kind::Function);
        fill(discards[if calls_our_function { 0 } else { discards.len() - 1 }], &[("value", &[value.into()])])
    }

    /// A local variable in place of a parameter.
    pub fn local(&self, parameter: Binding, name: Piece, value: Option<Vec<Piece>>) -> Vec<Piece> {
        let grammar = self.tree.grammar;
        let (declarator, bare) = (parameter.declarator().span(), parameter.name.span());
        let name = [Span::new(declarator.start, bare.start).into(), name, Span::new(bare.end, declarator.end).into()];
        let of_type: Vec<Piece> = parameter.declared_type().into_iter().map(Piece::from).collect();
        let template = if value.is_some() { grammar.define } else { grammar.declare };
        fill(template, &[("name", &name), ("type", &of_type), ("value", &value.unwrap_or_default())])
    }

    /// Moves lines from one indentation to another.
    pub fn reindent(&self, pieces: Vec<Piece>, from: &str, to: &str) -> Vec<Piece> {
        if !self.tree.grammar.is_indented || from == to {
            return pieces;
        }
        let (old, new) = (format!("\n{from}"), format!("\n{to}"));
        let mut out = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => out.push(text.replace(&old, &new).into()),
                Piece::Copy(span) => {
                    let mut start = span.start;
                    for (offset, _) in span.of(self.tree.text).match_indices(&old) {
                        out.extend(pieces![Span::new(start, span.start + offset), new.clone()]);
                        start = span.start + offset + old.len();
                    }
                    out.push(Span::new(start, span.end).into());
                }
            }
        }
        out
    }

    /// Statements, one a line, that can stand where `place` is.
    pub fn sequence(&self, statements: Vec<Vec<Piece>>, place: Node) -> Vec<Piece> {
        let is_blank = |piece: &Piece| match piece {
            Piece::Copy(span) => span.of(self.tree.text).trim().is_empty(),
            Piece::Text(text) => text.trim().is_empty(),
        };
        let statements: Vec<_> = statements.into_iter().filter(|statement| !statement.iter().all(is_blank)).collect();
        let joined = statements.join(&Piece::from(format!("\n{}", place.indentation())));
        match (place.is_listed(), statements.is_empty() && self.tree.grammar.is_indented) {
            (_, true) => pieces![self.tree.grammar.empty_statement],
            (true, _) => joined,
            (false, _) => [pieces!["{ "], joined, pieces![" }"]].concat(),
        }
    }
}
