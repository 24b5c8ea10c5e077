//! Differential fuzzing and crash triage for GPU compilers.

pub mod commands;
