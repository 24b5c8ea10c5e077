//! Rewrites that a compiler is allowed, each pushed as far as the specification lets it.

use crate::editor::{Editor, glsl_function, id_operands};
use rspirv::dr::{Block, Instruction};
use rspirv::spirv::{GlslStd450Op as Gl, Op};

/// Emits another way to compute an instruction of the given type, if it knows one.
type Rewrite = fn(&mut Editor, &Instruction, u32) -> Option<u32>;

pub fn rewrite(editor: &mut Editor) {
    let passes: [Rewrite; 6] = [rearrange, rearrange, rearrange, contract, round_badly, flush];
    for pass in passes {
        if editor.random.u8(..4) > 0 {
            editor.replace_values(
                |editor, inst, ty| if editor.random.u8(..8) > 0 { pass(editor, inst, ty) } else { None },
            );
        }
    }
    for _ in 0..editor.random.u8(..3) {
        editor.module.functions.iter_mut().for_each(|function| speculate(&mut function.blocks));
    }
}

/// The operation that gives a value and its two operands, seen through copies.
fn binary(editor: &Editor, id: u32) -> Option<(Op, u32, u32)> {
    let inst = editor.definition(id);
    match (inst.class.opcode, &id_operands(inst)[..]) {
        (Op::CopyObject, &[source]) => binary(editor, source),
        (op, &[a, b]) => Some((op, a, b)),
        _ => None,
    }
}

/// Applies an identity of real arithmetic.
fn rearrange(editor: &mut Editor, inst: &Instruction, ty: u32) -> Option<u32> {
    use Op::{FAdd, FDiv, FMul, FSub};
    let (op, &[x, y]) = (inst.class.opcode, &id_operands(inst)[..]) else { return None };
    editor.float_width(*Some(&editor.type_of(x)).filter(|&&ty| ty != 0)?)?;
    let (left, right, coin) = (binary(editor, x), binary(editor, y), editor.random.bool());
    let mut apply = |op, a, b| editor.emit(op, ty, &[a, b]);
    let (outer, first, second) = match (op, left, right) {
        (FAdd | FSub, Some((FMul, a, b)), Some((FMul, c, d))) if a == c => (FMul, a, apply(op, b, d)),
        (FAdd | FSub, Some((FAdd, a, b)), _) => (FAdd, a, apply(op, b, y)),
        (FAdd | FSub, Some((FSub, a, b)), _) => (FSub, apply(op, a, y), b),
        (FAdd | FSub, _, Some((FAdd, a, b))) => (op, apply(op, x, b), a),
        (FMul | FDiv, Some((FMul, a, b)), _) => (FMul, a, apply(op, b, y)),
        (FMul, _, Some((inner @ (FMul | FDiv), a, b))) => (inner, apply(FMul, x, a), b),
        (FDiv, Some((FDiv, a, b)), _) => (FDiv, a, apply(FMul, b, y)),
        (FDiv, _, Some((FMul, a, b))) => (FDiv, apply(FDiv, x, a), b),
        (FMul | FDiv, Some((inner @ (FAdd | FSub), a, b)), _) => (inner, apply(op, a, y), apply(op, b, y)),
        (FMul, _, Some((inner @ (FAdd | FSub), a, b))) => (inner, apply(FMul, x, a), apply(FMul, x, b)),
        (FDiv, ..) if coin => {
            let one = editor.constant(ty, 1.0);
            (FMul, x, editor.emit(FDiv, ty, &[one, y]))
        }
        (Op::FOrdLessThan | Op::FOrdGreaterThanEqual | Op::FOrdEqual, Some((FAdd, a, b)), _) => {
            (op, a, editor.emit(FSub, editor.type_of(x), &[y, b]))
        }
        _ => return None,
    };
    Some(editor.emit(outer, ty, &[first, second]))
}

/// The type with floats twice as wide, in which a product is exact.
fn widened(editor: &mut Editor, ty: u32) -> Option<u32> {
    let width = editor.float_width(ty).filter(|&width| width < 64)?;
    Some(editor.reshaped(ty, Op::TypeFloat, 2 * width))
}

/// Fuses a multiplication into the addition that uses it, with one rounding.
fn contract(editor: &mut Editor, inst: &Instruction, ty: u32) -> Option<u32> {
    let (op @ (Op::FAdd | Op::FSub), &[x, y]) = (inst.class.opcode, &id_operands(inst)[..]) else { return None };
    let wide = widened(editor, ty)?;
    let operands = [x, y].map(|operand| match binary(editor, operand) {
        Some((Op::FMul, a, b)) => {
            let factors = [a, b].map(|factor| editor.emit(Op::FConvert, wide, &[factor]));
            editor.emit(Op::FMul, wide, &factors)
        }
        _ => editor.emit(Op::FConvert, wide, &[operand]),
    });
    let sum = editor.emit(op, wide, &operands);
    Some(editor.emit(Op::FConvert, ty, &[sum]))
}

/// Rounds arithmetic to the further neighbour, and puts functions near the edge of their permitted error.
fn round_badly(editor: &mut Editor, inst: &Instruction, ty: u32) -> Option<u32> {
    let width = editor.float_width(ty)?;
    let (relative, absolute) = match (inst.class.opcode, glsl_function(inst)) {
        (Op::FAdd | Op::FSub | Op::FMul, _) => return round_to_further(editor, inst, ty, width),
        _ if width != 32 => return None,
        // With the roundings around it, a factor one unit from 1 makes an error of up to three.
        (_, Some(Gl::Exp | Gl::Exp2 | Gl::Log | Gl::Log2 | Gl::Sqrt)) => (2f64.powi(-23), 0.0),
        (_, Some(Gl::Atan | Gl::Atan2)) => (2000.0 * 2f64.powi(-23), 0.0),
        (_, Some(Gl::Sin | Gl::Cos)) => (0.0, 0.999 * 2f64.powi(-11)),
        (Op::FDiv, _) => return round_to_further(editor, inst, ty, width),
        _ => return None,
    };
    let sign = if editor.random.bool() { 1.0 } else { -1.0 };
    let [factor, offset] = [1.0 + sign * relative, sign * absolute].map(|number| editor.constant(ty, number));
    let result = editor.repeat(inst, ty);
    let scaled = editor.emit(Op::FMul, ty, &[result, factor]);
    Some(editor.emit(Op::FAdd, ty, &[scaled, offset]))
}

fn round_to_further(editor: &mut Editor, inst: &Instruction, ty: u32, width: u32) -> Option<u32> {
    let wide = widened(editor, ty)?;
    let (bools, integers) = (editor.reshaped(ty, Op::TypeBool, 0), editor.reshaped(ty, Op::TypeInt, width));
    let operands: Vec<u32> =
        id_operands(inst).into_iter().map(|operand| editor.emit(Op::FConvert, wide, &[operand])).collect();
    let exact = editor.emit(inst.class.opcode, wide, &operands);
    let nearest = editor.emit(Op::FConvert, ty, &[exact]);
    let back = editor.emit(Op::FConvert, wide, &[nearest]);
    let squares = [back, exact].map(|value| editor.emit(Op::FMul, wide, &[value, value]));
    let (mut bits, [zero, one]) =
        (editor.emit(Op::Bitcast, integers, &[nearest]), [0.0, 1.0].map(|number| editor.constant(integers, number)));
    for (test, step) in [(Op::FOrdLessThan, Op::IAdd), (Op::FOrdGreaterThan, Op::ISub)] {
        let moves = editor.emit(test, bools, &squares);
        let distance = editor.emit(Op::Select, integers, &[moves, one, zero]);
        bits = editor.emit(step, integers, &[bits, distance]);
    }
    Some(editor.emit(Op::Bitcast, ty, &[bits]))
}

/// Makes a denormal result zero.
fn flush(editor: &mut Editor, inst: &Instruction, ty: u32) -> Option<u32> {
    let computes =
        matches!(inst.class.opcode, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FConvert | Op::Dot | Op::ExtInst);
    let smallest = match editor.float_width(ty).filter(|_| computes)? {
        16 => 2f64.powi(-14),
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let ([low, zero, high], bools) =
        ([-smallest, 0.0, smallest].map(|number| editor.constant(ty, number)), editor.reshaped(ty, Op::TypeBool, 0));
    let result = editor.repeat(inst, ty);
    let sides = [
        editor.emit(Op::FOrdGreaterThan, bools, &[result, low]),
        editor.emit(Op::FOrdLessThan, bools, &[result, high]),
    ];
    let is_denormal = editor.emit(Op::LogicalAnd, bools, &sides);
    Some(editor.emit(Op::Select, ty, &[is_denormal, zero, result]))
}

/// Moves the computations and loads that open a block up into its only predecessor, past the branch that guarded them.
fn speculate(blocks: &mut [Block]) {
    let branches_to =
        |block: &Block, label: u32| block.instructions.last().is_some_and(|last| id_operands(last).contains(&label));
    for index in (1..blocks.len()).rev() {
        let label = blocks[index].label_id().unwrap_or(0);
        let [source] = (0..blocks.len()).filter(|&from| branches_to(&blocks[from], label)).collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let is_pure = |inst: &&Instruction| {
            let name = inst.class.opname;
            let has_effect = name.starts_with("Atomic")
                || name.starts_with("Group")
                || matches!(inst.class.opcode, Op::Phi | Op::FunctionCall);
            (inst.result_id.is_some() && !has_effect) || inst.class.opcode == Op::Line
        };
        let count = blocks[index].instructions.iter().take_while(is_pure).count();
        let hoisted: Vec<Instruction> = blocks[index].instructions.drain(..count).collect();
        let above = &mut blocks[source].instructions;
        let merge = above.iter().position(|inst| matches!(inst.class.opcode, Op::SelectionMerge | Op::LoopMerge));
        let at = merge.unwrap_or(above.len() - 1);
        above.splice(at..at, hoisted);
    }
}
