//! Files the other buckets of a defect in the report of one.

use super::buckets::{Buckets, Traits};
use super::kinship::rank;
use super::{Filing, State};
use diverge_triage::finding::Variant;
use diverge_triage::{Finding, Store, StoredFinding};

/// Saves a finding again with more variants, if it lacks any of them.
fn add(store: &Store, head: &Finding, variants: Vec<Variant>) -> anyhow::Result<()> {
    let Some(stored) = store.stored(head) else { return Ok(()) };
    let mut finding = stored.finding.clone();
    finding.add_variants(variants);
    if finding != stored.finding {
        store.save(&finding, &stored.contents()?)?;
    }
    Ok(())
}

/// Makes a stored finding, and its own variants, variants of `head`. Its hits and its mark go there too.
fn fold(store: &Store, tail: &StoredFinding, head: &Finding) -> anyhow::Result<()> {
    let Finding { bucket, kind, stage, pass, message, features, mut variants, .. } = tail.finding.clone();
    let program = tail.contents()?.minimized.map(|file| String::from_utf8_lossy(&file.bytes).into());
    variants.push(Variant { bucket, kind, stage, pass, message, features, program: program.unwrap_or_default() });
    add(store, head, variants)?;
    Ok(store.pass_to(tail, head)?)
}

impl Filing<'_> {
    /// Joins a bucket that was just saved with another of its defect. Returns whether there is one.
    pub(super) fn unite(&self, state: &mut State, id: &str) -> anyhow::Result<bool> {
        let Some(own) = state.buckets.get(id).map(|bucket| bucket.finding.clone()) else { return Ok(false) };
        let Some(other) = state.buckets.kin_of(&own) else { return Ok(false) };
        let (may_yield, other) = (other.is_own, other.finding.clone());
        let (head, tail) = match state.buckets.head_of(id) == id && rank(&own) < rank(&other) {
            true if may_yield => (own, other),
            // A worse failure than the one that is known is news.
            true if own.kind < other.kind => return Ok(false),
            _ => (other, own),
        };
        self.make_variant(state, &tail, &head.bucket).map(|()| true)
    }

    /// Files a finding in the report that stands for the bucket `kin`.
    pub(super) fn make_variant(&self, state: &mut State, tail: &Finding, kin: &str) -> anyhow::Result<()> {
        let id = state.buckets.head_of(kin).to_owned();
        // A known finding comes into the output folder with its first hit.
        self.count(state, &id, 0)?;
        if let Some((stored, head)) = self.store.stored(tail).zip(state.buckets.get(&id)) {
            fold(&self.store, &stored, &head.finding)?;
        }
        state.buckets.subordinate(&tail.bucket, &id);
        Ok(())
    }
}

/// Joins what several runs found as one campaign would have. `sources` are all that went into the store.
pub fn join_findings(store: &Store, sources: &[StoredFinding]) -> anyhow::Result<()> {
    let merged = store.load()?;
    let total = merged.ledgers.total();
    // Whichever finding now stands for a source takes its variants.
    for StoredFinding { finding, .. } in sources.iter().filter(|stored| !stored.finding.variants.is_empty()) {
        let mut line = [finding.bucket.as_str()].into_iter().chain(total.successors(&finding.bucket));
        if let Some(head) = line.find_map(|bucket| merged.get(bucket)) {
            add(store, &head.finding, finding.variants.clone())?;
        }
    }
    let (mut findings, mut buckets) = (store.load()?.findings, Buckets::default());
    findings.sort_by_key(|stored| (rank(&stored.finding), stored.finding.repro_bytes));
    for stored in &findings {
        let finding = &stored.finding;
        // A wrong result is named after the features of its first minimized case, so runs can give it several names.
        let home = Traits::of(finding).and_then(|traits| buckets.home_of(traits));
        if let Some(home) = home.filter(|home| buckets.head_of(home) == home) {
            buckets.get(&home).map_or(Ok(()), |home| add(store, &home.finding, finding.variants.clone()))?;
            store.retire(finding, Some(&home));
            continue;
        }
        let head = buckets.kin_of(finding).map(|head| head.finding.clone());
        buckets.learn(finding);
        if let Some(head) = head {
            fold(store, stored, &head)?;
            buckets.subordinate(&finding.bucket, &head.bucket);
        }
    }
    Ok(store.clear_retired()?)
}
