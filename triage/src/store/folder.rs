//! Reads a folder that may have come from a stranger.

use super::error::{Doing, Error};
use crate::bucket::is_bucket_id;
use crate::finding::FORMAT_VERSION;
use crate::text::decoded;
use crate::{Finding, Mark};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

pub(super) const FINDING_FILE: &str = "finding.json";
pub(super) const MARK_FILE: &str = "mark.json";
pub(super) const MAX_FILE_BYTES: usize = 64 << 20;

/// An open folder. It stays the same folder even if another process renames it or puts another in its place.
pub(super) struct Folder {
    handle: OwnedFd,
    path: PathBuf,
}

/// Whether the name can only mean a file directly inside a folder, and never an option of a command.
pub(super) fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && !name.starts_with('-')
        && !name.contains(['/', '\\'])
        && crate::printable(name) == name
}

impl Folder {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        match rustix::fs::open(path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) {
            Err(Errno::NOTDIR | Errno::LOOP) => Err(Error::damaged(path, "it is a link or a file, not a folder")),
            opened => Ok(Self { handle: opened.doing("open", path)?, path: path.to_owned() }),
        }
    }

    fn open_file(&self, name: &str) -> Result<File, Error> {
        let damaged = |problem: &str| Err(Error::damaged(&self.path, format!("{name:?} {problem}")));
        if !is_plain_name(name) {
            return damaged("is not a plain file name");
        }
        // Without `NONBLOCK`, opening a named pipe would wait for ever.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match rustix::fs::openat(&self.handle, name, flags, Mode::empty()) {
            Err(Errno::LOOP) => return damaged("is a symbolic link"),
            Err(Errno::NOENT) => return damaged("is missing"),
            opened => File::from(opened.doing("open", &self.path.join(name))?),
        };
        match file.metadata().doing("read", &self.path.join(name))? {
            metadata if !metadata.is_file() => damaged("is not a regular file"),
            metadata if metadata.len() > MAX_FILE_BYTES as u64 => damaged(&over_the_limit()),
            _ => Ok(file),
        }
    }

    pub(super) fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.read_all(name, self.open_file(name)?)
    }

    fn read_all(&self, name: &str, mut file: impl Read) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).doing("read", &self.path.join(name))?;
        Ok(bytes)
    }

    pub(super) fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        let text = self.read_all(name, decoded(self.open_file(name)?))?;
        serde_json::from_slice(&text).map_err(|error| Error::damaged(&self.path, format!("{name}: {error}")))
    }

    /// The finding, if it and every file that it names are sound.
    pub(super) fn finding(&self) -> Result<Finding, Error> {
        let damaged = |problem: String| Error::damaged(&self.path, format!("{FINDING_FILE}: {problem}"));
        let json: serde_json::Value = self.read_json(FINDING_FILE)?;
        if let Some(version) = json["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION.into()) {
            return Err(Error::NewerFormat { path: self.path.clone(), version });
        }
        if let Some(key) = ["format_version", "bucket", "kind", "stage", "repro"].iter().find(|key| json[key].is_null())
        {
            return Err(damaged(format!("the key {key:?} is missing")));
        }
        let mut finding: Finding = serde_json::from_value(json).map_err(|error| damaged(error.to_string()))?;
        check(&finding).map_err(damaged)?;
        for name in finding.file_names() {
            self.open_file(name)?;
        }
        if finding.title.is_empty() {
            finding.title = finding.default_title();
        }
        // A mark that cannot be read must not make a better finding lose to a worse one. Loading reports it.
        finding.mark = self.mark().unwrap_or_default();
        Ok(finding)
    }

    pub(super) fn mark(&self) -> Result<Option<Mark>, Error> {
        match rustix::fs::statat(&self.handle, MARK_FILE, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            _ => self.read_json(MARK_FILE).map(Some),
        }
    }

    /// Replaces one of its files at once. A folder that has been removed meanwhile is left alone.
    pub(super) fn replace(&self, name: &str, staged: &Path) -> Result<(), Error> {
        match rustix::fs::renameat(rustix::fs::CWD, staged, &self.handle, name) {
            Err(Errno::NOENT) => Ok(()),
            renamed => renamed.doing("write", &self.path.join(name)),
        }
    }
}

pub(super) fn over_the_limit() -> String {
    format!("is over the limit of {} MiB", MAX_FILE_BYTES >> 20)
}

/// What must hold of a finding both to save it and to load it.
pub(super) fn check(finding: &Finding) -> Result<(), String> {
    if !is_bucket_id(&finding.bucket) {
        return Err(format!("the bucket {:?} is not 12 hex digits", finding.bucket));
    }
    if !finding.first_seen_seconds.is_finite() || finding.first_seen_seconds < 0.0 {
        return Err("first_seen_seconds is not a time".to_owned());
    }
    match &finding.graph {
        Some(graph) if graph.edges.iter().any(|edge| edge.from.max(edge.to) >= graph.nodes.len()) => {
            Err("an edge of the graph names no node".to_owned())
        }
        _ => Ok(()),
    }
}
