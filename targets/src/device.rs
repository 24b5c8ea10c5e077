//! What runs a compiled program: the interpreter, a Vulkan driver, CUDA, or a runtime inside diverge.

use crate::catalog::config::Env;
use crate::gpu::Wanted;
use crate::runner::{Profile, Queue};
use crate::worker::protocol::{Answer, Service};
use crate::{Format, Identity, Limits, Missing, Outcome, Runner, identity};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, OnceLock};

pub(crate) const INTERPRETER: &str = "interp";
pub(crate) const CUDA: &str = "cuda";

/// Something that runs compiled programs.
#[derive(Debug)]
pub struct Device {
    /// Its name in `--target`.
    pub name: String,
    /// Its levels. A device that declares none has one, called `default`.
    pub levels: Vec<DeviceLevel>,
    /// The limits on one dispatch, compilation included.
    pub limits: Limits,
    /// The names of generator features to withhold, beyond what [`DeviceInfo::features`] rules out.
    pub lacks: Vec<String>,
    /// Whether it is declared to run only when `--target` names it. Hardware does so in any case.
    pub named_only: bool,
    /// Whether the configuration file mentions it.
    pub configured: bool,
    /// What it runs. The first is what it is given when no stage comes before it.
    pub(crate) formats: &'static [Format],
    /// `None` for the interpreter.
    pub(crate) driver: Option<Driver>,
    /// For each level, where the threads that share a GPU meet.
    pub(crate) queues: Vec<Queue>,
}

/// A named set of environment variables for a driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceLevel {
    /// Its name in `--target DEVICE:LEVEL`.
    pub name: String,
    pub(crate) env: Env,
}

/// The variable that makes the DXIL interpreter take zero for what is undefined.
pub(crate) const ZERO_JUNK: &str = "DIVERGE_DXIL_ZERO_JUNK";

impl crate::DeviceStep {
    /// The same with other bits in what is undefined, if it is a device that takes a fixed pattern for that.
    pub fn with_other_junk(&self) -> Option<Self> {
        let mut other = self.clone();
        other.level.env.insert(ZERO_JUNK.into(), "1".into());
        let profile = self.device.driver.as_ref()?.profile(Env::new()).ok()?;
        (profile.service == Service::DxilInterp).then_some(other)
    }
}

impl DeviceLevel {
    /// The variables that the configuration sets for this level.
    pub fn env(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// What a device says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// The device's name and its driver's version.
    pub version: String,
    /// Whether it is anything but a CPU.
    pub hardware: bool,
    /// What it supports. All of that is enabled.
    pub features: DeviceFeatures,
    /// The file that holds the driver's code.
    pub(crate) library: Option<PathBuf>,
    /// What its cubins are compiled for, such as `sm_90`.
    pub(crate) architecture: Option<String>,
}

impl DeviceInfo {
    /// For a device that is part of diverge.
    pub(crate) fn own() -> Self {
        let version = concat!("diverge ", env!("CARGO_PKG_VERSION")).into();
        Self { version, hardware: false, features: DeviceFeatures::ALL, library: None, architecture: None }
    }
}

macro_rules! device_features {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The optional parts of SPIR-V that a device supports in compute shaders.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct DeviceFeatures {
            $($(#[$doc])* pub $name: bool,)*
        }

        impl DeviceFeatures {
            const ALL: Self = Self { $($name: true,)* };
        }
    };
}

device_features! {
    /// Arithmetic on 8-bit integers.
    int8,
    /// Arithmetic on 16-bit integers.
    int16,
    /// Arithmetic on 64-bit integers.
    int64,
    /// Arithmetic on 16-bit floats.
    float16,
    /// Arithmetic on 64-bit floats.
    float64,
    /// 8-bit values in storage buffers.
    storage8,
    /// 8-bit values in uniform buffers.
    uniform8,
    /// 16-bit values in storage buffers.
    storage16,
    /// 16-bit values in uniform buffers.
    uniform16,
    /// 64-bit integer atomics, in both buffers and workgroup memory.
    int64_atomics,
    /// Phis and selects of pointers to storage buffers and workgroup memory.
    variable_pointers,
    /// The Vulkan memory model, with device scope.
    memory_model,
    /// Buffers in which each value is aligned only to its scalar, as HLSL's are.
    scalar_layout,
    /// Subgroup election and barriers.
    subgroup_basic,
    /// Subgroup all, any and all-equal.
    subgroup_vote,
    /// Subgroup reductions and scans.
    subgroup_arithmetic,
    /// Subgroup ballots and broadcasts.
    subgroup_ballot,
    /// Subgroup shuffles by index and by xor.
    subgroup_shuffle,
    /// Subgroup shuffles up and down.
    subgroup_shuffle_relative,
    /// Clustered subgroup reductions.
    subgroup_clustered,
    /// Quad operations.
    subgroup_quad,
    /// Subgroup operations on 8-, 16- and 64-bit integers and 16-bit floats.
    subgroup_extended_types,
}

/// One run of a compute shader whose entry point is `main`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispatch {
    /// The module.
    #[serde(with = "serde_bytes")]
    pub module: Vec<u8>,
    /// What the module is written in.
    pub format: Format,
    /// The number of invocations of a workgroup in each dimension, which only PTX does not state itself.
    pub group_size: [u32; 3],
    /// The number of workgroups in each dimension.
    pub groups: [u32; 3],
    /// Every buffer that the module uses. Others do no harm.
    pub buffers: Vec<Buffer>,
}

/// A buffer and its contents before the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    /// Its descriptor set.
    pub set: u32,
    /// Its binding in that set.
    pub binding: u32,
    /// Whether it is a uniform buffer and not a storage buffer.
    pub uniform: bool,
    /// Its contents. A runtime array's length follows from their size, rounded up to whole 32-bit words.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Buffer {
    /// Direct3D has no system value for the number of workgroups. A translator to it reads the number from a uniform
    /// buffer at this binding of set 0.
    pub const GROUP_COUNT_BINDING: u32 = 31;

    /// The buffer at [`Self::GROUP_COUNT_BINDING`] for a dispatch of so many workgroups.
    pub fn group_count(groups: [u32; 3]) -> Self {
        // Mesa's block goes on to the first workgroup's id, which is zero.
        let bytes = groups.into_iter().chain([0; 5]).flat_map(u32::to_le_bytes).collect();
        Self { set: 0, binding: Self::GROUP_COUNT_BINDING, uniform: true, bytes }
    }
}

/// What a device finds wrong with a module. The blame is not the device's, but that of the stage that wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    /// It breaks a rule of its format.
    #[error("{0}")]
    Invalid(String),
    /// It does not finish.
    #[error("the module never finishes")]
    OutOfFuel,
    /// It does something that has no defined result.
    #[error("{0}")]
    Undefined(String),
}

/// A device that is no Vulkan driver with an ICD file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Runtime {
    DxilInterp,
    Llvm,
    Cuda,
    /// Any driver that the Vulkan loader finds.
    Vulkan,
}

impl Runtime {
    pub fn formats(self) -> &'static [Format] {
        match self {
            Self::DxilInterp => &[Format::Dxil, Format::DxilLlvm],
            Self::Llvm | Self::Vulkan => &[Format::Spirv],
            Self::Cuda => &[Format::Ptx, Format::Cubin],
        }
    }

    pub fn service(self, gpu: Wanted) -> Result<Service, String> {
        match self {
            Self::Llvm if !cfg!(feature = "llvm") => Err("this build of diverge lacks the feature `llvm`".into()),
            Self::Llvm => Ok(Service::Llvm),
            Self::DxilInterp => Ok(Service::DxilInterp),
            Self::Cuda => Ok(Service::Cuda(gpu)),
            Self::Vulkan => Ok(Service::Vulkan(None, gpu)),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Driver {
    service: Result<Service, Missing>,
    how_to_get: String,
    info: OnceLock<Result<DeviceInfo, Missing>>,
    hash: OnceLock<Option<String>>,
    /// Set once hardware has hung, since trying again can freeze a desktop.
    pub retired: AtomicBool,
}

impl Driver {
    pub fn new(service: Result<Service, String>, how_to_get: String) -> Self {
        let service = service.map_err(|what| Missing { what, how_to_get: how_to_get.clone() });
        Self { service, how_to_get, info: OnceLock::new(), hash: OnceLock::new(), retired: AtomicBool::new(false) }
    }

    /// The variables that words of the form `NAME=VALUE` set.
    pub fn variables(words: &[String]) -> Option<Env> {
        words.iter().map(|word| word.split_once('=').map(|(name, value)| (name.into(), value.into()))).collect()
    }

    pub fn profile(&self, env: Env) -> Result<Profile, &Missing> {
        Ok(Profile { service: self.service.as_ref()?.clone(), env })
    }

    /// The first call loads the driver in a worker with these variables.
    pub fn info(&self, env: impl FnOnce() -> Env) -> Result<&DeviceInfo, &Missing> {
        let probe = || match Runner::default().greet(&self.profile(env()).map_err(Clone::clone)?) {
            Outcome::Done(Answer::Device(info)) => Ok(info),
            failure => Err(Missing { what: failure.text().trim_end().into(), how_to_get: self.how_to_get.clone() }),
        };
        self.info.get_or_init(probe).as_ref()
    }

    pub fn hash(&self, info: &DeviceInfo) -> Option<&str> {
        self.hash.get_or_init(|| identity::hash_files([info.library.as_ref()?])).as_deref()
    }
}

impl Device {
    /// Whether it runs modules of this format.
    pub fn takes(&self, format: Format) -> bool {
        self.formats.contains(&format)
    }

    /// Whether this is `interp`, which the caller runs itself.
    pub fn is_interpreter(&self) -> bool {
        self.driver.is_none()
    }

    /// What it is and supports, or why it is not usable. The first call loads the driver in a worker.
    pub fn info(&self) -> Result<&DeviceInfo, &Missing> {
        static INTERPRETER_INFO: LazyLock<DeviceInfo> = LazyLock::new(DeviceInfo::own);
        match &self.driver {
            Some(driver) => driver.info(|| self.levels[0].env.clone()),
            None => Ok(&INTERPRETER_INFO),
        }
    }

    /// Its version and the hash of its driver's library.
    pub fn identity(&self) -> Identity {
        let Ok(info) = self.info() else { return Identity::default() };
        let hash = self.driver.as_ref().and_then(|driver| driver.hash(info)).map(Into::into);
        Identity { version: Some(info.version.clone()), hash }
    }
}
