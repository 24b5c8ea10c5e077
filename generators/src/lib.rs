//! Random programs for diverge, and the edits that make them smaller.

pub mod array;
