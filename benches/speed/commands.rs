//! Each command as a user runs it, from its start to its end.

use crate::library::shaders;
use crate::{DIVERGE, REPORTS, milliseconds};
use anyhow::{Context, ensure};
use diverge_triage::{Kind, store};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// `reports` and `finding` are links to the repository's findings and to one of them.
const LINES: [&str; 21] = [
    "--help",
    "completions bash",
    "doctor",
    "gen --seed 7",
    "gen --seed 7 --emit hlsl",
    "gen --kind array --seed 7 --emit drjit",
    "signature usual.log",
    "signature large.log",
    "run usual.spv --target spirt",
    "run large.spv --target spirt",
    "fuzz --count 1 --target spirt",
    "fuzz --count 1000 --target spirt --jobs 1",
    "reduce usual.wgsl --jobs 1 -- sh main.sh @@",
    "reduce large.wgsl --jobs 1 -- sh main.sh @@",
    "triage shaders --target naga:unchecked --reduce-time 0s",
    "triage finding/original.program --target naga-wgsl:unchecked",
    "replay finding",
    "bisect finding empty.toml empty.toml",
    "merge finding --out diverge-out",
    "merge reports --out diverge-out",
    "mark copy --intended",
];

fn diverge(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(DIVERGE);
    command.current_dir(folder).args(line.split(' ')).stdout(Stdio::null());
    command
}

fn prepare(folder: &Path) -> anyhow::Result<()> {
    let findings = store::load(REPORTS.as_ref())?.findings;
    let is_fit =
        |stored: &&store::StoredFinding| (&*stored.finding.stage, stored.finding.kind) == ("naga-wgsl", Kind::Crash);
    let finding = findings.iter().find(is_fit).context("reports/ has no crash of naga-wgsl")?;
    std::os::unix::fs::symlink(REPORTS, folder.join("reports"))?;
    std::os::unix::fs::symlink(&finding.folder, folder.join("finding"))?;
    Command::new("cp").arg("-r").arg(&finding.folder).arg(folder.join("copy")).status()?;
    let log = finding.contents()?.log;
    fs::write(folder.join("large.log"), "compiling a.hlsl\n".repeat(1 << 20) + &log)?;
    fs::write(folder.join("usual.log"), log)?;
    fs::write(folder.join("empty.toml"), "")?;
    fs::write(folder.join("main.sh"), "! grep -q main \"$1\" || { echo 'error: found main'; exit 1; }")?;
    for (format, extension) in [("spirv", "spv"), ("wgsl", "wgsl")] {
        for (size, shader) in ["usual", "large"].into_iter().zip(shaders(format)?) {
            fs::write(folder.join(size).with_extension(extension), shader)?;
        }
    }
    fs::create_dir(folder.join("shaders"))?;
    for seed in 0..100 {
        diverge(folder, &format!("gen --target naga --emit spirv -o shaders/{seed}.spv --seed {seed}")).status()?;
    }
    Ok(())
}

/// A campaign prints its seed as it starts its first program.
fn first_program(folder: &Path) -> anyhow::Result<Duration> {
    let started = Instant::now();
    let mut campaign = diverge(folder, "fuzz --time 1s").stderr(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(campaign.stderr.take().context("there is no pipe")?).lines().map_while(Result::ok);
    let taken = lines.find(|line| line.contains("seed ")).map(|_| started.elapsed());
    lines.for_each(drop);
    campaign.wait()?;
    taken.context("fuzz printed no seed")
}

pub fn run(_: &[String]) -> anyhow::Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    prepare(folder)?;
    println!("{:64}{:>12}", "", "Milliseconds");
    for line in LINES {
        let time = milliseconds(|| {
            // Deleting would take time of its own.
            _ = fs::rename(folder.join("diverge-out"), folder.join(format!("out-{}", fastrand::u64(..))));
            let output = diverge(folder, line).output()?;
            // Some commands say with 1 that a failure still shows.
            ensure!(matches!(output.status.code(), Some(0 | 1)), "{line}: {}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        })?;
        println!("{line:64}{time:12.1}");
    }
    println!("{:64}{:12.1}", "fuzz, until its first program", 1e3 * first_program(folder)?.as_secs_f64());
    Ok(())
}
