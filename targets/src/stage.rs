//! One compiler under test.

use crate::array::Drjit;
use crate::catalog::config::Env;
use crate::device::Driver;
use crate::linked::{self, Linked};
use crate::program::Program;
use crate::runner::Profile;
use crate::worker::protocol::Service;
use crate::{DeviceInfo, Format, Identity, Limits, Missing, Outcome, identity, os, passes};
use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, OnceLock};

/// A compiler that is a Rust function. Its error is a refusal.
pub type CompileFunction = fn(&[u8]) -> Result<Vec<u8>, String>;

/// A compiler under test.
#[derive(Debug)]
pub struct Stage {
    /// Its name in `--target`.
    pub name: String,
    /// What it reads.
    pub input: Format,
    /// What it writes. With `None`, only its crashes and hangs are looked for.
    pub output: Option<Format>,
    /// Whether it also reads SPIR-V whose control flow is not structured.
    pub unstructured: bool,
    /// Whether what it makes of such SPIR-V is structured.
    pub structurizes: bool,
    /// Whether it defines its input language. If it fails on what an earlier stage wrote, and nothing else can judge
    /// that, the earlier stage is to blame.
    pub is_reference: bool,
    /// Its levels. A stage that declares none has one, called `default`.
    pub levels: Vec<Level>,
    /// The limits on one call.
    pub limits: Limits,
    /// The flags for [`Runner::validate`](crate::Runner::validate) on its output.
    pub validate: Vec<String>,
    /// The names of the generator features that it does not support.
    pub lacks: Vec<String>,
    /// Whether it runs only when `--target` names it.
    pub named_only: bool,
    /// Whether the configuration file mentions it.
    pub configured: bool,
    /// The key of `[tools]` that moves it, if the file mentions it in no other way.
    pub(crate) moved_by: Option<&'static str>,
    pub(crate) pass_pool: Vec<String>,
    /// Lower-case texts that mark a refusal as a stated limitation.
    pub(crate) unsupported: Vec<String>,
    pub(crate) compiler: Compiler,
    pub(crate) function: OnceLock<CompileFunction>,
    /// That of the GPU which is to run its cubins, once one has been selected.
    pub(crate) architecture: OnceLock<String>,
    /// Set once a level that runs on a GPU has hung.
    pub(crate) retired: AtomicBool,
}

/// A named set of flags. [`Step::flags`](crate::Step::flags) gives the words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Level {
    /// Its name in `--target STAGE:LEVEL`.
    pub name: String,
    /// Whether it runs only when `--target` names it.
    pub named_only: bool,
    pub(crate) flags: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum Compiler {
    Linked {
        linked: Linked,
        profile: Profile,
        /// The command that does the same, for reports. It need not be installed.
        equivalent: Option<Program>,
    },
    Program(Program),
    Drjit(Drjit),
    /// A Vulkan driver that only creates pipelines. The words of a level are variables to add to `env`.
    Driver {
        driver: Driver,
        env: Env,
    },
}

impl Compiler {
    pub fn linked(linked: Linked, env: Env, equivalent: Option<Program>) -> Self {
        Self::Linked { linked, profile: Profile { service: Service::Linked(linked), env }, equivalent }
    }
}

pub(crate) fn driver_env(env: &Env, flags: &[String]) -> Env {
    env.clone().into_iter().chain(Driver::variables(flags).unwrap_or_default()).collect()
}

impl Stage {
    fn driver_info<'a>(&self, driver: &'a Driver, env: &Env) -> Result<&'a DeviceInfo, &'a Missing> {
        driver.info(|| driver_env(env, &self.levels[0].flags))
    }

    /// Whether it can run here, and if not, how to get it. LLVM, Dr.Jit and drivers are started to find out, once.
    pub fn usable(&self) -> Result<(), &Missing> {
        match &self.compiler {
            Compiler::Linked { linked, .. } => linked.usable(),
            Compiler::Program(program) => program.usable(),
            Compiler::Driver { driver, env } => self.driver_info(driver, env).map(drop),
            Compiler::Drjit(drjit) => drjit.installation().map(drop),
        }
    }

    /// The version that it states. A program of the user's own is never asked.
    pub fn version(&self) -> Option<&str> {
        match &self.compiler {
            Compiler::Linked { linked, .. } => Some(linked.version()),
            Compiler::Program(program) => program.version(),
            Compiler::Driver { driver, env } => Some(&self.driver_info(driver, env).ok()?.version),
            Compiler::Drjit(drjit) => drjit.version(),
        }
    }

    /// Its version and hash. The first call reads the compiler's files.
    pub fn identity(&self) -> Identity {
        static OWN_HASH: LazyLock<Option<String>> = LazyLock::new(|| identity::hash_files([os::OWN_EXECUTABLE]));
        let hash = match &self.compiler {
            Compiler::Linked { .. } => OWN_HASH.as_deref(),
            Compiler::Program(program) => program.hash(),
            Compiler::Driver { driver, env } => self.driver_info(driver, env).ok().and_then(|info| driver.hash(info)),
            Compiler::Drjit(drjit) => drjit.hash(),
        };
        Identity { version: self.version().map(Into::into), hash: hash.map(Into::into) }
    }

    /// Spells `flags` out as single passes, any sublist of which can be given to
    /// [`Runner::compile`](crate::Runner::compile). `None` for a stage whose flags are not passes.
    pub fn passes(&self, flags: &[String]) -> Option<Vec<String>> {
        match &self.compiler {
            Compiler::Program(program) if program.name() == "spirv-opt" => {
                let help = program.help()?;
                let expand = |flag: &String| passes::expand_preset(help, flag).unwrap_or_else(|| vec![flag.clone()]);
                Some(flags.iter().flat_map(expand).collect())
            }
            Compiler::Drjit(_) => Some(flags.to_vec()),
            _ => (!self.pass_pool.is_empty()).then(|| flags.to_vec()),
        }
    }

    /// The words of a command that repeats a call with the compiler alone, such as
    /// `spirv-opt -O in.spv -o out.spv`. They are not quoted, and a path from the configuration file is absolute.
    /// `None` where the compiler has no command line, or none for these flags.
    pub fn command_line(&self, flags: &[String], input: &str, output: &str) -> Option<Vec<String>> {
        let program = match &self.compiler {
            Compiler::Linked { linked, equivalent, .. } => {
                equivalent.as_ref().filter(|_| linked.has_command_line(flags))?
            }
            Compiler::Program(program) => program,
            Compiler::Driver { .. } => return None,
            Compiler::Drjit(drjit) => &drjit.python,
        };
        let arguments = program.arguments(flags).map(|word| crate::worker::protocol::fill_paths(word, input, output));
        Some([program.name().to_owned()].into_iter().chain(arguments).collect())
    }

    /// Names for the code that it has in common with other stages: a program's front end, core or back end, or a back
    /// end of LLVM. A stage of the user's own may be any build, so it has none.
    pub fn components(&self) -> Vec<String> {
        let (Compiler::Program(program) | Compiler::Linked { equivalent: Some(program), .. }) = &self.compiler else {
            return Vec::new();
        };
        let writer = self.output.map(|output| format!("{} writes {output}", program.name()));
        let reader = format!("{} reads {}", program.name(), self.input);
        let core = program.llvm_target.as_ref().map_or(program.name().into(), |target| format!("LLVM for {target}"));
        let all = [reader].into_iter().chain(writer).chain([core]);
        all.filter(|_| !self.configured || self.moved_by.is_some()).collect()
    }

    /// Makes [`Self::compile_in_process`] call this function, which does what the stage's command does.
    pub fn link(&self, function: CompileFunction) {
        self.function.get_or_init(|| function);
    }

    /// Whether [`Self::compile_in_process`] can run it.
    pub fn is_linked(&self) -> bool {
        self.function.get().is_some() || matches!(self.compiler, Compiler::Linked { .. })
    }

    /// Runs a linked-in compiler in this process, for coverage-guided fuzzers. `None` for any other stage.
    ///
    /// A panic is caught and becomes [`Outcome::Crashed`], even under libFuzzer's hook. Nothing limits time or memory.
    pub fn compile_in_process(&self, flags: &[String], input: &[u8]) -> Option<Outcome<Vec<u8>>> {
        if let Some(function) = self.function.get() {
            return Some(self.excuse(linked::call(|| function(input))));
        }
        let Compiler::Linked { linked, .. } = &self.compiler else { return None };
        Some(self.excuse(linked.compile(flags, input)))
    }

    /// Turns a refusal into "unsupported" when the compiler says that this is what it means.
    pub(crate) fn excuse<T>(&self, outcome: Outcome<T>) -> Outcome<T> {
        let (Outcome::Rejected { log, .. } | Outcome::Crashed { log }) = &outcome else { return outcome };
        // A back end of LLVM refuses by a fatal error.
        let is_refusal = |line: &str| {
            matches!(outcome, Outcome::Rejected { .. })
                || line.contains("llvm error: ")
                || line.contains("error in backend: ")
        };
        let excuses = |line: &&str| {
            let line = line.to_lowercase();
            is_refusal(&line) && self.unsupported.iter().any(|text| line.contains(text))
        };
        // A Rust program that panics exits like one that refuses, and `unimplemented!()` is a crash all the same.
        match log.lines().find(excuses).filter(|_| !log.contains(" panicked at ")) {
            Some(line) => Outcome::Unsupported { reason: line.trim().into() },
            None => outcome,
        }
    }
}
