//! The built-in stages and the validator.

use crate::support::*;
use diverge_targets::{Catalog, Outcome, Runner, Stage, Step, Validator};
use std::collections::HashSet;
use std::sync::Arc;

fn steps(catalog: &Catalog, target: &str) -> Vec<Step> {
    catalog.select(&words(&[target])).unwrap().into_iter().flat_map(|pipeline| pipeline.steps).collect()
}

/// The same `spirv-opt`, always run as a program.
fn spawned_optimizer() -> Arc<Stage> {
    let config = r#"stage.spirv-opt.command = ["spirv-opt", "{flags}", "{input}", "-o", "{output}"]"#;
    Project::new().load(config).unwrap().stage("spirv-opt").unwrap().clone()
}

#[test]
fn every_level_keeps_a_shaders_meaning_and_bindings() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let driver = catalog.device("swiftshader").filter(|driver| driver.info().is_ok());
    let (Some(input), Some(driver)) = (shader("sum"), require("SwiftShader", driver)) else { return };
    for step in steps(&catalog, "spirt,spirt-0.2,naga,spirv-opt") {
        let output = done(runner.compile(&step.stage, &step.flags(0), &input));
        assert_ne!(output, input, "{step}");
        assert_eq!(runner.validate(catalog.validator().unwrap(), &output, &[]), Outcome::Done(()), "{step}");
        let (dispatch, expected) = sum_dispatch(&output, 8);
        assert_eq!(done(runner.dispatch(driver, &driver.levels[0], &dispatch)), expected, "{step}");
    }
}

#[test]
fn nagas_levels_differ_and_match_in_process() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(input) = shader("sum") else { return };
    let mut outputs = HashSet::new();
    for step in steps(&catalog, "naga") {
        let outcome = runner.compile(&step.stage, &step.flags(0), &input);
        assert_eq!(step.stage.compile_in_process(&step.flags(0), &input), Some(outcome.clone()));
        assert!(outputs.insert(done(outcome)), "{step} repeats another level");
    }
}

#[test]
fn garbage_is_rejected() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    for step in steps(&catalog, "spirt,spirt-0.2,naga:restrict") {
        for garbage in [&b"odd"[..], b"not a SPIR-V module, but whole words"] {
            let outcome = runner.compile(&step.stage, &step.flags(0), garbage);
            assert!(matches!(&outcome, Outcome::Rejected { log, .. } if log.starts_with("error: ")), "{outcome:?}");
        }
    }
}

#[test]
fn what_naga_does_not_implement_is_unsupported() {
    let Some(input) = assemble(&format!("OpCapability GroupNonUniformClustered\n{}", shader_source("sum"))) else {
        return;
    };
    let outcome = Runner::default().compile(builtin().stage("naga").unwrap(), &[], &input);
    assert_eq!(
        outcome,
        Outcome::Unsupported { reason: "error: unsupported capability GroupNonUniformClustered".into() }
    );
}

#[test]
fn a_panic_gives_the_standard_text_and_the_compilers_frames() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(input) = shader("endless") else { return };
    let old = catalog.stage("spirt-0.2").unwrap();
    // The first backtrace takes longer than this limit allows.
    runner.set_time_scale(0.03);
    let outcome = runner.compile(old, &[], &input);
    assert_eq!(runner.compile(old, &[], &input), outcome);
    for outcome in [outcome, old.compile_in_process(&[], &input).unwrap()] {
        let Outcome::Crashed { log } = outcome else { panic!("{outcome:?}") };
        assert!(log.starts_with("thread 'main' panicked at ") && !log.contains("diverge_targets"), "{log}");
        for part in
            ["spirt-0.2.1/src/cfg.rs:", "assertion failed: list_eq_key", "stack backtrace:", "structurize_func\n"]
        {
            assert_contains(&log, part);
        }
    }
    runner.set_time_scale(1.0);
    let structured = done(runner.compile(catalog.stage("spirt").unwrap(), &[], &input));
    done(runner.validate(catalog.validator().unwrap(), &structured, &[]));
}

#[test]
fn spirt_is_blamed_only_for_what_would_reach_rust_gpus_users() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let source = shader_source("escaping-pointer");
    let mut structurize_and_validate = |input: Vec<u8>| {
        let output = runner.compile(catalog.stage("spirt").unwrap(), &[], &input).into_result();
        output.map_or_else(|failure| failure, |output| runner.validate(catalog.validator().unwrap(), &output, &[]))
    };
    let Some(used) = assemble(&source) else { return };
    assert_contains(structurize_and_validate(used).text(), "Using pointers with OpPhi");

    let unused = source.replace("OpStore %outside %unknown", "");
    done(structurize_and_validate(assemble(&unused).unwrap()));

    let two_entries = source.replace("OpBranch %header", "OpBranchConditional %unknown %header %body");
    let reason = "error: irreducible control flow is unsupported".into();
    assert_eq!(structurize_and_validate(assemble(&two_entries).unwrap()), Outcome::Unsupported { reason });
}

#[test]
fn the_optimizers_library_matches_its_program() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(input) = shader("sum") else { return };
    let (loaded, spawned) = (catalog.stage("spirv-opt").unwrap(), spawned_optimizer());
    if require("libSPIRV-Tools-opt", (loaded.identity() != spawned.identity()).then_some(())).is_none() {
        return;
    }
    let mut flag_lists: Vec<_> = steps(&catalog, "spirv-opt").iter().map(|step| step.flags(1)).collect();
    flag_lists.extend([vec![], words(&["--target-env=vulkan1.1", "--preserve-bindings", "-O"])]);
    for flags in flag_lists {
        assert_eq!(done(runner.compile(loaded, &flags, &input)), done(runner.compile(&spawned, &flags, &input)));
    }
    let invalid = shader("endless").unwrap();
    let refusal = runner.compile(loaded, &[], &invalid);
    assert!(matches!(refusal, Outcome::Rejected { .. }));
    assert_eq!(refusal.text(), runner.compile(&spawned, &[], &invalid).text());
}

#[test]
fn presets_expand_to_the_passes_that_they_run() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(input) = shader("sum") else { return };
    for step in steps(&catalog, "spirv-opt:O,spirv-opt:Os,spirv-opt:legalize-hlsl") {
        let passes = step.stage.passes(&step.flags(0)).unwrap();
        assert!(passes.len() > 20, "{step}: {passes:?}");
        let whole = done(runner.compile(&step.stage, &step.flags(0), &input));
        assert_eq!(done(runner.compile(&step.stage, &passes, &input)), whole, "{step}");
    }
    assert_eq!(catalog.stage("naga").unwrap().passes(&[]), None);
}

#[test]
fn random_pass_lists_follow_their_seed_and_all_run() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(input) = shader("sum") else { return };
    let step = &steps(&catalog, "spirv-opt:random")[0];
    let lists: HashSet<_> = (0..100).map(|seed| step.flags(seed)).collect();
    assert!(lists.len() > 90 && lists.contains(&step.flags(7)));
    for flags in lists {
        assert_eq!(step.stage.passes(&flags).as_ref(), Some(&flags));
        // Some lists do crash the optimizer. They must crash its program too.
        let outcome = runner.compile(&step.stage, &flags, &input);
        let crashes_alone = |_| matches!(runner.compile(&spawned_optimizer(), &flags, &input), Outcome::Crashed { .. });
        assert!(outcome.clone().into_result::<()>().err().is_none_or(crashes_alone), "{flags:?}: {outcome:?}");
    }
}

#[test]
fn command_lines_need_only_the_compiler() {
    let catalog = builtin();
    let line = |stage, flags: &[&str]| {
        catalog.stage(stage).unwrap().command_line(&words(flags), "in.spv", "out.spv").map(|words| words.join(" "))
    };
    assert_eq!(line("spirv-opt", &["-O"]).unwrap(), "spirv-opt -O in.spv -o out.spv");
    assert_contains(&line("naga", &["--compact"]).unwrap(), "--compact in.spv out.spv");
    assert_eq!((line("naga", &["--trusted"]), line("spirt", &[])), (None, None));
}

#[test]
fn the_validator_follows_its_flags_and_the_modules_version() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(valid) = shader("sum") else { return };
    let mut validate = |spirv: &[u8], flags| runner.validate(catalog.validator().unwrap(), spirv, &words(flags));
    let overlapping = assemble(&shader_source("sum").replace("1 Offset 4", "1 Offset 2")).unwrap();
    done(validate(&valid, &[]));
    assert_contains(validate(&overlapping, &[]).text(), "error: line ");
    done(validate(&overlapping, &["--skip-block-layout"]));
    // Only the program knows this flag.
    assert!(matches!(validate(&valid, &["--max-struct-members", "1"]), Outcome::Rejected { .. }));
    assert!(matches!(validate(&valid, &["--no-such-flag"]), Outcome::Interrupted { .. }));
    assert!(matches!(validate(&valid, &["--target-env", "vulkan9"]), Outcome::Interrupted { .. }));
    assert!(matches!(validate(b"", &[]), Outcome::Rejected { .. }));

    let mut newer = valid;
    newer[5] = 5;
    assert_eq!(Validator::flags(&newer, &[]), ["--target-env", "vulkan1.2"]);
}
