//! The `drjit` stage, as the runner sees it.

use crate::catalog::tools;
use crate::identity::hash_files;
use crate::program::Program;
use crate::runner::{Pool, Profile};
use crate::worker::protocol::{Answer, Request, Service};
use crate::{Limits, Missing, Outcome, Runner};
use diverge_array::drjit::Flags;
use std::path::PathBuf;
use std::sync::OnceLock;

/// Where `scripts/setup` installs Dr.Jit, inside the data folder.
const INSTALLED: &str = "drjit/current";

#[derive(Debug)]
pub(crate) struct Drjit {
    /// The command that runs a script.
    pub python: Program,
    profile: Option<Profile>,
    /// Each script runs in a fresh fork, so these need no restart, which costs as much as twenty scripts.
    forking: Pool,
    how_to_get: String,
    installation: OnceLock<Result<Installation, Missing>>,
    hash: OnceLock<Option<String>>,
}

#[derive(Debug)]
pub(crate) struct Installation {
    version: String,
    libraries: Vec<PathBuf>,
}

impl Drjit {
    /// With `is_moved`, the user has named the Python.
    pub fn new(python: Program, is_moved: bool, how_to_get: String) -> Self {
        // Whoever points at a build of their own must not get another in silence.
        let is_pointed = is_moved || python.profile.env.contains_key("PYTHONPATH");
        let fallback = tools::data_folder().filter(|_| !is_pointed).map(|data| data.join(INSTALLED));
        let service = python.path.clone().ok().map(|python| Service::Drjit { python, fallback });
        let profile = service.map(|service| Profile { service, env: python.profile.env.clone() });
        let forking = Pool::default();
        Self { python, profile, forking, how_to_get, installation: OnceLock::new(), hash: OnceLock::new() }
    }

    pub fn check_flags(flags: &[String]) -> Result<(), String> {
        Flags::parse(flags).map(drop)
    }

    pub fn run(&self, runner: &mut Runner, limits: Limits, flags: &[String], input: &[u8]) -> Outcome<Answer> {
        let request = Request::Compile { flags: flags.into(), input };
        match self.profile() {
            Ok(profile) if super::needs_gpu(flags) => runner.call(profile, limits, &request),
            Ok(profile) => runner.call_in(&self.forking, profile, limits, &request),
            Err(missing) => Outcome::interrupted(missing.to_string()),
        }
    }

    fn profile(&self) -> Result<&Profile, &Missing> {
        self.python.path.as_ref()?;
        Ok(self.profile.as_ref().expect("there is a profile wherever there is a Python"))
    }

    pub fn installation(&self) -> Result<&Installation, &Missing> {
        let profile = self.profile()?;
        let ask = || match Runner::default().greet(profile) {
            Outcome::Done(greeting) => {
                let greeting = String::from_utf8_lossy(&greeting.into_bytes()).into_owned();
                let mut lines = greeting.lines();
                let version = lines.next().unwrap_or_default().into();
                Ok(Installation { version, libraries: lines.map(PathBuf::from).collect() })
            }
            failure => Err(Missing { what: failure.text().into(), how_to_get: self.how_to_get.clone() }),
        };
        self.installation.get_or_init(ask).as_ref()
    }

    pub fn version(&self) -> Option<&str> {
        Some(&self.installation().ok()?.version)
    }

    pub fn hash(&self) -> Option<&str> {
        self.hash.get_or_init(|| hash_files(&self.installation().ok()?.libraries)).as_deref()
    }
}
