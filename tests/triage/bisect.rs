//! `diverge bisect`.

use crate::support::{Project, findings, folder_of};
use serde_json::json;

#[test]
fn builds_of_a_command_are_folders() {
    let project = Project::new();
    let finding = project.finding("matrix");
    for (build, bug) in [("v1", "switch"), ("v2", "switch"), ("v4", "matrix"), ("v5", "matrix")] {
        project.compiler(&format!("{build}/bin/cc"), &[bug]);
    }
    project.write("v3/build.log", "it did not build");
    let (status, lines) = project.json("bisect", &format!("{finding} v1 v2 v3 v4 v5 -- cc @@"));
    let answer = json!(["result", "first", "previous", "undecided"].map(|key| &lines[0][key]));
    assert_eq!((status, answer), (0, json!(["breaks", "v4", "v2", ["v3"]])));
    assert_eq!(project.json("bisect", &format!("{finding} v4 v5 -- cc @@")).1[0]["result"], "always-fails");
    assert_eq!(project.run(&format!("bisect {finding} v3 v3 -- cc @@")).status.code(), Some(2));
}

#[test]
fn builds_of_a_stage_are_configuration_files() {
    let project = Project::new();
    for build in 1..=8 {
        project.script(&format!("{build}/opt"), if build < 6 { "kill -SEGV $$" } else { "exit 0" });
        project.write(&format!("{build}/c.toml"), "[stage.mine]\ninput = 'spirv'\ncommand = ['./opt', '{input}']\n");
    }
    assert!(project.run("gen --kind shader --seed 1 --emit program -o a.program").status.success());
    project.write("in/a.program", project.read("a.program"));
    let finding = folder_of(&findings(&project.triage("--config 1/c.toml --target mine --reduce-time 0s"))[0]);
    let configs: Vec<_> = (1..=8).map(|build| format!("{build}/c.toml")).collect();
    let output = project.run(&format!("bisect {finding} {}", configs.join(" ")));
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.ends_with("It is fixed in 6/c.toml.\n"), "{text}");
    assert!(!text.contains("2/c.toml"), "a binary search has no need of the second build: {text}");
}
