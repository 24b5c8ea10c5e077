//! Runs an array program on a stage, and compares what it reads with what the judge permits.

use crate::oracle::{Culprit, Failure, Lab, Route, Verdict};
use diverge_array::{Expected, ExpectedArray, Mismatch, Reading, Run, Var, text};
use diverge_generators::array::Judged;
use diverge_triage::finding::ComparedValue;
use diverge_triage::{Diagnostic, Kind};

/// The most lanes that a finding lists.
const MOST_ROWS: usize = 64;

pub(super) fn test(judged: &Judged, route: &Route, lab: &mut Lab) -> Result<Verdict, Verdict> {
    let stage = &route.pipeline.steps[0].stage;
    let culprit = Culprit { name: &stage.name, position: 0 };
    let output = culprit.accept(lab.compile(stage, &route.flags[0], text::write(&judged.program).as_bytes()))?;
    if stage.output.is_none() {
        return Ok(Verdict::Compiled);
    }
    let run = Run::parse(&String::from_utf8_lossy(&output))
        .map_err(|problem| culprit.complaint(Kind::InvalidOutput, problem))?;
    if let Some(mismatch) = judged.expected.compare(&run) {
        return Ok(wrong_result(culprit, &mismatch).into());
    }
    if let Some(log) = run.error {
        return culprit.accept(stage.outcome_of_error(log)).map(|()| Verdict::Compiled).map_err(keyed_by_cause);
    }
    let observed = run
        .readings
        .iter()
        .filter_map(|reading| if let Reading::Values(_, lanes) = reading { Some(lanes) } else { None });
    let listed = judged.expected.observed.iter().zip(observed).filter(|_| lab.lists_values);
    Ok(Verdict::Agreed(listed.flat_map(|(expected, actual)| rows(expected, actual, &[])).collect()))
}

/// A JIT may put the name of each call that an error passes through before it, and only the innermost says which bug it is.
fn keyed_by_cause(mut verdict: Verdict) -> Verdict {
    if let Verdict::Failed(failure) = &mut verdict
        && let Some((calls, complaint)) = failure.message.rsplit_once("): ")
        && let Some(function) = calls.rsplit_once('(').and_then(|(calls, _)| calls.rsplit(' ').next())
    {
        failure.key = Diagnostic::of(&format!("error: {function}(): {complaint}")).key;
    }
    verdict
}

fn width_place(var: Var) -> String {
    format!("width of {var}")
}

/// The array whose width a failure is about.
pub(super) fn array_of_wrong_width(expected: &Expected, failure: &Failure) -> Option<Var> {
    let place = &failure.comparison.first()?.place;
    expected.defined.iter().map(|array| array.var).find(|&var| width_place(var) == *place)
}

fn wrong_result(culprit: Culprit, Mismatch { expected, actual_width, actual, wrong_lanes }: &Mismatch) -> Failure {
    let (key, comparison) = match wrong_lanes.first() {
        None => {
            let (place, expected) = (width_place(expected.var), expected.lanes.len().to_string());
            (
                "width",
                vec![ComparedValue { place, lane: None, expected, actual: actual_width.to_string(), differs: true }],
            )
        }
        Some(first) => {
            let shown = rows(expected, actual, wrong_lanes).skip(first / MOST_ROWS * MOST_ROWS).take(MOST_ROWS);
            ("values", shown.collect())
        }
    };
    let describe = |row: &ComparedValue| format!("{} is {}, expected {}", row.place, row.actual, row.expected);
    let lines: Vec<_> = comparison.iter().filter(|row| row.differs).map(describe).collect();
    // The key keeps reduction from sliding between a wrong width and a wrong value.
    Failure {
        key: key.into(),
        log: lines.join("\n") + "\n",
        comparison,
        ..culprit.failure(Kind::WrongResult, &lines[0])
    }
}

fn rows<'a>(
    expected: &'a ExpectedArray,
    actual: &'a [String],
    wrong: &'a [usize],
) -> impl Iterator<Item = ComparedValue> + 'a {
    let Var { scalar, .. } = expected.var;
    expected.lanes.iter().enumerate().map(move |(lane, permitted)| {
        let word = &actual[lane.min(actual.len() - 1)];
        let finite = scalar.parse_value(word).filter(|&bits| scalar.to_f64(bits).is_finite());
        ComparedValue {
            place: format!("{}[{lane}]", expected.var),
            lane: Some(lane as u32),
            expected: permitted.show(scalar),
            actual: finite.map_or_else(|| word.clone(), |bits| scalar.show(bits)),
            differs: wrong.binary_search(&lane).is_ok(),
        }
    })
}
