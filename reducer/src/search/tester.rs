//! Calls the predicate: in parallel, and never twice on the same bytes.

use crate::Error;
use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hasher};
use std::{io, panic, thread};

pub type Predicate<'a> = dyn Fn(&[u8]) -> io::Result<bool> + Sync + 'a;

pub fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

pub struct Tester<'a> {
    predicate: &'a Predicate<'a>,
    verdicts: FxHashMap<u64, bool>,
    pub calls: usize,
}

impl<'a> Tester<'a> {
    pub fn new(predicate: &'a Predicate<'a>) -> Self {
        Self { predicate, verdicts: FxHashMap::default(), calls: 0 }
    }

    /// The index of the first interesting file, whichever test ends first.
    pub fn first_interesting(&mut self, files: &[&[u8]]) -> Result<Option<usize>, Error> {
        let digests: Vec<u64> = files.iter().map(|file| digest(file)).collect();
        let is_new = |&index: &usize| {
            !self.verdicts.contains_key(&digests[index]) && !digests[..index].contains(&digests[index])
        };
        let untested: Vec<usize> = (0..files.len()).filter(is_new).collect();
        let predicate = self.predicate;
        let verdicts = match untested[..] {
            [only] => vec![predicate(files[only])],
            _ => thread::scope(|scope| {
                let tests: Vec<_> =
                    untested.iter().map(|&index| scope.spawn(move || predicate(files[index]))).collect();
                tests.into_iter().map(|test| test.join().unwrap_or_else(|panic| panic::resume_unwind(panic))).collect()
            }),
        };
        self.calls += untested.len();
        for (index, verdict) in untested.into_iter().zip(verdicts) {
            self.verdicts.insert(digests[index], verdict.map_err(Error::Test)?);
        }
        Ok(digests.iter().position(|digest| self.verdicts[digest]))
    }
}
