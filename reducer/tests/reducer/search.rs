use crate::ssa_passes::{CALL, DIAMOND};
use diverge_reducer::{Error, Reducer};
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::{fs, io};

const SHADER: &str = "#define N 4
// Sums a table.
struct Pair { float a; float b[2]; };
cbuffer C : register(b0) { float scale; };
static const float table[N] = { 1.0, 2.0, 3.0, 4.0 };
float pick(Pair p, int i) { return i > 1 ? p.a : p.b[i] / table[i]; }
[numthreads(N, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
    Pair p = { 1.0, { 2.0, 3.0 } };
    for (int i = 0; i < N; i++) {
        if (i == id.x) continue;
        p.a += sqrt(pick(p, i) * scale);
    }
}
";

const SAMPLES: [(&str, &str); 8] = [
    ("a.hlsl", SHADER),
    ("a.txt", SHADER),
    ("a.ll", DIAMOND),
    ("a.spvasm", CALL),
    (
        "a.cu",
        "namespace n { template <class T> struct S { S(T a) : x(a) {} T x; T g() { return x; } }; }
#if A
int z, *y;
#endif
__global__ void k(int *p) { n::S<int> s(1); do { p[0] = s.g(); } while (z--); }
",
    ),
    (
        "a.wgsl",
        "alias T = array<f32, 2>;
struct S { a: T, b: u32 }
fn g(p: ptr<function, S>) -> u32 { return (*p).b; }
@compute @workgroup_size(1) fn main() { var s = S(T(), 1u); loop { if g(&s) > 0 { break; } } }
",
    ),
    (
        "a.py",
        "import m as k
class C:
    def __init__(self, a=1):
        self.a, b = a, f\"{a}\"
    def g(self):
        yield self.a
for x, y in C(a=2).g():
    k.h([z for z in x], y)
",
    ),
    (
        "a.rs",
        "use a::b;
struct S { a: u8 }
impl S { fn m(&self, x: u8) -> u8 { let (y, z) = (x, 1); if y > z { return 2; } self.a } }
fn main() { for i in [1, 2] { b(S { a: i }.m(3)); } }
",
    ),
];

fn contains(bytes: &[u8], needle: &str) -> bool {
    bytes.windows(needle.len()).any(|window| window == needle.as_bytes())
}

fn has_sqrt_of_quotient(candidate: &[u8]) -> bool {
    ["void main(", "sqrt(", " / "].iter().all(|needle| contains(candidate, needle))
}

/// Accepts the original and a fixed but arbitrary share of everything else.
fn arbitrary_test(original: &[u8], one_in: u64) -> impl Fn(&[u8]) -> bool + Sync {
    move |candidate| {
        let mut hasher = DefaultHasher::new();
        candidate.hash(&mut hasher);
        candidate == original || (candidate.len() * 3 > original.len() && hasher.finish().is_multiple_of(one_in))
    }
}

#[test]
fn any_number_of_jobs_gives_the_same_steps() {
    for (name, text) in SAMPLES {
        let steps = |jobs| {
            let mut steps = Vec::new();
            let record = |bytes: &[u8]| {
                steps.push(bytes.to_vec());
                Ok(())
            };
            Reducer::new(name)
                .jobs(jobs)
                .on_improvement(record)
                .run(text.as_bytes(), arbitrary_test(text.as_bytes(), 5))
                .unwrap();
            steps
        };
        let expected = steps(1);
        assert!(!expected.is_empty(), "{name}");
        assert_eq!(steps(3), expected, "{name}");
    }
}

#[test]
fn the_same_bytes_are_never_tested_twice() {
    let seen = Mutex::new(HashSet::new());
    let test = |candidate: &[u8]| {
        assert!(seen.lock().unwrap().insert(candidate.to_vec()));
        has_sqrt_of_quotient(candidate)
    };
    let reduction = Reducer::new("a.hlsl").jobs(2).run(SHADER.as_bytes(), test).unwrap();
    assert_eq!(reduction.calls, seen.lock().unwrap().len());
}

#[test]
fn damaged_input_reduces_to_something_interesting() {
    let rounds = std::env::var("DIVERGE_FUZZ_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for (name, text) in SAMPLES.iter().cycle().take(rounds * SAMPLES.len()) {
        let mut input = text.as_bytes().to_vec();
        for _ in 0..random.usize(..5) {
            let (at, from) = (random.usize(..input.len() - 20), random.usize(..input.len() - 20));
            let inserted =
                if random.bool() { input[from..from + random.usize(..20)].to_vec() } else { vec![random.u8(..)] };
            input.splice(at..at + random.usize(..12), inserted);
        }
        let test = arbitrary_test(&input, random.u64(4..40));
        assert!(test(&Reducer::new(name).run(&input, &test).unwrap().bytes));
    }
}

#[test]
fn crlf_a_bom_and_stray_bytes_change_nothing() {
    let reduce = |name: &str, input: &[u8]| Reducer::new(name).run(input, has_sqrt_of_quotient).unwrap().bytes;
    let expected = reduce("a.hlsl", SHADER.as_bytes());
    assert!(expected.len() < 50);
    assert_eq!(reduce("A.HLSL", format!("\u{feff}{}", SHADER.replace('\n', "\r\n")).as_bytes()), expected);
    assert_eq!(reduce("a.hlsl", SHADER.replace('\n', "\r").as_bytes()), expected);
    assert_eq!(reduce("a.hlsl", &[b"// caf\xe9 \xff\n", SHADER.as_bytes()].concat()), expected);
}

#[test]
fn bytes_that_the_failure_needs_are_kept() {
    let input = b"int a;\r\nchar *s = \"x\xff\";\r\nint b;\r\n";
    let test = |candidate: &[u8]| candidate.contains(&0xff) && contains(candidate, "\r\n");
    let result = Reducer::new("a.c").run(input, test).unwrap().bytes;
    assert!(test(&result) && !contains(&result, "int"));
}

#[test]
fn the_result_has_short_names_and_a_tidy_layout() {
    let input = "void   main( ){float\n\nlongName=1.5;   use( longName ,longName );}";
    let words = |text: &str| text.split_whitespace().collect::<String>().replace("longName", "a");
    let test = |candidate: &[u8]| words(&String::from_utf8_lossy(candidate)) == words(input);
    let result = Reducer::new("a.glsl").run(input.as_bytes(), test).unwrap().bytes;
    assert_eq!(String::from_utf8(result).unwrap(), "void main() {\n  float a = 1.5;\n  use(a, a);\n}\n");
}

#[test]
fn includes_are_inlined_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    fs::write(folder.path().join("sub/a.h"), "#pragma once\n#include \"../b.h\"\nint unrelated;").unwrap();
    fs::write(folder.path().join("b.h"), "#include \"sub/a.h\"\nint needle;\n").unwrap();
    let input = b"#include \"sub/a.h\"\n#include \"b.h\"\n#include <absent.h>\n";
    assert_eq!(diverge_reducer::included_files(input, folder.path()), ["sub/a.h", "b.h"].map(std::path::PathBuf::from));
    let test = |candidate: &[u8]| candidate == input || contains(candidate, "int needle;");
    assert_eq!(Reducer::new("m.c").includes_from(folder.path()).run(input, test).unwrap().bytes, b"int needle;\n");
}

#[test]
fn a_large_file_takes_few_calls() {
    let function = |index| {
        format!("int f{index}(int x) {{ return x * {index} + {}; }}\n", if index == 1234 { "needle" } else { "1" })
    };
    let input: String = (0..3000).map(function).collect();
    let reduction = Reducer::new("a.c").run(input.as_bytes(), |candidate| contains(candidate, "needle")).unwrap();
    assert!(reduction.bytes.len() < 30 && reduction.calls < 100, "{} calls", reduction.calls);
}

#[test]
fn deep_nesting_is_no_trouble() {
    let input = format!("int x = {}needle{};", "(".repeat(20_000), ")".repeat(20_000));
    for name in ["a.c", "a.txt"] {
        let reduction = Reducer::new(name).run(input.as_bytes(), |candidate| contains(candidate, "needle")).unwrap();
        assert!(reduction.bytes.len() < 30);
    }
}

#[test]
fn stopping_gives_the_best_so_far() {
    let saved = Mutex::new(Vec::new());
    let save = |bytes: &[u8]| {
        saved.lock().unwrap().push(bytes.to_vec());
        Ok(())
    };
    let reducer = Reducer::new("a.hlsl").on_improvement(save).stop_when(|| saved.lock().unwrap().len() == 3);
    let reduction = reducer.run(SHADER.as_bytes(), has_sqrt_of_quotient).unwrap();
    assert!(!reduction.finished);
    assert_eq!(reduction.bytes, saved.lock().unwrap()[2]);
}

#[test]
fn errors_name_their_cause() {
    let full = || io::Error::from(io::ErrorKind::StorageFull);
    assert!(matches!(Reducer::new("a.c").run(b"x", |_| false), Err(Error::NotInteresting)));
    assert!(matches!(Reducer::new("a.c").try_run(b"x", |_| Err(full())), Err(Error::Test(_))));
    assert!(matches!(Reducer::new("a.c").on_improvement(|_| Err(full())).run(b"x y", |_| true), Err(Error::Save(_))));
    assert!(matches!(Reducer::new("a.c").run(&vec![0; (64 << 20) + 1], |_| true), Err(Error::TooLarge(_))));
}
