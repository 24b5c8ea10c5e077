//! Passes that change a type everywhere at once, with the values and expressions that have it.

use super::search::Search;
use diverge_kernel::*;

/// A change to types.
enum Change {
    /// A composite keeps only these members. Vectors of one length change together, as operations pair them.
    Keep(Type, Vec<u32>),
    /// A composite becomes this one of its members.
    Collapse(Type, u32),
    Scalar(Scalar, Scalar),
}

impl Change {
    /// The members that a composite keeps if it changes, and whether it collapses to the only one.
    fn kept(&self, ty: &Type) -> Option<(&[u32], bool)> {
        let matches =
            |from: &Type| from == ty || matches!((from, ty), (Type::Vector(_, a), Type::Vector(_, b)) if a == b);
        match self {
            Change::Keep(from, members) if matches(from) => Some((members, false)),
            Change::Collapse(from, member) if matches(from) => Some((std::slice::from_ref(member), true)),
            _ => None,
        }
    }

    fn members(&self, ty: &Type) -> Vec<u32> {
        self.kept(ty).map_or_else(|| (0..ty.member_count()).collect(), |(members, _)| members.to_vec())
    }

    fn ty(&self, ty: &Type) -> Type {
        if let Type::Scalar(scalar) = *ty {
            return if let Change::Scalar(from, to) = *self
                && from == scalar
            {
                to.into()
            } else {
                ty.clone()
            };
        }
        let members = self.members(ty);
        let mut types = members.iter().filter_map(|&member| ty.member(member)).map(|member| self.ty(&member));
        let count = members.len() as u32;
        if matches!(ty, Type::Struct(_)) && !matches!(self.kept(ty), Some((_, true))) {
            return Type::Struct(types.collect());
        }
        match (ty, types.next().unwrap_or(Type::U32)) {
            (_, member) if matches!(self.kept(ty), Some((_, true))) => member,
            (Type::Vector(..), Type::Scalar(scalar)) => Type::Vector(scalar, count),
            (Type::Matrix { .. }, Type::Vector(scalar, rows)) => Type::Matrix { scalar, columns: count, rows },
            (_, member) => Type::array(member, count),
        }
    }

    fn leaves(&self, ty: &Type, leaves: &[u64]) -> Leaves {
        match (ty, self) {
            (&Type::Scalar(scalar), &Change::Scalar(from, to)) if scalar == from => {
                let bits = if from.is_integer() && to.is_integer() {
                    // Comparisons and conversions care about the top bit most.
                    let top_bit = leaves[0] >> (from.bits() - 1) << (to.bits() - 1);
                    from.to_integer(leaves[0]) as u64 & to.mask() | top_bit
                } else {
                    to.encode(from.to_f64(leaves[0]))
                };
                [bits].as_slice().into()
            }
            (Type::Scalar(_), _) => leaves.into(),
            _ => {
                let part = |member: u32| {
                    self.leaves(&ty.member(member).unwrap_or(Type::U32), &leaves[ty.member_range(member)])
                };
                self.members(ty).into_iter().flat_map(part).collect()
            }
        }
    }

    /// Where a member of a changed composite now is: `Some(None)` if it is the whole, `None` if it is gone.
    fn moved(&self, ty: &Type, member: u32) -> Option<Option<u32>> {
        let Some((members, collapses)) = self.kept(ty) else { return Some(Some(member)) };
        members.iter().position(|&kept| kept == member).map(|position| (!collapses).then_some(position as u32))
    }

    fn expr(&self, expr: &Expr) -> Expr {
        let (ty, mut args): (Type, Vec<Expr>) =
            (self.ty(&expr.ty), expr.args.iter().map(|arg| self.expr(arg)).collect());
        let collapses = |ty: &Type| matches!(self.kept(ty), Some((_, true)));
        let kind = match &expr.kind {
            Kind::Literal(leaves) => Kind::Literal(self.leaves(&expr.ty, leaves)),
            Kind::Member(member) => match self.moved(&expr.args[0].ty, *member) {
                Some(Some(member)) => Kind::Member(member),
                Some(None) => return args.remove(0),
                None => return Expr::number(&ty, 1.0),
            },
            Kind::Insert(member) => match self.moved(&expr.ty, *member) {
                Some(Some(member)) => Kind::Insert(member),
                moved => return args.remove(usize::from(moved.is_some())),
            },
            Kind::Index if collapses(&expr.args[0].ty) => return args.remove(0),
            Kind::Construct if args.len() == expr.ty.member_count() as usize => {
                args = self.members(&expr.ty).into_iter().map(|member| args[member as usize].take()).collect();
                if collapses(&expr.ty) { return args.remove(0) } else { Kind::Construct }
            }
            Kind::Swizzle(picks) if collapses(&expr.ty) => {
                return args.into_iter().find(|arg| arg.ty == ty).unwrap_or_else(|| Expr::number(&ty, picks[0].into()));
            }
            Kind::Swizzle(picks) => {
                let available = args.iter().map(|arg| arg.ty.member_count()).sum::<u32>().max(1) as u8;
                Kind::Swizzle(
                    self.members(&expr.ty).into_iter().map(|member| picks[member as usize] % available).collect(),
                )
            }
            Kind::Op(op @ (Op::Convert | Op::Bitcast)) => {
                let cast = args.remove(0).cast(*op, ty);
                return if cast.is_well_typed() { cast } else { Expr { kind: Kind::Op(Op::Convert), ..cast } };
            }
            Kind::Op(Op::Any | Op::All) if collapses(&expr.args[0].ty) => return args.remove(0),
            kind => kind.clone(),
        };
        Expr { ty, kind, args }
    }

    fn apply(&self, program: &mut Program) {
        let declaration = |ty: &mut Type, data: Option<&mut Leaves>| {
            data.into_iter().for_each(|data| *data = self.leaves(ty, data));
            *ty = self.ty(ty);
        };
        program.globals.iter_mut().for_each(|global| declaration(&mut global.ty, global.data.as_mut()));
        for spec in &mut program.specs {
            let ty = spec.scalar.into();
            *spec =
                Spec { scalar: self.ty(&ty).scalar().unwrap_or(spec.scalar), bits: self.leaves(&ty, &[spec.bits])[0] };
        }
        for function in &mut program.functions {
            function.result.iter_mut().for_each(|ty| declaration(ty, None));
            for Local { ty, role } in &mut function.locals {
                declaration(ty, if let Role::Variable(first) = role { first.as_mut() } else { None });
            }
            function.rewrite_stmts(&mut |stmt| stmt.exprs_mut().for_each(|expr| *expr = self.expr(expr)));
            // A store to a member that is gone now has a literal for its target.
            function.rewrite_blocks(&mut |stmts| {
                stmts.retain(|stmt| !matches!(stmt, Stmt::Store { target, .. } if target.root().as_literal().is_some()))
            });
        }
    }
}

/// The distinct types of a program, with those inside them.
fn types(program: &Program) -> Vec<Type> {
    let mut found = Vec::new();
    program.walk_exprs(&mut |expr| {
        expr.ty.any(&mut |ty| {
            for ty in [Some(ty.clone()), ty.scalar().map(Type::from)].into_iter().flatten() {
                found.extend(Some(ty).filter(|ty| !found.contains(ty)));
            }
            false
        });
    });
    found
}

fn each_type(search: &mut Search, changes: impl Fn(&Type) -> Vec<Change>) {
    search.each(
        |search| types(&search.best).len(),
        |search, position| {
            changes(&types(&search.best)[position]).iter().any(|change| search.attempt(|program| change.apply(program)))
        },
    );
}

pub(super) fn narrow_composites(search: &mut Search) {
    each_type(search, |ty| {
        let count = ty.member_count();
        let collapses = (0..count.min(8)).map(|member| Change::Collapse(ty.clone(), member));
        let halves = [0..count / 2, count / 2..count].into_iter().filter(|_| count > 3).map(|half| half.collect());
        let all_but_one =
            (0..count).rev().take(8).map(|dropped| (0..count).filter(|&member| member != dropped).collect());
        collapses.chain(halves.chain(all_but_one).map(|members| Change::Keep(ty.clone(), members))).collect()
    });
}

pub(super) fn simplify_scalars(search: &mut Search) {
    each_type(search, |ty| match *ty {
        Type::Scalar(from) if from != Scalar::Bool => {
            let plainer = [Some(Scalar::U32), Scalar::new(from.class(), 32), Scalar::new(Class::Unsigned, from.bits())];
            plainer.into_iter().flatten().map(|to| Change::Scalar(from, to)).collect()
        }
        _ => Vec::new(),
    });
}
