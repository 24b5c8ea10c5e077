//! What a worker holds, and the environment that it starts in.

use crate::catalog::config::Env;
use crate::os;
use crate::worker::protocol::{CACHE_FOLDER, SCRATCH_FOLDER, Service};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

/// Calls with equal profiles share a worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Profile {
    pub service: Service,
    /// From the configuration.
    pub env: Env,
}

/// Variables that hold a list of options. Ours come after those that are inherited and before those configured.
const OPTION_LISTS: [(&str, &str); 4] = [
    ("ASAN_OPTIONS", "detect_leaks=0:abort_on_error=1:handle_abort=1"),
    ("LSAN_OPTIONS", "detect_leaks=0"),
    ("UBSAN_OPTIONS", "print_stacktrace=1"),
    os::POISONED_HEAP,
];

const DRIVER_ENV: [(&str, &str); 5] = [
    // A cached shader would skip the compiler under test.
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    // Every core has a runner of its own.
    ("LP_NUM_THREADS", "1"),
    // Overlays and Mesa's device chooser would load into the worker, and their crashes look like the driver's.
    ("VK_LOADER_LAYERS_DISABLE", "~implicit~"),
    ("NODEVICE_SELECT", "1"),
];

impl Profile {
    pub(super) fn set_environment(&self, command: &mut Command, folder: &Path, poisons: bool) {
        command.env("TMPDIR", folder.join(SCRATCH_FOLDER)).env("XDG_CACHE_HOME", folder.join(CACHE_FOLDER));
        command.env("RUST_BACKTRACE", "1");
        // Any stage for array programs may use CUDA, whose cache is under the home folder.
        command.env("CUDA_CACHE_DISABLE", "1");
        if let Service::Vulkan(icd, _) = &self.service {
            command.envs(DRIVER_ENV).env_remove("VK_INSTANCE_LAYERS");
            if let Some(icd) = icd {
                command.env("VK_DRIVER_FILES", icd).env("VK_ICD_FILENAMES", icd).env_remove("VK_ADD_DRIVER_FILES");
            }
        }
        command.envs(&self.env);
        // A poisoned heap costs spirt a tenth of its time. It finds nothing in safe Rust, and the validator is not
        // under test.
        if self.service.is_rust() || matches!(self.service, Service::Validator(_)) {
            return;
        }
        for (name, ours) in OPTION_LISTS.into_iter().filter(|&list| poisons || list != os::POISONED_HEAP) {
            let parts = [std::env::var_os(name), Some(ours.into()), self.env.get(name).map(OsString::from)];
            command.env(name, parts.into_iter().flatten().collect::<Vec<_>>().join(":".as_ref()));
        }
    }
}
