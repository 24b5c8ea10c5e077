//! Known findings, replayed on today's build so that they are recognized as they fail today.

use super::buckets::is_subset;
use super::leftovers::Earlier;
use super::{Filing, Job};
use crate::oracle::{Failure, Lab, Status, Verdict};
use crate::suspect::Suspect;
use diverge_triage::store::Loaded;
use diverge_triage::{Kind, StoredFinding, normalize_message, printable};
use std::sync::atomic::{AtomicUsize, Ordering};

/// A finding is fixed once it has passed in this many fresh processes.
const PASSES_OF_A_FIX: u32 = 3;
/// A minimized program needs little time, and one that is only slow stays known.
const HANG_TIME_SCALE: f64 = 0.1;
const TELLING_FRAMES: usize = 2;

enum Today {
    /// It fails as it did, or nothing can be said.
    Unchanged,
    Fixed,
    /// It is the same bug, but its key or its features now have other names.
    Renamed(Box<Suspect>),
}

/// Whether one program's failures on two builds are one bug, though their keys differ: the message was reworded in
/// the same place, or the place was renamed or inlined under the same message.
pub fn resembles(earlier: &Failure, later: &Failure) -> bool {
    let innermost = |failure: &Failure| failure.frames.iter().take(TELLING_FRAMES).cloned().collect::<Vec<_>>();
    let has_same_place = !earlier.frames.is_empty() && innermost(earlier) == innermost(later);
    let has_same_message = normalize_message(&earlier.message) == normalize_message(&later.message)
        && earlier.frames.iter().any(|frame| later.frames.contains(frame));
    (earlier.kind, &earlier.stage) == (later.kind, &later.stage) && (has_same_place || has_same_message)
}

impl Filing<'_> {
    /// Learns what the output folder and the known findings hold. Known findings are replayed first, on `jobs` threads,
    /// and so are the folder's own if `replays_own`. Those that are fixed are retired.
    pub fn start(&self, known: &Loaded, replays_own: bool, jobs: usize, lab: &Lab) -> anyhow::Result<()> {
        let mut own = if replays_own { self.store.load()?.findings } else { Vec::new() };
        own.retain(|own| {
            known.get(&own.finding.bucket).is_none_or(|known| known.finding.saved_at != own.finding.saved_at)
        });
        let earlier: Vec<&StoredFinding> = known.findings.iter().chain(&own).collect();
        let replayed = self.replay_all(&earlier, jobs, lab);
        for (stored, _) in earlier.iter().zip(&replayed).filter(|(_, today)| matches!(today, Today::Fixed)) {
            self.store.retire(&stored.finding, None);
            self.tell(format!("fixed: {}", printable(&stored.finding.title)));
        }
        if !earlier.is_empty() {
            self.store.clear_retired()?;
        }
        self.resume()?;
        let (state, past) = (&mut *self.state(), known.ledgers.total());
        for (stored, today) in known.findings.iter().zip(replayed) {
            let finding = &stored.finding;
            state.marks.extend(finding.mark.clone().map(|mark| (finding.bucket.clone(), mark)));
            let job = match today {
                Today::Fixed => continue,
                Today::Renamed(suspect) => Some(Job::resumed(*suspect)),
                Today::Unchanged => {
                    if state.buckets.learn(finding) {
                        state.buckets.get(&finding.bucket).into_iter().for_each(|new| new.known = Some(stored.clone()));
                    }
                    self.unfinished(stored, state)
                }
            };
            let Some(mut job) = job else { continue };
            job.earlier = job.bucket.is_none().then(|| Earlier::Known(finding.clone()));
            state.queue.push(job);
        }
        for stored in Self::pending_in(known)?.iter().filter(|stored| past.retirement_of(&stored.finding).is_none()) {
            let Some(mut job) = self.unfinished(stored, state) else { continue };
            (job.earlier, job.hits) = (Some(Earlier::Known(stored.finding.clone())), 1);
            state.queue.push(job);
        }
        Ok(())
    }

    fn replay_all(&self, findings: &[&StoredFinding], jobs: usize, lab: &Lab) -> Vec<Today> {
        let next = &AtomicUsize::new(0);
        let work = |mut lab: Lab| {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            indices.map_while(|index| Some((index, self.replay(findings.get(index)?, &mut lab)))).collect::<Vec<_>>()
        };
        let mut replayed: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs).map(|_| lab.fresh()).map(|lab| scope.spawn(move || work(lab))).collect();
            let results = threads.into_iter().map(|thread| thread.join());
            results.flat_map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        replayed.sort_by_key(|(index, _)| *index);
        replayed.into_iter().map(|(_, today)| today).collect()
    }

    fn replay(&self, stored: &StoredFinding, lab: &mut Lab) -> Today {
        let Some(Ok(suspect)) = self.restore(stored) else { return Today::Unchanged };
        let kind = suspect.failure.kind;
        // Without the validator, most invalid output passes for valid.
        if kind == Kind::InvalidOutput && self.catalog.validator().is_none() {
            return Today::Unchanged;
        }
        lab.runner.set_time_scale(if kind == Kind::Hang { HANG_TIME_SCALE } else { 1.0 });
        for _ in 0..PASSES_OF_A_FIX {
            let verdict = suspect.retry(&*suspect.case, &suspect.route, lab);
            let is_renamed = match (verdict.status(&suspect.failure), &verdict) {
                (Status::Fixed, _) => {
                    lab.runner.restart();
                    continue;
                }
                (Status::Failing, _) => {
                    kind == Kind::WrongResult && !is_subset(&suspect.features, &suspect.case.features())
                }
                (_, Verdict::Failed(failure)) => resembles(&suspect.failure, failure),
                _ => false,
            };
            return match verdict {
                Verdict::Failed(failure) if is_renamed => {
                    let Suspect { case, original, route, seed, .. } = suspect;
                    Today::Renamed(Box::new(Suspect { original, ..Suspect::new(case, route, *failure, seed) }))
                }
                _ => Today::Unchanged,
            };
        }
        Today::Fixed
    }
}
