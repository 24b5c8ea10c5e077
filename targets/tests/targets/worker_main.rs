//! The worker of this crate's tests.
//!
//! Given `CONFIG TARGET`, it is instead a small campaign for tests to kill: it runs one stage once.

use diverge_targets::{Catalog, Runner, worker};

fn main() {
    worker::serve_if_asked();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [config, target] = &arguments[..] else { panic!("usage: diverge-test-worker CONFIG TARGET") };
    let catalog = Catalog::load(Some(config.as_ref())).expect("the configuration loads");
    let stage = catalog.stage(target).expect("the stage exists");
    println!("{:?}", Runner::default().compile(stage, &[], b"input"));
}
