//! Random programs for diverge, and the edits that make them smaller.
//!
//! Generators read an [`arbitrary::Unstructured`] and a feature set, and nothing else. Every byte string
//! gives a valid program, so the same code serves libFuzzer, proptest and a campaign.

pub mod array;
pub mod kernel;

/// Bytes for a generator, for callers that have a seed in place of a fuzzer's input.
pub fn entropy(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 4096];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
