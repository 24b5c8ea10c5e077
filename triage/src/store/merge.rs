//! Brings findings and ledgers from one folder into another, and clears out those that are retired.

use super::error::{Doing, Error};
use super::{
    FINDINGS_FOLDER, FIXED_FOLDER, Ledgers, Loaded, PENDING_FOLDER, RUNS_FOLDER, Store, StoredFinding, contest,
    staging, to_json,
};
use crate::Finding;
use std::path::{Path, PathBuf};

impl Store {
    /// Copies a finding in, with its mark, unless its bucket has a better one. Its report and script are written anew.
    pub fn import(&self, stored: &StoredFinding) -> Result<PathBuf, Error> {
        let contents = stored.contents()?;
        let finding = Finding { saved_at: stored.finding.saved_at, ..self.completed(&stored.finding, &contents) };
        self.write(&finding, &contents)
    }

    /// Takes in all that these folders hold. Doing so twice changes nothing.
    pub fn merge(&self, paths: &[PathBuf]) -> Result<(), Error> {
        let (mut sources, mut pending) = (Loaded::default(), Loaded::default());
        paths.iter().try_for_each(|path| sources.gather(path))?;
        for folder in sources.pending_folders() {
            pending.gather(&folder)?;
        }
        // This folder may lie below one of those.
        let own = [&self.out, &self.out.join(PENDING_FOLDER)].map(|out| out.join(FINDINGS_FOLDER).canonicalize().ok());
        let is_foreign = |stored: &StoredFinding| {
            stored.folder.join("..").canonicalize().ok().is_none_or(|parent| !own.contains(&Some(parent)))
        };
        sources.findings.retain(is_foreign);
        pending.findings.retain(is_foreign);
        self.import_ledgers(&sources.ledgers)?;
        // A reproducer that is out of date goes first, or it might win against one that still fails.
        self.clear_retired()?;
        let total = self.ledgers()?.total();
        let (retired, current): (Vec<_>, Vec<_>) =
            sources.findings.iter().partition(|stored| total.retirement_of(&stored.finding).is_some());
        current.into_iter().try_for_each(|stored| self.import(stored).map(drop))?;
        for stored in retired {
            if !self.pass_on(stored, &self.load()?)? {
                self.import(stored)?;
            }
        }
        for stored in pending.findings.iter().filter(|stored| total.retirement_of(&stored.finding).is_none()) {
            self.annex(PENDING_FOLDER)?.import(stored)?;
        }
        self.clear_retired()
    }

    fn import_ledgers(&self, ledgers: &Ledgers) -> Result<(), Error> {
        let mut own = self.ledgers()?;
        for (name, ledger) in ledgers.iter() {
            if own.insert(name, ledger.clone()) {
                staging::replace_file(&self.out, &self.out.join(RUNS_FOLDER).join(name), &to_json(ledger))?;
            }
        }
        Ok(())
    }

    /// Moves the findings that are fixed to [`FIXED_FOLDER`], and drops those whose successor is here.
    pub fn clear_retired(&self) -> Result<(), Error> {
        let mut loaded = self.load()?;
        let total = loaded.ledgers.total();
        let is_retired = |stored: &StoredFinding| total.retirement_of(&stored.finding).is_some();
        for stored in loaded.findings.clone().into_iter().filter(is_retired) {
            if self.pass_on(&stored, &loaded)? {
                self.remove(&stored.folder)?;
                loaded.findings.retain(|other| other.folder != stored.folder);
            }
        }
        for folder in loaded.pending_folders() {
            let pending = super::load(&folder)?.findings;
            pending.into_iter().filter(is_retired).try_for_each(|stored| self.remove(&stored.folder))?;
        }
        Ok(())
    }

    /// Keeps what a retired finding leaves behind. Returns false if its successor is not here to stand for it.
    fn pass_on(&self, retired: &StoredFinding, present: &Loaded) -> Result<bool, Error> {
        let (total, finding) = (present.ledgers.total(), &retired.finding);
        if total.retirement_of(finding).is_some_and(|retirement| retirement.successor.is_none()) {
            return self.annex(FIXED_FOLDER)?.import(retired).map(|_| true);
        }
        let mut others = total.successors(&finding.bucket).filter(|bucket| *bucket != finding.bucket);
        let Some(successor) = others.find_map(|bucket| present.get(bucket)) else { return Ok(false) };
        contest::carry_mark(&retired.folder, &successor.folder).map(|()| true)
    }

    /// Removes a finding of this folder, whose hits and mark go to another.
    pub fn pass_to(&self, stored: &StoredFinding, successor: &Finding) -> Result<(), Error> {
        let Some(successor) = self.stored(successor) else { return Ok(()) };
        contest::carry_mark(&stored.folder, &successor.folder)?;
        self.retire(&stored.finding, Some(&successor.finding.bucket));
        self.remove(&stored.folder)
    }

    /// An output folder inside this one, for what is not among the findings.
    pub fn annex(&self, name: &str) -> Result<Store, Error> {
        let path = self.out.join(name);
        std::fs::create_dir_all(&path).doing("create", &path)?;
        super::Folder::open(&path)?;
        Store::with_scrubber(path, self.scrubber.clone())
    }

    /// Removes a finding of this folder or of an annex, all at once. One that is gone already is no error.
    pub fn remove(&self, folder: &Path) -> Result<(), Error> {
        contest::discard(&self.out, folder)
    }
}
