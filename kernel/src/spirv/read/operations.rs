//! Instructions with no side effects. SPIR-V puts signedness in the instruction and the IR puts it in the
//! type, so operands and results are reinterpreted where the two differ.

use super::{Read, ReadError, compound, unsupported};
use crate::ir::{Class, Expr, Kind, Scalar, Subgroup, Type};
use crate::ops::{NAN_FORMS, Op, Opcode, Shape};
use crate::spirv::reductions;
use crate::spirv::words::Inst;
use rspirv::spirv::{GlslStd450Op as Gl, GroupOperation, Op as Spv};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

const BY_TYPE: [(Spv, Op); 5] = [
    (Spv::VectorTimesScalar, Op::Scale),
    (Spv::MatrixTimesScalar, Op::Scale),
    (Spv::VectorTimesMatrix, Op::Product),
    (Spv::MatrixTimesVector, Op::Product),
    (Spv::MatrixTimesMatrix, Op::Product),
];

/// Each instruction's operation, and one of the classes that it works on.
static OPERATIONS: LazyLock<FxHashMap<Opcode, (Op, Class)>> = LazyLock::new(|| {
    let forms = Op::ALL
        .iter()
        .flat_map(|&op| Class::ALL.into_iter().filter_map(move |class| Some((op.form(class)?.0, (op, class)))));
    let others = NAN_FORMS.into_iter().chain(BY_TYPE.map(|(instruction, op)| (Opcode::Core(instruction), op)));
    forms.chain(others.map(|(opcode, op)| (opcode, (op, Class::Float)))).collect()
});

/// The classes of a conversion's operand and result.
fn conversion(instruction: Spv) -> Option<(Class, Class)> {
    Some(match instruction {
        Spv::ConvertFToU => (Class::Float, Class::Unsigned),
        Spv::ConvertFToS => (Class::Float, Class::Signed),
        Spv::ConvertSToF => (Class::Signed, Class::Float),
        Spv::ConvertUToF => (Class::Unsigned, Class::Float),
        Spv::UConvert => (Class::Unsigned, Class::Unsigned),
        Spv::SConvert => (Class::Signed, Class::Signed),
        Spv::FConvert => (Class::Float, Class::Float),
        _ => return None,
    })
}

pub(super) fn is_known(instruction: Spv) -> bool {
    use Spv::*;
    OPERATIONS.contains_key(&Opcode::Core(instruction))
        || conversion(instruction).is_some()
        || compound::is_known(instruction)
        || reductions::ALL.iter().any(|row| row.subgroup == instruction)
        || matches!(
            instruction,
            CopyObject | CopyLogical | CompositeConstruct | CompositeExtract | CompositeInsert | VectorShuffle
        )
        || matches!(instruction, VectorExtractDynamic | VectorInsertDynamic | IsNan | IsInf)
        || matches!(instruction, GroupNonUniformElect | GroupNonUniformAllEqual | GroupNonUniformBroadcastFirst)
}

fn misfit(inst: Inst) -> ReadError {
    inst.invalid("has operands or a result of the wrong type")
}

pub(super) fn checked(inst: Inst, expr: Expr) -> Read<Expr> {
    if expr.is_well_typed() { Ok(expr) } else { Err(misfit(inst)) }
}

pub(super) fn build(inst: Inst, kind: Kind, args: Vec<Expr>) -> Read<Expr> {
    Expr::try_new(kind, args).ok_or_else(|| misfit(inst))
}

pub(super) fn with_class(expr: Expr, class: Option<Class>) -> Expr {
    let ty = class.map_or_else(|| expr.ty.clone(), |class| expr.ty.with_sign_of(class));
    expr.cast(Op::Bitcast, ty)
}

fn class_of(ty: &Type) -> Option<Class> {
    ty.scalar().map(Scalar::class)
}

/// Lifts an instruction whose operands are those after its result id.
pub(super) fn lift(inst: Inst, ty: Type, value: &mut dyn FnMut(u32) -> Read<Expr>) -> Read<Expr> {
    let mut values = |ids: &[u32]| ids.iter().map(|&id| value(id)).collect::<Read<Vec<Expr>>>();
    let first = |count: usize| inst.word(count - 1).map(|_| &inst.operands[..count]);
    let lifted = match inst.op {
        Spv::CopyObject | Spv::CopyLogical => values(first(1)?)?.remove(0),
        Spv::CompositeConstruct => {
            checked(inst, Expr { ty: ty.clone(), kind: Kind::Construct, args: values(inst.operands)? })?
        }
        Spv::CompositeExtract => {
            let base = values(first(1)?)?.remove(0);
            inst.from(1).iter().try_fold(base, |base, &member| build(inst, Kind::Member(member), vec![base]))?
        }
        Spv::CompositeInsert => {
            let mut args = values(first(2)?)?;
            insert(inst, args.remove(1), args.remove(0), inst.from(2))?
        }
        Spv::VectorShuffle => shuffle(inst, values(first(2)?)?, &ty)?,
        Spv::VectorExtractDynamic => {
            build(inst, Kind::Index, values(inst.operands)?).and_then(|index| match index.args[0].ty {
                Type::Vector(..) => Ok(index),
                _ => Err(misfit(inst)),
            })?
        }
        Spv::VectorInsertDynamic => insert_dynamic(inst, &values(first(3)?)?)?,
        Spv::IsNan | Spv::IsInf => {
            let x = values(first(1)?)?.remove(0);
            // Only a NaN differs from itself, and only an infinity less itself is a new NaN.
            let is_nan = |x: Expr| build(inst, Kind::Op(Op::Ne), vec![x.clone(), x]);
            match inst.op {
                Spv::IsNan => is_nan(x)?,
                _ => build(
                    inst,
                    Kind::Op(Op::Ne),
                    vec![is_nan(build(inst, Kind::Op(Op::Sub), vec![x.clone(), x.clone()])?)?, is_nan(x)?],
                )?,
            }
        }
        Spv::Bitcast => checked(inst, values(first(1)?)?.remove(0).cast(Op::Bitcast, ty.clone()))?,
        Spv::GroupNonUniformElect => build(inst, Kind::Subgroup(Subgroup::Elect), Vec::new())?,
        Spv::GroupNonUniformAllEqual => build(inst, Kind::Subgroup(Subgroup::AllEqual), values(inst.from(1))?)?,
        Spv::GroupNonUniformBroadcastFirst => build(inst, Kind::Subgroup(Subgroup::First), values(inst.from(1))?)?,
        Spv::ExtInst => {
            let function = Gl::from_u32(inst.word(0)?).ok_or_else(|| inst.invalid("names no GLSL.std.450 function"))?;
            match OPERATIONS.get(&Opcode::Glsl(function)) {
                Some(known) => operation(inst, *known, values(inst.from(1))?)?,
                None => {
                    // The others' operands may be pointers.
                    let args = values(inst.from(1).get(..1).unwrap_or_default())?;
                    let lifted = compound::extended(inst, function, &ty, args)?;
                    lifted.map_or_else(|| unsupported(&format!("GLSL.std.450 {function:?}")), Ok)?
                }
            }
        }
        op if compound::is_known(op) => compound::core(inst, &ty, values(inst.operands)?)?,
        op if let Some(known) = OPERATIONS.get(&Opcode::Core(op)) => operation(inst, *known, values(inst.operands)?)?,
        op if let Some((from, to)) = conversion(op) => {
            let (operand, result) = (with_class(values(first(1)?)?.remove(0), Some(from)), ty.with_sign_of(to));
            let fits = class_of(&operand.ty) == Some(from) && class_of(&result) == Some(to);
            checked(inst, fits.then_some(operand.cast(Op::Convert, result)).ok_or_else(|| misfit(inst))?)?
        }
        op if let Some(row) = reductions::ALL.iter().find(|row| row.subgroup == op) => {
            if !row.is_vote() && inst.word(1)? != GroupOperation::Reduce as u32 {
                return unsupported("subgroup scans");
            }
            let operands = values(inst.from(if row.is_vote() { 1 } else { 2 }))?;
            build(
                inst,
                Kind::Subgroup(Subgroup::Reduce(row.op)),
                operands.into_iter().map(|operand| with_class(operand, row.class)).collect(),
            )?
        }
        _ => return Err(inst.unsupported()),
    };
    let keeps_its_type = matches!(
        lifted.kind,
        Kind::Local(_) | Kind::Member(_) | Kind::Insert(_) | Kind::Swizzle(_) | Kind::Op(Op::Select)
    );
    let lifted = if keeps_its_type { lifted } else { with_class(lifted, class_of(&ty)) };
    if lifted.ty == ty { Ok(lifted) } else { Err(misfit(inst)) }
}

fn operation(inst: Inst, (op, class): (Op, Class), mut args: Vec<Expr>) -> Read<Expr> {
    if op == Op::Select {
        return build(inst, Kind::Op(op), args);
    }
    let values = match op.shape() {
        Shape::Shift => 1,
        Shape::BitField(count) => count,
        _ => args.len(),
    };
    let is_integer = matches!(class, Class::Signed | Class::Unsigned);
    let wanted =
        if is_integer && op.ignores_sign() { args.first().and_then(|arg| class_of(&arg.ty)) } else { Some(class) };
    for (index, arg) in args.iter_mut().enumerate() {
        *arg = with_class(arg.take(), if index < values { wanted } else { Some(Class::Unsigned) });
    }
    match args.first().and_then(|arg| arg.ty.scalar()) {
        Some(scalar) if scalar.is_integer() != is_integer || Some(scalar.class()) != wanted => Err(misfit(inst)),
        Some(scalar) if !op.accepts(scalar) => unsupported(&format!("{op} on {scalar}")),
        _ => build(inst, Kind::Op(op), args),
    }
}

fn insert(inst: Inst, base: Expr, part: Expr, path: &[u32]) -> Read<Expr> {
    let Some((&member, rest)) = path.split_first() else { return Ok(part) };
    let inner = insert(inst, build(inst, Kind::Member(member), vec![base.clone()])?, part, rest)?;
    build(inst, Kind::Insert(member), vec![base, inner])
}

fn shuffle(inst: Inst, vectors: Vec<Expr>, ty: &Type) -> Read<Expr> {
    let picks = inst.from(2);
    let in_range = picks.iter().map(|&pick| if pick == u32::MAX { 0 } else { pick.min(255) as u8 }).collect();
    let undefined = (0..).zip(picks).filter(|&(_, &pick)| pick == u32::MAX).map(|(position, _)| position);
    undefined.into_iter().try_fold(build(inst, Kind::Swizzle(in_range), vectors)?, |vector, position| {
        build(
            inst,
            Kind::Insert(position),
            vec![vector, Expr::leaf(ty.member(0).ok_or_else(|| misfit(inst))?, Kind::Undefined)],
        )
    })
}

fn insert_dynamic(inst: Inst, args: &[Expr]) -> Read<Expr> {
    let (vector, component, index) = (&args[0], &args[1], &args[2]);
    let choose = |position: u32| {
        let is_here = build(inst, Kind::Op(Op::Eq), vec![index.clone(), Expr::number(&index.ty, position.into())])?;
        build(inst, Kind::Op(Op::Select), vec![is_here, component.clone(), vector.clone().member(position)])
    };
    let Type::Vector(_, count) = vector.ty else { return Err(misfit(inst)) };
    Ok(Expr { ty: vector.ty.clone(), kind: Kind::Construct, args: (0..count).map(choose).collect::<Read<_>>()? })
}
