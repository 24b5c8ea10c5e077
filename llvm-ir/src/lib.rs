//! Prints a program as LLVM 22 IR for a GPU back end, with nothing in it that the program does not use.
//!
//! The IR has no flag that makes poison, such as `nsw` or `fast`, and no promise that a loop ends. So it is defined
//! wherever the program is.

mod function;
mod layout;
mod module;
mod operations;
mod places;
mod statements;
mod syntax;
mod targets;
mod values;

use diverge_kernel::{BufferLayout, Class, Construct, Feature, Features, Op, Program};

/// The back end that the IR is for. Each has its own intrinsics and address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// SPIR-V for Vulkan, in the form that clang gives HLSL. The entry point is `main`.
    Spirv,
    /// The entry point is `kernel_main`, with a pointer for each buffer.
    Amdgpu,
    /// The entry point is `kernel_main`, with a pointer for each buffer.
    Nvptx,
}

pub struct Printed {
    pub text: String,
    /// The buffers, in the order of [`Program::buffers`].
    pub buffers: Vec<BufferLayout>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("LLVM IR for {} cannot express {what}", .target.name())]
pub struct Unprintable {
    pub target: Target,
    pub what: String,
}

impl Target {
    pub const ALL: [Target; 3] = [Target::Spirv, Target::Amdgpu, Target::Nvptx];

    pub fn name(self) -> &'static str {
        match self {
            Target::Spirv => "SPIR-V",
            Target::Amdgpu => "AMDGPU",
            Target::Nvptx => "NVPTX",
        }
    }

    /// What the IR for this target has no way to say.
    pub fn lacks(self) -> Features {
        // Where a program has these anyway, they are printed as the constants that they are in its run.
        let constants = [Construct::SpecConstant, Construct::SpecLength, Construct::ArrayLength];
        Features::from_iter(constants) | self.refuses()
    }

    fn refuses(self) -> Features {
        match self {
            Target::Spirv => Features::from_iter([Construct::Graph]),
            // These come from a vendor's library, which the back ends do not have.
            _ => {
                [Op::Asin, Op::Acos, Op::Atan, Op::Atan2].map(|op| Feature::op(op, Class::Float)).into_iter().collect()
            }
        }
    }
}

/// Prints a program that passes [`check`](diverge_kernel::check).
pub fn print(program: &Program, target: Target) -> Result<Printed, Unprintable> {
    let refused = Features::of_program(program) & target.refuses();
    if !refused.is_empty() {
        return Err(Unprintable { target, what: refused.names().join(", ") });
    }
    if targets::depends_on_subgroup_size(program) {
        return Err(Unprintable { target, what: "results that depend on the subgroup's size".into() });
    }
    let mut module = module::Module::new(program, target);
    let functions = (0..program.functions.len()).map(|index| function::print(&mut module, index)).collect();
    Ok(Printed { text: module.finish(functions), buffers: layout::buffers(program) })
}
