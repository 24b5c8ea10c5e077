//! The findings folder.
//!
//! ```text
//! OUT/findings/STAGE-KIND-BUCKET/   finding.json, report.md, repro.sh and the finding's files
//! OUT/runs/WRITER.json              the ledger of one process
//! OUT/pending/, OUT/fixed/          output folders of their own
//! OUT/index.html, OUT/findings.sarif, OUT/summary.md
//! ```
//!
//! Any number of processes may share one OUT, and any of them may be killed at any moment.

mod contents;
mod contest;
mod error;
mod folder;
mod ledger;
mod load;
mod merge;
mod staging;

pub(crate) use contents::REPORT_FILE;
pub use contents::{Attachment, Contents, MAX_EXAMPLES};
pub use error::Error;
pub use ledger::{Ledger, Ledgers, Retirement};
pub use load::{Loaded, StoredFinding, load, load_all};

use crate::finding::FORMAT_VERSION;
use crate::{Finding, Scrubber, render};
use contents::SCRIPT_FILE;
use error::Doing;
use folder::{FINDING_FILE, Folder, MARK_FILE};
use staging::{DATA_MODE, SCRIPT_MODE};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

pub const PAGE_FILE: &str = "index.html";
pub const SARIF_FILE: &str = "findings.sarif";
pub const SUMMARY_FILE: &str = "summary.md";
/// Failures that are not confirmed or sorted yet wait here, in the form of findings.
pub const PENDING_FOLDER: &str = "pending";
pub const FIXED_FOLDER: &str = "fixed";
const FINDINGS_FOLDER: &str = "findings";
const RUNS_FOLDER: &str = "runs";
const MAX_STAGE_IN_NAME: usize = 40;

/// One process's access to an output folder. Share it between threads.
pub struct Store {
    out: PathBuf,
    scrubber: Scrubber,
    ledger_file: PathBuf,
    ledger: Mutex<Ledger>,
    /// The revision that is on disk. This is held while the file is written, so that the ledger need not be.
    written: Mutex<u64>,
}

impl Store {
    /// Creates the folder if need be, and tidies up after writers that were killed.
    pub fn open(out: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::with_scrubber(out, Scrubber::from_environment())
    }

    pub fn with_scrubber(out: impl Into<PathBuf>, scrubber: Scrubber) -> Result<Self, Error> {
        let out = out.into();
        for path in [out.join(FINDINGS_FOLDER), out.join(RUNS_FOLDER)] {
            fs::create_dir_all(&path).doing("create", &path)?;
            // A link here would lead our writes out of the folder.
            Folder::open(&path)?;
        }
        staging::remove_abandoned(&out);
        for path in load::entries(&out.join(FINDINGS_FOLDER))? {
            contest::resume(&out, &path)?;
        }
        let run = unique_name();
        let ledger_file = out.join(RUNS_FOLDER).join(format!("{run}.json"));
        Ok(Self {
            out,
            scrubber,
            ledger_file,
            ledger: Mutex::new(Ledger { run, ..Ledger::default() }),
            written: 0.into(),
        })
    }

    pub fn out(&self) -> &Path {
        &self.out
    }

    /// Writes the finding with its report and script, unless its bucket has a better one, and returns the
    /// bucket's folder. A minimized finding is better than one that is not, then the one with the smaller
    /// reproducer, then the later one: so saving again is the way to add conditions or examples.
    pub fn save(&self, finding: &Finding, contents: &Contents) -> Result<PathBuf, Error> {
        self.write(&self.completed(finding, contents), contents)
    }

    /// What this folder holds of a finding's bucket.
    pub fn stored(&self, finding: &Finding) -> Option<StoredFinding> {
        StoredFinding::open(&self.home_of(finding)).ok()
    }

    fn home_of(&self, finding: &Finding) -> PathBuf {
        self.out.join(FINDINGS_FOLDER).join(folder_name(finding))
    }

    fn write(&self, finding: &Finding, contents: &Contents) -> Result<PathBuf, Error> {
        folder::check(finding).map_err(Error::Invalid)?;
        let log = contents.shareable_log(&self.scrubber);
        let shown = |file: &Attachment| self.scrubber.paths(&String::from_utf8_lossy(&file.bytes));
        let test = contents.extra.iter().find(|file| finding.test.as_ref() == Some(&file.name));
        let report = render::report(finding, &shown(&contents.repro), &log, &test.map(shown).unwrap_or_default());

        let home = self.home_of(finding);
        let staged = staging::folder(&self.out)?;
        let write = |name: &str, bytes: &[u8], mode| {
            staging::create_file(&staged.path().join(name), bytes, mode).doing("write", &home.join(name))
        };
        for file in contents.attachments()? {
            write(&file.name, &file.bytes, DATA_MODE)?;
        }
        if let Some(name) = &finding.files.log {
            write(name, log.as_bytes(), DATA_MODE)?;
        }
        write(REPORT_FILE, report.as_bytes(), DATA_MODE)?;
        write(SCRIPT_FILE, render::script(finding).as_bytes(), SCRIPT_MODE)?;
        if let Some(mark) = &finding.mark {
            write(MARK_FILE, &to_json(mark), DATA_MODE)?;
        }
        write(FINDING_FILE, &to_json(finding), DATA_MODE)?;
        contest::enter(&self.out, staged.path(), &home)?;
        Ok(home)
    }

    fn completed(&self, finding: &Finding, contents: &Contents) -> Finding {
        let mut finding = Finding {
            format_version: FORMAT_VERSION,
            count: finding.count.max(1),
            repro: contents.repro.name.clone(),
            repro_bytes: contents.repro.bytes.len() as u64,
            files: contents.names(),
            saved_at: now(),
            ..finding.clone()
        };
        finding.scrub(&self.scrubber);
        if finding.title.is_empty() {
            finding.title = finding.default_title();
        }
        if finding.diverge_version.is_empty() {
            finding.diverge_version = env!("CARGO_PKG_VERSION").to_owned();
        }
        finding
    }

    /// Counts hits of a bucket, its first included.
    pub fn add_hits(&self, bucket: &str, count: u64) {
        self.record(|ledger| *ledger.hits.entry(bucket.to_owned()).or_default() += count);
    }

    /// Notes that this finding, and any earlier one of its bucket, is fixed or goes on under another bucket.
    pub fn retire(&self, finding: &Finding, successor: Option<&str>) {
        let Finding { bucket, saved_at, .. } = finding.clone();
        self.record(|ledger| {
            _ = ledger.retired.insert(Retirement { bucket, saved_at, successor: successor.map(Into::into) })
        });
    }

    /// Changes this process's ledger, which reaches the disk at the next [`Self::flush`].
    pub fn record(&self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = locked(&self.ledger);
        change(&mut ledger);
        ledger.revision = ledger.revision.saturating_add(1);
    }

    /// Writes the ledger if it has changed. Loading, publishing and dropping the store do so too.
    pub fn flush(&self) -> Result<(), Error> {
        let mut written = locked(&self.written);
        let ledger = locked(&self.ledger).clone();
        if ledger.revision != *written {
            staging::replace_file(&self.out, &self.ledger_file, &to_json(&ledger))?;
            *written = ledger.revision;
        }
        Ok(())
    }

    /// Every writer's findings, with every writer's hits.
    pub fn load(&self) -> Result<Loaded, Error> {
        self.flush()?;
        load(&self.out)
    }

    /// Every writer's ledger, without the cost of loading the findings.
    pub fn ledgers(&self) -> Result<Ledgers, Error> {
        self.flush()?;
        let mut loaded = Loaded::default();
        loaded.add_ledgers(&self.out);
        Ok(loaded.ledgers)
    }

    /// Loads what is in the folder and [shows](Self::show) it.
    pub fn publish(&self) -> Result<Loaded, Error> {
        let loaded = self.load()?;
        self.show(&loaded).map(|()| loaded)
    }

    /// Writes [`PAGE_FILE`], [`SARIF_FILE`] and [`SUMMARY_FILE`], and brings each `finding.json`'s count up to date.
    pub fn show(&self, loaded: &Loaded) -> Result<(), Error> {
        loaded.findings.iter().try_for_each(|stored| self.record_count(stored))?;
        let views = [
            (PAGE_FILE, render::html(loaded, &self.out, &self.scrubber)),
            (SARIF_FILE, render::sarif(&loaded.findings, &self.out)),
            (SUMMARY_FILE, render::digest(loaded)),
        ];
        views
            .iter()
            .try_for_each(|(name, text)| staging::replace_file(&self.out, &self.out.join(name), text.as_bytes()))
    }

    /// Lets a finding's folder keep its count when it is copied away on its own.
    fn record_count(&self, stored: &StoredFinding) -> Result<(), Error> {
        // If another writer is replacing the finding just now, that writer records the count.
        let Ok(folder) = Folder::open(&stored.folder) else { return Ok(()) };
        let Some(finding) = folder.finding().ok().filter(|finding| finding.count < stored.finding.count) else {
            return Ok(());
        };
        let staged = staging::file(&self.out, &to_json(&Finding { count: stored.finding.count, ..finding }))?;
        folder.replace(FINDING_FILE, &staged)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

/// Made only of what the bucket fixes, so that writers agree on it without talking.
fn folder_name(finding: &Finding) -> String {
    let safe = |character: char| if character.is_ascii_alphanumeric() || character == '.' { character } else { '-' };
    let stage: String = finding.stage.chars().take(MAX_STAGE_IN_NAME).map(safe).collect();
    format!("{stage}-{}-{}", finding.kind, finding.bucket).trim_start_matches(['.', '-']).to_owned()
}

/// Seeded by the system, unlike a campaign's generator: two runs with one seed must not share a name.
fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Microseconds since 1970.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    let mut json = serde_json::to_vec_pretty(value).expect("plain data with string keys");
    json.push(b'\n');
    json
}
