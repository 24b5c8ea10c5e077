//! dxil-spirv, the translator of vkd3d-proton, with each register bound at the Vulkan binding of the same number.

use crate::format::spirv_bytes;
use dxil_spirv::binding::{
    Bindless, CbvVulkanBinding, D3dBinding, ResourceKind, SrvVulkanBinding, UavVulkanBinding, VulkanBinding,
    VulkanDescriptorType,
};
use dxil_spirv::options::ConverterOption;
use dxil_spirv::{Converter, ParsedBlob};

fn bind(resource: &D3dBinding) -> VulkanBinding {
    VulkanBinding {
        set: resource.register_space,
        binding: resource.register_index,
        root_constant_index: 0,
        bindless: Bindless { heap_root_offset: 0, use_heap: false },
        descriptor_type: match resource.kind {
            ResourceKind::RawBuffer | ResourceKind::StructuredBuffer => VulkanDescriptorType::Ssbo,
            _ => VulkanDescriptorType::Identity,
        },
    }
}

/// The library prints the reason for an error.
pub(super) fn translate(input: &[u8], eliminates_dead_code: bool) -> dxil_spirv::Result<Vec<u8>> {
    let container = ParsedBlob::parse(input)?;
    let mut converter = Converter::new(&container)?;
    // With any larger alignment, each buffer would need a second one that holds its offset.
    converter.add_option(&ConverterOption::SsboAlignment { alignment: 1 })?;
    converter.add_option(&ConverterOption::TypedUavReadWithoutFormat { supported: false })?;
    converter.add_option(&ConverterOption::DeadCodeEliminate { enabled: eliminates_dead_code })?;
    converter.set_cbv_remapper(|resource| Some(CbvVulkanBinding::Uniform(bind(resource))));
    converter.set_srv_remapper(|resource| {
        Some(SrvVulkanBinding { buffer_binding: bind(resource), offset_binding: bind(resource) })
    });
    converter.set_uav_remapper(|resource| {
        let bound = || bind(&resource.binding);
        Some(UavVulkanBinding { buffer_binding: bound(), counter_binding: bound(), offset_binding: bound() })
    });
    converter.run()?;
    Ok(spirv_bytes(&converter.compiled_spirv()?))
}
