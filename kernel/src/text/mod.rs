//! The stored form of a program: versioned text, in nested lists that name types and operations.
//!
//! ```
//! let program = diverge_kernel::text::parse(
//!     "diverge-program 1
//!      (dispatch (1 1 1) (4 1 1))
//!      (global g0 storage (array u32 4) (data 5 6 7 8))
//!      (function f0 (tree (store (index g0 local-index) (mul (index g0 local-index) (u32 2)))))",
//! )?;
//! let results = diverge_kernel::interp::execute(&program, 1000)?;
//! assert_eq!(results.buffers[0].1, [Some(10), Some(12), Some(14), Some(16)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod lists;
mod parse;
mod write;

pub use parse::parse;
pub use write::write;

/// The first word of every stored program. The second is its format version.
pub const MAGIC: &str = "diverge-program";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("line {line}: {problem}")]
    Syntax { line: usize, problem: String },
    #[error(transparent)]
    Invalid(#[from] crate::Invalid),
}
