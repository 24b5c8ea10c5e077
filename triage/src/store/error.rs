use crate::finding::FORMAT_VERSION;
use std::io;
use std::path::{Path, PathBuf};

/// Paths are quoted, and reasons escaped, because a stranger may have chosen them.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the disk is full: cannot write {path:?}; free some space or choose another --out")]
    DiskFull { path: PathBuf },
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{path:?} is damaged: {}", crate::printable(reason))]
    Damaged { path: PathBuf, reason: String },
    #[error("{path:?} has format version {version}, and this diverge reads up to {FORMAT_VERSION}; update diverge")]
    NewerFormat { path: PathBuf, version: u64 },
    #[error("cannot save the finding: {}", crate::printable(.0))]
    Invalid(String),
}

impl Error {
    pub(super) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }

    pub(super) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

/// Says what was being done, and to which file, when the system refused.
pub(super) trait Doing<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| {
            let (cause, path) = (cause.into(), path.to_owned());
            match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::DiskFull { path },
                _ => Error::Io { action, path, cause },
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Doing;
    use std::path::Path;

    #[test]
    fn a_full_disk_is_named_as_the_cause() {
        let error = std::fs::write("/dev/full", "x").doing("write", Path::new("out/log.txt")).unwrap_err();
        assert!(error.to_string().starts_with(r#"the disk is full: cannot write "out/log.txt""#), "{error}");
    }
}
