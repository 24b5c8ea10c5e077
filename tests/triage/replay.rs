//! `diverge replay`.

use crate::support::{Project, errors, findings, folder_of, shader, text};
use serde_json::json;

#[test]
fn each_status_has_its_exit_status() {
    let project = Project::new();
    project.finding("matrix");
    project.compiler("fixed", &["switch"]);
    project.script("other", "kill -SEGV $$");
    for (command, status, plain, bisecting) in [
        (" -- ./cc @@", "failing", 1, 1),
        (" -- ./fixed @@", "fixed", 0, 0),
        (" -- ./other @@", "changed", 1, 125),
        ("", "could-not-run", 2, 125),
    ] {
        let (code, lines) = project.json("replay", &format!("out{command}"));
        assert_eq!((text(&lines[0]["status"]), code), (status, plain));
        assert_eq!(project.run(&format!("replay --bisect out{command}")).status.code(), Some(bisecting), "{status}");
    }
    assert_eq!(project.run("replay --bisect out -- ./not-built @@").status.code(), Some(125));
    assert_eq!(project.run("replay --bisect out --config not-there.toml").status.code(), Some(125));
    assert_eq!(project.run("replay in").status.code(), Some(2));
}

#[test]
fn a_flaky_failure_is_repeated_as_its_rate_requires() {
    let project = Project::new();
    let every_fourth =
        "cd \"$(dirname \"$0\")\"; echo >>runs; [ $(($(wc -l <runs) % 4)) = 1 ] || exit 0; exec ./cc \"$1\"";
    project.script("flaky", every_fourth);
    project.write("in/a.wgsl", shader("matrix", 1));
    let folder = folder_of(&findings(&project.triage("--reduce-time 0s -- ./flaky @@"))[0]);
    assert_eq!(project.stored(&folder)["reproduction"], json!({"failures": 10, "attempts": 40}));
    project.write("runs", "\n");
    assert_eq!(project.json("replay", "out -- ./flaky @@").1[0]["status"], "failing");
    assert_eq!(project.read("runs").len(), 5);
}

#[test]
fn a_strangers_folder_runs_nothing_and_its_damage_is_named() {
    let project = Project::new();
    let [planted, damaged, escaping, sound] = ["matrix", "switch", "atomic", "texture"].map(|bug| project.finding(bug));
    let marker = project.path("marker");
    project.write(&format!("{damaged}/finding.json"), "{");
    project.write(&format!("{planted}/repro.sh"), format!("touch {marker:?}"));
    let mut finding = project.stored(&planted);
    (finding["commands"], finding["oracle"]["command"]) =
        (json!([["touch", marker]]), json!(format!("touch {marker:?}")));
    project.write(&format!("{planted}/finding.json"), finding.to_string());
    let mut finding = project.stored(&escaping);
    finding["oracle"]["file"] = json!("../../../in/atomic.wgsl");
    project.write(&format!("{escaping}/finding.json"), finding.to_string());

    let output = project.run("replay out");
    assert!(output.status.code() == Some(2) && errors(&output).contains(&damaged), "{}", errors(&output));
    let (_, lines) = project.json("replay", "out -- ./cc @@");
    let status = |folder: &str| lines.iter().find(|line| line["finding"] == folder).map(|line| text(&line["status"]));
    assert_eq!(
        [&planted, &damaged, &escaping, &sound].map(|folder| status(folder)),
        [Some("failing"), None, Some("could-not-run"), Some("failing")]
    );
    assert!(!marker.exists());
}

#[test]
fn a_reduced_or_stored_script_cannot_write_outside_its_folder() {
    let project = Project::new();
    project.write("precious/file", "kept");
    // Without its second line, this empties the folder.
    let script = format!("cd {:?}\ncd /proc\nrm -f file 2>/dev/null\nkill -SEGV $$\n", project.path("precious"));
    project.write("in/a.sh", script.replace("cd /proc\n", "cd /proc\n# some words to take out\n"));
    let summary = project.triage("-- sh @@");
    project.write(text(&findings(&summary)[0]["repro"]), script.replace("cd /proc\n", ""));
    assert_ne!(project.json("replay", "out -- sh @@").1[0]["status"], "fixed");
    assert_eq!(project.read("precious/file"), "kept");
}
