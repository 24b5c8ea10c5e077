//! Loading a module, and launching its kernel.

use crate::Gpu;
use crate::error::{Error, Result, call};
use cudarc::driver::sys::{self, CUfunction, CUjit_option, CUmodule};
use std::ffi::{CStr, c_void};
use std::ptr::{null_mut, without_provenance_mut};

/// The 64-bit words that a kernel's parameters may take together, on every driver.
pub const PARAMETER_WORDS: usize = 512;

/// One kernel, and the module that holds it.
#[derive(Debug)]
pub struct Kernel {
    gpu: Gpu,
    module: CUmodule,
    function: CUfunction,
}

// SAFETY: the handles belong to the context, not to a thread.
unsafe impl Send for Kernel {}
// SAFETY: as above, and a launch changes neither.
unsafe impl Sync for Kernel {}

impl Gpu {
    /// Has the driver compile PTX, and finds the kernel `entry` in it.
    pub fn load_ptx(self, ptx: &str, entry: &CStr) -> Result<Kernel> {
        // SAFETY: what starts with a line end is no binary, and text is read only up to its terminator.
        unsafe { self.load(&[b"\n", ptx.as_bytes()].concat(), entry) }
    }

    /// Loads PTX or a cubin, and finds the kernel `entry` in it.
    ///
    /// # Safety
    /// The driver takes no length, so every offset in a cubin must lie inside `image`.
    pub unsafe fn load(self, image: &[u8], entry: &CStr) -> Result<Kernel> {
        self.bind()?;
        // A cubin needs the alignment of its headers, and PTX a terminator.
        let mut words = vec![0u64; image.len() / 8 + 1];
        let mut log = vec![0u8; 8192];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
        let mut module = null_mut();
        // SAFETY: the words have room for the image, and the log has the stated size.
        let loaded = unsafe {
            std::ptr::copy_nonoverlapping(image.as_ptr(), words.as_mut_ptr().cast(), image.len());
            call!(cuModuleLoadDataEx(&mut module, words.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr()))
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.map_err(|error| match error {
            Error::Rejected(text) => Error::Rejected(format!("{text}\n{log}")),
            error => error,
        })?;
        let mut kernel = Kernel { gpu: self, module, function: null_mut() };
        // SAFETY: the module is loaded, and the handle is written to a local.
        unsafe { call!(cuModuleGetFunction(&mut kernel.function, module, entry.as_ptr())) }?;
        Ok(kernel)
    }
}

impl Kernel {
    /// Queues a launch. `parameters` are all of the kernel's, laid out as it declares them.
    pub fn launch(&self, [x, y, z]: [u32; 3], block: [u32; 3], parameters: &[u64]) -> Result<()> {
        self.gpu.bind()?;
        // In this form the driver is told their size, and reads no further whatever the kernel declares.
        let mut size = size_of_val(parameters);
        let mut extra: [*mut c_void; 5] = [
            without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize),
            parameters.as_ptr().cast_mut().cast(),
            without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize),
            (&raw mut size).cast(),
            without_provenance_mut(sys::CU_LAUNCH_PARAM_END_AS_INT as usize),
        ];
        let extra = if parameters.is_empty() { null_mut() } else { extra.as_mut_ptr() };
        let (stream, [width, height, depth]) = (null_mut(), block);
        // SAFETY: the function's module is loaded, and the driver copies the parameters before it returns.
        unsafe { call!(cuLaunchKernel(self.function, x, y, z, width, height, depth, 0, stream, null_mut(), extra)) }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // Unloading a module whose kernel is still queued is undefined.
        if self.gpu.synchronize().is_ok() {
            // SAFETY: the module is this value's own.
            _ = unsafe { call!(cuModuleUnload(self.module)) };
        }
    }
}
