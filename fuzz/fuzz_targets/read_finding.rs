//! Any bytes as a stranger's `finding.json`, `mark.json` and ledger, parted by NULs, through loading and every rendering.
#![no_main]

use diverge_triage::{Scrubber, render, store};
use std::fs;
use std::sync::LazyLock;

const FILES: [&str; 3] = ["findings/one/finding.json", "findings/one/mark.json", "runs/one.json"];
static SCRUBBER: LazyLock<Scrubber> = LazyLock::new(Scrubber::from_environment);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path();
    ["findings/one", "runs"].iter().for_each(|name| fs::create_dir_all(out.join(name)).unwrap());
    fs::write(out.join("findings/one/repro"), bytes).unwrap();
    for (name, part) in FILES.iter().zip(bytes.split(|&byte| byte == 0)) {
        fs::write(out.join(name), part).unwrap();
    }
    let loaded = store::load(out).unwrap();
    let mut texts =
        vec![render::sarif(&loaded.findings, out), render::digest(&loaded), render::table(&loaded.findings, 80)];
    for stored in &loaded.findings {
        texts.extend([render::report(&stored.finding, "", "", ""), render::html(&loaded, out, &SCRUBBER)]);
        render::script(&stored.finding);
    }
    assert!(texts.iter().all(|text| !text.contains('\u{1b}')));
});
