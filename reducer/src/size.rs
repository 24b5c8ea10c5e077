//! What "smaller" means, in every language: fewer atoms, where an atom is a word, a number or one other character.

use crate::edit::Span;
use std::ops::Range;

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The offset at which each atom starts.
pub fn atom_starts(text: &str) -> impl Iterator<Item = usize> {
    let (mut in_word, mut in_number) = (false, false);
    text.bytes().enumerate().filter_map(move |(offset, byte)| {
        if (in_word && is_word_byte(byte)) || (in_number && byte == b'.') {
            return None;
        }
        (in_word, in_number) = (is_word_byte(byte), byte.is_ascii_digit());
        (!byte.is_ascii_whitespace() && text.is_char_boundary(offset)).then_some(offset)
    })
}

/// Ordered so that every shrinking step is a strict descent, which is why the search ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub atoms: usize,
    visible_bytes: usize,
    /// Makes `0` smaller than `7`.
    byte_sum: u64,
    bytes: usize,
}

impl Size {
    pub fn of(text: &str) -> Self {
        let visible = || text.bytes().filter(|byte| !byte.is_ascii_whitespace());
        Self {
            atoms: atom_starts(text).count(),
            visible_bytes: visible().count(),
            byte_sum: visible().map(u64::from).sum(),
            bytes: text.len(),
        }
    }
}

/// Finds the atoms of any span in constant time.
pub struct Atoms {
    before_offset: Vec<u32>,
}

impl Atoms {
    pub fn of(text: &str) -> Self {
        let mut before_offset = Vec::with_capacity(text.len() + 1);
        let mut count = 0;
        for start in atom_starts(text) {
            before_offset.resize(start + 1, count);
            count += 1;
        }
        before_offset.resize(text.len() + 1, count);
        Self { before_offset }
    }

    pub fn count(&self) -> usize {
        self.before(self.before_offset.len() - 1)
    }

    pub fn before(&self, offset: usize) -> usize {
        self.before_offset[offset] as usize
    }

    pub fn within(&self, span: Span) -> Range<usize> {
        self.before(span.start)..self.before(span.end)
    }
}
