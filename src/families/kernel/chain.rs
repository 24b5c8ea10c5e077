//! Takes a shader through a pipeline. Each stage's SPIR-V is judged before the next stage sees it, so that
//! the blame falls on the first one that misbehaves, and no driver is given a program that never ends.

use super::blame::Print;
use super::compare;
use super::shader::{Contents, Shader};
use crate::oracle::{Culprit, Failure, Lab, Route, Verdict};
use diverge_kernel::interp::{Stop, Undefined};
use diverge_kernel::spirv::{self, ReadError};
use diverge_targets::{DeviceStep, Fault, Format, Outcome, Stage};
use diverge_triage::Kind;
use std::borrow::Cow;

/// The flag of `spirv-val` for output whose buffers are packed as HLSL's are.
const SCALAR_LAYOUT: &str = "--scalar-block-layout";

/// The output of a stage in a format that only later stages can judge.
pub(super) struct Unjudged {
    pub position: usize,
    pub module: Vec<u8>,
    pub format: Format,
}

impl Shader {
    pub fn test(&self, route: &Route, lab: &mut Lab) -> Verdict {
        self.test_with(route, &|_| None, lab)
    }

    pub(super) fn test_with(&self, route: &Route, print: Print, lab: &mut Lab) -> Verdict {
        if route.pipeline.input() != self.format {
            return Verdict::Skipped(format!(
                "it is {}, and the pipeline takes {}",
                self.format,
                route.pipeline.input()
            ));
        }
        let mut unjudged = Vec::new();
        match self.follow(&self.module, route, &mut unjudged, lab) {
            Verdict::Failed(failure) => {
                let mut verdict = self.blame(*failure, &unjudged, route, print, lab);
                if let Verdict::Failed(failure) = &mut verdict {
                    let input = unjudged.into_iter().find(|output| output.position + 1 == failure.position);
                    failure.input = input.map(|output| output.module);
                }
                verdict
            }
            verdict => verdict,
        }
    }

    /// Takes this shader, or what was made of it, along a route. A failure is laid on the part at which it shows,
    /// and `unjudged` holds the outputs that led up to that since the last one known to be right.
    pub(super) fn follow(&self, module: &[u8], route: &Route, unjudged: &mut Vec<Unjudged>, lab: &mut Lab) -> Verdict {
        let steps = &route.pipeline.steps;
        let driver = route.pipeline.device.as_ref().filter(|step| !step.device.is_interpreter());
        let (mut module, mut format, mut verdict) = (Cow::Borrowed(module), route.pipeline.input(), Verdict::Compiled);
        let (mut shader, mut is_structured) = (Cow::Borrowed(self), !self.is_unstructured);
        for (position, (step, flags)) in steps.iter().zip(&route.flags).enumerate() {
            let culprit = Culprit { name: &step.stage.name, position };
            (module, format) = match (culprit.accept(lab.compile(&step.stage, flags, &module)), step.stage.output) {
                (Ok(output), Some(format)) => (output.into(), format),
                (Ok(_), None) => return Verdict::Compiled,
                (Err(verdict), _) => return verdict,
            };
            if format != Format::Spirv {
                unjudged.push(Unjudged { position, module: module.to_vec(), format });
                verdict = Verdict::Compiled;
                continue;
            }
            if position == 0 {
                shader = shader.laid_out_as_in(&module).map_or(shader, Cow::Owned);
            }
            is_structured |= step.stage.structurizes;
            let goes_on = position + 1 < steps.len() || driver.is_some();
            verdict = shader.judge_output(&module, culprit, is_structured.then_some(&step.stage), goes_on, lab);
            if !matches!(verdict, Verdict::Agreed(_) | Verdict::Compiled) {
                return verdict;
            }
            unjudged.clear();
        }
        let needs_scalar_layout = steps.iter().any(|step| step.stage.validate.iter().any(|flag| flag == SCALAR_LAYOUT));
        let lacks_it =
            |driver: &DeviceStep| driver.device.info().is_ok_and(|info| info.hardware && !info.features.scalar_layout);
        if format == Format::Spirv && needs_scalar_layout && driver.is_some_and(lacks_it) {
            return Verdict::Skipped("the device lacks scalar block layout".into());
        }
        driver.map_or(verdict, |driver| shader.run_on(driver, &module, format, steps.len(), lab))
    }

    /// Judges a stage's output on the interpreter. `validated` is the stage, if its output must be valid Vulkan.
    fn judge_output(
        &self,
        output: &[u8],
        culprit: Culprit,
        validated: Option<&Stage>,
        goes_on: bool,
        lab: &mut Lab,
    ) -> Verdict {
        let verdict = self.interpret_output(output, culprit, lab.lists_values);
        let is_suspect = !matches!(verdict, Verdict::Agreed(_) | Verdict::Compiled);
        let stage = validated.filter(|_| is_suspect || goes_on || lab.validates_everything);
        match (stage.and_then(|stage| lab.validate(output, &stage.validate)), verdict) {
            (Some(Outcome::Rejected { log, .. }), _) => culprit.complaint(Kind::InvalidOutput, log),
            (Some(Outcome::Interrupted { reason }), _) => Verdict::Interrupted(reason),
            (Some(Outcome::Done(())), Verdict::Failed(failure)) if failure.kind == Kind::InvalidOutput => {
                Verdict::Skipped(format!("our reader refuses output that spirv-val takes: {}", failure.message))
            }
            (_, verdict) => verdict,
        }
    }

    fn interpret_output(&self, output: &[u8], culprit: Culprit, lists_values: bool) -> Verdict {
        let (lifted, expected) = match (self.lift(output), &self.expected) {
            (Err(ReadError::Invalid(problem)), _) => return culprit.complaint(Kind::InvalidOutput, problem),
            (Err(unsupported), _) => return Verdict::Skipped(unsupported.to_string()),
            (Ok(_), None) => return Verdict::Compiled,
            (Ok(lifted), Some(expected)) => (lifted, expected),
        };
        match self.interpret(&lifted, expected) {
            Ok(contents) => compare::verdict(self, expected, &contents, culprit, lists_values),
            Err(Stop::Limit(limit)) => Verdict::Skipped(limit.into()),
            // The interpreter brings lanes together only where structured flow does.
            Err(Stop::Undefined(faults)) if faults[0].kind == Undefined::DivergentBarrier => {
                Verdict::Skipped("the output's lanes reach a barrier apart".into())
            }
            Err(Stop::OutOfFuel) => culprit.failure(Kind::WrongResult, "the output never finishes").into(),
            Err(Stop::Undefined(faults)) => {
                let failure = culprit.failure(Kind::WrongResult, format!("in the output, {}", faults[0].kind));
                Failure { is_only_undefined: true, invocation: faults[0].invocation, ..failure }.into()
            }
        }
    }

    /// Runs this shader, or what was compiled from it, on a driver.
    pub(super) fn run_on(
        &self,
        driver: &DeviceStep,
        module: &[u8],
        format: Format,
        position: usize,
        lab: &mut Lab,
    ) -> Verdict {
        let Some(expected) = &self.expected else {
            return Verdict::Skipped("the program has no result to compare".into());
        };
        if format == Format::Spirv && spirv::has_texel_buffers(module) {
            return Verdict::Skipped("drivers are given no texel buffers".into());
        }
        let culprit = Culprit { name: &driver.device.name, position };
        match culprit.accept(lab.runner.execute(&driver.device, &driver.level, &self.dispatch(module, format))) {
            Ok(Ok(buffers)) => {
                let contents: Vec<Contents> = buffers.into_iter().map(Into::into).collect();
                compare::verdict(self, expected, &contents, culprit, lab.lists_values)
            }
            // The interpreter has run this SPIR-V to its end, so a complaint about it is the device's own mistake.
            Ok(Err(fault)) if format == Format::Spirv => Verdict::Skipped(format!("{}: {fault:?}", culprit.name)),
            Ok(Err(Fault::Invalid(problem))) => culprit.complaint(Kind::InvalidOutput, problem),
            Ok(Err(Fault::OutOfFuel)) => culprit.failure(Kind::WrongResult, "the output never finishes").into(),
            Ok(Err(Fault::Undefined(what))) => {
                culprit.failure(Kind::WrongResult, format!("in the output, {what}")).into()
            }
            Err(verdict) => verdict,
        }
    }
}
