//! Instructions, blocks and functions, with every use linked to its definition.

use super::Dialect;
use crate::edit::Span;
use crate::lexer::{Lexicon, Tokens};
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Stands outside functions and defines nothing, as a capability does.
    Directive,
    /// Describes its first operand, and goes with it.
    Annotation,
    EntryPoint,
    /// A type, constant, declaration or piece of metadata.
    Global,
    Variable,
    Function,
    Parameter,
    Label,
    Phi,
    Call,
    /// Matters only through its result.
    Value,
    Effect,
    /// SPIR-V's declaration of where a construct ends.
    Merge,
    Terminator,
    End,
}

pub struct Instruction<'t> {
    pub class: Class,
    pub opcode: &'t str,
    pub span: Span,
    /// What it defines, without `%` or `@`.
    pub name: Option<Span>,
    /// The tokens after the opcode.
    pub operands: Range<usize>,
    pub references: Range<usize>,
    /// The references to it.
    pub users: Vec<usize>,
    pub function: Option<usize>,
    pub block: Option<usize>,
}

impl<'t> Instruction<'t> {
    pub fn new(class: Class, opcode: &'t str, span: Span, name: Option<Span>, operands: Range<usize>) -> Self {
        Self { class, opcode, span, name, operands, references: 0..0, users: Vec::new(), function: None, block: None }
    }

    /// Whether it can go without a change to the shape of the function.
    pub fn is_ordinary(&self) -> bool {
        matches!(self.class, Class::Variable | Class::Phi | Class::Call | Class::Value | Class::Effect)
    }
}

#[derive(Clone, Copy)]
pub struct Reference {
    pub span: Span,
    pub user: usize,
    pub definition: usize,
}

pub struct Function {
    /// From the header to the end.
    pub instructions: Range<usize>,
    pub blocks: Range<usize>,
}

pub struct Block {
    pub label: usize,
    pub terminator: usize,
}

pub struct Module<'t> {
    pub dialect: &'static dyn Dialect,
    pub text: &'t str,
    pub tokens: Tokens<'t>,
    pub instructions: Vec<Instruction<'t>>,
    pub references: Vec<Reference>,
    pub functions: Vec<Function>,
    pub blocks: Vec<Block>,
    /// Whether each function ends, and each block ends in a terminator.
    pub is_well_formed: bool,
}

impl<'t> Module<'t> {
    pub fn new(text: &'t str, dialect: &'static dyn Dialect) -> Self {
        let tokens = Tokens::of(text, Lexicon::Assembly);
        let instructions = dialect.read(&tokens);
        let (references, functions, blocks) = (Vec::new(), Vec::new(), Vec::new());
        let mut module =
            Self { dialect, text, tokens, instructions, references, functions, blocks, is_well_formed: true };
        module.find_structure();
        module.link();
        module
    }

    fn find_structure(&mut self) {
        let (mut header, mut label) = (None, None);
        let mut blocks = Vec::new();
        for index in 0..self.instructions.len() {
            match self.instructions[index].class {
                Class::Function => self.is_well_formed &= header.replace(index).is_none(),
                Class::Label => self.is_well_formed &= label.replace(index).is_none(),
                Class::Terminator => match label.take().zip(header).filter(|(label, header)| label > header) {
                    Some((label, _)) => blocks.push(Block { label, terminator: index }),
                    None => self.is_well_formed = false,
                },
                Class::End => match header.take() {
                    Some(header) => self.add_function(header..index + 1, std::mem::take(&mut blocks)),
                    None => self.is_well_formed = false,
                },
                _ => {}
            }
        }
        self.is_well_formed &= header.is_none() && label.is_none();
    }

    fn add_function(&mut self, instructions: Range<usize>, blocks: Vec<Block>) {
        let first_block = self.blocks.len();
        for block in blocks.into_iter().filter(|block| instructions.contains(&block.label)) {
            self.instructions[block.label..=block.terminator]
                .iter_mut()
                .for_each(|inner| inner.block = Some(self.blocks.len()));
            self.blocks.push(block);
        }
        self.instructions[instructions.clone()]
            .iter_mut()
            .for_each(|inner| inner.function = Some(self.functions.len()));
        self.functions.push(Function { instructions, blocks: first_block..self.blocks.len() });
    }

    fn link(&mut self) {
        // A function's own names come first: LLVM repeats local names, and SPIR-V annotates them from outside.
        let mut definitions: FxHashMap<(Option<usize>, u8, &str), usize> = FxHashMap::default();
        for (index, instruction) in self.instructions.iter().enumerate() {
            let Some(name) = instruction.name else { continue };
            let sigil = name
                .start
                .checked_sub(1)
                .map(|before| self.text.as_bytes()[before])
                .filter(|byte| b"@!#$".contains(byte));
            for scope in [instruction.function, None] {
                let key = (scope, sigil.unwrap_or(b'%'), name.of(self.text));
                if scope == instruction.function || !definitions.contains_key(&key) {
                    definitions.insert(key, index);
                }
            }
        }
        for user in 0..self.instructions.len() {
            let first = self.references.len();
            for token in self.instructions[user].operands.clone() {
                let (text, span) = (self.tokens.text(token), self.tokens.list[token].span);
                let Some(name) = text.strip_prefix(['%', '@', '!', '#', '$']) else { continue };
                let find = |scope| definitions.get(&(scope, text.as_bytes()[0], name)).copied();
                let Some(definition) = find(self.instructions[user].function).or_else(|| find(None)) else { continue };
                if self.instructions[definition].name.is_some_and(|name| name.end != span.end) {
                    self.instructions[definition].users.push(self.references.len());
                    self.references.push(Reference { span, user, definition });
                }
            }
            self.instructions[user].references = first..self.references.len();
        }
    }

    pub fn class(&self, instruction: usize) -> Class {
        self.instructions[instruction].class
    }

    pub fn span(&self, instruction: usize) -> Span {
        self.instructions[instruction].span
    }

    pub fn name(&self, instruction: usize) -> &'t str {
        self.instructions[instruction].name.map_or("", |name| name.of(self.text))
    }

    pub fn all(&self, class: Class) -> impl Iterator<Item = usize> {
        (0..self.instructions.len()).filter(move |&index| self.class(index) == class)
    }

    /// The definitions that an instruction names.
    pub fn used_by(&self, instruction: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.references[self.instructions[instruction].references.clone()].iter().map(|reference| reference.definition)
    }

    /// The instructions that name a definition.
    pub fn users(&self, definition: usize) -> impl Iterator<Item = usize> {
        self.instructions[definition].users.iter().map(|&reference| self.references[reference].user)
    }

    pub fn references_in(&self, span: Span) -> Range<usize> {
        let before = |offset| self.references.partition_point(|reference| reference.span.start < offset);
        before(span.start)..before(span.end)
    }

    /// Whether a reference only describes its definition, and so does not keep it alive.
    pub fn is_description(&self, reference: usize) -> bool {
        let Reference { user, definition, .. } = self.references[reference];
        match self.class(user) {
            Class::Annotation => self.instructions[user].references.start == reference,
            Class::EntryPoint => self.class(definition) != Class::Function,
            _ => false,
        }
    }

    /// The blocks that an instruction names.
    pub fn targets(&self, instruction: usize) -> impl Iterator<Item = usize> {
        let labels = self.used_by(instruction).filter(|&definition| self.class(definition) == Class::Label);
        let function = self.instructions[instruction].function;
        labels
            .filter(move |&label| self.instructions[label].function == function)
            .filter_map(|label| self.instructions[label].block)
    }

    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.targets(self.blocks[block].terminator)
    }

    pub fn merge_of(&self, block: usize) -> Option<usize> {
        Some(self.blocks[block].terminator - 1).filter(|&before| self.class(before) == Class::Merge)
    }

    pub fn phis(&self, block: usize) -> impl Iterator<Item = usize> {
        (self.blocks[block].label..self.blocks[block].terminator).filter(|&index| self.class(index) == Class::Phi)
    }

    /// The block that an edge of a phi comes from.
    pub fn source_of_edge(&self, edge: Span) -> Option<usize> {
        self.instructions[self.references[self.references_in(edge).last()?].definition].block
    }

    pub fn parameters(&self, function: usize) -> Vec<usize> {
        let instructions = self.functions[function].instructions.clone();
        instructions.filter(|&index| self.class(index) == Class::Parameter).collect()
    }

    pub fn header(&self, function: usize) -> usize {
        self.functions[function].instructions.start
    }

    pub fn function_span(&self, function: usize) -> Span {
        self.span(self.header(function)).to(self.span(self.functions[function].instructions.end - 1))
    }

    pub fn block_span(&self, block: usize) -> Span {
        self.span(self.blocks[block].label).to(self.span(self.blocks[block].terminator))
    }
}
