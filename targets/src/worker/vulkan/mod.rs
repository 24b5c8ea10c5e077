//! Runs compute shaders on one Vulkan driver. Objects last as long as the worker unless a dispatch owns them.
#![allow(unsafe_code, reason = "the Vulkan API")]

mod features;
mod pipeline;
mod session;
mod support;

use super::Executor;
use super::protocol::Answer;
use crate::format::spirv_words;
use crate::gpu::Wanted;
use crate::{Buffer, DeviceInfo, Dispatch, Format, Outcome, os, parallel};
use ash::vk;
use diverge_kernel::BufferLayout;
use diverge_kernel::spirv::{self, Extent};
use pipeline::Pipeline;
use serde_bytes::ByteBuf;
use session::Session;
use std::path::{Path, PathBuf};
use support::Support;

pub(super) struct Driver {
    _loader: ash::Entry,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    queue_family: u32,
    /// The version that both we and the device speak.
    api_version: u32,
    limits: vk::PhysicalDeviceLimits,
    info: DeviceInfo,
    wanted: Wanted,
    /// Opened by the first dispatch, so that asking what a device is does not start it.
    session: Option<Session>,
}

impl Driver {
    /// Loads the drivers that the environment names, which is only the one of `icd` if there is one.
    pub fn load(icd: Option<&Path>, wanted: &Wanted) -> Result<Self, String> {
        // SAFETY: running the loader's and the driver's code is the worker's job.
        let loader = unsafe { ash::Entry::load_from(os::VULKAN_LOADER) }
            .map_err(|error| format!("cannot load the Vulkan loader: {error}"))?;
        let failed = |error: vk::Result| match icd {
            Some(icd) => format!("the driver of {} does not start: VK_{error:?}", icd.display()),
            None => format!("the Vulkan loader finds no driver that starts: VK_{error:?}"),
        };
        let application = vk::ApplicationInfo::default().application_name(c"diverge").api_version(vk::API_VERSION_1_3);
        let create = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the structures outlive the calls, and each handle comes from the instance that it is used with.
        let (instance, devices) = unsafe {
            let instance = loader.create_instance(&create, None).map_err(failed)?;
            let describe = |physical| {
                let families = instance.get_physical_device_queue_family_properties(physical);
                let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))?;
                let properties = instance.get_physical_device_properties(physical);
                (properties.api_version >= vk::API_VERSION_1_1).then_some((physical, family as u32, properties))
            };
            let devices = instance.enumerate_physical_devices().map_err(failed)?;
            let devices: Vec<_> = devices.into_iter().filter_map(describe).collect();
            (instance, devices)
        };
        let name = |properties: &vk::PhysicalDeviceProperties| {
            properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
        };
        let names: Vec<_> = devices.iter().map(|(.., properties)| name(properties)).collect();
        let first_of = |kind| devices.iter().position(|(.., properties)| properties.device_type == kind);
        let gpus = [
            vk::PhysicalDeviceType::DISCRETE_GPU,
            vk::PhysicalDeviceType::INTEGRATED_GPU,
            vk::PhysicalDeviceType::VIRTUAL_GPU,
        ];
        // Whoever names an ICD file means its device, whatever that is.
        let default = gpus.into_iter().find_map(first_of).or((icd.is_some() && !devices.is_empty()).then_some(0));
        let chosen = wanted.choose(&names, default).map_err(|problem| format!("for Vulkan 1.1 compute, {problem}"))?;
        let (physical, queue_family, properties) = devices[chosen];
        let api_version = properties.api_version.min(vk::API_VERSION_1_3);
        let (version, features) = features::describe(&instance, physical, api_version);
        let hardware = properties.device_type != vk::PhysicalDeviceType::CPU;
        let info = DeviceInfo { version, hardware, features, library: icd.and_then(library_of), architecture: None };
        let (limits, wanted) = (properties.limits, wanted.clone());
        Ok(Self { _loader: loader, instance, physical, queue_family, api_version, limits, info, wanted, session: None })
    }

    /// Lends the open device, and a pipeline for each dispatch or the reason why it has none.
    fn with_pipelines<T>(
        &mut self,
        batch: &[Dispatch],
        work: impl FnOnce(&mut Session, Vec<Outcome<Pipeline>>) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut session = match self.session.take().map_or_else(|| Session::open(self), Ok) {
            Ok(session) => session,
            Err(error) => return Outcome::interrupted(format!("cannot open the Vulkan device: VK_{error:?}")),
        };
        let (support, device) = (
            Support { api_version: self.api_version, limits: &self.limits, features: &self.info.features },
            &session.device,
        );
        let compile = |dispatch: &Dispatch| {
            let is_spirv = |words: &Vec<u32>| words.first() == Some(&rspirv::spirv::MAGIC_NUMBER);
            let Some(words) = spirv_words(&dispatch.module).filter(is_spirv) else {
                return Outcome::interrupted("the shader is not SPIR-V");
            };
            match support.check(dispatch, &words) {
                Ok(()) => Pipeline::new(device, &words, &dispatch.buffers),
                Err(reason) => Outcome::Unsupported { reason },
            }
        };
        let pipelines = parallel::map(batch, compile);
        let outcome = work(&mut session, pipelines);
        self.session = Some(session);
        outcome
    }
}

impl Executor for Driver {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn execute(&mut self, dispatch: &Dispatch) -> Outcome<Answer> {
        self.with_pipelines(std::slice::from_ref(dispatch), |session, mut pipelines| {
            match pipelines.remove(0).into_result() {
                Ok(pipeline) => {
                    session.run(vec![(dispatch, pipeline)]).map(|mut results| Answer::Buffers(results.remove(0)))
                }
                Err(failure) => failure,
            }
        })
    }

    fn execute_batch(&mut self, batch: &[Dispatch]) -> Outcome<Vec<Option<Vec<ByteBuf>>>> {
        self.with_pipelines(batch, |session, pipelines| {
            let pipelines: Vec<_> = pipelines.into_iter().map(|pipeline| pipeline.into_result::<()>().ok()).collect();
            let compiled: Vec<bool> = pipelines.iter().map(Option::is_some).collect();
            let jobs = batch.iter().zip(pipelines).filter_map(|(dispatch, pipeline)| Some((dispatch, pipeline?)));
            session.run(jobs.collect()).map(|results| {
                let mut results = results.into_iter();
                compiled.into_iter().map(|is_compiled| is_compiled.then(|| results.next()).flatten()).collect()
            })
        })
    }

    /// Creates the pipeline for a module and runs nothing, which a driver can do without its hardware.
    fn compile(&mut self, module: &[u8]) -> Outcome<()> {
        let layouts = match spirv::read(module, &|_, _| Extent::Elements(1)) {
            Ok(lifted) => lifted.buffers,
            Err(error) => return Outcome::Unsupported { reason: error.to_string() },
        };
        let bind = |BufferLayout { set, binding, is_uniform, .. }| Buffer {
            set,
            binding,
            uniform: is_uniform,
            bytes: Vec::new(),
        };
        let buffers = layouts.into_iter().map(bind).collect();
        let dispatch =
            Dispatch { module: module.into(), format: Format::Spirv, group_size: [1; 3], groups: [1; 3], buffers };
        self.with_pipelines(&[dispatch], |session, mut pipelines| {
            pipelines.remove(0).map(|pipeline| pipeline.destroy(&session.device))
        })
    }
}

/// The file that the loader took for the `library_path` of an ICD file.
fn library_of(icd: &Path) -> Option<PathBuf> {
    let manifest: serde_json::Value = serde_json::from_slice(&std::fs::read(icd).ok()?).ok()?;
    let library = manifest["ICD"]["library_path"].as_str()?;
    if library.contains('/') { Some(icd.parent()?.join(library)) } else { os::loaded_library(library.as_ref()) }
}
