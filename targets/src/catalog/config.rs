//! The configuration file as it is written: its keys, its relative paths, and how it overrides the built-in one.

use super::tools;
use crate::{Format, device::Runtime, linked::Linked};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, de::Error as _};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) type Env = IndexMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub tools: IndexMap<String, PathBuf>,
    pub stage: IndexMap<String, StageConfig>,
    pub device: IndexMap<String, DeviceConfig>,
}

/// Declares a table whose keys are all optional, with the merge that overrides only those given.
macro_rules! table {
    ($name:ident { $($key:ident: $type:ty,)* }) => {
        #[derive(Default, Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
        pub(crate) struct $name {
            $(pub $key: Option<$type>,)*
            /// Whether the user's file mentions this table.
            #[serde(skip)]
            pub configured: bool,
        }

        impl $name {
            fn override_with(&mut self, user: Self) {
                $(self.$key = user.$key.or(self.$key.take());)*
                self.configured = true;
            }
        }
    };
}

table!(StageConfig {
    input: Format,
    output: Format,
    unstructured: bool,
    structurizes: bool,
    reference: bool,
    command: Vec<String>,
    needs: Vec<String>,
    llvm_target: String,
    icd: Candidates,
    linked: Library,
    levels: IndexMap<String, Vec<String>>,
    named_levels: Vec<String>,
    passes: Vec<String>,
    timeout: Timeout,
    memory: Memory,
    env: Env,
    validate: Vec<String>,
    lacks: Vec<String>,
    unsupported: Vec<String>,
    named_only: bool,
    install: String,
});

table!(DeviceConfig {
    icd: Candidates,
    linked: Runtime,
    gpu: Gpu,
    levels: IndexMap<String, Env>,
    timeout: Timeout,
    memory: Memory,
    env: Env,
    lacks: Vec<String>,
    named_only: bool,
    install: String,
});

/// A compiler that a worker keeps loaded.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Library {
    Linked(Linked),
    SpirvOpt,
    Glslang,
    Dxc,
    Nvrtc,
    Parked,
    Drjit,
}

const LIBRARIES: &[(&str, Library)] = &[
    ("spirt", Library::Linked(Linked::Spirt)),
    ("spirt-0.2", Library::Linked(Linked::Spirt02)),
    ("naga", Library::Linked(Linked::Naga(Format::Spirv, Format::Spirv))),
    ("naga-wgsl", Library::Linked(Linked::Naga(Format::Wgsl, Format::Spirv))),
    ("naga-hlsl", Library::Linked(Linked::Naga(Format::Wgsl, Format::Hlsl))),
    ("naga-glsl", Library::Linked(Linked::Naga(Format::Wgsl, Format::Glsl))),
    ("mesa-dxil", Library::Linked(Linked::MesaDxil)),
    ("dxil-spirv", Library::Linked(Linked::DxilSpirv)),
    ("spirv-opt", Library::SpirvOpt),
    ("glslang", Library::Glslang),
    ("dxc", Library::Dxc),
    ("parked", Library::Parked),
    ("nvrtc", Library::Nvrtc),
    ("engine", Library::Linked(Linked::Engine)),
    ("drjit", Library::Drjit),
];

impl TryFrom<String> for Library {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        LIBRARIES.iter().find(|(known, _)| *known == name).map(|&(_, library)| library).ok_or_else(|| {
            let known: Vec<_> = LIBRARIES.iter().map(|&(known, _)| known).collect();
            format!("`{name}` is not linked in; expected one of {}", known.join(", "))
        })
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
pub(crate) enum Candidates {
    One(String),
    FirstThatExists(Vec<String>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a GPU's index, or a part of its name")]
pub(crate) enum Gpu {
    Index(usize),
    Name(String),
}

impl Candidates {
    pub fn paths(&mut self) -> &mut [String] {
        match self {
            Self::One(path) => std::slice::from_mut(path),
            Self::FirstThatExists(paths) => paths,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Timeout(pub Duration);

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = String::deserialize(deserializer).ok().and_then(|text| humantime::parse_duration(&text).ok());
        time.filter(|time| !time.is_zero())
            .map(Self)
            .ok_or_else(|| D::Error::custom("`timeout` takes a time above zero, such as \"10s\" or \"500ms\""))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Memory(pub u64);

impl<'de> Deserialize<'de> for Memory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let size = String::deserialize(deserializer).ok().and_then(|text| text.parse::<bytesize::ByteSize>().ok());
        size.filter(|&size| size >= bytesize::ByteSize::mb(16))
            .map(|size| Self(size.as_u64()))
            .ok_or_else(|| D::Error::custom("`memory` takes a size of at least 16 MB, such as \"512MiB\" or \"4GiB\""))
    }
}

impl Config {
    pub fn builtin() -> Self {
        let mut config: Self = toml::from_str(include_str!("builtin.toml")).expect("the built-in configuration parses");
        config.expand_placeholders();
        config
    }

    /// Reads a user's file and makes its paths absolute.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read it: {error}"))?;
        let mut config: Self = toml::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| error.to_string().trim_end().to_owned())?;
        let path = std::path::absolute(path).map_err(|error| format!("cannot find its folder: {error}"))?;
        let folder = path.parent().and_then(Path::to_str).ok_or("the name of its folder is not UTF-8")?;
        config.expand_placeholders();
        config.resolve_paths(Folder(Path::new(folder)));
        Ok(config)
    }

    /// Fills in what is the same for every call: the data folder, and the processor in the names of ICD files.
    fn expand_placeholders(&mut self) {
        let data = tools::data_folder().unwrap_or_default();
        let expand = |word: &mut String| {
            *word = word.replace("{arch}", std::env::consts::ARCH).replace("{data}", &data.to_string_lossy());
        };
        for stage in self.stage.values_mut() {
            let lists = stage.command.iter_mut().chain(&mut stage.needs);
            lists.chain(stage.levels.iter_mut().flat_map(IndexMap::values_mut)).flatten().for_each(expand);
            stage.env.iter_mut().flat_map(IndexMap::values_mut).for_each(expand);
            stage.icd.iter_mut().flat_map(Candidates::paths).for_each(expand);
        }
        for device in self.device.values_mut() {
            device.env.iter_mut().flat_map(IndexMap::values_mut).for_each(expand);
            device.icd.iter_mut().flat_map(Candidates::paths).for_each(expand);
        }
    }

    fn resolve_paths(&mut self, folder: Folder) {
        for path in self.tools.values_mut() {
            *path = folder.join(&path.to_string_lossy()).into();
        }
        for stage in self.stage.values_mut() {
            let (program, arguments) = match stage.command.as_deref_mut() {
                Some([program, arguments @ ..]) => (Some(program), arguments),
                _ => (None, &mut [][..]),
            };
            if let Some(program) = program.filter(|program| program.contains('/')) {
                *program = folder.join(program);
            }
            let flags = stage.levels.iter_mut().flat_map(|levels| levels.values_mut().flatten());
            arguments.iter_mut().chain(flags).for_each(|word| folder.resolve_argument(word));
            stage.env.iter_mut().for_each(|env| folder.resolve_env(env));
            let files = stage.needs.iter_mut().flatten().chain(stage.icd.iter_mut().flat_map(Candidates::paths));
            files.for_each(|path| *path = folder.join(path));
        }
        for device in self.device.values_mut() {
            for path in device.icd.iter_mut().flat_map(Candidates::paths) {
                *path = folder.join(path);
            }
            let levels = device.levels.iter_mut().flat_map(IndexMap::values_mut);
            device.env.iter_mut().chain(levels).for_each(|env| folder.resolve_env(env));
        }
    }

    pub fn override_with(&mut self, user: Self) {
        self.tools.extend(user.tools);
        for (name, stage) in user.stage {
            let merged = self.stage.entry(name).or_default();
            if stage.command.is_some() {
                (merged.linked, merged.needs, merged.llvm_target, merged.icd) = (None, None, None, None);
            }
            if stage.levels.is_some() {
                merged.named_levels = None;
            }
            merged.override_with(stage);
        }
        for (name, device) in user.device {
            self.device.entry(name).or_default().override_with(device);
        }
    }
}

/// The folder of a configuration file. Compilers run elsewhere, so relative paths must not reach them.
#[derive(Clone, Copy)]
struct Folder<'a>(&'a Path);

impl Folder<'_> {
    fn join(self, path: &str) -> String {
        self.0.join(path).components().collect::<PathBuf>().to_string_lossy().into_owned()
    }

    /// The absolute form of a word that names something in the folder. A bare word such as `build` or `dxc` is more
    /// likely a subcommand or an option's value than the file of that name, so it counts only where `bare` says so.
    fn existing(self, word: &str, bare: bool) -> Option<String> {
        let is_path = (bare || word.contains(['/', '.'])) && self.0.join(word).exists();
        (is_path && !word.is_empty() && !word.starts_with('/')).then(|| self.join(word))
    }

    fn resolve_argument(self, word: &mut String) {
        let value_start = if word.starts_with('-') { word.find('=').map_or(word.len(), |at| at + 1) } else { 0 };
        if let Some(path) = self.existing(&word[value_start..], false) {
            word.replace_range(value_start.., &path);
        }
    }

    fn resolve_env(self, env: &mut Env) {
        for (name, value) in env {
            let holds_folders = ["PATH", "DIR", "HOME", "ROOT"].iter().any(|suffix| name.ends_with(suffix));
            let parts = value.split(':').map(|part| self.existing(part, holds_folders).unwrap_or_else(|| part.into()));
            *value = parts.collect::<Vec<_>>().join(":");
        }
    }
}
