//! Campaigns on one pipeline at a time, and what keeping a compiler loaded saves.

use crate::{DIVERGE, median};
use anyhow::Context;
use diverge::families::kernel::SHADERS;
use diverge::families::{self, Family, Withheld};
use diverge::filing::parts;
use diverge_targets::{Catalog, Outcome, Pipeline, Runner};
use serde_json::{Value, json};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const CAMPAIGN_TIME: &str = "12s";
const SLOW_STARTERS: &str =
    "glslang:default,clang-dxil:O2,clang-spirv:O2,llc-spirv:O2,amdgpu:gfx1100,nvptx:O3,spirv-opt:O,ptxas:O3";
const PROGRAMS: u64 = 30;

/// The pipelines that are named, or else the first of each chain in the default set.
fn selected(catalog: &Catalog, targets: &[String]) -> anyhow::Result<Vec<Pipeline>> {
    let mut pipelines = catalog.select(targets)?;
    pipelines.dedup_by(|later, earlier| targets.is_empty() && parts(later).eq(parts(earlier)));
    Ok(pipelines)
}

/// The CPU ticks of a child, and those of its descendants. They can be read between its end and the wait for it.
fn ticks_at_end(process: u32) -> anyhow::Result<[f64; 2]> {
    loop {
        let status = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
        let fields: Vec<&str> = status.rsplit(") ").next().unwrap_or_default().split(' ').collect();
        if fields[0] == "Z" {
            let ticks = fields[11..15].iter().map(|field| field.parse()).collect::<Result<Vec<f64>, _>>()?;
            return Ok([ticks[0] + ticks[1], ticks[2] + ticks[3]]);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Each campaign knows the bugs in `reports/`, so that it spends its time on new programs.
pub fn campaigns(targets: &[String]) -> anyhow::Result<()> {
    println!("{:56}{:>12}{:>14}{:>12}", "One job", "programs/s", "worker ms", "own share");
    for pipeline in selected(&Catalog::load(None)?, targets)? {
        let (folder, name) = (tempfile::tempdir()?, pipeline.to_string());
        let summary = folder.path().join("summary.json");
        let mut campaign = Command::new(DIVERGE)
            .args([
                "fuzz",
                "--jobs",
                "1",
                "--json",
                "--time",
                CAMPAIGN_TIME,
                "--target",
                &name,
                "--known",
                crate::REPORTS,
            ])
            .current_dir(&folder)
            .stdout(std::fs::File::create(&summary)?)
            .stderr(Stdio::null())
            .spawn()?;
        let [own, workers] = ticks_at_end(campaign.id())?;
        campaign.wait()?;
        let summary: Value = serde_json::from_slice(&std::fs::read(summary)?).with_context(|| name.clone())?;
        let lanes = summary["pipelines"].as_array().context("the summary has no pipelines")?;
        let sum = |key: &str| lanes.iter().filter_map(|lane| lane[key].as_f64()).sum::<f64>();
        let (rate, share) = (sum("runs") / sum("seconds"), own / (own + workers));
        println!("{name:56}{rate:12.0}{:14.1}{:11.0}%", 1e3 * (1.0 - share) / rate, 100.0 * share);
    }
    Ok(())
}

/// What the pipeline's last compiler is given for a program.
fn input(pipeline: &Pipeline, position: usize, seed: u64, runner: &mut Runner) -> Option<Vec<u8>> {
    let case = families::generate(&SHADERS, seed, Withheld { lacking: &SHADERS.lacking(pipeline), avoided: &[] });
    let printed = case.emit(&pipeline.input().to_string())?;
    pipeline.steps[..position]
        .iter()
        .try_fold(printed, |module, step| runner.compile(&step.stage, &step.flags(0), &module).into_result::<()>().ok())
}

/// Compares each stage with one that has the same command and starts it for each program.
pub fn start_up(targets: &[String]) -> anyhow::Result<()> {
    let (catalog, folder, first_seed) = (Catalog::load(None)?, tempfile::tempdir()?, fastrand::u64(..1 << 52));
    println!("{:24}{:>10}{:>10}{:>8}", "Median milliseconds", "started", "kept", "ratio");
    let defaults = SLOW_STARTERS.split(',').map(String::from).filter(|_| targets.is_empty());
    for target in defaults.chain(targets.iter().cloned()) {
        let Some(pipeline) = catalog.select(std::slice::from_ref(&target)).ok().and_then(|all| all.into_iter().next())
        else {
            println!("{target:24} is not usable");
            continue;
        };
        let position =
            pipeline.steps.iter().position(|step| target.starts_with(&step.stage.name)).context("no stage")?;
        let (stage, flags) = (&pipeline.steps[position].stage, pipeline.steps[position].flags(0));
        let (command, config) = (stage.command_line(&flags, "{input}", "{output}"), folder.path().join("plain.toml"));
        let output = stage.output.map_or(String::new(), |format| format!("output = '{format}'"));
        std::fs::write(
            &config,
            format!("[stage.plain]\ninput = '{}'\n{output}\ncommand = {}", stage.input, json!(command)),
        )?;
        let (plain, mut runner, mut times) = (Catalog::load(Some(&config))?, Runner::default(), Vec::new());
        let plain = plain.stage("plain").context("it was just declared")?;
        for seed in first_seed..first_seed + PROGRAMS {
            let Some(input) = input(&pipeline, position, seed, &mut runner) else { continue };
            let mut time = |stage, flags| {
                let started = Instant::now();
                matches!(runner.compile(stage, flags, &input), Outcome::Done(_))
                    .then(|| 1e3 * started.elapsed().as_secs_f64())
            };
            times.extend(time(plain, &[]).zip(time(stage, &flags)));
        }
        let (started, kept) = (median(times.iter().map(|pair| pair.0)), median(times.iter().map(|pair| pair.1)));
        println!("{target:24}{started:10.1}{kept:10.1}{:8.1}", started / kept);
    }
    Ok(())
}
