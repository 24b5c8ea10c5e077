//! Shaders through naga's HLSL writer.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("shader", "naga-hlsl"));
