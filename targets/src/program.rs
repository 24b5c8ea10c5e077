//! A compiler that is a program, and the shared library that may stand in for it.

use crate::catalog::config::Env;
use crate::catalog::tools::{self, Tools};
use crate::identity::hash_files;
use crate::runner::Profile;
use crate::worker::protocol::{Answer, Request, Service};
use crate::{Limits, Missing, Outcome, Runner, llvm};
use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

type LibraryService = fn(PathBuf) -> Service;

#[derive(Debug)]
pub(crate) struct Program {
    /// The command as configured, with its placeholders.
    command: Vec<String>,
    pub path: Result<PathBuf, Missing>,
    /// The worker that spawns it, unless it is parked.
    pub profile: Profile,
    /// The back end that a program of LLVM must have.
    pub llvm_target: Option<String>,
    /// The words that follow the command, to supply what this build of LLVM lacks.
    supplements: OnceLock<Result<Vec<String>, Missing>>,
    /// Whether it may be parked.
    parks: bool,
    /// The file name of the library that may stand in for it, and the service that loads that.
    stand_in: Option<(&'static str, LibraryService)>,
    library: OnceLock<Result<Library, Missing>>,
    version: OnceLock<Option<String>>,
    hash: OnceLock<Option<String>>,
    help: OnceLock<Option<String>>,
}

#[derive(Debug)]
pub(crate) struct Library {
    pub profile: Profile,
    file: PathBuf,
    version: String,
}

impl Program {
    /// `command` has at least one word. `fix` says what to do if a program of the user's own is missing.
    pub fn new(mut command: Vec<String>, env: Env, tools: &Tools, fix: &str) -> Self {
        let path = tools.find(&command[0], fix);
        if path.as_ref().is_ok_and(|path| path.ends_with(tools::upstream_name(&command[0]))) {
            command[0] = tools::upstream_name(&command[0]).into();
        }
        Self {
            path,
            command,
            profile: Profile { service: Service::Commands, env },
            llvm_target: None,
            supplements: OnceLock::new(),
            parks: false,
            stand_in: None,
            library: OnceLock::new(),
            version: OnceLock::new(),
            hash: OnceLock::new(),
            help: OnceLock::new(),
        }
    }

    pub fn with_llvm_target(self, llvm_target: Option<String>) -> Self {
        Self { llvm_target, ..self }
    }

    /// Makes it unusable for want of something besides the program.
    pub fn lacking(self, missing: Missing) -> Self {
        Self { path: self.path.and(Err(missing)), ..self }
    }

    pub fn usable(&self) -> Result<(), &Missing> {
        if self.is_only_a_library() { self.library().map(drop) } else { self.supplements().map(drop) }
    }

    fn is_only_a_library(&self) -> bool {
        self.path.as_deref().is_ok_and(tools::is_library)
    }

    fn supplements(&self) -> Result<&[String], &Missing> {
        let path = self.path.as_ref()?;
        let Some(target) = &self.llvm_target else { return Ok(&[]) };
        self.supplements.get_or_init(|| llvm::supplements(self, path, target)).as_deref()
    }

    /// Prefers the library that is installed with the program, which saves a process for each call.
    pub fn or_library(self, file_name: &'static str, service: LibraryService) -> Self {
        Self { stand_in: Some((file_name, service)), ..self }
    }

    /// Always runs a library, and keeps the command only for reports.
    pub fn only_library(self, path: Result<PathBuf, Missing>, service: fn(PathBuf) -> Service) -> Self {
        Self { path, ..self.or_library("", service) }
    }

    pub fn parking(self) -> Self {
        Self { parks: true, ..self }
    }

    /// The worker that runs it with these flags.
    pub fn spawner(&self, flags: &[String]) -> Cow<'_, Profile> {
        let Some(path) = self.path.as_ref().ok().filter(|_| self.parks) else { return Cow::Borrowed(&self.profile) };
        let words = [path.to_string_lossy().into()].into_iter().chain(self.arguments(flags).map(String::from));
        Cow::Owned(Profile { service: Service::Parking(words.collect()), env: self.profile.env.clone() })
    }

    /// The library, if there is one and it loads. One built with a sanitizer does not.
    pub fn library(&self) -> Result<&Library, &Missing> {
        let load = || {
            let missing = |what: &str| Missing { what: what.into(), how_to_get: "give [tools] the program".into() };
            let (file, service) = self.find_library().ok_or_else(|| missing("no library can stand in for it"))?;
            let profile = Profile { service: service(file.clone()), env: self.profile.env.clone() };
            match Runner::default().greet(&profile).map(Answer::into_bytes) {
                Outcome::Done(version) => {
                    Ok(Library { profile, file, version: String::from_utf8_lossy(&version).into() })
                }
                failure => Err(missing(failure.text().trim_end())),
            }
        };
        self.library.get_or_init(load).as_ref()
    }

    fn find_library(&self) -> Option<(PathBuf, LibraryService)> {
        let ((name, service), path) = (self.stand_in?, self.path.as_ref().ok()?);
        if self.is_only_a_library() {
            return Some((path.clone(), service));
        }
        let program = path.canonicalize().ok()?;
        let prefix = program.parent()?.parent()?;
        let file =
            ["lib", "lib64"].into_iter().map(|folder| prefix.join(folder).join(name)).find(|file| file.is_file());
        Some((file?, service))
    }

    /// The file name of the program, as it is configured.
    pub fn name(&self) -> &str {
        self.command[0].rsplit('/').next().unwrap_or_default()
    }

    /// The words after the program, with `{flags}` filled in.
    pub fn arguments<'a>(&'a self, flags: &'a [String]) -> impl Iterator<Item = &'a str> {
        let fill = move |word: &'a String| if word == "{flags}" { flags } else { std::slice::from_ref(word) };
        self.command[1..].iter().flat_map(fill).chain(self.supplements().unwrap_or_default()).map(String::as_str)
    }

    pub fn version(&self) -> Option<&str> {
        let ask = || {
            if self.is_only_a_library() {
                return Some(self.library().ok()?.version.clone());
            }
            // A version is printed by the interpreter of a script too, but it is not the compiler's.
            let answer = (tools::states_its_version(self.name()) && files(&self.command[1..]).next().is_none())
                .then(|| self.ask("--version"))??;
            let line = answer.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()) && !is_preamble(line))?;
            Some(line.trim().to_owned())
        };
        self.version.get_or_init(ask).as_deref()
    }

    pub fn help(&self) -> Option<&str> {
        self.help.get_or_init(|| self.ask("--help")).as_deref()
    }

    pub fn hash(&self) -> Option<&str> {
        let hash = || match self.library() {
            Ok(library) => hash_files([&library.file]),
            Err(_) => {
                let parts = files(&self.command[1..]).chain(files(self.supplements().ok()?));
                hash_files([self.path.as_deref().ok()?].into_iter().chain(parts))
            }
        };
        self.hash.get_or_init(hash).as_deref()
    }

    /// What the program prints when it is given one flag.
    pub fn ask(&self, flag: &str) -> Option<String> {
        let request = Request::Ask { program: self.path.as_ref().ok()?, flag };
        let answer = Runner::default().call(&self.profile, Limits::default(), &request).into_result::<()>().ok()?;
        Some(String::from_utf8_lossy(&answer.into_bytes()).into_owned())
    }
}

/// NVIDIA's programs give two dates before their version.
fn is_preamble(line: &str) -> bool {
    line.starts_with("Copyright") || line.starts_with("Built on")
}

/// The files among a command's words, such as a script or a plugin. They are part of the compiler.
fn files(words: &[String]) -> impl Iterator<Item = &Path> {
    words.iter().map(Path::new).filter(|path| path.is_absolute() && path.is_file())
}
