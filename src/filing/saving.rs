//! Puts what an investigation gave into its bucket.

use super::buckets::Traits;
use super::{Filing, Job, State};
use crate::oracle::Lab;
use crate::suspect::Suspect;
use diverge_triage::store::MAX_EXAMPLES;
use diverge_triage::{Attachment, Contents, Finding, StoredFinding, printable};

/// Failures that an independent judge blames on diverge go here.
const DISPUTED_FOLDER: &str = "disputed";
const MOST_DISPUTES: usize = 20;
/// A stage is stopped once a process has opened this many buckets for it that were hit only once. Its failures then
/// most likely differ only in noise that signatures do not mask.
pub const MOST_LONE_BUCKETS: usize = 100;
const MOST_BUCKETS: usize = 500;

/// What the store needs to find a bucket's folder.
fn address(suspect: &Suspect, bucket: &str) -> Finding {
    Finding {
        bucket: bucket.into(),
        kind: suspect.failure.kind,
        stage: suspect.failure.stage.clone(),
        ..Finding::default()
    }
}

/// Keeps other minimized programs of the bucket beside the best one.
fn add_examples(contents: &mut Contents, others: impl IntoIterator<Item = Vec<u8>>) {
    for bytes in others {
        let is_kept = contents.examples.iter().chain(&contents.minimized).any(|kept| kept.bytes == bytes);
        if !is_kept && contents.examples.len() < MAX_EXAMPLES {
            contents.examples.push(Attachment::new(format!("example-{}.program", contents.examples.len() + 1), bytes));
        }
    }
}

impl Filing<'_> {
    /// The bucket's finding in the output folder, if it is a minimized program.
    fn minimized_finding(&self, suspect: &Suspect, bucket: &str) -> Option<(Finding, Contents)> {
        let stored = self.store.stored(&address(suspect, bucket))?;
        let contents = stored.contents().ok().filter(|contents| contents.minimized.is_some())?;
        stored.finding.minimized.then_some((stored.finding, contents))
    }

    pub(super) fn has_smaller_case(&self, suspect: &Suspect, bucket: &str) -> bool {
        let stored = self.minimized_finding(suspect, bucket).and_then(|(_, contents)| contents.minimized);
        stored.is_some_and(|program| program.bytes.len() <= suspect.case.text().len())
    }

    pub(super) fn count(&self, state: &mut State, id: &str, hits: u64) -> anyhow::Result<()> {
        let Some(bucket) = state.buckets.get(id) else { return Ok(()) };
        bucket.hits += hits;
        let id = &state.buckets.head_of(id).to_owned();
        if let Some(StoredFinding { folder, finding }) = state.buckets.get(id).and_then(|head| head.known.take()) {
            // Its earlier hits stay with the runs that counted them.
            self.store.import(&StoredFinding { folder, finding: Finding { count: 0, ..finding } })?;
        }
        self.store.add_hits(id, hits);
        Ok(())
    }

    /// Ends a job whose bucket has a report already. A case that shows another way to it is kept as an example.
    pub(super) fn join(&self, mut job: Job, home: &str) -> anyhow::Result<()> {
        let (mut state, suspect) = (self.state(), &job.suspect);
        self.count(&mut state, home, job.hits)?;
        if let Some(bucket) = state.buckets.get(home).filter(|_| !suspect.failure.needs_sorting()) {
            bucket.add_way(suspect.original.family().name(), &suspect.features);
            if let Some((mut finding, mut contents)) = self.minimized_finding(suspect, home) {
                bucket.store_ways(&mut finding);
                add_examples(&mut contents, [suspect.case.text().into_bytes()]);
                self.store.save(&finding, &contents)?;
            }
        }
        drop(state);
        self.close(&mut job, Some(home))
    }

    /// Saves the job's case as its bucket's finding, and returns whether the bucket is new.
    pub(super) fn file(&self, job: &mut Job, lab: &Lab) -> anyhow::Result<bool> {
        let suspect = &job.suspect;
        let traits = Traits::of_suspect(suspect).filter(|_| suspect.is_minimized);
        // Choosing the bucket and noting it happen together, or two threads could each open one for the same bug.
        let mut state = self.state();
        let id = traits.and_then(|traits| state.buckets.home_of(traits)).unwrap_or_else(|| suspect.bucket());
        let (mut finding, mut contents) = self.record(suspect, id.clone(), lab);
        finding.mark = state.marks.get(&id).cloned();
        finding.first_seen_seconds = job.seen_at.as_secs_f64();
        let is_new = state.buckets.learn(&finding);
        self.count(&mut state, &id, std::mem::take(&mut job.hits))?;
        let variants = self.store.stored(&finding).map(|stored| stored.finding.variants);
        if let Some((stored, stored_contents)) = self.minimized_finding(suspect, &id) {
            let mut other = (stored, stored_contents);
            if !finding.minimized || other.1.repro.bytes.len() < contents.repro.bytes.len() {
                ((finding, contents), other) = (other, (finding, contents));
            }
            let programs = other.1.minimized.filter(|_| other.0.minimized).into_iter().chain(other.1.examples);
            add_examples(&mut contents, programs.map(|program| program.bytes));
        }
        if let Some(bucket) = state.buckets.get(&id) {
            bucket.is_own |= is_new;
            (finding.first_seen_seconds, finding.variants) =
                (bucket.finding.first_seen_seconds, variants.unwrap_or_default());
            bucket.store_ways(&mut finding);
            bucket.finding = finding.clone();
        }
        self.store.save(&finding, &contents)?;
        let is_variant = self.unite(&mut state, &id)?;
        for absorbed in traits.map(|traits| state.buckets.absorbed_by(traits, &id)).unwrap_or_default() {
            self.make_variant(&mut state, &absorbed, &id)?;
        }
        let is_news = is_new && !is_variant && !job.follows_a_known_finding();
        if is_news {
            state.news.push(format!("{} in {}: {}", finding.kind, finding.stage, printable(&finding.message)));
            state.stop_if_noisy(&finding.stage);
        }
        drop(state);
        self.close(job, Some(&id))?;
        self.state().buckets.get(&id).into_iter().for_each(|bucket| bucket.is_in_hand = !job.suspect.is_minimized);
        job.bucket = Some(id);
        Ok(is_news)
    }

    pub(super) fn dispute(&self, suspect: &Suspect, reason: &str, lab: &Lab) -> anyhow::Result<()> {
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
}

impl State {
    fn stop_if_noisy(&mut self, stage: &str) {
        let own = || self.buckets.of_stage(stage).filter(|bucket| bucket.is_own);
        let (all, lone) = (own().count(), own().filter(|bucket| bucket.hits <= 1).count());
        if lone >= MOST_LONE_BUCKETS || all >= MOST_BUCKETS {
            self.stage(stage).is_stopped = true;
            self.news.push(format!(
                "{stage} is stopped at {all} buckets, since its failures all look new: \
                 `diverge signature --json` on their logs shows the keys that differ"
            ));
        }
    }
}
