//! The output is what a person would write.

use crate::{generate, program, seeds};
use diverge_languages::Language;

const SUM: &str = "(spelling for-loops short-stores hints)
    (global g0 storage (array f32x2 1) runtime (data 1 2))
    (global g1 constant (array f32x2 2) (data 1 2 3 4))
    (global g2 private u32 (data 0))
    (function f0 (pointer v0 f32x2) (parameter v1 u32) (tree (store v0 (add v0 (mul (index g1 v1) (f32x2 2 2))))))
    (function f1 (variable v0 u32) (variable v1 f32x2)
      (tree (store v1 (index g0 local-index)) (store v0 (u32 0))
        (loop (body (if (ge v0 (u32 2)) (then (break)) (else)) (call _ f0 v1 v0)) (continuing (store v0 (add v0 (u32 1)))))
        (store (index g0 local-index) v1)))";

#[test]
fn hlsl_has_its_own_forms_and_nothing_unused() {
    let expected = "\
RWStructuredBuffer<float2> buf0 : register(u0);
static const float2 table0[2] = {float2(1.0f, 2.0f), float2(3.0f, 4.0f)};
void f0(inout float2 p0, uint p1) {
  p0 += table0[p1] * float2(2.0f, 2.0f);
}
[numthreads(1, 1, 1)]
void main(uint index : SV_GroupIndex) {
  float2 v0 = buf0[index];
  [unroll] for (uint v1 = 0u; v1 < 2u; v1++) {
    f0(v0, v1);
  }
  buf0[index] = v0;
}
";
    assert_eq!(Language::Hlsl.print(&program(SUM)).unwrap().text, expected);
}

#[test]
fn wgsl_has_its_own_forms_and_nothing_unused() {
    let expected = "\
@group(0) @binding(0) var<storage, read_write> buf0: array<vec2<f32>>;
const table0 = array<vec2<f32>, 2>(vec2<f32>(1.0f, 2.0f), vec2<f32>(3.0f, 4.0f));
fn f0(p0: ptr<function, vec2<f32>>, p1: u32) {
  *p0 += table0[p1] * vec2<f32>(2.0f);
}
@compute @workgroup_size(1)
fn main(@builtin(local_invocation_index) index: u32) {
  var v0 = buf0[index];
  for (var v1 = 0u; v1 < 2u; v1++) {
    f0(&v0, v1);
  }
  buf0[index] = v0;
}
";
    assert_eq!(Language::Wgsl.print(&program(SUM)).unwrap().text, expected);
}

#[test]
fn generated_programs_use_every_form() {
    let forms: [(Language, &[&str]); 3] = [
        (
            Language::Hlsl,
            &[
                "inout ",
                " out ",
                "static const",
                "cbuffer",
                "RWBuffer<",
                "ByteAddressBuffer",
                "[unroll]",
                "[branch]",
                "select(",
            ],
        ),
        (Language::Glsl, &["inout ", "row_major", "constant_id", "[[unroll]]", "do {", "subgroup"]),
        (Language::Wgsl, &["continuing {", "break if", "ptr<function", "override", "atomic<", "var<uniform>"]),
    ];
    for (language, forms) in forms {
        let all: String =
            seeds(1000).map(|seed| language.print(&generate(language, seed).program).unwrap().text).collect();
        forms.iter().for_each(|form| assert!(all.contains(form), "no {language} program has `{form}`"));
        let stores_swizzle = |line: &str| {
            let target =
                line.split(" = ").next().and_then(|target| target.rsplit_once('.')).filter(|_| line.contains(" = "));
            target
                .is_some_and(|(_, letters)| letters.len() > 1 && letters.chars().all(|letter| "xyzw".contains(letter)))
        };
        assert_eq!(all.lines().any(stores_swizzle), language != Language::Wgsl, "{language}");
    }
}

#[test]
fn taking_vectors_apart_makes_no_wgsl_constant_without_a_result() {
    let in_dead_code = |ty: &str, value: &str| {
        let function = format!("(function f0 (value v0 {ty}) (tree (if (bool false) (then (let v0 {value})) (else))))");
        let text = format!("(global g0 storage f32 (data 1.0)) (global g1 storage u32x2 (data 1 1)) {function}");
        Language::Wgsl.print(&program(&text)).unwrap().text
    };
    let formula = in_dead_code("f32x2", "(mod (f32x2 2.0 3.0) (construct f32x2 g0 (f32 0.0)))");
    assert!(formula.contains("2.0f / buf0") && !formula.contains("/ 0.0f"), "{formula}");
    let swizzle = in_dead_code("u32x2", "(div g1 (swizzle (0 1) (u32x2 0 5) g1))");
    assert!(swizzle.contains("/ v") && !swizzle.contains("/ vec2"), "{swizzle}");
}

#[test]
fn no_wgsl_argument_opens_a_template() {
    let call = "(global g0 storage u32 (data 0))
        (function f0 (parameter v0 bool) (parameter v1 bool) (parameter v2 bool) (tree))
        (function f1 (tree (call _ f0 (lt g0 (u32 1)) (and (bool true) (lt g0 (u32 2))) (ge g0 (u32 3)))))";
    let text = Language::Wgsl.print(&program(call)).unwrap().text;
    assert!(text.contains("f0((buf0 < 1u), (true && buf0 < 2u), buf0 >= 3u);"), "{text}");
}
