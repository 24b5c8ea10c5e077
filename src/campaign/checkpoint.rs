//! How far a run has come, kept in its ledger so that the same command can go on after it was killed.

use super::Tally;
use diverge_triage::Store;
use diverge_triage::store::{Ledger, Ledgers};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

/// How often a run writes its ledger. That is the most work that a kill undoes.
pub(super) const INTERVAL: Duration = Duration::from_secs(1);
/// A ledger that has not changed for this long has no living writer. Shared file systems have no locks to tell.
const SILENCE: Duration = Duration::from_secs(4);
/// One that is older than this by its writer's clock need not be watched, even if that clock is off.
const LONG_AGO: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(200);

/// Which of a shard's programs are done.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The programs that have been started.
    pub taken: u64,
    /// Those of them that are not finished, each with the first lane that it has not been through.
    unfinished: BTreeMap<u64, usize>,
    /// The unfinished ones that no thread has.
    #[serde(skip)]
    abandoned: Vec<u64>,
}

impl Cursor {
    /// The next program below `end`, and the lane to start at.
    pub fn take(&mut self, end: u64) -> Option<(u64, usize)> {
        let nth = self.abandoned.pop().or(Some(self.taken).filter(|&nth| nth < end))?;
        self.taken = self.taken.max(nth.saturating_add(1));
        Some((nth, *self.unfinished.entry(nth).or_default()))
    }

    pub fn pass_lane(&mut self, nth: u64, lane: usize) {
        self.unfinished.insert(nth, lane + 1);
    }

    pub fn finish(&mut self, nth: u64) {
        self.unfinished.remove(&nth);
    }

    pub fn finished(&self) -> u64 {
        self.taken.saturating_sub(self.unfinished.len() as u64)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Phase {
    /// Or killed.
    #[default]
    Running,
    Stopped,
    Finished,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// A hash of the options that decide what runs.
    pub command: String,
    pub phase: Phase,
    pub seed: u64,
    pub cursor: Cursor,
    /// One for each lane.
    pub tallies: Vec<Tally>,
    /// Seconds since 1970.
    pub written_at: u64,
}

pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// The latest ledger of each run of a command that has not finished.
fn unfinished(ledgers: &Ledgers, command: &str) -> Vec<(Ledger, Checkpoint)> {
    let mut latest = BTreeMap::<&str, &Ledger>::new();
    for (_, ledger) in ledgers.iter().filter(|(_, ledger)| ledger.checkpoint["command"] == command) {
        let known = latest.entry(&ledger.run).or_insert(ledger);
        *known = std::cmp::max_by_key(*known, ledger, |ledger| ledger.revision);
    }
    let read = |ledger: &Ledger| Some((ledger.clone(), Checkpoint::deserialize(&ledger.checkpoint).ok()?));
    latest.into_values().filter_map(read).filter(|(_, checkpoint)| checkpoint.phase != Phase::Finished).collect()
}

/// A run of this command that was stopped or killed, if there is one.
pub(super) fn abandoned(store: &Store, command: &str) -> anyhow::Result<Option<(Ledger, Checkpoint)>> {
    let (started, mut runs) = (Instant::now(), unfinished(&store.ledgers()?, command));
    while !runs.is_empty() {
        let is_dead = |(_, checkpoint): &(Ledger, Checkpoint)| {
            checkpoint.phase == Phase::Stopped
                || now().saturating_sub(checkpoint.written_at) > LONG_AGO.as_secs()
                || started.elapsed() > SILENCE
        };
        if let Some(index) = runs.iter().position(is_dead) {
            let (ledger, mut checkpoint) = runs.swap_remove(index);
            checkpoint.cursor.abandoned = checkpoint.cursor.unfinished.keys().rev().copied().collect();
            return Ok(Some((ledger, checkpoint)));
        }
        std::thread::sleep(POLL);
        let later = unfinished(&store.ledgers()?, command);
        runs.retain(|(ledger, _)| later.iter().any(|(unchanged, _)| unchanged == ledger));
    }
    Ok(None)
}
