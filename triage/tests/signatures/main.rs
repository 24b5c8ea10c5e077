//! Signatures of the logs in `logs.txt`, and keys of refusals and hangs.

mod keys;
mod logs;
