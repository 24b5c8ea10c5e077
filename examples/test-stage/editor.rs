//! A module that is being rewritten. It goes through rspirv's own parser, and shares no code with diverge's reader.

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Capability, GlslStd450Op, Op, StorageClass};
use rustc_hash::FxHashMap;

pub struct Editor {
    pub module: Module,
    pub random: fastrand::Rng,
    definitions: FxHashMap<u32, Instruction>,
    bound: u32,
    /// The instructions that go before the one being rewritten.
    emitted: Vec<Instruction>,
}

pub fn ids(ids: &[u32]) -> Vec<Operand> {
    ids.iter().map(|&id| Operand::IdRef(id)).collect()
}

pub fn id_operands(inst: &Instruction) -> Vec<u32> {
    inst.operands.iter().filter_map(Operand::id_ref_any).collect()
}

pub fn glsl_function(inst: &Instruction) -> Option<GlslStd450Op> {
    if let Some(Operand::LiteralExtInstInteger(number)) = inst.operands.get(1) {
        GlslStd450Op::from_u32(*number)
    } else {
        None
    }
}

impl Editor {
    pub fn load(bytes: &[u8]) -> anyhow::Result<Editor> {
        let module = rspirv::dr::load_bytes(bytes)?;
        let definitions = module.all_inst_iter().filter_map(|inst| Some((inst.result_id?, inst.clone()))).collect();
        // One module always gets the same rewrites, so that a finding reproduces.
        let random = fastrand::Rng::with_seed(
            bytes.iter().fold(0, |hash: u64, &byte| hash.wrapping_mul(31).wrapping_add(byte.into())),
        );
        Ok(Editor {
            bound: module.header.as_ref().map_or(1, |header| header.bound),
            module,
            random,
            definitions,
            emitted: Vec::new(),
        })
    }

    pub fn assemble(mut self) -> Vec<u8> {
        self.module.header.iter_mut().for_each(|header| header.bound = self.bound);
        self.module.assemble().into_iter().flat_map(u32::to_le_bytes).collect()
    }

    pub fn definition(&self, id: u32) -> &Instruction {
        &self.definitions[&id]
    }

    pub fn type_of(&self, id: u32) -> u32 {
        self.definition(id).result_type.unwrap_or(0)
    }

    pub fn storage_class(&self, pointer: u32) -> StorageClass {
        self.definition(self.type_of(pointer)).operands[0].unwrap_storage_class()
    }

    /// The scalar type's declaration and the component count of a scalar or vector type.
    fn shape(&self, ty: u32) -> (&Instruction, u32) {
        match self.definition(ty) {
            vector if vector.class.opcode == Op::TypeVector => {
                (self.definition(id_operands(vector)[0]), vector.operands[1].unwrap_literal_bit32())
            }
            other => (other, 1),
        }
    }

    /// The width of a float or of a vector's floats.
    pub fn float_width(&self, ty: u32) -> Option<u32> {
        let (scalar, _) = self.shape(ty);
        (scalar.class.opcode == Op::TypeFloat).then(|| scalar.operands[0].unwrap_literal_bit32())
    }

    fn create(&mut self, op: Op, ty: Option<u32>, operands: Vec<Operand>) -> (u32, Instruction) {
        let (id, inst) = (self.bound, Instruction::new(op, ty, Some(self.bound), operands));
        self.bound += 1;
        self.definitions.insert(id, inst.clone());
        (id, inst)
    }

    pub fn declare(&mut self, op: Op, ty: Option<u32>, operands: Vec<Operand>) -> u32 {
        let is_same =
            |inst: &&Instruction| inst.class.opcode == op && inst.result_type == ty && inst.operands == operands;
        self.module.types_global_values.iter().find(is_same).and_then(|inst| inst.result_id).unwrap_or_else(|| {
            let (id, inst) = self.create(op, ty, operands);
            self.module.types_global_values.push(inst);
            id
        })
    }

    /// A type with as many components as `like`, of a bool or of a float or unsigned integer of this width.
    pub fn reshaped(&mut self, like: u32, scalar: Op, width: u32) -> u32 {
        let needed = match (scalar, width) {
            (Op::TypeFloat, 64) => Capability::Float64,
            (Op::TypeInt, 16) => Capability::Int16,
            _ => Capability::Shader,
        };
        if self.module.capabilities.iter().all(|inst| inst.operands != [Operand::Capability(needed)]) {
            self.module.capabilities.push(Instruction::new(
                Op::Capability,
                None,
                None,
                vec![Operand::Capability(needed)],
            ));
        }
        let operand_count = [Op::TypeBool, Op::TypeFloat, Op::TypeInt].iter().position(|&op| op == scalar).unwrap_or(0);
        let scalar = self.declare(
            scalar,
            None,
            [width, 0][..operand_count].iter().map(|&word| Operand::LiteralBit32(word)).collect(),
        );
        match self.shape(like).1 {
            1 => scalar,
            count => self.declare(Op::TypeVector, None, vec![Operand::IdRef(scalar), Operand::LiteralBit32(count)]),
        }
    }

    /// A constant of a scalar or vector type with `number` in every component.
    pub fn constant(&mut self, ty: u32, number: f64) -> u32 {
        let bits = match self.float_width(ty) {
            Some(64) => Operand::LiteralBit64(number.to_bits()),
            Some(32) => Operand::LiteralBit32((number as f32).to_bits()),
            Some(_) => Operand::LiteralBit32(diverge_kernel::Scalar::F16.encode(number) as u32),
            None => Operand::LiteralBit32(number as u32),
        };
        let (scalar, count) = self.shape(ty);
        let component = self.declare(Op::Constant, scalar.result_id, vec![bits]);
        if count == 1 {
            component
        } else {
            self.declare(Op::ConstantComposite, Some(ty), ids(&vec![component; count as usize]))
        }
    }

    /// Puts an instruction before the one being rewritten.
    pub fn emit_with(&mut self, op: Op, ty: u32, operands: Vec<Operand>) -> u32 {
        let (id, inst) = self.create(op, Some(ty), operands);
        self.emitted.push(inst);
        id
    }

    pub fn emit(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        self.emit_with(op, ty, ids(operands))
    }

    /// Visits each instruction of each block. One that the visitor makes `OpNop` is dropped.
    pub fn edit(&mut self, mut visit: impl FnMut(&mut Editor, &mut Instruction)) {
        let mut functions = std::mem::take(&mut self.module.functions);
        for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
            for mut inst in std::mem::take(&mut block.instructions) {
                visit(self, &mut inst);
                block.instructions.append(&mut self.emitted);
                block.instructions.extend(Some(inst).filter(|inst| inst.class.opcode != Op::Nop));
            }
        }
        self.module.functions = functions;
    }

    /// Gives each result the value that `compute` emits for it, if it emits one.
    pub fn replace_values(&mut self, mut compute: impl FnMut(&mut Editor, &Instruction, u32) -> Option<u32>) {
        self.edit(|editor, inst| {
            if let Some(value) = inst.result_type.and_then(|ty| compute(editor, inst, ty)) {
                *inst = Instruction::new(Op::CopyObject, inst.result_type, inst.result_id, ids(&[value]));
                editor.definitions.extend(inst.result_id.map(|id| (id, inst.clone())));
            }
        });
    }

    /// Emits the instruction again under a new id.
    pub fn repeat(&mut self, inst: &Instruction, ty: u32) -> u32 {
        self.emit_with(inst.class.opcode, ty, inst.operands.clone())
    }
}
