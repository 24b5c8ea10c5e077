//! Notes what runs while a frozen function is traced, and what that relied on.

use super::replay::{Length, Output, Recording, Slot, Step};
use crate::backend::Kernel;
use crate::memory::{Buffer, Memory, MemoryId};
use crate::recipe::{Blank, Derivation};
use crate::trace::{Id, Value};
use crate::width::Width;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

pub(crate) struct Recorder {
    /// Smaller ids belong to what existed before.
    start: Id,
    slots: FxHashMap<MemoryId, Slot>,
    /// The buffers that a replay does not make itself, apart from its inputs.
    constants: Vec<(Slot, Rc<Buffer>)>,
    made: FxHashSet<MemoryId>,
    equalities: FxHashSet<(Length, Length)>,
    steps: Vec<Step>,
    /// False once the function has done something that a replay would not.
    pub(super) can_replay: bool,
}

impl Recorder {
    pub(super) fn new(start: Id, inputs: &[Memory]) -> Recorder {
        Recorder {
            start,
            slots: inputs.iter().enumerate().map(|(slot, input)| (input.id, slot)).collect(),
            constants: Vec::new(),
            made: FxHashSet::default(),
            equalities: FxHashSet::default(),
            steps: Vec::new(),
            can_replay: true,
        }
    }

    /// Whether every replay makes this memory anew, so that it may be written in place.
    pub fn has_made(&self, memory: &Memory) -> bool {
        self.made.contains(&memory.id)
    }

    fn make(&mut self, memory: &Memory) -> Slot {
        self.made.insert(memory.id);
        self.slot(memory)
    }

    fn slot(&mut self, memory: &Memory) -> Slot {
        let next = self.slots.len();
        let slot = *self.slots.entry(memory.id).or_insert(next);
        if slot == next && !self.has_made(memory) {
            self.constants.push((slot, memory.buffer.clone()));
        }
        slot
    }

    fn length(&self, width: Width) -> Length {
        let origin = width.origin.filter(|&origin| origin > self.start).and_then(|origin| self.slots.get(&origin));
        origin.map_or(Length::Fixed(width.lanes), |&slot| Length::Of(slot))
    }

    pub fn allocate(&mut self, blank: Blank, width: Width, memory: &Memory) {
        let step = Step::Allocate { blank, length: self.length(width), to: self.make(memory) };
        self.steps.push(step);
    }

    pub fn derive(&mut self, derivation: Derivation, source: &Memory, memory: &Memory) {
        let (from, to) = (self.slot(source), self.make(memory));
        self.steps.push(Step::Derive { derivation, from, to });
        if let Derivation::Compress = derivation {
            self.steps.push(Step::RequireClass(to, super::class(memory.buffer.len)));
        }
    }

    pub fn launch(&mut self, kernel: &Rc<Kernel>, width: Width, memories: &[Memory]) {
        let buffers = memories.iter().map(|memory| self.slot(memory)).collect();
        self.steps.push(Step::Launch { kernel: kernel.clone(), length: self.length(width), buffers });
    }

    pub fn require_equal(&mut self, a: Width, b: Width) {
        let (a, b) = (self.length(a), self.length(b));
        if a != b && self.equalities.insert((a, b)) {
            self.steps.push(Step::RequireEqual(a, b));
        }
    }

    pub fn require_contents(&mut self, memory: &Memory, bytes: &[u8]) {
        let step = Step::RequireContents(self.slot(memory), bytes.into());
        self.steps.push(step);
    }

    /// The gradient of an input from outside the function is state that a replay neither reads nor changes.
    pub fn touch_gradient(&mut self, variable: Id) {
        self.can_replay &= variable > self.start;
    }

    pub(super) fn finish(mut self, outputs: &[Value], keeps_literal_widths: bool) -> Recording {
        let mut output = |value: &Value| match (value.memory(), value.literal()) {
            (Some(memory), _) => Output::Stored(self.slot(&memory)),
            (None, bits) => {
                let length =
                    if keeps_literal_widths { Length::Fixed(value.width.lanes) } else { self.length(value.width) };
                Output::Literal(value.scalar, bits.unwrap_or_default(), length)
            }
        };
        let outputs = outputs.iter().map(&mut output).collect();
        Recording::new(self.slots.len(), self.constants, self.steps, outputs)
    }
}
