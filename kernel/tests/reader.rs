//! The SPIR-V reader on modules that are wrong, or that it does not support.

use diverge_kernel::spirv::{self, Extent, ReadError};
use diverge_kernel::text;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::Op;

const PROGRAM: &str = "diverge-program 1 (spelling phis)
    (global g0 storage (struct u32 f32x3x2) (data 1 1 2 3 4 5 6))
    (function f0 (variable v0 u32 (data 0)) (tree
        (if (lt (member 0 g0) (u32 2)) (then (store v0 (add (member 0 g0) (u32 3)))) (else))
        (store (member 0 g0) (mul v0 v0))))";

fn printed() -> Vec<u8> {
    spirv::print(&text::parse(PROGRAM).unwrap()).module
}

fn read(module: &[u8]) -> Result<spirv::Lifted, ReadError> {
    spirv::read(module, &|_, _| Extent::Elements(1))
}

fn find(module: &mut Module, op: Op) -> &mut Instruction {
    module.all_inst_iter_mut().find(|inst| inst.class.opcode == op).unwrap()
}

fn error_after(edit: impl FnOnce(&mut Module)) -> ReadError {
    let mut module = rspirv::dr::load_bytes(printed()).unwrap();
    edit(&mut module);
    read(&module.assemble().into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>()).err().unwrap()
}

fn assert_invalid(error: ReadError, cause: &str) {
    assert!(matches!(&error, ReadError::Invalid(message) if message.contains(cause)), "{error:?}");
}

#[test]
fn a_buffer_is_laid_out_as_std430() {
    let offsets: Vec<u32> = read(&printed()).unwrap().buffers[0].leaves.iter().map(|&(offset, _)| offset).collect();
    assert_eq!(offsets, [0, 16, 20, 24, 32, 36, 40]);
}

#[test]
fn a_use_outside_its_definitions_dominance_is_invalid() {
    let error = error_after(|module| {
        find(module, Op::IMul).operands[0] = Operand::IdRef(find(module, Op::IAdd).result_id.unwrap())
    });
    assert_invalid(error, "does not dominate");
}

#[test]
fn a_wrong_type_is_invalid() {
    assert_invalid(
        error_after(|module| find(module, Op::IMul).result_type = find(module, Op::TypeFloat).result_id),
        "wrong type",
    );
}

#[test]
fn a_phi_that_misses_a_predecessor_is_invalid() {
    assert_invalid(error_after(|module| find(module, Op::Phi).operands.truncate(2)), "predecessors");
}

#[test]
fn an_instruction_that_the_reader_lacks_is_unsupported() {
    let error = error_after(|module| {
        let inst = find(module, Op::IMul);
        *inst = Instruction::new(Op::Ordered, inst.result_type, inst.result_id, inst.operands.clone());
    });
    assert_eq!(error, ReadError::Unsupported("OpOrdered".into()));
}

#[test]
fn every_truncation_is_refused() {
    let module = printed();
    assert!((0..module.len()).all(|length| read(&module[..length]).is_err()));
}

#[test]
fn an_instruction_that_runs_past_the_end_is_not_disassembled() {
    let extension_of_50_words = 50 << 16 | 10;
    let module: Vec<u8> = [0x0723_0203_u32, 0x0001_0300, 0, 1, 0, extension_of_50_words]
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect();
    assert!(diverge_kernel::spirv::disassemble(&module).is_err());
}
