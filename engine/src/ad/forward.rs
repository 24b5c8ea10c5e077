//! Forward mode.

use super::derivatives::{self, ADD, REPLACE, add, scale};
use super::regions::{ArmRule, RegionRule};
use super::variable::{Rule, Scatter, Variable, ancestors};
use super::{Derivatives, Seeds};
use crate::error::Result;
use crate::memory::MemoryId;
use crate::trace::{Arm, Id, Inside, Region, Tracer, Value};
use diverge_kernel::Op;
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub(super) fn run(tracer: &Tracer, seeds: Seeds, outputs: &[Rc<Variable>]) -> Result<Derivatives> {
    let mut forward = Forward { tracer, tangents: <_>::default(), results: <_>::default(), targets: <_>::default() };
    let mut seeded = Derivatives::default();
    for (variable, seed) in seeds {
        let sum = add(tracer, seeded.remove(&variable.id.get()), seed)?;
        seeded.insert(variable.id.get(), sum);
    }
    let [variables, _] = ancestors(outputs.iter().cloned(), None);
    for variable in &variables {
        let tangent = match (forward.tangent(variable)?, seeded.remove(&variable.id.get())) {
            (tangent, Some(seed)) => Some(add(tracer, tangent, seed)?),
            (tangent, None) => tangent,
        };
        forward.set(variable, tangent)?;
    }
    Ok(forward.tangents)
}

struct Forward<'a> {
    tracer: &'a Tracer,
    tangents: Derivatives,
    /// The tangents of each region's results.
    results: FxHashMap<(Id, usize), Value>,
    /// The tangents of the arrays that regions scatter to.
    targets: FxHashMap<MemoryId, Value>,
}

impl Forward<'_> {
    fn of(&self, variable: &Option<Rc<Variable>>) -> Option<Value> {
        self.tangents.get(&variable.as_ref()?.id.get()).cloned()
    }

    fn or_zero(&self, tangent: Option<Value>, like: &Value) -> Value {
        tangent.unwrap_or_else(|| self.tracer.number(like.scalar, 0.0))
    }

    fn set(&mut self, variable: &Variable, tangent: Option<Value>) -> Result<()> {
        if let Some(tangent) = tangent {
            let tangent = self.tracer.broadcast(&self.tracer.cast(&tangent, variable.scalar)?, variable.width)?;
            self.tangents.insert(variable.id.get(), tangent);
        }
        Ok(())
    }

    fn tangent(&mut self, variable: &Variable) -> Result<Option<Value>> {
        let (tracer, first) = (self.tracer, self.of(&variable.input(0)));
        let owner = || variable.input(0).map(|owner| owner.id.get());
        Ok(match (&variable.rule, first) {
            (Rule::Lanewise(op, kept), _) => {
                let mut sum = None;
                for (position, input) in variable.inputs.borrow().iter().enumerate() {
                    if let Some(tangent) = self.of(input)
                        && let Some(term) = derivatives::lanewise(tracer, *op, kept, position, &tangent)?
                    {
                        sum = Some(add(tracer, sum, term)?);
                    }
                }
                sum
            }
            (Rule::Scatter(scatter), target) => self.scatter(variable, scatter, target)?,
            (Rule::Region(rule), _) => self.region(variable, rule).map(|()| None)?,
            (Rule::Output(position), _) => owner().and_then(|owner| self.results.get(&(owner, *position)).cloned()),
            (Rule::Written(memory), _) => self.targets.remove(memory),
            (Rule::Write(memory, op, access), tangent) => {
                if let Some(target) = self.targets.get_mut(memory) {
                    let tangent = tangent.unwrap_or_else(|| tracer.number(variable.scalar, 0.0));
                    tracer.scatter(target, derivatives::linear_write(*op)?, &tangent, access)?;
                }
                None
            }
            (Rule::Leaf(_) | Rule::Param, _) | (_, None) => None,
            (Rule::Identity, tangent) => tangent,
            (Rule::Gather(access), Some(tangent)) => Some(tracer.gather(&tangent, access)?),
            (Rule::Sum, Some(tangent)) => Some(tracer.reduce(Op::Add, &tangent)?),
            (Rule::Reduce(op, kept), Some(tangent)) => {
                Some(tracer.reduce(Op::Add, &scale(tracer, &tangent, &derivatives::reduction(tracer, *op, kept)?)?)?)
            }
            (Rule::PrefixSum(scan), Some(tangent)) => Some(tracer.prefix_sum(&tangent, *scan)?),
        })
    }

    fn scatter(&self, variable: &Variable, scatter: &Scatter, target: Option<Value>) -> Result<Option<Value>> {
        let (tracer, value) = (self.tracer, self.of(&variable.input(1)));
        if target.is_none() && value.is_none() {
            return Ok(None);
        }
        let mut target = target.unwrap_or_else(|| tracer.literal(variable.scalar, 0, variable.width));
        let mut value = tracer.broadcast(&self.or_zero(value, &target), scatter.width)?;
        if let Some(compared) = &scatter.compared {
            let [by_target, by_value] = derivatives::extreme_scatter(tracer, scatter, compared)?;
            (target, value) = (scale(tracer, &target, &by_target)?, scale(tracer, &value, &by_value)?);
        }
        tracer.scatter(&mut target, if scatter.op.is_some() { ADD } else { REPLACE }, &value, &scatter.access)?;
        Ok(Some(target))
    }

    /// Records the region again, around the same body, with tangents beside its values.
    fn region(&mut self, variable: &Variable, rule: &RegionRule) -> Result<()> {
        let is_reached = variable.inputs.borrow().iter().any(|input| self.of(input).is_some());
        if !is_reached && (variable.scope.is_none() || self.targets.is_empty()) {
            return Ok(());
        }
        rule.check()?;
        for target in &rule.targets {
            self.targets.insert(target.memory, self.of(&target.before).unwrap_or_else(|| target.zeros.clone()));
        }
        let primal = &*rule.region;
        let inside = self.tracer.enter(primal.scope)?;
        let (mut params, mut inputs) = (primal.params.clone(), primal.inputs.clone());
        let results = &primal.arms[0].results;
        let tracked: Vec<usize> = if primal.is_loop() {
            (0..results.len()).filter(|&position| rule.params[position].is_some()).collect()
        } else {
            (0..results.len()).filter(|&position| results[position].scalar.is_float()).collect()
        };
        for ((param, input), like) in rule.params.iter().zip(&rule.inputs).zip(&primal.params) {
            let (Some(param), mut tangent) = (param, self.of(input)) else { continue };
            if primal.is_loop() {
                inputs.push(self.or_zero(tangent, like));
                tangent = Some(inside.param(like.scalar, variable.width));
                params.extend(tangent.clone());
            }
            self.set(param, tangent)?;
        }
        let carried = if primal.is_loop() { &results[..] } else { &[] };
        let arms = rule.arms.iter().map(|arm| self.arm(&inside, arm, carried, &tracked, results));
        let arms = arms.collect::<Result<_>>()?;
        let (active, control) = (primal.active.clone(), primal.control.clone());
        let region = Rc::new(Region { scope: primal.scope, params, inputs, active, control, arms });
        let tangents = inside.close(&region, variable.width)?.into_iter().skip(carried.len());
        self.results.extend(tracked.into_iter().map(|position| (variable.id.get(), position)).zip(tangents));
        Ok(())
    }

    /// An arm that gives `carried`, and then the tangents of the `tracked` results.
    fn arm(
        &mut self,
        inside: &Inside,
        arm: &ArmRule,
        carried: &[Value],
        tracked: &[usize],
        like: &[Value],
    ) -> Result<Arm> {
        for variable in &arm.variables {
            let tangent = self.tangent(variable)?;
            self.set(variable, tangent)?;
        }
        let tangents = tracked.iter().map(|&position| self.or_zero(self.of(&arm.results[position]), &like[position]));
        Ok(Arm { results: carried.iter().cloned().chain(tangents).collect(), effects: inside.take_effects() })
    }
}
