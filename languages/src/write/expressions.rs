//! Values and places.

use super::{Text, Writer};
use crate::operations;
use diverge_kernel::{Construct, Expr, Kind, Op, Type};

const COMPONENTS: [char; 4] = ['x', 'y', 'z', 'w'];

impl Writer<'_> {
    pub fn literal(&mut self, ty: &Type, leaves: &[u64]) -> Text {
        if let Type::Scalar(scalar) = *ty {
            return self.dialect.scalar(self, scalar, leaves[0]);
        }
        if self.spells(Construct::NullConstants)
            && leaves.iter().all(|&bits| bits == 0)
            && let Some(zero) = self.dialect.zero(self, ty)
        {
            return zero;
        }
        let is_splat =
            matches!(ty, Type::Vector(..)) && self.dialect.splats() && leaves.iter().all(|&bits| bits == leaves[0]);
        let members = (0..).zip(ty.members()).take(if is_splat { 1 } else { usize::MAX });
        let parts = members.map(|(index, member)| self.literal(&member, &leaves[ty.member_range(index)])).collect();
        self.dialect.construct(self, ty, parts)
    }

    pub fn values(&mut self, exprs: &[Expr]) -> Vec<Text> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    pub fn value(&mut self, expr: &Expr) -> Text {
        match expr.root().kind {
            Kind::Global(_) => self.dialect.load(self, expr),
            _ => self.place(expr),
        }
    }

    /// An expression as it stands, without what a language may need in order to read a global.
    pub fn place(&mut self, expr: &Expr) -> Text {
        let dialect = self.dialect;
        match &expr.kind {
            Kind::Literal(leaves) => self.literal(&expr.ty, leaves),
            Kind::Undefined => self.refuse("undefined values"),
            Kind::Spec(spec) => Text::atom(format!("s{}", spec.0)),
            Kind::Builtin(builtin) => dialect.builtin(self, *builtin),
            Kind::Local(local) => {
                let name = Text::atom(self.name(*local));
                dialect.local(&self.function.locals[local.0], name)
            }
            Kind::Global(global) => Text::atom(self.global_name(*global)),
            Kind::Length(global) => dialect.length(self, *global),
            Kind::Member(member) => {
                let (whole, base) = (&expr.args[0], self.place(&expr.args[0]));
                match whole.ty {
                    Type::Struct(_) => base.then(format_args!(".m{member}")),
                    Type::Vector(..) if dialect.has_vectors() => {
                        base.then(format_args!(".{}", COMPONENTS[*member as usize]))
                    }
                    _ => dialect.element(self, expr, base, Text::atom(member.to_string())),
                }
            }
            Kind::Index => {
                let (base, index) = (self.place(&expr.args[0]), self.value(&expr.args[1]));
                dialect.element(self, expr, base, index)
            }
            Kind::Construct => {
                let parts = self.values(&expr.args);
                dialect.construct(self, &expr.ty, parts)
            }
            Kind::Insert(_) => unreachable!("inserts have become stores"),
            Kind::Swizzle(picks) => {
                let letters: String = picks.iter().map(|&pick| COMPONENTS[usize::from(pick)]).collect();
                self.value(&expr.args[0]).then(format_args!(".{letters}"))
            }
            Kind::Op(op) => {
                let args = self.values(&expr.args);
                match operations::name(self.language, *op, op.class(&expr.args)) {
                    Some(name) => dialect.operation(self, *op, name, expr, args),
                    None => self.refuse(op.name()),
                }
            }
            Kind::Subgroup(op) => {
                let args = self.values(&expr.args);
                dialect.subgroup(self, *op, expr, args)
            }
        }
    }

    /// The opposite of a condition.
    pub(super) fn negated(&mut self, condition: &Expr) -> Text {
        // No defined program has a NaN.
        let pairs =
            [(Op::Eq, Op::Ne), (Op::Lt, Op::Ge), (Op::Gt, Op::Le)].into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        match pairs.into_iter().find(|(op, _)| condition.kind == Kind::Op(*op)) {
            Some((_, opposite)) => self.value(&Expr { kind: Kind::Op(opposite), ..condition.clone() }),
            None if condition.kind == Kind::Op(Op::Not) => self.value(&condition.args[0]),
            None => self.value(condition).after("!"),
        }
    }
}
