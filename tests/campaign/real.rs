//! Campaigns on real compilers and drivers.

use crate::support::{Sandbox, findings, has, text};
use diverge_kernel::spirv::instruction_count;

#[test]
fn the_structurizer_assertion_of_old_spirt_is_one_small_finding() {
    for seed in 1..=3 {
        let sandbox = Sandbox::new();
        let summary = sandbox.fuzz(&format!("--target spirt-0.2 --kind graph --count 150 --seed {seed}"));
        let is_it =
            |finding: &&serde_json::Value| finding["message"].as_str().unwrap().contains("list_eq_key(children)");
        let [finding] = findings(&summary).iter().filter(is_it).collect::<Vec<_>>()[..] else { panic!("{summary}") };
        assert_eq!((&finding["kind"], &finding["stage"]), (&"crash".into(), &"spirt-0.2".into()));
        assert!(
            instruction_count(&sandbox.file_of(finding, "repro.spv")).unwrap() <= 17,
            "{}",
            text(&sandbox.file_of(finding, "repro.spvasm"))
        );
    }
}

#[test]
fn a_wrong_result_of_naga_is_minimized_and_runs_again_from_its_program() {
    let sandbox = Sandbox::new();
    let summary = sandbox.fuzz("--target naga:trusted --count 200");
    let finding = findings(&summary).iter().find(|finding| finding["kind"] == "wrong-result").expect("a wrong result");
    assert_eq!(finding["minimized"], true);
    assert!(instruction_count(&sandbox.file_of(finding, "repro.spv")).unwrap() < 60);
    sandbox.write("found.program", sandbox.file_of(finding, "minimized.program"));
    let again = sandbox.json(&["run", "found.program", "--target", "naga:trusted", "--json"]);
    assert_eq!(again["pipelines"][0]["status"], "wrong-result");
}

#[test]
fn no_pass_is_blamed_when_a_preset_fails_in_one_that_has_no_flag() {
    // Only `interp-fixup` folds the sum, once the first insert is gone.
    let program = "diverge-program 1
        (dispatch (1 1 1) (1 1 1)) (spelling phis)
        (global g0 storage u32x2 (data 0 0)) (global g1 storage u32 (data 0))
        (function f0 (variable v0 u32x2)
          (tree (store v0 (add (insert 1 (u32x2 0 0) g1) (u32x2 1 0))) (store (member 1 v0) (u32 0)) (store g0 v0)))";
    if has(&["spirv-opt"]) {
        let sandbox = Sandbox::new();
        sandbox.write("in.program", program);
        let summary = sandbox.json(&["triage", "in.program", "--target", "spirv-opt:legalize-hlsl", "--json"]);
        let [finding] = findings(&summary) else { panic!("{summary}") };
        assert_eq!((&finding["kind"], &finding["pass"]), (&"wrong-result".into(), &serde_json::Value::Null));
    }
}

#[test]
fn the_interpreter_agrees_with_both_drivers() {
    if has(&["lavapipe", "swiftshader"]) {
        let sandbox = Sandbox::new();
        let summary = sandbox.fuzz("--target lavapipe:nopt,swiftshader --count 40");
        for pipeline in summary["pipelines"].as_array().unwrap() {
            assert!(pipeline["compared"].as_u64().unwrap() - pipeline["failed"].as_u64().unwrap() >= 35, "{summary}");
        }
        assert!(!sandbox.path("diverge-out/disputed").exists(), "both drivers disagree with the interpreter");
    }
}

#[test]
fn optimized_programs_are_read_and_compared() {
    if has(&["spirv-opt"]) {
        let summary = Sandbox::new().fuzz("--target spirv-opt:O --count 60");
        assert!(summary["compared"].as_u64().unwrap() >= 55, "{summary}");
    }
}

#[test]
fn the_fuzzing_harness_gives_the_campaigns_verdicts() {
    let harness = diverge::harness::Harness::new("graph", "spirt-0.2").unwrap();
    let failures: Vec<_> = (0..300u16).filter_map(|input| harness.check(&input.to_le_bytes())).collect();
    assert!(failures.len() < 150, "most programs pass");
    assert!(failures.iter().any(|(_, _, failure)| failure.message.contains("list_eq_key(children)")));
}
