//! The atomic and subgroup instructions for each operation that combines many values.

use crate::ir::{Class, Type};
use crate::ops::Op;
use rspirv::spirv::Op as Spv;

pub(super) struct Reduction {
    pub op: Op,
    /// `None` where any integer will do.
    pub class: Option<Class>,
    pub atomic: Spv,
    pub subgroup: Spv,
}

const fn row(op: Op, class: Option<Class>, atomic: Spv, subgroup: Spv) -> Reduction {
    Reduction { op, class, atomic, subgroup }
}

pub(super) static ALL: [Reduction; 12] = [
    row(Op::And, Some(Class::Bool), Spv::Nop, Spv::GroupNonUniformAll),
    row(Op::Or, Some(Class::Bool), Spv::Nop, Spv::GroupNonUniformAny),
    row(Op::And, Some(Class::Bool), Spv::Nop, Spv::GroupNonUniformLogicalAnd),
    row(Op::Or, Some(Class::Bool), Spv::Nop, Spv::GroupNonUniformLogicalOr),
    row(Op::Min, Some(Class::Signed), Spv::AtomicSMin, Spv::GroupNonUniformSMin),
    row(Op::Max, Some(Class::Signed), Spv::AtomicSMax, Spv::GroupNonUniformSMax),
    row(Op::Min, Some(Class::Unsigned), Spv::AtomicUMin, Spv::GroupNonUniformUMin),
    row(Op::Max, Some(Class::Unsigned), Spv::AtomicUMax, Spv::GroupNonUniformUMax),
    row(Op::Add, None, Spv::AtomicIAdd, Spv::GroupNonUniformIAdd),
    row(Op::And, None, Spv::AtomicAnd, Spv::GroupNonUniformBitwiseAnd),
    row(Op::Or, None, Spv::AtomicOr, Spv::GroupNonUniformBitwiseOr),
    row(Op::Xor, None, Spv::AtomicXor, Spv::GroupNonUniformBitwiseXor),
];

impl Reduction {
    /// Whether the subgroup instruction is a vote, which takes one bool and no group operation.
    pub fn is_vote(&self) -> bool {
        matches!(self.subgroup, Spv::GroupNonUniformAll | Spv::GroupNonUniformAny)
    }
}

pub(super) fn of(op: Op, ty: &Type) -> &'static Reduction {
    let class = ty.scalar().map(|scalar| scalar.class());
    let fits = |row: &&Reduction| {
        row.op == op && (row.class.is_none() || row.class == class) && (*ty == Type::BOOL || !row.is_vote())
    };
    ALL.iter().find(fits).expect("reductions are checked")
}
