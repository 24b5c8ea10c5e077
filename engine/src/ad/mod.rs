//! Automatic differentiation, forward and in reverse. Derivatives are traced like any other operations, so they
//! fuse with the values that they need.

mod derivatives;
mod forward;
mod regions;
mod reverse;
mod reverse_regions;
mod variable;

pub(crate) use regions::{RegionLog, Tape};
pub(crate) use variable::{Rule, Variable};

use crate::array::Array;
use crate::engine::Engine;
use crate::error::{Error, Result, expect_type};
use crate::faults::Fault;
use crate::trace::{Access, Value};
use crate::width::Width;
use diverge_kernel::Op;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;
use variable::{Inputs, Scatter, ancestors};

/// A tangent or a gradient for some variables. The others' are zero.
type Derivatives = FxHashMap<crate::trace::Id, Value>;

impl Array {
    /// The same values as a new input of differentiation, cut off from whatever they were computed from.
    pub fn with_grad(&self) -> Result<Array> {
        let value = self.read()?;
        if !value.scalar.is_float() {
            return Err(Error::Type { what: "an array with a gradient", expected: "a float", found: value.scalar });
        }
        if value.scope.is_some() {
            return Err(Error::Symbolic);
        }
        self.engine.tape().is_used.set(true);
        let variable = self.engine.variable(value, Inputs::new(), Rule::Leaf(RefCell::default()));
        Ok(Array { variable: Some(variable), ..self.clone() })
    }

    /// The same values, as a constant to differentiation.
    #[must_use]
    pub fn detach(&self) -> Array {
        let leaks = self.engine.tracer().has_fault(Fault::DetachLeaks);
        if leaks { self.clone() } else { self.engine.wrap(self.value.clone()) }
    }

    /// Whether the array may depend on one that came from [`with_grad`](Self::with_grad).
    pub fn has_grad(&self) -> bool {
        self.connected().is_some()
    }

    /// Adds the gradient of the sum of this array's elements to the [`grad`](Self::grad) of every input.
    pub fn backward(&self) -> Result<()> {
        let (tracer, root) = (self.engine.tracer(), self.connected().ok_or(Error::NoGradient)?);
        let one = self.engine.wrap(tracer.number(self.scalar(), 1.0));
        let [variables, _] = ancestors([root], None);
        let leaves: Vec<_> = variables.into_iter().filter(|variable| matches!(variable.rule, Rule::Leaf(_))).collect();
        let mut gradients = self.engine.differentiate(&[(self, &one)], |seeds| reverse::run(tracer, seeds, &leaves))?;
        for leaf in leaves {
            if let (Rule::Leaf(total), Some(gradient)) = (&leaf.rule, gradients.remove(&leaf.id.get())) {
                tracer.record(|recorder| recorder.touch_gradient(leaf.id.get()));
                total.replace(Some(derivatives::add(tracer, total.take(), gradient)?));
            }
        }
        Ok(())
    }

    /// What [`backward`](Self::backward) has added up for this input.
    pub fn grad(&self) -> Result<Array> {
        let total = self.total()?.borrow().clone();
        Ok(self.or_zeros(total))
    }

    pub fn clear_grad(&self) -> Result<()> {
        self.total()?.take();
        Ok(())
    }

    fn total(&self) -> Result<&RefCell<Option<Value>>> {
        let Some(Variable { id, rule: Rule::Leaf(total), .. }) = self.variable.as_deref() else {
            return Err(Error::NoGradient);
        };
        self.engine.tracer().record(|recorder| recorder.touch_gradient(id.get()));
        Ok(total)
    }

    fn or_zeros(&self, derivative: Option<Value>) -> Array {
        self.engine.wrap(derivative.unwrap_or_else(|| self.engine.tracer().literal(self.scalar(), 0, self.extent())))
    }

    fn connected(&self) -> Option<Rc<Variable>> {
        self.variable.clone().filter(|variable| variable.is_connected())
    }
}

impl Engine {
    /// Forward mode: the tangents of `outputs`, given pairs of an input and its tangent.
    ///
    /// Neither this nor [`gradients`](Self::gradients) changes any array, and what they give is detached.
    ///
    /// ```
    /// # let engine = diverge_engine::Engine::default();
    /// let x = engine.array(&[1.0f32, 4.0])?.with_grad()?;
    /// let tangents = engine.tangents(&[(&x, &engine.literal(1.0f32))], &[&x.sqrt()])?;
    /// assert_eq!(tangents[0].to_vec::<f32>()?, [0.5, 0.25]);
    /// # Ok::<(), diverge_engine::Error>(())
    /// ```
    pub fn tangents(&self, seeds: &[(&Array, &Array)], outputs: &[&Array]) -> Result<Vec<Array>> {
        self.derivatives_of(seeds, outputs, forward::run)
    }

    /// Reverse mode: the gradients of `inputs`, given pairs of an output and its gradient.
    pub fn gradients(&self, seeds: &[(&Array, &Array)], inputs: &[&Array]) -> Result<Vec<Array>> {
        self.derivatives_of(seeds, inputs, reverse::run)
    }

    fn derivatives_of(
        &self,
        seeds: &[(&Array, &Array)],
        wanted: &[&Array],
        run: fn(&crate::trace::Tracer, Seeds, &[Rc<Variable>]) -> Result<Derivatives>,
    ) -> Result<Vec<Array>> {
        self.values(wanted.iter().copied())?;
        let variables: Vec<_> = wanted.iter().filter_map(|array| array.connected()).collect();
        let found = self.differentiate(seeds, |seeds| run(self.tracer(), seeds, &variables))?;
        let derivative = |array: &Array| found.get(&array.variable.as_ref()?.id.get()).cloned();
        Ok(wanted.iter().map(|array| array.or_zeros(derivative(array))).collect())
    }

    fn differentiate(
        &self,
        seeds: &[(&Array, &Array)],
        run: impl FnOnce(Seeds) -> Result<Derivatives>,
    ) -> Result<Derivatives> {
        if self.tracer().scope().is_some() {
            return Err(Error::Unsupported("differentiating from inside a recorded loop, conditional or call"));
        }
        let mut checked = Seeds::new();
        for (array, seed) in seeds {
            expect_type("the seed of a derivative", self.value(array)?.scalar, self.value(seed)?.scalar)?;
            let seed = seed.broadcast(array.extent())?.value;
            checked.extend(array.connected().map(|variable| (variable, seed)));
        }
        // Every gather and scatter has kept the mask that it ran under.
        let _unmasked = self.tracer().under(None);
        run(checked)
    }

    fn variable(&self, value: &Value, inputs: Inputs, rule: Rule) -> Rc<Variable> {
        let tracer = self.tracer();
        let used = match &rule {
            Rule::Lanewise(_, operands) => tracer.innermost(operands.iter().map(|operand| operand.scope)),
            Rule::Gather(_) | Rule::Write(..) | Rule::Region(_) => tracer.scope(),
            _ => None,
        };
        let scope = tracer.innermost(inputs.iter().flatten().map(|input| input.scope).chain([used, value.scope]));
        let (id, inputs) = (tracer.fresh_id().into(), inputs.into());
        Rc::new(Variable { id, inputs, scalar: value.scalar, width: value.width, scope, rule })
    }

    /// The array for a node that was computed from `operands` as `rule` says.
    pub(crate) fn derived(&self, value: Value, operands: &[&Array], rule: impl FnOnce(&Value) -> Rule) -> Array {
        let variable = (value.scalar.is_float() && operands.iter().any(|operand| operand.has_grad()))
            .then(|| self.variable(&value, operands.iter().map(|operand| operand.connected()).collect(), rule(&value)));
        Array { engine: self.clone(), value, variable }
    }

    /// The variable of an array whose node has just been scattered to.
    pub(crate) fn scattered(
        &self,
        target: &Array,
        value: &Array,
        op: Option<Op>,
        access: Access,
        width: Width,
        before: Option<Value>,
    ) -> Option<Rc<Variable>> {
        if self.tracer().scope().is_some() {
            return self.log_write(target, value, op, access);
        }
        let rule = |after: &Value| {
            let compared = before.map(|before| [before, value.value.clone(), after.clone()]);
            Rule::Scatter(Box::new(Scatter { op, access, width, compared }))
        };
        self.derived(target.value.clone(), &[target, value], rule).variable
    }
}

/// Where differentiation starts. Each value has its variable's type and width.
type Seeds = Vec<(Rc<Variable>, Value)>;
