//! The failure formats that diverge reads, one row each.
//!
//! A row's patterns fill these named groups, all optional:
//!
//! | Group | Holds |
//! |---|---|
//! | `message` | The complaint |
//! | `detail` | More of it, added after a colon |
//! | `condition` | The source text of a failed assertion |
//! | `file`, `function` | Where the compiler was in its own source |
//! | `column` | The column in that file, which moved lines leave alone |
//! | `pass` | The pass that was running |

use crate::{Kind, pattern::Pattern};
use std::sync::LazyLock;

/// How much a line says about the failure. The first line of the highest rank stands for the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// Only that something failed.
    Summary,
    Diagnostic,
    Validation,
    /// How the process ended, which an earlier or later line may explain.
    Symptom,
    Cause,
}

impl Rank {
    pub(super) const ALL: [Rank; 5] = [Rank::Summary, Rank::Diagnostic, Rank::Validation, Rank::Symptom, Rank::Cause];
}

/// What tells two bugs of one format apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Identity {
    /// The message, and its caller too if the message is one that any code could give.
    Message,
    /// The message is a class of fault, so the caller is always needed.
    Caller,
    /// The message is a broken rule, and the pass that broke it is the bug.
    Pass,
    /// The process died with no message.
    Signal,
    /// The functions that call each other without end.
    Recursion,
}

pub(super) struct Format {
    /// The line holds one of these. Only such lines are matched against `line`.
    pub needles: &'static [&'static str],
    pub line: Pattern,
    /// Matched against the lines that come before, each ending in a newline.
    pub before: Option<Pattern>,
    /// Matched against the text from the line onwards.
    pub after: Option<Pattern>,
    /// If this comes right before the format's next line, that line is the failure instead.
    pub superseded_by: Option<&'static str>,
    /// The message when no pattern gives one.
    pub fallback: &'static str,
    pub kind: Kind,
    pub rank: Rank,
    pub identity: Identity,
}

fn row(kind: Kind, rank: Rank, needles: &'static [&'static str], line: &'static str) -> Format {
    let line = Pattern::new(line);
    let identity = Identity::Message;
    Format { needles, line, before: None, after: None, superseded_by: None, fallback: "", kind, rank, identity }
}

fn crash(needles: &'static [&'static str], line: &'static str) -> Format {
    row(Kind::Crash, Rank::Cause, needles, line)
}

fn signal(needles: &'static [&'static str], line: &'static str) -> Format {
    row(Kind::Crash, Rank::Symptom, needles, line).by(Identity::Signal)
}

fn hang(needles: &'static [&'static str], line: &'static str) -> Format {
    row(Kind::Hang, Rank::Symptom, needles, line).or("timeout")
}

fn invalid(needles: &'static [&'static str], line: &'static str) -> Format {
    row(Kind::InvalidOutput, Rank::Validation, needles, line)
}

fn rejected(needles: &'static [&'static str], line: &'static str) -> Format {
    row(Kind::Rejected, Rank::Diagnostic, needles, line)
}

impl Format {
    fn before(self, pattern: &'static str) -> Self {
        Self { before: Some(Pattern::new(pattern)), ..self }
    }

    fn after(self, pattern: &'static str) -> Self {
        Self { after: Some(Pattern::new(pattern)), ..self }
    }

    fn superseded_by(self, line: &'static str) -> Self {
        Self { superseded_by: Some(line), ..self }
    }

    fn or(self, fallback: &'static str) -> Self {
        Self { fallback, ..self }
    }

    fn by(self, identity: Identity) -> Self {
        Self { identity, ..self }
    }

    fn ranked(self, rank: Rank) -> Self {
        Self { rank, ..self }
    }
}

/// LLVM's verifier prints each broken rule, followed by the values that break it. This takes the first rule.
const FIRST_VERIFIER_RULE: &str = concat!(
    r"(?m)^(?:(?<message>[A-Za-z].*[^:\n])\n(?:(?: +[^ \n]|ptr |label |i\d+ |[!%@<;]).*\n)+",
    r"(?:(?:[A-Z].*!|(?: +[^ \n]|ptr |label |i\d+ |[!%@<;]|in function ).*)\n|[A-Z].*\n +[^ \n].*\n)*",
    r"|(?<detail>.*!)\n(?:in function .*\n)?)\z",
);

/// Where a line fits several rows, the first one wins.
pub(super) static FORMATS: LazyLock<Vec<Format>> = LazyLock::new(|| {
    [rust(), assertions(), llvm(), checkers(), gpu_compilers(), runtimes(), endings(), diagnostics()]
        .into_iter()
        .flatten()
        .collect()
});

fn rust() -> Vec<Format> {
    vec![
        // Before Rust 1.73 the message came first, in quotes.
        crash(&["panicked at '"], r"(?:^|thread '.*' )panicked at '(?<message>.*)")
            .after(r"\A.*?panicked at '(?<message>(?:.*\n){0,12}?.*?)',\s+(?<file>[^\n']+?):\d+(?::(?<column>\d+))?"),
        crash(&["panicked at "], r"panicked at (?<file>.+?\.rs):\d+(?::(?<column>\d+))?:?(?: +(?<message>.+))?$")
            .after(r"\A.*:\d+:?\n+(?<message>(?:.*(?:==|&&|\|\|)\n)*.+(?:\n[ \t]+[^ \n].*){0,8})")
            .or("explicit panic"),
        crash(
            &["overflowed its stack", "stack overflow", "stack-overflow", "Stack overflow in"],
            r"' (?:\(\d+\) )?has overflowed its stack|(?:runtime error|compiler error|Sanitizer): stack.overflow|^Stack overflow in thread",
        )
        .or("stack overflow")
        .by(Identity::Recursion),
        crash(&["memory allocation of"], r"^(?<message>memory allocation of \d+ bytes failed)").by(Identity::Caller),
        crash(&["fatal runtime error"], r"^fatal runtime error: (?<message>.+)"),
    ]
}

fn assertions() -> Vec<Format> {
    vec![
        // glibc and libstdc++. Markdown eats the opening quote of a pasted one.
        crash(
            &["Assertion "],
            r#"(?<file>[^\s:]+):\d+: (?:(?<function>.*): )?Assertion [`'‘"]?(?<condition>.*?)['’`"]? failed\.?(?:$| )"#,
        ),
        crash(&["Assertion "], r"(?:^|: )Assertion [`'‘](?<condition>.*)['’`] failed"),
        // macOS, then Windows, musl and MinGW.
        crash(
            &["Assertion failed"],
            r"Assertion failed: \((?<condition>.*)\), function (?<function>.+), file (?<file>.+), line \d+",
        ),
        crash(&["Assertion failed"], r"Assertion failed: (?<condition>.*), file (?<file>.+), line \d+"),
        crash(&["Assertion failed"], r"Assertion failed: (?<condition>.*) \((?<file>[^:]+): (?<function>\w+): \d+\)$"),
        crash(&["Assertion failed"], r"^Assertion failed(?:!|: (?<condition>.+))$")
            .after(r"\A.*!\n(?:.*\n){0,3}?File: (?<file>[^,\n]+).*\n(?:.*\n){0,2}?Expression: (?<condition>.+)")
            .or("assertion failed"),
        // libc++'s hardening, DXC, and the CHECK macros of Abseil and SwiftShader.
        crash(&[": assertion "], r"(?<file>[^\s:]+):\d+: assertion (?<condition>.+ failed: .+)"),
        crash(&["Error: assert("], r"^Error: assert\((?<condition>.*)\)")
            .after(r"\A.*\nFile:\s+(?<file>.+)\(\d+\)\nFunc:\s+(?<function>[\w:]+)"),
        crash(
            &["Check failed: ", "CHECK failed: ", " ABORT: "],
            r"(?<file>[\w.-]+)[:(]\d+\)?\]? (?:Check failed|CHECK failed|ABORT): (?<message>.+)",
        ),
    ]
}

fn llvm() -> Vec<Format> {
    vec![
        crash(&["UNREACHABLE executed"], r"(?:^(?<message>.*[^ ]) +)?UNREACHABLE executed(?: at (?<file>.+):\d+)?!")
            .before(r"(?m)^(?<message>[^$+#`\n].*[^:\n])\n\z")
            .or("unreachable executed"),
        row(
            Kind::InvalidOutput,
            Rank::Cause,
            &["Broken function", "Broken module", "input module", "does not verify"],
            r#"(?:ERROR|backend): Broken \w+ found(?: after pass "?(?<pass>[^",]+))?|: input module (?:is broken|cannot be verified)|does not verify as correct"#,
        )
        .before(FIRST_VERIFIER_RULE)
        .or("broken module found")
        .by(Identity::Pass),
        row(Kind::InvalidOutput, Rank::Cause, &["Bad machine code"], r"\*\*\* (?<message>Bad machine code: .*) \*\*\*")
            .before(r"(?m)^# After (?<pass>.+)")
            .by(Identity::Pass),
        crash(&["LLVM ERROR", "error in backend"], r"(?:LLVM ERROR|error: error in backend): ?(?<message>.+)"),
    ]
}

fn checkers() -> Vec<Format> {
    vec![
        signal(
            &["Sanitizer", "deadly signal"],
            r"Sanitizer:(?: (?:SEGV|ABRT|BUS|FPE|ILL|TRAP|access-violation)\b|DEADLYSIGNAL)|libFuzzer: deadly signal",
        ),
        crash(
            &["Sanitizer: "],
            r"(?:ERROR|WARNING|SUMMARY): \w+Sanitizer: (?:attempting )?(?<message>.+?)(?: on (?:unknown )?address| on 0x| at pc| in |:| \(| [^ ]*[/.]|$)",
        )
        .by(Identity::Caller),
        crash(&["runtime error: "], r"(?<file>[^\s:]+):\d+(?::\d+)?: runtime error: (?<message>.+)")
            .by(Identity::Caller),
        hang(&["libFuzzer: timeout"], r"(?:ERROR|SUMMARY): libFuzzer: timeout"),
        crash(&["libFuzzer: "], r"ERROR: libFuzzer: (?<message>out-of-memory|fuzz target [\w ]+)").by(Identity::Caller),
        // Valgrind.
        crash(
            &["Invalid read", "Invalid write", "Invalid free", "Mismatched free", "uninitialised"],
            r"^(?<message>Invalid (?:read|write) of size \d+$|(?:Invalid|Mismatched) free\(\)|(?:Conditional jump|Use of|Syscall param) .*uninitialised.*)",
        )
        .by(Identity::Caller),
        crash(&["definitely lost in"], r"^[\d,]+ .* are definitely lost in loss record")
            .or("memory leak: definitely lost")
            .by(Identity::Caller)
            .ranked(Rank::Symptom),
        // glibc's checks of its heap and stack.
        crash(
            &["free(): ", "alloc(): ", "double free", "corrupted ", "_chunk(): ", "consolidate(): ", "detected ***"],
            r"^(?:\*\*\* )?(?<message>(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): [a-z].+|double free or corruption.*|corrupted (?:size|double-linked).*|(?:stack smashing|buffer overflow) detected)",
        )
        .by(Identity::Caller),
    ]
}

fn gpu_compilers() -> Vec<Format> {
    vec![
        crash(&["specific failure"], r"^The error message of this specific failure is as follows")
            .after(r"\A.*\s+(?<message>.+)"),
        crash(&["Critical "], r"Critical (?:Dr\.Jit compiler failure|failure in Dr\.Jit[^:]*): (?<message>.+)"),
        row(
            Kind::InvalidOutput,
            Rank::Cause,
            &["NIR validation failed"],
            r"(?<message>NIR validation failed)(?: (?:after|before) (?<pass>[^\s:]+))?",
        )
        .after(r"(?m)^\s*error: (?<detail>.+?)(?: \([^()]*:\d+\))?$")
        .by(Identity::Pass),
        row(Kind::InvalidOutput, Rank::Cause, &["ACO ERROR"], r"ACO ERROR:")
            .after(r"\A.*ACO ERROR:\s+(?:In file .*\s+)?(?<message>[^:\n]+)"),
        row(Kind::Rejected, Rank::Validation, &["SPIR-V parsing FAILED"], r"SPIR-V parsing FAILED:")
            .after(r"\A.*FAILED:\s+(?:In file .*\s+)?(?<message>.+)"),
        // DXC, which catches its own faults.
        signal(
            &["nternal compiler error", "nternal Compiler error"],
            r"[Ii]nternal [Cc]ompiler error: (?:access violation|Segmentation fault|Terminal Error)",
        ),
        crash(&["argument of incompatible type"], r"^error: (?<message>(?:llvm::)?cast<.*)"),
        crash(
            &["nternal compiler error", "nternal Compiler", "INTERNAL ERROR"],
            r"(?:^|[:\d] )(?:[Ii]nternal [Cc]ompiler [Ee]rror|INTERNAL ERROR):\s*(?<message>.+)",
        ),
        crash(
            &["Slang compilation aborted", "internal error 9"],
            r"(?:Slang compilation aborted due to (?:an exception of [^ ]*(?: [^ ]+)?: )?|internal error 9\d+: )(?<message>.+)",
        ),
        crash(
            &["ptxas"],
            r"^ptxas.*(?:fatal|error) *: (?<message>.*(?:[Ii]nternal (?:compiler )?error|Memory allocation).*)",
        ),
        row(Kind::Rejected, Rank::Summary, &["Ptx assembly aborted"], r"(?<message>Ptx assembly aborted.*)"),
        rejected(&["ptxas"], r"^ptxas.*?(?:fatal|error) *: (?<message>.+)"),
        invalid(&["validation errors"], r"error: validation errors$")
            .after(r"\A.*\n\s*(?:.*error: |at 0x\w+ inside block [^ ]+ of function [^ ]+ )?(?<message>.+)")
            .or("validation errors"),
        invalid(&["SPIR-V is invalid"], r"generated SPIR-V is invalid: (?<message>.+)"),
        invalid(&["error: line "], r"(?:^|: )error: line \d+: (?<message>.+)"),
        invalid(&["Validation Error: ["], r"Validation Error: \[ (?<message>[\w-]+) \]"),
    ]
}

fn runtimes() -> Vec<Format> {
    vec![
        crash(&["terminate called"], r"terminate called (?:after throwing an instance of '(?<message>.+)'|without an)")
            .after(r"\A.*\n\s*what\(\): +(?<detail>.+)")
            .or("terminate called"),
        crash(&["uncaught exception"], r"terminating (?:with|due to) uncaught exception of type (?<message>.+)"),
        signal(&["Fatal Python error", "Windows fatal exception"], r"^(?:Fatal Python error|Windows fatal exception): "),
        // An exception often only passes on the end of a child process, so it is no more than a symptom.
        crash(&["Traceback (most recent"], r"^Traceback \(most recent call last\):")
            .after(r"(?m)^(?<message>(?:\w+\.)*[A-Z]\w*(?:: .*)?)$")
            .superseded_by("During handling of the above exception, another exception occurred:")
            .or("Python exception")
            .ranked(Rank::Symptom),
        crash(&["Error: ", "Exception: "], r"^(?<message>(?:\w+\.)*[A-Z]\w+(?:Error|Exception): .+)")
            .ranked(Rank::Validation),
        crash(&["DEVICE_LOST", "CUDA_ERROR_"], r"(?:[Ee]rror|ERROR|failed|returned)\b.*(?<message>VK_ERROR_DEVICE_LOST|CUDA_ERROR_(?:ILLEGAL|MISALIGNED|LAUNCH_FAILED)\w*)")
            .ranked(Rank::Validation),
    ]
}

fn endings() -> Vec<Format> {
    vec![
        hang(
            &["SIGINT", "SIGALRM", "SIGXCPU", "time limit exceeded"],
            r"received signal SIG(?:INT|ALRM|XCPU)|CPU time limit exceeded",
        ),
        hang(
            &["TIMEOUT", "Timeout", "timeout: ", "timeout of", "timed out"],
            r"^(?:TIMEOUT(?:: | \[)|Timeout \(\d|timeout: sending signal)|Reached timeout of \d|\*\*\*Timeout|(?i-u:command|process|compil|test|job|action).* timed out after \d",
        ),
        signal(
            &["PLEASE submit", "Stack dump", "Program arguments:", "Running pass ", "Exception Code:"],
            r#"PLEASE submit a bug report|^Stack dump|^\d+\.\s+(?:Program arguments:|Running pass ['"])|^Exception Code: 0x"#,
        ),
        signal(
            &["signal SIG", "d with signal", "by signal", "of signal", "l signal", "to signal", "(signal: ", "stop reason"],
            r"(?:received|terminated with|[Tt]erminated by|killed by|default action of|died with|[Ff]atal|due to) signal(?: SIG(?:SEGV|ABRT|BUS|FPE|ILL|TRAP)| (?:4|5|6|7|8|11)\b| \(use)|\(signal: (?:4|5|6|7|8|11),|stop reason = (?:EXC_BAD|signal SIG(?:SEGV|ABRT|BUS|FPE|ILL))",
        ),
        // What shells and build tools print.
        signal(
            &[
                "egmentation fault",
                "Abort",
                "core dumped",
                "Bus error",
                "llegal instruction",
                "point exception",
                "breakpoint trap",
            ],
            r"(?:^|\d |\] |: )(?:[Ss]egmentation fault|Aborted|Abort trap|Bus error|[Ii]llegal instruction|Floating point exception|Trace/breakpoint trap)(?:$|: \d+|  | \(core dumped\))|\(core dumped\)",
        ),
        signal(
            &["xit code", "xit status", "xit Code", "STATUS_"],
            r"[Ee]xit (?:[Cc]ode|status):? (?:13[24569]|-11|-6|0x[cC]0000\w{3}|-10737\d{5}|32212\d{5})\b|STATUS_(?:ACCESS_VIOLATION|STACK_)",
        )
        .ranked(Rank::Summary),
        // A handler prints its trace before the shell names the signal.
        signal(&["#0 ", ")[0x"], r"^#0 +(?:0x[[:xdigit:]]+ |[\w:]+ \()|^[^ (]+\([^ )]*\)\[0x[[:xdigit:]]+\]$"),
        signal(&["stack backtrace:"], r"^stack backtrace:").ranked(Rank::Summary),
    ]
}

fn diagnostics() -> Vec<Format> {
    const ERROR: &[&str] = &["error:", "error[", "error :", ": error ", "fatal error ", "Error:", "ERROR:"];
    vec![
        rejected(
            ERROR,
            r"(?:error|ERROR): (?<message>aborting due to.*|could not compile.*|test failed.*|.*command failed with exit.*|\d+ compilation errors.*|.*compilation terminated.*|Process completed.*)",
        )
        .ranked(Rank::Summary),
        // glslang.
        rejected(&["ERROR: "], r"^ERROR: .*?:\d+:(?:\d+:)? (?<message>.+)"),
        rejected(
            ERROR,
            r"^(?:[^ ]+: |.*[:(]\d[\d,-]*\)? ?: )*(?:fatal )?(?:error|Error|ERROR)(?: #?[A-Z]*\d+(?:-D)?|\[\w+\])? ?: +(?:[^ ]+:\d+:\d+: |\d+: )?(?<message>[^\d ].*)",
        ),
        // naga's command line prints validation errors with no label.
        rejected(&[" is invalid"], r"^(?<message>(?:Entry point|Function|Global variable|Type|Constant) .+ is invalid.*)"),
    ]
}

#[cfg(test)]
mod tests {
    use super::FORMATS;

    #[test]
    fn every_pattern_compiles_and_fills_only_known_groups() {
        let known = ["message", "detail", "condition", "file", "function", "column", "pass"];
        for format in FORMATS.iter() {
            for pattern in [Some(&format.line), format.before.as_ref(), format.after.as_ref()].into_iter().flatten() {
                assert!(pattern.capture_names().flatten().all(|name| known.contains(&name)), "{}", pattern.as_str());
            }
        }
    }
}
