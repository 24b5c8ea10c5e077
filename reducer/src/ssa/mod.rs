//! Passes for LLVM IR and SPIR-V, written once against [`module::Module`].
//!
//! Both have one instruction to a line and mark every name with a sigil, so tokens are all the syntax they need,
//! and instructions newer than this code read like any other.

mod llvm;
mod module;
mod passes;
mod rewrite;
mod spirv;
pub mod spirv_binary;

pub use llvm::Llvm;
pub use spirv::Spirv;

use crate::edit::{Edits, Piece, Span};
use crate::lexer::{Lexicon, Tokens};
use crate::proposal::{Passes, Proposals};
use crate::{names, plain};
use module::{Class, Instruction, Module};
use rewrite::Rewrite;

/// How one form spells what the passes need.
pub trait Dialect {
    fn read<'t>(&self, tokens: &Tokens<'t>) -> Vec<Instruction<'t>>;

    fn prepare(&self, text: &str) -> String;

    /// The type of a value that is used, as text.
    fn type_of(&self, module: &Module, value: usize) -> Option<Span>;

    /// The values that an instruction computes from, each with its type.
    fn operands(&self, module: &Module, instruction: usize) -> Vec<(Span, Option<Span>)>;

    fn has_constant(&self, module: &Module, value: usize) -> bool;

    /// A constant to stand for a value that [`Dialect::has_constant`].
    fn constant(&self, rewrite: &mut Rewrite, value: usize) -> Vec<Piece>;

    fn jump(&self, label: &str) -> Vec<Piece>;

    /// A terminator that leaves the function.
    fn exit(&self, module: &Module, function: usize) -> Vec<Piece>;

    /// For each edge of a phi, its whole span and that of its value.
    fn edges(&self, module: &Module, phi: usize) -> Vec<(Span, Span)>;

    fn arguments(&self, module: &Module, call: usize) -> Vec<Span>;

    /// Corrects names that the edits have made misleading.
    fn correct_names(&self, _module: &Module) -> Edits {
        Edits::default()
    }

    /// Passes of this form alone.
    fn propose(&self, module: &Module, out: &mut Proposals);
}

pub struct Ssa(pub &'static dyn Dialect);

impl Passes for Ssa {
    fn prepare(&mut self, text: &str) -> String {
        self.0.prepare(text)
    }

    fn shrink(&mut self, out: &mut Proposals) {
        let module = Module::new(out.text, self.0);
        out.offer_deletions(passes::COMMENTS, &module.tokens.comments);
        passes::propose(&module, out);
        self.0.propose(&module, out);
        // What the reader could not make sense of may be the very cause of the failure.
        if module.functions.is_empty() || !module.is_well_formed {
            plain::Plain.shrink(out);
        }
    }

    fn rename(&mut self, out: &mut Proposals) {
        let module = Module::new(out.text, self.0);
        let occurrences = |instruction: &Instruction| {
            let name = instruction.name?;
            let is_telling =
                instruction.class == Class::Global || name.of(out.text).bytes().all(|byte| byte.is_ascii_digit());
            let uses = instruction.users.iter().map(|&user| module.references[user].span);
            (!is_telling)
                .then(|| [name].into_iter().chain(uses.map(|span| Span::new(span.start + 1, span.end))).collect())
        };
        names::offer_short_names(module.instructions.iter().filter_map(occurrences).collect(), out);
    }

    fn layouts(&mut self, text: &str) -> Vec<String> {
        let renamed = self.0.correct_names(&Module::new(text, self.0)).rewrite(text);
        let tokens = Tokens::of(&renamed, Lexicon::Assembly);
        let mut tidy: String = tokens.comments.iter().flat_map(|comment| [comment.of(&renamed), "\n"]).collect();
        let mut depth = 0_usize;
        for index in tokens.all() {
            let (token, next) = (tokens.text(index), tokens.text(index + 1));
            tidy.push_str(token);
            depth = (depth + usize::from(token == "{")).saturating_sub(usize::from(token == "}"));
            if tokens.ends_line(index) {
                let is_indented = depth > 0 && next != "}" && tokens.text(index + 2) != ":";
                tidy.push_str(if is_indented { "\n  " } else { "\n" });
            } else if tokens.list[index].span.end < tokens.list[index + 1].span.start
                && token != "("
                && next != ")"
                && next != ","
            {
                tidy.push(' ');
            }
        }
        vec![tidy, plain::without_blank_lines(text)]
    }
}
