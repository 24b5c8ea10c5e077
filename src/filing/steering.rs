//! How often the generator avoids each known way to a bug.
//!
//! A hit narrows a way's gap by a fixed factor and each program widens it a little. The two balance where the way is
//! hit at a chosen rate, however common it would be unsteered, and a way that is seldom hit is soon not avoided at all.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The share of a pipeline's programs that may go to known bugs, in all and for any one way.
const HITS_OF_ALL_WAYS: f64 = 0.03;
const HITS_OF_ONE_WAY: f64 = 0.01;
const NARROWING: f64 = 4.0;
/// Lets a way that the generator could not avoid for a while recover.
const NARROWEST_GAP: f64 = 1e-3;

/// The features of one minimized case of a bucket.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Way {
    pub kind: String,
    pub features: Arc<[String]>,
    /// The share of programs that may hold the combination.
    #[serde(skip)]
    gap: f64,
    #[serde(skip)]
    draws: u64,
    #[serde(skip)]
    avoidances: u64,
}

impl Way {
    /// `recent_hits` are those among the last hundred programs or so.
    pub fn new(kind: &str, features: Arc<[String]>, recent_hits: f64) -> Way {
        Way { kind: kind.into(), features, gap: 0.5 / (1.0 + recent_hits), draws: 0, avoidances: 0 }
    }

    pub fn note_hit(&mut self) {
        self.gap = NARROWEST_GAP.max(self.gap / NARROWING);
    }

    /// Whether the next program is to avoid it, on a pipeline that has so many ways.
    pub fn draw(&mut self, ways: usize, random: &mut fastrand::Rng) -> bool {
        let wanted_hits = HITS_OF_ONE_WAY.min(HITS_OF_ALL_WAYS / ways as f64);
        self.gap = (self.gap * (1.0 + wanted_hits * NARROWING.ln())).min(1.0);
        let is_avoided = random.f64() >= self.gap;
        self.draws += 1;
        self.avoidances += u64::from(is_avoided);
        is_avoided
    }

    /// The share of programs that were to avoid it, if any were.
    pub fn percent_avoided(&self) -> Option<u64> {
        (self.avoidances > 0).then(|| (100 * self.avoidances).div_ceil(self.draws))
    }
}

#[cfg(test)]
mod tests {
    use super::Way;

    /// The share of programs that hit any way, and the ways afterwards.
    fn simulate(natural_rates: &[f64], programs: u32) -> (f64, Vec<Way>) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut ways = vec![Way::new("shader", [].into(), 0.0); natural_rates.len()];
        let mut hits = 0;
        for _ in 0..programs {
            let mut is_hit = |way: &mut Way, rate| !way.draw(natural_rates.len(), &mut random) && random.f64() < rate;
            let drawn: Vec<bool> = ways.iter_mut().zip(natural_rates).map(|(way, &rate)| is_hit(way, rate)).collect();
            if let Some(first) = drawn.iter().position(|&is_hit| is_hit) {
                ways[first].note_hit();
                hits += 1;
            }
        }
        (f64::from(hits) / f64::from(programs), ways)
    }

    #[test]
    fn thirty_common_bugs_take_under_a_tenth_of_the_programs() {
        let (share, _) = simulate(&[0.3; 30], 3000);
        assert!((0.02..0.1).contains(&share), "{share}");
    }

    #[test]
    fn a_rare_bug_is_hardly_avoided() {
        let (_, ways) = simulate(&[0.5, 0.0005], 20_000);
        assert!(ways[0].percent_avoided() > Some(90) && ways[1].percent_avoided() < Some(15));
    }
}
