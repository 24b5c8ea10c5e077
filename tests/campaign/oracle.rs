//! No false alarms, and no blind spots.

use crate::support::{DIVERGE, Sandbox, findings, has, skip, test_stage_config, text};
use diverge::families::{self, Withheld, kernel::SHADERS};
use diverge::oracle::{Lab, Route, Verdict};
use diverge::suspect::Suspect;
use diverge_targets::Catalog;
use diverge_triage::Kind;
use std::process::Command;
use std::time::{Duration, Instant};

fn assert_all_agree(summary: &serde_json::Value, count: u64) {
    assert!(findings(summary).is_empty() && summary["pipelines"][0]["failed"] == 0, "{summary}");
    assert_eq!(summary["compared"], count);
}

#[test]
fn legal_rewrites_give_no_finding() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .write("diverge.toml", test_stage_config())
        .fuzz("--config diverge.toml --target test-stage:legal --count 1000");
    assert_all_agree(&summary, 1000);
}

#[test]
fn shaders_pass_the_validator_and_their_assembly_assembles() {
    if !has(&["spirv-val"]) {
        return;
    }
    let sandbox = Sandbox::new();
    assert_all_agree(
        &sandbox.script_stage("cp \"$1\" \"$2\"", "").fuzz("--config diverge.toml --target mine --count 300"),
        300,
    );
    for seed in 0..30 {
        let case = families::generate(&SHADERS, seed, Withheld::default());
        sandbox.write("in.spvasm", case.emit("spvasm").unwrap());
        let words = ["--target-env", "vulkan1.1", "in.spvasm", "-o", "out.spv"];
        let Ok(output) = Command::new("spirv-as").args(words).current_dir(sandbox.path("")).output() else {
            return skip("spirv-as");
        };
        assert!(output.status.success(), "{}", text(&output.stderr));
        assert_eq!(std::fs::metadata(sandbox.path("out.spv")).unwrap().len(), case.emit("spirv").unwrap().len() as u64);
    }
}

#[test]
fn a_copying_stage_built_with_asan_gives_no_finding() {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(int count, char **words) {
            char *leaked = malloc(1 << 20);
            fwrite(leaked, 1, fread(leaked, 1, 1 << 20, fopen(words[1], "rb")), fopen(words[2], "wb"));
            leaked = 0;
        }"#;
    let sandbox = Sandbox::new();
    let built = Command::new("cc")
        .args(["-fsanitize=address", "copy.c", "-o", "copy"])
        .current_dir(sandbox.write("copy.c", source).path(""))
        .status();
    if !built.is_ok_and(|status| status.success()) {
        return skip("a C compiler with ASan");
    }
    let stage = "[stage.copy]\ninput = 'spirv'\noutput = 'spirv'\ncommand = ['./copy', '{input}', '{output}']";
    assert_all_agree(&sandbox.write("diverge.toml", stage).fuzz("--config diverge.toml --target copy --count 60"), 60);
}

#[test]
fn every_planted_fault_is_found_blamed_and_minimized() {
    diverge_targets::worker::set_program(DIVERGE);
    let sandbox = Sandbox::new();
    let catalog =
        Catalog::load(Some(&sandbox.write("diverge.toml", test_stage_config()).path("diverge.toml"))).unwrap();
    let pipelines = catalog.select(&["test-stage".into()]).unwrap();
    let faults: Vec<_> = pipelines.iter().filter(|pipeline| pipeline.steps[0].level.name != "legal").collect();
    assert!(faults.len() >= 25);
    let mut lab = Lab::new(&catalog, Default::default(), None);
    for pipeline in faults {
        let route = Route::new(pipeline, 0);
        let suspect = (0..2000).find_map(|seed| {
            let case = families::generate(&SHADERS, seed, Withheld::default());
            lab.validates_everything = false;
            let Verdict::Failed(failure) = case.test(&route, &mut lab) else { return None };
            Some(Suspect::new(case, route.clone(), *failure, None))
        });
        let mut suspect = suspect.unwrap_or_else(|| panic!("{pipeline} is not found"));
        assert_eq!(
            (suspect.failure.kind, suspect.failure.stage.as_str()),
            (Kind::WrongResult, "test-stage"),
            "{pipeline}"
        );
        assert_eq!(suspect.minimize(&mut lab, Instant::now() + Duration::from_secs(3600)), Ok(()), "{pipeline}");
        let size = diverge_kernel::spirv::instruction_count(&suspect.case.emit("spirv").unwrap()).unwrap();
        assert!(size <= 70, "{pipeline} leaves {size} instructions:\n{}", suspect.case.text());
    }
}

#[test]
fn a_fault_in_a_chain_is_one_bucket_of_the_stage_that_has_it() {
    let sandbox = Sandbox::new();
    let config = [
        test_stage_config(),
        b"[stage.copy]\ninput = 'spirv'\noutput = 'spirv'\ncommand = ['cp', '{input}', '{output}']".to_vec(),
    ];
    let summary = sandbox
        .write("diverge.toml", config.concat())
        .fuzz("--config diverge.toml --target copy+test-stage:swapped-subtraction+copy --count 150");
    let [finding] = findings(&summary) else { panic!("{summary}") };
    assert_eq!((&finding["stage"], &finding["minimized"]), (&"test-stage".into(), &true.into()));
    assert!(finding["count"].as_u64().unwrap() >= 5);
}
