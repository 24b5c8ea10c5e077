//! Limits on a program's size. Past one, it is refused.

/// The bytes of a stored program.
pub const TEXT: usize = 4 << 20;
/// The number in a variable's name.
pub const VARIABLES: u32 = 1 << 14;
/// The nesting of blocks.
pub const DEPTH: usize = 16;
/// The lanes of one array.
pub const WIDTH: usize = 1 << 16;
/// The iterations of one loop.
pub const ITERATIONS: u32 = 256;
/// The lanes and partial derivatives that the judge computes for one program.
pub const FUEL: usize = 1 << 21;
