//! The worker's end of the Python process that holds Dr.Jit. `worker.py` describes what the two say.

use crate::{Outcome, os};
use diverge_array::Run;
use diverge_array::drjit::{self, Checks, Flags};
use std::io::{self, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

const WORKER: &str = include_str!("worker.py");

/// A Python for each of Dr.Jit's back ends. The one for CUDA starts with its first script.
pub(crate) struct Python {
    /// Dr.Jit's version, then its libraries, a line each.
    pub greeting: Vec<u8>,
    program: PathBuf,
    fallback: Option<PathBuf>,
    on_llvm: Process,
    on_cuda: Option<Process>,
}

impl Python {
    pub fn start(program: &Path, fallback: Option<&Path>) -> Result<Self, String> {
        let (on_llvm, greeting) = Process::start(program, "llvm", fallback)?;
        Ok(Self { greeting, program: program.into(), fallback: fallback.map(Into::into), on_llvm, on_cuda: None })
    }

    /// Prints the program's script here, so that no stored script is ever run.
    pub fn run(&mut self, flags: &[String], input: &[u8]) -> Outcome<Vec<u8>> {
        let mut run = || {
            let flags = Flags::parse(flags)?;
            let script = drjit::script(&super::parse(input)?, &flags, Checks::Reported);
            if flags.is_on_cuda {
                return self.run_on_cuda(&script);
            }
            self.on_llvm.exchange(&script).map_err(|error| format!("Python stopped answering: {error}"))
        };
        run().unwrap_or_else(Outcome::interrupted)
    }

    /// Scripts share this Python, so it is replaced after one that fails.
    fn run_on_cuda(&mut self, script: &str) -> Result<Outcome<Vec<u8>>, String> {
        let start = || Process::start(&self.program, "cuda", self.fallback.as_deref()).map(|(process, _)| process);
        let mut process = self.on_cuda.take().map_or_else(start, Ok)?;
        let Ok(Outcome::Done(readings)) = process.exchange(script) else {
            return process.child.wait().map(outcome_of_death).map_err(|error| error.to_string());
        };
        if Run::parse(&String::from_utf8_lossy(&readings)).is_ok_and(|run| run.error.is_none()) {
            self.on_cuda = Some(process);
        } else {
            _ = process.child.kill().and_then(|()| process.child.wait());
        }
        Ok(Outcome::Done(readings))
    }
}

fn outcome_of_death(status: ExitStatus) -> Outcome<Vec<u8>> {
    let ended = || Outcome::Crashed { log: format!("ERROR: Dr.Jit ended its process ({status})\n") };
    os::outcome_of_signal(status).unwrap_or_else(ended)
}

struct Process {
    channel: BufReader<UnixStream>,
    /// It ends with the worker, which kills its descendants.
    child: Child,
}

impl Process {
    /// Gives its greeting too.
    fn start(python: &Path, backend: &str, fallback: Option<&Path>) -> Result<(Self, Vec<u8>), String> {
        let start = || {
            let (channel, pythons_end) = UnixStream::pair()?;
            let child = Command::new(python)
                .args(["-B", "-c", WORKER, backend])
                .args(fallback)
                .stdin(OwnedFd::from(pythons_end))
                .spawn()?;
            io::Result::Ok(Self { channel: BufReader::new(channel), child })
        };
        let mut started = start().map_err(|error| format!("cannot run {}: {error}", python.display()))?;
        match started.receive() {
            Ok((b'G', greeting)) => Ok((started, greeting)),
            Ok((_, problem)) => Err(String::from_utf8_lossy(&problem).into_owned()),
            Err(_) => Err(format!("{} ended as it imported drjit", python.display())),
        }
    }

    fn exchange(&mut self, script: &str) -> io::Result<Outcome<Vec<u8>>> {
        let message = [b"S", &(script.len() as u32).to_le_bytes()[..], script.as_bytes()].concat();
        self.channel.get_mut().write_all(&message)?;
        match self.receive()? {
            (b'R', readings) => self.receive().map(|_| Outcome::Done(readings)),
            (_, status) => {
                let status = String::from_utf8_lossy(&status).parse().map_err(io::Error::other)?;
                Ok(outcome_of_death(ExitStatus::from_raw(status)))
            }
        }
    }

    fn receive(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let mut header = [0; 5];
        self.channel.read_exact(&mut header)?;
        let [tag, length @ ..] = header;
        let mut body = Vec::new();
        (&mut self.channel).take(u32::from_le_bytes(length).into()).read_to_end(&mut body)?;
        Ok((tag, body))
    }
}
