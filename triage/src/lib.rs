//! Failure signatures, the findings folder and its renderings, all on plain data.

mod bucket;
mod pattern;
pub mod render;
pub mod signature;
mod text;

pub use bucket::{Kind, bucket_id};
pub use signature::{Diagnostic, Signature, hang_key, normalize_message};
pub use text::printable;
