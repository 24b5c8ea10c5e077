//! The object that `--json` prints at the end of a run.

use crate::{Decision, Kind, Standing, StoredFinding};
use serde::Serialize;

/// Use `#[serde(flatten)]` to add keys to it.
#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    pub programs: u64,
    pub runs: u64,
    pub seconds: f64,
    pub findings: Vec<SummaryRow<'a>>,
}

#[derive(Debug, Serialize)]
pub struct SummaryRow<'a> {
    pub bucket: &'a str,
    pub kind: Kind,
    pub stage: &'a str,
    pub count: u64,
    pub message: &'a str,
    /// The path of the reproducer, starting as the output folder was given.
    pub repro: String,
    pub title: &'a str,
    pub pipeline: &'a str,
    pub pass: Option<&'a str>,
    pub minimized: bool,
    pub standing: Standing,
    pub mark: Option<&'a Decision>,
}

impl<'a> Summary<'a> {
    pub fn new(programs: u64, runs: u64, seconds: f64, findings: &'a [StoredFinding]) -> Self {
        let row = |stored @ StoredFinding { finding, .. }: &'a StoredFinding| SummaryRow {
            bucket: &finding.bucket,
            kind: finding.kind,
            stage: &finding.stage,
            count: finding.count,
            message: &finding.message,
            repro: stored.repro_path().to_string_lossy().into_owned(),
            title: &finding.title,
            pipeline: &finding.pipeline,
            pass: finding.pass.as_deref(),
            minimized: finding.minimized,
            standing: finding.standing_or_mark(),
            mark: finding.decision(),
        };
        Self { programs, runs, seconds, findings: findings.iter().map(row).collect() }
    }
}
