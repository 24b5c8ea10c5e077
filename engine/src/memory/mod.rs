//! The storage of evaluated arrays. A buffer takes room on the host or the GPU when it is first used there.

#[cfg(feature = "cuda")]
mod device;
mod pool;

pub(crate) use pool::Pool;

use crate::element::{self, Element};
use crate::error::{Error, Result};
use crate::limits;
use diverge_kernel::Scalar;
use std::cell::{Cell, OnceCell, Ref, RefCell, RefMut};
use std::num::NonZero;
use std::ops::Range;
use std::rc::Rc;

/// A cache line, which is also the widest vector.
pub(crate) const ALIGNMENT: usize = 64;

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
    #[cfg(feature = "cuda")]
    device: OnceCell<diverge_cuda::Memory>,
    contents: Cell<Contents>,
    /// Why the kernel that was to write this buffer did not finish.
    failure: OnceCell<Error>,
    pool: Rc<Pool>,
}

/// Where a buffer's elements are up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// Nowhere yet. They are all these bits, or are anything.
    Blank(Option<u64>),
    Host,
    #[cfg(feature = "cuda")]
    Device,
    #[cfg(feature = "cuda")]
    Both,
}

impl Pool {
    /// A buffer whose elements are all `fill`, or are anything.
    pub fn allocate(self: &Rc<Self>, scalar: Scalar, len: usize, fill: Option<u64>) -> Result<Buffer> {
        if len > limits::WIDTH {
            return Err(Error::TooWide(len));
        }
        Ok(Buffer {
            scalar,
            len,
            block: RefCell::default(),
            #[cfg(feature = "cuda")]
            device: OnceCell::new(),
            contents: Cell::new(Contents::Blank(fill)),
            failure: OnceCell::new(),
            pool: self.clone(),
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.pool.recycle(self.block.take());
        #[cfg(feature = "cuda")]
        self.device.take().into_iter().for_each(|memory| self.pool.device.borrow_mut().give(memory.size(), memory));
    }
}

impl Buffer {
    pub fn size(&self) -> usize {
        self.len * element::size(self.scalar)
    }

    pub fn bytes(&self) -> Result<Ref<'_, [u8]>> {
        self.bring_to_host()?;
        Ok(Ref::map(self.block.borrow(), |block| &block[self.used(block)]))
    }

    pub fn bytes_mut(&self) -> Result<RefMut<'_, [u8]>> {
        self.bring_to_host()?;
        self.contents.set(Contents::Host);
        self.room_on_host()
    }

    fn used(&self, block: &[u8]) -> Range<usize> {
        let start = block.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        start..start + self.size()
    }

    fn room_on_host(&self) -> Result<RefMut<'_, [u8]>> {
        let mut block = self.block.borrow_mut();
        if block.is_empty() {
            *block = self.pool.block(self.size() + ALIGNMENT).ok_or(Error::OutOfMemory(self.size()))?;
        }
        let used = self.used(&block);
        Ok(RefMut::map(block, |block| &mut block[used]))
    }

    fn bring_to_host(&self) -> Result<()> {
        self.check()?;
        if let Contents::Blank(fill) = self.contents.get() {
            let mut bytes = self.room_on_host()?;
            fill.into_iter().for_each(|bits| write(self.scalar, &mut bytes, std::iter::repeat(bits)));
            self.contents.set(Contents::Host);
        }
        #[cfg(feature = "cuda")]
        self.download()?;
        Ok(())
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
        write(self.scalar, &mut self.bytes_mut()?, elements);
        Ok(())
    }
}

fn write(scalar: Scalar, bytes: &mut [u8], elements: impl Iterator<Item = u64>) {
    fn fill<const N: usize>(bytes: &mut [u8], elements: impl Iterator<Item = u64>) {
        for (field, bits) in bytes.as_chunks_mut::<N>().0.iter_mut().zip(elements) {
            field.copy_from_slice(&bits.to_le_bytes()[..N]);
        }
    }
    match element::size(scalar) {
        1 => fill::<1>(bytes, elements),
        4 => fill::<4>(bytes, elements),
        _ => fill::<8>(bytes, elements),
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
