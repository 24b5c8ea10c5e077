//! The bugs known so far, and the combinations of features that lead to each.

use super::kinship::{Tie, rank, tie};
use super::steering::Way;
use crate::families::{self, Family, Role};
use crate::oracle::Failure;
use crate::suspect::Suspect;
use diverge_targets::{Format, Pipeline};
use diverge_triage::{Finding, Kind, StoredFinding};
use std::sync::Arc;

/// The key of `Finding::oracle` under which a bucket's ways are stored.
const WAYS: &str = "ways";
/// Makes a count of hits that of the last hundred programs or so.
const FADING: f64 = 0.99;
/// With this many recent hits that steering cannot prevent, a bucket stands in the way of fuzzing.
const BLOCKING_HITS: f64 = 2.5;
/// With this many over all of a stage's buckets, so does any that has had one lately.
const BLOCKING_HITS_OF_A_STAGE: f64 = 10.0;
const A_RECENT_HIT: f64 = 0.4;
/// More cases of a bucket are minimized when they show another way to it: a few, or many while it is blocking.
const FEW_INVESTIGATIONS: u32 = 4;
const MOST_INVESTIGATIONS: u32 = 40;

pub(super) struct Bucket {
    pub id: String,
    /// As it was last saved.
    pub finding: Finding,
    /// The bucket in whose report this one is a variant.
    head: Option<String>,
    /// Whether this process opened it.
    pub is_own: bool,
    /// Whether a case of it is being minimized, or waits for that.
    pub is_in_hand: bool,
    /// This process's hits.
    pub hits: u64,
    /// The recent hits that came by none of its ways.
    pub unexplained: f64,
    /// A known finding, which is copied to the output folder at its first hit.
    pub known: Option<StoredFinding>,
    /// Whether programs are steered around it, so that more ways to it are of use.
    is_steering: bool,
    investigations: u32,
    ways: Vec<Way>,
}

/// A combination of features that programs were to avoid.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Avoided {
    pub stage: String,
    pub bucket: String,
    pub features: Vec<String>,
    /// The share of the stage's programs.
    pub percent: u64,
}

/// What a minimized wrong result is known by.
#[derive(Clone, Copy)]
pub struct Traits<'a> {
    family: &'static dyn Family,
    stage: &'a str,
    input: Option<Format>,
    pass: Option<&'a str>,
    features: &'a [String],
}

impl<'a> Traits<'a> {
    pub(super) fn of_suspect(suspect: &'a Suspect) -> Option<Traits<'a>> {
        let Failure { kind, stage, pass, .. } = &suspect.failure;
        let input = Some(suspect.route.pipeline.input());
        let traits =
            Traits { family: suspect.case.family(), stage, input, pass: pass.as_deref(), features: &suspect.features };
        (*kind == Kind::WrongResult).then_some(traits)
    }

    pub fn of(finding: &'a Finding) -> Option<Traits<'a>> {
        let Finding { kind, stage, pass, features, .. } = finding;
        let traits = Traits {
            family: family_of_minimized(finding)?,
            stage,
            input: Suspect::input_of(finding),
            pass: pass.as_deref(),
            features,
        };
        (*kind == Kind::WrongResult).then_some(traits)
    }
}

/// A finding from a user's file has no family, and its lack of features does not mean that it needs none.
fn family_of_minimized(finding: &Finding) -> Option<&'static dyn Family> {
    families::named(Suspect::family_of(finding).filter(|_| finding.minimized)?).ok()
}

#[derive(Default)]
pub struct Buckets(Vec<Bucket>);

pub fn is_subset(part: &[String], whole: &[String]) -> bool {
    part.iter().all(|feature| whole.contains(feature))
}

/// The names of a pipeline's stages and device, without their levels.
pub fn parts(pipeline: &Pipeline) -> impl Iterator<Item = &str> {
    let stages = pipeline.steps.iter().map(|step| &step.stage.name);
    stages.chain(pipeline.device.iter().map(|step| &step.device.name)).map(String::as_str)
}

impl Bucket {
    /// Makes the generator avoid more often a known way to this bug that `features` holds. Returns whether there is one.
    pub fn press(&mut self, kind: &str, features: &[String]) -> bool {
        let found = self.ways.iter_mut().find(|way| way.kind == kind && is_subset(&way.features, features));
        found.map(Way::note_hit).is_some()
    }

    /// Takes note of a hit by none of its ways, and returns whether that case is to be minimized.
    pub fn takes_up_a_case(&mut self) -> bool {
        self.unexplained += 1.0;
        let most = if self.is_blocking() { MOST_INVESTIGATIONS } else { FEW_INVESTIGATIONS };
        let takes_it = !self.is_in_hand && self.investigations < most;
        self.investigations += u32::from(takes_it);
        self.is_in_hand |= takes_it;
        takes_it
    }

    fn is_blocking(&self) -> bool {
        self.is_steering && self.unexplained >= BLOCKING_HITS
    }

    /// The features of each of its minimized cases.
    pub fn ways(&self) -> impl Iterator<Item = &Arc<[String]>> {
        self.ways.iter().map(|way| &way.features)
    }

    pub fn investigations(&self) -> u32 {
        self.investigations
    }

    pub fn is_minimized(&self) -> bool {
        !self.ways.is_empty()
    }

    pub fn add_way(&mut self, kind: &str, features: &[String]) {
        if !self.ways.iter().any(|known| known.kind == kind && is_subset(&known.features, features)) {
            self.ways.retain(|known| known.kind != kind || !is_subset(features, &known.features));
            self.ways.push(Way::new(kind, features.into(), std::mem::take(&mut self.unexplained)));
        }
    }

    /// Lets a later run steer around all of its ways from the start.
    pub fn store_ways(&self, finding: &mut Finding) {
        if self.ways.len() > 1 {
            finding.oracle.insert(WAYS.into(), serde_json::json!(self.ways).to_string());
        }
    }

    /// A program's features say little about what another compiler makes of it.
    pub fn has_programs_in(&self, input: Option<Format>) -> bool {
        Suspect::input_of(&self.finding).zip(input).is_none_or(|(own, other)| own == other)
    }

    fn steers(&self, pipeline: &Pipeline) -> bool {
        parts(pipeline).any(|part| part == self.finding.stage)
    }
}

impl Buckets {
    /// Those that are in the output folder.
    pub(super) fn count(&self) -> usize {
        self.0.iter().filter(|bucket| bucket.known.is_none() && bucket.head.is_none()).count()
    }

    pub(super) fn get(&mut self, id: &str) -> Option<&mut Bucket> {
        self.0.iter_mut().find(|bucket| bucket.id == id)
    }

    pub(super) fn remove(&mut self, id: &str) {
        self.0.retain(|bucket| bucket.id != id && bucket.head.as_deref() != Some(id));
    }

    pub(super) fn of_stage<'a>(&'a self, stage: &'a str) -> impl Iterator<Item = &'a Bucket> {
        self.0.iter().filter(move |bucket| bucket.finding.stage == stage)
    }

    pub(super) fn holds_back_its_stage(&self, bucket: &Bucket) -> bool {
        let of_stage = || self.of_stage(&bucket.finding.stage).map(|bucket| bucket.unexplained).sum::<f64>();
        bucket.is_blocking()
            || (bucket.is_steering && bucket.unexplained >= A_RECENT_HIT && of_stage() >= BLOCKING_HITS_OF_A_STAGE)
    }

    pub(super) fn like<'a>(&'a self, failure: &'a Failure) -> impl Iterator<Item = &'a Bucket> {
        self.of_stage(&failure.stage).filter(|bucket| bucket.finding.kind == failure.kind)
    }

    /// The buckets of wrong results in the same pass that have a case whose features, beside these and with as much
    /// plumbing left aside, pass `test`. Those with the fewest features come first.
    fn related(&self, traits: Traits, test: fn(&[String], &[String]) -> bool) -> Vec<String> {
        let (family, own) = (traits.family, traits.family.cores(traits.features));
        // What nearly every program holds does not explain a result that needs an operation or a kind of data.
        let is_plain = |features: &[String]| features.iter().all(|name| family.role(name).0 <= Role::Control);
        let is_bare = |features: &[String]| features.iter().all(|name| family.role(name).0 == Role::Ambient);
        let may_explain = |a: &[String], b: &[String]| traits.pass.is_some() || !is_bare(a) || is_plain(b);
        let passes = |known: &&Arc<[String]>| {
            may_explain(known, traits.features)
                && may_explain(traits.features, known)
                && family.cores(known).iter().zip(&own).any(|(known, own)| test(known, own))
        };
        let alike = self
            .of_stage(traits.stage)
            .filter(|bucket| bucket.finding.kind == Kind::WrongResult && bucket.finding.pass.as_deref() == traits.pass)
            .filter(|bucket| bucket.has_programs_in(traits.input));
        let mut related: Vec<_> = alike
            .filter_map(|bucket| Some((bucket.ways().filter(passes).map(|way| way.len()).min()?, bucket.id.clone())))
            .collect();
        related.sort();
        related.into_iter().map(|(_, id)| id).collect()
    }

    /// The bucket of a minimized wrong result: the closest that explains it, or else one that it explains.
    pub fn home_of(&self, traits: Traits) -> Option<String> {
        self.related(traits, is_subset).pop().or_else(|| self.explained_by(traits).into_iter().next())
    }

    fn explained_by(&self, traits: Traits) -> Vec<String> {
        self.related(traits, |known, own| is_subset(own, known))
    }

    /// The buckets other than `home` that this process opened and that a minimized case explains.
    /// They would have been one with it, had it come first.
    pub(super) fn absorbed_by(&self, traits: Traits, home: &str) -> Vec<Finding> {
        let explained = self.explained_by(traits);
        let is_open = |bucket: &&Bucket| bucket.is_own && bucket.head.is_none() && bucket.id != self.head_of(home);
        let absorbed = self.0.iter().filter(is_open).filter(|bucket| explained.contains(&bucket.id));
        absorbed.map(|bucket| bucket.finding.clone()).collect()
    }

    /// The bucket whose report stands for this one.
    pub fn head_of<'a>(&'a self, id: &'a str) -> &'a str {
        self.0.iter().find(|bucket| bucket.id == id).and_then(|bucket| bucket.head.as_deref()).unwrap_or(id)
    }

    /// The best other report of a finding's defect.
    pub(super) fn kin_of(&self, finding: &Finding) -> Option<&Bucket> {
        let own_head = self.head_of(&finding.bucket);
        let is_kin = |other: &&Bucket| match own_head == finding.bucket {
            true if other.head.as_ref().unwrap_or(&other.id) == own_head => false,
            true => tie(&other.finding, finding).is_some_and(|tie| tie == Tie::Firm || other.head.is_none()),
            false => other.id == own_head,
        };
        let heads: Vec<_> = self.0.iter().filter(is_kin).map(|kin| self.head_of(&kin.id)).collect();
        self.0.iter().filter(|bucket| heads.contains(&&*bucket.id)).min_by_key(|head| rank(&head.finding))
    }

    /// Makes a bucket and its variants variants of `head`.
    pub(super) fn subordinate(&mut self, id: &str, head: &str) {
        let moved = self.0.iter_mut().filter(|bucket| bucket.id == id || bucket.head.as_deref() == Some(id));
        moved.filter(|bucket| bucket.id != head).for_each(|bucket| bucket.head = Some(head.into()));
    }

    /// The bucket of a minimized wrong result, if it has a case that needs no more than this one.
    pub(super) fn covering(&mut self, suspect: &Suspect) -> Option<String> {
        let traits = Traits::of_suspect(suspect)?;
        let id = self.home_of(traits)?;
        let joins_others = self.explained_by(traits).iter().any(|other| self.head_of(other) != self.head_of(&id));
        (self.get(&id)?.press(suspect.original.family().name(), &suspect.features) && !joins_others).then_some(id)
    }

    /// Takes note of a stored finding, and returns whether its bucket is new.
    pub fn learn(&mut self, finding: &Finding) -> bool {
        let is_new = self.get(&finding.bucket).is_none();
        if is_new {
            self.0.push(Bucket {
                id: finding.bucket.clone(),
                finding: finding.clone(),
                head: None,
                is_own: false,
                is_in_hand: false,
                hits: 0,
                unexplained: 0.0,
                known: None,
                is_steering: false,
                investigations: 1,
                ways: Vec::new(),
            });
        }
        if let Some((bucket, family)) = self.get(&finding.bucket).zip(family_of_minimized(finding)) {
            bucket.finding = Finding { first_seen_seconds: bucket.finding.first_seen_seconds, ..finding.clone() };
            bucket.add_way(family.name(), &finding.features);
            let others = finding.oracle.get(WAYS).and_then(|ways| serde_json::from_str::<Vec<Way>>(ways).ok());
            others.into_iter().flatten().for_each(|way| bucket.add_way(&way.kind, &way.features));
        }
        for variant in Suspect::variants_of(finding) {
            if self.get(&variant.bucket).is_none() {
                self.learn(&variant);
                self.subordinate(&variant.bucket, &finding.bucket);
            }
        }
        is_new
    }

    /// Draws the combinations that the next program of a pipeline is to avoid.
    pub(super) fn draw_avoided(
        &mut self,
        kind: &str,
        pipeline: &Pipeline,
        random: &mut fastrand::Rng,
    ) -> Vec<Arc<[String]>> {
        let mut ways = Vec::new();
        for bucket in self.0.iter_mut().filter(|bucket| bucket.steers(pipeline)) {
            (bucket.is_steering, bucket.unexplained) = (true, bucket.unexplained * FADING);
            ways.extend(bucket.ways.iter_mut().filter(|way| way.kind == kind));
        }
        let count = ways.len();
        ways.into_iter().filter_map(|way| way.draw(count, random).then(|| way.features.clone())).collect()
    }

    pub(super) fn avoided(&self, kind: &str, pipeline: &Pipeline) -> Vec<Avoided> {
        let buckets = self.0.iter().filter(|bucket| bucket.steers(pipeline));
        let ways = buckets.flat_map(|bucket| bucket.ways.iter().map(move |way| (bucket, way)));
        let avoided = |(bucket, way): (&Bucket, &Way)| {
            let percent = way.percent_avoided().filter(|_| way.kind == kind)?;
            Some(Avoided {
                stage: bucket.finding.stage.clone(),
                bucket: self.head_of(&bucket.id).into(),
                features: way.features.to_vec(),
                percent,
            })
        };
        ways.filter_map(avoided).collect()
    }
}
