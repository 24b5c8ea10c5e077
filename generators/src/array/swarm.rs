//! Swarm testing: each program draws its own subset of the features.

use arbitrary::Unstructured;
use diverge_array::{Construct::*, Feature, Features};
use diverge_kernel::Op;

/// The share of programs that may use a feature, given that of ordinary operations.
fn percent(feature: Feature, of_operations: u8) -> u8 {
    match feature {
        // Loops count with these, and guards are made of them.
        Feature::Op(Op::Add | Op::Lt | Op::Min | Op::Max) => 100,
        Feature::Op(Op::Mul | Op::And | Op::Select | Op::Convert) => 80,
        Feature::Op(_) => of_operations,
        Feature::Construct(Literal | Recorded) => 90,
        Feature::Construct(Float32 | Copy | Mask | LogicalReduce | FrozenFixedWidth) => 75,
        Feature::Construct(Freeze) => 50,
        Feature::Construct(Empty) => 6,
        Feature::Construct(Int64 | Float64 | Compressed) => 25,
        Feature::Construct(_) => 35,
    }
}

/// Draws a subset of `allowed` that holds none of the combinations in `avoided` whole.
pub fn swarm(bytes: &mut Unstructured, allowed: Features, avoided: &[Features]) -> Features {
    let mut roll = || 99 - bytes.int_in_range(0..=99).unwrap_or(0);
    let of_operations = [10, 25, 50, 90][usize::from(roll() % 4)];
    let drawn: Features = Feature::all().filter(|&feature| roll() < percent(feature, of_operations)).collect();
    avoided.iter().fold(drawn.within(allowed), |drawn, &combination| {
        // Any member may be the one that hides another bug, so the one to go varies.
        let member = combination.iter().min_by_key(|&feature| percent(feature, 30) + roll());
        if combination.without(drawn).is_empty() { drawn.without(member.into_iter().collect()) } else { drawn }
    })
}
