//! Builds the library that parks a compiler.

fn main() {
    const SOURCE: &str = "src/worker/park.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    let library = std::path::Path::new(&std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("park.so");
    // It is loaded into other programs, so it takes none of the flags of this build, such as a sanitizer's.
    let mut compiler = std::process::Command::new(cc::Build::new().get_compiler().path());
    let status = compiler.args(["-O1", "-shared", "-fPIC", SOURCE, "-ldl", "-o"]).arg(library).status();
    assert!(status.is_ok_and(|status| status.success()), "{compiler:?} failed");
}
