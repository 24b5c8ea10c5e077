//! A module or a source text with its inputs and the results that it may have, whoever wrote it.

use diverge_kernel::interp::{self, Expected, Stop};
use diverge_kernel::spirv::{self, Extent, Lifted, ReadError};
use diverge_kernel::{BufferLayout, Program, Type};
use diverge_targets::{Dispatch, Format};

/// A compiler's output may take this many times the steps of its input, and then some, before it counts as endless.
const SLOWDOWN: u64 = 200;
const SPARE_FUEL: u64 = 100_000;

#[derive(Clone)]
pub struct Shader {
    pub module: Vec<u8>,
    pub format: Format,
    pub workgroup_count: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub invocations: u32,
    pub buffers: Vec<Buffer>,
    /// `None` if the program does not finish, or has no defined result in its language.
    pub expected: Option<Expected>,
    pub is_unstructured: bool,
}

#[derive(Clone)]
pub struct Buffer {
    pub layout: BufferLayout,
    pub ty: Type,
    pub input: Vec<u8>,
}

/// What one buffer holds after a run.
pub(super) struct Contents {
    pub bytes: Vec<u8>,
    /// The offsets of the values that are undefined.
    pub undefined: Vec<u32>,
}

impl Shader {
    pub fn print(program: &Program, expected: Option<Expected>) -> Shader {
        let spirv::Printed { module, buffers } = spirv::print(program);
        Shader { is_unstructured: program.is_unstructured(), ..Shader::new(module, program, buffers, expected) }
    }

    /// A structured module, given the program that it was printed from or lifted to.
    pub fn new(module: Vec<u8>, program: &Program, layouts: Vec<BufferLayout>, expected: Option<Expected>) -> Shader {
        let buffer = |layout: BufferLayout| Buffer {
            ty: program.globals[layout.global.0].ty.clone(),
            input: layout.input(program),
            layout,
        };
        Shader {
            module,
            format: Format::Spirv,
            workgroup_count: program.workgroup_count,
            workgroup_size: program.workgroup_size,
            invocations: program.workgroup_size.iter().chain(&program.workgroup_count).product(),
            buffers: layouts.into_iter().map(buffer).collect(),
            expected,
            is_unstructured: false,
        }
    }

    fn bound_at(&self, set: u32, binding: u32) -> Option<usize> {
        self.buffers.iter().position(|buffer| (buffer.layout.set, buffer.layout.binding) == (set, binding))
    }

    /// Reads what a compiler made of this shader, and gives it this shader's inputs.
    pub fn lift(&self, output: &[u8]) -> Result<Lifted, ReadError> {
        let counts = diverge_targets::Buffer::group_count(self.workgroup_count);
        let input = |set, binding| {
            let own = self.bound_at(set, binding).map(|index| &self.buffers[index].input);
            own.or(((set, binding) == (counts.set, counts.binding)).then_some(&counts.bytes))
        };
        let mut lifted = spirv::read(output, &|set, binding| Extent::Bytes(input(set, binding).map_or(0, Vec::len)))?;
        lifted.program.workgroup_count = self.workgroup_count;
        for layout in &lifted.buffers {
            let unknown = || ReadError::Unsupported("buffers at bindings that the input does not have".into());
            layout.fill(input(layout.set, layout.binding).ok_or_else(unknown)?, &mut lifted.program);
        }
        Ok(lifted)
    }

    /// HLSL does not say how buffers lie in SPIR-V, so an application asks the module. This is the shader with the
    /// layouts that `output` declares, where those have the same members. Where an optimizer has dropped members,
    /// nothing says which are left, and so no result is expected.
    pub(super) fn laid_out_as_in(&self, output: &[u8]) -> Option<Shader> {
        if self.format != Format::Hlsl {
            return None;
        }
        let single = spirv::read(output, &|_, _| Extent::Elements(1)).ok()?.buffers;
        let elements = |set, binding| {
            let element = single.iter().find(|layout| (layout.set, layout.binding) == (set, binding));
            let counts = self.bound_at(set, binding).zip(element);
            Extent::Elements(
                counts.map_or(1, |(own, element)| self.buffers[own].layout.leaves.len() / element.leaves.len().max(1))
                    as u32,
            )
        };
        let mut moved: Option<Shader> = None;
        for declared in spirv::read(output, &elements).ok()?.buffers {
            let Some(index) = self.bound_at(declared.set, declared.binding) else { continue };
            let Buffer { layout, input, .. } = &self.buffers[index];
            let scalars = |layout: &BufferLayout| {
                layout.leaves.iter().map(|leaf| (leaf.1.bits(), leaf.1.is_float())).collect::<Vec<_>>()
            };
            if scalars(&declared) == scalars(layout) {
                let leaves = declared.leaves.iter().zip(&layout.leaves).map(|(new, old)| (new.0, old.1)).collect();
                let new = &mut moved.get_or_insert_with(|| self.clone()).buffers[index];
                (new.layout.leaves, new.layout.size, new.input) = (leaves, declared.size, vec![0; declared.size]);
                new.layout.write(layout.read(input).flatten(), &mut new.input);
            } else if declared.leaves.len() < layout.leaves.len() {
                moved.get_or_insert_with(|| self.clone()).expected = None;
            }
        }
        moved
    }

    /// Runs a compiler's output on the interpreter, and gives the contents of each of this shader's buffers.
    pub(super) fn interpret(&self, lifted: &Lifted, expected: &Expected) -> Result<Vec<Contents>, Stop> {
        let results =
            interp::execute(&lifted.program, expected.steps.saturating_mul(SLOWDOWN).saturating_add(SPARE_FUEL))?;
        let mut contents: Vec<Contents> = self.buffers.iter().map(|buffer| buffer.input.clone().into()).collect();
        for layout in &lifted.buffers {
            let leaves = results.buffers.iter().find(|(global, _)| *global == layout.global);
            if let Some(((_, leaves), index)) = leaves.zip(self.bound_at(layout.set, layout.binding)) {
                layout.write(leaves.iter().map(|bits| bits.unwrap_or(0)), &mut contents[index].bytes);
                let undefined = layout.leaves.iter().zip(leaves).filter(|(_, bits)| bits.is_none());
                contents[index].undefined.extend(undefined.map(|(&(offset, _), _)| offset));
            }
        }
        Ok(contents)
    }

    /// A request to run `module`, which is this shader or was compiled from it, on a driver.
    pub(super) fn dispatch(&self, module: &[u8], format: Format) -> Dispatch {
        let bind = |Buffer { layout, input, .. }: &Buffer| diverge_targets::Buffer {
            set: layout.set,
            binding: layout.binding,
            uniform: layout.is_uniform,
            bytes: input.clone(),
        };
        // Direct3D has no built-in for the size of the dispatch, so compilers to it read that from a buffer.
        let counts = Some(diverge_targets::Buffer::group_count(self.workgroup_count)).filter(|counts| {
            matches!(format, Format::Spirv | Format::Dxil | Format::DxilLlvm)
                && self.bound_at(counts.set, counts.binding).is_none()
        });
        Dispatch {
            module: module.to_vec(),
            format,
            group_size: self.workgroup_size,
            groups: self.workgroup_count,
            buffers: self.buffers.iter().map(bind).chain(counts).collect(),
        }
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Contents {
        Contents { bytes, undefined: Vec::new() }
    }
}
