//! Finds chains of stages from one format to another.

use crate::{Catalog, Device, DeviceStep, Format, Pipeline, Stage, Step};
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

/// Stages in a row, each at its first level.
pub(super) type Way = Vec<Step>;

impl Catalog {
    /// The ways from a format to executed results that need no hardware, each at first levels, best first.
    ///
    /// They are the devices that take the format, and then the stages that take it, each followed by the shortest way
    /// on. A printed format that devices take has only those. Ways of equal length are in the order of the catalog.
    pub fn completions(&self, from: Format) -> Vec<Pipeline> {
        let alone = |device| Pipeline { steps: Vec::new(), device: Some(device) };
        let mut pipelines: Vec<_> = self.cpu_devices(from).map(alone).collect();
        if pipelines.is_empty() || !from.is_printed() {
            let ways = self.detours(from, &|format| format != from && self.is_run(format));
            pipelines.extend(ways.into_iter().map(|way| self.finish(from, way)));
        }
        pipelines
    }

    /// [`Self::ways`] to a format that a device runs, each followed by the first such device.
    pub(super) fn ways_to_results(&self, from: Format) -> Vec<Pipeline> {
        self.ways(from, &|format| self.is_run(format)).into_iter().map(|way| self.finish(from, way)).collect()
    }

    fn is_run(&self, format: Format) -> bool {
        self.cpu_devices(format).next().is_some()
    }

    fn finish(&self, from: Format, steps: Way) -> Pipeline {
        let last = steps.last().and_then(|step| step.stage.output).unwrap_or(from);
        Pipeline { steps, device: self.cpu_devices(last).next() }
    }

    /// The empty way if `from` is the goal, and otherwise the detours.
    pub(super) fn ways(&self, from: Format, is_goal: &dyn Fn(Format) -> bool) -> Vec<Way> {
        if is_goal(from) { vec![Way::new()] } else { self.detours(from, is_goal) }
    }

    /// One way for each stage that takes `from` and leads to the goal, shortest first.
    fn detours(&self, from: Format, is_goal: &dyn Fn(Format) -> bool) -> Vec<Way> {
        let go_on = |(step, output)| Some([vec![step], self.shortest(&[output], is_goal)?].concat());
        by_length(self.translators(|stage| stage.input == from).filter_map(go_on))
    }

    /// One way from a printed format for each stage whose output is wanted, shortest first.
    pub(super) fn ways_from_programs(&self, is_wanted: &dyn Fn(Format) -> bool) -> Vec<Way> {
        if Format::PRINTED.into_iter().any(is_wanted) {
            return vec![Way::new()];
        }
        let lead_up = |(step, _): (Step, _)| {
            Some([self.shortest(&Format::PRINTED, &|format| format == step.stage.input)?, vec![step]].concat())
        };
        by_length(self.translators(|stage| stage.output.is_some_and(is_wanted)).filter_map(lead_up))
    }

    fn shortest(&self, starts: &[Format], is_goal: &dyn Fn(Format) -> bool) -> Option<Way> {
        if starts.iter().copied().any(is_goal) {
            return Some(Way::new());
        }
        let mut queue: VecDeque<_> = starts.iter().map(|&format| (format, Way::new())).collect();
        let mut seen: HashSet<_> = starts.iter().copied().collect();
        while let Some((format, way)) = queue.pop_front() {
            for (step, output) in self.translators(|stage| stage.input == format) {
                let way = [way.clone(), vec![step]].concat();
                if is_goal(output) {
                    return Some(way);
                } else if seen.insert(output) {
                    queue.push_back((output, way));
                }
            }
        }
        None
    }

    /// The stages that may be added to a chain, with their outputs. Only those that `fit` are asked if they can run.
    fn translators(&self, fit: impl Fn(&Stage) -> bool) -> impl Iterator<Item = (Step, Format)> {
        self.stages.iter().filter_map(move |stage| {
            let output = stage.output.filter(|&output| output != stage.input)?;
            let step = || (Step { stage: stage.clone(), level: stage.levels[0].clone() }, output);
            (!stage.named_only && fit(stage) && stage.usable().is_ok()).then(step)
        })
    }

    fn cpu_devices(&self, format: Format) -> impl Iterator<Item = DeviceStep> {
        let fits = move |device: &&Arc<Device>| {
            device.takes(format) && !device.named_only && device.info().is_ok_and(|info| !info.hardware)
        };
        let step = |device: &Arc<Device>| DeviceStep { device: device.clone(), level: device.levels[0].clone() };
        self.devices.iter().filter(fits).map(step)
    }
}

fn by_length(ways: impl Iterator<Item = Way>) -> Vec<Way> {
    let mut ways: Vec<_> = ways.collect();
    ways.sort_by_key(Vec::len);
    ways
}
