//! A compiler that has started, and is copied from there for each shader.
//!
//! `park.c` stops it where it opens the shader. It is the real program with the real command line, so whatever a copy
//! does to a shader is what the compiler does. HLSL is included from the input, by when clang has read its own headers.

use super::protocol::{CACHE_FOLDER, Spawn};
use crate::Format;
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
    shader: PathBuf,
    /// Makes an included shader pass for the input in diagnostics.
    preamble: String,
}

impl Parked {
    /// Sets up a command that runs in the folder of `input`, so that it parks. If it does not, it compiles this call's
    /// shader, and so prints only what belongs in this call's log.
    pub fn prepare(command: &mut Command, input: &Path, spawn: &Spawn) -> io::Result<Self> {
        // The loader splits this variable at spaces and colons, which an absolute path may hold.
        let library = format!("../{CACHE_FOLDER}/park.so");
        fs::write(input.with_file_name(&library), LIBRARY)?;
        let (channel, its_end) = UnixStream::pair()?;
        let mut parked = Self { channel, shader: input.into(), preamble: String::new() };
        if spawn.input_format == Format::Hlsl {
            fs::write(input, format!("#include \"{INCLUDED}\"\n"))?;
            parked.shader.set_file_name(INCLUDED);
            parked.preamble = format!("#line 1 \"{}\"\n", input.file_name().unwrap_or_default().display());
        }
        command.env("LD_PRELOAD", library).env("DIVERGE_PARK_AT", parked.shader.file_name().unwrap_or_default());
        command.stdin(OwnedFd::from(its_end));
        parked.write(spawn.input).map(|()| parked)
    }

    fn write(&self, shader: &[u8]) -> io::Result<()> {
        let after_mark = shader.strip_prefix("\u{feff}".as_bytes()).filter(|_| !self.preamble.is_empty());
        fs::write(&self.shader, [self.preamble.as_bytes(), after_mark.unwrap_or(shader)].concat())
    }

    /// Waits for the program to park, or for its copy to end. A script or a static program never parks.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut status = [0; 4];
        self.channel.read_exact(&mut status)?;
        Ok(ExitStatus::from_raw(i32::from_ne_bytes(status)))
    }

    /// Starts a copy on this shader.
    pub fn start(&mut self, shader: &[u8]) -> io::Result<()> {
        self.write(shader)?;
        self.channel.write_all(&[0])
    }
}
