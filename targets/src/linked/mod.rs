//! The compilers that are linked into diverge.

#[cfg(feature = "dxil-spirv")]
mod dxil_spirv;
mod irreducible;
mod mesa;
mod naga;
pub(crate) mod panics;
mod spirt;

use crate::format::spirv_bytes;
use crate::{Format, Missing, Outcome};
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Linked {
    Spirt,
    Spirt02,
    /// From the one format to the other.
    Naga(Format, Format),
    MesaDxil,
    DxilSpirv,
    Engine,
}

const DEAD_CODE_FLAG: &str = "--dead-code-eliminate";

impl Linked {
    pub fn version(self) -> &'static str {
        match self {
            Self::Spirt => "spirt 0.4.0",
            Self::Spirt02 => "spirt 0.2.1",
            Self::Naga(..) => "naga 31.0.1",
            Self::MesaDxil => "spirv-to-dxil 0.4.7 (Mesa 24.1.0-devel)",
            Self::DxilSpirv => "dxil-spirv 0.1.0 (dxil-spirv 2.72.1)",
            Self::Engine => concat!("diverge-engine ", env!("CARGO_PKG_VERSION")),
        }
    }

    /// Whether it is written in C or C++, so that it fails by a signal and may misuse the heap.
    pub fn is_native(self) -> bool {
        matches!(self, Self::MesaDxil | Self::DxilSpirv)
    }

    pub fn usable(self) -> Result<(), &'static Missing> {
        static NO_FEATURE: LazyLock<Missing> = LazyLock::new(|| Missing {
            what: "this build of diverge lacks the feature `dxil-spirv`".into(),
            how_to_get: "run scripts/setup, and build diverge with `--features dxil-spirv`".into(),
        });
        if self == Self::DxilSpirv && !cfg!(feature = "dxil-spirv") { Err(&NO_FEATURE) } else { Ok(()) }
    }

    pub fn check_flags(self, flags: &[String]) -> Result<(), String> {
        match (self, flags) {
            (Self::Naga(..), _) => naga::Settings::parse(flags).map(drop),
            (Self::Engine, _) => crate::array::engine::Options::parse(flags).map(drop),
            (Self::MesaDxil, _) => mesa::shader_model(flags).map(drop),
            (_, []) => Ok(()),
            (Self::DxilSpirv, [flag]) if flag == DEAD_CODE_FLAG => Ok(()),
            (Self::DxilSpirv, _) => Err(format!("the linked dxil-spirv takes only {DEAD_CODE_FLAG}")),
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
            Self::MesaDxil => match mesa::shader_model(flags) {
                Ok(model) => call(|| mesa::translate(model, input)),
                Err(problem) => Outcome::interrupted(problem),
            },
            #[cfg(feature = "dxil-spirv")]
            Self::DxilSpirv => {
                call(|| dxil_spirv::translate(input, !flags.is_empty()).map_err(|error| error.to_string()))
            }
            #[cfg(not(feature = "dxil-spirv"))]
            Self::DxilSpirv => Outcome::interrupted("the worker lacks the feature `dxil-spirv`"),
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
        let naga = Linked::Naga(Format::Spirv, Format::Spirv);
        for linked in [Linked::Spirt, Linked::Spirt02, naga, Linked::MesaDxil, Linked::DxilSpirv] {
            let [name, version, ..] = linked.version().split(' ').collect::<Vec<_>>()[..] else { panic!() };
            let pin = format!("\"={version}\"");
            let mut manifest = include_str!("../../Cargo.toml").lines();
            assert!(manifest.any(|line| line.starts_with(name) && line.contains(&pin)), "{name} is not at {version}");
        }
    }
}
