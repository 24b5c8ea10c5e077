//! Operations. One row of the [`table`] gives an operation its types, meaning, error bound and spellings.

pub(crate) mod approx;
mod expand;
pub(crate) mod formulas;
pub(crate) mod integer;
mod table;

pub(crate) use table::NAN_FORMS;
pub use table::Op;

use crate::ir::{Class, Expr, Scalar, Type};
use rspirv::spirv;
use std::cmp::Ordering;

/// How an operation's operand and result types relate. `T` is a scalar or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// This many `T`, giving `T`.
    Same(usize),
    /// This many `T`, giving a bool for each component.
    Test(usize),
    /// `T` and as many unsigned amounts, giving `T`.
    Shift,
    /// This many `T`, then an unsigned offset and count, giving `T`.
    BitField(usize),
    /// A bool, or one for each component, and two values of any one type.
    Select,
    /// `T` to another number type with as many components.
    Convert,
    /// `T` to another number type with as many bits.
    Bitcast,
    /// This many vectors, giving a scalar.
    Fold(usize),
    /// This many `T`, giving a scalar.
    Measure(usize),
    /// Two vectors of three components, giving a third.
    Cross,
    /// A vector or matrix and a scalar, giving the first.
    Scale,
    /// A matrix and a vector or matrix, or a vector and a matrix.
    Product,
    /// A column and a row, giving a matrix.
    Outer,
    Transpose,
}

/// The scalar widths that an operation exists for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Widths {
    Any,
    Only32,
    UpTo32,
}

/// An operation's instruction in SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Opcode {
    Core(spirv::Op),
    Glsl(spirv::GlslStd450Op),
    /// The instruction depends on the operand and result types.
    ByType,
}

/// What an operation computes.
#[derive(Clone, Copy)]
pub(crate) enum Meaning {
    Bits(integer::Kernel),
    /// A function of real numbers, and the results that a compiler may give for it.
    Real(fn(f64, f64) -> f64, approx::Bound),
    /// A comparison of floats: whether it holds, given how they are ordered.
    Order(fn(Option<Ordering>) -> bool),
    /// Other operations on each component. Their error bounds carry over, as Vulkan specifies.
    Formula(formulas::Formula),
    /// Other operations on whole operands.
    Whole(formulas::Whole),
    /// Moves or converts values, which the interpreter does itself.
    Move,
}

pub(crate) struct Row {
    pub shape: Shape,
    pub widths: Widths,
    /// For each [`Class`] of first operand that the operation takes.
    pub forms: [Option<(Opcode, Meaning)>; 4],
}

impl Op {
    pub fn shape(self) -> Shape {
        self.row().shape
    }

    pub(crate) fn form(self, class: Class) -> Option<(Opcode, Meaning)> {
        self.row().forms[class as usize]
    }

    pub fn takes(self, class: Class) -> bool {
        self.row().forms[class as usize].is_some()
    }

    /// Whether the operation exists for operands of this scalar.
    pub fn accepts(self, scalar: Scalar) -> bool {
        self.takes(scalar.class())
            && match self.row().widths {
                Widths::Any => true,
                Widths::Only32 => scalar.bits() == 32,
                Widths::UpTo32 => scalar.bits() <= 32,
            }
    }

    /// Whether signed and unsigned integers share one instruction.
    pub fn ignores_sign(self) -> bool {
        let opcode = |class| self.form(class).map(|(opcode, _)| opcode);
        match opcode(Class::Signed) {
            Some(Opcode::ByType) => self != Op::Convert,
            signed => signed.is_some() && signed == opcode(Class::Unsigned),
        }
    }

    /// Whether the order in which many values are combined does not matter, as atomics and subgroups need.
    pub fn is_reduction(self) -> bool {
        self.is_idempotent() || matches!(self, Op::Add | Op::Xor)
    }

    pub fn is_idempotent(self) -> bool {
        matches!(self, Op::Min | Op::Max | Op::And | Op::Or)
    }

    /// The operand whose scalar decides which form of the operation applies.
    pub fn subject(self, args: &[Expr]) -> Option<&Expr> {
        args.get(usize::from(self == Op::Select))
    }

    /// The class of the operation on these operands. Selecting aggregates counts as selecting integers.
    pub fn class(self, args: &[Expr]) -> Class {
        self.subject(args).and_then(|arg| arg.ty.scalar()).map_or(Class::Unsigned, Scalar::class)
    }

    /// The result type on these operands, if they fit and decide it.
    pub fn infer(self, args: &[Expr]) -> Option<Type> {
        let first = &self.subject(args)?.ty;
        if let (Shape::Select, [condition, _, otherwise]) = (self.shape(), args) {
            let per_component = first.as_numeric().map(|(_, components)| Type::numeric(Scalar::Bool, components));
            let fits = condition.ty == Type::BOOL || Some(&condition.ty) == per_component.as_ref();
            return (fits && otherwise.ty == *first).then(|| first.clone());
        }
        let scalar = first.scalar().filter(|&scalar| self.accepts(scalar))?;
        let components = first.as_numeric().map(|(_, components)| components);
        let alike = |args: &[Expr], count| args.len() == count && args.iter().all(|arg| arg.ty == *first);
        let unsigned = |arg: &Expr| arg.ty.as_numeric().filter(|(s, _)| s.class() == Class::Unsigned).map(|(_, n)| n);
        let second = args.get(1).filter(|_| args.len() == 2).map(|arg| &arg.ty);
        match self.shape() {
            Shape::Same(count) => (components.is_some() && alike(args, count)).then(|| first.clone()),
            Shape::Test(count) => alike(args, count).then_some(Type::numeric(Scalar::Bool, components?)),
            Shape::Shift => (args.len() == 2 && unsigned(&args[1])? == components?).then(|| first.clone()),
            Shape::BitField(count) => {
                let (values, range) = args.split_at_checked(count)?;
                let fits = range.len() == 2 && range.iter().all(|arg| unsigned(arg) == Some(1));
                (fits && alike(values, count)).then(|| first.clone())
            }
            Shape::Fold(count) => (components? > 1 && alike(args, count)).then_some(scalar.into()),
            Shape::Measure(count) => (components.is_some() && alike(args, count)).then_some(scalar.into()),
            Shape::Cross => (components? == 3 && alike(args, 2)).then(|| first.clone()),
            Shape::Scale => (components != Some(1) && *second? == scalar.into()).then(|| first.clone()),
            Shape::Product => match (first, second.filter(|ty| ty.scalar() == Some(scalar))?) {
                (&Type::Matrix { columns, rows, .. }, &Type::Vector(_, length)) if columns == length => {
                    Some(Type::Vector(scalar, rows))
                }
                (&Type::Vector(_, length), &Type::Matrix { columns, rows, .. }) if rows == length => {
                    Some(Type::Vector(scalar, columns))
                }
                (&Type::Matrix { columns: inner, rows, .. }, &Type::Matrix { columns, rows: length, .. })
                    if inner == length =>
                {
                    Some(Type::Matrix { scalar, columns, rows })
                }
                _ => None,
            },
            Shape::Outer => match (first, second?) {
                (&Type::Vector(_, rows), &Type::Vector(other, columns)) if other == scalar => {
                    Some(Type::Matrix { scalar, columns, rows })
                }
                _ => None,
            },
            Shape::Transpose => match *first {
                Type::Matrix { columns, rows, .. } if args.len() == 1 => {
                    Some(Type::Matrix { scalar, columns: rows, rows: columns })
                }
                _ => None,
            },
            Shape::Select | Shape::Convert | Shape::Bitcast => None,
        }
    }

    /// Whether the operation takes these operands and can give `result`.
    pub fn gives(self, args: &[Expr], result: &Type) -> bool {
        if !matches!(self.shape(), Shape::Convert | Shape::Bitcast) {
            return self.infer(args).as_ref() == Some(result);
        }
        let [arg] = args else { return false };
        let (Some((from, from_count)), Some((to, to_count))) = (arg.ty.as_numeric(), result.as_numeric()) else {
            return false;
        };
        let same_size = match self.shape() {
            Shape::Convert => from_count == to_count,
            _ => from.bits() * from_count == to.bits() * to_count,
        };
        same_size && from != to && self.accepts(from) && self.accepts(to)
    }
}
