//! What differentiation notes while a loop, conditional or call is recorded.

use super::variable::{Inputs, Rule, Variable, ancestors};
use crate::array::Array;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::memory::MemoryId;
use crate::trace::{Access, Id, Region, Scope, Value};
use crate::width::Width;
use diverge_kernel::Op;
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct Tape {
    /// Until an array has a gradient, regions make no variables.
    pub(super) is_used: Cell<bool>,
    /// For each open region: the writes of its current arm, and the regions there that hold some.
    writes: RefCell<Vec<Vec<Rc<Variable>>>>,
    /// What the open regions scatter to, each with the variable for its contents afterwards.
    targets: RefCell<Vec<(Target, Rc<Variable>)>>,
}

/// An array of floats that a region scatters to.
pub(super) struct Target {
    pub memory: MemoryId,
    pub before: Option<Rc<Variable>>,
    pub zeros: Value,
}

pub(crate) struct RegionRule {
    pub(super) region: Rc<Region>,
    pub(super) params: Vec<Option<Rc<Variable>>>,
    pub(super) inputs: Vec<Option<Rc<Variable>>>,
    pub(super) arms: Vec<ArmRule>,
    /// The variables from outside that the arms use.
    pub(super) captured: Vec<Rc<Variable>>,
    /// Only the outermost region has these.
    pub(super) targets: Vec<Target>,
    forgotten: Option<Id>,
}

pub(super) struct ArmRule {
    pub results: Vec<Option<Rc<Variable>>>,
    /// The variables of the arm, inputs first.
    pub variables: Vec<Rc<Variable>>,
}

impl RegionRule {
    pub(super) fn check(&self) -> Result<()> {
        self.forgotten.map_or(Ok(()), |id| Err(Error::Internal(format!("referenced an unknown variable a{id}"))))
    }
}

/// The variables of a region that is being recorded.
pub(crate) struct RegionLog<'a> {
    engine: &'a Engine,
    scope: Scope,
    depth: usize,
    params: Vec<Option<Rc<Variable>>>,
    inputs: Vec<Option<Rc<Variable>>>,
    arms: Vec<ArmRule>,
    captured: Vec<Rc<Variable>>,
    has_writes: bool,
}

impl Drop for RegionLog<'_> {
    fn drop(&mut self) {
        self.engine.tape().writes.borrow_mut().truncate(self.depth);
        if self.depth == 0 {
            self.engine.tape().targets.take();
        }
    }
}

impl<'a> RegionLog<'a> {
    pub fn open(engine: &'a Engine) -> Self {
        let mut writes = engine.tape().writes.borrow_mut();
        writes.push(Vec::new());
        let (scope, depth) = (engine.tracer().scope(), writes.len() - 1);
        RegionLog {
            engine,
            scope,
            depth,
            params: vec![],
            inputs: vec![],
            arms: vec![],
            captured: vec![],
            has_writes: false,
        }
    }

    /// Every float gets a variable, since a loop's state may come to depend on one in a later iteration.
    pub fn param(&mut self, input: &Array, value: Value) -> Array {
        let is_tracked = value.scalar.is_float() && self.engine.tape().is_used.get();
        let variable = is_tracked.then(|| self.engine.variable(&value, Inputs::new(), Rule::Param));
        self.params.push(variable.clone());
        self.inputs.push(input.connected());
        Array { engine: self.engine.clone(), value, variable }
    }

    pub fn end_arm(&mut self, results: &[Array]) {
        let results: Vec<_> = results.iter().map(Array::connected).collect();
        let writes = std::mem::take(&mut self.engine.tape().writes.borrow_mut()[self.depth]);
        self.has_writes |= !writes.is_empty();
        let [variables, captured] = ancestors(results.iter().flatten().cloned().chain(writes), self.scope);
        self.captured.extend(captured);
        self.arms.push(ArmRule { results, variables });
    }

    /// Gives the region's results their variables. The region's scope has been closed.
    pub fn close(mut self, region: Rc<Region>, width: Width, outputs: Vec<Value>, is_call: bool) -> Vec<Array> {
        let (engine, mut seen) = (self.engine, FxHashSet::default());
        self.captured.retain(|variable| seen.insert(variable.id.get()));
        let targets = if self.depth == 0 { engine.tape().targets.take() } else { Vec::new() };
        let (targets, written): (Vec<Target>, Vec<_>) = targets.into_iter().unzip();
        let used =
            self.inputs.iter().flatten().chain(&self.captured).chain(targets.iter().flat_map(|target| &target.before));
        let used: Inputs = used.cloned().map(Some).collect();
        // A write of constants still erases the derivative of what it replaces.
        if used.is_empty() && !(self.has_writes && self.depth > 0) {
            return outputs.into_iter().map(|output| engine.wrap(output)).collect();
        }
        let forgets = (is_call || region.is_loop()) && engine.tracer().has_fault(Fault::UnknownVariable);
        let forgotten = used.iter().flatten().find(|used| forgets && matches!(used.rule, Rule::Lanewise(..)));
        let rule = RegionRule {
            region,
            params: std::mem::take(&mut self.params),
            inputs: std::mem::take(&mut self.inputs),
            arms: std::mem::take(&mut self.arms),
            captured: std::mem::take(&mut self.captured),
            targets,
            forgotten: forgotten.map(|variable| variable.id.get()),
        };
        let shape = engine.tracer().literal(diverge_kernel::Scalar::Bool, 0, width);
        let owner = engine.variable(&shape, used, Rule::Region(Box::new(rule)));
        let from_owner = || [Some(owner.clone())].into_iter().collect::<Inputs>();
        if self.has_writes && self.depth > 0 {
            engine.tape().writes.borrow_mut()[self.depth - 1].push(owner.clone());
        }
        for variable in written {
            variable.id.set(engine.tracer().fresh_id());
            variable.inputs.replace(from_owner());
        }
        let output = |(position, value): (usize, Value)| {
            let variable =
                value.scalar.is_float().then(|| engine.variable(&value, from_owner(), Rule::Output(position)));
            Array { engine: engine.clone(), value, variable }
        };
        outputs.into_iter().enumerate().map(output).collect()
    }
}

impl Engine {
    /// Notes a scatter inside a region, and gives the variable that its target has once the outermost one ends.
    pub(super) fn log_write(
        &self,
        target: &Array,
        value: &Array,
        op: Option<Op>,
        access: Access,
    ) -> Option<Rc<Variable>> {
        let tape = self.tape();
        let memory = target.value.memory().filter(|_| target.scalar().is_float() && tape.is_used.get())?.id;
        let write =
            self.variable(&value.value, [value.connected()].into_iter().collect(), Rule::Write(memory, op, access));
        tape.writes.borrow_mut().last_mut()?.push(write);
        let mut targets = tape.targets.borrow_mut();
        if let Some((_, after)) = targets.iter().find(|(known, _)| known.memory == memory) {
            return Some(after.clone());
        }
        let after = self.variable(&target.value, Inputs::new(), Rule::Written(memory));
        let zeros = self.tracer().literal(target.scalar(), 0, target.extent());
        targets.push((Target { memory, before: target.connected(), zeros }, after.clone()));
        Some(after)
    }
}
