//! The `cuda` device: runs `kernel_main` of PTX or a cubin, with a pointer to each buffer in the order of their bindings.

use super::Executor;
use super::protocol::Answer;
use crate::gpu::Wanted;
use crate::parallel;
use crate::{DeviceInfo, Dispatch, Fault, Outcome, os};
use diverge_cuda::{Error, Gpu, Kernel, Memory, PARAMETER_WORDS};
use serde_bytes::ByteBuf;

/// What `cudaMalloc` gives, and so what compilers may assume of a kernel's pointers.
const ALIGNMENT: usize = 256;

// These are the same on every GPU that CUDA supports.
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const BLOCK_THREADS: u64 = 1024;

pub(super) struct Cuda {
    index: usize,
    wanted: Wanted,
    info: DeviceInfo,
    /// Opened by the first dispatch, so that asking what a GPU is does not start it.
    gpu: Option<Gpu>,
    /// Holds the buffers of a whole batch. It only grows.
    arena: Option<Memory>,
}

enum Failure {
    Driver(Error),
    Hang,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            // A display's watchdog gave up before we did.
            Error::Lost(cause) if cause.ends_with("LAUNCH_TIMEOUT") => Failure::Hang,
            error => Failure::Driver(error),
        }
    }
}

/// The driver calls a launch outside these limits an invalid value, which would pass for an error of ours.
fn check_limits(dispatch: &Dispatch) -> Result<(), Error> {
    let fits = |sizes: [u32; 3], most: [u32; 3]| sizes.iter().zip(most).all(|(size, most)| (1..=most).contains(size));
    let (Dispatch { groups, group_size, buffers, .. }, refuse) = (dispatch, |what| Err(Error::Unsupported(what)));
    if !fits(*groups, LARGEST_GRID) {
        return refuse(format!("CUDA cannot run {groups:?} blocks"));
    }
    if !fits(*group_size, LARGEST_BLOCK)
        || group_size.iter().map(|&size| u64::from(size)).product::<u64>() > BLOCK_THREADS
    {
        return refuse(format!("CUDA cannot run blocks of {group_size:?} threads"));
    }
    if buffers.len() > PARAMETER_WORDS
        || !buffers.iter().zip(0..).all(|(buffer, at)| (buffer.set, buffer.binding) == (0, at))
    {
        return refuse(format!(
            "a kernel takes at most {PARAMETER_WORDS} buffers, at set 0 and bindings 0, 1, 2 and so on"
        ));
    }
    Ok(())
}

fn compile(gpu: Gpu, dispatch: &Dispatch) -> Result<Kernel, Error> {
    check_limits(dispatch)?;
    #[expect(unsafe_code)]
    // SAFETY: the module is what is under test: a crash costs only the worker.
    unsafe {
        gpu.load(&dispatch.module, c"kernel_main")
    }
}

impl Cuda {
    pub fn load(wanted: &Wanted) -> Result<Self, String> {
        let gpus = Gpu::list().map_err(|error| error.to_string())?;
        let index = wanted.choose(&gpus.iter().map(|gpu| gpu.name.clone()).collect::<Vec<_>>(), Some(0))?;
        let (gpu, architecture) = (&gpus[index], format!("sm_{}", gpus[index].capability));
        let info = DeviceInfo {
            version: format!("{} ({architecture}), driver for CUDA {}.{}", gpu.name, gpu.release.0, gpu.release.1),
            hardware: true,
            library: os::loaded_library("libcuda.so".as_ref()),
            architecture: Some(architecture),
            ..DeviceInfo::own()
        };
        Ok(Self { index, wanted: wanted.clone(), info, gpu: None, arena: None })
    }

    /// One upload, every launch, one wait and one download. A dispatch that cannot be loaded is left out.
    fn run(&mut self, batch: &[Dispatch]) -> Result<Vec<Result<Vec<ByteBuf>, Error>>, Failure> {
        let gpu = *self.gpu.insert(self.gpu.map_or_else(|| Gpu::open(self.index), Ok)?);
        let kernels = parallel::map(batch, |dispatch| compile(gpu, dispatch));
        let mut bytes = Vec::new();
        let mut place = |contents: &[u8]| {
            let start = bytes.len();
            bytes.extend(contents);
            bytes.resize((bytes.len() + 1).next_multiple_of(ALIGNMENT), 0);
            start..start + contents.len()
        };
        let places: Vec<Vec<_>> =
            batch.iter().map(|dispatch| dispatch.buffers.iter().map(|buffer| place(&buffer.bytes)).collect()).collect();
        let arena = match self.arena.take().filter(|arena| arena.size() >= bytes.len()) {
            Some(arena) => self.arena.insert(arena),
            None => self.arena.insert(gpu.allocate(bytes.len().next_power_of_two().max(1 << 20))?),
        };
        arena.upload(&bytes)?;
        for ((kernel, dispatch), places) in kernels.iter().zip(batch).zip(&places) {
            let pointers: Vec<_> = places.iter().map(|place| arena.address() + place.start as u64).collect();
            let launched =
                kernel.iter().try_for_each(|kernel| kernel.launch(dispatch.groups, dispatch.group_size, &pointers));
            if let Err(error) = launched {
                return Err(self.wait(gpu, kernels).err().unwrap_or(error.into()));
            }
        }
        let mut kernels = self.wait(gpu, kernels)?.into_iter();
        self.arena.iter().try_for_each(|arena| arena.download(0, &mut bytes))?;
        let read = |places: Vec<std::ops::Range<usize>>| {
            places.into_iter().map(|place| ByteBuf::from(&bytes[place])).collect()
        };
        Ok(places.into_iter().zip(&mut kernels).map(|(places, kernel)| kernel.map(|_| read(places))).collect())
    }

    /// Hands the kernels back once the GPU is done with them.
    fn wait<T>(&self, gpu: Gpu, kernels: T) -> Result<T, Failure> {
        if gpu.finishes_within(self.wanted.patience)? {
            return Ok(kernels);
        }
        // Unloading them would wait for ever.
        std::mem::forget(kernels);
        Err(Failure::Hang)
    }

    fn outcome<T>(&self, failure: Failure) -> Outcome<T> {
        match failure {
            Failure::Hang => Outcome::Hung { log: self.wanted.hang_log() },
            Failure::Driver(Error::Lost(cause)) => Outcome::Crashed { log: format!("ERROR: {cause}\n") },
            Failure::Driver(Error::Unsupported(reason)) => Outcome::Unsupported { reason },
            Failure::Driver(Error::Rejected(log)) => Outcome::rejected(format!("error: {log}\n")),
            Failure::Driver(error) => Outcome::interrupted(error.to_string()),
        }
    }
}

impl Executor for Cuda {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn execute(&mut self, dispatch: &Dispatch) -> Outcome<Answer> {
        match self.run(std::slice::from_ref(dispatch)).and_then(|mut results| Ok(results.remove(0)?)) {
            Ok(buffers) => Outcome::Done(Answer::Buffers(buffers)),
            // The program is defined, so this is a wrong result, which is sorted by the features that it needs.
            Err(Failure::Driver(Error::Lost(cause))) => {
                let code = cause.rsplit(' ').next().unwrap_or_default();
                Outcome::Done(Answer::Fault(Fault::Undefined(format!("the kernel faults with {code}"))))
            }
            Err(failure) => self.outcome(failure),
        }
    }

    fn execute_batch(&mut self, batch: &[Dispatch]) -> Outcome<Vec<Option<Vec<ByteBuf>>>> {
        match self.run(batch) {
            Ok(results) => Outcome::Done(results.into_iter().map(Result::ok).collect()),
            Err(failure) => self.outcome(failure),
        }
    }
}
