//! What a command's ending says about the compiler, when the file may be what is at fault.

use super::command::{UserCommand, map_log};
use super::input_file::InputFile;
use crate::commands::reduce::files::SPIRV_MAGIC;
use crate::commands::reduce::sandbox::ANY_ENVIRONMENT;
use crate::oracle::{Culprit, Failure, Lab, Route, Verdict};
use diverge_reducer::Language;
use diverge_targets::Outcome;
use diverge_triage::{Kind, Signature};
use std::io;
use std::path::Path;

/// What LLVM's tools say when their verifier's complaint is about the input.
const INVALID_INPUT: [&str; 3] = ["input module", "does not verify", "error: invalid LLVM IR input"];
/// A script that ends like this never reached the compiler.
const SCRIPT_ERRORS: [&str; 5] = ["SyntaxError", "IndentationError", "TabError", "ModuleNotFoundError", "ImportError"];

impl InputFile {
    pub fn command_verdict(&self, command: &UserCommand, route: &Route, lab: &mut Lab) -> io::Result<Verdict> {
        let culprit = Culprit { name: &route.pipeline.steps[0].stage.name, position: 0 };
        let outcome = self.run(command, route, lab)?;
        // A message that quotes the file's name would give each file a bucket of its own.
        let outcome = match Path::new(&self.name).extension() {
            Some(extension) => {
                map_log(outcome, |log| without_name(log, &self.name, &format!("input.{}", extension.display())))
            }
            None if self.name.contains(|c: char| !c.is_alphabetic()) => {
                map_log(outcome, |log| without_name(log, &self.name, "input"))
            }
            None => outcome,
        };
        Ok(match culprit.accept(outcome) {
            Ok(output) => {
                let mut complaint = |module: &[u8]| match module
                    .starts_with(&SPIRV_MAGIC)
                    .then(|| lab.validate(module, &ANY_ENVIRONMENT.map(String::from)))
                {
                    Some(Some(Outcome::Rejected { log, .. })) => Some(log),
                    _ => None,
                };
                // An assembler hands on the faults of its input.
                let is_checked = command.has_output() && (self.is_spirv_binary() || self.language() != Language::Spirv);
                let log = is_checked.then(|| complaint(&output)).flatten().filter(|_| complaint(&self.bytes).is_none());
                log.map_or(Verdict::Compiled, |log| culprit.complaint(Kind::InvalidOutput, log))
            }
            Err(Verdict::Failed(failure)) => reconsider(*failure, command),
            Err(verdict) => verdict,
        })
    }
}

fn without_name(log: &str, name: &str, stand_in: &str) -> String {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let (mut result, mut done) = (String::new(), 0);
    for (start, _) in log.match_indices(name) {
        if !log[..start].ends_with(is_part) && !log[start + name.len()..].starts_with(is_part) {
            result.extend([&log[done..start], stand_in]);
            done = start + name.len();
        }
    }
    result + &log[done..]
}

fn reconsider(failure: Failure, command: &UserCommand) -> Verdict {
    if command.runs_file_with_python() && SCRIPT_ERRORS.iter().any(|error| failure.message.starts_with(error)) {
        return Verdict::Skipped(failure.message);
    }
    let tool = command.tool();
    let blames_input =
        || tool.ends_with("-val") || tool == "dxv" || INVALID_INPUT.iter().any(|text| failure.log.contains(text));
    if failure.kind == Kind::Rejected && !blames_input() {
        let Signature { kind, pass, key, .. } = Signature::of(&failure.log);
        if kind == Some(Kind::InvalidOutput) {
            return Failure { kind: Kind::InvalidOutput, pass, key, ..failure }.into();
        }
    }
    failure.into()
}
