//! A case that failed once, on its way to being a finding: confirmed, minimized and told apart from other bugs.

mod conditions;
mod hangs;
mod record;

pub use conditions::{needs_poison, without_version};

use crate::families::Case;
use crate::oracle::{Failure, Lab, Route, Status, Verdict};
use diverge_triage::finding::{Condition, Reproduction};
use diverge_triage::{Kind, bucket_id, hang_key};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

/// A failure that shows this many times in a row is taken to show always.
const STEADY_RUNS: u32 = 3;
/// The runs from which the rate of a failure that does not is taken.
const FLAKY_RUNS: u32 = 40;
const CHANCE_OF_A_MISS: f64 = 0.02;
const CONFIRMING_TIME_SCALE: f64 = 2.0;

#[derive(Clone)]
pub struct Suspect {
    /// The smallest failing case so far.
    pub case: Arc<dyn Case>,
    pub original: Arc<dyn Case>,
    pub route: Route,
    pub failure: Failure,
    pub seed: Option<u64>,
    /// Only for a failure that does not show every time.
    pub rate: Option<Reproduction>,
    pub is_confirmed: bool,
    pub is_minimized: bool,
    /// The features without which the failure vanishes, once it is minimized.
    pub features: Vec<String>,
    pub conditions: Vec<Condition>,
    /// The other buckets of its kind that the smallest case, or a program one edit from it, has fallen in.
    pub neighbours: BTreeSet<String>,
    /// The share of the time limit under which a hang is minimized.
    pub hang_time_scale: f64,
    /// Whether a reduction has led to a case that fails only after what its process ran before.
    pub needs_fresh_processes: bool,
}

/// Why an investigation gave nothing to report.
#[derive(Debug, PartialEq, Eq)]
pub enum Setback {
    /// The failure did not show again.
    Vanished,
    /// An independent judge says that the fault may be ours.
    Disputed(String),

    /// Time ran out. The suspect keeps what was reached.
    Interrupted,
}

/// Whether a feature, or any form of an operation, is one of `features`.
pub fn is_among(name: &str, features: &[String]) -> bool {
    let is_named = |feature: &str| feature.eq_ignore_ascii_case(name);
    features.iter().any(|feature| is_named(feature) || feature.split_once('.').is_some_and(|(op, _)| is_named(op)))
}

impl Suspect {
    pub fn new(case: Arc<dyn Case>, route: Route, failure: Failure, seed: Option<u64>) -> Suspect {
        let (features, conditions) = (Vec::new(), Vec::new());
        Suspect {
            original: case.clone(),
            case,
            route,
            failure,
            seed,
            rate: None,
            is_confirmed: false,
            is_minimized: false,
            features,
            conditions,
            neighbours: BTreeSet::new(),
            hang_time_scale: hangs::FIRST_TIME_SCALE,
            needs_fresh_processes: false,
        }
    }

    /// How many runs it takes to be fairly sure that the failure is gone.
    fn runs_needed(&self) -> u32 {
        let passing = |rate: Reproduction| 1.0 - f64::from(rate.failures.max(1)) / f64::from(rate.attempts);
        self.rate.map_or(1, |rate| (CHANCE_OF_A_MISS.log(passing(rate)).ceil() as u32).clamp(1, FLAKY_RUNS))
    }

    /// Runs a case as often as the failure's rate requires, and gives the verdict that says most about it.
    pub fn retry(&self, case: &dyn Case, route: &Route, lab: &mut Lab) -> Verdict {
        lab.validates_everything = self.failure.kind == Kind::InvalidOutput;
        if self.needs_fresh_processes {
            lab.runner.restart();
        }
        let mut verdict = case.test(route, lab);
        for _ in 1..self.runs_needed() {
            if verdict.status(&self.failure) != Status::Fixed {
                break;
            }
            verdict = case.test(route, lab);
        }
        verdict
    }

    fn failure_in(&self, verdict: Verdict) -> Result<Option<Failure>, Setback> {
        match verdict {
            Verdict::Failed(failure) if failure.matches(&self.failure) => Ok(Some(*failure)),
            Verdict::Interrupted(_) => Err(Setback::Interrupted),
            _ => Ok(None),
        }
    }

    /// Reproduces the failure, and asks for second opinions.
    pub fn confirm(&mut self, lab: &mut Lab) -> Result<(), Setback> {
        self.reproduce(lab)?;
        self.conditions = self.case.cross_check(&self.route, &self.failure, lab).map_err(Setback::Disputed)?;
        self.is_confirmed = !lab.runner.is_cancelled();
        if self.is_confirmed { Ok(()) } else { Err(Setback::Interrupted) }
    }

    /// Runs the case again in a fresh process, a hang with a longer limit, and takes its rate.
    pub fn reproduce(&mut self, lab: &mut Lab) -> Result<(), Setback> {
        let is_hang = self.failure.kind == Kind::Hang;
        lab.runner.restart();
        lab.runner.set_time_scale(if is_hang { CONFIRMING_TIME_SCALE } else { 1.0 });
        lab.validates_everything = true;
        let (mut rate, mut latest) = (Reproduction { failures: 0, attempts: 0 }, None);
        let wanted = |rate: Reproduction| if rate.failures < rate.attempts { FLAKY_RUNS } else { STEADY_RUNS };
        while rate.attempts < if is_hang { 1 } else { wanted(rate) } {
            let verdict = self.case.test(&self.route, lab);
            self.neighbours.extend(self.failure.other_bucket_in(&verdict));
            let failure = self.failure_in(verdict)?;
            rate = Reproduction { failures: rate.failures + u32::from(failure.is_some()), attempts: rate.attempts + 1 };
            latest = failure.or(latest);
        }
        lab.runner.set_time_scale(1.0);
        let mut latest = latest.ok_or(Setback::Vanished)?;
        if is_hang {
            // Only the functions that both samples have can hold the endless loop.
            latest.frames.retain(|function| self.failure.frames.is_empty() || self.failure.frames.contains(function));
        }
        self.failure = Failure { pass: latest.pass.clone().or(self.failure.pass.take()), ..latest };
        self.rate = Some(rate).filter(|rate| rate.failures < rate.attempts).or(self.rate);
        Ok(())
    }

    /// Cuts down the pass list and the case, finds the features that it needs, and confirms the result.
    /// It stops at `until`, and can then be called again.
    pub fn minimize(&mut self, lab: &mut Lab, until: Instant) -> Result<(), Setback> {
        self.minimize_unless(lab, until, |_| false).map(drop)
    }

    /// Like [`Suspect::minimize`], but spares the work that only a report needs if the result `is_known`.
    /// Returns whether it was.
    pub fn minimize_unless(
        &mut self,
        lab: &mut Lab,
        until: Instant,
        is_known: impl Fn(&Suspect) -> bool,
    ) -> Result<bool, Setback> {
        let before = self.clone();
        match self.failure.kind {
            Kind::Hang => self.reduce_hang(lab, until)?,
            _ => self.reduce(lab, until, usize::MAX)?,
        }
        if is_known(self) {
            return Ok(true);
        }
        let is_flaky = self.rate.is_some();
        match self.confirm(lab) {
            Err(Setback::Vanished) if !is_flaky => {
                *self = before;
                self.confirm(lab)?;
                if !std::mem::replace(&mut self.needs_fresh_processes, true) {
                    return self.minimize_unless(lab, until, is_known);
                }
                self.features = self.needed_features(lab)?;
            }
            Ok(()) | Err(Setback::Vanished) => {}
            Err(setback) => return Err(setback),
        }
        self.is_minimized = true;
        self.explore_conditions(lab);
        Ok(false)
    }

    /// It is interrupted at `until`, or once the case has become smaller so many times.
    fn reduce(&mut self, lab: &mut Lab, until: Instant, mut steps: usize) -> Result<(), Setback> {
        self.bisect_passes(lab)?;
        let (mut lacking, present) = (self.case.family().lacking(&self.route.pipeline), self.case.features());
        lacking.retain(|name| !is_among(name, &present));
        loop {
            let (mut latest, mut is_cut_short, mut neighbours) = (None, false, BTreeSet::new());
            let case = self.case.shrink(&self.failure, &mut |case| {
                // A simpler type or operation may be one that the stage does not support.
                let features = if lacking.is_empty() { Vec::new() } else { case.features() };
                if lacking.iter().any(|name| is_among(name, &features)) {
                    return Some(false);
                }
                let verdict = self.retry(case, &self.route, lab);
                neighbours.extend(self.failure.other_bucket_in(&verdict));
                if verdict.status(&self.failure) == Status::Failing {
                    neighbours.clear();
                }
                let failure = self.failure_in(verdict).ok().filter(|_| Instant::now() < until && steps > 0);
                steps -= usize::from(matches!(failure, Some(Some(_))));
                is_cut_short = failure.is_none();
                failure.map(|failure| failure.map(|failure| latest = Some(failure)).is_some())
            });
            (self.case, self.neighbours) = (case, neighbours);
            self.adopt(latest);
            if is_cut_short {
                return Err(Setback::Interrupted);
            }
            // A smaller case may need fewer passes, and those may let it shrink again.
            if !self.bisect_passes(lab)? {
                break;
            }
        }
        self.features = self.needed_features(lab)?;
        Ok(())
    }

    fn adopt(&mut self, failure: Option<Failure>) {
        if let Some(failure) = failure {
            self.failure = Failure { pass: failure.pass.clone().or(self.failure.pass.take()), ..failure };
        }
    }

    /// Drops the passes that the failure does not need, and blames the last one left. Returns whether any went.
    fn bisect_passes(&mut self, lab: &mut Lab) -> Result<bool, Setback> {
        let position = self.failure.position;
        let Some(mut passes) = self.route.passes(position) else { return Ok(false) };
        // An earlier bisection may have blamed a pass that this one drops.
        self.failure.pass.take_if(|pass| passes.contains(pass));
        let (count, mut length) = (passes.len(), passes.len().div_ceil(2));
        while length > 0 {
            let mut end = passes.len();
            while end > 0 {
                let start = end.saturating_sub(length);
                let route = self.route.with_flags(position, [&passes[..start], &passes[end..]].concat());
                if let Some(failure) = self.failure_in(self.retry(&*self.case, &route, lab))? {
                    (passes, self.route) = (route.flags[position].clone(), route);
                    self.adopt(Some(failure));
                }
                end = start;
            }
            length /= 2;
        }
        // A preset also runs passes that have no flag, so only a list that was seen to fail names the guilty one.
        if self.route.flags[position] == passes {
            self.failure.pass = passes.last().cloned().or(self.failure.pass.take());
        }
        Ok(passes.len() < count)
    }

    fn needed_features(&self, lab: &mut Lab) -> Result<Vec<String>, Setback> {
        let mut needed = Vec::new();
        for feature in self.case.features() {
            let free_of_it = self.case.without(&feature).filter(|case| !case.features().contains(&feature));
            let verdict = free_of_it.map(|case| self.retry(&*case, &self.route, lab));
            if verdict.map(|verdict| self.failure_in(verdict)).transpose()?.flatten().is_none() {
                needed.push(feature);
            }
        }
        Ok(needed)
    }

    /// Whether the failure goes away without the pass, and without each one of the features.
    pub fn is_cured_without(&self, pass: Option<&str>, features: &[String], lab: &mut Lab) -> bool {
        let mut is_cured =
            |case: &dyn Case, route: &Route| self.retry(case, route, lab).status(&self.failure) == Status::Fixed;
        let position = self.failure.position;
        let needs_pass = pass.is_none_or(|pass| {
            let others =
                self.route.passes(position).map(|passes| passes.into_iter().filter(|other| other != pass).collect());
            others.is_some_and(|others| is_cured(&*self.case, &self.route.with_flags(position, others)))
        });
        let is_needed = |feature: &String| self.case.without(feature).is_some_and(|case| is_cured(&*case, &self.route));
        needs_pass && features.iter().all(is_needed)
    }

    /// What tells this bug from others of its kind and stage.
    pub fn key(&self) -> String {
        let Failure { kind, pass, frames, key, .. } = &self.failure;
        match kind {
            _ if self.failure.needs_sorting() && !self.is_minimized => "unsorted".into(),
            Kind::WrongResult => format!("{} {}", pass.as_deref().unwrap_or_default(), self.features.join(" ")),
            Kind::Hang => hang_key(pass.as_deref(), std::slice::from_ref(frames)),
            _ => key.clone(),
        }
    }

    pub fn bucket(&self) -> String {
        bucket_id(&self.failure.stage, self.failure.kind, &self.key())
    }
}
