//! The runner's end of one worker process.

use super::log::Log;
use super::watch::{Excess, FIRST_LOOK, TICK, Watch};
use super::{Limits, Profile};
use crate::worker::protocol::{
    Answer, CACHE_FOLDER, FOLDER_PREFIX, LENGTH_BYTES, SCRATCH_FOLDER, Service, WORKER_ARGUMENT,
};
use crate::{Outcome, os, worker};
use std::io::{self, ErrorKind, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// For a compiler to print its stack once it is known to hang, and for a worker to clean up.
const GRACE: Duration = Duration::from_secs(3);

/// Ends the log of a hang that kept the processor busy.
pub(super) const COMPUTING: &str = "of CPU time";

pub(super) struct Worker {
    pub profile: Profile,
    child: Child,
    family: os::Family,
    channel: UnixStream,
    inbox: Vec<u8>,
    /// Standard output and error, until they close.
    output: Option<PipeReader>,
    log: Log,
    buffer: Box<[u8]>,
    folder: TempDir,
    answered: u64,
    /// Whether it is in no state to take another call.
    spent: bool,
}

enum Event {
    Reply(Outcome<Answer>),
    /// The compiler has failed, and its reply or death is to follow.
    Failing,
    Closed,
    Tick,
}

impl Worker {
    pub fn spawn(profile: &Profile, poisons: bool) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir()?;
        for inner in [SCRATCH_FOLDER, CACHE_FOLDER] {
            std::fs::create_dir(folder.path().join(inner))?;
        }
        let (channel, workers_end) = UnixStream::pair()?;
        let (output, workers_output) = io::pipe()?;
        channel.set_nonblocking(true)?;
        os::set_nonblocking(output.as_fd())?;

        let mut command = Command::new(std::path::absolute(worker::program())?);
        command.arg0("diverge").arg(WORKER_ARGUMENT).arg(folder.path()).current_dir(folder.path());
        command.stdin(OwnedFd::from(workers_end)).stdout(workers_output.try_clone()?).stderr(workers_output);
        profile.set_environment(&mut command, folder.path(), poisons);
        // The terminal sends Ctrl-C to the foreground group only.
        let child = command.process_group(0).spawn()?;
        Ok(Self {
            profile: profile.clone(),
            family: os::Family::new(child.id(), profile.service.spawns()),
            child,
            channel,
            inbox: Vec::new(),
            output: Some(output),
            log: Log::default(),
            buffer: vec![0; 1 << 16].into(),
            folder,
            answered: 0,
            spent: false,
        })
    }

    /// Whether it should get the next call. One that has leaked is replaced before a program is blamed for that.
    pub fn is_fit(&self, limits: Limits) -> bool {
        !self.spent && (!self.answered.is_multiple_of(64) || os::resident_bytes(self.child.id()) < limits.memory / 2)
    }

    /// Sends one message and waits for the reply.
    pub fn exchange(&mut self, message: &[u8], limits: Limits, cancelled: &dyn Fn() -> bool) -> Outcome<Answer> {
        self.spent = true;
        let mut unsent = message;
        let mut watch = Watch::new(limits);
        let mut next_tick = Instant::now() + (limits.time / 8).clamp(TICK, FIRST_LOOK);
        let outcome = loop {
            match self.next_event(&mut unsent, &mut next_tick) {
                Event::Reply(outcome) => {
                    self.answered += 1;
                    self.spent = self.profile.service.is_broken_by(&outcome);
                    break outcome;
                }
                Event::Failing => watch = Watch::new(Limits::OVERHEAD),
                Event::Closed => break self.cause_of_death(),
                Event::Tick if cancelled() => break Outcome::interrupted(crate::CANCELLED),
                Event::Tick => {
                    if let Some(excess) = watch.tick(&self.family.usage()) {
                        break self.end_excess(excess, limits, cancelled);
                    }
                }
            }
        };
        self.with_log(outcome)
    }

    fn next_event(&mut self, unsent: &mut &[u8], next_tick: &mut Instant) -> Event {
        loop {
            if let Some(event) = self.take_message() {
                return event;
            }
            if !unsent.is_empty() {
                match os::send(&self.channel, unsent) {
                    Ok(sent) => *unsent = &unsent[sent..],
                    Err(error) if is_transient(&error) => {}
                    // It may have said why it is leaving, so go on to read.
                    Err(_) => *unsent = &[],
                }
            }
            let Some(wait) = next_tick.checked_duration_since(Instant::now()) else {
                *next_tick = Instant::now() + TICK;
                return Event::Tick;
            };
            let output = self.output.as_ref().map(AsFd::as_fd);
            os::wait_for_traffic(self.channel.as_fd(), !unsent.is_empty(), output, wait.max(Duration::from_millis(1)));
            match self.channel.read(&mut self.buffer) {
                Ok(length @ 1..) => self.inbox.extend_from_slice(&self.buffer[..length]),
                Err(error) if is_transient(&error) => self.read_output(),
                Ok(0) | Err(_) => return Event::Closed,
            }
        }
    }

    fn take_message(&mut self) -> Option<Event> {
        let (length, rest) = self.inbox.split_first_chunk()?;
        let body = rest.get(..u32::from_le_bytes(*length) as usize)?;
        let event = match body {
            [] => Event::Failing,
            body => postcard::from_bytes(body).map_or(Event::Closed, Event::Reply),
        };
        self.inbox.drain(..LENGTH_BYTES + body.len());
        Some(event)
    }

    /// Reads what is waiting, but only so much that a flood cannot keep us here.
    fn read_output(&mut self) {
        for _ in 0..16 {
            match self.output.as_mut().map(|output| output.read(&mut self.buffer)) {
                Some(Ok(0)) => self.output = None,
                Some(Ok(length)) => self.log.push(&self.buffer[..length]),
                Some(Err(_)) | None => return,
            }
        }
    }

    /// Puts what the compiler printed before the outcome's own text.
    fn with_log(&mut self, mut outcome: Outcome<Answer>) -> Outcome<Answer> {
        self.read_output();
        let mut printed = std::mem::take(&mut self.log);
        if let Outcome::Rejected { log, .. } | Outcome::Crashed { log } | Outcome::Hung { log } = &mut outcome {
            printed.end_line();
            printed.push(log.as_bytes());
            // The folder's name is random, and would make equal failures look different.
            let scratch = format!("{}/", self.folder.path().join(SCRATCH_FOLDER).display());
            *log = printed.into_text().replace(&scratch, "");
            if matches!(self.profile.service, Service::Parking(_)) {
                *log = log.replace(worker::parked::INCLUDE_NOTE, "");
            }
            // A compiler may delete what it could not finish, so that the disk has room again by now.
            if log.contains("No space left on device") || log.contains("Disk quota exceeded") {
                return Outcome::interrupted("the temporary folder's disk is full");
            }
        }
        outcome
    }

    fn end_excess(&mut self, excess: Excess, limits: Limits, cancelled: &dyn Fn() -> bool) -> Outcome<Answer> {
        let time = humantime::format_duration(Duration::from_millis(limits.time.as_millis() as u64));
        let log = match excess {
            Excess::Memory => {
                let limit = limits.memory >> 20;
                return Outcome::Crashed {
                    log: format!("ERROR: out of memory: resident size passed the limit of {limit} MiB\n"),
                };
            }
            Excess::Cpu => format!("TIMEOUT: more than {time} {COMPUTING}\n"),
            Excess::Sleep => format!("TIMEOUT: more than {time} asleep\n"),
        };
        self.family.ask_for_stack();
        let give_up = Instant::now() + GRACE;
        let mut next_tick = Instant::now() + TICK;
        while matches!(self.next_event(&mut &[][..], &mut next_tick), Event::Tick | Event::Failing) {
            if cancelled() || Instant::now() > give_up || self.family.usage().resident_bytes > limits.memory {
                break;
            }
        }
        Outcome::Hung { log }
    }

    fn cause_of_death(&mut self) -> Outcome<Answer> {
        match self.stop() {
            None => Outcome::interrupted("the worker stopped answering"),
            Some(status) if self.profile.service.spawns() => {
                Outcome::interrupted(format!("the worker that runs commands ended ({status})"))
            }
            Some(status) => os::outcome_of_signal(status).unwrap_or_else(|| Outcome::Crashed {
                log: format!("ERROR: the compiler ended its process ({status})\n"),
            }),
        }
    }

    /// Hangs up, at which the worker kills its descendants and exits. Gives its status unless it had to be killed.
    fn stop(&mut self) -> Option<ExitStatus> {
        _ = self.channel.shutdown(Shutdown::Both);
        let give_up = Instant::now() + GRACE;
        let mut pause = Duration::from_micros(100);
        let status = loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < give_up => std::thread::sleep(pause),
                result => break result.ok().flatten(),
            }
            pause = TICK.min(pause * 3 / 2);
        };
        if status.is_none() {
            self.family.usage();
            _ = self.child.kill();
            _ = self.child.wait();
        }
        self.family.kill_last_seen();
        status
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
