//! An open device, and the objects that one dispatch after another uses.

use super::Driver;
use super::features::CoreFeatures;
use crate::{Buffer, Dispatch, Outcome};
use ash::prelude::VkResult;
use ash::vk;
use serde_bytes::ByteBuf;
use std::ops::Range;

/// No device asks for more than this between the start of a buffer and a binding into it.
const BINDING_ALIGNMENT: usize = 256;

pub(super) struct Session {
    device: ash::Device,
    queue: vk::Queue,
    command_pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    arena: Arena,
    bindings: Bindings,
}

/// One mapped buffer that holds all of a dispatch's. It only grows.
#[derive(Default)]
struct Arena {
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: *mut u8,
    size: usize,
}

/// The layout and descriptor sets for one list of set, binding and type. Most dispatches have the last one's.
#[derive(Default)]
struct Bindings {
    slots: Option<Vec<(u32, u32, vk::DescriptorType)>>,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    pool: vk::DescriptorPool,
    sets: Vec<vk::DescriptorSet>,
}

fn descriptor_type(buffer: &Buffer) -> vk::DescriptorType {
    if buffer.uniform { vk::DescriptorType::UNIFORM_BUFFER } else { vk::DescriptorType::STORAGE_BUFFER }
}

/// Where each buffer is bound in the arena.
fn place(buffers: &[Buffer]) -> Vec<Range<usize>> {
    let mut end = 0usize;
    let place_next = |buffer: &Buffer| {
        // Robust access may drop a load that is only partly in range, and drivers load whole words, or whole
        // vectors from a uniform buffer.
        let size = buffer.bytes.len().max(1).next_multiple_of(if buffer.uniform { 16 } else { 4 });
        let start = end.next_multiple_of(BINDING_ALIGNMENT);
        end = start + size;
        start..end
    };
    buffers.iter().map(place_next).collect()
}

fn cannot_set_up<T>(error: vk::Result) -> Outcome<T> {
    Outcome::interrupted(format!("cannot set up the Vulkan buffers: VK_{error:?}"))
}

impl Session {
    pub fn open(driver: &Driver) -> VkResult<Self> {
        let Driver { instance, physical, queue_family, api_version, .. } = driver;
        let mut core = CoreFeatures::default();
        let mut features = core.query(instance, *physical, *api_version);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(*queue_family).queue_priorities(&[1.0])];
        let create = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        // SAFETY: the structures outlive the calls, and the features and the queue are those the device reported.
        unsafe {
            let device = instance.create_device(*physical, &create, None)?;
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(*queue_family);
            let command_pool = device.create_command_pool(&pool, None)?;
            let commands = vk::CommandBufferAllocateInfo::default().command_pool(command_pool).command_buffer_count(1);
            Ok(Self {
                queue: device.get_device_queue(*queue_family, 0),
                command_pool,
                commands: device.allocate_command_buffers(&commands)?[0],
                memory_types: instance.get_physical_device_memory_properties(*physical),
                arena: Arena::default(),
                bindings: Bindings::default(),
                device,
            })
        }
    }

    fn prepare<T>(&mut self, words: &[u32], buffers: &[Buffer]) -> Result<vk::Pipeline, Outcome<T>> {
        let slots: Vec<_> =
            buffers.iter().map(|buffer| (buffer.set, buffer.binding, descriptor_type(buffer))).collect();
        if self.bindings.slots.as_ref() != Some(&slots) {
            self.replace_bindings(slots).map_err(cannot_set_up)?;
        }
        self.compile(words)
            .map_err(|error| Outcome::rejected(format!("error: cannot create the pipeline: VK_{error:?}\n")))
    }

    pub fn compile_only<T>(&mut self, words: &[u32], dispatch: &Dispatch) -> Result<(), Outcome<T>> {
        let pipeline = self.prepare(words, &dispatch.buffers)?;
        // SAFETY: the pipeline is of this device, and has not been used.
        unsafe { self.device.destroy_pipeline(pipeline, None) };
        Ok(())
    }

    pub fn run<T>(&mut self, words: &[u32], dispatch: &Dispatch) -> Result<Vec<ByteBuf>, Outcome<T>> {
        let places = place(&dispatch.buffers);
        let pipeline = self.prepare(words, &dispatch.buffers)?;
        self.upload(&dispatch.buffers, &places).map_err(cannot_set_up)?;
        self.execute(pipeline, dispatch.groups)
            .map_err(|error| Outcome::Crashed { log: format!("ERROR: the dispatch failed: VK_{error:?}\n") })?;
        let arena = self.arena_bytes();
        let read = |(buffer, place): (&Buffer, Range<usize>)| ByteBuf::from(&arena[place][..buffer.bytes.len()]);
        Ok(dispatch.buffers.iter().zip(places).map(read).collect())
    }

    fn arena_bytes(&mut self) -> &mut [u8] {
        // SAFETY: `upload` has mapped this many bytes, and the device is idle outside `execute`.
        unsafe { std::slice::from_raw_parts_mut(self.arena.mapped, self.arena.size) }
    }

    fn upload(&mut self, buffers: &[Buffer], places: &[Range<usize>]) -> VkResult<()> {
        let size = places.last().map_or(1, |place| place.end);
        if size > self.arena.size {
            self.replace_arena(size.next_power_of_two().max(1 << 16))?;
        }
        let arena = self.arena_bytes();
        arena[..size].fill(0);
        for (buffer, place) in buffers.iter().zip(places) {
            arena[place.clone()][..buffer.bytes.len()].copy_from_slice(&buffer.bytes);
        }
        for (buffer, place) in buffers.iter().zip(places) {
            let range = vk::DescriptorBufferInfo {
                buffer: self.arena.buffer,
                offset: place.start as _,
                range: place.len() as _,
            };
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.bindings.sets[buffer.set as usize])
                .dst_binding(buffer.binding)
                .descriptor_type(descriptor_type(buffer))
                .buffer_info(std::slice::from_ref(&range));
            // SAFETY: the set has this binding, the range is inside the arena, and the device is idle.
            unsafe { self.device.update_descriptor_sets(&[write], &[]) };
        }
        Ok(())
    }

    fn replace_arena(&mut self, size: usize) -> VkResult<()> {
        let device = &self.device;
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::UNIFORM_BUFFER;
        let shared = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let old = std::mem::take(&mut self.arena);
        // SAFETY: the device is idle, null handles may be destroyed, and the memory meets the buffer's requirements.
        unsafe {
            device.destroy_buffer(old.buffer, None);
            device.free_memory(old.memory, None);
            let buffer = device.create_buffer(&vk::BufferCreateInfo::default().size(size as _).usage(usage), None)?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let (index, _) = (0..)
                .zip(self.memory_types.memory_types_as_slice())
                .find(|(index, kind)| needs.memory_type_bits >> index & 1 == 1 && kind.property_flags.contains(shared))
                .ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)?;
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            let memory = device.allocate_memory(&allocation, None)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast();
            self.arena = Arena { buffer, memory, mapped, size };
        }
        Ok(())
    }

    fn replace_bindings(&mut self, slots: Vec<(u32, u32, vk::DescriptorType)>) -> VkResult<()> {
        let device = &self.device;
        let old = std::mem::take(&mut self.bindings);
        let set_count = slots.iter().map(|(set, ..)| set + 1).max().unwrap_or(1);
        let bindings_of = |wanted: u32| -> Vec<_> {
            let describe = |&(_, binding, descriptor_type): &(u32, u32, _)| {
                let stage_flags = vk::ShaderStageFlags::COMPUTE;
                vk::DescriptorSetLayoutBinding {
                    binding,
                    descriptor_type,
                    descriptor_count: 1,
                    stage_flags,
                    ..Default::default()
                }
            };
            slots.iter().filter(|(set, ..)| *set == wanted).map(describe).collect()
        };
        let sizes = [vk::DescriptorType::UNIFORM_BUFFER, vk::DescriptorType::STORAGE_BUFFER]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: slots.len().max(1) as u32 });
        // SAFETY: the device is idle, null handles may be destroyed, and the structures outlive the calls.
        unsafe {
            device.destroy_descriptor_pool(old.pool, None);
            device.destroy_pipeline_layout(old.layout, None);
            old.set_layouts.into_iter().for_each(|layout| device.destroy_descriptor_set_layout(layout, None));

            let create_layout = |set| {
                let bindings = bindings_of(set);
                device.create_descriptor_set_layout(
                    &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                    None,
                )
            };
            let set_layouts = (0..set_count).map(create_layout).collect::<VkResult<Vec<_>>>()?;
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
            let layout = device.create_pipeline_layout(&layout, None)?;
            let pool = vk::DescriptorPoolCreateInfo::default().max_sets(set_count).pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&pool, None)?;
            let sets = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&set_layouts);
            let sets = device.allocate_descriptor_sets(&sets)?;
            self.bindings = Bindings { slots: Some(slots), set_layouts, layout, pool, sets };
        }
        Ok(())
    }

    fn compile(&self, words: &[u32]) -> VkResult<vk::Pipeline> {
        // SAFETY: the structures outlive the calls. The module is what is under test: a crash costs only the worker.
        unsafe {
            let module = self.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
            let create = vk::ComputePipelineCreateInfo::default()
                .stage(stage.module(module).name(c"main"))
                .layout(self.bindings.layout);
            let pipelines = self.device.create_compute_pipelines(vk::PipelineCache::null(), &[create], None);
            self.device.destroy_shader_module(module, None);
            pipelines.map(|pipelines| pipelines[0]).map_err(|(_, error)| error)
        }
    }

    /// Runs the pipeline to its end and destroys it. The runner ends a wait that lasts too long.
    fn execute(&self, pipeline: vk::Pipeline, [x, y, z]: [u32; 3]) -> VkResult<()> {
        let Self { device, commands, bindings, .. } = self;
        let (commands, compute) = (*commands, vk::PipelineBindPoint::COMPUTE);
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (shader, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        // SAFETY: every object is of this device, and nothing is reset or destroyed before the queue is idle.
        unsafe {
            device.begin_command_buffer(commands, &begin)?;
            device.cmd_bind_pipeline(commands, compute, pipeline);
            device.cmd_bind_descriptor_sets(commands, compute, bindings.layout, 0, &bindings.sets, &[]);
            device.cmd_dispatch(commands, x, y, z);
            device.cmd_pipeline_barrier(commands, shader, host, Default::default(), &[to_host], &[], &[]);
            device.end_command_buffer(commands)?;
            // A device with no GPU behind it has no fences, and must open all the same.
            device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&[commands])],
                vk::Fence::null(),
            )?;
            device.queue_wait_idle(self.queue)?;
            device.reset_command_pool(self.command_pool, Default::default())?;
            device.destroy_pipeline(pipeline, None);
        }
        Ok(())
    }
}
