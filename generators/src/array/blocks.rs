//! Statements with blocks. Their arguments are not chosen ahead: a block's statements pass down what they use.

use super::builder::{Builder, Value};
use super::inputs::{Fill, UNKNOWN_WIDTHS};
use diverge_array::{Block, Construct, Kind, Mode, Operand, Stmt, Var};
use diverge_kernel::{Op, Scalar};

const DEEPEST_NESTING: usize = 4;
const MOST_ITERATIONS: usize = 4;

fn operands(values: &[Value]) -> impl Iterator<Item = Operand> {
    values.iter().map(|value| value.var.into())
}

impl Builder<'_, '_> {
    fn fill_block(&mut self, most: usize) {
        for _ in 0..(1 + self.choices.below(most)).min(self.budget + 1) {
            self.statement();
        }
    }

    /// What a block has computed and not used, the latest first.
    fn leftovers(&mut self, most: usize) -> Vec<Value> {
        let in_flow = self.lanes().is_some();
        let unused = self.scope().values.iter().rev().filter(|value| !(value.is_used || (value.is_busy && in_flow)));
        unused.take(most).copied().collect()
    }

    /// Adds a finished statement, with results of these types and widths.
    fn finish(&mut self, mut stmt: Stmt, results: impl IntoIterator<Item = (Scalar, usize)>) -> Option<()> {
        for (scalar, width) in results {
            let var = self.var(scalar);
            stmt.results.push(self.offer(var, width, false).var);
        }
        self.scope().body.push(stmt);
        Some(())
    }

    /// The mode and width of new control flow, if there can be any here.
    fn flow(&mut self, is_loop: bool) -> Option<(Mode, usize)> {
        let must_record = self.is_frozen() || self.is_inside(|kind| kind.mode() == Some(Mode::Recorded));
        let may_compress = is_loop && !self.is_inside(|kind| kind == Kind::Reverse);
        let modes = [
            (Mode::Recorded, self.has(Construct::Recorded)),
            (Mode::Evaluated, self.has(Construct::Evaluated) && !must_record),
            (Mode::Compressed, self.has(Construct::Compressed) && !must_record && may_compress),
        ];
        let modes: Vec<_> = modes.into_iter().filter(|&(_, is_possible)| is_possible).map(|(mode, _)| mode).collect();
        let (mode, lanes) = (self.choices.pick(&modes)?, self.width());
        (self.scopes.len() <= DEEPEST_NESTING && lanes > 0).then_some((mode, lanes))
    }

    pub(super) fn repeat(&mut self) -> Option<()> {
        let (mode, lanes) = self.flow(true)?;
        let kind = Kind::Loop { mode, bound: MOST_ITERATIONS as u32 };
        let counter_width = if self.choices.chance(25) { 1 } else { lanes };
        let start = self.index(counter_width, Fill::Below(MOST_ITERATIONS), MOST_ITERATIONS);
        let scalar = if self.is_inside(Kind::is_derivative) { self.float()? } else { self.any_scalar() };
        let carried = self.array(scalar, lanes);
        self.open(kind, Some(lanes));
        let counter = self.pass(start).var;
        let carried = self.pass(carried);

        let limit = self.choices.pick(&[3, 2, MOST_ITERATIONS, 1, 3, 0])?;
        let limit = self.number(Scalar::U32, limit as f64);
        let mut goes_on = self.apply(Op::Lt, &[counter.into(), limit], lanes);
        if self.has(Op::And) && self.choices.chance(25) {
            let also = self.operand(Scalar::Bool, lanes);
            goes_on = self.apply(Op::And, &[goes_on, also], lanes);
        }
        let condition = self.end_block(vec![goes_on]);

        self.update(carried.var, |value| value.is_used = false);
        self.fill_block(4);
        let one = self.number(Scalar::U32, 1.0);
        let counted = self.apply(Op::Add, &[counter.into(), one], lanes);
        let mut leftovers = self.leftovers(usize::MAX);
        let params: Vec<Var> = self.scope().imports.iter().map(|&(_, param)| param).collect();
        let mut next = |&param: &Var| match leftovers.iter().position(|value| value.var.scalar == param.scalar) {
            _ if param == counter => counted,
            Some(at) => leftovers.remove(at).var.into(),
            // Handing on another part of the state makes the order of the updates matter.
            None if self.choices.chance(15) => {
                (*params.iter().rfind(|other| other.scalar == param.scalar).unwrap_or(&param)).into()
            }
            None => param.into(),
        };
        let yields = params.iter().map(&mut next).collect();
        let blocks = vec![condition, self.end_block(yields)];
        let (args, params) = self.close();
        let results: Vec<_> = params.iter().map(|param| (param.scalar, lanes)).collect();
        self.finish(Stmt { params, blocks, ..Stmt::new(None, kind, operands(&args).collect()) }, results)
    }

    pub(super) fn conditional(&mut self) -> Option<()> {
        let (mode, lanes) = self.flow(false)?;
        let condition = self.operand(Scalar::Bool, lanes);
        self.branches(Kind::If(mode), vec![condition], 2, lanes)
    }

    pub(super) fn switch(&mut self) -> Option<()> {
        let ((mode, lanes), cases) = (self.flow(false)?, self.choices.pick(&[2, 3, 1, 2])?);
        let index_width = if self.choices.chance(15) { 1 } else { lanes };
        let selectors = vec![self.index(index_width, Fill::Below(cases), cases).var.into(), self.mask(lanes)];
        self.branches(Kind::Switch(mode), selectors, cases, lanes)
    }

    fn branches(&mut self, kind: Kind, selectors: Vec<Operand>, count: usize, lanes: usize) -> Option<()> {
        let scalar = if self.is_inside(Kind::is_derivative) { self.float()? } else { self.any_scalar() };
        let carried = self.array(scalar, lanes);
        self.open(kind, Some(lanes));
        let carried = self.pass(carried);
        let (mut scalars, mut blocks) = (Vec::new(), Vec::<Block>::new());
        for _ in 0..count {
            self.update(carried.var, |value| value.is_used = false);
            if blocks.is_empty() || !self.choices.chance(25) {
                self.fill_block(3);
            }
            let mut leftovers = self.leftovers(3);
            if blocks.is_empty() {
                scalars.extend(leftovers.iter().map(|value| value.var.scalar));
            }
            let mut yielded = |&scalar: &Scalar| match leftovers.iter().position(|value| value.var.scalar == scalar) {
                Some(at) if !self.choices.chance(10) => leftovers.remove(at).var.into(),
                _ => self.operand(scalar, lanes),
            };
            let yields = scalars.iter().map(&mut yielded).collect();
            blocks.push(self.end_block(yields));
        }
        let (args, params) = self.close();
        let stmt = Stmt::new(None, kind, selectors.into_iter().chain(operands(&args)).collect());
        self.finish(Stmt { params, blocks, ..stmt }, scalars.into_iter().map(|scalar| (scalar, lanes)))
    }

    fn float(&mut self) -> Option<Scalar> {
        let floats: Vec<_> = self.scalars.iter().copied().filter(|scalar| scalar.is_float()).collect();
        self.choices.pick(&floats)
    }

    pub(super) fn derivative(&mut self, kind: Kind) -> Option<()> {
        let (scalar, width) = (self.float()?, self.width());
        let input = self.array(scalar, width);
        self.open(kind, None);
        let input = self.pass(input);
        self.update(input.var, |value| value.is_used = false);
        // Most of what is not a float has no bearing on a derivative.
        let all_scalars = self.scalars.clone();
        self.scalars.extend([scalar; 6]);
        self.fill_block(6);
        self.scalars = all_scalars;
        let mut terms = self.leftovers(usize::MAX).into_iter().filter(|value| value.var.scalar.is_float());
        let mut output = terms.next().unwrap_or(input);
        for term in terms {
            if term.var.scalar == output.var.scalar && (term.width == output.width || term.width == 1) {
                let op = if self.has(Op::Mul) && self.choices.chance(50) { Op::Mul } else { Op::Add };
                output = self.define(Kind::Map(op), operands(&[output, term]).collect(), term.var.scalar, output.width);
            }
        }
        let blocks = vec![self.end_block(vec![output.var.into()])];
        let (args, params) = self.close();
        let shapes = if kind == Kind::Forward { &[output][..] } else { &args };
        let stmt = Stmt { params, blocks, ..Stmt::new(None, kind, operands(&args).collect()) };
        self.finish(stmt, shapes.iter().map(|value| (value.var.scalar, value.width)))
    }

    pub(super) fn freeze(&mut self) -> Option<()> {
        let first = self.subject(|_| true)?;
        let kind = Kind::Freeze(self.choices.weighted(&[(2, 2), (1, 3)]));
        self.open(kind, None);
        let first = self.pass(first);
        self.update(first.var, |value| value.is_used = false);
        self.fill_block(6);
        let outputs = Some(self.leftovers(4)).filter(|outputs| !outputs.is_empty()).unwrap_or(vec![first]);
        let blocks = vec![self.end_block(operands(&outputs).collect())];
        let (inputs, params) = self.close();

        let mut stmt = Stmt { params, blocks, ..Stmt::new(None, kind, operands(&inputs).collect()) };
        let mut results: Vec<_> = outputs.iter().map(|output| (output.var.scalar, output.width)).collect();
        for _ in 1..if let Kind::Freeze(calls) = kind { calls } else { 0 } {
            let resize = self.resizing(&inputs);
            for input in &inputs {
                let arg = self.like(*input, &resize);
                stmt.args.push(arg.into());
            }
            results.extend(outputs.iter().map(|output| (output.var.scalar, resize(output.width))));
        }
        self.finish(stmt, results)
    }

    /// Draws the widths of another call. Arrays that had one width still do.
    fn resizing(&mut self, inputs: &[Value]) -> impl Fn(usize) -> usize + use<> {
        let is_resized = |builder: &mut Self, width| {
            width < UNKNOWN_WIDTHS && builder.choices.chance(if width == 1 { 5 } else { 85 })
        };
        let pair =
            |input: &Value| (input.width, if is_resized(self, input.width) { self.any_width() } else { input.width });
        let pairs: Vec<_> = inputs.iter().map(pair).collect();
        move |width| pairs.iter().find(|&&(old, _)| old == width).map_or(width, |&(_, new)| new)
    }

    /// An argument for another call: the same array if it still fits, or a new one of its sort.
    fn like(&mut self, input: Value, resize: &impl Fn(usize) -> usize) -> Var {
        let width = resize(input.width);
        let fill = match input.fill {
            Fill::Index { into, distinct } => Fill::Index { into: resize(into), distinct },
            fill => fill,
        };
        if fill == Fill::Fixed
            || width >= UNKNOWN_WIDTHS
            || ((width, fill) == (input.width, input.fill) && self.choices.chance(30))
        {
            return input.var;
        }
        let fresh = self.input(input.var.scalar, width, fill);
        self.take(fresh).var
    }
}
