//! Generated programs are valid LLVM IR, and give the judge's results when they are run on the host.
//! `DIVERGE_SEEDS` sets how many are tried.

use arbitrary::Unstructured;
use diverge_generators::entropy;
use diverge_generators::kernel::{self, Judged};
use diverge_kernel::{Construct, Features};
use diverge_llvm_ir::{Printed, Target, print};
use regex::Regex;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

fn has_llvm() -> bool {
    let is_installed = Command::new("opt-22").arg("--version").output().is_ok();
    assert!(is_installed || env::var_os("DIVERGE_REQUIRE_TOOLS").is_none(), "LLVM 22 is missing: run scripts/setup");
    if !is_installed {
        eprintln!("skipped: LLVM 22 is missing");
    }
    is_installed
}

fn seeds() -> std::ops::Range<u64> {
    0..env::var("DIVERGE_SEEDS").map_or(36, |count| count.parse().expect("a number of seeds"))
}

fn generate(seed: u64, target: Target) -> Judged {
    let (bytes, features) = (entropy(seed), Features::all() - target.lacks());
    let is_graph = seed.is_multiple_of(3) && features.has(Construct::Graph);
    let mut bytes = Unstructured::new(&bytes);
    let mut features = kernel::swarm(&mut bytes, features, &[]);
    features.set(Construct::Graph, is_graph);
    if is_graph { kernel::graph(&mut bytes, features) } else { kernel::shader(&mut bytes, features) }
}

fn run(folder: &Path, seed: u64, command: &mut Command) -> String {
    let output = command.current_dir(folder).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "seed {seed}: {command:?}: {}\n{log}", output.status);
    log
}

/// The same IR for the host, with functions of `host.c` and the C library in place of the GPU's intrinsics.
fn for_host(text: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let rules = [
            (r#"target triple.*|declare .*@llvm\.(nvvm|amdgcn).*|(ptx|amdgpu)_kernel |syncscope\("\w+"\)"#, ""),
            (r",? addrspace\(\d\)", ""),
            (r"@llvm\.[\w.]+\.(tid|workitem\.id)\.(\w)", "@local_$2"),
            (r"@llvm\.[\w.]+\.(ctaid|workgroup\.id)\.x", "@group_x"),
            (r"@llvm\.[\w.]+\.(ctaid|workgroup\.id)\.\w", "@zero"),
            (r"@llvm\.[\w.]+\.nctaid\.x", "@count_x"),
            (r"@llvm\.[\w.]+\.nctaid\.\w", "@one"),
            (r"@llvm\.[\w.]+\.barrier[\w.]*", "@barrier"),
            (r"@llvm\.amdgcn\.[\w.]+", "@first_argument"),
            (r"@llvm\.nvvm\.(shfl|vote)[\w.]+", "@second_argument"),
            (r"@llvm\.nvvm\.ex2[\w.]+", "@llvm.exp2.f32"),
            (r"@llvm\.nvvm\.lg2[\w.]+", "@llvm.log2.f32"),
            (r"@llvm\.nvvm\.(sin|cos)[\w.]+", "@llvm.$1.f32"),
        ];
        rules.into_iter().map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), replacement)).collect()
    });
    let text = RULES
        .iter()
        .fold(text.to_owned(), |text, (pattern, replacement)| pattern.replace_all(&text, *replacement).into());
    let supplied = "local_x local_y local_z group_x count_x zero one barrier first_argument second_argument".split(' ');
    supplied.fold(text, |text, name| text + &format!("declare void @{name}()\n"))
}

#[test]
fn generated_programs_are_valid() {
    if !has_llvm() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for seed in seeds() {
        let target = Target::ALL[(seed / 3 % 3) as usize];
        fs::write(folder.path().join("a.ll"), print(&generate(seed, target).program, target).unwrap().text).unwrap();
        // The verifier passes a call whose arguments have the wrong types.
        let lints = run(folder.path(), seed, Command::new("opt-22").args(["-passes=lint", "-disable-output", "a.ll"]));
        assert!(!lints.contains("mismatch"), "seed {seed}: {lints}");
    }
}

#[test]
fn generated_programs_give_permitted_results_on_the_host() {
    if !has_llvm() {
        return;
    }
    let (folder, mut compared) = (tempfile::tempdir().unwrap(), 0);
    let folder = folder.path();
    fs::write(folder.join("host.c"), include_str!("host.c")).unwrap();
    run(folder, 0, Command::new("cc").args(["-c", "host.c"]));
    for seed in seeds() {
        let target = if seed % 2 == 0 { Target::Amdgpu } else { Target::Nvptx };
        let Judged { program, expected: Some(expected) } = generate(seed, target) else { continue };
        let Printed { text, buffers } = print(&program, target).unwrap();
        fs::write(folder.join("a.ll"), for_host(&text)).unwrap();
        // The optimizer is what would take advantage of poison.
        let passes = if seed % 4 < 2 { "-passes=default<O1>" } else { "-passes=verify" };
        run(
            folder,
            seed,
            Command::new("opt-22").args([
                &format!("-mtriple={}-linux-gnu", env::consts::ARCH),
                passes,
                "a.ll",
                "-o",
                "a.bc",
            ]),
        );
        run(folder, seed, Command::new("llc-22").args(["-O0", "-relocation-model=pic", "-filetype=obj", "a.bc"]));
        run(folder, seed, Command::new("cc").args(["host.o", "a.o", "-lm", "-pthread", "-o", "host"]));

        let file = |binding: u32| folder.join(binding.to_string());
        buffers.iter().for_each(|buffer| fs::write(file(buffer.binding), buffer.input(&program)).unwrap());
        let sizes = program.workgroup_size.iter().chain(&program.workgroup_count[..1]).map(u32::to_string);
        run(
            folder,
            seed,
            Command::new(folder.join("host")).args(sizes).args(buffers.iter().map(|buffer| file(buffer.binding))),
        );
        for (global, permitted) in &expected.buffers {
            let buffer = buffers.iter().find(|buffer| buffer.global == *global).unwrap();
            let bytes = fs::read(file(buffer.binding)).unwrap();
            for ((found, permitted), (offset, scalar)) in buffer.read(&bytes).zip(permitted).zip(&buffer.leaves) {
                assert!(
                    permitted.admits(*scalar, found),
                    "seed {seed}, {global:?} + {offset}: {found:x?} for {permitted:?}\n{text}"
                );
            }
        }
        compared += 1;
    }
    assert!(compared > seeds().end / 2, "{compared}");
}

#[test]
fn what_a_target_cannot_say_is_refused() {
    let graph = generate(0, Target::Nvptx).program;
    assert_eq!(print(&graph, Target::Spirv).err().unwrap().to_string(), "LLVM IR for SPIR-V cannot express graph");
}

#[test]
fn a_private_variable_is_passed_through_a_local_copy_in_spirv() {
    let source = "diverge-program 1 (dispatch (1 1 1) (1 1 1)) (global g0 private u32 (data 1))
        (function f0 (pointer v0 u32) (tree (store v0 (u32 2))))
        (function f1 (tree (call _ f0 g0)))";
    let text = print(&diverge_kernel::text::parse(source).unwrap(), Target::Spirv).unwrap().text;
    assert!(text.contains("call spir_func void @f0(ptr %t0)") && text.contains("%t0 = alloca i32"), "{text}");
}
