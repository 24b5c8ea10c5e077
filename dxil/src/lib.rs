//! Runs a DXIL compute shader with no driver and no LLVM, so that a wrong result can only come from its compiler.
//!
//! A run is one of those that DXIL permits. Invocations take turns between barriers, each is a wave of its own, and
//! whatever is undefined holds a fixed pattern of bits.

mod read;
mod run;
mod shader;
mod types;

pub use shader::JUNK;

/// Instructions for one workgroup: far more than a generated program needs, and under a second's work.
pub const FUEL: u64 = 50_000_000;

/// The bytes that are bound at a register, of whichever class the shader declares there.
#[derive(Debug)]
pub struct Buffer<'a> {
    pub space: u32,
    pub register: u32,
    /// As a typed buffer, they have one channel of 32 bits.
    pub bytes: &'a mut [u8],
}

/// Why a run gave no results.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The shader may be right, but it needs something that this crate lacks.
    #[error("the DXIL interpreter does not support {0}")]
    Unsupported(String),
    /// The container is malformed, or breaks the rule of DXIL's validator that the text names.
    #[error("invalid DXIL: {0}")]
    Invalid(String),
    #[error("the program does not finish")]
    OutOfFuel,
    /// The shader did something to which DXIL gives no meaning.
    #[error("{0}")]
    Undefined(String),
}

type Result<T> = std::result::Result<T, Error>;

fn invalid(what: impl Into<String>) -> Error {
    Error::Invalid(what.into())
}

fn unsupported(what: impl Into<String>) -> Error {
    Error::Unsupported(what.into())
}

fn undefined(what: impl Into<String>) -> Error {
    Error::Undefined(what.into())
}

/// Reads a container and checks what can be checked without running it.
pub fn check(container: &[u8]) -> Result<()> {
    read::shader(container, JUNK).map(drop)
}

/// Dispatches `groups` workgroups of the container's compute shader. Each may take `fuel` instructions.
/// Undefined values and variables hold the bits of `junk`, which is usually [`JUNK`].
pub fn execute(container: &[u8], groups: [u32; 3], buffers: &mut [Buffer<'_>], fuel: u64, junk: u64) -> Result<()> {
    run::dispatch(&read::shader(container, junk)?, groups, buffers, fuel)
}
