//! Properties of generated array programs and of the edits to them.

use arbitrary::Unstructured;
use diverge_array::{Construct, Feature, Features, Kind, judge, text};
use diverge_generators::array::{Judged, generate, shrink, swarm, without};
use diverge_generators::entropy;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn from_bytes(bytes: &[u8], allowed: Features, avoided: &[Features]) -> Judged {
    let mut bytes = Unstructured::new(bytes);
    let features = swarm(&mut bytes, allowed, avoided);
    generate(&mut bytes, features)
}

fn seeded(seed: u64) -> Judged {
    from_bytes(&entropy(seed), Features::all(), &[])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_give_a_defined_program_that_survives_its_text(bytes in prop::collection::vec(any::<u8>(), 0..600)) {
        let Judged { program, expected } = from_bytes(&bytes, Features::all(), &[]);
        let parsed = text::parse(&text::write(&program))?;
        prop_assert_eq!(judge(&parsed)?, expected);
        prop_assert_eq!(parsed, program);
    }

    #[test]
    fn what_is_withheld_is_not_generated(seed: u64, lacking in prop::sample::select(Feature::all().collect::<Vec<_>>())) {
        let avoided: Features = [Construct::Freeze, Construct::Literal].into_iter().collect();
        let allowed = Features::all().without([lacking].into_iter().collect());
        let used = Features::of(&from_bytes(&entropy(seed), allowed, &[avoided]).program);
        prop_assert!(!used.has(lacking) && used.within(avoided) != avoided);
    }
}

#[test]
fn every_feature_is_generated_and_can_be_taken_out() {
    let mut missing = Features::all();
    for judged in (0..1500).map(seeded) {
        for feature in Features::of(&judged.program).within(missing).iter() {
            if without(&judged, feature).is_some_and(|rest| !Features::of(&rest.program).has(feature)) {
                missing = missing.without([feature].into_iter().collect());
            }
        }
    }
    assert_eq!(missing.iter().map(Feature::name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn another_spelling_keeps_the_results() {
    let lanes = |judged: &Judged| judged.expected.observed.iter().map(|array| array.lanes.clone()).collect::<Vec<_>>();
    let mut compared = 0;
    for (judged, construct) in (0..300).map(seeded).zip([Construct::Literal, Construct::Recorded].into_iter().cycle()) {
        if let Some(respelled) = without(&judged, construct.into()) {
            assert_eq!(lanes(&respelled), lanes(&judged), "{}", text::write(&judged.program));
            compared += usize::from(respelled.program != judged.program);
        }
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn shrinking_leaves_little_but_what_the_predicate_needs() {
    let has_gather = |judged: &Judged| judged.program.statements().iter().any(|stmt| stmt.kind == Kind::Gather);
    for judged in (0..).map(seeded).filter(has_gather).take(20) {
        let small = shrink(&judged, &mut |candidate| Some(has_gather(candidate)));
        assert!(has_gather(&small) && small.program.operation_count() <= 2, "{}", text::write(&small.program));
        assert_eq!(shrink(&judged, &mut |_| None).program, judged.program);
    }
}
