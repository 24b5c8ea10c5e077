//! Loads findings without changing or trusting them.

use super::error::{Doing, Error};
use super::folder::{FINDING_FILE, Folder, MARK_FILE};
use super::{Attachment, Contents, FINDINGS_FOLDER, Ledgers, PENDING_FOLDER, REPORT_FILE, RUNS_FOLDER};
use crate::{Decision, Finding, Mark};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// How often to list the findings again when a writer moved one meanwhile.
const MAX_LISTINGS: usize = 20;
/// How many levels of folders to search for findings.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct StoredFinding {
    pub folder: PathBuf,
    pub finding: Finding,
}

impl StoredFinding {
    pub(super) fn open(folder: &Path) -> Result<Self, Error> {
        let opened = Folder::open(folder)?;
        let finding = opened.finding()?;
        opened.mark()?;
        Ok(Self { finding, folder: folder.to_owned() })
    }

    /// Writes its `mark.json`.
    pub fn mark(&self, decision: Decision) -> Result<(), Error> {
        let after_own = self.finding.mark.as_ref().map_or(0, |mark| mark.marked_at.saturating_add(1));
        let mark = super::to_json(&Mark { decision, marked_at: super::now().max(after_own) });
        Folder::open(&self.folder)?.replace(MARK_FILE, &super::staging::file(&self.folder, &mark)?)
    }

    /// One of the finding's files. A name that is a path, and a file that is a link, are refused.
    pub fn read_file(&self, name: &str) -> Result<Vec<u8>, Error> {
        Folder::open(&self.folder)?.read(name)
    }

    /// All of its files, as [`super::Store::save`] takes them.
    pub fn contents(&self) -> Result<Contents, Error> {
        let folder = Folder::open(&self.folder)?;
        let read = |name: &String| Ok::<_, Error>(Attachment::new(name, folder.read(name)?));
        let names = &self.finding.files;
        let log = names.log.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok(Contents {
            repro: read(&self.finding.repro)?,
            original: names.original.as_ref().map(read).transpose()?,
            minimized: names.minimized.as_ref().map(read).transpose()?,
            log: String::from_utf8_lossy(&log.bytes).into_owned(),
            examples: names.examples.iter().map(read).collect::<Result<_, _>>()?,
            extra: names.extra.iter().map(read).collect::<Result<_, _>>()?,
        })
    }

    pub fn repro_path(&self) -> PathBuf {
        self.folder.join(&self.finding.repro)
    }
}

#[derive(Debug, Default)]
pub struct Loaded {
    /// One for each bucket: by kind, wrong results first, then by stage and bucket.
    pub findings: Vec<StoredFinding>,
    /// Why each of the others was left out. Show these to the user.
    pub skipped: Vec<Error>,
    pub ledgers: Ledgers,
    /// The output folders among what was loaded.
    pub outputs: Vec<PathBuf>,
    /// Known findings that no longer fail, and those that were only not hit. Whoever compares with them sets these.
    pub fixed: Vec<StoredFinding>,
    pub not_hit: Vec<StoredFinding>,
}

/// Loads the folder of one finding, an output folder, or a folder that has such folders somewhere below it.
pub fn load(path: &Path) -> Result<Loaded, Error> {
    load_all(&[path])
}

/// Loads several folders as one.
pub fn load_all(paths: &[impl AsRef<Path>]) -> Result<Loaded, Error> {
    let mut loaded = Loaded::default();
    paths.iter().try_for_each(|path| loaded.gather(path.as_ref()))?;
    loaded.keep_the_best();
    loaded.count_hits();
    Ok(loaded)
}

fn has(folder: &Path, name: &str) -> bool {
    folder.join(name).symlink_metadata().is_ok()
}

impl Loaded {
    pub fn get(&self, bucket: &str) -> Option<&StoredFinding> {
        self.findings.iter().find(|stored| stored.finding.bucket == bucket)
    }

    /// Where campaigns have left failures that are not confirmed or sorted yet.
    pub fn pending_folders(&self) -> Vec<PathBuf> {
        let is_folder = |path: &PathBuf| path.symlink_metadata().is_ok_and(|entry| entry.is_dir());
        self.outputs.iter().map(|out| out.join(PENDING_FOLDER)).filter(is_folder).collect()
    }

    /// Adds every finding that is there, even those of a bucket that has one.
    pub(super) fn gather(&mut self, path: &Path) -> Result<(), Error> {
        if !has(path, FINDING_FILE) {
            return self.search(path, 0);
        }
        // The user named this folder, so it may be a link.
        let folder = if path.is_symlink() { path.canonicalize().doing("open", path)? } else { path.to_owned() };
        self.findings.push(StoredFinding::open(&folder)?);
        Ok(())
    }

    fn search(&mut self, folder: &Path, depth: usize) -> Result<(), Error> {
        if has(folder, FINDINGS_FOLDER) {
            return self.add_output(folder);
        }
        for path in entries(folder)?.iter().filter(|path| path.is_dir()) {
            let added = if has(path, FINDING_FILE) || has(path, REPORT_FILE) {
                StoredFinding::open(path).map(|stored| self.findings.push(stored))
            } else if depth < MAX_DEPTH {
                Folder::open(path).and_then(|_| self.search(path, depth + 1))
            } else {
                Ok(())
            };
            self.skipped.extend(added.err());
        }
        Ok(())
    }

    fn add_output(&mut self, out: &Path) -> Result<(), Error> {
        let findings = out.join(FINDINGS_FOLDER);
        Folder::open(&findings)?;
        let Loaded { findings, skipped, .. } = load_findings(&findings)?;
        self.findings.extend(findings);
        self.skipped.extend(skipped);
        self.outputs.push(out.to_owned());
        self.add_ledgers(out);
        Ok(())
    }

    pub(super) fn add_ledgers(&mut self, out: &Path) {
        let runs = out.join(RUNS_FOLDER);
        match Folder::open(&runs).and_then(|folder| Ok((folder, entries(&runs)?))) {
            Err(error) => self.skipped.extend(Some(error).filter(|error| !error.is_not_found())),
            Ok((folder, files)) => {
                for name in files.iter().filter_map(|path| path.file_name()?.to_str()) {
                    self.skipped.extend(folder.read_json(name).map(|ledger| self.ledgers.insert(name, ledger)).err());
                }
            }
        }
    }

    /// Leaves one finding of each bucket, with the latest mark and the variants of them all.
    fn keep_the_best(&mut self) {
        let total = self.ledgers.total();
        self.findings.sort_by_cached_key(|StoredFinding { finding, .. }| {
            (finding.bucket.clone(), total.retirement_of(finding).is_some(), std::cmp::Reverse(finding.merit()))
        });
        self.findings.dedup_by(|StoredFinding { finding: worse, .. }, StoredFinding { finding: best, .. }| {
            let is_same = worse.bucket == best.bucket;
            if is_same {
                let marks = worse.mark.take().into_iter().chain(best.mark.take());
                best.mark = marks.max_by_key(|mark| mark.marked_at);
                best.add_variants(std::mem::take(&mut worse.variants));
            }
            is_same
        });
        self.findings.sort_by_key(|stored| (stored.finding.kind, stored.finding.stage.clone()));
    }

    /// The hits of a bucket that is gone count for its successor.
    fn count_hits(&mut self) {
        let total = self.ledgers.total();
        let present: BTreeSet<String> = self.findings.iter().map(|stored| stored.finding.bucket.clone()).collect();
        let mut sums = BTreeMap::<&str, u64>::new();
        for (bucket, &hits) in &total.hits {
            let mut line = [bucket.as_str()].into_iter().chain(total.successors(bucket));
            if let Some(home) = line.find(|bucket| present.contains(*bucket)) {
                let sum = sums.entry(home).or_default();
                *sum = sum.saturating_add(hits);
            }
        }
        for StoredFinding { finding, .. } in &mut self.findings {
            finding.count = finding.count.max(sums.get(finding.bucket.as_str()).copied().unwrap_or_default());
        }
    }
}

/// What is in the folder, sorted, apart from hidden files.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).doing("read", folder)?;
    let visible = entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut paths: Vec<_> = visible.map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

fn load_findings(folder: &Path) -> Result<Loaded, Error> {
    let mut loaded = Loaded::default();
    let mut listing = entries(folder)?;
    for _ in 0..MAX_LISTINGS {
        loaded = Loaded::default();
        for path in listing.iter().filter(|path| !path.is_file()) {
            // A folder that was discarded while we read it looks damaged; its replacement is sound.
            match StoredFinding::open(path).or_else(|_| StoredFinding::open(path)) {
                Ok(stored) => loaded.findings.push(stored),
                Err(error) => loaded.skipped.push(error),
            }
        }
        let earlier = std::mem::replace(&mut listing, entries(folder)?);
        if earlier == listing && !loaded.skipped.iter().any(Error::is_not_found) {
            break;
        }
    }
    Ok(loaded)
}
