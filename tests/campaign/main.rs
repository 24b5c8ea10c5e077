//! `fuzz`, `gen`, `run` and `doctor`, as users call them.

mod commands;
mod gpu;
mod hostile;
mod oracle;
mod real;
mod reports;
mod sources;
mod support;
mod variants;
