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
    /// Whether the grammar reads all of the current text, and so can judge candidates.
    is_parsed: bool,
}

impl Source {
    pub fn new(grammar: &'static Grammar) -> Self {
        Self { parser: Parser::new(grammar), is_parsed: false }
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
        self.is_parsed = tree.unparsed.is_empty();
        passes::propose(&Program::new(&tree), out);
        for &span in &tree.unparsed {
            plain::delete_lines(span, out);
            plain::edit_brackets(&Tokens::new(out.text, span, self.lexicon()), out);
        }
        if out.is_endgame() {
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
        !self.is_parsed || !self.parser.has_errors(text)
    }
}
