//! Puts a cache before the program that LLVM runs to name the functions on its stack.

use super::protocol::CACHE_FOLDER;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const VARIABLE: &str = "LLVM_SYMBOLIZER_PATH";
const NAME: &str = "llvm-symbolizer";

pub(super) struct Symbolizer(PathBuf);

impl Symbolizer {
    pub fn install(worker_folder: &Path) -> io::Result<Self> {
        let path = worker_folder.join(CACHE_FOLDER).join(NAME);
        let mut file = fs::File::options().write(true).create_new(true).mode(0o700).open(&path)?;
        file.write_all(include_bytes!("symbolizer.sh")).map(|()| Self(path))
    }

    /// The real one is where LLVM would look: in its variable, beside the program, and then on `PATH`.
    pub fn serve(&self, command: &mut Command) {
        let beside = fs::canonicalize(command.get_program()).map(|program| program.with_file_name(NAME));
        let real = std::env::var_os(VARIABLE).or(beside.ok().filter(|path| path.is_file()).map(OsString::from));
        command.env("DIVERGE_SYMBOLIZER", real.unwrap_or(NAME.into())).env(VARIABLE, &self.0);
    }
}
