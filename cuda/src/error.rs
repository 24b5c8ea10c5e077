//! The driver's errors, and what each means for the caller.

use cudarc::driver::sys::CUresult;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to the driver failed. Each text names the call and the driver's code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no driver or no GPU to use.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    OutOfMemory(String),
    /// The module is for another GPU or a newer driver, or asks for more than this GPU has.
    #[error("{0}")]
    Unsupported(String),
    /// The driver's compiler refuses the module. The text ends with its log.
    #[error("{0}")]
    Rejected(String),
    /// A kernel faulted. The error is sticky: every later call fails too, until the process ends.
    #[error("{0}")]
    Lost(String),
    #[error("{0}")]
    Other(String),
}

/// Calls a function of the driver, whose arguments the caller vouches for.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::error::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(crate) use call;

pub(crate) fn check(function: &str, code: CUresult) -> Result<()> {
    use CUresult::*;
    let kind = match code {
        CUDA_SUCCESS => return Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory,
        CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | CUDA_ERROR_JIT_COMPILER_NOT_FOUND
        | CUDA_ERROR_JIT_COMPILATION_DISABLED
        | CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
        | CUDA_ERROR_NOT_SUPPORTED
        // A driver says this of a cubin from a newer major release.
        | CUDA_ERROR_INVALID_IMAGE => Error::Unsupported,
        CUDA_ERROR_INVALID_PTX | CUDA_ERROR_NOT_FOUND => Error::Rejected,
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_LAUNCH_FAILED => Error::Lost,
        _ => Error::Other,
    };
    Err(kind(format!("{}: {code:?}", function.trim_end_matches("_v2"))))
}
