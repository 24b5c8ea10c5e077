//! The driver's functions, with the checks that its manual lists.
#![expect(unsafe_code, reason = "these are C functions, whose callers vouch for their pointers")]
#![expect(clippy::undocumented_unsafe_blocks, reason = "every block relies on that alone")]

use crate::memory::Heap;
use crate::parse::{self, Module};
use crate::{Error, Result, machine};
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::io::Write;
use std::process::Command;
use std::slice;
use std::sync::{Mutex, PoisonError};

const CONTEXT: usize = 0xc0de;
const ERROR_LOG_OPTION: u32 = 5;

struct Driver {
    is_initialized: bool,
    heap: Heap,
    /// A handle is a place in this list. That of a function also holds its place in the module.
    modules: Vec<Option<Module>>,
    /// A launch's error, or `NotReady` for one that never ends.
    sticky: Option<Error>,
}

static DRIVER: Mutex<Driver> =
    Mutex::new(Driver { is_initialized: false, heap: Heap::EMPTY, modules: Vec::new(), sticky: None });

thread_local!(static HAS_CONTEXT: Cell<bool> = const { Cell::new(false) });

fn log(event: &str) {
    if let Some(path) = std::env::var_os("MOCK_CUDA_LOG") {
        let file = std::fs::File::options().append(true).create(true).open(path);
        _ = file.and_then(|mut file| file.write_all(format!("{event}\n").as_bytes()));
    }
}

fn gpus() -> i32 {
    std::env::var("MOCK_CUDA_GPUS").ok().and_then(|count| count.parse().ok()).unwrap_or(1)
}

fn require(holds: bool, error: Error) -> Result<()> {
    holds.then_some(()).ok_or(error)
}

fn initialized(body: impl FnOnce(&mut Driver) -> Result<()>) -> u32 {
    let driver = &mut *DRIVER.lock().unwrap_or_else(PoisonError::into_inner);
    require(driver.is_initialized, Error::NotInitialized)
        .and_then(|()| body(driver))
        .map_or_else(|error| error as u32, |()| 0)
}

/// A call that does not wait for the GPU, and so may not know of a fault yet.
fn queued(body: impl FnOnce(&mut Driver) -> Result<()>) -> u32 {
    initialized(|driver| require(HAS_CONTEXT.get(), Error::InvalidContext).and_then(|()| body(driver)))
}

fn waiting(body: impl FnOnce(&mut Driver) -> Result<()>) -> u32 {
    queued(|driver| match driver.sticky {
        Some(Error::NotReady) => loop {
            std::thread::park();
        },
        Some(error) => Err(error),
        None => body(driver),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> u32 {
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner).is_initialized = true;
    initialized(|_| require(flags == 0, Error::InvalidValue).and(require(gpus() > 0, Error::NoDevice)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> u32 {
    *version = 13000;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: &mut i32) -> u32 {
    *count = gpus();
    initialized(|_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: &mut i32, ordinal: i32) -> u32 {
    *device = ordinal;
    initialized(|_| require((0..gpus()).contains(&ordinal), Error::InvalidDevice))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, length: i32, device: i32) -> u32 {
    let mut name = unsafe { slice::from_raw_parts_mut(name, length as usize) };
    initialized(|_| write!(name, "Mock GPU {}\0", char::from(b'A' + device as u8)).or(Err(Error::InvalidValue)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, _device: i32) -> u32 {
    // One multiprocessor, of compute capability 8.6.
    let known = [(16, 1), (75, 8), (76, 6)].into_iter().find(|&(known, _)| known == attribute);
    initialized(|_| known.map(|(_, known)| *value = known).ok_or(Error::InvalidValue))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: &mut usize, _device: i32) -> u32 {
    log("context");
    *context = CONTEXT;
    initialized(|_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: usize) -> u32 {
    HAS_CONTEXT.set(context == CONTEXT);
    queued(|_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> u32 {
    waiting(|_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: usize) -> u32 {
    log("wait");
    queued(|driver| require(stream == 0, Error::InvalidHandle).and(driver.sticky.map_or(Ok(()), Err)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: &mut u64, size: usize) -> u32 {
    queued(|driver| {
        require(size > 0, Error::InvalidValue).and_then(|()| driver.heap.allocate(size)).map(|new| *address = new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> u32 {
    waiting(|driver| driver.heap.free(address))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) -> u32 {
    let from = unsafe { slice::from_raw_parts(from, size) };
    waiting(|driver| driver.heap.bytes(to, size).map(|to| to.copy_from_slice(from)).ok_or(Error::InvalidValue))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) -> u32 {
    let to = unsafe { slice::from_raw_parts_mut(to, size) };
    waiting(|driver| driver.heap.bytes(from, size).map(|from| to.copy_from_slice(from)).ok_or(Error::InvalidValue))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoD_v2(to: u64, from: u64, size: usize) -> u32 {
    queued(|driver| {
        let bytes = driver.heap.bytes(from, size).ok_or(Error::InvalidValue)?.to_vec();
        driver.heap.bytes(to, size).map(|to| to.copy_from_slice(&bytes)).ok_or(Error::InvalidValue)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    handle: &mut usize,
    image: *const c_char,
    count: u32,
    options: *const u32,
    values: *const *mut u8,
) -> u32 {
    let text = unsafe { CStr::from_ptr(image) }.to_string_lossy();
    let refuse = |complaint: &str| {
        let options = unsafe { slice::from_raw_parts(options, count as usize) };
        if let Some(position) = options.iter().position(|&option| option == ERROR_LOG_OPTION) {
            // The next option is its size.
            let mut log =
                unsafe { slice::from_raw_parts_mut(*values.add(position), *values.add(position + 1) as usize) };
            _ = log.write(complaint.as_bytes());
        }
    };
    if text.starts_with("\x7fELF") {
        return Error::NoBinaryForGpu as u32;
    }
    if let Some(complaint) = complaint_of_ptxas(&text) {
        refuse(&complaint);
        return Error::InvalidPtx as u32;
    }
    queued(|driver| {
        let module = parse::module(&text, &mut driver.heap).inspect_err(|_| refuse("fatal : Parsing error"))?;
        driver.modules.push(Some(module));
        *handle = driver.modules.len();
        Ok(())
    })
}

/// The interpreter takes much that is not PTX.
fn complaint_of_ptxas(text: &str) -> Option<String> {
    std::env::var_os("DIVERGE_REQUIRE_TOOLS")?;
    let run = || {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        Command::new("ptxas").args(["-arch=sm_86", "-O0", "-o", "/dev/null"]).arg(file.path()).output()
    };
    match run() {
        Ok(output) => (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Some(format!("cannot run ptxas: {error}")),
    }
}

fn module(modules: &mut [Option<Module>], handle: usize) -> Result<&mut Option<Module>> {
    modules.get_mut(handle.wrapping_sub(1)).filter(|module| module.is_some()).ok_or(Error::InvalidHandle)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(function: &mut usize, handle: usize, name: *const c_char) -> u32 {
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    queued(|driver| {
        let mut functions = module(&mut driver.modules, handle)?.iter().flat_map(|module| &module.functions);
        *function = handle << 16 | functions.position(|function| function.name == name).ok_or(Error::NotFound)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(handle: usize) -> u32 {
    waiting(|driver| {
        let unloaded = module(&mut driver.modules, handle)?.take();
        unloaded.iter().flat_map(|module| &module.allocations).try_for_each(|&address| driver.heap.free(address))
    })
}

/// It takes parameters only as one buffer.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: usize,
    x: u32,
    y: u32,
    z: u32,
    width: u32,
    height: u32,
    depth: u32,
    shared: u32,
    stream: usize,
    separate: usize,
    extra: Option<&[usize; 5]>,
) -> u32 {
    log("launch");
    queued(|driver| {
        let parameters = match extra {
            None => &[],
            Some(&[1, start, 2, size, 0]) => unsafe {
                slice::from_raw_parts(start as *const u8, *(size as *const usize))
            },
            Some(_) => return Err(Error::InvalidValue),
        };
        let (grid, block) = ([x, y, z], [width, height, depth]);
        let fits =
            |sizes: [u32; 3], most: [u32; 3]| sizes.iter().zip(most).all(|(size, most)| (1..=most).contains(size));
        let is_valid = fits(grid, [i32::MAX as u32, 65535, 65535]) && fits(block, [1024, 1024, 64]);
        require(is_valid && width * height * depth <= 1024 && parameters.len() <= 4096, Error::InvalidValue)?;
        require((shared, stream, separate) == (0, 0, 0), Error::NotSupported)?;
        let module = module(&mut driver.modules, function >> 16)?.as_ref().ok_or(Error::InvalidHandle)?;
        if driver.sticky.is_none() {
            match machine::launch(module, function & 0xffff, grid, block, parameters, &mut driver.heap) {
                Err(error @ (Error::InvalidValue | Error::NotSupported)) => return Err(error),
                outcome => driver.sticky = outcome.err(),
            }
        }
        Ok(())
    })
}
