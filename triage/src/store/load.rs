//! Loads findings without changing or trusting them.

use super::error::{Doing, Error};
use super::folder::{FINDING_FILE, Folder};
use super::{Attachment, COUNTS_FOLDER, Contents, FINDINGS_FOLDER, Hits};
use crate::Finding;
use std::fs;
use std::path::{Path, PathBuf};

/// How often to list the findings again when a writer moved one meanwhile.
const MAX_LISTINGS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct StoredFinding {
    pub folder: PathBuf,
    pub finding: Finding,
}

impl StoredFinding {
    pub(super) fn open(folder: &Path) -> Result<Self, Error> {
        Ok(Self { finding: Folder::open(folder)?.finding()?, folder: folder.to_owned() })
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
}

/// Loads an output folder, a folder of findings, or the folder of one finding.
pub fn load(path: &Path) -> Result<Loaded, Error> {
    if path.join(FINDING_FILE).symlink_metadata().is_ok() {
        // The user named this folder, so it may be a link.
        let folder = if path.is_symlink() { path.canonicalize().doing("open", path)? } else { path.to_owned() };
        return Ok(Loaded { findings: vec![StoredFinding::open(&folder)?], skipped: Vec::new() });
    }
    let findings = path.join(FINDINGS_FOLDER);
    if findings.symlink_metadata().is_err() {
        return load_findings(path);
    }
    Folder::open(&findings)?;
    let mut loaded = load_findings(&findings)?;
    let hits = load_hits(&path.join(COUNTS_FOLDER), &mut loaded.skipped);
    for StoredFinding { finding, .. } in &mut loaded.findings {
        finding.count = finding.count.max(hits.get(&finding.bucket).copied().unwrap_or_default());
    }
    Ok(loaded)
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
    loaded.findings.sort_by_key(|stored| (stored.finding.bucket.clone(), std::cmp::Reverse(stored.finding.merit())));
    loaded.findings.dedup_by(|worse, best| worse.finding.bucket == best.finding.bucket);
    loaded.findings.sort_by_key(|stored| (stored.finding.kind, stored.finding.stage.clone()));
    Ok(loaded)
}

/// The sum over every writer's file.
fn load_hits(counts: &Path, skipped: &mut Vec<Error>) -> Hits {
    let mut total = Hits::new();
    let (folder, files) = match Folder::open(counts).and_then(|folder| Ok((folder, entries(counts)?))) {
        Ok(listed) => listed,
        Err(error) => {
            skipped.extend(Some(error).filter(|error| !error.is_not_found()));
            return total;
        }
    };
    for name in files.iter().filter_map(|path| path.file_name()?.to_str()) {
        let hits = folder.read_json::<Hits>(name).map_err(|error| skipped.push(error));
        for (bucket, count) in hits.unwrap_or_default() {
            let sum = total.entry(bucket).or_default();
            *sum = sum.saturating_add(count);
        }
    }
    total
}
