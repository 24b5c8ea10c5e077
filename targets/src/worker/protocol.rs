//! What a runner and its worker say to each other.
//!
//! A message is a little-endian `u32` length and that many bytes of postcard. The runner sends a [`Service`] and then
//! [`Request`]s, and the worker replies to each with an `Outcome<Answer>`. Ahead of a reply the worker may send an
//! empty message, which says that the compiler has failed and the rest of the time goes to describing that.

use crate::gpu::Wanted;
use crate::linked::Linked;
use crate::{Buffer, DeviceInfo, Dispatch, Fault, Format, Outcome};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The first argument of a worker. The second is its folder.
pub(crate) const WORKER_ARGUMENT: &str = "--diverge-worker";
pub(crate) const FOLDER_PREFIX: &str = "diverge-worker-";
/// Inside a worker's folder: the working and temporary folder of its compiler, and the cache that outlasts a call.
pub(crate) const SCRATCH_FOLDER: &str = "tmp";
pub(crate) const CACHE_FOLDER: &str = "cache";

pub(crate) const LENGTH_BYTES: usize = size_of::<u32>();

/// The one job of a worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Service {
    Linked(Linked),
    Commands,
    /// One command of clang, which these words spell.
    Parking(Vec<String>),
    /// `spirv-opt`, from this library.
    Optimizer(PathBuf),
    /// `spirv-val`, from this library.
    Validator(PathBuf),
    /// `glslang`, from this library.
    Glslang(PathBuf),
    Dxc(PathBuf),
    Nvrtc(PathBuf),
    /// The driver with this ICD file, or else any that the loader finds.
    Vulkan(Option<PathBuf>, Wanted),
    Cuda(Wanted),
    DxilInterp,
    Llvm,
    /// Dr.Jit in this Python, which looks for it last in the `fallback` folder.
    Drjit {
        python: PathBuf,
        fallback: Option<PathBuf>,
    },
}

impl Service {
    /// Whether the compiler runs in a child of the worker.
    pub fn spawns(&self) -> bool {
        matches!(self, Self::Commands | Self::Parking(_) | Self::Drjit { .. })
    }

    /// Whether a worker is of no more use after this reply. A panic or a program's crash harms nothing, but a driver
    /// may have lost its device, and CUDA's errors are sticky.
    pub fn is_broken_by(&self, reply: &Outcome<Answer>) -> bool {
        let has_failed = matches!(reply, Outcome::Crashed { .. } | Outcome::Interrupted { .. } | Outcome::Hung { .. });
        match self {
            Self::Cuda(_) => has_failed || matches!(reply, Outcome::Done(Answer::Fault(_))),
            Self::Vulkan(..) | Self::DxilInterp | Self::Llvm | Self::Nvrtc(_) => has_failed,
            Self::Linked(Linked::Engine) => reply.text().contains("CUDA_ERROR_"),
            _ => false,
        }
    }

    /// Whether the compiler is inside the worker and written in safe Rust.
    pub fn is_rust(&self) -> bool {
        matches!(self, Self::Linked(linked) if !linked.is_native()) || *self == Self::DxilInterp
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request<'a> {
    /// Runs the compiler that is inside the worker.
    Compile {
        flags: Cow<'a, [String]>,
        #[serde(with = "serde_bytes")]
        input: &'a [u8],
    },
    #[serde(borrow)]
    Spawn(Spawn<'a>),
    /// Runs a program with one flag, and answers with what it prints.
    Ask {
        program: &'a Path,
        flag: &'a str,
    },
    Dispatch(Cow<'a, Dispatch>),
    /// Runs several in one submission.
    Batch(Cow<'a, [Dispatch]>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Spawn<'a> {
    pub program: &'a Path,
    /// These still hold `{input}` and `{output}`.
    pub arguments: Vec<&'a str>,
    #[serde(with = "serde_bytes")]
    pub input: &'a [u8],
    pub input_format: Format,
    pub output_format: Option<Format>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Buffers(Vec<ByteBuf>),
    /// For each of a batch, its buffers, or `None` if it is to be run alone to learn why not.
    Batch(Vec<Option<Vec<ByteBuf>>>),
    Fault(Fault),
    Device(DeviceInfo),
    /// A library has no equivalent for one of the flags, so the program must run.
    NeedsProgram,
}

impl Answer {
    pub const NOTHING: Self = Self::Bytes(Vec::new());

    pub fn contents(buffers: Vec<Buffer>) -> Self {
        Self::Buffers(buffers.into_iter().map(|buffer| buffer.bytes.into()).collect())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        if let Self::Bytes(bytes) = self { bytes } else { Vec::new() }
    }

    pub fn into_buffers(self) -> Result<Vec<Vec<u8>>, Fault> {
        match self {
            Self::Buffers(buffers) => Ok(buffers.into_iter().map(ByteBuf::into_vec).collect()),
            Self::Fault(fault) => Err(fault),
            _ => Ok(Vec::new()),
        }
    }
}

/// Frames a message. It fails for a path that is not UTF-8 and for a message of 4 GiB.
pub(crate) fn encode(message: &impl Serialize) -> Result<Vec<u8>, String> {
    let mut frame = vec![0; LENGTH_BYTES];
    postcard::to_extend(message, &mut frame).map_err(|_| "a path is not UTF-8")?;
    let length = u32::try_from(frame.len() - LENGTH_BYTES).map_err(|_| "the input is too large")?;
    frame[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

/// Fills in a word's placeholders in one pass, so that a path which holds one stays as it is.
pub(crate) fn fill_paths(word: &str, input: &str, output: &str) -> String {
    word.split("{input}").map(|part| part.replace("{output}", output)).collect::<Vec<_>>().join(input)
}
