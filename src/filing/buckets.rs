//! The bugs known so far, and the combinations of features that lead to each.

use super::steering::Way;
use crate::families::{self, Family};
use crate::oracle::Failure;
use crate::suspect::Suspect;
use diverge_targets::Pipeline;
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
    pub stage: String,
    pub kind: Kind,
    pub pass: Option<String>,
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
    pub first_seen_seconds: f64,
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
    pass: Option<&'a str>,
    features: &'a [String],
}

impl<'a> Traits<'a> {
    pub(super) fn of_suspect(suspect: &'a Suspect) -> Option<Traits<'a>> {
        let Failure { kind, stage, pass, .. } = &suspect.failure;
        let traits =
            Traits { family: suspect.case.family(), stage, pass: pass.as_deref(), features: &suspect.features };
        (*kind == Kind::WrongResult).then_some(traits)
    }

    pub fn of(finding: &'a Finding) -> Option<Traits<'a>> {
        let Finding { kind, stage, pass, features, .. } = finding;
        let traits = Traits { family: family_of_minimized(finding)?, stage, pass: pass.as_deref(), features };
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

    fn steers(&self, pipeline: &Pipeline) -> bool {
        parts(pipeline).any(|part| part == self.stage)
    }
}

impl Buckets {
    /// Those that are in the output folder.
    pub(super) fn count(&self) -> usize {
        self.0.iter().filter(|bucket| bucket.known.is_none()).count()
    }

    pub(super) fn get(&mut self, id: &str) -> Option<&mut Bucket> {
        self.0.iter_mut().find(|bucket| bucket.id == id)
    }

    pub(super) fn remove(&mut self, id: &str) {
        self.0.retain(|bucket| bucket.id != id);
    }

    pub(super) fn of_stage<'a>(&'a self, stage: &'a str) -> impl Iterator<Item = &'a Bucket> {
        self.0.iter().filter(move |bucket| bucket.stage == stage)
    }

    pub(super) fn holds_back_its_stage(&self, bucket: &Bucket) -> bool {
        let of_stage = || self.of_stage(&bucket.stage).map(|bucket| bucket.unexplained).sum::<f64>();
        bucket.is_blocking()
            || (bucket.is_steering && bucket.unexplained >= A_RECENT_HIT && of_stage() >= BLOCKING_HITS_OF_A_STAGE)
    }

    pub(super) fn like<'a>(&'a self, failure: &'a Failure) -> impl Iterator<Item = &'a Bucket> {
        self.of_stage(&failure.stage).filter(|bucket| bucket.kind == failure.kind)
    }

    /// The buckets of wrong results in the same pass that have a case whose features, beside these and with as much
    /// plumbing left aside, pass `test`. Those with the fewest features come first.
    fn related(&self, traits: Traits, test: fn(&[String], &[String]) -> bool) -> Vec<String> {
        let (family, own) = (traits.family, traits.family.cores(traits.features));
        let passes = |known: &&Arc<[String]>| family.cores(known).iter().zip(&own).any(|(known, own)| test(known, own));
        let alike = self
            .of_stage(traits.stage)
            .filter(|bucket| bucket.kind == Kind::WrongResult && bucket.pass.as_deref() == traits.pass);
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

    /// Takes out the buckets other than `home` that this process opened and that a minimized case explains.
    /// They would have been one with it, had it come first.
    pub(super) fn absorb(&mut self, traits: Traits, home: &str) -> Vec<Bucket> {
        let explained = self.explained_by(traits);
        self.0.extract_if(.., |bucket| bucket.id != home && bucket.is_own && explained.contains(&bucket.id)).collect()
    }

    /// The bucket of a minimized wrong result, if it has a case that needs no more than this one.
    pub(super) fn covering(&mut self, suspect: &Suspect) -> Option<String> {
        let traits = Traits::of_suspect(suspect)?;
        let id = self.home_of(traits)?;
        let joins_others = self.explained_by(traits).iter().any(|other| *other != id);
        (self.get(&id)?.press(suspect.original.family().name(), &suspect.features) && !joins_others).then_some(id)
    }

    /// Takes note of a stored finding, and returns whether its bucket is new.
    pub fn learn(&mut self, finding: &Finding) -> bool {
        let is_new = self.get(&finding.bucket).is_none();
        if is_new {
            let Finding { bucket, stage, kind, pass, first_seen_seconds, .. } = finding.clone();
            self.0.push(Bucket {
                id: bucket,
                stage,
                kind,
                pass,
                is_own: false,
                is_in_hand: false,
                hits: 0,
                unexplained: 0.0,
                known: None,
                first_seen_seconds,
                is_steering: false,
                investigations: 1,
                ways: Vec::new(),
            });
        }
        if let Some((bucket, family)) = self.get(&finding.bucket).zip(family_of_minimized(finding)) {
            bucket.pass = finding.pass.clone();
            bucket.add_way(family.name(), &finding.features);
            let others = finding.oracle.get(WAYS).and_then(|ways| serde_json::from_str::<Vec<Way>>(ways).ok());
            others.into_iter().flatten().for_each(|way| bucket.add_way(&way.kind, &way.features));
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
                stage: bucket.stage.clone(),
                bucket: bucket.id.clone(),
                features: way.features.to_vec(),
                percent,
            })
        };
        ways.filter_map(avoided).collect()
    }
}
