//! What `fuzz` shows: live progress on standard error, and tables at the end.

use super::tables;
use crate::campaign::{Budget, Progress, Report, Settings};
use crate::commands::check;
use diverge_triage::store::Loaded;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::time::Duration;

/// How often a log that is not a terminal gets a line. The gap doubles, up to five minutes.
const FIRST_LOG_GAP: Duration = Duration::from_secs(5);
const LONGEST_LOG_GAP: Duration = Duration::from_secs(300);
const LONGEST_NEWS: usize = 200;
const BAR_STEPS: u64 = 1000;

pub struct Live {
    bar: ProgressBar,
    budget: Budget,
    next_log: Duration,
}

fn rounded(time: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(time.as_secs_f64().round() as u64))
}

fn status(progress: &Progress) -> String {
    let rate = progress.programs as f64 / progress.elapsed.as_secs_f64().max(1e-3);
    format!(
        "{} programs, {rate:.0}/s, {}% ran and were compared, {} buckets",
        progress.programs,
        progress.total.percent(progress.total.compared),
        progress.buckets
    )
}

impl Live {
    pub fn start(settings: &Settings) -> Live {
        let style =
            ProgressStyle::with_template("{bar:20} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
        let budget = match settings.budget {
            Budget::Count(count) => Budget::Count(settings.shard.share_of(count)),
            time => time,
        };
        Live { bar: ProgressBar::new(BAR_STEPS).with_style(style), budget, next_log: FIRST_LOG_GAP }
    }

    /// A closed standard error must not stop a campaign, as `eprintln!` would.
    fn say(&self, line: &str) {
        self.bar.suspend(|| _ = writeln!(std::io::stderr(), "{line}"));
    }

    fn tell_news(&self, progress: &Progress) {
        progress.news.iter().for_each(|news| self.say(&console::truncate_str(news, LONGEST_NEWS, "…")));
    }

    pub fn show(&mut self, progress: &Progress) {
        self.tell_news(progress);
        let done = match self.budget {
            Budget::Time(time) => progress.elapsed.div_duration_f64(time),
            Budget::Count(count) => progress.programs as f64 / count as f64,
        };
        let done = if done.is_finite() { done.clamp(1e-6, 1.0) } else { 1.0 };
        let line = format!("{}, {} left", status(progress), rounded(progress.elapsed.mul_f64((1.0 - done) / done)));
        if self.bar.is_hidden() && progress.elapsed >= self.next_log {
            self.next_log = progress.elapsed + progress.elapsed.min(LONGEST_LOG_GAP);
            self.say(&line);
        }
        self.bar.set_position((done * BAR_STEPS as f64) as u64);
        self.bar.set_message(line);
    }

    pub fn finish(self, report: Option<&Report>) {
        report.into_iter().for_each(|report| self.tell_news(&report.progress));
        self.bar.finish_and_clear();
    }
}

pub fn summary(report: &Report, loaded: &Loaded, settings: &Settings, width: usize) -> String {
    let progress = &report.progress;
    let mut totals = format!("{} in {}, with seed {}.", status(progress), rounded(progress.elapsed), report.seed);
    if report.pending > 0 {
        totals += &format!(
            "\n{} more failures are not sorted yet. The next run with this --out goes on with them.",
            report.pending
        );
    }
    tables::pipelines(&report.lanes, width)
        + &tables::withheld(&report.lanes, width)
        + &check::summary(loaded, &totals, &settings.out, width)
}
