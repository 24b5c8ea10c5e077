//! Starts one test. A worker runs this as it would a compiler, and so lends it limits and cleans up after it.

use super::files::SPIRV_MAGIC;
use anyhow::Context;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

pub const SUBCOMMAND: &str = "launch-test";
/// Starts the last line of the log when the test could not be started at all.
pub const CANNOT_START: &str = "cannot start the test";

/// `ENOEXEC`
const NOT_A_PROGRAM: i32 = 8;

#[derive(clap::Args)]
pub struct Arguments {
    job: PathBuf,
    candidate: PathBuf,
    output: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub command: Vec<OsString>,
    /// Where the test expects the candidate, relative to its folder.
    pub names: Vec<PathBuf>,
    /// The other files that it reads: where each is, and where it is expected.
    pub companions: Vec<(PathBuf, PathBuf)>,
    /// Replaces the worker's environment, for a script that was written without a poisoned heap in mind.
    pub environment: Option<Vec<(OsString, OsString)>>,
    pub module_path: Option<PathBuf>,
    pub is_confined: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let status = launch(arguments).context(CANNOT_START)?;
    // The worker reads this as a shell would have meant it.
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}

fn launch(arguments: &Arguments) -> anyhow::Result<ExitStatus> {
    let job: Job = serde_json::from_slice(&fs::read(&arguments.job)?)?;
    let scratch = env::current_dir()?;
    let (folder, temporary) = (job.folder_in(&scratch), scratch.join("temporary"));
    fs::create_dir(&temporary)?;
    let candidates = job.names.iter().map(|name| (&arguments.candidate, name));
    let mut inputs = Vec::new();
    for (source, name) in job.companions.iter().map(|(source, name)| (source, name)).chain(candidates) {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&folder))?;
        // A header may be named twice, and its first copy may be read-only.
        _ = fs::remove_file(&path);
        fs::copy(source, &path).with_context(|| format!("cannot copy {}", source.display()))?;
        inputs.push(path);
    }
    if job.is_confined {
        diverge_reducer::confine_writes(&scratch)?;
    }
    let start = |words: &[OsString]| {
        job.command(words)
            .current_dir(&folder)
            .env("PWD", &folder)
            .env("TMPDIR", &temporary)
            .env("XDG_CACHE_HOME", &temporary)
            .status()
    };
    let status = match start(&job.command) {
        // C-Reduce starts tests through the shell, so some have no `#!` line.
        Err(error) if error.raw_os_error() == Some(NOT_A_PROGRAM) => {
            start(&[&["sh".into()], &job.command[..]].concat())
        }
        status => status,
    };
    let status = status.with_context(|| format!("cannot run {}", job.command[0].display()))?;
    if let Some(module) = status.success().then(|| written_module(&folder, &inputs)).flatten() {
        fs::copy(module, &arguments.output)?;
    }
    Ok(status)
}

impl Job {
    /// Deep enough for `../common.h` to stay inside `scratch`.
    fn folder_in(&self, scratch: &Path) -> PathBuf {
        let levels_up = |name: &Path| name.components().filter(|part| *part == Component::ParentDir).count();
        let depth = self.companions.iter().map(|(_, name)| levels_up(name)).max().unwrap_or(0);
        (0..=depth).fold(scratch.to_owned(), |path, _| path.join("test"))
    }

    fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if let Some(environment) = &self.environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        if let Some(folder) = &self.module_path {
            let inherited = env::var_os("PYTHONPATH").unwrap_or_default();
            let folders = env::split_paths(&inherited).chain([folder.clone()]);
            command.env("PYTHONPATH", env::join_paths(folders).unwrap_or(inherited.clone()));
        }
        command
    }
}

/// The SPIR-V module that the test wrote last, under whatever name.
fn written_module(folder: &Path, inputs: &[PathBuf]) -> Option<PathBuf> {
    let is_module = |path: &Path| -> io::Result<bool> {
        let mut magic = [0; 4];
        fs::File::open(path)?.read_exact(&mut magic)?;
        Ok(magic == SPIRV_MAGIC)
    };
    let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let modules = paths.filter(|path| !inputs.contains(path) && path.is_file() && is_module(path).unwrap_or(false));
    modules.max_by_key(|path| (path.metadata().and_then(|file| file.modified()).ok(), path.clone()))
}
