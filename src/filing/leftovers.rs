//! Work that outlives a process: what it keeps on disk as it goes, and takes up from earlier runs.

use super::{Filing, Job, State};
use crate::oracle::Lab;
use crate::suspect::Suspect;
use diverge_triage::store::{self, Loaded, PENDING_FOLDER};
use diverge_triage::{Contents, Finding, StoredFinding, bucket_id, printable};
use std::path::PathBuf;

/// The key of `Finding::oracle` that says which shard is to finish the work on it.
const SHARD: &str = "shard";

/// What stands for a job on disk until it has its bucket.
pub(super) enum Earlier {
    /// A folder in `pending/`.
    Pending(PathBuf),
    /// A finding in the output folder that an earlier run could not sort.
    Unsorted(StoredFinding),
    /// A finding or pending failure in a folder of known findings, which is only read.
    Known(Finding),
}

impl Job {
    pub(super) fn follows_a_known_finding(&self) -> bool {
        matches!(&self.earlier, Some(Earlier::Known(finding)) if finding.minimized)
    }
}

impl Filing<'_> {
    pub(super) fn record(&self, suspect: &Suspect, bucket: String, lab: &Lab) -> (Finding, Contents) {
        let (mut finding, contents) = suspect.record(bucket, lab);
        if !finding.minimized {
            finding.oracle.insert(SHARD.into(), self.shard.to_string());
        }
        (finding, contents)
    }

    /// Saves a suspect in a folder beside the findings, under a name of its own.
    pub(super) fn set_aside(&self, annex: &str, suspect: &Suspect, lab: &Lab) -> anyhow::Result<PathBuf> {
        let name = bucket_id(&suspect.failure.stage, suspect.failure.kind, &suspect.original.text());
        let (finding, contents) = self.record(suspect, name, lab);
        Ok(self.store.annex(annex)?.save(&finding, &contents)?)
    }

    /// Makes a job that has no bucket yet survive `kill -9`.
    pub(super) fn keep_pending(&self, job: &mut Job, lab: &Lab) -> anyhow::Result<()> {
        job.earlier = Some(Earlier::Pending(self.set_aside(PENDING_FOLDER, &job.suspect, lab)?));
        Ok(())
    }

    /// Clears away what stood for a job that has found its bucket, or has come to nothing.
    pub(super) fn close(&self, job: &mut Job, home: Option<&str>) -> anyhow::Result<()> {
        if let Some(id) = &job.bucket {
            self.state().buckets.get(id).into_iter().for_each(|bucket| bucket.is_in_hand = false);
        }
        match job.earlier.take() {
            Some(Earlier::Pending(folder)) => self.store.remove(&folder)?,
            Some(Earlier::Known(finding)) if home != Some(&finding.bucket) => self.store.retire(&finding, home),
            Some(Earlier::Unsorted(stored)) if home != Some(&stored.finding.bucket) => {
                self.state().buckets.remove(&stored.finding.bucket);
                self.store.retire(&stored.finding, home);
                self.store.remove(&stored.folder)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The stored case of a finding that this process would run anyway.
    pub(super) fn restore(&self, stored: &StoredFinding) -> Option<anyhow::Result<Suspect>> {
        let is_ours =
            self.pipelines.contains(&stored.finding.pipeline) && Suspect::family_of(&stored.finding).is_some();
        is_ours.then(|| Suspect::restore(stored, self.catalog))
    }

    /// A job for work that is left, unless it falls to another shard.
    pub(super) fn unfinished(&self, stored: &StoredFinding, state: &mut State) -> Option<Job> {
        let owner = stored.finding.oracle.get(SHARD).and_then(|shard| shard.parse().ok());
        if stored.finding.minimized || owner.is_some_and(|owner| self.shard.is_sibling_of(owner)) {
            return None;
        }
        let problem = |error| format!("cannot go on with {}: {error:#}", stored.folder.display());
        let suspect = self.restore(stored)?.map_err(|error| state.news.push(printable(&problem(error)))).ok()?;
        // The compiler may have changed since.
        let mut job = Job::resumed(Suspect { is_confirmed: false, ..suspect });
        if let Some(bucket) = state.buckets.get(&stored.finding.bucket).filter(|_| !job.suspect.failure.needs_sorting())
        {
            job.bucket = Some(bucket.id.clone());
            if std::mem::replace(&mut bucket.is_in_hand, true) {
                return None;
            }
        }
        Some(job)
    }

    pub(super) fn pending_in(loaded: &Loaded) -> anyhow::Result<Vec<StoredFinding>> {
        Ok(store::load_all(&loaded.pending_folders())?.findings)
    }

    /// Learns the buckets in the output folder, and takes up the work that earlier runs left there.
    pub(super) fn resume(&self) -> anyhow::Result<()> {
        let loaded = self.store.load()?;
        let state = &mut *self.state();
        state.news.extend(loaded.skipped.iter().map(|error| format!("skipped: {error}")));
        loaded.findings.iter().for_each(|stored| _ = state.buckets.learn(&stored.finding));
        for stored in &loaded.findings {
            let Some(mut job) = self.unfinished(stored, state) else { continue };
            job.earlier = job.bucket.is_none().then(|| Earlier::Unsorted(stored.clone()));
            state.queue.push(job);
        }
        for stored in Self::pending_in(&loaded)? {
            let Some(mut job) = self.unfinished(&stored, state) else { continue };
            (job.earlier, job.hits) = (Some(Earlier::Pending(stored.folder)), 1);
            state.queue.push(job);
        }
        Ok(())
    }

    /// Keeps the work that is left for the next run, and returns how much of it is not among the findings.
    pub fn suspend(&self, lab: &Lab) -> anyhow::Result<usize> {
        let (mut queue, mut pending) = (std::mem::take(&mut self.state().queue), 0);
        queue.sort_by_key(|job| std::cmp::Reverse(job.slices));
        for mut job in queue.into_iter().filter(|job| matches!(job.earlier, Some(Earlier::Pending(_)))) {
            // With no bucket of its kind, a confirmed failure is news even though it is not sorted.
            if job.suspect.is_confirmed && self.state().buckets.like(&job.suspect.failure).next().is_none() {
                self.file(&mut job, lab)?;
                continue;
            }
            if job.slices > 0 {
                self.keep_pending(&mut job, lab)?;
            }
            pending += 1;
        }
        Ok(pending)
    }
}
