//! `report.md`.

use super::facts::{Listing, comparison_summary, facts, shown_values};
use super::script::{commands, lines};
use crate::finding::{ComparedValue, Condition, Variant};
use crate::text::{printable, printable_lines, shorten};
use crate::{Finding, Kind};

/// A longer test is only named, to keep the report within what a tracker takes.
const MAX_SHOWN_TEST_BYTES: usize = 6000;
const MAX_VARIANTS: usize = 20;
const MAX_VARIANT_CHARACTERS: usize = 160;

/// A report to paste into the compiler's tracker. `test` is the text of [`Finding::test`].
pub fn report(finding: &Finding, source: &str, log: &str, test: &str) -> String {
    let facts = facts(finding).into_iter().map(|(label, value)| format!("- **{label}:** {}", prose(&value)));
    let mut blocks = vec![format!("# {}", prose(&finding.title)), facts.collect::<Vec<_>>().join("\n")];

    blocks.push("## Reproducer".to_owned());
    blocks.extend(file(&finding.repro, Listing::of(source)));
    if finding.standalone_commands().is_empty() && !finding.commands.is_empty() {
        blocks.push("This compiles it:".to_owned());
        blocks.push(fenced("sh", &printable_lines(&lines(&finding.commands))));
        blocks.push("This also runs the output and compares its results:".to_owned());
    }
    blocks.push(fenced("sh", &printable_lines(&commands(finding))));
    // Other tests repeat the reproducer. This one may hold IR that was made from it.
    if let Some(name) = finding.test.as_ref().filter(|name| name.ends_with(".ll") && !finding.repro.ends_with(".ll")) {
        blocks.push("## Reduced IR".to_owned());
        blocks.extend(file(name, Listing::of(test).filter(|_| test.len() <= MAX_SHOWN_TEST_BYTES)));
    }

    blocks.extend(["## Expected and actual".to_owned(), expectation(finding.kind).to_owned()]);
    blocks.extend(Listing::of(&finding.message).map(|message| fenced("text", &message.text)));
    if !finding.comparison.is_empty() {
        blocks.push(comparison_summary(&finding.comparison));
        let rows = shown_values(&finding.comparison).into_iter().map(comparison_row);
        blocks.push(table(["Place", "Lane", "Expected", "Actual", ""], rows));
    }
    if let Some(frames) = Listing::of(&finding.frames.join("\n")) {
        blocks.extend(["The compiler's frames, innermost first:".to_owned(), fenced("text", &frames.text)]);
    }

    if !finding.conditions.is_empty() {
        let row = |condition: &Condition| [prose(&condition.change), condition.outcome.description().to_owned()];
        blocks.push("## Conditions".to_owned());
        blocks.push(table(["Change", "The failure"], finding.conditions.iter().map(row)));
    }
    if !finding.variants.is_empty() {
        let row = |Variant { stage, kind, message, features, .. }: &Variant| {
            [
                prose(stage),
                kind.to_string(),
                prose(&features.join(", ")),
                code(&shorten(message, MAX_VARIANT_CHARACTERS)),
            ]
        };
        let introduction = "These are taken for the same defect. `finding.json` has a program for each.";
        blocks.extend(["## Variants".to_owned(), introduction.to_owned()]);
        blocks.push(table(["Stage", "Kind", "Needs", "Message"], finding.variants.iter().take(MAX_VARIANTS).map(row)));
    }
    if let Some((name, log)) = finding.files.log.as_ref().zip(Listing::of(log)) {
        blocks.push("## Log".to_owned());
        blocks.extend(file(name, Some(log)));
    }
    blocks.join("\n\n") + "\n"
}

fn expectation(kind: Kind) -> &'static str {
    match kind {
        Kind::WrongResult => "The compiled program should give the results that its source defines. It gives others:",
        Kind::Crash => "The compiler should give output or a diagnostic. It crashes:",
        Kind::Hang => "The compiler should finish. It runs into its time limit:",
        Kind::InvalidOutput => "The compiler's output should be valid. It is not:",
        Kind::Rejected => "The program should compile. It is refused:",
    }
}

fn file(name: &str, listing: Option<Listing>) -> Vec<String> {
    let Some(listing) = listing else { return vec![format!("See the file {}.", code(name))] };
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let language = match extension {
        "ll" => "llvm",
        "py" => "python",
        "cu" => "cuda",
        "comp" | "frag" | "vert" => "glsl",
        "glsl" | "hlsl" | "wgsl" | "c" | "cpp" => extension,
        _ => "text",
    };
    let part = if listing.is_whole { "" } else { "The start of " };
    vec![format!("{part}{}:", code(name)), fenced(language, &listing.text)]
}

fn comparison_row(value: &ComparedValue) -> [String; 5] {
    let lane = value.lane.map(|lane| lane.to_string()).unwrap_or_default();
    let mark = if value.differs { "**differs**" } else { "" };
    [code(&value.place), lane, code(&value.expected), code(&value.actual), mark.to_owned()]
}

pub(super) fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> String {
    let rows = [header.map(str::to_owned), ["---"; COLUMNS].map(str::to_owned)].into_iter().chain(rows);
    let line = |cells: [String; COLUMNS]| format!("| {} |", cells.map(|cell| cell.replace('|', r"\|")).join(" | "));
    rows.map(line).collect::<Vec<_>>().join("\n")
}

/// More backticks than the text has in a row, and at least `minimum`.
fn backticks(text: &str, minimum: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(minimum.max(longest + 1))
}

fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{text}\n{fence}")
}

pub(super) fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let (fence, padding) = (backticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", printable(text))
}

/// Puts each word that is not plain into a code span. Backslashes would not do: a tracker still turns
/// an escaped `@name`, `#12` or address into a notification or a link.
pub(super) fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        let has_markup = word.contains("://") || word.contains("www.");
        !has_markup
            && word.chars().all(|character| character.is_alphanumeric() || ",.:;'\"()-+=/?%…".contains(character))
    };
    let words: Vec<_> = text.split_whitespace().collect();
    let runs = words.chunk_by(|left, right| is_plain(left) == is_plain(right));
    runs.map(|run| if is_plain(run[0]) { run.join(" ") } else { code(&run.join(" ")) }).collect::<Vec<_>>().join(" ")
}
