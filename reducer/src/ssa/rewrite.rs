//! Edits on a module that repair what they break: unreachable blocks, phis, and uses of what was removed.

use super::module::{Class, Module};
use crate::edit::{Edits, Piece, Span};
use crate::lexer::with_commas;
use crate::proposal::{Pass, Proposals};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

pub struct Rewrite<'m, 't> {
    pub module: &'m Module<'t>,
    pub edits: Edits,
    is_dead: Vec<bool>,
    dead: Vec<usize>,
    /// References that an edit has overwritten.
    dropped: BTreeSet<usize>,
    /// References that have been copied, and so outlive their instruction.
    moved: FxHashSet<usize>,
    /// Definitions that new text names.
    pinned: FxHashSet<usize>,
    substitutes: FxHashMap<usize, Vec<Piece>>,
    /// The blocks that get a new terminator: a jump, or an exit.
    jumps: BTreeMap<usize, Option<usize>>,
}

impl<'m, 't> Rewrite<'m, 't> {
    pub fn new(module: &'m Module<'t>) -> Self {
        Self {
            module,
            edits: Edits::default(),
            is_dead: vec![false; module.instructions.len()],
            dead: Vec::new(),
            dropped: BTreeSet::new(),
            moved: FxHashSet::default(),
            pinned: FxHashSet::default(),
            substitutes: FxHashMap::default(),
            jumps: BTreeMap::new(),
        }
    }

    pub fn removing(module: &'m Module<'t>, instructions: impl IntoIterator<Item = usize>) -> Self {
        let mut rewrite = Self::new(module);
        instructions.into_iter().for_each(|instruction| rewrite.remove(instruction));
        rewrite
    }

    pub fn is_dead(&self, instruction: usize) -> bool {
        self.is_dead[instruction]
    }

    /// A function's header takes the function along, and a label its block.
    pub fn remove(&mut self, instruction: usize) {
        let module = self.module;
        let last = match (module.class(instruction), &module.instructions[instruction]) {
            (Class::Function, header) => {
                header.function.map(|function| module.functions[function].instructions.end - 1)
            }
            (Class::Label, label) => label.block.map(|block| module.blocks[block].terminator),
            _ => None,
        };
        if !self.is_dead[instruction] {
            let last = last.unwrap_or(instruction);
            self.edits.delete(module.span(instruction).to(module.span(last)));
            (instruction..=last).for_each(|inner| self.retire(inner));
        }
    }

    /// Counts an instruction as gone, and leaves its text to the caller.
    pub fn retire(&mut self, instruction: usize) {
        if !std::mem::replace(&mut self.is_dead[instruction], true) {
            self.dead.push(instruction);
        }
    }

    pub fn replace(&mut self, span: Span, with: Vec<Piece>) {
        self.keep_references(&with);
        self.dropped.extend(self.module.references_in(span));
        self.edits.replace(span, with);
    }

    /// Sets what the uses of a value become.
    pub fn substitute(&mut self, value: usize, with: Vec<Piece>) {
        self.keep_references(&with);
        for &reference in &self.module.instructions[value].users {
            if !self.module.is_description(reference) {
                self.edits.replace(self.module.references[reference].span, with.clone());
            }
        }
        self.substitutes.insert(value, with);
    }

    fn keep_references(&mut self, pieces: &[Piece]) {
        for piece in pieces {
            if let Piece::Copy(span) = piece {
                self.moved.extend(self.module.references_in(*span));
            }
        }
    }

    /// Returns whether this is the first new mention.
    pub fn pin(&mut self, definition: usize) -> bool {
        self.pinned.insert(definition)
    }

    /// Ends `block` with a jump to `target`, or else with an exit.
    pub fn jump(&mut self, block: usize, target: Option<usize>) {
        let module = self.module;
        if let Some(merge) = module.merge_of(block) {
            let stays_in_loop =
                target.is_some() && module.targets(merge).count() == 2 && module.targets(merge).next() != target;
            if !stays_in_loop {
                self.remove(merge);
            }
        }
        let terminator = module.blocks[block].terminator;
        let with = match (target, module.instructions[terminator].function) {
            (Some(target), _) => module.dialect.jump(module.name(module.blocks[target].label)),
            (None, function) => module.dialect.exit(module, function.unwrap_or_default()),
        };
        self.retire(terminator);
        self.edits.replace(module.span(terminator), with);
        self.jumps.insert(block, target);
    }

    /// Offers the repaired module, with and without the definitions that it leaves unused.
    pub fn offer(mut self, pass: Pass, out: &mut Proposals) {
        let functions =
            self.jumps.keys().filter_map(|&block| self.module.instructions[self.module.blocks[block].label].function);
        functions.collect::<BTreeSet<_>>().into_iter().for_each(|function| self.prune(function));
        self.remove_stranded_users(0);
        self.give_constants();
        let (pieces, dead) = (self.edits.apply(out.whole()), self.dead.len());
        self.remove_unused_definitions();
        self.remove_stranded_users(dead);
        if self.dead.len() > dead {
            out.offer(pass, self.edits);
            out.offer_pieces(pass.keeping_dead_code(), pieces);
        } else {
            out.offer_pieces(pass, pieces);
        }
    }

    fn successors(&self, block: usize) -> Vec<usize> {
        match self.jumps.get(&block) {
            Some(target) => target.iter().copied().collect(),
            None => self.module.successors(block).collect(),
        }
    }

    /// Removes the blocks and the edges of phis that the new jumps have cut off.
    fn prune(&mut self, function: usize) {
        let module = self.module;
        let blocks = module.functions[function].blocks.clone();
        let mut edges = FxHashSet::default();
        let mut reached = FxHashSet::from_iter([blocks.start]);
        let mut pending = vec![blocks.start];
        while let Some(block) = pending.pop() {
            let successors = self.successors(block);
            edges.extend(successors.iter().map(|&successor| (block, successor)));
            // A construct's merge block must exist even if nothing reaches it.
            let declared = module
                .merge_of(block)
                .filter(|&merge| !self.is_dead[merge])
                .into_iter()
                .flat_map(|merge| module.targets(merge));
            pending.extend(successors.into_iter().chain(declared).filter(|&next| reached.insert(next)));
        }
        for block in blocks {
            if !reached.contains(&block) {
                self.remove(module.blocks[block].label);
                continue;
            }
            for phi in module.phis(block) {
                let spans: Vec<Span> = module.dialect.edges(module, phi).into_iter().map(|(edge, _)| edge).collect();
                let sources: Vec<Option<usize>> = spans.iter().map(|&edge| module.source_of_edge(edge)).collect();
                let is_cut = |index: usize| sources[index].is_some_and(|source| !edges.contains(&(source, block)));
                let has_new_edge =
                    self.jumps.iter().any(|(&from, &to)| to == Some(block) && !sources.contains(&Some(from)));
                if has_new_edge || (0..spans.len()).all(is_cut) {
                    self.remove(phi);
                    continue;
                }
                let indices: Vec<usize> = (0..spans.len()).collect();
                for run in indices.chunk_by(|&a, &b| is_cut(a) == is_cut(b)).filter(|run| is_cut(run[0])) {
                    self.replace(with_commas(&spans, run[0]..run[0] + run.len()), Vec::new());
                }
            }
        }
    }

    fn is_live(&self, reference: usize) -> bool {
        self.moved.contains(&reference)
            || !(self.is_dead[self.module.references[reference].user] || self.dropped.contains(&reference))
    }

    /// Removes what names a dead definition that no constant can stand for.
    fn remove_stranded_users(&mut self, mut next: usize) {
        let module = self.module;
        while let Some(&definition) = self.dead.get(next) {
            next += 1;
            for &reference in &module.instructions[definition].users {
                let (span, user) = (module.references[reference].span, module.references[reference].user);
                if !self.is_live(reference) {
                    continue;
                }
                let is_replaced =
                    || self.substitutes.contains_key(&definition) || module.dialect.has_constant(module, definition);
                match module.class(user) {
                    Class::EntryPoint if module.is_description(reference) => self.replace(span, Vec::new()),
                    Class::Annotation => self.remove(user),
                    _ if is_replaced() => {}
                    _ if module.text[span.start..].starts_with('#') => self.replace(span, Vec::new()),
                    Class::Parameter => module.instructions[user]
                        .function
                        .into_iter()
                        .for_each(|function| self.remove(module.header(function))),
                    _ => self.remove(user),
                }
            }
        }
    }

    fn give_constants(&mut self) {
        let module = self.module;
        for definition in self.dead.clone() {
            let is_needed = module.instructions[definition].users.iter().any(|&reference| self.is_live(reference));
            if is_needed
                && !self.substitutes.contains_key(&definition)
                && module.dialect.has_constant(module, definition)
            {
                let constant = module.dialect.constant(self, definition);
                self.substitute(definition, constant);
            }
        }
    }

    fn remove_unused_definitions(&mut self) {
        let module = self.module;
        let mut touched: Vec<usize> =
            self.dropped.iter().map(|&reference| module.references[reference].definition).collect();
        let mut next = 0;
        while next < self.dead.len() || !touched.is_empty() {
            touched.extend(self.dead[next..].iter().flat_map(|&dead| module.used_by(dead)));
            next = self.dead.len();
            touched.sort_unstable();
            touched.dedup();
            for definition in std::mem::take(&mut touched).into_iter().rev() {
                let keeps_alive = |&reference: &usize| self.is_live(reference) && !module.is_description(reference);
                if is_inert(module.class(definition))
                    && !self.pinned.contains(&definition)
                    && !module.instructions[definition].users.iter().rev().any(keeps_alive)
                {
                    self.remove(definition);
                }
            }
        }
    }
}

/// Whether an instruction of this class matters only through its uses.
pub fn is_inert(class: Class) -> bool {
    matches!(class, Class::Global | Class::Variable | Class::Function | Class::Phi | Class::Value)
}
