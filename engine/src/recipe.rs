//! The ways to make a buffer other than by a kernel. Frozen functions replay these too.

use crate::array::Scan;
use crate::element::{self, Element};
use crate::error::Result;
use crate::faults::Fault;
use crate::memory::{Buffer, Memory, elements};
use crate::trace::Tracer;
use crate::width::Width;
use diverge_kernel::Scalar;
use std::rc::Rc;

/// A new buffer whose elements are all `fill`, or are anything.
#[derive(Clone, Copy)]
pub(crate) struct Blank {
    pub scalar: Scalar,
    pub fill: Option<u64>,
}

/// A new buffer that is made from another.
#[derive(Clone, Copy)]
pub(crate) enum Derivation {
    Copy,
    PrefixSum(Scan),
    /// The positions of the true elements.
    Compress,
}

impl Tracer {
    pub fn allocate(&self, blank: Blank, width: Width) -> Result<Memory> {
        let memory = self.adopt(self.blank_buffer(blank, width.lanes)?);
        self.record(|recorder| recorder.allocate(blank, width, &memory));
        Ok(memory)
    }

    pub fn derive(&self, derivation: Derivation, source: &Memory) -> Result<Memory> {
        let memory = self.adopt(self.derived_buffer(derivation, &source.buffer)?);
        self.record(|recorder| recorder.derive(derivation, source, &memory));
        Ok(memory)
    }

    pub fn adopt(&self, buffer: Rc<Buffer>) -> Memory {
        Memory { id: self.fresh_id(), buffer }
    }

    pub fn blank_buffer(&self, blank: Blank, len: usize) -> Result<Rc<Buffer>> {
        self.pool.allocate(blank.scalar, len, blank.fill).map(Rc::new)
    }

    pub fn derived_buffer(&self, derivation: Derivation, source: &Buffer) -> Result<Rc<Buffer>> {
        #[cfg(feature = "cuda")]
        if self.keeps_on_gpu(&[source]) {
            return crate::backend::cuda::derive(&self.pool, derivation, source).map(Rc::new);
        }
        let bytes = &*source.bytes()?;
        if let Derivation::Compress = derivation {
            let positions = self.pool.allocate(Scalar::U32, bytes.iter().filter(|&&byte| byte != 0).count(), None)?;
            compress(bytes, &mut positions.bytes_mut()?);
            return Ok(Rc::new(positions));
        }
        let result = self.pool.allocate(source.scalar, source.len, None)?;
        if let Derivation::PrefixSum(scan) = derivation {
            let run = if self.has_fault(Fault::PrefixCarry) { 8 * element::size(source.scalar) } else { usize::MAX };
            for (from, to) in bytes.chunks(run).zip(result.bytes_mut()?.chunks_mut(run)) {
                match source.scalar {
                    Scalar::F32 => {
                        prefix_sum(from, to, scan, |sum: f64, next: f32| sum + f64::from(next), |x| x as f32)
                    }
                    Scalar::F64 => prefix_sum(from, to, scan, |sum: f64, next: f64| sum + next, |sum| sum),
                    Scalar::U32 | Scalar::I32 => prefix_sum(from, to, scan, u32::wrapping_add, |sum| sum),
                    _ => prefix_sum(from, to, scan, u64::wrapping_add, |sum| sum),
                }
            }
        } else {
            result.bytes_mut()?.copy_from_slice(bytes);
        }
        Ok(Rc::new(result))
    }
}

fn prefix_sum<T: Element, Sum: Copy + Default>(
    from: &[u8],
    to: &mut [u8],
    scan: Scan,
    add: impl Fn(Sum, T) -> Sum,
    round: impl Fn(Sum) -> T,
) {
    let (mut sum, size) = (Sum::default(), element::size(T::SCALAR));
    let step = |(next, field): (T, &mut [u8])| {
        let before = sum;
        sum = add(sum, next);
        field.copy_from_slice(&round(if scan.exclusive { before } else { sum }).into_bits().to_le_bytes()[..size]);
    };
    let pairs = elements(from).zip(to.chunks_exact_mut(size));
    if scan.reverse { pairs.rev().for_each(step) } else { pairs.for_each(step) }
}

fn compress(mask: &[u8], positions: &mut [u8]) {
    let (fields, mut count) = (positions.as_chunks_mut().0, 0);
    // Writing every position and keeping some avoids a branch that cannot be predicted.
    for (position, &byte) in (0u32..).zip(mask) {
        let Some(field) = fields.get_mut(count) else { return };
        *field = position.to_le_bytes();
        count += usize::from(byte != 0);
    }
}
