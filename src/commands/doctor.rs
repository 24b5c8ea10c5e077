//! `diverge doctor`.

use super::options::{print, print_json, table};
use diverge_targets::{Catalog, Check, Kind};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file that adds stages and devices, or points the built-in ones at your builds
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print a JSON array in place of the table
    #[arg(long)]
    json: bool,
}

fn row(check: &Check) -> Vec<String> {
    let kind = match check.kind {
        Kind::Stage => "stage",
        Kind::Device => "device",
        Kind::Tool => "tool",
    };
    let status = match (check.usable, check.named_only) {
        (true, false) => "usable",
        (true, true) => "when named",
        (false, _) => "missing",
    };
    let reads: Vec<_> = check.reads.iter().map(ToString::to_string).collect();
    let formats = reads.join(", ") + &check.writes.map(|format| format!(" > {format}")).unwrap_or_default();
    let level = |name: &String| if check.named_levels.contains(name) { format!("({name})") } else { name.clone() };
    let levels: Vec<_> = check.levels.iter().map(level).collect();
    let version = check.version.clone().unwrap_or_default();
    vec![check.name.clone(), kind.into(), status.into(), formats, version, levels.join(" ")]
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let checks = Catalog::load(arguments.config.as_deref())?.doctor();
    if arguments.json {
        return print_json(&checks).map(|()| ExitCode::SUCCESS);
    }
    let header = ["NAME", "KIND", "STATUS", "FORMATS", "VERSION", "LEVELS"].map(String::from).to_vec();
    let mut text = table(&[header].into_iter().chain(checks.iter().map(row)).collect::<Vec<_>>());
    if checks.iter().any(|check| !check.named_levels.is_empty()) {
        text += "\nA level in parentheses runs only when it is named.\n";
    }
    for check in checks.iter().filter(|check| !check.usable) {
        let advice = [&check.problem, &check.how_to_get]
            .into_iter()
            .flatten()
            .map(|line| format!("\n  {}", diverge_triage::printable(line)));
        text += &format!("\n{}:{}\n", check.name, advice.collect::<String>());
    }
    print(text).map(|()| ExitCode::SUCCESS)
}
