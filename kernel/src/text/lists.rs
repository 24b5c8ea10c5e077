//! Words and parenthesized lists, with `;` comments.

use super::ParseError;
use crate::limits;

pub(super) type Parsed<T> = Result<T, ParseError>;

/// A word, or with `items` a list.
pub(super) struct Node<'a> {
    pub word: &'a str,
    pub items: Vec<Node<'a>>,
    pub line: usize,
}

impl<'a> Node<'a> {
    pub fn error<T>(&self, problem: impl Into<String>) -> Parsed<T> {
        Err(ParseError::Syntax { line: self.line, problem: problem.into() })
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = if self.word.is_empty() { format!("({} ...)", self.split().0) } else { self.word.into() };
        self.error(format!("expected {what}, found {found:?}"))
    }

    /// A list's first word and its other items. A word stands for a list of itself.
    pub fn split(&self) -> (&'a str, &[Node<'a>]) {
        self.items.split_first().map_or((self.word, &[]), |(head, rest)| (head.word, rest))
    }

    pub fn number<T: std::str::FromStr>(&self) -> Parsed<T> {
        self.word.parse().or_else(|_| self.expected("a number"))
    }

    /// The number in a name such as `v3`.
    pub fn numbered(&self, prefix: char) -> Option<usize> {
        self.word.strip_prefix(prefix)?.parse().ok()
    }

    pub fn id(&self, prefix: char) -> Parsed<usize> {
        self.numbered(prefix).map_or_else(|| self.expected(&format!("a name such as {prefix}0")), Ok)
    }
}

pub(super) fn read(text: &str) -> Parsed<Vec<Node<'_>>> {
    let list = |line| Node { word: "", items: Vec::new(), line };
    let (mut current, mut outer) = (list(1), Vec::new());
    for (line, content) in (1..).zip(text.lines()) {
        let code = content.split(';').next().unwrap_or_default();
        for piece in code.split_inclusive(['(', ')']) {
            let words = piece.trim_end_matches(['(', ')']).split_whitespace();
            current.items.extend(words.map(|word| Node { word, items: Vec::new(), line }));
            if piece.ends_with('(') {
                outer.push(std::mem::replace(&mut current, list(line)));
                if outer.len() > limits::DEPTH {
                    return current.error(format!("lists are nested more than {} deep", limits::DEPTH));
                }
            } else if piece.ends_with(')') {
                let Some(parent) = outer.pop() else { return list(line).error("a `)` closes nothing") };
                let finished = std::mem::replace(&mut current, parent);
                current.items.push(finished);
            }
        }
    }
    if outer.is_empty() { Ok(current.items) } else { current.error("a `(` is never closed") }
}
