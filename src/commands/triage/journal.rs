//! What earlier runs on an output folder have done, one line of JSON for each step.

use crate::oracle::Failure;
use anyhow::{Context, ensure};
use diverge_triage::{Kind, bucket_id, hang_key};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

const JOURNAL_FILE: &str = "triage.jsonl";

/// What became of one file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Passed,
    /// A command's own error, which is no finding since the file may be invalid.
    Refused(String),
    Skipped(String),
    Failed(Vec<Hit>),
}

/// Enough of a failure to know it again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hit {
    /// Its place among the selected pipelines.
    pub route: usize,
    pub kind: Kind,
    pub stage: String,
    position: usize,
    key: String,
    pass: Option<String>,
    frames: Vec<String>,
}

impl Hit {
    pub fn new(route: usize, Failure { kind, stage, position, key, pass, frames, .. }: Failure) -> Hit {
        Hit { route, kind, stage, position, key, pass, frames: if kind == Kind::Hang { frames } else { Vec::new() } }
    }

    pub fn failure(&self) -> Failure {
        let Hit { kind, stage, position, key, pass, frames, .. } = self.clone();
        Failure { kind, stage, position, key, pass, frames, ..Failure::default() }
    }

    /// Its bucket. Wrong results share one until they are minimized.
    pub fn group(&self) -> String {
        let key = match self.kind {
            Kind::Hang => hang_key(self.pass.as_deref(), std::slice::from_ref(&self.frames)),
            Kind::WrongResult => "unsorted files".into(),
            _ => self.key.clone(),
        };
        bucket_id(&self.stage, self.kind, &key)
    }
}

/// `setup` stands for the compilers and options. Files are named by a hash, so the journal is fit to share.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Entry {
    Tested {
        setup: String,
        input: String,
        fate: Fate,
    },
    /// With no bucket, the failure was not confirmed.
    Filed {
        setup: String,
        input: String,
        group: String,
        bucket: Option<String>,
    },
}

#[derive(Default)]
struct Memory {
    fates: HashMap<String, Fate>,
    filed: HashMap<(String, String), Option<String>>,
    /// Files and their buckets under any setup, so that a new build of the compiler does not count them again.
    counted: HashSet<(String, String)>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    setup: String,
    memory: Mutex<Memory>,
}

impl Journal {
    pub fn open(out: &Path, setup: String) -> anyhow::Result<Journal> {
        let path = out.join(JOURNAL_FILE);
        ensure!(path.symlink_metadata().ok().is_none_or(|file| file.is_file()), "{path:?} is not a plain file");
        let file = File::options().read(true).append(true).create(true).open(&path);
        let file = file.with_context(|| format!("cannot open {path:?}"))?;
        let journal = Journal { path, file, setup, memory: Mutex::default() };
        // A line that a killed run left unfinished only means that its step is done again.
        let lines = BufReader::new(&journal.file).split(b'\n').map_while(Result::ok);
        lines.filter_map(|line| serde_json::from_slice(&line).ok()).for_each(|entry| journal.remember(entry));
        journal.write("\n".into())?;
        Ok(journal)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remember(&self, entry: Entry) {
        let mut memory = self.memory();
        match entry {
            Entry::Tested { setup, input, fate } if setup == self.setup => _ = memory.fates.insert(input, fate),
            Entry::Tested { .. } => {}
            Entry::Filed { setup, input, group, bucket } => {
                memory.counted.extend(bucket.clone().map(|bucket| (input.clone(), bucket)));
                if setup == self.setup {
                    memory.filed.insert((input, group), bucket);
                }
            }
        }
    }

    fn write(&self, line: String) -> anyhow::Result<()> {
        (&self.file).write_all(line.as_bytes()).with_context(|| format!("cannot write {:?}", self.path))
    }

    fn append(&self, entry: Entry) -> anyhow::Result<()> {
        self.write(serde_json::to_string(&entry)? + "\n")?;
        self.remember(entry);
        Ok(())
    }

    pub fn fate(&self, input: &str) -> Option<Fate> {
        self.memory().fates.get(input).cloned()
    }

    pub fn set_fate(&self, input: &str, fate: Fate) -> anyhow::Result<()> {
        self.append(Entry::Tested { setup: self.setup.clone(), input: input.into(), fate })
    }

    /// Where a file's failure went, if that is settled.
    pub fn filed(&self, input: &str, group: &str) -> Option<Option<String>> {
        self.memory().filed.get(&(input.into(), group.into())).cloned()
    }

    pub fn is_counted(&self, input: &str, bucket: &str) -> bool {
        self.memory().counted.contains(&(input.into(), bucket.into()))
    }

    pub fn file(&self, input: &str, group: &str, bucket: Option<&str>) -> anyhow::Result<()> {
        let (setup, bucket) = (self.setup.clone(), bucket.map(Into::into));
        self.append(Entry::Filed { setup, input: input.into(), group: group.into(), bucket })
    }
}
