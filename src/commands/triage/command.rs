//! The command after `--`, as a stage.

use crate::commands::reduce::command_line::with_absolute_path;
use crate::commands::reduce::launcher::Job;
use crate::commands::reduce::sandbox::{ANY_ENVIRONMENT, OUTPUT, Sandbox};
use crate::oracle::Route;
use crate::suspect::without_version;
use anyhow::{Context, ensure};
use diverge_targets::{Catalog, Outcome, Runner, Stage};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

pub const INPUT: &str = "@@";
pub const OUTPUT_FLAGS: [&str; 4] = ["-o", "--output", "-Fo", "-Fc"];
const INTERPRETERS: [&str; 6] = ["python", "sh", "bash", "node", "perl", "ruby"];

#[derive(clap::Args, Clone)]
pub struct Options {
    /// A compiler to run in place of a stage. `@@` stands for the file, and `{output}` for a SPIR-V module that it writes
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
    /// The limit on the command's CPU time for one file, and on its time asleep
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = crate::commands::reduce::parse_timeout)]
    pub timeout: Duration,
    /// The limit on the command's resident memory
    #[arg(long, default_value = "2GiB", value_name = "SIZE")]
    pub memory: String,
    /// Let a reduced or stored script write outside its own folder
    #[arg(long)]
    pub unconfined: bool,
}

pub struct UserCommand {
    /// The options, with paths that hold in any folder.
    pub options: Options,
    pub program: PathBuf,
    /// Takes SPIR-V under a name of its own, as any stage does.
    pub route: Route,
    /// Runs any words, so that a file can keep its name.
    verbatim: Arc<Stage>,
}

impl Options {
    /// `None` when no command was given.
    pub fn parse(&self) -> anyhow::Result<Option<Arc<UserCommand>>> {
        let words: Vec<String> = self.command.iter().map(|word| word.replace("{input}", INPUT)).collect();
        if words.is_empty() {
            return Ok(None);
        }
        ensure!(
            words[1..].iter().any(|word| word.contains(INPUT)),
            "the command has no @@, so it would never see a file"
        );
        let relocate = |(index, word): (usize, &String)| {
            let previous = index.checked_sub(1).map(|previous| words[previous].as_str());
            with_absolute_path(word, previous).and_then(|word| word.into_string().ok()).unwrap_or_else(|| word.clone())
        };
        UserCommand::new(Options { command: words.iter().enumerate().map(relocate).collect(), ..self.clone() })
            .map(Some)
    }
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn path_folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// Finds a program as a shell would.
fn locate(program: &str) -> anyhow::Result<PathBuf> {
    let path = match program.contains('/') {
        true => Some(PathBuf::from(program)).filter(|path| is_executable(path)).context("is not an executable file"),
        false => path_folders()
            .iter()
            .map(|folder| folder.join(program))
            .find(|path| is_executable(path))
            .context("is not on PATH"),
    };
    Ok(std::path::absolute(path.map_err(|problem| anyhow::anyhow!("{program:?} {problem}"))?)?)
}

pub fn file_name(path: impl AsRef<Path>) -> String {
    path.as_ref().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl UserCommand {
    fn new(options: Options) -> anyhow::Result<Arc<Self>> {
        let program = locate(&options.command[0])?;
        let folder = tempfile::tempdir().context("cannot write to the temporary folder")?;
        let config = folder.path().join("command.toml");
        fs::write(&config, declarations(&program, &options)).context("cannot write to the temporary folder")?;
        let catalog = Catalog::load(Some(&config)).ok().with_context(|| {
            format!("`--memory {}`: expected a size of 16MiB or more, such as 4GiB", options.memory)
        })?;
        let verbatim = catalog.stage("verbatim").context("the command is not usable")?.clone();
        let mut pipeline = catalog.select(&["command".into()])?.pop().context("the command is not usable")?;
        drop(catalog);
        if let Some(stage) = Arc::get_mut(&mut pipeline.steps[0].stage) {
            stage.name = stage_name(&options.command);
        }
        Ok(Arc::new(Self { route: Route::new(&pipeline, 0), options, program, verbatim }))
    }

    pub fn words(&self) -> &[String] {
        &self.options.command
    }

    /// Another command under the same limits.
    pub fn with_words(&self, command: Vec<String>) -> anyhow::Result<Arc<Self>> {
        Self::new(Options { command, ..self.options.clone() })
    }

    pub fn with_program(&self, program: &Path) -> anyhow::Result<Arc<Self>> {
        self.with_words([&[program.to_string_lossy().into_owned()], &self.words()[1..]].concat())
    }

    /// The program's name without its version: `llc` for `/usr/bin/llc-22`.
    pub fn tool(&self) -> String {
        without_version(&file_name(&self.program)).to_owned()
    }

    pub fn has_output(&self) -> bool {
        self.route.pipeline.steps[0].stage.output.is_some()
    }

    /// Whether the file is itself the program that an interpreter runs.
    pub fn interprets_file(&self) -> bool {
        let first_operand = self.words()[1..].iter().find(|word| !word.starts_with('-'));
        is_interpreter(&self.tool()) && first_operand.is_some_and(|word| word == INPUT)
    }

    pub fn runs_file_with_python(&self) -> bool {
        self.interprets_file() && self.tool().starts_with("python")
    }

    /// The command line for one file, with the passes that `route` has left.
    pub fn line(&self, route: &Route, input: &str, output: &str) -> Vec<String> {
        let line = route.pipeline.steps[0].stage.command_line(&route.flags[0], input, output).unwrap_or_default();
        self.words().iter().take(1).cloned().chain(line.into_iter().skip(1)).collect()
    }

    fn absolute_line(&self, route: &Route, input: &str, output: &str) -> Vec<String> {
        let mut line = self.line(route, input, output);
        line[0] = self.program.to_string_lossy().into_owned();
        line
    }

    /// Runs on a copy of a file that needs no others. A success holds what was written to `{output}`.
    pub fn run(&self, route: &Route, name: &str, bytes: &[u8], runner: &mut Runner) -> io::Result<Outcome<Vec<u8>>> {
        let folder = tempfile::Builder::new().prefix("diverge-input-").tempdir()?;
        let path = std::path::absolute(folder.path().join(name))?;
        fs::write(&path, bytes)?;
        let path = path.to_string_lossy();
        let outcome = runner.compile(&self.verbatim, &self.absolute_line(route, &path, OUTPUT.0), &[]);
        Ok(map_log(outcome, |log| log.replace(&*path, name)))
    }

    /// Runs through the reducer's launcher, which lays out other files and confines writes, for one process more.
    pub fn launch(&self, route: &Route, job: Job, bytes: &[u8], runner: &mut Runner) -> io::Result<Outcome<Vec<u8>>> {
        let line = self.absolute_line(route, &job.names[0].to_string_lossy(), OUTPUT.1);
        let job = Job { command: line.into_iter().map(Into::into).collect(), ..job };
        Sandbox::new(&job, self.options.timeout, &self.options.memory).map_err(io::Error::other)?.run(runner, bytes)
    }
}

pub fn map_log<T>(outcome: Outcome<T>, change: impl FnOnce(&str) -> String) -> Outcome<T> {
    match outcome {
        Outcome::Rejected { log, status } => Outcome::Rejected { log: change(&log), status },
        Outcome::Crashed { log } => Outcome::Crashed { log: change(&log) },
        Outcome::Hung { log } => Outcome::Hung { log: change(&log) },
        outcome => outcome,
    }
}

fn is_interpreter(program: &str) -> bool {
    INTERPRETERS.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// A compiler that is a script is named after the script.
fn stage_name(words: &[String]) -> String {
    let program = file_name(&words[0]);
    words.get(1).filter(|script| is_interpreter(&program) && Path::new(script).is_file()).map_or(program, file_name)
}

/// The two stages, in TOML, whose strings and arrays JSON can spell.
fn declarations(program: &Path, options: &Options) -> String {
    let words = options.command[1..].iter().map(|word| word.replace(INPUT, "{input}"));
    // The passes of spirv-opt become the level's words, which bisection cuts down.
    let is_pass = |word: &String| {
        let is_setting =
            ["--target-env", "--skip-", "--relax-", "--preserve-", "--scalar-block", "--validate-", "--before-"];
        let is_flag = (word.starts_with("--") || word.starts_with("-O")) && !word.contains('{');
        file_name(program) == "spirv-opt" && is_flag && !is_setting.iter().any(|start| word.starts_with(start))
    };
    let (passes, others): (Vec<_>, Vec<_>) = words.partition(is_pass);
    let output = if others.iter().any(|word| word.contains(OUTPUT.0)) { "output = 'spirv'" } else { "" };
    let command = [vec![program.to_string_lossy().into_owned(), "{flags}".into()], others].concat();
    let limits = format!("timeout = '{}ms'\nmemory = {}", options.timeout.as_millis(), json!(options.memory));
    format!(
        r#"[stage.command]
        input = 'spirv'
        {output}
        unstructured = true
        command = {}
        levels = {{ default = {} }}
        validate = {ANY_ENVIRONMENT:?}
        {limits}
        [stage.verbatim]
        input = 'spirv'
        output = 'spirv'
        command = ['/bin/sh', '-c', 'shift 2; exec "$@"', 'sh', '{{input}}', '{{output}}', '{{flags}}']
        {limits}"#,
        json!(command),
        json!(passes)
    )
}
