//! NVRTC, loaded once.

use super::Loaded;
use crate::Outcome;
use diverge_cuda::{Nvrtc, NvrtcError};
use std::path::Path;

pub(super) fn load(library: &Path) -> Result<Nvrtc, String> {
    let nvrtc = Nvrtc::load(library).map_err(|error| error.to_string())?;
    // It looks for its built-in library only now, and that is no part of any program's time.
    nvrtc.compile(b"__global__ void f() {}", &[]).map_err(|error| format!("NVRTC cannot compile: {error}"))?;
    Ok(nvrtc)
}

impl Loaded for Nvrtc {
    fn version(&self) -> String {
        format!("NVRTC {}.{}", self.version.0, self.version.1)
    }

    /// The flags are those of `nvcc`, which must be told to stop at PTX.
    fn compile(&self, flags: &[String], input: &[u8]) -> Option<Outcome<Vec<u8>>> {
        let options: Vec<_> = flags.iter().filter(|flag| *flag != "--ptx").cloned().collect();
        Some(match Nvrtc::compile(self, input, &options) {
            Ok(ptx) => Outcome::Done(ptx.into_bytes()),
            Err(NvrtcError::Rejected(log)) => Outcome::rejected(log),
            Err(NvrtcError::Internal(log)) => {
                Outcome::Crashed { log: format!("{log}\nERROR: NVRTC_ERROR_INTERNAL_ERROR\n") }
            }
            Err(NvrtcError::Unusable(reason)) => Outcome::Interrupted { reason },
        })
    }
}
