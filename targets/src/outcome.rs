//! How one call to a compiler or device ended.

use serde::{Deserialize, Serialize};

/// The reason of a call that the cancel flag or the deadline interrupted.
pub const CANCELLED: &str = "cancelled";

/// How one call ended. A log is standard output and standard error together, cut down to its head and tail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub enum Outcome<T> {
    /// It succeeded. A command that exits with 0 and writes no output file gives no bytes.
    Done(T),
    /// It reported an error. A command may have crashed and said so only in its log.
    Rejected {
        /// What it printed.
        log: String,
        /// A command's exit status, which is not 0. Libraries and drivers have none.
        status: Option<i32>,
    },
    /// It says that it does not implement something in the input. This is never a finding.
    Unsupported {
        /// The compiler's words.
        reason: String,
    },
    /// It panicked, died of a signal or passed its memory limit.
    Crashed {
        /// What it printed, with a stack where there is one. A signal or the memory limit is the last line.
        log: String,
    },
    /// It spent its whole time limit computing, or as long asleep.
    Hung {
        /// What it printed, with a sampled stack where there is one.
        log: String,
    },
    /// The call ended through no fault of the compiler: it was cancelled, killed from outside, could not start, or
    /// the disk is full. This is never a finding.
    Interrupted {
        /// Which of those it was.
        reason: String,
    },
}

impl<T> Outcome<T> {
    /// Converts the result of a success.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Outcome<U> {
        self.into_result().map_or_else(|failure| failure, |value| Outcome::Done(convert(value)))
    }

    /// Splits success from failure, so that `?` can pass the failure on as an outcome of any type.
    pub fn into_result<U>(self) -> Result<T, Outcome<U>> {
        Err(match self {
            Self::Done(value) => return Ok(value),
            Self::Rejected { log, status } => Outcome::Rejected { log, status },
            Self::Unsupported { reason } => Outcome::Unsupported { reason },
            Self::Crashed { log } => Outcome::Crashed { log },
            Self::Hung { log } => Outcome::Hung { log },
            Self::Interrupted { reason } => Outcome::Interrupted { reason },
        })
    }

    /// The log or reason of a failure. It is empty for a success.
    pub fn text(&self) -> &str {
        match self {
            Self::Done(_) => "",
            Self::Rejected { log, .. } | Self::Crashed { log } | Self::Hung { log } => log,
            Self::Unsupported { reason } | Self::Interrupted { reason } => reason,
        }
    }

    pub(crate) fn rejected(log: impl Into<String>) -> Self {
        Self::Rejected { log: log.into(), status: None }
    }

    pub(crate) fn interrupted(reason: impl Into<String>) -> Self {
        Self::Interrupted { reason: reason.into() }
    }
}
