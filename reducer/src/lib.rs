//! The search for a smaller input that still fails.
