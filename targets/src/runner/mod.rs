//! Runs stages and devices in worker processes, under limits.

mod log;
mod pool;
mod process;
mod profile;
mod queue;
mod watch;

pub(crate) use pool::Pool;
pub(crate) use profile::Profile;
pub(crate) use queue::Queue;

use crate::program::Program;
use crate::stage::{Compiler, driver_env};
use crate::worker::protocol::{self, Answer, Request, Spawn};
use crate::{Device, DeviceLevel, Dispatch, Fault, Format, Outcome, Stage, Validator, array};
use process::Worker;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// What one call may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// CPU time, and separately, time asleep. Waiting for a processor on a loaded machine is neither.
    pub time: Duration,
    /// Resident bytes, over all of the compiler's processes.
    pub memory: u64,
}

impl Limits {
    /// For work that is not the compiler's on this program: starting a worker, and reading debug information.
    const OVERHEAD: Self = Self { time: Duration::from_secs(30), memory: u64::MAX };
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), memory: 2 << 30 }
    }
}

/// Runs compilers and drivers, one call at a time. Give each thread its own.
///
/// Workers start on first use and last until one fails, [`restart`](Self::restart) is called or the runner is dropped.
/// They are copies of the running program, whose `main` must call [`serve_if_asked`](crate::worker::serve_if_asked).
/// One runner can serve stages of several catalogs.
pub struct Runner {
    workers: Vec<Worker>,
    cancel: Arc<AtomicBool>,
    deadline: Option<Instant>,
    time_scale: f64,
    /// Whether its dispatches on a GPU may join those of other runners.
    shares: bool,
    poisons: bool,
    calls: u64,
}

fn retired<T>(name: &str) -> Outcome<T> {
    Outcome::interrupted(format!("`{name}` has hung on hardware, and is not used again"))
}

impl Default for Runner {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl Runner {
    /// A runner whose calls end as [`Outcome::Interrupted`], running ones included, while `cancel` is set.
    pub fn new(cancel: Arc<AtomicBool>) -> Self {
        Self { workers: Vec::new(), cancel, deadline: None, time_scale: 1.0, shares: true, poisons: true, calls: 0 }
    }

    /// Makes calls end as [`Outcome::Interrupted`] from this moment on, running ones included.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }

    /// Multiplies the time limit of stages and devices from now on: above 1 to confirm a hang, below 1 to reduce one.
    pub fn set_time_scale(&mut self, scale: f64) {
        self.time_scale = scale;
    }

    /// Whether the cancel flag is set or the deadline has passed.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// How often it has run a stage or a device.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// Ends every worker, so that the next call of any kind runs in a fresh process. From now on it shares no GPU's
    /// worker, so what it sees is the doing of its own programs.
    pub fn restart(&mut self) {
        self.workers.clear();
        self.shares = false;
    }

    /// Restarts, and from now on leaves out [`POISONED_HEAP`](crate::POISONED_HEAP), as a compiler's users do.
    pub fn stop_poisoning(&mut self) {
        self.restart();
        self.poisons = false;
    }

    /// Runs a stage with the words of [`Step::flags`](crate::Step::flags), or with some of [`Stage::passes`].
    /// A stage with no output format gives no bytes.
    pub fn compile(&mut self, stage: &Stage, flags: &[String], input: &[u8]) -> Outcome<Vec<u8>> {
        let (limits, on_gpu) = (self.scaled(stage.limits), array::needs_gpu(flags));
        if on_gpu && stage.retired.load(Ordering::Relaxed) {
            return retired(&stage.name);
        }
        self.calls += 1;
        let outcome = match &stage.compiler {
            Compiler::Linked { profile, .. } => {
                self.call(profile, limits, &Request::Compile { flags: flags.into(), input })
            }
            Compiler::Driver { driver, env } => match driver.profile(driver_env(env, flags)) {
                Ok(profile) => self.call(&profile, limits, &Request::Compile { flags: [][..].into(), input }),
                Err(missing) => Outcome::interrupted(missing.to_string()),
            },
            Compiler::Drjit(drjit) => drjit.run(self, limits, flags, input),
            Compiler::Program(program) => self.run(program, limits, flags, input, (stage.input, stage.output)),
        };
        if on_gpu && matches!(outcome, Outcome::Hung { .. }) {
            stage.retired.store(true, Ordering::Relaxed);
        }
        stage.excuse(outcome.map(Answer::into_bytes))
    }

    /// [`Self::execute`] for a module that is known to be sound, so that a [`Fault`] shows a limit of the device.
    pub fn dispatch(&mut self, device: &Device, level: &DeviceLevel, dispatch: &Dispatch) -> Outcome<Vec<Vec<u8>>> {
        match self.execute(device, level, dispatch).into_result() {
            Ok(Ok(buffers)) => Outcome::Done(buffers),
            Ok(Err(fault)) => Outcome::Unsupported { reason: fault.to_string() },
            Err(failure) => failure,
        }
    }

    /// Runs a module on a device, and gives the contents of every buffer afterwards, in the order they were given.
    /// A module that needs what the device lacks is [`Outcome::Unsupported`]. The interpreter cannot be run here.
    pub fn execute(
        &mut self,
        device: &Device,
        level: &DeviceLevel,
        dispatch: &Dispatch,
    ) -> Outcome<Result<Vec<Vec<u8>>, Fault>> {
        let Some(driver) = &device.driver else { return Outcome::interrupted("the interpreter is not a driver") };
        if !device.takes(dispatch.format) {
            return Outcome::Unsupported { reason: format!("`{}` does not run {}", device.name, dispatch.format) };
        }
        self.calls += 1;
        let outcome = match driver.profile(level.env.clone()) {
            Ok(profile) => self.submit(device, level, &profile, dispatch),
            Err(missing) => Outcome::interrupted(missing.to_string()),
        };
        outcome.map(Answer::into_buffers)
    }

    /// Runs `spirv-val` with [`Validator::flags`]. An invalid module is [`Outcome::Rejected`]. Any other failure is the
    /// validator's own, and says nothing about the module.
    pub fn validate(&mut self, validator: &Validator, spirv: &[u8], flags: &[String]) -> Outcome<()> {
        let flags = Validator::flags(spirv, flags);
        match self.run(&validator.program, Limits::default(), &flags, spirv, (Format::Spirv, None)) {
            // The program answers a flag that it does not know with its usage, and the status of an invalid module.
            Outcome::Rejected { log, .. } if log.contains("USAGE:") || log.contains("Unrecognized target env") => {
                Outcome::interrupted(format!("spirv-val does not take the flags `{}`", flags.join(" ")))
            }
            outcome => outcome.map(drop),
        }
    }

    fn scaled(&self, limits: Limits) -> Limits {
        let time = Duration::try_from_secs_f64(limits.time.as_secs_f64() * self.time_scale).unwrap_or(limits.time);
        Limits { time, ..limits }
    }

    /// Runs a program, or its library where that can do the same.
    fn run(
        &mut self,
        program: &Program,
        limits: Limits,
        flags: &[String],
        input: &[u8],
        (input_format, output_format): (Format, Option<Format>),
    ) -> Outcome<Answer> {
        if let Ok(library) = program.library() {
            let options = program.arguments(flags).filter(|word| !["{input}", "-o", "-Fo", "{output}"].contains(word));
            let flags = options.map(String::from).collect();
            match self.call(&library.profile, limits, &Request::Compile { flags, input }) {
                Outcome::Done(Answer::NeedsProgram) => {}
                outcome => return outcome,
            }
        }
        let path = match &program.path {
            Ok(path) => path,
            Err(missing) => return Outcome::interrupted(missing.to_string()),
        };
        let spawn =
            Spawn { program: path, arguments: program.arguments(flags).collect(), input, input_format, output_format };
        self.call(&program.spawner(flags), limits, &Request::Spawn(spawn))
    }

    pub(crate) fn call(&mut self, profile: &Profile, limits: Limits, request: &Request) -> Outcome<Answer> {
        if self.is_cancelled() {
            return Outcome::interrupted(crate::CANCELLED);
        }
        let idle = self.workers.iter().position(|worker| worker.profile == *profile);
        let mut worker = match idle.map(|index| self.workers.swap_remove(index)) {
            Some(worker) => worker,
            None => match self.start(profile) {
                Ok((worker, _)) => worker,
                Err(reason) => return Outcome::Interrupted { reason },
            },
        };
        let outcome = self.exchange(&mut worker, request, limits);
        if worker.is_fit(limits) {
            self.workers.push(worker);
        }
        outcome
    }

    /// Starts a worker only to hear its greeting.
    pub(crate) fn greet(&self, profile: &Profile) -> Outcome<Answer> {
        self.start(profile).map_or_else(Outcome::interrupted, |(_, greeting)| Outcome::Done(greeting))
    }

    /// No program has been seen at this point, so no failure is a finding.
    fn start(&self, profile: &Profile) -> Result<(Worker, Answer), String> {
        let mut worker =
            Worker::spawn(profile, self.poisons).map_err(|error| format!("cannot start a worker: {error}"))?;
        match self.exchange(&mut worker, &profile.service, Limits::OVERHEAD) {
            Outcome::Done(greeting) => Ok((worker, greeting)),
            Outcome::Interrupted { reason } => Err(reason),
            failure => Err(format!("a worker failed as it started:\n{}", failure.text())),
        }
    }

    fn exchange(&self, worker: &mut Worker, message: &impl serde::Serialize, limits: Limits) -> Outcome<Answer> {
        match protocol::encode(message) {
            Ok(message) => worker.exchange(&message, limits, &|| self.is_cancelled()),
            Err(reason) => Outcome::Interrupted { reason },
        }
    }
}
