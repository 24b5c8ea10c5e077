//! A tracing array JIT with automatic differentiation and frozen functions.
//!
//! Operations on an [`Array`] only note what is to be done. When a result is read, everything that it needs is
//! fused into one kernel of the [kernel IR](diverge_kernel), which the interpreter, LLVM or CUDA runs.
//!
//! ```
//! use diverge_engine::Engine;
//!
//! let engine = Engine::default();
//! let x = engine.array(&[1.0f32, 2.0, 3.0])?.with_grad()?;
//! let loss = (&x * &x + 1.0).sum()?;
//! loss.backward()?;
//! assert_eq!(loss.item::<f32>()?, 17.0);
//! assert_eq!(x.grad()?.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), diverge_engine::Error>(())
//! ```

#[macro_use]
mod macros;

mod ad;
mod array;
mod backend;
mod control;
mod element;
mod engine;
mod error;
mod faults;
mod freeze;
pub mod limits;
mod lower;
mod memory;
mod recipe;
mod schedule;
mod settings;
mod teardown;
mod trace;
mod width;

pub use array::{Array, Operand, Scan};
#[cfg(feature = "llvm")]
pub use backend::llvm::execute_shader;
pub use diverge_kernel::{Op, Scalar};
pub use element::Element;
pub use engine::{Engine, Statistics};
pub use error::{Error, Result};
#[doc(hidden)]
pub use faults::Fault;
pub use freeze::Recordings;
pub use settings::{Backend, Level, Settings, Switch};
pub use width::Width;
