//! A tracing array JIT with automatic differentiation and frozen functions.
