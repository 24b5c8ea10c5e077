//! Minimizes stored findings again, each from the program that the generator made.

use crate::{REPORTS, median};
use diverge::oracle::{Lab, Route};
use diverge::suspect::Suspect;
use diverge_targets::Catalog;
use diverge_triage::store;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_secs(60);
/// The findings of each stage that are taken. They are in the order of their buckets, which are hashes.
const SAMPLED: usize = 5;

/// The arguments are a folder of findings, and then the stages to look at.
pub fn run(arguments: &[String]) -> anyhow::Result<()> {
    let (catalog, mut by_stage) = (Catalog::load(None)?, BTreeMap::<String, Vec<[f64; 3]>>::new());
    let mut findings = store::load(arguments.first().map_or(REPORTS, String::as_str).as_ref())?.findings;
    findings.retain(|stored| arguments.len() < 2 || arguments.contains(&stored.finding.stage));
    findings.sort_by_key(|stored| stored.finding.bucket.clone());
    for stored in &findings {
        let Ok(Suspect { original, route, failure, seed, .. }) = Suspect::restore(stored, &catalog) else { continue };
        let rows = by_stage.entry(failure.stage.clone()).or_default();
        if rows.len() == SAMPLED {
            continue;
        }
        let mut suspect = Suspect::new(original, Route::new(&route.pipeline, seed.unwrap_or(0)), failure, seed);
        let (mut lab, started) = (Lab::new(&catalog, Default::default(), None), Instant::now());
        if suspect.reproduce(&mut lab).is_ok() {
            _ = suspect.minimize(&mut lab, started + LONGEST);
            let lines = suspect.case.text().lines().count();
            rows.push([lab.runner.calls() as f64, started.elapsed().as_secs_f64(), lines as f64]);
        }
    }
    by_stage.insert("~all".into(), by_stage.values().flatten().copied().collect());
    println!("{:24}{:>10}{:>10}{:>10}{:>10}", "Medians", "findings", "calls", "seconds", "lines");
    for (stage, rows) in by_stage {
        let [calls, seconds, lines] = [0, 1, 2].map(|column| median(rows.iter().map(|row| row[column])));
        println!("{stage:24}{:10}{calls:10}{seconds:10.2}{lines:10}", rows.len());
    }
    Ok(())
}
