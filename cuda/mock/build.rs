fn main() {
    // Once it is loaded, it is then what a search for the driver finds. Its file has another name, since cargo puts
    // that folder on the search path of every program that it runs.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcuda.so");
}
