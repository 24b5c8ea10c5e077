//! Operations across lanes: gathers, scatters, reductions, prefix sums and compression.

use super::{Args, Kind, Tracer, Value, Write};
use crate::array::Scan;
use crate::error::{Error, Result, expect_type};
use crate::faults::Fault;
use crate::limits;
use crate::memory::Memory;
use crate::recipe::{Blank, Derivation};
use crate::settings::Switch;
use crate::width::Width;
use diverge_kernel::{Class, Op, Scalar};
use std::rc::Rc;

/// The element that each lane reads or writes, if it does.
#[derive(Clone)]
pub(crate) struct Access {
    pub index: Value,
    pub mask: Value,
}

/// The value that `op` leaves others unchanged with, if `op` can combine many values of this type.
pub(crate) fn identity(op: Op, scalar: Scalar) -> Result<u64> {
    Ok(match (op, scalar.class()) {
        (Op::Or, Class::Bool | Class::Signed | Class::Unsigned) | (Op::Max, Class::Unsigned) => 0,
        (Op::Xor, Class::Bool | Class::Signed | Class::Unsigned) => 0,
        (Op::And, Class::Bool | Class::Signed | Class::Unsigned) | (Op::Min, Class::Unsigned) => scalar.mask(),
        (Op::Add, class) if class != Class::Bool => 0,
        (Op::Mul, class) if class != Class::Bool => scalar.encode(1.0),
        (Op::Min, Class::Signed) => scalar.mask() >> 1,
        (Op::Max, Class::Signed) => (scalar.mask() >> 1) + 1,
        (Op::Min, Class::Float) => scalar.encode(f64::INFINITY),
        (Op::Max, Class::Float) => scalar.encode(f64::NEG_INFINITY),
        _ => return Err(Error::Operands { op, operands: vec![scalar] }),
    })
}

impl Tracer {
    /// An access by the lanes that both `mask` and the evaluated control flow around it leave on.
    pub fn access(&self, index: &Value, mask: Option<&Value>) -> Result<Access> {
        if !index.scalar.is_integer() {
            return Err(Error::Type { what: "an index", expected: "an integer", found: index.scalar });
        }
        Ok(Access { index: index.clone(), mask: self.active(mask)?.unwrap_or_else(|| self.number(Scalar::Bool, 1.0)) })
    }

    pub fn active(&self, mask: Option<&Value>) -> Result<Option<Value>> {
        mask.map(|mask| expect_type("a mask", Scalar::Bool, mask.scalar)).transpose()?;
        let around = self.mask.borrow().clone();
        match (mask, around) {
            (Some(mask), Some(around)) => self.op(Op::And, &[mask, &around]).map(Some),
            (mask, around) => Ok(mask.cloned().or(around)),
        }
    }

    fn is_never(&self, access: &Access) -> bool {
        self.has(Switch::ConstantFolding) && access.mask.literal() == Some(0)
    }

    /// A node that holds `value` in memory, once pending writes have run.
    pub fn stored(&self, value: &Value) -> Result<(Value, Memory)> {
        if value.scope.is_some() {
            return Err(Error::Symbolic);
        }
        if value.is_lazy() {
            self.evaluate([value])?;
        }
        if let Some(memory) = value.memory() {
            return Ok((value.clone(), memory));
        }
        let memory = self.allocate(Blank { scalar: value.scalar, fill: value.literal() }, value.width)?;
        Ok((self.data(memory.clone(), value.width), memory))
    }

    /// Memory that holds `value` now.
    pub fn settled(&self, value: &Value) -> Result<Memory> {
        if self.waits(value) {
            self.evaluate([value])?;
        }
        Ok(self.stored(value)?.1)
    }

    pub fn gather(&self, source: &Value, access: &Access) -> Result<Value> {
        let width = self.common_width([access.index.width, access.mask.width])?;
        if self.is_never(access) {
            return Ok(self.literal(source.scalar, 0, width));
        }
        let (source, _) = self.stored(source)?;
        let args = [access.index.clone(), access.mask.clone()].into_iter().collect();
        let mut node = self.draft(source.scalar, width, Kind::Gather(source.clone()), args);
        // Lanes that skip the region may have any index, so a gather is never moved out of it.
        (node.scope, node.batch) = (self.scope(), node.batch.max(source.batch));
        self.intern(node)
    }

    /// Makes `target` stand for the array after the write, and gives the node of the write.
    pub fn scatter(&self, target: &mut Value, write: Write, value: &Value, access: &Access) -> Result<Value> {
        expect_type("a scattered value", target.scalar, value.scalar)?;
        write.op.map(|op| identity(op, value.scalar)).transpose()?;
        let width = self.common_width([value.width, access.index.width, access.mask.width])?;
        if self.is_never(access) && self.scope().is_none() {
            let is_lost = write.returns_old && self.has_fault(Fault::MaskedScatterInc);
            return Ok(self.literal(value.scalar, 0, if is_lost { 0.into() } else { width }));
        }
        let args: Args = [value.clone(), access.index.clone(), access.mask.clone()].into();
        self.wait_for(&args)?;
        let memory = self.writable(target, write)?;
        let (node, after) = self.write(write, memory, args, width, target.width, self.scope().is_some());
        *target = after;
        self.limit_pending()?;
        Ok(node)
    }

    /// Runs the pending writes if a new one would read what they write.
    fn wait_for(&self, args: &[Value]) -> Result<()> {
        let must_wait = args.iter().any(|arg| self.waits(arg)) && self.scope().is_none();
        if must_wait { self.evaluate([]) } else { Ok(()) }
    }

    fn limit_pending(&self) -> Result<()> {
        let is_full = self.pending.borrow().len() >= limits::PENDING_WRITES;
        if is_full || !self.has(Switch::Fusion) { self.evaluate([]) } else { Ok(()) }
    }

    /// Memory with the contents of `target` that nothing else reads: its own if possible, else a copy.
    fn writable(&self, target: &Value, write: Write) -> Result<Memory> {
        let is_only_handle = || Rc::strong_count(target) == 1 || self.has_fault(Fault::ScatterAlias);
        if let Some(memory) = target.memory() {
            let can_share_batch = || is_only_handle() && self.scope().is_none() && self.commutes(&memory, write);
            if self.is_being_written(target) || (self.waits(target) && can_share_batch()) {
                return Ok(memory);
            }
        }
        let memory = self.settled(target)?;
        let is_replayed = self.recorder.borrow().as_ref().is_none_or(|recorder| recorder.has_made(&memory));
        // One count is the target's, and one is `memory`.
        let is_own = is_only_handle() && Rc::strong_count(&memory.buffer) == 2 && is_replayed;
        if is_own || target.literal().is_some() { Ok(memory) } else { self.derive(Derivation::Copy, &memory) }
    }

    /// Whether `write` may run in any order with the pending writes to `memory`.
    fn commutes(&self, memory: &Memory, write: Write) -> bool {
        let agrees = |node: &Value| match &*node.kind() {
            Kind::Write(earlier, target) => target.id != memory.id || *earlier == write,
            _ => true,
        };
        write.op.is_some() && !write.returns_old && self.pending.borrow().iter().all(agrees)
    }

    /// Queues a write. Gives its node, and one for the memory after it.
    fn write(&self, write: Write, to: Memory, args: Args, width: Width, len: Width, in_region: bool) -> (Value, Value) {
        let scalar = to.buffer.scalar;
        let mut node = self.draft(scalar, width, Kind::Write(write, to.clone()), args);
        let mut after = self.draft(scalar, len, Kind::Data(to), Args::new());
        if in_region {
            (node.scope, after.writer) = (self.scope(), self.outermost());
        } else {
            node.batch = self.finished_batches.get() + 1;
            after.batch = node.batch;
        }
        let node = Rc::new(node);
        if in_region {
            self.add_effect(&node)
        } else {
            self.pending.borrow_mut().push(node.clone())
        }
        (node, Rc::new(after))
    }

    /// A reduction is a write of every lane to one element, so it fuses with what computes its operand.
    pub fn reduce(&self, op: Op, value: &Value) -> Result<Value> {
        // Single precision would lose the small terms of a long sum, by an amount that depends on their order.
        let scalar =
            if value.scalar == Scalar::F32 && matches!(op, Op::Add | Op::Mul) { Scalar::F64 } else { value.scalar };
        let is_zeroed = matches!(op, Op::Min | Op::Max) && self.has_fault(Fault::ReductionIdentity);
        let first = if is_zeroed { 0 } else { identity(op, scalar)? };
        if value.scope.is_some() {
            return Err(Error::Symbolic);
        }
        if value.width.lanes == 1 {
            return Ok(value.clone());
        }
        if self.waits(value) {
            self.evaluate([])?;
        }
        let args = [self.cast(value, scalar)?, self.number(Scalar::U32, 0.0), self.number(Scalar::Bool, 1.0)].into();
        let total = self.allocate(Blank { scalar, fill: Some(first) }, Width::ONE)?;
        let (_, total) =
            self.write(Write { op: Some(op), returns_old: false }, total, args, value.width, Width::ONE, false);
        self.limit_pending()?;
        self.cast(&total, value.scalar)
    }

    pub fn prefix_sum(&self, value: &Value, scan: Scan) -> Result<Value> {
        identity(Op::Add, value.scalar)?;
        Ok(self.data(self.derive(Derivation::PrefixSum(scan), &self.settled(value)?)?, value.width))
    }

    pub fn compress(&self, mask: &Value) -> Result<Value> {
        expect_type("a compressed mask", Scalar::Bool, mask.scalar)?;
        Ok(self.data_of_own_width(self.derive(Derivation::Compress, &self.settled(mask)?)?))
    }

    /// A node for memory whose length a replay may change.
    pub fn data_of_own_width(&self, memory: Memory) -> Value {
        let lanes = memory.buffer.len;
        let origin = (lanes > 1 && self.recorder.borrow().is_some()).then_some(memory.id);
        self.data(memory, Width { lanes, origin })
    }

    /// Memory with the elements of `value`, for the caller's own use. A replay is then valid only for the same.
    pub fn read(&self, value: &Value) -> Result<Memory> {
        let memory = self.settled(value)?;
        let bytes = memory.buffer.bytes()?;
        self.record(|recorder| recorder.require_contents(&memory, &bytes));
        drop(bytes);
        Ok(memory)
    }
}
