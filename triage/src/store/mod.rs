//! The findings folder.
//!
//! ```text
//! OUT/findings/STAGE-KIND-BUCKET/   finding.json, report.md, repro.sh and the finding's files
//! OUT/counts/WRITER.json            the hits that one process counted
//! OUT/index.html, OUT/findings.sarif
//! ```
//!
//! Any number of processes may share one OUT, and any of them may be killed at any moment.

mod contents;
mod contest;
mod error;
mod folder;
mod load;
mod staging;

pub(crate) use contents::REPORT_FILE;
pub use contents::{Attachment, Contents, MAX_EXAMPLES};
pub use error::Error;
pub use load::{Loaded, StoredFinding, load};

use crate::finding::FORMAT_VERSION;
use crate::{Finding, Scrubber, render};
use contents::SCRIPT_FILE;
use error::Doing;
use folder::{FINDING_FILE, Folder};
use staging::{DATA_MODE, SCRIPT_MODE};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

pub const PAGE_FILE: &str = "index.html";
pub const SARIF_FILE: &str = "findings.sarif";
const FINDINGS_FOLDER: &str = "findings";
const COUNTS_FOLDER: &str = "counts";
/// The most counting that a killed process loses, as long as hits keep coming.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_STAGE_IN_NAME: usize = 40;

/// Hits by bucket.
type Hits = BTreeMap<String, u64>;

#[derive(Default)]
struct Tally {
    hits: Hits,
    unwritten: bool,
    written_at: Option<Instant>,
}

/// One process's access to an output folder. Share it between threads.
pub struct Store {
    out: PathBuf,
    scrubber: Scrubber,
    counts_file: PathBuf,
    tally: Mutex<Tally>,
}

impl Store {
    /// Creates the folder if need be, and tidies up after writers that were killed.
    pub fn open(out: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::with_scrubber(out, Scrubber::from_environment())
    }

    pub fn with_scrubber(out: impl Into<PathBuf>, scrubber: Scrubber) -> Result<Self, Error> {
        let out = out.into();
        for path in [out.join(FINDINGS_FOLDER), out.join(COUNTS_FOLDER)] {
            fs::create_dir_all(&path).doing("create", &path)?;
            // A link here would lead our writes out of the folder.
            Folder::open(&path)?;
        }
        staging::remove_abandoned(&out);
        for path in load::entries(&out.join(FINDINGS_FOLDER))? {
            contest::resume(&out, &path)?;
        }
        let counts_file = out.join(COUNTS_FOLDER).join(format!("{}.json", unique_name()));
        Ok(Self { out, scrubber, counts_file, tally: Mutex::default() })
    }

    pub fn out(&self) -> &Path {
        &self.out
    }

    /// Writes the finding with its report and script, unless its bucket has a better one, and returns the
    /// bucket's folder. A minimized finding is better than one that is not, then the one with the smaller
    /// reproducer, then the later one: so saving again is the way to add conditions or examples.
    pub fn save(&self, finding: &Finding, contents: &Contents) -> Result<PathBuf, Error> {
        folder::check(finding).map_err(Error::Invalid)?;
        let finding = self.completed(finding, contents);
        let log = contents.shareable_log(&self.scrubber);
        let shown = |file: &Attachment| self.scrubber.paths(&String::from_utf8_lossy(&file.bytes));
        let test = contents.extra.iter().find(|file| finding.test.as_ref() == Some(&file.name));
        let report = render::report(&finding, &shown(&contents.repro), &log, &test.map(shown).unwrap_or_default());

        let home = self.out.join(FINDINGS_FOLDER).join(folder_name(&finding));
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
        write(SCRIPT_FILE, render::script(&finding).as_bytes(), SCRIPT_MODE)?;
        write(FINDING_FILE, &to_json(&finding), DATA_MODE)?;
        contest::enter(&self.out, staged.path(), &home)?;
        Ok(home)
    }

    fn completed(&self, finding: &Finding, contents: &Contents) -> Finding {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut finding = Finding {
            format_version: FORMAT_VERSION,
            count: finding.count.max(1),
            repro: contents.repro.name.clone(),
            repro_bytes: contents.repro.bytes.len() as u64,
            files: contents.names(),
            saved_at: now.as_micros() as u64,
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

    /// Counts hits of a bucket, its first included. This writes to disk at most once a second.
    pub fn add_hits(&self, bucket: &str, count: u64) -> Result<(), Error> {
        let mut tally = self.tally();
        *tally.hits.entry(bucket.to_owned()).or_default() += count;
        tally.unwritten = true;
        let is_due = tally.written_at.is_none_or(|time| time.elapsed() >= FLUSH_INTERVAL);
        drop(tally);
        if is_due { self.flush() } else { Ok(()) }
    }

    /// Writes the hits that are not on disk yet. Loading, publishing and dropping the store do so too.
    pub fn flush(&self) -> Result<(), Error> {
        let mut tally = self.tally();
        if tally.unwritten {
            staging::replace_file(&self.out, &self.counts_file, &to_json(&tally.hits))?;
            (tally.unwritten, tally.written_at) = (false, Some(Instant::now()));
        }
        Ok(())
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every writer's findings, with every writer's hits.
    pub fn load(&self) -> Result<Loaded, Error> {
        self.flush()?;
        load(&self.out)
    }

    /// Writes [`PAGE_FILE`] and [`SARIF_FILE`], brings each `finding.json`'s count up to date, and returns what
    /// is in the folder.
    pub fn publish(&self) -> Result<Loaded, Error> {
        let loaded = self.load()?;
        for stored in &loaded.findings {
            self.record_count(stored)?;
        }
        let page = render::html(&loaded, &self.out, &self.scrubber);
        for (name, text) in [(PAGE_FILE, page), (SARIF_FILE, render::sarif(&loaded.findings, &self.out))] {
            staging::replace_file(&self.out, &self.out.join(name), text.as_bytes())?;
        }
        Ok(loaded)
    }

    /// Lets a finding's folder keep its count when it is copied away on its own.
    fn record_count(&self, stored: &StoredFinding) -> Result<(), Error> {
        // If another writer is replacing the finding just now, that writer records the count.
        let Ok(folder) = Folder::open(&stored.folder) else { return Ok(()) };
        let Some(finding) = folder.finding().ok().filter(|finding| finding.count < stored.finding.count) else {
            return Ok(());
        };
        let staged = staging::file(&self.out, &to_json(&Finding { count: stored.finding.count, ..finding }))?;
        match rustix::fs::renameat(rustix::fs::CWD, &*staged, folder.handle(), FINDING_FILE) {
            Err(rustix::io::Errno::NOENT) => Ok(()),
            renamed => renamed.doing("write", &stored.folder.join(FINDING_FILE)),
        }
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

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    let mut json = serde_json::to_vec_pretty(value).expect("plain data with string keys");
    json.push(b'\n');
    json
}
