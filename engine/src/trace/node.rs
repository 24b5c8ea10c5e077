//! The graph that tracing builds.

use crate::memory::Memory;
use crate::teardown;
use crate::width::Width;
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::cell::{Ref, RefCell};
use std::num::NonZero;
use std::rc::Rc;

pub(crate) type Value = Rc<Node>;
pub(crate) type Args = SmallVec<Value, 3>;

/// Ids only grow, so that sorting by them puts operands first.
pub(crate) type Id = NonZero<u64>;

/// The inside of a recorded loop, conditional or call, or `None` for what lies outside them all.
pub(crate) type Scope = Option<Id>;

pub(crate) struct Node {
    pub id: Id,
    pub scalar: Scalar,
    pub width: Width,
    /// The innermost scope that the node depends on. It is computed there, wherever it was traced.
    pub scope: Scope,
    /// The last batch of writes that must have run before the node can be computed.
    pub batch: u64,
    /// The outermost region that scatters to this node's memory.
    pub writer: Scope,
    /// Evaluation replaces this with [`Kind::Data`], which frees the operands.
    pub definition: RefCell<Definition>,
}

#[derive(Default)]
pub(crate) struct Definition {
    pub kind: Kind,
    /// What the node reads in its own lane.
    pub args: Args,
}

#[derive(Clone, Default)]
pub(crate) enum Kind {
    Literal(u64),
    Data(Memory),
    /// The number of the lane.
    Lane,
    Op(Op),
    /// The operand at another width.
    Broadcast,
    /// Reads the evaluated source, given an index and a mask.
    Gather(Value),
    /// Writes a value, given an index and a mask. The node stands for what was there before.
    Write(Write, Memory),
    /// One of [`Region::params`].
    #[default]
    Param,
    /// Its operands are all that it uses from outside.
    Region(Rc<Region>),
    /// One result of the operand, a region.
    Output(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Write {
    /// Combines the value with what is there. Without one, the value replaces it.
    pub op: Option<Op>,
    pub returns_old: bool,
}

/// A recorded loop, conditional or call. Differentiation makes further regions that share its scope, and so its
/// parameters and the nodes of its body.
pub(crate) struct Region {
    pub scope: Id,
    pub params: Vec<Value>,
    /// The first value of each parameter.
    pub inputs: Vec<Value>,
    /// The lanes that enter. On the others a loop gives its inputs, and a switch zeros.
    pub active: Option<Value>,
    pub control: Control,
    pub arms: Vec<Arm>,
}

#[derive(Clone)]
pub(crate) enum Control {
    /// While this holds, the results of the one arm become the parameters.
    Loop(Value),
    /// The position of the arm to take.
    Switch(Value),
}

pub(crate) struct Arm {
    pub results: Vec<Value>,
    /// Writes, and regions that hold some.
    pub effects: Vec<Value>,
}

impl Control {
    pub fn value(&self) -> &Value {
        let (Control::Loop(value) | Control::Switch(value)) = self;
        value
    }
}

impl Region {
    pub fn is_loop(&self) -> bool {
        matches!(self.control, Control::Loop(_))
    }

    /// Everything that the region names, except its parameters.
    pub fn roots(&self) -> impl Iterator<Item = &Value> {
        let in_arms = self.arms.iter().flat_map(|arm| arm.results.iter().chain(&arm.effects));
        self.inputs.iter().chain(&self.active).chain([self.control.value()]).chain(in_arms)
    }
}

impl Node {
    pub fn kind(&self) -> Ref<'_, Kind> {
        Ref::map(self.definition.borrow(), |definition| &definition.kind)
    }

    pub fn args(&self) -> Ref<'_, [Value]> {
        Ref::map(self.definition.borrow(), |definition| &definition.args[..])
    }

    pub fn literal(&self) -> Option<u64> {
        if let Kind::Literal(bits) = *self.kind() { Some(bits) } else { None }
    }

    pub fn memory(&self) -> Option<Memory> {
        if let Kind::Data(memory) = &*self.kind() { Some(memory.clone()) } else { None }
    }

    /// Whether only a kernel can give the node's elements.
    pub fn is_lazy(&self) -> bool {
        !matches!(*self.kind(), Kind::Literal(_) | Kind::Data(_))
    }

    pub fn become_data(&self, memory: Memory) {
        self.definition.replace(Definition { kind: Kind::Data(memory), args: Args::new() });
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if !self.definition.get_mut().args.is_empty() {
            teardown::release(self.definition.take());
        }
    }
}

/// The roots and what they depend on, operands first. Only nodes that pass `is_wanted` are listed and looked into.
pub(crate) fn dependencies<'a>(
    roots: impl IntoIterator<Item = &'a Value>,
    mut is_wanted: impl FnMut(&Value) -> bool,
) -> Vec<Value> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut visit = |node: &Value, found: &mut Vec<Value>| {
        if seen.insert(node.id) && is_wanted(node) {
            found.push(node.clone());
        }
    };
    roots.into_iter().for_each(|root| visit(root, &mut found));
    let mut next = 0;
    while let Some(node) = found.get(next).cloned() {
        node.args().iter().for_each(|arg| visit(arg, &mut found));
        next += 1;
    }
    found.sort_unstable_by_key(|node| node.id);
    found
}
