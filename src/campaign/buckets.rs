//! The bugs known so far, and the combinations of features that lead to each.

use super::schedule::Lane;
use crate::families;
use crate::oracle::Failure;
use crate::suspect::Suspect;
use diverge_triage::{Finding, Kind};
use std::path::PathBuf;
use std::sync::Arc;

/// A hit closes this much of the gap to always avoiding its trigger.
const PRESSURE_OF_A_HIT: f64 = 0.2;
/// Each program eases it a little, so that a combination is never given up for good.
const EASING: f64 = 0.9998;

/// The features of one minimized case of a bucket.
pub(super) struct Trigger {
    family: String,
    features: Arc<[String]>,
    /// The share of programs that avoid the combination.
    pressure: f64,
}

pub(super) struct Bucket {
    pub id: String,
    pub stage: String,
    pub kind: Kind,
    pub pass: Option<String>,

    /// The cases that have been taken up for minimizing.
    pub investigations: u32,
    /// Where it is stored and how often it was hit, if this campaign opened it.
    pub folder: Option<PathBuf>,
    pub hits: u64,
    first_seen_seconds: f64,
    triggers: Vec<Trigger>,
}

#[derive(Default)]
pub(super) struct Buckets(Vec<Bucket>);

pub(super) fn is_subset(part: &[String], whole: &[String]) -> bool {
    part.iter().all(|feature| whole.contains(feature))
}

impl Bucket {
    /// Makes the generator avoid more often a known way to this bug that `features` holds. Returns whether there is one.
    pub fn press(&mut self, family: &str, features: &[String]) -> bool {
        let found =
            self.triggers.iter_mut().find(|trigger| trigger.family == family && is_subset(&trigger.features, features));
        found.map(|trigger| trigger.pressure += (1.0 - trigger.pressure) * PRESSURE_OF_A_HIT).is_some()
    }

    /// The features of each of its minimized cases.
    pub fn ways(&self) -> impl Iterator<Item = &Arc<[String]>> {
        self.triggers.iter().map(|trigger| &trigger.features)
    }

    fn steers(&self, lane: &Lane) -> bool {
        lane.parts().any(|part| part == self.stage)
    }
}

impl Buckets {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&mut self, id: &str) -> Option<&mut Bucket> {
        self.0.iter_mut().find(|bucket| bucket.id == id)
    }

    pub fn first_seen(&mut self, id: &str) -> Option<f64> {
        self.get(id).map(|bucket| bucket.first_seen_seconds)
    }

    pub fn remove(&mut self, id: &str) {
        self.0.retain(|bucket| bucket.id != id);
    }

    pub fn of_stage<'a>(&'a self, stage: &'a str) -> impl Iterator<Item = &'a Bucket> {
        self.0.iter().filter(move |bucket| bucket.stage == stage)
    }

    pub fn like<'a>(&'a self, failure: &'a Failure) -> impl Iterator<Item = &'a Bucket> {
        self.of_stage(&failure.stage).filter(|bucket| bucket.kind == failure.kind)
    }

    /// The buckets of wrong results in the suspect's pass that have a case whose features, beside the suspect's and
    /// with as much plumbing left aside, pass `test`. Those with the fewest features come first.
    fn related(&self, suspect: &Suspect, test: fn(&[String], &[String]) -> bool) -> Vec<String> {
        let (family, own) = (suspect.case.family(), suspect.case.family().cores(&suspect.features));
        let passes = |known: &&Arc<[String]>| family.cores(known).iter().zip(&own).any(|(known, own)| test(known, own));
        let alike = self
            .like(&suspect.failure)
            .filter(|bucket| bucket.kind == Kind::WrongResult && bucket.pass == suspect.failure.pass);
        let mut related: Vec<_> = alike
            .filter_map(|bucket| Some((bucket.ways().filter(passes).map(|way| way.len()).min()?, bucket.id.clone())))
            .collect();
        related.sort();
        related.into_iter().map(|(_, id)| id).collect()
    }

    /// The bucket of a minimized wrong result: the closest that explains it, or else one that it explains.
    pub fn home_of(&self, suspect: &Suspect) -> Option<String> {
        self.related(suspect, is_subset).pop().or_else(|| self.explained_by(suspect).into_iter().next())
    }

    fn explained_by(&self, suspect: &Suspect) -> Vec<String> {
        self.related(suspect, |known, own| is_subset(own, known))
    }

    /// Takes out the buckets other than `home` that this campaign opened and that a minimized case explains.
    /// They would have been one with it, had it come first.
    pub fn absorb(&mut self, suspect: &Suspect, home: &str) -> Vec<Bucket> {
        let explained = self.explained_by(suspect);
        self.0
            .extract_if(.., |bucket| bucket.id != home && bucket.folder.is_some() && explained.contains(&bucket.id))
            .collect()
    }

    /// The bucket of a minimized wrong result, if it has a case that needs no more than this one.
    pub fn covering(&mut self, suspect: &Suspect) -> Option<String> {
        let id = self.home_of(suspect)?;
        let joins_others = self.explained_by(suspect).iter().any(|other| *other != id);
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
                investigations: 1,
                folder: None,
                hits: 0,
                first_seen_seconds,
                triggers: Vec::new(),
            });
        }
        // A finding from `triage` has no features, which must not be taken to mean that it needs none.
        let family = Suspect::family_of(finding).filter(|&name| finding.minimized && families::named(name).is_ok());
        if let Some((bucket, family)) = self.get(&finding.bucket).zip(family.map(String::from)) {
            bucket.pass = finding.pass.clone();

            bucket.triggers.retain(|known| known.family != family || !is_subset(&finding.features, &known.features));
            if !bucket
                .triggers
                .iter()
                .any(|known| known.family == family && is_subset(&known.features, &finding.features))
            {
                bucket.triggers.push(Trigger { family, features: finding.features.clone().into(), pressure: 0.5 });
            }
        }
        is_new
    }

    /// Draws the combinations that the next program of a lane is to avoid.
    pub fn draw_avoided(&mut self, lane: &Lane, random: &mut fastrand::Rng) -> Vec<Arc<[String]>> {
        let triggers = self.0.iter_mut().filter(|bucket| bucket.steers(lane)).flat_map(|bucket| &mut bucket.triggers);
        let draw = |trigger: &mut Trigger| {
            trigger.pressure *= EASING;
            (random.f64() < trigger.pressure).then(|| trigger.features.clone())
        };
        triggers.filter(|trigger| trigger.family == lane.family.name()).filter_map(draw).collect()
    }

    pub fn triggers_of(&self, lane: &Lane) -> Vec<(String, Vec<String>)> {
        let own = |bucket: &'_ Bucket| -> Vec<(String, Vec<String>)> {
            let triggers = bucket.triggers.iter().filter(|trigger| trigger.family == lane.family.name());
            triggers.map(|trigger| (bucket.id.clone(), trigger.features.to_vec())).collect()
        };
        self.0.iter().filter(|bucket| bucket.steers(lane)).flat_map(own).collect()
    }
}
