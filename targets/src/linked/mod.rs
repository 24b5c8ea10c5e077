//! The compilers that are linked into diverge.

mod irreducible;
mod naga;
pub(crate) mod panics;
mod spirt;

use crate::format::spirv_bytes;
use crate::{Format, Outcome};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Linked {
    Spirt,
    Spirt02,
    /// From the one format to the other.
    Naga(Format, Format),
    Engine,
}

impl Linked {
    pub fn version(self) -> &'static str {
        match self {
            Self::Spirt => "spirt 0.4.0",
            Self::Spirt02 => "spirt 0.2.1",
            Self::Naga(..) => "naga 31.0.1",
            Self::Engine => concat!("diverge-engine ", env!("CARGO_PKG_VERSION")),
        }
    }

    pub fn check_flags(self, flags: &[String]) -> Result<(), String> {
        match (self, flags) {
            (Self::Naga(..), _) => naga::Settings::parse(flags).map(drop),
            (Self::Engine, _) => crate::array::engine::Options::parse(flags).map(drop),
            (_, []) => Ok(()),
            (_, [flag, ..]) => Err(format!("spirt takes no flags, but `{flag}` is given")),
        }
    }

    /// Whether the compiler's own program can do what these flags ask.
    pub fn has_command_line(self, flags: &[String]) -> bool {
        matches!(self, Self::Naga(..)) && !flags.iter().any(|flag| flag == naga::TRUSTED)
    }

    pub fn compile(self, flags: &[String], input: &[u8]) -> Outcome<Vec<u8>> {
        match self {
            Self::Engine => crate::array::engine::run(flags, input),
            Self::Spirt => call(|| spirt::structurize(input).map(|words| spirv_bytes(&words))),
            Self::Spirt02 => call(|| spirt::structurize_0_2(input).map(|words| spirv_bytes(&words))),
            Self::Naga(from, to) => match naga::Settings::parse(flags) {
                Ok(settings) => call(|| naga::translate(&settings, from, to, input)),
                Err(problem) => Outcome::interrupted(problem),
            },
        }
    }
}

/// Runs a compiler whose error is a refusal, and whose panic is a crash.
pub(crate) fn call(compile: impl FnOnce() -> Result<Vec<u8>, String>) -> Outcome<Vec<u8>> {
    match panics::catch(compile) {
        Ok(Ok(output)) => Outcome::Done(output),
        Ok(Err(message)) => Outcome::rejected(format!("error: {message}\n")),
        Err(log) => Outcome::Crashed { log },
    }
}

#[cfg(test)]
mod tests {
    use super::{Format, Linked};

    #[test]
    fn versions_are_those_of_the_manifest() {
        for linked in [Linked::Spirt, Linked::Spirt02, Linked::Naga(Format::Spirv, Format::Spirv)] {
            let (name, version) = linked.version().split_once(' ').unwrap();
            let pin = format!("\"={version}\"");
            let mut manifest = include_str!("../../Cargo.toml").lines();
            assert!(manifest.any(|line| line.starts_with(name) && line.contains(&pin)), "{name} is not at {version}");
        }
    }
}
