//! Structured shaders through SPIR-T.
#![no_main]

use diverge::harness::Harness;
use std::sync::LazyLock;

static HARNESS: LazyLock<Harness> = LazyLock::new(|| Harness::new("shader", "spirt").unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| HARNESS.run(data));
