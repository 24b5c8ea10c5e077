//! Prints kernels as LLVM IR for GPU back ends.
