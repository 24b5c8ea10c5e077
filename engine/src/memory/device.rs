//! A buffer's copy on the GPU.

use super::{Buffer, Contents};
use crate::backend::cuda;
use crate::error::{Error, Result};
use diverge_cuda::Memory;

/// Sizes are rounded up to this, so that small blocks fit one another and an atomic on a byte may take its word.
const GRANULE: usize = 512;

impl Buffer {
    pub fn is_only_on_device(&self) -> bool {
        self.contents.get() == Contents::Device
    }

    /// The elements on the GPU. If they are about to be written, the host's copy is stale from now on.
    pub fn on_device(&self, is_written: bool) -> Result<&Memory> {
        self.check()?;
        let memory = self.room_on_device()?;
        match self.contents.get() {
            Contents::Blank(fill) => {
                fill.into_iter().try_for_each(|bits| cuda::fill(memory, self.scalar, self.len, bits))?;
                self.contents.set(Contents::Device);
            }
            Contents::Host => {
                memory.upload(&self.bytes()?)?;
                self.contents.set(Contents::Both);
            }
            Contents::Device | Contents::Both => {}
        }
        if is_written {
            self.contents.set(Contents::Device);
        }
        Ok(memory)
    }

    fn room_on_device(&self) -> Result<&Memory> {
        if let Some(memory) = self.device.get() {
            return Ok(memory);
        }
        let (gpu, size) = (cuda::gpu()?, self.size().max(1).next_multiple_of(GRANULE));
        match self.pool.device.borrow_mut().take(size, || gpu.allocate(size)) {
            Ok(memory) => Ok(self.device.get_or_init(|| memory)),
            Err(diverge_cuda::Error::OutOfMemory(_)) => Err(Error::OutOfMemory(self.size())),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn download(&self) -> Result<()> {
        if self.is_only_on_device() {
            self.room_on_device()?.download(0, &mut self.room_on_host()?)?;
            self.contents.set(Contents::Both);
        }
        Ok(())
    }
}
