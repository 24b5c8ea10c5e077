//! Array programs on the engine.
#![no_main]

use diverge::harness::Harness;
use std::sync::LazyLock;

static HARNESS: LazyLock<Harness> = LazyLock::new(|| Harness::new("array", "engine").unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| HARNESS.run(data));
