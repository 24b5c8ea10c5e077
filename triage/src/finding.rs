//! One bug, as `finding.json` records it.

use crate::text::{one_line, shorten};
use crate::{Decision, Kind, Mark, Scrubber, Standing};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Raised only when an older diverge would misread a finding. Keys may be added without it.
pub const FORMAT_VERSION: u32 = 1;

const MAX_TITLE_CHARACTERS: usize = 120;

/// Fill in what is known and take the rest from `Finding::default()`. The store sets the fields that say so.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// Set by the store.
    pub format_version: u32,
    /// From [`crate::bucket_id`].
    pub bucket: String,
    pub kind: Kind,
    /// The stage that is to blame.
    pub stage: String,
    /// How often the bug was hit. Loading raises it to the sum of [`crate::Store::add_hits`].
    pub count: u64,
    pub message: String,
    /// The name of the file that a maintainer reads. Set by the store.
    pub repro: String,
    /// If empty, the store makes one from the stage, kind and message.
    pub title: String,
    /// As `--target` takes it, such as `naga:default+interp`.
    pub pipeline: String,
    pub level: Option<String>,
    pub flags: Vec<String>,
    /// The pass that is to blame.
    pub pass: Option<String>,
    pub frames: Vec<String>,
    pub compiler: Compiler,
    /// Set by the store, if empty.
    pub diverge_version: String,
    pub seed: Option<u64>,
    /// The features without which the failure vanishes.
    pub features: Vec<String>,
    /// Only for a failure that does not show every time.
    pub reproduction: Option<Reproduction>,
    /// Minimization ran to its end.
    pub minimized: bool,
    /// Seconds into the run.
    pub first_seen_seconds: f64,
    /// Commands, as words, that show the failure with only the compiler's tools when run in the finding's folder.
    pub commands: Vec<Vec<String>>,
    pub comparison: Vec<ComparedValue>,
    /// The smallest change first.
    pub conditions: Vec<Condition>,
    pub graph: Option<Graph>,
    /// Other buckets that are taken for the same defect.
    pub variants: Vec<Variant>,
    /// The one of the extra files that is a test for the compiler's own suite.
    pub test: Option<String>,
    /// Set by the store.
    pub files: FileNames,
    /// Whatever the oracle needs to know the failure again. Shown nowhere.
    pub oracle: BTreeMap<String, String>,
    /// The size of the reproducer. Set by the store.
    pub repro_bytes: u64,
    /// Microseconds since 1970. Set by the store.
    pub saved_at: u64,
    /// From `mark.json`, which stays when a better finding takes this one's place.
    #[serde(skip)]
    pub mark: Option<Mark>,
    /// Set by a run that has known findings or a baseline to compare it with, and not stored.
    #[serde(skip)]
    pub standing: Option<Standing>,
}

/// A finding's defect in another wording, at another type or in another stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variant {
    pub bucket: String,
    pub kind: Kind,
    pub stage: String,
    pub pass: Option<String>,
    pub message: String,
    pub features: Vec<String>,
    /// Its smallest program, in the stored form.
    pub program: String,
}

/// The build that was really used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compiler {
    pub name: String,
    pub version: String,
    pub hash: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reproduction {
    pub failures: u32,
    pub attempts: u32,
}

/// One output of one lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComparedValue {
    /// The buffer and field, such as `out.total`.
    pub place: String,
    pub lane: Option<u32>,
    pub expected: String,
    pub actual: String,
    pub differs: bool,
}

/// What happens to the failure when one thing is changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// Such as `level O0` or `without loops`.
    pub change: String,
    pub outcome: Outcome,
}

/// The result of running a reproducer again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Failing,
    Fixed,
    Changed,
    CouldNotRun,
}

impl Outcome {
    pub const ALL: [Outcome; 4] = [Outcome::Fixed, Outcome::Failing, Outcome::Changed, Outcome::CouldNotRun];

    pub fn description(self) -> &'static str {
        match self {
            Outcome::Failing => "still fails",
            Outcome::Fixed => "goes away",
            Outcome::Changed => "fails differently",
            Outcome::CouldNotRun => "could not run",
        }
    }
}

/// A control-flow graph whose entry is its first node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// The label of each block.
    pub nodes: Vec<String>,
    pub edges: Vec<Edge>,
}

/// A branch between two indices of [`Graph::nodes`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    #[serde(default)]
    pub label: String,
}

/// The names of the parts of [`crate::Contents`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileNames {
    pub original: Option<String>,
    pub minimized: Option<String>,
    pub log: Option<String>,
    pub examples: Vec<String>,
    pub extra: Vec<String>,
}

impl Finding {
    /// Its mark, unless that was taken back.
    pub fn decision(&self) -> Option<&Decision> {
        self.mark.as_ref().map(|mark| &mark.decision).filter(|decision| **decision != Decision::Open)
    }

    /// With nothing to compare it with, a finding is new until it is marked.
    pub fn standing_or_mark(&self) -> Standing {
        self.standing.unwrap_or(if self.decision().is_some() { Standing::Known } else { Standing::New })
    }

    /// Each bucket keeps its shortest program.
    pub fn add_variants(&mut self, variants: Vec<Variant>) {
        for variant in variants.into_iter().filter(|variant| variant.bucket != self.bucket) {
            match self.variants.iter_mut().find(|known| known.bucket == variant.bucket) {
                Some(known) => {
                    let size = |variant: &Variant| (variant.features.is_empty(), variant.program.len());
                    if size(&variant) < size(known) {
                        *known = variant;
                    }
                }
                None => self.variants.push(variant),
            }
        }
    }

    pub(crate) fn file_names(&self) -> impl Iterator<Item = &String> {
        let FileNames { original, minimized, log, examples, extra } = &self.files;
        [&self.repro].into_iter().chain(original).chain(minimized).chain(log).chain(examples).chain(extra)
    }

    /// Orders the findings of one bucket, best last: minimized, then small, then recent.
    pub(crate) fn merit(&self) -> impl Ord + use<> {
        (self.minimized, std::cmp::Reverse(self.repro_bytes), self.saved_at)
    }

    /// The commands, unless it takes our interpreter to see that their result is wrong. A script checks its own.
    pub(crate) fn standalone_commands(&self) -> &[Vec<String>] {
        if self.kind == Kind::WrongResult && !self.repro.ends_with(".py") { &[] } else { &self.commands }
    }

    pub(crate) fn default_title(&self) -> String {
        let failure = match self.kind {
            Kind::WrongResult => "gives a wrong result",
            Kind::Crash => "crashes",
            Kind::Hang => "hangs",
            Kind::InvalidOutput => "gives invalid output",
            Kind::Rejected => "rejects a valid program",
        };
        let place = self.pass.as_ref().map(|pass| format!(" in {pass}")).unwrap_or_default();
        let title = one_line(&format!("{} {failure}{place}: {}", self.stage, self.message));
        shorten(title.trim_end_matches(':'), MAX_TITLE_CHARACTERS)
    }

    pub(crate) fn scrub(&mut self, scrubber: &Scrubber) {
        let changes = self.conditions.iter_mut().map(|condition| &mut condition.change);
        let prose = [&mut self.title, &mut self.message, &mut self.compiler.version];
        let wordings = self.variants.iter_mut().map(|variant| &mut variant.message);
        for text in prose.into_iter().chain(changes).chain(wordings) {
            *text = scrubber.text(text);
        }
        // These are run or compared later, so a word that only looks like the user's name must survive.
        let words = self.commands.iter_mut().flatten().chain(&mut self.flags).chain(&mut self.frames);
        for word in words.chain(self.oracle.values_mut()).chain(&mut self.pass).chain([&mut self.compiler.name]) {
            *word = scrubber.paths(word);
        }
    }
}
