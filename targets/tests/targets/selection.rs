//! `--target`.

use crate::support::*;
use diverge_targets::{Catalog, Format};

fn catalog() -> Catalog {
    let config = r#"
        [stage.copy]
        input = "spirv"
        output = "spirv"
        command = ["cp", "{flags}", "{input}", "{output}"]
        levels = { plain = [], forced = ["-f"] }
        lacks = ["atomics"]

        [stage.sink]
        input = "spirv"
        command = ["cat", "{input}"]"#;
    Project::new().load(config).unwrap()
}

fn select(catalog: &Catalog, targets: &[&str]) -> Vec<String> {
    catalog.select(&words(targets)).unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn names_levels_and_chains() {
    let catalog = catalog();
    assert_eq!(select(&catalog, &["copy"]), ["copy:plain+interp", "copy:forced+interp"]);
    assert_eq!(
        select(&catalog, &["copy:forced,spirt-0.2", "copy:forced+interp"]),
        ["copy:forced+interp", "spirt-0.2+interp"]
    );
    assert_eq!(select(&catalog, &["spirt+copy+sink"]), ["spirt+copy:plain+sink", "spirt+copy:forced+sink"]);
    assert_eq!(select(&catalog, &["copy+copy"]).len(), 4);
}

#[test]
fn the_default_set_is_everything_usable_that_need_not_be_named() {
    let catalog = catalog();
    let (all, interpreted) = (select(&catalog, &[]), select(&catalog, &["interp"]));
    for expected in ["spirt+interp", "naga:trusted+interp", "copy:plain+interp", "sink"] {
        assert!(interpreted.iter().any(|name| name == expected), "no {expected} in {interpreted:?}");
    }
    assert!(interpreted.iter().all(|name| all.contains(name) && !name.contains("+llvm")));
    assert!(!all.iter().any(|name| name.contains("spirt-0.2")));
    if require("lavapipe", catalog.device("lavapipe").unwrap().info().ok()).is_some() {
        assert!(all.contains(&"lavapipe:nopt".into()) && !interpreted.contains(&"lavapipe:nopt".into()));
        assert_eq!(select(&catalog, &["spirt+lavapipe:nopt"]), ["spirt+lavapipe:nopt"]);
    }
    for name in all {
        assert_eq!(select(&catalog, &[&name]), [name.as_str()]);
    }
}

/// Stages between many formats, with the built-in ones out of the way, so that what is installed does not matter.
fn translators() -> Catalog {
    let stages = [
        ("to-hlsl", "wgsl", "hlsl"),
        ("to-dxil", "hlsl", "dxil"),
        ("to-spirv", "hlsl", "spirv"),
        ("also-to-dxil", "spirv", "dxil"),
        ("from-dxil", "dxil", "spirv"),
        ("to-ptx", "hlsl", "ptx"),
        ("from-cubin", "cubin", "ptx"),
    ];
    let declare = |(name, input, output)| {
        let rest = "command = ['cp', '{flags}', '{input}', '{output}']\nlevels = { a = [], b = [], c = [] }";
        format!("[stage.{name}]\ninput = '{input}'\noutput = '{output}'\n{rest}\nnamed-levels = ['c']\n")
    };
    let hide = |stage: &std::sync::Arc<diverge_targets::Stage>| format!("stage.'{}'.named-only = true\n", stage.name);
    let config: String = builtin().stages().iter().map(hide).chain(stages.map(declare)).collect();
    Project::new().load(&format!("device.dxil-interp.named-only = true\n{config}")).unwrap()
}

#[test]
fn chains_are_completed_from_formats() {
    let catalog = translators();
    let cases: [(&str, &[&str]); 7] = [
        ("to-dxil", &["to-dxil:a+from-dxil:a+interp", "to-dxil:b+from-dxil:a+interp"]),
        ("to-hlsl:c", &["to-hlsl:c+to-spirv:a+interp", "to-hlsl:c+to-dxil:a+from-dxil:a+interp"]),
        ("from-dxil:b", &["to-dxil:a+from-dxil:b+interp", "also-to-dxil:a+from-dxil:b+interp"]),
        (
            "to-hlsl:b+from-dxil:b",
            &["to-hlsl:b+to-dxil:a+from-dxil:b+interp", "to-hlsl:b+to-spirv:a+also-to-dxil:a+from-dxil:b+interp"],
        ),
        ("to-dxil:b+interp", &["to-dxil:b+from-dxil:a+interp"]),
        ("to-dxil:b+spirt", &["to-dxil:b+from-dxil:a+spirt+interp"]),
        ("to-ptx:b", &["to-ptx:b"]),
    ];
    for (target, expected) in cases {
        assert_eq!(select(&catalog, &[target]), expected);
        expected.iter().for_each(|name| assert_eq!(select(&catalog, &[name]), [*name]));
    }
    let error = catalog.select(&words(&["from-cubin"])).unwrap_err().to_string();
    assert_contains(&error, "takes cubin, which no usable stage gives");
}

#[test]
fn completions_come_best_first() {
    let catalog = translators();
    let completions = |format| catalog.completions(format).iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(completions(Format::Hlsl), ["to-spirv:a+interp", "to-dxil:a+from-dxil:a+interp"]);
    assert_eq!(completions(Format::Wgsl), ["to-hlsl:a+to-spirv:a+interp"]);
    assert_eq!(completions(Format::Spirv)[0], "interp");
    assert!(catalog.completions(Format::Spirv).iter().all(|pipeline| pipeline.steps.is_empty()));
    assert!(completions(Format::Ptx).is_empty());
    assert_eq!(builtin().completions(Format::DxilLlvm).len(), 1);
    assert_eq!(builtin().completions(Format::Dxil)[0].to_string(), "dxil-interp");
}

#[test]
fn a_pipeline_says_what_it_takes() {
    let catalog = catalog();
    let pipeline = |target| catalog.select(&words(&[target])).unwrap().remove(0);
    assert!(pipeline("spirt+copy").takes_unstructured());
    assert!(!pipeline("copy+spirt").takes_unstructured());
    assert!(pipeline("spirt+copy").lacks().any(|feature| feature == "atomics"));
    assert!(pipeline("copy").device.unwrap().device.is_interpreter());
}

#[test]
fn mistakes_say_what_would_do() {
    let catalog = catalog();
    let cases = [
        ("nagga", "no stage or device is called `nagga`; there are spirt, spirt-0.2, naga"),
        ("copy+", "no stage or device is called ``"),
        ("copy:O9", "`copy` has no level `O9`; it has plain, forced"),
        ("interp+copy", "`interp` is a device, so `copy` cannot follow it"),
        ("copy+naga-wgsl", "`copy` gives spirv, but `naga-wgsl` takes wgsl, and no usable stage leads there"),
        ("sink+interp", "`sink` has no output"),
    ];
    for (target, expected) in cases {
        assert_contains(&catalog.select(&words(&[target])).unwrap_err().to_string(), expected);
    }
}
