//! Random statements that do not branch.

use super::builder::{Builder, Maker, Source};
use super::choices::when;
use diverge_kernel::*;

/// No call is made that would run more statements than this, loops counted.
const MOST_CALL_COST: u32 = 300;

impl Builder<'_, '_> {
    pub fn straight_stmt(&mut self) {
        let is_uniform = self.context.is_uniform;
        let makers: [(u32, Maker<Self>); 7] = [
            (6, Self::computation),
            (8, Self::assignment),
            (when(self.has(Construct::Variable), 2), Self::declaration),
            (when(!self.callees.is_empty(), 3), Self::any_call),
            (when(!self.counters.is_empty(), 2), Self::atomic),
            (when(is_uniform && !self.exchanges.is_empty(), 2), Self::any_exchange),
            (when(is_uniform && self.has(Construct::Subgroup), 2), Self::subgroup_operation),
        ];
        self.choices.weighted(&makers)(self);
    }

    fn computation(&mut self) {
        let ty = self.any_type();
        let expr = self.any_expr(&ty);
        let value = self.bind(expr);
        self.offer(value);
    }

    /// Brings a variable into scope. Its first value is a constant or a computed one.
    pub fn declaration(&mut self) {
        let ty = self.any_type();
        let is_computed = self.choices.chance(60);
        let first = (!is_computed).then(|| self.values(&ty));
        let variable = self.variable(ty, first);
        if is_computed {
            let value = self.expr(&variable.ty, 1);
            self.push(Stmt::Store { target: variable.clone(), value });
        }
        self.sources.push(Source { is_unread: is_computed, ..Source::place(variable, true) });
    }

    fn assignment(&mut self) {
        let Some(index) = self.source_where(|source| source.is_writable) else { return self.computation() };
        let (mut target, was_unread) = (self.sources[index].expr.clone(), self.sources[index].is_unread);
        while target.ty.member_count() > 0 && self.choices.chance(if target.ty.is_aggregate() { 70 } else { 35 }) {
            target = self.element(target, true);
        }
        let mut value = self.any_expr(&target.ty);
        if let Some((scalar, _)) =
            target.ty.as_numeric().filter(|_| self.choices.chance(if was_unread { 85 } else { 30 }))
        {
            // These keep the old value in play.
            let updates = [Op::Add, Op::Sub, Op::Xor, Op::Mul, Op::Ne].into_iter();
            let updates: Vec<Op> =
                updates.filter(|&op| self.allows(op, scalar) && (op == Op::Ne) == (scalar == Scalar::Bool)).collect();
            if let Some(op) = self.choices.pick(&updates) {
                value = Expr::op(op, [target.clone(), value]);
            }
        }
        self.push(Stmt::Store { target, value });
        self.sources[index].is_unread = true;
    }

    fn any_call(&mut self) {
        let is_cheap = |index: &usize| self.callees[*index].cost * self.context.trips <= MOST_CALL_COST;
        let cheap: Vec<usize> = (0..self.callees.len()).filter(is_cheap).collect();
        match self.choices.pick(&cheap) {
            Some(index) => self.call(FunctionId(index)),
            None => self.assignment(),
        }
    }

    pub fn call(&mut self, function: FunctionId) {
        let callee = &self.program.functions[function.0];
        let (parameters, result): (Vec<Local>, _) =
            (callee.parameters().map(|(_, local)| local.clone()).collect(), callee.result.clone());
        let (mut args, mut lent) = (Vec::new(), Vec::new());
        for parameter in parameters {
            args.push(match parameter.role {
                Role::Parameter => self.expr(&parameter.ty, 1),
                _ => self.pointer_argument(&parameter.ty, function, &mut lent),
            });
        }
        let result = result.map(|ty| self.function.add_local(ty, Role::Value));
        self.push(Stmt::Call { function, args, result });
        self.cost += self.callees[function.0].cost * self.context.trips;
        self.callees[function.0].is_called = true;
        lent.into_iter().for_each(|index| self.sources[index].is_unread = true);
        result.into_iter().for_each(|result| self.offer(self.function.local(result)));
    }

    /// A place of type `ty` that the callee cannot reach in another way. `lent` lists the sources already passed.
    fn pointer_argument(&mut self, ty: &Type, callee: FunctionId, lent: &mut Vec<usize>) -> Expr {
        let (uses_privates, taken): (_, Vec<Expr>) = (
            self.callees[callee.0].uses_privates,
            lent.iter().map(|&index| self.sources[index].expr.clone()).collect(),
        );
        let is_free = |source: &Source| {
            !(taken.contains(&source.expr) || uses_privates && matches!(source.expr.kind, Kind::Global(_)))
        };
        let found = self
            .source_where(|source| source.is_writable && is_free(source) && super::expr::holds(&source.expr.ty, ty));
        let index = found.unwrap_or_else(|| {
            let first = self.values(ty);
            let variable = self.variable(ty.clone(), Some(first));
            self.sources.push(Source::place(variable, true));
            self.sources.len() - 1
        });
        lent.push(index);
        self.descend(self.sources[index].expr.clone(), ty, true)
    }

    fn atomic(&mut self) {
        let Some((counters, op)) = self.choices.pick(&self.counters) else { return };
        let via_subgroup = self.context.is_uniform && self.has(Construct::Subgroup) && self.choices.chance(70);
        let counters = self.program.global(counters);
        // A subgroup can combine its values only if they all go to one place.
        let target =
            if via_subgroup { counters.member(self.choices.between(0, 1)) } else { self.element(counters, true) };
        let value = self.expr(&target.ty, 1);
        self.push(Stmt::Atomic { op, target, value, result: None, via_subgroup });
    }

    fn any_exchange(&mut self) {
        if let Some(array) = self.choices.pick(&self.exchanges) {
            self.exchange(array, true);
        }
    }

    /// Has each invocation publish a value in a workgroup array, from which any of them may then read.
    pub fn exchange(&mut self, array: GlobalId, may_have_readers: bool) {
        let target = self.program.global(array).index(Expr::builtin(Builtin::LocalIndex));
        let value = self.expr(&target.ty, 1);
        let (value, storage) = (self.bind(value), self.has(Construct::StorageBarrier) && self.choices.chance(40));
        if may_have_readers {
            self.push(Stmt::Barrier { storage });
        }
        self.push(Stmt::Store { target, value });
        self.push(Stmt::Barrier { storage });
        let neighbour = Expr::op(Op::Xor, [Expr::builtin(Builtin::LocalIndex), Expr::u32(self.choices.between(1, 15))]);
        let value = self.bind(self.program.global(array).index(neighbour));
        self.offer(value);
    }

    fn subgroup_operation(&mut self) {
        let scalar = if self.choices.chance(30) { Scalar::Bool } else { self.word() };
        let reductions =
            [Op::And, Op::Or, Op::Min, Op::Max].into_iter().filter(|op| op.accepts(scalar)).map(Subgroup::Reduce);
        let options: Vec<Subgroup> = [Subgroup::First, Subgroup::AllEqual].into_iter().chain(reductions).collect();
        let (op, operand) = (options[self.choices.below(options.len())], self.uniform_expr(&scalar.into()));
        let value = self.bind(Expr::new(Kind::Subgroup(op), vec![operand]));
        self.offer(value);
    }
}
