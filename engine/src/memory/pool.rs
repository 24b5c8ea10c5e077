//! Freed memory that is kept for reuse.

use crate::limits;
use std::cell::RefCell;
use std::collections::VecDeque;

/// Below this the host's allocator reuses memory by itself. Above, fresh pages cost more than most kernels.
const POOLED_FROM: usize = 1 << 16;
const POOLED_BLOCKS: usize = 64;

#[derive(Default)]
pub(crate) struct Pool {
    host: RefCell<FreeList<Vec<u8>>>,
    /// Freeing on a GPU waits for it, so blocks of every size are kept.
    #[cfg(feature = "cuda")]
    pub(super) device: RefCell<FreeList<diverge_cuda::Memory>>,
}

/// Blocks with their sizes, oldest first.
pub(super) struct FreeList<T>(VecDeque<(usize, T)>);

impl<T> Default for FreeList<T> {
    fn default() -> Self {
        FreeList(VecDeque::new())
    }
}

impl<T> FreeList<T> {
    /// A block of about this size, or else a new one, for which the others make room if need be.
    pub fn take<E>(&mut self, size: usize, allocate: impl Fn() -> Result<T, E>) -> Result<T, E> {
        let position = self.0.iter().rposition(|(known, _)| (size..=size + size / 4).contains(known));
        match position.and_then(|position| self.0.remove(position)) {
            Some((_, block)) => Ok(block),
            None => allocate().or_else(|_| {
                self.0.clear();
                allocate()
            }),
        }
    }

    pub fn give(&mut self, size: usize, block: T) {
        self.0.push_back((size, block));
        while self.0.len() > POOLED_BLOCKS || self.0.iter().map(|(size, _)| size).sum::<usize>() > limits::POOLED_BYTES
        {
            self.0.pop_front();
        }
    }
}

impl Pool {
    pub(super) fn block(&self, size: usize) -> Option<Vec<u8>> {
        let allocate = || {
            let mut block = Vec::new();
            block.try_reserve_exact(size).map(|()| block.resize(size, 0)).map(|()| block)
        };
        self.host.borrow_mut().take(size, allocate).ok()
    }

    pub(super) fn recycle(&self, block: Vec<u8>) {
        if block.len() >= POOLED_FROM {
            self.host.borrow_mut().give(block.len(), block);
        }
    }
}
