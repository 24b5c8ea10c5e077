//! Random array programs, and the edits that make them smaller.
//!
//! The generator keeps types and widths right as it goes, and leaves the rest to the judge: a statement that turns
//! out to be undefined for these inputs is taken out again.

mod blocks;
mod builder;
mod edit;
mod inputs;
mod statements;
mod swarm;

pub use edit::{shrink, without};
pub use swarm::swarm;

use arbitrary::Unstructured;
use builder::Builder;
use diverge_array::{Expected, Features, Program};

/// A program that passes the static rules and is defined, with what the judge expects of it.
#[derive(Clone, Debug)]
pub struct Judged {
    pub program: Program,
    pub expected: Expected,
}

impl Judged {
    pub fn new(program: Program) -> Option<Judged> {
        diverge_array::check(&program).ok()?;
        Some(Judged { expected: diverge_array::judge(&program).ok()?, program })
    }
}

/// A program that uses only these features.
pub fn generate(bytes: &mut Unstructured, features: Features) -> Judged {
    edit::repaired(Builder::new(bytes, features).program(), features)
}
