//! Opening and closing the scopes of recorded loops, conditionals and calls.

use super::{Args, Id, Kind, Node, Region, Scope, Tracer, Value, dependencies};
use crate::error::{Error, Result};
use crate::limits;
use crate::settings::Switch;
use crate::width::Width;
use diverge_kernel::Scalar;
use std::rc::Rc;

pub(super) struct Frame {
    scope: Id,
    /// The effects of the arm that is being traced.
    effects: Vec<Value>,
}

/// Keeps a scope open. Dropping it closes the scope, so an error or a panic in a body leaves the tracer usable.
pub(crate) struct Inside<'a> {
    tracer: &'a Tracer,
    pub scope: Id,
    outer_mask: Option<Value>,
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        self.tracer.frames.borrow_mut().pop();
        self.tracer.mask.replace(self.outer_mask.take());
    }
}

impl Inside<'_> {
    pub fn param(&self, scalar: Scalar, width: Width) -> Value {
        let mut node = self.tracer.draft(scalar, width, Kind::Param, Args::new());
        node.scope = Some(self.scope);
        Rc::new(node)
    }

    /// The effects traced since the last call.
    pub fn take_effects(&self) -> Vec<Value> {
        self.tracer.frames.borrow_mut().last_mut().map(|frame| std::mem::take(&mut frame.effects)).unwrap_or_default()
    }

    /// Closes the scope, and gives the region's results. `width` covers all that the region names.
    pub fn close(self, region: &Rc<Region>, width: Width) -> Result<Vec<Value>> {
        let tracer = self.tracer;
        drop(self);
        let mut outside = Args::new();
        let body = dependencies(region.roots(), |node| {
            let is_inside = node.scope == Some(region.scope);
            outside.extend((!is_inside).then(|| node.clone()));
            is_inside
        });
        let mut node = tracer.draft(Scalar::Bool, width, Kind::Region(region.clone()), outside);
        node.scope = tracer.scope();
        node.batch = body.iter().map(|inner| inner.batch).fold(node.batch, u64::max);
        let node = Rc::new(node);
        let output = |(position, like): (usize, &Value)| {
            Rc::new(tracer.draft(like.scalar, width, Kind::Output(position), [node.clone()].into_iter().collect()))
        };
        let outputs: Vec<Value> = region.arms[0].results.iter().enumerate().map(output).collect();
        match (region.arms.iter().any(|arm| !arm.effects.is_empty()), node.scope) {
            (true, Some(_)) => tracer.add_effect(&node),
            (true, None) => tracer.perform(&node, &outputs)?,
            (false, None) if !tracer.has(Switch::Fusion) => tracer.evaluate(&outputs)?,
            (false, _) => {}
        }
        Ok(outputs)
    }
}

impl Tracer {
    /// Opens a new scope, or one that has been open before.
    pub fn enter(&self, scope: Id) -> Result<Inside<'_>> {
        let mut frames = self.frames.borrow_mut();
        if frames.len() == limits::NESTING {
            return Err(Error::TooDeep);
        }
        frames.push(Frame { scope, effects: Vec::new() });
        Ok(Inside { tracer: self, scope, outer_mask: self.mask.take() })
    }

    pub fn scope(&self) -> Scope {
        self.frames.borrow().last().map(|frame| frame.scope)
    }

    pub fn outermost(&self) -> Scope {
        self.frames.borrow().first().map(|frame| frame.scope)
    }

    fn depth(&self, scope: Id) -> Option<usize> {
        self.frames.borrow().iter().position(|frame| frame.scope == scope)
    }

    pub fn innermost(&self, scopes: impl Iterator<Item = Scope>) -> Scope {
        scopes.flatten().max_by_key(|&scope| self.depth(scope))
    }

    pub fn expect_open(&self, scope: Scope) -> Result<()> {
        if scope.is_none_or(|scope| self.depth(scope).is_some()) { Ok(()) } else { Err(Error::Stale) }
    }

    pub fn is_being_written(&self, node: &Node) -> bool {
        node.writer.is_some() && node.writer == self.outermost()
    }

    pub(super) fn add_effect(&self, effect: &Value) {
        if let Some(frame) = self.frames.borrow_mut().last_mut() {
            frame.effects.push(effect.clone());
        }
    }
}
