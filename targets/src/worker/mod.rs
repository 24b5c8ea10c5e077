//! The worker's side: a copy of the running program that holds one compiler and answers requests.

#[macro_use]
mod c_library;
mod command;
mod cuda;
mod dxc;
mod dxil;
mod glslang;
#[cfg(feature = "llvm")]
mod llvm;
mod nvrtc;
pub(crate) mod parked;
pub(crate) mod protocol;
mod spirv_tools;
pub(crate) mod stacks;
mod symbolizer;
mod vulkan;

use crate::array::Python;
use crate::linked::Linked;
use crate::{DeviceInfo, Dispatch, Outcome, os};
use protocol::{Answer, FOLDER_PREFIX, LENGTH_BYTES, Request, Service, WORKER_ARGUMENT};
use serde_bytes::ByteBuf;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

/// Becomes a worker and never returns, if this process was started as one. Call it first thing in `main`.
pub fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != WORKER_ARGUMENT) {
        return;
    }
    // A worker deletes its folder in the end, so it takes no folder that a runner did not make.
    let is_ours =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX));
    let (Some(folder), Ok(channel)) = (arguments.next().map(PathBuf::from).filter(is_ours), os::take_channel()) else {
        eprintln!("error: {WORKER_ARGUMENT} is for diverge's own use");
        std::process::exit(2);
    };
    let (folder, channel) = (&*Box::leak(folder.into_boxed_path()), CHANNEL.get_or_init(|| channel));
    os::become_worker();
    // The channel closes however the runner ends, `kill -9` included.
    std::thread::spawn(move || {
        os::wait_for_hangup(channel);
        clean_up_and_exit(folder)
    });
    _ = serve(channel, folder);
    clean_up_and_exit(folder)
}

/// Makes every [`Runner`](crate::Runner) start this program as its worker, and not the running one. That is for tests,
/// whose `main` cannot call [`serve_if_asked`]. Only the first call counts.
pub fn set_program(program: impl Into<PathBuf>) {
    PROGRAM.get_or_init(|| program.into());
}

pub(crate) fn program() -> &'static Path {
    PROGRAM.get().map_or(os::OWN_EXECUTABLE.as_ref(), PathBuf::as_path)
}

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
static CHANNEL: OnceLock<UnixStream> = OnceLock::new();

/// Held to start a process or write a file, and never released once the worker is cleaning up.
static CREATING: Mutex<()> = Mutex::new(());

/// Tells the runner, if this is a worker, that the compiler has failed. Reading debug information for the first
/// backtrace can take longer than a short time limit, and must not turn a crash into a hang.
pub(crate) fn stop_the_clock() {
    if let Some(mut channel) = CHANNEL.get() {
        _ = channel.write_all(&[0; LENGTH_BYTES]);
    }
}

fn clean_up_and_exit(folder: &Path) -> ! {
    let _no_more = CREATING.lock();
    os::kill_descendants();
    _ = std::fs::remove_dir_all(folder);
    os::exit_at_once()
}

/// A compiler that is loaded into the worker, where `None` leaves a call to its program.
trait Loaded {
    /// Needed only where the library may come without its program.
    fn version(&self) -> String {
        String::new()
    }

    fn compile(&self, flags: &[String], input: &[u8]) -> Option<Outcome<Vec<u8>>>;
}

/// A device inside the worker.
trait Executor {
    fn info(&self) -> DeviceInfo;

    /// Answers with [`Answer::Buffers`] or [`Answer::Fault`].
    fn execute(&mut self, dispatch: &Dispatch) -> Outcome<Answer>;

    /// Runs several in one submission. `None` stands for one that it left out.
    fn execute_batch(&mut self, _batch: &[Dispatch]) -> Outcome<Vec<Option<Vec<ByteBuf>>>> {
        Outcome::interrupted("the device runs one program at a time")
    }

    /// Only compiles a module, for a device that stands as a stage.
    fn compile(&mut self, _module: &[u8]) -> Outcome<()> {
        Outcome::interrupted("the device cannot compile without running")
    }
}

enum Server {
    Linked(Linked),
    Commands(command::Spawner),
    Loaded(Box<dyn Loaded>),
    Device(Box<dyn Executor>),
    Drjit(Python),
}

impl Server {
    fn start(service: &Service, folder: &Path) -> Result<Self, String> {
        if !service.spawns() {
            // Rust reports its own stack overflows, from a handler for the same signal as ours.
            stacks::report_signals(!service.is_rust()).map_err(|error| error.to_string())?;
        }
        Ok(match service {
            Service::Linked(linked) => Self::Linked(*linked),
            Service::Commands => Self::Commands(command::Spawner::new(folder, false)),
            Service::Parking(_) => Self::Commands(command::Spawner::new(folder, true)),
            Service::Optimizer(library) => Self::Loaded(Box::new(spirv_tools::Optimizer::load(library)?)),
            Service::Validator(library) => Self::Loaded(Box::new(spirv_tools::Validator::load(library)?)),
            Service::Glslang(library) => Self::Loaded(Box::new(glslang::Glslang::start(library)?)),
            Service::Dxc(library) => Self::Loaded(Box::new(dxc::Dxc::start(library)?)),
            Service::Nvrtc(library) => Self::Loaded(Box::new(nvrtc::load(library)?)),
            Service::Vulkan(icd, gpu) => Self::Device(Box::new(vulkan::Driver::load(icd.as_deref(), gpu)?)),
            Service::Cuda(gpu) => Self::Device(Box::new(cuda::Cuda::load(gpu)?)),
            Service::DxilInterp => Self::Device(Box::new(dxil::Interpreter)),
            #[cfg(feature = "llvm")]
            Service::Llvm => Self::Device(Box::new(llvm::Llvm::start()?)),
            #[cfg(not(feature = "llvm"))]
            Service::Llvm => return Err("the worker lacks the feature `llvm`".into()),
            Service::Drjit { python, fallback } => Self::Drjit(Python::start(python, fallback.as_deref())?),
        })
    }

    fn greeting(&self) -> Answer {
        match self {
            Self::Device(device) => Answer::Device(device.info()),
            Self::Loaded(library) => Answer::Bytes(library.version().into_bytes()),
            Self::Drjit(python) => Answer::Bytes(python.greeting.clone()),
            _ => Answer::NOTHING,
        }
    }

    fn answer(&mut self, request: Request) -> Outcome<Answer> {
        match (self, request) {
            (Self::Linked(linked), Request::Compile { flags, input }) => {
                linked.compile(&flags, input).map(Answer::Bytes)
            }
            (Self::Loaded(library), Request::Compile { flags, input }) => library
                .compile(&flags, input)
                .map_or(Outcome::Done(Answer::NeedsProgram), |outcome| outcome.map(Answer::Bytes)),
            (Self::Drjit(python), Request::Compile { flags, input }) => python.run(&flags, input).map(Answer::Bytes),
            (Self::Commands(spawner), Request::Spawn(spawn)) => spawner.compile(&spawn).map(Answer::Bytes),
            (Self::Commands(spawner), Request::Ask { program, flag }) => spawner.ask(program, flag).map(Answer::Bytes),
            (Self::Device(device), Request::Dispatch(dispatch)) => device.execute(&dispatch),
            (Self::Device(device), Request::Batch(batch)) => device.execute_batch(&batch).map(Answer::Batch),
            (Self::Device(device), Request::Compile { input, .. }) => device.compile(input).map(|()| Answer::NOTHING),
            _ => Outcome::interrupted("the worker got a request that is not for it"),
        }
    }
}

/// Answers until the channel closes.
fn serve(channel: &UnixStream, folder: &Path) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(1 << 16, channel);
    let mut message = Vec::new();
    let service = receive(&mut reader, &mut message)?;
    let mut answer_all = || {
        let mut server = match Server::start(&service, folder) {
            Ok(server) => server,
            Err(problem) => return reply(channel, Outcome::interrupted(problem)),
        };
        reply(channel, Outcome::Done(server.greeting()))?;
        loop {
            reply(channel, server.answer(receive(&mut reader, &mut message)?))?;
        }
    };
    if service.is_rust() || matches!(service, Service::Commands | Service::Parking(_)) {
        answer_all()
    } else {
        os::run_with_nothing_to_catch(&mut || _ = answer_all())
    }
}

fn reply(mut channel: &UnixStream, outcome: Outcome<Answer>) -> io::Result<()> {
    channel.write_all(&protocol::encode(&outcome).map_err(io::Error::other)?)
}

fn receive<'a, T: serde::Deserialize<'a>>(reader: &mut impl Read, message: &'a mut Vec<u8>) -> io::Result<T> {
    let mut length = [0; LENGTH_BYTES];
    reader.read_exact(&mut length)?;
    message.resize(u32::from_le_bytes(length) as usize, 0);
    reader.read_exact(message)?;
    postcard::from_bytes(message).map_err(io::Error::other)
}
