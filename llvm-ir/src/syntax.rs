//! Types, constants and operands as text.
//!
//! In memory and inside aggregates a bool is an `i32`, as clang has it, since the lanes of `<N x i1>` have no addresses.

use crate::module::Module;
use diverge_kernel::{Scalar, Type};
use std::fmt;

/// An operand. It is shown with its type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Value {
    pub ty: String,
    pub name: String,
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.ty, self.name)
    }
}

impl Value {
    pub fn new(ty: impl Into<String>, name: impl Into<String>) -> Value {
        Value { ty: ty.into(), name: name.into() }
    }

    pub fn i32(number: impl Into<i64>) -> Value {
        Value::new("i32", number.into().to_string())
    }

    pub fn bool(holds: bool) -> Value {
        Value::new("i1", holds.to_string())
    }
}

pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn pointer_type(address_space: u32) -> String {
    if address_space == 0 { "ptr".into() } else { format!("ptr addrspace({address_space})") }
}

/// The same shape with another scalar.
pub fn with_scalar(ty: &Type, scalar: Scalar) -> Type {
    Type::numeric(scalar, ty.as_numeric().map_or(1, |(_, components)| components))
}

pub fn is_bool(ty: &Type) -> bool {
    ty.scalar() == Some(Scalar::Bool)
}

/// The type that holds a value in memory.
pub fn stored(ty: &Type) -> Type {
    if is_bool(ty) { with_scalar(ty, Scalar::U32) } else { ty.clone() }
}

fn scalar_type(scalar: Scalar) -> String {
    match scalar {
        Scalar::F16 => "half".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ => format!("i{}", scalar.bits()),
    }
}

/// A scalar or vector type as the name of an overloaded intrinsic has it.
pub fn suffix(ty: &Type) -> String {
    let (scalar, components) = ty.as_numeric().expect("intrinsics take scalars and vectors");
    let lanes = if components > 1 { format!("v{components}") } else { String::new() };
    format!("{lanes}{}{}", if scalar.is_float() { 'f' } else { 'i' }, scalar.bits())
}

fn scalar_constant(scalar: Scalar, bits: u64) -> String {
    let number = scalar.to_f64(bits);
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        _ if scalar.is_integer() => scalar.sign_extend(bits).to_string(),
        // LLVM reads a decimal as a double, which must then fit the type exactly.
        _ if number.is_finite() && !format!("{number:?}").contains('e') => format!("{number:?}"),
        Scalar::F16 => format!("0xH{bits:04X}"),
        _ => format!("0x{:016X}", number.to_bits()),
    }
}

impl Module<'_> {
    /// The type of a value in a register.
    pub fn ty(&mut self, ty: &Type) -> String {
        match ty {
            Type::Scalar(scalar) => scalar_type(*scalar),
            Type::Vector(scalar, components) => format!("<{components} x {}>", scalar_type(*scalar)),
            Type::Matrix { scalar, columns, rows } => format!("[{columns} x <{rows} x {}>]", scalar_type(*scalar)),
            Type::Array(element, length) => format!("[{length} x {}]", self.ty(&stored(element))),
            Type::Struct(fields) => {
                let fields = list(fields.iter().map(|field| self.ty(&stored(field))));
                self.structure(if fields.is_empty() { "{}".into() } else { format!("{{ {fields} }}") })
            }
        }
    }

    pub fn constant(&mut self, ty: &Type, leaves: &[u64]) -> Value {
        let name = match *ty {
            Type::Scalar(scalar) => scalar_constant(scalar, leaves[0]),
            _ if leaves.iter().all(|&bits| bits == 0) => "zeroinitializer".into(),
            Type::Vector(scalar, _) if leaves.iter().all(|&bits| bits == leaves[0]) => {
                format!("splat ({})", self.constant(&scalar.into(), leaves))
            }
            _ => {
                let member = |(index, member): (u32, Type)| {
                    let member = if let Type::Vector(..) = ty { member } else { stored(&member) };
                    self.constant(&member, &leaves[ty.member_range(index)])
                };
                let members = list((0..).zip(ty.members()).map(member));
                match ty {
                    Type::Vector(..) => format!("<{members}>"),
                    Type::Struct(_) => format!("{{ {members} }}"),
                    _ => format!("[{members}]"),
                }
            }
        };
        Value::new(self.ty(ty), name)
    }

    /// A scalar or vector with `number` in every lane.
    pub fn number(&mut self, ty: &Type, number: f64) -> Value {
        let leaves: Vec<u64> = ty.leaves().into_iter().map(|scalar| scalar.encode(number)).collect();
        self.constant(ty, &leaves)
    }
}
