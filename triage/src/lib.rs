//! Failure signatures, the findings folder and its renderings, all on plain data.
//!
//! A log becomes a [`Signature`], whose key becomes a [`bucket_id`]. Each bucket has one [`Finding`],
//! which a [`Store`] keeps on disk and [`render`] shows.

mod bucket;
pub mod finding;
mod mark;
mod pattern;
pub mod render;
mod scrub;
pub mod signature;
pub mod store;
mod text;

pub use bucket::{Kind, bucket_id};
pub use finding::Finding;
pub use mark::{Decision, Mark, Standing};
pub use scrub::Scrubber;
pub use signature::{Diagnostic, Signature, hang_key, normalize_message};
pub use store::{Attachment, Contents, Store, StoredFinding};
pub use text::printable;
