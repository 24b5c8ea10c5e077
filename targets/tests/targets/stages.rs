//! Each front end and back end, at each level, on a small input.

use crate::support::*;
use diverge_targets::{Buffer, Catalog, Dispatch, Fault, Format, Outcome, Pipeline, Runner};

const HLSL: &str = include_str!("shaders/sum.hlsl");
const GLSL: &str = include_str!("shaders/sum.comp");
const WGSL: &str = include_str!("shaders/sum.wgsl");

fn pipelines(catalog: &Catalog, target: &str) -> Vec<Pipeline> {
    require(target, catalog.select(&words(&[target])).ok()).unwrap_or_default()
}

#[track_caller]
fn compile(runner: &mut Runner, pipeline: &Pipeline, source: &[u8]) -> Vec<u8> {
    pipeline.steps.iter().fold(source.into(), |input, step| match runner.compile(&step.stage, &step.flags(0), &input) {
        Outcome::Done(output) => output,
        failure => panic!("{step} in {pipeline}: {failure:?}"),
    })
}

/// Takes one of the `sum` shaders through every pipeline of a target, and checks the results.
fn check_results(target: &str, source: &str) {
    check_results_in(&builtin(), target, source);
}

fn check_results_in(catalog: &Catalog, target: &str, source: &str) {
    let mut runner = Runner::default();
    let groups = [2, 1, 1];
    let buffers = vec![
        Buffer { set: 0, binding: 0, uniform: false, bytes: bytes(0..9) },
        Buffer { set: 0, binding: 1, uniform: true, bytes: bytes([3, 6, 0, 0]) },
        Buffer::group_count(groups),
    ];
    for pipeline in pipelines(catalog, target) {
        let module = compile(&mut runner, &pipeline, source.as_bytes());
        let last = &pipeline.steps.last().unwrap().stage;
        let format = last.output.unwrap();
        if let Some(validator) = catalog.validator().filter(|_| format == Format::Spirv) {
            assert_eq!(runner.validate(validator, &module, &last.validate), Outcome::Done(()), "{pipeline}");
        }
        let dispatch = Dispatch { module, format, group_size: [4, 1, 1], groups, buffers: buffers.clone() };
        let step = pipeline.device.as_ref().unwrap();
        let results = done(runner.dispatch(&step.device, &step.level, &dispatch));
        assert_eq!(results[0], bytes((0..8).map(|value| 5 + 18 * value).chain([8])), "{pipeline}");
    }
}

#[test]
fn wgsl_runs_through_each_of_nagas_writers() {
    check_results("naga-wgsl+lavapipe:nopt", WGSL);
    check_results("naga-glsl+glslang:default+lavapipe:nopt", WGSL);
    check_results("naga-hlsl+glslang-hlsl:default+lavapipe:nopt", WGSL);
}

#[test]
fn glsl_and_hlsl_run_through_their_compilers() {
    check_results("glslang+lavapipe:nopt", GLSL);
    check_results("glslang-hlsl+lavapipe:nopt", HLSL);
    check_results("clang-spirv+lavapipe:nopt", HLSL);
    check_results("clang-dxil", HLSL);
}

#[test]
#[cfg(feature = "llvm")]
fn the_llvm_device_runs_spirv_at_each_level() {
    check_results("naga-wgsl:trusted+llvm", WGSL);
}

#[test]
fn mesas_dxil_runs() {
    check_results("naga-wgsl:trusted+mesa-dxil", WGSL);
}

#[test]
#[cfg(feature = "dxil-spirv")]
fn mesas_dxil_runs_as_spirv_again() {
    check_results("naga-wgsl:trusted+mesa-dxil+dxil-spirv+lavapipe:nopt", WGSL);
}

#[test]
fn a_failed_check_in_mesa_is_a_crash_with_its_stack() {
    // Mesa takes it for granted that a workgroup's size is a vector of three.
    let size = "OpDecorate %one BuiltIn WorkgroupSize\nOpDecorate ";
    let Some(invalid) = assemble(&shader_source("sum").replacen("OpDecorate ", size, 1)) else { return };
    let (catalog, mut runner) = (builtin(), Runner::default());
    let mesa = catalog.stage("mesa-dxil").unwrap();
    let Outcome::Crashed { log } = runner.compile(mesa, &[], &invalid) else { panic!("no crash") };
    for part in ["SPIR-V parsing FAILED", " in spirv_to_nir ", "spirv_to_nir.c:"] {
        assert_contains(&log, part);
    }
    assert!(done(runner.compile(mesa, &[], &shader("sum").unwrap())).starts_with(b"DXBC"));
}

#[test]
fn a_broken_container_is_not_the_devices_fault() {
    let catalog = builtin();
    let device = catalog.device("dxil-interp").unwrap();
    let dispatch = Dispatch { format: Format::Dxil, ..sum_dispatch(b"DXBC", 4).0 };
    let outcome = Runner::default().execute(device, &device.levels[0], &dispatch);
    assert!(matches!(outcome, Outcome::Done(Err(Fault::Invalid(_)))), "{outcome:?}");
}

#[test]
fn a_mistake_in_the_source_is_a_refusal_that_names_it() {
    let mut runner = Runner::default();
    for (name, source) in [("naga-wgsl", WGSL), ("glslang", GLSL), ("glslang-hlsl", HLSL), ("clang-spirv", HLSL)] {
        for pipeline in pipelines(&builtin(), name).iter().take(1) {
            let outcome = runner.compile(&pipeline.steps[0].stage, &[], source.replace("= sum", "= summ").as_bytes());
            assert!(
                matches!(&outcome, Outcome::Rejected { log, .. } if log.contains("'summ'") || log.contains("`summ`")),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn glslangs_library_writes_what_its_program_writes() {
    let mut runner = Runner::default();
    for (name, source) in [("glslang", GLSL), ("glslang-hlsl", HLSL)] {
        for step in pipelines(&builtin(), name).iter().map(|pipeline| &pipeline.steps[0]) {
            // Only the program knows this flag, which changes nothing in a shader with no uncalled function.
            let for_program = [step.flags(0), words(&["--keep-uncalled"])].concat();
            let [loaded, spawned] =
                [step.flags(0), for_program].map(|flags| runner.compile(&step.stage, &flags, source.as_bytes()));
            assert!(step.level.name == "debug" || done(loaded) == done(spawned), "{step}");
        }
    }
}

#[test]
fn a_parked_clang_does_what_a_fresh_one_does() {
    let crash = format!("{HLSL}\n#pragma clang __debug crash\n");
    let sources = [HLSL.replace("5", "7"), HLSL.replace("= sum", "= summ"), crash, format!("\u{feff}{HLSL}")];
    // Addresses change from one process to the next.
    let without_stack = |outcome: Outcome<Vec<u8>>| match outcome {
        Outcome::Crashed { log } => Outcome::Crashed { log: log.split(" #0 ").next().unwrap().into() },
        other => other,
    };
    for pipeline in pipelines(&builtin(), "clang-spirv:O2,clang-dxil:O2") {
        let (step, mut runner) = (&pipeline.steps[0], Runner::default());
        let run = |runner: &mut Runner, source: &str| runner.compile(&step.stage, &step.flags(0), source.as_bytes());
        // Only a shader that a parked clang includes is at this depth.
        let depth = "#if __INCLUDE_LEVEL__\n#error parked\n#endif\n";
        let is_parked: Vec<_> = (0..4).map(|_| run(&mut runner, depth).text().contains("parked")).collect();
        assert_eq!(is_parked, [false, false, false, true]);
        for source in &sources {
            assert_eq!(without_stack(run(&mut runner, source)), without_stack(run(&mut Runner::default(), source)));
        }
    }
}

#[test]
fn a_parked_llc_or_ptxas_does_what_a_fresh_one_does() {
    let module = |value| {
        format!(
            "target triple = \"nvptx64\"\ndefine ptx_kernel void @k(ptr %p) {{\nstore i32 {value}, ptr %p\nret void\n}}"
        )
    };
    for pipeline in pipelines(&builtin(), "nvptx:O3+ptxas:O3") {
        let mut runner = Runner::default();
        for value in ["1", "2", "3", "4", "%nothing", "6"] {
            let mut input = module(value).into_bytes();
            for step in &pipeline.steps {
                let outcome = runner.compile(&step.stage, &step.flags(0), &input);
                assert_eq!(
                    outcome,
                    Runner::default().compile(&step.stage, &step.flags(0), &input),
                    "{step} on {value}"
                );
                assert_eq!(matches!(outcome, Outcome::Done(_)), value != "%nothing", "{outcome:?}");
                input = outcome.into_result::<()>().unwrap_or_else(|_| b"no PTX".into());
            }
        }
    }
}

#[test]
fn a_stack_is_symbolized_once() {
    let project = Project::new();
    project.script("llvm-symbolizer", r#"echo asked >> "${0%/*}/asked"; sed 's/^/name of /'"#);
    project.script("compiler.sh", r#""$LLVM_SYMBOLIZER_PATH" --inlining < "$1" > "$2""#);
    let config =
        "input = 'spirv'\noutput = 'spirv'\nlinked = 'parked'\ncommand = ['./compiler.sh', '{input}', '{output}']";
    let (catalog, mut runner) = (project.load(&format!("[stage.mine]\n{config}")).unwrap(), Runner::default());
    for frame in ["a", "b", "a"] {
        let answer = done(runner.compile(catalog.stage("mine").unwrap(), &[], frame.as_bytes()));
        assert_eq!(answer, format!("name of {frame}\n").as_bytes());
    }
    assert_eq!(std::fs::read_to_string(project.path("asked")).unwrap(), "asked\nasked\n");
}

#[test]
fn a_clang_that_cannot_be_parked_runs_as_it_is() {
    let project = Project::new();
    project.script("clang.sh", r#"cp "$1" "$2""#);
    let config = "input = 'hlsl'\noutput = 'spirv'\nlinked = 'parked'\ncommand = ['./clang.sh', '{input}', '{output}']";
    let (catalog, mut runner) = (project.load(&format!("[stage.mine]\n{config}")).unwrap(), Runner::default());
    for byte in 0..6 {
        assert_eq!(done(runner.compile(catalog.stage("mine").unwrap(), &[], &[byte])), [byte]);
    }
}

/// No registry has Microsoft's build, so this runs only where `DIVERGE_TEST_DXC` names a `dxc` or its library.
#[test]
fn dxc_compiles_to_both_of_its_formats() {
    let Ok(dxc) = std::env::var("DIVERGE_TEST_DXC") else { return eprintln!("skipped: DIVERGE_TEST_DXC is not set") };
    let catalog = Project::new().load(&format!("tools.dxc = {dxc:?}")).unwrap();
    check_results_in(&catalog, "dxc,dxc-spirv+lavapipe:nopt", HLSL);
    check_results_in(&catalog, "naga-hlsl+dxc:O3", WGSL);
    if cfg!(feature = "dxil-spirv") {
        check_results_in(&catalog, "dxc+dxil-spirv+lavapipe:nopt", HLSL);
    }
    let refusal = Runner::default().compile(catalog.stage("dxc").unwrap(), &[], b"summ");
    assert_contains(refusal.text(), "in.hlsl:1:1: error:");
}

#[test]
fn llc_compiles_for_each_gpu() {
    let kernel = |triple: &str, convention: &str| {
        format!(
            "target triple = \"{triple}\"
            define {convention} void @kernel_main(ptr addrspace(1) %data) {{
              store i32 7, ptr addrspace(1) %data
              ret void
            }}"
        )
    };
    let shader = "target triple = \"spirv1.5-unknown-vulkan1.2-compute\"
        define void @main() \"hlsl.shader\"=\"compute\" \"hlsl.numthreads\"=\"4,1,1\" { ret void }";
    let cases: [(_, _, &[u8]); 3] = [
        ("amdgpu", kernel("amdgcn-amd-amdhsa", "amdgpu_kernel"), b""),
        ("nvptx", kernel("nvptx64-nvidia-cuda", "ptx_kernel"), b"//"),
        ("llc-spirv", shader.into(), &[3, 2, 0x23, 7]),
    ];
    let mut runner = Runner::default();
    for (name, source, start) in cases {
        for mut pipeline in pipelines(&builtin(), name) {
            pipeline.steps.truncate(1);
            assert!(compile(&mut runner, &pipeline, source.as_bytes()).starts_with(start), "{pipeline}");
            let step = &pipeline.steps[0];
            let refusal = runner.compile(&step.stage, &step.flags(0), source.replace("ret void", "ret").as_bytes());
            assert!(matches!(refusal, Outcome::Rejected { .. }), "{refusal:?}");
        }
    }
}

#[test]
fn aco_compiles_for_each_family_with_no_gpu() {
    let (Some(spirv), mut runner) = (shader("sum"), Runner::default()) else { return };
    for pipeline in pipelines(&builtin(), "aco") {
        assert!(pipeline.device.is_none() && compile(&mut runner, &pipeline, &spirv).is_empty());
    }
}
