//! Unstructured block graphs through SPIR-T's structurizer.
#![no_main]

use diverge::harness::Harness;
use std::sync::LazyLock;

static HARNESS: LazyLock<Harness> = LazyLock::new(|| Harness::new("graph", "spirt").unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| HARNESS.run(data));
