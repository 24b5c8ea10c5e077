//! Every call that is particular to Linux. Another system needs another version of this module and nothing else.
#![allow(unsafe_code, reason = "system calls")]

mod processes;
pub(crate) mod signals;

pub(crate) use processes::{Family, Usage, kill_descendants, resident_bytes};

use crate::Outcome;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

/// The running program, even after a rebuild has replaced its file.
pub(crate) const OWN_EXECUTABLE: &str = "/proc/self/exe";

pub(crate) const VULKAN_LOADER: &str = "libvulkan.so.1";

/// The variable and value that make the allocator overwrite freed memory, and stop the caches that would skip that.
pub const POISONED_HEAP: (&str, &str) =
    ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.perturb=221");

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Takes the socket that a worker gets as standard input, and leaves nothing to read there.
pub(crate) fn take_channel() -> io::Result<UnixStream> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    channel.peer_addr()?;
    let nothing = File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and standard input stays open.
    match unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(channel),
    }
}

/// Adopts every orphan below this process, turns core dumps off, and offers itself first when memory runs out.
pub(crate) fn become_worker() {
    // SAFETY: these two requests take an integer and a terminated string.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        libc::prctl(libc::PR_SET_NAME, c"diverge-worker".as_ptr());
    }
    // A limit of 0 does not stop dumps that are piped to a crash collector. The kernel takes 1 to mean that too.
    if !set_limit(libc::RLIMIT_CORE as _, 1) {
        set_limit(libc::RLIMIT_CORE as _, 0);
    }
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Limits the files that this process and its children write.
pub(crate) fn limit_file_size(bytes: u64) {
    set_limit(libc::RLIMIT_FSIZE as _, bytes);
}

fn set_limit(resource: libc::c_int, value: u64) -> bool {
    let limit = libc::rlimit { rlim_cur: value, rlim_max: value };
    // SAFETY: `limit` outlives the call.
    unsafe { libc::setrlimit(resource as _, &limit) == 0 }
}

/// Runs `work` on a thread that Rust did not start, and waits for it.
///
/// Rust's threads catch a C++ exception at their root and abort without a word about it. With nothing to catch it,
/// the C++ runtime names the exception and aborts where it was thrown, as it does in the compiler's own program.
pub(crate) fn run_with_nothing_to_catch(mut work: &mut (dyn FnMut() + Send)) -> io::Result<()> {
    extern "C-unwind" fn start(work: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: this is the pointer passed below, whose owner does nothing but wait for this thread.
        unsafe { (*work.cast::<&mut (dyn FnMut() + Send)>())() };
        std::ptr::null_mut()
    }
    type Start = extern "C" fn(*mut libc::c_void) -> *mut libc::c_void;
    let mut thread = MaybeUninit::uninit();
    // SAFETY: the two function types are called alike, and the thread is joined before `work` goes away.
    unsafe {
        let start = std::mem::transmute::<*const (), Start>(start as *const ());
        match libc::pthread_create(thread.as_mut_ptr(), std::ptr::null(), start, (&raw mut work).cast()) {
            0 => _ = libc::pthread_join(thread.assume_init(), std::ptr::null_mut()),
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
    Ok(())
}

/// Exits without running a driver's exit handlers, which may wait for a thread that is stuck.
pub(crate) fn exit_at_once() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}

pub(crate) fn is_disk_full(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    let mut disk = MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the path is terminated, and `disk` is read only after a success has filled it.
    let Some(disk) = (unsafe { (libc::statvfs(path.as_ptr(), disk.as_mut_ptr()) == 0).then(|| disk.assume_init()) })
    else {
        return false;
    };
    // A file system that does not count blocks or files reports a total of 0.
    (disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < 1 << 20)
        || (disk.f_files > 0 && disk.f_favail == 0)
}

/// The outcome of a process that died of a signal, or of a script that passes on such a death as 128 plus the signal.
pub(crate) fn outcome_of_signal<T>(status: ExitStatus) -> Option<Outcome<T>> {
    let signal = status.signal().or_else(|| Some(status.code()? - 128))?;
    let description = match signal {
        libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGQUIT | libc::SIGXCPU => {
            return Some(Outcome::interrupted(format!("killed from outside by signal {signal}")));
        }
        libc::SIGSEGV => "Segmentation fault".into(),
        libc::SIGABRT => "Aborted".into(),
        libc::SIGBUS => "Bus error".into(),
        libc::SIGILL => "Illegal instruction".into(),
        libc::SIGFPE => "Floating point exception".into(),
        libc::SIGTRAP => "Trace/breakpoint trap".into(),
        libc::SIGXFSZ => "File size limit exceeded".into(),
        _ => format!("Terminated by signal {}", status.signal()?),
    };
    Some(Outcome::Crashed { log: description + "\n" })
}

pub(crate) fn set_nonblocking(file: BorrowedFd) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Writes what fits. A closed socket is an error and not a signal, whatever the program has done with `SIGPIPE`.
pub(crate) fn send(socket: &UnixStream, bytes: &[u8]) -> io::Result<usize> {
    // SAFETY: the descriptor is open, and the pointer and length are those of `bytes`.
    let sent = unsafe { libc::send(socket.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}

/// Waits until the channel or the log can be read, the channel can be written if `sending`, or the time is up.
pub(crate) fn wait_for_traffic(channel: BorrowedFd, sending: bool, log: Option<BorrowedFd>, time: Duration) {
    let events = if sending { libc::POLLIN | libc::POLLOUT } else { libc::POLLIN };
    // `poll` passes over a negative descriptor.
    poll([(channel.as_raw_fd(), events), (log.map_or(-1, |log| log.as_raw_fd()), libc::POLLIN)], time.as_millis() as _);
}

pub(crate) fn wait_for_hangup(channel: &UnixStream) {
    while !poll([(channel.as_raw_fd(), libc::POLLRDHUP)], -1) {}
}

fn poll<const N: usize>(files: [(libc::c_int, libc::c_short); N], milliseconds: libc::c_int) -> bool {
    let mut files = files.map(|(fd, events)| libc::pollfd { fd, events, revents: 0 });
    // SAFETY: the pointer and length are those of `files`.
    unsafe { libc::poll(files.as_mut_ptr(), N as _, milliseconds) > 0 }
}

/// The program or library that holds an address, and the offset into it.
pub(crate) fn module_at(address: usize) -> Option<Module> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` only compares the address. On success it fills `info`, whose names are null or terminated.
    unsafe {
        let info = (libc::dladdr(address as _, info.as_mut_ptr()) != 0).then(|| info.assume_init())?;
        let text = |name: *const libc::c_char| (!name.is_null()).then(|| CStr::from_ptr(name));
        Some(Module {
            file: OsStr::from_bytes(text(info.dli_fname)?.to_bytes()).into(),
            offset: address - info.dli_fbase as usize,
            exported: text(info.dli_sname).map(|name| name.to_string_lossy().into()),
        })
    }
}

pub(crate) struct Module {
    pub file: PathBuf,
    pub offset: usize,
    /// The function at that offset, if the file exports it.
    pub exported: Option<String>,
}

/// The loaded library with this file name.
pub(crate) fn loaded_library(name: &OsStr) -> Option<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let mut files = maps.lines().filter_map(|line| line.find('/').map(|start| Path::new(&line[start..])));
    files.find(|file| file.file_name().is_some_and(|file| file.as_bytes().starts_with(name.as_bytes()))).map(Into::into)
}
