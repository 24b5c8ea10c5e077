//! Unstructured block graphs through SPIR-T's structurizer.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("graph", "spirt"));
