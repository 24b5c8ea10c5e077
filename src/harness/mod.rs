//! The body of a cargo-fuzz target: the campaign's generators and oracle, with the compiler in this process.

mod flags;
mod fuzzer;

pub use fuzzer::{ARTIFACT_PREFIXES, Fuzzer};

use crate::families::{self, Case, Family, Withheld};
use crate::oracle::{Failure, Lab, Route, Verdict};
use anyhow::{Context, ensure};
use arbitrary::Unstructured;
use diverge_targets::{Catalog, CompileFunction, Pipeline, Step};
use std::sync::Arc;

/// Makes this program a cargo-fuzz target for a [`Harness`]. The crate must depend on `libfuzzer-sys`.
#[macro_export]
macro_rules! fuzz_target {
    ($harness:expr) => {
        static FUZZER: std::sync::LazyLock<$crate::harness::Fuzzer> =
            std::sync::LazyLock::new(|| $crate::harness::Fuzzer::start(|| $harness));
        libfuzzer_sys::fuzz_target!(init: std::sync::LazyLock::force(&FUZZER), |data: &[u8]| -> libfuzzer_sys::Corpus {
            if FUZZER.run(data) { libfuzzer_sys::Corpus::Keep } else { libfuzzer_sys::Corpus::Reject }
        });
    };
}

/// A compiler that runs in this process, and the programs to test it on.
pub struct Harness {
    catalog: Catalog,
    stage: String,
    lanes: Vec<Lane>,
    /// Declares a function of the user's as a stage, which this program then serves as the command of.
    configuration: Option<String>,
}

/// One kind of program at one level.
struct Lane {
    family: &'static dyn Family,
    pipeline: Pipeline,
    lacking: Vec<String>,
}

/// The program that a fuzzer's input stands for, on one of so many lanes, and that lane. The first byte picks it.
pub fn decode(
    data: &[u8],
    lanes: usize,
    generate: impl FnOnce(usize, &mut Unstructured) -> Arc<dyn Case>,
) -> (usize, Arc<dyn Case>) {
    // libFuzzer starts with a few bytes and adds more slowly, and a program takes hundreds. The rest are drawn
    // from the first few, so that changing a later byte still changes one decision.
    let mut padded = diverge_generators::entropy(Unstructured::new(data).arbitrary::<u32>().unwrap_or(0).into());
    padded.splice(..data.len().min(padded.len()), data.iter().copied());
    let lane = usize::from(padded[0]) % lanes;
    (lane, generate(lane, &mut Unstructured::new(&padded[1..])))
}

impl Harness {
    /// Tests a compiler that is linked into diverge. `kind` and `stage` are as `diverge fuzz` takes them.
    pub fn new(kind: &str, stage: &str) -> anyhow::Result<Harness> {
        Harness::on(Catalog::load(None)?, &[families::named(kind)?], stage, None)
    }

    /// Tests a function of your own, from the bytes of its input to those of its output. An error is a refusal.
    /// `keys` are those of a stage in a configuration file, such as `input` and `output`, apart from `command`.
    pub fn of_function(name: &str, keys: &str, compile: CompileFunction) -> anyhow::Result<Harness> {
        let program = std::env::current_exe()?;
        let command = serde_json::json!([program, flags::COMPILE, "{input}", "{output}"]);
        let configuration = format!("[stage.{}]\ncommand = {command}\n{keys}\n", serde_json::json!(name));
        let file = tempfile::Builder::new().prefix("fuzz-target-").suffix(".toml").tempfile()?;
        std::fs::write(&file, &configuration)?;
        let catalog = Catalog::load(Some(file.path())).context("the keys of the fuzz target's stage")?;
        catalog.stage(name).context("the keys of the fuzz target's stage declare another")?.link(compile);
        Harness::on(catalog, families::ALL, name, Some(configuration))
    }

    fn on(
        catalog: Catalog,
        families: &[&'static dyn Family],
        stage: &str,
        configuration: Option<String>,
    ) -> anyhow::Result<Harness> {
        let mut lanes = Vec::new();
        for pipeline in catalog.select(&[stage.into()])? {
            let is_linked = pipeline.steps.first().is_some_and(|step| step.stage.is_linked());
            ensure!(is_linked, "`{stage}` is not linked into this program");
            let suited = families.iter().filter(|family| family.suits(&pipeline));
            lanes.extend(suited.map(|&family| Lane {
                family,
                pipeline: pipeline.clone(),
                lacking: family.lacking(&pipeline),
            }));
        }
        ensure!(!lanes.is_empty(), "`{stage}` takes no programs of that kind");
        Ok(Harness { catalog, stage: stage.into(), lanes, configuration })
    }

    fn decode(&self, data: &[u8]) -> (&Lane, Arc<dyn Case>) {
        let (lane, case) = decode(data, self.lanes.len(), |lane, bytes| {
            let Lane { family, lacking, .. } = &self.lanes[lane];
            family.generate(bytes, Withheld { lacking, avoided: &[] })
        });
        (&self.lanes[lane], case)
    }

    /// Runs a case through as much of its lane as is linked in.
    fn test_in_process(&self, lane: &Lane, case: &dyn Case) -> Verdict {
        let Pipeline { steps, device } = &lane.pipeline;
        let linked: Vec<Step> = steps.iter().take_while(|step| step.stage.is_linked()).cloned().collect();
        let device = device.clone().filter(|step| step.device.is_interpreter() && linked.len() == steps.len());
        let mut lab = Lab::new(&self.catalog, Arc::default(), None);
        lab.is_in_process = true;
        case.test(&Route::new(&Pipeline { steps: linked, device }, 0), &mut lab)
    }

    /// Tests the program that `data` stands for, and gives its failure if it has one.
    pub fn check(&self, data: &[u8]) -> Option<(Arc<dyn Case>, Route, Box<Failure>)> {
        let (lane, case) = self.decode(data);
        let Verdict::Failed(failure) = self.test_in_process(lane, &*case) else { return None };
        Some((case, Route::new(&lane.pipeline, 0), failure))
    }
}
