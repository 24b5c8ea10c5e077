//! Text for a terminal.

use crate::Signature;
use crate::text::printable;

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
