//! Array programs on the engine.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("array", "engine"));
