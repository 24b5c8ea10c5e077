//! Catches a compiler's panic and renders it as Rust would, but cheaply: some panics hit a third of all programs.

use crate::worker::stacks;
use std::cell::RefCell;
use std::fmt::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

struct Panic {
    header: String,
    addresses: Vec<usize>,
}

thread_local! {
    /// `Some` while this thread is inside [`catch`].
    static CAUGHT: RefCell<Option<Vec<Panic>>> = const { RefCell::new(None) };
}

/// Runs a compiler, and gives the log of its panic if it panics.
pub(crate) fn catch<T>(compile: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    CAUGHT.set(Some(Vec::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(compile));
    let panics = CAUGHT.take().unwrap_or_default();
    result.map_err(|_| {
        crate::worker::stop_the_clock();
        panics.iter().map(render).collect()
    })
}

/// Panics elsewhere in the process still go to the hook that was there before.
fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let caught = CAUGHT.try_with(|caught| {
            let mut caught = caught.borrow_mut();
            let place = info.location().map(ToString::to_string).unwrap_or_default();
            let message = info.payload_as_str().unwrap_or("Box<dyn Any>");
            let panics = caught.as_mut()?;
            let mut addresses = Vec::new();
            backtrace::trace(|frame| {
                addresses.push(frame.ip() as usize);
                addresses.len() < stacks::MOST_FRAMES
            });
            panics.push(Panic { header: format!("thread 'main' panicked at {place}:\n{message}\n"), addresses });
            Some(())
        });
        if caught != Ok(Some(())) {
            previous(info);
        }
    }));
}

fn render(panic: &Panic) -> String {
    let frames = stacks::symbolize(&panic.addresses);
    let start = frames.iter().position(|frame| frame.name().ends_with("rust_begin_unwind")).unwrap_or(0);
    let mut log = format!("{}stack backtrace:\n", panic.header);
    for (index, frame) in stacks::inside_compiler(&frames[start..]).iter().enumerate() {
        _ = writeln!(log, "{index:4}: {}", frame.name());
        if let Some(place) = &frame.place {
            _ = writeln!(log, "             at {place}");
        }
    }
    log
}
