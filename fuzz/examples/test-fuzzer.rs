//! A cargo-fuzz target for testing diverge itself. It copies modules, and `PLANTED` may name `panic` or `abort`.
#![no_main]

const SUBTRACTION: u32 = 5 << 16 | rspirv::spirv::Op::ISub as u32;
const MULTIPLICATION: u32 = 5 << 16 | rspirv::spirv::Op::IMul as u32;

fn compile(module: &[u8]) -> Result<Vec<u8>, String> {
    let planted = std::env::var("PLANTED").unwrap_or_default();
    let has = |instruction: u32| module.chunks(4).any(|word| word == instruction.to_le_bytes());
    assert!(!(planted.contains("panic") && has(SUBTRACTION)), "the planted bug of subtractions");
    if planted.contains("abort") && has(MULTIPLICATION) {
        eprintln!("LLVM ERROR: the planted bug of multiplications");
        std::process::abort();
    }
    Ok(module.to_vec())
}

diverge::fuzz_target!({
    // Making a harness can start workers, and if each of those made one too, there would be no end to it.
    assert!(std::env::args().all(|word| word != "--diverge-worker"), "a worker makes no harness");
    diverge::harness::Harness::of_function("planted", "input = 'spirv'\noutput = 'spirv'", compile)
});
