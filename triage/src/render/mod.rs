//! Findings as people and other tools read them. Everything a compiler or a stranger wrote stays text.

mod digest;
mod facts;
mod html;
mod markdown;
mod owner_tests;
mod sarif;
mod script;
mod summary;
mod terminal;

pub use digest::{digest, is_web_address};
pub use html::html;
pub use markdown::report;
pub use owner_tests::{crate_test, lit_test, pytest};
pub use sarif::sarif;
pub use script::script;
pub use summary::{Summary, SummaryRow};
pub use terminal::{signature, table};

use crate::StoredFinding;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use std::path::Path;

/// A link from the folder `base` to one of a finding's files. No name can make it absolute or give it a scheme.
fn relative_uri(stored: &StoredFinding, name: &str, base: &Path) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let folder = stored.folder.strip_prefix(base).map(Path::as_os_str).ok().or(stored.folder.file_name());
    let path = Path::new(folder.unwrap_or_default()).join(name);
    path.iter().map(|part| percent_encode(part.as_encoded_bytes(), ENCODED).to_string()).collect::<Vec<_>>().join("/")
}
