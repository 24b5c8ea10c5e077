//! Random array programs, and the edits that make them smaller.
