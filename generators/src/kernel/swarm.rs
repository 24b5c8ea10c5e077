//! Swarm testing: each program draws its own subset of the features. Leaving most out lets the rest meet often.

use super::choices::Choices;
use arbitrary::Unstructured;
use diverge_kernel::{Construct::*, Feature, Features, Op};

/// The share of programs that may use a feature, given that of ordinary operations.
fn percent(feature: Feature, of_operations: u32) -> u32 {
    match feature {
        Feature::Op(Op::Add | Op::Lt | Op::Convert, _) => 100,
        Feature::Op(..) => of_operations,
        Feature::Construct(Graph) => 0,
        Feature::Construct(Variable | Branch | DynamicIndex | Composite | Barrier | Float64Math) => 90,
        Feature::Construct(Storage64 | StorageVec3) => 75,
        Feature::Construct(Signed | Loop | Call | Vector | Float32) => 70,
        Feature::Construct(Int8 | Int16 | Float16 | Float64 | EmptyStruct | DebugLines) => 12,
        Feature::Construct(Int64 | Workgroup | Subgroup | Atomic | SpecConstant | RowMajor | GridIds | CopyMemory) => {
            25
        }
        Feature::Construct(EndlessLoop | OutParameters | Signless | NanForms) => 25,
        Feature::Construct(ByteBuffers | TypedBuffers) => 15,
        Feature::Construct(_) => 50,
    }
}

/// Draws a subset of `allowed` that holds none of the combinations in `avoided` whole.
pub fn swarm(bytes: &mut Unstructured, allowed: Features, avoided: &[Features]) -> Features {
    let mut choices = Choices(bytes);
    let of_operations = [60, 15, 30, 90][choices.below(4)];
    // Every feature takes its draw, so that withholding one does not change the others.
    let mut drawn =
        Features::all().iter().filter(|&feature| choices.chance(percent(feature, of_operations))).collect::<Features>()
            & allowed;
    let mut random = choices.bulk();
    // Buffers and guards have these whatever is drawn.
    let unavoidable: Features = [Array, Struct, DynamicIndex, Graph].into_iter().collect();
    for &combination in avoided.iter().filter(|&&combination| !(combination - unavoidable).is_empty()) {
        // The program loses least with a rare feature, but any may be the one that hides another bug.
        let cost =
            |feature: &Feature| (percent(*feature, 20) + random.u32(..60)) << u32::from(unavoidable.has(*feature));
        if (drawn | unavoidable).contains(combination) {
            combination.iter().min_by_key(cost).into_iter().for_each(|feature| drawn.set(feature, false));
        }
    }
    drawn
}
