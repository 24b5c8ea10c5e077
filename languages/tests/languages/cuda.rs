//! The printed CUDA, compiled for the host, has no undefined behaviour and gives the judge's results.

use crate::{generate, seeds};
use diverge_generators::kernel::Judged;
use diverge_languages::{Language, Printed};
use std::fs::{self, File};
use std::process::Command;

/// The programs that one run of the compiler gets.
const BATCH: usize = 100;

/// The buffers of every program after its run, end to end.
fn run_on_host(cases: &[(u64, Judged, Printed)]) -> Vec<u8> {
    let (mut source, mut launches, mut inputs) = (include_str!("host.hpp").to_owned(), String::new(), Vec::new());
    let braced = |numbers: &dyn std::fmt::Debug| format!("{numbers:?}").replace('[', "{").replace(']', "}");
    for (seed, Judged { program, .. }, Printed { text, buffers }) in cases {
        source += &format!("namespace program{seed} {{\n{}}}\n", text.replace("extern \"C\" ", ""));
        let pointers: Vec<String> = (0..buffers.len()).map(|index| format!("buffers[{index}]")).collect();
        let sizes: Vec<usize> = buffers.iter().map(|buffer| buffer.size).collect();
        let (grid, block, sizes) = (braced(&program.workgroup_count), braced(&program.workgroup_size), braced(&sizes));
        launches += &format!(
            "launch([] {{ program{seed}::kernel_main({}); }}, {grid}, {block}, {sizes});\n",
            pointers.join(", ")
        );
        inputs.extend(buffers.iter().flat_map(|buffer| buffer.input(program)));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("kernels.cpp"), format!("{source}int main() {{\n{launches}}}\n")).unwrap();
    fs::write(path("inputs"), inputs).unwrap();
    let checks = [
        "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,bounds,float-cast-overflow",
        "-fsanitize-undefined-trap-on-error",
    ];
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-w", "kernels.cpp", "-o", "kernels"]).args(checks).current_dir(&folder);
    let compiled = compiler.output().expect("a C++ compiler is installed");
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    let run = Command::new(path("kernels")).stdin(File::open(path("inputs")).unwrap()).output().unwrap();
    assert!(run.status.success(), "one of the seeds from {} on ends in {}", cases[0].0, run.status);
    run.stdout
}

#[test]
fn cuda_on_the_host_gives_the_judges_results() {
    let case = |seed| {
        let judged = Some(generate(Language::Cuda, seed)).filter(|judged| judged.expected.is_some())?;
        let printed = Language::Cuda.print(&judged.program).unwrap();
        Some((seed, judged, printed))
    };
    let cases: Vec<_> = seeds(BATCH as u64).filter_map(case).collect();
    assert!(cases.len() > BATCH * 9 / 10);
    for batch in cases.chunks(BATCH) {
        let output = run_on_host(batch);
        let mut rest = &output[..];
        for (seed, judged, printed) in batch {
            for layout in &printed.buffers {
                let bytes = rest.split_off(..layout.size).unwrap();
                let expected = judged.expected.iter().flat_map(|expected| &expected.buffers);
                let permitted = expected.filter(|(global, _)| *global == layout.global).flat_map(|(_, leaves)| leaves);
                for ((permitted, actual), &(offset, scalar)) in permitted.zip(layout.read(bytes)).zip(&layout.leaves) {
                    let (binding, text) = (layout.binding, &printed.text);
                    assert!(
                        permitted.admits(scalar, actual),
                        "seed {seed}, buffer {binding} at {offset}: {actual:?} for {permitted:?}\n{text}"
                    );
                }
            }
        }
    }
}
