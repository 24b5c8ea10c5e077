//! Leaves the best finding of a bucket under the bucket's folder name, using nothing but `rename`.
//!
//! Cluster file systems may have neither locks nor an atomic exchange of two folders. So a new finding
//! first appears whole beside the old one, under a name of its own, and loading takes the better of the two.
//! A folder is deleted only under such a name, which never changes hands, and only after a better one
//! was seen. The best is therefore never lost, whoever is killed and however writers interleave.

use super::error::{Doing, Error};
use super::folder::{Folder, MARK_FILE};
use super::{staging, to_json};
use std::path::{Path, PathBuf};
use std::{fs, io};

const CONTENDER_MARK: &str = ".contender-";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank<Merit> {
    DamagedOrGone,
    Sound(Merit),
    /// We cannot judge it, so we must not destroy it.
    NewerFormat,
}

fn rank(path: &Path) -> Result<Rank<impl Ord + use<>>, Error> {
    match Folder::open(path).and_then(|folder| folder.finding()) {
        Ok(finding) => Ok(Rank::Sound(finding.merit())),
        Err(Error::NewerFormat { .. }) => Ok(Rank::NewerFormat),
        Err(error) if error.is_not_found() || matches!(error, Error::Damaged { .. }) => Ok(Rank::DamagedOrGone),
        Err(error) => Err(error),
    }
}

fn contender_path(home: &Path) -> PathBuf {
    let mut path = home.as_os_str().to_owned();
    path.push(format!("{CONTENDER_MARK}{}", super::unique_name()));
    path.into()
}

/// Enters a whole finding for the folder `home`.
pub(super) fn enter(out: &Path, staged: &Path, home: &Path) -> Result<(), Error> {
    let contender = contender_path(home);
    fs::rename(staged, &contender).doing("write", home)?;
    settle(out, contender, home)
}

/// Finishes the contest that this folder was in when its writer was killed, if it is a contender.
pub(super) fn resume(out: &Path, path: &Path) -> Result<(), Error> {
    match path.file_name().and_then(|name| name.to_str()?.split_once(CONTENDER_MARK)) {
        Some((home, _)) if super::folder::is_plain_name(home) => {
            settle(out, path.to_owned(), &path.with_file_name(home))
        }
        _ => Ok(()),
    }
}

fn settle(out: &Path, mut contender: PathBuf, home: &Path) -> Result<(), Error> {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, NotADirectory};
    loop {
        match rename_if_present(&contender, home) {
            Err(error) if matches!(error.kind(), DirectoryNotEmpty | AlreadyExists | NotADirectory | IsADirectory) => {}
            moved => return moved.doing("write", home),
        }
        if rank(home)? >= rank(&contender)? {
            return carry_mark(&contender, home).and_then(|()| discard(out, &contender));
        }
        // Another writer may have moved in since we looked, so what comes out is judged again.
        let mut loser = contender_path(home);
        rename_if_present(home, &loser).doing("replace", home)?;
        if rank(&loser)? > rank(&contender)? {
            std::mem::swap(&mut loser, &mut contender);
        }
        carry_mark(&loser, &contender)?;
        discard(out, &loser)?;
    }
}

/// Gives one finding the mark of another, unless its own is later.
pub(super) fn carry_mark(from: &Path, to: &Path) -> Result<(), Error> {
    let mark = Folder::open(from).and_then(|folder| folder.mark()).unwrap_or_default();
    let (Some(mark), Ok(folder)) = (mark, Folder::open(to)) else { return Ok(()) };
    if folder.mark().unwrap_or_default().is_some_and(|own| own.marked_at >= mark.marked_at) {
        return Ok(());
    }
    folder.replace(MARK_FILE, &staging::file(to, &to_json(&mark))?)
}

/// A folder that is gone was dealt with by another writer.
fn rename_if_present(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Moves the folder out of sight first, so that nobody sees half of it.
pub(super) fn discard(out: &Path, path: &Path) -> Result<(), Error> {
    let bin = staging::folder(out)?;
    rename_if_present(path, &bin.path().join("discarded")).doing("remove", path)
}
