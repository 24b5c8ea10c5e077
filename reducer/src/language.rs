//! The languages, and the set of passes that serves each.

use crate::plain::Plain;
use crate::proposal::Passes;
use crate::source::{Source, grammars};
use crate::ssa::{Llvm, Spirv, Ssa};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C, C++, CUDA, OpenCL C and Metal.
    Cpp,
    Glsl,
    Hlsl,
    LlvmIr,
    Python,
    Rust,
    /// Assembly or binary.
    Spirv,
    Wgsl,
    /// Anything else: lines, brackets and tokens.
    Plain,
}

impl Language {
    /// The language that a file's extension stands for, in any letter case.
    pub fn of_file(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "c" | "cc" | "cl" | "cpp" | "cu" | "cuh" | "cxx" | "c++" | "h" | "hh" | "hip" | "hpp" | "i" | "ii"
            | "metal" => Self::Cpp,
            "glsl" | "comp" | "frag" | "vert" | "geom" | "tesc" | "tese" | "mesh" | "task" | "rgen" | "rint"
            | "rahit" | "rchit" | "rmiss" | "rcall" => Self::Glsl,
            "hlsl" | "hlsli" | "fx" | "fxh" | "slang" => Self::Hlsl,
            "ll" => Self::LlvmIr,
            "py" => Self::Python,
            "rs" => Self::Rust,
            "spv" | "spvasm" => Self::Spirv,
            "wgsl" | "wesl" => Self::Wgsl,
            _ => Self::Plain,
        }
    }

    pub(crate) fn passes(self) -> Box<dyn Passes> {
        match self {
            Self::Cpp => Box::new(Source::new(&grammars::CPP)),
            Self::Glsl => Box::new(Source::new(&grammars::GLSL)),
            Self::Hlsl => Box::new(Source::new(&grammars::HLSL)),
            Self::Python => Box::new(Source::new(&grammars::PYTHON)),
            Self::Rust => Box::new(Source::new(&grammars::RUST)),
            Self::Wgsl => Box::new(Source::new(&grammars::WGSL)),
            Self::LlvmIr => Box::new(Ssa(&Llvm)),
            Self::Spirv => Box::new(Ssa(&Spirv)),
            Self::Plain => Box::new(Plain),
        }
    }
}
