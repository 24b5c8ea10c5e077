//! The instructions before the first function: modes, decorations, types and constants.

use super::{Id, NO_MEMBER, Read, ReadError, Reader, invalid, operations, unsupported};
use crate::interp;
use crate::ir::{Body, Class, Expr, Kind, Leaves, Program, Scalar, Space, Stmt, Type};
use crate::limits;
use crate::spirv::words::{Inst, string};
use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};

/// Evaluates an operation on constants.
fn fold(expr: Expr) -> Expr {
    let (ty, mut program) = (expr.ty.clone(), Program::default());
    let output = program.add_global(Space::Storage, ty.clone(), None);
    program.functions[0].body = Body::Tree(vec![Stmt::Store { target: program.global(output), value: expr }]);
    let leaves =
        interp::execute(&program, u64::MAX).ok().and_then(|results| results.buffers[0].1.iter().copied().collect());
    Expr::leaf(ty, leaves.map_or(Kind::Undefined, Kind::Literal))
}

impl<'a> Reader<'a> {
    pub(super) fn declaration(&mut self, inst: Inst<'a>) -> Read<()> {
        let (id, meaning) = match inst.op {
            Op::Capability => {
                let variable_pointers = [
                    Capability::VariablePointers,
                    Capability::VariablePointersStorageBuffer,
                    Capability::PhysicalStorageBufferAddresses,
                ];
                self.has_variable_pointers |=
                    variable_pointers.iter().any(|&capability| inst.operands == [capability as u32]);
                return Ok(());
            }
            Op::Decorate if inst.word(1)? == Decoration::RelaxedPrecision as u32 => {
                return unsupported("RelaxedPrecision");
            }
            Op::Decorate | Op::MemberDecorate => {
                let (member, kind) = if inst.op == Op::Decorate { (NO_MEMBER, 1) } else { (inst.word(1)?, 2) };
                self.decorations.insert((inst.word(0)?, member, inst.word(kind)?), inst.word(kind + 1).unwrap_or(0));
                return Ok(());
            }
            Op::DecorationGroup | Op::TypeForwardPointer => return Err(inst.unsupported()),
            Op::ExtInstImport if inst.from(1) == string("GLSL.std.450") => (inst.word(0)?, Ok(Id::GlslSet)),
            Op::ExtInstImport if inst.from(1).starts_with(&string("NonSemantic.")[..3]) => {
                (inst.word(0)?, Ok(Id::Inert))
            }
            Op::ExtInstImport => (inst.word(0)?, unsupported("this extended instruction set")),
            Op::String => (inst.word(0)?, Ok(Id::Inert)),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => (inst.word(1)?, Ok(Id::Inert)),
            Op::Variable => {
                self.variables.push(inst);
                (inst.word(1)?, Ok(Id::Variable(inst)))
            }
            op if op.is_type() => (inst.word(0)?, self.type_declaration(inst)),
            op if op.is_constant() || op == Op::Undef => {
                (inst.word(1)?, self.constant_declaration(inst).map(Id::Constant))
            }
            _ => return Ok(()),
        };
        match meaning {
            Err(ReadError::Unsupported(what)) => self.define(id, Id::Unsupported(what)),
            meaning => self.define(id, meaning?),
        }
    }

    fn type_declaration(&self, inst: Inst<'a>) -> Read<Id<'a>> {
        let scalar = |class| {
            Scalar::new(class, inst.word(1)?)
                .map_or_else(|| unsupported("scalars of this width"), |scalar| Ok(scalar.into()))
        };
        let count = || {
            Some(inst.word(2)?)
                .filter(|count| (2..=4).contains(count))
                .map_or_else(|| unsupported("vectors of this length"), Ok)
        };
        let (mut size, mut parts) = (0, Vec::new());
        let part_ids = match inst.op {
            Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray => {
                inst.from(1).get(..1).unwrap_or(&[0])
            }
            Op::TypeStruct => inst.from(1),
            _ => &[],
        };
        for &id in part_ids {
            parts.push(self.any_type(id)?.clone());
            if let Id::Type(_, _, own) = self.lookup(id)? {
                size += own;
            }
        }
        let ty = match (inst.op, &parts[..]) {
            (Op::TypeVoid, _) => return Ok(Id::VoidType),
            (Op::TypeImage, _) => return self.image_type(inst),
            (Op::TypeFunction, _) => return Ok(Id::Inert),
            (Op::TypePointer, _) => {
                let class = StorageClass::from_u32(inst.word(1)?)
                    .ok_or_else(|| inst.invalid("has an unknown storage class"))?;
                return Ok(Id::PointerType(class, inst.word(2)?));
            }
            (Op::TypeBool, _) => Type::BOOL,
            (Op::TypeInt, _) => scalar(if inst.word(2)? == 0 { Class::Unsigned } else { Class::Signed })?,
            (Op::TypeFloat, _) if inst.operands.len() == 2 => scalar(Class::Float)?,
            (Op::TypeVector, &[Type::Scalar(scalar)]) => Type::Vector(scalar, count()?),
            (Op::TypeMatrix, &[Type::Vector(scalar, rows)]) if scalar.is_float() => {
                Type::Matrix { scalar, columns: count()?, rows }
            }
            (Op::TypeArray, [element]) => match u32::try_from(self.number(inst.word(2)?)?) {
                Ok(0) | Err(_) => return Err(inst.invalid("has a length out of range")),
                Ok(_) if element.leaf_count() == 0 => return unsupported("arrays of empty structs"),
                Ok(length) => Type::array(element.clone(), length),
            },
            (Op::TypeRuntimeArray, [element]) => Type::array(element.clone(), 0),
            (Op::TypeStruct, _) => Type::Struct(parts.into()),
            (Op::TypeVector | Op::TypeMatrix, _) => return Err(inst.invalid("has the wrong kind of member")),
            _ => return Err(inst.unsupported()),
        };
        if size >= limits::TYPE_PARTS {
            unsupported("types of more than 1,024 parts")
        } else {
            Ok(Id::Type(ty, inst, size + 1))
        }
    }

    fn constant_declaration(&mut self, inst: Inst) -> Read<Expr> {
        if let (Op::Undef, Id::PointerType(..)) = (inst.op, self.lookup(inst.word(0)?)?) {
            return unsupported("undefined pointers");
        }
        let ty = self.value_type(inst.word(0)?)?;
        self.spend(&ty)?;
        Ok(match (inst.op, &ty) {
            (Op::Undef, _) => Expr::leaf(ty, Kind::Undefined),
            (Op::ConstantNull, _) | (Op::ConstantFalse | Op::SpecConstantFalse, &Type::BOOL) => Expr::splat(ty, 0),
            (Op::ConstantTrue | Op::SpecConstantTrue, &Type::BOOL) => Expr::splat(ty, 1),
            (Op::Constant | Op::SpecConstant, &Type::Scalar(scalar))
                if inst.from(2).len() == scalar.bits().div_ceil(32) as usize =>
            {
                Expr::splat(
                    ty,
                    inst.from(2).iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word)) & scalar.mask(),
                )
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                let args = inst.from(2).iter().map(|&id| self.constant(id)).collect::<Read<_>>()?;
                let built = operations::checked(inst, Expr { ty, kind: Kind::Construct, args })?;
                let parts: Option<Vec<&[u64]>> = built.args.iter().map(Expr::as_literal).collect();
                parts
                    .map(|parts| Expr::leaf(built.ty.clone(), Kind::Literal(Leaves::from(parts.concat()))))
                    .unwrap_or(built)
            }
            (Op::SpecConstantOp, _) => {
                let op = Op::from_u32(inst.word(2)?).ok_or_else(|| inst.invalid("has an unknown opcode"))?;
                fold(operations::lift(Inst { op, operands: inst.from(3) }, ty, &mut |id| self.constant(id))?)
            }
            (Op::Constant | Op::SpecConstant | Op::ConstantTrue | Op::ConstantFalse, _) => {
                return Err(inst.invalid("does not fit its type"));
            }
            _ => return Err(inst.unsupported()),
        })
    }

    pub(super) fn workgroup_size(&mut self, globals: &[Inst], entry: u32) -> Read<()> {
        let mut size: Option<Vec<u64>> = None;
        for inst in globals.iter().filter(|inst| matches!(inst.op, Op::ExecutionMode | Op::ExecutionModeId)) {
            match ExecutionMode::from_u32(inst.word(1)?).filter(|_| inst.operands[0] == entry) {
                Some(ExecutionMode::LocalSize) => size = Some(inst.from(2).iter().map(|&side| side.into()).collect()),
                Some(ExecutionMode::LocalSizeId) => {
                    size = Some(inst.from(2).iter().map(|&id| self.number(id)).collect::<Read<_>>()?)
                }
                _ => {}
            }
        }
        let overriding = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
        if let Some(inst) = globals.iter().find(|inst| inst.op == Op::Decorate && inst.from(1) == overriding) {
            size = self.constant(inst.word(0)?)?.as_literal().map(<[u64]>::to_vec);
        }
        let Some(&[x, y, z]) = size.as_deref() else { return invalid("the entry point has no workgroup size") };
        self.program.workgroup_size = [x, y, z].map(|side| side as u32);
        Ok(())
    }
}
