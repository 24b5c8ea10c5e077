//! A candidate is described as pieces of the current text, so it is cheap until it is tested, and the search
//! can see which parts it keeps.

use crate::size::is_word_byte;
use std::borrow::Cow;
use std::cmp::Reverse;

/// A range of bytes in the current text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end: end.max(start) }
    }

    pub fn at(offset: usize) -> Self {
        Self::new(offset, offset)
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self::new(self.start, last.end)
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn of(self, text: &str) -> &str {
        &text[self.start..self.end]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Copy(Span),
    Text(Cow<'static, str>),
}

impl From<Span> for Piece {
    fn from(span: Span) -> Self {
        Self::Copy(span)
    }
}

impl From<&'static str> for Piece {
    fn from(text: &'static str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Piece {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// A list of pieces, from spans, syntax nodes and strings.
macro_rules! pieces {
    ($($piece:expr),* $(,)?) => { vec![$($crate::edit::Piece::from($piece)),*] };
}
pub(crate) use pieces;

#[derive(Clone)]
struct Edit {
    span: Span,
    with: Vec<Piece>,
}

/// Replacements in any order. Where they nest the outer one wins, and the inner ones apply to what it copies.
#[derive(Clone, Default)]
pub struct Edits(Vec<Edit>);

impl Edits {
    pub fn replacing(span: Span, with: Vec<Piece>) -> Self {
        Self(vec![Edit { span, with }])
    }

    pub fn deleting(spans: impl IntoIterator<Item = Span>) -> Self {
        Self(spans.into_iter().map(|span| Edit { span, with: Vec::new() }).collect())
    }

    pub fn replace(&mut self, span: Span, with: Vec<Piece>) {
        self.0.push(Edit { span, with });
    }

    pub fn delete(&mut self, span: Span) {
        self.replace(span, Vec::new());
    }

    pub fn insert(&mut self, offset: usize, pieces: Vec<Piece>) {
        self.replace(Span::at(offset), pieces);
    }

    pub fn replaces(&self, span: Span) -> bool {
        self.0.iter().any(|edit| edit.span == span)
    }

    /// What `span` becomes.
    pub fn apply(&mut self, span: Span) -> Vec<Piece> {
        self.0
            .sort_by_key(|edit| (edit.span.start, edit.span.len() > 0, Reverse(edit.span.end), !edit.with.is_empty()));
        let mut pieces = Vec::with_capacity(2 * self.0.len() + 1);
        self.expand(span, &mut Vec::new(), &mut pieces);
        pieces
    }

    /// The whole of `text` after the edits.
    pub fn rewrite(&mut self, text: &str) -> String {
        render(text, &self.apply(Span::new(0, text.len())), |_, _| ())
    }

    fn expand(&self, span: Span, expanding: &mut Vec<usize>, out: &mut Vec<Piece>) {
        let mut cursor = span.start;
        let first = self.0.partition_point(|edit| edit.span.start < span.start);
        for (index, edit) in self.0.iter().enumerate().skip(first).take_while(|(_, edit)| edit.span.start <= span.end) {
            // Text that moves takes along neither its own deletion nor what is inserted beside it.
            let stays_behind = !expanding.is_empty()
                && ((edit.span == span && edit.with.is_empty())
                    || [Span::at(span.start), Span::at(span.end)].contains(&edit.span));
            if edit.span.end > span.end || stays_behind || expanding.contains(&index) {
                continue;
            }
            if edit.span.start < cursor {
                if edit.with.is_empty() {
                    cursor = cursor.max(edit.span.end);
                }
                continue;
            }
            push_copy(out, Span::new(cursor, edit.span.start));
            cursor = edit.span.end;
            for piece in &edit.with {
                match piece {
                    Piece::Copy(inner) => {
                        expanding.push(index);
                        self.expand(*inner, expanding, out);
                        expanding.pop();
                    }
                    Piece::Text(_) => out.push(piece.clone()),
                }
            }
        }
        push_copy(out, Span::new(cursor, span.end));
    }
}

fn push_copy(out: &mut Vec<Piece>, span: Span) {
    match out.last_mut() {
        _ if span.len() == 0 => {}
        Some(Piece::Copy(last)) if last.end == span.start => last.end = span.end,
        _ => out.push(Piece::Copy(span)),
    }
}

/// The parts of a text of `length` bytes that no piece copies, in order.
pub fn lost_spans(pieces: &[Piece], length: usize) -> Vec<Span> {
    let copies = pieces.iter().filter_map(|piece| if let Piece::Copy(span) = piece { Some(*span) } else { None });
    let mut spans: Vec<Span> = copies.chain([Span::at(length)]).collect();
    spans.sort_unstable();
    let mut cursor = 0;
    spans.retain_mut(|span| {
        let gap = Span::new(cursor, span.start);
        cursor = cursor.max(span.end);
        *span = gap;
        gap.len() > 0
    });
    spans
}

/// Joins the pieces, and tells `on_copy` the new offset of each copied span.
///
/// Words stay apart, and a line that an edit emptied goes away.
pub fn render(text: &str, pieces: &[Piece], mut on_copy: impl FnMut(usize, Span)) -> String {
    let mut out = String::with_capacity(text.len());
    for piece in pieces {
        let mut next = match piece {
            Piece::Copy(span) => span.of(text),
            Piece::Text(text) => text,
        };
        if let Piece::Copy(span) = piece
            && span.start > 0
            && let Some(rest) = next.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n')
        {
            let unindented = out.trim_end_matches([' ', '\t']);
            if unindented.is_empty() || unindented.ends_with('\n') {
                out.truncate(unindented.len());
                next = rest;
            }
        }
        if out.bytes().next_back().is_some_and(is_word_byte) && next.bytes().next().is_some_and(is_word_byte) {
            out.push(' ');
        }
        if let Piece::Copy(span) = piece {
            on_copy(out.len(), Span::new(span.end - next.len(), span.end));
        }
        out.push_str(next);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_edits_follow_the_text_that_moves() {
        let text = "let a = b + 1;\nuse(a);\n";
        let mut edits = Edits::deleting([Span::new(0, 14)]);
        edits.replace(Span::new(19, 20), pieces![Span::new(8, 13)]);
        edits.replace(Span::new(8, 9), pieces!["c"]);
        assert_eq!(edits.rewrite(text), "use(c + 1);\n");
    }

    #[test]
    fn words_do_not_fuse() {
        assert_eq!(Edits::replacing(Span::new(6, 9), pieces![Span::new(7, 8)]).rewrite("return(x)"), "return x");
    }
}
