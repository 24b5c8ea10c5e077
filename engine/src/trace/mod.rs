//! Tracing: the state of an engine, and how operations become nodes. Nothing here knows of gradients.

mod access;
mod fold;
mod node;
mod numbering;
mod operations;
mod regions;

pub(crate) use access::Access;
#[cfg(any(feature = "llvm", feature = "cuda"))]
pub(crate) use access::identity;
pub(crate) use node::{Args, Arm, Control, Id, Kind, Node, Region, Scope, Value, Write, dependencies};
pub(crate) use regions::Inside;

use crate::backend::Cache;
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::freeze::Recorder;
use crate::memory::{Memory, Pool};
use crate::settings::{Settings, Switch};
use crate::width::Width;
use diverge_kernel::Scalar;
use node::Definition;
use numbering::Numbering;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct Tracer {
    pub settings: Cell<Settings>,
    pub fault: Option<Fault>,
    pub statistics: RefCell<Statistics>,
    pub pool: Rc<Pool>,
    pub cache: RefCell<Cache>,
    #[cfg(feature = "cuda")]
    pub status_word: crate::backend::cuda::StatusWord,
    /// Notes what runs while a frozen function is traced.
    pub recorder: RefCell<Option<Recorder>>,
    /// The writes that have not run yet. No node that they read waits for one of them.
    pub pending: RefCell<Vec<Value>>,
    /// The number of batches of writes that have run.
    pub finished_batches: Cell<u64>,
    /// Without dead-code removal, everything that was traced since the last evaluation.
    pub retained: RefCell<Vec<Value>>,
    /// The lanes that the evaluated loop, conditional or call around the current operation runs.
    pub mask: RefCell<Option<Value>>,
    frames: RefCell<Vec<regions::Frame>>,
    numbering: RefCell<Numbering>,
    ids: Cell<u64>,
}

impl Tracer {
    pub fn new(settings: Settings, fault: Option<Fault>) -> Tracer {
        Tracer { settings: settings.into(), fault, ..Tracer::default() }
    }

    pub fn has(&self, switch: Switch) -> bool {
        self.settings.get().has(switch)
    }

    pub fn has_fault(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    pub fn fresh_id(&self) -> Id {
        Id::MIN.saturating_add(self.ids.replace(self.ids.get() + 1))
    }

    pub fn record(&self, note: impl FnOnce(&mut Recorder)) {
        self.recorder.borrow_mut().as_mut().map(note);
    }

    /// Whether a node depends on a write that has not run.
    pub fn waits(&self, node: &Node) -> bool {
        node.batch > self.finished_batches.get()
    }

    /// The width of an operation on operands of these widths.
    pub fn common_width(&self, widths: impl IntoIterator<Item = Width>) -> Result<Width> {
        widths.into_iter().try_fold(Width::ONE, |common, width| match (common.lanes, width.lanes) {
            (1, _) => Ok(width),
            (_, 1) => Ok(common),
            (a, b) if a != b => Err(Error::Widths(a, b)),
            _ if common == width => Ok(common),
            _ => {
                self.record(|recorder| recorder.require_equal(common, width));
                Ok(common)
            }
        })
    }

    /// A node that has not been shared yet, so that its fields can still be set.
    fn draft(&self, scalar: Scalar, width: Width, kind: Kind, args: Args) -> Node {
        let (scope, batch) = (self.innermost(args.iter().map(|arg| arg.scope)), args.iter().map(|arg| arg.batch).max());
        let definition = Definition { kind, args }.into();
        Node { id: self.fresh_id(), scalar, width, scope, batch: batch.unwrap_or(0), writer: None, definition }
    }

    /// Shares a node that computes something, or gives an earlier one that computes the same.
    fn intern(&self, node: Node) -> Result<Value> {
        let node = self.number_node(node);
        if node.scope.is_none() && node.is_lazy() {
            if !self.has(Switch::Fusion) {
                self.evaluate([&node])?;
            } else if !self.has(Switch::DeadCodeRemoval) {
                self.retained.borrow_mut().push(node.clone());
            }
        }
        Ok(node)
    }

    fn number_node(&self, node: Node) -> Value {
        if !self.has(Switch::ValueNumbering) {
            return Rc::new(node);
        }
        self.numbering.borrow_mut().share(node, self.has_fault(Fault::NumberingIgnoresOperation))
    }

    pub fn literal(&self, scalar: Scalar, bits: u64, width: Width) -> Value {
        self.number_node(self.draft(scalar, width, Kind::Literal(bits & scalar.mask()), Args::new()))
    }

    pub fn number(&self, scalar: Scalar, number: f64) -> Value {
        self.literal(scalar, scalar.encode(number), Width::ONE)
    }

    pub fn data(&self, memory: Memory, width: Width) -> Value {
        Rc::new(self.draft(memory.buffer.scalar, width, Kind::Data(memory), Args::new()))
    }

    /// The `u32` number of each lane.
    pub fn lanes(&self, width: Width) -> Result<Value> {
        if width.lanes == 1 {
            return Ok(self.number(Scalar::U32, 0.0));
        }
        self.intern(self.draft(Scalar::U32, width, Kind::Lane, Args::new()))
    }

    pub fn broadcast(&self, value: &Value, width: Width) -> Result<Value> {
        if self.common_width([value.width, width])?.lanes == value.width.lanes {
            return Ok(value.clone());
        }
        match value.literal() {
            Some(bits) => Ok(self.literal(value.scalar, bits, width)),
            None => {
                self.intern(self.draft(value.scalar, width, Kind::Broadcast, [value.clone()].into_iter().collect()))
            }
        }
    }
}
