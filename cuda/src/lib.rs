//! CUDA's driver and NVRTC, loaded at run time. A missing library is an error, never a panic.
//!
//! ```no_run
//! let gpu = diverge_cuda::Gpu::open(0)?;
//! let memory = gpu.allocate(4)?;
//! memory.upload(&[1, 2, 3, 4])?;
//! let kernel = gpu.load_ptx(&std::fs::read_to_string("kernel.ptx")?, c"kernel_main")?;
//! kernel.launch([1, 1, 1], [4, 1, 1], &[memory.address()])?;
//! let mut bytes = [0; 4];
//! memory.download(0, &mut bytes)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! All work goes to the default stream, so it happens in the order in which it is asked for. A launch returns at
//! once, and what goes wrong in it is the error of a later call.
#![expect(unsafe_code, reason = "this crate is the edge to two C libraries")]

mod error;
mod gpu;
mod kernel;
mod memory;
mod nvrtc;

pub use error::{Error, Result};
pub use gpu::{Description, Gpu};
pub use kernel::{Kernel, PARAMETER_WORDS};
pub use memory::Memory;
pub use nvrtc::{Nvrtc, NvrtcError};
