//! The first half of `triage`: every file once through every pipeline.

use super::inputs::{self, Reader};
use super::journal::{Fate, Hit, Journal};
use crate::commands::reduce::files::Input;
use crate::families::Case;
use crate::oracle::{Lab, Verdict};
use diverge_targets::Catalog;
use diverge_triage::{Kind, Scrubber, Store};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// Between lines of progress where standard error is not a terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// What the threads of one run share.
pub struct Triage<'a> {
    pub catalog: &'a Catalog,
    pub reader: Reader<'a>,
    pub store: Store,
    pub journal: Journal,
    pub scrubber: Scrubber,
    pub cancel: Arc<AtomicBool>,
    pub jobs: usize,
    pub reports_refusals: bool,
    pub reduce_time: Duration,
    pub started: Instant,
    pub runs: AtomicU64,
    pub bar: ProgressBar,
}

pub struct Swept {
    pub path: PathBuf,
    pub id: String,
    pub size: usize,
    pub fate: Fate,
    pub is_resumed: bool,
    pub seen_at: Duration,
}

impl Triage<'_> {
    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    pub fn note(&self, line: String) {
        self.bar.suspend(|| super::note(line));
    }

    /// Does the work for each item on all threads, until it is cancelled or an error comes up.
    pub fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        unit: &'static str,
        work: impl Fn(&T, &mut Lab) -> anyhow::Result<R> + Sync,
    ) -> anyhow::Result<Vec<R>> {
        let style = ProgressStyle::with_template("{bar:20} {pos} of {len} {msg}");
        self.bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.bar.reset();
        self.bar.set_length(items.len() as u64);
        self.bar.set_message(unit);
        let (next, last_line) = (AtomicUsize::new(0), Mutex::new(Instant::now()));
        let worker = || {
            let (mut lab, mut results) = (Lab::new(self.catalog, self.cancel.clone(), None), Vec::new());
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && let Some(item) = items.get(index).filter(|_| !self.is_cancelled())
            {
                let result = work(item, &mut lab).inspect_err(|_| next.store(items.len(), Ordering::Relaxed));
                results.push((index, result));
                self.bar.inc(1);
                let mut last_line = last_line.lock().unwrap_or_else(PoisonError::into_inner);
                if self.bar.is_hidden() && last_line.elapsed() >= LOG_INTERVAL {
                    *last_line = Instant::now();
                    self.note(format!("{} of {} {unit}", self.bar.position(), items.len()));
                }
            }
            results
        };
        let mut results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..self.jobs.min(items.len())).map(|_| scope.spawn(worker)).collect();
            let results = threads.into_iter().map(|thread| thread.join());
            results.flat_map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        self.bar.finish_and_clear();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// A file whose run was cut short is left out.
    pub fn sweep(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Swept>> {
        Ok(self.in_parallel(paths, "files", |path, lab| self.sweep_file(path, lab))?.into_iter().flatten().collect())
    }

    fn sweep_file(&self, path: &Path, lab: &mut Lab) -> anyhow::Result<Option<Swept>> {
        let swept = |id, size, fate, is_resumed| {
            Some(Swept { path: path.into(), id, size, fate, is_resumed, seen_at: self.started.elapsed() })
        };
        let input = match Input::read(path) {
            Ok(input) => input,
            Err(error) => return Ok(swept(String::new(), 0, Fate::Skipped(format!("{error:#}")), false)),
        };
        let (id, size) = (inputs::identify(&input), input.bytes.len());
        if let Some(fate) = self.journal.fate(&id) {
            return Ok(swept(id, size, fate, true));
        }
        let fate = match self.reader.read(&input) {
            Ok(specimen) => self.test(&*specimen.case(), lab),
            Err(error) => Ok(Fate::Skipped(format!("{error:#}"))),
        };
        match fate {
            _ if self.is_cancelled() => return Ok(None),
            Err(ref reason) => self.note(format!("could not run {}: {reason}", path.display())),
            // What is missing may be installed by the next run.
            Ok(Fate::Skipped(_)) => {}
            Ok(ref fate) => self.journal.set_fate(&id, fate.clone())?,
        }
        Ok(fate.ok().and_then(|fate| swept(id, size, fate, false)))
    }

    /// The error says why a run was cut short.
    fn test(&self, case: &dyn Case, lab: &mut Lab) -> Result<Fate, String> {
        let (family, features) = (case.family(), case.features());
        let (mut hits, mut fate) = (Vec::<Hit>::new(), Fate::Skipped("no selected pipeline takes it".into()));
        for (index, route) in self.reader.routes.iter().enumerate() {
            let lacks_a_feature = || family.lacking(&route.pipeline).iter().any(|feature| features.contains(feature));
            if !family.suits(&route.pipeline) || lacks_a_feature() {
                continue;
            }
            self.runs.fetch_add(1, Ordering::Relaxed);
            match case.test(route, lab) {
                Verdict::Interrupted(reason) => return Err(reason),
                Verdict::Agreed(_) | Verdict::Compiled => fate = Fate::Passed,
                Verdict::Skipped(_) if matches!(fate, Fate::Passed) => {}
                Verdict::Skipped(reason) => fate = Fate::Skipped(reason),
                Verdict::Failed(failure) if failure.kind == Kind::Rejected && !self.reports_refusals => {
                    fate = Fate::Refused(self.scrubber.text(&failure.message));
                }
                Verdict::Failed(failure) => {
                    let hit = Hit::new(index, *failure);
                    if hits.iter().all(|earlier| earlier.group() != hit.group()) {
                        hits.push(hit);
                    }
                }
            }
        }
        Ok(if hits.is_empty() { fate } else { Fate::Failed(hits) })
    }
}
