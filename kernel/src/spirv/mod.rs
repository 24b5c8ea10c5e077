//! SPIR-V: printing programs, lifting modules back into programs, and showing them as assembly.

mod assembly;
mod print;
mod read;
mod reductions;
mod words;

pub use assembly::disassemble;
pub use print::{Printed, print};
pub use read::{Extent, Lifted, ReadError, has_texel_buffers, read};
pub use words::instruction_count;
