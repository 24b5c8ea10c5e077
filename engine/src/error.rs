//! What can go wrong.

use crate::limits;
use diverge_kernel::{Op, Scalar};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Arrays are lazy, so what goes wrong in a kernel is reported when a result is needed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("widths {0} and {1} do not combine: they must be equal, or one of them 1")]
    Widths(usize, usize),
    #[error("`{op}` does not take ({})", names(.operands))]
    Operands { op: Op, operands: Vec<Scalar> },
    #[error("{what} has type {found}, where {expected} is needed")]
    Type { what: &'static str, expected: &'static str, found: Scalar },
    #[error("{what}: expected {expected}, found {found}")]
    Count { what: &'static str, expected: usize, found: usize },
    #[error("a width of {0} is over the limit of {limit}", limit = limits::WIDTH)]
    TooWide(usize),
    #[error("recorded loops, conditionals and calls are nested more than {} deep", limits::NESTING)]
    TooDeep,
    #[error("an array of {0} bytes could not be allocated")]
    OutOfMemory(usize),
    #[error("a gather or scatter has an index outside its array")]
    OutOfBounds,
    #[error("a kernel ran out of fuel")]
    OutOfFuel,
    #[error("an array that only exists inside a recorded loop, conditional or call cannot be evaluated there")]
    Symbolic,
    #[error("stale handle: the array was made inside a recorded loop, conditional or call that has ended")]
    Stale,
    #[error("an array is read inside the recorded loop, conditional or call that scatters to it")]
    ReadWhileWritten,
    #[error("the arrays belong to different engines")]
    ForeignArray,
    #[error("the array has no gradient: it does not come from `with_grad`")]
    NoGradient,
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("the back end cannot run a kernel: {0}")]
    Backend(String),
    #[error("there is no GPU to run on: {0}")]
    NoGpu(String),
    /// CUDA's errors are sticky, so nothing more can run on the GPU in this process.
    #[error("a kernel has faulted on the GPU: {0}")]
    GpuLost(String),
    /// A defect of the engine, never of its caller.
    #[error("internal error: {0}")]
    Internal(String),
}

fn names(scalars: &[Scalar]) -> String {
    scalars.iter().map(|scalar| scalar.name()).collect::<Vec<_>>().join(", ")
}

pub(crate) fn expect_type(what: &'static str, expected: Scalar, found: Scalar) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Type { what, expected: expected.name(), found }) }
}

pub(crate) fn expect_count(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Count { what, expected, found }) }
}
