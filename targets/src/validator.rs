//! `spirv-val`.

use crate::catalog::tools::Tools;
use crate::program::Program;
use crate::worker::protocol::Service;
use crate::{Missing, format};

/// The Khronos validator. [`Runner::validate`](crate::Runner::validate) runs it.
#[derive(Debug)]
pub struct Validator {
    pub(crate) program: Program,
}

impl Validator {
    pub(crate) fn new(tools: &Tools) -> Self {
        let command = ["spirv-val", "{flags}", "{input}"].map(String::from).into();
        Self {
            program: Program::new(command, Default::default(), tools, "")
                .or_library("libSPIRV-Tools.so", Service::Validator),
        }
    }

    pub(crate) fn usable(&self) -> Result<(), &Missing> {
        self.program.path.as_ref().map(drop)
    }

    /// The version that it states.
    pub fn version(&self) -> Option<&str> {
        self.program.version()
    }

    /// The flags that `spirv-val` gets for this module: `extra`, after a `--target-env` unless they hold one. That is
    /// Vulkan 1.1, or the first later environment that takes the module's SPIR-V version.
    pub fn flags(spirv: &[u8], extra: &[String]) -> Vec<String> {
        if extra.iter().any(|flag| flag == "--target-env") {
            return extra.to_vec();
        }
        let environment = match format::spirv_minor_version(spirv) {
            ..=3 => "vulkan1.1",
            4 => "vulkan1.1spv1.4",
            5 => "vulkan1.2",
            _ => "vulkan1.3",
        };
        ["--target-env".into(), environment.into()].into_iter().chain(extra.iter().cloned()).collect()
    }
}
