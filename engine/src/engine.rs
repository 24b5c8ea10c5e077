//! The engine, and the ways to make an array.

use crate::ad::Tape;
use crate::array::Array;
use crate::element::{Element, expect_element};
use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::limits;
use crate::settings::Settings;
use crate::trace::{Tracer, Value};
use crate::width::Width;
use diverge_kernel::Scalar;
use std::rc::Rc;

/// Makes arrays, and holds their trace and the kernel cache. Clones are handles to the same engine, which stays
/// on the thread that made it; kernels use every core.
#[derive(Clone, Default)]
pub struct Engine(Rc<(Tracer, Tape)>);

/// What an engine has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Kernels that were not in the cache.
    pub kernels: u64,
    /// The statements of those kernels.
    pub operations: u64,
    /// Kernels that LLVM or CUDA compiled.
    pub compilations: u64,
    pub launches: u64,
    /// Calls of frozen functions that needed no tracing.
    pub replays: u64,
}

impl Engine {
    pub fn new(settings: Settings) -> Engine {
        Engine(Rc::new((Tracer::new(settings, None), Tape::default())))
    }

    /// An engine with a planted defect, for testing a fuzzer.
    #[doc(hidden)]
    pub fn with_fault(settings: Settings, fault: Fault) -> Engine {
        Engine(Rc::new((Tracer::new(settings, Some(fault)), Tape::default())))
    }

    pub fn settings(&self) -> Settings {
        self.tracer().settings.get()
    }

    /// Changes the settings for what is traced and run from now on.
    pub fn set_settings(&self, settings: Settings) {
        self.tracer().settings.set(settings);
    }

    pub fn statistics(&self) -> Statistics {
        *self.tracer().statistics.borrow()
    }

    /// An array that holds a copy of `elements`.
    pub fn array<T: Element>(&self, elements: &[T]) -> Result<Array> {
        self.upload(T::SCALAR, elements.iter().map(|element| element.into_bits()))
    }

    /// Like [`array`](Self::array) for a type that is only known at run time: each element is given as its bits.
    pub fn array_bits(&self, scalar: Scalar, elements: &[u64]) -> Result<Array> {
        self.upload(scalar, elements.iter().map(|bits| bits & scalar.mask()))
    }

    fn upload(&self, scalar: Scalar, elements: impl ExactSizeIterator<Item = u64>) -> Result<Array> {
        expect_element(scalar)?;
        let (tracer, len) = (self.tracer(), elements.len());
        let buffer = tracer.pool.allocate(scalar, len, None)?;
        buffer.write(elements)?;
        Ok(self.wrap(tracer.data(tracer.adopt(Rc::new(buffer)), len.into())))
    }

    /// A literal of width 1. A literal takes no memory and is compiled into the kernels that use it, so a value
    /// that keeps changing should be [opaque](Array::opaque).
    pub fn literal<T: Element>(&self, value: T) -> Array {
        self.wrap(self.tracer().literal(T::SCALAR, value.into_bits(), Width::ONE))
    }

    /// A literal of any width.
    pub fn full<T: Element>(&self, value: T, width: impl Into<Width>) -> Result<Array> {
        self.full_bits(T::SCALAR, value.into_bits(), width)
    }

    pub fn full_bits(&self, scalar: Scalar, bits: u64, width: impl Into<Width>) -> Result<Array> {
        expect_element(scalar)?;
        Ok(self.wrap(self.tracer().literal(scalar, bits, checked(width)?)))
    }

    pub fn zeros(&self, scalar: Scalar, width: impl Into<Width>) -> Result<Array> {
        self.full_bits(scalar, 0, width)
    }

    /// 0, 1, 2 and so on. It takes no memory until it is evaluated.
    pub fn arange(&self, scalar: Scalar, width: impl Into<Width>) -> Result<Array> {
        self.wrap(self.tracer().lanes(checked(width)?)?).cast(scalar)
    }

    /// Evaluates several arrays, with one kernel for each width, and runs all pending scatters.
    pub fn eval<'a>(&self, arrays: impl IntoIterator<Item = &'a Array>) -> Result<()> {
        self.tracer().evaluate(self.values(arrays)?)
    }

    /// Waits for the kernels that are still running. Only those on a GPU can be, and reading an array waits too.
    pub fn synchronize(&self) -> Result<()> {
        #[cfg(feature = "cuda")]
        if self.settings().backend.uses_gpu() {
            crate::backend::cuda::gpu()?.synchronize()?;
        }
        Ok(())
    }

    pub(crate) fn tracer(&self) -> &Tracer {
        &self.0.0
    }

    pub(crate) fn tape(&self) -> &Tape {
        &self.0.1
    }

    pub(crate) fn wrap(&self, value: Value) -> Array {
        Array { engine: self.clone(), value, variable: None }
    }

    /// Checks that a handle is this engine's and is not stale.
    pub(crate) fn admit(&self, array: &Array) -> Result<()> {
        if !Rc::ptr_eq(&self.0, &array.engine.0) {
            return Err(Error::ForeignArray);
        }
        self.tracer().expect_open(array.value.scope)?;
        self.tracer().expect_open(array.variable.as_ref().and_then(|variable| variable.scope))
    }

    /// The node of an array that is about to be read.
    pub(crate) fn value<'a>(&self, array: &'a Array) -> Result<&'a Value> {
        self.admit(array)?;
        if self.tracer().is_being_written(&array.value) { Err(Error::ReadWhileWritten) } else { Ok(&array.value) }
    }

    pub(crate) fn values<'a>(
        &self,
        arrays: impl IntoIterator<Item = &'a Array>,
    ) -> Result<smallvec::SmallVec<&'a Value, 3>> {
        arrays.into_iter().map(|array| self.value(array)).collect()
    }
}

pub(crate) fn checked(width: impl Into<Width>) -> Result<Width> {
    let width = width.into();
    if width.lanes > limits::WIDTH { Err(Error::TooWide(width.lanes)) } else { Ok(width) }
}
