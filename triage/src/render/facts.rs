//! What the report and the page both say about a finding.

use crate::Finding;
use crate::finding::{ComparedValue, Outcome};
use crate::text::{printable_lines, shorten};

const MAX_LISTING_LINES: usize = 300;
/// With the log and the tables, a report stays under the 65,536 characters that GitHub takes.
const MAX_LISTING_CHARACTERS: usize = 20_000;
const MAX_COMPARED_VALUES: usize = 64;

/// Labels with their values, leaving out what is not known.
pub(super) fn facts(finding: &Finding) -> Vec<(&'static str, String)> {
    let compiler = &finding.compiler;
    let name = if compiler.version.split(' ').next() == Some(&compiler.name) { "" } else { &compiler.name };
    let rate = finding.reproduction.map(|rate| format!("{} of {} runs", rate.failures, rate.attempts));
    let unfinished = if finding.minimized { "" } else { "not finished" };
    let cure = finding.conditions.iter().find(|condition| condition.outcome == Outcome::Fixed);
    let facts = [
        ("Compiler", format!("{name} {}", compiler.version).trim().to_owned()),
        ("Build hash", compiler.hash.clone()),
        ("Pipeline", finding.pipeline.clone()),
        ("Level", finding.level.clone().unwrap_or_default()),
        ("Flags", finding.flags.join(" ")),
        ("Pass", finding.pass.clone().unwrap_or_default()),
        ("Needs", finding.features.join(", ")),
        ("Smallest change that cures it", cure.map(|condition| condition.change.clone()).unwrap_or_default()),
        ("Regression test", finding.test.clone().unwrap_or_default()),
        ("Fails in", rate.unwrap_or_default()),
        ("Minimization", unfinished.to_owned()),
        ("Seed", finding.seed.map(|seed| seed.to_string()).unwrap_or_default()),
        ("Bucket", finding.bucket.clone()),
        ("Found by", format!("diverge {}", finding.diverge_version).trim().to_owned()),
    ];
    facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

/// The start of a file, fit to be shown.
pub(super) struct Listing {
    pub text: String,
    pub is_whole: bool,
}

impl Listing {
    /// `None` for a binary or empty file.
    pub(super) fn of(text: &str) -> Option<Self> {
        let text = text.trim_start_matches(['\u{feff}', '\r', '\n']).trim_end();
        let end = text.match_indices('\n').nth(MAX_LISTING_LINES - 1).map_or(text.len(), |(end, _)| end);
        let shown = shorten(&text[..end], MAX_LISTING_CHARACTERS);
        let is_text = !text.is_empty() && !shown.contains('\0');
        is_text.then(|| Self { is_whole: shown == text, text: printable_lines(&shown) })
    }
}

/// The values to show, in order. When there are too many, those that agree give way to those that differ.
pub(super) fn shown_values(values: &[ComparedValue]) -> Vec<&ComparedValue> {
    let mut shown: Vec<_> = values.iter().enumerate().collect();
    shown.sort_by_key(|(_, value)| !value.differs);
    shown.truncate(MAX_COMPARED_VALUES);
    shown.sort_by_key(|&(position, _)| position);
    shown.into_iter().map(|(_, value)| value).collect()
}

/// A sentence such as "2 of 32 values differ."
pub(super) fn comparison_summary(values: &[ComparedValue]) -> String {
    let differing = values.iter().filter(|value| value.differs).count();
    let verb = if differing == 1 { "differs" } else { "differ" };
    let cut =
        if values.len() > MAX_COMPARED_VALUES { format!("; {MAX_COMPARED_VALUES} are shown") } else { String::new() };
    format!("{differing} of {} values {verb}{cut}.", values.len())
}
