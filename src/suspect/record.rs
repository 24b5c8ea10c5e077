//! A suspect as a stored finding, and back.

use super::Suspect;
use crate::families::{self, Reproducer};
use crate::oracle::{Failure, Lab, Route, Status};
use anyhow::Context;
use diverge_targets::Catalog;
use diverge_triage::finding::{Compiler, Condition};
use diverge_triage::{Attachment, Contents, Finding, Kind, StoredFinding};

// The keys of `Finding::oracle`.
const FAMILY: &str = "kind";
const KEY: &str = "key";
const FLAGS: &str = "flags";
const POSITION: &str = "position";
const UNCONFIRMED: &str = "unconfirmed";

impl Suspect {
    /// The finding and its files. This runs no compiler.
    pub fn record(&self, bucket: String, lab: &Lab) -> (Finding, Contents) {
        let (failure, pipeline) = (&self.failure, &self.route.pipeline);
        let (identity, level) = match (pipeline.steps.get(failure.position), &pipeline.device) {
            (Some(step), _) => (step.stage.identity(), Some(&step.level.name).filter(|_| step.stage.levels.len() > 1)),
            (None, Some(step)) => {
                (step.device.identity(), Some(&step.level.name).filter(|_| step.device.levels.len() > 1))
            }
            (None, None) => (Default::default(), None),
        };
        let Reproducer { source, extra, commands, graph } = self.case.reproducer(&self.route, failure, lab);
        let withouts = self
            .features
            .iter()
            .map(|feature| Condition { change: format!("without {feature}"), outcome: Status::Fixed });
        let oracle = [
            (FAMILY, self.original.family().name().to_owned()),
            (KEY, failure.key.clone()),
            (FLAGS, serde_json::json!(self.route.flags).to_string()),
            (POSITION, failure.position.to_string()),
        ];
        let unconfirmed = (!self.is_confirmed).then(|| (UNCONFIRMED, "true".to_owned()));
        let finding = Finding {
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
            conditions: self.conditions.iter().cloned().chain(withouts).collect(),
            graph,
            oracle: oracle.into_iter().chain(unconfirmed).map(|(key, value)| (key.to_owned(), value)).collect(),
            ..Finding::default()
        };
        let contents = Contents {
            repro: source,
            original: Some(Attachment::new("original.program", self.original.text())),
            minimized: Some(Attachment::new("minimized.program", self.case.text())),
            log: failure.log.clone(),
            examples: Vec::new(),
            extra,
        };
        (finding, contents)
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

    /// Reads a finding that [`Suspect::record`] made. Its stages are looked up by name in `catalog`.
    pub fn restore(stored: &StoredFinding, catalog: &Catalog) -> anyhow::Result<Suspect> {
        let finding = &stored.finding;
        let field =
            |key: &str| finding.oracle.get(key).with_context(|| format!("its finding.json has no oracle.{key}"));
        let case = |name: &Option<String>| {
            let name = name.as_deref().context("it holds no generated program")?;
            families::parse(&stored.read_file(name)?).with_context(|| format!("cannot read {name:?}"))
        };
        let route = Route::restore(catalog, &finding.pipeline, serde_json::from_str(field(FLAGS)?)?)?;
        let failure = Failure {
            kind: finding.kind,
            stage: finding.stage.clone(),
            position: field(POSITION)?.parse::<usize>()?.min(route.pipeline.steps.len()),
            message: finding.message.clone(),
            key: field(KEY)?.clone(),
            pass: finding.pass.clone(),
            frames: finding.frames.clone(),
            log: stored.contents()?.log,
            comparison: finding.comparison.clone(),
            invocation: finding.comparison.iter().find(|value| value.differs).and_then(|value| value.lane).unwrap_or(0),
        };
        Ok(Suspect {
            original: case(&finding.files.original)?,
            rate: finding.reproduction,
            is_confirmed: !finding.oracle.contains_key(UNCONFIRMED),
            is_minimized: finding.minimized,
            features: finding.features.clone(),
            ..Suspect::new(case(&finding.files.minimized)?, route, failure, finding.seed)
        })
    }
}
