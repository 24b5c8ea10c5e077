//! Types. They are structural: two types are the same when they are spelled the same.

use half::f16;
use std::sync::Arc;

/// The groups of scalars that an operation may treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
}

impl Class {
    pub const ALL: [Class; 4] = [Class::Bool, Class::Signed, Class::Unsigned, Class::Float];
}

named_enum! {
    /// A scalar type. Its values are held as bits, zero-extended to 64.
    pub enum Scalar {
        Bool = "bool",
        U32 = "u32",
        I32 = "i32",
        F32 = "f32",
        U8 = "u8",
        I8 = "i8",
        U16 = "u16",
        I16 = "i16",
        U64 = "u64",
        I64 = "i64",
        F16 = "f16",
        F64 = "f64",
    }
}

impl Scalar {
    pub fn new(class: Class, bits: u32) -> Option<Scalar> {
        Scalar::ALL.iter().copied().find(|scalar| scalar.class() == class && scalar.bits() == bits)
    }

    pub const fn class(self) -> Class {
        match self {
            Scalar::Bool => Class::Bool,
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => Class::Signed,
            Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => Class::Unsigned,
            Scalar::F16 | Scalar::F32 | Scalar::F64 => Class::Float,
        }
    }

    pub const fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 1,
            Scalar::I8 | Scalar::U8 => 8,
            Scalar::I16 | Scalar::U16 | Scalar::F16 => 16,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 32,
            Scalar::I64 | Scalar::U64 | Scalar::F64 => 64,
        }
    }

    pub fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    pub fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// The value with every bit set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        ((bits << spare) as i64) >> spare
    }

    /// The number that an integer's bits stand for.
    pub fn to_integer(self, bits: u64) -> i128 {
        if self.is_signed() { self.sign_extend(bits).into() } else { bits.into() }
    }

    /// The number that `bits` stand for, rounded if it is a wide integer.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Scalar::F32 => f32::from_bits(bits as u32).into(),
            Scalar::F64 => f64::from_bits(bits),
            Scalar::F16 => f16::from_bits(bits as u16).into(),
            _ => self.to_integer(bits) as f64,
        }
    }

    /// The bits of `number`: rounded to nearest for a float, truncated and wrapped for an integer.
    pub fn encode(self, number: f64) -> u64 {
        match self {
            Scalar::F32 => (number as f32).to_bits().into(),
            Scalar::F64 => number.to_bits(),
            Scalar::F16 => f16::from_f64(number).to_bits().into(),
            _ => number as i128 as u64 & self.mask(),
        }
    }

    /// The shortest text that [`Scalar::parse_value`] turns back into `bits`.
    pub fn show(self, bits: u64) -> String {
        match self.class() {
            Class::Bool => (bits != 0).to_string(),
            Class::Float if !self.to_f64(bits).is_finite() => format!("{bits:#x}"),
            Class::Float if self == Scalar::F64 => format!("{:?}", self.to_f64(bits)),
            Class::Float => format!("{:?}", self.to_f64(bits) as f32),
            _ => self.to_integer(bits).to_string(),
        }
    }

    /// Reads a number in range, `true` or `false`, or raw bits in hexadecimal.
    pub fn parse_value(self, text: &str) -> Option<u64> {
        if let Some(digits) = text.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= self.mask());
        }
        match self.class() {
            Class::Bool => text.parse::<bool>().ok().map(u64::from),
            Class::Float if self == Scalar::F64 => text.parse().ok().map(f64::to_bits),
            Class::Float => text.parse::<f32>().ok().map(|number| self.encode(number.into())),
            _ => {
                let number: i128 = text.parse().ok()?;
                let bits = number as u64 & self.mask();
                (self.to_integer(bits) == number).then_some(bits)
            }
        }
    }
}

/// The type of a value. A value is the sequence of its leaves: its scalars in order, matrices by column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Matrix { scalar: Scalar, columns: u32, rows: u32 },
    Array(Arc<Type>, u32),
    Struct(Arc<[Type]>),
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        Type::Scalar(scalar)
    }
}

impl Type {
    pub const BOOL: Type = Type::Scalar(Scalar::Bool);
    pub const U32: Type = Type::Scalar(Scalar::U32);

    /// A scalar for one component, else a vector.
    pub fn numeric(scalar: Scalar, components: u32) -> Type {
        if components == 1 { Type::Scalar(scalar) } else { Type::Vector(scalar, components) }
    }

    pub fn array(element: Type, length: u32) -> Type {
        Type::Array(Arc::new(element), length)
    }

    /// The scalar and component count of a scalar or vector.
    pub fn as_numeric(&self) -> Option<(Scalar, u32)> {
        match *self {
            Type::Scalar(scalar) => Some((scalar, 1)),
            Type::Vector(scalar, components) => Some((scalar, components)),
            _ => None,
        }
    }

    /// The scalar of a scalar, vector or matrix.
    pub fn scalar(&self) -> Option<Scalar> {
        match *self {
            Type::Scalar(scalar) | Type::Vector(scalar, _) | Type::Matrix { scalar, .. } => Some(scalar),
            _ => None,
        }
    }

    /// An integer type with the signedness of `class`, if that is a class of integers. Others stay as they are.
    pub fn with_sign_of(&self, class: Class) -> Type {
        match (self.as_numeric(), class) {
            (Some((scalar, components)), Class::Signed | Class::Unsigned) if scalar.is_integer() => {
                Type::numeric(Scalar::new(class, scalar.bits()).unwrap_or(scalar), components)
            }
            _ => self.clone(),
        }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Type::Array(..) | Type::Struct(_))
    }

    /// Whether a member may be chosen at run time.
    pub fn is_indexable(&self) -> bool {
        !matches!(self, Type::Scalar(_) | Type::Struct(_))
    }

    /// The number of components, columns, elements or fields.
    pub fn member_count(&self) -> u32 {
        match self {
            Type::Scalar(_) => 0,
            Type::Vector(_, count) | Type::Matrix { columns: count, .. } | Type::Array(_, count) => *count,
            Type::Struct(fields) => fields.len() as u32,
        }
    }

    pub fn member(&self, index: u32) -> Option<Type> {
        if index >= self.member_count() {
            return None;
        }
        match self {
            Type::Scalar(_) => None,
            Type::Vector(scalar, _) => Some(Type::Scalar(*scalar)),
            Type::Matrix { scalar, rows, .. } => Some(Type::Vector(*scalar, *rows)),
            Type::Array(element, _) => Some(Type::clone(element)),
            Type::Struct(fields) => Some(fields[index as usize].clone()),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = Type> {
        (0..).map_while(|index| self.member(index))
    }

    /// The position among this type's leaves of the first leaf of a member.
    pub fn member_start(&self, index: u32) -> usize {
        match self {
            Type::Scalar(_) | Type::Vector(..) => index as usize,
            Type::Matrix { rows, .. } => (index * rows) as usize,
            Type::Array(element, _) => element.leaf_count().saturating_mul(index as usize),
            Type::Struct(fields) => {
                fields[..index as usize].iter().map(Type::leaf_count).fold(0, usize::saturating_add)
            }
        }
    }

    /// The positions of a member's leaves.
    pub fn member_range(&self, index: u32) -> std::ops::Range<usize> {
        self.member_start(index)..self.member_start(index + 1)
    }

    #[inline]
    pub fn leaf_count(&self) -> usize {
        match *self {
            Type::Scalar(_) => 1,
            Type::Vector(_, components) => components as usize,
            _ => self.member_start(self.member_count()),
        }
    }

    pub fn for_each_leaf(&self, visit: &mut impl FnMut(Scalar)) {
        match self {
            Type::Array(element, length) => (0..*length).for_each(|_| element.for_each_leaf(visit)),
            Type::Struct(fields) => fields.iter().for_each(|field| field.for_each_leaf(visit)),
            Type::Scalar(scalar) | Type::Vector(scalar, _) | Type::Matrix { scalar, .. } => {
                (0..self.leaf_count()).for_each(|_| visit(*scalar));
            }
        }
    }

    pub fn leaves(&self) -> Vec<Scalar> {
        let mut leaves = Vec::with_capacity(self.leaf_count());
        self.for_each_leaf(&mut |scalar| leaves.push(scalar));
        leaves
    }

    /// Whether this type, or an element or field at any depth, passes `test`.
    pub fn any(&self, test: &mut impl FnMut(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::Array(element, _) => element.any(test),
                Type::Struct(fields) => fields.iter().any(|field| field.any(test)),
                _ => false,
            }
    }

    /// The way to a leaf as source code would spell it, such as `[3].m1.y`.
    pub fn leaf_path(&self, leaf: usize) -> String {
        let index = match self {
            Type::Scalar(_) => return String::new(),
            Type::Struct(_) => (0..self.member_count()).find(|&field| self.member_range(field).contains(&leaf)),
            _ => leaf.checked_div(self.member_start(1)).map(|index| index as u32),
        };
        let Some((index, member)) = index.and_then(|index| Some((index, self.member(index)?))) else {
            return String::new();
        };
        let rest = member.leaf_path(leaf - self.member_start(index));
        match self {
            Type::Vector(..) => format!(".{}", ["x", "y", "z", "w"][index as usize]),
            Type::Struct(_) => format!(".m{index}{rest}"),
            _ => format!("[{index}]{rest}"),
        }
    }
}
