//! Structured shaders through SPIR-T.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("shader", "spirt"));
