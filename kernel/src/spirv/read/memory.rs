//! Instructions on pointers, and barriers.

use super::function::Lifter;
use super::operations::{checked, with_class};
use super::{Id, Read, unsupported, variables};
use crate::ir::{Expr, Kind, Role, Space, Stmt, Type};
use crate::spirv::reductions;
use crate::spirv::words::Inst;
use rspirv::spirv::{MemorySemantics, Op, Scope};

impl Lifter<'_, '_> {
    /// Reads the instruction if it is one of these.
    pub fn memory_instruction(&mut self, inst: Inst) -> Read<Option<()>> {
        match inst.op {
            Op::Variable => self.variable(inst),
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(inst, inst.from(3)),
            Op::CopyObject if matches!(self.reader.lookup(inst.word(0)?)?, Id::PointerType(..)) => {
                self.access_chain(inst, &[])
            }
            Op::Load | Op::CopyObject if matches!(self.reader.lookup(inst.word(0)?)?, Id::ImageType(_)) => {
                self.pointer(inst.word(2)?).and_then(|(buffer, space)| self.define_pointer(inst, buffer, space))
            }
            Op::ImageRead | Op::ImageFetch | Op::ImageWrite | Op::ImageQuerySize | Op::ImageTexelPointer => {
                self.image_instruction(inst)
            }
            // Programs are free of races, so an atomic load, store or exchange does what a plain one does.
            Op::Load | Op::AtomicLoad => self.load_from(inst.word(2)?).and_then(|value| self.define_value(inst, value)),
            Op::Store => self.value(inst.word(1)?).and_then(|value| self.store(inst, value)),
            Op::AtomicStore => self.value(inst.word(3)?).and_then(|value| self.store(inst, value)),
            Op::AtomicExchange => {
                let (old, new) = (self.load_from(inst.word(2)?)?, self.value(inst.word(5)?)?);
                self.define_value(inst, old).and_then(|()| self.store(inst, new))
            }
            Op::CopyMemory => self.load_from(inst.word(1)?).and_then(|source| self.store(inst, source)),
            Op::ArrayLength => {
                let array = self.pointer(inst.word(2)?)?.0.ty.member(inst.word(3)?);
                self.define_value(inst, Expr::u32(array.ok_or_else(|| inst.invalid("names no member"))?.member_count()))
            }
            Op::MemoryBarrier => Ok(()),
            Op::ControlBarrier => self.barrier(inst),
            Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                self.atomic(inst, reductions::of(crate::Op::Add, &Type::U32))
            }
            op => match reductions::ALL.iter().find(|row| row.atomic == op) {
                Some(reduction) => self.atomic(inst, reduction),
                None => return Ok(None),
            },
        }
        .map(Some)
    }

    fn load_from(&mut self, pointer: u32) -> Read<Expr> {
        self.pointer(pointer).and_then(|(place, _)| self.load(place))
    }

    fn variable(&mut self, inst: Inst) -> Read<()> {
        let ty = self.reader.value_type(self.reader.pointer_type(inst.word(0)?)?.1)?;
        let first = inst.from(3).first().map(|&id| self.typed_value(inst, id, &ty)).transpose()?;
        let local = self.function.add_local(ty, Role::Variable(None));
        self.stmts.extend(first.map(|value| Stmt::Store { target: self.function.local(local), value }));
        self.define_pointer(inst, self.function.local(local), Some(Space::Function))
    }

    fn access_chain(&mut self, inst: Inst, indices: &[u32]) -> Read<()> {
        let (mut place, space) = self.pointer(inst.word(2)?)?;
        for &id in indices {
            let index = self.value(id)?;
            let member = index.as_literal().filter(|_| matches!(index.ty, Type::Scalar(scalar) if scalar.is_integer()));
            let member = member.map(|leaves| leaves[0]).filter(|&member| member < place.ty.member_count().into());
            let step = match member {
                Some(member) => Expr::try_new(Kind::Member(member as u32), vec![place]),
                None => Expr::try_new(Kind::Index, vec![place, index]),
            };
            place = step.ok_or_else(|| inst.invalid("has an index that its base cannot take"))?;
        }
        let pointee = self.reader.any_type(self.reader.pointer_type(inst.word(0)?)?.1)?;
        if *pointee != place.ty && !variables::is_unsized(pointee) {
            return Err(inst.invalid("has the wrong result type"));
        }
        self.define_pointer(inst, place, space)
    }

    fn store(&mut self, inst: Inst, value: Expr) -> Read<()> {
        let (target, space) = self.pointer(inst.word(0)?)?;
        if !space.is_some_and(Space::is_writable) {
            return Err(inst.invalid("writes to read-only memory"));
        }
        if target.ty != value.ty {
            return Err(inst.invalid("has a value of another type than its pointer's"));
        }
        if value.ty.leaf_count() > crate::limits::VALUE_LEAVES {
            return unsupported("values of more than 16,384 scalars");
        }
        self.push_store(target, value)
    }

    fn barrier(&mut self, inst: Inst) -> Read<()> {
        if self.reader.number(inst.word(0)?)? != Scope::Workgroup as u64 {
            return unsupported("barriers narrower than a workgroup");
        }
        let orders_buffers =
            self.reader.number(inst.word(2)?)? & u64::from(MemorySemantics::UNIFORM_MEMORY.bits()) != 0;
        self.stmts.push(Stmt::Barrier { storage: orders_buffers || self.reader.has_memory_barriers });
        Ok(())
    }

    fn atomic(&mut self, inst: Inst, reduction: &reductions::Reduction) -> Read<()> {
        let (target, space) = self.pointer(inst.word(2)?)?;
        let ty = target.ty.clone();
        if !matches!((&ty, space), (Type::Scalar(scalar), Some(Space::Storage | Space::Workgroup)) if scalar.is_integer())
        {
            return Err(inst.invalid("needs a pointer to an integer in shared memory"));
        }
        let operand = match inst.op {
            Op::AtomicIIncrement => Expr::number(&ty, 1.0),
            Op::AtomicIDecrement => Expr::number(&ty, -1.0),
            Op::AtomicISub => {
                Expr::op(crate::Op::Sub, [Expr::number(&ty, 0.0), self.typed_value(inst, inst.word(5)?, &ty)?])
            }
            _ => self.typed_value(inst, inst.word(5)?, &ty)?,
        };
        let target = match self.words_of(&target)?.as_deref_mut() {
            None => target,
            Some([(_, words)]) if words.len() == 1 => words.remove(0),
            Some(_) => return unsupported("atomics on a binding that also has narrower views"),
        };
        let value = with_class(operand, reduction.class);
        let old = self.function.add_local(value.ty.clone(), Role::Value);
        self.stmts.push(Stmt::Atomic { op: reduction.op, target, value, result: Some(old), via_subgroup: false });
        self.define_value(inst, checked(inst, self.function.local(old).cast(crate::Op::Bitcast, ty))?)
    }
}
