//! What a device offers, and what a module asks for.

use crate::DeviceFeatures;
use crate::format::spirv_instructions;
use ash::vk;
use rspirv::spirv::{Capability, Op};
use std::ffi::CStr;

/// The feature structures of the core versions.
#[derive(Default)]
pub(super) struct CoreFeatures {
    base: vk::PhysicalDeviceFeatures,
    storage16: vk::PhysicalDevice16BitStorageFeatures<'static>,
    pointers: vk::PhysicalDeviceVariablePointersFeatures<'static>,
    vulkan12: vk::PhysicalDeviceVulkan12Features<'static>,
    vulkan13: vk::PhysicalDeviceVulkan13Features<'static>,
}

impl CoreFeatures {
    /// Those to enable: all that the device has and that may go with `robustBufferAccess` and with any module.
    pub fn of(instance: &ash::Instance, physical: vk::PhysicalDevice, api_version: u32) -> Self {
        let mut core = Self::default();
        let mut chain = core.chain(api_version);
        // SAFETY: the chain holds only structures of the device's version, and they outlive the call.
        unsafe { instance.get_physical_device_features2(physical, &mut chain) };
        core.base = chain.features;
        let vulkan12 = &mut core.vulkan12;
        // Only some devices allow these beside robust access.
        vulkan12.descriptor_binding_uniform_buffer_update_after_bind = vk::FALSE;
        vulkan12.descriptor_binding_storage_buffer_update_after_bind = vk::FALSE;
        vulkan12.descriptor_binding_uniform_texel_buffer_update_after_bind = vk::FALSE;
        vulkan12.descriptor_binding_storage_texel_buffer_update_after_bind = vk::FALSE;
        // Alone, the memory model forbids the scope that every atomic on a buffer has.
        vulkan12.vulkan_memory_model &= vulkan12.vulkan_memory_model_device_scope;
        core
    }

    pub fn chain(&mut self, api_version: u32) -> vk::PhysicalDeviceFeatures2<'_> {
        let Self { base, storage16, pointers, vulkan12, vulkan13 } = self;
        // An earlier chain has left its links in them.
        [storage16.p_next, pointers.p_next, vulkan12.p_next, vulkan13.p_next] = [std::ptr::null_mut(); 4];
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(*base).push_next(storage16).push_next(pointers);
        if api_version >= vk::API_VERSION_1_2 {
            chain = chain.push_next(vulkan12);
        }
        if api_version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(vulkan13);
        }
        chain
    }
}

/// The device's name with its driver's version, and its features.
pub(super) fn describe(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    api_version: u32,
) -> (String, DeviceFeatures) {
    let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup);
    if api_version >= vk::API_VERSION_1_2 {
        chain = chain.push_next(&mut driver);
    }
    // SAFETY: the chain holds only structures of the device's version, and they outlive the call.
    unsafe { instance.get_physical_device_properties2(physical, &mut chain) };
    let properties = chain.properties;

    let text = |name: Result<&CStr, _>| name.unwrap_or_default().to_string_lossy().into_owned();
    let mut release = text(driver.driver_info_as_c_str());
    if release.is_empty() {
        let parts = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
        release = parts.map(|part| part(properties.driver_version).to_string()).join(".");
    }
    let version = format!("{}, driver {release}", text(properties.device_name_as_c_str()));

    let CoreFeatures { base, storage16, pointers, vulkan12, .. } = CoreFeatures::of(instance, physical, api_version);
    let on = |feature: vk::Bool32| feature != vk::FALSE;
    let in_compute = subgroup.supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
    let class = |class| in_compute && subgroup.supported_operations.contains(class);
    let features = DeviceFeatures {
        int8: on(vulkan12.shader_int8),
        int16: on(base.shader_int16),
        int64: on(base.shader_int64),
        float16: on(vulkan12.shader_float16),
        float64: on(base.shader_float64),
        storage8: on(vulkan12.storage_buffer8_bit_access),
        uniform8: on(vulkan12.uniform_and_storage_buffer8_bit_access),
        storage16: on(storage16.storage_buffer16_bit_access),
        uniform16: on(storage16.uniform_and_storage_buffer16_bit_access),
        int64_atomics: on(vulkan12.shader_buffer_int64_atomics) && on(vulkan12.shader_shared_int64_atomics),
        variable_pointers: on(pointers.variable_pointers),
        memory_model: on(vulkan12.vulkan_memory_model),
        scalar_layout: on(vulkan12.scalar_block_layout),
        subgroup_basic: class(vk::SubgroupFeatureFlags::BASIC),
        subgroup_vote: class(vk::SubgroupFeatureFlags::VOTE),
        subgroup_arithmetic: class(vk::SubgroupFeatureFlags::ARITHMETIC),
        subgroup_ballot: class(vk::SubgroupFeatureFlags::BALLOT),
        subgroup_shuffle: class(vk::SubgroupFeatureFlags::SHUFFLE),
        subgroup_shuffle_relative: class(vk::SubgroupFeatureFlags::SHUFFLE_RELATIVE),
        subgroup_clustered: class(vk::SubgroupFeatureFlags::CLUSTERED),
        subgroup_quad: class(vk::SubgroupFeatureFlags::QUAD),
        subgroup_extended_types: on(vulkan12.shader_subgroup_extended_types),
    };
    (version, features)
}

/// Refuses a module that declares a capability which is not known to be enabled.
pub(super) fn check_capabilities(features: &DeviceFeatures, words: &[u32]) -> Result<(), String> {
    let declarations = spirv_instructions(words).take_while(|(opcode, _)| *opcode == Op::Capability as u32);
    for &number in declarations.filter_map(|(_, operands)| operands.first()) {
        let capability = Capability::from_u32(number).ok_or_else(|| format!("unknown capability {number}"))?;
        if !is_enabled(features, capability) {
            return Err(format!("the device lacks the capability {capability:?}"));
        }
    }
    Ok(())
}

fn is_enabled(features: &DeviceFeatures, capability: Capability) -> bool {
    match capability {
        Capability::Shader | Capability::Matrix => true,
        Capability::Int8 => features.int8,
        Capability::Int16 => features.int16,
        Capability::Int64 => features.int64,
        Capability::Float16 => features.float16,
        Capability::Float64 => features.float64,
        Capability::StorageBuffer8BitAccess => features.storage8,
        Capability::UniformAndStorageBuffer8BitAccess => features.uniform8,
        Capability::StorageBuffer16BitAccess => features.storage16,
        Capability::UniformAndStorageBuffer16BitAccess => features.uniform16,
        Capability::Int64Atomics => features.int64_atomics,
        Capability::VariablePointers | Capability::VariablePointersStorageBuffer => features.variable_pointers,
        Capability::VulkanMemoryModel | Capability::VulkanMemoryModelDeviceScope => features.memory_model,
        Capability::GroupNonUniform => features.subgroup_basic,
        Capability::GroupNonUniformVote => features.subgroup_vote,
        Capability::GroupNonUniformArithmetic => features.subgroup_arithmetic,
        Capability::GroupNonUniformBallot => features.subgroup_ballot,
        Capability::GroupNonUniformShuffle => features.subgroup_shuffle,
        Capability::GroupNonUniformShuffleRelative => features.subgroup_shuffle_relative,
        Capability::GroupNonUniformClustered => features.subgroup_clustered,
        Capability::GroupNonUniformQuad => features.subgroup_quad,
        _ => false,
    }
}
