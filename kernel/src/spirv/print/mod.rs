//! Prints a program as a SPIR-V 1.3 module for Vulkan 1.1, with nothing in it that the program does not use.

mod declarations;
mod expressions;
mod function;

use super::words::{HEADER_WORDS, push, string};
use crate::features::Construct;
use crate::ir::{Program, Type};
use crate::layout::{BufferLayout, Rules};
use rspirv::spirv::{AddressingModel, Capability, ExecutionMode, ExecutionModel, MAGIC_NUMBER, MemoryModel, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const VERSION_1_3: u32 = 0x0001_0300;

pub struct Printed {
    pub module: Vec<u8>,
    /// The buffers, in the order of [`Program::buffers`].
    pub buffers: Vec<BufferLayout>,
}

/// Prints a program that passes [`check`](crate::check). The entry point is `main`.
/// A block graph is printed with no merge instructions.
pub fn print(program: &Program) -> Printed {
    let mut module = Module::new(program);
    let buffers = module.declare_globals();
    for index in 0..program.functions.len() {
        function::print(&mut module, index);
    }
    Printed { module: module.finish(), buffers }
}

type Words = SmallVec<u32, 8>;

/// The sections of a module under construction.
struct Module<'a> {
    program: &'a Program,
    bound: u32,
    capabilities: Vec<Capability>,
    glsl: Option<u32>,
    source_file: Option<u32>,
    interface: Vec<u32>,
    names: Vec<u32>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    code: Vec<u32>,
    /// Types and constants, by opcode and operands.
    declared: FxHashMap<Words, u32>,
    types: FxHashMap<(Type, Option<Rules>), u32>,
    globals: Vec<Option<u32>>,
    specs: Vec<Option<u32>>,
    builtins: [Option<u32>; crate::ir::Builtin::ALL.len()],
    functions: Vec<u32>,
    line: u32,
}

impl<'a> Module<'a> {
    fn new(program: &'a Program) -> Self {
        Module {
            program,
            bound: 1,
            capabilities: vec![Capability::Shader],
            glsl: None,
            source_file: None,
            interface: Vec::new(),
            names: Vec::new(),
            decorations: Vec::new(),
            declarations: Vec::with_capacity(512),
            code: Vec::with_capacity(2048),
            declared: FxHashMap::default(),
            types: FxHashMap::default(),
            globals: vec![None; program.globals.len()],
            specs: vec![None; program.specs.len()],
            builtins: Default::default(),
            functions: Vec::new(),
            line: 0,
        }
    }

    fn spells(&self, spelling: Construct) -> bool {
        self.program.spelling.has(spelling)
    }

    fn id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    fn name(&mut self, id: u32, prefix: &str, number: usize) {
        if self.spells(Construct::DebugNames) {
            push(&mut self.names, Op::Name, &[id], &string(&format!("{prefix}{number}")));
        }
    }

    fn finish(self) -> Vec<u8> {
        let mut words = Vec::with_capacity(HEADER_WORDS + 64 + self.declarations.len() + self.code.len());
        words.extend([MAGIC_NUMBER, VERSION_1_3, 0, self.bound, 0]);
        for &capability in &self.capabilities {
            push(&mut words, Op::Capability, &[capability as u32], &[]);
        }
        if self
            .capabilities
            .iter()
            .any(|c| matches!(c, Capability::StorageBuffer8BitAccess | Capability::UniformAndStorageBuffer8BitAccess))
        {
            push(&mut words, Op::Extension, &[], &string("SPV_KHR_8bit_storage"));
        }
        if let Some(glsl) = self.glsl {
            push(&mut words, Op::ExtInstImport, &[glsl], &string("GLSL.std.450"));
        }
        push(&mut words, Op::MemoryModel, &[AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32], &[]);
        let main = self.functions[self.program.entry().0];
        push(
            &mut words,
            Op::EntryPoint,
            &[ExecutionModel::GLCompute as u32, main],
            &[string("main"), self.interface].concat(),
        );
        push(&mut words, Op::ExecutionMode, &[main, ExecutionMode::LocalSize as u32], &self.program.workgroup_size);
        if let Some(file) = self.source_file {
            push(&mut words, Op::String, &[file], &string("shader.comp"));
        }
        [self.names, self.decorations, self.declarations, self.code].iter().for_each(|section| words.extend(section));
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}
