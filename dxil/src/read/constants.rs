//! Constants, which may be made of others that come later in their block.

use super::bitstream::{Block, Record};
use super::{CONSTANTS_BLOCK, Module, decode_signed};
use crate::run::arithmetic;
use crate::shader::{Index, Offset, Register, advance, to_bytes};
use crate::types::{Type, mask};
use crate::{Result, invalid, unsupported};
use diverge_kernel::limits::DEPTH;

const SET_TYPE: u64 = 1;
const NULL: u64 = 2;
const UNDEF: u64 = 3;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const STRING: u64 = 8;
const C_STRING: u64 = 9;
const CAST: u64 = 11;
const GEP: u64 = 12;
const INBOUNDS_GEP: u64 = 20;
const DATA: u64 = 22;

/// The constants of one block that have no value yet, from the register `first` on.
struct Pending<'a> {
    first: Register,
    records: Vec<Option<&'a Record>>,
}

/// Reads the constants that lie directly inside a module or function.
pub fn read(parent: &Block, module: &mut Module) -> Result<()> {
    let (mut pending, mut ty) = (Pending { first: module.values.len(), records: Vec::new() }, Type::Int(32));
    for record in parent.records_in(CONSTANTS_BLOCK) {
        if record.code == SET_TYPE {
            ty = module.ty(record.field(0)?)?;
        } else {
            module.define(ty.clone(), true)?;
            pending.records.push(Some(record));
        }
    }
    (pending.first..module.values.len()).try_for_each(|register| pending.evaluate(module, register, 0).map(drop))
}

impl Pending<'_> {
    fn evaluate(&mut self, module: &mut Module, register: Register, depth: usize) -> Result<Register> {
        let ty = module.value(register)?.ty.clone();
        let Some(record) = self.records.get_mut(register.wrapping_sub(self.first)).and_then(Option::take) else {
            return Ok(register);
        };
        if depth > DEPTH {
            return Err(unsupported(format!("constants nested more than {DEPTH} deep")));
        }
        let mut operand = |module: &mut Module, id: u64| self.evaluate(module, id as usize, depth + 1);
        let held = module.shader.registers[register];
        let value = match record.code {
            UNDEF | WIDE_INTEGER => held,
            NULL | STRING | C_STRING | DATA if ty.is_aggregate() => {
                bytes(module, held, ty.size())?.fill(0);
                for (index, &element) in (0..).zip(&record.fields) {
                    let (offset, member) = ty.member(index)?;
                    to_bytes(element, bytes(module, advance(held, offset), member.size().min(8))?);
                }
                held
            }
            AGGREGATE => {
                for (index, &id) in (0..).zip(&record.fields) {
                    let ((offset, member), value) = (ty.member(index)?, operand(module, id)?);
                    store(module, advance(held, offset), member, value)?;
                }
                held
            }
            NULL => 0,
            INTEGER => decode_signed(record.field(0)?),
            FLOAT => record.field(0)?,
            CAST => {
                let from = operand(module, record.field(2)?)?;
                arithmetic::cast(record.field(0)?, module.shader.registers[from], &module.values[from].ty, &ty)?
            }
            GEP | INBOUNDS_GEP => {
                // An odd number of fields starts with the type that is indexed. Pairs of a type and a value follow.
                let ids = record.rest(record.fields.len() % 2 + 1).iter().step_by(2);
                let operands = ids.map(|&id| operand(module, id)).collect::<Result<Vec<_>>>()?;
                let operands: Vec<_> = operands.into_iter().map(|id| (id, module.values[id].ty.clone())).collect();
                let explicit = if record.fields.len() % 2 == 1 { Some(module.ty(record.field(0)?)?) } else { None };
                element_address(module, explicit, &operands)?.0.address(&module.shader.registers)
            }
            code => return Err(unsupported(format!("constants of kind {code}"))),
        };
        module.shader.registers[register] = value & mask(ty.bits());
        Ok(register)
    }
}

fn bytes(module: &mut Module, address: u64, size: u32) -> Result<&mut [u8]> {
    let shader = &mut module.shader;
    let (is_shared, range) = shader.locate(address, size).map_err(|_| invalid("a constant does not fit its place"))?;
    Ok(if is_shared { &mut shader.shared[range] } else { &mut shader.private[range] })
}

/// Puts a constant into the memory that a run starts with.
pub fn store(module: &mut Module, address: u64, ty: &Type, value: Register) -> Result<()> {
    module.value(value)?;
    let held = module.shader.registers[value];
    if ty.is_aggregate() {
        let source = bytes(module, held, ty.size())?.to_vec();
        bytes(module, address, ty.size())?.copy_from_slice(&source);
    } else {
        to_bytes(held, bytes(module, address, ty.size())?);
    }
    Ok(())
}

/// The address that a `getelementptr` with these operands computes, and the type of what lies there.
pub fn element_address(
    module: &Module,
    indexed: Option<Type>,
    operands: &[(Register, Type)],
) -> Result<(Offset, Type)> {
    let ((base, pointer), indices) = operands.split_first().ok_or_else(|| invalid("an address has no base"))?;
    let mut ty = indexed.map_or_else(|| pointer.pointee().cloned(), Ok)?;
    let mut offset = Offset { base: *base, fixed: 0, indices: Vec::new() };
    for (position, (value, index_type)) in indices.iter().enumerate() {
        match &ty {
            _ if position == 0 => {}
            Type::Array(element, _) | Type::Vector(element, _) => ty = Type::clone(element),
            _ => {
                let (start, member) = ty.member(module.number(*value)?)?;
                (offset.fixed, ty) = (offset.fixed.wrapping_add(start), member.clone());
                continue;
            }
        }
        offset.indices.push(Index { value: *value, bits: index_type.bits(), stride: ty.size() });
    }
    Ok((offset, ty))
}
