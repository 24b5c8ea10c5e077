//! The processes below a worker, as `/proc` shows them.

use super::signals;
use std::collections::HashSet;
use std::fs;
use std::time::Duration;

/// The part of `/proc/PID/stat` that we use.
struct Stat {
    runnable: bool,
    parent: u32,
    /// The CPU time of the process and of the children that it has waited for.
    ticks: u64,
    started: u64,
    resident_pages: u64,
}

impl Stat {
    fn of_process(pid: u32) -> Option<Self> {
        Self::read(&format!("/proc/{pid}/stat"))
    }

    fn read(path: &str) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        // The name before it may hold any byte, parentheses too.
        let after_name = &bytes[bytes.iter().rposition(|&byte| byte == b')')? + 1..];
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
        // Fields are numbered as in proc(5), where the state is the third.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            runnable: *fields.first()? == "R",
            parent: field(4)? as u32,
            ticks: (14..=17).map(field).sum::<Option<_>>()?,
            started: field(22)?,
            resident_pages: field(24)?,
        })
    }

    fn resident_bytes(&self) -> u64 {
        self.resident_pages * system_setting(libc::_SC_PAGESIZE)
    }
}

fn system_setting(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(name) as u64 }
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn runnable_thread(pid: u32) -> Option<u32> {
    let is_runnable = |thread: &u32| Stat::read(&format!("/proc/{pid}/task/{thread}/stat")).is_some_and(|s| s.runnable);
    numbered_entries(&format!("/proc/{pid}/task")).find(is_runnable)
}

fn send_signal(pid: u32, signal: libc::c_int) {
    // SAFETY: `kill` touches no memory of ours.
    unsafe { libc::kill(pid as _, signal) };
}

pub(crate) fn resident_bytes(pid: u32) -> u64 {
    Stat::of_process(pid).map_or(0, |stat| stat.resident_bytes())
}

/// What a family of processes has used so far.
pub(crate) struct Usage {
    pub cpu: Duration,
    pub resident_bytes: u64,
    /// Whether a thread is running or waiting for a processor.
    pub runnable: bool,
}

/// A worker and its descendants. The worker adopts orphans, so none can leave the family.
pub(crate) struct Family {
    root: u32,
    /// Whether the root starts processes. Finding them takes a look at all of `/proc`.
    spawns: bool,
    /// As last seen.
    descendants: Vec<(u32, Stat)>,
    /// Processes known not to belong, which need no second look.
    strangers: HashSet<u32>,
}

impl Family {
    pub fn new(root: u32, spawns: bool) -> Self {
        Self { root, spawns, descendants: Vec::new(), strangers: HashSet::new() }
    }

    fn find_descendants(&mut self) {
        let alive: HashSet<u32> = numbered_entries("/proc").collect();
        self.strangers.retain(|pid| alive.contains(pid));
        let unknown = alive.iter().filter(|&pid| *pid != self.root && !self.strangers.contains(pid));
        let mut unknown: Vec<_> = unknown.filter_map(|&pid| Some((pid, Stat::of_process(pid)?))).collect();
        let mut members = HashSet::from([self.root]);
        self.descendants.clear();
        loop {
            let before = self.descendants.len();
            self.descendants.extend(unknown.extract_if(.., |(_, stat)| members.contains(&stat.parent)));
            if self.descendants.len() == before {
                break;
            }
            members.extend(self.descendants[before..].iter().map(|(pid, _)| pid));
        }
        // A process whose parent ended during the scan may be ours, so being unclaimed does not make a stranger.
        unknown.sort_by_key(|(pid, stat)| (stat.started, *pid));
        for (pid, stat) in unknown {
            if stat.parent == 0 || self.strangers.contains(&stat.parent) {
                self.strangers.insert(pid);
            }
        }
    }

    pub fn usage(&mut self) -> Usage {
        if self.spawns {
            self.find_descendants();
        }
        let root = Stat::of_process(self.root).map(|stat| (self.root, stat));
        let members = || root.iter().chain(&self.descendants);
        let ticks: u64 = members().map(|(_, stat)| stat.ticks).sum();
        // A worker that only spawns is ours, and not part of the compiler's memory.
        let compiler = members().filter(|(pid, _)| !self.spawns || *pid != self.root);
        Usage {
            cpu: Duration::from_millis(ticks * 1000 / system_setting(libc::_SC_CLK_TCK)),
            resident_bytes: compiler.map(|(_, stat)| stat.resident_bytes()).sum(),
            runnable: members().any(|(pid, stat)| stat.runnable || runnable_thread(*pid).is_some()),
        }
    }

    /// Makes a stuck compiler print its stack, if it can. LLVM and the sanitizers do so when they are aborted.
    pub fn ask_for_stack(&self) {
        if !self.spawns {
            return signals::ask_for_sample(self.root, runnable_thread(self.root).unwrap_or(self.root));
        }
        // The others are wrappers, whose death would end the call before the compiler has printed.
        let is_leaf = |pid: u32| self.descendants.iter().all(|(_, stat)| stat.parent != pid);
        self.descendants.iter().filter(|(pid, _)| is_leaf(*pid)).for_each(|(pid, _)| send_signal(*pid, libc::SIGABRT));
    }

    /// Kills the descendants as last seen, for a worker that can no longer do so itself.
    pub fn kill_last_seen(&self) {
        for (pid, seen) in &self.descendants {
            if Stat::of_process(*pid).is_some_and(|now| now.started == seen.started) {
                send_signal(*pid, libc::SIGKILL);
            }
        }
    }
}

/// Kills everything below this process, and returns when all of it is gone.
pub(crate) fn kill_descendants() {
    let mut family = Family::new(std::process::id(), true);
    loop {
        // SAFETY: a null status is allowed.
        match unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } {
            // With no child left there is no descendant, since orphans become children.
            -1 => return,
            0 => {
                family.find_descendants();
                family.kill_last_seen();
                std::thread::sleep(Duration::from_micros(200));
            }
            _ => {}
        }
    }
}
