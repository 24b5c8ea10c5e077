//! Array programs, their eager evaluation and their Dr.Jit scripts.
//!
//! A [`Program`] is a list of statements on lazy arrays. [`judge`] evaluates it eagerly and gives what a JIT may
//! answer, [`drjit::script`] spells it for Dr.Jit, and [`Expected::compare`] checks a JIT's [`Run`].
//!
//! ```
//! use diverge_array::{Run, judge, text};
//!
//! let program = text::parse(
//!     "diverge-array 1
//!      v0:u32 = data 1 2 3
//!      v1:u32 = mul v0 u32:2
//!      observe v1",
//! )?;
//! let expected = judge(&program)?;
//! assert!(expected.compare(&Run::parse("values v1 2 4 6")?).is_none());
//! assert!(expected.compare(&Run::parse("values v1 2 4")?).is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
pub mod drjit;
mod features;
mod judge;
pub mod limits;
mod operations;
mod program;
mod results;
pub mod text;

pub use check::{Invalid, check};
pub use features::{Construct, Feature, Features};
pub use judge::{Undefined, judge};
pub use operations::{OPERATIONS, Operation, SCALARS, reduces, scatter_reduces};
pub use program::{Block, Kind, Mode, Operand, Program, Stmt, Strategy, Var};
pub use results::{Expected, ExpectedArray, Mismatch, Reading, Run};
