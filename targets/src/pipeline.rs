//! A chain of stages and a device, each at one level.

use crate::{Device, DeviceLevel, Format, Level, Stage, array, passes};
use std::fmt;
use std::sync::Arc;

/// A chain of stages, and the device that runs what comes out.
///
/// It displays as `a:level+b:level+device`, which [`Catalog::select`](crate::Catalog::select) reads back. The level
/// is left out where there is only one.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The compilers in order. There are none when a driver is tested alone.
    pub steps: Vec<Step>,
    /// `None` when no usable device can run what comes out, so that only crashes are looked for.
    pub device: Option<DeviceStep>,
}

/// A stage at one of its levels.
#[derive(Clone, Debug)]
pub struct Step {
    /// The compiler.
    pub stage: Arc<Stage>,
    /// One of the stage's levels.
    pub level: Level,
}

/// A device at one of its levels.
#[derive(Clone, Debug)]
pub struct DeviceStep {
    /// The interpreter or a driver.
    pub device: Arc<Device>,
    /// One of the device's levels.
    pub level: DeviceLevel,
}

impl Pipeline {
    /// The format that its first part reads.
    pub fn input(&self) -> Format {
        let of_device = || self.device.as_ref().map_or(Format::Spirv, |step| step.device.formats[0]);
        self.steps.first().map_or_else(of_device, |step| step.stage.input)
    }

    /// Whether its input may be unstructured SPIR-V: every part takes that, up to a stage that structurizes it.
    pub fn takes_unstructured(&self) -> bool {
        match self.steps.iter().find(|step| step.stage.structurizes || !step.stage.unstructured) {
            Some(step) => step.stage.unstructured,
            None => self.device.as_ref().is_none_or(|step| step.device.is_interpreter()),
        }
    }

    /// The device, or the stage and level, that runs on a GPU, as `--target` names it.
    pub fn hardware(&self) -> Option<String> {
        let device = self.device.as_ref().filter(|step| step.device.info().is_ok_and(|info| info.hardware));
        let step = || self.steps.iter().find(|step| array::needs_gpu(&step.level.flags));
        device.map(|step| step.device.name.clone()).or_else(|| step().map(Step::to_string))
    }

    /// The features that any of its parts lacks, possibly with repeats.
    pub fn lacks(&self) -> impl Iterator<Item = &str> {
        let of_stages = self.steps.iter().flat_map(|step| &step.stage.lacks);
        of_stages.chain(self.device.iter().flat_map(|step| &step.device.lacks)).map(String::as_str)
    }
}

impl Step {
    /// The level's words, for [`Runner::compile`](crate::Runner::compile). `seed` matters only to a level with a
    /// random pass list. Store the words with a finding, since the same seed may draw others in a later release.
    pub fn flags(&self, seed: u64) -> Vec<String> {
        let expand = |word: &String| match word.as_str() {
            "{passes}" => passes::draw(&self.stage.pass_pool, seed),
            _ if let Some(gpu) = self.stage.architecture.get().filter(|_| word.starts_with("-arch=")) => {
                vec![format!("-arch={gpu}")]
            }
            _ => vec![word.clone()],
        };
        self.level.flags.iter().flat_map(expand).collect()
    }

    /// Whether the level could have given this word, or bisecting its passes could. Words that were read from a
    /// finding must pass this, since a flag can make a compiler write anywhere.
    pub fn offers(&self, word: &str) -> bool {
        let mut pool = self.stage.pass_pool.iter().flat_map(|entry| entry.split_whitespace());
        let own = self.level.flags.iter().cloned();
        pool.any(|offered| offered == word)
            || own.chain(self.stage.passes(&self.level.flags).into_iter().flatten()).any(|offered| offered == word)
    }
}

fn write_part(f: &mut fmt::Formatter<'_>, name: &str, level: &str, levels: usize) -> fmt::Result {
    if levels > 1 { f.pad(&format!("{name}:{level}")) } else { f.pad(name) }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_part(f, &self.stage.name, &self.level.name, self.stage.levels.len())
    }
}

impl fmt::Display for DeviceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_part(f, &self.device.name, &self.level.name, self.device.levels.len())
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.steps.iter().map(Step::to_string).chain(self.device.iter().map(DeviceStep::to_string));
        f.pad(&parts.collect::<Vec<_>>().join("+"))
    }
}
