//! LLVM's types, laid out as DXIL's data layout says.

use crate::{Result, invalid};
use diverge_kernel::Scalar;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Int(u32),
    Float(Scalar),
    Pointer(Rc<Type>),
    Handle,
    Array(Rc<Type>, u32),
    Vector(Rc<Type>, u32),
    Struct(Rc<Struct>),
    /// A function, of which the result's type comes first.
    Function(Rc<[Type]>),
    /// A label, metadata or an opaque struct.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Struct {
    /// Each field's offset and type.
    pub fields: Vec<(u32, Type)>,
    size: u32,
    alignment: u32,
    depth: usize,
}

impl Type {
    pub fn pointer(self) -> Type {
        Type::Pointer(Rc::new(self))
    }

    pub fn structure(types: Vec<Type>, is_packed: bool) -> Type {
        let align = |offset: u32, alignment| offset.checked_next_multiple_of(alignment).unwrap_or(u32::MAX);
        let mut built = Struct { fields: Vec::new(), size: 0, alignment: 1, depth: 1 };
        for ty in types {
            let alignment = if is_packed { 1 } else { ty.alignment() };
            let offset = align(built.size, alignment);
            built.size = offset.saturating_add(ty.size());
            built.alignment = built.alignment.max(alignment);
            built.depth = built.depth.max(1 + ty.depth());
            built.fields.push((offset, ty));
        }
        built.size = align(built.size, built.alignment);
        Type::Struct(Rc::new(built))
    }

    pub fn depth(&self) -> usize {
        match self {
            Type::Pointer(inner) | Type::Array(inner, _) | Type::Vector(inner, _) => 1 + inner.depth(),
            Type::Struct(structure) => structure.depth,
            _ => 0,
        }
    }

    /// Whether a value of this type lies in memory, with its address in the register.
    pub fn is_aggregate(&self) -> bool {
        matches!(self, Type::Array(..) | Type::Vector(..) | Type::Struct(_))
    }

    /// The number of bits that a register of this type uses.
    pub fn bits(&self) -> u32 {
        match self {
            Type::Int(bits) => (*bits).clamp(1, 64),
            Type::Float(scalar) => scalar.bits(),
            _ => 64,
        }
    }

    /// The distance between two of these in an array. Pointers and handles take as much as our registers do.
    pub fn size(&self) -> u32 {
        match self {
            Type::Int(1) => 4,
            Type::Array(element, length) => element.size().saturating_mul(*length),
            Type::Vector(element, length) => {
                element.size().saturating_mul(*length).checked_next_power_of_two().unwrap_or(u32::MAX)
            }
            Type::Struct(structure) => structure.size,
            _ => self.bits().div_ceil(8).next_power_of_two(),
        }
    }

    fn alignment(&self) -> u32 {
        match self {
            Type::Array(element, _) => element.alignment(),
            Type::Struct(structure) => structure.alignment,
            _ => self.size(),
        }
    }

    /// The offset and type of a field or element.
    pub fn member(&self, index: u64) -> Result<(u32, &Type)> {
        let found = match self {
            Type::Array(element, length) | Type::Vector(element, length) if index < u64::from(*length) => {
                Some((element.size().saturating_mul(index as u32), &**element))
            }
            Type::Struct(structure) => structure.fields.get(index as usize).map(|(offset, ty)| (*offset, ty)),
            _ => None,
        };
        found.ok_or_else(|| invalid("an index names no member of its type"))
    }

    pub fn pointee(&self) -> Result<&Type> {
        if let Type::Pointer(pointee) = self { Ok(pointee) } else { Err(invalid("an address is not a pointer")) }
    }

    /// Checks the type of an instruction's operand or result.
    pub fn validate(&self) -> Result<()> {
        match self {
            Type::Int(1 | 16 | 32 | 64) => Ok(()),
            Type::Int(8) => Err(invalid("an instruction computes with i8 (TYPES.I8)")),
            Type::Int(_) => Err(invalid("an integer type has a width that DXIL lacks (TYPES.INTWIDTH)")),
            Type::Vector(..) => Err(invalid("an instruction has a vector type (TYPES.NOVECTOR)")),
            Type::Array(element, _) => element.validate(),
            _ => Ok(()),
        }
    }
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

pub fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}
