//! Properties of every generated kernel, and of the edits to them.

use arbitrary::Unstructured;
use diverge_generators::entropy;
use diverge_generators::kernel::{self, FUEL, Judged, edit};
use diverge_kernel::spirv::{self, Extent};
use diverge_kernel::{Construct, Expr, Feature, Features, Kind, Op, Program, Space, Type, check, interp, text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn from_bytes(bytes: &[u8], is_graph: bool, allowed: Features) -> Judged {
    let mut bytes = Unstructured::new(bytes);
    let features = kernel::swarm(&mut bytes, allowed, &[]);
    if is_graph { kernel::graph(&mut bytes, features) } else { kernel::shader(&mut bytes, features) }
}

/// Every fourth is a graph.
fn programs(count: u64) -> impl Iterator<Item = Judged> {
    (0..count).map(|seed| from_bytes(&entropy(seed), seed % 4 == 3, Features::all()))
}

/// Printing a program and reading it back must give results that the judge permits.
fn assert_survives_printing(Judged { program, expected }: &Judged) {
    let printed = spirv::print(program);
    let mut lifted =
        spirv::read(&printed.module, &|_, binding| Extent::Bytes(printed.buffers[binding as usize].size)).unwrap();
    let Some(expected) = expected else { return };
    lifted.program.workgroup_count = program.workgroup_count;
    for layout in &lifted.buffers {
        layout.fill(&printed.buffers[layout.binding as usize].input(program), &mut lifted.program);
    }
    for (global, actual) in interp::execute(&lifted.program, 100 * FUEL).unwrap().buffers {
        let layout =
            &printed.buffers[lifted.buffers.iter().find(|layout| layout.global == global).unwrap().binding as usize];
        let (_, permitted) = expected.buffers.iter().find(|(global, _)| *global == layout.global).unwrap();
        let agrees = permitted
            .iter()
            .zip(&layout.leaves)
            .zip(actual)
            .all(|((permitted, &(_, scalar)), bits)| permitted.admits(scalar, bits));
        assert!(agrees, "{}", text::write(program));
    }
}

#[test]
fn programs_are_valid_and_survive_both_round_trips() {
    for judged in programs(1000) {
        assert_ne!(judged.program, Program::default(), "a program was beyond repair");
        assert_eq!(text::parse(&text::write(&judged.program)).as_ref(), Ok(&judged.program));
        assert!(judged.expected.is_some() || judged.program.is_unstructured(), "a shader does not finish");
        assert_survives_printing(&judged);
    }
}

#[test]
fn every_feature_is_generated() {
    let seen = programs(3000).fold(Features::NONE, |seen, judged| seen | Features::of_program(&judged.program));
    assert_eq!(Features::all() - seen, Features::NONE);
}

#[test]
fn withheld_types_never_appear() {
    let withheld: Features =
        [Construct::Int8, Construct::Int64, Construct::Float16, Construct::Matrix, Construct::Subgroup]
            .into_iter()
            .collect();
    for seed in 0..300 {
        let program = from_bytes(&entropy(seed), false, Features::all() - withheld).program;
        assert_eq!(Features::of_program(&program) & withheld, Features::NONE);
    }
}

#[test]
fn an_avoided_combination_is_never_drawn_whole() {
    let avoided: Features = [Construct::Loop, Construct::Switch].into_iter().collect();
    let drawn = (0..200)
        .map(|seed| kernel::swarm(&mut Unstructured::new(&entropy(seed)), Features::all(), &[avoided]) & avoided);
    let sizes: Vec<usize> = drawn.map(|drawn| drawn.len()).collect();
    assert!(sizes.contains(&1) && !sizes.contains(&2));
}

#[test]
fn taking_a_feature_out_leaves_a_valid_program_without_it() {
    let (mut tried, mut removed) = (0, 0);
    for Judged { program, .. } in programs(60) {
        for feature in Features::of_program(&program).iter() {
            let Some(rest) = edit::without(&program, feature) else { continue };
            assert_eq!(check(&rest.program), Ok(()));
            if let Feature::Op(..) = feature {
                (tried, removed) = (tried + 1, removed + u32::from(!Features::of_program(&rest.program).has(feature)));
            }
        }
    }
    // A guard may bring an operation back.
    assert!(tried > 200 && removed * 10 > tried * 8, "{removed} of {tried}");
}

#[test]
fn shrinking_leaves_little_but_what_is_asked_for() {
    let multiplies = |program: &Program| {
        let mut found = false;
        program.walk_exprs(&mut |expr| found |= expr.kind == Kind::Op(Op::Mul));
        found && interp::judge(program, FUEL).is_ok()
    };
    for Judged { program, .. } in programs(100).filter(|judged| multiplies(&judged.program)).take(15) {
        let small = edit::shrink(program, 0, &mut |candidate| Some(multiplies(candidate)));
        assert!(multiplies(&small));
        assert!(spirv::instruction_count(&spirv::print(&small).module).unwrap() <= 16, "{}", text::write(&small));
    }
}

#[test]
fn constant_tables_often_hold_vectors_and_are_indexed_at_run_time() {
    let (mut with_tables, mut indexed) = (0, 0);
    for Judged { program, .. } in
        programs(600).filter(|judged| Features::of_program(&judged.program).has(Construct::Table))
    {
        let is_table = |expr: &Expr| matches!(expr.kind, Kind::Global(global) if program.globals[global.0].space == Space::Constant);
        let mut found = false;
        program.walk_exprs(&mut |expr| {
            found |= expr.kind == Kind::Index && matches!(expr.ty, Type::Vector(..)) && is_table(&expr.args[0])
        });
        (with_tables, indexed) = (with_tables + 1, indexed + u32::from(found));
    }
    println!("{indexed} of {with_tables}");
    assert!(with_tables > 50 && indexed * 20 >= with_tables, "{indexed} of {with_tables}");
}

#[test]
fn a_damaged_module_is_refused_or_runs_without_a_panic() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for Judged { program, .. } in programs(150) {
        let module = spirv::print(&program).module;
        for _ in 0..60 {
            let (mut damaged, word) = (module.clone(), 4 * random.usize(5..module.len() / 4));
            damaged[word] =
                if random.bool() { random.u8(..) } else { damaged[word].wrapping_add(random.u8(..5)).wrapping_sub(2) };
            match spirv::read(&damaged, &|_, _| Extent::Elements(32)) {
                Ok(mut lifted) => {
                    lifted.buffers.iter().for_each(|layout| layout.fill(&vec![0; layout.size], &mut lifted.program));
                    let _ = (interp::execute(&lifted.program, FUEL), interp::judge(&lifted.program, FUEL));
                }
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 3000, "only {refused} were refused");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_byte_string_gives_a_valid_program(start in prop::collection::vec(any::<u8>(), 0..600), fill: u8, length in 0..3000usize, is_graph: bool) {
        let judged = from_bytes(&[start, vec![fill; length]].concat(), is_graph, Features::all());
        prop_assert_eq!(check(&judged.program), Ok(()));
        assert_survives_printing(&judged);
    }
}
