//! Runs a command on candidates, each time in a fresh folder.

use super::launcher::{CANNOT_START, Job, SUBCOMMAND};
use anyhow::Context;
use diverge_targets::{Catalog, Outcome, Pipeline, Runner};
use std::time::Duration;
use std::{env, fs, io};
use tempfile::TempDir;

/// The placeholder for SPIR-V output in a command's words, and the name that it gets.
pub const OUTPUT: (&str, &str) = ("{output}", "diverge-output.spv");
/// Makes `spirv-val` accept a module for any API.
pub const ANY_ENVIRONMENT: [&str; 2] = ["--target-env", "spv1.6"];

/// The launcher, declared as a stage of its own.
pub struct Sandbox {
    pub pipeline: Pipeline,
    _folder: TempDir,
}

impl Sandbox {
    pub fn new(job: &Job, timeout: Duration, memory: &str) -> anyhow::Result<Self> {
        let folder = declare_stage(job, timeout, memory).context("cannot write to the temporary folder")?;
        let catalog = Catalog::load(Some(&folder.path().join("stage.toml")));
        let catalog = catalog
            .ok()
            .with_context(|| format!("`--memory {memory}`: expected a size of 16MiB or more, such as 4GiB"))?;
        let pipeline = catalog.select(&["command+interp".into()])?.pop().context("the command is not usable")?;
        Ok(Self { pipeline, _folder: folder })
    }

    /// A success holds the SPIR-V module that the command wrote, or nothing.
    /// An outcome that says nothing about the candidate, such as a full disk, is an error.
    pub fn run(&self, runner: &mut Runner, candidate: &[u8]) -> io::Result<Outcome<Vec<u8>>> {
        match runner.compile(&self.pipeline.steps[0].stage, &[], candidate) {
            Outcome::Interrupted { reason } if !is_deliberate_kill(&reason) => Err(io::Error::other(reason)),
            outcome => self.check_log(outcome.text()).map(|()| outcome),
        }
    }

    /// Fails if the log is the launcher's own complaint.
    pub fn check_log(&self, log: &str) -> io::Result<()> {
        let complaint = log.strip_prefix("error: ").filter(|reason| reason.starts_with(CANNOT_START));
        complaint.map_or(Ok(()), |reason| Err(io::Error::other(reason.lines().next().unwrap_or(reason))))
    }
}

fn declare_stage(job: &Job, timeout: Duration, memory: &str) -> anyhow::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("diverge-reduce-").tempdir()?;
    let job_path = std::path::absolute(folder.path().join("job.json"))?;
    fs::write(&job_path, serde_json::to_vec(job)?)?;
    // JSON's strings and arrays are TOML's too.
    let command = serde_json::to_string(&(env::current_exe()?, SUBCOMMAND, job_path, "{input}", "{output}"))?;
    let (timeout, memory) = (timeout.as_millis(), serde_json::to_string(memory)?);
    let table = format!(
        "[stage.command]
        input = 'spirv'
        output = 'spirv'
        command = {command}
        validate = {ANY_ENVIRONMENT:?}
        timeout = '{timeout}ms'
        memory = {memory}"
    );
    fs::write(folder.path().join("stage.toml"), table)?;
    Ok(folder)
}

/// Tests end their own children with `timeout -s KILL`, and pass the status on. That only loses the candidate.
pub fn is_deliberate_kill(reason: &str) -> bool {
    reason.starts_with("killed")
}
