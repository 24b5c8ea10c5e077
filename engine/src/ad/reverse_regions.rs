//! Reverse mode through recorded loops, conditionals and calls.
//!
//! A branch is taken again, with its arm run backwards. A loop becomes one that counts each lane's iterations down,
//! and for each gets the state back and runs the body backwards.

use super::derivatives::{REPLACE, add};
use super::regions::RegionRule;
use super::reverse::Reverse;
use super::variable::{Rule, Variable};
use crate::array::Scan;
use crate::error::Result;
use crate::limits;
use crate::memory::elements;
use crate::trace::{Arm, Control, Region, Tracer, Value};
use crate::width::Width;
use diverge_kernel::{Op, Scalar};
use std::rc::Rc;

/// Up to this many iterations a lane, on average, running a loop again costs less than storing its states.
const RECOMPUTED_ITERATIONS: u64 = 8;

/// A gradient for each of a region's parameters, and then for each variable that it captures.
type Shares = Vec<Option<Value>>;

/// A loop's state before every iteration: for each parameter that changes, all lanes' values end to end.
struct History {
    starts: Value,
    states: Vec<Option<Value>>,
}

impl Reverse<'_> {
    pub(super) fn region(&mut self, variable: &Variable, rule: &RegionRule) -> Result<()> {
        let (primal, id) = (&*rule.region, variable.id.get());
        let given: Shares =
            (0..primal.arms[0].results.len()).map(|position| self.results.remove(&(id, position))).collect();
        if given.iter().all(Option::is_none) && self.targets.is_empty() {
            return Ok(());
        }
        rule.check()?;
        let shares = match &primal.control {
            Control::Loop(_) => self.repeat(rule, variable.width, given)?,
            control => {
                self.arms(rule, variable.width, &primal.inputs, primal.active.clone(), control.clone(), &given)?
            }
        };
        for (input, share) in rule.inputs.iter().cloned().chain(rule.captured.iter().cloned().map(Some)).zip(shares) {
            share.into_iter().try_for_each(|share| self.give(&input, share))?;
        }
        for target in &rule.targets {
            self.targets.remove(&target.memory).into_iter().try_for_each(|rest| self.give(&target.before, rest))?;
        }
        Ok(())
    }

    /// Records a switch whose arms are the region's, run backwards on `inputs` from the `given` gradients.
    fn arms(
        &mut self,
        rule: &RegionRule,
        width: Width,
        inputs: &[Value],
        active: Option<Value>,
        control: Control,
        given: &[Option<Value>],
    ) -> Result<Shares> {
        let (tracer, primal) = (self.tracer, &*rule.region);
        let receivers: Vec<_> = rule.params.iter().map(Option::as_ref).chain(rule.captured.iter().map(Some)).collect();
        let (inside, outer) = (tracer.enter(primal.scope)?, std::mem::take(&mut self.gradients));
        let mut traced = Vec::new();
        for arm in &rule.arms {
            for (result, gradient) in arm.results.iter().zip(given) {
                gradient.iter().try_for_each(|gradient| self.give(result, gradient.clone()))?;
            }
            for variable in arm.variables.iter().rev().filter(|variable| !matches!(variable.rule, Rule::Param)) {
                let gradient = self.gradients.remove(&variable.id.get());
                self.propagate(variable, gradient)?;
            }
            let shares: Shares =
                receivers.iter().map(|receiver| self.gradients.remove(&(*receiver)?.id.get())).collect();
            traced.push((shares, inside.take_effects()));
        }
        self.gradients = outer;
        let found =
            |position: usize| Some((position, traced.iter().find_map(|(shares, _)| shares[position].as_ref())?.scalar));
        let nonzero: Vec<(usize, Scalar)> = (0..receivers.len()).filter_map(found).collect();
        let arm = |(mut shares, effects): (Shares, _)| {
            let share = |&(position, scalar): &(usize, _)| {
                shares[position].take().unwrap_or_else(|| tracer.number(scalar, 0.0))
            };
            Arm { results: nonzero.iter().map(share).collect(), effects }
        };
        let (params, inputs, arms) = (primal.params.clone(), inputs.to_vec(), traced.into_iter().map(arm).collect());
        let outputs =
            inside.close(&Rc::new(Region { scope: primal.scope, params, inputs, active, control, arms }), width)?;
        let mut shares = vec![None; receivers.len()];
        nonzero.iter().zip(outputs).for_each(|(&(position, _), output)| shares[position] = Some(output));
        Ok(shares)
    }

    fn repeat(&mut self, rule: &RegionRule, width: Width, given: Shares) -> Result<Shares> {
        let (tracer, primal) = (self.tracer, &*rule.region);
        let count = rerun(tracer, primal, width, None, |_| Ok(()))?.swap_remove(primal.params.len());
        let history = History::record(tracer, primal, width, &count)?;
        let inside = tracer.enter(tracer.fresh_id())?;
        let left = inside.param(Scalar::U32, width);
        let iteration = formula!(tracer, Scalar::U32, Sub(left, [1.0]));
        let state = match history {
            Some(history) => history.state(tracer, primal, &iteration)?,
            None => rerun(tracer, primal, width, Some(&iteration), |_| Ok(()))?,
        };
        let receivers = rule.params.iter().map(Option::as_ref).chain(rule.captured.iter().map(Some));
        let carried: Shares = receivers.map(|receiver| Some(inside.param(receiver?.scalar, width))).collect();
        let (slots, only_arm) = (primal.params.len(), Control::Switch(tracer.number(Scalar::U32, 0.0)));
        let shares = self.arms(rule, width, &state[..slots], None, only_arm, &carried[..slots])?;

        let condition = formula!(tracer, Scalar::U32, Ne(left, [0.0]));
        let (mut params, mut inputs, mut results, mut positions) = (vec![left], vec![count], vec![iteration], vec![]);
        for (position, (param, share)) in carried.iter().zip(shares).enumerate() {
            let Some(param) = param.clone().filter(|_| position < slots || share.is_some()) else { continue };
            let zero = tracer.number(param.scalar, 0.0);
            inputs.push(given.get(position).cloned().flatten().unwrap_or(zero.clone()));
            // The state's gradient is replaced in each iteration, and a captured variable's is added to.
            results.push(add(tracer, (position >= slots).then(|| param.clone()), share.unwrap_or(zero))?);
            params.push(param);
            positions.push(position);
        }
        let arms = vec![Arm { results, effects: inside.take_effects() }];
        let region =
            Region { scope: inside.scope, params, inputs, active: None, control: Control::Loop(condition), arms };
        let mut shares = vec![None; carried.len()];
        let outputs = inside.close(&Rc::new(region), width)?.into_iter().skip(1);
        positions.into_iter().zip(outputs).for_each(|(position, output)| shares[position] = Some(output));
        Ok(shares)
    }
}

/// Records a loop again without its effects, to its end or for some `iterations`, and gives its state followed by
/// the number of iterations. `visit` traces further effects, given the number of the iteration.
fn rerun(
    tracer: &Tracer,
    primal: &Region,
    width: Width,
    iterations: Option<&Value>,
    visit: impl FnOnce(&Value) -> Result<()>,
) -> Result<Vec<Value>> {
    let inside = tracer.enter(primal.scope)?;
    let counter = inside.param(Scalar::U32, width);
    visit(&counter)?;
    let control = match iterations {
        Some(iterations) => Control::Loop(tracer.op(Op::Lt, &[&counter, iterations])?),
        None => primal.control.clone(),
    };
    let followed_by = |values: &[Value], last: Value| values.iter().cloned().chain([last]).collect();
    let results = followed_by(&primal.arms[0].results, formula!(tracer, Scalar::U32, Add(counter, [1.0])));
    let region = Region {
        scope: primal.scope,
        params: followed_by(&primal.params, counter),
        inputs: followed_by(&primal.inputs, tracer.number(Scalar::U32, 0.0)),
        active: primal.active.clone(),
        control,
        arms: vec![Arm { results, effects: inside.take_effects() }],
    };
    inside.close(&Rc::new(region), width)
}

impl History {
    /// Stores a long loop's states, which keeps reverse mode linear in its length. That needs their number, so it
    /// cannot be done inside another region, nor be replayed.
    fn record(tracer: &Tracer, primal: &Region, width: Width, count: &Value) -> Result<Option<History>> {
        if tracer.scope().is_some() || tracer.recorder.borrow().is_some() {
            return Ok(None);
        }
        tracer.evaluate([count])?;
        let total: u64 = elements::<u32>(&tracer.read(count)?.buffer.bytes()?).map(u64::from).sum();
        if total <= RECOMPUTED_ITERATIONS * width.lanes as u64 || total > limits::WIDTH as u64 {
            return Ok(None);
        }
        let starts = tracer.prefix_sum(count, Scan { exclusive: true, reverse: false })?;
        let storage = |(param, next): (&Value, &Value)| {
            (param.id != next.id).then(|| tracer.literal(param.scalar, 0, (total as usize).into()))
        };
        let mut states: Vec<_> = primal.params.iter().zip(&primal.arms[0].results).map(storage).collect();
        rerun(tracer, primal, width, None, |iteration| {
            let access = tracer.access(&tracer.op(Op::Add, &[&starts, iteration])?, None)?;
            for (states, param) in states.iter_mut().zip(&primal.params) {
                states.iter_mut().try_for_each(|states| tracer.scatter(states, REPLACE, param, &access).map(drop))?;
            }
            Ok(())
        })?;
        Ok(Some(History { starts, states }))
    }

    fn state(&self, tracer: &Tracer, primal: &Region, iteration: &Value) -> Result<Vec<Value>> {
        let access = tracer.access(&tracer.op(Op::Add, &[&self.starts, iteration])?, None)?;
        let value = |(states, input): (&Option<Value>, &Value)| match states {
            Some(states) => tracer.gather(states, &access),
            None => Ok(input.clone()),
        };
        self.states.iter().zip(&primal.inputs).map(value).collect()
    }
}
