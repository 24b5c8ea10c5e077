//! Assembly text as `spirv-dis` spells it, with types and constants named after what they are.

use super::ReadError;
use super::words::{split, to_words};
use crate::ir::{Class, Scalar};
use rspirv::binary::Disassemble;
use rspirv::dr::{Instruction, Operand, load_words};
use rspirv::spirv::{GlslStd450Op, Op};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
struct Names {
    of: FxHashMap<u32, String>,
    taken: FxHashSet<String>,
    scalars: FxHashMap<u32, Scalar>,
    /// The type of each result.
    types: FxHashMap<u32, u32>,
    unnamed: usize,
}

fn literal(operand: &Operand) -> Option<u64> {
    match *operand {
        Operand::LiteralBit32(bits) => Some(bits.into()),
        Operand::LiteralBit64(bits) => Some(bits),
        _ => None,
    }
}

impl Names {
    fn give(&mut self, id: u32, wanted: &str) {
        let wanted = wanted.replace('-', "n").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut candidates = (0..).map(|copy| if copy == 0 { wanted.clone() } else { format!("{wanted}_{copy}") });
        let name = candidates.find(|name| !self.taken.contains(name)).unwrap_or_default();
        self.taken.insert(name.clone());
        self.of.insert(id, name);
    }

    fn bare(&self, inst: &Instruction, index: usize) -> String {
        match inst.operands.get(index) {
            Some(Operand::IdRef(id) | Operand::IdScope(id) | Operand::IdMemorySemantics(id)) => {
                self.of.get(id).cloned().unwrap_or_else(|| format!("undefined_{id}"))
            }
            Some(operand) => self.typed_literal(inst, operand).unwrap_or_else(|| operand.disassemble()),
            None => String::new(),
        }
    }

    /// A literal whose meaning depends on a type, or an instruction's name.
    fn typed_literal(&self, inst: &Instruction, operand: &Operand) -> Option<String> {
        let ty = match (inst.class.opcode, operand) {
            (_, Operand::LiteralExtInstInteger(number)) => {
                return Some(format!("{:?}", GlslStd450Op::from_u32(*number)?));
            }
            (Op::Constant | Op::SpecConstant, _) => inst.result_type?,
            (Op::Switch, _) => *self.types.get(&inst.operands[0].id_ref_any()?)?,
            _ => return None,
        };
        let scalar = self.scalars.get(&ty)?;
        Some(scalar.show(literal(operand)? & scalar.mask()))
    }

    fn learn(&mut self, inst: &Instruction) {
        let Some(id) = inst.result_id else { return };
        self.types.extend(inst.result_type.map(|ty| (id, ty)));
        let class = match (inst.class.opcode, inst.operands.get(1).and_then(literal)) {
            (Op::TypeFloat, _) => Some(Class::Float),
            (Op::TypeInt, signed) => Some(if signed == Some(1) { Class::Signed } else { Class::Unsigned }),
            _ => None,
        };
        let scalar = class.and_then(|class| Scalar::new(class, literal(inst.operands.first()?)? as u32));
        self.scalars.extend(scalar.map(|scalar| (id, scalar)));
        if self.of.contains_key(&id) {
            return;
        }
        let part = |index| self.bare(inst, index);
        let wanted = match inst.class.opcode {
            _ if let Some(scalar) = scalar => scalar.to_string(),
            Op::ExtInstImport => "glsl".into(),
            Op::TypeVoid => "void".into(),
            Op::TypeBool => "bool".into(),
            Op::TypeVector | Op::TypeMatrix => format!("{}x{}", part(0), part(1)),
            Op::TypeArray | Op::TypeRuntimeArray => format!("array_{}", part(0)),
            Op::TypeStruct => "struct".into(),
            Op::TypePointer => format!("ptr_{}_{}", part(0), part(1)),
            Op::TypeFunction => format!("fn_{}", part(0)),
            Op::ConstantTrue => "true".into(),
            Op::ConstantFalse => "false".into(),
            Op::Constant if let Some(ty) = inst.result_type.and_then(|ty| self.of.get(&ty)) => {
                format!("{ty}_{}", part(0))
            }
            _ => {
                self.unnamed += 1;
                self.unnamed.to_string()
            }
        };
        self.give(id, &wanted);
    }
}

/// The assembly of a module that [`print`](super::print) made, which `spirv-as --target-env vulkan1.1` takes.
pub fn disassemble(module: &[u8]) -> Result<String, ReadError> {
    let words = to_words(module)?;
    // rspirv trusts each word count, and panics on one that runs past the end.
    split(&words)?;
    let module = load_words(words).map_err(|error| ReadError::Invalid(error.to_string()))?;
    let mut names = Names::default();
    for inst in module.entry_points.iter().chain(&module.debug_names) {
        if let [.., Operand::IdRef(id), Operand::LiteralString(name)]
        | [_, Operand::IdRef(id), Operand::LiteralString(name), ..] = &inst.operands[..]
            && !names.of.contains_key(id)
        {
            names.give(*id, name);
        }
    }
    module.all_inst_iter().for_each(|inst| names.learn(inst));
    let mut text = String::new();
    for inst in module.all_inst_iter() {
        let result = inst.result_id.map_or(String::new(), |id| format!("%{} =", names.of[&id]));
        text += &format!("{result:>14} Op{}", inst.class.opname);
        if let Some(ty) = inst.result_type.and_then(|ty| names.of.get(&ty)) {
            text += &format!(" %{ty}");
        }
        for (index, operand) in inst.operands.iter().enumerate() {
            text += if operand.id_ref_any().is_some() { " %" } else { " " };
            text += &names.bare(inst, index);
        }
        text.push('\n');
    }
    Ok(text)
}
