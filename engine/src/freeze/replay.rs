//! A recording of a frozen function, and its replay.

use crate::backend::Kernel;
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::recipe::{Blank, Derivation};
use crate::trace::{Tracer, Value};
use diverge_kernel::Scalar;
use std::rc::Rc;

/// One of the buffers of a replay. The inputs come first.
pub(super) type Slot = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Length {
    Fixed(usize),
    Of(Slot),
}

pub(super) enum Step {
    Allocate { blank: Blank, length: Length, to: Slot },
    Derive { derivation: Derivation, from: Slot, to: Slot },
    Launch { kernel: Rc<Kernel>, length: Length, buffers: Vec<Slot> },
    Free(Slot),
    // Each of the rest checks something that tracing relied on.
    RequireEqual(Length, Length),
    RequireClass(Slot, usize),
    RequireContents(Slot, Box<[u8]>),
}

pub(super) enum Output {
    Stored(Slot),
    Literal(Scalar, u64, Length),
}

pub(super) struct Recording {
    slots: usize,
    constants: Vec<(Slot, Rc<Buffer>)>,
    steps: Vec<Step>,
    outputs: Vec<Output>,
}

/// The buffers of a replay, and their lengths, which outlive them.
struct Slots(Vec<(Option<Rc<Buffer>>, usize)>);

impl Slots {
    fn set(&mut self, slot: Slot, buffer: Rc<Buffer>) {
        self.0[slot].1 = buffer.len;
        self.0[slot].0 = Some(buffer);
    }

    fn get(&self, slot: Slot) -> Result<&Rc<Buffer>> {
        self.0[slot].0.as_ref().ok_or_else(|| Error::Internal("a replay uses a buffer that it has freed".into()))
    }

    fn length(&self, length: Length) -> usize {
        match length {
            Length::Fixed(lanes) => lanes,
            Length::Of(slot) => self.0[slot].1,
        }
    }
}

impl Recording {
    /// Adds the steps that free each buffer after its last use.
    pub fn new(slots: usize, constants: Vec<(Slot, Rc<Buffer>)>, recorded: Vec<Step>, outputs: Vec<Output>) -> Self {
        let mut is_used_later = vec![false; slots];
        for output in &outputs {
            if let Output::Stored(slot) = output {
                is_used_later[*slot] = true;
            }
        }
        let mut steps = Vec::new();
        for step in recorded.into_iter().rev() {
            let used = match &step {
                Step::Allocate { to: slot, .. } | Step::RequireContents(slot, _) => std::slice::from_ref(slot),
                Step::Derive { from, to, .. } => &[*from, *to],
                Step::Launch { buffers, .. } => &buffers[..],
                _ => &[],
            };
            let last_used = used.iter().filter(|&&slot| !std::mem::replace(&mut is_used_later[slot], true));
            steps.extend(last_used.map(|&slot| Step::Free(slot)));
            steps.push(step);
        }
        steps.reverse();
        Recording { slots, constants, steps, outputs }
    }

    /// The function's results, or `None` if tracing would go another way on these inputs. A replay writes only to
    /// buffers that it made, so it can be given up at any step.
    pub fn replay(&self, tracer: &Tracer, inputs: &[Rc<Buffer>]) -> Result<Option<Vec<Value>>> {
        let mut slots = Slots(vec![(None, 0); self.slots]);
        let constants = self.constants.iter().map(|(slot, buffer)| (*slot, buffer));
        inputs.iter().enumerate().chain(constants).for_each(|(slot, buffer)| slots.set(slot, buffer.clone()));
        for step in &self.steps {
            match step {
                Step::Allocate { blank, length, to } => {
                    slots.set(*to, tracer.blank_buffer(*blank, slots.length(*length))?)
                }
                Step::Derive { derivation, from, to } => {
                    slots.set(*to, tracer.derived_buffer(*derivation, slots.get(*from)?)?)
                }
                Step::Launch { kernel, length, buffers } => {
                    let buffers = buffers.iter().map(|&slot| slots.get(slot).map(|buffer| &**buffer));
                    let buffers = buffers.collect::<Result<smallvec::SmallVec<_, 8>>>()?;
                    tracer.launch(kernel, slots.length(*length), &buffers)?;
                }
                Step::Free(slot) => slots.0[*slot].0 = None,
                Step::RequireEqual(a, b) if slots.length(*a) == slots.length(*b) => {}
                Step::RequireClass(slot, class) if super::class(slots.length(Length::Of(*slot))) == *class => {}
                Step::RequireContents(slot, bytes) if *slots.get(*slot)?.bytes()? == **bytes => {}
                Step::RequireEqual(..) | Step::RequireClass(..) | Step::RequireContents(..) => return Ok(None),
            }
        }
        let output = |output: &Output| match *output {
            Output::Stored(slot) => {
                slots.get(slot).map(|buffer| tracer.data(tracer.adopt(buffer.clone()), buffer.len.into()))
            }
            Output::Literal(scalar, bits, length) => Ok(tracer.literal(scalar, bits, slots.length(length).into())),
        };
        self.outputs.iter().map(output).collect::<Result<_>>().map(Some)
    }
}
