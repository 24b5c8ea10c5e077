//! The tables of pipelines and of what was withheld from them. The levels of a pipeline share its row.

use crate::campaign::{LaneReport, Tally};
use crate::commands::options::table;
use crate::filing::parts;

const NARROWEST_LIST: usize = 40;
const LONGEST_REASON: usize = 100;
/// A reason for skipping programs is listed from this share of a pipeline's on.
const PERCENT_WORTH_LISTING: u64 = 1;

/// Its cells, and a list for the last column that may take several lines.
type Row = (Vec<String>, Vec<String>);

fn wrapped_table(header: &[&str], rows: Vec<Row>, width: usize) -> String {
    let widest = |column: usize| rows.iter().map(|(cells, _)| cells[column].chars().count()).max().unwrap_or(0);
    let taken: usize = (0..header.len() - 1).map(|column| widest(column).max(header[column].len()) + 2).sum();
    let room = width.saturating_sub(taken).max(NARROWEST_LIST);
    let mut lines = vec![header.iter().map(|&title| title.to_owned()).collect::<Vec<_>>()];
    for (mut cells, list) in rows {
        let mut line = String::new();
        for item in list {
            if !line.is_empty() && line.chars().count() + item.chars().count() + 3 > room {
                let blank = vec![String::new(); cells.len()];
                lines.push([std::mem::replace(&mut cells, blank), vec![std::mem::take(&mut line) + ","]].concat());
            }
            line = if line.is_empty() { item } else { format!("{line}, {item}") };
        }
        lines.push([cells, vec![line]].concat());
    }
    table(&lines) + "\n"
}

fn name(lane: &LaneReport) -> String {
    parts(&lane.pipeline).collect::<Vec<_>>().join("+")
}

/// The lanes that differ only in their levels, with their sum.
fn groups(lanes: &[LaneReport]) -> Vec<(Vec<&LaneReport>, Tally)> {
    let mut groups: Vec<(Vec<&LaneReport>, Tally)> = Vec::new();
    for lane in lanes {
        match groups.iter_mut().find(|(group, _)| group[0].kind == lane.kind && name(group[0]) == name(lane)) {
            Some((group, sum)) => {
                group.push(lane);
                sum.add(&lane.tally);
            }
            None => groups.push((vec![lane], lane.tally.clone())),
        }
    }
    groups
}

fn percent(tally: &Tally, part: u64) -> String {
    if tally.runs == 0 { "-".into() } else { format!("{}%", tally.percent(part)) }
}

pub fn pipelines(lanes: &[LaneReport], width: usize) -> String {
    let by_level = |lane: &&LaneReport| {
        let spelled = lane.pipeline.to_string();
        let levels: Vec<_> = diverge_targets::target_parts(&spelled).filter_map(|(_, level)| level).collect();
        (!levels.is_empty()).then(|| format!("{} {}", levels.join("+"), percent(&lane.tally, lane.tally.ran)))
    };
    let row = |(group, sum): (Vec<&LaneReport>, Tally)| {
        let (runs, failed) = (sum.runs.to_string(), sum.failed.to_string());
        let cells =
            [name(group[0]), group[0].kind.into(), runs, percent(&sum, sum.ran), percent(&sum, sum.compared), failed];
        (cells.to_vec(), group.iter().filter_map(by_level).collect())
    };
    let header = ["PIPELINE", "KIND", "RUNS", "RAN", "COMPARED", "FAILED", "RAN, BY LEVEL"];
    wrapped_table(&header, groups(lanes).into_iter().map(row).collect(), width)
}

/// What a stage or language does not support, the combinations that were steered around, and what was skipped.
pub fn withheld(lanes: &[LaneReport], width: usize) -> String {
    let mut rows: Vec<Row> = Vec::new();
    let mut add = |from: &str, because: &str, percent: u64, list: Vec<String>| {
        let row = (vec![from.to_owned(), because.to_owned(), format!("{percent}%")], list);
        if !row.1.is_empty() && !rows.contains(&row) {
            rows.push(row);
        }
    };
    for (group, sum) in groups(lanes) {
        let (lane, mut lacking) = (group[0], group[0].lacking.clone());
        lacking.sort();
        lacking.dedup();
        add(&name(lane), "unsupported", 100, lacking);
        for (reason, &count) in sum.excuses.iter().filter(|(_, count)| sum.percent(**count) >= PERCENT_WORTH_LISTING) {
            let reason = console::truncate_str(reason, LONGEST_REASON, "…").into_owned();
            if reason != diverge_targets::CANCELLED {
                add(&name(lane), "skipped", sum.percent(count).min(100), vec![reason]);
            }
        }
        for avoided in &lane.avoided {
            let features = Some(avoided.features.join(" + ")).filter(|features| !features.is_empty());
            add(&avoided.stage, &avoided.bucket, avoided.percent, features.into_iter().collect());
        }
    }
    let header = ["WITHHELD FROM", "BECAUSE OF", "PROGRAMS", "FEATURES"];
    if rows.is_empty() { String::new() } else { wrapped_table(&header, rows, width) }
}
