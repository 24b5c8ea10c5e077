//! Tests of the public interface. They are one program, since each one more takes long to link.

mod compilers;
mod configuration;
mod drivers;
mod isolation;
mod libraries;
mod selection;
mod stages;
mod support;
