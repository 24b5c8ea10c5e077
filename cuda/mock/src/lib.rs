//! A stand-in for NVIDIA's driver that interprets PTX, for tests on machines with no GPU.
//!
//! It is strict where a GPU is lenient: fresh memory and registers hold junk, every access is checked against its
//! allocation and alignment, and threads take turns every few instructions. As on a GPU, a fault is the error of a
//! later call, and of every call after that. It cannot run a cubin, and says nothing about speed.
//!
//! Three variables steer it:
//!
//! - `MOCK_CUDA_LOG` names a file that gets a line for each context (`context`), launch (`launch`) and wait (`wait`).
//! - With `DIVERGE_REQUIRE_TOOLS` set, as `scripts/test` does, it refuses a module that `ptxas` refuses.
//! - With `MOCK_CUDA_GPUS` set to a number, it has that many GPUs in place of one.

mod api;
mod arithmetic;
mod machine;
mod memory;
mod parse;

use std::path::PathBuf;

/// The shared library, which cargo builds for a test that depends on this crate. `LD_PRELOAD` takes it.
pub fn path() -> PathBuf {
    // Cargo tells a test nothing of its dependencies' files. Each unit's are in `build/PACKAGE/HASH/out`.
    let test = std::env::current_exe().expect("a test has a path");
    let builds = test.ancestors().nth(4).and_then(|all| all.join(env!("CARGO_PKG_NAME")).read_dir().ok());
    let libraries = builds.into_iter().flatten().flatten().map(|unit| unit.path().join("out/libdiverge_mock_cuda.so"));
    let dated = libraries.filter_map(|library| Some((library.metadata().ok()?.modified().ok()?, library)));
    dated.max().expect("cargo has built the mock").1
}

/// Makes this process find the mock in place of NVIDIA's driver. Call it before the first use of CUDA.
pub fn install() {
    #[expect(unsafe_code)]
    // SAFETY: the library is this crate, which does nothing when it is loaded.
    std::mem::forget(unsafe { libloading::Library::new(path()) }.expect("the mock loads"));
}

/// The driver's error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Error {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    InvalidPtx = 218,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    MisalignedAddress = 716,
    LaunchFailed = 719,
    /// PTX that the interpreter lacks.
    NotSupported = 801,
}

type Result<T, E = Error> = std::result::Result<T, E>;
