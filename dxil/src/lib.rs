//! Runs the DXIL that LLVM writes, on LLVM's JIT.
