//! Structured shaders through Mesa's SPIR-V to DXIL compiler.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("shader", "mesa-dxil"));
