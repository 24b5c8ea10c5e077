//! The meaning of `--target`.

use super::compose::Way;
use crate::device::{CUDA, INTERPRETER};
use crate::{Catalog, Device, DeviceStep, Error, Format, Missing, Pipeline, Stage, Step, array, parallel};
use std::collections::HashSet;
use std::sync::Arc;

/// How many ways fill a gap in a chain.
const ALL_WAYS: usize = usize::MAX;
const BEST_WAY: usize = 1;

/// The parts of one target or of a pipeline's name, each with its level if it has one.
pub fn target_parts(target: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    target
        .split('+')
        .map(str::trim)
        .map(|part| part.split_once(':').map_or((part, None), |(name, level)| (name, Some(level))))
}

impl Catalog {
    /// The pipelines that these `--target` values select, one for each level and none twice.
    ///
    /// - `NAME` or `NAME:LEVEL` is the pipelines that pass through that stage or device.
    /// - `a+b+c` is that chain at every combination of levels.
    /// - `interp` is the pipelines of the default set that need no other device.
    /// - No target at all is every usable stage and device, except hardware and those marked `named-only`.
    ///
    /// Where a chain does not start at a printed format, its parts do not meet, or it names no device, stages are
    /// added at their first levels, and then the first device that is no hardware. With no way on, only crashes are
    /// looked for. The name of a pipeline selects that pipeline alone.
    ///
    /// A value may hold several targets, separated by commas. Anything unusable is an error if it is named here, or
    /// if it belongs to the default set and the configuration file mentions it.
    pub fn select(&self, targets: &[String]) -> Result<Vec<Pipeline>, Error> {
        let mut pipelines = Vec::new();
        if targets.is_empty() {
            self.probe(|stage| _ = stage.usable());
            pipelines.extend(self.default_stages()?);
            pipelines.extend(self.default_drivers()?);
        }
        for target in targets.iter().flat_map(|list| list.split(',')).map(str::trim) {
            if target == INTERPRETER {
                let is_interpreted = |step: &DeviceStep| step.device.is_interpreter();
                let all = self.default_stages()?.into_iter();
                pipelines.extend(all.filter(|pipeline| pipeline.device.as_ref().is_none_or(is_interpreted)));
            } else {
                pipelines.extend(self.chain(target, ALL_WAYS)?);
            }
        }
        let mut seen = HashSet::new();
        pipelines.retain(|pipeline| seen.insert(pipeline.to_string()));
        Ok(pipelines)
    }

    /// Asks the default set's stages and devices on all cores, which they then remember. Many start a program for it.
    pub(super) fn probe(&self, ask: impl Fn(&Stage) + Sync) {
        let devices = self.devices.iter().filter(|device| !device.named_only).map(Err);
        let all: Vec<_> = self.stages.iter().filter(|stage| !stage.named_only).map(Ok).chain(devices).collect();
        parallel::map(&all, |part| part.map_or_else(|device| _ = device.info(), |stage| ask(stage)));
    }

    fn default_stages(&self) -> Result<Vec<Pipeline>, Error> {
        // A build of LLVM need not have every back end, so a tool is at fault only when it serves no stage at all.
        let serves_none = |tool| !self.stages.iter().any(|stage| stage.moved_by == tool && stage.usable().is_ok());
        let wanted = |stage: &&Arc<Stage>| {
            let is_mentioned = || stage.configured && (stage.moved_by.is_none() || serves_none(stage.moved_by));
            let is_fed = || !self.ways_from_programs(&|format| format == stage.input).is_empty();
            !stage.named_only && ((stage.usable().is_ok() && is_fed()) || is_mentioned())
        };
        self.chains(self.stages.iter().filter(wanted).map(|stage| &stage.name))
    }

    fn default_drivers(&self) -> Result<Vec<Pipeline>, Error> {
        let wanted = |device: &&Arc<Device>| {
            !device.named_only
                && !device.is_interpreter()
                && device.info().map_or(device.configured, |info| !info.hardware)
        };
        self.chains(self.devices.iter().filter(wanted).map(|device| &device.name))
    }

    fn chains<'a>(&self, targets: impl Iterator<Item = &'a String>) -> Result<Vec<Pipeline>, Error> {
        Ok(targets.map(|target| self.chain(target, BEST_WAY)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn chain(&self, target: &str, most_ways: usize) -> Result<Vec<Pipeline>, Error> {
        let mistake = |problem| Error::Target { target: target.into(), problem };
        let mut pipelines = vec![Pipeline { steps: Vec::new(), device: None }];
        for (name, level) in target_parts(target) {
            let unusable = |missing: &Missing| Error::Unusable { name: name.into(), missing: missing.clone() };
            let bridge = |inputs: &[Format]| {
                let ways = self.bridges(&pipelines[0], name, inputs).map_err(mistake)?;
                let ways = &ways[..ways.len().min(most_ways)];
                Ok(extend_each(&pipelines, ways, |pipeline, way| pipeline.steps.extend(way)))
            };
            if let Some(stage) = self.stage(name) {
                let mut levels =
                    pick_levels(name, &stage.levels, |level| &level.name, level).map_err(mistake)?.to_vec();
                levels.retain(|picked| level.is_some() || !picked.named_only);
                stage.usable().map_err(unusable)?;
                if let Some(cuda) =
                    self.device(CUDA).filter(|_| levels.iter().any(|level| array::needs_gpu(&level.flags)))
                {
                    let name = [name].into_iter().chain(level).collect::<Vec<_>>().join(":");
                    cuda.info().map_err(|missing| Error::Unusable { name, missing: missing.clone() })?;
                }
                pipelines = extend_each(&bridge(&[stage.input])?, &levels, |pipeline, level| {
                    pipeline.steps.push(Step { stage: stage.clone(), level });
                });
            } else if let Some(device) = self.device(name) {
                let levels = pick_levels(name, &device.levels, |level| &level.name, level).map_err(mistake)?;
                let info = device.info().map_err(unusable)?;
                pipelines = extend_each(&bridge(device.formats)?, levels, |pipeline, level| {
                    pipeline.device = Some(DeviceStep { device: device.clone(), level });
                });
                // A cubin runs on one architecture only.
                let last_stages = pipelines.iter().filter_map(|pipeline| Some(&pipeline.steps.last()?.stage));
                for stage in last_stages.filter(|stage| stage.output == Some(Format::Cubin)) {
                    info.architecture.iter().for_each(|architecture| _ = stage.architecture.set(architecture.clone()));
                }
            } else {
                let stages = self.stages.iter().map(|stage| stage.name.as_str());
                let known: Vec<_> = stages.chain(self.devices.iter().map(|device| device.name.as_str())).collect();
                return Err(mistake(format!("no stage or device is called `{name}`; there are {}", known.join(", "))));
            }
        }
        let open_end = pipelines[0].steps.last().and_then(|step| step.stage.output);
        let open_end = open_end.filter(|_| pipelines[0].device.is_none());
        let mut endings = open_end.map(|format| self.ways_to_results(format)).unwrap_or_default();
        endings.truncate(most_ways);
        if !endings.is_empty() {
            pipelines = extend_each(&pipelines, &endings, |pipeline, ending| {
                pipeline.steps.extend(ending.steps);
                pipeline.device = ending.device;
            });
        }
        Ok(pipelines)
    }

    /// The ways from what the pipeline holds so far to `next`, which reads one of `inputs`. There is at least one.
    fn bridges(&self, pipeline: &Pipeline, next: &str, inputs: &[Format]) -> Result<Vec<Way>, String> {
        if let Some(last) = &pipeline.device {
            return Err(format!("`{}` is a device, so `{next}` cannot follow it", last.device.name));
        }
        let is_taken = |format| inputs.contains(&format);
        let wanted = || inputs.iter().map(Format::to_string).collect::<Vec<_>>().join(" or ");
        let (ways, problem) = match pipeline.steps.last().map(|step| (&step.stage.name, step.stage.output)) {
            None => (
                self.ways_from_programs(&is_taken),
                format!("`{next}` takes {}, which no usable stage gives", wanted()),
            ),
            Some((last, None)) => return Err(format!("`{last}` has no output, so `{next}` cannot follow it")),
            Some((last, Some(output))) => (
                self.ways(output, &is_taken),
                format!("`{last}` gives {output}, but `{next}` takes {}, and no usable stage leads there", wanted()),
            ),
        };
        if ways.is_empty() { Err(problem) } else { Ok(ways) }
    }
}

fn pick_levels<'a, L>(
    owner: &str,
    levels: &'a [L],
    name_of: fn(&L) -> &String,
    wanted: Option<&str>,
) -> Result<&'a [L], String> {
    let Some(wanted) = wanted else { return Ok(levels) };
    levels.iter().find(|level| name_of(level) == wanted).map(std::slice::from_ref).ok_or_else(|| {
        let known: Vec<_> = levels.iter().map(|level| name_of(level).as_str()).collect();
        format!("`{owner}` has no level `{wanted}`; it has {}", known.join(", "))
    })
}

fn extend_each<L: Clone>(pipelines: &[Pipeline], levels: &[L], extend: impl Fn(&mut Pipeline, L)) -> Vec<Pipeline> {
    let pairs = pipelines.iter().flat_map(|pipeline| levels.iter().map(move |level| (pipeline.clone(), level.clone())));
    let extended = pairs.map(|(mut pipeline, level)| {
        extend(&mut pipeline, level);
        pipeline
    });
    extended.collect()
}
