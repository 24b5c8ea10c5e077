//! Decides when a call has used too much, in a way that the machine's load does not change.

use crate::Limits;
use crate::os::Usage;
use std::time::Duration;

/// A faster call is never looked at, and pays nothing.
pub(super) const FIRST_LOOK: Duration = Duration::from_millis(120);
/// How often a running call is looked at from then on.
pub(super) const TICK: Duration = Duration::from_millis(20);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Excess {
    Cpu,
    Sleep,
    Memory,
}

pub(super) struct Watch {
    limits: Limits,
    /// The worker's total at the last look.
    last_cpu: Option<Duration>,
    cpu: Duration,
    asleep: Duration,
}

impl Watch {
    pub fn new(limits: Limits) -> Self {
        Self { limits, last_cpu: None, cpu: Duration::ZERO, asleep: Duration::ZERO }
    }

    /// Accounts for one tick. A tick that came late still counts as one, since the delay was ours.
    pub fn tick(&mut self, usage: &Usage) -> Option<Excess> {
        // The total dips when a process ends between two reads, so only new highs count.
        let last_cpu = self.last_cpu.unwrap_or(usage.cpu);
        let computed = usage.cpu.saturating_sub(last_cpu);
        self.last_cpu = Some(last_cpu + computed);
        self.cpu += computed;
        if !usage.runnable {
            self.asleep += TICK.saturating_sub(computed);
        }
        if usage.resident_bytes > self.limits.memory {
            Some(Excess::Memory)
        } else if self.cpu > self.limits.time {
            Some(Excess::Cpu)
        } else {
            (self.asleep > self.limits.time).then_some(Excess::Sleep)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first excess in a thousand ticks under a limit of one second, and when it came.
    fn first_excess(cpu_per_tick: Duration, runnable: bool) -> Option<(Excess, u32)> {
        let mut watch = Watch::new(Limits { time: Duration::from_secs(1), memory: 100 });
        let earlier_calls = Duration::from_secs(500);
        (0..1000).find_map(|tick| {
            let usage = Usage { cpu: earlier_calls + cpu_per_tick * tick, resident_bytes: 50, runnable };
            Some((watch.tick(&usage)?, tick))
        })
    }

    #[test]
    fn waiting_for_a_processor_is_no_hang() {
        assert_eq!(first_excess(Duration::ZERO, true), None);
    }

    #[test]
    fn only_this_calls_cpu_time_counts() {
        assert_eq!(first_excess(TICK, true), Some((Excess::Cpu, 51)));
        assert_eq!(first_excess(TICK / 10, true), Some((Excess::Cpu, 501)));
    }

    #[test]
    fn waking_now_and_then_does_not_hide_a_sleep() {
        assert_eq!(first_excess(Duration::ZERO, false), Some((Excess::Sleep, 50)));
        assert_eq!(first_excess(TICK / 100, false), Some((Excess::Sleep, 50)));
    }
}
