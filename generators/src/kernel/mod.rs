//! Random kernels: structured compute shaders, and block graphs.

mod builder;
pub(crate) mod choices;
mod control;
pub mod edit;
mod expr;
mod graph;
mod repair;
mod shader;
mod stmt;
mod swarm;
mod types;

pub use repair::{Judged, repair};
pub use swarm::swarm;

use arbitrary::Unstructured;
use builder::Builder;
use diverge_kernel::Features;

/// The interpreter steps that a generated program may take. One that needs more counts as endless.
pub const FUEL: u64 = 40_000;

/// A structured compute shader that uses some of `features`.
///
/// Buffers are always arrays of structs indexed by invocation, and guards use a few plain operations,
/// whatever the features. Scalar types outside them never appear.
pub fn shader(bytes: &mut Unstructured, features: Features) -> Judged {
    finish(Builder::new(bytes, features).shader())
}

/// A shader whose functions are unstructured block graphs, some irreducible and some with loops that never exit.
pub fn graph(bytes: &mut Unstructured, features: Features) -> Judged {
    finish(Builder::new(bytes, features).graphs())
}

fn finish(mut program: diverge_kernel::Program) -> Judged {
    edit::drop_unused(&mut program);
    // Only a fault in the generator leaves a program beyond repair, and the tests look for those.
    repair(program).or_else(|| repair(Default::default())).expect("the empty program is defined")
}
