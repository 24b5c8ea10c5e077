//! A clang that has started and read its own headers, and is copied from there for each shader.
//!
//! Its input includes the shader, and `park.c` stops it where it opens that file. It is the real program with the real
//! command line, so whatever it does to a shader is what clang does.

use super::protocol::CACHE_FOLDER;
use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/park.so"));
const INCLUDED: &str = "included-shader";

/// What clang prints before a diagnostic in the shader, only because it is included.
pub(crate) const INCLUDE_NOTE: &str = "In file included from in.hlsl:1:\n";

pub(super) struct Parked {
    channel: UnixStream,
    input: PathBuf,
}

impl Parked {
    /// Sets up a command that runs in the folder of `input`, so that it parks.
    pub fn prepare(command: &mut Command, input: &Path) -> io::Result<Self> {
        // The loader splits this variable at spaces and colons, which an absolute path may hold.
        let library = format!("../{CACHE_FOLDER}/park.so");
        fs::write(input.with_file_name(&library), LIBRARY)?;
        fs::write(input, format!("#include \"{INCLUDED}\"\n"))?;
        // A program that does not park is to find an empty shader, and so to print nothing about it.
        fs::write(input.with_file_name(INCLUDED), "")?;
        let (channel, its_end) = UnixStream::pair()?;
        command.env("LD_PRELOAD", library).env("DIVERGE_PARK_AT", INCLUDED).stdin(OwnedFd::from(its_end));
        Ok(Self { channel, input: input.into() })
    }

    /// Waits for the program to park, or for its copy to end. A script or a static program never parks.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut status = [0; 4];
        self.channel.read_exact(&mut status)?;
        Ok(ExitStatus::from_raw(i32::from_ne_bytes(status)))
    }

    /// Starts a copy on this shader.
    pub fn start(&mut self, shader: &[u8]) -> io::Result<()> {
        let name = self.input.file_name().unwrap_or_default().display();
        let shader = shader.strip_prefix("\u{feff}".as_bytes()).unwrap_or(shader);
        fs::write(self.input.with_file_name(INCLUDED), [format!("#line 1 \"{name}\"\n").as_bytes(), shader].concat())?;
        self.channel.write_all(&[0])
    }
}
