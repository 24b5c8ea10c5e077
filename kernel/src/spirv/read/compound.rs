//! Instructions that compilers write and the IR has no operation for, spelled with those that it has.

use super::Read;
use super::operations::{build, checked, with_class};
use crate::ir::{Class, Expr, Kind, Scalar, Type};
use crate::ops::Op;
use crate::spirv::words::Inst;
use rspirv::spirv::{GlslStd450Op as Gl, Op as Spv};

pub(super) fn is_known(instruction: Spv) -> bool {
    matches!(instruction, Spv::UMulExtended | Spv::SMulExtended | Spv::IAddCarry | Spv::ISubBorrow | Spv::QuantizeToF16)
}

/// A scalar or vector converted or reinterpreted with as many components of another scalar.
fn to(inst: Inst, op: Op, value: Expr, scalar: Scalar) -> Read<Expr> {
    let ty = Type::numeric(scalar, value.ty.leaf_count() as u32);
    checked(inst, value.cast(op, ty))
}

pub(super) fn core(inst: Inst, ty: &Type, mut args: Vec<Expr>) -> Read<Expr> {
    let op = |op, args: [&Expr; 2]| build(inst, Kind::Op(op), args.map(Expr::clone).into());
    let part = match (inst.op, &mut args[..], ty.member(0).and_then(|part| part.scalar())) {
        (Spv::QuantizeToF16, [x], _) => {
            return to(inst, Op::Convert, to(inst, Op::Convert, x.take(), Scalar::F16)?, Scalar::F32);
        }
        (_, [_, _], Some(part)) if part.is_integer() => part,
        _ => return Err(inst.invalid("has operands or a result of the wrong type")),
    };
    let class = if inst.op == Spv::SMulExtended { Class::Signed } else { Class::Unsigned };
    let [a, b] = [0, 1].map(|index| with_class(args[index].take(), Some(class)));
    let flag = |test| build(inst, Kind::Op(Op::Select), vec![test, Expr::number(&a.ty, 1.0), Expr::number(&a.ty, 0.0)]);
    let halves = match inst.op {
        Spv::IAddCarry => [op(Op::Add, [&a, &b])?, flag(op(Op::Lt, [&op(Op::Add, [&a, &b])?, &a])?)?],
        Spv::ISubBorrow => [op(Op::Sub, [&a, &b])?, flag(op(Op::Lt, [&a, &b])?)?],
        _ => {
            let Some(wide) = Scalar::new(class, 2 * part.bits()) else { return super::unsupported("128-bit products") };
            let product = op(Op::Mul, [&to(inst, Op::Convert, a, wide)?, &to(inst, Op::Convert, b, wide)?])?;
            let amount = Expr::number(&Type::numeric(Scalar::U32, product.ty.leaf_count() as u32), part.bits().into());
            [product.clone(), op(Op::Shr, [&product, &amount])?]
        }
    };
    let args = halves.into_iter().map(|half| to(inst, Op::Convert, half, part)).collect::<Read<_>>()?;
    checked(inst, Expr { ty: ty.clone(), kind: Kind::Construct, args })
}

/// `None` for a function of GLSL.std.450 that is not one of these.
pub(super) fn extended(inst: Inst, function: Gl, ty: &Type, mut args: Vec<Expr>) -> Read<Option<Expr>> {
    let reinterpret = |value: Expr, ty: &Type| checked(inst, value.cast(Op::Bitcast, ty.clone()));
    Ok(Some(match (function, &mut args[..]) {
        (Gl::PackDouble2x32 | Gl::UnpackDouble2x32, [x]) => reinterpret(x.take(), ty)?,
        (Gl::PackHalf2x16, [x]) => reinterpret(to(inst, Op::Convert, x.take(), Scalar::F16)?, ty)?,
        (Gl::UnpackHalf2x16, [x]) => {
            to(inst, Op::Convert, reinterpret(x.take(), &Type::Vector(Scalar::F16, 2))?, Scalar::F32)?
        }
        (Gl::ModfStruct, [x]) => {
            let whole = build(inst, Kind::Op(Op::Trunc), vec![x.clone()])?;
            let args = vec![build(inst, Kind::Op(Op::Sub), vec![x.take(), whole.clone()])?, whole];
            checked(inst, Expr { ty: ty.clone(), kind: Kind::Construct, args })?
        }
        _ => return Ok(None),
    }))
}
