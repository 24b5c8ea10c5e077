//! Lowers recorded loops, conditionals and calls.

use super::{Lowering, constant};
use crate::error::Result;
use crate::faults::Fault;
use crate::settings::Switch;
use crate::trace::{Arm, Control, Node, Region, Value};
use diverge_kernel::{Case, Expr, Stmt};

/// For some of a region's results: its position, and the variable that holds it.
type Variables = Vec<(usize, Expr)>;

impl Lowering<'_> {
    pub(super) fn region(&mut self, node: &Node, region: &Region) -> Result<()> {
        let live = |position: &usize| self.liveness.nodes.contains(&region.params[*position].id);
        let params: Vec<usize> = (0..region.params.len()).filter(live).collect();
        match &region.control {
            Control::Loop(condition) => self.repeat(node, region, condition, &params),
            Control::Switch(selector) => self.switch(node, region, selector, &params),
        }
    }

    fn repeat(&mut self, node: &Node, region: &Region, condition: &Value, params: &[usize]) -> Result<()> {
        let (mut changing, mut fixed) = (Variables::new(), Variables::new());
        for &position in params {
            let first = self.value(&region.inputs[position]);
            let is_fixed = region.arms[0].results[position].id == region.params[position].id;
            if is_fixed && self.tracer.has(Switch::LoopTrimming) {
                fixed.push((position, first));
            } else {
                changing.push((position, self.variable(first)));
            }
        }
        self.guarded(region.active.as_ref(), |lowering| {
            let body = lowering.block(|lowering| {
                fixed.iter().for_each(|(position, value)| lowering.bind(&region.params[*position], value.clone()));
                for (position, variable) in &changing {
                    let current = lowering.define(variable.clone());
                    lowering.bind(&region.params[*position], current);
                }
                lowering.compute([condition])?;
                let test =
                    Stmt::If { condition: lowering.value(condition), then: Vec::new(), otherwise: vec![Stmt::Break] };
                let tests_late = lowering.tracer.has_fault(Fault::LoopTestsLate);
                lowering.stmts.extend((!tests_late).then(|| test.clone()));
                lowering.arm(node, &region.arms[0], &changing)?;
                lowering.stmts.extend(tests_late.then_some(test));
                Ok(())
            })?;
            lowering.stmts.push(Stmt::Loop { body, continuing: Vec::new(), break_if: None });
            Ok(())
        })?;
        self.publish(node, changing.into_iter().chain(fixed));
        Ok(())
    }

    fn switch(&mut self, node: &Node, region: &Region, selector: &Value, params: &[usize]) -> Result<()> {
        let mut results = Variables::new();
        for (position, like) in region.arms[0].results.iter().enumerate() {
            if self.liveness.results.contains(&(node.id, position)) {
                results.push((position, self.variable(constant(like.scalar, 0))));
            }
        }
        let enter = |lowering: &mut Self, arm: &Arm, results: &Variables| {
            lowering.block(|lowering| {
                for &position in params {
                    lowering.bind(&region.params[position], lowering.value(&region.inputs[position]));
                }
                lowering.arm(node, arm, results)
            })
        };
        if self.tracer.has_fault(Fault::BranchScatter) && !region.arms[0].effects.is_empty() {
            let unmasked = enter(self, &region.arms[0], &Variables::new())?;
            self.stmts.extend(unmasked);
        }
        self.guarded(region.active.as_ref(), |lowering| {
            let mut cases = Vec::new();
            for position in 0..region.arms.len() {
                let is_lost =
                    position >= 2 && position + 1 == region.arms.len() && lowering.tracer.has_fault(Fault::LastCallee);
                let body = enter(lowering, &region.arms[if is_lost { 0 } else { position }], &results)?;
                cases.push(Case { labels: vec![position as u64], body, ..Case::default() });
            }
            lowering.stmts.push(Stmt::Switch { selector: lowering.value(selector), cases });
            Ok(())
        })?;
        self.publish(node, results.into_iter());
        Ok(())
    }

    fn arm(&mut self, node: &Node, arm: &Arm, variables: &Variables) -> Result<()> {
        let effects = if self.liveness.effects.contains(&node.id) { &arm.effects[..] } else { &[] };
        self.compute(variables.iter().map(|(position, _)| &arm.results[*position]).chain(effects))?;
        for (position, variable) in variables {
            self.stmts.push(Stmt::Store { target: variable.clone(), value: self.value(&arm.results[*position]) });
        }
        Ok(())
    }

    fn publish(&mut self, node: &Node, results: impl Iterator<Item = (usize, Expr)>) {
        self.outputs.extend(results.map(|(position, value)| ((node.id, position), value)));
    }
}
