use std::process::ExitCode;

/// Generating, printing and the linked-in compilers all make many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    diverge::commands::main()
}
