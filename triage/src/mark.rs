//! What people have decided about a finding, and how it stands beside those that were known.

use serde::{Deserialize, Serialize};

/// The contents of `mark.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    #[serde(flatten)]
    pub decision: Decision,
    /// Microseconds since 1970. Where copies of a finding meet, the latest mark wins.
    #[serde(default)]
    pub marked_at: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Decision {
    Reported {
        url: String,
    },
    Intended {
        #[serde(default)]
        reason: String,
    },
    /// Takes an earlier mark back, in every copy that this one meets.
    Open,
}

impl Decision {
    pub fn description(&self) -> String {
        match self {
            Decision::Reported { url } => format!("reported at {url}"),
            Decision::Intended { reason } if reason.is_empty() => "intended".into(),
            Decision::Intended { reason } => format!("intended: {reason}"),
            Decision::Open => "not marked".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    /// It is among the known findings, or marked.
    Known,
    /// The baseline build has it too.
    Baseline,
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Standing::New => "new",
            Standing::Known => "known",
            Standing::Baseline => "baseline",
        }
    }
}
