//! Findings for the tests to store and show.

use diverge_triage::finding::{ComparedValue, Compiler, Condition, Edge, Graph, Outcome, Reproduction};
use diverge_triage::{Attachment, Contents, Finding, Kind, Scrubber, Store, bucket_id};
use tempfile::TempDir;

/// Markup, quoting and control characters of every language that a finding is shown in.
pub const HOSTILE: &str = "</script></title><img src=x onerror=\"document.title='ran'\"> ```\n# heading\n| a | @team #12 \
    [link](https://example.org) {0} {{ 7*7 }} $(touch ran) `touch ran` '; touch ran; ' \u{1b}[2J\u{7}\r\u{202e} end";
pub const HOSTILE_NAME: &str = "javascript:a <b> \"c\" 'd' $(touch ran) `e` #?%.wgsl";

/// An empty output folder, whose path has a space in it.
pub fn new_store() -> (TempDir, Store) {
    let folder = tempfile::Builder::new().prefix("diverge out ").tempdir().unwrap();
    let store =
        Store::with_scrubber(folder.path(), Scrubber::new("/home/account7", "account7", "box12", "/tmp")).unwrap();
    (folder, store)
}

pub fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

pub fn finding(stage: &str, kind: Kind, message: &str) -> Finding {
    Finding {
        bucket: bucket_id(stage, kind, message),
        kind,
        stage: stage.into(),
        message: message.into(),
        pipeline: format!("{stage}:default+interp"),
        compiler: Compiler { name: stage.into(), version: "1.2.0".into(), hash: "5d41402abc4b".into() },
        minimized: true,
        seed: Some(7),
        ..Finding::default()
    }
}

pub fn contents(name: &str, source: &str) -> Contents {
    Contents { repro: Attachment::new(name, source), ..Contents::default() }
}

pub fn crash() -> (Finding, Contents) {
    let edges = [(0, 1, "true"), (0, 2, "false"), (1, 2, ""), (2, 3, ""), (3, 3, "true"), (3, 2, "false")];
    let finding = Finding {
        count: 412,
        first_seen_seconds: 0.4,
        pass: Some("structurize".into()),
        frames: strings(&["flow::Regions::close", "flow::structurize"]),
        commands: vec![strings(&["flowc", "-O", "repro.spvasm"])],
        graph: Some(Graph {
            nodes: strings(&["entry", "then", "merge", "spin"]),
            edges: edges.map(|(from, to, label)| Edge { from, to, label: label.into() }).into(),
        }),
        ..finding("flowc", Kind::Crash, "assertion failed: open_regions.is_empty()")
    };
    let source = "; A branch before a loop\n%main = OpFunction %void None %signature\n%entry = OpLabel\n  \
        OpBranchConditional %flag %then %merge\n%then = OpLabel\n  OpBranch %merge\n%merge = OpLabel\n  OpBranch %spin\n\
        %spin = OpLabel\n  OpBranchConditional %flag %spin %merge\n  OpFunctionEnd\n";
    let contents = Contents {
        log: format!("thread 'main' panicked at src/regions.rs:80:5:\n{}\n", finding.message),
        original: Some(Attachment::new("original.spv", [3, 2, 35, 7, 0])),
        ..contents("repro.spvasm", source)
    };
    (finding, contents)
}

pub fn wrong_result() -> (Finding, Contents) {
    let value = |lane: u32| {
        let actual = if lane % 3 == 1 { lane } else { lane * 2 };
        let (expected, actual) = ((lane * 2).to_string(), actual.to_string());
        ComparedValue { place: "out.total".into(), lane: Some(lane), differs: expected != actual, expected, actual }
    };
    let conditions =
        [("level O0", Outcome::Fixed), ("on lavapipe", Outcome::Failing), ("version 1.1", Outcome::Changed)];
    let finding = Finding {
        count: 9,
        first_seen_seconds: 21.5,
        level: Some("default".into()),
        features: strings(&["loops", "switch"]),
        reproduction: Some(Reproduction { failures: 3, attempts: 10 }),
        comparison: (0..6).map(value).collect(),
        conditions: conditions.map(|(change, outcome)| Condition { change: change.into(), outcome }).into(),
        commands: vec![strings(&["shadec", "repro.wgsl"])],
        ..finding("shadec", Kind::WrongResult, "out.total is 1 on lane 1, where 2 is expected")
    };
    let source = "@compute @workgroup_size(6)\nfn main(@builtin(local_invocation_index) lane: u32) {\n  var total = 0u;\n  \
        for (var i = 0; i < 2; i++) {\n    // The second round is lost.\n    switch lane % 3u { default { total += lane; } }\n  }\n  \
        results[lane].total = total;\n}\n";
    (finding, contents("repro.wgsl", source))
}

/// A finding with `HOSTILE` in every place that takes text.
pub fn hostile() -> (Finding, Contents) {
    let text = || HOSTILE.to_owned();
    let finding = Finding {
        count: 30,
        first_seen_seconds: 48.0,
        title: text(),
        level: Some(text()),
        pass: Some(text()),
        flags: vec![text()],
        frames: vec![text()],
        features: vec![text()],
        diverge_version: text(),
        compiler: Compiler { name: text(), version: text(), hash: text() },
        commands: vec![strings(&["printf", "%s", HOSTILE])],
        comparison: vec![ComparedValue { place: text(), lane: None, expected: text(), actual: text(), differs: true }],
        conditions: vec![Condition { change: text(), outcome: Outcome::CouldNotRun }],
        graph: Some(Graph { nodes: vec![text()], edges: vec![Edge { from: 0, to: 0, label: text() }] }),
        ..finding(HOSTILE, Kind::Rejected, HOSTILE)
    };
    (finding, Contents { log: text(), ..contents(HOSTILE_NAME, HOSTILE) })
}
