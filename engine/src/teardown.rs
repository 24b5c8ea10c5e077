//! Drops long chains without overflowing the stack.

use std::any::Any;
use std::cell::{Cell, RefCell};

const DEPTH: usize = 64;

thread_local! {
    static DROPPING: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Drops what a link of a chain owns: at once, or if many links are being dropped, when the first is done.
pub(crate) fn release<T: 'static>(links: T) {
    let depth = DROPPING.get();
    if depth == DEPTH {
        // While a thread ends its list may be gone, and the chain is then dropped in place.
        let _ = POSTPONED.try_with(|postponed| postponed.borrow_mut().push(Box::new(links)));
        return;
    }
    DROPPING.set(depth + 1);
    drop(links);
    while depth == 0
        && let Ok(Some(next)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop())
    {
        drop(next);
    }
    DROPPING.set(depth);
}
