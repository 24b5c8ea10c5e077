//! Any text as a stored program. What is read must be written in a form that reads back the same.
#![no_main]

use diverge_kernel::{interp, spirv, text};

const FUEL: u64 = 2000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let source = String::from_utf8_lossy(bytes);
    if let Ok(program) = text::parse(&source) {
        let written = text::write(&program);
        assert_eq!(text::write(&text::parse(&written).unwrap()), written);
        _ = (interp::judge(&program, FUEL), spirv::print(&program));
    }
    if let Ok(program) = diverge_array::text::parse(&source) {
        let written = diverge_array::text::write(&program);
        assert_eq!(diverge_array::text::write(&diverge_array::text::parse(&written).unwrap()), written);
    }
});
