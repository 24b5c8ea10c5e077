//! Short names that the text does not use yet.

use crate::edit::{Edits, Span, pieces};
use crate::proposal::{Pass, Proposals};
use crate::size::is_word_byte;
use rustc_hash::FxHashSet;

const RENAME: Pass = Pass::new("shorten names", 0.9);

pub struct FreshNames<'t> {
    taken: FxHashSet<&'t str>,
}

impl<'t> FreshNames<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { taken: text.split(|character: char| !character.is_ascii() || !is_word_byte(character as u8)).collect() }
    }

    /// `a` to `z`, then `a1` and so on, which no language has as keywords.
    pub fn iter(&self) -> impl Iterator<Item = String> {
        let name = |index: usize| match (char::from(b'a' + (index % 26) as u8), index / 26) {
            (letter, 0) => letter.to_string(),
            (letter, round) => format!("{letter}{round}"),
        };
        (0..).map(name).filter(|name| !self.taken.contains(name.as_str()))
    }
}

/// Offers to rename `symbols`, each given as all its occurrences.
pub fn offer_short_names(mut symbols: Vec<Vec<Span>>, out: &mut Proposals) {
    symbols.retain(|occurrences| occurrences[0].len() > 2 && occurrences[0].of(out.text) != "main");
    let fresh = FreshNames::new(out.text);
    for chunk in out.chunks(&symbols, |occurrences| occurrences[0]) {
        let mut edits = Edits::default();
        for (occurrences, name) in chunk.iter().zip(fresh.iter()) {
            occurrences.iter().for_each(|span| edits.replace(*span, pieces![name.clone()]));
        }
        out.offer(RENAME, edits);
    }
}
