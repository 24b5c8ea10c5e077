//! The worker's end of the Python process that holds Dr.Jit. `worker.py` describes what the two say.

use crate::{Outcome, os};
use diverge_array::drjit::{self, Checks, Flags};
use std::io::{self, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

const WORKER: &str = include_str!("worker.py");

pub(crate) struct Python {
    /// Dr.Jit's version, then its libraries, a line each.
    pub greeting: Vec<u8>,
    channel: BufReader<UnixStream>,
    /// It ends with the worker, which kills its descendants.
    _process: Child,
}

impl Python {
    pub fn start(python: &Path, fallback: Option<&Path>) -> Result<Self, String> {
        let start = || {
            let (channel, pythons_end) = UnixStream::pair()?;
            let process = Command::new(python)
                .args(["-B", "-c", WORKER])
                .args(fallback)
                .stdin(OwnedFd::from(pythons_end))
                .spawn()?;
            io::Result::Ok(Self { greeting: Vec::new(), channel: BufReader::new(channel), _process: process })
        };
        let mut started = start().map_err(|error| format!("cannot run {}: {error}", python.display()))?;
        match started.receive() {
            Ok((b'G', greeting)) => Ok(Self { greeting, ..started }),
            Ok((_, problem)) => Err(String::from_utf8_lossy(&problem).into_owned()),
            Err(_) => Err(format!("{} ended as it imported drjit", python.display())),
        }
    }

    /// Prints the program's script here, so that no stored script is ever run.
    pub fn run(&mut self, flags: &[String], input: &[u8]) -> Outcome<Vec<u8>> {
        let script = super::parse(input)
            .and_then(|program| Ok(drjit::script(&program, &Flags::parse(flags)?, Checks::Reported)));
        match script.map(|script| self.exchange(&script)) {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => Outcome::interrupted(format!("Python stopped answering: {error}")),
            Err(problem) => Outcome::interrupted(problem),
        }
    }

    fn exchange(&mut self, script: &str) -> io::Result<Outcome<Vec<u8>>> {
        let message = [b"S", &(script.len() as u32).to_le_bytes()[..], script.as_bytes()].concat();
        self.channel.get_mut().write_all(&message)?;
        match self.receive()? {
            (b'R', readings) => self.receive().map(|_| Outcome::Done(readings)),
            (_, status) => {
                let status = ExitStatus::from_raw(String::from_utf8_lossy(&status).parse().map_err(io::Error::other)?);
                let ended = || Outcome::Crashed { log: format!("ERROR: Dr.Jit ended its process ({status})\n") };
                Ok(os::outcome_of_signal(status).unwrap_or_else(ended))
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
