//! What one thread needs to run cases.

use diverge_targets::{Catalog, Outcome, Runner, Stage};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

pub struct Lab<'a> {
    pub catalog: &'a Catalog,
    pub runner: Runner,
    /// Whether output that gave the right results also goes through the validator. Suspect output always does.
    pub validates_everything: bool,
    /// Whether a verdict of agreement lists the values.
    pub lists_values: bool,
    /// Whether linked-in compilers run in this process, where a fuzzer sees their coverage, and nothing else runs.
    pub is_in_process: bool,
    cancel: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl<'a> Lab<'a> {
    /// A lab whose runs are interrupted once `cancel` is set or `deadline` has passed.
    pub fn new(catalog: &'a Catalog, cancel: Arc<AtomicBool>, deadline: Option<Instant>) -> Self {
        let mut runner = Runner::new(cancel.clone());
        runner.set_deadline(deadline);
        Lab { catalog, runner, validates_everything: true, lists_values: false, is_in_process: false, cancel, deadline }
    }

    /// Another lab with workers of its own, which have seen no program yet.
    pub fn fresh(&self) -> Lab<'a> {
        Lab { is_in_process: self.is_in_process, ..Lab::new(self.catalog, self.cancel.clone(), self.deadline) }
    }

    pub fn compile(&mut self, stage: &Stage, flags: &[String], input: &[u8]) -> Outcome<Vec<u8>> {
        let linked = self.is_in_process.then(|| stage.compile_in_process(flags, input)).flatten();
        linked.unwrap_or_else(|| self.runner.compile(stage, flags, input))
    }

    /// What `spirv-val` says, or `None` where it is not installed.
    pub fn validate(&mut self, module: &[u8], flags: &[String]) -> Option<Outcome<()>> {
        let validator = (!self.is_in_process).then(|| self.catalog.validator()).flatten()?;
        Some(self.runner.validate(validator, module, flags))
    }
}
