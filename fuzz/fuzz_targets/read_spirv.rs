//! Any bytes as a compiler's output, through our SPIR-V reader and interpreter.
#![no_main]

use diverge_kernel::spirv::{self, Extent};
use diverge_kernel::{Features, interp};

const FUEL: u64 = 2000;

libfuzzer_sys::fuzz_target!(|module: &[u8]| {
    _ = (spirv::disassemble(module), spirv::instruction_count(module));
    if let Ok(lifted) = spirv::read(module, &|_, _| Extent::Elements(2)) {
        _ = (Features::of_program(&lifted.program), interp::execute(&lifted.program, FUEL));
    }
});
