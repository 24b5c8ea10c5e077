//! Passes that need no grammar: lines, brackets and tokens. They also serve whatever a grammar could not parse.

use crate::edit::{Edits, Span, pieces};
use crate::lexer::{Kind, Lexicon, Tokens, with_commas};
use crate::proposal::{Pass, Passes, Proposals};
use std::collections::BTreeMap;
use std::ops::Range;

const LINES: Pass = Pass::new("delete lines", 0.4);
const MENTIONS: Pass = Pass::new("delete a word's lines", 0.2);
const SEGMENTS: Pass = Pass::new("delete segments", 0.5);
const UNWRAP: Pass = Pass::new("unwrap brackets", 0.15);
const TOKEN_RUNS: Pass = Pass::new("delete token runs", 0.1);
const TOKENS: Pass = Pass::new("delete tokens", 0.1).blind();
const WORDS: Pass = Pass::new("shorten words", 0.2);

pub struct Plain;

impl Passes for Plain {
    fn shrink(&mut self, out: &mut Proposals) {
        let tokens = Tokens::of(out.text, Lexicon::Plain);
        cut(&tokens, out.whole(), out);
        if out.wants_details() {
            delete_mentions(&tokens, out);
            delete_tokens(&tokens, out);
        }
        shorten_words(&tokens, out);
    }

    fn layouts(&mut self, text: &str) -> Vec<String> {
        vec![without_blank_lines(text)]
    }
}

pub fn without_blank_lines(text: &str) -> String {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

fn lines(within: Span, text: &str) -> Vec<Span> {
    let mut start = within.start;
    let next_line = |line: &str| {
        start += line.len();
        Span::new(start - line.len(), start)
    };
    within.of(text).split_inclusive('\n').map(next_line).collect()
}

/// The passes that scale to any size. `tokens` are those `within` a part of the text.
pub fn cut(tokens: &Tokens, within: Span, out: &mut Proposals) {
    delete_runs(&lines(within, out.text), LINES, out);
    edit_brackets(tokens, out);
    halve_nesting(tokens, out);
    delete_runs(&tokens.list.iter().map(|token| token.span).collect::<Vec<_>>(), TOKEN_RUNS, out);
}

/// Unwrapping one level at a time would take a test for each.
fn halve_nesting(tokens: &Tokens, out: &mut Proposals) {
    let mut open: Vec<Span> = Vec::new();
    for group in
        tokens.all().filter(|&index| tokens.inside(index).is_some()).map(|index| tokens.span(tokens.unit(index)))
    {
        while open.pop_if(|outer| outer.end <= group.start).is_some() {}
        if open.len() >= 4 && open.len().is_power_of_two() && out.is_worth(open[open.len() / 2]) {
            out.offer(UNWRAP, Edits::replacing(open[open.len() / 2], pieces![group]));
        }
        open.push(group);
    }
}

fn delete_runs(spans: &[Span], pass: Pass, out: &mut Proposals) {
    for chunk in out.chunks(spans, |span| *span) {
        out.offer(pass, Edits::deleting([chunk[0].to(chunk[chunk.len() - 1])]));
    }
}

/// A name's declaration and uses can often go only together.
fn delete_mentions(tokens: &Tokens, out: &mut Proposals) {
    let lines = lines(out.whole(), out.text);
    let mut mentions: BTreeMap<&str, Vec<Span>> = BTreeMap::new();
    for token in tokens.list.iter().filter(|token| token.kind == Kind::Word) {
        let line = lines[lines.partition_point(|line| line.end <= token.span.start)];
        mentions.entry(token.span.of(out.text)).or_default().push(line);
    }
    for lines in mentions.into_values().filter(|lines| lines.first() != lines.last()) {
        out.offer(MENTIONS, Edits::deleting(lines));
    }
}

/// The outermost level, and the inside of each pair of brackets.
fn levels(tokens: &Tokens) -> impl Iterator<Item = Range<usize>> {
    std::iter::once(tokens.all()).chain(tokens.all().filter_map(|index| tokens.inside(index)))
}

/// Deletes statements and list items, and replaces a statement or a group by what it encloses.
fn edit_brackets(tokens: &Tokens, out: &mut Proposals) {
    // Deep nesting makes every level large, so a coarse round samples them.
    let large: Vec<_> = levels(tokens).filter(|level| out.is_worth(tokens.span(level.clone()))).collect();
    let step = if out.wants_details() { 1 } else { large.len().div_ceil(256).max(1) };
    for level in large.into_iter().step_by(step) {
        let statements = tokens.statements(level.clone());
        let spans: Vec<Span> = statements.iter().map(|statement| tokens.span(statement.clone())).collect();
        out.offer_deletions(SEGMENTS, &spans);
        delete_comma_items(tokens, level, SEGMENTS, out);
        for (statement, span) in statements.into_iter().zip(spans) {
            for index in tokens.units(statement) {
                let Some(inside) = tokens.inside(index).map(|inside| tokens.span(inside)) else { continue };
                if out.is_worth(inside) {
                    out.offer(UNWRAP, Edits::replacing(span, pieces![inside]));
                    out.offer(UNWRAP, Edits::replacing(tokens.span(tokens.unit(index)), pieces![inside]));
                }
            }
        }
    }
}

fn delete_comma_items(tokens: &Tokens, level: Range<usize>, pass: Pass, out: &mut Proposals) {
    let items: Vec<Span> = tokens.comma_items(level).into_iter().map(|item| tokens.span(item)).collect();
    let indices: Vec<usize> = (0..items.len()).collect();
    for chunk in out.chunks(&indices, |&index| items[index]) {
        out.offer(pass, Edits::deleting([with_commas(&items, chunk[0]..chunk[0] + chunk.len())]));
    }
}

/// Deletes each short run of tokens in which brackets balance.
pub fn delete_tokens(tokens: &Tokens, out: &mut Proposals) {
    for level in levels(tokens) {
        let units: Vec<Span> = tokens.units(level).map(|index| tokens.span(tokens.unit(index))).collect();
        for length in 1..=3 {
            for run in units.windows(length) {
                out.offer(TOKENS.scaled(1.0 / length as f64), Edits::deleting([run[0].to(run[length - 1])]));
            }
        }
    }
}

/// Keeps a part of a word or a string, wherever it occurs.
fn shorten_words(tokens: &Tokens, out: &mut Proposals) {
    let mut occurrences: BTreeMap<&str, Vec<Span>> = BTreeMap::new();
    for token in &tokens.list {
        let quotes = usize::from(token.kind == Kind::String);
        let span = Span::new(token.span.start + quotes, token.span.end - quotes);
        if token.kind != Kind::Punctuation && span.len() > 0 && out.is_worth(span) {
            occurrences.entry(span.of(out.text)).or_default().push(span);
        }
    }
    for (word, spans) in occurrences {
        let (front, back) = word.split_at(word.floor_char_boundary(word.len() / 2));
        for part in [front, back] {
            let mut edits = Edits::default();
            spans.iter().for_each(|span| edits.replace(*span, pieces![part.to_owned()]));
            out.offer(WORDS, edits);
        }
    }
}
