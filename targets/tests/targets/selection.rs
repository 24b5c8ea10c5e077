//! `--target`.

use crate::support::*;
use diverge_targets::Catalog;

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
    assert!(all.starts_with(&interpreted) && !all.iter().any(|name| name.contains("spirt-0.2")));
    if require("lavapipe", catalog.device("lavapipe").unwrap().info().ok()).is_some() {
        assert!(all[interpreted.len()..].starts_with(&words(&["lavapipe:default", "lavapipe:nopt"])));
        assert_eq!(select(&catalog, &["spirt+lavapipe:nopt"]), ["spirt+lavapipe:nopt"]);
    }
    for name in all {
        assert_eq!(select(&catalog, &[&name]), [name.as_str()]);
    }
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
        ("sink+interp", "`sink` has no output"),
    ];
    for (target, expected) in cases {
        assert_contains(&catalog.select(&words(&[target])).unwrap_err().to_string(), expected);
    }
}
