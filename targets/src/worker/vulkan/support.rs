//! Keeps from a driver what it did not offer.

use super::features;
use crate::format::spirv_minor_version;
use crate::{DeviceFeatures, Dispatch};
use ash::vk;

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

        let limits = self.limits;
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
