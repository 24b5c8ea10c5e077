//! Runs compilers that are programs, and leaves nothing of theirs behind.

use super::CREATING;
use super::protocol::{SCRATCH_FOLDER, Spawn, fill_paths};
use crate::{Outcome, os};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// No file of a compiler's may grow beyond this, so that a flood ends in a signal and not in a full disk.
const LARGEST_FILE: u64 = 64 << 20;

pub(super) struct Spawner {
    scratch: PathBuf,
}

impl Spawner {
    pub fn new(folder: &Path) -> Self {
        os::limit_file_size(LARGEST_FILE);
        Self { scratch: folder.join(SCRATCH_FOLDER) }
    }

    pub fn compile(&self, spawn: &Spawn) -> Outcome<Vec<u8>> {
        if spawn.input.len() as u64 > LARGEST_FILE {
            return Outcome::interrupted(format!("the input is larger than {} MiB", LARGEST_FILE >> 20));
        }
        let input = self.scratch.join("in").with_extension(spawn.input_format.extension());
        let output =
            self.scratch.join("out").with_extension(spawn.output_format.map_or("", |format| format.extension()));
        let mut command = Command::new(spawn.program);
        command.args(
            spawn.arguments.iter().map(|word| fill_paths(word, &input.to_string_lossy(), &output.to_string_lossy())),
        );
        self.run(command, spawn.output_format.map(|_| &*output), |_| fs::write(&input, spawn.input))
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
        let creating = CREATING.lock();
        if let Err(error) = self.empty_scratch().and_then(|()| prepare(&mut command)) {
            return Outcome::interrupted(format!("cannot write to the temporary folder: {error}"));
        }
        // In a group of its own, a script's `kill 0` does not reach the worker.
        let child = command.current_dir(&self.scratch).process_group(0).spawn();
        drop(creating);
        let status = child.and_then(|mut child| child.wait());
        os::kill_descendants();
        match status {
            Err(error) => Outcome::interrupted(format!("cannot run {}: {error}", command.get_program().display())),
            Ok(_) if os::is_disk_full(&self.scratch) => Outcome::interrupted("the temporary folder's disk is full"),
            Ok(status) if status.success() => Outcome::Done(output.and_then(read_output).unwrap_or_default()),
            Ok(status) => {
                os::outcome_of_signal(status).unwrap_or(Outcome::Rejected { log: String::new(), status: status.code() })
            }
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
