//! The LLVM back end as a device: generated shaders and graphs give results that the judge permits.

use arbitrary::Unstructured;
use diverge_engine::{Level, execute_shader};
use diverge_generators::{entropy, kernel};
use diverge_kernel::Features;

#[test]
fn generated_programs_give_permitted_results() {
    let seeds = std::env::var("DIVERGE_SEEDS").map_or(24, |count| count.parse().expect("a number of seeds"));
    let mut compared = 0;
    for seed in 0..seeds {
        let generate = if seed % 3 == 0 { kernel::graph } else { kernel::shader };
        let judged = generate(&mut Unstructured::new(&entropy(seed)), Features::all());
        let (program, Some(expected)) = (&judged.program, &judged.expected) else { continue };
        let level = Level::ALL[seed as usize % Level::ALL.len()];
        let found = execute_shader(program, level, 1 << 30).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(found.buffers.len(), expected.buffers.len());
        for ((global, permitted), (_, found)) in expected.buffers.iter().zip(found.buffers) {
            let leaves = program.globals[global.0].ty.leaves();
            for (leaf, ((permitted, found), scalar)) in permitted.iter().zip(found).zip(leaves).enumerate() {
                assert!(
                    permitted.admits(scalar, found),
                    "seed {seed}, {global:?}, leaf {leaf}: {found:?} for {permitted:?}"
                );
            }
        }
        compared += 1;
    }
    assert!(compared > seeds / 2, "{compared}");
}
