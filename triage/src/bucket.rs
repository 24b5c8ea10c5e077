//! Kinds of failure, and the ids that tell one bug from another.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The way in which a compiler failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    WrongResult,
    #[default]
    Crash,
    Hang,
    InvalidOutput,
    /// A valid program was refused.
    Rejected,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::WrongResult => "wrong-result",
            Kind::Crash => "crash",
            Kind::Hang => "hang",
            Kind::InvalidOutput => "invalid-output",
            Kind::Rejected => "rejected",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

pub(crate) const BUCKET_DIGITS: usize = 12;

/// Twelve hex digits that name a bug. The stage is empty for a log whose origin is unknown.
///
/// Ids are stored in users' folders of known findings, so the hash must never change.
pub fn bucket_id(stage: &str, kind: Kind, key: &str) -> String {
    let hash = xxhash_rust::xxh3::xxh3_64([stage, kind.name(), key].join("\0").as_bytes());
    format!("{hash:016x}")[..BUCKET_DIGITS].to_owned()
}

pub(crate) fn is_bucket_id(text: &str) -> bool {
    text.len() == BUCKET_DIGITS && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}
