//! The compilers and devices that diverge tests, and the worker processes that isolate them.
//!
//! A [`Catalog`] holds the [`Stage`]s and [`Device`]s and chains them into [`Pipeline`]s. A [`Runner`] runs them on
//! bytes and hands back an [`Outcome`]. Judging results and reading logs is the caller's job.
//!
//! ```no_run
//! use diverge_targets::{Catalog, Outcome, Runner, worker};
//!
//! worker::serve_if_asked();
//! let catalog = Catalog::load(None)?;
//! let mut runner = Runner::default();
//! let input = std::fs::read("in.spv")?;
//! for pipeline in catalog.select(&["naga".into()])? {
//!     let step = &pipeline.steps[0];
//!     if let Outcome::Crashed { log } = runner.compile(&step.stage, &step.flags(0), &input) {
//!         println!("{pipeline} crashed:\n{log}");
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod array;
mod catalog;
mod device;
mod error;
mod format;
mod gpu;
mod identity;
mod linked;
mod llvm;
mod os;
mod outcome;
mod parallel;
mod passes;
mod pipeline;
mod program;
mod runner;
mod stage;
mod validator;
pub mod worker;

pub use catalog::doctor::{Check, Kind};
pub use catalog::{Catalog, target_parts};
pub use device::{Buffer, Device, DeviceFeatures, DeviceInfo, DeviceLevel, Dispatch, Fault};
pub use error::{Error, Missing};
pub use format::Format;
pub use identity::Identity;
pub use os::POISONED_HEAP;
pub use outcome::{CANCELLED, Outcome};
pub use pipeline::{DeviceStep, Pipeline, Step};
pub use runner::{Limits, Runner};
pub use stage::{CompileFunction, Level, Stage};
pub use validator::Validator;
