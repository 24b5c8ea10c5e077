//! What an excerpt says about its failure, and the key that follows from it.

use super::excerpt::Excerpt;
use super::formats::{Identity, Rank};
use super::message::{is_generic, normalize_message, with_causes};
use super::signal::{STACK_OVERFLOW, signal_message};
use super::stack::{self, Stack};
use super::symbol::function_name;
use super::{MAX_MESSAGE_CHARACTERS, hang_key};
use crate::Kind;
use crate::pattern::Pattern;
use crate::text::{file_name, one_line, shorten};

/// The entries of LLVM's stack dump, outermost first.
static RUNNING_PASS: Pattern = Pattern::new(r#"Running pass (?:'(.+?)'|"(.+?)") on "#);
static PROGRAM: Pattern =
    Pattern::new(r"(?:Program arguments:|line \d+: +\d+ [A-Z][a-z ]+ +(?:\(core dumped\))?) +(?:\w+=[^ ]* )*([^\s]+)");
/// Where gdb stopped, which is all there is when nobody asked for a trace.
static STOPPED_IN: Pattern = Pattern::new(r"\A.*received signal.*\n(?:\[.*\n)*(?:0x\w+ in )?([\w:<(].* \(.*)");

const ASSERTION: &str = "assertion failed: ";
/// A trace this deep in the same few functions ran out of stack, whatever signal that raised.
const RUNAWAY_DEPTH: usize = 100;

pub(super) struct Failure {
    pub kind: Kind,
    pub message: String,
    pub pass: Option<String>,
    pub stack: Stack,
    identity: Identity,
    /// The compiler's source file, unless it is a library's.
    file: Option<String>,
    in_library: bool,
    /// Only a Rust panic has one.
    column: Option<String>,
    freed_in: Vec<String>,
    program: Option<String>,
}

pub(super) struct Key {
    pub text: String,
    pub weak: bool,
}

impl Failure {
    pub(super) fn read(excerpt: &Excerpt) -> Self {
        let Excerpt { format, before, text } = excerpt;
        let sources = [
            format.after.as_ref().and_then(|pattern| pattern.captures(text)),
            format.line.captures(excerpt.line()),
            format.before.as_ref().and_then(|pattern| pattern.captures(before)),
        ];
        let group = |name| sources.iter().flatten().find_map(|groups| groups.name(name)).map(|found| found.as_str());

        let parts: Vec<_> = [group("message"), group("detail")].into_iter().flatten().collect();
        let message = match group("condition") {
            Some(condition) => format!("{ASSERTION}{condition}"),
            None if format.identity == Identity::Signal => signal_message(first_dump(text)).to_owned(),
            None if parts.is_empty() && format.fallback.is_empty() => excerpt.line().to_owned(),
            None if parts.is_empty() => format.fallback.to_owned(),
            None if format.rank <= Rank::Validation => with_causes(&parts.join(": "), text.lines().skip(1)),
            None => parts.join(": "),
        };
        // Some versions of `stringify!` spell a line break in an asserted condition as an escape.
        let mut message = shorten(&one_line(&message.replace("\\n ", " ")), MAX_MESSAGE_CHARACTERS);

        let mut stacks = if format.kind == Kind::Rejected { Vec::new() } else { Stack::all(text) }.into_iter();
        let mut stack = stacks.next().unwrap_or_default();
        let freed_in = stacks.find(|stack| stack.is_of_free).map(|stack| stack.functions).unwrap_or_default();

        let stopped_in = || text.contains("received signal").then(|| last_capture(&STOPPED_IN, text)).flatten();
        let function = group("function").or_else(stopped_in).and_then(function_name);
        let in_library =
            function.as_deref().is_some_and(stack::is_helper) || group("file").is_some_and(stack::is_helper_place);
        if let Some(function) = function.filter(|_| !in_library && (stack.functions.is_empty() || stack.starts_late)) {
            stack.functions.insert(0, function);
            stack.starts_late = false;
        }

        let mut identity = format.identity;
        let is_runaway = stack.functions.len() >= RUNAWAY_DEPTH && !stack::recursion(&stack.functions).is_empty();
        if identity == Identity::Signal && (is_runaway || message == STACK_OVERFLOW) {
            if message != STACK_OVERFLOW {
                message = format!("{STACK_OVERFLOW}: {message}");
            }
            identity = Identity::Recursion;
        }
        let is_timeout = message.starts_with("subprocess.TimeoutExpired") || message == "KeyboardInterrupt";
        let running_pass = || text.contains("Running pass").then(|| last_capture(&RUNNING_PASS, first_dump(text)));
        let program = (identity == Identity::Signal).then(|| last_capture(&PROGRAM, text)).flatten();
        Self {
            kind: if is_timeout { Kind::Hang } else { format.kind },
            pass: group("pass").or_else(|| running_pass().flatten()).map(|pass| shorten(pass, MAX_MESSAGE_CHARACTERS)),
            file: group("file").filter(|_| !in_library).map(source_name),
            column: group("column").map(str::to_owned),
            program: program.map(|path| file_name(path).split(['.', '-']).next().unwrap_or_default().to_owned()),
            message,
            stack,
            identity,
            in_library,
            freed_in,
        }
    }

    pub(super) fn key(&self) -> Key {
        let functions = &self.stack.functions;
        if self.kind == Kind::Hang {
            let text = hang_key(self.pass.as_deref(), std::slice::from_ref(functions));
            return Key { weak: text.is_empty(), text };
        }
        let strong = |parts: &[&str]| Key { text: parts.join(" | "), weak: false };
        // An assertion's text comes from the compiler's source, so its numbers and names are part of it.
        let condition = self.message.strip_prefix(ASSERTION).filter(|condition| !condition.starts_with("`(left"));
        let message = condition.map_or_else(|| normalize_message(&self.message), |text| text.replace(' ', ""));
        match self.identity {
            Identity::Pass => match &self.pass {
                Some(pass) => strong(&[&message, pass]),
                None => Key { text: message, weak: true },
            },
            Identity::Recursion => match stack::recursion(functions).join(" ") {
                cycle if cycle.is_empty() => self.key_by_caller(STACK_OVERFLOW),
                cycle => strong(&[STACK_OVERFLOW, &cycle]),
            },
            // One bad pointer raises different signals on different systems and runs.
            Identity::Signal if self.pass.is_some() || !functions.is_empty() => self.key_by_caller("signal"),
            Identity::Message if self.kind != Kind::Crash => strong(&[&message]),
            Identity::Message if !self.in_library && !is_generic(&self.message) => match (condition, &self.file) {
                // A bare condition may recur in another file, where a sentence hardly will.
                (Some(condition), Some(file)) if !condition.contains('"') => strong(&[&message, file]),
                _ => strong(&[&message]),
            },
            _ => self.key_by_caller(&message),
        }
    }

    fn key_by_caller(&self, message: &str) -> Key {
        let callers = stack::culprits(&self.stack.functions);
        let is_vague = |caller: &String| self.pass.is_some() && stack::is_accessor(caller);
        let weak = callers.iter().all(is_vague) || self.stack.starts_late;
        let mut parts = vec![message];
        if let Some(column) = &self.column {
            // With line tables alone, Rust prints a function without its module, so the file stands in for that.
            parts.extend(callers.iter().filter_map(|caller| caller.rsplit("::").next()).chain(self.file.as_deref()));
            parts.extend(callers.is_empty().then_some(column.as_str()));
        } else {
            // The second frame matters because the first is usually the one function that frees everything.
            parts.extend(callers.iter().chain(self.freed_in.iter().take(2)).map(String::as_str));
            let program = self.program.as_deref().filter(|_| callers.is_empty());
            parts.extend(self.pass.as_deref().or(self.file.as_deref()).or(program).filter(|_| weak));
        }
        Key { text: parts.join(" | "), weak }
    }
}

/// What stays of a source file's path in any checkout: its name, or its folder's for Rust's `mod.rs`.
fn source_name(path: &str) -> String {
    let module = path.strip_suffix("mod.rs").and_then(|folder| folder.strip_suffix(['/', '\\']));
    file_name(module.unwrap_or(path)).to_owned()
}

/// The text up to the second of LLVM's stack dumps, which belongs to another crash.
fn first_dump(text: &str) -> &str {
    text.match_indices("Program arguments:").nth(1).map_or(text, |(second, _)| &text[..second])
}

fn last_capture<'a>(pattern: &Pattern, text: &'a str) -> Option<&'a str> {
    let groups = pattern.captures_iter(text).last()?;
    groups.iter().skip(1).flatten().next().map(|found| found.as_str())
}
