//! Set-up errors. What a compiler does to a program is an [`Outcome`](crate::Outcome), never an error.

use std::path::PathBuf;

/// A mistake in a configuration file or in `--target`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The configuration file cannot be read or is wrong.
    #[error("{}: {problem}", path.display())]
    Config {
        /// The file.
        path: PathBuf,
        /// What is wrong, with the key.
        problem: String,
    },
    /// A target names nothing, or a chain whose parts do not fit.
    #[error("target `{target}`: {problem}")]
    Target {
        /// The target as it was given.
        target: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A stage or device that was asked for cannot run here.
    #[error("`{name}` is not usable: {missing}")]
    Unusable {
        /// The stage or device.
        name: String,
        /// What it needs.
        missing: Missing,
    },
}

/// Why something cannot run on this machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what}; {how_to_get}")]
pub struct Missing {
    /// The file or program that is absent or broken.
    pub what: String,
    /// What to do about it.
    pub how_to_get: String,
}
