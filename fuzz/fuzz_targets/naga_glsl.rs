//! Shaders through naga's GLSL writer.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("shader", "naga-glsl"));
