//! The stages that run array programs. Each reads a program's text and writes a [`Run`](diverge_array::Run).

mod drjit;
pub(crate) mod engine;
mod python;

pub(crate) use drjit::Drjit;
pub(crate) use python::Python;

use crate::stage::Compiler;
use crate::{Outcome, Stage};
use diverge_array::drjit::ON_CUDA;
use diverge_array::{Program, text};

impl Stage {
    /// Whether its [`command_line`](Self::command_line) takes a Dr.Jit script, and not a program's text.
    pub fn runs_drjit_scripts(&self) -> bool {
        matches!(self.compiler, Compiler::Drjit(_))
    }

    /// What it means that a JIT raised this error: a stated limitation, or the refusal of a valid program.
    pub fn outcome_of_error(&self, log: String) -> Outcome<()> {
        self.excuse(Outcome::rejected(log))
    }
}

/// Whether a level's words move a JIT to the GPU.
pub(crate) fn needs_gpu(flags: &[String]) -> bool {
    flags.iter().any(|word| word == ON_CUDA)
}

fn parse(input: &[u8]) -> Result<Program, String> {
    text::parse(&String::from_utf8_lossy(input)).map_err(|error| format!("the input is no array program: {error}"))
}
