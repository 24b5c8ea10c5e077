//! Finding a GPU, and its context.

use crate::error::{Error, Result, call};
use cudarc::driver::sys::{self, CUcontext, CUdevice, CUdevice_attribute as Attribute, CUresult};
use std::ffi::CStr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// cudarc panics on a function that the library lacks, so each one that this crate calls is looked for first.
const FUNCTIONS: [&str; 19] = [
    "cuInit",
    "cuDriverGetVersion",
    "cuDeviceGetCount",
    "cuDeviceGet",
    "cuDeviceGetName",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxRetain",
    "cuCtxSetCurrent",
    "cuCtxSynchronize",
    "cuStreamQuery",
    "cuMemAlloc_v2",
    "cuMemFree_v2",
    "cuMemcpyHtoD_v2",
    "cuMemcpyDtoH_v2",
    "cuMemcpyDtoD_v2",
    "cuModuleLoadDataEx",
    "cuModuleGetFunction",
    "cuModuleUnload",
    "cuLaunchKernel",
];

static GPUS: LazyLock<Result<Vec<Description>>> = LazyLock::new(|| {
    let missing = |what: String| Err(Error::Missing(what));
    // SAFETY: loading the driver runs only its own code, and no symbol is used here.
    unsafe {
        if !sys::is_culib_present() {
            return missing("NVIDIA's driver is not installed: libcuda.so.1 cannot be loaded".into());
        }
        if let Some(function) = FUNCTIONS.iter().find(|name| sys::culib().get::<*const ()>(**name).is_err()) {
            return missing(format!("NVIDIA's driver is too old: libcuda.so.1 has no {function}"));
        }
    }
    let mut count = 0;
    // SAFETY: the flags must be 0, and the count is written to a local.
    match unsafe { call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))) } {
        Err(error) => missing(format!("NVIDIA's driver finds no usable GPU: {error}")),
        Ok(()) if count == 0 => missing("NVIDIA's driver finds no GPU".into()),
        Ok(()) => (0..count).map(Description::of).collect(),
    }
});

/// What a GPU says about itself.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    /// The compute capability as in `sm_90`.
    pub capability: u32,
    pub multiprocessors: u32,
    /// The newest CUDA release that the driver supports, as major and minor.
    pub release: (u32, u32),
    device: CUdevice,
}

impl Description {
    fn of(ordinal: i32) -> Result<Description> {
        let (mut device, mut version, mut name) = (0, 0, [0u8; 256]);
        // SAFETY: each call writes to a local, and the name keeps its last zero.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal))?;
            call!(cuDriverGetVersion(&mut version))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the value is written to a local.
            unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
        };
        Ok(Description {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            capability: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            release: (version as u32 / 1000, version as u32 % 1000 / 10),
            device,
        })
    }
}

/// A GPU's primary context, which lasts as long as the process. Any thread may use it.
#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    pub description: &'static Description,
    context: CUcontext,
}

// SAFETY: the driver's functions are thread-safe, and every use binds the context to its thread first.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// The GPUs that `CUDA_VISIBLE_DEVICES` leaves, of which there is at least one. This runs nothing on them.
    pub fn list() -> Result<&'static [Description]> {
        GPUS.as_deref().map_err(Clone::clone)
    }

    /// Opens the GPU at this place in the [`list`](Self::list).
    pub fn open(index: usize) -> Result<Gpu> {
        let description = Gpu::list()?.get(index).ok_or_else(|| Error::Missing(format!("there is no GPU {index}")))?;
        let mut context = std::ptr::null_mut();
        // SAFETY: the handle is written to a local.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, description.device)) }?;
        Ok(Gpu { description, context })
    }

    pub(crate) fn bind(self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { call!(cuCtxSetCurrent(self.context)) }
    }

    /// Waits for all work so far.
    pub fn synchronize(self) -> Result<()> {
        self.bind()?;
        // SAFETY: it takes no arguments.
        unsafe { call!(cuCtxSynchronize()) }
    }

    /// Waits for all work so far, but no longer than `patience`, and says whether it is done.
    pub fn finishes_within(self, patience: Duration) -> Result<bool> {
        self.bind()?;
        let start = Instant::now();
        loop {
            // SAFETY: null is the default stream.
            match unsafe { sys::cuStreamQuery(std::ptr::null_mut()) } {
                CUresult::CUDA_ERROR_NOT_READY if start.elapsed() >= patience => return Ok(false),
                CUresult::CUDA_ERROR_NOT_READY => std::thread::sleep(start.elapsed() / 8),
                code => return crate::error::check("cuStreamQuery", code).map(|()| true),
            }
        }
    }
}
