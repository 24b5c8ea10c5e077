//! Runs compilers that are programs, and leaves nothing of theirs behind.

use super::CREATING;
use super::parked::Parked;
use super::protocol::{SCRATCH_FOLDER, Spawn, fill_paths};
use super::symbolizer::Symbolizer;
use crate::{Outcome, os};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

/// No file of a compiler's may grow beyond this, so that a flood ends in a signal and not in a full disk.
const LARGEST_FILE: u64 = 64 << 20;

/// The calls that a worker answers with plain runs before it parks the program. Parking costs about one run, and a
/// finding is confirmed by the first calls of a fresh worker, so only ever by the program alone.
const PLAIN_RUNS: u32 = 3;

pub(super) struct Spawner {
    scratch: PathBuf,
    /// The calls left until the program is parked, in a worker that gets only one command.
    parks_in: Option<u32>,
    parked: Option<Parked>,
    symbolizer: Option<Symbolizer>,
}

impl Spawner {
    pub fn new(folder: &Path, parks: bool) -> Self {
        os::limit_file_size(LARGEST_FILE);
        let symbolizer = parks.then(|| Symbolizer::install(folder).ok()).flatten();
        Self { scratch: folder.join(SCRATCH_FOLDER), parks_in: parks.then_some(PLAIN_RUNS), parked: None, symbolizer }
    }

    pub fn compile(&mut self, spawn: &Spawn) -> Outcome<Vec<u8>> {
        if spawn.input.len() as u64 > LARGEST_FILE {
            return Outcome::interrupted(format!("the input is larger than {} MiB", LARGEST_FILE >> 20));
        }
        let input = self.scratch.join("in").with_extension(spawn.input_format.extension());
        let output =
            self.scratch.join("out").with_extension(spawn.output_format.map_or("", |format| format.extension()));
        let command = || {
            let fill = |word: &&str| fill_paths(word, &input.to_string_lossy(), &output.to_string_lossy());
            let mut command = Command::new(spawn.program);
            command.args(spawn.arguments.iter().map(fill));
            self.symbolizer.iter().for_each(|symbolizer| symbolizer.serve(&mut command));
            command
        };
        let wanted = spawn.output_format.map(|_| &*output);

        if self.parks_in == Some(0) {
            self.parked = self.park(command(), &input, spawn).ok();
        }
        self.parks_in = self.parks_in.and_then(|calls| calls.checked_sub(1));
        if let Some(parked) = &mut self.parked {
            let creating = CREATING.lock();
            _ = fs::remove_file(&output);
            let started = parked.start(spawn.input);
            drop(creating);
            if let Ok(status) = started.and_then(|()| parked.wait()) {
                return self.outcome(status, wanted);
            }
            self.parked = None;
        }
        self.run(command(), wanted, |_| fs::write(&input, spawn.input))
    }

    fn park(&self, mut command: Command, input: &Path, spawn: &Spawn) -> io::Result<Parked> {
        let (_child, mut parked) = self.start(&mut command, |command| Parked::prepare(command, input, spawn))?;
        // The command holds the other end of the channel, which must close when the program ends.
        drop(command);
        parked.wait().map(|_| parked)
    }

    pub fn ask(&self, program: &Path, flag: &str) -> Outcome<Vec<u8>> {
        let answer = self.scratch.join("answer");
        let mut command = Command::new(program);
        command.arg(flag);
        self.run(command, Some(&answer), |command| {
            let file = File::create(&answer)?;
            command.stdout(file.try_clone()?).stderr(file);
            Ok(())
        })
    }

    fn run(
        &self,
        mut command: Command,
        output: Option<&Path>,
        prepare: impl FnOnce(&mut Command) -> io::Result<()>,
    ) -> Outcome<Vec<u8>> {
        let status = self.start(&mut command, prepare).and_then(|(mut child, ())| child.wait());
        os::kill_descendants();
        status.map_or_else(|error| Outcome::interrupted(error.to_string()), |status| self.outcome(status, output))
    }

    fn start<T>(
        &self,
        command: &mut Command,
        prepare: impl FnOnce(&mut Command) -> io::Result<T>,
    ) -> io::Result<(Child, T)> {
        let _creating = CREATING.lock();
        let prepared = (self.empty_scratch().and_then(|()| prepare(command)))
            .map_err(|error| io::Error::other(format!("cannot write to the temporary folder: {error}")))?;
        // In a group of its own, a script's `kill 0` does not reach the worker.
        match command.current_dir(&self.scratch).process_group(0).spawn() {
            Ok(child) => Ok((child, prepared)),
            Err(error) => Err(io::Error::other(format!("cannot run {}: {error}", command.get_program().display()))),
        }
    }

    fn outcome(&self, status: ExitStatus, output: Option<&Path>) -> Outcome<Vec<u8>> {
        if os::is_disk_full(&self.scratch) {
            Outcome::interrupted("the temporary folder's disk is full")
        } else if status.success() {
            Outcome::Done(output.and_then(read_output).unwrap_or_default())
        } else {
            os::outcome_of_signal(status).unwrap_or(Outcome::Rejected { log: String::new(), status: status.code() })
        }
    }

    fn empty_scratch(&self) -> io::Result<()> {
        _ = fs::remove_dir_all(&self.scratch);
        fs::create_dir(&self.scratch)
    }
}

/// A pipe or a link to a device is no output, and reading it might never end.
fn read_output(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    fs::read(path).ok()
}
