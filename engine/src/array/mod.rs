//! The array handle: lane-wise operations, evaluation and reading.

mod access;
mod operators;

pub use access::Scan;
pub use operators::Operand;

use crate::ad::{Rule, Variable};
use crate::element::Element;
use crate::engine::{Engine, checked};
use crate::error::{Error, Result, expect_count, expect_type};
use crate::memory::elements;
use crate::trace::Value;
use crate::width::Width;
use diverge_kernel::{Op, Scalar};
use std::rc::Rc;

/// A lazy array of bools, or of 32- or 64-bit integers or floats.
///
/// An array is a value: cloning one is cheap, and a scatter through one handle never shows through another.
/// Operands must have one type, and one width unless theirs is 1.
///
/// Operators, and methods such as [`sin`](Self::sin) that return no `Result`, panic with the message of the
/// [`Error`] that [`Array::apply`] would return. A plain number beside an array takes that array's type.
///
/// ```
/// use diverge_engine::{Array, Engine, Error, Op, Scalar};
///
/// let engine = Engine::default();
/// let x = engine.arange(Scalar::I32, 4)?;
/// let y = x.gt(1).select(&x * 10, -&x);
/// assert_eq!(y.to_vec::<i32>()?, [0, -1, 20, 30]);
///
/// let short = engine.array(&[1, 2])?;
/// assert_eq!(Array::apply(Op::Add, &[&x, &short]).unwrap_err(), Error::Widths(4, 2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    pub(crate) engine: Engine,
    pub(crate) value: Value,
    pub(crate) variable: Option<Rc<Variable>>,
}

impl Array {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn scalar(&self) -> Scalar {
        self.value.scalar
    }

    /// The number of elements. A frozen function that asks is traced again for each width.
    pub fn width(&self) -> usize {
        let width = self.value.width;
        self.engine.tracer().record(|recorder| recorder.require_equal(width, width.lanes.into()));
        width.lanes
    }

    /// The width, in a form that follows this array when a frozen function is replayed.
    pub fn extent(&self) -> Width {
        self.value.width
    }

    pub fn is_literal(&self) -> bool {
        self.value.literal().is_some()
    }

    /// Applies any component-wise operation of the kernel IR, except the two casts.
    ///
    /// Integers wrap, signed division truncates, and the amount of a shift counts modulo the type's size.
    /// Dividing an integer by zero gives an unspecified number.
    pub fn apply(op: Op, operands: &[&Array]) -> Result<Array> {
        let engine = &operands.first().ok_or(Error::Operands { op, operands: Vec::new() })?.engine;
        let values = engine.values(operands.iter().copied())?;
        let result = engine.tracer().op(op, &values)?;
        Ok(engine.derived(result, operands, |result| Rule::lanewise(op, &values, result)))
    }

    /// Converts each element. A float is truncated to an integer, which is unspecified if it does not fit.
    pub fn cast(&self, to: Scalar) -> Result<Array> {
        let result = self.engine.tracer().cast(self.read()?, to)?;
        Ok(self.engine.derived(result, &[self], |_| Rule::Identity))
    }

    /// Reads each element's bits as another type of the same size.
    pub fn bitcast(&self, to: Scalar) -> Result<Array> {
        let result = self.engine.tracer().bitcast(self.read()?, to)?;
        Ok(if to == self.scalar() { self.clone() } else { self.engine.wrap(result) })
    }

    /// Repeats an array of width 1. Any other must have the width already.
    pub fn broadcast(&self, width: impl Into<Width>) -> Result<Array> {
        let (value, width) = (self.read()?, checked(width)?);
        if width.lanes == 1 && value.width.lanes != 1 {
            return Err(Error::Widths(value.width.lanes, 1));
        }
        Ok(self.engine.derived(self.engine.tracer().broadcast(value, width)?, &[self], |_| Rule::Identity))
    }

    /// Computes the array now. A literal stays one.
    pub fn eval(&self) -> Result<()> {
        self.engine.eval([self])
    }

    /// The same array in memory, even if it is a literal, so that kernels do not depend on its value.
    pub fn opaque(&self) -> Result<Array> {
        Ok(Array { value: self.engine.tracer().stored(self.read()?)?.0, ..self.clone() })
    }

    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        expect_type("the array that is read", T::SCALAR, self.scalar())?;
        self.download(|element: T| element)
    }

    /// Like [`to_vec`](Self::to_vec) for a type that is only known at run time: gives each element's bits.
    pub fn to_bits(&self) -> Result<Vec<u64>> {
        match self.scalar().bits() {
            1 => self.download(bool::into_bits),
            32 => self.download(u32::into_bits),
            _ => self.download(u64::into_bits),
        }
    }

    /// The element of an array of width 1.
    pub fn item<T: Element>(&self) -> Result<T> {
        expect_count("the width of an array that is read as one item", 1, self.value.width.lanes)?;
        Ok(self.to_vec()?[0])
    }

    fn download<T: Element, U>(&self, convert: impl Fn(T) -> U) -> Result<Vec<U>> {
        let memory = self.engine.tracer().read(self.read()?)?;
        Ok(elements(&memory.buffer.bytes()?).map(convert).collect())
    }

    pub(crate) fn read(&self) -> Result<&Value> {
        self.engine.value(self)
    }
}

/// Shows the type and width. It evaluates nothing.
impl std::fmt::Debug for Array {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Array<{}; {}>", self.scalar(), self.value.width.lanes)
    }
}
