//! The defects in `reports/`.

use crate::support::{Sandbox, has, text};
use diverge_triage::store::{self, StoredFinding};
use std::collections::BTreeMap;

const REPORTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/reports");

fn reports() -> Vec<StoredFinding> {
    let loaded = store::load(REPORTS.as_ref()).unwrap();
    assert!(loaded.skipped.is_empty() && loaded.findings.len() >= 60, "{:?}", loaded.skipped);
    loaded.findings
}

#[test]
fn the_index_links_to_each_report_once() {
    let (index, reports) = (std::fs::read_to_string(format!("{REPORTS}/README.md")).unwrap(), reports());
    for stored in &reports {
        let link = format!("({}/report.md)", stored.folder.strip_prefix(REPORTS).unwrap().display());
        assert_eq!(index.matches(&link).count(), 1, "{link}");
    }
    assert_eq!(index.matches("/report.md)").count(), reports.len());
}

#[test]
fn a_report_of_each_stage_and_kind_still_fails() {
    // Debian replaces the first two with new releases, and lavapipe chooses its code by the processor.
    const UNPINNED: [&str; 3] = ["swiftshader", "aco", "lavapipe"];
    let mut sample = BTreeMap::new();
    for StoredFinding { folder, finding } in reports() {
        let is_quick = finding.kind != diverge_triage::Kind::Hang && finding.reproduction.is_none();
        // Corrupted memory shows differently on each machine.
        let is_steady = is_quick && !finding.message.contains("(SIG");
        let is_built = cfg!(feature = "dxil-spirv") || !finding.pipeline.contains("dxil-spirv");
        if is_steady && is_built && !UNPINNED.contains(&&*finding.stage) {
            sample.entry((finding.stage, finding.kind)).or_insert(folder);
        }
    }
    let stages: Vec<&str> = sample.keys().map(|(stage, _)| stage.as_str()).chain(["spirv-val"]).collect();
    if has(&stages) {
        let output = Sandbox::new().command(&["replay", "--json"]).args(sample.values()).output().unwrap();
        let lines = text(&output.stdout);
        assert_eq!(lines.matches(r#""status":"failing""#).count(), sample.len(), "{lines}{}", text(&output.stderr));
    }
}
