//! What a nightly job or a cluster relies on: known findings, shards, merging, and going on after a kill.

mod fuzzers;
mod known;
mod machines;
mod planted;
mod scripts;
#[allow(dead_code, reason = "the tests of campaigns use the rest")]
#[path = "../campaign/support.rs"]
mod support;
