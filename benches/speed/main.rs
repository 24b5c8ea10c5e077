//! Times diverge's library and commands. `scripts/bench [PART [ARGUMENT...]]` runs it.

mod commands;
mod library;
mod minimizing;
mod pipelines;

use std::time::{Duration, Instant};

/// The allocator of the `diverge` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DIVERGE: &str = env!("CARGO_BIN_EXE_diverge");
const REPORTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/reports");
/// A job is repeated for this long.
const PATIENCE: Duration = Duration::from_millis(300);

type Part = fn(&[String]) -> anyhow::Result<()>;

const PARTS: [(&str, Part); 5] = [
    ("library", library::run),
    ("commands", commands::run),
    ("pipelines", pipelines::campaigns),
    ("start-up", pipelines::start_up),
    ("minimizing", minimizing::run),
];

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The median of a job's times.
fn milliseconds<T>(mut job: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<f64> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while started.elapsed() < PATIENCE {
        let before = Instant::now();
        std::hint::black_box(job()?);
        times.push(1e3 * before.elapsed().as_secs_f64());
    }
    Ok(median(times))
}

fn main() -> anyhow::Result<()> {
    diverge_targets::worker::serve_if_asked();
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: Vec<_> = PARTS.iter().filter(|(name, _)| words.first().is_none_or(|word| word == name)).collect();
    anyhow::ensure!(!parts.is_empty(), "the parts are {}", PARTS.map(|(name, _)| name).join(", "));
    for (name, run) in parts {
        println!("\n# {name}");
        run(words.get(1..).unwrap_or_default())?;
    }
    Ok(())
}
