//! Every stage and device: the built-in ones, merged with the user's.

mod compose;
pub(crate) mod config;
mod declare;
pub(crate) mod doctor;
mod select;
pub(crate) mod tools;

pub use select::target_parts;

use crate::{Device, Error, Stage, Validator};
use config::Config;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tools::Tools;

/// The stages and devices that can be named.
///
/// Loading one starts no process. Versions, hashes and drivers are looked into on first use, and remembered.
#[derive(Debug)]
pub struct Catalog {
    stages: Vec<Arc<Stage>>,
    devices: Vec<Arc<Device>>,
    validator: Arc<Validator>,
    tools: Tools,
}

impl Catalog {
    /// The built-in stages and devices, with those of the configuration file if there is one.
    pub fn load(config: Option<&Path>) -> Result<Self, Error> {
        Self::declare(config)
            .map_err(|problem| Error::Config { path: config.unwrap_or("built-in stages".as_ref()).into(), problem })
    }

    fn declare(user: Option<&Path>) -> Result<Self, String> {
        let mut config = Config::builtin();
        if let Some(path) = user {
            config.override_with(Config::read(path)?);
        }
        if let Some(name) = config.stage.keys().find(|&name| config.device.contains_key(name)) {
            return Err(format!("stage.{name} and device.{name}: a stage and a device cannot share a name"));
        }
        let tools = Tools::new(config.tools)?;
        let stages = config.stage.into_iter().map(|(name, table)| declare::stage(name, table, &tools).map(Arc::new));
        let devices = config.device.into_iter().map(|(name, table)| declare::device(name, table).map(Arc::new));
        Ok(Self {
            stages: stages.collect::<Result<_, _>>()?,
            devices: devices.collect::<Result<_, _>>()?,
            validator: Arc::new(Validator::new(&tools)),
            tools,
        })
    }

    /// Every stage, usable or not.
    pub fn stages(&self) -> &[Arc<Stage>] {
        &self.stages
    }

    /// Every device, usable or not.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// The stage of this name.
    pub fn stage(&self, name: &str) -> Option<&Arc<Stage>> {
        self.stages.iter().find(|stage| stage.name == name)
    }

    /// The device of this name.
    pub fn device(&self, name: &str) -> Option<&Arc<Device>> {
        self.devices.iter().find(|device| device.name == name)
    }

    /// Where the program of this name is: as `[tools]` says, else in the data folder, else on `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        self.tools.find(name, "").ok().filter(|path| !tools::is_library(path))
    }

    /// `spirv-val`, where it is installed.
    pub fn validator(&self) -> Option<&Arc<Validator>> {
        self.validator.usable().is_ok().then_some(&self.validator)
    }
}
