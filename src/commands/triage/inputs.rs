//! Finds the files under the given paths, and reads each as what it is.

use super::command::{UserCommand, file_name};
use super::input_file::InputFile;
use super::note;
use super::stored::storable_name;
use crate::commands::reduce::files::Input;
use crate::commands::reduce::front_end::FrontEnd;
use crate::commands::reduce::launcher::Job;
use crate::commands::reduce::session::Session;
use crate::families::{self, Case, Family, Withheld};
use crate::harness::{self, ARTIFACT_PREFIXES};
use crate::oracle::Route;
use anyhow::{Context, bail, ensure};
use diverge_reducer::Language;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const PROGRAM_EXTENSION: &str = "program";
/// A stored program names its format in this many bytes.
const HEADER_BYTES: usize = 4096;

/// Each file once, in a fixed order. Hidden entries of folders, and the output folder, are left out.
pub fn find(paths: &[PathBuf], out: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let out = out.canonicalize().ok();
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let own = path.canonicalize().with_context(|| format!("cannot read {path:?}"))?;
        ensure!(Some(own) != out, "{path:?} is both an input and `--out`: keep findings in another folder");
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_out = || entry.file_type().is_dir() && entry.path().canonicalize().ok() == out;
            entry.depth() == 0 || !(file_name(entry.path()).starts_with('.') || is_out())
        };
        for entry in
            walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            match entry {
                Ok(entry) if entry.file_type().is_dir() || !seen.insert(entry.path().canonicalize().ok()) => {}
                Ok(entry) => files.push(entry.into_path()),
                Err(error) => note(format!("skipped: {error}")),
            }
        }
    }
    ensure!(!files.is_empty(), "there are no files in {paths:?}");
    Ok(files)
}

/// What stays the same for as long as the file and its headers do.
pub fn identify(input: &Input) -> String {
    let mut hash = sha1_smol::Sha1::new();
    let path = input.path.canonicalize().unwrap_or_else(|_| input.path.clone());
    hash.update(path.as_os_str().as_encoded_bytes());
    hash.update(&[0]);
    hash.update(&input.bytes);
    input.headers().iter().for_each(|(header, _)| hash.update(&std::fs::read(header).unwrap_or_default()));
    hash.digest().to_string()
}

pub enum Specimen {
    Generated(Arc<dyn Case>),
    File(InputFile),
}

impl Specimen {
    pub fn case(&self) -> Arc<dyn Case> {
        match self {
            Specimen::Generated(case) => case.clone(),
            Specimen::File(file) => Arc::new(file.clone()),
        }
    }
}

pub struct Reader<'a> {
    pub session: &'a Session<'a>,
    pub command: Option<Arc<UserCommand>>,
    /// The generator of the fuzz target whose artifacts these are.
    pub family: Option<&'static dyn Family>,
    pub routes: &'a [Route],
}

impl Reader<'_> {
    /// The error says why the file cannot be run.
    pub fn read(&self, input: &Input) -> anyhow::Result<Specimen> {
        let name = file_name(&input.name);
        let is_artifact = ARTIFACT_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let is_program =
            input.name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(PROGRAM_EXTENSION));
        let is_raw_artifact = is_artifact && input.name.extension().is_none();
        // A fuzz target of ours saves both, and a command wants the bytes.
        match &self.command {
            None if is_raw_artifact && input.path.with_extension(PROGRAM_EXTENSION).is_file() => {
                bail!("the program beside it runs in its place")
            }
            Some(_) if is_artifact && is_program && input.path.with_extension("").is_file() => {
                bail!("the artifact beside it runs in its place")
            }
            _ => {}
        }
        let start = String::from_utf8_lossy(&input.bytes[..input.bytes.len().min(HEADER_BYTES)]).to_lowercase();
        if is_program || start.trim_start_matches('\u{feff}').trim_start().starts_with("diverge-") {
            return families::parse(&input.bytes).map(Specimen::Generated);
        }
        if let Some(family) = self.family.filter(|_| is_raw_artifact) {
            return self.regenerate(family, &input.bytes).map(Specimen::Generated);
        }
        let mut file = InputFile {
            name: storable_name(&name),
            bytes: input.bytes.clone(),
            folder: Some(input.folder.clone()),
            headers: input.headers(),
            command: self.command.clone(),
            ..InputFile::default()
        };
        match (&self.command, file.language()) {
            (Some(_), _) => file.check_fit()?,
            (None, _) if file.is_spirv_binary() => {}
            (None, Language::Glsl | Language::Hlsl | Language::Wgsl | Language::Spirv) => {
                file.front_end = self.front_end(&file)?.filter(|front_end| front_end.gives_module);
                ensure!(file.front_end.is_some(), "nothing that is installed compiles it to SPIR-V");
            }
            (None, Language::Plain) if is_raw_artifact => {
                bail!("a fuzzer's artifact needs `--kind`, or its fuzz target after `--`")
            }
            (None, Language::Plain) => bail!("it is not a shader"),
            (None, _) => bail!("no stage reads it: give a command after `--`"),
        }
        Ok(Specimen::File(file))
    }

    /// The program that a fuzz target of ours made of these bytes.
    fn regenerate(&self, family: &dyn Family, bytes: &[u8]) -> anyhow::Result<Arc<dyn Case>> {
        let routes: Vec<_> = self.routes.iter().filter(|route| family.suits(&route.pipeline)).collect();
        ensure!(!routes.is_empty(), "no selected pipeline takes programs of kind `{}`", family.name());
        let (_, case) = harness::decode(bytes, routes.len(), |level, bytes| {
            family.generate(bytes, Withheld { lacking: &family.lacking(&routes[level].pipeline), avoided: &[] })
        });
        Ok(case)
    }

    fn front_end(&self, file: &InputFile) -> anyhow::Result<Option<Arc<FrontEnd>>> {
        let job = |command| Job { command, is_confined: false, ..file.job() };
        Ok(FrontEnd::find(self.session, &as_input(file), job)?.map(Arc::new))
    }

    /// The file as it must be for reduction: kept valid if it is valid, and confined if it may be a script.
    pub fn for_reduction(&self, file: &InputFile) -> anyhow::Result<InputFile> {
        let front_end = if file.front_end.is_some() { file.front_end.clone() } else { self.front_end(file)? };
        let is_script =
            file.command.as_ref().is_some_and(|command| !command.options.unconfined) && file.may_be_script();
        Ok(InputFile { front_end, is_confined: is_script && self.session.confines(&as_input(file))?, ..file.clone() })
    }
}

fn as_input(file: &InputFile) -> Input {
    let (name, folder) = (PathBuf::from(&file.name), file.folder.clone().unwrap_or_default());
    Input { path: name.clone(), folder, name, bytes: file.bytes.clone() }
}
