//! Runs compute shaders on one Vulkan driver. Objects last as long as the worker unless a dispatch owns them.
#![allow(unsafe_code, reason = "the Vulkan API")]

mod features;
mod session;

use crate::format::{spirv_minor_version, spirv_words};
use crate::{Buffer, DeviceInfo, Dispatch, Format, Outcome, os};
use ash::vk;
use diverge_kernel::BufferLayout;
use diverge_kernel::spirv::{self, Extent};
use serde_bytes::ByteBuf;
use session::Session;
use std::path::{Path, PathBuf};

pub(super) struct Driver {
    _loader: ash::Entry,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    queue_family: u32,
    /// The version that both we and the device speak.
    api_version: u32,
    limits: vk::PhysicalDeviceLimits,
    info: DeviceInfo,
    /// Opened by the first dispatch, so that asking what a device is does not start it.
    session: Option<Session>,
}

impl Driver {
    /// Loads the driver that the environment names, which is the one of `icd`.
    pub fn load(icd: &Path) -> Result<Self, String> {
        // SAFETY: running the loader's and the driver's code is the worker's job.
        let loader = unsafe { ash::Entry::load_from(os::VULKAN_LOADER) }
            .map_err(|error| format!("cannot load the Vulkan loader: {error}"))?;
        let failed = |error: vk::Result| format!("the driver of {} does not start: VK_{error:?}", icd.display());
        let application = vk::ApplicationInfo::default().application_name(c"diverge").api_version(vk::API_VERSION_1_3);
        let create = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the structures outlive the calls, and each handle comes from the instance that it is used with.
        let (instance, devices) = unsafe {
            let instance = loader.create_instance(&create, None).map_err(failed)?;
            let describe = |physical| {
                let families = instance.get_physical_device_queue_family_properties(physical);
                let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))?;
                Some((physical, family as u32, instance.get_physical_device_properties(physical)))
            };
            let devices = instance.enumerate_physical_devices().map_err(failed)?;
            let devices: Vec<_> = devices.into_iter().filter_map(describe).collect();
            (instance, devices)
        };
        let (physical, queue_family, properties) = devices
            .into_iter()
            .find(|(.., properties)| properties.api_version >= vk::API_VERSION_1_1)
            .ok_or_else(|| format!("the driver of {} has no device for Vulkan 1.1 compute", icd.display()))?;
        let api_version = properties.api_version.min(vk::API_VERSION_1_3);
        let (version, features) = features::describe(&instance, physical, api_version);
        let hardware = properties.device_type != vk::PhysicalDeviceType::CPU;
        let info = DeviceInfo { version, hardware, features, library: library_of(icd) };
        let limits = properties.limits;
        Ok(Self { _loader: loader, instance, physical, queue_family, api_version, limits, info, session: None })
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) -> Outcome<Vec<ByteBuf>> {
        self.in_session(dispatch, Session::run)
    }

    /// Creates the pipeline for a module and runs nothing, which a driver can do without its hardware.
    pub fn compile(&mut self, module: &[u8]) -> Outcome<()> {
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
        self.in_session(&dispatch, Session::compile_only)
    }

    fn in_session<T>(
        &mut self,
        dispatch: &Dispatch,
        work: impl FnOnce(&mut Session, &[u32], &Dispatch) -> Result<T, Outcome<T>>,
    ) -> Outcome<T> {
        let Some(words) =
            spirv_words(&dispatch.module).filter(|words| words.first() == Some(&rspirv::spirv::MAGIC_NUMBER))
        else {
            return Outcome::interrupted("the shader is not SPIR-V");
        };
        if let Err(reason) = self.check_support(dispatch, &words) {
            return Outcome::Unsupported { reason };
        }
        let session = match self.session.take().map_or_else(|| Session::open(self), Ok) {
            Ok(session) => self.session.insert(session),
            Err(error) => return Outcome::interrupted(format!("cannot open the Vulkan device: VK_{error:?}")),
        };
        work(session, &words, dispatch).map_or_else(|failure| failure, Outcome::Done)
    }

    /// A driver may do anything with what it did not offer, so that must not reach it.
    fn check_support(&self, dispatch: &Dispatch, words: &[u32]) -> Result<(), String> {
        let newest_spirv = match vk::api_version_minor(self.api_version) {
            1 => 3,
            2 => 5,
            _ => 6,
        };
        let version = spirv_minor_version(&dispatch.module);
        if version > newest_spirv {
            return Err(format!("the device does not take SPIR-V 1.{version}"));
        }
        features::check_capabilities(&self.info.features, words)?;

        let limits = &self.limits;
        if dispatch.groups.iter().zip(limits.max_compute_work_group_count).any(|(&groups, most)| groups > most) {
            return Err(format!("the device cannot run {:?} workgroups", dispatch.groups));
        }
        for (index, buffer) in dispatch.buffers.iter().enumerate() {
            let (most_bytes, most_buffers) = match buffer.uniform {
                true => (limits.max_uniform_buffer_range, limits.max_per_stage_descriptor_uniform_buffers),
                false => (limits.max_storage_buffer_range, limits.max_per_stage_descriptor_storage_buffers),
            };
            let earlier = &dispatch.buffers[..index];
            let problem = if earlier.iter().any(|other| (other.set, other.binding) == (buffer.set, buffer.binding)) {
                "is given twice"
            } else if buffer.set >= limits.max_bound_descriptor_sets {
                "is beyond the device's descriptor sets"
            } else if buffer.bytes.len() > most_bytes as usize {
                "is too large for the device"
            } else if earlier.iter().filter(|other| other.uniform == buffer.uniform).count() >= most_buffers as usize {
                "is one more than the device can bind"
            } else {
                continue;
            };
            return Err(format!("the buffer at set {}, binding {} {problem}", buffer.set, buffer.binding));
        }
        Ok(())
    }
}

/// The file that the loader took for the `library_path` of an ICD file.
fn library_of(icd: &Path) -> Option<PathBuf> {
    let manifest: serde_json::Value = serde_json::from_slice(&std::fs::read(icd).ok()?).ok()?;
    let library = manifest["ICD"]["library_path"].as_str()?;
    if library.contains('/') { Some(icd.parent()?.join(library)) } else { os::loaded_library(library.as_ref()) }
}
