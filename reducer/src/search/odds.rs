//! What the tests so far say about the next one.
//!
//! A candidate is interesting when it is valid and loses nothing that the failure needs. Validity is learned for
//! each pass. Need is learned for each atom, as a hazard: a set of atoms with total hazard `h` can go with
//! probability `exp(-h)`. Ranking by expected gain then bisects lists, and leaves the failure's core for last.

use crate::edit::{Piece, Span};
use crate::proposal::Candidate;
use crate::size::{Atoms, atom_starts};
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

/// The least total hazard of a text: the failure needs something.
const LEAST_HAZARD: f64 = 2.0;
/// How many successes a pass's prior is worth.
const PRIOR_WEIGHT: f64 = 1.5;
/// Below 1, since a failed large edit teaches less than a failed small one.
const GAIN_EXPONENT: f64 = 0.8;
/// What a step that does not shrink the text is worth, in atoms.
const DETOUR_GAIN: f64 = 0.5;
/// An edit that failed is tried again, after nearly everything else, since its context has changed by then.
const RETRY_PENALTY: f64 = 4.0;
/// Each failure halves an edit's chance, and it is given up below this.
const LEAST_RETRY_CHANCE: f64 = 0.06;
/// The tests that a fallback pass gets for each success, and to begin with.
const FALLBACK_TRIES: f64 = 20.0;
/// The hazard that a failure adds to the lost atoms, if they are surely to blame.
const BLAME: f64 = 1.0;
/// Each success may have removed the reason why other atoms were needed.
const DECAY: f64 = 0.97;

#[derive(Clone, Copy, Default)]
struct Record {
    tried: f64,
    predicted: f64,
    succeeded: f64,
}

#[derive(Clone, Default)]
pub struct Odds {
    /// An atom keeps its identity while edits move it around.
    identities: Vec<u32>,
    next_identity: u32,
    /// `hazard_before[i]` is the total hazard of the first `i` atoms.
    hazard_before: Vec<f64>,
    passes: FxHashMap<&'static str, Record>,
    /// How often the same edit has failed, on this text or an earlier one.
    failures: FxHashMap<u64, u8>,
}

impl Odds {
    pub fn new(atoms: usize) -> Self {
        let mut odds = Self { identities: (0..atoms as u32).collect(), next_identity: atoms as u32, ..Self::default() };
        odds.set_hazards(vec![0.0; atoms]);
        odds
    }

    fn set_hazards(&mut self, hazards: Vec<f64>) {
        let least = LEAST_HAZARD / hazards.len().max(1) as f64;
        let mut total = 0.0;
        self.hazard_before.clear();
        self.hazard_before.push(total);
        self.hazard_before.extend(hazards.into_iter().map(|hazard| {
            total += hazard.max(least);
            total
        }));
    }

    fn hazard_of_atom(&self, atom: usize) -> f64 {
        self.hazard_before[atom + 1] - self.hazard_before[atom]
    }

    fn hazard(&self, candidate: &Candidate) -> f64 {
        candidate.lost.iter().map(|atoms| self.hazard_before[atoms.end] - self.hazard_before[atoms.start]).sum()
    }

    fn validity(&self, candidate: &Candidate) -> f64 {
        let record = self.passes.get(candidate.pass.name).copied().unwrap_or_default();
        let weight = PRIOR_WEIGHT;
        (candidate.pass.prior * (weight + record.succeeded) / (weight + record.predicted)).min(0.95)
    }

    /// Recognizes an edit again after other parts of the text have changed.
    pub fn fingerprint(&self, candidate: &Candidate) -> u64 {
        let mut hasher = FxHasher::default();
        for atoms in &candidate.lost {
            (self.identities[atoms.start], self.identities[atoms.end - 1], atoms.len()).hash(&mut hasher);
        }
        candidate.pieces.len().hash(&mut hasher);
        for piece in &candidate.pieces {
            if let Piece::Text(text) = piece {
                text.hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// The logarithm of the expected gain, or `None` for an edit that has had its chances.
    /// It only falls until the next success, so a queue can keep stale scores as upper bounds.
    pub fn score(&self, candidate: &Candidate, fingerprint: u64) -> Option<f64> {
        let failures = f64::from(self.failures.get(&fingerprint).copied().unwrap_or(0));
        let is_spent = |record: &Record| record.tried >= FALLBACK_TRIES * (1.0 + record.succeeded);
        if candidate.pass.is_fallback && self.passes.get(candidate.pass.name).is_some_and(is_spent) {
            return None;
        }
        let gain = match candidate.atoms_saved {
            1.. => (candidate.atoms_saved as f64).powf(GAIN_EXPONENT),
            0 if !candidate.pass.is_detour => 0.1 + 0.002 * candidate.bytes_saved.max(0) as f64,
            growth => DETOUR_GAIN / (1.0 - growth as f64 / 8.0),
        };
        let score = (gain * self.validity(candidate)).ln() - self.hazard(candidate) - RETRY_PENALTY * failures;
        (failures == 0.0 || self.validity(candidate) / failures.exp2() >= LEAST_RETRY_CHANCE).then_some(score)
    }

    fn record(&mut self, candidate: &Candidate, succeeded: bool) {
        let predicted = candidate.pass.prior * (-self.hazard(candidate)).exp();
        let record = self.passes.entry(candidate.pass.name).or_default();
        record.tried += 1.0;
        record.predicted += predicted;
        record.succeeded += f64::from(succeeded);
    }

    /// Notes an edit that did not even parse, which says nothing about the atoms.
    pub fn learn_malformed(&mut self, fingerprint: u64) {
        *self.failures.entry(fingerprint).or_default() += 1;
    }

    pub fn learn_failure(&mut self, candidate: &Candidate, fingerprint: u64) {
        let hazard = self.hazard(candidate);
        let harmless = (-hazard).exp();
        let lost_something_needed = (1.0 - harmless) / (1.0 - self.validity(candidate) * harmless);
        self.record(candidate, false);
        self.learn_malformed(fingerprint);
        if hazard > 0.0 {
            let factor = 1.0 + BLAME * lost_something_needed * self.validity(candidate).sqrt() / hazard;
            let mut hazards: Vec<f64> = (0..self.identities.len()).map(|atom| self.hazard_of_atom(atom)).collect();
            candidate.lost.iter().cloned().flatten().for_each(|atom| hazards[atom] *= factor);
            self.set_hazards(hazards);
        }
    }

    /// Carries what is known over to `text`, in which each of `copies` gives a span of the old text its new offset.
    pub fn learn_success(&mut self, candidate: &Candidate, old: &Atoms, text: &str, copies: &[(usize, Span)]) {
        self.record(candidate, true);
        let mut copies = copies.iter().peekable();
        let (mut identities, mut hazards) = (Vec::new(), Vec::new());
        for start in atom_starts(text) {
            while copies.next_if(|(offset, span)| offset + span.len() <= start).is_some() {}
            let copy = copies.peek().filter(|(offset, _)| *offset <= start);
            let atom = copy.map(|(offset, span)| old.before(span.start + start - offset));
            match atom.filter(|&atom| atom < self.identities.len()) {
                Some(atom) => {
                    identities.push(self.identities[atom]);
                    hazards.push(self.hazard_of_atom(atom) * DECAY);
                }
                None => {
                    identities.push(self.next_identity);
                    hazards.push(0.0);
                    self.next_identity = self.next_identity.wrapping_add(1);
                }
            }
        }
        self.identities = identities;
        self.set_hazards(hazards);
    }
}
