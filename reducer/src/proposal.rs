//! What passes hand to the search.

use crate::edit::{Edits, Piece, Span, lost_spans};
use crate::size::{Atoms, atom_starts};
use std::ops::Range;

/// Everything that the search asks of a language.
pub trait Passes {
    /// A rewrite of the whole text, such as dropping comments, that is tried once before the search.
    fn prepare(&mut self, text: &str) -> String {
        text.to_owned()
    }

    fn shrink(&mut self, out: &mut Proposals);

    /// Offers shorter names. This comes last, since it hides what the program meant.
    fn rename(&mut self, _out: &mut Proposals) {}

    /// Tidier layouts of the text, best first.
    fn layouts(&mut self, text: &str) -> Vec<String>;

    /// Whether a blind edit left something that is worth a test.
    fn is_well_formed(&mut self, _text: &str) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    /// The chance that a candidate is interesting if it loses nothing that the failure needs.
    /// It is only a start: the search corrects it for each name.
    pub prior: f64,
    /// May be accepted although it is no smaller, because it opens the way for other passes.
    pub is_detour: bool,
    /// Knows nothing of the syntax, so its candidates are parsed before they are tested.
    pub is_blind: bool,
    /// Repeats another pass with a twist that most failures have no use for, so it is dropped if it does not pay.
    pub is_fallback: bool,
}

impl Pass {
    pub const fn new(name: &'static str, prior: f64) -> Self {
        Self { name, prior, is_detour: false, is_blind: false, is_fallback: false }
    }

    pub const fn detour(self) -> Self {
        Self { is_detour: true, ..self }
    }

    pub const fn blind(self) -> Self {
        Self { is_blind: true, ..self }
    }

    pub const fn scaled(self, factor: f64) -> Self {
        Self { prior: self.prior * factor, ..self }
    }

    /// The same edit without the removal of what it leaves unused, which pays when the failure is in dead code.
    pub const fn keeping_dead_code(self) -> Self {
        Self { name: "keep dead code", is_fallback: true, ..self.scaled(0.25) }
    }
}

pub struct Candidate {
    pub pass: Pass,
    pub pieces: Vec<Piece>,
    /// The atoms of the current text that it drops.
    pub lost: Vec<Range<usize>>,
    pub atoms_saved: isize,
    pub bytes_saved: isize,
}

pub struct Proposals<'a> {
    pub text: &'a str,
    atoms: &'a Atoms,
    /// Edits of fewer bytes wait for a later round, which keeps the work on a large file linear.
    floor: usize,
    pub candidates: Vec<Candidate>,
}

impl<'a> Proposals<'a> {
    pub fn new(text: &'a str, atoms: &'a Atoms, floor: usize) -> Self {
        Self { text, atoms, floor, candidates: Vec::new() }
    }

    pub fn whole(&self) -> Span {
        Span::new(0, self.text.len())
    }

    pub fn is_worth(&self, span: Span) -> bool {
        span.len() >= self.floor
    }

    /// Whether edits of any size are wanted.
    pub fn wants_details(&self) -> bool {
        self.floor == 0
    }

    /// Whether the text is so short that long shots are affordable.
    pub fn is_endgame(&self) -> bool {
        self.wants_details() && self.atoms.count() <= 400
    }

    pub fn offer(&mut self, pass: Pass, mut edits: Edits) {
        self.offer_pieces(pass, edits.apply(self.whole()));
    }

    pub fn offer_pieces(&mut self, pass: Pass, pieces: Vec<Piece>) {
        let (mut atoms, mut bytes) = (0, 0);
        for piece in &pieces {
            let (more_atoms, more_bytes) = match piece {
                Piece::Copy(span) => (self.atoms.within(*span).len(), span.len()),
                Piece::Text(text) => (atom_starts(text).count(), text.len()),
            };
            atoms += more_atoms as isize;
            bytes += more_bytes as isize;
        }
        let atoms_saved = self.atoms.count() as isize - atoms;
        let bytes_saved = self.text.len() as isize - bytes;
        if (atoms_saved >= 0 || pass.is_detour) && (self.wants_details() || bytes_saved >= self.floor as isize / 4) {
            let lost = lost_spans(&pieces, self.text.len()).into_iter().map(|span| self.atoms.within(span));
            let lost = lost.filter(|atoms| !atoms.is_empty()).collect();
            self.candidates.push(Candidate { pass, pieces, lost, atoms_saved, bytes_saved });
        }
    }

    /// All of `items`, then its halves, their halves and so on, as far down as is worth a test.
    pub fn chunks<'i, T>(&self, items: &'i [T], span_of: impl Fn(&T) -> Span) -> Vec<&'i [T]> {
        let mut chunks = vec![items];
        let mut next = 0;
        let is_worth = |chunk: &[T]| {
            self.wants_details() || chunk.iter().map(|item| span_of(item).len()).sum::<usize>() >= self.floor
        };
        chunks.retain(|chunk| !chunk.is_empty() && is_worth(chunk));
        while let Some(&chunk) = chunks.get(next) {
            if chunk.len() > 1 {
                let (front, back) = chunk.split_at(chunk.len() / 2);
                chunks.extend([back, front].into_iter().filter(|half| is_worth(half)));
            }
            next += 1;
        }
        chunks
    }

    /// Offers to delete `spans` in chunks.
    pub fn offer_deletions(&mut self, pass: Pass, spans: &[Span]) {
        for chunk in self.chunks(spans, |span| *span) {
            self.offer(pass, Edits::deleting(chunk.iter().copied()));
        }
    }
}
