//! The kernel IR of diverge, with its interpreter, printers and SPIR-V reader.
