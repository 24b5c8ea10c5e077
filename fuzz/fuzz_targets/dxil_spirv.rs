//! Mesa's DXIL through dxil-spirv.
#![no_main]

diverge::fuzz_target!(diverge::harness::Harness::new("shader", "mesa-dxil+dxil-spirv"));
