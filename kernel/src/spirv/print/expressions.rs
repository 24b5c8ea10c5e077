//! Values and pointers.

use super::Words;
use super::declarations::storage_class;
use super::function::Printer;
use crate::features::Construct;
use crate::ir::{Class, Expr, Kind, Scalar, Space, Subgroup, Type};
use crate::layout::Rules;
use crate::ops::{NAN_FORMS, Op, Opcode};
use crate::spirv::reductions;
use rspirv::spirv::{Capability, GroupOperation, Op as Spv, Scope};

/// Whether `OpSpecConstantOp` can spell this expression, and if so whether a specialization constant is in it.
fn specializes(expr: &Expr) -> Option<bool> {
    let Type::Scalar(Scalar::Bool | Scalar::I32 | Scalar::U32) = expr.ty else { return None };
    match expr.kind {
        Kind::Literal(_) => Some(false),
        Kind::Spec(_) => Some(true),
        Kind::Op(Op::CountBits | Op::ReverseBits | Op::ExtractBits | Op::InsertBits | Op::Bitcast) => None,
        Kind::Op(op) if matches!(op.form(op.class(&expr.args)), Some((Opcode::Core(_), _))) => {
            expr.args.iter().try_fold(false, |found, arg| Some(found | specializes(arg)?)).filter(|&found| found)
        }
        _ => None,
    }
}

impl Printer<'_, '_> {
    /// The memory that holds a place, unless it is printed as a value.
    pub fn memory_of(&self, expr: &Expr) -> Option<Space> {
        let space = self.module.program.space_of(self.function, expr)?;
        let is_folded = space == Space::Constant
            && self.module.spells(Construct::LocalTables)
            && !expr.any(&mut |step| step.kind == Kind::Index);
        (!is_folded && self.promotion.position(expr.root()).is_none()).then_some(space)
    }

    pub fn pointer(&mut self, place: &Expr) -> u32 {
        let mut space = self.memory_of(place).unwrap_or(Space::Function);
        let root = place.root();
        let mut base = match root.kind {
            Kind::Global(_) if space == Space::Constant && self.module.spells(Construct::LocalTables) => {
                let (copy, table) = (self.variable(&root.ty, None), self.value(root));
                self.effect(Spv::Store, &[copy, table]);
                space = Space::Function;
                copy
            }
            Kind::Global(global) => self.module.global(global),
            Kind::Local(local) => self.locals[local.0],
            _ => unreachable!("programs are checked to have places where places are needed"),
        };
        let mut steps: Vec<&Expr> = std::iter::successors(Some(place), |step| step.args.first()).collect();
        // A buffer's contents are the one member of its block.
        let mut indices: Words = space.is_buffer().then(|| self.module.u32(0)).into_iter().collect();
        steps.pop();
        while let Some(step) = steps.pop() {
            indices.push(if let Kind::Member(member) = step.kind {
                self.module.u32(member)
            } else {
                self.value(&step.args[1])
            });
            if self.module.spells(Construct::SplitChains) && !steps.is_empty() {
                base = self.chain(base, &std::mem::take(&mut indices), &step.ty, space);
            }
        }
        if indices.is_empty() { base } else { self.chain(base, &indices, &place.ty, space) }
    }

    fn chain(&mut self, base: u32, indices: &[u32], ty: &Type, space: Space) -> u32 {
        let pointee = self.module.laid_out(ty, self.module.rules(space));
        let pointer = self.module.pointer(storage_class(space), pointee);
        self.result(Spv::AccessChain, pointer, &[base].iter().chain(indices).copied().collect::<Words>())
    }

    /// Rebuilds an aggregate, member by member, as the same type with another layout.
    pub fn relayout(&mut self, value: u32, ty: &Type, from: Option<Rules>, to: Option<Rules>) -> u32 {
        if from == to || !ty.is_aggregate() {
            return value;
        }
        let rebuild = |(index, member): (u32, Type)| {
            let member_type = self.module.laid_out(&member, from);
            let part = self.result(Spv::CompositeExtract, member_type, &[value, index]);
            self.relayout(part, &member, from, to)
        };
        let members: Words = (0..).zip(ty.members()).map(rebuild).collect();
        let ty = self.module.laid_out(ty, to);
        self.result(Spv::CompositeConstruct, ty, &members)
    }

    pub fn value(&mut self, expr: &Expr) -> u32 {
        if let Some(space) = self.memory_of(expr) {
            let (pointer, rules) = (self.pointer(expr), self.module.rules(space));
            let ty = self.module.laid_out(&expr.ty, rules);
            let loaded = self.result(Spv::Load, ty, &[pointer]);
            return self.relayout(loaded, &expr.ty, rules, None);
        }
        if let Kind::Member(_) = expr.kind {
            return self.extract(expr);
        }
        let (ty, mut args) = (&expr.ty, expr.args.iter().map(|arg| self.value(arg)).collect::<Words>());
        match &expr.kind {
            Kind::Literal(leaves) => self.module.constant(ty, leaves),
            Kind::Undefined => self.module.undefined(ty),
            Kind::Spec(spec) => self.module.spec(*spec),
            Kind::Builtin(builtin) => {
                let variable = self.module.builtin(*builtin);
                self.typed(Spv::Load, ty, &[variable])
            }
            Kind::Local(local) => match self.promotion.position(expr) {
                Some(position) => self.or_undefined(position, Some(self.promoted[position])),
                None => self.locals[local.0],
            },
            Kind::Global(table) => {
                self.module.constant(ty, self.module.program.globals[table.0].data.as_deref().unwrap_or_default())
            }
            Kind::Length(global) => {
                let buffer = self.module.global(*global);
                self.typed(Spv::ArrayLength, ty, &[buffer, 0])
            }
            Kind::Member(_) => unreachable!("members are extracted above"),
            Kind::Index => self.typed(Spv::VectorExtractDynamic, ty, &args),
            Kind::Construct => self.typed(Spv::CompositeConstruct, ty, &args),
            Kind::Insert(member) => self.typed(Spv::CompositeInsert, ty, &[args[1], args[0], *member]),
            Kind::Swizzle(picks) => {
                args.resize(2, args[0]);
                args.extend(picks.iter().map(|&pick| u32::from(pick)));
                self.typed(Spv::VectorShuffle, ty, &args)
            }
            Kind::Op(op) => self.operation(*op, expr, args),
            Kind::Subgroup(op) => self.subgroup(*op, ty, &args),
        }
    }

    /// Takes a chain of members out of a value with one instruction.
    fn extract(&mut self, expr: &Expr) -> u32 {
        let (mut base, mut operands) = (expr, Words::new());
        while let (Kind::Member(member), true) =
            (&base.kind, operands.is_empty() || !self.module.spells(Construct::SplitChains))
        {
            operands.insert(0, *member);
            base = &base.args[0];
        }
        operands.insert(0, self.value(base));
        self.typed(Spv::CompositeExtract, &expr.ty, &operands)
    }

    fn operation(&mut self, op: Op, expr: &Expr, mut args: Words) -> u32 {
        let class = op.class(&expr.args);
        let (opcode, _) = op.form(class).expect("operations are checked");
        let has_nan_form = class == Class::Float && self.module.spells(Construct::NanForms);
        let opcode = NAN_FORMS.iter().find(|form| has_nan_form && form.1 == op).map_or(opcode, |form| form.0);
        let is_matrix = |index: usize| matches!(expr.args[index].ty, Type::Matrix { .. });
        let instruction = match (opcode, op) {
            (Opcode::Core(instruction), _)
                if self.module.spells(Construct::SpecOperations) && specializes(expr).is_some() =>
            {
                args.insert(0, instruction as u32);
                let ty = self.module.ty(&expr.ty);
                return self.module.declare(Spv::SpecConstantOp, Some(ty), &args);
            }
            (Opcode::Core(instruction), _) => instruction,
            (Opcode::Glsl(_), _) => Spv::ExtInst,
            (Opcode::ByType, Op::Convert) => return self.convert(args[0], &expr.args[0].ty, &expr.ty),
            (Opcode::ByType, Op::Scale) if is_matrix(0) => Spv::MatrixTimesScalar,
            (Opcode::ByType, Op::Scale) => Spv::VectorTimesScalar,
            (Opcode::ByType, _) if !is_matrix(0) => Spv::VectorTimesMatrix,
            (Opcode::ByType, _) if !is_matrix(1) => Spv::MatrixTimesVector,
            (Opcode::ByType, _) => Spv::MatrixTimesMatrix,
        };
        let is_signless = class == Class::Signed && !op.ignores_sign() && self.module.spells(Construct::Signless);
        for (id, arg) in args.iter_mut().zip(&expr.args).filter(|_| is_signless) {
            *id = self.reinterpret(*id, &arg.ty, &arg.ty.with_sign_of(Class::Unsigned));
        }
        if let Opcode::Glsl(function) = opcode {
            let set = self.module.glsl.unwrap_or_else(|| self.module.id());
            args.insert_from_slice_copy(0, &[*self.module.glsl.insert(set), function as u32]);
        }
        self.typed_unsigned_if(is_signless, instruction, &expr.ty, &args)
    }

    fn reinterpret(&mut self, value: u32, from: &Type, to: &Type) -> u32 {
        if from == to { value } else { self.typed(Spv::Bitcast, to, &[value]) }
    }

    /// An instruction's result as a `ty`, where its own type may have to be unsigned.
    fn typed_unsigned_if(&mut self, is_unsigned: bool, instruction: Spv, ty: &Type, operands: &[u32]) -> u32 {
        let own = if is_unsigned { ty.with_sign_of(Class::Unsigned) } else { ty.clone() };
        let result = self.typed(instruction, &own, operands);
        self.reinterpret(result, &own, ty)
    }

    fn convert(&mut self, value: u32, source: &Type, target: &Type) -> u32 {
        let (Some((from, _)), Some((to, _))) = (source.as_numeric(), target.as_numeric()) else {
            unreachable!("conversions are checked");
        };
        let instruction = match (from.class(), to.class()) {
            (Class::Float, Class::Float) => Spv::FConvert,
            (Class::Float, Class::Signed) => Spv::ConvertFToS,
            (Class::Float, _) => Spv::ConvertFToU,
            (Class::Signed, Class::Float) => Spv::ConvertSToF,
            (_, Class::Float) => Spv::ConvertUToF,
            _ if from.bits() == to.bits() => return self.reinterpret(value, source, target),
            (Class::Signed, _) => Spv::SConvert,
            _ => Spv::UConvert,
        };
        let is_signless = self.module.spells(Construct::Signless);
        let value =
            if is_signless { self.reinterpret(value, source, &source.with_sign_of(Class::Unsigned)) } else { value };
        // `OpUConvert` must give an unsigned type.
        self.typed_unsigned_if(is_signless || instruction == Spv::UConvert, instruction, target, &[value])
    }

    pub fn subgroup(&mut self, op: Subgroup, ty: &Type, args: &[u32]) -> u32 {
        let mut operands = Words::from([self.module.u32(Scope::Subgroup as u32)]);
        let (instruction, capability) = match op {
            Subgroup::Elect => (Spv::GroupNonUniformElect, Capability::GroupNonUniform),
            Subgroup::AllEqual => (Spv::GroupNonUniformAllEqual, Capability::GroupNonUniformVote),
            Subgroup::First => (Spv::GroupNonUniformBroadcastFirst, Capability::GroupNonUniformBallot),
            Subgroup::Reduce(op) => match reductions::of(op, ty) {
                vote if vote.is_vote() => (vote.subgroup, Capability::GroupNonUniformVote),
                reduction => {
                    operands.push(GroupOperation::Reduce as u32);
                    (reduction.subgroup, Capability::GroupNonUniformArithmetic)
                }
            },
        };
        self.module.require(Capability::GroupNonUniform);
        self.module.require(capability);
        operands.extend(args);
        self.typed(instruction, ty, &operands)
    }
}
