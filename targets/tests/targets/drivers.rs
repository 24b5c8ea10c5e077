//! Vulkan devices.

use crate::support::*;
use diverge_targets::{Catalog, DeviceStep, Outcome, Runner};

fn drivers(catalog: &Catalog) -> Vec<DeviceStep> {
    let select = |name| require(name, catalog.select(&words(&[name])).ok());
    ["lavapipe", "swiftshader"]
        .into_iter()
        .filter_map(select)
        .flatten()
        .filter_map(|pipeline| pipeline.device)
        .collect()
}

#[test]
fn buffers_of_changing_size_and_number_come_back() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(spirv) = shader("sum") else { return };
    for DeviceStep { device, level } in drivers(&catalog) {
        for length in [4, 100_000, 1, 9] {
            let (mut dispatch, mut expected) = sum_dispatch(&spirv, length);
            if length == 1 {
                dispatch.buffers.push(diverge_targets::Buffer { set: 1, binding: 0, uniform: false, bytes: vec![7] });
                expected.push(vec![7]);
            }
            assert!(done(runner.dispatch(&device, &level, &dispatch)) == expected, "{} on {length}", device.name);
        }
    }
}

#[test]
fn a_wild_index_is_no_crash() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let source = shader_source("sum").replace("%data %zero %i", "%data %zero %far");
    let Some(spirv) = assemble(&source.replace("%one =", "%far = OpConstant %uint 100000000\n%one =")) else { return };
    for DeviceStep { device, level } in drivers(&catalog) {
        assert_eq!(done(runner.dispatch(&device, &level, &sum_dispatch(&spirv, 4).0)).len(), 2);
    }
}

#[test]
fn drivers_describe_themselves() {
    for DeviceStep { device, .. } in drivers(&builtin()) {
        let info = device.info().unwrap();
        assert!(!info.hardware && info.features.subgroup_basic && device.identity().hash.is_some(), "{info:?}");
        let is_lavapipe = device.name == "lavapipe";
        assert_contains(&info.version, if is_lavapipe { "Mesa" } else { "SwiftShader" });
        assert_eq!(info.features.float64, is_lavapipe);
    }
}

#[test]
fn what_a_driver_does_not_offer_never_reaches_it() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    let Some(kernel) = assemble(&format!("OpCapability Kernel\n{}", shader_source("sum"))) else { return };
    let valid = sum_dispatch(&shader("sum").unwrap(), 4).0;
    let (mut far_set, mut twice) = (valid.clone(), valid);
    far_set.buffers[0].set = 1000;
    twice.buffers.push(twice.buffers[0].clone());
    let changed = |old, new: &str| sum_dispatch(&assemble(&shader_source("sum").replace(old, new)).unwrap(), 4).0;
    let hoard = "%count = OpConstant %uint 16000\n%hoard_type = OpTypeArray %uint %count\n\
                 %hoard_ptr = OpTypePointer Workgroup %hoard_type\n%hoard = OpVariable %hoard_ptr Workgroup\n\
                 %second_hoard = OpVariable %hoard_ptr Workgroup\n%cell_ptr = OpTypePointer Workgroup %uint\n%one =";
    // Only variables that are used count.
    let hoarding = shader_source("sum").replace("%one =", hoard).replace(
        "OpStore %counter %zero",
        "%a = OpAccessChain %cell_ptr %hoard %zero\n%b = OpAccessChain %cell_ptr %second_hoard %zero\n\
         OpStore %a %zero\nOpStore %b %zero\nOpStore %counter %zero",
    );
    let cases = [
        (sum_dispatch(&kernel, 4).0, "capability Kernel"),
        (far_set, "set 1000"),
        (twice, "twice"),
        (changed("OpMemoryModel", "OpExtension \"SPV_GOOGLE_user_type\"\nOpMemoryModel"), "SPV_GOOGLE_user_type"),
        (changed("\"main\"", "\"other\""), "called `main`"),
        (sum_dispatch(&assemble(&hoarding).unwrap(), 4).0, "128000 bytes of workgroup memory"),
    ];
    for DeviceStep { device, level } in drivers(&catalog) {
        for (dispatch, expected) in &cases {
            let outcome = runner.dispatch(&device, &level, dispatch);
            assert!(matches!(&outcome, Outcome::Unsupported { reason } if reason.contains(expected)), "{outcome:?}");
        }
    }
}

#[test]
fn an_endless_shader_is_a_hang_that_costs_one_restart() {
    let (catalog, mut runner) = (builtin(), Runner::default());
    // Some releases of lavapipe bound every loop, and cannot be made to hang.
    let device = catalog.device("swiftshader").filter(|device| device.info().is_ok());
    let (Some(spirv), Some(device)) = (shader("sum"), require("SwiftShader", device)) else { return };
    let endless = assemble(&shader_source("sum").replace("%uint %i %one", "%uint %i %zero")).unwrap();
    runner.set_time_scale(0.03);
    let outcome = runner.dispatch(device, &device.levels[0], &sum_dispatch(&endless, 4).0);
    assert!(matches!(outcome, Outcome::Hung { .. }), "{outcome:?}");
    runner.set_time_scale(1.0);
    let (dispatch, expected) = sum_dispatch(&spirv, 4);
    assert_eq!(done(runner.dispatch(device, &device.levels[0], &dispatch)), expected);
}

#[test]
fn a_broken_driver_is_unusable() {
    let project = Project::new();
    project.write(
        "mesa/icd.json",
        r#"{"file_format_version": "1.0.0", "ICD": {"library_path": "./absent.so", "api_version": "1.3.0"}}"#,
    );
    let error = project.load("device.mine.icd = \"mesa/icd.json\"").unwrap().select(&words(&["mine"])).unwrap_err();
    assert_contains(&error.to_string(), "correct device.mine.icd");
}
