//! From a compiler's log to the few facts that identify its bug.
//!
//! `excerpt` finds the telling line with the table in `formats`, `failure` reads the message, pass and
//! `stack` around it, and `message` masks whatever depends on the input.

mod excerpt;
mod failure;
mod formats;
mod message;
mod signal;
mod stack;
mod symbol;
mod wrapping;

pub use message::normalize_message;
pub(crate) use wrapping::without_escapes;

use crate::text::{one_line, shorten};
use crate::{Kind, bucket_id};
use excerpt::Excerpt;
use failure::Failure;
use serde::{Serialize, Serializer};
use std::io::{self, Read};

const MAX_MESSAGE_CHARACTERS: usize = 600;
const MAX_FRAMES: usize = 8;

/// What a log says about its failure. The default is the signature of a log that holds none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Signature {
    #[serde(serialize_with = "kind_or_none")]
    pub kind: Option<Kind>,
    /// One line, as the compiler worded it.
    pub message: String,
    pub pass: Option<String>,
    /// The compiler's own functions, innermost first.
    pub frames: Vec<String>,
    /// The id of `key` with no stage. A campaign makes its own with [`bucket_id`].
    pub bucket: Option<String>,
    /// The log held too little to tell this bug from others like it.
    pub weak: bool,
    /// The text that the bucket is a hash of.
    pub key: String,
}

fn kind_or_none<S: Serializer>(kind: &Option<Kind>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(kind.map_or("none", Kind::name))
}

impl Signature {
    /// The signature of a log that is in memory, as text or bytes.
    pub fn of(log: impl AsRef<[u8]>) -> Self {
        Self::read(log.as_ref()).expect("reading from memory cannot fail")
    }

    /// The signature of a log of any size. Reading stops early once the rest cannot change the answer.
    pub fn read(log: impl Read) -> io::Result<Self> {
        let Some(excerpt) = Excerpt::find(log)? else { return Ok(Self::default()) };
        let failure = Failure::read(&excerpt);
        let key = failure.key();
        let mut frames = failure.stack.functions;
        frames.dedup();
        frames.truncate(MAX_FRAMES);
        Ok(Self {
            kind: Some(failure.kind),
            message: failure.message,
            pass: failure.pass,
            frames,
            bucket: Some(bucket_id("", failure.kind, &key.text)),
            weak: key.weak,
            key: key.text,
        })
    }
}

/// The complaint of a compiler that refused its input, or of a validator that refused its output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The first error with its causes, on one line.
    pub message: String,
    /// The message as [`normalize_message`] leaves it.
    pub key: String,
}

impl Diagnostic {
    /// Reads output that is known to be a complaint: a tool's whole log, or a library's error with its causes.
    pub fn of(output: &str) -> Self {
        let mut message = Signature::of(output).message;
        if message.is_empty() {
            let mut lines = output.lines().map(str::trim_end).skip_while(|line| line.is_empty());
            let first = lines.next().unwrap_or_default();
            message = shorten(&one_line(&message::with_causes(first, lines)), MAX_MESSAGE_CHARACTERS);
        }
        Self { key: normalize_message(&message), message }
    }
}

/// The compiler's own functions in the first stack trace of the text, innermost first.
pub fn stack_functions(trace: &str) -> Vec<String> {
    stack::Stack::all(trace).into_iter().next().unwrap_or_default().functions
}

/// The key of a hang: its pass, or else the innermost function that every sample of its stack has, since
/// the endless loop is there or further out. Samples come from [`stack_functions`]. Empty if neither is known.
pub fn hang_key(pass: Option<&str>, samples: &[Vec<String>]) -> String {
    let mut samples = samples.iter().filter(|sample| !sample.is_empty());
    let first = samples.next().into_iter().flatten();
    let mut shared = first.filter(|function| samples.clone().all(|sample| sample.contains(function)));
    let function = || shared.find(|function| !stack::is_accessor(function)).map(String::as_str);
    pass.or_else(function).unwrap_or_default().to_owned()
}
