//! LLVM IR.

mod passes;
mod reader;

use super::Dialect;
use super::module::{Class, Instruction, Module};
use super::rewrite::Rewrite;
use crate::edit::{Edits, Piece, Span, pieces};
use crate::lexer::{Lexicon, Tokens, without_comments};
use crate::proposal::Proposals;
use reader::{argument_list, result_type, typed_values};

pub struct Llvm;

/// `poison` would do for every type, but it lets the optimizer erase whatever uses it.
fn zero(of_type: &str) -> &'static str {
    match of_type {
        "half" | "float" | "double" => "0.0",
        "ptr" => "null",
        _ if of_type.starts_with('i') && !of_type.ends_with('*') => "0",
        _ => "zeroinitializer",
    }
}

impl Dialect for Llvm {
    fn read<'t>(&self, tokens: &Tokens<'t>) -> Vec<Instruction<'t>> {
        reader::read(tokens)
    }

    /// Numbered values must count up without gaps, so they get names, and so does each entry block.
    fn prepare(&self, text: &str) -> String {
        let text = without_comments(text, Lexicon::Assembly);
        let module = Module::new(&text, &Llvm);
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let mut edits = Edits::default();
        for (index, token) in module.tokens.list.iter().enumerate() {
            let word = token.span.of(&text);
            if let Some(number) = word.strip_prefix(['%', '@']).filter(|rest| is_number(rest)) {
                edits.replace(token.span, pieces![format!("{}v.{number}", &word[..1])]);
            } else if is_number(word) && module.tokens.text(index + 1) == ":" {
                edits.replace(token.span, pieces![format!("v.{word}")]);
            }
        }
        for (index, function) in module.functions.iter().enumerate().filter(|(_, function)| !function.blocks.is_empty())
        {
            let label = module.blocks[function.blocks.start].label;
            if module.instructions[label].name.is_none() {
                let is_numbered = |&parameter: &usize| module.name(parameter).bytes().all(|byte| byte.is_ascii_digit());
                let number = module.parameters(index).into_iter().filter(is_numbered).count();
                edits.insert(module.span(module.header(index)).end, pieces![format!("\nv.{number}:")]);
            }
        }
        edits.rewrite(&text)
    }

    /// Uses spell their operands' types, which saves knowing each instruction's rule.
    fn type_of(&self, module: &Module, value: usize) -> Option<Span> {
        module.instructions[value].users.iter().find_map(|&reference| {
            let reference = module.references[reference];
            self.operands(module, reference.user).into_iter().find(|(span, _)| *span == reference.span)?.1
        })
    }

    fn operands(&self, module: &Module, instruction: usize) -> Vec<(Span, Option<Span>)> {
        let (tokens, operands) = (&module.tokens, module.instructions[instruction].operands.clone());
        let values = match module.class(instruction) {
            Class::Call => typed_values(module, argument_list(tokens, operands).unwrap_or_default()),
            Class::Phi => {
                let of_type = result_type(module, operands).map(|range| tokens.span(range));
                return self.edges(module, instruction).into_iter().map(|(_, value)| (value, of_type)).collect();
            }
            _ => typed_values(module, operands),
        };
        values.into_iter().map(|(of_type, value)| (tokens.span(value), Some(tokens.span(of_type)))).collect()
    }

    fn has_constant(&self, module: &Module, value: usize) -> bool {
        matches!(module.class(value), Class::Parameter | Class::Phi | Class::Call | Class::Value | Class::Effect)
    }

    fn constant(&self, rewrite: &mut Rewrite, value: usize) -> Vec<Piece> {
        pieces![zero(self.type_of(rewrite.module, value).map_or("", |of_type| of_type.of(rewrite.module.text)))]
    }

    fn jump(&self, label: &str) -> Vec<Piece> {
        pieces![format!("br label %{label}")]
    }

    fn exit(&self, module: &Module, function: usize) -> Vec<Piece> {
        let operands = module.instructions[module.header(function)].operands.clone();
        match result_type(module, operands).map(|range| module.tokens.span(range).of(module.text)) {
            Some("void") | None => pieces!["ret void"],
            Some(of_type) => pieces![format!("ret {of_type} {}", zero(of_type))],
        }
    }

    fn edges(&self, module: &Module, phi: usize) -> Vec<(Span, Span)> {
        let (tokens, operands) = (&module.tokens, module.instructions[phi].operands.clone());
        let start = result_type(module, operands.clone()).map_or(operands.end, |of_type| of_type.end);
        let edge = |open: usize| {
            let value = tokens.comma_items(tokens.inside(open)?).into_iter().next()?;
            Some((tokens.span(tokens.unit(open)), tokens.span(value)))
        };
        tokens.units(start..operands.end).filter(|&index| tokens.text(index) == "[").filter_map(edge).collect()
    }

    fn arguments(&self, module: &Module, call: usize) -> Vec<Span> {
        self.operands(module, call).into_iter().map(|(value, _)| value).collect()
    }

    fn propose(&self, module: &Module, out: &mut Proposals) {
        passes::propose(module, out);
    }
}
