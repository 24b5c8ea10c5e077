//! What each feature of a kernel says about a defect that needs it.

use super::NO_RESULT;
use crate::families::Role;
use diverge_kernel::Construct::*;
use diverge_kernel::{Class, Feature, Features, Op};

pub(super) fn of(name: &str) -> (Role, &str) {
    match Features::named(name).and_then(|features| features.iter().next()) {
        Some(Feature::Construct(construct)) => match construct {
            Signed | Float32 | Vector | Array | Struct | Variable | DynamicIndex => (Role::Ambient, name),
            Float64Math | Composite | Insert | Swizzle | Call | BreakIf | Phis | Initializers => (Role::Context, name),
            Branch | Loop | EndlessLoop | Continue | EarlyReturn | Switch | Graph | DirectExits | ForLoops => {
                (Role::Control, name)
            }
            Int8 | Int16 | Int64 | Float16 | Float64 | Storage8 | Storage16 | Storage64 => (Role::Data, "width"),
            BoolVector | Matrix | EmptyStruct | StorageVec3 | Private | Table | Uniform | Workgroup | SpecConstant
            | RuntimeArray | NullConstants | LocalTables | CopyMemory | TypedBuffers | ByteBuffers => {
                (Role::Data, name)
            }
            PointerParameter | OutParameters => (Role::Data, "by-reference"),
            Signless => (Role::Decisive, name),
            _ => (Role::Specific, name),
        },
        Some(Feature::Op(op, class)) => match (op, class) {
            // These carry values, count loops and keep indices in range, and the reducer puts some in place of others.
            (Op::Select | Op::Convert | Op::Eq | Op::Ne | Op::Add | Op::Neg, _)
            | (Op::And | Op::Rem | Op::Min | Op::Lt | Op::Ge, Class::Unsigned) => (Role::Context, name),
            (Op::And | Op::Or, Class::Bool) => (Role::Specific, "logic"),
            (Op::Min | Op::Max | Op::Clamp, _) => (Role::Specific, "extremes"),
            (Op::Shl | Op::Shr, _) => (Role::Specific, "shifts"),
            _ => (Role::Specific, name),
        },
        None if name == NO_RESULT => (Role::Decisive, name),
        None => (Role::Specific, name),
    }
}
