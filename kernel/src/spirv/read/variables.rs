//! Global variables, which join the program when they are first used, and the layout of buffers.

use super::{Extent, Id, NO_MEMBER, Read, Reader, invalid, unsupported};
use crate::ir::{Builtin, Expr, GlobalId, Kind, Scalar, Space, Type};
use crate::layout::{self, BufferLayout};
use crate::limits;
use crate::spirv::words::Inst;
use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

pub(super) fn is_unsized(ty: &Type) -> bool {
    ty.any(&mut |part| matches!(part, Type::Array(_, 0)))
}

pub(super) fn space_of(class: StorageClass) -> Read<Space> {
    Ok(match class {
        StorageClass::Function => Space::Function,
        StorageClass::Private => Space::Private,
        StorageClass::Workgroup => Space::Workgroup,
        StorageClass::Uniform => Space::Uniform,
        StorageClass::StorageBuffer => Space::Storage,
        _ => return unsupported(&format!("the storage class {class:?}")),
    })
}

/// What a struct member's decorations say about the matrices in it.
#[derive(Clone, Copy, Default)]
struct MatrixLayout {
    stride: Option<u32>,
    row_major: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn pointer_type(&self, id: u32) -> Read<(StorageClass, u32)> {
        match *self.lookup(id)? {
            Id::PointerType(class, pointee) => Ok((class, pointee)),
            _ => invalid("an id is used as a pointer type but is not one"),
        }
    }

    pub(super) fn global(&mut self, inst: Inst) -> Read<Id<'a>> {
        let (id, (class, pointee)) = (inst.word(1)?, self.pointer_type(inst.word(0)?)?);
        if class == StorageClass::Input {
            return Ok(Id::Pointer(self.builtin(id, self.value_type(pointee)?)?, None, None));
        }
        if let Id::ImageType(texel) = *self.lookup(pointee)? {
            let slot = self.binding(id)?;
            let global = match self.known_buffer(slot) {
                Some(_) if self.views_of(slot).is_some() => return unsupported("a texel buffer with other views"),
                Some(known) => known,
                None => self.words(slot, Space::Storage, texel, (self.extent)(slot.0, slot.1))?,
            };
            return Ok(Id::Pointer(self.program.global(global), Some(Space::Storage), None));
        }
        let is_old_style_storage = self.decoration(pointee, NO_MEMBER, Decoration::BufferBlock).is_some();
        let space =
            if class == StorageClass::Uniform && is_old_style_storage { Space::Storage } else { space_of(class)? };
        if space.is_buffer() {
            return Ok(Id::Pointer(self.buffer(id, pointee, space)?, Some(space), None));
        }
        let ty = self.value_type(pointee)?;
        let data = match inst.from(3).first().map(|&id| self.constant(id)).transpose()? {
            Some(first) if first.ty != ty => return Err(inst.invalid("has an initializer of another type")),
            Some(first) => {
                Some(first.as_literal().map_or_else(|| unsupported("partly undefined initializers"), Ok)?.into())
            }
            None => None,
        };
        let global = self.program.add_global(space, ty, data);
        Ok(Id::Pointer(self.program.global(global), Some(space), None))
    }

    fn builtin(&self, id: u32, ty: Type) -> Read<Expr> {
        let builtin = match self.decoration(id, NO_MEMBER, Decoration::BuiltIn).and_then(BuiltIn::from_u32) {
            Some(BuiltIn::LocalInvocationIndex) => Builtin::LocalIndex,
            Some(BuiltIn::LocalInvocationId) => Builtin::LocalId,
            Some(BuiltIn::GlobalInvocationId) => Builtin::GlobalId,
            Some(BuiltIn::WorkgroupId) => Builtin::WorkgroupId,
            Some(BuiltIn::NumWorkgroups) => Builtin::WorkgroupCount,
            Some(other) => return unsupported(&format!("the built-in {other:?}")),
            None => return unsupported("inputs that are not built-ins"),
        };
        let value = Expr::builtin(builtin).cast(crate::Op::Bitcast, ty);
        if value.is_well_typed() { Ok(value) } else { invalid("a built-in has the wrong type") }
    }

    pub(super) fn known_buffer(&self, slot: (u32, u32)) -> Option<GlobalId> {
        self.buffers.iter().find(|buffer| (buffer.set, buffer.binding) == slot).map(|buffer| buffer.global)
    }

    /// The place that a buffer variable stands for.
    fn buffer(&mut self, id: u32, block: u32, space: Space) -> Read<Expr> {
        let slot @ (set, binding) = self.binding(id)?;
        let views = self.views_of(slot);
        if let Some(known) = self.known_buffer(slot).filter(|_| views.is_none()) {
            return Ok(self.program.global(known));
        }
        let Id::Type(Type::Struct(fields), declaration, _) = self.lookup(block)? else {
            return unsupported("arrays of buffers");
        };
        let (mut fields, mut size) = (fields.to_vec(), 0);
        if let (Some(Type::Array(_, length @ 0)), Some(&array)) = (fields.last_mut(), declaration.operands.last()) {
            let (start, stride) =
                (self.offset(block, declaration.operands.len() as u32 - 2)? as usize, self.stride(array)? as usize);
            *length = match (self.extent)(set, binding) {
                Extent::Elements(count) => count,
                Extent::Bytes(bytes) => (bytes.saturating_sub(start) / stride) as u32,
            }
            .max(1);
            size = start + stride * *length as usize;
        }
        let ty = Type::Struct(fields.into());
        if is_unsized(&ty) {
            return invalid("a run-time array is not the last member of its block");
        }
        if ty.leaf_count().saturating_add(self.buffers.iter().map(|buffer| buffer.leaves.len()).sum())
            > limits::SHARED_LEAVES
        {
            return unsupported("buffers of more than 4 million scalars");
        }
        let mut leaves = Vec::with_capacity(ty.leaf_count());
        self.place(block, &ty, 0, MatrixLayout::default(), &mut leaves)?;
        let size =
            leaves.iter().map(|&(offset, scalar)| offset as usize + scalar.bits() as usize / 8).fold(size, usize::max);
        if size > 16 * limits::SHARED_LEAVES {
            return unsupported("buffers of more than 64 MiB");
        }
        let global = GlobalId(self.program.globals.len());
        let layout = BufferLayout { global, set, binding, is_uniform: space == Space::Uniform, size, leaves };
        if let Some(views) = views {
            return Ok(Expr::leaf(ty, Kind::Global(self.viewed(&views, space, &layout)?)));
        }
        self.program.add_global(space, ty, None);
        self.buffers.push(layout);
        Ok(self.program.global(global))
    }

    fn offset(&self, id: u32, member: u32) -> Read<u32> {
        self.decoration(id, member, Decoration::Offset)
            .map_or_else(|| invalid("a struct in a buffer has a member with no Offset"), Ok)
    }

    fn stride(&self, id: u32) -> Read<u32> {
        let stride = self.decoration(id, NO_MEMBER, Decoration::ArrayStride).filter(|&stride| stride > 0);
        stride.map_or_else(|| invalid("an array in a buffer has no ArrayStride"), Ok)
    }

    /// Appends the leaves of the type `id`, which is `ty` with its run-time length filled in.
    fn place(
        &self,
        id: u32,
        ty: &Type,
        offset: u32,
        matrices: MatrixLayout,
        leaves: &mut Vec<(u32, Scalar)>,
    ) -> Read<()> {
        let Id::Type(_, declaration, _) = self.lookup(id)? else {
            return invalid("a buffer holds something other than data");
        };
        match ty {
            Type::Struct(fields) => {
                for ((member, field), &field_id) in (0..).zip(fields.iter()).zip(declaration.from(1)) {
                    let row_major = self.decoration(id, member, Decoration::RowMajor).is_some();
                    let matrices =
                        MatrixLayout { stride: self.decoration(id, member, Decoration::MatrixStride), row_major };
                    self.place(field_id, field, offset.saturating_add(self.offset(id, member)?), matrices, leaves)?;
                }
            }
            Type::Array(element, length) => {
                let (start, stride) = (leaves.len(), self.stride(id)?);
                self.place(declaration.word(1)?, element, offset, matrices, leaves)?;
                layout::repeat(leaves, start, *length, stride);
            }
            Type::Matrix { .. } if matrices.stride.is_none() => {
                return invalid("a matrix in a buffer has no MatrixStride");
            }
            _ if ty.scalar() == Some(Scalar::Bool) => return invalid("a buffer holds a bool"),
            _ => layout::place_numeric(ty, offset, matrices.stride.unwrap_or(0), matrices.row_major, leaves),
        }
        Ok(())
    }
}
