//! An open device, and the objects that one submission after another uses.

use super::Driver;
use super::features::CoreFeatures;
use super::pipeline::{Pipeline, descriptor_type};
use crate::gpu::Wanted;
use crate::{Buffer, Dispatch, Outcome};
use ash::prelude::VkResult;
use ash::vk;
use serde_bytes::ByteBuf;
use std::ops::Range;
use std::time::{Duration, Instant};

/// No device asks for more than this between the start of a buffer and a binding into it.
const BINDING_ALIGNMENT: usize = 256;
/// Every device takes a buffer of this size.
const LARGEST_ARENA: usize = 1 << 30;
/// A device that is lost after running this long was reset by the system for hanging.
const WATCHDOG: Duration = Duration::from_secs(1);

pub(super) struct Session {
    pub device: ash::Device,
    queue: vk::Queue,
    command_pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    arena: Arena,
    /// `None` for a driver that runs on the CPU.
    hardware: Option<Wanted>,
}

/// One mapped buffer that holds all of a submission's. It only grows.
#[derive(Default)]
struct Arena {
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: *mut u8,
    size: usize,
}

/// Where each buffer is bound in the arena.
fn place(buffers: &[&Buffer]) -> Vec<Range<usize>> {
    let mut end = 0usize;
    let place_next = |buffer: &&Buffer| {
        // Robust access may drop a load that is only partly in range, and drivers load whole words, or whole
        // vectors from a uniform buffer.
        let size = buffer.bytes.len().max(1).next_multiple_of(if buffer.uniform { 16 } else { 4 });
        let start = end.next_multiple_of(BINDING_ALIGNMENT);
        end = start + size;
        start..end
    };
    buffers.iter().map(place_next).collect()
}

impl Session {
    pub fn open(driver: &Driver) -> VkResult<Self> {
        let Driver { instance, physical, queue_family, api_version, .. } = driver;
        let mut core = CoreFeatures::of(instance, *physical, *api_version);
        let mut features = core.chain(*api_version);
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
                hardware: driver.info.hardware.then(|| driver.wanted.clone()),
                device,
            })
        }
    }

    /// Runs the dispatches in one submission, and gives the buffers of each.
    pub fn run(&mut self, jobs: Vec<(&Dispatch, Pipeline)>) -> Outcome<Vec<Vec<ByteBuf>>> {
        let buffers: Vec<&Buffer> = jobs.iter().flat_map(|(dispatch, _)| &dispatch.buffers).collect();
        let places = place(&buffers);
        let descriptors = match self.upload(&buffers, &places).and_then(|()| self.record(&jobs, &places)) {
            Ok(descriptors) => descriptors,
            Err(error) => return Outcome::interrupted(format!("cannot set up the Vulkan buffers: VK_{error:?}")),
        };
        let start = Instant::now();
        // After a failure the worker ends, and takes along what the device may still be using.
        match (self.submit(descriptors), &self.hardware) {
            (Ok(()), _) => {}
            (Err(vk::Result::TIMEOUT), Some(gpu)) => return Outcome::Hung { log: gpu.hang_log() },
            (Err(vk::Result::ERROR_DEVICE_LOST), Some(gpu)) if start.elapsed() > WATCHDOG => {
                return Outcome::Hung { log: gpu.hang_log() };
            }
            (Err(error @ (vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY)), Some(_)) => {
                return Outcome::interrupted(format!("cannot submit to the GPU: VK_{error:?}"));
            }
            (Err(error), _) => return Outcome::Crashed { log: format!("ERROR: the dispatch failed: VK_{error:?}\n") },
        }
        let mut places = places.into_iter();
        let finish = |(dispatch, pipeline): (&Dispatch, Pipeline)| {
            pipeline.destroy(&self.device);
            let arena = self.arena_bytes();
            let read = |(buffer, place): (&Buffer, Range<usize>)| ByteBuf::from(&arena[place][..buffer.bytes.len()]);
            dispatch.buffers.iter().zip(&mut places).map(read).collect()
        };
        Outcome::Done(jobs.into_iter().map(finish).collect())
    }

    fn arena_bytes(&mut self) -> &mut [u8] {
        // SAFETY: `upload` has mapped this many bytes, and the device is idle outside `submit`.
        unsafe { std::slice::from_raw_parts_mut(self.arena.mapped, self.arena.size) }
    }

    fn upload(&mut self, buffers: &[&Buffer], places: &[Range<usize>]) -> VkResult<()> {
        let size = places.last().map_or(1, |place| place.end);
        if size > LARGEST_ARENA {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        } else if size > self.arena.size {
            self.replace_arena(size.next_power_of_two().max(1 << 16))?;
        }
        let arena = self.arena_bytes();
        arena[..size].fill(0);
        for (buffer, place) in buffers.iter().zip(places) {
            arena[place.clone()][..buffer.bytes.len()].copy_from_slice(&buffer.bytes);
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
            let fits = |&(index, kind): &(u32, &vk::MemoryType)| {
                needs.memory_type_bits >> index & 1 == 1
                    && kind.property_flags.contains(shared)
                    && self.memory_types.memory_heaps[kind.heap_index as usize].size >= needs.size
            };
            let mut kinds = (0..).zip(self.memory_types.memory_types_as_slice());
            let (index, _) = kinds.find(fits).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            let memory = device.allocate_memory(&allocation, None)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast();
            self.arena = Arena { buffer, memory, mapped, size };
        }
        Ok(())
    }

    /// Fills the command buffer, and gives the pool of its descriptor sets.
    fn record(&self, jobs: &[(&Dispatch, Pipeline)], places: &[Range<usize>]) -> VkResult<vk::DescriptorPool> {
        let (device, commands, compute) = (&self.device, self.commands, vk::PipelineBindPoint::COMPUTE);
        // Neither count may be zero.
        let sets = jobs.iter().map(|(_, pipeline)| pipeline.set_layouts.len() as u32).sum::<u32>().max(1);
        let sizes = [vk::DescriptorType::UNIFORM_BUFFER, vk::DescriptorType::STORAGE_BUFFER]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: places.len().max(1) as u32 });
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (shader, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        let mut places = places.iter();
        // SAFETY: the device is idle, the structures outlive the calls, each set has the bindings that are written
        // before it is bound, and each range is inside the arena. No two ranges meet, so dispatches need no barrier.
        unsafe {
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(sets).pool_sizes(&sizes),
                None,
            )?;
            device.begin_command_buffer(commands, &begin)?;
            for (Dispatch { buffers, groups: [x, y, z], .. }, pipeline) in jobs {
                let sets = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
                let sets = device.allocate_descriptor_sets(&sets.set_layouts(&pipeline.set_layouts))?;
                for (buffer, place) in buffers.iter().zip(&mut places) {
                    let range = vk::DescriptorBufferInfo {
                        buffer: self.arena.buffer,
                        offset: place.start as _,
                        range: place.len() as _,
                    };
                    let write = vk::WriteDescriptorSet::default()
                        .dst_set(sets[buffer.set as usize])
                        .dst_binding(buffer.binding)
                        .descriptor_type(descriptor_type(buffer))
                        .buffer_info(std::slice::from_ref(&range));
                    device.update_descriptor_sets(&[write], &[]);
                }
                device.cmd_bind_pipeline(commands, compute, pipeline.handle);
                device.cmd_bind_descriptor_sets(commands, compute, pipeline.layout, 0, &sets, &[]);
                device.cmd_dispatch(commands, *x, *y, *z);
            }
            device.cmd_pipeline_barrier(commands, shader, host, Default::default(), &[to_host], &[], &[]);
            device.end_command_buffer(commands).map(|()| pool)
        }
    }

    /// Runs what is recorded to its end. A driver on the CPU compiles meanwhile, so the runner watches that one.
    fn submit(&self, descriptors: vk::DescriptorPool) -> VkResult<()> {
        let patience =
            self.hardware.as_ref().and_then(|gpu| gpu.patience.as_nanos().try_into().ok()).unwrap_or(u64::MAX);
        let device = &self.device;
        // SAFETY: every object is of this device, and nothing is reset or destroyed before the fence has signalled.
        unsafe {
            // It is made here because a device with no GPU behind it has no fences, and must open all the same.
            let fence = device.create_fence(&Default::default(), None)?;
            device.queue_submit(self.queue, &[vk::SubmitInfo::default().command_buffers(&[self.commands])], fence)?;
            device.wait_for_fences(&[fence], true, patience)?;
            device.destroy_fence(fence, None);
            device.reset_command_pool(self.command_pool, Default::default())?;
            device.destroy_descriptor_pool(descriptors, None);
        }
        Ok(())
    }
}
