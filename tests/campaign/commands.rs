//! Options, errors and output.

use crate::support::{Sandbox, findings, text};
use serde_json::json;

const DIVIDER: &str = "diverge-program 1 (dispatch (1 1 1) (2 1 1))
    (global g0 storage (array u32 2) runtime (data 0 0))
    (function f0 (tree (store (index g0 (member 0 global-id)) (div (u32 60) (index g0 (member 0 global-id))))))";

#[test]
fn a_seed_and_a_count_give_the_same_programs_whatever_the_jobs() {
    let seen_with = |jobs: u32| {
        let sandbox = Sandbox::new();
        let script = format!("cksum <\"$1\" >>'{}'; cp \"$1\" \"$2\"", sandbox.path("seen").display());
        sandbox
            .script_stage(&script, "")
            .fuzz(&format!("--config diverge.toml --target mine --count 25 --jobs {jobs}"));
        let mut sums: Vec<String> =
            std::fs::read_to_string(sandbox.path("seen")).unwrap().lines().map(Into::into).collect();
        sums.sort();
        sums.dedup();
        sums
    };
    assert_eq!(seen_with(1).len(), 25);
    assert_eq!(seen_with(1), seen_with(3));
}

#[test]
fn gen_writes_the_program_that_a_finding_names_by_its_seed() {
    let sandbox = Sandbox::new();
    let summary = sandbox.fuzz("--target spirt-0.2 --kind graph --count 60");
    let finding = &findings(&summary)[0];
    let stored: serde_json::Value = serde_json::from_slice(&sandbox.file_of(finding, "finding.json")).unwrap();
    let program = sandbox.run(&["gen", "--kind", "graph", "--seed", &stored["seed"].to_string()]).stdout;
    assert_eq!(text(&program), text(&sandbox.file_of(finding, "original.program")));
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    assert!(sandbox.error("fuzz --target nagga").contains("nagga"));
    assert!(sandbox.error("fuzz --kind texture").contains("texture"));
    assert!(sandbox.error("fuzz --kind graph --target naga").contains("none of the selected pipelines"));
    assert!(sandbox.error("fuzz --config absent.toml").contains("absent.toml"));
    assert!(sandbox.script_stage("", "timeuot = '1s'").error("fuzz --config diverge.toml").contains("timeuot"));
    assert!(
        sandbox.script_stage("", "lacks = ['int7']").error("fuzz --config diverge.toml --target mine").contains("int7")
    );
    let missing = "[stage.mine]\ninput = 'spirv'\ncommand = ['build/absent', '{input}']";
    assert!(sandbox.write("diverge.toml", missing).error("fuzz --config diverge.toml").contains("build/absent"));
    assert!(sandbox.write("notes.txt", "hello").error("run notes.txt").contains("not a program"));
    assert!(sandbox.write("zero.program", DIVIDER).error("run zero.program").contains("no result for its operands"));
}

#[test]
fn run_judges_a_spirv_file_on_given_or_made_up_inputs() {
    let sandbox = Sandbox::new();
    sandbox.write("my shader.spv", diverge_kernel::spirv::print(&diverge_kernel::text::parse(DIVIDER).unwrap()).module);
    let inputs = json!({ "workgroups": [2, 1, 1], "buffers": { "0": [1, 2, 3, 4, 5] } });
    sandbox.write("inputs.json", format!("\u{feff}{inputs:#}").replace('\n', "\r\n"));
    let results = sandbox.json(&["run", "my shader.spv", "--inputs", "inputs.json", "--target", "spirt", "--json"]);
    let actual: Vec<_> =
        results["pipelines"][0]["values"].as_array().unwrap().iter().map(|value| &value["actual"]).collect();
    assert_eq!(actual, ["60", "30", "20", "15", "5"]);
    let table = text(&sandbox.run(&["run", "my shader.spv", "--target", "spirt,naga:trusted"]).stdout);
    assert!(table.matches("agrees").count() == 2 && table.contains("EXPECTED"), "{table}");
    std::fs::rename(sandbox.path("my shader.spv"), sandbox.path("a.spv")).unwrap();
    assert!(
        sandbox
            .write("inputs.json", r#"{"buffers": {"0": [1, -2]}}"#)
            .error("run a.spv --inputs inputs.json")
            .contains("-2, is not a u32")
    );
    assert!(
        sandbox
            .write("inputs.json", r#"{"buffers": {"7": [1]}}"#)
            .error("run a.spv --inputs inputs.json")
            .contains("does not use")
    );
}

#[test]
fn doctor_lists_each_stage_and_how_to_get_a_missing_one() {
    let sandbox = Sandbox::new();
    let table =
        text(&sandbox.write("diverge.toml", "tools.llvm = '.'").run(&["doctor", "--config", "diverge.toml"]).stdout);
    let rows = [
        ("naga-hlsl ", ["usable", "wgsl > hlsl", "naga 31.0.1"]),
        ("mesa-dxil ", ["usable", "spirv > dxil", "sm6.2"]),
        ("dxil-interp ", ["usable", "device", "dxil, dxil-llvm"]),
        ("clang-spirv ", ["missing", "hlsl > spirv", "O1 (O0)"]),
    ];
    for (name, parts) in rows {
        let row = table.lines().find(|line| line.starts_with(name)).unwrap_or_default();
        assert!(parts.iter().all(|part| row.contains(part)), "{name}in:\n{table}");
    }
    assert!(table.contains("clang does not exist\n  build it, or correct tools.llvm\n"), "{table}");
}
