//! Operations across lanes.

use super::Array;
use crate::ad::Rule;
use crate::error::{Error, Result};
use crate::trace::{Access, Value, Write};
use diverge_kernel::Op;

/// The kind of a prefix sum. The default includes each element, and runs from the first to the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scan {
    pub exclusive: bool,
    pub reverse: bool,
}

impl Array {
    fn access(&self, index: &Array, mask: Option<&Array>) -> Result<Access> {
        let mask = mask.map(|mask| self.engine.value(mask)).transpose()?;
        self.engine.tracer().access(self.engine.value(index)?, mask)
    }

    /// Folding can free a value from a recorded body's placeholders while its derivative still depends on them.
    fn read_across_lanes(&self) -> Result<&Value> {
        let value = self.read()?;
        if self.variable.as_ref().is_some_and(|variable| variable.scope.is_some()) {
            Err(Error::Symbolic)
        } else {
            Ok(value)
        }
    }

    /// The elements at `index`, and zero in the lanes where `mask` is false.
    ///
    /// An index outside the array is an [`Error::OutOfBounds`] when the result is evaluated.
    ///
    /// ```
    /// # let engine = diverge_engine::Engine::default();
    /// let table = engine.array(&[10, 20, 30])?;
    /// let index = engine.array(&[2u32, 7, 0])?;
    /// assert_eq!(table.gather(&index, Some(&index.lt(3)))?.to_vec::<i32>()?, [30, 0, 10]);
    /// # Ok::<(), diverge_engine::Error>(())
    /// ```
    pub fn gather(&self, index: &Array, mask: Option<&Array>) -> Result<Array> {
        let access = self.access(index, mask)?;
        let result = self.engine.tracer().gather(self.read_across_lanes()?, &access)?;
        Ok(self.engine.derived(result, &[self], |_| Rule::Gather(access)))
    }

    /// Writes `value` at `index` in the lanes where `mask` is true. Of lanes with the same index, any one wins.
    pub fn scatter(&mut self, value: &Array, index: &Array, mask: Option<&Array>) -> Result<()> {
        self.write(Write { op: None, returns_old: false }, value, index, mask).map(drop)
    }

    /// Combines `value` with the elements at `index` by `Add`, `Mul`, `Min`, `Max`, `And`, `Or` or `Xor`.
    ///
    /// ```
    /// # use diverge_engine::{Op, Scalar};
    /// # let engine = diverge_engine::Engine::default();
    /// let mut histogram = engine.zeros(Scalar::U32, 3)?;
    /// histogram.scatter_reduce(Op::Add, &engine.literal(1u32), &engine.array(&[2, 0, 2, 2])?, None)?;
    /// assert_eq!(histogram.to_vec::<u32>()?, [1, 0, 3]);
    /// # Ok::<(), diverge_engine::Error>(())
    /// ```
    pub fn scatter_reduce(&mut self, op: Op, value: &Array, index: &Array, mask: Option<&Array>) -> Result<()> {
        self.write(Write { op: Some(op), returns_old: false }, value, index, mask).map(drop)
    }

    /// Adds one to the counters at `index`, and gives each lane the count that it found. Lanes with the same index
    /// take turns in any order, and masked lanes get zero.
    pub fn scatter_inc(&mut self, index: &Array, mask: Option<&Array>) -> Result<Array> {
        if !self.scalar().is_integer() {
            return Err(Error::Type { what: "an array of counters", expected: "an integer", found: self.scalar() });
        }
        let one = self.engine.full_bits(self.scalar(), 1, 1)?;
        self.write(Write { op: Some(Op::Add), returns_old: true }, &one, index, mask)
    }

    fn write(&mut self, write: Write, value: &Array, index: &Array, mask: Option<&Array>) -> Result<Array> {
        let engine = self.engine.clone();
        engine.admit(self)?;
        let access = self.access(index, mask)?;
        // Which operand won a minimum or maximum is only known beside the array as it was.
        let is_compared = write.op.is_some_and(|op| op != Op::Add) && (self.has_grad() || value.has_grad());
        let before = (is_compared && engine.tracer().scope().is_none()).then(|| self.value.clone());
        let node = engine.tracer().scatter(&mut self.value, write, engine.value(value)?, &access)?;
        self.variable = engine.scattered(self, value, write.op, access, node.width, before);
        Ok(engine.wrap(node))
    }

    /// Combines all elements into an array of width 1, by any operation of [`scatter_reduce`](Self::scatter_reduce).
    /// An empty array gives the operation's identity.
    pub fn reduce(&self, op: Op) -> Result<Array> {
        let value = self.read_across_lanes()?;
        let result = self.engine.tracer().reduce(op, value)?;
        Ok(self.engine.derived(result, &[self], |result| Rule::reduce(op, value, result)))
    }

    pub fn sum(&self) -> Result<Array> {
        self.reduce(Op::Add)
    }

    pub fn prefix_sum(&self, scan: Scan) -> Result<Array> {
        let result = self.engine.tracer().prefix_sum(self.read_across_lanes()?, scan)?;
        Ok(self.engine.derived(result, &[self], |_| Rule::PrefixSum(scan)))
    }

    /// The `u32` positions of the true elements, in order.
    pub fn compress(&self) -> Result<Array> {
        Ok(self.engine.wrap(self.engine.tracer().compress(self.read()?)?))
    }
}
