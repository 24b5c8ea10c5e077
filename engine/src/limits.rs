//! Limits on what the engine takes and keeps.

/// The elements of one array.
pub const WIDTH: usize = i32::MAX as usize;
/// Recorded loops, conditionals and calls inside one another. Reverse mode needs two for each loop.
pub const NESTING: usize = 32;
/// The operations of one kernel. A longer trace is cut into several.
pub const KERNEL_OPERATIONS: usize = 4096;
/// The operations of all cached kernels together.
pub const CACHED_OPERATIONS: usize = 1 << 18;
/// The scatters and reductions that wait to share a kernel.
pub const PENDING_WRITES: usize = 64;
/// The recordings of one frozen function.
pub const RECORDINGS: usize = 16;
/// The bytes of freed arrays that are kept for reuse.
pub const POOLED_BYTES: usize = 1 << 30;
