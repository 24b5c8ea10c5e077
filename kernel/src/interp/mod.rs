//! The interpreter. It judges a program, giving every result that is permitted or the undefined behaviour
//! that it met, and it executes a compiler's output, giving one result that must be among those.
//!
//! Both take programs that pass [`check`](crate::check) or come from the SPIR-V reader.

mod bound;
pub mod code;
mod compile;
mod floats;
mod fold;
mod machine;
mod memory;
mod step;

pub use bound::{Bound, Compiled};
pub use fold::fold;

use crate::ir::{GlobalId, Leaves, Program, Scalar, Site, Space};
use crate::ops::approx::Precision;
use compile::Options;
use floats::{Concrete, Floats, Intervals};
use machine::Machine;
use rustc_hash::{FxHashMap, FxHashSet};

/// A kind of undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undefined {
    #[error("an operation has no result for its operands")]
    Operand,
    #[error("an operation is given an undefined value")]
    UndefinedOperand,
    #[error("a float is outside the range on which its operation is specified")]
    Domain,
    #[error("the permitted float error leaves the result open")]
    Imprecise,
    #[error("a float may overflow")]
    Overflow,
    #[error("an index is out of bounds")]
    OutOfBounds,
    #[error("a branch depends on an undefined value")]
    UndefinedBranch,
    #[error("an access is out of bounds, or its address is undefined")]
    UndefinedAddress,
    #[error("a buffer ends up holding an undefined value")]
    UndefinedResult,
    #[error("two invocations race")]
    Race,
    #[error("a barrier is not reached by the whole workgroup")]
    DivergentBarrier,
    #[error("a result depends on the subgroup size")]
    SubgroupSize,
    #[error("control reaches a block marked unreachable")]
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: Undefined,
    pub site: Site,
    pub invocation: u32,
}

/// Why a run gave no results.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// One fault for each expression that had one, the earliest first.
    #[error("{} (invocation {})", .0[0].kind, .0[0].invocation)]
    Undefined(Vec<Fault>),
    #[error("the program does not finish")]
    OutOfFuel,
    #[error("{0}")]
    Limit(&'static str),
}

/// The values that one leaf of a buffer may end up with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permitted {
    Bits(u64),
    Float {
        value: f64,
        tolerance: f64,
    },
    /// An untouched input that is not a normal number.
    Anything,
}

impl Permitted {
    /// `None` stands for an undefined value.
    pub fn admits(self, scalar: Scalar, actual: Option<u64>) -> bool {
        match self {
            Permitted::Bits(bits) => actual == Some(bits),
            Permitted::Float { value, tolerance } => {
                actual.is_some_and(|bits| (scalar.to_f64(bits) - value).abs() <= tolerance)
            }
            Permitted::Anything => true,
        }
    }

    pub fn show(self, scalar: Scalar) -> String {
        match self {
            Permitted::Bits(bits) => scalar.show(bits),
            Permitted::Float { value, tolerance: 0.0 } => scalar.show(scalar.encode(value)),
            Permitted::Float { value, tolerance } => format!("{} ± {tolerance:.1e}", scalar.show(scalar.encode(value))),
            Permitted::Anything => "anything".into(),
        }
    }
}

/// What the storage buffers hold after a run, leaf by leaf.
#[derive(Clone, Debug, PartialEq)]
pub struct Results<T> {
    pub buffers: Vec<(GlobalId, Vec<T>)>,
    /// The fuel that the run took.
    pub steps: u64,
}

pub type Expected = Results<Permitted>;

fn results<F: Floats, T>(
    program: &Program,
    fuel: u64,
    mut leaf: impl FnMut(Scalar, &memory::SharedCell<F::Slack>) -> T,
) -> Result<Results<T>, Stop> {
    let code = compile::compile(program, Options::default())?;
    let mut machine = Machine::<F>::new(program, &code, fuel);
    machine.run()?;
    let storage = program.buffers().filter(|(_, global)| global.space == Space::Storage);
    let buffers = storage.map(|(id, global)| {
        let (cells, mut leaves) =
            (&machine.cells[code.globals[id.0] as usize..], Vec::with_capacity(global.ty.leaf_count()));
        global.ty.for_each_leaf(&mut |scalar| leaves.push(leaf(scalar, &cells[leaves.len()])));
        (id, leaves)
    });
    Ok(Results { buffers: buffers.collect(), steps: fuel - machine.fuel })
}

/// Runs a program on intervals. `fuel` counts scalar steps, each taken by up to 64 lanes at once.
pub fn judge(program: &Program, fuel: u64) -> Result<Expected, Stop> {
    let mut is_defined = true;
    let expected = results::<Intervals, _>(program, fuel, |scalar, cell| match cell.value {
        Some(cell) if scalar.is_float() => {
            let approx = Intervals::approx(cell);
            Permitted::Float { value: approx.value, tolerance: approx.tolerance(Precision::of(scalar)) }
        }
        Some((bits, _)) => Permitted::Bits(bits),
        None => {
            is_defined &= !cell.was_written();
            Permitted::Anything
        }
    })?;
    let fault = Fault { kind: Undefined::UndefinedResult, site: Site::default(), invocation: 0 };
    if is_defined { Ok(expected) } else { Err(Stop::Undefined(vec![fault])) }
}

/// Runs a program as one device might. An operation with no result gives an undefined value, which
/// matters only where it reaches a branch, a store's address or a result, where it is `None`.
pub fn execute(program: &Program, fuel: u64) -> Result<Results<Option<u64>>, Stop> {
    results::<Concrete, _>(program, fuel, |_, cell| cell.value.map(|(bits, ())| bits))
}

/// The first value of each expression that runs, as far as the program gets.
pub fn observe(program: &Program, fuel: u64) -> FxHashMap<Site, Leaves> {
    let Ok(code) = compile::compile(program, Options { observes: true, ..Options::default() }) else {
        return FxHashMap::default();
    };
    let mut machine = Machine::<Concrete>::new(program, &code, fuel);
    let _ = machine.run();
    machine.observed.into_iter().map(|(site, (_, leaves))| (site, leaves)).collect()
}

/// The signed operations that wrap around, or shift a negative number left. The IR defines both, and C++ and HLSL
/// do not. `None` if the program does not get to its end.
pub fn signed_overflows(program: &Program, fuel: u64) -> Option<FxHashSet<Site>> {
    let code = compile::compile(program, Options::default()).ok()?;
    let mut machine = Machine::<Concrete>::new(program, &code, fuel);
    machine.overflows = Some(FxHashSet::default());
    machine.run().ok().and(machine.overflows)
}
