//! Differential fuzzing and crash triage for GPU compilers.
//!
//! A [`families::Family`] generates cases. The [`oracle`] runs one on a pipeline and gives a verdict. A failing case
//! is a [`suspect::Suspect`], which [`filing`] has confirmed, minimized and written as a finding. A [`campaign`]
//! does all of that on many threads, and the [`harness`] does it under cargo-fuzz.

pub mod campaign;
pub mod commands;
pub mod families;
pub mod filing;
pub mod foreign;
pub mod harness;
pub mod oracle;
pub mod suspect;
