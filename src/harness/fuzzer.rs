//! A harness under libFuzzer. Failures are filed as a campaign's are, so a known bug does not end the run.

use super::flags::{Flags, Mode};
use super::{Harness, Lane};
use crate::campaign::{Shard, Tally};
use crate::families::Case;
use crate::filing::{Allowance, Filing, Hit};
use crate::oracle::{Failure, Lab, Route, Verdict};
use crate::suspect::Suspect;
use anyhow::Context;
use diverge_targets::Outcome;
use diverge_triage::{Kind, StoredFinding, printable, store};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How libFuzzer names what it saves.
pub const ARTIFACT_PREFIXES: [&str; 5] = ["crash-", "timeout-", "oom-", "leak-", "slow-unit-"];
const LEDGER_INTERVAL: Duration = Duration::from_secs(1);
/// libFuzzer's limit on one input also covers the reduction that is done on it, so slices stay short.
const MOST_SLICES: u32 = 3;
const REFUSED: i32 = 1;
const SET_UP_ERROR: i32 = 2;
const PANICKED: i32 = 101;

/// What [`fuzz_target!`](crate::fuzz_target) keeps between inputs.
pub struct Fuzzer {
    harness: &'static Harness,
    flags: Flags,
    /// There is none while libFuzzer reproduces or merges.
    session: Option<Mutex<Session>>,
}

struct Session {
    filing: Filing<'static>,
    /// Its compilers run in other processes, whose coverage and whose deaths are not this one's.
    lab: Lab<'static>,
    /// Whether each program goes there first, since some would kill or hang this process.
    screens: bool,
    tally: Tally,
    started: Instant,
    recorded_at: Instant,
}

fn exit_with(error: anyhow::Error) -> ! {
    eprintln!("error: {error:#}");
    std::process::exit(SET_UP_ERROR)
}

/// Only a panic can be caught.
fn is_fatal(kind: Kind, log: &str) -> bool {
    kind == Kind::Hang || (kind == Kind::Crash && !log.contains(" panicked at "))
}

impl Fuzzer {
    /// Exits if the harness cannot be set up, or once it has done what the command line asks for in place of fuzzing.
    pub fn start(harness: impl FnOnce() -> anyhow::Result<Harness>) -> Fuzzer {
        // This comes first: making a harness may start workers, which are copies of this program.
        diverge_targets::worker::serve_if_asked();
        let start = || {
            let (harness, flags) = (&*Box::leak(Box::new(harness()?)), Flags::read()?);
            let session = match &flags.mode {
                Mode::Fuzz => Some(Mutex::new(Session::open(harness, &flags)?)),
                Mode::Reproduce | Mode::Merge => None,
                Mode::Compile { input, output } => std::process::exit(harness.compile(input, output)?),
                Mode::PrintConfig => {
                    print!("{}", harness.configuration.as_deref().unwrap_or_default());
                    std::process::exit(0)
                }
            };
            Ok(Fuzzer { harness, flags, session })
        };
        start().unwrap_or_else(|error| exit_with(error))
    }

    /// Tests one of libFuzzer's inputs, and returns whether it may join the corpus.
    ///
    /// # Panics
    /// On a new bucket without `--keep-going`, and on any failure of a file that libFuzzer was given.
    pub fn run(&self, data: &[u8]) -> bool {
        let (lane, case) = self.harness.decode(data);
        let Some(session) = &self.session else {
            return match self.harness.test_in_process(lane, &*case) {
                Verdict::Failed(failure) if self.flags.mode == Mode::Reproduce => fail(&failure),
                verdict => !matches!(verdict, Verdict::Failed(_)),
            };
        };
        let session = &mut *session.lock().unwrap_or_else(PoisonError::into_inner);
        let failure = session.test(self.harness, lane, &case).unwrap_or_else(|error| exit_with(error));
        let (has_worked, is_new) = session.work(self.flags.keeps_going).unwrap_or_else(|error| exit_with(error));
        if let Some(failure) = failure.as_ref().filter(|_| is_new && !self.flags.keeps_going) {
            let prefix = self.flags.artifact_prefix.as_deref().unwrap_or_default();
            let artifact = format!("{prefix}crash-{}", sha1_smol::Sha1::from(data).digest());
            save_program(Path::new(&artifact), &*case).unwrap_or_else(|error| exit_with(error));
            eprintln!("diverge: its report is in {:?}, and the next run goes past it", self.flags.out.join("findings"));
            fail(failure);
        }
        // A reduction's coverage would be put down to this input.
        failure.is_none() && !has_worked
    }
}

fn fail(failure: &Failure) -> ! {
    eprintln!("{}", failure.log);
    panic!("{} in {}: {}", failure.kind, failure.stage, printable(&failure.message))
}

/// Bytes change meaning with the generator, so an artifact gets its program beside it.
fn save_program(artifact: &Path, case: &dyn Case) -> anyhow::Result<()> {
    let path = artifact.with_added_extension("program");
    std::fs::write(&path, case.text()).with_context(|| format!("cannot write {path:?}"))
}

/// The artifacts that have no program beside them: those of inputs that killed an earlier process.
fn raw_artifacts(prefix: &str) -> Vec<PathBuf> {
    let (folder, start) = prefix.split_at(prefix.rfind('/').map_or(0, |slash| slash + 1));
    let is_raw = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let name = name.strip_prefix(start).filter(|name| !name.contains('.')).unwrap_or_default();
        ARTIFACT_PREFIXES.iter().any(|kind| name.starts_with(kind))
            && !entry.path().with_added_extension("program").exists()
    };
    let entries = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    entries.filter(is_raw).map(|entry| entry.path()).collect()
}

impl Harness {
    /// Compiles one file as a stage's command does, and gives the exit status.
    fn compile(&self, input: &Path, output: &Path) -> anyhow::Result<i32> {
        let bytes = std::fs::read(input).with_context(|| format!("cannot read {input:?}"))?;
        let stage = self.catalog.stage(&self.stage).filter(|_| self.configuration.is_some());
        let outcome = stage.and_then(|stage| stage.compile_in_process(&[], &bytes));
        match outcome.context("only the target of a function of your own compiles files")? {
            Outcome::Done(bytes) => {
                std::fs::write(output, bytes).map(|()| 0).with_context(|| format!("cannot write {output:?}"))
            }
            failure => {
                eprintln!("{}", failure.text().trim_end());
                Ok(if matches!(failure, Outcome::Crashed { .. }) { PANICKED } else { REFUSED })
            }
        }
    }
}

impl Session {
    fn open(harness: &'static Harness, flags: &Flags) -> anyhow::Result<Session> {
        let pipelines: Vec<_> = harness.lanes.iter().map(|lane| lane.pipeline.clone()).collect();
        let filing = Filing::open(&flags.out, &harness.catalog, &pipelines, Shard::WHOLE)?;
        let (known, lab) = (store::load_all(&flags.known)?, Lab::new(&harness.catalog, Arc::default(), None));
        known.skipped.iter().for_each(|error| filing.tell(format!("skipped: {error}")));
        filing.start(&known, false, 1, &lab)?;
        let would_kill = |stored: &StoredFinding| {
            let is_linked = harness.catalog.stage(&stored.finding.stage).is_some_and(|stage| stage.is_linked());
            let runs_here = pipelines.iter().flat_map(crate::filing::parts).any(|part| part == stored.finding.stage);
            is_linked
                && runs_here
                && stored.contents().is_ok_and(|contents| is_fatal(stored.finding.kind, &contents.log))
        };
        let screens = known.findings.iter().chain(&filing.store.load()?.findings).any(would_kill);
        let (started, recorded_at) = (Instant::now(), Instant::now());
        let mut session = Session { filing, lab, screens, tally: Tally::default(), started, recorded_at };
        for artifact in flags.artifact_prefix.as_deref().map(raw_artifacts).unwrap_or_default() {
            let (lane, case) =
                harness.decode(&std::fs::read(&artifact).with_context(|| format!("cannot read {artifact:?}"))?);
            let verdict = case.test(&Route::new(&lane.pipeline, 0), &mut session.lab);
            if session.take(lane, &case, verdict)?.is_some() {
                save_program(&artifact, &*case)?;
            }
        }
        session.work(flags.keeps_going)?;
        session.record()?;
        Ok(session)
    }

    fn test(&mut self, harness: &Harness, lane: &Lane, case: &Arc<dyn Case>) -> anyhow::Result<Option<Failure>> {
        let started = Instant::now();
        let mut isolated = || case.test(&Route::new(&lane.pipeline, 0), &mut self.lab);
        let verdict = match self.screens.then(&mut isolated) {
            None | Some(Verdict::Agreed(_) | Verdict::Compiled | Verdict::Skipped(_)) => {
                match harness.test_in_process(lane, &**case) {
                    // The validator, which runs only out there, has the last word on these.
                    Verdict::Failed(failure) if matches!(failure.kind, Kind::WrongResult | Kind::InvalidOutput) => {
                        isolated()
                    }
                    verdict => verdict,
                }
            }
            Some(verdict) => verdict,
        };
        self.tally.add(&Tally::of(&verdict, started.elapsed()));
        if let runs @ 1024.. = self.tally.runs
            && runs.is_power_of_two()
        {
            self.filing.tell(format!("{}% of {runs} programs compiled and ran", self.tally.percent(self.tally.ran)));
        }
        self.take(lane, case, verdict)
    }

    fn take(&mut self, lane: &Lane, case: &Arc<dyn Case>, verdict: Verdict) -> anyhow::Result<Option<Failure>> {
        let Verdict::Failed(failure) = verdict else { return Ok(None) };
        self.screens |= is_fatal(failure.kind, &failure.log);
        let suspect = Suspect::new(case.clone(), Route::new(&lane.pipeline, 0), (*failure).clone(), None);
        let hit = Hit { suspect, lane: 0, run_time: Duration::ZERO, seen_at: self.started.elapsed() };
        self.filing.take_hit(hit, &lane.lacking, &mut self.lab)?;
        Ok(Some(*failure))
    }

    /// Works on what is waiting: all of it, or for its share of the time if the run is to keep going anyway.
    /// Returns whether there was any, and whether it opened a bucket.
    fn work(&mut self, keeps_going: bool) -> anyhow::Result<(bool, bool)> {
        let so_far = if keeps_going { Duration::from_secs_f64(self.tally.seconds) } else { Duration::MAX };
        let allowance = Allowance {
            so_far,
            ahead_of_time: so_far,
            is_closing: false,
            longest_first_slice: Duration::ZERO,
            most_slices: MOST_SLICES,
        };
        let (mut has_worked, mut is_new) = (false, false);
        while let Some(job) = self.filing.next_job(&allowance) {
            is_new |= self.filing.investigate(job, &allowance, &mut self.lab.fresh())?.is_some();
            has_worked = true;
        }
        if is_new {
            self.filing.store.publish()?;
        }
        if has_worked || self.recorded_at.elapsed() >= LEDGER_INTERVAL {
            self.record()?;
        }
        Ok((has_worked, is_new))
    }

    /// libFuzzer exits without telling us, so this is done as we go.
    fn record(&mut self) -> anyhow::Result<()> {
        self.filing.take_news().iter().for_each(|news| eprintln!("diverge: {news}"));
        let (runs, seconds) = (self.tally.runs, self.started.elapsed().as_secs_f64());
        self.filing.store.record(|ledger| (ledger.programs, ledger.runs, ledger.seconds) = (runs, runs, seconds));
        self.recorded_at = Instant::now();
        Ok(self.filing.store.flush()?)
    }
}
