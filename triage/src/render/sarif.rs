//! SARIF 2.1.0, for code scanning.

use crate::text::{printable, shorten};
use crate::{Decision, Kind, Standing, StoredFinding};
use serde_json::{Value, json};
use std::path::Path;

/// GitHub's limit on a rule's description.
const MAX_DESCRIPTION_CHARACTERS: usize = 1000;

/// One rule and one result for each bucket. A result points at its reproducer, relative to `base`.
pub fn sarif(findings: &[StoredFinding], base: &Path) -> String {
    let results = findings.iter().enumerate().map(|(index, stored)| result(index, stored, base));
    let log = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "diverge",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": findings.iter().map(rule).collect::<Vec<_>>(),
            }},
            "results": results.collect::<Vec<_>>(),
        }],
    });
    format!("{log:#}\n")
}

fn rule_id(StoredFinding { finding, .. }: &StoredFinding) -> String {
    format!("{}/{}", finding.kind, finding.bucket)
}

fn rule(stored: &StoredFinding) -> Value {
    let finding = &stored.finding;
    json!({
        "id": rule_id(stored),
        "shortDescription": {"text": plain(&finding.title)},
        "fullDescription": {"text": plain(&description(stored))},
        "help": {"text": "The report.md beside the reproducer has the command, the versions and the conditions."},
        "properties": {"tags": [finding.kind]},
    })
}

fn description(StoredFinding { finding, .. }: &StoredFinding) -> String {
    format!("{} in {}: {}", finding.kind, finding.stage, finding.message)
}

fn result(index: usize, stored: &StoredFinding, base: &Path) -> Value {
    let finding = &stored.finding;
    let mut result = json!({
        "ruleId": rule_id(stored),
        "ruleIndex": index,
        "level": if finding.kind == Kind::Rejected { "warning" } else { "error" },
        "message": {"text": plain(&description(stored))},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": super::relative_uri(stored, &finding.repro, base)},
            "region": {"startLine": 1},
        }}],
        "partialFingerprints": {"divergeBucket/v1": finding.bucket},
        "occurrenceCount": finding.count.max(1),
        "properties": {"stage": finding.stage, "pipeline": finding.pipeline, "minimized": finding.minimized},
    });
    if let Some(standing) = finding.standing {
        result["baselineState"] = if standing == Standing::New { "new" } else { "unchanged" }.into();
    }
    if let Some(decision @ Decision::Intended { .. }) = finding.decision() {
        result["suppressions"] = json!([{"kind": "external", "justification": plain(&decision.description())}]);
    }
    result
}

/// Even plain text has syntax in SARIF: `{0}` is a placeholder and `[text](target)` a link.
fn plain(text: &str) -> String {
    let text = shorten(&printable(text), MAX_DESCRIPTION_CHARACTERS);
    text.replace('{', "{{").replace('}', "}}").replace("](", "] (")
}
