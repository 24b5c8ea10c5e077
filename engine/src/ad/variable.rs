//! The graph of differentiable variables. It lies beside the trace, which simplification keeps reshaping.

use super::regions::RegionRule;
use crate::array::Scan;
use crate::memory::MemoryId;
use crate::teardown;
use crate::trace::{Access, Args, Id, Scope, Value};
use crate::width::Width;
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// One for each operand, if it is differentiable.
pub(crate) type Inputs = SmallVec<Option<Rc<Variable>>, 3>;

/// A variable owns all that its derivative needs, so no handle can dangle.
pub(crate) struct Variable {
    /// This and `inputs` change only for an array that a region scatters to, when the region ends.
    pub id: Cell<Id>,
    pub inputs: RefCell<Inputs>,
    pub scalar: Scalar,
    pub width: Width,
    pub scope: Scope,
    pub rule: Rule,
}

/// How a variable depends on its inputs.
#[derive(Default)]
pub(crate) enum Rule {
    /// An input of differentiation, with the gradient that it has gathered.
    Leaf(RefCell<Option<Value>>),
    /// A parameter of a region.
    #[default]
    Param,
    /// A conversion or a broadcast.
    Identity,
    /// The operands are followed by the result. A linear operation keeps none.
    Lanewise(Op, Args),
    Gather(Access),
    /// Its inputs are the target and the value.
    Scatter(Box<Scatter>),
    Sum,
    /// Any other reduction, with its operand and result.
    Reduce(Op, [Value; 2]),
    PrefixSum(Scan),
    Region(Box<RegionRule>),
    /// One result of its input, a region.
    Output(usize),
    /// The contents of some memory after its input, a region, has scattered to it.
    Written(MemoryId),
    /// A scatter of its input inside a region.
    Write(MemoryId, Option<Op>, Access),
}

pub(crate) struct Scatter {
    pub op: Option<Op>,
    pub access: Access,
    /// The lanes that write.
    pub width: Width,
    /// Unless the scatter is linear: the target before, the value, and the target after.
    pub compared: Option<[Value; 3]>,
}

impl Rule {
    pub fn lanewise(op: Op, operands: &[&Value], result: &Value) -> Rule {
        let kept = match op {
            Op::Add | Op::Sub | Op::Neg => Args::new(),
            Op::Select => [operands[0].clone()].into_iter().collect(),
            _ => operands.iter().copied().chain([result]).cloned().collect(),
        };
        Rule::Lanewise(op, kept)
    }

    pub fn reduce(op: Op, operand: &Value, result: &Value) -> Rule {
        if op == Op::Add { Rule::Sum } else { Rule::Reduce(op, [operand.clone(), result.clone()]) }
    }
}

impl Variable {
    pub fn input(&self, position: usize) -> Option<Rc<Variable>> {
        self.inputs.borrow().get(position)?.clone()
    }

    /// False for the target of a region that turned out to have nothing to differentiate.
    pub fn is_connected(&self) -> bool {
        !matches!(self.rule, Rule::Written(_)) || self.input(0).is_some()
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        teardown::release((self.inputs.take(), std::mem::take(&mut self.rule)));
    }
}

/// The variables of `scope` that `roots` depend on, inputs first, and those of other scopes that they use directly.
pub(crate) fn ancestors(roots: impl IntoIterator<Item = Rc<Variable>>, scope: Scope) -> [Vec<Rc<Variable>>; 2] {
    let (mut unvisited, mut seen): (Vec<_>, _) = (roots.into_iter().collect(), FxHashSet::default());
    let [mut inside, mut outside] = [Vec::new(), Vec::new()];
    while let Some(variable) = unvisited.pop() {
        if !seen.insert(variable.id.get()) {
            continue;
        }
        if variable.scope == scope {
            unvisited.extend(variable.inputs.borrow().iter().flatten().cloned());
            inside.push(variable);
        } else {
            outside.push(variable);
        }
    }
    inside.sort_unstable_by_key(|variable| variable.id.get());
    [inside, outside]
}
