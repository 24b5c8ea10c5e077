//! Source languages, through real front ends and through chains.

use crate::support::{DIVERGE, Sandbox, findings, has, text};
use diverge::families::{self, Family, Withheld, kernel::SHADERS};
use diverge::oracle::{Lab, Route, Verdict};
use diverge_targets::Catalog;

/// Doubles an input, which takes one `*` in every language.
const DOUBLING: &str = "diverge-program 1 (dispatch (1 1 1) (1 1 1))
    (global g0 storage u32 (data 5)) (function f0 (tree (store g0 (mul g0 (u32 2)))))";

fn run(sandbox: &Sandbox, words: &[&str]) -> serde_json::Value {
    sandbox.json(&[&["run", "case.program", "--json"], words].concat())["pipelines"][0].take()
}

fn blamed(column: &serde_json::Value) -> (&str, &str) {
    (column["status"].as_str().unwrap(), column["stage"].as_str().unwrap_or_default())
}

/// Mesa loads the second component from the wrong element, and most values there give the right minimum.
#[cfg(feature = "dxil-spirv")]
#[test]
fn dxil_that_is_right_only_by_chance_is_blamed_on_its_writer() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.program",
        "diverge-program 1 (dispatch (1 1 1) (1 1 1)) (global g0 storage u64 (data 0)) (global g1 workgroup u64x2)
         (function f0 (tree (store g1 (u64x2 0 1)) (store g0 (min (member 1 g1) (u64 1)))))",
    );
    let column = run(&sandbox, &["--target", "mesa-dxil:sm6.2+dxil-spirv:default+interp"]);
    assert_eq!(blamed(&column), ("wrong-result", "mesa-dxil"));
}

/// The same wrong load, where nearly every pattern of bits gives the right result.
#[cfg(feature = "dxil-spirv")]
#[test]
fn an_undefined_value_is_not_blamed_on_the_reader_of_dxil_that_may_hold_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.program",
        "diverge-program 1 (dispatch (1 1 1) (1 1 1)) (global g0 storage u32 (data 0)) (global g1 workgroup u64x2)
         (function f0 (tree (store g1 (u64x2 0 0)) (store g0 (select (eq (member 1 g1) (u64 1)) (u32 1) (u32 0)))))",
    );
    let column = run(&sandbox, &["--target", "mesa-dxil:sm6.2+dxil-spirv:default+interp"]);
    assert_eq!(blamed(&column), ("unsupported", ""), "{column}");
}

/// Stages that pass GLSL on, or compile it, each with a level that miscompiles and one that garbles.
fn chain_of_three() -> Sandbox {
    let stage = |name: &str, output: &str, then: &str| {
        format!(
            r#"[stage.{name}]
            input = "glsl"
            output = "{output}"
            command = ["sh", "-c", "sed \"$0\" \"$1\" > edited.comp && {then} \"$2\"", "{{flags}}", "{{input}}", "{{output}}"]
            levels = {{ sound = ["s/x/x/"], faulty = ["s/[*]/+/"], garbling = ["s/main/mane/"] }}
            "#
        )
    };
    let config = stage("first", "glsl", "cp edited.comp")
        + &stage("second", "glsl", "cp edited.comp")
        + &stage("third", "spirv", "glslang -V edited.comp -o");
    let sandbox = Sandbox::new();
    sandbox.write("diverge.toml", config).write("case.program", DOUBLING);
    sandbox
}

fn has_glslang_on_path() -> bool {
    let is_there = std::process::Command::new("glslang").arg("--version").output().is_ok();
    if !is_there {
        crate::support::skip("glslang");
    }
    is_there
}

#[test]
fn a_buffer_whose_unused_members_were_dropped_is_not_misread() {
    let program =
        "diverge-program 1 (dispatch (1 1 1) (1 1 1)) (global g0 uniform (struct (struct u32) u32) (data 0 1))
        (global g1 storage u32 (data 0)) (function f0 (tree (store g1 (member 1 g0))))";
    if has(&["glslang-hlsl"]) {
        let sandbox = Sandbox::new();
        let status = |level| run(sandbox.write("case.program", program), &["--target", level])["status"].take();
        assert_eq!([status("glslang-hlsl:default"), status("glslang-hlsl:Os")], ["agrees", "compiled"]);
    }
}

#[test]
fn a_wrong_result_is_blamed_on_the_stage_that_made_it() {
    if !has_glslang_on_path() {
        return;
    }
    let sandbox = chain_of_three();
    let verdict = |chain| run(&sandbox, &["--config", "diverge.toml", "--target", chain]);
    assert_eq!(blamed(&verdict("first:sound+second:sound+third:sound")), ("agrees", ""));
    assert_eq!(blamed(&verdict("first:faulty+second:sound+third:sound")), ("wrong-result", "first"));
    assert_eq!(blamed(&verdict("first:sound+second:faulty+third:sound")), ("wrong-result", "second"));
    assert_eq!(blamed(&verdict("first:sound+second:sound+third:faulty")), ("wrong-result", "third"));
}

#[test]
fn a_refusal_in_a_chain_needs_a_witness() {
    if !has_glslang_on_path() {
        return;
    }
    let sandbox = chain_of_three();
    let verdict = |chain| run(&sandbox, &["--config", "diverge.toml", "--target", chain]);
    assert_eq!(blamed(&verdict("first:sound+third:garbling")), ("rejected", "third"));
    assert_eq!(blamed(&verdict("first:garbling+glslang:default")), ("invalid-output", "first"));
    assert_eq!(blamed(&verdict("first:garbling+third:sound")).1, "");
}

#[test]
fn a_reference_compiler_answers_for_its_own_bug() {
    if !has(&["glslang"]) {
        return;
    }
    // glslang folds this array wrongly, whoever writes it.
    let sandbox = Sandbox::new();
    let program = "diverge-program 1 (dispatch (1 1 1) (1 1 1))
        (global g0 storage (array (array f32x2x2 2) 1) (data 0 0 0 0 0 0 0 0))
        (function f0 (tree (store g0 ((array (array f32x2x2 2) 1) 0 0 0 0 0 0 0 1))))";
    let column = run(sandbox.write("case.program", program), &["--target", "naga-glsl:default"]);
    assert_eq!(blamed(&column), ("wrong-result", "glslang"));
}

#[test]
fn mature_front_ends_take_our_source_and_agree() {
    for (stage, least) in [("naga-wgsl", 65), ("glslang", 95), ("glslang-hlsl", 90)] {
        if !has(&[stage]) {
            continue;
        }
        diverge_targets::worker::set_program(DIVERGE);
        let catalog = Catalog::load(None).unwrap();
        let route = Route::new(&catalog.select(&[stage.into()]).unwrap()[0], 0);
        let (mut lab, lacking) = (Lab::new(&catalog, Default::default(), None), SHADERS.lacking(&route.pipeline));
        let agrees = |&seed: &u64| {
            let case = families::generate(&SHADERS, seed, Withheld { lacking: &lacking, avoided: &[] });
            matches!(case.test(&route, &mut lab), Verdict::Agreed(_))
        };
        // Each has real bugs. One of naga's meets every program with an array in workgroup memory.
        let agreed = (0..100).filter(agrees).count();
        assert!(agreed >= least, "{stage} agrees on {agreed} of 100");
    }
}

#[test]
fn hlsl_buffers_lie_where_the_spirv_says() {
    if !has(&["glslang-hlsl"]) {
        return;
    }
    // Direct3D packs these 12 bytes apart, and glslang 16. The array is used whole, so it is one element.
    let program = "diverge-program 1 (dispatch (1 1 1) (1 1 1))
        (global g0 storage (array u32x3 2) (data 1 2 3 4 5 6)) (global g1 storage (array u32x3 2) (data 0 0 0 0 0 0))
        (global g2 storage (array u32x3 2) (data 7 8 9 10 11 12))
        (function f0 (tree (store g1 g0) (store (member 0 g2) (member 1 g2))))";
    let sandbox = Sandbox::new();
    assert_eq!(
        blamed(&run(sandbox.write("case.program", program), &["--target", "glslang-hlsl:default"])),
        ("agrees", "")
    );
}

#[test]
fn a_source_finding_holds_the_source_and_replays() {
    let sandbox = Sandbox::new();
    let stage = r#"[stage.mine]
        input = "wgsl"
        command = ["sh", "-c", "! grep -q 'continuing' \"$0\" || kill -SEGV $$", "{input}"]"#;
    let summary = sandbox.write("diverge.toml", stage).fuzz("--config diverge.toml --target mine --count 40");
    let [finding] = findings(&summary) else { panic!("{summary}") };
    let source = text(&sandbox.file_of(finding, "repro.wgsl"));
    assert!(source.contains("continuing") && source.lines().count() <= 10, "{source}");
    assert_eq!(sandbox.run(&["replay", "diverge-out", "--config", "diverge.toml"]).status.code(), Some(1));
}
