//! What both ways of calling share: workers, limits, Ctrl-C, progress and the printed result.

use super::Arguments;
use super::files::{self, Input};
use super::launcher::Job;
use super::sandbox::Sandbox;
use crate::commands::options::{cancel_on_signals, print, print_json};
use crate::oracle::Lab;
use anyhow::{anyhow, bail};
use diverge_reducer::{Language, Progress, Reducer};
use diverge_targets::{Catalog, Limits};
use diverge_triage::printable;
use indicatif::{HumanBytes, ProgressBar};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

const INTERRUPTED: u8 = 130;
/// Candidates get this many times what the original takes, and at least the time below.
const TIME_FACTOR: u32 = 10;
const LEAST_TIME: Duration = Duration::from_secs(3);
/// Between lines of progress where standard error is not a terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(5);
/// A larger result is not printed.
const MAX_SHOWN_BYTES: usize = 4096;

/// What a reduction left on disk.
#[derive(serde::Serialize)]
pub struct Reduced {
    pub path: PathBuf,
    pub original: PathBuf,
    pub bytes_before: usize,
    pub bytes: usize,
}

#[derive(Default, serde::Serialize)]
pub struct Summary {
    pub files: Vec<Reduced>,
    /// The kind and message of the failure, where no script decides.
    pub kind: Option<&'static str>,
    pub message: Option<String>,
    /// The program that accepted the original and every step since.
    pub validator: Option<String>,
}

pub struct Session<'a> {
    pub arguments: &'a Arguments,
    pub catalog: &'a Catalog,
    idle_labs: Mutex<Vec<Lab<'a>>>,
    cancel: Arc<AtomicBool>,
    calls: AtomicUsize,
    started: Instant,
}

impl<'a> Session<'a> {
    pub fn new(arguments: &'a Arguments, catalog: &'a Catalog) -> anyhow::Result<Self> {
        let (idle_labs, calls) = Default::default();
        Ok(Self { arguments, catalog, idle_labs, cancel: cancel_on_signals()?, calls, started: Instant::now() })
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    /// Lends workers for one test.
    pub fn test<T>(&self, test: impl FnOnce(&mut Lab) -> T) -> T {
        let idle = || self.idle_labs.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lab = idle().pop().unwrap_or_else(|| Lab::new(self.catalog, Arc::clone(&self.cancel), None));
        self.calls.fetch_add(1, Ordering::Relaxed);
        let result = test(&mut lab);
        idle().push(lab);
        result
    }

    pub fn compiler_timeout(&self) -> Duration {
        self.arguments.timeout.unwrap_or(Limits::default().time)
    }

    /// The share of `limit` that candidates get, if the original took `time`. One that hangs then costs little.
    pub fn time_scale(&self, time: Duration, limit: Duration) -> f64 {
        self.arguments.timeout.unwrap_or((time * TIME_FACTOR).max(LEAST_TIME)).div_duration_f64(limit)
    }

    /// Whether tests of this file are kept from writing outside their folder.
    pub fn confines(&self, input: &Input) -> anyhow::Result<bool> {
        if self.arguments.unconfined {
            return Ok(false);
        }
        // Confinement lasts as long as its thread.
        let Ok(Err(error)) = thread::spawn(|| diverge_reducer::confine_writes(&std::env::temp_dir())).join() else {
            return Ok(true);
        };
        let problem = format!("tests cannot be kept from writing outside their folder: {error}");
        if matches!(Language::of_file(&input.name), Language::Python | Language::Cpp | Language::Rust | Language::Plain)
        {
            bail!("{problem}. A half-deleted program can destroy files; pass --unconfined to accept that");
        }
        eprintln!("warning: {problem}; --unconfined silences this");
        Ok(false)
    }

    pub fn sandbox(&self, job: &Job, timeout: Duration) -> anyhow::Result<Sandbox> {
        Sandbox::new(job, timeout, &self.arguments.memory)
    }

    /// Shrinks `input`, and keeps the best file so far at `output`.
    pub fn shrink(
        &self,
        input: &Input,
        output: &Path,
        is_interesting: impl Fn(&[u8]) -> io::Result<bool> + Sync,
    ) -> anyhow::Result<Vec<u8>> {
        let bar = ProgressBar::new_spinner();
        let mut last_line = Instant::now();
        let report = |Progress { best_bytes, pass, .. }| {
            let (now, before) = (HumanBytes(best_bytes as u64), HumanBytes(input.bytes.len() as u64));
            let calls = self.calls.load(Ordering::Relaxed);
            let line = format!("{}: {now} of {before}, {calls} tests, {pass}", input.name.display());
            if !bar.is_hidden() {
                bar.set_message(line);
                bar.tick();
            } else if last_line.elapsed() >= LOG_INTERVAL {
                last_line = Instant::now();
                _ = writeln!(io::stderr(), "{line}");
            }
        };
        let jobs = self.arguments.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from);
        let reduction = Reducer::new(&input.name)
            .jobs(jobs)
            .includes_from(&input.folder)
            .stop_when(|| self.is_cancelled())
            .on_progress(report)
            .on_improvement(|bytes| files::replace(output, bytes))
            .try_run(&input.bytes, |candidate| {
                is_interesting(candidate).or_else(|error| if self.is_cancelled() { Ok(false) } else { Err(error) })
            });
        bar.finish_and_clear();
        reduction.map(|reduction| reduction.bytes).map_err(|error| match error {
            diverge_reducer::Error::NotInteresting => anyhow!("the test is flaky: the same file gave another verdict"),
            error => error.into(),
        })
    }

    pub fn finish(&self, result: anyhow::Result<Summary>) -> anyhow::Result<ExitCode> {
        let code = if self.is_cancelled() { ExitCode::from(INTERRUPTED) } else { ExitCode::SUCCESS };
        let summary = match result {
            Err(_) if self.is_cancelled() => return Ok(code),
            result => result?,
        };
        let (calls, seconds) = (self.calls.load(Ordering::Relaxed), self.started.elapsed().as_secs_f64());
        if self.arguments.json {
            let mut object = serde_json::to_value(summary)?;
            object["calls"] = calls.into();
            object["seconds"] = seconds.into();
            object["finished"] = (!self.is_cancelled()).into();
            print_json(&object)?;
        } else {
            let ending = if self.is_cancelled() { "Interrupted" } else { "Finished" };
            print(format!("{}{ending} after {calls} tests and {seconds:.1} s.\n", summary.describe()))?;
        }
        Ok(code)
    }
}

impl Summary {
    fn describe(&self) -> String {
        let describe_file = |Reduced { path, original, bytes_before, bytes }: &Reduced| {
            let text = (*bytes <= MAX_SHOWN_BYTES).then_some(path).and_then(|path| fs::read_to_string(path).ok());
            let text = text.filter(|text| text.chars().all(|c| !c.is_control() || c.is_ascii_whitespace()));
            let text = text.map_or(String::new(), |text| format!("\n{}\n\n", text.trim_end()));
            format!("{}: {bytes} bytes, from {bytes_before} in {}\n{text}", path.display(), original.display())
        };
        let failure =
            self.kind.zip(self.message.as_deref()).map(|(kind, message)| format!("{kind}: {}\n", printable(message)));
        self.files.iter().map(describe_file).chain(failure).collect()
    }
}

/// The end of a log, for a message.
pub fn log_tail(log: &str) -> String {
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(10)..].iter().map(|line| format!("\n  | {}", printable(line))).collect()
}
