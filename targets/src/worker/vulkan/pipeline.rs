//! One compiled shader, with the layout of its buffers.

use crate::{Buffer, Outcome};
use ash::prelude::VkResult;
use ash::vk;

#[derive(Default)]
pub(super) struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    /// One for each set up to the last that is used, and at least one.
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
}

pub(super) fn descriptor_type(buffer: &Buffer) -> vk::DescriptorType {
    if buffer.uniform { vk::DescriptorType::UNIFORM_BUFFER } else { vk::DescriptorType::STORAGE_BUFFER }
}

impl Pipeline {
    /// Any number of threads may create pipelines at once.
    pub fn new(device: &ash::Device, words: &[u32], buffers: &[Buffer]) -> Outcome<Pipeline> {
        let mut pipeline = Pipeline::default();
        let Err(error) = pipeline.lay_out(device, buffers).and_then(|()| pipeline.compile(device, words)) else {
            return Outcome::Done(pipeline);
        };
        pipeline.destroy(device);
        match error {
            // Other programs use a GPU's memory too.
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => {
                Outcome::interrupted(format!("cannot create a pipeline: VK_{error:?}"))
            }
            _ => Outcome::rejected(format!("error: cannot create the pipeline: VK_{error:?}\n")),
        }
    }

    fn lay_out(&mut self, device: &ash::Device, buffers: &[Buffer]) -> VkResult<()> {
        let describe = |buffer: &Buffer| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(buffer.binding).descriptor_count(1);
            binding.descriptor_type(descriptor_type(buffer)).stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        for set in 0..=buffers.iter().map(|buffer| buffer.set).max().unwrap_or(0) {
            let bindings: Vec<_> = buffers.iter().filter(|buffer| buffer.set == set).map(describe).collect();
            let create = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: the structures outlive the call, and no binding is given twice.
            self.set_layouts.push(unsafe { device.create_descriptor_set_layout(&create, None) }?);
        }
        let create = vk::PipelineLayoutCreateInfo::default().set_layouts(&self.set_layouts);
        // SAFETY: the sets and their buffers are within the device's limits.
        self.layout = unsafe { device.create_pipeline_layout(&create, None) }?;
        Ok(())
    }

    fn compile(&mut self, device: &ash::Device, words: &[u32]) -> VkResult<()> {
        // SAFETY: the structures outlive the calls. The module is what is under test: a crash costs only the worker.
        unsafe {
            let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
            let create = vk::ComputePipelineCreateInfo::default().stage(stage.module(module).name(c"main"));
            let pipelines =
                device.create_compute_pipelines(vk::PipelineCache::null(), &[create.layout(self.layout)], None);
            device.destroy_shader_module(module, None);
            self.handle = pipelines.map_err(|(_, error)| error)?[0];
        }
        Ok(())
    }

    /// The device must be done with it.
    pub fn destroy(self, device: &ash::Device) {
        // SAFETY: the objects are of this device, and null handles may be destroyed.
        unsafe {
            device.destroy_pipeline(self.handle, None);
            device.destroy_pipeline_layout(self.layout, None);
            self.set_layouts.into_iter().for_each(|layout| device.destroy_descriptor_set_layout(layout, None));
        }
    }
}
