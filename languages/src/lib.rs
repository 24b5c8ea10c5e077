//! Prints kernels as HLSL, GLSL, WGSL and CUDA C++.
//!
//! Each language first rewrites what it cannot say, or would leave undefined, into what it can. One walk then writes
//! all four, and asks the language's dialect for the words.
//!
//! ```
//! use diverge_languages::Language;
//!
//! let printed = Language::Wgsl.print(&diverge_kernel::Program::default())?;
//! assert_eq!(printed.text, "@compute @workgroup_size(1)\nfn main() {\n}\n");
//! # Ok::<(), diverge_languages::Unprintable>(())
//! ```

mod dialects;
mod layout;
mod operations;
mod precision;
mod rewrite;
mod rules;
mod write;

use diverge_kernel::{BufferLayout, Construct, Features, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// Shader model 6.2 with 16-bit types, and Direct3D's packing of buffers.
    Hlsl,
    /// Version 4.50, for Vulkan.
    Glsl,
    Wgsl,
    /// The entry point is `kernel_main`, and takes a pointer to each buffer.
    Cuda,
}

pub struct Printed {
    pub text: String,
    /// The buffers, in the order of [`Program::buffers`].
    pub buffers: Vec<BufferLayout>,
}

/// Why a program cannot be said in a language.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{language} has no {what}")]
pub struct Unprintable {
    pub language: Language,
    pub what: String,
}

impl Language {
    pub const ALL: [Language; 4] = [Language::Hlsl, Language::Glsl, Language::Wgsl, Language::Cuda];

    /// The features that programs must not have.
    pub fn lacks(self) -> Features {
        use Construct::*;
        let constructs: &[Construct] = match self {
            Language::Hlsl => &[Int8, Float64Math, EndlessLoop],
            Language::Glsl => &[EmptyStruct],
            Language::Wgsl => &[Int8, Int16, Int64, Float64, EmptyStruct, FallThrough, EndlessLoop],
            Language::Cuda => &[Float16, Subgroup],
        };
        constructs.iter().copied().chain([Graph]).collect::<Features>() | operations::lacking(self)
    }

    /// The spellings that change how a program is printed.
    pub fn spellings(self) -> Features {
        use Construct::*;
        let own: &[Construct] = match self {
            Language::Hlsl => {
                &[OutParameters, Hints, Decorations, RowMajor, NullConstants, ByteBuffers, TypedBuffers, Hlsl2021]
            }
            Language::Glsl => &[OutParameters, Hints, Decorations, RowMajor],
            Language::Wgsl => &[Decorations, NullConstants],
            Language::Cuda => &[OutParameters, Hints, Decorations, NullConstants],
        };
        own.iter().copied().chain([ShortStores, ForLoops, LocalTables]).collect()
    }

    /// Prints a program that passes [`diverge_kernel::check`], unless it breaks a static rule of this language.
    pub fn print(self, program: &Program) -> Result<Printed, Unprintable> {
        let refuse = |what| Unprintable { language: self, what };
        rules::check(self, program).map_err(refuse)?;
        let mut program = Program { spelling: program.spelling & self.spellings(), ..program.clone() };
        let buffers = rewrite::for_language(self, &mut program);
        let text = write::program(self, &program, &buffers).map_err(refuse)?;
        Ok(Printed { text, buffers: buffers.into_iter().map(|buffer| buffer.layout).collect() })
    }
}

impl std::fmt::Display for Language {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(["HLSL", "GLSL", "WGSL", "CUDA C++"][*self as usize])
    }
}
