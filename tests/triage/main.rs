//! `diverge triage`, `replay` and `bisect`, as a user runs them.

mod bisect;
mod conditions;
mod folders;
mod replay;
mod support;
