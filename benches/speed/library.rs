//! The library's entry points, on programs of the usual size and on the largest of many.

use crate::{REPORTS, median, milliseconds};
use anyhow::{Context, anyhow};
use diverge::families::kernel::{FILE_FUEL, Kernel, SHADERS, unprintable};
use diverge::families::{self, Case, Family, Withheld};
use diverge_kernel::{interp, spirv, text};
use diverge_reducer::Reducer;
use diverge_triage::{Scrubber, Signature, render, store};
use std::sync::Arc;

const DRAWN: u64 = 2000;
const SAMPLED: usize = 20;

/// Seeds of programs of the median size, and of the largest. They differ in each run, so that none can be tuned to.
fn seeds(family: &dyn Family, lacking: &[String]) -> [Vec<u64>; 2] {
    let mut seeds: Vec<u64> = (0..DRAWN).map(|_| fastrand::u64(..1 << 53)).collect();
    seeds.sort_by_cached_key(|&seed| generate(family, seed, lacking).text().len());
    [seeds[seeds.len() / 2..][..SAMPLED].into(), seeds[seeds.len() - SAMPLED..].into()]
}

fn generate(family: &dyn Family, seed: u64, lacking: &[String]) -> Arc<dyn Case> {
    families::generate(family, seed, Withheld { lacking, avoided: &[] })
}

/// A shader of the usual size, and one of the largest, in a format of `gen --emit`.
pub fn shaders(format: &str) -> anyhow::Result<[Vec<u8>; 2]> {
    let lacking = unprintable(format);
    let emit = |seeds: &[u64]| seeds.iter().find_map(|&seed| generate(&SHADERS, seed, &lacking).emit(format));
    let [usual, large] = seeds(&SHADERS, &lacking).map(|seeds| emit(&seeds).context("nothing could be printed"));
    Ok([usual?, large?])
}

fn row<I, T>(name: &str, inputs: &[Vec<I>; 2], job: impl Fn(&I) -> anyhow::Result<T>) -> anyhow::Result<()> {
    let mean = |inputs: &[I]| {
        milliseconds(|| inputs.iter().map(&job).collect::<anyhow::Result<Vec<_>>>())
            .map(|all| all / inputs.len() as f64)
    };
    println!("{name:36}{:10.3}{:10.3}", mean(&inputs[0])?, mean(&inputs[1])?);
    Ok(())
}

fn each<I, T>(inputs: &[Vec<I>; 2], make: impl Fn(&I) -> T) -> [Vec<T>; 2] {
    inputs.each_ref().map(|inputs| inputs.iter().map(&make).collect())
}

pub fn run(_: &[String]) -> anyhow::Result<()> {
    println!("{:36}{:>10}{:>10}", "Milliseconds for each", "usual", "large");
    for &family in families::ALL {
        let (seeds, name) = (seeds(family, &[]), family.name());
        row(&format!("generate and judge: {name}"), &seeds, |&seed| Ok(generate(family, seed, &[])))?;
        let cases = each(&seeds, |&seed| generate(family, seed, &[]));
        row(&format!("write: {name}"), &cases, |case| Ok(case.text()))?;
        let texts = each(&cases, |case| case.text());
        row(&format!("read and judge: {name}"), &texts, |text| families::parse(text.as_bytes()))?;
    }
    for format in ["hlsl", "glsl", "wgsl", "cuda", "llvm-amdgpu"] {
        let lacking = unprintable(format);
        let cases = each(&seeds(&SHADERS, &lacking), |&seed| generate(&SHADERS, seed, &lacking));
        row(&format!("print {format}"), &cases, |case| Ok(case.emit(format)))?;
    }
    kernels()?;
    let sources = shaders("wgsl")?.map(|source| vec![source]);
    let has_main = |text: &[u8]| String::from_utf8_lossy(text).contains("main");
    row("reduce WGSL to one word", &sources, |source| Ok(Reducer::new("a.wgsl").jobs(1).run(source, has_main)?))?;
    findings()
}

fn kernels() -> anyhow::Result<()> {
    let kernel = |&seed: &u64| {
        let program = text::parse(&generate(&SHADERS, seed, &[]).text()).expect("it was just written");
        Kernel::judged(program, FILE_FUEL).expect("a generated program is defined")
    };
    let kernels = each(&seeds(&SHADERS, &[]), kernel);
    let count = |kernel: &Kernel| spirv::instruction_count(&kernel.shader.module).unwrap_or(0) as f64;
    let [usual, large] = each(&kernels, count).map(median);
    println!("{:36}{usual:10}{large:10}", "(instructions of a shader)");
    row("print SPIR-V", &kernels, |kernel| Ok(spirv::print(&kernel.program)))?;
    row("read SPIR-V", &kernels, |kernel| Ok(kernel.shader.lift(&kernel.shader.module)?))?;
    row("judge", &kernels, |kernel| interp::judge(&kernel.program, FILE_FUEL).map_err(|stop| anyhow!("{stop}")))?;
    row("execute", &kernels, |kernel| interp::execute(&kernel.program, FILE_FUEL).map_err(|stop| anyhow!("{stop}")))
}

/// The usual input is what `reports/` holds, and the large one is that ten times over.
fn findings() -> anyhow::Result<()> {
    let findings = store::load(REPORTS.as_ref())?.findings;
    let logs = findings.iter().map(|stored| Ok(stored.contents()?.log)).collect::<anyhow::Result<Vec<_>>>()?;
    let logs = [logs.clone(), logs.iter().map(|log| "compiling a.hlsl\n".repeat(log.len()) + log).collect()];
    row("signature of a log", &logs, |log| Ok(Signature::of(log)))?;
    let loaded = [1, 10].map(|copies| {
        let findings = std::iter::repeat_n(&findings, copies).flatten().cloned().collect();
        vec![store::Loaded { findings, ..Default::default() }]
    });
    let (base, scrubber) = (REPORTS.as_ref(), Scrubber::from_environment());
    row("render all findings: HTML", &loaded, |loaded| Ok(render::html(loaded, base, &scrubber)))?;
    row("render all findings: SARIF", &loaded, |loaded| Ok(render::sarif(&loaded.findings, base)))
}
