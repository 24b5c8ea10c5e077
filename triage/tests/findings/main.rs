//! The findings folder and its renderings, through the crate's public interface.

mod page;
mod renderings;
mod samples;
mod store;
mod writers;
