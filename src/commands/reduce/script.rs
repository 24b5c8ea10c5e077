//! `diverge reduce TEST FILE...`: in place, as C-Reduce and C-Vise are called.

use super::files::{self, Input};
use super::launcher::Job;
use super::sandbox::Sandbox;
use super::session::{Reduced, Session, Summary, log_tail};
use anyhow::{Context, bail, ensure};
use diverge_targets::Outcome;
use std::io::{self, BufRead, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

/// C-Reduce's limit, which here applies until the original has been timed.
const FIRST_TIMEOUT: Duration = Duration::from_secs(300);
/// Runs of the test on the original, and again on the result, that must agree.
const REPEATS: usize = 3;

struct Script<'a, 's> {
    session: &'a Session<'s>,
    path: PathBuf,
    is_confined: bool,
    time_scale: f64,
}

pub fn reduce(session: &Session, test: &Path, paths: &[PathBuf]) -> anyhow::Result<Summary> {
    let mut inputs: Vec<Input> = paths.iter().map(|path| Input::read(path)).collect::<Result<_, _>>()?;
    let mut script = Script { session, path: executable(test)?, is_confined: true, time_scale: 1.0 };
    for (index, input) in inputs.iter().enumerate() {
        let name = input.name.display();
        ensure!(
            inputs[..index].iter().all(|other| other.name != input.name),
            "two of the files are called {name}, and the test sees them in one folder"
        );
        ensure!(fs::canonicalize(&input.path).ok() != fs::canonicalize(test).ok(), "{name} is the test itself");
        script.is_confined &= session.confines(input)?;
    }
    script.time_scale = script.check_original(&inputs)?;
    script.check_empty(&inputs)?;

    let mut summary = Summary::default();
    for input in &inputs {
        let (original, bytes) = (files::keep_original(&input.path, &input.bytes)?, input.bytes.len());
        summary.files.push(Reduced { path: input.path.clone(), original, bytes_before: bytes, bytes });
    }
    // A change to one file may free something in the others.
    let mut settled = 0;
    for index in (0..inputs.len()).cycle() {
        let sandbox = script.sandbox(&inputs, index)?;
        let bytes =
            session.shrink(&inputs[index], &inputs[index].path, |candidate| script.passes(&sandbox, candidate))?;
        settled = if bytes.len() < inputs[index].bytes.len() { 1 } else { settled + 1 };
        summary.files[index].bytes = bytes.len();
        inputs[index].bytes = bytes;
        if settled == inputs.len() || session.is_cancelled() {
            break;
        }
    }
    if !session.is_cancelled() {
        script.check_result(&inputs)?;
    }
    Ok(summary)
}

fn executable(test: &Path) -> anyhow::Result<PathBuf> {
    let name = test.display();
    let file = fs::metadata(test).with_context(|| format!("cannot find the test {name}"))?;
    ensure!(file.is_file(), "the test {name} is not a file");
    ensure!(
        file.permissions().mode() & 0o111 != 0,
        "the test {name} is not executable; it comes before the files, and needs `chmod +x`"
    );
    let mut first_line = Vec::new();
    io::BufReader::new(fs::File::open(test)?.take(4096)).read_until(b'\n', &mut first_line)?;
    let is_crlf = first_line.starts_with("\u{feff}".as_bytes())
        || (first_line.starts_with(b"#!") && first_line.ends_with(b"\r\n"));
    ensure!(!is_crlf, "the test {name} has CRLF line endings or a BOM, which hide its `#!` line from the system");
    Ok(std::path::absolute(test)?)
}

impl Script<'_, '_> {
    fn job(&self, inputs: &[Input], index: usize) -> Job {
        let others = inputs.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, other)| other);
        let others =
            others.flat_map(|other| other.names().into_iter().map(|name| (other.folder.join(&other.name), name)));
        Job {
            command: vec![self.path.clone().into()],
            names: inputs[index].names(),
            companions: inputs.iter().flat_map(Input::headers).chain(others).collect(),
            environment: Some(env::vars_os().collect()),
            module_path: None,
            is_confined: self.is_confined,
        }
    }

    fn timeout(&self) -> Duration {
        self.session.arguments.timeout.unwrap_or(FIRST_TIMEOUT)
    }

    fn sandbox(&self, inputs: &[Input], index: usize) -> anyhow::Result<Sandbox> {
        self.session.sandbox(&self.job(inputs, index), self.timeout())
    }

    fn run(&self, sandbox: &Sandbox, candidate: &[u8]) -> io::Result<Outcome<Vec<u8>>> {
        self.session.test(|lab| {
            lab.runner.set_time_scale(self.time_scale);
            sandbox.run(&mut lab.runner, candidate)
        })
    }

    fn passes(&self, sandbox: &Sandbox, candidate: &[u8]) -> io::Result<bool> {
        Ok(matches!(self.run(sandbox, candidate)?, Outcome::Done(_)))
    }

    /// The failures among several runs on the files as they are.
    fn repeat(&self, inputs: &[Input]) -> anyhow::Result<Vec<Outcome<Vec<u8>>>> {
        let sandbox = self.sandbox(inputs, 0)?;
        let mut failures = Vec::new();
        for _ in 0..REPEATS {
            match self.run(&sandbox, &inputs[0].bytes)? {
                Outcome::Done(_) => {}
                Outcome::Hung { log } => {
                    bail!("the test timed out on the files as they are; `--timeout` sets the limit{}", log_tail(&log))
                }
                failure => failures.push(failure),
            }
        }
        Ok(failures)
    }

    /// Returns the time scale for candidates.
    fn check_original(&self, inputs: &[Input]) -> anyhow::Result<f64> {
        let started = Instant::now();
        let failures = self.repeat(inputs)?;
        let Some(failure) = failures.first() else {
            return Ok(self.session.time_scale(started.elapsed() / REPEATS as u32, self.timeout()));
        };
        let log = log_tail(failure.text());
        ensure!(
            failures.len() == REPEATS,
            "the test is flaky: it failed in {} of {REPEATS} runs on the original{log}",
            failures.len()
        );
        let status = if let Outcome::Rejected { status: Some(status), .. } = failure {
            format!(" with status {status}")
        } else {
            String::new()
        };
        let confinement = if self.is_confined {
            " It can write only there and in $TMPDIR, unless you pass --unconfined."
        } else {
            ""
        };
        bail!(
            "the test fails on the original{status}. It must exit with 0 \
             in a fresh folder that holds only {}.{confinement}{log}",
            inputs.iter().map(|input| input.name.to_string_lossy()).collect::<Vec<_>>().join(", "),
        )
    }

    fn check_empty(&self, inputs: &[Input]) -> anyhow::Result<()> {
        let mut job = self.job(inputs, 0);
        job.names = inputs.iter().flat_map(Input::names).collect();
        let passes = self.passes(&self.session.sandbox(&job, self.timeout())?, b"")?;
        ensure!(
            !passes,
            "the test passes on an empty file, so it would keep nothing. \
             It must read {} from its working folder, not by an absolute path",
            inputs[0].name.display()
        );
        Ok(())
    }

    fn check_result(&self, inputs: &[Input]) -> anyhow::Result<()> {
        let failures = self.repeat(inputs)?.len();
        ensure!(
            failures == 0,
            "the test is flaky: it failed in {failures} of {REPEATS} runs on the result, which it had passed on. \
             The original is kept beside it"
        );
        Ok(())
    }
}
