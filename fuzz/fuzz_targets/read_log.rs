//! Any bytes as a compiler's log.
#![no_main]

use diverge_triage::signature::stack_functions;
use diverge_triage::{Diagnostic, Scrubber, Signature, render};
use std::sync::LazyLock;

static SCRUBBER: LazyLock<Scrubber> = LazyLock::new(Scrubber::from_environment);

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let (signature, text) = (Signature::of(log), String::from_utf8_lossy(log));
    assert_eq!(signature.kind.is_some(), signature.bucket.is_some());
    assert!(!render::signature("log", &signature).contains('\u{1b}'));
    _ = (Diagnostic::of(&text), stack_functions(&text), SCRUBBER.text(&text));
});
