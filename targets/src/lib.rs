//! The compilers and devices that diverge tests, and the workers that isolate them.
