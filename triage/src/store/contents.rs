//! The files of a finding, in memory.

use super::error::Error;
use super::folder::{FINDING_FILE, MARK_FILE, MAX_FILE_BYTES, is_plain_name, over_the_limit};
use crate::Scrubber;
use crate::finding::FileNames;
use crate::signature::without_escapes;

pub const MAX_EXAMPLES: usize = 3;
const MAX_LOG_BYTES: usize = 1 << 20;

const LOG_FILE: &str = "log.txt";
pub(crate) const REPORT_FILE: &str = "report.md";
pub(super) const SCRIPT_FILE: &str = "repro.sh";

/// A named file. It is stored byte for byte, since any change might lose the failure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Attachment {
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The smallest failing input, in the compiler's own language and as text if it has such a form.
    pub repro: Attachment,
    /// The program that first failed.
    pub original: Option<Attachment>,
    /// The program that `repro` was printed from, if that is another file.
    pub minimized: Option<Attachment>,
    /// What the compiler printed. It is scrubbed, and the middle of a long one is left out.
    pub log: String,
    /// Other programs of the bucket. Only the first [`MAX_EXAMPLES`] are kept.
    pub examples: Vec<Attachment>,
    /// Anything else, such as the binary that the commands read or a test for the compiler's suite.
    pub extra: Vec<Attachment>,
}

impl Contents {
    fn kept_examples(&self) -> &[Attachment] {
        &self.examples[..self.examples.len().min(MAX_EXAMPLES)]
    }

    pub(super) fn names(&self) -> FileNames {
        let name = |file: &Attachment| file.name.clone();
        FileNames {
            original: self.original.as_ref().map(name),
            minimized: self.minimized.as_ref().map(name),
            log: (!self.log.is_empty()).then(|| LOG_FILE.to_owned()),
            examples: self.kept_examples().iter().map(name).collect(),
            extra: self.extra.iter().map(name).collect(),
        }
    }

    /// Each attachment once, though it may have several roles.
    pub(super) fn attachments(&self) -> Result<Vec<&Attachment>, Error> {
        let programs = [&self.repro].into_iter().chain(&self.original).chain(&self.minimized);
        let mut distinct: Vec<&Attachment> = Vec::new();
        for file in programs.chain(self.kept_examples()).chain(&self.extra) {
            let invalid = |problem: &str| Err(Error::Invalid(format!("{:?} {problem}", file.name)));
            if !is_plain_name(&file.name)
                || [FINDING_FILE, MARK_FILE, LOG_FILE, REPORT_FILE, SCRIPT_FILE].contains(&&*file.name)
            {
                return invalid("cannot be the name of one of its files");
            }
            if file.bytes.len() > MAX_FILE_BYTES {
                return invalid(&over_the_limit());
            }
            match distinct.iter().find(|earlier| earlier.name == file.name) {
                Some(earlier) if earlier.bytes != file.bytes => return invalid("names two different files"),
                Some(_) => {}
                None => distinct.push(file),
            }
        }
        Ok(distinct)
    }

    pub(super) fn shareable_log(&self, scrubber: &Scrubber) -> String {
        // Colours go first, because they can split a path or a name.
        let scrub = |text: &str| scrubber.text(&String::from_utf8_lossy(&without_escapes(text.as_bytes())));
        let log = &self.log;
        if log.len() <= MAX_LOG_BYTES {
            return scrub(log);
        }
        let head = &log[..log.floor_char_boundary(MAX_LOG_BYTES / 2)];
        let tail = &log[log.ceil_char_boundary(log.len() - MAX_LOG_BYTES / 2)..];
        // Half a path would not be recognized as private.
        let head = head.rsplit_once('\n').map_or(head, |(lines, _)| lines);
        let tail = tail.split_once('\n').map_or(tail, |(_, lines)| lines);
        format!("{}\n[{} bytes left out]\n{}", scrub(head), log.len() - head.len() - tail.len(), scrub(tail))
    }
}
