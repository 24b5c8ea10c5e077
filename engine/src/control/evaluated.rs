//! Control flow that is evaluated step by step, under masks.

use super::{Bodies, Condition};
use crate::array::Array;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::trace::{Tracer, Value};
use diverge_kernel::Op;

/// Puts the outer mask back, even after a panic.
pub(crate) struct Masked<'a> {
    tracer: &'a Tracer,
    outer: Option<Value>,
}

impl Tracer {
    pub fn under(&self, mask: Option<Value>) -> Masked<'_> {
        Masked { tracer: self, outer: self.mask.replace(mask) }
    }
}

impl Drop for Masked<'_> {
    fn drop(&mut self) {
        self.tracer.mask.replace(self.outer.take());
    }
}

fn blend(mask: &Array, chosen: &[Array], others: &[Array]) -> Result<Vec<Array>> {
    chosen.iter().zip(others).map(|(chosen, other)| Array::apply(Op::Select, &[mask, chosen, other])).collect()
}

impl Engine {
    /// The lanes that enter, and the arrays that enter with them, all at their common width.
    fn widened(&self, active: Option<Value>, arrays: &[Array]) -> Result<(Array, Vec<Array>)> {
        let active = active.map_or_else(|| self.literal(true), |active| self.wrap(active));
        let width = self.tracer().common_width(arrays.iter().chain([&active]).map(Array::extent))?;
        Ok((active.broadcast(width)?, arrays.iter().map(|array| array.broadcast(width)).collect::<Result<_>>()?))
    }

    fn under<T>(&self, mask: &Array, trace: impl FnOnce() -> T) -> T {
        let _masked = self.tracer().under(Some(mask.value.clone()));
        trace()
    }

    pub(super) fn evaluate_loop(&self, state: &[Array], condition: Condition, body: Bodies) -> Result<Vec<Array>> {
        let (mut active, mut state) = self.widened(self.tracer().active(None)?, state)?;
        for _ in 0..self.settings().fuel.unwrap_or(u64::MAX) {
            let holds = self.under(&active, || condition(&state))?;
            (active, state) = self.widened(Some(Array::apply(Op::And, &[&active, &holds])?.value), &state)?;
            let goes_on = active.reduce(Op::Or)?;
            self.eval(state.iter().chain([&active]))?;
            if !goes_on.item::<bool>()? {
                return Ok(state);
            }
            let next = blend(&active, &self.under(&active, || body(0, &state))?, &state)?;
            (active, state) = self.widened(Some(active.value), &next)?;
        }
        Err(Error::OutOfFuel)
    }

    pub(super) fn evaluate_switch(
        &self,
        selector: &Array,
        active: Option<Value>,
        count: usize,
        args: &[Array],
        bodies: Bodies,
    ) -> Result<Vec<Array>> {
        let (active, _) = self.widened(active, std::slice::from_ref(selector))?;
        let (active, args) = self.widened(Some(active.value), args)?;
        self.eval(args.iter().chain([selector, &active]))?;
        let mut results = Vec::new();
        for arm in 0..count {
            let is_chosen = Array::apply(Op::Eq, &[selector, &self.literal(arm as u32)])?;
            let mask = Array::apply(Op::And, &[&active, &is_chosen])?;
            let given = self.under(&mask, || bodies(arm, &args))?;
            if arm == 0 {
                results = given.iter().map(|result| self.zeros(result.scalar(), 1)).collect::<Result<_>>()?;
            }
            results = blend(&mask, &given, &results)?;
        }
        Ok(self.widened(None, &results)?.1)
    }
}
