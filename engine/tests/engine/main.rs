//! The engine as a library user meets it. The array fuzzer covers combinations; these cover each promise once.

mod access;
mod arrays;
#[cfg(any(feature = "llvm", feature = "cuda"))]
mod compiled;
mod control;
#[cfg(feature = "cuda")]
mod cuda;
mod faults;
mod freezing;
mod gradients;
mod optimizations;
#[cfg(feature = "llvm")]
mod shaders;
mod support;
