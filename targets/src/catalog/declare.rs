//! Checks merged configuration tables and turns them into stages and devices.

use super::config::{DeviceConfig, Env, Library, Memory, StageConfig, Timeout};
use super::tools::{self, Tools};
use crate::array::{self, Drjit};
use crate::device::{Driver, INTERPRETER};
use crate::program::Program;
use crate::stage::Compiler;
use crate::worker::protocol::Service;
use crate::{Device, DeviceLevel, Level, Limits, Missing, Stage};
use indexmap::IndexMap;
use std::path::PathBuf;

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

pub(super) fn stage(name: String, config: StageConfig, tools: &Tools) -> Result<Stage, String> {
    let table = Table::new("stage", &name)?;
    let Some(input) = config.input else {
        return table
            .error("input", "missing; a stage that is not built in says what it reads, as in input = \"spirv\"");
    };
    let mut levels = table.levels(config.levels)?;
    let passes = config.passes.unwrap_or_default();
    if passes.is_empty() && levels.values().flatten().any(|word| word == "{passes}") {
        return table.error("passes", "missing, but a level uses {passes}");
    }
    if let Some(command) = &config.command {
        // Dr.Jit's flags and results are in the script that the command runs.
        let is_plain = config.linked != Some(Library::Drjit);
        let has_flags = levels.values().any(|flags| !flags.is_empty());
        check_command(&table, command, is_plain && config.output.is_some(), is_plain && has_flags)?;
    }

    let env = table.env("env", config.env.unwrap_or_default())?;
    let moved = config.command.as_ref().is_some_and(|command| tools.moves(&command[0]));
    let fix = table.fix("command", config.install);
    let program = config.command.map(|command| Program::new(command, env.clone(), tools, &fix));
    let compiler = match (config.linked, program) {
        (None, None) | (Some(Library::SpirvOpt | Library::Drjit), None) => return table.error("command", "missing"),
        (None, Some(program)) => Compiler::Program(program),
        (Some(Library::SpirvOpt), Some(program)) => Compiler::Program(program.or_library(Service::Optimizer)),
        (Some(Library::Drjit), Some(python)) => {
            levels
                .values()
                .try_for_each(|flags| Drjit::check_flags(flags))
                .or_else(|problem| table.error("levels", &problem))?;
            Compiler::Drjit(Drjit::new(python, moved, fix))
        }
        (Some(Library::Linked(linked)), Some(program)) if moved => {
            levels.retain(|_, flags| linked.has_command_line(flags));
            if levels.is_empty() {
                return table.error("levels", "none of them can be given to the program that [tools] names");
            }
            Compiler::Program(program)
        }
        (Some(Library::Linked(linked)), equivalent) => {
            for (level, flags) in &levels {
                linked.check_flags(flags).or_else(|problem| table.error(&format!("levels.{level}"), &problem))?;
            }
            levels.retain(|_, flags| array::engine::has_back_end(flags));
            if levels.is_empty() {
                return table.error("levels", "each needs a back end that this build lacks");
            }
            Compiler::linked(linked, env, equivalent)
        }
    };
    Ok(Stage {
        name,
        input,
        output: config.output,
        unstructured: config.unstructured.unwrap_or(false),
        structurizes: config.structurizes.unwrap_or(false),
        levels: levels.into_iter().map(|(name, flags)| Level { name, flags }).collect(),
        limits: limits(config.timeout, config.memory),
        validate: config.validate.unwrap_or_default(),
        lacks: config.lacks.unwrap_or_default(),
        named_only: config.named_only.unwrap_or(false),
        configured: config.configured || moved,
        pass_pool: passes,
        unsupported: config.unsupported.unwrap_or_default().iter().map(|text| text.to_lowercase()).collect(),
        compiler,
    })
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
    let driver = match (name == INTERPRETER, config.icd) {
        (true, None) if levels.len() == 1 => None,
        (true, None) => return table.error("levels", "the interpreter has no levels"),
        (true, Some(_)) => return table.error("icd", "the interpreter is no Vulkan driver; choose another name"),
        (false, None) => return table.error("icd", "missing; give the path of the driver's ICD file"),
        (false, Some(mut icd)) => {
            let how_to_get = table.fix("icd", config.install);
            let icd = first_that_exists(icd.paths()).map_err(|what| Missing { what, how_to_get: how_to_get.clone() });
            Some(Driver::new(icd, how_to_get))
        }
    };
    Ok(Device {
        name,
        levels,
        limits: limits(config.timeout, config.memory),
        lacks: config.lacks.unwrap_or_default(),
        named_only: config.named_only.unwrap_or(false),
        configured: config.configured,
        driver,
    })
}

fn first_that_exists(candidates: &[String]) -> Result<PathBuf, String> {
    let data = tools::data_folder().unwrap_or_default();
    let expand =
        |path: &String| path.replace("{arch}", std::env::consts::ARCH).replace("{data}", &data.to_string_lossy());
    let paths: Vec<_> = candidates.iter().map(expand).collect();
    let found = paths.iter().map(PathBuf::from).find(|path| path.is_file());
    found.ok_or_else(|| format!("there is no ICD file at {}", paths.join(" or ")))
}
