//! `diverge run`.

use super::options::{Targets, cancel_on_signals, print, print_json, table};
use crate::families::{self, Family, kernel};
use crate::foreign::{self, Inputs};
use crate::oracle::{Lab, Route, Verdict};
use anyhow::{Context, bail, ensure};
use diverge_targets::{Format, Pipeline};
use diverge_triage::finding::ComparedValue;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const MOST_FILE_BYTES: u64 = 64 << 20;
const MOST_ROWS: usize = 32;
const SPIRV_MAGIC: [u8; 4] = [0x03, 0x02, 0x23, 0x07];

#[derive(clap::Args)]
pub struct Arguments {
    /// A program that diverge wrote, or a binary SPIR-V compute shader
    file: PathBuf,
    /// A JSON file with the workgroup count and buffers for a SPIR-V file [default: made up]
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    #[command(flatten)]
    targets: Targets,
    /// The seed for levels that draw their passes
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print one JSON object, with every value
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Column {
    pipeline: String,
    status: &'static str,
    /// The stage or device that is to blame.
    stage: Option<String>,
    message: String,
    values: Vec<ComparedValue>,
}

impl Column {
    fn new(route: &Route, verdict: Verdict) -> Column {
        let (status, stage, message, values) = match verdict {
            Verdict::Agreed(values) => ("agrees", None, String::new(), values),
            Verdict::Compiled => ("compiled", None, "there are no results to compare".into(), Vec::new()),
            Verdict::Skipped(reason) => ("unsupported", None, reason, Vec::new()),
            Verdict::Interrupted(reason) => ("could-not-run", None, reason, Vec::new()),
            Verdict::Failed(failure) => (failure.kind.name(), Some(failure.stage), failure.message, failure.comparison),
        };
        Column { pipeline: route.pipeline.to_string(), status, stage, message, values }
    }
}

type Test = Box<dyn Fn(&Route, &mut Lab) -> Verdict>;

/// The file's family, its format unless it can be printed in any, and the way to test it.
fn load(path: &Path, inputs: Option<&Path>) -> anyhow::Result<(&'static dyn Family, Option<Format>, Test)> {
    ensure!(path.metadata()?.len() <= MOST_FILE_BYTES, "it is larger than {} MiB", MOST_FILE_BYTES >> 20);
    let bytes = std::fs::read(path)?;
    if !bytes.starts_with(&SPIRV_MAGIC) {
        ensure!(inputs.is_none(), "--inputs is for SPIR-V files, since a program holds its own inputs");
        let is_assembly = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spvasm"));
        ensure!(!is_assembly, "it is SPIR-V assembly: assemble it with spirv-as, or run the .program file beside it");
        let case = families::parse(&bytes)?;
        return Ok((case.family(), None, Box::new(move |route, lab| case.test(route, lab))));
    }
    let inputs = inputs.map(Inputs::load).transpose()?.unwrap_or_default();
    let shader = foreign::judge(&bytes, &inputs)?;
    if let [name, ..] = inputs.unused(&shader)[..] {
        bail!("the inputs name a buffer {name:?}, which the shader does not use");
    }
    Ok((&kernel::SHADERS, Some(Format::Spirv), Box::new(move |route, lab| shader.test(route, lab))))
}

/// A row for each value, those that differ somewhere first, with a column for each pipeline that gave values.
fn values_table(columns: &[Column]) -> String {
    let numbered: Vec<(usize, &Column)> = (1..).zip(columns).filter(|(_, column)| !column.values.is_empty()).collect();
    let Some((_, first)) = numbered.first() else { return String::new() };
    let mut order: Vec<usize> = (0..first.values.len()).collect();
    order.sort_by_key(|&row| {
        !numbered.iter().any(|(_, column)| column.values.get(row).is_some_and(|value| value.differs))
    });
    let row = |&row: &usize| {
        let actual = numbered.iter().filter_map(|(_, column)| column.values.get(row));
        let actual = actual.map(|value| format!("{}{}", value.actual, if value.differs { " !" } else { "" }));
        [first.values[row].place.clone(), first.values[row].expected.clone()].into_iter().chain(actual).collect()
    };
    let header = ["PLACE".into(), "EXPECTED".into()]
        .into_iter()
        .chain(numbered.iter().map(|(number, _)| format!("#{number}")))
        .collect();
    let rest = order
        .len()
        .checked_sub(MOST_ROWS)
        .filter(|&rest| rest > 0)
        .map(|rest| format!("and {rest} more values, which --json lists\n"));
    format!(
        "\n{}{}",
        table(&[header].into_iter().chain(order.iter().take(MOST_ROWS).map(row)).collect::<Vec<_>>()),
        rest.unwrap_or_default()
    )
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (family, format, test) = load(&arguments.file, arguments.inputs.as_deref())
        .with_context(|| format!("cannot run {:?}", arguments.file))?;
    let (catalog, pipelines) = arguments.targets.load()?;
    let mut lab = Lab::new(&catalog, cancel_on_signals()?, None);
    lab.lists_values = true;
    let takes_it =
        |pipeline: &&Pipeline| family.suits(pipeline) && format.is_none_or(|format| pipeline.input() == format);
    let routes = pipelines.iter().filter(takes_it).map(|pipeline| Route::new(pipeline, arguments.seed));
    let columns: Vec<Column> = routes.map(|route| Column::new(&route, test(&route, &mut lab))).collect();
    ensure!(!columns.is_empty(), "none of the selected pipelines takes programs of kind `{}`", family.name());
    if arguments.json {
        print_json(&serde_json::json!({ "pipelines": columns }))?;
    } else {
        let row = |(number, column): (usize, &Column)| {
            let blame = column.stage.as_ref().map_or(String::new(), |stage| format!("{stage}: "));
            vec![format!("#{number}"), column.pipeline.clone(), column.status.into(), blame + &column.message]
        };
        print(table(&(1..).zip(&columns).map(row).collect::<Vec<_>>()) + &values_table(&columns))?;
    }
    Ok(ExitCode::SUCCESS)
}
