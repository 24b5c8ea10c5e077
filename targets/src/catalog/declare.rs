//! Checks merged configuration tables and turns them into stages and devices.

use super::config::{Candidates, DeviceConfig, Env, Gpu, Library, Memory, StageConfig, Timeout};
use super::tools::Tools;
use crate::array::{self, Drjit};
use crate::device::{Driver, INTERPRETER, Runtime};
use crate::gpu::{Pick, Wanted};
use crate::linked::Linked;
use crate::program::Program;
use crate::stage::Compiler;
use crate::worker::protocol::Service;
use crate::{Device, DeviceLevel, Format, Level, Limits, Missing, Stage};
use indexmap::IndexMap;
use std::path::{Path, PathBuf};

/// Says which key of which table is wrong.
struct Table(String);

impl Table {
    fn new(kind: &str, name: &str) -> Result<Self, String> {
        let table = Self(format!("{kind}.{name}"));
        check_name(&table.0, name)?;
        Ok(table)
    }

    fn error<T>(&self, key: &str, problem: &str) -> Result<T, String> {
        Err(format!("{}.{key}: {problem}", self.0))
    }

    fn levels<T: Default>(&self, levels: Option<IndexMap<String, T>>) -> Result<IndexMap<String, T>, String> {
        let levels = levels.unwrap_or_else(|| IndexMap::from([("default".into(), T::default())]));
        if levels.is_empty() {
            return self.error("levels", "give at least one level, or leave the key out");
        }
        levels.keys().try_for_each(|name| check_name(&format!("{}.levels.{name}", self.0), name))?;
        Ok(levels)
    }

    fn env(&self, key: &str, env: impl IntoIterator<Item = (String, String)>) -> Result<Env, String> {
        let env: Env = env.into_iter().collect();
        match env.iter().find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
            Some((name, _)) => self.error(key, &format!("{name:?} cannot be set in an environment")),
            None => Ok(env),
        }
    }

    fn fix(&self, key: &str, install: Option<String>) -> String {
        install.unwrap_or_else(|| format!("build it, or correct {}.{key}", self.0))
    }
}

/// Names end up in `--target` and in file names.
fn check_name(key: &str, name: &str) -> Result<(), String> {
    let fits =
        name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if fits {
        Ok(())
    } else {
        Err(format!("{key}: a name is a letter or digit, then letters, digits, `-`, `_` or `.`"))
    }
}

fn limits(timeout: Option<Timeout>, memory: Option<Memory>) -> Limits {
    let default = Limits::default();
    Limits { time: timeout.map_or(default.time, |t| t.0), memory: memory.map_or(default.memory, |m| m.0) }
}

pub(super) fn stage(name: String, mut config: StageConfig, tools: &Tools) -> Result<Stage, String> {
    let table = Table::new("stage", &name)?;
    let Some(input) = config.input else {
        return table
            .error("input", "missing; a stage that is not built in says what it reads, as in input = \"spirv\"");
    };
    let mut levels = table.levels(config.levels.take())?;
    let passes = config.passes.take().unwrap_or_default();
    if passes.is_empty() && levels.values().flatten().any(|word| word == "{passes}") {
        return table.error("passes", "missing, but a level uses {passes}");
    }
    let mut named_levels = config.named_levels.take().unwrap_or_default();
    if levels.values().take(1).any(|flags| array::needs_gpu(flags)) {
        return table.error("levels", "the first level is the one that runs unnamed, and cannot need a GPU");
    }
    named_levels.extend(levels.iter().filter(|(_, flags)| array::needs_gpu(flags)).map(|(name, _)| name.clone()));
    if let Some(unknown) = named_levels.iter().find(|&name| !levels.contains_key(name)) {
        return table.error("named-levels", &format!("there is no level `{unknown}`"));
    } else if levels.keys().take(1).any(|first| named_levels.contains(first)) {
        return table.error("named-levels", "the first level is the one that chains use, and cannot be among them");
    }
    let mover = config.command.iter().flatten().take(1).find_map(|program| tools.mover(program));
    let compiler = compiler(&table, &mut config, &mut levels, mover.is_some(), tools)?;
    let level = |(name, flags)| Level { named_only: named_levels.contains(&name), name, flags };
    Ok(Stage {
        name,
        input,
        output: config.output,
        unstructured: config.unstructured.unwrap_or(false),
        structurizes: config.structurizes.unwrap_or(false),
        is_reference: config.reference.unwrap_or(false),
        levels: levels.into_iter().map(level).collect(),
        limits: limits(config.timeout, config.memory),
        validate: config.validate.unwrap_or_default(),
        lacks: config.lacks.unwrap_or_default(),
        named_only: config.named_only.unwrap_or(false),
        configured: config.configured || mover.is_some(),
        moved_by: mover.filter(|_| !config.configured),
        pass_pool: passes,
        unsupported: config.unsupported.unwrap_or_default().iter().map(|text| text.to_lowercase()).collect(),
        compiler,
        function: Default::default(),
        architecture: Default::default(),
        retired: Default::default(),
    })
}

type Levels = IndexMap<String, Vec<String>>;

/// What runs for a stage. Levels that it cannot have here are dropped.
fn compiler(
    table: &Table,
    config: &mut StageConfig,
    levels: &mut Levels,
    moved: bool,
    tools: &Tools,
) -> Result<Compiler, String> {
    let env = table.env("env", config.env.take().unwrap_or_default())?;
    if let Some(icd) = config.icd.take() {
        return driver_stage(table, config, levels, env, icd);
    }
    if let Some(command) = &config.command {
        // Dr.Jit's flags and results are in the script that the command runs.
        let is_plain = config.linked != Some(Library::Drjit);
        let has_flags = levels.values().any(|flags| !flags.is_empty());
        check_command(table, command, is_plain && config.output.is_some(), is_plain && has_flags)?;
    }
    let fix = table.fix("command", config.install.take());
    let program = config.command.take().map(|command| {
        let program = Program::new(command, env.clone(), tools, &fix).with_llvm_target(config.llvm_target.take());
        match config.needs.iter().flatten().find(|path| !Path::new(path).exists()) {
            Some(absent) => {
                program.lacking(Missing { what: format!("{absent} does not exist"), how_to_get: fix.clone() })
            }
            None => program,
        }
    });
    Ok(match (config.linked, program) {
        (Some(Library::Linked(linked)), Some(program)) if moved => {
            levels.retain(|_, flags| linked.has_command_line(flags));
            if levels.is_empty() {
                return table.error("levels", "none of them can be given to the program that [tools] names");
            }
            Compiler::Program(in_place_of(linked, program, config))
        }
        (Some(Library::Linked(linked)), equivalent) => {
            for (level, flags) in levels.iter() {
                linked.check_flags(flags).or_else(|problem| table.error(&format!("levels.{level}"), &problem))?;
            }
            levels.retain(|_, flags| array::engine::has_back_end(flags));
            if levels.is_empty() {
                return table.error("levels", "each needs a back end that this build lacks");
            }
            Compiler::linked(linked, env, equivalent)
        }
        (_, None) => return table.error("command", "missing"),
        (None, Some(program)) => Compiler::Program(program),
        (Some(Library::SpirvOpt), Some(program)) => {
            Compiler::Program(program.or_library("libSPIRV-Tools-opt.so", Service::Optimizer))
        }
        (Some(Library::Glslang), Some(program)) => {
            Compiler::Program(program.or_library("libglslang.so", Service::Glslang))
        }
        (Some(Library::Dxc), Some(program)) => Compiler::Program(program.or_library("libdxcompiler.so", Service::Dxc)),
        (Some(Library::Nvrtc), Some(nvcc)) => Compiler::Program(nvcc.only_library(tools.find_nvrtc(), Service::Nvrtc)),
        (Some(Library::Parked), Some(program)) => Compiler::Program(program.parking()),
        (Some(Library::Drjit), Some(python)) => {
            levels
                .values()
                .try_for_each(|flags| Drjit::check_flags(flags))
                .or_else(|problem| table.error("levels", &problem))?;
            Compiler::Drjit(Drjit::new(python, moved, fix))
        }
    })
}

/// naga's program has no flags for the bindings that its linked writers are given.
fn in_place_of(linked: Linked, program: Program, config: &mut StageConfig) -> Program {
    match linked {
        Linked::Naga(_, Format::Glsl) => {
            let (what, how_to_get) = ("naga's program writes GLSL with no bindings", "leave out tools.naga");
            return program.lacking(Missing { what: what.into(), how_to_get: how_to_get.into() });
        }
        Linked::Naga(_, Format::Hlsl) => config.lacks.get_or_insert_default().push("grid-ids".into()),
        _ => {}
    }
    program
}

/// A Vulkan driver that only compiles.
fn driver_stage(
    table: &Table,
    config: &StageConfig,
    levels: &Levels,
    env: Env,
    icd: Candidates,
) -> Result<Compiler, String> {
    if config.command.is_some() || config.output.is_some() || config.input != Some(Format::Spirv) {
        return table.error("icd", "a driver reads \"spirv\", and has neither `command` nor `output`");
    }
    for (level, words) in levels {
        let key = format!("levels.{level}");
        let Some(variables) = Driver::variables(words) else { return table.error(&key, "each word is NAME=VALUE") };
        table.env(&key, variables)?;
    }
    Ok(Compiler::Driver { driver: vulkan(icd, Wanted::default(), table.fix("icd", config.install.clone())), env })
}

fn check_command(table: &Table, command: &[String], has_output: bool, has_flags: bool) -> Result<(), String> {
    let mentions = |placeholder| command.iter().any(|word| word.contains(placeholder));
    let problem = match command.first() {
        None => "is empty; the first word is the program",
        Some(program) if program.is_empty() => "the first word is empty; it is the program",
        _ if command.iter().any(|word| word.contains('\0')) => "a word holds a NUL character",
        _ if !mentions("{input}") => "has no {input}, so the program would never see a shader",
        _ if has_output && !mentions("{output}") => "has no {output}; add it, or leave out the `output` key",
        _ if has_flags && !command[1..].iter().any(|word| word == "{flags}") => {
            "has no word \"{flags}\" for the levels' words to replace"
        }
        _ => return Ok(()),
    };
    table.error("command", problem)
}

pub(super) fn device(name: String, config: DeviceConfig) -> Result<Device, String> {
    let table = Table::new("device", &name)?;
    let mut levels = Vec::new();
    let shared_env = table.env("env", config.env.unwrap_or_default())?;
    for (name, env) in table.levels(config.levels)? {
        let env = table.env(&format!("levels.{name}"), shared_env.clone().into_iter().chain(env))?;
        levels.push(DeviceLevel { name, env });
    }
    let (fix, limits) = (table.fix("icd", config.install), limits(config.timeout, config.memory));
    if config.gpu.is_some() && config.icd.is_none() && !matches!(config.linked, Some(Runtime::Cuda | Runtime::Vulkan)) {
        return table.error("gpu", "only a device of Vulkan or CUDA has one");
    }
    let pick = config.gpu.map(|gpu| match gpu {
        Gpu::Index(index) => Pick::Index(index),
        Gpu::Name(name) => Pick::Name(name),
    });
    // The worker must give up on the GPU before the runner gives up on the worker.
    let gpu = Wanted { pick, patience: limits.time / 2 };
    let (formats, driver): (&[_], _) = match (name == INTERPRETER, config.icd, config.linked) {
        (true, None, None) if levels.len() == 1 => (&[Format::Spirv], None),
        (true, None, None) => return table.error("levels", "the interpreter has no levels"),
        (true, ..) => return table.error("icd", "the interpreter is no Vulkan driver; choose another name"),
        (false, Some(icd), _) => (&[Format::Spirv], Some(vulkan(icd, gpu, fix))),
        (false, None, Some(runtime)) => (runtime.formats(), Some(Driver::new(runtime.service(gpu), fix))),
        (false, None, None) => return table.error("icd", "missing; give the path of the driver's ICD file"),
    };
    Ok(Device {
        name,
        queues: levels.iter().map(|_| Default::default()).collect(),
        levels,
        limits,
        lacks: config.lacks.unwrap_or_default(),
        named_only: config.named_only.unwrap_or(false),
        configured: config.configured,
        formats,
        driver,
    })
}

fn vulkan(mut icd: Candidates, gpu: Wanted, how_to_get: String) -> Driver {
    let paths = icd.paths();
    let found = paths.iter().map(PathBuf::from).find(|path| path.is_file()).map(|icd| Service::Vulkan(Some(icd), gpu));
    Driver::new(found.ok_or_else(|| format!("there is no ICD file at {}", paths.join(" or "))), how_to_get)
}
