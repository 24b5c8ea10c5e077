//! Reduces a message to the part that is the same for every program that hits the bug.

use crate::pattern::Pattern;
use crate::text::one_line;
use regex::Captures;

/// A rewrite, tried only on messages that hold its needle.
struct Rule {
    needle: &'static str,
    pattern: Pattern,
    replacement: &'static str,
}

const fn rule(needle: &'static str, pattern: &'static str, replacement: &'static str) -> Rule {
    Rule { needle, pattern: Pattern::new(pattern), replacement }
}

/// Removes what says where in the input the failure was, or quotes the input.
static CONTEXT_RULES: [Rule; 21] = [
    // spirv-val: the position, the instruction that it quotes, and ids with their names.
    rule("line ", r"^(?:error: )?line \d+: ", ""),
    rule("Op", r"(?:\n\s*Op[A-Z]|\s%[^ ]+ = Op[A-Z]).*", ""),
    rule("[%", r"'?\d+\[%[^\]]*\]'?", "%0"),
    // spirv-val says of what kind a type is that does not fit, and how the access chain is spelled.
    rule("(OpType", r"\(OpType\w+\)(?:\. \(The types must.*)?", "(T)"),
    rule("OpInBounds", r"OpInBounds", "Op"),
    // clang spells a type twice.
    rule("(aka ", r" \(aka '[^']*'\)", ""),
    // naga names each enclosing item before the rule that was broken, in prose or as nested structs.
    rule(
        " is invalid",
        r"(?:Entry point [^ ]+ at \w+|(?:Function|Expression) \[\d+\](?: '[^']*')?) is invalid:?\s+\b",
        "",
    ),
    rule("source: ", r"(?s)^.*\bsource: (?:Function\()?", ""),
    rule("spans: ", r"(?s),\s+spans: .*", ""),
    // LLVM: of a node that it cannot select or legalize, only the operation matters.
    rule("annot select", r"(?s)(annot select): (?:0x\w+|t\d+): [^=]*= ([\w:]+).*", "$1 $2"),
    rule("annot select", r"(annot select): (?:[^=]*= )?(?:[a-z]+ )*(G_\w+).*", "$1 $2"),
    rule("intrinsic(@", r": [^:]*:[^=]*= \w+ intrinsic\(@([\w.]+)\).*", " $1"),
    // An intrinsic's name ends in the aggregates that it takes.
    rule("llvm.", r"(llvm\.[\w.]+?)(?:\.(?:a\d+|sl?_)\w+)+\b", "$1"),
    rule("debug-location", r", debug-location .*", ""),
    rule(" instruction: ", r"(unable to \w+ instruction): (?:[^=]*= )?(?:[a-z]+ )*([A-Z]\w+).*", "$1 $2"),
    rule("in function", r"in function [^ ]+ [^:]*\): |\(in function: [^)]*\)", ""),
    rule("intrinsic %", r"intrinsic %", "intrinsic "),
    rule("", r"\b(call to function|undefined (?:symbol|reference to):?|in function|Entry point) [\w.@$]+", "$1 _"),
    // Rust prints both sides of a failed comparison.
    rule(" left: ", r"(?s)\s+left: .* right: (?:`[^`]*`|.*)", ""),
    rule("`(left", r"assertion failed: `[^`]*`", "assertion `left == right` failed"),
    rule("drjit.", r"\bdrjit\.(?:llvm|cuda|scalar|auto)(?:\.ad)?\.\w+", "T"),
];

/// Masks paths, ids, types and numbers. Order matters: later rules see the masks of earlier ones.
static VALUE_RULES: [Rule; 13] = [
    rule("", r#"(?:\b[A-Za-z]:|[\w.~-]*)(?:[/\\]+[\w.+@~-]+){2,}(?::\d+)*|[\w./\\-]+\.[a-z]{1,6}(?::\d+)+"#, "PATH"),
    rule("", r"[%@][\w.$-]+", "_"),
    rule("Scalar", r"Scalar \{[^{}]*\}", "T"),
    rule("Vector", r"Vector \{[^{}]*\}", "T"),
    rule("Matrix", r"Matrix \{[^{}]*\}", "matrix"),
    rule("", r"\b(?:[a-z]?mat\d(?:x\d)?[fh]?|[a-z]+\d*_?t?\dx\d)\b", "matrix"),
    rule(
        "",
        concat!(
            r"\b(?:(?:unsigned|signed) )?(?:(?:v\d+)?(?:[iufsIUF]|bf)(?:1|8|16|32|64|128)|[a-z]?\d*vec\d[iufh]?|long long",
            r"|(?:u?int|U[Ii]nt|[SU]?int|Int|[Ff]loat|half|double|[Bb]ool|u?short|u?long|u?char)\d*(?:_t\d?)?|Abstract(?:Int|Float))\b",
        ),
        "T",
    ),
    rule("", r"\b(?:0x[[:xdigit:]]+|_?[a-z]{1,2}_?\d+)\b|-?\d+(?:\.\d+)?(?:e[+-]?\d+)?|\b(?:Bi|Tri|Quad)\b", "N"),
    rule("T", r"<N x T>|\b(?:Scalar|T)[<(]T[>)]|N-component vector of T|vector<T, ?N>", "T"),
    rule("T", r"\b(?:Value|Handle)\((?:T|\[N\])\)", "T"),
    rule("matrix<", r"matrix<[^>]*>", "matrix"),
    // A list is the same complaint whatever its length.
    rule("", r"\b([NT_])(?:, [NT_]\b| _\b)+", "$1"),
    rule("", r"[\s.!,:})]+$", ""),
];

static QUOTED: Pattern = Pattern::new(concat!(
    r"(?<introduction>\b(?:instruction|op|opcode|operation|intrinsic|builtin|operator|capability|extension|pass|attribute|decoration) )?",
    r#"(?:\B'[^']*'|`[^`']*[`']|"[^"]*"|‘[^’]*’)"#,
));

/// Masks a quoted name or type, and keeps a quoted piece of the language or of the message.
fn mask_quoted(groups: &Captures) -> String {
    let quoted = &groups[0];
    let is_operation = groups.name("introduction").is_some()
        || !quoted.contains(|character: char| character.is_alphanumeric()) && quoted.len() > 2
        || quoted.get(1..).is_some_and(|name| name.starts_with("Op") || name.starts_with("llvm."))
        || quoted.ends_with("()`");
    let is_sentence = quoted.starts_with('"') && quoted.split(' ').count() > 2;
    if is_operation || is_sentence { quoted.to_owned() } else { "_".to_owned() }
}

fn apply(rules: &[Rule], message: String) -> String {
    rules.iter().fold(message, |message, rule| match message.contains(rule.needle) {
        true => rule.pattern.replace_all(&message, rule.replacement).into_owned(),
        false => message,
    })
}

/// The message without its ids, names, addresses, paths, sizes and scalar types. Operations are kept.
pub fn normalize_message(message: &str) -> String {
    let message = one_line(&apply(&CONTEXT_RULES, message.trim().to_owned()));
    one_line(&apply(&VALUE_RULES, QUOTED.replace_all(&message, mask_quoted).into_owned()))
}

/// Complaints of containers, casts and language run times, which say nothing about who misused them.
static GENERIC: Pattern = Pattern::new(concat!(
    r"argument of incompatible type|used on a null pointer|on a non-existent value|::unwrap(?:_err)?\(\)`",
    r"|[Ii]ndex out of (?:bounds|range)|out of range for|(?:slice|byte|removal|insertion) index|^attempt to |no entry found for key",
    r"|already (?:mutably )?borrowed|capacity overflow|out of memory|^std::\w+(?:$|: (?:std|vector|basic_string|map|_Map|unordered|bad))",
    r"|^(?:Key|Index|Attribute|ZeroDivision|Recursion|Memory)Error|'NoneType'|[Ii]dx < size\(\)|: !empty\(\)$|Invalid index!|LLVM Assert$",
    r"|\(\) out of range|isKnownSentinel|[Bb]it widths must|Too many bits for|this->size\(\)",
));

/// What an assertion or a panic macro says before the author's own words.
static BOILERPLATE: Pattern = Pattern::new(concat!(
    r"^(?:assertion failed: `\(left .= right\)`|assertion `left .= right` failed|assertion failed|internal error: entered unreachable code",
    r"|not (?:yet )?implemented|explicit panic|unreachable executed|terminate called|\w+Error)|\b(?:false|true|nullptr|NULL|self)\b| left: .* right: (?:`[^`]*`|.*)",
));

/// Whether code in many places could give this message, so that only its caller identifies the bug.
pub(super) fn is_generic(message: &str) -> bool {
    let own_words = BOILERPLATE.replace_all(message, "");
    let words = own_words.split(|character: char| !character.is_alphabetic()).filter(|word| word.len() > 1);
    words.count() < 3 || GENERIC.is_match(message)
}

/// A line that goes on with an error, after its label: naga's `= `, or a number under `Caused by:`.
static CAUSE: Pattern = Pattern::new(r"^\s*(?:= |\d+: )?(?<cause>[A-Za-z`].*)");

/// Adds the causes that follow a message which only says where the trouble is.
pub(super) fn with_causes<'a>(message: &str, following: impl Iterator<Item = &'a str>) -> String {
    let mut message = message.to_owned();
    let mut in_list = false;
    for line in following.take(60) {
        if line.trim() == "Caused by:" {
            in_list = true;
        } else if let Some(groups) = CAUSE.captures(line) {
            let is_unfinished = message.ends_with(':') || message.ends_with(" is invalid");
            if !(is_unfinished || in_list && line.starts_with([' ', '\t'])) {
                break;
            }
            in_list = true;
            message = format!("{}: {}", message.trim_end_matches(':'), groups["cause"].trim_end());
        }
    }
    message
}
