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
    let (catalog, mut runner) = (builtin(), Runner::default());
    let groups = [2, 1, 1];
    let buffers = vec![
        Buffer { set: 0, binding: 0, uniform: false, bytes: bytes(0..9) },
        Buffer { set: 0, binding: 1, uniform: true, bytes: bytes([3, 6, 0, 0]) },
        Buffer::group_count(groups),
    ];
    for pipeline in pipelines(&catalog, target) {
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
