//! The meaning of `--target`.

use crate::device::INTERPRETER;
use crate::{Catalog, Device, DeviceStep, Error, Format, Missing, Pipeline, Stage, Step};
use std::collections::HashSet;
use std::sync::Arc;

impl Catalog {
    /// The pipelines that these `--target` values select, one for each level and none twice.
    ///
    /// - `STAGE` or `STAGE:LEVEL` is the stage followed by the interpreter.
    /// - `DRIVER` or `DRIVER:LEVEL` is the driver with no stage before it.
    /// - `a+b+c` is that chain at every combination of levels, followed by the interpreter unless it names a device.
    /// - `interp` is every stage of the default set.
    /// - No target at all is every usable stage and driver, except hardware and those marked `named-only`.
    ///
    /// A value may hold several targets, separated by commas. Anything unusable is an error if it is named here, or
    /// if it belongs to the default set and the configuration file mentions it.
    pub fn select(&self, targets: &[String]) -> Result<Vec<Pipeline>, Error> {
        let mut pipelines = Vec::new();
        if targets.is_empty() {
            pipelines.extend(self.default_stages()?);
            pipelines.extend(self.default_drivers()?);
        }
        for target in targets.iter().flat_map(|list| list.split(',')).map(str::trim) {
            pipelines.extend(if target == INTERPRETER { self.default_stages()? } else { self.chain(target)? });
        }
        let mut seen = HashSet::new();
        pipelines.retain(|pipeline| seen.insert(pipeline.to_string()));
        Ok(pipelines)
    }

    fn default_stages(&self) -> Result<Vec<Pipeline>, Error> {
        let wanted = |stage: &&Arc<Stage>| !stage.named_only && (stage.configured || stage.usable().is_ok());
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
        Ok(targets.map(|target| self.chain(target)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn chain(&self, target: &str) -> Result<Vec<Pipeline>, Error> {
        let mistake = |problem| Error::Target { target: target.into(), problem };
        let mut pipelines = vec![Pipeline { steps: Vec::new(), device: None }];
        for part in target.split('+').map(str::trim) {
            let (name, level) = part.split_once(':').map_or((part, None), |(name, level)| (name, Some(level)));
            let unusable = |missing: &Missing| Error::Unusable { name: name.into(), missing: missing.clone() };
            if let Some(stage) = self.stage(name) {
                check_fit(&pipelines[0], name, stage.input).map_err(mistake)?;
                let levels = pick_levels(name, &stage.levels, |level| &level.name, level).map_err(mistake)?;
                stage.usable().map_err(unusable)?;
                pipelines = extend_each(&pipelines, levels, |pipeline, level| {
                    pipeline.steps.push(Step { stage: stage.clone(), level });
                });
            } else if let Some(device) = self.device(name) {
                check_fit(&pipelines[0], name, Format::Spirv).map_err(mistake)?;
                let levels = pick_levels(name, &device.levels, |level| &level.name, level).map_err(mistake)?;
                device.info().map_err(unusable)?;
                pipelines = extend_each(&pipelines, levels, |pipeline, level| {
                    pipeline.device = Some(DeviceStep { device: device.clone(), level });
                });
            } else {
                let stages = self.stages.iter().map(|stage| stage.name.as_str());
                let known: Vec<_> = stages.chain(self.devices.iter().map(|device| device.name.as_str())).collect();
                return Err(mistake(format!("no stage or device is called `{name}`; there are {}", known.join(", "))));
            }
        }
        if check_fit(&pipelines[0], INTERPRETER, Format::Spirv).is_ok() {
            let device = self.device(INTERPRETER).expect("the interpreter is built in");
            let step = DeviceStep { device: device.clone(), level: device.levels[0].clone() };
            pipelines.iter_mut().for_each(|pipeline| pipeline.device = Some(step.clone()));
        }
        Ok(pipelines)
    }
}

/// Checks that `next`, which reads `input`, can follow what the pipeline holds so far.
fn check_fit(pipeline: &Pipeline, next: &str, input: Format) -> Result<(), String> {
    if let Some(last) = &pipeline.device {
        return Err(format!("`{}` is a device, so `{next}` cannot follow it", last.device.name));
    }
    match pipeline.steps.last().map(|step| (&step.stage.name, step.stage.output)) {
        Some((last, None)) => Err(format!("`{last}` has no output, so `{next}` cannot follow it")),
        Some((last, Some(output))) if output != input => {
            Err(format!("`{last}` gives {output}, but `{next}` takes {input}"))
        }
        _ => Ok(()),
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
