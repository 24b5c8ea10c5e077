//! Which state of a loop and which results of a branch a kernel needs.

use crate::schedule::Job;
use crate::settings::Switch;
use crate::trace::{Control, Id, Kind, Region, Tracer, Value};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct Liveness {
    pub nodes: FxHashSet<Id>,
    /// The results that each region's node must give.
    pub results: FxHashSet<(Id, usize)>,
    /// The effects that run. Others are only recomputed for a derivative, without their writes.
    pub effects: FxHashSet<Id>,
    /// What becomes live along with a parameter that is not live yet.
    dependents: FxHashMap<Id, Vec<Value>>,
    unvisited: Vec<Value>,
}

impl Liveness {
    pub fn new(tracer: &Tracer, job: &Job) -> Liveness {
        let mut liveness = Liveness::default();
        job.effects.iter().for_each(|effect| liveness.perform(effect));
        job.results.iter().for_each(|result| liveness.mark(result));
        while let Some(node) = liveness.unvisited.pop() {
            liveness.visit(tracer, &node);
        }
        liveness
    }

    fn mark(&mut self, node: &Value) {
        if self.nodes.insert(node.id) {
            self.unvisited.push(node.clone());
        }
    }

    fn perform(&mut self, effect: &Value) {
        self.effects.insert(effect.id);
        self.mark(effect);
        if let Kind::Region(region) = &*effect.kind() {
            region.arms.iter().flat_map(|arm| &arm.effects).for_each(|inner| self.perform(inner));
        }
    }

    fn need_result(&mut self, node: &Value, region: &Region, position: usize) {
        self.results.insert((node.id, position));
        match region.control {
            Control::Loop(_) => self.mark(&region.params[position]),
            Control::Switch(_) => region.arms.iter().for_each(|arm| self.mark(&arm.results[position])),
        }
    }

    fn visit(&mut self, tracer: &Tracer, node: &Value) {
        match &*node.kind() {
            Kind::Param => self.dependents.remove(&node.id).into_iter().flatten().for_each(|next| self.mark(&next)),
            Kind::Output(position) => {
                let owner = &node.args()[0];
                self.mark(owner);
                if let Kind::Region(region) = &*owner.kind() {
                    self.need_result(owner, region, *position);
                }
            }
            Kind::Region(region) => {
                region.active.iter().chain([region.control.value()]).for_each(|root| self.mark(root));
                for (position, param) in region.params.iter().enumerate() {
                    let next = region.is_loop().then(|| &region.arms[0].results[position]);
                    let sources = [&region.inputs[position]].into_iter().chain(next);
                    if self.nodes.contains(&param.id) {
                        sources.for_each(|source| self.mark(source));
                    } else {
                        self.dependents.entry(param.id).or_default().extend(sources.cloned());
                    }
                }
                if !tracer.has(if region.is_loop() { Switch::LoopTrimming } else { Switch::DeadCodeRemoval }) {
                    (0..region.arms[0].results.len()).for_each(|position| self.need_result(node, region, position));
                }
            }
            _ => node.args().iter().for_each(|arg| self.mark(arg)),
        }
    }
}
