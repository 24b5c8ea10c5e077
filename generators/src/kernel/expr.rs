//! Random expressions and places.

use super::builder::{Builder, Source};
use super::choices::when;
use diverge_kernel::*;

/// Whether a value of type `whole` is, or has somewhere inside it, one of type `part`.
pub(super) fn holds(whole: &Type, part: &Type) -> bool {
    whole.any(&mut |ty| {
        ty == part
            || match (ty, part) {
                (&Type::Matrix { scalar, rows, .. }, &Type::Vector(wanted, length)) => {
                    (scalar, rows) == (wanted, length)
                }
                (_, &Type::Scalar(wanted)) => ty.scalar() == Some(wanted),
                _ => false,
            }
    })
}

#[derive(Clone, Copy)]
enum Form {
    Leaf,
    Operation,
    Construct,
    Insert,
    Swizzle,
    Extract,
}

impl Builder<'_, '_> {
    pub fn any_expr(&mut self, ty: &Type) -> Expr {
        let depth = self.choices.between(1, 3);
        self.expr(ty, depth)
    }

    pub fn uniform_expr(&mut self, ty: &Type) -> Expr {
        self.only_uniform = true;
        let expr = self.expr(ty, 1);
        self.only_uniform = false;
        expr
    }

    pub fn expr(&mut self, ty: &Type, depth: u32) -> Expr {
        let Some(inner) = depth.checked_sub(1) else { return self.leaf(ty) };
        let (is_composite, is_vector) = (!matches!(ty, Type::Scalar(_)), matches!(ty, Type::Vector(..)));
        let forms = [
            (3, Form::Leaf),
            (when(!ty.is_aggregate(), 16), Form::Operation),
            (when(is_composite && self.has(Construct::Composite), 3), Form::Construct),
            (when(ty.member_count() > 0 && self.has(Construct::Insert), 2), Form::Insert),
            (when(is_vector && self.has(Construct::Swizzle), 3), Form::Swizzle),
            (1, Form::Extract),
        ];
        let made = match self.choices.weighted(&forms) {
            Form::Leaf => None,
            Form::Operation => (0..4).find_map(|_| self.operation(ty, inner)),
            Form::Construct => Some(self.construct(ty, inner)),
            Form::Insert => {
                let member = self.choices.below(ty.member_count() as usize) as u32;
                ty.member(member)
                    .map(|part| Expr::new(Kind::Insert(member), vec![self.expr(ty, inner), self.operand(&part, inner)]))
            }
            Form::Swizzle => self.swizzle(ty, inner),
            Form::Extract => {
                let whole = Some(self.any_type()).filter(|whole| whole != ty && holds(whole, ty));
                whole.map(|whole| {
                    let value = self.expr(&whole, inner);
                    self.descend(value, ty, false)
                })
            }
        };
        made.unwrap_or_else(|| self.leaf(ty))
    }

    /// A later operand, which is shallow more often than not so that expressions stay small.
    fn operand(&mut self, ty: &Type, depth: u32) -> Expr {
        match self.choices.below(5) {
            0 => self.literal(ty),
            1 => self.expr(ty, depth),
            _ => self.leaf(ty),
        }
    }

    pub fn leaf(&mut self, ty: &Type) -> Expr {
        if let Some(read) = self.read(ty) {
            return read;
        }
        let has_inputs = !self.only_uniform && self.choices.chance(85);
        match *ty {
            Type::Scalar(Scalar::Bool) if has_inputs => self.comparison(),
            Type::Scalar(scalar) if has_inputs && self.allows(Op::Convert, Scalar::U32) => {
                let mut word = self.read(&Type::U32).unwrap_or_else(|| self.lane.clone());
                if scalar.is_float() {
                    word = Expr::op(Op::And, [word, Expr::u32(7)]);
                }
                word.cast(Op::Convert, ty.clone())
            }
            Type::Vector(..) if has_inputs && self.has(Construct::Composite) => self.construct(ty, 0),
            _ => self.literal(ty),
        }
    }

    /// A test that divides the invocations, whatever the features.
    fn comparison(&mut self) -> Expr {
        let word = self.read(&Type::U32).unwrap_or_else(|| self.lane.clone());
        Expr::op(Op::Lt, [word, Expr::u32(self.choices.between(2, 12))])
    }

    pub fn condition(&mut self) -> Expr {
        match self.choices.below(12) {
            0 => self.comparison(),
            1 => self.literal(&Type::BOOL),
            _ => self.expr(&Type::BOOL, 2),
        }
    }

    /// Picks a source that passes `test`, if possible one whose value would otherwise be lost.
    pub fn source_where(&mut self, test: impl Fn(&Source) -> bool) -> Option<usize> {
        let fitting: Vec<usize> = (0..self.sources.len()).filter(|&index| test(&self.sources[index])).collect();
        let unread = fitting.iter().rev().copied().find(|&index| self.sources[index].is_unread);
        unread.filter(|_| self.choices.chance(60)).or_else(|| self.choices.pick(&fitting))
    }

    fn read(&mut self, ty: &Type) -> Option<Expr> {
        let only_uniform = self.only_uniform;
        let index = self.source_where(|source| (source.is_uniform || !only_uniform) && holds(&source.expr.ty, ty))?;
        let source = &mut self.sources[index];
        // Reading one member leaves the others to be observed.
        source.is_unread &= source.expr.ty != *ty;
        let (expr, is_place) = (source.expr.clone(), source.is_place);
        Some(self.descend(expr, ty, is_place))
    }

    /// Takes members of `whole` until one has the type `ty`.
    pub fn descend(&mut self, mut whole: Expr, ty: &Type, is_place: bool) -> Expr {
        while whole.ty != *ty {
            whole = match &whole.ty {
                Type::Struct(fields) => {
                    let fitting: Vec<u32> = (0..)
                        .zip(fields.iter())
                        .filter(|(_, field)| holds(field, ty))
                        .map(|(index, _)| index)
                        .collect();
                    whole.member(self.choices.pick(&fitting).unwrap_or(0))
                }
                _ => self.element(whole, is_place),
            };
        }
        whole
    }

    /// Any one member of `whole`.
    pub fn element(&mut self, whole: Expr, is_place: bool) -> Expr {
        let count = whole.ty.member_count();
        let percent = match whole.ty {
            Type::Vector(..) => 12,
            Type::Struct(_) => 0,
            _ => when(is_place, 50),
        };
        if self.has(Construct::DynamicIndex) && self.choices.chance(percent) {
            return whole.index(self.small(count));
        }
        whole.member(self.choices.below(count as usize) as u32)
    }

    /// A 32-bit integer that is usually below `bound`.
    pub fn small(&mut self, bound: u32) -> Expr {
        let only_uniform = self.only_uniform;
        let counter = self.source_where(|source| source.is_counter && (source.is_uniform || !only_uniform));
        if let Some(counter) = counter.filter(|_| self.choices.chance(50)) {
            return self.sources[counter].expr.clone();
        }
        let ty = Type::from(self.word());
        // Arrays are left out, or an index could need an index without end.
        let is_plain = |source: &Source| source.expr.ty == ty && (source.is_uniform || !only_uniform);
        let word = match self.source_where(is_plain) {
            Some(index) if self.choices.chance(70) => self.sources[index].expr.clone(),
            _ if only_uniform => return Expr::u32(self.choices.below(bound as usize) as u32),
            _ => self.program.global(self.input).index(self.lane.clone()).member(0),
        };
        let limit = |number: u32| Expr::number(&word.ty, number.into());
        match self.choices.below(3) {
            0 if word.ty == Type::U32 && self.allows(Op::Rem, Scalar::U32) => {
                Expr::op(Op::Rem, [word.clone(), limit(bound)])
            }
            1 if word.ty == Type::U32 && self.allows(Op::Min, Scalar::U32) => {
                Expr::op(Op::Min, [word.clone(), limit(bound - 1)])
            }
            _ => Expr::op(Op::And, [word.clone(), limit(bound - 1)]),
        }
    }

    fn construct(&mut self, ty: &Type, depth: u32) -> Expr {
        let args = match *ty {
            Type::Vector(scalar, components) if components > 2 && self.choices.chance(30) => {
                let first = self.choices.between(1, components - 1);
                [first, components - first].map(|length| self.operand(&Type::numeric(scalar, length), depth)).into()
            }
            _ => ty.members().map(|member| self.operand(&member, depth)).collect(),
        };
        Expr { ty: ty.clone(), kind: Kind::Construct, args }
    }

    fn swizzle(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        let (scalar, components) = ty.as_numeric()?;
        let mut args = vec![self.expr(ty, depth)];
        if self.choices.chance(40) {
            let other = Type::Vector(scalar, self.components());
            args.insert(self.choices.below(2), self.operand(&other, depth));
        }
        let available = args.iter().map(|arg| arg.ty.member_count() as usize).sum();
        Expr::try_new(Kind::Swizzle((0..components).map(|_| self.choices.below(available) as u8).collect()), args)
    }

    /// An operation that gives `ty`, unless the one that was drawn cannot.
    fn operation(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        let result = ty.scalar()?;
        let is_test = result == Scalar::Bool && self.choices.chance(70);
        let scalar = if is_test || self.choices.chance(12) { self.scalar_where(|_| true)? } else { result };
        let fits = |op: &Op| match op.shape() {
            Shape::Test(_) => result == Scalar::Bool,
            Shape::Convert | Shape::Bitcast => scalar != result && result != Scalar::Bool,
            Shape::Scale | Shape::Product | Shape::Outer | Shape::Transpose => scalar == result,
            _ => scalar == result && ty.as_numeric().is_some(),
        };
        let fitting: Vec<Op> = self.ops[scalar.class() as usize]
            .iter()
            .copied()
            .filter(|op| fits(op) && self.allows(*op, scalar))
            .collect();
        let op = self.choices.pick(&fitting)?;
        let types = self.operand_types(op, scalar, ty)?;
        if !types.iter().all(|ty| self.features.contains(Features::of_type(ty))) {
            return None;
        }
        let main = if op == Op::Select { 1 } else { self.choices.below(types.len().min(2)) };
        let operand = |(index, ty): (usize, &Type)| match op.shape() {
            Shape::Shift if index == 1 && self.choices.chance(50) => {
                Expr::number(ty, self.choices.below(scalar.bits() as usize) as f64)
            }
            Shape::BitField(values) if index >= values && self.choices.chance(60) => {
                Expr::u32(self.choices.between(0, 16))
            }
            Shape::Select if index == 0 => self.expr(ty, 1),
            _ if index == main => self.expr(ty, depth),
            _ => self.operand(ty, depth),
        };
        let expr = Expr { ty: ty.clone(), kind: Kind::Op(op), args: types.iter().enumerate().map(operand).collect() };
        expr.is_well_typed().then_some(expr)
    }

    /// The operands that `op` needs, on `scalar`, to give `result`.
    fn operand_types(&mut self, op: Op, scalar: Scalar, result: &Type) -> Option<Vec<Type>> {
        let any_length = self.components();
        let matrix = |columns, rows| Type::Matrix { scalar, columns, rows };
        if let &Type::Matrix { columns, rows, .. } = result {
            return match op.shape() {
                Shape::Scale => Some(vec![result.clone(), scalar.into()]),
                Shape::Product => Some(vec![matrix(any_length, rows), matrix(columns, any_length)]),
                Shape::Outer => Some(vec![Type::Vector(scalar, rows), Type::Vector(scalar, columns)]),
                Shape::Transpose => Some(vec![matrix(rows, columns)]),
                _ => None,
            };
        }
        let (to, components) = result.as_numeric()?;
        let (like, vector) = (|scalar| Type::numeric(scalar, components), Type::Vector(scalar, any_length));
        Some(match op.shape() {
            Shape::Same(count) | Shape::Test(count) => vec![like(scalar); count],
            Shape::Shift => vec![like(scalar), like(Scalar::U32)],
            Shape::BitField(count) => [vec![like(scalar); count], vec![Type::U32; 2]].concat(),
            Shape::Select => vec![like(Scalar::Bool), like(scalar), like(scalar)],
            Shape::Convert => vec![like(scalar)],
            Shape::Bitcast => {
                // Few integers are the bits of a float that arithmetic can do much with.
                let (bits, is_rare) = (to.bits() * components, to.is_float() && !self.choices.chance(20));
                let length = Some(bits / scalar.bits())
                    .filter(|&length| !is_rare && length * scalar.bits() == bits && length <= 4)?;
                vec![Type::numeric(scalar, length)]
            }
            Shape::Fold(count) | Shape::Measure(count) if components == 1 => vec![vector; count],
            Shape::Cross if components == 3 => vec![like(scalar); 2],
            Shape::Scale if components > 1 => vec![like(scalar), scalar.into()],
            Shape::Product if components > 1 && self.choices.chance(50) => vec![matrix(any_length, components), vector],
            Shape::Product if components > 1 => vec![vector, matrix(components, any_length)],
            _ => return None,
        })
    }
}
