//! Programs a second on one core through whole pipelines: generating, judging, printing, compiling in a worker,
//! reading the output back, running it and comparing.
//!
//! `cargo bench --bench pipeline -- [TARGET...]`, which is `spirt` by default.

use diverge::families::kernel::{Kernel, SHADERS};
use diverge::families::{self, Family, Withheld};
use diverge::oracle::{Lab, Route, Verdict};
use diverge_kernel::{Stmt, interp, spirv};
use diverge_targets::Catalog;
use std::time::{Duration, Instant};

/// The allocator of the `diverge` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: u64 = 7;
const ROUND_TIME: Duration = Duration::from_secs(1);
const SAMPLED_PROGRAMS: u64 = 1000;

/// The instructions of a printed program, those of its functions' blocks, and how many of those run.
fn measure(seed: u64) -> anyhow::Result<[usize; 3]> {
    let text = families::generate(&SHADERS, seed, Withheld::default()).text();
    let shader = Kernel::judged(diverge_kernel::text::parse(&text)?, u64::MAX)?.shader;
    let program = shader.lift(&shader.module)?.program;
    let (observed, mut counts) =
        (interp::observe(&program, u64::MAX), [spirv::instruction_count(&shader.module)?, 0, 0]);
    program.walk_stmts(&mut |stmt: &Stmt| {
        counts[1] += usize::from(stmt.exprs().next().is_some());
        counts[2] += usize::from(stmt.exprs().any(|expr| observed.contains_key(&expr.site())));
    });
    Ok(counts)
}

fn median<T: PartialOrd + Copy>(mut values: Vec<T>) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values[values.len() / 2]
}

fn main() -> anyhow::Result<()> {
    diverge_targets::worker::serve_if_asked();
    let sizes = (0..SAMPLED_PROGRAMS).map(measure).collect::<anyhow::Result<Vec<_>>>()?;
    let sum = |column: usize| sizes.iter().map(|counts| counts[column]).sum::<usize>();
    let size = median(sizes.iter().map(|counts| counts[0]).collect());
    println!(
        "32 lanes, a median of {size} instructions, {}% of those that compute are executed",
        100 * sum(2) / sum(1)
    );

    let named: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let catalog = Catalog::load(None)?;
    for pipeline in catalog.select(&if named.is_empty() { vec!["spirt".into()] } else { named })? {
        let (mut lab, lacking) = (Lab::new(&catalog, Default::default(), None), SHADERS.lacking(&pipeline));
        lab.validates_everything = false;
        let (mut seed, mut compared) = (0, 0);
        let round = |_| {
            let (started, first) = (Instant::now(), seed);
            while started.elapsed() < ROUND_TIME {
                let case = families::generate(&SHADERS, seed, Withheld { lacking: &lacking, avoided: &[] });
                compared += u64::from(matches!(case.test(&Route::new(&pipeline, seed), &mut lab), Verdict::Agreed(_)));
                seed += 1;
            }
            (seed - first) as f64 / started.elapsed().as_secs_f64()
        };
        let rate = median((0..ROUNDS).map(round).collect());
        println!("{pipeline:32} {rate:6.0} programs a second, {}% agreed", 100 * compared / seed);
    }
    Ok(())
}
