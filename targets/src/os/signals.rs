//! Signal handlers that collect the stack of the interrupted thread and pass it to another thread.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

pub(crate) const MOST_FRAMES: usize = 250;
const SAMPLE: libc::c_int = libc::SIGUSR2;
const WORD: usize = size_of::<usize>();

/// A signal, a thread and return addresses, padded with zeros. It is small enough to be written to a pipe whole.
type Record = [[u8; WORD]; 2 + MOST_FRAMES];

static RECORDS: OnceLock<PipeWriter> = OnceLock::new();
/// The thread that calls the compiler.
static CALLER: AtomicU32 = AtomicU32::new(0);
static REPORTED: AtomicBool = AtomicBool::new(false);

/// A thread's stack at the moment of a signal.
pub(crate) struct Trap {
    signal: libc::c_int,
    pub thread: u32,
    /// Innermost first.
    pub addresses: Vec<usize>,
}

impl Trap {
    pub fn is_fatal(&self) -> bool {
        self.signal != SAMPLE
    }
}

pub(crate) struct Traps(PipeReader);

impl Traps {
    /// Handles requests for samples and fatal signals, memory faults among them if asked.
    /// Call it on the thread that calls the compiler.
    pub fn install(memory_faults: bool) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        RECORDS.get_or_init(|| writer);
        CALLER.store(this_thread(), Ordering::Relaxed);
        // A thread that has overflowed its stack needs another, with room for the unwinder.
        let stack = vec![0u8; 256 << 10].leak();
        let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        let faults: &[_] = if memory_faults { &[libc::SIGSEGV, libc::SIGBUS] } else { &[] };
        // SAFETY: the stack is never freed, a zeroed `sigaction` is valid, and `handle` has the type it calls for.
        unsafe {
            libc::sigaltstack(&stack, std::ptr::null_mut());
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
            for &signal in [SAMPLE, libc::SIGABRT, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP].iter().chain(faults) {
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
        Ok(Self(reader))
    }

    /// Waits for a signal. After a fatal one, its thread waits in turn for [`Self::let_die`].
    pub fn next(&mut self) -> io::Result<Trap> {
        let mut record: Record = [[0; WORD]; _];
        self.0.read_exact(record.as_flattened_mut())?;
        let [signal, thread, addresses @ ..] = record.map(usize::from_ne_bytes);
        let addresses = addresses.into_iter().take_while(|&address| address != 0).collect();
        Ok(Trap { signal: signal as _, thread: thread as _, addresses })
    }

    pub fn let_die(&self) {
        REPORTED.store(true, Ordering::Release);
    }
}

/// Asks a thread of a worker to record its stack and carry on. The main thread stands for the compiler's caller.
pub(crate) fn ask_for_sample(process: u32, thread: u32) {
    // SAFETY: `tgkill` touches no memory of ours.
    unsafe { libc::syscall(libc::SYS_tgkill, process as libc::pid_t, thread as libc::pid_t, SAMPLE) };
}

fn this_thread() -> u32 {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::gettid() as u32 }
}

/// Neither allocates nor takes a lock of ours.
extern "C" fn handle(signal: libc::c_int) {
    let (process, thread, caller) = (std::process::id(), this_thread(), CALLER.load(Ordering::Relaxed));
    if signal == SAMPLE && thread == process && thread != caller {
        return ask_for_sample(process, caller);
    }
    let mut record: Record = [[0; WORD]; _];
    record[0] = (signal as usize).to_ne_bytes();
    record[1] = (thread as usize).to_ne_bytes();
    let mut slots = record[2..].iter_mut();
    // The frames up to this function, and the kernel's trampoline after it, are not the compiler's.
    let mut to_skip = None;
    let collect = |frame: &backtrace::Frame| match &mut to_skip {
        None => {
            to_skip = std::ptr::eq(frame.symbol_address().cast(), handle as *const ()).then_some(1);
            true
        }
        Some(0) => slots.next().map(|slot| *slot = (frame.ip() as usize).to_ne_bytes()).is_some(),
        Some(left) => {
            *left -= 1;
            true
        }
    };
    // SAFETY: on Linux the unwinder needs no lock around it.
    unsafe { backtrace::trace_unsynchronized(collect) };
    if let Some(mut records) = RECORDS.get() {
        _ = records.write_all(record.as_flattened());
    }
    if signal == SAMPLE {
        return;
    }
    // The report may itself be stuck on a lock that this thread holds.
    for _ in 0..5000 {
        if REPORTED.load(Ordering::Acquire) {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    // SAFETY: both calls are allowed in a handler. The signal arrives when the handler returns, and ends the process.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
