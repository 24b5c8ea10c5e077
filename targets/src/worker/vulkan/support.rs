//! Keeps from a driver what it did not offer.

use super::features;
use crate::format::{spirv_bytes, spirv_instructions, spirv_minor_version};
use crate::{DeviceFeatures, Dispatch};
use ash::vk;
use diverge_kernel::layout::Rules;
use diverge_kernel::spirv::{self, Extent};
use diverge_kernel::{Space, Type};
use rspirv::spirv::{ExecutionMode, ExecutionModel, Op, StorageClass};

/// The extensions of SPIR-V for compute shaders that a version 1.N of Vulkan has taken in. No other is enabled.
const CORE_EXTENSIONS: [(&str, u32); 7] = [
    ("SPV_KHR_storage_buffer_storage_class", 1),
    ("SPV_KHR_16bit_storage", 1),
    ("SPV_KHR_variable_pointers", 1),
    ("SPV_KHR_8bit_storage", 2),
    ("SPV_KHR_vulkan_memory_model", 2),
    ("SPV_KHR_float_controls", 2),
    ("SPV_KHR_non_semantic_info", 3),
];

/// The string that some operands start with.
fn text(operands: &[u32]) -> String {
    String::from_utf8_lossy(spirv_bytes(operands).split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// The most that a driver may need for a module's workgroup memory, if the module can be read.
fn workgroup_bytes(module: &[u8]) -> Option<u32> {
    let globals = spirv::read(module, &|_, _| Extent::Elements(1)).ok()?.program.globals;
    let shared = globals.into_iter().filter(|global| global.space == Space::Workgroup);
    Some(Rules::new(Space::Storage, false).size(&Type::Struct(shared.map(|global| global.ty).collect())))
}

/// What a device offers.
#[derive(Clone, Copy)]
pub(super) struct Support<'a> {
    pub api_version: u32,
    pub limits: &'a vk::PhysicalDeviceLimits,
    pub features: &'a DeviceFeatures,
}

impl Support<'_> {
    /// A driver may do anything with what it did not offer, so that must not reach it.
    pub fn check(self, dispatch: &Dispatch, words: &[u32]) -> Result<(), String> {
        let newest_spirv = match vk::api_version_minor(self.api_version) {
            1 => 3,
            2 => 5,
            _ => 6,
        };
        let version = spirv_minor_version(&dispatch.module);
        if version > newest_spirv {
            return Err(format!("the device does not take SPIR-V 1.{version}"));
        }
        features::check_capabilities(self.features, words)?;
        self.check_declarations(&dispatch.module, words)?;

        let limits = self.limits;
        if dispatch.buffers.len() > limits.max_per_stage_resources as usize {
            return Err(format!("the device cannot bind {} buffers", dispatch.buffers.len()));
        }
        if dispatch.groups.iter().zip(limits.max_compute_work_group_count).any(|(&groups, most)| groups > most) {
            return Err(format!("the device cannot run {:?} workgroups", dispatch.groups));
        }
        let invocations: u64 = dispatch.group_size.iter().map(|&size| u64::from(size)).product();
        if invocations > limits.max_compute_work_group_invocations.into()
            || dispatch.group_size.iter().zip(limits.max_compute_work_group_size).any(|(&size, most)| size > most)
        {
            return Err(format!("the device cannot run workgroups of {:?} invocations", dispatch.group_size));
        }
        for (index, buffer) in dispatch.buffers.iter().enumerate() {
            let (most_bytes, most_buffers) = match buffer.uniform {
                true => (
                    limits.max_uniform_buffer_range,
                    limits.max_per_stage_descriptor_uniform_buffers.min(limits.max_descriptor_set_uniform_buffers),
                ),
                false => (
                    limits.max_storage_buffer_range,
                    limits.max_per_stage_descriptor_storage_buffers.min(limits.max_descriptor_set_storage_buffers),
                ),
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

    fn check_declarations(self, module: &[u8], words: &[u32]) -> Result<(), String> {
        const COMPUTE: u32 = ExecutionModel::GLCompute as u32;
        const SIZE_BY_ID: u32 = ExecutionMode::LocalSizeId as u32;
        const WORKGROUP: u32 = StorageClass::Workgroup as u32;
        let minor = vk::api_version_minor(self.api_version);
        let (mut has_main, mut has_workgroup_memory) = (false, false);
        for (opcode, operands) in spirv_instructions(words) {
            let lacking = match (Op::from_u32(opcode), operands) {
                (Some(Op::Function), _) => break,
                (Some(Op::EntryPoint), [COMPUTE, _, name @ ..]) => {
                    has_main |= text(name) == "main";
                    None
                }
                (Some(Op::Extension), name) => Some(text(name))
                    .filter(|name| !CORE_EXTENSIONS.iter().any(|&(known, since)| known == name && since <= minor)),
                (Some(Op::ExecutionModeId), [_, SIZE_BY_ID, ..]) => (minor < 3).then(|| "LocalSizeId".into()),
                (Some(Op::Variable), [_, _, WORKGROUP, initializer @ ..]) => {
                    has_workgroup_memory = true;
                    (minor < 3 && !initializer.is_empty()).then(|| "initializers of workgroup memory".into())
                }
                _ => None,
            };
            lacking.map_or(Ok(()), |what| Err(format!("the device lacks {what}")))?;
        }
        match has_workgroup_memory.then(|| workgroup_bytes(module)).flatten() {
            Some(bytes) if bytes > self.limits.max_compute_shared_memory_size => {
                Err(format!("the device does not have {bytes} bytes of workgroup memory"))
            }
            _ if !has_main => Err("the module has no compute entry point called `main`".into()),
            _ => Ok(()),
        }
    }
}
