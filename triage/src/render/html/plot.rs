//! The number of buckets against time: a curve that still climbs says that a longer run would find more.

use crate::{Finding, Kind};
use serde::Serialize;

// The area inside the axes, in pixels.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 130.0;
const MAX_TICKS: f64 = 6.0;

#[derive(Serialize)]
pub(super) struct Plot<'a> {
    width: f64,
    height: f64,
    path: String,
    points: Vec<Point<'a>>,
    times: Vec<Tick>,
    counts: Vec<Tick>,
}

#[derive(Serialize)]
struct Point<'a> {
    x: f64,
    y: f64,
    kind: Kind,
    bucket: &'a str,
    title: &'a str,
}

#[derive(Serialize)]
struct Tick {
    position: f64,
    label: String,
}

pub(super) fn plot<'a>(findings: impl Iterator<Item = &'a Finding>) -> Plot<'a> {
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by(|left, right| left.first_seen_seconds.total_cmp(&right.first_seen_seconds));
    let last = findings.last().map_or(0.0, |finding| finding.first_seen_seconds);
    let (unit, unit_name) = time_unit(last);
    let (times, counts) = (ticks(last / unit), ticks(findings.len() as f64));
    let x = |time: f64| (time / times[times.len() - 1] * WIDTH).round();
    let y = |count: f64| (HEIGHT - count / counts[counts.len() - 1] * HEIGHT).round();

    let point = |(earlier, finding): (usize, &&'a Finding)| Point {
        x: x(finding.first_seen_seconds / unit),
        y: y(earlier as f64 + 1.0),
        kind: finding.kind,
        bucket: &finding.bucket,
        title: &finding.title,
    };
    let points: Vec<_> = findings.iter().enumerate().map(point).collect();
    let steps: String = points.iter().map(|point| format!("H{}V{}", point.x, point.y)).collect();
    Plot {
        width: WIDTH,
        height: HEIGHT,
        path: format!("M0 {HEIGHT}{steps}"),
        points,
        times: times.iter().map(|&time| Tick { position: x(time), label: format!("{time} {unit_name}") }).collect(),
        counts: counts.iter().map(|&count| Tick { position: y(count), label: count.to_string() }).collect(),
    }
}

/// The unit that suits a span of this many seconds, as its length and its name.
pub(super) fn time_unit(seconds: f64) -> (f64, &'static str) {
    [(3600.0, "h"), (60.0, "min")].into_iter().find(|(unit, _)| seconds >= 3.0 * unit).unwrap_or((1.0, "s"))
}

/// Round whole numbers from zero to at least `maximum`. There are always two or more.
fn ticks(maximum: f64) -> Vec<f64> {
    let least = (maximum / MAX_TICKS).max(1.0);
    let magnitude = 10_f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * magnitude).find(|&step| step >= least);
    let step = step.unwrap_or(10.0 * magnitude);
    (0..=(maximum / step).ceil().clamp(1.0, MAX_TICKS) as u32).map(|index| f64::from(index) * step).collect()
}
