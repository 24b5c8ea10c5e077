//! Control flow that is recorded into the kernel.

use super::{Bodies, Condition};
use crate::ad::RegionLog;
use crate::array::Array;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::trace::{Arm, Control, Inside, Region, Value};
use crate::width::Width;
use std::rc::Rc;

/// A region whose arms are being traced.
struct Recording<'a> {
    engine: &'a Engine,
    inside: Inside<'a>,
    log: RegionLog<'a>,
    inputs: &'a [Array],
    params: Vec<Array>,
    active: Option<Value>,
    width: Width,
    arms: Vec<Arm>,
}

fn nodes(arrays: &[Array]) -> Vec<Value> {
    arrays.iter().map(|array| array.value.clone()).collect()
}

impl<'a> Recording<'a> {
    fn open(engine: &'a Engine, inputs: &'a [Array], active: Option<Value>, width: Width) -> Result<Self> {
        let tracer = engine.tracer();
        let widths = inputs.iter().map(Array::extent).chain(active.iter().map(|active| active.width));
        let width = tracer.common_width(widths.chain([width]))?;
        let inside = tracer.enter(tracer.fresh_id())?;
        let mut log = RegionLog::open(engine);
        let params = inputs.iter().map(|input| log.param(input, inside.param(input.scalar(), width))).collect();
        Ok(Recording { engine, inside, log, inputs, params, active, width, arms: Vec::new() })
    }

    fn trace_arm(&mut self, bodies: Bodies) -> Result<()> {
        let results = bodies(self.arms.len(), &self.params)?;
        self.log.end_arm(&results);
        self.arms.push(Arm { results: nodes(&results), effects: self.inside.take_effects() });
        Ok(())
    }

    fn close(self, control: Control, is_call: bool) -> Result<Vec<Array>> {
        let Recording { engine, inside, log, inputs, params, active, width, arms } = self;
        let (scope, params, inputs) = (inside.scope, nodes(&params), nodes(inputs));
        let region = Rc::new(Region { scope, params, inputs, active, control, arms });
        let width = engine.tracer().common_width([width].into_iter().chain(region.roots().map(|root| root.width)))?;
        let outputs = inside.close(&region, width)?;
        Ok(log.close(region, width, outputs, is_call))
    }
}

impl Engine {
    pub(super) fn record_loop(&self, state: &[Array], condition: Condition, body: Bodies) -> Result<Vec<Array>> {
        let mut recording = Recording::open(self, state, self.tracer().active(None)?, Width::ONE)?;
        let holds = condition(&recording.params)?;
        if !recording.inside.take_effects().is_empty() {
            return Err(Error::Unsupported("a scatter in the condition of a recorded loop"));
        }
        recording.trace_arm(body)?;
        recording.close(Control::Loop(holds.value), false)
    }

    pub(super) fn record_switch(
        &self,
        selector: &Value,
        active: Option<Value>,
        count: usize,
        args: &[Array],
        bodies: Bodies,
        is_call: bool,
    ) -> Result<Vec<Array>> {
        let mut recording = Recording::open(self, args, active, selector.width)?;
        (0..count).try_for_each(|_| recording.trace_arm(bodies))?;
        recording.close(Control::Switch(selector.clone()), is_call)
    }
}
