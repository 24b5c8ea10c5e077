//! `summary.md`: what is new, fixed and known, short enough for a CI page or a mail. It holds no reproducer.

use super::markdown::{code, prose, table};
use crate::mark::{Decision, Standing};
use crate::store::Loaded;
use crate::text::printable;
use crate::{Finding, StoredFinding};

/// GitHub takes 1 MiB for the summary of a step.
const MAX_ROWS: usize = 200;

pub fn digest(loaded: &Loaded) -> String {
    let having = |standing: Standing| {
        let has_it = move |stored: &&StoredFinding| stored.finding.standing_or_mark() == standing;
        loaded.findings.iter().filter(has_it).map(|stored| (&stored.finding, stored.finding.count))
    };
    fn unseen(findings: &[StoredFinding]) -> impl Iterator<Item = (&Finding, u64)> {
        findings.iter().map(|stored| (&stored.finding, 0))
    }
    let sections: [(&str, Vec<_>); 4] = [
        ("New", having(Standing::New).collect()),
        ("Fixed", unseen(&loaded.fixed).collect()),
        ("Known", having(Standing::Known).chain(unseen(&loaded.not_hit)).collect()),
        ("In the baseline too", having(Standing::Baseline).collect()),
    ];
    let [new, fixed, known, baseline] = [0, 1, 2, 3].map(|section| sections[section].1.len());
    let baseline = if baseline > 0 { format!(", {baseline} in the baseline too") } else { String::new() };
    let total = loaded.ledgers.total();
    let mut blocks = vec![
        format!("# diverge: {new} new, {known} known, {fixed} fixed{baseline}"),
        format!(
            "{} programs and {} runs, in {:.0} seconds over all machines.",
            total.programs, total.runs, total.seconds
        ),
    ];
    for (heading, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        blocks.push(format!("## {heading}"));
        blocks.push(table(["Bucket", "Finding", "Hits", "Mark"], rows.iter().take(MAX_ROWS).map(row)));
        blocks.extend((rows.len() > MAX_ROWS).then(|| format!("And {} more.", rows.len() - MAX_ROWS)));
    }
    blocks.join("\n\n") + "\n"
}

fn row(&(finding, hits): &(&Finding, u64)) -> [String; 4] {
    let mark = match finding.decision() {
        Some(Decision::Reported { url }) if is_web_address(url) => format!("reported at <{url}>"),
        decision => decision.map(|decision| prose(&decision.description())).unwrap_or_default(),
    };
    [code(&finding.bucket), prose(&printable(&finding.title)), hits.to_string(), mark]
}

/// Whether the text is an address that can stand between angle brackets as it is.
pub fn is_web_address(text: &str) -> bool {
    let rest = text.strip_prefix("https://").or(text.strip_prefix("http://")).unwrap_or_default();
    !rest.is_empty() && rest.chars().all(|character| character.is_ascii_graphic() && !"<>\"`|\\".contains(character))
}
