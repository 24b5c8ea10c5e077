//! Files and folders are built under hidden names in OUT, and appear whole by being renamed.

use super::error::{Doing, Error};
use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;
use tempfile::{Builder, TempDir, TempPath};

const PREFIX: &str = ".staging-";
/// No writer takes this long, so whatever is older was left by one that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Both are narrowed by the user's umask.
pub(super) const DATA_MODE: u32 = 0o666;
pub(super) const SCRIPT_MODE: u32 = 0o777;

pub(super) fn folder(out: &Path) -> Result<TempDir, Error> {
    Builder::new().prefix(PREFIX).tempdir_in(out).doing("write to", out)
}

/// A hidden file that holds the bytes, and is removed unless it is renamed.
pub(super) fn file(out: &Path, bytes: &[u8]) -> Result<TempPath, Error> {
    let permissions = Permissions::from_mode(DATA_MODE);
    let file = Builder::new().prefix(PREFIX).permissions(permissions).tempfile_in(out).doing("write to", out)?;
    fill(file.as_file(), bytes).doing("write to", out)?;
    Ok(file.into_temp_path())
}

pub(super) fn replace_file(out: &Path, path: &Path, bytes: &[u8]) -> Result<(), Error> {
    file(out, bytes)?.persist(path).doing("write", path)
}

pub(super) fn create_file(path: &Path, bytes: &[u8], mode: u32) -> std::io::Result<()> {
    fill(&OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?, bytes)
}

fn fill(mut file: &fs::File, bytes: &[u8]) -> std::io::Result<()> {
    file.write_all(bytes)?;
    // A network file system reports a full disk only now.
    file.sync_data()
}

/// Removes what killed writers left. A failure costs only disk space, so it is ignored.
pub(super) fn remove_abandoned(out: &Path) {
    for entry in fs::read_dir(out).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && age > Some(ABANDONED_AFTER) {
            let _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
        }
    }
}
