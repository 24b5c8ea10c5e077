//! Finds the line that best describes a log's failure, in one pass and bounded memory.

use super::formats::{FORMATS, Format, Identity, Rank};
use super::wrapping::{Wrapping, is_quotation, plain_text};
use crate::text::decoded;
use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::{memchr, memrchr};
use std::io::{self, Read};
use std::sync::OnceLock;

const BLOCK_BYTES: u64 = 256 << 10;
/// LLVM prints a whole function between the name of the pass and the broken rule.
const BYTES_BEFORE: usize = 128 << 10;
/// Mesa prints a whole shader between its banner and the broken rule.
const BYTES_AFTER: usize = 4 << 20;
/// A failure's line is read this far on each side of the words that gave it away.
const LINE_REACH: usize = 8 << 10;

/// A failure with its surroundings, free of colours and prefixes.
pub(super) struct Excerpt {
    pub format: &'static Format,
    pub before: String,
    /// From the failure's line up to the next failure of the same format.
    pub text: String,
}

impl Excerpt {
    pub(super) fn find(log: impl Read) -> io::Result<Option<Self>> {
        let mut log = decoded(log);
        let mut search = Search::default();
        let mut pending = Vec::new();
        while !search.is_settled() {
            let ended = log.by_ref().take(BLOCK_BYTES).read_to_end(&mut pending)? == 0;
            let whole_lines = memrchr(b'\n', &pending).filter(|_| !ended).map_or(pending.len(), |end| end + 1);
            search.feed(&plain_text(&pending[..whole_lines]));
            pending.drain(..whole_lines);
            if ended {
                break;
            }
        }
        Ok(search.best.map(Candidate::into_excerpt))
    }

    pub(super) fn line(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }
}

struct Candidate {
    format: &'static Format,
    wrapping: Wrapping,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Candidate {
    fn extend(&mut self, bytes: &[u8]) {
        self.after.extend(&bytes[..bytes.len().min(BYTES_AFTER - self.after.len())]);
    }

    fn into_excerpt(self) -> Excerpt {
        let Self { format, wrapping, .. } = self;
        let (before, after) = (String::from_utf8_lossy(&self.before), String::from_utf8_lossy(&self.after));
        // Signals and stack overflows are announced over several lines, all of which belong to them.
        let is_one_line = format.rank == Rank::Cause && format.identity != Identity::Recursion;
        let mut lines: Vec<&str> = Vec::new();
        for line in after.lines().map(|line| wrapping.remove(line)) {
            if !lines.is_empty() && format.matches(line.trim_start()) {
                if lines.iter().rfind(|line| !line.is_empty()).copied() == format.superseded_by {
                    lines.clear();
                } else if is_one_line || format.superseded_by.is_some() {
                    break;
                }
            }
            lines.push(line);
        }
        Excerpt {
            format,
            before: before.lines().flat_map(|line| [wrapping.remove(line), "\n"]).collect(),
            text: lines.join("\n") + "\n",
        }
    }
}

#[derive(Default)]
struct Search {
    best: Option<Candidate>,
    /// The end of what was fed so far.
    tail: Vec<u8>,
}

impl Search {
    /// The lowest rank that would improve on the best line so far.
    fn wanted(&self) -> Option<Rank> {
        Rank::ALL.into_iter().find(|&rank| self.best.as_ref().is_none_or(|best| rank > best.format.rank))
    }

    fn is_settled(&self) -> bool {
        self.wanted().is_none() && self.best.as_ref().is_some_and(|best| best.after.len() == BYTES_AFTER)
    }

    fn feed(&mut self, block: &[u8]) {
        if let Some(best) = &mut self.best {
            best.extend(block);
        }
        let mut position = 0;
        while let Some(wanted) = self.wanted()
            && let Some(hit) = Needles::of(wanted).searcher.find(&block[position..])
        {
            let hit = position + hit.start();
            let (floor, ceiling) = (hit.saturating_sub(LINE_REACH), block.len().min(hit + LINE_REACH));
            let start = memrchr(b'\n', &block[floor..hit]).map_or(floor, |newline| floor + newline + 1);
            position = memchr(b'\n', &block[hit..ceiling]).map_or(ceiling, |newline| hit + newline);

            let line = String::from_utf8_lossy(&block[start..position]);
            let wrapping = Wrapping::of(&line);
            let line = wrapping.remove(&line);
            if Needles::of(wanted).could_match(line)
                && let Some(format) = FORMATS.iter().find(|format| format.matches(line))
                && format.rank >= wanted
            {
                let before = last_bytes(&self.tail, &block[..start]);
                self.best.insert(Candidate { format, wrapping, before, after: Vec::new() }).extend(&block[start..]);
            }
        }
        self.tail = last_bytes(&self.tail, block);
    }
}

impl Format {
    fn matches(&self, line: &str) -> bool {
        self.needles.iter().any(|needle| line.contains(needle)) && self.line.is_match(line) && !is_quotation(line)
    }
}

fn last_bytes(earlier: &[u8], later: &[u8]) -> Vec<u8> {
    let later = &later[later.len().saturating_sub(BYTES_BEFORE)..];
    [&earlier[earlier.len().saturating_sub(BYTES_BEFORE - later.len())..], later].concat()
}

/// The needles of every format of some rank or higher, so that a million errors are skipped at full speed once
/// the first has been seen.
struct Needles {
    searcher: AhoCorasick,
    /// The format that each needle belongs to.
    formats: Vec<&'static Format>,
}

impl Needles {
    fn of(lowest: Rank) -> &'static Self {
        static BY_RANK: [OnceLock<Needles>; Rank::ALL.len()] = [const { OnceLock::new() }; Rank::ALL.len()];
        BY_RANK[lowest as usize].get_or_init(|| {
            let formats = FORMATS.iter().filter(|format| format.rank >= lowest);
            let (needles, formats): (Vec<&str>, _) =
                formats.flat_map(|format| format.needles.iter().map(move |&needle| (needle, format))).unzip();
            let searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(needles);
            Self { searcher: searcher.expect("needles are constants"), formats }
        })
    }

    /// Turns away an innocent line without asking every format.
    fn could_match(&self, line: &str) -> bool {
        self.searcher.find_overlapping_iter(line).any(|hit| self.formats[hit.pattern()].line.is_match(line))
    }
}
