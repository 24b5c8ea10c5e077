//! Array programs through the binary: on the engine, on its planted faults, and on Dr.Jit.

#[expect(dead_code, reason = "the campaign's tests use the rest")]
#[path = "campaign/support.rs"]
mod support;

use diverge::harness::Harness;
use diverge_array::text as stored;
use diverge_engine::Fault;
use std::path::PathBuf;
use support::{Sandbox, findings, has, skip, text};

const FROZEN_ZERO: &str = "diverge-array 1
    v0:f32 = data 1 2
    v1:f32 = data 1 2 3
    v2:f32 v3:f32 = freeze.2 v0 v1 with v4:f32 {
      v5:f32 = mul f32:0 v4
      yield v5
    }
    observe v3";

const MASKED_INCREMENT: &str = "diverge-array 1
    v0:u32 = data 1 1
    v1:u32 = data 0 0
    v2:bool = full.2 false
    v3:u32 = scatter-inc v0 v1 v2";

/// The status and message of `run` on one pipeline.
fn run(sandbox: &Sandbox, program: &str, words: &[&str]) -> (String, String) {
    let output = sandbox.write("in.program", program).json(&[&["run", "in.program", "--json"], words].concat());
    let field = |name: &str| output["pipelines"][0][name].as_str().unwrap().to_owned();
    (field("status"), field("message"))
}

/// Where `scripts/setup` puts a release of Dr.Jit. If it is not there, the test is to skip.
fn installed(release: &str) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let shared = variable("XDG_DATA_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    let folder = variable("DIVERGE_DATA").or_else(|| Some(shared?.join("diverge")))?.join("drjit").join(release);
    if !folder.is_dir() {
        skip("Dr.Jit");
    }
    Some(folder).filter(|folder| folder.is_dir() && has(&["drjit"]))
}

fn with_drjit(release: &str) -> Option<Sandbox> {
    let (folder, sandbox) = (installed(release)?, Sandbox::new());
    sandbox.write("diverge.toml", format!("[stage.drjit]\nenv = {{ PYTHONPATH = {folder:?} }}"));
    Some(sandbox)
}

const ON_DRJIT: &[&str] = &["--config", "diverge.toml", "--target", "drjit:default"];

#[test]
fn the_engine_agrees_with_the_judge_on_any_bytes() {
    let harness = Harness::new("array", "engine").unwrap();
    for seed in 0..1000 {
        // Short inputs are the ones that libFuzzer starts from.
        if let Some((case, route, failure)) = harness.check(&diverge_generators::entropy(seed)[..seed as usize]) {
            panic!("{}: {}\n{}", route.pipeline, failure.message, case.text());
        }
    }
}

#[test]
fn every_planted_fault_is_found_and_minimized() {
    for fault in Fault::ALL {
        let harness = Harness::new("array", &format!("engine-faulty:{}", fault.name())).unwrap();
        let found = (0..20_000).find_map(|seed| harness.check(&diverge_generators::entropy(seed)));
        let (case, route, failure) = found.unwrap_or_else(|| panic!("{} is not found", fault.name()));
        let catalog = diverge_targets::Catalog::load(None).unwrap();
        let mut lab = diverge::oracle::Lab::new(&catalog, Default::default(), None);
        lab.is_in_process = true;
        let small = case.shrink(&failure, &mut |case| {
            Some(case.test(&route, &mut lab).status(&failure) == diverge::oracle::Status::Failing)
        });
        assert!(stored::parse(&small.text()).unwrap().operation_count() <= 8, "{}:\n{}", fault.name(), small.text());
    }
}

#[test]
fn a_campaign_says_that_the_unknown_variable_needs_recording() {
    let sandbox = Sandbox::new();
    let summary = sandbox.fuzz("--target engine-faulty:unknown-variable --count 1500");
    let [finding] = findings(&summary) else { panic!("{summary}") };
    assert!(text(&sandbox.file_of(finding, "report.md")).contains("without recorded"));
}

#[test]
fn the_freeze_bug_shows_on_drjit_and_not_on_the_engine() {
    assert_eq!(run(&Sandbox::new(), FROZEN_ZERO, &["--target", "engine:default"]).0, "agrees");
    let Some(sandbox) = with_drjit("previous") else { return };
    assert_eq!(run(&sandbox, FROZEN_ZERO, ON_DRJIT), ("wrong-result".into(), "width of v3 is 2, expected 3".into()));
    assert_eq!(run(&sandbox, MASKED_INCREMENT, ON_DRJIT).0, "agrees");
}

#[test]
fn the_current_drjit_has_every_levels_flag_and_another_is_unsupported() {
    let Some(sandbox) = with_drjit("current") else { return };
    sandbox.write("in.program", MASKED_INCREMENT);
    let output = sandbox.json(&["run", "in.program", "--json", "--config", "diverge.toml", "--target", "drjit"]);
    let columns = output["pipelines"].as_array().unwrap();
    assert!(columns.len() > 1 && columns.iter().all(|column| column["status"] == "agrees"), "{output}");

    let configuration = std::fs::read_to_string(sandbox.path("diverge.toml")).unwrap();
    sandbox.write("diverge.toml", configuration + "\nlevels = { default = [\"MergeFunctions=off\"] }");
    assert_eq!(run(&sandbox, MASKED_INCREMENT, ON_DRJIT).0, "unsupported");
}

#[test]
fn an_old_drjit_has_the_increment_bug_and_no_freeze() {
    let Some(sandbox) = with_drjit("old") else { return };
    assert_eq!(
        run(&sandbox, MASKED_INCREMENT, ON_DRJIT),
        ("wrong-result".into(), "width of v3 is 0, expected 2".into())
    );
    assert_eq!(run(&sandbox, FROZEN_ZERO, ON_DRJIT).0, "unsupported");
}

#[test]
fn a_crash_of_drjit_is_a_verdict_and_the_next_level_still_runs() {
    let Some(sandbox) = with_drjit("previous") else { return };
    sandbox.write("in.program", "diverge-array 1\nv0:u32 = data 3 1\nv1:u32 = reduce.and v0\nobserve v1");
    let output = sandbox.json(&["run", "in.program", "--json", "--config", "diverge.toml", "--target", "drjit"]);
    let columns = output["pipelines"].as_array().unwrap();
    assert!(columns.len() > 1 && columns.iter().all(|column| column["status"] == "crash"), "{output}");
    assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn a_scatter_to_what_detach_gave_shows_through_no_other_name() {
    let Some(sandbox) = with_drjit("current") else { return };
    let program = "diverge-array 1\nv0:u32 = data 1\nv1:u32 = detach v0\nscatter v1 u32:0 u32:0 bool:true\nobserve v0";
    assert_eq!(run(&sandbox, program, ON_DRJIT).0, "agrees");
}

#[test]
fn drjits_signals_are_told_apart_by_their_stacks_and_its_errors_by_their_cause() {
    let Some(sandbox) = with_drjit("current") else { return };
    let masked_call = |operation| {
        format!(
            "v0:f32 = forward f32:1 with v1:f32 {{
               v2:f32 = switch u32:0 bool:false v1 with v3:f32 {{
                 v4:f32 = {operation}
                 yield v4
               }}
               yield v2
             }}"
        )
    };
    let programs = [
        "v0:bool = data\nv1:bool = select v0 v0 v0".into(),
        "v0:u32 = data\nv1:bool = data\nv2:u32 = scatter-inc v0 v0 v1".into(),
        masked_call("neg v3"),
        masked_call("max v3 f32:0"),
    ];
    std::fs::create_dir(sandbox.path("in")).unwrap();
    for (number, program) in programs.iter().enumerate() {
        sandbox.write(&format!("in/{number}.program"), format!("diverge-array 1\n{program}"));
    }
    let summary = sandbox.json(&[&["triage", "in", "--json"], ON_DRJIT].concat());
    let mut buckets: Vec<_> =
        findings(&summary).iter().map(|one| format!("{} {}", one["kind"], one["count"])).collect();
    buckets.sort();
    assert_eq!(buckets, [r#""crash" 1"#, r#""crash" 1"#, r#""rejected" 2"#]);
}

#[test]
fn a_python_without_drjit_is_a_set_up_error() {
    let sandbox = Sandbox::new();
    sandbox
        .write("drjit.py", "raise ImportError('not built')")
        .write("diverge.toml", "[stage.drjit]\nenv = { PYTHONPATH = \".\" }");
    let error = sandbox.error("fuzz --config diverge.toml --target drjit --count 1");
    assert!(error.contains("not built") || error.contains("python3"), "{error}");
}

#[test]
fn an_undefined_program_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("in.program", "diverge-array 1\nv0:u32 = data 1\nv1:u32 = gather v0 u32:1 bool:true");
    assert!(
        sandbox
            .error("run in.program --target engine")
            .contains("statement 2 (`gather`) is undefined: an index is out of bounds")
    );
}
