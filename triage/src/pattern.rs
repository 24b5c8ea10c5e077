//! Regular expressions that cost nothing until they are used.

use regex::Regex;
use std::{ops::Deref, sync::OnceLock};

/// A regular expression that is compiled on first use, so that a log pays only for its own format.
pub(crate) struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub(crate) const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            // The Unicode forms of these classes are far slower to compile, and compilers print ASCII.
            let ascii = [
                (r"\w", "[[:word:]]"),
                (r"\d", "[0-9]"),
                (r"\s", "[[:space:]]"),
                (r"\b", r"(?-u:\b)"),
                (r"\B", r"(?-u:\B)"),
            ];
            let source = ascii.iter().fold(self.source.to_owned(), |source, (class, with)| source.replace(class, with));
            Regex::new(&source).expect("patterns are constants")
        })
    }
}
