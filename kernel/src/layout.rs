//! Where a program's buffers are bound, and where each leaf lies in their bytes.

use crate::ir::{Global, GlobalId, Leaves, Length, Program, Scalar, Space, Type};

/// One buffer as a printer laid it out, or as a module declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferLayout {
    pub global: GlobalId,
    pub set: u32,
    pub binding: u32,
    pub is_uniform: bool,
    pub size: usize,
    /// The byte offset and type of each leaf.
    pub leaves: Vec<(u32, Scalar)>,
}

/// Padding is not zero, so that reading it by mistake changes the result.
const PADDING: u8 = 0x5a;

fn span(&(offset, scalar): &(u32, Scalar)) -> std::ops::Range<usize> {
    offset as usize..offset as usize + scalar.bits() as usize / 8
}

impl BufferLayout {
    /// The program's buffers under std430 and std140, each at the next binding of set 0.
    pub fn standard(program: &Program, row_major: bool) -> Vec<BufferLayout> {
        BufferLayout::all(program, |buffer, leaves| {
            let rules = Rules::new(buffer.space, row_major);
            rules.place(&buffer.ty, 0, leaves);
            rules.size(&buffer.ty)
        })
    }

    /// The program's buffers, each at the next binding of set 0. `place` lists a buffer's leaves and gives its size.
    pub fn all(program: &Program, place: impl Fn(&Global, &mut Vec<(u32, Scalar)>) -> u32) -> Vec<BufferLayout> {
        let layout = |(binding, (global, buffer)): (u32, (GlobalId, &Global))| {
            let mut leaves = Vec::new();
            // Any more bytes would lengthen a run-time array.
            let multiple = if buffer.length == Length::Runtime { 1 } else { 16 };
            let size = place(buffer, &mut leaves).next_multiple_of(multiple) as usize;
            BufferLayout { global, set: 0, binding, is_uniform: buffer.space == Space::Uniform, size, leaves }
        };
        (0..).zip(program.buffers()).map(layout).collect()
    }

    /// Writes leaves into the buffer's bytes. Those that lie outside it are dropped.
    pub fn write(&self, leaves: impl IntoIterator<Item = u64>, bytes: &mut [u8]) {
        for (leaf, bits) in self.leaves.iter().zip(leaves) {
            if let Some(field) = bytes.get_mut(span(leaf)) {
                field.copy_from_slice(&bits.to_le_bytes()[..field.len()]);
            }
        }
    }

    /// Reads each leaf from the buffer's bytes, or `None` where it lies outside them.
    pub fn read<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Option<u64>> + 'a {
        let little_endian = |field: &[u8]| field.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        self.leaves.iter().map(move |leaf| bytes.get(span(leaf)).map(little_endian))
    }

    /// The bytes of the program's input for this buffer.
    pub fn input(&self, program: &Program) -> Vec<u8> {
        let mut bytes = vec![PADDING; self.size];
        self.write(program.globals[self.global.0].data.iter().flatten().copied(), &mut bytes);
        bytes
    }

    /// Makes `bytes` the program's input for this buffer.
    pub fn fill(&self, bytes: &[u8], program: &mut Program) {
        program.globals[self.global.0].data = Some(self.read(bytes).map(|bits| bits.unwrap_or(0)).collect::<Leaves>());
    }
}

/// No buffer holds a bool, and in workgroup memory it counts as a word.
fn bytes(scalar: Scalar) -> u32 {
    if scalar == Scalar::Bool { 4 } else { scalar.bits() / 8 }
}

/// The rules that place values in a buffer: std430, or for uniform buffers std140.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rules {
    is_uniform: bool,
    pub row_major: bool,
}

impl Rules {
    pub fn new(space: Space, row_major: bool) -> Rules {
        Rules { is_uniform: space == Space::Uniform, row_major }
    }

    /// A matrix lies in memory as an array of these, and there are this many.
    fn matrix_parts(self, scalar: Scalar, columns: u32, rows: u32) -> (Type, u32) {
        if self.row_major { (Type::Vector(scalar, columns), rows) } else { (Type::Vector(scalar, rows), columns) }
    }

    fn aggregate_alignment(self, members: u32) -> u32 {
        members.max(if self.is_uniform { 16 } else { 1 })
    }

    pub fn alignment(self, ty: &Type) -> u32 {
        match *ty {
            Type::Scalar(scalar) => bytes(scalar),
            Type::Vector(scalar, components) => bytes(scalar) * components.next_power_of_two(),
            Type::Matrix { scalar, columns, rows } => {
                self.aggregate_alignment(self.alignment(&self.matrix_parts(scalar, columns, rows).0))
            }
            Type::Array(ref element, _) => self.aggregate_alignment(self.alignment(element)),
            Type::Struct(ref fields) => {
                self.aggregate_alignment(fields.iter().map(|field| self.alignment(field)).max().unwrap_or(1))
            }
        }
    }

    pub fn size(self, ty: &Type) -> u32 {
        match *ty {
            Type::Scalar(scalar) | Type::Vector(scalar, _) => bytes(scalar) * ty.leaf_count() as u32,
            Type::Matrix { scalar, columns, rows } => self.stride(ty) * self.matrix_parts(scalar, columns, rows).1,
            Type::Array(_, length) => self.stride(ty) * length,
            Type::Struct(ref fields) => {
                let end = self
                    .offsets(fields)
                    .zip(fields.iter())
                    .last()
                    .map_or(0, |(offset, field)| offset + self.size(field));
                end.next_multiple_of(self.alignment(ty))
            }
        }
    }

    /// The distance between the elements of an array, or between the stored vectors of a matrix.
    pub fn stride(self, ty: &Type) -> u32 {
        let element = if let Type::Array(element, _) = ty { self.size(element) } else { 1 };
        element.next_multiple_of(self.alignment(ty))
    }

    pub fn offsets(self, fields: &[Type]) -> impl Iterator<Item = u32> {
        fields.iter().scan(0, move |end: &mut u32, field| {
            let offset = end.next_multiple_of(self.alignment(field));
            *end = offset + self.size(field);
            Some(offset)
        })
    }

    /// Appends the leaves of a value that starts at `offset`.
    pub fn place(self, ty: &Type, offset: u32, leaves: &mut Vec<(u32, Scalar)>) {
        match ty {
            Type::Struct(fields) => {
                self.offsets(fields).zip(fields.iter()).for_each(|(at, field)| self.place(field, offset + at, leaves))
            }
            Type::Array(element, length) => {
                let start = leaves.len();
                self.place(element, offset, leaves);
                repeat(leaves, start, *length, self.stride(ty));
            }
            _ => place_numeric(ty, offset, self.stride(ty), self.row_major, leaves),
        }
    }
}

/// Appends the rest of an array whose first element is the leaves from `start` on.
pub fn repeat(leaves: &mut Vec<(u32, Scalar)>, start: usize, length: u32, stride: u32) {
    let count = leaves.len() - start;
    for index in start..start + count * (length as usize - 1) {
        leaves.push((leaves[index].0.saturating_add(stride), leaves[index].1));
    }
}

/// Appends the leaves of a scalar, vector or matrix.
pub(crate) fn place_numeric(
    ty: &Type,
    offset: u32,
    matrix_stride: u32,
    row_major: bool,
    leaves: &mut Vec<(u32, Scalar)>,
) {
    let mut leaf = 0u32;
    ty.for_each_leaf(&mut |scalar| {
        let (outer, inner) = match *ty {
            Type::Matrix { rows, .. } if row_major => (leaf % rows, leaf / rows),
            Type::Matrix { rows, .. } => (leaf / rows, leaf % rows),
            _ => (0, leaf),
        };
        leaves.push((
            offset.saturating_add(outer.saturating_mul(matrix_stride)).saturating_add(inner * scalar.bits() / 8),
            scalar,
        ));
        leaf += 1;
    });
}
