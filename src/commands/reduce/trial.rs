//! Takes one candidate through the thing under test, and says how it failed.

use super::files::SPIRV_MAGIC;
use super::front_end::FrontEnd;
use super::sandbox::is_deliberate_kill;
use crate::families::kernel::Shader;
use crate::foreign::{self, Inputs};
use crate::oracle::{Culprit, Failure, Lab, Route, Verdict};
use diverge_targets::Outcome;
use diverge_triage::Kind;
use std::io;
use std::time::Duration;

/// One way of running the file: a pipeline, or the user's command as a pipeline of one stage.
pub struct Trial<'a> {
    pub route: Route,
    pub front_end: Option<&'a FrontEnd>,
    /// Whether the first stage reads the front end's module, and not the file.
    pub takes_module: bool,
    /// Set when the failure shows only as the shader runs. Every candidate must then be defined on these.
    pub inputs: Option<&'a Inputs>,
    /// The first stage's time limit, and the factor that makes it the one in force.
    pub limit: Duration,
    pub time_scale: f64,
}

impl Trial<'_> {
    /// [`Verdict::Skipped`] says why a candidate is invalid, undefined or cannot be judged.
    pub fn run(&self, lab: &mut Lab, candidate: &[u8]) -> io::Result<Verdict> {
        match self.reference(lab, candidate)? {
            Some(module) => self.run_with_module(lab, candidate, &module),
            None => Ok(Verdict::Skipped("it is not valid".into())),
        }
    }

    pub fn keeps(&self, lab: &mut Lab, candidate: &[u8], failure: &Failure) -> io::Result<bool> {
        let is_same = |verdict| match verdict {
            Verdict::Failed(found) => {
                found.matches(failure) && (found.kind != Kind::Hang || found.pass == failure.pass)
            }
            _ => false,
        };
        if self.takes_module || self.inputs.is_some() || failure.kind == Kind::Hang {
            return Ok(is_same(self.run(lab, candidate)?));
        }
        // Most candidates lose the failure, so validity is asked last where nothing else needs the module.
        Ok(is_same(self.run_with_module(lab, candidate, &[])?) && self.reference(lab, candidate)?.is_some())
    }

    fn reference(&self, lab: &mut Lab, candidate: &[u8]) -> io::Result<Option<Vec<u8>>> {
        self.front_end.map_or(Ok(Some(Vec::new())), |front_end| front_end.compile(lab, candidate))
    }

    pub fn run_with_module(&self, lab: &mut Lab, candidate: &[u8], module: &[u8]) -> io::Result<Verdict> {
        let input = if self.takes_module { module } else { candidate };
        lab.runner.set_time_scale(self.time_scale);
        let verdict = match self.inputs.map(|inputs| foreign::judge(module, inputs)) {
            None => self.compile(lab, input),
            Some(Err(error)) => Verdict::Skipped(format!("{error:#}")),
            Some(Ok(Shader { expected: None, .. })) => Verdict::Skipped("the shader does not finish".into()),
            Some(Ok(shader)) => Shader { module: input.to_vec(), ..shader }.test(&self.route, lab),
        };
        lab.runner.set_time_scale(1.0);
        match verdict {
            Verdict::Interrupted(reason) if !is_deliberate_kill(&reason) => Err(io::Error::other(reason)),
            verdict => Ok(verdict),
        }
    }

    /// Looks for crashes, hangs, refusals and invalid output, which need no lifting and so work on any shader.
    pub fn compile(&self, lab: &mut Lab, input: &[u8]) -> Verdict {
        let mut bytes = input.to_vec();
        for (position, (step, flags)) in self.route.pipeline.steps.iter().zip(&self.route.flags).enumerate() {
            let culprit = Culprit { name: &step.stage.name, position };
            let output = match culprit.accept(lab.compile(&step.stage, flags, &bytes)) {
                Ok(output) => output,
                Err(verdict) => return verdict,
            };
            let mut complaint = |module: &[u8]| match module
                .starts_with(&SPIRV_MAGIC)
                .then(|| lab.validate(module, &step.stage.validate))
            {
                Some(Some(Outcome::Rejected { log, .. })) => Some(log),
                _ => None,
            };
            // Output that is invalid because the input was is not the stage's fault.
            if let Some(log) = complaint(&output).filter(|_| complaint(&bytes).is_none()) {
                return culprit.complaint(Kind::InvalidOutput, log);
            }
            bytes = output;
        }
        Verdict::Compiled
    }
}
