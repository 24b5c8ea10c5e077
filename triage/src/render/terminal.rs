//! Text for a terminal.

use crate::text::{one_line, printable, shorten};
use crate::{Signature, StoredFinding};

const MAX_STAGE_WIDTH: usize = 24;
const MIN_MESSAGE_WIDTH: usize = 30;

/// A row for each finding, with the path of its reproducer below. Messages are cut to fit `width` columns;
/// paths are never cut, so that they can be copied.
pub fn table(findings: &[StoredFinding], width: usize) -> String {
    if findings.is_empty() {
        return "No findings.".to_owned();
    }
    let header = ["KIND", "STAGE", "HITS", "MESSAGE"].map(str::to_owned);
    let cells = |StoredFinding { finding, .. }: &StoredFinding| {
        let stage = shorten(&printable(&finding.stage), MAX_STAGE_WIDTH);
        let note = if finding.minimized { "" } else { "(not minimized) " };
        let standing = finding.standing.map(|standing| format!("({}) ", standing.name())).unwrap_or_default();
        let message = format!("{standing}{note}{}", printable(&one_line(&finding.message)));
        [finding.kind.to_string(), stage, finding.count.to_string(), message]
    };
    let rows: Vec<_> = [header].into_iter().chain(findings.iter().map(cells)).collect();
    let [kinds, stages, counts] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());

    let paths = findings.iter().map(|stored| format!("\n  {}", printable(&stored.repro_path().to_string_lossy())));
    let lines =
        rows.iter().zip([String::new()].into_iter().chain(paths)).map(|([kind, stage, count, message], path)| {
            let start = format!("{kind:kinds$}  {stage:stages$}  {count:>counts$}  ");
            let room = width.saturating_sub(start.chars().count()).max(MIN_MESSAGE_WIDTH);
            format!("{start}{}{path}", shorten(message, room))
        });
    lines.collect::<Vec<_>>().join("\n")
}

/// A few lines that describe the failure in the log of this name.
pub fn signature(log: &str, signature: &Signature) -> String {
    let log = printable(log);
    let (Some(kind), Some(bucket)) = (signature.kind, &signature.bucket) else {
        return format!("{log}: no failure");
    };
    let weak = if signature.weak { " (weak: too little in the log to tell similar bugs apart)" } else { "" };
    let frames =
        signature.frames.iter().enumerate().map(|(depth, frame)| (if depth == 0 { "frames" } else { "" }, frame));
    let rows = [("message", &signature.message)].into_iter().chain(signature.pass.iter().map(|pass| ("pass", pass)));
    let rows: String = rows.chain(frames).map(|(label, text)| format!("\n  {label:8} {}", printable(text))).collect();
    format!("{log}: {kind}, bucket {bucket}{weak}{rows}")
}
