//! Finds programs: where `[tools]` says, else in the data folder that `scripts/setup` fills, else on `PATH`.

use crate::{Missing, os};
use indexmap::IndexMap;
use std::env;
use std::path::{Path, PathBuf};

/// A family of programs that one key of `[tools]` moves together. Each answers `--version`.
struct Tool {
    name: &'static str,
    programs: &'static [&'static str],
    install: &'static str,
}

const TOOLS: &[Tool] = &[
    Tool {
        name: "spirv-tools",
        programs: &["spirv-opt", "spirv-val", "spirv-as", "spirv-dis", "spirv-link"],
        install: "run scripts/setup, or install spirv-tools from conda-forge or Debian",
    },
    Tool { name: "naga", programs: &["naga"], install: "run `cargo install naga-cli`" },
    Tool {
        name: "llvm",
        programs: &["clang", "llc", "opt", "clang-22", "llc-22", "opt-22"],
        install: "run scripts/setup, or point tools.llvm at LLVM 22 or later",
    },
    Tool {
        name: "dxc",
        programs: &["dxc"],
        install: "install the Vulkan SDK, or point tools.dxc at a dxc or a libdxcompiler.so",
    },
    Tool {
        name: "glslang",
        programs: &["glslang", "glslangValidator"],
        install: "run scripts/setup, or install glslang from conda-forge",
    },
    Tool {
        name: "cuda",
        programs: &["ptxas", "nvcc"],
        install: "run scripts/setup, or point tools.cuda at a CUDA toolkit",
    },
    Tool { name: "python", programs: &["python3", "python"], install: "install Python 3" },
];

/// Debian's name for a program of LLVM ends in its release. The plain name is often a much older one.
const LLVM_RELEASE_SUFFIX: &str = "-22";

/// What a program is called in a build of its own project.
pub(crate) fn upstream_name(program: &str) -> &str {
    tool_of(program).and_then(|_| program.strip_suffix(LLVM_RELEASE_SUFFIX)).unwrap_or(program)
}

fn tool_of(program: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.programs.contains(&program))
}

/// Whether a program of this name is known to answer `--version` and do nothing else.
pub(crate) fn states_its_version(program: &str) -> bool {
    tool_of(program).is_some()
}

/// Where `scripts/setup` installs.
pub(crate) fn data_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("DIVERGE_DATA")
        .or_else(|| Some(variable("XDG_DATA_HOME")?.join("diverge")))
        .or_else(|| Some(env::home_dir()?.join(".local/share/diverge")))?;
    std::path::absolute(folder).ok()
}

/// The `[tools]` table.
#[derive(Debug)]
pub(crate) struct Tools(IndexMap<String, PathBuf>);

impl Tools {
    pub fn new(places: IndexMap<String, PathBuf>) -> Result<Self, String> {
        for (name, place) in &places {
            if !TOOLS.iter().any(|tool| tool.name == name) {
                let known: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
                return Err(format!("tools.{name}: unknown tool; expected one of {}", known.join(", ")));
            }
            if !place.exists() {
                return Err(format!("tools.{name}: {} does not exist", place.display()));
            }
        }
        Ok(Self(places))
    }

    /// The key by which the user has said where this program is.
    pub fn mover(&self, program: &str) -> Option<&'static str> {
        tool_of(program).map(|tool| tool.name).filter(|&tool| self.0.contains_key(tool))
    }

    /// NVRTC has no program, so it is the one that is installed with `ptxas`.
    pub fn find_nvrtc(&self) -> Result<PathBuf, Missing> {
        let (ptxas, how_to_get) =
            (self.find("ptxas", "")?, "install cuda-nvrtc from conda-forge there, or correct tools.cuda");
        let real = ptxas.canonicalize().unwrap_or(ptxas);
        let prefix = real.ancestors().nth(2).unwrap_or(&real);
        let folders = ["lib64", "lib", "lib/x86_64-linux-gnu"].map(|folder| prefix.join(folder));
        let files = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let libraries = files.filter(|file| file.file_name().to_string_lossy().starts_with("libnvrtc.so"));
        let what = || format!("there is no libnvrtc.so in {}", prefix.join("lib").display());
        libraries.map(|file| file.path()).min().ok_or_else(|| Missing { what: what(), how_to_get: how_to_get.into() })
    }

    /// Finds the first word of a command. `fix` says what to do when it is a program of the user's own.
    pub fn find(&self, program: &str, fix: &str) -> Result<PathBuf, Missing> {
        let missing = |what: String, how_to_get: &str| Missing { what, how_to_get: how_to_get.into() };
        if program.contains('/') {
            return check_executable(program.into()).map_err(|what| missing(what, fix));
        }
        let tool = tool_of(program);
        if let Some((tool, place)) = tool.and_then(|tool| Some((tool, self.0.get(tool.name)?))) {
            let fix = format!("build it, or correct tools.{}", tool.name);
            return find_in_place(tool, place, program).map_err(|what| missing(what, &fix));
        }
        let installed = tool.and(data_folder()).map(|data| data.join("conda/bin"));
        let path = env::var_os("PATH").unwrap_or_default();
        (installed.into_iter().chain(env::split_paths(&path)))
            .filter_map(|folder| std::path::absolute(folder.join(program)).ok())
            .find(|path| os::is_executable(path))
            .ok_or_else(|| missing(format!("`{program}` is not on PATH"), tool.map_or(fix, |tool| tool.install)))
    }
}

/// A place is a folder of programs, a build or install folder above one, or a program.
fn find_in_place(tool: &Tool, place: &Path, program: &str) -> Result<PathBuf, String> {
    if tool.name == "dxc" && is_library(place) {
        return Ok(place.into());
    }
    // The programs of these tools are one program under several names.
    if place.is_file() && matches!(tool.name, "naga" | "dxc" | "glslang" | "python") {
        return check_executable(place.into());
    }
    let folders = match place.parent().filter(|_| place.is_file()) {
        Some(parent) => vec![parent.into()],
        None => ["", "bin", "tools"].map(|folder| place.join(folder)).to_vec(),
    };
    let names = [program, upstream_name(program)];
    let mut candidates = folders.iter().flat_map(|folder: &PathBuf| names.map(|name| folder.join(name)));
    check_executable(candidates.find(|path| path.is_file()).unwrap_or_else(|| folders[0].join(names[1])))
}

pub(crate) fn is_library(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().split('.').skip(1).any(|part| part == "so"))
}

fn check_executable(path: PathBuf) -> Result<PathBuf, String> {
    match (os::is_executable(&path), path.exists()) {
        (true, _) => Ok(path),
        (false, true) => Err(format!("{} is not an executable file", path.display())),
        (false, false) => Err(format!("{} does not exist", path.display())),
    }
}
