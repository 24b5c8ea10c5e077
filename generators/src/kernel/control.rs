//! Random structured control flow.

use super::builder::{Builder, Context, Maker, Source};
use super::choices::when;
use diverge_kernel::*;

const DEEPEST: u32 = 4;
/// No loop is nested where the loops around it may already repeat this often.
const MOST_TRIPS: u32 = 12;

#[derive(Clone, Copy, PartialEq)]
enum LoopForm {
    For,
    While,
    DoWhile,
    /// Ends in a `break`, as front ends spell an inlined function or a `do ... while (false)`.
    Once,
}

impl Builder<'_, '_> {
    /// Adds up to `count` statements, as far as the function's budget goes.
    pub fn stmts(&mut self, count: u32) {
        for _ in 0..count {
            let Some(left) = self.budget.checked_sub(1) else { return };
            self.budget = left;
            let branches = self.has(Construct::Branch) && self.context.depth < DEEPEST;
            let loops =
                branches && !self.context.is_latch && self.has(Construct::Loop) && self.context.trips < MOST_TRIPS;
            let makers: [(u32, Maker<Self>); 6] = [
                (20, Self::straight_stmt),
                (when(branches, 4), Self::conditional),
                (when(branches && self.has(Construct::Switch), 3), Self::switch),
                (when(loops, 4), Self::counted_loop),
                (when(loops && self.has(Construct::EndlessLoop), 2), Self::endless_loop),
                (when(branches && (self.context.can_break || self.context.can_continue), 4), Self::conditional_jump),
            ];
            self.choices.weighted(&makers)(self);
        }
    }

    fn nested(&self, is_uniform: bool) -> Context {
        Context { depth: self.context.depth + 1, is_uniform: self.context.is_uniform && is_uniform, ..self.context }
    }

    /// A few statements, which with the given chance end by jumping out.
    fn block(&mut self, context: Context, most: u32, jump_percent: u32) -> Vec<Stmt> {
        self.scope(context, |builder| {
            let count = builder.choices.between(most.min(1), most);
            builder.stmts(count);
            builder.choices.chance(jump_percent).then(|| builder.jump()).flatten()
        })
    }

    fn jump(&mut self) -> Option<Stmt> {
        let Context { can_break, can_continue, can_return, .. } = self.context;
        let (continues, returns) =
            (can_continue && self.has(Construct::Continue), can_return && self.has(Construct::EarlyReturn));
        match self.choices.weighted(&[
            (1, 0),
            (when(can_break, 12), 1),
            (when(continues, 12), 2),
            (when(returns, 6), 3),
        ]) {
            0 => None,
            1 => Some(Stmt::Break),
            2 => Some(Stmt::Continue),
            _ => Some(self.return_stmt()),
        }
    }

    pub fn return_stmt(&mut self) -> Stmt {
        Stmt::Return(self.function.result.clone().map(|ty| self.any_expr(&ty)))
    }

    fn conditional(&mut self) {
        let is_uniform = self.context.is_uniform && self.choices.chance(30);
        let condition = if is_uniform { self.uniform_expr(&Type::BOOL) } else { self.condition() };
        let context = self.nested(is_uniform);
        let then = self.block(context, 3, 20);
        let otherwise = if self.choices.chance(50) { self.block(context, 2, 10) } else { Vec::new() };
        self.push(Stmt::If { condition, then, otherwise });
    }

    fn conditional_jump(&mut self) {
        let condition = self.condition();
        let jump = self.block(self.nested(false), 0, 100);
        let (then, otherwise) = if self.choices.chance(20) { (Vec::new(), jump) } else { (jump, Vec::new()) };
        self.push(Stmt::If { condition, then, otherwise });
    }

    /// A selector that often takes the values from 0 to 7, and distinct labels for it.
    pub fn selector(&mut self) -> (Expr, Vec<u64>) {
        let ty = Type::from(self.word());
        let selector = match self.choices.below(8) {
            0 => Expr::number(&ty, self.choices.below(4) as f64),
            1 | 2 => self.expr(&ty, 1),
            _ => self.small(8),
        };
        let mut labels: Vec<u64> = vec![0, 1, 2, 3, 4, 5, 6, 7, 0x8000_0000, 0xffff_ffff];
        self.choices.bulk().shuffle(&mut labels);
        (selector, labels)
    }

    fn switch(&mut self) {
        let (selector, mut labels) = self.selector();
        let count = self.choices.between(1, 4);
        let (default, context) = (self.choices.between(0, count), Context { can_break: true, ..self.nested(false) });
        let case = |index: u32| {
            let is_default = index == default;
            let label_count = self.choices.weighted(&[(4, usize::from(!is_default)), (1, 1), (1, 2)]);
            let (most, falls_through) = (
                self.choices.between(0, 2),
                index + 1 < count && self.has(Construct::FallThrough) && self.choices.chance(40),
            );
            Case {
                labels: labels.split_off(labels.len() - label_count),
                is_default,
                body: self.block(context, most, 25),
                falls_through,
            }
        };
        let cases = (0..count).map(case).collect();
        self.push(Stmt::Switch { selector, cases });
    }

    fn counted_loop(&mut self) {
        let forms = [
            (6, LoopForm::For),
            (2, LoopForm::While),
            (when(self.has(Construct::BreakIf), 4), LoopForm::DoWhile),
            (1, LoopForm::Once),
        ];
        let (form, trips) = (self.choices.weighted(&forms), self.choices.between(1, 4));
        let is_uniform = self.context.is_uniform && self.choices.chance(40);
        let context = Context {
            can_break: !is_uniform,
            can_continue: !is_uniform && form != LoopForm::Once,
            trips: self.context.trips * if form == LoopForm::Once { 1 } else { trips + 1 },
            ..self.nested(is_uniform)
        };
        if form == LoopForm::Once {
            let mut body = self.block(context, 4, 0);
            body.push(Stmt::Break);
            return self.push(Stmt::Loop { body, continuing: Vec::new(), break_if: None });
        }
        let (counter, step, is_done) = self.counter(trips, is_uniform);
        self.sources.push(Source { is_counter: true, is_uniform, ..Source::value(counter) });
        let mut body = self.block(context, 4, when(!is_uniform, 5));
        let latch = Context {
            can_break: false,
            can_continue: false,
            can_return: false,
            is_uniform: false,
            is_latch: true,
            ..context
        };
        let mut continuing = if self.choices.chance(15) { self.block(latch, 1, 0) } else { Vec::new() };
        self.sources.pop();
        if form == LoopForm::While {
            body.insert(0, step)
        } else {
            continuing.push(step)
        }
        let break_if = (form == LoopForm::DoWhile).then(|| is_done.clone());
        if break_if.is_none() {
            // Front ends spell the test either way round.
            let (condition, then, otherwise) = match Expr::try_new(Kind::Op(opposite(&is_done)), is_done.args.clone()) {
                Some(goes_on) if self.choices.chance(60) => (goes_on, Vec::new(), vec![Stmt::Break]),
                _ => (is_done, vec![Stmt::Break], Vec::new()),
            };
            body.insert(0, Stmt::If { condition, then, otherwise });
        }
        self.push(Stmt::Loop { body, continuing, break_if });
    }

    /// Starts a counter for at most `trips` iterations. Returns it, its step, and the test that it is done.
    fn counter(&mut self, trips: u32, is_uniform: bool) -> (Expr, Stmt, Expr) {
        let bound = if is_uniform || self.choices.chance(55) {
            Expr::number(&self.word().into(), trips.into())
        } else {
            let word = self.word().into();
            let varying = Expr::op(Op::And, [self.leaf(&word), Expr::number(&word, trips.min(3).into())]);
            self.bind(varying)
        };
        let (counter, zero, one) =
            (self.variable(bound.ty.clone(), None), Expr::number(&bound.ty, 0.0), Expr::number(&bound.ty, 1.0));
        let counts_down = bound.ty != Type::U32 && self.allows(Op::Sub, Scalar::I32) && self.choices.chance(40);
        let (first, op, test, last) =
            if counts_down { (bound, Op::Sub, Op::Le, zero) } else { (zero, Op::Add, Op::Ge, bound) };
        self.push(Stmt::Store { target: counter.clone(), value: first });
        let step = Stmt::Store { target: counter.clone(), value: Expr::op(op, [counter.clone(), one]) };
        (counter.clone(), step, Expr::op(test, [counter, last]))
    }

    /// A loop with no exit, behind a test that no invocation passes.
    fn endless_loop(&mut self) {
        let condition = Expr::op(Op::Ge, [self.lane.clone(), Expr::u32(self.invocations())]);
        let context = Context { can_break: false, can_continue: true, can_return: false, ..self.nested(false) };
        let most = self.choices.between(0, 2);
        let repeated = Stmt::Loop { body: self.block(context, most, 10), continuing: Vec::new(), break_if: None };
        self.push(Stmt::If { condition, then: vec![repeated], otherwise: Vec::new() });
    }
}

fn opposite(test: &Expr) -> Op {
    if test.kind == Kind::Op(Op::Ge) { Op::Lt } else { Op::Gt }
}
