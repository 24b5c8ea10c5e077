//! `--config`.

use crate::support::*;
use diverge_targets::{Catalog, Kind, Outcome, Runner};
use std::time::Duration;

const STAGE: &str = "[stage.mine]\ninput = \"spirv\"\n";

#[test]
fn mistakes_name_their_key() {
    let command = |words: &str| format!("{STAGE}command = [{words}]\n");
    let cases = [
        ("[stages.mine]".into(), "unknown field `stages`"),
        ("[stage.naga]\ntimout = \"1s\"".into(), "unknown field `timout`"),
        ("[stage.naga]\ntimeout = 10".into(), "`timeout` takes a time"),
        ("[stage.naga]\ntimeout = \"0s\"".into(), "`timeout` takes a time"),
        ("[stage.naga]\nmemory = \"lots\"".into(), "`memory` takes a size"),
        ("[stage.naga]\nlevels = { fast = [\"-O3\"] }".into(), "stage.naga.levels.fast: the linked naga takes"),
        ("[stage.naga]\nlevels = {}".into(), "stage.naga.levels: give at least one"),
        ("[stage.naga]\nenv = { \"A=B\" = \"c\" }".into(), "stage.naga.env"),
        ("[stage.mine]\ninput = \"cobol\"".into(), "input = \"cobol\""),
        ("[stage.nagga]\ntimeout = \"1s\"".into(), "stage.nagga.input: missing"),
        ("[stage.\"a+b\"]".into(), "stage.a+b: a name is"),
        ("[stage.lavapipe]".into(), "cannot share a name"),
        ("[stage.mine".into(), "line 1"),
        (STAGE.into(), "stage.mine.command: missing"),
        (command(""), "stage.mine.command: is empty"),
        (command(r#""cp""#), "stage.mine.command: has no {input}"),
        (command(r#""cp", "{input}""#) + "output = \"spirv\"", "stage.mine.command: has no {output}"),
        (command(r#""cp", "{input}""#) + "levels = { a = [\"-a\"] }", "has no word \"{flags}\""),
        (command(r#""cp", "{flags}", "{input}""#) + "levels = { a = [\"{passes}\"] }", "stage.mine.passes: missing"),
        ("[stage.naga]\nnamed-levels = [\"fast\"]".into(), "stage.naga.named-levels: there is no level `fast`"),
        ("[stage.naga]\nnamed-levels = [\"unchecked\"]".into(), "stage.naga.named-levels: the first level"),
        ("[stage.aco]\nlevels = { a = [\"-O2\"] }".into(), "stage.aco.levels.a: each word is NAME=VALUE"),
        ("[stage.aco]\noutput = \"spirv\"".into(), "stage.aco.icd: a driver reads"),
        ("[device.mine]".into(), "device.mine.icd: missing"),
        ("[device.interp]\nicd = \"x.json\"".into(), "device.interp.icd"),
        ("[tools]\nspirv = \".\"".into(), "tools.spirv: unknown tool"),
        ("[tools]\nnaga = \"no/such/naga\"".into(), "no/such/naga does not exist"),
    ];
    let project = Project::new();
    for (config, expected) in cases {
        let message = project.load(&config).expect_err(&config).to_string();
        assert_contains(&message, expected);
        assert_contains(&message, "diverge.toml");
    }
    let message = Catalog::load(Some(&project.path("absent.toml"))).unwrap_err().to_string();
    assert_contains(&message, "absent.toml: cannot read it");
}

#[test]
fn only_the_keys_given_are_overridden() {
    let config = "\u{feff}[stage.naga]\r\ntimeout = \"1m\"\r\nmemory = \"64MiB\"\r\nlacks = [\"matrices\"]\r\n";
    let (catalog, builtin) = (Project::new().load(config).unwrap(), builtin());
    let naga = catalog.stage("naga").unwrap();
    assert_eq!((naga.limits.time, naga.limits.memory), (Duration::from_secs(60), 64 << 20));
    assert_eq!(naga.lacks, ["matrices"]);
    assert_eq!(naga.levels, builtin.stage("naga").unwrap().levels);
    assert_eq!(naga.version(), Some("naga 31.0.1"));
}

#[test]
fn relative_paths_resolve_from_the_file() {
    let project = Project::new();
    project.write("wheels/one", "1");
    project.write("rules.txt", "2");
    project.write("dxc", "");
    project.write("build/three", "3");
    project.script(
        "bin/compiler",
        r#"{ cat "${PYTHONPATH%%:*}/one" "$1" "${2#--rules=}" "$3/three"; printf ' %s' "$4" "$5" "$MODE"; } >"$7""#,
    );
    let config = r#"[stage.mine]
        input = "spirv"
        output = "spirv"
        command = ["bin/compiler", "rules.txt", "{flags}", "./build", "--mode=dxc", "$(a b); 'c'", "{input}", "{output}"]
        levels = { only = ["--rules=rules.txt"] }
        env = { PYTHONPATH = "wheels:/usr/lib", MODE = "build" }"#;
    let pipelines = project.load(config).unwrap().select(&words(&["mine"])).unwrap();
    let step = &pipelines[0].steps[0];
    let output = done(Runner::default().compile(&step.stage, &step.flags(0), b""));
    assert_eq!(String::from_utf8(output).unwrap(), "1223 --mode=dxc $(a b); 'c' build");
}

#[test]
fn a_missing_program_of_the_users_is_an_error_and_has_no_fallback() {
    let project = Project::new();
    project.write("empty/readme", "");
    project.write("empty/libdxcompiler.so", "");
    let cases = [
        (format!("{STAGE}command = [\"build/opt\", \"{{input}}\"]"), "mine", "build/opt does not exist"),
        (format!("{STAGE}command = [\"empty/readme\", \"{{input}}\"]"), "mine", "readme is not an executable file"),
        (
            format!("{STAGE}command = [\"no-such-compiler\", \"{{input}}\"]"),
            "mine",
            "`no-such-compiler` is not on PATH",
        ),
        (format!("{STAGE}command = [\"cat\", \"{{input}}\"]\nneeds = [\"rules\"]"), "mine", "/rules does not exist"),
        (format!("{STAGE}command = [\"{{data}}/absent\", \"{{input}}\"]"), "mine", "/absent does not exist"),
        ("[tools]\ndxc = \"empty/libdxcompiler.so\"".into(), "dxc", "libdxcompiler.so: "),
        ("[tools]\nllvm = \"empty\"".into(), "clang-spirv", "empty/clang does not exist"),
        ("[tools]\nspirv-tools = \"empty\"".into(), "spirv-opt", "empty/spirv-opt does not exist"),
        ("[tools]\nnaga = \"empty\"".into(), "naga", "correct tools.naga"),
        ("[device.mine]\nicd = \"mesa/lvp.json\"".into(), "mine", "mesa/lvp.json"),
    ];
    for (config, name, expected) in cases {
        let catalog = project.load(&config).unwrap();
        for targets in [words(&[name]), vec![]] {
            assert_contains(&catalog.select(&targets).unwrap_err().to_string(), expected);
        }
        assert!(catalog.select(&words(&["spirt"])).is_ok());
    }
    let checks = project.load("tools.naga = 'empty'\ndevice.mine.icd = 'lvp.json'").unwrap().doctor();
    for name in ["naga", "mine"] {
        let check = checks.iter().find(|check| check.name == name).unwrap();
        assert!(!check.usable && check.problem.is_some() && check.how_to_get.is_some());
    }
}

#[test]
fn the_naga_tool_moves_the_stage_to_that_program() {
    let project = Project::new();
    project.script("naga-dev", r#"[ "$1" = --version ] && echo 99.0.0 && exit; echo "$@" >&2; exit 1"#);
    let catalog = project.load("[tools]\nnaga = \"naga-dev\"").unwrap();
    let pipelines = catalog.select(&words(&["naga"])).unwrap();
    let levels: Vec<_> = pipelines.iter().map(|pipeline| pipeline.steps[0].level.name.as_str()).collect();
    assert_eq!(levels, ["unchecked", "restrict", "zero-skip"]);

    let step = &pipelines[1].steps[0];
    let command = step.stage.command_line(&step.flags(0), "in.spv", "out.spv").unwrap();
    let log = command[1..].join(" ") + "\n";
    assert_eq!(Runner::default().compile(&step.stage, &step.flags(0), b""), Outcome::Rejected { log, status: Some(1) });
    assert_eq!(step.stage.version(), Some("99.0.0"));
    assert!(step.stage.compile_in_process(&[], b"").is_none());
}

#[test]
fn a_build_of_llvm_serves_the_stages_that_it_has_back_ends_for() {
    let project = Project::new();
    project.write("build/resources/include/hlsl.h", "");
    let clang = r#"case $1 in
        -print-targets) echo '  dxil - DirectX Intermediate Language';;
        -print-resource-dir) echo "${0%/bin/*}/resources";;
    esac"#;
    project.script("build/bin/clang", clang);
    project.script("build/bin/llc", "echo 'LLVM version 23.0.0git'; echo '    amdgcn - AMD GCN GPUs'");
    let catalog = project.load("tools.llvm = \"build\"").unwrap();
    let first_stages =
        catalog.select(&[]).unwrap().into_iter().filter_map(|pipeline| pipeline.steps.into_iter().next());
    let first_stages: Vec<_> = first_stages.map(|step| step.stage.name.clone()).collect();
    for (name, runs) in [("amdgpu", true), ("clang-dxil", true), ("nvptx", false), ("clang-spirv", false)] {
        assert_eq!(first_stages.contains(&name.into()), runs, "{name}");
    }
    assert_contains(&catalog.select(&words(&["nvptx"])).unwrap_err().to_string(), "has no back end for nvptx64");
    let command = catalog.stage("clang-dxil").unwrap().command_line(&[], "in.hlsl", "out.dxil").unwrap();
    assert!(command[0] == "clang" && !command.contains(&"-Xclang".into()), "{command:?}");
}

#[test]
fn the_hash_follows_the_compiler_and_its_scripts() {
    let project = Project::new();
    let identity_with = |script: &str| {
        project.write("opt.sh", script);
        let catalog = project.load(&format!("{STAGE}command = [\"sh\", \"opt.sh\", \"{{input}}\"]")).unwrap();
        catalog.stage("mine").unwrap().identity()
    };
    let first = identity_with("true");
    assert!(first.hash.is_some() && first.version.is_none());
    assert_eq!(first, identity_with("true"));
    assert_ne!(first, identity_with("false"));
}

#[test]
fn doctor_lists_everything() {
    let checks = builtin().doctor();
    let names = |kind| checks.iter().filter(|check| check.kind == kind).map(|check| &check.name).collect::<Vec<_>>();
    assert!(names(Kind::Stage).into_iter().eq(builtin().stages().iter().map(|stage| &stage.name)));
    assert!(names(Kind::Device).into_iter().eq(builtin().devices().iter().map(|device| &device.name)));
    assert_eq!(names(Kind::Tool), ["spirv-val"]);
    for check in &checks {
        assert_eq!(check.usable, check.version.is_some(), "{check:?}");
        assert_eq!(check.usable, check.how_to_get.is_none(), "{check:?}");
    }
    assert_eq!(serde_json::to_value(&checks[1]).unwrap()["named_only"], true);
}
