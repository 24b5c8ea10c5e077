//! How HLSL and CUDA place values in buffers, and what WGSL asks of a uniform one.

use diverge_kernel::layout::{Rules, repeat};
use diverge_kernel::{Scalar, Space, Type};

type Leaves = Vec<(u32, Scalar)>;

/// The bytes of one register of a constant buffer.
const ROW: u32 = 16;

fn width(scalar: Scalar) -> u32 {
    scalar.bits() / 8
}

/// Direct3D's packing, which outside constant buffers is also that of C++.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub is_constant_buffer: bool,
    /// Whether the components of one of the IR's columns lie together. HLSL calls those its rows.
    pub keeps_columns: bool,
}

impl Packing {
    fn alignment(self, ty: &Type) -> u32 {
        if self.is_constant_buffer && ty.as_numeric().is_none() {
            return ROW;
        }
        let mut widest = 1;
        ty.any(&mut |part| {
            widest = widest.max(part.scalar().map_or(1, width));
            false
        });
        widest
    }

    /// Appends the leaves of a value that follows `offset` bytes, and returns where it ends.
    pub fn place(self, ty: &Type, offset: u32, leaves: &mut Leaves) -> u32 {
        let alignment = self.alignment(ty);
        let mut start = offset.next_multiple_of(alignment);
        match *ty {
            Type::Scalar(scalar) | Type::Vector(scalar, _) => {
                let size = width(scalar) * ty.leaf_count() as u32;
                if self.is_constant_buffer && start % ROW + size > ROW {
                    start = start.next_multiple_of(ROW);
                }
                leaves.extend((start..start + size).step_by(width(scalar) as usize).map(|at| (at, scalar)));
                start + size
            }
            Type::Matrix { scalar, columns, rows } => {
                let (count, length) = if self.keeps_columns { (columns, rows) } else { (rows, columns) };
                let stride = (length * width(scalar)).next_multiple_of(alignment);
                for (column, row) in (0..columns).flat_map(|column| (0..rows).map(move |row| (column, row))) {
                    let (outer, inner) = if self.keeps_columns { (column, row) } else { (row, column) };
                    leaves.push((start + outer * stride + inner * width(scalar), scalar));
                }
                start + (count - 1) * stride + length * width(scalar)
            }
            Type::Array(ref element, length) => {
                let first = leaves.len();
                let end = self.place(element, start, leaves);
                let stride = (end - start).next_multiple_of(alignment);
                repeat(leaves, first, length, stride);
                end + (length - 1) * stride
            }
            Type::Struct(ref fields) => {
                let end = fields.iter().fold(start, |end, field| self.place(field, end, leaves));
                // In a constant buffer, what follows may use the rest of the last register.
                if self.is_constant_buffer { end } else { end.next_multiple_of(alignment) }
            }
        }
    }
}

/// Whether a type's natural layout meets WGSL's "Address Space Layout Constraints" for `uniform`.
pub(crate) fn suits_wgsl_uniform(ty: &Type) -> bool {
    let rules = Rules::new(Space::Storage, false);
    !ty.any(&mut |part| match part {
        Type::Array(..) => !rules.stride(part).is_multiple_of(ROW),
        Type::Struct(fields) => {
            let offsets: Vec<u32> = rules.offsets(fields).collect();
            fields.iter().enumerate().filter(|(_, field)| field.is_aggregate()).any(|(index, field)| {
                let end = offsets[index] + rules.size(field).next_multiple_of(ROW);
                !offsets[index].is_multiple_of(ROW) || offsets.get(index + 1).is_some_and(|&next| next < end)
            })
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use Scalar::{F16, F32, F64};

    fn record<const N: usize>(fields: [Type; N]) -> Type {
        Type::Struct(fields.into())
    }

    fn offsets(is_constant_buffer: bool, ty: Type) -> Vec<u32> {
        let mut leaves = Vec::new();
        Packing { is_constant_buffer, keeps_columns: false }.place(&ty, 0, &mut leaves);
        leaves.into_iter().map(|(offset, _)| offset).collect()
    }

    #[test]
    fn constant_buffers_are_packed_in_registers() {
        let (float, vector) = (Type::from(F32), |count| Type::Vector(F32, count));
        assert_eq!(offsets(true, record([float.clone(), vector(3)])), [0, 4, 8, 12]);
        assert_eq!(offsets(true, record([vector(2), vector(3)])), [0, 4, 16, 20, 24]);
        assert_eq!(
            offsets(true, record([float.clone(), Type::array(float.clone(), 2), float.clone()])),
            [0, 16, 32, 36]
        );
        assert_eq!(offsets(true, record([float.clone(), record([float.clone()]), float])), [0, 16, 20]);
        assert_eq!(offsets(true, Type::Matrix { scalar: F32, columns: 2, rows: 3 }), [0, 16, 32, 4, 20, 36]);
    }

    #[test]
    fn structured_buffers_are_packed_as_in_c() {
        let element = record([F16.into(), Type::Vector(F32, 3), F64.into(), F16.into()]);
        assert_eq!(offsets(false, Type::array(element, 2)), [0, 4, 8, 12, 16, 24, 32, 36, 40, 44, 48, 56]);
    }

    #[test]
    fn wgsl_uniforms_need_aggregates_on_registers_of_their_own() {
        let (float, vector) = (Type::from(F32), Type::Vector(F32, 4));
        assert!(suits_wgsl_uniform(&record([float.clone(), Type::array(vector, 2)])));
        assert!(!suits_wgsl_uniform(&Type::array(float.clone(), 8)));
        assert!(!suits_wgsl_uniform(&record([record([float.clone()]), float.clone()])));
        assert!(!suits_wgsl_uniform(&record([float.clone(), record([float])])));
    }
}
