//! Reverse mode.

use super::derivatives::{self, ADD, REPLACE, add, scale};
use super::variable::{Rule, Scatter, Variable, ancestors};
use super::{Derivatives, Seeds};
use crate::array::Scan;
use crate::error::Result;
use crate::faults::Fault;
use crate::memory::MemoryId;
use crate::trace::{Access, Id, Tracer, Value, Write};
use diverge_kernel::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

pub(super) fn run(tracer: &Tracer, seeds: Seeds, inputs: &[Rc<Variable>]) -> Result<Derivatives> {
    let [mut variables, _] = ancestors(seeds.iter().map(|(variable, _)| variable.clone()), None);
    let wanted: FxHashSet<Id> = inputs.iter().map(|input| input.id.get()).collect();
    let mut reverse = Reverse {
        tracer,
        useful: wanted.clone(),
        gradients: <_>::default(),
        gathered: <_>::default(),
        results: <_>::default(),
        targets: <_>::default(),
    };
    variables.retain(|variable| {
        let follows = variable.inputs.borrow().iter().flatten().any(|input| reverse.is_useful(input));
        reverse.useful.extend(follows.then(|| variable.id.get()));
        reverse.is_useful(variable)
    });
    seeds.into_iter().try_for_each(|(variable, seed)| reverse.give(&Some(variable), seed))?;
    let mut found = Derivatives::default();
    for variable in variables.iter().rev() {
        let mut gradient = reverse.gradients.remove(&variable.id.get());
        if let Some(gathered) = reverse.gathered.remove(&variable.id.get()) {
            gradient = Some(add(tracer, gradient, gathered)?);
        }
        found.extend(gradient.clone().filter(|_| wanted.contains(&variable.id.get())).map(|g| (variable.id.get(), g)));
        reverse.propagate(variable, gradient)?;
    }
    Ok(found)
}

pub(super) struct Reverse<'a> {
    pub tracer: &'a Tracer,
    /// The variables outside all regions that lead to an input whose gradient is wanted.
    useful: FxHashSet<Id>,
    /// The gradients so far. Inside a region: each lane's share of them, from the current arm.
    pub gradients: Derivatives,
    /// The part of each gradient that comes from gathers, which all add into one array.
    gathered: Derivatives,
    /// The gradients of each region's results.
    pub results: FxHashMap<(Id, usize), Value>,
    /// The gradients of the arrays that the current outermost region scatters to.
    pub targets: FxHashMap<MemoryId, Value>,
}

impl Reverse<'_> {
    pub fn is_useful(&self, variable: &Variable) -> bool {
        variable.scope.is_some() || self.useful.contains(&variable.id.get())
    }

    fn useful_input(&self, variable: &Variable, position: usize) -> Option<Rc<Variable>> {
        variable.input(position).filter(|input| self.is_useful(input))
    }

    /// Adds to a variable's gradient. Outside regions, `term` has one lane for each use of the variable.
    pub fn give(&mut self, variable: &Option<Rc<Variable>>, term: Value) -> Result<()> {
        let tracer = self.tracer;
        let Some(variable) = variable.as_ref().filter(|variable| self.is_useful(variable)) else { return Ok(()) };
        let mut term = tracer.cast(&term, variable.scalar)?;
        if tracer.scope().is_none() {
            let op = if tracer.has_fault(Fault::BroadcastGradient) { Op::Max } else { Op::Add };
            term = if variable.width.lanes == 1 {
                tracer.reduce(op, &term)?
            } else {
                tracer.broadcast(&term, variable.width)?
            };
        }
        let sum = add(tracer, self.gradients.remove(&variable.id.get()), term)?;
        self.gradients.insert(variable.id.get(), sum);
        Ok(())
    }

    /// Passes a variable's finished gradient on to its inputs.
    pub fn propagate(&mut self, variable: &Variable, gradient: Option<Value>) -> Result<()> {
        let (tracer, first) = (self.tracer, &self.useful_input(variable, 0));
        match (&variable.rule, gradient) {
            (Rule::Region(rule), _) => self.region(variable, rule),
            (Rule::Write(memory, op, access), _) => self.write(first, *memory, *op, access),
            (Rule::Leaf(_) | Rule::Param, _) | (_, None) => Ok(()),
            (Rule::Lanewise(op, kept), Some(gradient)) => {
                for position in 0..variable.inputs.borrow().len() {
                    if let input @ Some(_) = self.useful_input(variable, position)
                        && let Some(term) = derivatives::lanewise(tracer, *op, kept, position, &gradient)?
                    {
                        self.give(&input, term)?;
                    }
                }
                Ok(())
            }
            (Rule::Scatter(scatter), Some(gradient)) => self.scatter(variable, scatter, gradient),
            _ if first.is_none() => Ok(()),
            (Rule::Identity | Rule::Sum, Some(gradient)) => self.give(first, gradient),
            (Rule::Reduce(op, kept), Some(gradient)) => {
                self.give(first, scale(tracer, &gradient, &derivatives::reduction(tracer, *op, kept)?)?)
            }
            (Rule::PrefixSum(scan), Some(gradient)) => {
                self.give(first, tracer.prefix_sum(&gradient, Scan { reverse: !scan.reverse, ..*scan })?)
            }
            (Rule::Gather(access), Some(gradient)) => first.iter().try_for_each(|source| {
                let total = self.gathered.entry(source.id.get());
                let total = total.or_insert_with(|| tracer.literal(source.scalar, 0, source.width));
                let write = if tracer.has_fault(Fault::GatherGradient) { REPLACE } else { ADD };
                tracer.scatter(total, write, &gradient, access).map(drop)
            }),
            (Rule::Output(position), Some(gradient)) => {
                self.results.extend(first.as_ref().map(|owner| ((owner.id.get(), *position), gradient)));
                Ok(())
            }
            (Rule::Written(memory), Some(gradient)) => {
                self.targets.insert(*memory, gradient);
                Ok(())
            }
        }
    }

    fn scatter(&mut self, variable: &Variable, scatter: &Scatter, mut gradient: Value) -> Result<()> {
        let (tracer, access) = (self.tracer, &scatter.access);
        let factors = scatter.compared.as_ref().map(|kept| derivatives::extreme_scatter(tracer, scatter, kept));
        let factors = factors.transpose()?;
        if let value @ Some(_) = self.useful_input(variable, 1) {
            let term = tracer.broadcast(&tracer.gather(&gradient, access)?, scatter.width)?;
            self.give(&value, if let Some([_, by_value]) = &factors { scale(tracer, &term, by_value)? } else { term })?;
        }
        if let target @ Some(_) = self.useful_input(variable, 0) {
            if let Some([by_target, _]) = &factors {
                gradient = scale(tracer, &gradient, by_target)?;
            } else if scatter.op.is_none() {
                let zero = tracer.literal(variable.scalar, 0, scatter.width);
                tracer.scatter(&mut gradient, REPLACE, &zero, access)?;
            }
            self.give(&target, gradient)?;
        }
        Ok(())
    }

    /// Undoes a scatter inside a region. Writes are met last first, so one that replaces takes the element's
    /// gradient and leaves none for those before it. Adding zero is a way to read what the region also writes.
    fn write(&mut self, value: &Option<Rc<Variable>>, memory: MemoryId, op: Option<Op>, access: &Access) -> Result<()> {
        let Some(target) = self.targets.get_mut(&memory) else { return Ok(()) };
        let (write, zero) = (derivatives::linear_write(op)?, self.tracer.number(target.scalar, 0.0));
        let taken = self.tracer.scatter(target, Write { returns_old: true, ..write }, &zero, access)?;
        self.give(value, taken)
    }
}
