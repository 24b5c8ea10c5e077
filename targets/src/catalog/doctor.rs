//! What is usable here, as plain data.

use crate::{Catalog, DeviceFeatures, Format, Missing};
use serde::Serialize;

/// What a [`Check`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A compiler under test.
    Stage,
    /// Something that runs a compiled program.
    Device,
    /// A program that helps to judge.
    Tool,
}

/// One line of `diverge doctor`.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The name that `--target` takes, or the tool's.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Whether it can run on this machine.
    pub usable: bool,
    /// Whether it is left out unless `--target` names it.
    pub named_only: bool,
    /// Its version, when it is usable and states one.
    pub version: Option<String>,
    /// The formats that it reads or runs.
    pub reads: Vec<Format>,
    /// The format that a stage writes.
    pub writes: Option<Format>,
    /// The names of its levels. There are none where there is no choice.
    pub levels: Vec<String>,
    /// Those of its levels that are left out unless `--target` names them.
    pub named_levels: Vec<String>,
    /// What a usable driver supports.
    pub features: Option<DeviceFeatures>,
    /// What is missing, when it is not usable.
    pub problem: Option<String>,
    /// How to make it usable.
    pub how_to_get: Option<String>,
}

impl Check {
    fn new(name: &str, kind: Kind, version: Result<Option<&str>, &Missing>, levels: Vec<String>) -> Self {
        Self {
            name: name.into(),
            kind,
            usable: version.is_ok(),
            named_only: false,
            version: version.ok().flatten().map(Into::into),
            levels: if levels.len() > 1 { levels } else { Vec::new() },
            reads: vec![Format::Spirv],
            writes: None,
            named_levels: Vec::new(),
            features: None,
            problem: version.err().map(|missing| missing.what.clone()),
            how_to_get: version.err().map(|missing| missing.how_to_get.clone()),
        }
    }
}

impl Catalog {
    /// Looks at every stage, device and tool. This starts each driver once.
    pub fn doctor(&self) -> Vec<Check> {
        self.probe(|stage| _ = stage.usable().map(|()| stage.version()));
        let stages = self.stages.iter().map(|stage| {
            let levels = stage.levels.iter().map(|level| level.name.clone()).collect();
            let version = stage.usable().map(|()| stage.version());
            let named_levels = stage.levels.iter().filter(|level| level.named_only).map(|level| level.name.clone());
            Check {
                named_only: stage.named_only,
                reads: vec![stage.input],
                writes: stage.output,
                named_levels: named_levels.collect(),
                ..Check::new(&stage.name, Kind::Stage, version, levels)
            }
        });
        let devices = self.devices.iter().map(|device| {
            let levels = device.levels.iter().map(|level| level.name.clone()).collect();
            let info = device.info();
            Check {
                named_only: device.named_only || info.is_ok_and(|info| info.hardware),
                reads: device.formats.into(),
                features: info.ok().filter(|_| !device.is_interpreter()).map(|info| info.features.clone()),
                ..Check::new(&device.name, Kind::Device, info.map(|info| Some(info.version.as_str())), levels)
            }
        });
        let version = self.validator.usable().map(|()| self.validator.version());
        stages.chain(devices).chain([Check::new("spirv-val", Kind::Tool, version, Vec::new())]).collect()
    }
}
