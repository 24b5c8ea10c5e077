//! What a JIT answered, what it may answer, and how the two differ.

use crate::Var;
use crate::text::variable_id;
use diverge_kernel::interp::Permitted;
use std::fmt;

/// One thing that a JIT said about a variable, by its number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    Width(u32, usize),
    /// The lanes of an observed array, each as [`Scalar::parse_value`](diverge_kernel::Scalar::parse_value) reads it.
    Values(u32, Vec<String>),
}

/// How a program went on a JIT.
///
/// As text it is a line for each reading, `width v0 3` or `values v0 1 2 3`, then `error` and the log if it raised one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub readings: Vec<Reading>,
    /// The error that ended it early.
    pub error: Option<String>,
}

impl Run {
    pub fn parse(text: &str) -> Result<Run, String> {
        let mut run = Run::default();
        let mut lines = text.split_inclusive('\n');
        while let Some(line) = lines.next() {
            let mut words = line.split_whitespace();
            let reading = match (words.next(), words.next().and_then(variable_id)) {
                (Some("error"), None) => return Ok(Run { error: Some(lines.collect()), ..run }),
                (Some("values"), Some(id)) => Some(Reading::Values(id, words.map(str::to_ascii_lowercase).collect())),
                (Some("width"), Some(id)) => words.next().and_then(|n| n.parse().ok()).map(|n| Reading::Width(id, n)),
                _ => None,
            };
            run.readings.push(reading.ok_or_else(|| format!("{:?} is no reading of an array", line.trim_end()))?);
        }
        Ok(run)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for reading in &self.readings {
            match reading {
                Reading::Width(id, width) => writeln!(f, "width v{id} {width}")?,
                Reading::Values(id, lanes) => writeln!(f, "values v{id} {}", lanes.join(" "))?,
            }
        }
        self.error.iter().try_for_each(|log| write!(f, "error\n{log}"))
    }
}

/// What one array may hold.
#[derive(Clone, Debug, PartialEq)]
pub struct ExpectedArray {
    pub var: Var,
    pub lanes: Vec<Permitted>,
    /// Whether one lane may stand for all. Control flow need not widen what is the same on every lane.
    pub may_be_uniform: bool,
    /// For the result of `scatter_inc`, the counter of each lane. Lanes with the same one may trade values.
    pub counters: Option<Vec<u64>>,
}

impl ExpectedArray {
    pub fn admits_width(&self, width: usize) -> bool {
        width == self.lanes.len() || (width == 1 && self.may_be_uniform)
    }

    /// The lanes that are not permitted, of an array whose width is.
    fn wrong_lanes(&self, actual: &[String]) -> Vec<usize> {
        let scalar = self.var.scalar;
        let bits = |lane: usize| scalar.parse_value(&actual[lane.min(actual.len() - 1)]);
        let mut wrong: Vec<_> =
            (0..self.lanes.len()).filter(|&lane| !self.lanes[lane].admits(scalar, bits(lane))).collect();
        if let Some(counters) = &self.counters {
            let mut unclaimed = wrong.clone();
            wrong.retain(|&lane| {
                let fits =
                    |&other: &usize| counters[other] == counters[lane] && self.lanes[other].admits(scalar, bits(lane));
                unclaimed.iter().position(fits).map(|at| unclaimed.swap_remove(at)).is_none()
            });
        }
        wrong
    }
}

/// What a program may answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expected {
    /// Each top-level variable as it was defined. Only its width is compared, which costs no evaluation.
    pub defined: Vec<ExpectedArray>,
    /// One for each `observe`, in order.
    pub observed: Vec<ExpectedArray>,
}

/// The first reading that is not permitted.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch<'a> {
    pub expected: &'a ExpectedArray,
    pub actual_width: usize,
    /// The lanes, if they were read.
    pub actual: &'a [String],
    /// Empty when the width is wrong.
    pub wrong_lanes: Vec<usize>,
}

impl Expected {
    pub fn definition(&self, id: u32) -> Option<&ExpectedArray> {
        self.defined.iter().find(|array| array.var.id == id)
    }

    /// Finds the first wrong reading. One that comes before an error is the likelier cause of both.
    pub fn compare<'a>(&'a self, run: &'a Run) -> Option<Mismatch<'a>> {
        let mut observed = self.observed.iter();
        let mismatch =
            |expected, actual_width, actual, wrong_lanes| Mismatch { expected, actual_width, actual, wrong_lanes };
        for reading in &run.readings {
            match reading {
                Reading::Width(id, width) => {
                    if let Some(expected) = self.definition(*id).filter(|expected| !expected.admits_width(*width)) {
                        return Some(mismatch(expected, *width, &[], Vec::new()));
                    }
                }
                Reading::Values(_, actual) => {
                    let expected = observed.next()?;
                    if !expected.admits_width(actual.len()) {
                        return Some(mismatch(expected, actual.len(), actual, Vec::new()));
                    }
                    let wrong_lanes = expected.wrong_lanes(actual);
                    if !wrong_lanes.is_empty() {
                        return Some(mismatch(expected, actual.len(), actual, wrong_lanes));
                    }
                }
            }
        }
        let unread = observed.find(|expected| run.error.is_none() && !expected.lanes.is_empty())?;
        Some(mismatch(unread, 0, &[], Vec::new()))
    }
}
