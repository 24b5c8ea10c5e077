//! The instructions of the entry point.

use super::bitstream::{self, Record};
use super::constants::{self, element_address};
use super::{Module, decode_signed, opcodes};
use crate::shader::{Block, Call, Instr, Phi, Register};
use crate::types::Type;
use crate::{Result, invalid, unsupported};

const BLOCK_COUNT: u64 = 1;
const BINARY: u64 = 2;
const CAST: u64 = 3;
const EXTRACT_ELEMENT: u64 = 6;
const SHUFFLE: u64 = 8;
const RETURN: u64 = 10;
const BRANCH: u64 = 11;
const SWITCH: u64 = 12;
const UNREACHABLE: u64 = 15;
const PHI: u64 = 16;
const ALLOCA: u64 = 19;
const LOAD: u64 = 20;
const EXTRACT_VALUE: u64 = 26;
const INSERT_VALUE: u64 = 27;
const COMPARE: u64 = 28;
const SELECT: u64 = 29;
const SAME_LOCATION: u64 = 33;
const CALL: u64 = 34;
const LOCATION: u64 = 35;
const ATOMIC: u64 = 38;
const ATOMIC_LOAD: u64 = 41;
const GEP: u64 = 43;
const STORE: u64 = 44;
const ATOMIC_STORE: u64 = 45;
const EXCHANGE: u64 = 46;

const ALLOCA_HAS_TYPE: u64 = 1 << 6;
const CALL_HAS_TYPE: u64 = 1 << 15;

pub fn read(body: &bitstream::Block, module: &mut Module) -> Result<()> {
    constants::read(body, module)?;
    let (mut block, mut named) = (Block::default(), Named::default());
    for record in &body.records {
        let mut reader = Reader { record, next: 0, module, named: &mut named };
        match record.code {
            BLOCK_COUNT | LOCATION | SAME_LOCATION => {}
            PHI => block.phis.push(reader.phi()?),
            RETURN | BRANCH | SWITCH | UNREACHABLE => {
                block.instrs.push(reader.terminator()?);
                module.shader.blocks.push(std::mem::take(&mut block));
            }
            ALLOCA => reader.alloca()?,
            CALL => block.instrs.extend(reader.call()?.map(Instr::Call)),
            BINARY | CAST | COMPARE | SELECT => block.instrs.push(reader.arithmetic()?),
            _ => block.instrs.push(reader.access()?),
        }
    }
    if named.value >= module.values.len() || named.block >= module.shader.blocks.len() {
        return Err(invalid("an instruction names a value or block that is not defined"));
    }
    Ok(())
}

/// The highest value and block that instructions name, which may come after them.
#[derive(Default)]
struct Named {
    value: Register,
    block: usize,
}

/// Takes one record's fields in turn.
struct Reader<'a> {
    record: &'a Record,
    next: usize,
    module: &'a mut Module,
    named: &'a mut Named,
}

impl Reader<'_> {
    fn has_more(&self) -> bool {
        self.next < self.record.fields.len()
    }

    fn field(&mut self) -> Result<u64> {
        self.next += 1;
        self.record.field(self.next - 1)
    }

    fn ty(&mut self) -> Result<Type> {
        let id = self.field()?;
        self.module.ty(id)
    }

    fn block(&mut self) -> Result<usize> {
        let block = self.field()? as usize;
        self.named.block = self.named.block.max(block);
        Ok(block)
    }

    /// Operands count back from the instruction's own number, in 32 bits.
    fn relative(&mut self, distance: u64) -> Register {
        let register = (self.module.values.len() as u32).wrapping_sub(distance as u32) as usize;
        self.named.value = self.named.value.max(register);
        register
    }

    fn operand(&mut self) -> Result<Register> {
        self.field().map(|distance| self.relative(distance))
    }

    /// An operand whose type the instruction decides. What a pointer points to is not followed closely enough to compare.
    fn operand_of(&mut self, ty: &Type) -> Result<Register> {
        let register = self.operand()?;
        match self.module.values.get(register) {
            Some(value) if value.ty != *ty && ty.pointee().is_err() => Err(invalid("an operand has the wrong type")),
            _ => Ok(register),
        }
    }

    /// An operand, which its type follows if it is not yet defined.
    fn typed(&mut self) -> Result<(Register, Type)> {
        let register = self.operand()?;
        let ty = self.module.values.get(register).map(|value| value.ty.clone()).map_or_else(|| self.ty(), Ok)?;
        ty.validate()?;
        Ok((register, ty))
    }

    fn result(&mut self, ty: Type) -> Result<Register> {
        ty.validate()?;
        self.module.define(ty, false)
    }

    /// The result of choosing among values. An aggregate would need a copy, since its register holds an address.
    fn choice(&mut self, ty: Type) -> Result<Register> {
        ty.validate()?;
        if ty.is_aggregate() { Err(unsupported("phis and selects of aggregates")) } else { self.result(ty) }
    }

    fn phi(&mut self) -> Result<Phi> {
        let (ty, mut sources) = (self.ty()?, Vec::new());
        // A last field on its own holds flags.
        while self.next + 1 < self.record.fields.len() {
            let distance = decode_signed(self.field()?);
            sources.push((self.block()?, self.relative(distance)));
        }
        Ok(Phi { to: self.choice(ty)?, sources })
    }

    fn terminator(&mut self) -> Result<Instr> {
        Ok(match self.record.code {
            RETURN => Instr::Return,
            BRANCH if self.record.fields.len() == 1 => {
                Instr::Jump { selector: 0, cases: Vec::new(), default: self.block()? }
            }
            BRANCH => {
                Instr::Jump { cases: vec![(1, self.block()?)], default: self.block()?, selector: self.operand()? }
            }
            SWITCH => {
                self.ty()?.validate()?;
                let (selector, default, mut cases) = (self.operand()?, self.block()?, Vec::new());
                while self.has_more() {
                    let label = self.field()? as usize;
                    cases.push((self.module.number(label)?, self.block()?));
                }
                Instr::Jump { selector, cases, default }
            }
            _ => return Err(invalid("unreachable is not allowed (INSTR.ALLOWED)")),
        })
    }

    /// The entry point runs once, so each of its variables is made once, whichever block declares it.
    fn alloca(&mut self) -> Result<()> {
        let (ty, count, flags) = (self.ty()?, self.record.field(2)?, self.record.field(3)?);
        let ty = if flags & ALLOCA_HAS_TYPE != 0 { ty } else { ty.pointee()?.clone() };
        ty.validate()?;
        let size = ty.size().saturating_mul(self.module.number(count as usize)? as u32);
        self.module.variable(ty, size, false).map(drop)
    }

    fn arithmetic(&mut self) -> Result<Instr> {
        let (first, ty) = self.typed()?;
        if self.record.code == CAST {
            let (result, operator) = (self.ty()?, self.field()?);
            // Markers of lifetimes take an `i8*`.
            if let (Ok(from), Ok(to)) = (ty.pointee(), result.pointee())
                && from.size() != to.size()
                && *to != Type::Int(8)
            {
                return Err(invalid("a pointer is cast to a type of another size (INSTR.PTRBITCAST)"));
            }
            return Ok(Instr::Cast { to: self.choice(result.clone())?, operator, from: first, types: [ty, result] });
        }
        let args = [first, self.operand_of(&ty)?];
        Ok(match (self.record.code, ty) {
            (SELECT, ty) => Instr::Select { condition: self.typed()?.0, args, to: self.choice(ty)? },
            (COMPARE, ty) => Instr::Compare { predicate: self.field()?, ty, args, to: self.result(Type::Int(1))? },
            (_, Type::Float(scalar)) => {
                Instr::Float { operator: self.field()?, scalar, args, to: self.result(Type::Float(scalar))? }
            }
            (_, ty) => Instr::Integer { operator: self.field()?, bits: ty.bits(), args, to: self.choice(ty)? },
        })
    }

    /// Reads what lies at an offset from an address.
    fn load(&mut self, address: Register, offset: u32, ty: Type) -> Result<Instr> {
        let to = self.result(ty.clone())?;
        match ty.is_aggregate() {
            true if offset != 0 => Err(invalid("extractvalue is applied to a shader's own type (INSTR.EXTRACTVALUE)")),
            true => Ok(Instr::Copy { target: to, source: address, size: ty.size() }),
            false => Ok(Instr::Load { to, address, offset, bits: ty.bits() }),
        }
    }

    fn access(&mut self) -> Result<Instr> {
        Ok(match self.record.code {
            GEP => {
                let (_is_in_bounds, indexed, mut operands) = (self.field()?, self.ty()?, Vec::new());
                while self.has_more() {
                    operands.push(self.typed()?);
                }
                let (offset, element) = element_address(self.module, Some(indexed), &operands)?;
                element.validate()?;
                Instr::Address { to: self.result(element.pointer())?, offset }
            }
            LOAD | ATOMIC_LOAD => {
                let ((address, _), ty) = (self.typed()?, self.ty()?);
                self.load(address, 0, ty)?
            }
            EXTRACT_VALUE => {
                let ((aggregate, mut ty), mut offset) = (self.typed()?, 0u32);
                while self.has_more() {
                    let (start, member) = ty.member(self.field()?)?;
                    (offset, ty) = (offset.wrapping_add(start), member.clone());
                }
                self.load(aggregate, offset, ty)?
            }
            STORE | ATOMIC_STORE => match (self.typed()?.0, self.typed()?) {
                (target, (source, ty)) if ty.is_aggregate() => Instr::Copy { target, source, size: ty.size() },
                (address, (value, ty)) => Instr::Store { address, value, bits: ty.bits() },
            },
            ATOMIC => {
                let ((address, pointer), value, operator) = (self.typed()?, self.operand()?, self.field()?);
                let ty = pointer.pointee()?.clone();
                Instr::Atomic { operator, address, value, bits: ty.bits(), to: self.choice(ty)? }
            }
            EXCHANGE => {
                let ((address, _), (expected, ty), value) = (self.typed()?, self.typed()?, self.operand()?);
                let (bits, pair) = (ty.bits(), Type::structure(vec![ty, Type::Int(1)], false));
                Instr::Exchange { to: self.result(pair)?, address, expected, value, bits }
            }
            EXTRACT_ELEMENT..=SHUFFLE => return Err(invalid("an instruction works on vectors (INSTR.ALLOWED)")),
            INSERT_VALUE => return Err(invalid("insertvalue is not allowed (INSTR.ALLOWED)")),
            code => return Err(invalid(format!("instructions of kind {code} are not allowed (INSTR.ALLOWED)"))),
        })
    }

    /// Gives nothing for a call that has no effect on a run.
    fn call(&mut self) -> Result<Option<Call>> {
        let (_attributes, convention) = (self.field()?, self.field()?);
        if convention & CALL_HAS_TYPE != 0 {
            self.field()?;
        }
        let (callee, pointer) = self.typed()?;
        let name = self.module.value(callee)?.name.clone();
        if name.starts_with("llvm.dbg.") || name.starts_with("llvm.lifetime.") {
            return Ok(None);
        }
        if self.module.defined.contains(&callee) {
            return Err(unsupported("calls of the shader's own functions"));
        }
        let (Some(class), Type::Function(signature)) = (name.strip_prefix("dx.op."), pointer.pointee()?) else {
            return Err(invalid(format!("{name} is called, and is no DXIL operation (DECL.DXILFNEXTERN)")));
        };
        let opcode = self.operand().and_then(|opcode| self.module.number(opcode))?;
        let (expected, count) =
            opcodes::signature(opcode).ok_or_else(|| unsupported(format!("{name}, opcode {opcode}")))?;
        if class.split('.').next() != Some(expected) || signature.len() != count + 2 {
            return Err(invalid(format!("{name} is not the function of its opcode (INSTR.ILLEGALDXILOPFUNCTION)")));
        }
        let (result, types) = (signature[0].clone(), signature[2..].to_vec());
        let args = types.iter().map(|ty| self.operand_of(ty)).collect::<Result<_>>()?;
        let to = if result == Type::Void { 0 } else { self.result(result.clone())? };
        Ok(Some(Call { opcode, to, result, args, types }))
    }
}
