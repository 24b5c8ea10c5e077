//! Runs the same programs on the engine, in its default settings, and on Dr.Jit.
//!
//! The two take turns and the best round counts, so that other load on the machine favours neither. Arguments choose
//! workloads by name. `PYTHON` names a Python that can import `drjit`, `THREADS` and `ROUNDS` change the defaults.
//! Both run on LLVM, or with `BACKEND=cuda` on the GPU.

mod workloads;

use cpu_time::ProcessTime;
use diverge_engine::{Backend, Engine, Scalar, Settings};
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::num::NonZero;
use std::process::{Command, Stdio};
use std::time::Instant;

fn number(variable: &str, default: NonZero<usize>) -> Result<NonZero<usize>, String> {
    let parse = |text: String| text.parse().map_err(|_| format!("{variable} must be a positive number, not `{text}`"));
    std::env::var(variable).map_or(Ok(default), parse)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, chosen): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    let threads = number("THREADS", std::thread::available_parallelism()?)?;
    let rounds = number("ROUNDS", const { NonZero::new(30).unwrap() })?.get();
    let name = std::env::var("BACKEND").unwrap_or("llvm".into());
    let backend = match name.as_str() {
        "llvm" if cfg!(feature = "llvm") => Backend::Auto,
        "cuda" if cfg!(feature = "cuda") => Backend::AutoCuda,
        _ => {
            return Err(
                format!("BACKEND is `llvm` or `cuda` and needs that cargo feature, and `{name}` is not so").into()
            );
        }
    };
    // Dr.Jit keeps compiled kernels on disk, where an earlier run would have left these.
    let cache = tempfile::tempdir()?;
    let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
        .args(["-c", include_str!("workloads.py"), &threads.to_string(), &name])
        .env("DRJIT_CACHE_DIR", cache.path())
        .env("CUDA_CACHE_DISABLE", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut requests, answers) = python.stdin.take().zip(python.stdout.take()).ok_or("Python has no pipes")?;
    let mut answers = BufReader::new(answers).lines();
    let mut answer = || answers.next().ok_or("Dr.Jit stopped: see its message above");
    println!("Dr.Jit {} on {name}, {threads} threads, best of {rounds} rounds, in milliseconds\n", answer()??);
    println!(
        "{:16}{:>9}{:>9}{:>8}{:>13}{:>13}{:>8}",
        "", "engine", "Dr.Jit", "ratio", "engine CPU", "Dr.Jit CPU", "ratio"
    );

    let mut settings = Settings::on(backend);
    settings.threads = Some(threads);
    let mut large_ratios = Vec::new();
    for workload in
        workloads::ALL.iter().filter(|workload| chosen.is_empty() || chosen.iter().any(|name| name == workload.name))
    {
        let engine = Engine::new(settings);
        let mut run = (workload.prepare)(engine.clone())?;
        let mut best = [f64::INFINITY; 4];
        for round in 0..rounds {
            engine.synchronize()?;
            let (start, cpu_start) = (Instant::now(), ProcessTime::try_now()?);
            let result = run(round)?;
            result.eval()?;
            engine.synchronize()?;
            let ours = [start.elapsed(), cpu_start.try_elapsed()?].map(|time| time.as_secs_f64());
            let checksum: f64 = result.cast(Scalar::F64)?.sum()?.item()?;

            writeln!(requests, "{} {round}", workload.name)?;
            let theirs = answer()??.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
            if !(0.9999..1.0001).contains(&(checksum / theirs[2])) {
                return Err(format!("{}: the results sum to {checksum} and {}", workload.name, theirs[2]).into());
            }
            let times = [ours[0], theirs[0], ours[1], theirs[1]];
            best = std::array::from_fn(|column| best[column].min(1e3 * times[column]));
        }
        let ([ours, theirs, our_cpu, their_cpu], name) = (best, workload.name);
        let [ratio, cpu_ratio] = [theirs / ours, their_cpu / our_cpu];
        println!("{name:16}{ours:9.2}{theirs:9.2}{ratio:8.2}{our_cpu:13.2}{their_cpu:13.2}{cpu_ratio:8.2}");
        large_ratios.extend(workload.is_large.then_some([ratio, cpu_ratio]));
    }
    if !large_ratios.is_empty() {
        let mean = |column: usize| {
            large_ratios.iter().map(|row| row[column]).product::<f64>().powf(1.0 / large_ratios.len() as f64)
        };
        println!("{:34}{:8.2}{:34.2}", "geometric mean at 16M elements", mean(0), mean(1));
    }
    drop(requests);
    python.wait()?;
    Ok(())
}
