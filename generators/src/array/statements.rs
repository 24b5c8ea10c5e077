//! The choice of the next statement, and those that have no blocks.

use super::builder::{Builder, Value};
use super::inputs::{Fill, UNKNOWN_WIDTHS};
use diverge_array::{Construct, Kind, OPERATIONS, Operand, Operation, Strategy, Var, reduces, scatter_reduces};
use diverge_kernel::{Op, Scalar};

/// Where a statement may stand.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Anywhere,
    OutsideFlow,
    /// Outside control flow and derivatives.
    Undifferentiated,
    Top,
}

/// Adds a statement, unless nothing in reach suits it.
type Adder = fn(&mut Builder) -> Option<()>;

/// Each sort of statement with its weight, and the feature that it needs.
const MENU: &[(u32, Option<Construct>, Place, Adder)] = &[
    (30, None, Place::Anywhere, |b| b.operation()),
    (8, Some(Construct::Gather), Place::Anywhere, |b| b.gather()),
    (7, Some(Construct::Scatter), Place::Anywhere, |b| b.scatter(Kind::Scatter)),
    (7, Some(Construct::ScatterReduce), Place::Anywhere, |b| b.scatter_reduce()),
    (7, Some(Construct::ScatterInc), Place::Anywhere, |b| b.scatter(Kind::ScatterInc)),
    (3, Some(Construct::Copy), Place::Anywhere, |b| b.unary(Kind::Copy, |_| true)),
    (2, Some(Construct::Detach), Place::Anywhere, |b| b.unary(Kind::Detach, Scalar::is_float)),
    (6, Some(Construct::Reduce), Place::OutsideFlow, |b| b.reduce()),
    (3, Some(Construct::PrefixSum), Place::OutsideFlow, |b| b.prefix_sum()),
    (3, Some(Construct::Compress), Place::OutsideFlow, |b| b.compress()),
    (2, Some(Construct::Literal), Place::OutsideFlow, |b| b.literal()),
    (4, Some(Construct::Eval), Place::OutsideFlow, |b| b.evaluate()),
    (3, Some(Construct::MakeOpaque), Place::OutsideFlow, |b| b.directive(Kind::MakeOpaque)),
    (4, Some(Construct::Drop), Place::OutsideFlow, |b| b.drop_handle()),
    (2, None, Place::Top, |b| b.directive(Kind::Observe)),
    (8, Some(Construct::Loop), Place::Anywhere, |b| b.repeat()),
    (7, Some(Construct::If), Place::Anywhere, |b| b.conditional()),
    (7, Some(Construct::Switch), Place::Anywhere, |b| b.switch()),
    (24, Some(Construct::Freeze), Place::Top, |b| b.freeze()),
    (12, Some(Construct::Forward), Place::Undifferentiated, |b| b.derivative(Kind::Forward)),
    (12, Some(Construct::Reverse), Place::Undifferentiated, |b| b.derivative(Kind::Reverse)),
];

const FOLDS: [Op; 7] = [Op::Add, Op::Add, Op::Min, Op::Max, Op::And, Op::Or, Op::Mul];

impl Builder<'_, '_> {
    pub(super) fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let is_here = |place| match place {
            Place::Anywhere => true,
            Place::OutsideFlow => self.lanes().is_none(),
            Place::Undifferentiated => self.lanes().is_none() && !self.is_inside(Kind::is_derivative),
            Place::Top => self.scopes.len() == 1,
        };
        let offered =
            MENU.iter().filter(|&&(_, needs, place, _)| needs.is_none_or(|needs| self.has(needs)) && is_here(place));
        let offered: Vec<(u32, Adder)> = offered.map(|&(weight, .., add)| (weight, add)).collect();
        if self.choices.weighted(&offered)(self).is_none() {
            self.operation();
        }
    }

    fn operation(&mut self) -> Option<()> {
        let subject = self.subject(|_| true)?;
        let (scalar, width) = (subject.var.scalar, subject.width);
        let results = |operation: &Operation| {
            self.scalars.iter().copied().filter(|&result| operation.gives(scalar, result)).collect::<Vec<_>>()
        };
        let is_offered = |operation: &&Operation| {
            self.has(operation.op) && operation.operands(scalar).is_some() && !results(operation).is_empty()
        };
        let offered: Vec<_> =
            OPERATIONS.iter().filter(is_offered).map(|operation| (*operation, results(operation))).collect();
        let (operation, results) = self.choices.pick(&offered)?;
        let scalars = operation.operands(scalar)?;
        let first = usize::from(operation.op == Op::Select);
        let place = if matches!(operation.op, Op::Div | Op::Rem) {
            0
        } else {
            first + self.choices.below(scalars.len() - first)
        };
        let mut args = Vec::new();
        for (position, &scalar) in scalars.iter().enumerate() {
            let operand = if position == place { subject.var.into() } else { self.operand(scalar, width) };
            args.push(self.guarded(operation.op, position, operand, width));
        }
        let result = self.choices.pick(&results)?;
        self.define(Kind::Map(operation.op), args, result, width);
        Some(())
    }

    /// Mostly brings an operand into the range where its operation is defined.
    fn guarded(&mut self, op: Op, position: usize, operand: Operand, width: usize) -> Operand {
        let scalar = operand.scalar();
        let (low, high) = match (op, position) {
            (Op::Div | Op::Rem, 1) if self.lanes().is_some() || self.choices.chance(50) => {
                return Operand::number(scalar, self.choices.pick(&[2.0, 1.0, 3.0, 4.0, 7.0, 10.0]).unwrap_or(1.0));
            }
            (Op::Div | Op::Rem, 1) => (Some(1.0), None),
            (Op::Shl | Op::Shr, 1) => (scalar.is_signed().then_some(0.0), Some(f64::from(scalar.bits() - 1))),
            (Op::Sqrt | Op::InverseSqrt | Op::Log | Op::Log2, _) | (Op::Pow, 0) => (Some(0.3), None),
            (Op::Asin | Op::Acos | Op::Tan, _) => (Some(-0.9), Some(0.9)),
            _ => return operand,
        };
        let mut guarded = operand;
        for (op, limit) in [(Op::Max, low), (Op::Min, high)] {
            if let Some(limit) = limit.filter(|_| width != 0 && !self.choices.chance(20)) {
                let limit = self.number(scalar, limit);
                guarded = self.apply(op, &[guarded, limit], if operand.var().is_some() { width } else { 1 });
            }
        }
        guarded
    }

    fn unary(&mut self, kind: Kind, takes: fn(Scalar) -> bool) -> Option<()> {
        let Value { var, width, .. } = self.subject(takes)?;
        self.define(kind, vec![var.into()], var.scalar, width);
        Some(())
    }

    fn literal(&mut self) -> Option<()> {
        let (scalar, width) = (self.any_scalar(), self.width());
        let value = Operand::Const(scalar, self.notable_bits(scalar));
        self.define(Kind::Full(width as u32), vec![value], scalar, width);
        Some(())
    }

    fn reduce(&mut self) -> Option<()> {
        let op = self.choices.pick(&FOLDS)?;
        let var = self.subject(|scalar| reduces(op, scalar))?.var;
        self.define(Kind::Reduce(op), vec![var.into()], var.scalar, 1);
        Some(())
    }

    fn prefix_sum(&mut self) -> Option<()> {
        let inclusive = self.choices.chance(50);
        self.unary(Kind::PrefixSum { inclusive }, |scalar| scalar != Scalar::Bool)
    }

    fn compress(&mut self) -> Option<()> {
        let mask = self.subject(|scalar| scalar == Scalar::Bool)?;
        let width = UNKNOWN_WIDTHS + mask.var.id as usize;
        let positions = self.define(Kind::Compress, vec![mask.var.into()], Scalar::U32, width);
        self.update(positions.var, |value| value.fill = Fill::Index { into: mask.width, distinct: true });
        Some(())
    }

    /// Positions below `bound`: an input, or some array brought into range.
    pub(super) fn index(&mut self, width: usize, fill: Fill, bound: usize) -> Value {
        let is_computable = !matches!(fill, Fill::Index { distinct: true, .. }) && (1..UNKNOWN_WIDTHS).contains(&bound);
        let computed = self.find(|value| value.var.scalar == Scalar::U32 && value.width == width && width != 0);
        match computed.filter(|_| is_computable && self.choices.chance(40)) {
            Some(value) => {
                // Another call of a frozen function may have narrower arrays.
                let last = if self.is_frozen() { bound.min(2) } else { bound } - 1;
                let args = vec![self.take(value).var.into(), self.number(Scalar::U32, last as f64)];
                let index = self.define(Kind::Map(Op::Min), args, Scalar::U32, width);
                self.take(index)
            }
            None => {
                let index = self.input(Scalar::U32, width, fill);
                self.take(index)
            }
        }
    }

    pub(super) fn mask(&mut self, width: usize) -> Operand {
        if self.has(Construct::Mask) && self.choices.chance(60) {
            self.operand(Scalar::Bool, width)
        } else {
            Operand::UNMASKED
        }
    }

    /// The index and mask of an access to `memory`, and their width.
    fn address(&mut self, memory: Value, distinct: bool) -> (Operand, Operand, usize) {
        let into = memory.width;
        let known = self.find(|value| value.fill == Fill::Index { into, distinct: true }).map(|index| self.take(index));
        let index = known.unwrap_or_else(|| {
            let width = self.width();
            let width = if self.lanes().is_none() && (into == 0 || (distinct && width > into)) { into } else { width };
            self.index(width, Fill::Index { into, distinct }, into)
        });
        (index.var.into(), self.mask(index.width), index.width)
    }

    fn gather(&mut self) -> Option<()> {
        let source = self.outside_flow(|builder| builder.subject(|_| true))?;
        let (index, mask, width) = self.address(source, false);
        self.define(Kind::Gather, vec![source.var.into(), index, mask], source.var.scalar, width);
        Some(())
    }

    fn scatter_reduce(&mut self) -> Option<()> {
        let strategies = [Strategy::Auto, Strategy::Direct, Strategy::Local, Strategy::Expand];
        let strategy =
            if self.has(Construct::ScatterStrategy) { self.choices.pick(&strategies)? } else { Strategy::Auto };
        let op = self.choices.pick(&FOLDS[..FOLDS.len() - 1])?;
        self.scatter(Kind::ScatterReduce(op, strategy))
    }

    fn scatter(&mut self, kind: Kind) -> Option<()> {
        let in_flow = self.lanes().is_some();
        let target = self.outside_flow(|builder| builder.target(kind, in_flow))?;
        self.update(target.var, |value| value.is_busy = in_flow);
        let (index, mask, width) = self.address(target, kind == Kind::Scatter);
        if kind == Kind::ScatterInc {
            let found = self.define(kind, vec![target.var.into(), index, mask], Scalar::U32, width);
            // What lanes find depends on their order, so it is seldom of use to anything but the comparison.
            self.update(found.var, |value| value.is_busy = true);
        } else {
            let value = self.operand(target.var.scalar, width);
            self.act(kind, vec![target.var.into(), value, index, mask]);
        }
        self.update(target.var, |value| (value.is_used, value.fill) = (false, Fill::Any));
        Some(())
    }

    /// An array of this block to scatter to. Control flow gets one that it has not read.
    fn target(&mut self, kind: Kind, in_flow: bool) -> Option<Value> {
        let array = self.subject(|scalar| match kind {
            Kind::ScatterInc => scalar == Scalar::U32,
            Kind::ScatterReduce(op, _) => scatter_reduces(op, scalar),
            _ => true,
        })?;
        let is_local = self.scope().values.iter().any(|value| value.var == array.var);
        let is_fresh =
            self.scope().body.last().is_some_and(|last| last.kind.is_constructor() && last.results == [array.var]);
        if array.is_own_handle
            && is_local
            && (is_fresh || !in_flow)
            && !(self.has(Construct::Copy) && self.choices.chance(40))
        {
            return Some(array);
        }
        // The original must be seen to keep its values.
        self.update(array.var, |value| value.is_used = false);
        Some(self.define(Kind::Copy, vec![array.var.into()], array.var.scalar, array.width))
    }

    /// A handle that the innermost block can name without passing anything down.
    fn local_handle(&mut self) -> Option<Var> {
        let local: Vec<_> = self.scope().values.iter().map(|value| value.var).collect();
        self.find(|value| local.contains(&value.var)).map(|value| value.var)
    }

    fn directive(&mut self, kind: Kind) -> Option<()> {
        let var = self.local_handle()?;
        self.act(kind, vec![var.into()]);
        Some(())
    }

    fn evaluate(&mut self) -> Option<()> {
        let (kind, count) = (self.choices.weighted(&[(2, Kind::Eval), (1, Kind::Schedule)]), 1 + self.choices.below(3));
        let mut args = (0..count).map(|_| self.local_handle().map(Operand::from)).collect::<Option<Vec<_>>>()?;
        args.dedup();
        self.act(kind, args);
        Some(())
    }

    fn drop_handle(&mut self) -> Option<()> {
        let droppable: Vec<_> =
            self.scope().values.iter().filter(|value| value.is_used && value.is_own_handle).copied().collect();
        let var = self.choices.pick(&droppable)?.var;
        self.scope().values.retain(|value| value.var != var);
        self.act(Kind::Drop, vec![var.into()]);
        Some(())
    }
}
