//! Types, constants and global variables, each declared when it is first needed.

use super::{Module, Words};
use crate::features::{Construct, Features};
use crate::ir::{Builtin, Class, GlobalId, Kind, Length, Scalar, Space, SpecId, Stmt, Type};
use crate::layout::{BufferLayout, Rules};
use crate::spirv::words::push;
use rspirv::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

pub(super) fn storage_class(space: Space) -> StorageClass {
    match space {
        Space::Function => StorageClass::Function,
        Space::Private | Space::Constant => StorageClass::Private,
        Space::Workgroup => StorageClass::Workgroup,
        Space::Uniform => StorageClass::Uniform,
        Space::Storage => StorageClass::StorageBuffer,
    }
}

/// Narrow signed integers are sign-extended to a word.
fn literal_words(scalar: Scalar, bits: u64) -> Words {
    let bits = if scalar.is_signed() { scalar.sign_extend(bits) as u64 } else { bits };
    if scalar.bits() == 64 { [bits as u32, (bits >> 32) as u32].into() } else { [bits as u32].into() }
}

impl Module<'_> {
    /// Declares something new, with a result type if it is a value.
    pub fn declare_new(&mut self, op: Op, ty: Option<u32>, operands: &[u32]) -> u32 {
        let id = self.id();
        let head = [ty.unwrap_or(0), id];
        push(&mut self.declarations, op, &head[usize::from(ty.is_none())..], operands);
        id
    }

    pub fn declare(&mut self, op: Op, ty: Option<u32>, operands: &[u32]) -> u32 {
        let mut key: Words = [op as u32, ty.unwrap_or(0)].into();
        key.extend(operands);
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.declare_new(op, ty, operands);
        self.declared.insert(key, id);
        id
    }

    fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        push(&mut self.decorations, Op::Decorate, &[id, decoration as u32], operands);
    }

    pub fn rules(&self, space: Space) -> Option<Rules> {
        space.is_buffer().then(|| Rules::new(space, self.spells(Construct::RowMajor)))
    }

    pub fn ty(&mut self, ty: &Type) -> u32 {
        self.laid_out(ty, None)
    }

    /// The type as memory with these rules holds it. Only buffers may have explicit layouts, so their arrays
    /// and structs are types of their own.
    pub fn laid_out(&mut self, ty: &Type, rules: Option<Rules>) -> u32 {
        let key = (ty.clone(), rules.filter(|_| ty.is_aggregate()));
        if let Some(&id) = self.types.get(&key) {
            return id;
        }
        let id = match ty {
            Type::Scalar(scalar) => self.scalar_type(*scalar),
            Type::Vector(..) | Type::Matrix { .. } => {
                let op = if matches!(ty, Type::Vector(..)) { Op::TypeVector } else { Op::TypeMatrix };
                let member = ty.member(0).map_or(0, |member| self.ty(&member));
                self.declare_new(op, None, &[member, ty.member_count()])
            }
            Type::Array(_, length) => {
                let length = self.u32(*length);
                self.array_type(ty, Some(length), rules)
            }
            Type::Struct(fields) => {
                let members: Words = fields.iter().map(|field| self.laid_out(field, rules)).collect();
                self.struct_type(fields, &members, rules)
            }
        };
        self.types.insert(key, id);
        id
    }

    fn scalar_type(&mut self, scalar: Scalar) -> u32 {
        match scalar {
            Scalar::I8 | Scalar::U8 => self.require(Capability::Int8),
            Scalar::I16 | Scalar::U16 => self.require(Capability::Int16),
            Scalar::I64 | Scalar::U64 => self.require(Capability::Int64),
            Scalar::F16 => self.require(Capability::Float16),
            Scalar::F64 => self.require(Capability::Float64),
            Scalar::Bool | Scalar::I32 | Scalar::U32 | Scalar::F32 => {}
        }
        match scalar.class() {
            Class::Bool => self.declare_new(Op::TypeBool, None, &[]),
            Class::Float => self.declare_new(Op::TypeFloat, None, &[scalar.bits()]),
            _ => self.declare_new(Op::TypeInt, None, &[scalar.bits(), scalar.is_signed().into()]),
        }
    }

    fn array_type(&mut self, array: &Type, length: Option<u32>, rules: Option<Rules>) -> u32 {
        let element = array.member(0).map_or(0, |element| self.laid_out(&element, rules));
        let id = match length {
            Some(length) => self.declare_new(Op::TypeArray, None, &[element, length]),
            None => self.declare_new(Op::TypeRuntimeArray, None, &[element]),
        };
        rules.into_iter().for_each(|rules| self.decorate(id, Decoration::ArrayStride, &[rules.stride(array)]));
        id
    }

    fn struct_type(&mut self, fields: &[Type], members: &[u32], rules: Option<Rules>) -> u32 {
        let id = self.declare_new(Op::TypeStruct, None, members);
        let Some(rules) = rules else { return id };
        for (index, (offset, mut field)) in (0..).zip(rules.offsets(fields).zip(fields)) {
            let mut decorate = |decoration: Decoration, operands: &[u32]| {
                push(&mut self.decorations, Op::MemberDecorate, &[id, index, decoration as u32], operands);
            };
            decorate(Decoration::Offset, &[offset]);
            while let Type::Array(element, _) = field {
                field = element;
            }
            if let Type::Matrix { .. } = field {
                decorate(if rules.row_major { Decoration::RowMajor } else { Decoration::ColMajor }, &[]);
                decorate(Decoration::MatrixStride, &[rules.stride(field)]);
            }
        }
        id
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: u32) -> u32 {
        self.declare(Op::TypePointer, None, &[class as u32, pointee])
    }

    pub fn result_type(&mut self, ty: Option<&Type>) -> u32 {
        if let Some(ty) = ty { self.ty(ty) } else { self.declare(Op::TypeVoid, None, &[]) }
    }

    pub fn u32(&mut self, number: u32) -> u32 {
        self.constant(&Type::U32, &[number.into()])
    }

    pub fn undefined(&mut self, ty: &Type) -> u32 {
        let ty = self.ty(ty);
        self.declare(Op::Undef, Some(ty), &[])
    }

    pub fn constant(&mut self, ty: &Type, leaves: &[u64]) -> u32 {
        let id = Some(self.ty(ty));
        match *ty {
            Type::Scalar(Scalar::Bool) => {
                self.declare(if leaves[0] == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, id, &[])
            }
            Type::Scalar(scalar) => self.declare(Op::Constant, id, &literal_words(scalar, leaves[0])),
            _ if self.spells(Construct::NullConstants) && leaves.iter().all(|&bits| bits == 0) => {
                self.declare(Op::ConstantNull, id, &[])
            }
            _ => {
                let members: Words = (0..)
                    .zip(ty.members())
                    .map(|(index, member)| self.constant(&member, &leaves[ty.member_range(index)]))
                    .collect();
                self.declare(Op::ConstantComposite, id, &members)
            }
        }
    }

    fn new_spec(&mut self, scalar: Scalar, bits: u64, number: usize) -> u32 {
        let ty = Some(self.ty(&scalar.into()));
        let id = match (scalar, bits) {
            (Scalar::Bool, 0) => self.declare_new(Op::SpecConstantFalse, ty, &[]),
            (Scalar::Bool, _) => self.declare_new(Op::SpecConstantTrue, ty, &[]),
            _ => self.declare_new(Op::SpecConstant, ty, &literal_words(scalar, bits)),
        };
        self.decorate(id, Decoration::SpecId, &[number as u32]);
        self.name(id, "s", number);
        id
    }

    pub fn spec(&mut self, SpecId(index): SpecId) -> u32 {
        let spec = self.program.specs[index];
        let id = self.specs[index].unwrap_or_else(|| self.new_spec(spec.scalar, spec.bits, index));
        *self.specs[index].insert(id)
    }

    pub fn builtin(&mut self, builtin: Builtin) -> u32 {
        if let Some(id) = self.builtins[builtin as usize] {
            return id;
        }
        let ty = self.ty(&builtin.ty());
        let id = self.variable(StorageClass::Input, ty, None);
        let decoration = match builtin {
            Builtin::LocalIndex => BuiltIn::LocalInvocationIndex,
            Builtin::LocalId => BuiltIn::LocalInvocationId,
            Builtin::GlobalId => BuiltIn::GlobalInvocationId,
            Builtin::WorkgroupId => BuiltIn::WorkgroupId,
            Builtin::WorkgroupCount => BuiltIn::NumWorkgroups,
        };
        self.decorate(id, Decoration::BuiltIn, &[decoration as u32]);
        self.interface.push(id);
        *self.builtins[builtin as usize].insert(id)
    }

    fn variable(&mut self, class: StorageClass, ty: u32, initializer: Option<u32>) -> u32 {
        let pointer = self.pointer(class, ty);
        let operands: Words = [class as u32].into_iter().chain(initializer).collect();
        self.declare_new(Op::Variable, Some(pointer), &operands)
    }

    pub fn global(&mut self, GlobalId(index): GlobalId) -> u32 {
        if let Some(id) = self.globals[index] {
            return id;
        }
        let global = &self.program.globals[index];
        let rules = self.rules(global.space);
        let mut ty = match global.length {
            Length::Fixed => self.laid_out(&global.ty, rules),
            Length::Runtime => self.array_type(&global.ty, None, rules),
            Length::Specialized => {
                let length =
                    self.new_spec(Scalar::U32, global.ty.member_count().into(), self.program.specs.len() + index);
                self.array_type(&global.ty, Some(length), rules)
            }
        };
        if global.space.is_buffer() {
            ty = self.struct_type(std::slice::from_ref(&global.ty), &[ty], rules);
            self.decorate(ty, Decoration::Block, &[]);
        }
        let is_initialized =
            global.space == Space::Constant || (global.space == Space::Private && self.spells(Construct::Initializers));
        let initializer = global.data.as_ref().filter(|_| is_initialized).map(|data| self.constant(&global.ty, data));
        let id = self.variable(storage_class(global.space), ty, initializer);
        self.name(id, "g", index);
        *self.globals[index].insert(id)
    }

    fn is_written(&self, global: GlobalId) -> bool {
        let mut is_written = false;
        self.program.walk_stmts(&mut |stmt| {
            if let Stmt::Store { target, .. } | Stmt::Atomic { target, .. } = stmt {
                is_written |= target.root().kind == Kind::Global(global);
            }
        });
        is_written
    }

    /// Declares the buffers, each at the next binding of set 0.
    pub fn declare_globals(&mut self) -> Vec<BufferLayout> {
        for (binding, (global, buffer)) in (0..).zip(self.program.buffers()) {
            let (id, is_uniform) = (self.global(global), buffer.space == Space::Uniform);
            self.decorate(id, Decoration::DescriptorSet, &[0]);
            self.decorate(id, Decoration::Binding, &[binding]);
            if !is_uniform && self.spells(Construct::Decorations) {
                self.decorate(
                    id,
                    if self.is_written(global) { Decoration::Restrict } else { Decoration::NonWritable },
                    &[],
                );
            }
            let narrow = [
                (
                    Construct::Storage8,
                    Capability::StorageBuffer8BitAccess,
                    Capability::UniformAndStorageBuffer8BitAccess,
                ),
                (
                    Construct::Storage16,
                    Capability::StorageBuffer16BitAccess,
                    Capability::UniformAndStorageBuffer16BitAccess,
                ),
            ];
            for (_, storage, uniform) in
                narrow.into_iter().filter(|&(feature, ..)| Features::of_global(buffer).has(feature))
            {
                self.require(if is_uniform { uniform } else { storage });
            }
        }
        BufferLayout::standard(self.program, self.spells(Construct::RowMajor))
    }
}
