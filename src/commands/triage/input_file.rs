//! A user's file as a case, so that it is confirmed, minimized and replayed as a generated program is.

use super::command::UserCommand;
use super::llvm;
use super::module::Module;
use crate::commands::reduce::files::SPIRV_MAGIC;
use crate::commands::reduce::front_end::FrontEnd;
use crate::commands::reduce::launcher::Job;
use crate::commands::reduce::sandbox::ANY_ENVIRONMENT;
use crate::families::{Case, Family, Reproducer, StillFails, Withheld, kernel};
use crate::oracle::{Failure, Lab, Route, Verdict};
use arbitrary::Unstructured;
use diverge_reducer::{Language, Reducer};
use diverge_targets::{Outcome, Pipeline};
use diverge_triage::finding::Condition;
use diverge_triage::{Attachment, Kind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

/// The format in which [`Case::emit`] gives the file's own bytes.
pub const OWN_BYTES: &str = "file";
/// What a pipeline's commands call their input.
pub const MODULE_FILE: &str = "repro.spv";
const ASSEMBLY_FILE: &str = "repro.spvasm";

/// A candidate gets this many times what the original takes, and at least the time below, unless it is to hang.
const TIME_FACTOR: u32 = 10;
const LEAST_TIME: Duration = Duration::from_secs(1);
const REDUCER_STACK_BYTES: usize = 64 << 20;

#[derive(Clone, Default)]
pub struct InputFile {
    /// A name that can be stored in a finding.
    pub name: String,
    pub bytes: Vec<u8>,
    /// Where its headers and modules are. A stored file has no such place.
    pub folder: Option<PathBuf>,
    /// Where each header is, and where the file expects it.
    pub headers: Vec<(PathBuf, PathBuf)>,
    /// What reads the file. With none, it becomes SPIR-V and takes the route.
    pub command: Option<Arc<UserCommand>>,
    pub front_end: Option<Arc<FrontEnd>>,
    pub is_confined: bool,
    pub progress: Progress,
}

/// What has been worked out about one file's bytes.
#[derive(Clone, Default)]
pub struct Progress {
    module: Arc<OnceLock<Option<Module>>>,
    /// Set while the file is a candidate of a reduction.
    goal: Option<Arc<Goal>>,
}

struct Goal {
    failure: Failure,
    time: Duration,
}

impl InputFile {
    pub fn with_bytes(&self, bytes: Vec<u8>) -> InputFile {
        let mut headers = self.headers.clone();
        // A header that is no longer included will not be in the finding, so it must not be in the test.
        if let Some(folder) = self.folder.as_ref().filter(|_| !headers.is_empty()) {
            let included = diverge_reducer::included_files(&bytes, folder);
            headers.retain(|(_, name)| included.iter().any(|header| name.ends_with(header)));
        }
        InputFile { bytes, headers, progress: Progress::default(), ..self.clone() }
    }

    pub fn for_command(&self, command: &Arc<UserCommand>) -> InputFile {
        InputFile { command: Some(command.clone()), ..self.clone() }
    }

    pub fn is_spirv_binary(&self) -> bool {
        self.bytes.starts_with(&SPIRV_MAGIC)
    }

    pub fn language(&self) -> Language {
        if self.is_spirv_binary() { Language::Spirv } else { Language::of_file(Path::new(&self.name)) }
    }

    /// Whether its command might execute it, and not only compile it.
    pub fn may_be_script(&self) -> bool {
        let is_host_code =
            matches!(self.language(), Language::Python | Language::Cpp | Language::Rust | Language::Plain);
        self.command
            .as_ref()
            .is_some_and(|command| command.interprets_file() || (is_host_code && !llvm::is_llvm(command)))
    }

    /// The error says why its command cannot take it.
    pub fn check_fit(&self) -> anyhow::Result<()> {
        let needs_python = self.command.as_ref().is_some_and(|command| command.runs_file_with_python());
        anyhow::ensure!(!needs_python || self.language() == Language::Python, "it is not a .py file");
        Ok(())
    }

    /// How the launcher lays the file out.
    pub fn job(&self) -> Job {
        Job {
            command: Vec::new(),
            names: vec![self.name.clone().into()],
            companions: self.headers.clone(),
            environment: None,
            module_path: self.folder.clone().filter(|_| self.language() == Language::Python),
            is_confined: self.is_confined,
        }
    }

    pub fn run(&self, command: &UserCommand, route: &Route, lab: &mut Lab) -> io::Result<Outcome<Vec<u8>>> {
        match self.job() {
            Job { companions, module_path: None, is_confined: false, .. } if companions.is_empty() => {
                command.run(route, &self.name, &self.bytes, &mut lab.runner)
            }
            job => command.launch(route, job, &self.bytes, &mut lab.runner),
        }
    }

    fn module(&self, lab: &mut Lab) -> io::Result<Option<&Module>> {
        if let Some(module) = self.progress.module.get() {
            return Ok(module.as_ref());
        }
        let bytes = match &self.front_end {
            Some(front_end) => front_end.compile(lab, &self.bytes)?,
            None => Some(self.bytes.clone()),
        };
        let module = bytes.filter(|bytes| bytes.starts_with(&SPIRV_MAGIC)).map(|bytes| Module::new(bytes, lab));
        let module = module.transpose().map_err(io::Error::other)?;
        Ok(self.progress.module.get_or_init(|| module).as_ref())
    }

    fn known_module(&self) -> Option<&Module> {
        self.progress.module.get()?.as_ref()
    }

    fn verdict(&self, route: &Route, lab: &mut Lab) -> io::Result<Verdict> {
        // Judging costs far more than compiling, and a candidate for a stage's crash has no use for it.
        let compares_results = self.progress.goal.as_ref().is_none_or(|goal| {
            goal.failure.kind == Kind::WrongResult || goal.failure.position >= route.pipeline.steps.len()
        });
        let Some(command) = &self.command else {
            let invalid = || Verdict::Skipped("it is not valid".into());
            return Ok(self.module(lab)?.map_or_else(invalid, |module| module.test(route, lab, compares_results)));
        };
        if compares_results
            && command.has_output()
            && self.is_spirv_binary()
            && let Some(kernel) = self.module(lab)?.and_then(Module::kernel)
        {
            return Ok(kernel.shader.test(route, lab));
        }
        let verdict = self.command_verdict(command, route, lab)?;
        // Most candidates lose the failure, so validity is asked last.
        if let (Verdict::Failed(failure), Some(goal), Some(front_end)) =
            (&verdict, &self.progress.goal, &self.front_end)
            && failure.matches(&goal.failure)
            && front_end.compile(lab, &self.bytes)?.is_none()
        {
            return Ok(Verdict::Skipped("it is not valid".into()));
        }
        Ok(verdict)
    }
}

impl Case for InputFile {
    fn family(&self) -> &'static dyn Family {
        &Files
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    fn emit(&self, format: &str) -> Option<Vec<u8>> {
        match format {
            OWN_BYTES => Some(self.bytes.clone()),
            "spirv" if self.command.is_none() => self.known_module().map(|module| module.bytes.clone()),
            _ => None,
        }
    }

    fn test(&self, route: &Route, lab: &mut Lab) -> Verdict {
        let goal = self.progress.goal.as_deref();
        let limit = route.pipeline.steps.first().map(|step| step.stage.limits.time);
        let scale = goal.filter(|goal| goal.failure.kind != Kind::Hang).zip(limit);
        if let Some((goal, limit)) = scale {
            lab.runner.set_time_scale(goal.time.div_duration_f64(limit).min(1.0));
        }
        let verdict = self.verdict(route, lab).unwrap_or_else(|error| Verdict::Interrupted(error.to_string()));
        if scale.is_some() {
            lab.runner.set_time_scale(1.0);
        }
        match (verdict, goal) {
            (Verdict::Failed(found), Some(Goal { failure, .. }))
                if found.kind == Kind::Hang && found.pass.is_some() && found.pass != failure.pass =>
            {
                Verdict::Skipped("it hangs in another pass".into())
            }
            (verdict, _) => verdict,
        }
    }

    fn shrink(&self, failure: &Failure, still_fails: StillFails) -> Arc<dyn Case> {
        let started = Instant::now();
        if still_fails(self) != Some(true) {
            return Arc::new(self.clone());
        }
        let goal = Arc::new(Goal { failure: failure.clone(), time: (started.elapsed() * TIME_FACTOR).max(LEAST_TIME) });
        let (mut best, mut latest) = (None, self.clone());
        // The reducer wants a test that any thread may call, and ours belongs to this one.
        let (ask, questions) = mpsc::channel::<(Vec<u8>, mpsc::Sender<bool>)>();
        let search = || {
            let mut reducer = Reducer::for_language(self.language());
            if let Some(folder) = &self.folder {
                reducer = reducer.includes_from(folder);
            }
            let reduction = reducer.try_run(&self.bytes, move |candidate| {
                let (reply, answer) = mpsc::channel();
                _ = ask.send((candidate.to_vec(), reply));
                answer.recv().map_err(io::Error::other)
            });
            best = reduction.ok().map(|reduction| reduction.bytes);
        };
        thread::scope(|scope| {
            let searcher = thread::Builder::new().stack_size(REDUCER_STACK_BYTES).spawn_scoped(scope, search);
            for (bytes, reply) in questions {
                let mut candidate = self.with_bytes(bytes);
                candidate.progress.goal = Some(goal.clone());
                let Some(fails) = still_fails(&candidate) else { break };
                _ = reply.send(fails);
                if fails && candidate.bytes.len() <= latest.bytes.len() {
                    latest = candidate;
                }
            }
            // One file that the reducer cannot handle must not end a run over thousands.
            _ = searcher.map(|searcher| searcher.join());
        });
        latest.progress.goal = None;
        Arc::new(best.filter(|best| *best != latest.bytes).map_or(latest, |best| self.with_bytes(best)))
    }

    fn features(&self) -> Vec<String> {
        Vec::new()
    }

    fn without(&self, _: &str) -> Option<Arc<dyn Case>> {
        None
    }

    fn cross_check(&self, route: &Route, failure: &Failure, lab: &mut Lab) -> Result<Vec<Condition>, String> {
        // Under a command nothing has read the module yet, and the report shows its assembly.
        let module = if self.is_spirv_binary() { self.module(lab).ok().flatten() } else { self.known_module() };
        let kernel = module.filter(|_| failure.kind == Kind::WrongResult).and_then(Module::kernel);
        kernel.map_or(Ok(Vec::new()), |kernel| kernel.cross_check(route, failure, lab))
    }

    fn reproducer(&self, route: &Route, failure: &Failure, lab: &Lab) -> Reproducer {
        let own = Attachment::new(&self.name, self.bytes.clone());
        let module = self.known_module();
        let kernel = module.filter(|_| failure.kind == Kind::WrongResult).and_then(Module::kernel);
        // This assembly says what the inputs were.
        let with_inputs = kernel.map(|kernel| kernel.reproducer(route, failure, lab).source);
        let assembly = with_inputs.or_else(|| Some(Attachment::new(ASSEMBLY_FILE, module?.assembly()?)));
        let (source, mut extra) = match assembly {
            Some(assembly) if self.is_spirv_binary() => (assembly, Vec::new()),
            Some(assembly) if kernel.is_some() => (own.clone(), vec![assembly]),
            _ => (own.clone(), Vec::new()),
        };
        let commands = match (&self.command, module) {
            (Some(command), _) => {
                extra.extend(Some(own).filter(|own| *own != source));
                let validation = [&["spirv-val"], &ANY_ENVIRONMENT[..], &["output.spv"]].concat();
                let validation = (failure.kind == Kind::InvalidOutput && command.has_output()).then_some(validation);
                let validation = validation.map(|words| words.into_iter().map(Into::into).collect());
                [command.line(route, &self.name, "output.spv")].into_iter().chain(validation).collect()
            }
            (None, Some(module)) => {
                extra.push(Attachment::new(MODULE_FILE, module.bytes.clone()));
                route.spirv_commands(&module.bytes, failure, lab).unwrap_or_default()
            }
            (None, None) => Vec::new(),
        };
        Reproducer { source, extra, commands, ..Reproducer::default() }
    }
}

/// Files are not generated, so `fuzz` does not list this family.
struct Files;

impl Family for Files {
    fn name(&self) -> &'static str {
        "file"
    }

    fn suits(&self, pipeline: &Pipeline) -> bool {
        pipeline.input() == diverge_targets::Format::Spirv && kernel::SHADERS.suits(pipeline)
    }

    fn plumbing(&self) -> &'static [&'static [&'static str]] {
        kernel::SHADERS.plumbing()
    }

    fn has_feature(&self, _: &str) -> bool {
        false
    }

    fn lacking(&self, _: &Pipeline) -> Vec<String> {
        Vec::new()
    }

    fn generate(&self, bytes: &mut Unstructured, _: Withheld) -> Arc<dyn Case> {
        let bytes = bytes.bytes(bytes.len()).unwrap_or_default().to_vec();
        Arc::new(InputFile { name: MODULE_FILE.into(), bytes, ..InputFile::default() })
    }

    fn parse(&self, _: &str) -> Option<anyhow::Result<Arc<dyn Case>>> {
        None
    }
}
