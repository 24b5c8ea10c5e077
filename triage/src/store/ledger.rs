//! What one process did in an output folder, in a file that only it writes.

use crate::Finding;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A retirement names a successor, which may have one in turn. Strangers' ledgers may make a circle of them.
const MAX_SUCCESSIONS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// Processes that went on from one another, or that ran the very same programs, share this name.
    /// Each has its run's totals, so only the largest count.
    pub run: String,
    /// Grows with each write, over all of a run's processes.
    pub revision: u64,
    pub programs: u64,
    pub runs: u64,
    pub seconds: f64,
    /// Hits by bucket.
    pub hits: BTreeMap<String, u64>,
    pub retired: BTreeSet<Retirement>,
    /// Whatever the writer needs to go on after it was killed.
    pub checkpoint: serde_json::Value,
}

/// Says that the findings of a bucket, up to some time, are out of date. A later one stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Retirement {
    pub bucket: String,
    /// The [`Finding::saved_at`] of the last one that it applies to.
    pub saved_at: u64,
    /// The bucket under which the bug goes on. With none, it is fixed.
    pub successor: Option<String>,
}

/// The ledgers of any number of folders, by their files' names.
#[derive(Clone, Debug, Default)]
pub struct Ledgers(BTreeMap<String, Ledger>);

impl Ledgers {
    /// Of two copies of one file, the later one stays. Returns whether that is this one.
    pub(super) fn insert(&mut self, name: &str, ledger: Ledger) -> bool {
        let is_later = self.0.get(name).is_none_or(|known| known.revision < ledger.revision);
        if is_later {
            self.0.insert(name.to_owned(), ledger);
        }
        is_later
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Ledger)> {
        self.0.iter().map(|(name, ledger)| (name.as_str(), ledger))
    }

    /// The sums over all runs, each counted once.
    pub fn total(&self) -> Ledger {
        let mut runs = BTreeMap::<&str, Ledger>::new();
        for ledger in self.0.values() {
            runs.entry(&ledger.run).or_default().combine(ledger, u64::max, f64::max);
        }
        let mut total = Ledger::default();
        runs.values().for_each(|run| total.combine(run, u64::saturating_add, |a, b| a + b));
        total
    }
}

impl Ledger {
    fn combine(&mut self, other: &Ledger, counts: fn(u64, u64) -> u64, times: fn(f64, f64) -> f64) {
        self.programs = counts(self.programs, other.programs);
        self.runs = counts(self.runs, other.runs);
        self.seconds = times(self.seconds, other.seconds);
        for (bucket, &hits) in &other.hits {
            let own = self.hits.entry(bucket.clone()).or_default();
            *own = counts(*own, hits);
        }
        self.retired.extend(other.retired.iter().cloned());
    }

    fn latest_retirement(&self, bucket: &str) -> Option<&Retirement> {
        let first = Retirement { bucket: bucket.to_owned(), saved_at: 0, successor: None };
        self.retired.range(first..).take_while(|retirement| retirement.bucket == bucket).last()
    }

    pub fn retirement_of(&self, finding: &Finding) -> Option<&Retirement> {
        self.latest_retirement(&finding.bucket).filter(|retirement| finding.saved_at <= retirement.saved_at)
    }

    /// The buckets under which a bucket's bug went on, in order.
    pub fn successors<'a>(&'a self, bucket: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let next = |bucket: &str| self.latest_retirement(bucket)?.successor.as_deref();
        std::iter::successors(next(bucket), move |bucket| next(bucket)).take(MAX_SUCCESSIONS)
    }
}
