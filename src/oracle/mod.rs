//! Verdicts: what one run of one case on one pipeline says about the compilers in it.

mod lab;
mod route;

pub use lab::Lab;
pub use route::Route;

use diverge_targets::Outcome;
use diverge_triage::finding::ComparedValue;
use diverge_triage::signature::stack_functions;
use diverge_triage::{Diagnostic, Kind, Signature, bucket_id};

pub use diverge_triage::finding::Outcome as Status;

#[derive(Clone, Debug)]
pub enum Verdict {
    /// The pipeline ran the program and gave permitted results. They are listed if the [`Lab`] asks for that.
    Agreed(Vec<ComparedValue>),
    /// Every stage took the program, but it never ends or the pipeline has nothing to run.
    Compiled,
    /// Something in the pipeline, or our reader, does not support the program.
    Skipped(String),
    Failed(Box<Failure>),
    /// The run was cut short through no fault of a compiler.
    Interrupted(String),
}

#[derive(Clone, Debug, Default)]
pub struct Failure {
    pub kind: Kind,
    /// The stage or device that is to blame.
    pub stage: String,
    /// Its place in the pipeline. The device comes after the last step.
    pub position: usize,
    pub message: String,
    /// What tells this bug from others of its kind and stage. Wrong results and hangs have none until minimized.
    pub key: String,
    pub pass: Option<String>,
    pub frames: Vec<String>,
    pub log: String,
    pub comparison: Vec<ComparedValue>,
    /// Whether all that is wrong is that something is undefined, which a device may happen to get right.
    pub is_only_undefined: bool,
    /// An invocation on which a wrong result shows.
    pub invocation: u32,
    /// What an earlier stage made for the one that is to blame.
    pub input: Option<Vec<u8>>,
}

/// A stage or device, by its name and place in a pipeline.
#[derive(Clone, Copy)]
pub struct Culprit<'a> {
    pub name: &'a str,
    pub position: usize,
}

impl Culprit<'_> {
    pub fn failure(self, kind: Kind, message: impl Into<String>) -> Failure {
        Failure {
            kind,
            stage: self.name.into(),
            position: self.position,
            message: message.into(),
            ..Failure::default()
        }
    }

    /// A refusal or invalid output, known by the words of the complaint.
    pub fn complaint(self, kind: Kind, log: String) -> Verdict {
        let Diagnostic { message, key } = Diagnostic::of(&log);
        Failure { key, log, ..self.failure(kind, message) }.into()
    }

    /// The result of a call to this stage or device, or the verdict if there is none.
    pub fn accept<T>(self, outcome: Outcome<T>) -> Result<T, Verdict> {
        let crash = |log: String, Signature { message, key, pass, frames, .. }| {
            Failure { key, pass, frames, log, ..self.failure(Kind::Crash, message) }.into()
        };
        Err(match outcome {
            Outcome::Done(result) => return Ok(result),
            Outcome::Unsupported { reason } => Verdict::Skipped(reason),
            Outcome::Interrupted { reason } => Verdict::Interrupted(reason),
            Outcome::Crashed { log } => match Signature::of(&log) {
                signature if signature.kind.is_some() => crash(log, signature),
                _ => {
                    let Diagnostic { message, key } = Diagnostic::of(log.lines().last().unwrap_or_default());
                    crash(log, Signature { message, key, ..Signature::default() })
                }
            },
            // A program can catch its own crash, print it and exit.
            Outcome::Rejected { log, status: Some(status) } => match Signature::of(&log) {
                signature if signature.kind == Some(Kind::Crash) => crash(log, signature),
                _ if log.trim().is_empty() => {
                    self.complaint(Kind::Rejected, format!("exits with status {status} and no message"))
                }
                _ => self.complaint(Kind::Rejected, log),
            },
            Outcome::Rejected { log, status: None } => self.complaint(Kind::Rejected, log),
            Outcome::Hung { log } => {
                let (pass, frames) = (Signature::of(&log).pass, stack_functions(&log));
                Failure { pass, frames, log, ..self.failure(Kind::Hang, "does not finish within its time limit") }
                    .into()
            }
        })
    }
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Verdict {
        Verdict::Failed(Box::new(failure))
    }
}

impl Failure {
    /// Whether the two could be one bug.
    pub fn matches(&self, other: &Failure) -> bool {
        (self.kind, &self.stage, &self.key) == (other.kind, &other.stage, &other.key)
    }

    /// The bucket of a verdict that is another failure of this kind.
    pub fn other_bucket_in(&self, verdict: &Verdict) -> Option<String> {
        let Verdict::Failed(other) = verdict else { return None };
        (other.kind == self.kind && !other.matches(self)).then(|| bucket_id(&other.stage, other.kind, &other.key))
    }

    /// Whether its bucket is known only once the case is minimized.
    pub fn needs_sorting(&self) -> bool {
        matches!(self.kind, Kind::WrongResult | Kind::Hang)
    }
}

impl Verdict {
    /// What this run says about an earlier failure.
    pub fn status(&self, earlier: &Failure) -> Status {
        match self {
            Verdict::Failed(failure) if failure.matches(earlier) => Status::Failing,
            Verdict::Failed(_) => Status::Changed,
            Verdict::Compiled if earlier.kind == Kind::WrongResult => Status::CouldNotRun,
            Verdict::Agreed(_) | Verdict::Compiled => Status::Fixed,
            Verdict::Skipped(_) | Verdict::Interrupted(_) => Status::CouldNotRun,
        }
    }
}
