//! The stages and devices for GPUs, on a mock of NVIDIA's driver and on a Vulkan driver for the CPU.

use crate::support::{DIVERGE, Sandbox, findings, has, text};
use diverge_targets::{Buffer, Catalog, Dispatch, Fault, Format, Outcome, Runner, worker};
use serde_json::Value;
use std::sync::Barrier;

type Ran = Outcome<Result<Vec<Vec<u8>>, Fault>>;

/// A folder whose `diverge.toml` puts the mock in the place of the driver. `more` goes on `[device.cuda]`.
fn on_mock(gpus: u32, more: &str) -> Sandbox {
    let (sandbox, mock) = (Sandbox::new(), diverge_mock_cuda::path());
    let env = format!(
        "env = {{ LD_PRELOAD = {mock:?}, MOCK_CUDA_LOG = {:?}, MOCK_CUDA_GPUS = '{gpus}' }}",
        sandbox.path("log")
    );
    sandbox.write("diverge.toml", format!("[stage.engine]\n{env}\n[device.cuda]\n{env}\n{more}")).write("log", "");
    sandbox
}

fn events(sandbox: &Sandbox, event: &str) -> usize {
    std::fs::read_to_string(sandbox.path("log")).unwrap().lines().filter(|line| *line == event).count()
}

fn catalog(sandbox: &Sandbox) -> Catalog {
    worker::set_program(DIVERGE);
    Catalog::load(Some(&sandbox.path("diverge.toml"))).unwrap()
}

/// A kernel whose one buffer holds `first`, and that runs `body` with its address in `%d` and its contents in `%r`.
fn kernel(first: u32, body: &str) -> Dispatch {
    let ptx = format!(
        ".version 6.0\n.target sm_70\n.address_size 64\n.visible .entry kernel_main(.param .u64 buffer) {{
            .reg .b64 %d; .reg .b32 %r; .reg .pred %p;
            ld.param.u64 %d, [buffer]; ld.global.u32 %r, [%d]; {body} st.global.u32 [%d], %r; ret;
        }}"
    );
    let buffers = vec![Buffer { set: 0, binding: 0, uniform: false, bytes: first.to_le_bytes().into() }];
    Dispatch { module: ptx.into(), format: Format::Ptx, group_size: [1; 3], groups: [1; 3], buffers }
}

fn increment(first: u32) -> Dispatch {
    kernel(first, "add.u32 %r, %r, 1;")
}

fn holding(value: u32) -> Ran {
    Outcome::Done(Ok(vec![value.to_le_bytes().into()]))
}

fn execute(catalog: &Catalog, dispatch: &Dispatch) -> Ran {
    let device = catalog.device("cuda").unwrap();
    Runner::default().execute(device, &device.levels[0], dispatch)
}

/// Submits each from a thread of its own, while the workers are still starting.
fn execute_together(catalog: &Catalog, dispatches: &[Dispatch]) -> Vec<Ran> {
    catalog.device("cuda").unwrap().info().unwrap();
    let start = &Barrier::new(dispatches.len());
    std::thread::scope(|scope| {
        let spawn = |dispatch| scope.spawn(move || (start.wait(), execute(catalog, dispatch)).1);
        dispatches.iter().map(spawn).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn compared(summary: &Value) -> u64 {
    assert_eq!(findings(summary), [Value::Null; 0]);
    summary["compared"].as_u64().unwrap()
}

#[test]
fn without_a_gpu_naming_one_says_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "diverge.toml",
        "[device.cuda]\nenv = { CUDA_VISIBLE_DEVICES = '' }\n[device.vulkan]\ngpu = 'no such thing'",
    );
    for (target, missing) in [("cuda", "NVIDIA's driver"), ("engine:cuda", "NVIDIA's driver"), ("vulkan", "Vulkan")] {
        let error = sandbox.error(&format!("fuzz --count 1 --config diverge.toml --target {target}"));
        assert!(error.contains(missing) && error.contains(target), "{error}");
    }
    let error = on_mock(0, "").error("fuzz --count 1 --config diverge.toml --target cuda");
    assert!(error.contains("CUDA_ERROR_NO_DEVICE"), "{error}");
}

#[test]
fn a_gpu_is_picked_by_name_or_index() {
    for pick in ["1", "'gpu b'"] {
        let catalog = catalog(&on_mock(2, &format!("gpu = {pick}")));
        assert_eq!(catalog.device("cuda").unwrap().info().unwrap().version, "Mock GPU B (sm_86), driver for CUDA 13.0");
    }
    let error = on_mock(2, "gpu = 2").error("fuzz --count 1 --config diverge.toml --target cuda");
    assert!(error.contains("no device 2: 0 is Mock GPU A, 1 is Mock GPU B"), "{error}");
}

#[test]
fn a_gpu_runs_only_when_it_is_named() {
    let sandbox = on_mock(1, "");
    let catalog = catalog(&sandbox);
    for targets in [vec![], vec!["engine".into()]] {
        assert!(catalog.select(&targets).unwrap().iter().all(|pipeline| pipeline.hardware().is_none()));
    }
    assert_eq!(catalog.select(&["engine:cuda".into()]).unwrap()[0].hardware().unwrap(), "engine:cuda");
    assert_eq!(events(&sandbox, "context"), 0);
}

#[test]
fn nvrtc_and_ptxas_compile_at_every_level_with_no_gpu() {
    if !has(&["nvrtc", "ptxas", "nvptx"]) {
        return;
    }
    let summary = Sandbox::new().fuzz("--target nvrtc,ptxas --kind shader --count 4");
    let pipelines = summary["pipelines"].as_array().unwrap();
    assert!(pipelines.len() == 14 && pipelines.iter().all(|lane| lane["completed"] == 4), "{summary}");
    assert_eq!(compared(&summary), 0);
}

#[test]
fn a_cubin_is_assembled_for_the_gpu_that_is_to_run_it() {
    if has(&["nvrtc", "ptxas"]) {
        let pipelines = catalog(&on_mock(1, "")).select(&["nvrtc:default+ptxas:O2+cuda".into()]).unwrap();
        assert_eq!(pipelines[0].steps[1].flags(0), ["-O2", "-arch=sm_86"]);
    }
}

#[test]
fn what_nvrtc_compiles_gives_the_interpreters_results() {
    if has(&["nvrtc"]) {
        let summary =
            on_mock(1, "").fuzz("--config diverge.toml --target nvrtc:default+cuda --kind shader --count 30 --jobs 4");
        assert!(compared(&summary) >= 24, "{summary}");
    }
}

#[test]
fn the_engine_on_cuda_agrees_with_the_judge() {
    let sandbox = on_mock(1, "");
    assert_eq!(compared(&sandbox.fuzz("--config diverge.toml --target engine:cuda --count 60 --jobs 1")), 60);
    assert!(events(&sandbox, "launch") > 60 && events(&sandbox, "context") == 1);
}

#[test]
fn threads_share_workers_and_submissions() {
    let sandbox = on_mock(1, "");
    let results = execute_together(&catalog(&sandbox), &(0..16).map(increment).collect::<Vec<_>>());
    assert_eq!(results, (1..=16).map(holding).collect::<Vec<_>>());
    assert!(events(&sandbox, "launch") == 16 && events(&sandbox, "wait") < 16 && events(&sandbox, "context") <= 2);
}

#[test]
fn a_failing_batch_is_split_and_only_culprits_are_blamed() {
    let (sandbox, mut dispatches) = (on_mock(1, ""), (0..16).map(increment).collect::<Vec<_>>());
    dispatches[5] = kernel(0, "add.u64 %d, %d, 2;");
    dispatches[9].module = b"no PTX".into();
    dispatches[12].group_size = [32, 32, 2];
    for (first, result) in (0..).zip(execute_together(&catalog(&sandbox), &dispatches)) {
        match (first, result) {
            (5, Outcome::Done(Err(Fault::Undefined(what)))) => assert!(what.ends_with("MISALIGNED_ADDRESS"), "{what}"),
            (9, Outcome::Rejected { log, .. }) => {
                assert!(log.contains("INVALID_PTX") && log.contains("fatal"), "{log}")
            }
            (12, Outcome::Unsupported { .. }) => {}
            (_, result) => assert!(![5, 9, 12].contains(&first) && result == holding(first + 1), "{first}: {result:?}"),
        }
    }
    assert!(events(&sandbox, "context") <= 4);
}

#[test]
fn a_sticky_error_costs_one_restart() {
    let sandbox = on_mock(1, "");
    let catalog = catalog(&sandbox);
    assert!(matches!(execute(&catalog, &kernel(0, "trap;")), Outcome::Done(Err(Fault::Undefined(_)))));
    (0..3).for_each(|first| assert_eq!(execute(&catalog, &increment(first)), holding(first + 1)));
    assert_eq!(events(&sandbox, "context"), 2);
}

#[test]
fn a_gpu_that_has_hung_is_not_used_again() {
    let sandbox = on_mock(1, "timeout = '4s'");
    let catalog = catalog(&sandbox);
    // Each of two threads waits for the other somewhere else.
    let apart = "mov.u32 %r, %tid.x; setp.eq.u32 %p, %r, 0; @%p bar.sync 0; @!%p shfl.sync.up.b32 %r, %r, 1, 0, 3;";
    let hang = execute(&catalog, &Dispatch { group_size: [2, 1, 1], ..kernel(0, apart) });
    assert!(matches!(&hang, Outcome::Hung { log } if log.contains("within 2s")), "{hang:?}");
    assert!(execute(&catalog, &increment(0)).text().contains("not used again"));
    assert_eq!(events(&sandbox, "launch"), 1);
}

#[test]
fn batches_on_vulkan_give_what_single_dispatches_do() {
    if !has(&["swiftshader"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let icd = "/usr/lib/chromium/vk_swiftshader_icd.json";
    sandbox.write("diverge.toml", format!("[device.vulkan]\ngpu = 'swift'\nenv = {{ VK_DRIVER_FILES = '{icd}' }}"));
    let tally = |words: &str| {
        let output = sandbox
            .run(&format!("fuzz --json --seed 1 --kind shader --count 40 {words}").split(' ').collect::<Vec<_>>());
        let summary: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
        ["compared", "failed"].map(|key| summary["pipelines"][0][key].as_u64().unwrap())
    };
    let shared = tally("--config diverge.toml --target vulkan --jobs 8 --out shared");
    assert!(shared == tally("--target swiftshader --jobs 1 --out alone") && shared[0] > 30, "{shared:?}");
}
