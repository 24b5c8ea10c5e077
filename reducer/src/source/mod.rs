//! Passes for source languages, written once against the roles in [`tree`].

pub mod grammars;
mod layout;
mod parser;
mod passes;
mod rewrite;
mod symbols;
mod tree;

use crate::edit::Edits;
use crate::lexer::{Lexicon, Tokens};
use crate::proposal::{Passes, Proposals};
use crate::{names, plain};
use grammars::Grammar;
use parser::Parser;
use symbols::{Kind, Program};
use tree::{Node, Role};

pub struct Source {
    parser: Parser,
    /// The syntax errors that the grammar sees in the current text. A blind edit may not add to them.
    errors: usize,
}

impl Source {
    pub fn new(grammar: &'static Grammar) -> Self {
        Self { parser: Parser::new(grammar), errors: 0 }
    }

    fn lexicon(&self) -> Lexicon {
        if self.parser.grammar.is_indented { Lexicon::Plain } else { Lexicon::Braces }
    }
}

impl Passes for Source {
    fn prepare(&mut self, text: &str) -> String {
        let tree = self.parser.parse(text);
        let mut comments: Vec<_> =
            tree.root().subtree().filter(|node| node.is(Role::Comment)).map(Node::span).collect();
        if self.lexicon() == Lexicon::Braces {
            comments.extend(Tokens::of(text, Lexicon::Braces).comments);
        }
        Edits::deleting(comments).rewrite(text)
    }

    fn shrink(&mut self, out: &mut Proposals) {
        let tree = self.parser.parse(out.text);
        passes::propose(&Program::new(&tree), out);
        for &span in &tree.unparsed {
            plain::cut(&Tokens::new(out.text, span, self.lexicon()), span, out);
        }
        if out.is_endgame() {
            self.errors = if tree.unparsed.is_empty() { 0 } else { self.parser.count_errors(out.text) };
            plain::delete_tokens(&Tokens::of(out.text, self.lexicon()), out);
        }
    }

    fn rename(&mut self, out: &mut Proposals) {
        let tree = self.parser.parse(out.text);
        let program = Program::new(&tree);
        let ours = program.symbols.iter().filter(|symbol| {
            symbol.kind() != Kind::Import && symbol.name() != "self" && !symbol.name().starts_with("__")
        });
        names::offer_short_names(ours.map(|symbol| symbol.occurrences().map(Node::span).collect()).collect(), out);
    }

    fn layouts(&mut self, text: &str) -> Vec<String> {
        vec![layout::tidy(&self.parser.parse(text)), plain::without_blank_lines(text)]
    }

    fn is_well_formed(&mut self, text: &str) -> bool {
        self.parser.count_errors(text) <= self.errors
    }
}
