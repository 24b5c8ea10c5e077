//! Checks that a build of clang or llc can do a stage's job, and supplies what Debian's build leaves out.

use crate::Missing;
use crate::catalog::tools;
use crate::program::Program;
use std::path::Path;

/// The build that `scripts/setup` takes the headers and the DirectX back end from. They fit no other.
const DEBIAN_PREFIX: &str = "/usr/lib/llvm-22";

/// The words to add to the command, so that the program at `path` compiles for the back end `target`.
pub(crate) fn supplements(program: &Program, path: &Path, target: &str) -> Result<Vec<String>, Missing> {
    let is_clang = program.name().starts_with("clang");
    let resources = is_clang.then(|| program.ask("-print-resource-dir")).flatten().unwrap_or_default();
    let resources = Path::new(resources.trim_end());
    let mut words = Vec::new();
    let mut supply = |what: &str, cmake: &str, option: &str, file: &str| {
        let what = format!("{} has no {what}", path.display());
        let installed = tools::data_folder().unwrap_or_default().join("llvm").join(file);
        if !resources.starts_with(DEBIAN_PREFIX) {
            return Err(Missing { what, how_to_get: format!("build LLVM with {cmake}") });
        } else if !installed.exists() {
            let what = format!("{what}, and {} does not exist", installed.display());
            return Err(Missing { what, how_to_get: "run scripts/setup".into() });
        }
        words.extend(["-Xclang", option, "-Xclang", &installed.to_string_lossy()].map(String::from));
        Ok(())
    };

    if is_clang && !resources.join("include/hlsl.h").is_file() {
        supply("hlsl.h", "-DCLANG_ENABLE_HLSL=ON", "-isystem", "include")?;
    }
    let targets = program.ask(if is_clang { "-print-targets" } else { "--version" }).unwrap_or_default();
    if !targets.lines().any(|line| line.split_whitespace().take(2).eq([target, "-"])) {
        let what = format!("back end for {target}");
        if target != "dxil" {
            let how_to_get = "add that back end to LLVM_TARGETS_TO_BUILD".into();
            return Err(Missing { what: format!("{} has no {what}", path.display()), how_to_get });
        }
        supply(&what, "-DLLVM_EXPERIMENTAL_TARGETS_TO_BUILD=DirectX", "-load", "DirectX.so")?;
    }
    Ok(words)
}
