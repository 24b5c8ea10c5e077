//! The judge: plain eager evaluation, lane by lane, with dual numbers for derivatives.

mod blocks;
mod dual;
mod memory;
mod reductions;

use crate::{Expected, ExpectedArray, Kind, Operand, Program, Stmt, Var, limits};
use diverge_kernel::interp::{self, Permitted};
use diverge_kernel::scalar::Judged;
use diverge_kernel::{Op, Scalar};
use dual::Dual;
use std::collections::HashSet;
use std::rc::Rc;

/// Why a program has no result that every JIT must give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Undefined {
    /// The statement's place in [`Program::statements`].
    pub place: usize,
    reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Reason {
    #[error(transparent)]
    Scalar(#[from] interp::Undefined),
    #[error("operands have widths that do not broadcast")]
    Widths,
    #[error("a result depends on whether control flow widens a uniform value")]
    UniformWidth,
    #[error("a wide array is captured where lanes are reordered")]
    WideCapture,
    #[error("a result depends on the order in which lanes reach a counter")]
    Unordered,
    #[error("a function is differentiated at a kink")]
    Kink,
    #[error("a loop passes its bound")]
    Bound,
    #[error("the program computes more than {} values", limits::FUEL)]
    OutOfFuel,
}

/// Evaluates a program that passes [`check`](crate::check).
pub fn judge(program: &Program) -> Result<Expected, Undefined> {
    let mut judge = Judge {
        bindings: vec![None; program.variable_count() as usize],
        flow: None,
        depth: 0,
        stored: HashSet::new(),
        fuel: limits::FUEL,
    };
    let mut expected = Expected::default();
    for stmt in &program.body {
        judge.statement(stmt).map_err(|(culprit, reason)| {
            let place = program.statements().iter().position(|&stmt| std::ptr::eq(stmt, culprit));
            Undefined { place: place.unwrap_or_default(), reason }
        })?;
        expected.defined.extend(stmt.results.iter().map(|&var| judge.expect(var)));
        if stmt.kind == Kind::Observe {
            expected.observed.extend(stmt.args[0].var().map(|var| judge.expect(var)));
        }
    }
    Ok(expected)
}

#[derive(Clone, Debug, Default)]
struct Array {
    lanes: Vec<Dual>,
    /// Whether a JIT may hold it at width 1.
    may_be_uniform: bool,
    /// The counter that each lane drew from, if the lanes' order or a mask leaves their values open.
    counters: Option<Vec<Option<u64>>>,
}

impl Array {
    fn of(lanes: Vec<Dual>) -> Array {
        Array { lanes, ..Array::default() }
    }

    fn width(&self) -> usize {
        self.lanes.len()
    }

    /// A lane, broadcast from width 1.
    fn at(&self, lane: usize) -> &Dual {
        &self.lanes[if self.width() == 1 { 0 } else { lane }]
    }

    /// The lanes, for an operation whose result depends on how many there are.
    fn whole(&self) -> Result<&[Dual], Reason> {
        if self.may_be_uniform { Err(Reason::UniformWidth) } else { Ok(&self.lanes) }
    }
}

/// The width that operands broadcast to.
#[derive(Clone, Copy)]
struct Extent {
    width: usize,
    may_be_uniform: bool,
}

impl Extent {
    fn array(self, lanes: Vec<Dual>) -> Array {
        Array { lanes, may_be_uniform: self.may_be_uniform, counters: None }
    }
}

/// The control flow around the current statement.
#[derive(Clone)]
struct Flow {
    active: Vec<bool>,
    /// The depth of the outermost block of control flow.
    begins_at: usize,
    /// Variables from a lesser depth than this are not in the order of the lanes here.
    reordered_at: usize,
}

type Failed<'a> = (&'a Stmt, Reason);

struct Judge {
    /// Each variable's array, and how many blocks surround its definition.
    bindings: Vec<Option<(Rc<Array>, usize)>>,
    flow: Option<Flow>,
    depth: usize,
    /// The variables and positions that plain scatters have written in the outermost control flow.
    stored: HashSet<(u32, usize)>,
    fuel: usize,
}

impl Judge {
    fn statement<'a>(&mut self, stmt: &'a Stmt) -> Result<(), Failed<'a>> {
        if self.flow.is_none() {
            self.stored.clear();
        }
        let results = if stmt.blocks.is_empty() {
            self.simple(stmt).map_err(|reason| (stmt, reason))?.into_iter().collect()
        } else {
            self.with_blocks(stmt)?
        };
        let cost = |array: &Rc<Array>| array.lanes.iter().map(|lane| 1 + lane.slopes.len()).sum::<usize>();
        self.spend(1 + results.iter().map(cost).sum::<usize>()).map_err(|reason| (stmt, reason))?;
        self.bind(&stmt.results, results);
        Ok(())
    }

    fn spend(&mut self, fuel: usize) -> Result<(), Reason> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(Reason::OutOfFuel)?;
        Ok(())
    }

    fn bind(&mut self, vars: &[Var], arrays: impl IntoIterator<Item = Rc<Array>>) {
        vars.iter().zip(arrays).for_each(|(var, array)| self.bindings[var.id as usize] = Some((array, self.depth)));
    }

    fn binding(&self, var: Var) -> &(Rc<Array>, usize) {
        self.bindings[var.id as usize].as_ref().expect("a checked program defines what it uses")
    }

    /// An operand's array, even if its values are open.
    fn handle(&self, operand: Operand) -> Result<Rc<Array>, Reason> {
        Ok(match operand {
            Operand::Var(var) => self.binding(var).0.clone(),
            Operand::Const(scalar, bits) => Rc::new(Array::of(vec![Judged::load(scalar, bits)?.into()])),
        })
    }

    fn array(&self, operand: Operand) -> Result<Rc<Array>, Reason> {
        Some(self.handle(operand)?).filter(|array| array.counters.is_none()).ok_or(Reason::Unordered)
    }

    /// Operands that are used lane by lane, and the width that they broadcast to.
    fn lane_operands(&self, operands: &[Operand]) -> Result<(Vec<Rc<Array>>, Extent), Reason> {
        let arrays = operands.iter().map(|&operand| self.array(operand)).collect::<Result<Vec<_>, _>>()?;
        let width = arrays.iter().map(|array| array.width()).max().unwrap_or(1);
        for (operand, array) in operands.iter().zip(&arrays) {
            if array.width() != 1 && array.width() != self.flow.as_ref().map_or(width, |flow| flow.active.len()) {
                return Err(Reason::Widths);
            }
            if let Some((var, flow)) = operand.var().zip(self.flow.as_ref()) {
                // A JIT may widen anything that is defined inside control flow.
                let (_, depth) = *self.binding(var);
                let may_be_wide = array.width() != 1 || (depth >= flow.begins_at && flow.active.len() > 1);
                if may_be_wide && depth < flow.reordered_at {
                    return Err(Reason::WideCapture);
                }
            }
        }
        let may_be_uniform = width > 1 && arrays.iter().all(|array| array.width() == 1 || array.may_be_uniform);
        Ok((arrays, Extent { width, may_be_uniform }))
    }

    /// Whether a lane's result matters. A value of width 1 always does, since a JIT may compute it ahead.
    fn is_computed(&self, extent: Extent, lane: usize) -> bool {
        extent.width == 1 || self.flow.as_ref().is_none_or(|flow| flow.active[lane])
    }

    fn simple(&mut self, stmt: &Stmt) -> Result<Option<Rc<Array>>, Reason> {
        let scalar = stmt.results.first().map_or(Scalar::Bool, |result| result.scalar);
        let constant = |operand: &Operand| Ok(self.handle(*operand)?.lanes[0].clone());
        let array = match stmt.kind {
            Kind::Data => Array::of(stmt.args.iter().map(constant).collect::<Result<_, Reason>>()?),
            Kind::Full(width) => Array::of(vec![constant(&stmt.args[0])?; width as usize]),
            Kind::Arange(width) => {
                let numbers = (0..width).map(|lane| Judged::number(scalar, lane.into()).map(Dual::from));
                Array::of(numbers.collect::<Result<_, _>>()?)
            }
            Kind::Copy => return Ok(self.lane_operands(&stmt.args)?.0.pop()),
            Kind::Detach => {
                let (arrays, extent) = self.lane_operands(&stmt.args)?;
                extent.array(arrays[0].lanes.iter().map(|lane| lane.value.into()).collect())
            }
            Kind::Map(op) => self.map(op, &stmt.args, scalar)?,
            Kind::Gather => self.gather(&stmt.args, scalar)?,
            Kind::Scatter => return self.scatter(None, &stmt.args).map(|()| None),
            Kind::ScatterReduce(op, _) => return self.scatter(Some(op), &stmt.args).map(|()| None),
            Kind::ScatterInc => self.scatter_inc(&stmt.args)?,
            Kind::Reduce(op) => Array::of(vec![reductions::reduce(op, self.array(stmt.args[0])?.whole()?, scalar)?]),
            Kind::PrefixSum { inclusive } => {
                let array = self.array(stmt.args[0])?;
                // Each sum holds the derivatives of all the lanes before it.
                self.spend(array.width() * array.lanes.iter().map(|lane| lane.slopes.len()).sum::<usize>())?;
                Array::of(reductions::prefix_sums(array.whole()?, inclusive, scalar)?)
            }
            Kind::Compress => Array::of(reductions::compress(self.array(stmt.args[0])?.whole()?)?),
            _ => return Ok(None),
        };
        Ok(Some(Rc::new(array)))
    }

    fn map(&mut self, op: Op, operands: &[Operand], result: Scalar) -> Result<Array, Reason> {
        let (arrays, extent) = self.lane_operands(operands)?;
        self.spend_on_broadcast(&arrays, extent.width)?;
        let lane = |lane| {
            if !self.is_computed(extent, lane) {
                return Ok(Judged::zero(result).into());
            }
            let args: [_; 3] = std::array::from_fn(|at| arrays[at.min(arrays.len() - 1)].at(lane));
            Dual::apply(op, &args[..arrays.len()], result)
        };
        Ok(extent.array((0..extent.width).map(lane).collect::<Result<_, _>>()?))
    }

    /// Pays ahead for derivatives that are about to be copied to every lane, so that memory stays bounded.
    fn spend_on_broadcast(&mut self, arrays: &[Rc<Array>], width: usize) -> Result<(), Reason> {
        let slopes = arrays.iter().flat_map(|array| &array.lanes).map(|lane| lane.slopes.len());
        self.spend(width * slopes.max().unwrap_or(0))
    }

    fn expect(&self, var: Var) -> ExpectedArray {
        let (array, _) = self.binding(var);
        let is_masked = |lane: usize| array.counters.as_ref().is_some_and(|counters| counters[lane].is_none());
        let permitted = |lane| if is_masked(lane) { Permitted::Anything } else { array.lanes[lane].value.permitted() };
        ExpectedArray {
            var,
            lanes: (0..array.width()).map(permitted).collect(),
            may_be_uniform: array.may_be_uniform,
            counters: array
                .counters
                .as_ref()
                .map(|all| all.iter().map(|counter| counter.unwrap_or(u64::MAX)).collect()),
        }
    }
}
