//! Miscompilations. Each gives valid SPIR-V that computes something else.

use crate::editor::{Editor, glsl_function, id_operands};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, GlslStd450Op as Gl, Op, StorageClass};

const ULP: f64 = 1.0 / (1 << 23) as f64;

type Fault = fn(&mut Editor);

pub const ALL: &[(&str, Fault)] = &[
    ("signed-division", |editor| exchange(editor, Op::UDiv, Op::SDiv)),
    ("signed-less-than", |editor| exchange(editor, Op::ULessThan, Op::SLessThan)),
    ("unsigned-greater-equal", |editor| exchange(editor, Op::SGreaterThanEqual, Op::UGreaterThanEqual)),
    ("logical-shift", |editor| exchange(editor, Op::ShiftRightArithmetic, Op::ShiftRightLogical)),
    ("unsigned-conversion", |editor| exchange(editor, Op::ConvertSToF, Op::ConvertUToF)),
    ("unsigned-bit-field", |editor| exchange(editor, Op::BitFieldSExtract, Op::BitFieldUExtract)),
    ("unsigned-minimum", |editor| exchange_function(editor, Gl::SMin, Gl::UMin)),
    ("strict-comparison", |editor| exchange(editor, Op::FOrdLessThanEqual, Op::FOrdLessThan)),
    ("xor-as-or", |editor| exchange(editor, Op::BitwiseXor, Op::BitwiseOr)),
    ("or-as-and", |editor| exchange(editor, Op::LogicalOr, Op::LogicalAnd)),
    ("atomic-or-as-xor", |editor| exchange(editor, Op::AtomicOr, Op::AtomicXor)),
    ("floor-as-trunc", |editor| exchange_function(editor, Gl::Floor, Gl::Trunc)),
    ("swapped-subtraction", |editor| swap(editor, Op::ISub, 0, 1)),
    ("swapped-float-division", |editor| swap(editor, Op::FDiv, 0, 1)),
    ("swapped-select", |editor| swap(editor, Op::Select, 1, 2)),
    ("swapped-shuffle", |editor| swap(editor, Op::VectorShuffle, 2, 3)),
    ("swapped-construction", |editor| swap(editor, Op::CompositeConstruct, 0, 1)),
    ("swapped-arguments", |editor| swap(editor, Op::FunctionCall, 1, 2)),
    ("swapped-branch", |editor| swap(editor, Op::BranchConditional, 1, 2)),
    ("dropped-private-store", |editor| drop_stores(editor, StorageClass::Private)),
    ("dropped-workgroup-store", |editor| drop_stores(editor, StorageClass::Workgroup)),
    ("dropped-barrier", |editor| drop_where(editor, |_, inst| inst.class.opcode == Op::ControlBarrier)),
    ("dropped-insertion", |editor| {
        editor.replace_values(|_, inst, _| (inst.class.opcode == Op::CompositeInsert).then(|| id_operands(inst)[1]))
    }),
    ("dropped-initializer", drop_initializers),
    ("wrong-phi-edge", wrong_phi_edge),
    ("wrong-member-offset", wrong_member_offset),
    ("wrong-case-label", wrong_case_label),
    ("wrong-spec-default", wrong_spec_default),
    ("imprecise-addition", |editor| skew(editor, |inst| inst.class.opcode == Op::FAdd, Op::FMul, 1.0 + 16.0 * ULP)),
    ("imprecise-division", |editor| {
        skew(editor, |inst| inst.class.opcode == Op::FDiv, Op::FMul, 1.0 + 16.0 * 2.5 * ULP)
    }),
    ("imprecise-inverse-sqrt", |editor| {
        skew(editor, |inst| glsl_function(inst) == Some(Gl::InverseSqrt), Op::FMul, 1.0 + 16.0 * 2.0 * ULP)
    }),
    ("imprecise-exp2", |editor| {
        skew(editor, |inst| glsl_function(inst) == Some(Gl::Exp2), Op::FMul, 1.0 + 16.0 * 3.0 * ULP)
    }),
    ("imprecise-sine", |editor| skew(editor, |inst| glsl_function(inst) == Some(Gl::Sin), Op::FAdd, 16.0 / 2048.0)),
];

fn exchange(editor: &mut Editor, from: Op, to: Op) {
    editor.edit(|_, inst| {
        if inst.class.opcode == from {
            *inst = Instruction::new(to, inst.result_type, inst.result_id, inst.operands.clone());
        }
    });
}

fn exchange_function(editor: &mut Editor, from: Gl, to: Gl) {
    editor.edit(|_, inst| {
        if glsl_function(inst) == Some(from) {
            inst.operands[1] = Operand::LiteralExtInstInteger(to as u32);
        }
    });
}

/// Swaps two operands wherever they have one type.
fn swap(editor: &mut Editor, op: Op, first: usize, second: usize) {
    editor.edit(|editor, inst| {
        let type_of =
            |index: usize| inst.operands.get(index).map(|operand| operand.id_ref_any().map(|id| editor.type_of(id)));
        if inst.class.opcode == op && second < inst.operands.len() && type_of(first) == type_of(second) {
            inst.operands.swap(first, second);
        }
    });
}

fn drop_where(editor: &mut Editor, is_dropped: impl Fn(&Editor, &Instruction) -> bool) {
    editor.edit(|editor, inst| {
        if is_dropped(editor, inst) {
            *inst = Instruction::new(Op::Nop, None, None, Vec::new());
        }
    });
}

fn drop_stores(editor: &mut Editor, class: StorageClass) {
    drop_where(editor, |editor, inst| {
        inst.class.opcode == Op::Store && editor.storage_class(id_operands(inst)[0]) == class
    });
}

fn drop_initializers(editor: &mut Editor) {
    editor.edit(|_, inst| {
        if inst.class.opcode == Op::Variable {
            inst.operands.truncate(1);
        }
    });
}

/// The second edge brings the value of the first, where that is a constant and so available on both.
fn wrong_phi_edge(editor: &mut Editor) {
    editor.edit(|editor, inst| {
        if inst.class.opcode == Op::Phi && editor.definition(id_operands(inst)[0]).class.opcode.is_constant() {
            inst.operands[2] = inst.operands[0].clone();
        }
    });
}

/// The first two members of a struct trade places, where they have one type.
fn wrong_member_offset(editor: &mut Editor) {
    let mut annotations = std::mem::take(&mut editor.module.annotations);
    for inst in
        annotations.iter_mut().filter(|inst| inst.operands.get(2) == Some(&Operand::Decoration(Decoration::Offset)))
    {
        let (members, member) =
            (&editor.definition(id_operands(inst)[0]).operands, inst.operands[1].unwrap_literal_bit32());
        if member < 2 && members.first() == members.get(1) {
            inst.operands[1] = Operand::LiteralBit32(1 - member);
        }
    }
    editor.module.annotations = annotations;
}

fn flip_low_bits(operands: &mut [Operand]) {
    for operand in operands {
        if let Operand::LiteralBit32(bits) = operand {
            *bits ^= 1;
        }
    }
}

fn wrong_case_label(editor: &mut Editor) {
    editor.edit(|_, inst| {
        if inst.class.opcode == Op::Switch {
            flip_low_bits(&mut inst.operands);
        }
    });
}

fn wrong_spec_default(editor: &mut Editor) {
    for inst in editor.module.types_global_values.iter_mut().filter(|inst| inst.class.opcode == Op::SpecConstantFalse) {
        *inst = Instruction::new(Op::SpecConstantTrue, inst.result_type, inst.result_id, Vec::new());
    }
}

/// Puts 32-bit results 16 times further off than is permitted.
fn skew(editor: &mut Editor, is_chosen: fn(&Instruction) -> bool, op: Op, amount: f64) {
    editor.replace_values(|editor, inst, ty| {
        (is_chosen(inst) && editor.float_width(ty) == Some(32)).then(|| {
            let operands = [editor.repeat(inst, ty), editor.constant(ty, amount)];
            editor.emit(op, ty, &operands)
        })
    });
}
