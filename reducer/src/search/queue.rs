//! The candidates for one text, best expected gain first.

use super::odds::Odds;
use crate::proposal::Candidate;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub struct Queue<'c> {
    candidates: &'c [Candidate],
    fingerprints: Vec<u64>,
    /// Scores may be stale, but are never too low. Ties go to the earlier candidate.
    heap: BinaryHeap<(i64, Reverse<usize>)>,
}

impl<'c> Queue<'c> {
    pub fn new(candidates: &'c [Candidate], odds: &Odds) -> Self {
        let fingerprints = candidates.iter().map(|candidate| odds.fingerprint(candidate)).collect();
        let mut queue = Self { candidates, fingerprints, heap: BinaryHeap::new() };
        queue.heap = (0..candidates.len()).filter_map(|index| queue.entry(index, odds)).collect();
        queue
    }

    fn entry(&self, index: usize, odds: &Odds) -> Option<(i64, Reverse<usize>)> {
        let score = odds.score(&self.candidates[index], self.fingerprints[index])?;
        Some(((score * 1024.0) as i64, Reverse(index)))
    }

    /// The best candidate and its fingerprint.
    pub fn pop(&mut self, odds: &Odds) -> Option<(&'c Candidate, u64)> {
        loop {
            let (_, Reverse(index)) = self.heap.pop()?;
            let Some(entry) = self.entry(index, odds) else { continue };
            if self.heap.peek().is_none_or(|next| *next < entry) {
                return Some((&self.candidates[index], self.fingerprints[index]));
            }
            self.heap.push(entry);
        }
    }
}
