//! The static rules of the IR. Compilers under test are lax, so every generated program and every
//! reduction candidate goes through these.

mod aliasing;
mod constants;
mod uniformity;

pub use constants::undefined_constants;

use crate::ir::{Body, Case, Expr, Function, Global, Kind, Length, LocalId, Program, Role, Scalar, Space, Stmt, Type};
use crate::limits;
use crate::ops::Op;

/// A static rule that a program breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {rule}")]
pub struct Invalid {
    pub place: String,
    pub rule: &'static str,
}

type Checked = Result<(), &'static str>;

fn ensure(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

/// Checks every static rule: types, scopes, sizes, aliasing, uniformity and constant operands.
pub fn check(program: &Program) -> Result<(), Invalid> {
    check_shape(program)?;
    let rule = "an operation has no result for a constant operand";
    ensure(undefined_constants(program).is_empty(), rule).map_err(|rule| Invalid { place: "program".into(), rule })
}

/// Checks the rules that the interpreter and printers rely on: all but the one on constant operands.
pub fn check_shape(program: &Program) -> Result<(), Invalid> {
    let at = |prefix: &'static str, index: usize| move |rule| Invalid { place: format!("{prefix}{index}"), rule };
    check_sizes(program).map_err(|rule| Invalid { place: "program".into(), rule })?;
    for (index, spec) in program.specs.iter().enumerate() {
        ensure(spec.bits <= spec.scalar.mask(), "the value does not fit its type").map_err(at("s", index))?;
    }
    for (index, global) in program.globals.iter().enumerate() {
        check_global(global).map_err(at("g", index))?;
    }
    let mut touched = Vec::new();
    for (index, function) in program.functions.iter().enumerate() {
        let in_scope = function.locals.iter().map(|local| local.role != Role::Value).collect();
        let mut checker = Checker { program, function, callable: index, in_scope, defined: Vec::new() };
        checker.function().map_err(at("f", index))?;
        aliasing::check(function, &program.functions, &mut touched).map_err(at("f", index))?;
        uniformity::check(program, index).map_err(at("f", index))?;
    }
    Ok(())
}

/// The limits on a whole program, which the SPIR-V reader applies too.
pub(crate) fn check_sizes(program: &Program) -> Checked {
    let volume = |extent: [u32; 3]| extent.iter().fold(1u64, |volume, &side| volume.saturating_mul(side.into()));
    let (size, count) = (volume(program.workgroup_size), volume(program.workgroup_count));
    ensure((1..=limits::WORKGROUP_SIZE).contains(&size), "a workgroup has 1 to 1,024 invocations")?;
    ensure(
        (1..=limits::INVOCATIONS).contains(&size.saturating_mul(count)),
        "a dispatch has 1 to 16 million invocations",
    )?;
    ensure((1..=limits::FUNCTIONS).contains(&program.functions.len()), "a program has 1 to 1,024 functions")?;
    let leaves = program.globals.iter().map(|global| global.ty.leaf_count()).fold(0, usize::saturating_add);
    ensure(leaves <= limits::SHARED_LEAVES, "globals hold more than 4 million scalars")?;
    let entry = &program.functions[program.entry().0];
    ensure(entry.result.is_none() && entry.parameters().next().is_none(), "the entry point has parameters or a result")
}

fn check_type(ty: &Type) -> Checked {
    let is_malformed = &mut |ty: &Type| match *ty {
        Type::Vector(_, components) => !(2..=4).contains(&components),
        Type::Matrix { scalar, columns, rows } => {
            !(scalar.is_float() && (2..=4).contains(&columns) && (2..=4).contains(&rows))
        }
        Type::Array(ref element, length) => length == 0 || element.leaf_count() == 0,
        Type::Scalar(_) | Type::Struct(_) => false,
    };
    ensure(!ty.any(is_malformed), "a type is malformed")
}

fn check_value_type(ty: &Type) -> Checked {
    check_type(ty)?;
    ensure(!ty.is_aggregate() || ty.leaf_count() <= limits::VALUE_LEAVES, "a value has more than 16,384 scalars")
}

fn check_global(global: &Global) -> Checked {
    let Global { space, ty, length, data } = global;
    if space.is_per_invocation() { check_value_type(ty) } else { check_type(ty) }?;
    ensure(data.as_ref().is_none_or(|data| ty.holds(data)), "the data does not fit the type")?;
    let data_fits = match space {
        Space::Function => return Err("a global cannot be in a function's space"),
        Space::Private => true,
        Space::Workgroup => data.is_none(),
        Space::Constant | Space::Uniform | Space::Storage => data.is_some(),
    };
    ensure(data_fits, "buffers and tables have data, and workgroup memory has none")?;
    let has_no_layout = &mut |ty: &Type| ty.scalar() == Some(Scalar::Bool) || ty.leaf_count() == 0;
    ensure(!(space.is_buffer() && ty.any(has_no_layout)), "a buffer holds a bool or an empty struct")?;
    let length_fits = match length {
        Length::Fixed => true,
        Length::Runtime => matches!((space, ty), (Space::Storage, Type::Array(..))),
        Length::Specialized => matches!((space, ty), (Space::Workgroup, Type::Array(..))),
    };
    ensure(length_fits, "this global's length must be fixed")
}

/// The jumps that are allowed at a point of a tree.
#[derive(Clone, Copy)]
struct Jumps {
    breaks: bool,
    continues: bool,
    returns: bool,
}

struct Checker<'a> {
    program: &'a Program,
    function: &'a Function,
    /// The number of functions that come before this one.
    callable: usize,
    in_scope: Vec<bool>,
    /// The values defined so far, in order.
    defined: Vec<LocalId>,
}

impl Checker<'_> {
    fn function(&mut self) -> Checked {
        self.function.result.iter().try_for_each(check_value_type)?;
        for local in &self.function.locals {
            check_value_type(&local.ty)?;
            match &local.role {
                Role::Variable(Some(first)) => ensure(local.ty.holds(first), "an initializer does not fit its type")?,
                Role::Pointer(space) => ensure(*space == Space::Function, "pointers point to a function's space")?,
                _ => {}
            }
        }
        let jumps = Jumps { breaks: false, continues: false, returns: true };
        match &self.function.body {
            Body::Tree(stmts) => {
                self.scope(stmts, jumps, None)?;
                let returns = matches!(stmts.last(), Some(Stmt::Return(_)));
                ensure(returns || self.function.result.is_none(), "a function with a result must end in a return")?;
            }
            Body::Graph(blocks) => {
                ensure(!blocks.is_empty(), "a graph has no blocks")?;
                for stmts in blocks {
                    let (last, rest) = stmts.split_last().ok_or("a block is empty")?;
                    ensure(
                        last.is_terminator() && rest.iter().all(Stmt::is_straight),
                        "a block needs one terminator, last",
                    )?;
                    self.scope(stmts, jumps, None)?;
                }
            }
        }
        self.defined.sort_unstable();
        ensure(self.defined.windows(2).all(|pair| pair[0] != pair[1]), "a value is defined twice")
    }

    /// Checks a statement list, and then a condition that may use its values.
    fn scope(&mut self, stmts: &[Stmt], jumps: Jumps, condition: Option<&Expr>) -> Checked {
        let outer = self.defined.len();
        stmts.iter().try_for_each(|stmt| self.stmt(stmt, jumps))?;
        condition.into_iter().try_for_each(|condition| self.typed(condition, &Type::BOOL))?;
        self.defined[outer..].iter().for_each(|local| self.in_scope[local.0] = false);
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt, jumps: Jumps) -> Checked {
        let mut result = None;
        match stmt {
            Stmt::Let(_, expr) => result = self.value(expr).map(|()| Some(&expr.ty))?,
            Stmt::Store { target, value } => {
                ensure(self.place(target)?.is_writable(), "a store's target is read-only")?;
                self.typed(value, &target.ty)?;
            }
            Stmt::Call { function, args, .. } => {
                let callee = self.program.functions[..self.callable]
                    .get(function.0)
                    .ok_or("a call goes to no earlier function")?;
                ensure(callee.parameters().count() == args.len(), "a call has the wrong number of arguments")?;
                for (arg, (_, parameter)) in args.iter().zip(callee.parameters()) {
                    self.typed(arg, &parameter.ty)?;
                    let fits = parameter.role == Role::Parameter || self.place(arg)?.is_per_invocation();
                    ensure(fits, "a pointer argument is shared memory")?;
                }
                result = callee.result.as_ref();
            }
            Stmt::Atomic { op, target, value, .. } => {
                ensure(
                    matches!(self.place(target)?, Space::Storage | Space::Workgroup),
                    "an atomic's target is not shared",
                )?;
                let is_word = matches!(target.ty, Type::Scalar(Scalar::U32 | Scalar::I32));
                ensure(is_word && op.is_reduction(), "atomics combine 32-bit integers with a commutative operation")?;
                self.typed(value, &target.ty)?;
                result = Some(&target.ty);
            }
            Stmt::Barrier { .. } => {}
            Stmt::If { condition, then, otherwise } => {
                self.typed(condition, &Type::BOOL)?;
                self.scope(then, jumps, None)?;
                self.scope(otherwise, jumps, None)?;
            }
            Stmt::Switch { selector, cases } => self.switch(selector, cases, jumps)?,
            Stmt::Loop { body, continuing, break_if } => {
                ensure(jumps.returns, "a continuing block holds a loop")?;
                self.scope(body, Jumps { breaks: true, continues: true, ..jumps }, None)?;
                self.scope(continuing, Jumps { breaks: false, continues: false, returns: false }, break_if.as_ref())?;
            }
            Stmt::Break => ensure(jumps.breaks, "there is nothing to break out of")?,
            Stmt::Continue => ensure(jumps.continues, "there is no loop to continue")?,
            Stmt::Return(value) => {
                ensure(jumps.returns, "a continuing block returns")?;
                ensure(
                    value.as_ref().map(|value| &value.ty) == self.function.result.as_ref(),
                    "a return has the wrong type",
                )?;
                value.iter().try_for_each(|value| self.value(value))?;
            }
            Stmt::Jump { selector, cases, default } => {
                let Body::Graph(blocks) = &self.function.body else { return Err("a tree has a jump") };
                let mut targets = cases.iter().map(|(_, target)| target).chain([default]);
                ensure(
                    targets.all(|target| (1..blocks.len()).contains(&target.0)),
                    "a jump goes to the entry or to no block",
                )?;
                match selector {
                    Some(selector) if selector.ty == Type::BOOL => {
                        self.value(selector)?;
                        ensure(matches!(cases[..], [(1, _)]), "a branch has one case, for true")?;
                    }
                    Some(selector) => self.labels(selector, cases.iter().map(|&(label, _)| label).collect())?,
                    None => ensure(cases.is_empty(), "a jump has cases but no selector")?,
                }
            }
            Stmt::Unreachable => {
                ensure(matches!(self.function.body, Body::Graph(_)), "a tree has an unreachable mark")?
            }
        }
        if let Some(local) = stmt.defined() {
            let declared = self.function.locals.get(local.0).filter(|local| local.role == Role::Value);
            ensure(result.is_some() && declared.map(|local| &local.ty) == result, "a result does not match its local")?;
            self.in_scope[local.0] = true;
            self.defined.push(local);
        }
        Ok(())
    }

    fn labels(&self, selector: &Expr, mut labels: Vec<u64>) -> Checked {
        self.value(selector)?;
        ensure(matches!(selector.ty, Type::Scalar(Scalar::U32 | Scalar::I32)), "a selector is not a 32-bit integer")?;
        labels.sort_unstable();
        let is_distinct = labels.windows(2).all(|pair| pair[0] != pair[1]);
        ensure(is_distinct && labels.last().is_none_or(|&last| last <= u32::MAX.into()), "labels repeat or do not fit")
    }

    fn switch(&mut self, selector: &Expr, cases: &[Case], jumps: Jumps) -> Checked {
        self.labels(selector, cases.iter().flat_map(|case| case.labels.iter().copied()).collect())?;
        ensure(cases.iter().filter(|case| case.is_default).count() <= 1, "a switch has two defaults")?;
        ensure(cases.iter().all(|case| case.is_default || !case.labels.is_empty()), "a case has no label")?;
        ensure(cases.last().is_none_or(|last| !last.falls_through), "the last case falls through")?;
        cases.iter().try_for_each(|case| self.scope(&case.body, Jumps { breaks: true, ..jumps }, None))
    }

    fn typed(&self, expr: &Expr, ty: &Type) -> Checked {
        self.value(expr)?;
        ensure(expr.ty == *ty, "a value has the wrong type")
    }

    fn place(&self, expr: &Expr) -> Result<Space, &'static str> {
        self.value(expr)?;
        self.program.space_of(self.function, expr).ok_or("a place is needed")
    }

    fn value(&self, expr: &Expr) -> Checked {
        self.expr(expr)?;
        check_value_type(&expr.ty)?;
        let is_unsized =
            matches!(expr.kind, Kind::Global(global) if self.program.globals[global.0].length != Length::Fixed);
        ensure(!is_unsized, "an array whose length is not fixed is used whole")
    }

    fn expr(&self, expr: &Expr) -> Checked {
        for (index, arg) in expr.args.iter().enumerate() {
            let is_container = index == 0 && matches!(expr.kind, Kind::Member(_) | Kind::Index);
            if is_container && matches!(arg.root().kind, Kind::Global(_)) { self.expr(arg) } else { self.value(arg) }?;
        }
        ensure(expr.is_well_typed(), "an expression's operands do not fit it")?;
        let fits = match expr.kind {
            Kind::Spec(spec) => self.program.specs.get(spec.0).is_some_and(|spec| expr.ty == spec.scalar.into()),
            Kind::Local(local) => {
                self.in_scope.get(local.0) == Some(&true) && self.function.locals[local.0].ty == expr.ty
            }
            Kind::Global(global) => self.program.globals.get(global.0).is_some_and(|global| global.ty == expr.ty),
            Kind::Length(global) => {
                self.program.globals.get(global.0).is_some_and(|global| global.length == Length::Runtime)
            }
            _ => true,
        };
        ensure(fits, "a name is not in scope or has another type")?;
        let indexes_value = expr.kind == Kind::Index && self.program.space_of(self.function, expr).is_none();
        ensure(
            !indexes_value || matches!(expr.args[0].ty, Type::Vector(..)),
            "only places and vectors are indexed at run time",
        )?;
        if expr.kind == Kind::Op(Op::Select) {
            let conditions = expr.ty.as_numeric().map(|(_, components)| Type::numeric(Scalar::Bool, components));
            ensure(conditions.as_ref() == Some(&expr.args[0].ty), "a select needs a condition for each component")?;
        }
        Ok(())
    }
}
