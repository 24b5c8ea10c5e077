//! Stacks for the log of a compiler that crashes or hangs inside a worker.

use crate::os::{self, signals};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub(crate) const MOST_FRAMES: usize = signals::MOST_FRAMES;

#[derive(Debug)]
pub(crate) struct Frame {
    function: Option<String>,
    /// `file:line:column`, where there is debug information.
    pub place: Option<String>,
    address: usize,
}

impl Frame {
    pub fn name(&self) -> &str {
        self.function.as_deref().unwrap_or("<unknown>")
    }

    /// Symbols give a function's whole path. Line tables give only its last part, but also its file.
    fn is_ours(&self) -> bool {
        let sources = file!().trim_end_matches("worker/stacks.rs");
        self.name().starts_with(concat!(env!("CARGO_CRATE_NAME"), "::"))
            || self.place.as_ref().is_some_and(|place| place.contains(sources))
    }
}

/// The frames at these return addresses, inlined calls included. Each address is looked up only once.
pub(crate) fn symbolize(addresses: &[usize]) -> Vec<Arc<Frame>> {
    static KNOWN: Mutex<BTreeMap<usize, Vec<Arc<Frame>>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut frames = Vec::new();
    for &address in addresses.iter().filter(|&&address| address != 0) {
        frames.extend_from_slice(known.entry(address).or_insert_with(|| look_up(address)));
    }
    frames
}

fn look_up(address: usize) -> Vec<Arc<Frame>> {
    // Unpacking the C library's debug information takes longer than all else, and its frames are never at fault.
    if let Some(module) = os::module_at(address).filter(|module| module.file.ends_with("libc.so.6")) {
        return vec![Arc::new(Frame { function: module.exported, place: None, address })];
    }
    let mut frames = Vec::new();
    backtrace::resolve(address as *mut _, |symbol| {
        let place = symbol.filename().zip(symbol.lineno());
        let place = place.map(|(file, line)| format!("{}:{line}:{}", file.display(), symbol.colno().unwrap_or(0)));
        frames.push(Arc::new(Frame { function: symbol.name().map(|name| format!("{name:#}")), place, address }));
    });
    if frames.is_empty() {
        frames.push(Arc::new(Frame { function: None, place: None, address }));
    }
    frames
}

/// The frames from the innermost up to our call into the compiler.
pub(crate) fn inside_compiler(frames: &[Arc<Frame>]) -> &[Arc<Frame>] {
    let ours = frames.iter().position(|frame| frame.is_ours());
    // A failure in our own code keeps its frames.
    &frames[..ours.filter(|&ours| ours > 0).unwrap_or(frames.len())]
}

/// Starts the thread that prints a stack when a fatal signal arrives or the runner asks for a sample.
///
/// The handler only collects addresses. Names need the heap, whose lock the stopped thread may hold.
pub(super) fn report_signals(memory_faults: bool) -> io::Result<()> {
    let mut traps = signals::Traps::install(memory_faults)?;
    std::thread::Builder::new().spawn(move || {
        let Ok(first) = traps.next() else { return };
        if first.is_fatal() {
            super::stop_the_clock();
            print(&symbolize(&first.addresses));
            return traps.let_die();
        }
        let mut samples = vec![first];
        while samples.len() < 24 && samples.last().is_some_and(|sample| !sample.is_fatal()) {
            std::thread::sleep(Duration::from_millis(2));
            signals::ask_for_sample(std::process::id(), samples[0].thread);
            samples.extend(traps.next());
        }
        let stacks: Vec<_> = samples.iter().map(|sample| symbolize(&sample.addresses)).collect();
        print(shared_callers(&stacks));
        os::exit_at_once();
    })?;
    Ok(())
}

/// The outer frames that all samples share. The innermost of them is the function that does not return, which is
/// the same from one hang to the next, where a single sample is not.
fn shared_callers(stacks: &[Vec<Arc<Frame>>]) -> &[Arc<Frame>] {
    let first = &stacks[0];
    let shared_with = |other: &Vec<Arc<Frame>>| {
        let pairs = first.iter().rev().zip(other.iter().rev());
        pairs.take_while(|(a, b)| a.function == b.function && (a.function.is_some() || a.address == b.address)).count()
    };
    // Stacks that were cut short need not share anything.
    let shared = stacks.iter().map(shared_with).min().filter(|&shared| shared > 0).unwrap_or(first.len());
    &first[first.len() - shared..]
}

/// Prints in the form that sanitizers use.
fn print(frames: &[Arc<Frame>]) {
    let mut stderr = io::stderr();
    for (index, frame) in inside_compiler(frames).iter().enumerate() {
        let function = frame.function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let module =
            os::module_at(frame.address).map(|module| format!("({}+{:#x})", module.file.display(), module.offset));
        let place = frame.place.clone().or(module).unwrap_or_else(|| "(<unknown module>)".into());
        _ = stderr.write_all(format!("    #{index} {:#x}{function} {place}\n", frame.address).as_bytes());
    }
}
