//! From a hit to a finding: counting it if its bug is known, and otherwise confirming, minimizing and saving it.

use super::Campaign;
use super::buckets::is_subset;
use crate::oracle::Lab;
use crate::suspect::{Setback, Suspect};
use anyhow::Context;
use diverge_triage::{Kind, Store, StoredFinding, bucket_id, printable, store};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Failures that are not confirmed or sorted yet wait here, in the form of findings.
const PENDING_FOLDER: &str = "pending";
/// Failures that an independent judge blames on diverge go here.
const DISPUTED_FOLDER: &str = "disputed";
const MOST_DISPUTES: usize = 20;
/// Past this, a stage's failures most likely differ only in noise that its signatures do not mask.
const MOST_BUCKETS_OF_A_STAGE: usize = 100;
const MOST_WAITING_OF_A_STAGE: usize = 6;
/// More cases of a known bucket are minimized, up to this many, when they show another way to it.
const MOST_INVESTIGATIONS: u32 = 4;
/// The time that a reduction gets before others have their turn. It doubles each time.
const FIRST_SLICE: Duration = Duration::from_secs(3);
/// With a count in place of a time, a reduction is given up after this many slices.
const MOST_SLICES: u32 = 5;
/// Investigations may run this far ahead of fuzzing, so that a short campaign still minimizes something.
const HEAD_START: Duration = Duration::from_secs(1);

pub(super) struct Job {
    suspect: Suspect,
    /// The lane that found it, unless an earlier run did.
    lane: Option<usize>,
    first_seen: Duration,
    slices: u32,
    /// Whether its hit has been counted in a bucket.
    is_counted: bool,
    /// A folder that holds it only until it is sorted.
    provisional: Option<StoredFinding>,
}

fn remove(folder: &Path) -> anyhow::Result<()> {
    match std::fs::remove_dir_all(folder) {
        // Another campaign on the same folder may have got there first.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {folder:?}")),
    }
}

impl Campaign<'_> {
    pub(super) fn take_hit(
        &self,
        suspect: Suspect,
        features: &[String],
        lane: usize,
        lab: &mut Lab,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        let known = if suspect.failure.needs_sorting() {
            self.recognize(&suspect, features, lab)
        } else {
            Some(suspect.bucket())
        };
        let mut state = self.state();
        state.investigating += started.elapsed();
        let waiting =
            state.queue.iter().filter(|job| !job.is_counted && job.suspect.failure.stage == suspect.failure.stage);
        let alike = waiting.clone().filter(|job| job.suspect.failure.matches(&suspect.failure)).count();
        let is_full =
            state.buckets.of_stage(&suspect.failure.stage).count() + waiting.count() >= MOST_BUCKETS_OF_A_STAGE;
        let bucket = known.as_ref().and_then(|id| state.buckets.get(id));
        let is_counted = bucket.is_some();
        let is_worth_a_look = match bucket {
            Some(bucket) => {
                let shows_another_way = !bucket.press(suspect.original.family().name(), features)
                    && bucket.ways().next().is_some()
                    && bucket.investigations < MOST_INVESTIGATIONS;
                bucket.investigations += u32::from(shows_another_way);
                shows_another_way
            }
            None => !is_full && alike < if suspect.failure.needs_sorting() { MOST_WAITING_OF_A_STAGE } else { 1 },
        };
        if is_worth_a_look {
            state.queue.push(Job {
                suspect,
                lane: Some(lane),
                first_seen: self.started.elapsed(),
                slices: 0,
                is_counted,
                provisional: None,
            });
        }
        drop(state);
        known.filter(|_| is_counted).map_or(Ok(()), |id| self.count(&id, 1))
    }

    /// The known bucket of a wrong result or a hang, if taking that bucket's pass and features out cures it.
    fn recognize(&self, suspect: &Suspect, features: &[String], lab: &mut Lab) -> Option<String> {
        let state = self.state();
        // Taking plumbing out stops a program from showing anything, so it says little about any one bug.
        let core = |way: &[String]| suspect.case.family().cores(way).pop().unwrap_or_default();
        let ways = state
            .buckets
            .like(&suspect.failure)
            .flat_map(|bucket| bucket.ways().map(|way| (bucket.id.clone(), bucket.pass.clone(), core(way))));
        let mut candidates: Vec<_> = ways.filter(|(.., needed)| is_subset(needed, features)).collect();
        candidates.dedup();
        drop(state);
        // The most specific explanation goes first.
        candidates.sort_by_key(|(.., needed)| std::cmp::Reverse(needed.len()));
        candidates
            .into_iter()
            .find(|(_, pass, needed)| suspect.is_cured_without(pass.as_deref(), needed, lab))
            .map(|(id, ..)| id)
    }

    /// New failures are confirmed at once. Reduction gets at most half of the time.
    pub(super) fn next_job(&self) -> Option<Job> {
        let mut state = self.state();
        let may_reduce = self.deadline().is_none() || state.investigating < state.schedule.fuzzing_time() + HEAD_START;
        let is_urgent =
            |job: &Job| !job.is_counted && !job.suspect.is_confirmed && !job.suspect.failure.needs_sorting();
        let is_due =
            |job: &Job| is_urgent(job) || (may_reduce && (self.deadline().is_some() || job.slices < MOST_SLICES));
        let order = |job: &Job| {
            (
                !is_urgent(job),
                job.slices,
                job.is_counted && !job.suspect.is_confirmed,
                job.suspect.failure.kind != Kind::WrongResult,
            )
        };
        let index = (0..state.queue.len())
            .filter(|&index| is_due(&state.queue[index]))
            .min_by_key(|&index| order(&state.queue[index]))?;
        Some(state.queue.remove(index))
    }

    pub(super) fn investigate(&self, mut job: Job, lab: &mut Lab) -> anyhow::Result<()> {
        let started = Instant::now();
        let is_new_signature = !job.is_counted && !job.suspect.failure.needs_sorting();
        // Second opinions can wait where the failure will be reported only once it is minimized.
        let has_sibling = self.state().buckets.like(&job.suspect.failure).any(|bucket| bucket.ways().next().is_some());
        let mut result = match job.suspect.is_confirmed {
            true => Ok(()),
            false if has_sibling && job.suspect.failure.needs_sorting() => job.suspect.reproduce(lab),
            false => job.suspect.confirm(lab),
        }
        .map(|()| false);
        if result.is_ok() && !is_new_signature {
            let is_known = |suspect: &Suspect| self.state().buckets.covering(suspect).is_some();
            result = job.suspect.minimize_unless(lab, started + FIRST_SLICE * (1 << job.slices.min(8)), is_known);
            job.slices += 1;
        }
        self.state().investigating += started.elapsed();
        match &result {
            Err(Setback::Vanished) => return self.discard(job.provisional),
            Ok(true) => {
                let home = self.state().buckets.home_of(&job.suspect).filter(|_| !job.is_counted);
                home.into_iter().try_for_each(|id| self.count(&id, 1))?;
                return self.discard(job.provisional);
            }
            Err(Setback::Disputed(reason)) => {
                return self.dispute(&job.suspect, reason, lab).and(self.discard(job.provisional));
            }
            _ if job.suspect.is_confirmed && (job.suspect.is_minimized || !job.suspect.failure.needs_sorting()) => {
                self.file(&mut job, lab)?
            }
            _ => {}
        }
        if !job.suspect.is_minimized {
            self.state().queue.push(job);
        }
        Ok(())
    }

    fn file(&self, job: &mut Job, lab: &Lab) -> anyhow::Result<()> {
        let (mut finding, contents) = job.suspect.record(String::new(), lab);
        // Choosing the bucket and noting it happen together, or two threads could each open one for the same bug.
        let mut state = self.state();
        finding.bucket = state
            .buckets
            .home_of(&job.suspect)
            .filter(|_| job.suspect.is_minimized)
            .unwrap_or_else(|| job.suspect.bucket());
        finding.first_seen_seconds = state.buckets.first_seen(&finding.bucket).unwrap_or(job.first_seen.as_secs_f64());
        let is_new = state.buckets.learn(&finding);
        if is_new {
            job.lane.into_iter().for_each(|lane| state.schedule.credit_find(lane));
            state.news.push(format!("{} in {}: {}", finding.kind, finding.stage, printable(&finding.message)));
            if state.buckets.of_stage(&finding.stage).count() == MOST_BUCKETS_OF_A_STAGE {
                state.news.push(format!("{} has {MOST_BUCKETS_OF_A_STAGE} buckets, and gets no more", finding.stage));
            }
        }
        let folder = self.store.save(&finding, &contents)?;
        state
            .buckets
            .get(&finding.bucket)
            .filter(|_| is_new)
            .into_iter()
            .for_each(|bucket| bucket.folder = Some(folder.clone()));
        let absorbed =
            if job.suspect.is_minimized { state.buckets.absorb(&job.suspect, &finding.bucket) } else { Vec::new() };
        drop(state);
        let own_hit = u64::from(!std::mem::replace(&mut job.is_counted, true));
        self.count(&finding.bucket, own_hit + absorbed.iter().map(|bucket| bucket.hits).sum::<u64>())?;
        absorbed.iter().flat_map(|bucket| &bucket.folder).try_for_each(|folder| remove(folder))?;
        self.discard(job.provisional.take())
    }

    fn count(&self, bucket: &str, hits: u64) -> anyhow::Result<()> {
        self.state().buckets.get(bucket).into_iter().for_each(|bucket| bucket.hits += hits);
        Ok(self.store.add_hits(bucket, hits)?)
    }

    fn discard(&self, provisional: Option<StoredFinding>) -> anyhow::Result<()> {
        let Some(stored) = provisional else { return Ok(()) };
        self.state().buckets.remove(&stored.finding.bucket);
        remove(&stored.folder)
    }

    /// Saves a suspect in a folder beside the findings, under a name of its own.
    fn set_aside(&self, folder: &str, suspect: &Suspect, lab: &Lab) -> anyhow::Result<PathBuf> {
        let (finding, contents) =
            suspect.record(bucket_id(&suspect.failure.stage, suspect.failure.kind, &suspect.original.text()), lab);
        Ok(Store::open(self.settings.out.join(folder))?.save(&finding, &contents)?)
    }

    fn dispute(&self, suspect: &Suspect, reason: &str, lab: &Lab) -> anyhow::Result<()> {
        let mut state = self.state();
        state.disputes += 1;
        if state.disputes <= MOST_DISPUTES {
            let folder = self.set_aside(DISPUTED_FOLDER, suspect, lab)?;
            state.news.push(format!(
                "not reported, and perhaps a fault of diverge, since {}: {}",
                printable(reason),
                folder.display()
            ));
        }
        Ok(())
    }

    /// Learns the buckets in the output folder, and takes up the work that earlier runs left.
    pub(super) fn resume(&self) -> anyhow::Result<()> {
        let (loaded, pending) = (self.store.load()?, self.settings.out.join(PENDING_FOLDER));
        let pending = if pending.exists() { store::load(&pending)?.findings } else { Vec::new() };
        let mut state = self.state();
        state.news.extend(loaded.skipped.iter().map(|error| format!("skipped: {error}")));
        loaded.findings.iter().for_each(|stored| _ = state.buckets.learn(&stored.finding));
        let filed = loaded.findings.into_iter().map(|stored| (stored, true));
        for (stored, is_filed) in filed.chain(pending.into_iter().map(|stored| (stored, false))) {
            // What a folder names runs only if this campaign would run it anyway.
            let is_selected = self.lanes.iter().any(|lane| lane.pipeline.to_string() == stored.finding.pipeline);
            if stored.finding.minimized || !is_selected || Suspect::family_of(&stored.finding).is_none() {
                continue;
            }
            match Suspect::restore(&stored, self.catalog) {
                Ok(mut suspect) => {
                    // The compiler may have changed since.
                    suspect.is_confirmed = false;
                    let is_counted = is_filed && !suspect.failure.needs_sorting();
                    let provisional = (!is_counted).then_some(stored);
                    state.queue.push(Job {
                        suspect,
                        lane: None,
                        first_seen: Duration::ZERO,
                        slices: 0,
                        is_counted,
                        provisional,
                    });
                }
                Err(error) => state.news.push(format!(
                    "cannot go on with {}: {}",
                    stored.folder.display(),
                    printable(&format!("{error:#}"))
                )),
            }
        }
        Ok(())
    }

    /// Keeps the work that is left for the next run, and returns how much of it is not among the findings.
    pub(super) fn suspend(&self) -> anyhow::Result<usize> {
        let (lab, mut pending) = (Lab::new(self.catalog, self.cancel.clone(), None), 0);
        let mut queue = std::mem::take(&mut self.state().queue);
        queue.sort_by_key(|job| std::cmp::Reverse(job.slices));
        for mut job in queue.into_iter().filter(|job| !job.is_counted) {
            // With no bucket of its kind, a confirmed failure is news even though it is not sorted.
            if job.suspect.is_confirmed
                && job.provisional.is_none()
                && self.state().buckets.like(&job.suspect.failure).next().is_none()
            {
                self.file(&mut job, &lab)?;
            } else if job
                .provisional
                .as_ref()
                .is_none_or(|stored| stored.folder.starts_with(self.settings.out.join(PENDING_FOLDER)))
            {
                self.set_aside(PENDING_FOLDER, &job.suspect, &lab)?;
                pending += 1;
            }
        }
        Ok(pending)
    }
}
