//! A kernel in each of the formats that stages read.

use super::{FILE_FUEL, Kernel, Shader};
use diverge_kernel::{Construct, Features, interp};
use diverge_languages::Language;
use diverge_llvm_ir::Target;
use diverge_targets::Format;

#[derive(Clone, Copy)]
pub(super) enum Printer {
    Spirv,
    Source(Language),
    Llvm(Target),
}

impl Printer {
    pub fn of(format: Format) -> Option<Printer> {
        Some(match format {
            Format::Spirv => Printer::Spirv,
            Format::Hlsl => Printer::Source(Language::Hlsl),
            Format::Glsl => Printer::Source(Language::Glsl),
            Format::Wgsl => Printer::Source(Language::Wgsl),
            Format::Cuda => Printer::Source(Language::Cuda),
            Format::LlvmSpirv => Printer::Llvm(Target::Spirv),
            Format::LlvmAmdgpu => Printer::Llvm(Target::Amdgpu),
            Format::LlvmNvptx => Printer::Llvm(Target::Nvptx),
            _ => return None,
        })
    }

    pub fn lacks(self) -> Features {
        match self {
            Printer::Spirv => Features::NONE,
            Printer::Source(language) => language.lacks(),
            Printer::Llvm(target) => target.lacks(),
        }
    }

    pub fn has_graphs(self) -> bool {
        !self.lacks().has(Construct::Graph)
    }

    /// What starts a line of comment.
    pub fn comment(self) -> &'static str {
        if let Printer::Source(_) = self { "//" } else { ";" }
    }
}

impl Kernel {
    /// This kernel in a format, with the results that the format's language permits, or the reason why not.
    pub fn print(&self, format: Format) -> Result<Shader, String> {
        let mut expected = self.shader.expected.clone();
        let (text, buffers) = match Printer::of(format) {
            None => return Err(format!("kernels are not printed as {format}")),
            Some(Printer::Spirv) => return Ok(self.shader.clone()),
            Some(Printer::Llvm(target)) => {
                let printed = diverge_llvm_ir::print(&self.program, target).map_err(|error| error.to_string())?;
                (printed.text, printed.buffers)
            }
            Some(Printer::Source(language)) => {
                let printed = language.print(&self.program).map_err(|error| error.to_string())?;
                if let Some(loosened) = expected.as_ref().and_then(|_| language.loosened(&self.program)) {
                    // With no defined result in this language, it is compiled but not run.
                    expected = interp::judge(&loosened, FILE_FUEL).ok();
                }
                (printed.text, printed.buffers)
            }
        };
        Ok(Shader { format, ..Shader::new(text.into_bytes(), &self.program, buffers, expected) })
    }
}
