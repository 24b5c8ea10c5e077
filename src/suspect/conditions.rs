//! What makes a minimized failure go away: leaving out a pass, turning off a switch, or another level, version or device.

use super::Suspect;
use crate::families::Case;
use crate::oracle::{Lab, Route, Status, Verdict};
use diverge_targets::{Catalog, DeviceStep, Format, Stage, Step};
use diverge_triage::Kind;
use diverge_triage::finding::Condition;
use std::sync::Arc;

/// Each change that leaves a hang in place waits out the limit, and a minimized program needs little of it.
const HANG_TIME_SCALE: f64 = 0.1;

const SOUND_ENGINE: &str = "engine";

const UNPOISONED: &str = "run it without poisoning the heap";

type Change = (String, Route);

impl Suspect {
    /// Tries each change once, the smallest first. That is a few dozen runs of a small program.
    pub(super) fn explore_conditions(&mut self, lab: &mut Lab) {
        let changes = match self.route.pipeline.steps.get(self.failure.position) {
            Some(step) => self.changes_to_stage(step, lab.catalog),
            None => self.changes_to_driver(lab.catalog),
        };
        let mut conditions = Vec::new();
        for (change, route) in changes {
            conditions
                .extend(self.try_change(&*self.case, &route, lab).map(|(outcome, _)| Condition { change, outcome }));
        }
        conditions.extend(self.without_poison(lab));
        self.conditions.splice(..0, conditions);
    }

    /// What becomes of a failure that comes of freed or uninitialized memory, where that keeps its contents.
    fn without_poison(&self, lab: &Lab) -> Option<Condition> {
        let mut lab = (self.failure.kind != Kind::Hang).then_some(lab)?.fresh();
        lab.runner.stop_poisoning();
        let (outcome, _) = self.try_change(&*self.case, &self.route, &mut lab)?;
        matches!(outcome, Status::Fixed | Status::Changed).then(|| Condition { change: UNPOISONED.into(), outcome })
    }

    /// What becomes of the failure on another route, whatever the stage in its place is called there, and the log
    /// if something fails. `None` if the run was cut short.
    pub fn try_change(&self, case: &dyn Case, route: &Route, lab: &mut Lab) -> Option<(Status, String)> {
        let moved = self.moved_to(route.clone());
        lab.runner.set_time_scale(if self.failure.kind == Kind::Hang { HANG_TIME_SCALE } else { 1.0 });
        let verdict = moved.retry(case, route, lab);
        lab.runner.set_time_scale(1.0);
        let status = verdict.status(&moved.failure);
        match verdict {
            Verdict::Interrupted(_) => None,
            Verdict::Failed(failure) => Some((status, failure.log)),
            _ => Some((status, String::new())),
        }
    }

    /// The same failure, looked for in whatever `route` has in the place of the stage or driver that is to blame.
    pub fn moved_to(&self, route: Route) -> Suspect {
        let (steps, mut failure) = (&route.pipeline.steps, self.failure.clone());
        let blames_driver = failure.position >= self.route.pipeline.steps.len();
        let driver = route.pipeline.device.as_ref().filter(|step| !step.device.is_interpreter());
        if let Some(driver) = driver.filter(|_| blames_driver || steps.is_empty()) {
            (failure.stage, failure.position) = (driver.device.name.clone(), steps.len());
        } else if let Some(last) = steps.len().checked_sub(1) {
            let namesake = steps.iter().position(|step| step.stage.name == failure.stage);
            failure.position = namesake.filter(|_| failure.position > last).unwrap_or(failure.position.min(last));
            failure.stage = steps[failure.position].stage.name.clone();
        }
        Suspect { route, failure, ..self.clone() }
    }

    fn changes_to_stage(&self, step: &Step, catalog: &Catalog) -> Vec<Change> {
        let position = self.failure.position;
        let with_step = |step: Step, flags: Vec<String>| {
            let mut route = self.route.with_flags(position, flags);
            route.pipeline.steps[position] = step;
            route
        };
        let mut changes = Vec::from_iter(self.without_guilty_pass(step));
        let own = &self.route.flags[position];
        // The other levels of a planted fault are other faults, and its switches are the sound engine's.
        let is_planted = own.iter().any(|word| word.starts_with("fault="));
        let owner = catalog.stage(SOUND_ENGINE).filter(|_| is_planted).unwrap_or(&step.stage);
        for level in owner.levels.iter().filter(|level| **level != step.level && !level.named_only) {
            let other = Step { stage: owner.clone(), level: level.clone() };
            match &other.flags(0)[..] {
                [word] if own.contains(word) => {}
                [word] if let Some(switch) = word.strip_suffix("=off").filter(|switch| !switch.starts_with('-')) => {
                    let flags = own.iter().chain([word]).cloned().collect();
                    changes.push((format!("turn off {switch}"), self.route.with_flags(position, flags)));
                }
                // One draw of a random pass list says nothing about the level.
                flags if is_planted || flags != other.flags(1) => {}
                flags => changes.push((format!("level {}", level.name), with_step(other.clone(), flags.to_vec()))),
            }
        }
        // A user's command may share its name with a stage, but not its way of being called.
        let is_listed = catalog.stages().iter().any(|stage| Arc::ptr_eq(stage, &step.stage));
        for stage in catalog.stages().iter().filter(|stage| is_listed && is_other_version(stage, &step.stage)) {
            let level = stage.levels.iter().find(|level| level.name == step.level.name);
            let other = Step { stage: stage.clone(), level: level.unwrap_or(&stage.levels[0]).clone() };
            let flags = if other.level == step.level { own.clone() } else { other.flags(0) };
            let version = stage.version().map_or(String::new(), |version| format!(" ({version})"));
            changes.push((format!("run it on {}{version}", stage.name), with_step(other, flags)));
        }
        changes
    }

    /// The whole level without the pass says more than the few passes that bisection left.
    fn without_guilty_pass(&self, step: &Step) -> Option<Change> {
        let (pass, position) = (self.failure.pass.as_ref()?, self.failure.position);
        let whole_level = step.stage.passes(&step.flags(0)).filter(|_| step.flags(0) == step.flags(1));
        let lists = whole_level.into_iter().chain(self.route.passes(position));
        let mut passes = lists.into_iter().find(|passes| passes.contains(pass))?;
        passes.retain(|other| other != pass);
        Some((format!("leave out the pass {pass}"), self.route.with_flags(position, passes)))
    }

    fn changes_to_driver(&self, catalog: &Catalog) -> Vec<Change> {
        let Some(step) = &self.route.pipeline.device else { return Vec::new() };
        let on = |step: DeviceStep| {
            let mut route = self.route.clone();
            route.pipeline.device = Some(step);
            route
        };
        let levels = step.device.levels.iter().filter(|level| **level != step.level).map(|level| {
            (format!("level {}", level.name), on(DeviceStep { device: step.device.clone(), level: level.clone() }))
        });
        // The cross-check has shown a wrong result to the other drivers already.
        let others = catalog.devices().iter().filter(|device| {
            let format = self.route.pipeline.steps.last().and_then(|step| step.stage.output).unwrap_or(Format::Spirv);
            let is_other = device.name != step.device.name
                && !device.is_interpreter()
                && !device.named_only
                && device.takes(format);
            self.failure.kind != Kind::WrongResult && is_other && device.info().is_ok_and(|info| !info.hardware)
        });
        let others = others.map(|device| {
            let step = DeviceStep { device: device.clone(), level: device.levels[0].clone() };
            (format!("run it on {}", device.name), on(step))
        });
        levels.chain(others).collect()
    }
}

/// Whether these are the conditions of a failure that depends on what freed or uninitialized memory holds.
pub fn needs_poison(conditions: &[Condition]) -> bool {
    conditions.iter().any(|condition| condition.change == UNPOISONED)
}

/// `spirt` of `spirt-0.2`, and `llc` of `llc-22`.
pub fn without_version(name: &str) -> &str {
    let is_version = |end: &str| end.starts_with(|c: char| c.is_ascii_digit());
    name.match_indices('-').find(|(dash, _)| is_version(&name[dash + 1..])).map_or(name, |(dash, _)| &name[..dash])
}

fn is_other_version(stage: &Stage, of: &Stage) -> bool {
    stage.name != of.name
        && without_version(&stage.name) == without_version(&of.name)
        && (stage.input, stage.output) == (of.input, of.output)
        && stage.usable().is_ok()
}
