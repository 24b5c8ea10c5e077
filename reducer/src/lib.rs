//! The search for a smaller input that still fails.
//!
//! ```
//! let shader = b"void unused() {}\nvoid main() { int kept = 1 / 0; int other = 2; }\n";
//! let divides = |candidate: &[u8]| candidate.windows(3).any(|bytes| bytes == b"/ 0");
//! let reduction = diverge_reducer::Reducer::new("shader.glsl").run(shader, divides)?;
//! assert!(divides(&reduction.bytes) && reduction.bytes.len() < 16);
//! # Ok::<(), diverge_reducer::Error>(())
//! ```
//!
//! Passes (`source`, `ssa`, `plain`) only describe edits. `search` decides which of them is worth a test.

mod codec;
mod confine;
mod edit;
mod includes;
mod language;
mod lexer;
mod names;
mod plain;
mod proposal;
mod search;
mod size;
mod source;
mod ssa;

pub use confine::confine_writes;
pub use includes::included_files;
pub use language::Language;

use std::io;
use std::path::{Path, PathBuf};

/// The largest input that is accepted, in bytes.
pub const MAX_INPUT_BYTES: usize = 64 << 20;

/// Why a reduction could not run to its end.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the original input is not interesting")]
    NotInteresting,
    #[error("the input has {0} bytes, and the limit is {limit} MiB", limit = MAX_INPUT_BYTES >> 20)]
    TooLarge(usize),
    #[error("could not test a candidate")]
    Test(#[source] io::Error),
    #[error("could not save the best file so far")]
    Save(#[source] io::Error),
}

/// The smallest interesting input that was found.
#[derive(Debug)]
pub struct Reduction {
    pub bytes: Vec<u8>,
    /// Calls of the predicate.
    pub calls: usize,
    /// False when [`Reducer::stop_when`] ended the search early.
    pub finished: bool,
}

/// Where the search stands, just before a test.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub best_bytes: usize,
    pub calls: usize,
    pub pass: &'static str,
}

type SaveBest<'a> = dyn FnMut(&[u8]) -> io::Result<()> + 'a;

/// A reduction's settings.
pub struct Reducer<'a> {
    language: Language,
    jobs: usize,
    include_folder: Option<PathBuf>,
    should_stop: Box<dyn Fn() -> bool + 'a>,
    report: Box<dyn FnMut(Progress) + 'a>,
    save: Box<SaveBest<'a>>,
}

impl<'a> Reducer<'a> {
    /// Chooses the language from the file's name. The file itself is not read.
    pub fn new(file_name: impl AsRef<Path>) -> Self {
        Self::for_language(Language::of_file(file_name.as_ref()))
    }

    pub fn for_language(language: Language) -> Self {
        Self {
            language,
            jobs: 1,
            include_folder: None,
            should_stop: Box::new(|| false),
            report: Box::new(|_| ()),
            save: Box::new(|_| Ok(())),
        }
    }

    /// Tests this many candidates at once. The result is the same for any number.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = jobs.max(1);
        self
    }

    /// Inlines the `#include`s that resolve from this folder, so that the result stands alone.
    pub fn includes_from(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_folder = Some(folder.into());
        self
    }

    /// Asked before each test. Once it returns true, the best input so far is the result.
    pub fn stop_when(mut self, should_stop: impl Fn() -> bool + 'a) -> Self {
        self.should_stop = Box::new(should_stop);
        self
    }

    pub fn on_progress(mut self, report: impl FnMut(Progress) + 'a) -> Self {
        self.report = Box::new(report);
        self
    }

    /// Receives each new best input.
    pub fn on_improvement(mut self, save: impl FnMut(&[u8]) -> io::Result<()> + 'a) -> Self {
        self.save = Box::new(save);
        self
    }

    /// Shrinks `input` while `is_interesting` holds. The same bytes are never tested twice.
    pub fn run(self, input: &[u8], is_interesting: impl Fn(&[u8]) -> bool + Sync) -> Result<Reduction, Error> {
        self.try_run(input, |candidate| Ok(is_interesting(candidate)))
    }

    /// As [`Reducer::run`], for a test that may be unable to give a verdict.
    pub fn try_run(
        self,
        input: &[u8],
        is_interesting: impl Fn(&[u8]) -> io::Result<bool> + Sync,
    ) -> Result<Reduction, Error> {
        if input.len() > MAX_INPUT_BYTES {
            return Err(Error::TooLarge(input.len()));
        }
        search::reduce(self, input, &is_interesting)
    }
}
