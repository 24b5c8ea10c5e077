//! One defect is one finding, however many ways it shows.

use crate::support::{Sandbox, findings, text};
use serde_json::Value;

fn stored(sandbox: &Sandbox, finding: &Value) -> Value {
    serde_json::from_slice(&sandbox.file_of(finding, "finding.json")).unwrap()
}

fn needing(sandbox: &Sandbox, summary: &Value, feature: &str) -> Vec<Value> {
    let all = findings(summary).iter().map(|finding| stored(sandbox, finding));
    all.filter(|finding| finding["features"].as_array().unwrap().contains(&feature.into())).collect()
}

/// naga swaps the sides of an outer product, and then complains of whatever uses it.
const OUTER_PRODUCTS: &str = "--config diverge.toml --target naga:trusted --count 600";

fn sandbox_for_outer_products() -> Sandbox {
    let lacks = "['int8', 'int16', 'spec-constant', 'row-major', 'workgroup', 'subgroup', 'switch', 'product', 'mod']";
    let sandbox = Sandbox::new();
    sandbox.write("diverge.toml", format!("stage.naga.lacks = {lacks}"));
    sandbox
}

#[test]
fn the_wordings_of_a_defect_are_variants_of_one_finding_and_stay_known() {
    let sandbox = sandbox_for_outer_products();
    let summary = sandbox.fuzz(&format!("{OUTER_PRODUCTS} --out first"));
    let [finding] = &needing(&sandbox, &summary, "outer.float")[..] else { panic!("{summary}") };
    let variant = &finding["variants"][0];
    sandbox.write("variant.program", variant["program"].as_str().unwrap());
    let again = sandbox.json(&["run", "variant.program", "--target", "naga:trusted", "--json"]);
    assert_eq!(again["pipelines"][0]["status"], variant["kind"]);
    let listed = findings(&summary).iter().find(|listed| listed["bucket"] == finding["bucket"]).unwrap();
    assert!(text(&sandbox.file_of(listed, "report.md")).contains("## Variants"));

    let second = sandbox.fuzz(&format!("{OUTER_PRODUCTS} --out second --known first --check"));
    let [known] = &needing(&sandbox, &second, "outer.float")[..] else { panic!("{second}") };
    assert_eq!((&known["bucket"], &known["count"]), (&finding["bucket"], &finding["count"]));
}

#[test]
fn merging_joins_the_wordings_that_shards_met() {
    let sandbox = sandbox_for_outer_products();
    let shard = |part| {
        let summary = sandbox.fuzz(&format!("{OUTER_PRODUCTS} --shard {part}/3 --out shards/{part}"));
        needing(&sandbox, &summary, "outer.float")
    };
    let parts: Vec<Value> = (1..=3).flat_map(shard).collect();
    let merged = sandbox.json(&["merge", "shards", "--out", "all", "--json"]);
    let [finding] = &needing(&sandbox, &merged, "outer.float")[..] else { panic!("{merged}") };
    let buckets = |finding: &Value| {
        let all = finding["variants"].as_array().into_iter().flatten().chain([finding]);
        all.map(|one| one["bucket"].to_string()).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(buckets(finding), parts.iter().flat_map(buckets).collect());
    assert_eq!(finding["count"], parts.iter().filter_map(|part| part["count"].as_u64()).sum::<u64>());
}

#[test]
fn stages_that_share_a_front_end_share_its_defects() {
    let sandbox = Sandbox::new();
    let summary = sandbox.fuzz("--target naga-wgsl:trusted,naga-glsl:default --count 600");
    let is_it = |finding: &&Value| finding["message"].as_str().unwrap().contains("already in scope");
    let [finding] = findings(&summary).iter().filter(is_it).collect::<Vec<_>>()[..] else { panic!("{summary}") };
    let variants = stored(&sandbox, finding)["variants"].clone();
    assert!(variants.as_array().unwrap().iter().any(|variant| variant["stage"] != finding["stage"]), "{variants}");
}
