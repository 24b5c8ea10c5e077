//! Where LLVM puts values in memory. The data layouts of all three targets agree on these types.

use diverge_kernel::layout::repeat;
use diverge_kernel::{BufferLayout, Program, Scalar, Type};

pub fn buffers(program: &Program) -> Vec<BufferLayout> {
    BufferLayout::all(program, |buffer, leaves| {
        place(&buffer.ty, 0, leaves);
        size(&buffer.ty)
    })
}

/// A vector is aligned to its size, which is rounded up to a power of two.
pub fn alignment(ty: &Type) -> u32 {
    match ty {
        Type::Scalar(_) | Type::Vector(..) => size(ty),
        Type::Struct(fields) => fields.iter().map(alignment).max().unwrap_or(1),
        _ => ty.member(0).map_or(1, |element| alignment(&element)),
    }
}

pub fn size(ty: &Type) -> u32 {
    let bytes = |scalar: Scalar| if scalar == Scalar::Bool { 4 } else { scalar.bits() / 8 };
    match ty {
        Type::Scalar(scalar) => bytes(*scalar),
        Type::Vector(scalar, components) => bytes(*scalar) * components.next_power_of_two(),
        Type::Struct(fields) => {
            let end = fields.iter().fold(0u32, |end, field| end.next_multiple_of(alignment(field)) + size(field));
            end.next_multiple_of(alignment(ty))
        }
        _ => ty.member(0).map_or(0, |element| size(&element) * ty.member_count()),
    }
}

fn place(ty: &Type, mut offset: u32, leaves: &mut Vec<(u32, Scalar)>) {
    match (ty, ty.member(0)) {
        (Type::Scalar(scalar), _) => leaves.push((offset, *scalar)),
        (Type::Struct(fields), _) => {
            for field in fields.iter() {
                offset = offset.next_multiple_of(alignment(field));
                place(field, offset, leaves);
                offset += size(field);
            }
        }
        (_, Some(element)) => {
            let start = leaves.len();
            place(&element, offset, leaves);
            repeat(leaves, start, ty.member_count(), size(&element));
        }
        (_, None) => {}
    }
}
