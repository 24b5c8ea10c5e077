//! The static rules of array programs: types, scopes, and what a tracing JIT cannot promise.

use crate::{Block, Kind, Mode, Operand, Operation, Program, SCALARS, Stmt, Var, limits, reduces, scatter_reduces};
use diverge_kernel::{Op, Scalar};

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct Invalid {
    /// The statement's place in [`Program::statements`].
    pub place: usize,
    pub problem: String,
}

/// Checks what [`judge`](crate::judge) and the printers rely on.
pub fn check(program: &Program) -> Result<(), Invalid> {
    let mut checker = Checker::default();
    program.body.iter().try_for_each(|stmt| checker.statement(stmt))
}

#[derive(Clone, Copy)]
struct Binding {
    scalar: Scalar,
    /// How many blocks surround its definition.
    depth: usize,
    is_live: bool,
    /// Whether nothing else can be the same handle. A block may hand its argument straight back.
    is_own_handle: bool,
    /// Whether differentiation needs it later: as an input, or in a block that it may run again.
    is_pinned: bool,
}

#[derive(Default)]
struct Checker {
    bindings: Vec<Option<Binding>>,
    /// The statements around the current one, outermost first.
    around: Vec<Kind>,
    in_condition: bool,
    /// What the outermost control flow has done so far with each variable: the scatter to it, or `None` for a read.
    accesses: Vec<(Var, Option<Kind>)>,
    next_place: usize,
}

type Rule = Result<(), String>;

fn require(holds: bool, problem: &str) -> Rule {
    if holds { Ok(()) } else { Err(problem.into()) }
}

impl Checker {
    /// The depth of variables that are defined just outside the outermost statement of this sort.
    fn outside(&self, sort: impl Fn(Kind) -> bool) -> Option<usize> {
        self.around.iter().position(|&kind| sort(kind))
    }

    fn outside_frozen(&self) -> Option<usize> {
        self.outside(|kind| matches!(kind, Kind::Freeze(_)))
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<(), Invalid> {
        let place = self.next_place;
        self.next_place += 1;
        let here = |problem| Invalid { place, problem };
        require(has_fitting_types(stmt), "its operands, results and blocks do not fit it").map_err(here)?;
        self.placement(stmt).map_err(here)?;
        if self.outside(Kind::is_control_flow).is_none() {
            self.accesses.clear();
        }
        self.arguments(stmt).map_err(here)?;

        self.around.push(stmt.kind);
        stmt.params.iter().try_for_each(|&param| self.define(param, false, stmt.kind.is_derivative())).map_err(here)?;
        let was_in_condition = self.in_condition;
        for (position, block) in stmt.blocks.iter().enumerate() {
            self.in_condition = was_in_condition || (position == 0 && matches!(stmt.kind, Kind::Loop { .. }));
            block.body.iter().try_for_each(|inner| self.statement(inner))?;
            block.yields.iter().try_for_each(|&operand| self.read(operand, true)).map_err(here)?;
            self.end(block.body.iter().flat_map(|inner| &inner.results));
        }
        self.in_condition = was_in_condition;
        self.end(&stmt.params);
        self.around.pop();
        stmt.results.iter().try_for_each(|&result| self.define(result, stmt.blocks.is_empty(), false)).map_err(here)
    }

    fn placement(&self, stmt: &Stmt) -> Rule {
        let kind = stmt.kind;
        let in_flow = self.outside(Kind::is_control_flow).is_some();
        let in_derivative = self.outside(Kind::is_derivative).is_some();
        let in_frozen = self.outside_frozen().is_some();
        if self.around.len() >= limits::DEPTH && !stmt.blocks.is_empty() {
            return Err(format!("blocks are nested more than {} deep", limits::DEPTH));
        }
        let is_lane_wise = matches!(kind, Kind::Map(_) | Kind::Copy | Kind::Detach | Kind::Gather);
        require(is_lane_wise || !self.in_condition, "a loop's condition holds only operations on lanes and gathers")?;
        require(
            is_lane_wise || kind.is_scatter() || kind.is_control_flow() || !in_flow,
            "it works on whole arrays, so it cannot be inside a loop, conditional or switch",
        )?;
        match kind {
            Kind::Observe | Kind::Freeze(_) => require(self.around.is_empty(), "it belongs at the top level"),
            Kind::Data => require(!in_frozen, "a frozen function gets its data as arguments"),
            Kind::Forward | Kind::Reverse => require(!in_derivative, "derivatives do not nest"),
            Kind::Map(op) if in_flow && Operation::of(op).is_some_and(|operation| operation.is_partial) => {
                // Idle lanes compute too, on values that nothing specifies.
                let scalar = stmt.args[0].scalar();
                let is_safe_divisor =
                    |bits| scalar.to_f64(bits) != 0.0 && !(scalar.is_signed() && bits == scalar.mask());
                let by_constant = matches!((op, &stmt.args[..]), (Op::Div | Op::Rem, &[_, Operand::Const(_, bits)]) if is_safe_divisor(bits));
                require(
                    by_constant || (scalar.is_float() && !in_derivative),
                    "on an idle lane it could trap, or spoil a derivative",
                )
            }
            _ if kind.is_scatter() => require(
                !(in_flow && in_derivative && stmt.args[0].scalar().is_float()),
                "derivatives do not pass through a scatter inside control flow",
            ),
            _ if kind.mode().is_some_and(|mode| mode != Mode::Recorded) => {
                let in_recorded = self.outside(|outer| outer.mode() == Some(Mode::Recorded)).is_some();
                require(!in_recorded && !in_frozen, "it cannot be evaluated while it is being recorded or frozen")?;
                let in_reverse = self.around.contains(&Kind::Reverse);
                require(kind.mode() != Some(Mode::Compressed) || !in_reverse, "a compressed loop cannot be reversed")
            }
            _ => Ok(()),
        }
    }

    fn arguments(&mut self, stmt: &Stmt) -> Rule {
        for (position, &arg) in stmt.args.iter().enumerate() {
            match arg {
                Operand::Var(var) if position == 0 && stmt.kind.is_indexed() => self.indexed(var, stmt.kind)?,
                _ => self.read(arg, true)?,
            }
        }
        if let (Kind::Drop, &[Operand::Var(var)]) = (stmt.kind, &stmt.args[..]) {
            let binding = self.lookup(var)?;
            require(binding.depth == self.around.len(), "a handle is dropped in the block that defines it")?;
            require(!binding.is_pinned, "differentiation may still need this handle")?;
            self.end([&var]);
        }
        if stmt.kind.is_control_flow() {
            self.accesses.extend(stmt.args.iter().filter_map(|arg| Some((arg.var()?, None))));
        }
        Ok(())
    }

    fn indexed(&mut self, var: Var, kind: Kind) -> Rule {
        let binding = self.lookup(var)?;
        let flow = self.outside(Kind::is_control_flow);
        require(
            flow.is_none_or(|depth| binding.depth <= depth),
            "an array that is indexed comes from outside control flow",
        )?;
        if kind == Kind::Gather {
            return self.read(var.into(), false);
        }
        require(binding.is_own_handle, "a parameter or a block's result is copied before it is scattered to")?;
        require(!binding.is_pinned, "differentiation may still need this array unchanged")?;
        require(
            binding.depth == flow.unwrap_or(self.around.len()),
            "a frozen or differentiated block writes only to its own arrays",
        )?;
        self.access(var, Some(kind))
    }

    fn read(&mut self, operand: Operand, lane_wise: bool) -> Rule {
        let Operand::Var(var) = operand else {
            return require(SCALARS.contains(&operand.scalar()), "arrays have no such type");
        };
        let binding = self.lookup(var)?;
        if self.outside_frozen().is_some_and(|depth| binding.depth <= depth) {
            return Err(format!("{var} must be an argument of the frozen function"));
        }
        let innermost_flow = self.around.iter().rposition(|kind| kind.is_control_flow());
        if let (Some(flow), Some(derivative)) = (innermost_flow, self.outside(Kind::is_derivative))
            && binding.depth > derivative
            && binding.depth <= flow
        {
            if lane_wise && var.scalar.is_float() {
                return Err(format!("{var} may have a derivative, so it must be an argument of the control flow"));
            }
            self.bindings[var.id as usize] = Some(Binding { is_pinned: true, ..binding });
        }
        self.access(var, None)
    }

    /// Lanes of control flow run in no set order, so an array is either read there or written in one way.
    fn access(&mut self, var: Var, scatter: Option<Kind>) -> Rule {
        if self.outside(Kind::is_control_flow).is_none() {
            return Ok(());
        }
        if self.accesses.iter().any(|&(other, how)| other == var && how != scatter) {
            return Err(format!("control flow that scatters to {var} cannot use it in any other way"));
        }
        if !self.accesses.contains(&(var, scatter)) {
            self.accesses.push((var, scatter));
        }
        Ok(())
    }

    fn lookup(&self, var: Var) -> Result<Binding, String> {
        match self.bindings.get(var.id as usize).copied().flatten() {
            Some(binding) if binding.is_live && binding.scalar == var.scalar => Ok(binding),
            Some(binding) if binding.is_live => Err(format!("{var} is a {}, not a {}", binding.scalar, var.scalar)),
            Some(_) => Err(format!("{var} is dropped or out of scope")),
            None => Err(format!("{var} is not defined")),
        }
    }

    fn define(&mut self, var: Var, is_own_handle: bool, is_pinned: bool) -> Rule {
        if var.id >= limits::VARIABLES {
            return Err(format!("variables are numbered below {}", limits::VARIABLES));
        }
        require(SCALARS.contains(&var.scalar), "arrays have no such type")?;
        self.bindings.resize(self.bindings.len().max(var.id as usize + 1), None);
        let binding = Binding { scalar: var.scalar, depth: self.around.len(), is_live: true, is_own_handle, is_pinned };
        match self.bindings[var.id as usize].replace(binding) {
            Some(_) => Err(format!("{var} is defined twice")),
            None => Ok(()),
        }
    }

    fn end<'a>(&mut self, vars: impl IntoIterator<Item = &'a Var>) {
        for var in vars {
            self.bindings[var.id as usize].iter_mut().for_each(|binding| binding.is_live = false);
        }
    }
}

fn has_fitting_types(stmt: &Stmt) -> bool {
    use Scalar::{Bool, U32};
    let of_vars = |vars: &[Var]| vars.iter().map(|var| var.scalar).collect::<Vec<_>>();
    let of_operands = |operands: &[Operand]| operands.iter().map(|operand| operand.scalar()).collect::<Vec<_>>();
    let (args, results, params) = (of_operands(&stmt.args), of_vars(&stmt.results), of_vars(&stmt.params));
    let yields: Vec<_> = stmt.blocks.iter().map(|Block { yields, .. }| of_operands(yields)).collect();
    let variables = stmt.args.iter().filter(|arg| arg.var().is_some()).count();
    let fits = |width: u32| width as usize <= limits::WIDTH;
    if stmt.kind.is_indexed() && stmt.args.first().and_then(|first| first.var()).is_none() {
        return false;
    }
    match (stmt.kind, &args[..], &results[..], &yields[..]) {
        (Kind::Loop { bound, .. }, [_, ..], _, [condition, body]) => {
            bound <= limits::ITERATIONS && *condition == [Bool] && [&params, &results, body] == [&args; 3]
        }
        (Kind::If(mode), [Bool, rest @ ..], _, [_, _]) | (Kind::Switch(mode), [U32, Bool, rest @ ..], _, [_, ..]) => {
            mode != Mode::Compressed && params == rest && yields.iter().all(|side| *side == results)
        }
        (Kind::Freeze(calls @ 1..), [_, ..], [_, ..], [yielded]) => {
            let repeats = |all: &[Scalar], one: &[Scalar]| {
                all.len() == one.len() * calls as usize && all.chunks(one.len()).all(|call| call == one)
            };
            repeats(&args, &params) && repeats(&results, yielded)
        }
        (Kind::Forward | Kind::Reverse, [_, ..], _, [output]) => {
            let derivatives = if stmt.kind == Kind::Forward { output } else { &params };
            let are_floats = args.iter().chain(output).all(|scalar| scalar.is_float());
            are_floats && output.len() == 1 && params == args && results == *derivatives
        }
        _ if !params.is_empty() || !yields.is_empty() => false,
        (Kind::Data, _, [result], _) => {
            variables == 0 && args.len() <= limits::WIDTH && args.iter().all(|arg| arg == result)
        }
        (Kind::Full(width), [value], [result], _) => variables == 0 && value == result && fits(width),
        (Kind::Arange(width), [], [result], _) => *result != Bool && fits(width),
        (Kind::Copy | Kind::Detach, [array], [result], _) => array == result,
        (Kind::Map(op), [.., subject], [result], _) => Operation::of(op).is_some_and(|operation| {
            operation.operands(*subject).is_some_and(|operands| operands == args) && operation.gives(*subject, *result)
        }),
        (Kind::Gather, [source, U32, Bool], [result], _) => source == result,
        (Kind::Scatter, [target, value, U32, Bool], [], _) => target == value,
        (Kind::ScatterReduce(op, _), [target, value, U32, Bool], [], _) => {
            target == value && scatter_reduces(op, *target)
        }
        (Kind::ScatterInc, [U32, U32, Bool], [U32], _) | (Kind::Compress, [Bool], [U32], _) => true,
        (Kind::Reduce(op), [array], [result], _) => array == result && reduces(op, *array),
        (Kind::PrefixSum { .. }, [array], [result], _) => array == result && *array != Bool,
        (Kind::Eval | Kind::Schedule, [_, ..], [], _) | (Kind::MakeOpaque | Kind::Drop | Kind::Observe, [_], [], _) => {
            variables == args.len()
        }
        _ => false,
    }
}
