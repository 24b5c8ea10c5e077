//! `fuzz`, `gen`, `run` and `doctor`, as users call them.

mod commands;
mod gpu;
mod hostile;
mod oracle;
mod real;
mod sources;
mod support;
mod variants;
