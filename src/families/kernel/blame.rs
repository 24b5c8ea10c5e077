//! Finds the stage at fault when a failure shows only after outputs that the interpreter cannot read, such as HLSL
//! or DXIL. Each of those is sent to results by other ways, and the first that goes wrong there too is to blame.

use super::chain::Unjudged;
use super::shader::Shader;
use crate::oracle::{Failure, Lab, Route, Verdict};
use diverge_targets::{DeviceStep, Format, Pipeline};
use diverge_triage::Kind;

/// What compilers that have no part in the failure make of an output.
#[derive(PartialEq, Eq)]
enum Opinion {
    Right,
    Wrong,
    None,
}

fn names(pipeline: &Pipeline) -> impl Iterator<Item = &String> {
    let drivers = pipeline.device.iter().filter(|step| !step.device.is_interpreter());
    pipeline.steps.iter().map(|step| &step.stage.name).chain(drivers.map(|step| &step.device.name))
}

/// Prints the shader's program in a format, where there is a program.
pub(super) type Print<'a> = &'a dyn Fn(Format) -> Option<Shader>;

/// Whether the stage at which a failure shows has it too when it is given the program as we print it.
fn fails_on_our_own(failure: &Failure, route: &Route, print: Print, lab: &mut Lab) -> bool {
    let step = &route.pipeline.steps[failure.position];
    let pipeline = Pipeline { steps: vec![step.clone()], device: None };
    let alone = Route { pipeline, flags: vec![route.flags[failure.position].clone()] };
    let verdict = print(step.stage.input).map(|shader| shader.test(&alone, lab));
    matches!(verdict, Some(Verdict::Failed(own)) if own.matches(failure))
}

impl Shader {
    pub(super) fn blame(
        &self,
        failure: Failure,
        unjudged: &[Unjudged],
        route: &Route,
        print: Print,
        lab: &mut Lab,
    ) -> Verdict {
        // No input excuses these.
        let Some(last) = unjudged.last().filter(|_| !matches!(failure.kind, Kind::Crash | Kind::Hang)) else {
            return failure.into();
        };
        let steps = &route.pipeline.steps;
        let writer_of = |output: &Unjudged, kind| {
            let (stage, position) = (steps[output.position].stage.name.clone(), output.position);
            Verdict::from(Failure { kind, stage, position, ..failure.clone() })
        };
        // Whether the last output is known to be right, and whether the one before it is.
        let (mut is_input_sound, mut has_one_writer) = (true, true);
        for output in unjudged {
            match self.opinion(output, &failure, route, lab) {
                Opinion::Wrong if failure.kind == Kind::WrongResult => return writer_of(output, Kind::WrongResult),
                opinion => (has_one_writer, is_input_sound) = (is_input_sound, opinion == Opinion::Right),
            }
        }
        let Some(reader) = steps.get(failure.position) else {
            let is_ours =
                route.pipeline.device.as_ref().is_some_and(|step| step.device.info().is_ok_and(|info| !info.hardware));
            return match (is_input_sound, failure.kind) {
                (true, _) if is_ours => {
                    Verdict::Skipped(format!("another way to run this {} disagrees with ours", last.format))
                }
                (true, _) => failure.into(),
                (false, Kind::Rejected) => writer_of(last, Kind::InvalidOutput),
                (false, kind) => writer_of(last, kind),
            };
        };
        match failure.kind {
            Kind::Rejected if is_input_sound && !reader.stage.lacks.is_empty() => {
                Verdict::Skipped(format!("`{}` refuses {} that may have what it lacks", failure.stage, last.format))
            }
            _ if is_input_sound || fails_on_our_own(&failure, route, print, lab) => failure.into(),
            Kind::Rejected if reader.stage.is_reference && has_one_writer => writer_of(last, Kind::InvalidOutput),
            Kind::WrongResult if reader.stage.is_reference && has_one_writer => writer_of(last, Kind::WrongResult),
            // The chain has a bug wherever it lies, and the report shows the whole chain.
            Kind::WrongResult if !failure.is_only_undefined => failure.into(),
            _ => Verdict::Skipped(format!(
                "`{}` fails on {} that nothing else shows to be valid",
                failure.stage, last.format
            )),
        }
    }

    fn opinion(&self, output: &Unjudged, failure: &Failure, route: &Route, lab: &mut Lab) -> Opinion {
        let suspects: Vec<&String> = names(&route.pipeline).skip(output.position + 1).collect();
        let ways = if lab.is_in_process { Vec::new() } else { lab.catalog.completions(output.format) };
        let mut opinion = Opinion::None;
        for way in ways.iter().filter(|way| !names(way).any(|name| suspects.contains(&name))) {
            let mut follow = |way: &Pipeline| self.follow(&output.module, &Route::new(way, 0), &mut Vec::new(), lab);
            let mut verdict = follow(way);
            // One pattern of undefined bits can give the right results by chance.
            if let (Verdict::Agreed(_), Some(device)) =
                (&verdict, way.device.as_ref().and_then(DeviceStep::with_other_junk))
            {
                verdict = follow(&Pipeline { device: Some(device), ..way.clone() });
            }
            let tracks_undefined = way.device.as_ref().is_some_and(|step| step.device.is_interpreter());
            match verdict {
                Verdict::Agreed(_) if tracks_undefined || !failure.is_only_undefined => return Opinion::Right,
                Verdict::Failed(failure) if failure.kind == Kind::WrongResult => opinion = Opinion::Wrong,
                _ => {}
            }
        }
        opinion
    }
}
