//! Reads stack traces, and picks out the frames that belong to the compiler.

use super::symbol::function_name;
use crate::pattern::Pattern;

/// A runaway recursion shows its cycle well within this many frames.
const MAX_FRAMES: usize = 300;
const MAX_TRACES: usize = 4;

/// One row for each way of printing a frame: a needle, and a pattern with `symbol` and perhaps `index`.
static FRAME_FORMATS: [(&str, Pattern); 8] = [
    ("frame #", Pattern::new(r"^(?:\* )?frame #(?<index>\d+): (?:0x\w+ )?(?:[^ `]+`)?(?<symbol>.*)")),
    // LLVM, the sanitizers and gdb.
    ("#", Pattern::new(r"^#(?<index>\d+) +(?:0x[[:xdigit:]]+ *)?(?:in )?(?<symbol>.*)")),
    // LLVM without a symbolizer, and macOS.
    (" 0x", Pattern::new(r"^(?<index>\d+) +[^ ]+ +0x[[:xdigit:]]+ ?(?<symbol>.*)")),
    // Rust.
    (": ", Pattern::new(r"^(?<index>\d+): +(?:0x[[:xdigit:]]+ - )?(?<symbol>[^ ]+$|[^ ]*(?:::|<).*)")),
    // Valgrind.
    (" 0x", Pattern::new(r"^(?:at|by) 0x[[:xdigit:]]+: (?<symbol>.*)")),
    // glibc's `backtrace_symbols`.
    ("[0x", Pattern::new(r"^[^ (]+\((?<symbol>[^)]*)\) ?\[0x[[:xdigit:]]+\]$")),
    // WinDbg and Visual Studio.
    ("!", Pattern::new(r"^(?:[[:xdigit:]`]+ +)*[\w.-]+!(?<symbol>[\w`].*)")),
    ("File \"", Pattern::new(r#"^File ".*", line \d+,? in (?<symbol>.*)"#)),
];

/// Frames that raise or report a failure. Whatever is above one of them ran after the fault.
static FAILURE_MACHINERY: Pattern = Pattern::new(concat!(
    r"^(?:_*(?:GI_+)?(?:abort|raise|gsignal|pthread_kill\w*|assert_fail\w*|assert_rtn|w?assert|llvm_assert|restore_rt|sigtramp|cxa_throw)",
    r"|(?:\w+::)?_*rust_begin_unwind|core::panicking::\w+|std::panicking::(?:begin_panic|rust_panic)\w*",
    r"|llvm::(?:sys::\w+|report_fatal_error|reportFatal\w+|llvm_unreachable_internal)|(?:CrashRecovery)?SignalHandler|HandleAbort",
    r"|fuzzer::(?:PrintStackTrace|Fuzzer::(?:Static)?(?:Crash|Alarm)\w*)|jitc?_(?:fail|raise)|ad_(?:fail|raise))$",
));

/// Functions that do what their caller asked: run-time libraries, containers, casts, pass managers and our workers.
static HELPER: Pattern = Pattern::new(concat!(
    r"^(?:_(?:_|[A-Z]|start|int_|nl_|dl_|rust|sig|pthread)|(?:std|core|alloc|hashbrown|indexmap|smallvec|arrayvec|backtrace|fuzzer|libfuzzer_sys|diverge|diverge_targets)::",
    r"|llvm::(?:(?:dyn_|unique_dyn_)?cast|isa|Cast|simplify_type|Small|Dense|ArrayRef|MutableArrayRef|String(?:Ref|Map)",
    r"|i(?:p?list|terator)|Pointer|Optional|Expected|function_ref|detail::|legacy::|\w*PassManager|\w*PassAdaptor",
    r"|CrashRecoveryContext|MachineFunctionPass::|Value::|APInt::|IRBuilder|CallInst::|(?:User?|Type)::(?:get|is|has|op_|operator))|MPPassManager::",
    r"|(?:operator|malloc|calloc|realloc|c?free|malloc_printerr|mem(?:cpy|move|set|cmp)|str(?:len|n?cmp|n?cpy)|call_init",
    r"|start_thread|clone3?|start|rust_panic|invoke_main|mainCRTStartup|RaiseException)$)|::classof$",
));

/// What lies beyond one of these is the same for every pass.
static PASS_MANAGER: Pattern = Pattern::new(r"^llvm::(?:legacy::)?\w*PassManager(?:Impl)?::run");

/// Source files and libraries whose frames are helpers whatever they are called.
static HELPER_PLACE: Pattern = Pattern::new(concat!(
    r"/rustc/|/rustlib/|include/c\+\+/|llvm[/\\]+(?:ADT[/\\]|Support[/\\]+Casting)|/sysdeps/|/(?:nptl|intl|csu)/",
    r"|libsanitizer|compiler-rt|vgpreload|vg_replace|\blib(?:c|pthread|stdc\+\+|c\+\+(?:abi)?|gcc_s|system_\w+)[.-](?:so|\d|dylib)",
    r"|(?:ucrtbased?|ntdll|KERNEL32|KERNELBASE)\.(?:dll|DLL)|<signal handler",
));

/// Small functions that fault on a bad pointer or index which their caller chose.
static ACCESSOR: Pattern = Pattern::new(
    r"(?:^|::)(?:(?:get|is|has|as)[A-Z_]\w*|get|operator|index|index_mut|deref|deref_mut|size|begin|end|front|back|at|unwrap\w*|expect)$",
);

struct Frame<'a> {
    function: Option<String>,
    line: &'a str,
    /// Rust prints the source file on a line of its own.
    place: &'a str,
}

impl Frame<'_> {
    fn is_helper(&self) -> bool {
        // Python's functions may have any of these names.
        let is_python = self.line.starts_with("File ");
        !is_python
            && (self.function.as_deref().is_some_and(is_helper)
                || is_helper_place(self.line)
                || is_helper_place(self.place))
    }
}

pub(super) fn is_helper(function: &str) -> bool {
    HELPER.is_match(function)
}

pub(super) fn is_helper_place(text: &str) -> bool {
    HELPER_PLACE.is_match(text)
}

/// The compiler's own frames in one trace.
#[derive(Default)]
pub(super) struct Stack {
    /// Innermost first.
    pub functions: Vec<String>,
    /// The innermost of the compiler's frames had no symbol, so `functions` starts further out.
    pub starts_late: bool,
    /// This is where a memory checker saw the memory being freed.
    pub is_of_free: bool,
}

impl Stack {
    fn new(heading: &str, mut frames: Vec<Frame>) -> Self {
        if heading.contains("most recent call last") {
            frames.reverse();
        }
        let reports_failure = |frame: &Frame| {
            frame.line.contains("<signal handler")
                || frame.function.as_deref().is_some_and(|function| FAILURE_MACHINERY.is_match(function))
        };
        let mut stack =
            Self { is_of_free: heading.contains("freed by") || heading.contains("free'd"), ..Self::default() };
        let first = frames.iter().rposition(reports_failure).map_or(0, |last| last + 1);
        let runs_passes = |frame: &Frame| frame.function.as_deref().is_some_and(|name| PASS_MANAGER.is_match(name));
        for frame in frames.drain(first..).take_while(|frame| !runs_passes(frame)) {
            match (frame.is_helper(), frame.function) {
                (false, Some(function)) => stack.functions.push(function),
                (is_helper, _) if stack.functions.is_empty() => {
                    stack.starts_late = !is_helper && !frame.line.contains("{closure")
                }
                _ => {}
            }
        }
        stack
    }

    /// Every trace in the text, in order.
    pub(super) fn all(text: &str) -> Vec<Self> {
        let mut traces: Vec<(&str, Vec<Frame>)> = Vec::new();
        let (mut heading, mut last_index) = (None, None);
        for line in text.lines() {
            let trimmed = line.trim_start();
            let Some((index, symbol)) = parse_frame(trimmed) else {
                match traces.last_mut().and_then(|(_, frames)| frames.last_mut()) {
                    Some(frame) if trimmed.starts_with("at ") => frame.place = trimmed,
                    // Python quotes the source under each frame.
                    Some(frame) if frame.line.starts_with("File ") && line.starts_with(' ') => {}
                    _ => heading = Some(line),
                }
                continue;
            };
            let starts_trace = match (last_index, index) {
                (Some(last), Some(index)) => index < last || index == 0,
                _ => heading.is_some() || traces.is_empty(),
            };
            if starts_trace {
                if traces.len() == MAX_TRACES {
                    break;
                }
                // A debugger shows the innermost frame when it stops, and again in the trace.
                traces.pop_if(|(_, frames)| {
                    index == Some(0) && matches!(&frames[..], [only] if only.line.contains(symbol))
                });
                traces.push((heading.unwrap_or_default(), Vec::new()));
            }
            (heading, last_index) = (None, index);
            if let Some((_, frames)) = traces.last_mut().filter(|(_, frames)| frames.len() < MAX_FRAMES) {
                frames.push(Frame { function: function_name(symbol), line: trimmed, place: "" });
            }
        }
        traces.into_iter().map(|(heading, frames)| Self::new(heading, frames)).collect()
    }
}

fn parse_frame(line: &str) -> Option<(Option<u32>, &str)> {
    let mut formats = FRAME_FORMATS.iter().filter(|(needle, _)| line.contains(needle));
    let groups = formats.find_map(|(_, pattern)| pattern.captures(line))?;
    Some((groups.name("index").and_then(|index| index.as_str().parse().ok()), groups.name("symbol")?.as_str()))
}

pub(super) fn is_accessor(function: &str) -> bool {
    ACCESSOR.is_match(function)
}

/// The innermost function that is more than an accessor, with the accessors that it called.
pub(super) fn culprits(functions: &[String]) -> &[String] {
    let accessors = functions.iter().take_while(|function| is_accessor(function)).count();
    &functions[..functions.len().min(accessors + 1)]
}

/// The functions that recur, sorted, since the stack may run out in any of them.
pub(super) fn recursion(functions: &[String]) -> Vec<&str> {
    let recurs = |function: &&String| functions.iter().filter(|other| other == function).count() > 2;
    let mut cycle: Vec<_> = functions.iter().filter(recurs).map(String::as_str).collect();
    cycle.sort_unstable();
    cycle.dedup();
    cycle
}
