//! Memory that invocations share, with what is needed to find races in it.

use super::floats::Cell;
use crate::ops::Op;

/// An access, and the number of barriers before it.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub invocation: u32,
    pub workgroup: u32,
    pub epoch: u32,
}

const SEVERAL: u32 = u32::MAX;

impl Moment {
    /// Whether nothing orders an access at this moment before one `now`.
    fn races(self, now: Moment) -> bool {
        self.workgroup != now.workgroup || (self.epoch == now.epoch && self.invocation != now.invocation)
    }

    /// A moment that races with whatever this one or `now` does.
    fn joined(self, now: Moment) -> Moment {
        Moment {
            invocation: if self.races(now) { SEVERAL } else { now.invocation },
            workgroup: if self.workgroup == now.workgroup { now.workgroup } else { SEVERAL },
            epoch: now.epoch,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct SharedCell<S> {
    /// `None` while the cell is undefined.
    pub value: Option<Cell<S>>,
    /// Buffers are ordered only by the barriers that say so.
    pub is_in_buffer: bool,
    written: Option<Moment>,
    read: Option<Moment>,
    /// The operation of the last write, if it was atomic.
    atomic: Option<Op>,
}

impl<S: Default + Copy> SharedCell<S> {
    pub fn new(value: Option<Cell<S>>, is_in_buffer: bool) -> Self {
        SharedCell { value, is_in_buffer, ..Self::default() }
    }

    pub fn was_written(&self) -> bool {
        self.written.is_some()
    }

    /// Notes a read, and returns whether it races.
    pub fn note_read(&mut self, now: Moment) -> bool {
        self.read = Some(self.read.map_or(now, |before| before.joined(now)));
        self.written.is_some_and(|write| write.races(now))
    }

    /// Notes a write, and returns whether it races. Atomics with one operation commute, so they do not.
    pub fn note_write(&mut self, now: Moment, atomic: Option<Op>) -> bool {
        let commutes = atomic.is_some() && atomic == self.atomic;
        let races = |before: Option<Moment>| before.is_some_and(|moment| moment.races(now));
        let is_race = races(self.read) || (!commutes && races(self.written));
        (self.written, self.atomic) = (Some(self.written.map_or(now, |before| before.joined(now))), atomic);
        is_race
    }
}
