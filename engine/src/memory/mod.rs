//! The storage of evaluated arrays.

use crate::element::{self, Element};
use crate::error::{Error, Result};
use crate::limits;
use diverge_kernel::Scalar;
use std::cell::{OnceCell, Ref, RefCell, RefMut};
use std::collections::VecDeque;
use std::num::NonZero;
use std::rc::{Rc, Weak};

/// A cache line, which is also the widest vector.
const ALIGNMENT: usize = 64;
/// Below this the allocator reuses memory by itself. Above, fresh pages cost more than most kernels.
const POOLED_FROM: usize = 1 << 16;
const POOLED_BLOCKS: usize = 64;

pub(crate) type MemoryId = NonZero<u64>;

/// One use of a buffer. A buffer that is passed twice to a frozen function is two memories.
#[derive(Clone)]
pub(crate) struct Memory {
    pub id: MemoryId,
    pub buffer: Rc<Buffer>,
}

pub(crate) struct Buffer {
    pub scalar: Scalar,
    pub len: usize,
    block: RefCell<Vec<u8>>,
    used: std::ops::Range<usize>,
    /// Why the kernel that was to write this buffer did not finish.
    failure: OnceCell<Error>,
    pool: Weak<Pool>,
}

/// Large blocks that were freed, oldest first.
#[derive(Default)]
pub(crate) struct Pool(RefCell<VecDeque<Vec<u8>>>);

impl Pool {
    /// A buffer that holds anything.
    pub fn allocate(self: &Rc<Self>, scalar: Scalar, len: usize) -> Result<Buffer> {
        if len > limits::WIDTH {
            return Err(Error::TooWide(len));
        }
        let size = len * element::size(scalar);
        let block = self.block(size + ALIGNMENT).ok_or(Error::OutOfMemory(size))?;
        let start = block.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        let (used, pool) = (start..start + size, Rc::downgrade(self));
        Ok(Buffer { scalar, len, block: block.into(), used, failure: OnceCell::new(), pool })
    }

    fn block(&self, size: usize) -> Option<Vec<u8>> {
        let mut free = self.0.borrow_mut();
        if let Some(position) = free.iter().rposition(|block| (size..size + size / 4).contains(&block.len())) {
            return free.remove(position);
        }
        let mut block = Vec::new();
        if block.try_reserve_exact(size).is_err() {
            free.clear();
            block.try_reserve_exact(size).ok()?;
        }
        block.resize(size, 0);
        Some(block)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.used.len() >= POOLED_FROM
            && let Some(pool) = self.pool.upgrade()
        {
            let mut free = pool.0.borrow_mut();
            free.push_back(self.block.take());
            while free.len() > POOLED_BLOCKS || free.iter().map(Vec::len).sum::<usize>() > limits::POOLED_BYTES {
                free.pop_front();
            }
        }
    }
}

impl Buffer {
    pub fn bytes(&self) -> Result<Ref<'_, [u8]>> {
        self.check()?;
        Ok(Ref::map(self.block.borrow(), |block| &block[self.used.clone()]))
    }

    pub fn bytes_mut(&self) -> Result<RefMut<'_, [u8]>> {
        self.check()?;
        Ok(RefMut::map(self.block.borrow_mut(), |block| &mut block[self.used.clone()]))
    }

    fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes every later use fail, so that a half-written array is never taken for a result.
    pub fn spoil(&self, error: &Error) {
        self.failure.get_or_init(|| error.clone());
    }

    /// Fills the buffer from the start with elements given as bits.
    pub fn write(&self, elements: impl Iterator<Item = u64>) -> Result<()> {
        fn fill<const N: usize>(bytes: &mut [u8], elements: impl Iterator<Item = u64>) {
            for (field, bits) in bytes.as_chunks_mut::<N>().0.iter_mut().zip(elements) {
                field.copy_from_slice(&bits.to_le_bytes()[..N]);
            }
        }
        let bytes = &mut *self.bytes_mut()?;
        match element::size(self.scalar) {
            1 => fill::<1>(bytes, elements),
            4 => fill::<4>(bytes, elements),
            _ => fill::<8>(bytes, elements),
        }
        Ok(())
    }
}

/// The elements that `bytes` hold.
pub(crate) fn elements<T: Element>(bytes: &[u8]) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
    bytes.chunks_exact(element::size(T::SCALAR)).map(|field| {
        let mut word = [0; 8];
        word[..element::size(T::SCALAR)].copy_from_slice(field);
        T::with_bits(u64::from_le_bytes(word))
    })
}
