//! Findings as people and other tools read them. Everything a compiler or a stranger wrote stays text.

mod facts;
mod markdown;
mod script;
mod summary;
mod terminal;

pub use markdown::report;
pub use script::script;
pub use summary::{Summary, SummaryRow};
pub use terminal::{signature, table};
