//! What stages read and write.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The language of a stage's input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// A binary SPIR-V module.
    Spirv,
    /// HLSL source.
    Hlsl,
    /// GLSL source, for Vulkan.
    Glsl,
    /// WGSL source.
    Wgsl,
    /// CUDA C++ source.
    Cuda,
    /// LLVM IR as text, for the SPIR-V back end's Vulkan flavour.
    LlvmSpirv,
    /// LLVM IR as text, for the AMDGPU back end.
    LlvmAmdgpu,
    /// LLVM IR as text, for the NVPTX back end.
    LlvmNvptx,
    /// A DXIL container, as DXC and Mesa write it.
    Dxil,
    /// A DXIL container from LLVM's DirectX back end. dxil-spirv cannot read this kind.
    DxilLlvm,
    /// PTX assembly.
    Ptx,
    /// NVIDIA's machine code, as `ptxas` writes it.
    Cubin,
    /// An array program in its stored form.
    Array,
    /// The widths and values that a JIT found in running an array program.
    Readings,
}

impl Format {
    /// The formats in which diverge writes programs, and so those at which a pipeline starts.
    pub const PRINTED: [Self; 9] = [
        Self::Spirv,
        Self::Hlsl,
        Self::Glsl,
        Self::Wgsl,
        Self::Cuda,
        Self::LlvmSpirv,
        Self::LlvmAmdgpu,
        Self::LlvmNvptx,
        Self::Array,
    ];

    /// Whether it is one of [`Self::PRINTED`].
    pub fn is_printed(self) -> bool {
        Self::PRINTED.contains(&self)
    }

    /// The file extension that compilers expect, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Spirv => "spv",
            Self::Hlsl => "hlsl",
            Self::Glsl => "comp",
            Self::Wgsl => "wgsl",
            Self::Cuda => "cu",
            Self::LlvmSpirv | Self::LlvmAmdgpu | Self::LlvmNvptx => "ll",
            Self::Dxil | Self::DxilLlvm => "dxil",
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Array => "program",
            Self::Readings => "txt",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The little-endian words of a SPIR-V module, or `None` when the bytes do not make whole words.
pub(crate) fn spirv_words(bytes: &[u8]) -> Option<Vec<u32>> {
    let (words, rest) = bytes.as_chunks();
    rest.is_empty().then(|| words.iter().copied().map(u32::from_le_bytes).collect())
}

pub(crate) fn spirv_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The minor part of the version in a module's header. The major part has always been 1.
pub(crate) fn spirv_minor_version(bytes: &[u8]) -> u8 {
    bytes.get(5).copied().unwrap_or(0)
}

/// The opcode and operands of each instruction, up to the first malformed one.
pub(crate) fn spirv_instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    const HEADER_WORDS: usize = 5;
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (instruction, after) = rest.split_at_checked((rest.first()? >> 16) as usize)?;
        rest = after;
        instruction.split_first().map(|(first, operands)| (first & 0xffff, operands))
    })
}
