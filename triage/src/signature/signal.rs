//! Names the signal that ended a process, however the log spells it.

use crate::pattern::Pattern;

/// Each signal's message, and its spellings by shells, debuggers, sanitizers and exit statuses.
static SIGNALS: [(&str, Pattern); 8] = [
    (STACK_OVERFLOW, Pattern::new(r"0x[Cc]00000[Ff][Dd]|STATUS_STACK_OVERFLOW|-1073741571|3221225725")),
    (
        "access violation (0xC0000005)",
        Pattern::new(r"access.violation|ACCESS_VIOLATION|0x[Cc]0000005|-1073741819|3221225477"),
    ),
    (
        "segmentation fault (SIGSEGV)",
        Pattern::new(r"SEGV|[Ss]egmentation fault|EXC_BAD_ACCESS|signal:? 11\b|(?:[Cc]ode|status):? (?:139|-11)\b"),
    ),
    ("bus error (SIGBUS)", Pattern::new(r"SIGBUS|: BUS |[Bb]us error|signal:? 7\b|(?:[Cc]ode|status):? 135\b")),
    (
        "floating point exception (SIGFPE)",
        Pattern::new(
            r"SIGFPE|: FPE |[Ff]loating.point exception|0x[Cc]0000094|signal:? 8\b|(?:[Cc]ode|status):? 136\b",
        ),
    ),
    (
        "illegal instruction (SIGILL)",
        Pattern::new(r"SIGILL|: ILL |[Ii]llegal instruction|0x[Cc]000001[Dd]|signal:? 4\b|(?:[Cc]ode|status):? 132\b"),
    ),
    ("trap (SIGTRAP)", Pattern::new(r"SIGTRAP|: TRAP |breakpoint trap|0x80000003|signal:? 5\b")),
    ("aborted (SIGABRT)", Pattern::new(r"ABRT|Aborted|Abort trap|signal:? 6\b|(?:[Cc]ode|status):? (?:134|-6)\b")),
];

pub(super) const STACK_OVERFLOW: &str = "stack overflow";

/// The table's order decides between several, since a fault's handler often goes on to abort.
pub(super) fn signal_message(text: &str) -> &'static str {
    SIGNALS.iter().find(|(_, spellings)| spellings.is_match(text)).map_or("deadly signal", |(message, _)| message)
}
