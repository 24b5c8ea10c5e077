//! Expressions: trees with no side effects.

use super::{GlobalId, LocalId, Scalar, SpecId, Type};
use crate::ops::Op;
use smallvec::SmallVec;

/// The bits of each leaf of a value.
pub type Leaves = SmallVec<u64, 2>;

named_enum! {
    /// A value that tells an invocation where it is. The first is a `u32`, the others are three of them.
    pub enum Builtin {
        LocalIndex = "local-index",
        LocalId = "local-id",
        GlobalId = "global-id",
        WorkgroupId = "workgroup-id",
        WorkgroupCount = "workgroup-count",
    }
}

impl Builtin {
    pub fn ty(self) -> Type {
        Type::numeric(Scalar::U32, if self == Builtin::LocalIndex { 1 } else { 3 })
    }

    /// One component of the value for an invocation, given its position in its workgroup and that workgroup's
    /// in a dispatch of `count` workgroups of `size`.
    pub fn value(self, axis: usize, local: u32, group: u32, size: [u32; 3], count: [u32; 3]) -> u32 {
        let along = |index: u32, extent: [u32; 3]| index / extent[..axis].iter().product::<u32>() % extent[axis];
        match self {
            Builtin::LocalIndex => local,
            Builtin::LocalId => along(local, size),
            Builtin::GlobalId => along(group, count) * size[axis] + along(local, size),
            Builtin::WorkgroupId => along(group, count),
            Builtin::WorkgroupCount => count[axis],
        }
    }
}

/// An operation across a subgroup. It is defined only where its result does not depend on the subgroup's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subgroup {
    Reduce(Op),
    First,
    AllEqual,
    Elect,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Literal(Leaves),
    /// Compilers leave these in their output; generators never make one.
    Undefined,
    Spec(SpecId),
    Builtin(Builtin),
    Local(LocalId),
    Global(GlobalId),
    /// The number of elements of a buffer whose length is set at run time.
    Length(GlobalId),
    /// A fixed member of the operand.
    Member(u32),
    /// The member of the first operand (a place or a vector) that the second chooses.
    Index,
    /// A value made of its members. A vector may also be made of smaller vectors.
    Construct,
    /// The first operand with one member replaced by the second.
    Insert(u32),
    /// Components chosen from one vector, or from two laid end to end.
    Swizzle(SmallVec<u8, 4>),
    Op(Op),
    Subgroup(Subgroup),
}

/// An expression. As in C, a variable and its members are places, and a place used as a value is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub ty: Type,
    pub kind: Kind,
    pub args: Vec<Expr>,
}

/// Names one expression of a program for as long as that expression is not moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(usize);

impl Kind {
    /// The type that this kind of expression has on these operands, if they decide it and fit.
    pub fn infer(&self, args: &[Expr]) -> Option<Type> {
        match (self, args) {
            (Kind::Builtin(builtin), []) => Some(builtin.ty()),
            (Kind::Length(_), []) => Some(Type::U32),
            (Kind::Member(index), [base]) => base.ty.member(*index),
            (Kind::Index, [base, index]) => {
                let is_integer = matches!(index.ty, Type::Scalar(scalar) if scalar.is_integer());
                base.ty.member(0).filter(|_| is_integer && base.ty.is_indexable())
            }
            (Kind::Insert(index), [base, part]) => (base.ty.member(*index)? == part.ty).then(|| base.ty.clone()),
            (Kind::Swizzle(picks), [first] | [first, _]) => {
                let scalar = first.ty.scalar()?;
                let width =
                    |arg: &Expr| matches!(arg.ty, Type::Vector(s, _) if s == scalar).then(|| arg.ty.member_count());
                let available: u32 = args.iter().map(width).sum::<Option<u32>>()?;
                let fits = (2..=4).contains(&picks.len()) && picks.iter().all(|&pick| u32::from(pick) < available);
                fits.then_some(Type::Vector(scalar, picks.len() as u32))
            }
            (Kind::Op(op), _) => op.infer(args),
            (Kind::Subgroup(Subgroup::Elect), []) => Some(Type::BOOL),
            (Kind::Subgroup(Subgroup::AllEqual), [arg]) => arg.ty.as_numeric().map(|_| Type::BOOL),
            (Kind::Subgroup(Subgroup::First), [arg]) => arg.ty.as_numeric().map(|_| arg.ty.clone()),
            (Kind::Subgroup(Subgroup::Reduce(op)), [arg]) => {
                let (scalar, _) = arg.ty.as_numeric()?;
                (op.is_reduction() && op.accepts(scalar) && !scalar.is_float()).then(|| arg.ty.clone())
            }
            _ => None,
        }
    }
}

impl Expr {
    pub fn leaf(ty: Type, kind: Kind) -> Expr {
        Expr { ty, kind, args: Vec::new() }
    }

    /// An expression whose type follows from its operands, or `None` if they do not fit.
    pub fn try_new(kind: Kind, args: Vec<Expr>) -> Option<Expr> {
        Some(Expr { ty: kind.infer(&args)?, kind, args })
    }

    /// An expression whose type follows from its operands.
    ///
    /// # Panics
    /// If the operands do not fit.
    #[track_caller]
    pub fn new(kind: Kind, args: Vec<Expr>) -> Expr {
        let Some(ty) = kind.infer(&args) else { panic!("{kind:?} does not take {args:?}") };
        Expr { ty, kind, args }
    }

    #[track_caller]
    pub fn op<const N: usize>(op: Op, args: [Expr; N]) -> Expr {
        Expr::new(Kind::Op(op), args.into())
    }

    /// A literal with `bits` in every leaf.
    pub fn splat(ty: Type, bits: u64) -> Expr {
        let leaves = std::iter::repeat_n(bits, ty.leaf_count()).collect();
        Expr::leaf(ty, Kind::Literal(leaves))
    }

    /// A literal with `number` in every leaf.
    pub fn number(ty: &Type, number: f64) -> Expr {
        let mut leaves = Leaves::new();
        ty.for_each_leaf(&mut |scalar| leaves.push(scalar.encode(number)));
        Expr::leaf(ty.clone(), Kind::Literal(leaves))
    }

    pub fn u32(number: u32) -> Expr {
        Expr::splat(Type::U32, number.into())
    }

    pub fn builtin(builtin: Builtin) -> Expr {
        Expr::leaf(builtin.ty(), Kind::Builtin(builtin))
    }

    #[track_caller]
    pub fn member(self, index: u32) -> Expr {
        Expr::new(Kind::Member(index), vec![self])
    }

    #[track_caller]
    pub fn index(self, index: Expr) -> Expr {
        Expr::new(Kind::Index, vec![self, index])
    }

    /// This value converted or reinterpreted by `op` as `ty`, unless it already has that type.
    pub fn cast(self, op: Op, ty: Type) -> Expr {
        if self.ty == ty { self } else { Expr { ty, kind: Kind::Op(op), args: vec![self] } }
    }

    /// A value made of the next leaves.
    pub fn from_leaves(ty: &Type, leaves: &mut dyn Iterator<Item = Expr>) -> Expr {
        if let Type::Scalar(_) = ty {
            return leaves.next().expect("there is an expression for each leaf");
        }
        Expr {
            ty: ty.clone(),
            kind: Kind::Construct,
            args: ty.members().map(|part| Expr::from_leaves(&part, leaves)).collect(),
        }
    }

    /// An expression for each leaf, each of which repeats this one.
    pub fn into_leaves(self) -> Vec<Expr> {
        match self.ty {
            Type::Scalar(_) => vec![self],
            _ => (0..self.ty.member_count()).flat_map(|member| self.clone().member(member).into_leaves()).collect(),
        }
    }

    pub fn as_literal(&self) -> Option<&[u64]> {
        if let Kind::Literal(leaves) = &self.kind { Some(leaves) } else { None }
    }

    /// The expression at the start of a chain of members and indices.
    pub fn root(&self) -> &Expr {
        match (&self.kind, self.args.first()) {
            (Kind::Member(_) | Kind::Index, Some(base)) => base.root(),
            _ => self,
        }
    }

    /// Whether the types of this node and its operands fit. Variables are checked against their declarations elsewhere.
    pub fn is_well_typed(&self) -> bool {
        match (&self.kind, &self.args[..]) {
            (Kind::Literal(leaves), []) => self.ty.holds(leaves),
            (Kind::Undefined | Kind::Spec(_) | Kind::Local(_) | Kind::Global(_), []) => true,
            (Kind::Construct, parts) => match self.ty {
                Type::Scalar(_) => false,
                Type::Vector(scalar, components) => {
                    let width = |part: &Expr| part.ty.as_numeric().filter(|(s, _)| *s == scalar).map(|(_, n)| n);
                    parts.len() > 1 && parts.iter().map(width).sum::<Option<u32>>() == Some(components)
                }
                _ => self.ty.members().eq(parts.iter().map(|part| part.ty.clone())),
            },
            (Kind::Op(op), args) => op.gives(args, &self.ty),
            (kind, args) => kind.infer(args).as_ref() == Some(&self.ty),
        }
    }

    pub fn site(&self) -> Site {
        Site(std::ptr::from_ref(self).addr())
    }

    /// Visits this expression and then those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }

    /// Visits the expressions inside this one and then itself, so a visitor may replace what it is given.
    pub fn rewrite(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.args.iter_mut().for_each(|arg| arg.rewrite(visit));
        visit(self);
    }

    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// Moves this expression out, leaving a literal behind.
    pub fn take(&mut self) -> Expr {
        std::mem::replace(self, Expr::u32(0))
    }
}

impl Type {
    /// Whether `leaves` is a value of this type.
    pub fn holds(&self, leaves: &[u64]) -> bool {
        let mut rest = leaves.iter();
        let mut fits = leaves.len() == self.leaf_count();
        if fits {
            self.for_each_leaf(&mut |scalar| fits &= rest.next().is_some_and(|&bits| bits <= scalar.mask()));
        }
        fits
    }
}
