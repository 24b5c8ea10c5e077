//! A cargo-fuzz target for a Rust compiler crate. This one's "compiler" is rspirv, which reads a module and writes it.
#![no_main]

use diverge::harness::Harness;
use rspirv::binary::Assemble;

diverge::fuzz_target!(Harness::of_function("my-compiler", "input = 'spirv'\noutput = 'spirv'", |input| {
    let module = rspirv::dr::load_bytes(input).map_err(|error| error.to_string())?;
    Ok(module.assemble().into_iter().flat_map(u32::to_le_bytes).collect())
}));
