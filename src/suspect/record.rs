//! A suspect as a stored finding, and back.

use super::Suspect;
use super::conditions::needs_poison;
use crate::families::{self, Case, Reproducer};
use crate::oracle::{Failure, Lab, Route, Status};
use anyhow::Context;
use diverge_targets::{Catalog, Format, POISONED_HEAP, Validator};
use diverge_triage::finding::{Compiler, Condition, Variant};
use diverge_triage::{Attachment, Contents, Finding, Kind, StoredFinding, render};
use std::sync::Arc;

// The keys of `Finding::oracle`.
const FAMILY: &str = "kind";
const KEY: &str = "key";
const FLAGS: &str = "flags";
const POSITION: &str = "position";
const INPUT: &str = "input";
const COMPONENTS: &str = "components";
const NEIGHBOURS: &str = "neighbours";
const UNCONFIRMED: &str = "unconfirmed";

impl Suspect {
    /// The finding and its files. This runs no compiler.
    pub fn record(&self, bucket: String, lab: &Lab) -> (Finding, Contents) {
        let (failure, pipeline) = (&self.failure, &self.route.pipeline);
        let (identity, level) = match (pipeline.steps.get(failure.position), &pipeline.device) {
            (Some(step), _) => (step.stage.identity(), (step.stage.levels.len() > 1).then_some(&step.level.name)),
            (None, Some(step)) => (step.device.identity(), (step.device.levels.len() > 1).then_some(&step.level.name)),
            (None, None) => (Default::default(), None),
        };
        let Reproducer { source, extra, mut commands, graph } = self.case.reproducer(&self.route, failure, lab);
        if needs_poison(&self.conditions) {
            let (name, value) = POISONED_HEAP;
            commands.iter_mut().for_each(|words| _ = words.splice(..0, ["env".into(), format!("{name}={value}")]));
        }
        // Another device or version is a larger change than taking a feature out.
        let (elsewhere, settings): (Vec<_>, Vec<_>) =
            self.conditions.iter().cloned().partition(|condition| condition.change.starts_with("run "));
        let withouts = self
            .features
            .iter()
            .map(|feature| Condition { change: format!("without {feature}"), outcome: Status::Fixed });
        let components = pipeline.steps.get(failure.position).map(|step| step.stage.components());
        let oracle = [
            (INPUT, pipeline.input().to_string()),
            (COMPONENTS, serde_json::json!(components.unwrap_or_default()).to_string()),
            (NEIGHBOURS, serde_json::json!(self.neighbours).to_string()),
            (FAMILY, self.original.family().name().to_owned()),
            (KEY, failure.key.clone()),
            (FLAGS, serde_json::json!(self.route.flags).to_string()),
            (POSITION, failure.position.to_string()),
        ];
        let unconfirmed = (!self.is_confirmed).then(|| (UNCONFIRMED, "true".to_owned()));
        let mut finding = Finding {
            bucket,
            kind: failure.kind,
            stage: failure.stage.clone(),
            title: self.title(),
            message: failure.message.clone(),
            pipeline: pipeline.to_string(),
            level: level.cloned(),
            flags: self.route.flags.get(failure.position).cloned().unwrap_or_default(),
            pass: failure.pass.clone(),
            frames: failure.frames.clone(),
            compiler: Compiler {
                name: failure.stage.clone(),
                version: identity.version.unwrap_or_default(),
                hash: identity.hash.unwrap_or_default(),
            },
            seed: self.seed,
            features: self.features.clone(),
            reproduction: self.rate,
            minimized: self.is_minimized,
            commands,
            comparison: failure.comparison.clone(),
            conditions: settings.into_iter().chain(withouts).chain(elsewhere).collect(),
            graph,
            oracle: oracle.into_iter().chain(unconfirmed).map(|(key, value)| (key.to_owned(), value)).collect(),
            ..Finding::default()
        };
        let test = self.owner_test(&finding, &source);
        let test = test.filter(|test| extra.iter().all(|file| file.name != test.name) && test.name != source.name);
        finding.test = test.as_ref().map(|test| test.name.clone());
        let contents = Contents {
            repro: source,
            original: Some(Attachment::new("original.program", self.original.text())),
            minimized: Some(Attachment::new("minimized.program", self.case.text())),
            log: failure.log.clone(),
            examples: Vec::new(),
            extra: extra.into_iter().chain(test).collect(),
        };
        (finding, contents)
    }

    /// A test in the format of the project that owns the bug.
    fn owner_test(&self, finding: &Finding, source: &Attachment) -> Option<Attachment> {
        if source.name.to_lowercase().ends_with(".py") {
            return Some(render::pytest(finding, source));
        }
        // A later stage fails on what the earlier ones made, which we do not keep.
        let step = self
            .route
            .pipeline
            .steps
            .first()
            .filter(|step| self.failure.position == 0 && step.stage.input == Format::Spirv)?;
        let module = self.case.emit("spirv")?;
        render::crate_test(finding, &module, &Validator::flags(&module, &step.stage.validate))
    }

    /// One wrong value says little, so a wrong result is named after what it needs. The store names the rest.
    fn title(&self) -> String {
        if self.failure.kind != Kind::WrongResult || self.features.is_empty() {
            return String::new();
        }
        let pass = self.failure.pass.as_ref().map_or(String::new(), |pass| format!(" in {pass}"));
        format!("{} gives a wrong result{pass} with {}", self.failure.stage, self.features.join(", "))
    }

    /// The name of the family that generated a stored finding.
    pub fn family_of(finding: &Finding) -> Option<&str> {
        finding.oracle.get(FAMILY).map(String::as_str)
    }

    /// The format in which a finding's program entered its pipeline.
    pub fn input_of(finding: &Finding) -> Option<Format> {
        serde_json::from_value(finding.oracle.get(INPUT)?.as_str().into()).ok()
    }

    pub fn key_of(finding: &Finding) -> &str {
        finding.oracle.get(KEY).map_or("", String::as_str)
    }

    /// The [components](diverge_targets::Stage::components) of the stage that is to blame.
    pub fn components_of(finding: &Finding) -> Vec<String> {
        list(finding, COMPONENTS)
    }

    pub fn neighbours_of(finding: &Finding) -> Vec<String> {
        list(finding, NEIGHBOURS)
    }

    /// A finding for each variant, with as much as is kept of it.
    pub fn variants_of(finding: &Finding) -> impl Iterator<Item = Finding> {
        finding.variants.iter().cloned().map(|Variant { bucket, kind, stage, pass, message, features, .. }| {
            let oracle = finding.oracle.get_key_value(FAMILY).map(|(key, name)| (key.clone(), name.clone()));
            let (minimized, oracle) = (!features.is_empty(), oracle.into_iter().collect());
            Finding { bucket, kind, stage, pass, message, features, minimized, oracle, ..Finding::default() }
        })
    }

    /// Keeps a campaign from taking a finding for one of its own programs.
    pub fn forget_family(finding: &mut Finding) {
        finding.oracle.remove(FAMILY);
    }

    /// Reads a finding that [`Suspect::record`] made. Its stages are looked up by name in `catalog`.
    pub fn restore(stored: &StoredFinding, catalog: &Catalog) -> anyhow::Result<Suspect> {
        let route = Suspect::stored_route(&stored.finding, catalog)?;
        let files = &stored.finding.files;
        let original = Suspect::stored_program(stored, files.original.as_deref())?;
        let case = Suspect::stored_program(stored, files.minimized.as_deref())?;
        Ok(Suspect { original, ..Suspect::restore_case(stored, case, route)? })
    }

    pub fn stored_route(finding: &Finding, catalog: &Catalog) -> anyhow::Result<Route> {
        Route::restore(catalog, &finding.pipeline, serde_json::from_str(field(finding, FLAGS)?)?)
    }

    pub fn stored_program(stored: &StoredFinding, name: Option<&str>) -> anyhow::Result<Arc<dyn Case>> {
        let name = name.context("it holds no generated program")?;
        families::parse(&stored.read_file(name)?).with_context(|| format!("cannot read {name:?}"))
    }

    /// A finding's failure, to be looked for in this case and on this route.
    pub fn restore_case(stored: &StoredFinding, case: Arc<dyn Case>, route: Route) -> anyhow::Result<Suspect> {
        let finding = &stored.finding;
        let failure = Failure {
            kind: finding.kind,
            stage: finding.stage.clone(),
            position: field(finding, POSITION)?.parse::<usize>()?.min(route.pipeline.steps.len()),
            message: finding.message.clone(),
            key: field(finding, KEY)?.clone(),
            pass: finding.pass.clone(),
            frames: finding.frames.clone(),
            log: stored.contents()?.log,
            comparison: finding.comparison.clone(),
            input: None,
            is_only_undefined: false,
            invocation: finding.comparison.iter().find(|value| value.differs).and_then(|value| value.lane).unwrap_or(0),
        };
        Ok(Suspect {
            rate: finding.reproduction,
            is_confirmed: !finding.oracle.contains_key(UNCONFIRMED),
            is_minimized: finding.minimized,
            features: finding.features.clone(),
            ..Suspect::new(case, route, failure, finding.seed)
        })
    }
}

fn list(finding: &Finding, key: &str) -> Vec<String> {
    finding.oracle.get(key).and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
}

fn field<'a>(finding: &'a Finding, key: &str) -> anyhow::Result<&'a String> {
    finding.oracle.get(key).with_context(|| format!("its finding.json has no oracle.{key}"))
}
