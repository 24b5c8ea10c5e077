//! One page with no outside resources. The template engine escapes every value; the script only sorts and hides.

mod graph;
mod highlight;
mod plot;

use super::facts::{Listing, comparison_summary, facts, shown_values};
use super::{relative_uri, script};
use crate::finding::Outcome;
use crate::store::{Loaded, REPORT_FILE};
use crate::text::{printable, printable_lines};
use crate::{Scrubber, StoredFinding};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};
use std::collections::BTreeSet;
use std::path::Path;

/// The page, with links to the findings' files relative to `base`.
pub fn html(loaded: &Loaded, base: &Path, scrubber: &Scrubber) -> String {
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // Escaping stops markup, but not the characters that reorder the text around them.
    templates.set_formatter(|output, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => minijinja::escape_formatter(output, state, &Value::from(printable_lines(text))),
        None => minijinja::escape_formatter(output, state, value),
    });

    let findings = || loaded.findings.iter().map(|stored| &stored.finding);
    let page = context! {
        style => Value::from_safe_string(include_str!("page.css").to_owned()),
        script => Value::from_safe_string(include_str!("page.js").to_owned()),
        buckets => loaded.findings.iter().map(|stored| bucket(stored, base, scrubber)).collect::<Vec<_>>(),
        skipped => loaded.skipped.iter().map(|error| scrubber.text(&error.to_string())).collect::<Vec<_>>(),
        hits => findings().fold(0_u64, |sum, finding| sum.saturating_add(finding.count)),
        kinds => Serde(findings().map(|finding| finding.kind).collect::<BTreeSet<_>>()),
        stages => Serde(findings().map(|finding| printable(&finding.stage)).collect::<BTreeSet<_>>()),
        outcomes => Serde(Outcome::ALL.map(|outcome| (outcome, outcome.description()))),
        plot => Serde(plot::plot(findings())),
    };
    templates.render_str(include_str!("page.html"), page).expect("the template is a constant")
}

fn bucket(stored: &StoredFinding, base: &Path, scrubber: &Scrubber) -> Value {
    let finding = &stored.finding;
    // A file that another writer has just replaced is left out rather than failing the page.
    let listing = |name: &String| Listing::of(&scrubber.paths(&String::from_utf8_lossy(&stored.read_file(name).ok()?)));
    let source = listing(&finding.repro).map(|Listing { text, is_whole }| {
        context! { tokens => Serde(highlight::tokens(&finding.repro, &text)), is_whole }
    });
    let log =
        finding.files.log.as_ref().and_then(listing).map(|Listing { text, is_whole }| context! { text, is_whole });
    let names: BTreeSet<_> = finding.file_names().map(String::as_str).chain([REPORT_FILE]).collect();
    let (unit, unit_name) = plot::time_unit(finding.first_seen_seconds);
    let mark = finding.decision().map(|decision| ("Mark", decision.description()));
    context! {
        finding => Serde(finding),
        stage => printable(&finding.stage),
        first_seen => format!("{:.1} {unit_name}", finding.first_seen_seconds / unit),
        standing => Serde(finding.standing),
        facts => Serde(mark.into_iter().chain(facts(finding)).collect::<Vec<_>>()),
        source,
        log,
        commands => script::commands(finding),
        values => Serde(shown_values(&finding.comparison)),
        comparison_summary => comparison_summary(&finding.comparison),
        graph => Serde(finding.graph.as_ref().and_then(graph::draw)),
        files => Serde(names.into_iter().map(|name| (name, relative_uri(stored, name, base))).collect::<Vec<_>>()),
    }
}
