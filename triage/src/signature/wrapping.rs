//! Takes off what terminals, CI systems, test runners and mail put around a compiler's lines.

use crate::pattern::Pattern;
use std::borrow::Cow;

const ESCAPE: u8 = 0x1b;

/// Prefixes that a compiler never prints itself: timestamps, the system log's and MSBuild's tags,
/// quotation marks, lit's gutter and process ids.
static WRAPPER: Pattern = Pattern::new(concat!(
    r"^(?:(?:[^\t]*\t[^\t]*\t)?\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: \d\d[OE][ +]| |$)",
    r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d [^ ]+ [^ ]+:(?: |$)|\d+>",
    r"|\[ *\d+\.\d+\] | *> ?|# \|(?: |$)| *==\d+== ?|##\[error\]|\x{feff})+",
));

/// Prefixes that could be part of the output, as CTest's `3: ` could be a Rust frame. They come off
/// only where the failure's own line has one: CTest, Docker, Compose, pytest and bracketed labels.
static LABEL: Pattern = Pattern::new(
    r"^(?:\d+:(?: |$)|#\d+ \d+\.\d+ ?|[A-Za-z][\w.-]* +\|(?: |$)|E(?:   |$)|(?:\[[^\]]{1,60}\]:?(?: |$))+)",
);

/// Lines that quote a failure without being one: source excerpts, test expectations, warnings and passed tests.
static QUOTATION: Pattern = Pattern::new(concat!(
    r"^(?:\d* *(?:\||│)|(?://|[;#]) *(?:[A-Z][\w-]*:|expected-)|(?:[^ ]+ |[^:]+(?::\d+)+: )?(?:warning|note|remark): ",
    r#"|(?:PASS|XFAIL): |test .* \.\.\. ok$|[$+] )|"\)?;$"#,
));

/// Removes colours and cursor movements. A regular expression is ten times slower on a coloured build log.
pub(crate) fn without_escapes(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut escapes = memchr::memchr_iter(ESCAPE, bytes).peekable();
    if escapes.peek().is_none() {
        return Cow::Borrowed(bytes);
    }
    let mut plain = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for start in escapes {
        let length = match &bytes[start + 1..] {
            [b'(', b'B', ..] => 3,
            [b'[', rest @ ..] => match rest.iter().position(|byte| !matches!(byte, b'0'..=b'?')) {
                Some(last) if rest[last].is_ascii_alphabetic() => last + 3,
                _ => continue,
            },
            _ => continue,
        };
        plain.extend_from_slice(&bytes[copied..start]);
        copied = start + length;
    }
    plain.extend_from_slice(&bytes[copied..]);
    Cow::Owned(plain)
}

/// The text as a terminal shows it, with the ordinary spaces that a web page or mail turned into no-break ones.
pub(super) fn plain_text(bytes: &[u8]) -> Vec<u8> {
    const NO_BREAK_SPACE: &str = "\u{a0}";
    let mut text = without_escapes(bytes).into_owned();
    if memchr::memmem::find(&text, NO_BREAK_SPACE.as_bytes()).is_some() {
        text = String::from_utf8_lossy(&text).replace(NO_BREAK_SPACE, " ").into_bytes();
    }
    // What overwrites a progress line is a line of its own.
    let is_lone = |&index: &usize| !matches!(text.get(index + 1), Some(b'\r' | b'\n'));
    for index in memchr::memchr_iter(b'\r', &text).filter(is_lone).collect::<Vec<_>>() {
        text[index] = b'\n';
    }
    text
}

fn strip<'a>(prefix: &Pattern, line: &'a str) -> &'a str {
    &line[prefix.find(line).map_or(0, |found| found.end())..]
}

fn without_wrapper(line: &str) -> &str {
    strip(&WRAPPER, line.trim_end())
}

/// How the lines around a failure are wrapped, learnt from the failure's own line.
#[derive(Clone, Copy)]
pub(super) struct Wrapping {
    labelled: bool,
    indent: usize,
}

impl Wrapping {
    pub(super) fn of(line: &str) -> Self {
        let labelled = LABEL.is_match(without_wrapper(line));
        let bare = Self { labelled, indent: 0 }.remove(line);
        Self { labelled, indent: bare.len() - bare.trim_start_matches([' ', '\t']).len() }
    }

    /// The line as the compiler printed it.
    pub(super) fn remove(self, line: &str) -> &str {
        let mut line = without_wrapper(line);
        if self.labelled {
            line = strip(&WRAPPER, strip(&LABEL, line));
        }
        &line[line.bytes().take(self.indent).take_while(|byte| matches!(byte, b' ' | b'\t')).count()..]
    }
}

pub(super) fn is_quotation(line: &str) -> bool {
    QUOTATION.is_match(line)
}
