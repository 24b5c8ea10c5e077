//! The body of a cargo-fuzz target: the campaign's generators and oracle, with the compiler in this process.

use crate::families::{self, Case, Family, Withheld};
use crate::oracle::{Failure, Lab, Route, Verdict};
use arbitrary::Unstructured;
use diverge_targets::{Catalog, Pipeline};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// One kind of program on one linked-in compiler.
pub struct Harness {
    catalog: Catalog,
    family: &'static dyn Family,
    /// One for each level, with the features that it lacks.
    pipelines: Vec<(Pipeline, Vec<String>)>,
    inputs: AtomicU64,
    compared: AtomicU64,
}

impl Harness {
    /// `kind` and `target` are as `diverge fuzz` takes them.
    pub fn new(kind: &str, target: &str) -> anyhow::Result<Harness> {
        let (catalog, family) = (Catalog::load(None)?, families::named(kind)?);
        let suited = catalog.select(&[target.into()])?.into_iter().filter(|pipeline| family.suits(pipeline));
        let pipelines: Vec<_> = suited.map(|pipeline| (pipeline.clone(), family.lacking(&pipeline))).collect();
        anyhow::ensure!(!pipelines.is_empty(), "`{target}` does not take programs of kind `{kind}`");
        Ok(Harness { catalog, family, pipelines, inputs: 0.into(), compared: 0.into() })
    }

    /// Tests the program that `data` stands for. The first byte picks the level.
    pub fn check(&self, data: &[u8]) -> Option<(Arc<dyn Case>, Route, Box<Failure>)> {
        // libFuzzer starts with a few bytes and adds more slowly, and a program takes hundreds. The rest are drawn
        // from the first few, so that changing a later byte still changes one decision.
        let mut padded = diverge_generators::entropy(Unstructured::new(data).arbitrary::<u32>().unwrap_or(0).into());
        padded.splice(..data.len().min(padded.len()), data.iter().copied());
        let mut bytes = Unstructured::new(&padded);
        let (pipeline, lacking) =
            &self.pipelines[usize::from(bytes.arbitrary::<u8>().unwrap_or(0)) % self.pipelines.len()];
        let (case, route) =
            (self.family.generate(&mut bytes, Withheld { lacking, avoided: &[] }), Route::new(pipeline, 0));
        let mut lab = Lab::new(&self.catalog, Arc::default(), None);
        lab.is_in_process = true;
        let verdict = case.test(&route, &mut lab);
        self.inputs.fetch_add(1, Ordering::Relaxed);
        self.compared.fetch_add(matches!(verdict, Verdict::Agreed(_)).into(), Ordering::Relaxed);
        if let Verdict::Failed(failure) = verdict { Some((case, route, failure)) } else { None }
    }

    /// Tests one of libFuzzer's inputs.
    ///
    /// # Panics
    /// On a failure, after saving the program beside the artifact, since bytes change meaning with the generator.
    pub fn run(&self, data: &[u8]) {
        let failed = self.check(data);
        let (inputs, compared) = (self.inputs.load(Ordering::Relaxed), self.compared.load(Ordering::Relaxed));
        if inputs >= 1024 && inputs.is_power_of_two() {
            eprintln!("diverge: {}% of {inputs} programs ran and were compared", 100 * compared / inputs);
        }
        let Some((case, route, failure)) = failed else { return };
        let prefix = std::env::args().rev().find_map(|word| word.strip_prefix("-artifact_prefix=").map(String::from));
        let path = format!("{}crash-{}.program", prefix.unwrap_or_default(), sha1_smol::Sha1::from(data).digest());
        match std::fs::write(&path, case.text()) {
            Ok(()) => eprintln!("diverge: to see this again: diverge run {path} --target {}", route.pipeline),
            Err(error) => eprintln!("diverge: cannot write {path}: {error}"),
        }
        eprintln!("{}", failure.log);
        panic!("{} in {}: {}", failure.kind, failure.stage, diverge_triage::printable(&failure.message));
    }
}
