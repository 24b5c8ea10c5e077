//! The kernel IR of diverge, with its interpreter, printers and SPIR-V reader.
//!
//! A [`Program`] is a compute shader with its inputs. [`interp::judge`] gives the results that it may have,
//! [`spirv::print`] spells it for a compiler, and [`spirv::read`] lifts the compiler's output back into a
//! program that [`interp::execute`] can run with no driver.

#[macro_use]
mod named;

mod check;
pub mod dominance;
mod features;
pub mod flow;
pub mod interp;
mod ir;
pub mod layout;
pub mod limits;
mod ops;
pub mod promotion;
pub mod scalar;
pub mod spirv;
pub mod text;

pub use check::{Invalid, check, check_shape, undefined_constants};
pub use features::{Construct, Feature, Features};
pub use ir::*;
pub use layout::BufferLayout;
pub use ops::{Op, Shape};

/// The positions of the set bits of `word`, lowest first.
fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = word.trailing_zeros() as usize;
        word &= word.wrapping_sub(1);
        (bit < 64).then_some(bit)
    })
}
