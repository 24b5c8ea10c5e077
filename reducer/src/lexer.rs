//! Tokens and matching brackets, for text that no grammar describes.

use crate::edit::{Edits, Span};
use crate::size::is_word_byte;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lexicon {
    Plain,
    /// `//` and `/* */` comments.
    Braces,
    /// `;` comments, `%names`, and angle brackets that nest.
    Assembly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    String,
    Comment,
    Punctuation,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    /// For an opening bracket the index of its partner, and otherwise its own.
    pub last: usize,
}

pub struct Tokens<'t> {
    pub text: &'t str,
    pub list: Vec<Token>,
    pub comments: Vec<Span>,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str, within: Span, lexicon: Lexicon) -> Self {
        let mut tokens = Self { text, list: Vec::new(), comments: Vec::new() };
        let mut open: Vec<(usize, u8)> = Vec::new();
        let mut start = within.start;
        while start < within.end {
            let byte = text.as_bytes()[start];
            if byte.is_ascii_whitespace() {
                start += 1;
                continue;
            }
            let (kind, length) = next_token(&text[start..within.end], lexicon);
            let (span, index) = (Span::new(start, start + length), tokens.list.len());
            start = span.end;
            if kind == Kind::Comment {
                tokens.comments.push(span);
                continue;
            }
            tokens.list.push(Token { kind, span, last: index });
            match byte {
                b'(' => open.push((index, b')')),
                b'[' => open.push((index, b']')),
                b'{' => open.push((index, b'}')),
                b'<' if lexicon == Lexicon::Assembly => open.push((index, b'>')),
                _ => {
                    if let Some((opening, _)) = open.pop_if(|(_, closer)| *closer == byte) {
                        tokens.list[opening].last = index;
                    }
                }
            }
        }
        tokens
    }

    pub fn of(text: &'t str, lexicon: Lexicon) -> Self {
        Self::new(text, Span::new(0, text.len()), lexicon)
    }

    pub fn all(&self) -> Range<usize> {
        0..self.list.len()
    }

    /// Empty past the end.
    pub fn text(&self, index: usize) -> &'t str {
        self.list.get(index).map_or("", |token| token.span.of(self.text))
    }

    /// The span of some tokens; for none, the place where they would be.
    pub fn span(&self, tokens: Range<usize>) -> Span {
        if tokens.is_empty() {
            return Span::at(self.list.get(tokens.start).map_or(self.text.len(), |token| token.span.start));
        }
        self.list[tokens.start].span.to(self.list[tokens.end - 1].span)
    }

    /// A token, or a whole bracketed group if it opens one.
    pub fn unit(&self, index: usize) -> Range<usize> {
        index..self.list[index].last + 1
    }

    /// What the bracket at `index` encloses.
    pub fn inside(&self, index: usize) -> Option<Range<usize>> {
        let last = self.list.get(index)?.last;
        (last > index).then_some(index + 1..last)
    }

    /// The first token of each unit, without entering brackets.
    pub fn units(&self, tokens: Range<usize>) -> impl Iterator<Item = usize> {
        let first = Some(tokens.start).filter(|&index| index < tokens.end);
        std::iter::successors(first, move |&index| Some(self.list[index].last + 1).filter(|&next| next < tokens.end))
    }

    /// Splits after each unit for which `ends` holds.
    pub fn split_after(&self, tokens: Range<usize>, ends: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut start = tokens.start;
        for index in self.units(tokens.clone()) {
            let end = self.unit(index).end;
            if ends(index) || end >= tokens.end {
                parts.push(start..end);
                start = end;
            }
        }
        parts
    }

    /// The items of a list, without their commas.
    pub fn comma_items(&self, tokens: Range<usize>) -> Vec<Range<usize>> {
        let parts = self.split_after(tokens, |index| self.text(index) == ",").into_iter();
        parts.map(|part| part.start..part.end - usize::from(self.text(part.end - 1) == ",")).collect()
    }

    /// Whether a line break, or the end, follows this token.
    pub fn ends_line(&self, index: usize) -> bool {
        let gap = |next: &Token| &self.text[self.list[index].span.end..next.span.start];
        self.list.get(index + 1).is_none_or(|next| gap(next).contains('\n'))
    }

    /// Splits as a language with braces and a preprocessor would.
    pub fn statements(&self, tokens: Range<usize>) -> Vec<Range<usize>> {
        let in_directive = std::cell::Cell::new(false);
        self.split_after(tokens, |index| {
            let last = self.list[index].last;
            if in_directive.get() || self.text(index) == "#" {
                in_directive.set(!self.ends_line(last) || self.text(last) == "\\");
                return !in_directive.get();
            }
            self.text(index) == ";" || (self.text(last) == "}" && self.ends_line(last) && self.text(last + 1) != ";")
        })
    }
}

fn next_token(rest: &str, lexicon: Lexicon) -> (Kind, usize) {
    let bytes = rest.as_bytes();
    let line = || rest.find('\n').unwrap_or(rest.len());
    let word = |from: usize, also: &[u8]| {
        from + bytes[from..].iter().take_while(|&&byte| is_word_byte(byte) || also.contains(&byte)).count()
    };
    match (lexicon, bytes) {
        (Lexicon::Braces, [b'/', b'/', ..]) | (Lexicon::Assembly, [b';', ..]) => (Kind::Comment, line()),
        (Lexicon::Braces, [b'/', b'*', ..]) => (Kind::Comment, rest[2..].find("*/").map_or(rest.len(), |end| end + 4)),
        (_, [b'"', ..]) => quoted(bytes, lexicon).map_or((Kind::Punctuation, 1), |length| (Kind::String, length)),
        (Lexicon::Assembly, [b'%' | b'@' | b'$', b'"', ..]) => {
            (Kind::Word, 1 + quoted(&bytes[1..], lexicon).unwrap_or(0))
        }
        (Lexicon::Assembly, [first, ..]) if is_word_byte(*first) || b"%@$!#-.".contains(first) => {
            (Kind::Word, word(1, b".$-+|"))
        }
        (_, [b'0'..=b'9', ..]) => (Kind::Word, word(1, b".")),
        (_, [first, ..]) if is_word_byte(*first) => (Kind::Word, word(1, b"")),
        _ => (Kind::Punctuation, rest.chars().next().map_or(1, char::len_utf8)),
    }
}

/// The length of the string that `bytes` starts with. Only assembly has strings of several lines.
fn quoted(bytes: &[u8], lexicon: Lexicon) -> Option<usize> {
    let mut index = 1;
    loop {
        match bytes.get(index)? {
            b'"' => return Some(index + 1),
            b'\n' if lexicon != Lexicon::Assembly => return None,
            b'\\' => index += 2,
            _ => index += 1,
        }
    }
}

pub fn without_comments(text: &str, lexicon: Lexicon) -> String {
    Edits::deleting(Tokens::of(text, lexicon).comments).rewrite(text)
}

/// What to delete so that `removed` leaves a list that commas separate.
pub fn with_commas(items: &[Span], removed: Range<usize>) -> Span {
    match (removed.start.checked_sub(1), items.get(removed.end)) {
        (_, Some(next)) => Span::new(items[removed.start].start, next.start),
        (Some(previous), None) => Span::new(items[previous].end, items[removed.end - 1].end),
        (None, None) => items[0].to(items[removed.end - 1]),
    }
}
