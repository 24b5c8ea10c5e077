//! Second opinions on a failure, from `spirv-val`, other compilers of the language and drivers that run on the CPU.

use super::compare::UNDEFINED;
use super::shader::Shader;
use crate::oracle::{Failure, Lab, Route, Status, Verdict};
use diverge_targets::{DeviceStep, Format, Outcome, Step};
use diverge_triage::Kind;
use diverge_triage::finding::Condition;

pub(super) fn run(shader: &Shader, route: &Route, failure: &Failure, lab: &mut Lab) -> Result<Vec<Condition>, String> {
    let mut conditions = ask_other_compilers(shader, route, failure, lab)?;
    conditions.extend(ask_drivers(shader, route, failure, lab)?);
    Ok(conditions)
}

/// Our own source is in doubt when several compilers all get it wrong.
fn ask_other_compilers(
    shader: &Shader,
    route: &Route,
    failure: &Failure,
    lab: &mut Lab,
) -> Result<Vec<Condition>, String> {
    let asks = shader.format != Format::Spirv && failure.position == 0 && !lab.is_in_process;
    let Some(own) = route.pipeline.steps.first().filter(|_| asks) else { return Ok(Vec::new()) };
    // Stages that run one program share its front end, and with it its bugs.
    let program = |step: &Step| step.stage.command_line(&[], "", "").and_then(|words| words.into_iter().next());
    let (mut conditions, mut asked, mut has_witness) = (Vec::new(), vec![own.stage.name.clone()], false);
    for way in lab.catalog.completions(shader.format) {
        let Some(other) = way.steps.first().filter(|step| !asked.contains(&step.stage.name)) else { continue };
        asked.push(other.stage.name.clone());
        let outcome = match shader.test(&Route::new(&way, 0), lab) {
            Verdict::Agreed(_) => Status::Fixed,
            Verdict::Failed(other) if other.kind == failure.kind => Status::Failing,
            _ => continue,
        };
        // A user's stage may be another build of any of them, so they are no witnesses against it.
        has_witness |= program(other) != program(own) && !own.stage.configured;
        conditions.push(Condition { change: format!("run it on {}", other.stage.name), outcome });
    }
    let all_fail = conditions.iter().all(|condition| condition.outcome == Status::Failing);
    if failure.kind == Kind::WrongResult && has_witness && all_fail {
        return Err("every other compiler of the language disagrees with the interpreter too".into());
    }
    Ok(conditions)
}

fn ask_drivers(shader: &Shader, route: &Route, failure: &Failure, lab: &mut Lab) -> Result<Vec<Condition>, String> {
    if let Some(Outcome::Rejected { log, .. }) =
        (shader.format == Format::Spirv && !shader.is_unstructured).then(|| lab.validate(&shader.module, &[])).flatten()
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
    let (mut shader, mut module, mut format) = (shader.clone(), shader.module.clone(), Some(shader.format));
    for (step, flags) in route.pipeline.steps.iter().zip(&route.flags).take(failure.position + 1) {
        let Outcome::Done(output) = lab.compile(&step.stage, flags, &module) else { return Ok(Vec::new()) };
        (module, format) = (output, step.stage.output);
        if (step.stage.input, format) == (Format::Hlsl, Some(Format::Spirv)) {
            shader = shader.laid_out_as_in(&module).unwrap_or(shader);
        }
    }
    if format != Some(Format::Spirv) {
        return Ok(Vec::new());
    }
    let blames_driver = failure.position == route.pipeline.steps.len();
    let mut conditions = Vec::new();
    for device in lab.catalog.devices() {
        let runs_on_cpu = || device.info().is_ok_and(|info| !info.hardware);
        if device.is_interpreter()
            || device.named_only
            || device.name == failure.stage
            || !device.takes(Format::Spirv)
            || !runs_on_cpu()
        {
            continue;
        }
        let outcome = match shader.run_on(
            &DeviceStep { device: device.clone(), level: device.levels[0].clone() },
            &module,
            Format::Spirv,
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
