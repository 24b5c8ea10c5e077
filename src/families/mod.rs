//! The kinds of program that diverge generates. The campaign knows them only through these two traits.

pub mod array;
pub mod kernel;

use crate::oracle::{Failure, Lab, Route, Verdict};
use anyhow::Context;
use arbitrary::Unstructured;
use diverge_targets::Pipeline;
use diverge_triage::Attachment;
use diverge_triage::finding::{Condition, Graph};
use std::sync::Arc;

/// Every family, in the order in which `--kind` lists them.
pub static ALL: &[&dyn Family] = &[&kernel::SHADERS, &kernel::GRAPHS, &array::Arrays];

/// What a generator is to leave out, by the names of features.
#[derive(Clone, Copy, Default)]
pub struct Withheld<'a> {
    /// Features that the pipeline does not support.
    pub lacking: &'a [String],
    /// Combinations that lead to known bugs. Leaving out any one feature of each is enough.
    pub avoided: &'a [&'a [String]],
}

/// What it says about a defect that its smallest program needs a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Nothing, and nearly every program has it: a plain type, or a place to keep one.
    Ambient,
    /// Nothing. The feature only makes or uses a value, as many others would.
    Context,
    /// Control flow, which many defects need.
    Control,
    /// A kind of type or memory, which several may need.
    Data,
    /// An operation or a spelling, whose own code is most likely at fault.
    Specific,
    /// Something so unusual that the program's other features only lead up to it.
    Decisive,
}

pub trait Family: Sync {
    /// Its name in `--kind`.
    fn name(&self) -> &'static str;

    /// Whether its cases can go through this pipeline.
    fn suits(&self, pipeline: &Pipeline) -> bool;

    fn has_feature(&self, name: &str) -> bool;

    /// The features that often stay in a minimized case only to carry a value to the output or to count a loop,
    /// where another would do as well. They come in layers, the least telling first.
    fn plumbing(&self) -> &'static [&'static [&'static str]] {
        &[]
    }

    /// `features`, and then what is left of them as each layer of plumbing is taken away, while anything is.
    fn cores(&self, features: &[String]) -> Vec<Vec<String>> {
        let mut cores = vec![features.to_vec()];
        for layer in self.plumbing() {
            let rest: Vec<String> =
                cores[cores.len() - 1].iter().filter(|name| !layer.contains(&name.as_str())).cloned().collect();
            if rest.is_empty() {
                break;
            }
            cores.push(rest);
        }
        cores
    }

    /// A feature's role, and the name that it shares with those that compilers tend to treat in one piece of code.
    fn role<'a>(&self, feature: &'a str) -> (Role, &'a str) {
        (Role::Specific, feature)
    }

    /// The features that the pipeline's stages and device do not support, declared or found out.
    fn lacking(&self, pipeline: &Pipeline) -> Vec<String>;

    /// Every byte string gives a valid case.
    fn generate(&self, bytes: &mut Unstructured, withheld: Withheld) -> Arc<dyn Case>;

    /// Reads what [`Case::text`] wrote, or returns `None` for text that is of another family.
    fn parse(&self, text: &str) -> Option<anyhow::Result<Arc<dyn Case>>>;
}

/// Says whether a smaller case still fails, or `None` to end the search.
pub type StillFails<'a> = &'a mut dyn FnMut(&dyn Case) -> Option<bool>;

/// One program with its inputs and the results that it may have.
pub trait Case: Send + Sync {
    fn family(&self) -> &'static dyn Family;

    /// The stored form, from which a finding replays.
    fn text(&self) -> String;

    /// The case in one of the formats of `gen --emit`, or `None` if it has no such form.
    fn emit(&self, format: &str) -> Option<Vec<u8>>;

    fn test(&self, route: &Route, lab: &mut Lab) -> Verdict;

    /// The smallest defined case that the search finds. It is this one if nothing smaller fails.
    fn shrink(&self, failure: &Failure, still_fails: StillFails) -> Arc<dyn Case>;

    fn features(&self) -> Vec<String>;

    /// The case with one feature taken out as far as it can be, or `None` if nothing valid is left.
    fn without(&self, feature: &str) -> Option<Arc<dyn Case>>;

    /// Asks judges that are independent of ours about a failure, and returns what they say.
    /// An error is their reason to think that the fault is diverge's own, and keeps it from being reported.
    fn cross_check(&self, route: &Route, failure: &Failure, lab: &mut Lab) -> Result<Vec<Condition>, String>;

    /// What a maintainer needs to see the failure. This runs nothing.
    fn reproducer(&self, route: &Route, failure: &Failure, lab: &Lab) -> Reproducer;
}

#[derive(Default)]
pub struct Reproducer {
    /// The input in the compiler's own language.
    pub source: Attachment,
    pub extra: Vec<Attachment>,
    /// Commands that show the failure with only the compiler's tools, where there are such.
    pub commands: Vec<Vec<String>>,
    pub graph: Option<Graph>,
}

/// The family with this name, in any letter case.
pub fn named(name: &str) -> anyhow::Result<&'static dyn Family> {
    let names = || ALL.iter().map(|family| family.name()).collect::<Vec<_>>().join(", ");
    let family = ALL.iter().find(|family| family.name().eq_ignore_ascii_case(name));
    family.copied().with_context(|| format!("there is no kind `{name}`; there are {}", names()))
}

/// Reads a stored case of any family.
pub fn parse(bytes: &[u8]) -> anyhow::Result<Arc<dyn Case>> {
    let text = String::from_utf8_lossy(bytes);
    ALL.iter().find_map(|family| family.parse(&text)).context("this is not a program that diverge wrote")?
}

/// The case that `fuzz` generates for a program's seed.
pub fn generate(family: &dyn Family, seed: u64, withheld: Withheld) -> Arc<dyn Case> {
    family.generate(&mut Unstructured::new(&diverge_generators::entropy(seed)), withheld)
}
