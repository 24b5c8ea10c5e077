//! Second opinions on a failure, from `spirv-val` and from drivers that run on the CPU.

use super::compare::UNDEFINED;
use super::shader::Shader;
use crate::oracle::{Failure, Lab, Route, Status, Verdict};
use diverge_targets::{DeviceStep, Outcome};
use diverge_triage::Kind;
use diverge_triage::finding::Condition;

pub(super) fn run(shader: &Shader, route: &Route, failure: &Failure, lab: &mut Lab) -> Result<Vec<Condition>, String> {
    if let Some(Outcome::Rejected { log, .. }) =
        (!shader.is_unstructured).then(|| lab.validate(&shader.module, &[])).flatten()
    {
        return Err(format!("spirv-val refuses our own input: {}", log.trim()));
    }
    // A driver may give anything for an undefined value, the right one included, and must not be sent an endless loop.
    let is_plainly_wrong = failure.comparison.iter().any(|value| value.differs && value.actual != UNDEFINED);
    let is_structured = !shader.is_unstructured
        || route.pipeline.steps.iter().take(failure.position + 1).any(|step| step.stage.structurizes);
    if failure.kind != Kind::WrongResult || !is_plainly_wrong || !is_structured || lab.is_in_process {
        return Ok(Vec::new());
    }
    let mut module = shader.module.clone();
    for (step, flags) in route.pipeline.steps.iter().zip(&route.flags).take(failure.position + 1) {
        let Outcome::Done(output) = lab.compile(&step.stage, flags, &module) else { return Ok(Vec::new()) };
        module = output;
    }
    let blames_driver = failure.position == route.pipeline.steps.len();
    let mut conditions = Vec::new();
    for device in lab.catalog.devices() {
        let runs_on_cpu = || device.info().is_ok_and(|info| !info.hardware);
        if device.is_interpreter() || device.named_only || device.name == failure.stage || !runs_on_cpu() {
            continue;
        }
        let outcome = match shader.run_on(
            &DeviceStep { device: device.clone(), level: device.levels[0].clone() },
            &module,
            0,
            lab,
        ) {
            Verdict::Agreed(_) => Status::Fixed,
            Verdict::Failed(other) if other.kind == Kind::WrongResult => Status::Failing,
            _ => continue,
        };
        let what = if blames_driver { "it" } else { "the output" };
        conditions.push(Condition { change: format!("run {what} on {}", device.name), outcome });
    }
    let contrary = if blames_driver { Status::Failing } else { Status::Fixed };
    if !conditions.is_empty() && conditions.iter().all(|condition| condition.outcome == contrary) {
        return Err("every other driver disagrees with the interpreter".into());
    }
    Ok(conditions)
}
