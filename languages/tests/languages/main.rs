mod cuda;
mod rules;
mod spelling;

use diverge_generators::kernel::{Judged, shader, swarm};
use diverge_kernel::{Features, Program};
use diverge_languages::Language;

fn generate(language: Language, seed: u64) -> Judged {
    let entropy = diverge_generators::entropy(seed);
    let mut bytes = arbitrary::Unstructured::new(&entropy);
    let features = swarm(&mut bytes, Features::all() - language.lacks(), &[]);
    shader(&mut bytes, features)
}

/// The seeds that a test runs. `DIVERGE_TEST_PROGRAMS` asks for more.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("DIVERGE_TEST_PROGRAMS").map_or(usual, |count| count.parse().expect("a number of programs"))
}

/// A program of one invocation with these declarations.
fn program(text: &str) -> Program {
    diverge_kernel::text::parse(&format!("diverge-program 1 (dispatch (1 1 1) (1 1 1)) {text}")).unwrap()
}
