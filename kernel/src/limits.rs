//! Limits on a program's size. Past one, a program is refused before any work in proportion to it is done.

/// The nesting of types, of expressions and of statements.
pub const DEPTH: usize = 128;
/// The types that one type is made of, counting each time that one occurs in it.
pub const TYPE_PARTS: usize = 1024;
pub const FUNCTIONS: usize = 1024;
/// The scalars of one value or variable.
pub const VALUE_LEAVES: usize = 1 << 14;
/// The scalars of all buffers and other shared memory together.
pub const SHARED_LEAVES: usize = 1 << 22;
/// The scalar operations that a program expands to, and the registers that they need.
pub const SCALAR_STEPS: usize = 1 << 18;
pub const WORKGROUP_SIZE: u64 = 1024;
pub const INVOCATIONS: u64 = 1 << 24;
/// The limit that SPIR-V puts on ids.
pub const SPIRV_IDS: u32 = 0x3f_ffff;
