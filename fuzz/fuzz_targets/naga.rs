//! Structured shaders through naga, from SPIR-V to SPIR-V.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("shader", "naga"));
