//! Findings as people and other tools read them. Everything a compiler or a stranger wrote stays text.

mod terminal;

pub use terminal::signature;
