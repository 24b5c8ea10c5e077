//! SPIR-T as rust-gpu runs it: lower, structurize, lift, and remove dead code.
//!
//! A pointer that is made inside a loop and named after it can come out as a phi of pointers, which is invalid SPIR-V.
//! rust-gpu's linker removes dead instructions before anything validates the module, so we remove such a phi when
//! nothing uses it. One that is used stays, as it does there.
//!
//! By design the structurizer leaves irreducible loops as they are, and Rust never produces one. Such a module goes
//! through every step, which must not crash, but its output is not judged.

use super::irreducible::is_irreducible;
use crate::format::{spirv_instructions, spirv_words};
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::Op;
use std::collections::HashSet;
use std::rc::Rc;

macro_rules! structurize_with {
    ($name:ident, $spirt:ident) => {
        pub(super) fn $name(input: &[u8]) -> Result<Vec<u32>, String> {
            let input_words = spirv_words(input).ok_or("the module is not a whole number of words")?;
            let context = Rc::new(::$spirt::Context::new());
            let mut module =
                ::$spirt::Module::lower_from_spv_bytes(context, input.to_vec()).map_err(|e| e.to_string())?;
            ::$spirt::passes::legalize::structurize_func_cfgs(&mut module);
            let words = module.lift_to_spv_module_emitter().map_err(|e| e.to_string())?.words;
            if is_irreducible(&input_words) {
                return Err("irreducible control flow is unsupported".into());
            }
            Ok(without_dead_pointers(words))
        }
    };
}

structurize_with!(structurize, spirt);
structurize_with!(structurize_0_2, spirt_0_2);

fn without_dead_pointers(words: Vec<u32>) -> Vec<u32> {
    let first_operands = |op: Op| {
        let instructions = spirv_instructions(&words).filter(move |(opcode, _)| *opcode == op as u32);
        instructions.filter_map(|(_, operands)| operands.first().copied())
    };
    let pointer_types: Vec<u32> = first_operands(Op::TypePointer).collect();
    if !first_operands(Op::Phi).any(|result_type| pointer_types.contains(&result_type)) {
        return words;
    }
    // Output that does not parse is handed on as it is, to be reported as invalid.
    let Ok(mut module) = rspirv::dr::load_words(&words) else { return words };

    // The id of a pointer that can go unless something uses it.
    let removable = |instruction: &Instruction| {
        let is_pure = matches!(
            instruction.class.opcode,
            Op::Phi | Op::Select | Op::CopyObject | Op::AccessChain | Op::InBoundsAccessChain | Op::Undef
        );
        let is_pointer = instruction.result_type.is_some_and(|id| pointer_types.contains(&id));
        instruction.result_id.filter(|_| is_pure && is_pointer)
    };
    let mut dead: HashSet<u32> = module.all_inst_iter().filter_map(removable).collect();
    loop {
        let before = dead.len();
        for instruction in module.functions.iter().flat_map(|function| function.all_inst_iter()) {
            if !instruction.result_id.is_some_and(|id| dead.contains(&id)) {
                instruction.operands.iter().filter_map(Operand::id_ref_any).for_each(|id| _ = dead.remove(&id));
            }
        }
        if dead.len() == before {
            break;
        }
    }

    // Names and decorations have no result, and go with their target.
    let is_live = |instruction: &Instruction| {
        let id = instruction.result_id.or_else(|| instruction.operands.first()?.id_ref_any());
        !id.is_some_and(|id| dead.contains(&id))
    };
    let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks);
    let globals = [&mut module.debug_names, &mut module.annotations, &mut module.types_global_values];
    blocks.map(|block| &mut block.instructions).chain(globals).for_each(|list| list.retain(is_live));
    module.assemble()
}
