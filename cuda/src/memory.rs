//! Memory on a GPU.

use crate::Gpu;
use crate::error::{Result, call};

/// Bytes on a GPU, aligned for every type. They hold anything at first.
#[derive(Debug)]
pub struct Memory {
    gpu: Gpu,
    address: u64,
    size: usize,
}

impl Gpu {
    pub fn allocate(self, size: usize) -> Result<Memory> {
        self.bind()?;
        let mut address = 0;
        // SAFETY: the address is written to a local. The driver refuses a size of 0.
        unsafe { call!(cuMemAlloc_v2(&mut address, size.max(1))) }?;
        Ok(Memory { gpu: self, address, size })
    }
}

/// A copy starts at the first byte unless it says otherwise, and panics if it would pass the last.
impl Memory {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether there is anything to copy.
    fn prepare(&self, size: usize) -> Result<bool> {
        assert!(size <= self.size, "{size} bytes do not fit in {}", self.size);
        self.gpu.bind().map(|()| size > 0)
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<()> {
        if self.prepare(bytes.len())? {
            // SAFETY: the slice has this many bytes, and the driver has read them when it returns.
            unsafe { call!(cuMemcpyHtoD_v2(self.address, bytes.as_ptr().cast(), bytes.len())) }?;
        }
        Ok(())
    }

    /// Waits for the work so far, and reads from `offset` on.
    pub fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if self.prepare(offset + bytes.len())? && !bytes.is_empty() {
            // SAFETY: the slice has this many bytes, and the driver has written them when it returns.
            unsafe { call!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), self.address + offset as u64, bytes.len())) }?;
        }
        Ok(())
    }

    pub fn copy_from(&self, source: &Memory, size: usize) -> Result<()> {
        if source.prepare(size)? && self.prepare(size)? {
            // SAFETY: it touches no memory of the host.
            unsafe { call!(cuMemcpyDtoD_v2(self.address, source.address, size)) }?;
        }
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // The driver does not promise to wait for the kernels that use it. A lost context has nothing to free.
        if self.gpu.synchronize().is_ok() {
            // SAFETY: the address is this value's own.
            _ = unsafe { call!(cuMemFree_v2(self.address)) };
        }
    }
}
