//! What each language refuses, and what it leaves undefined.

use crate::{generate, program, seeds};
use diverge_kernel::interp::{Permitted, judge};
use diverge_languages::Language;

#[test]
fn generated_programs_keep_the_rules_of_their_language() {
    for (language, seed) in Language::ALL.into_iter().flat_map(|language| seeds(300).map(move |seed| (language, seed)))
    {
        let program = generate(language, seed).program;
        assert_eq!(diverge_kernel::check(&program), Ok(()), "seed {seed}");
        assert_eq!(language.print(&program).err(), None, "seed {seed}");
    }
}

#[test]
fn whatever_the_reducer_proposes_is_printed_or_refused() {
    let mut printed = 0;
    for seed in seeds(400).step_by(50) {
        let mut proposals = 0;
        diverge_generators::kernel::edit::shrink(generate(Language::Hlsl, seed).program, 0, &mut |candidate| {
            printed += Language::ALL.into_iter().filter(|language| language.print(candidate).is_ok()).count();
            proposals += 1;
            (proposals < 300).then_some(proposals % 23 == 0)
        });
    }
    assert!(printed > 1000, "{printed}");
}

#[test]
fn a_component_of_a_byte_buffers_vector_is_taken_after_the_load() {
    let text = "(spelling byte-buffers short-stores) (global g0 storage u32x2 (data 1 2))
        (function f0 (tree (store g0 (swizzle (0 3) (u32x2 5 6) g0))))";
    assert!(Language::Hlsl.print(&program(text)).unwrap().text.contains("v0.y = buf0.Load2(0u).y;"));
}

#[test]
fn an_aggregate_in_a_loops_step_or_test_is_named_inside_the_loop() {
    let print = |end: &str| {
        let text = format!(
            "(global g0 storage u32 (data 1))
             (function f0 (tree (loop (body (if (eq g0 (u32 7)) (then (break)) (else))) {end})))"
        );
        let text = Language::Hlsl.print(&program(&text)).unwrap().text;
        text.split_once("break;").unwrap().1.to_owned()
    };
    let stepped = print("(continuing (store g0 (member 0 ((struct u32) 7))))");
    assert!(stepped.contains("S0 v0 = {7u};") && stepped.contains("buf0[0] = v0.m0;"), "{stepped}");
    let tested = print("(continuing) (break-if (member 0 ((struct bool) true)))");
    assert!(tested.contains("S0 v0 = {true};") && tested.contains("if (v0.m0)"), "{tested}");
}

/// The cases follow the table in WGSL's "Statement Behavior Analysis".
#[test]
fn wgsl_loops_need_an_exit_that_control_can_reach() {
    let is_valid = |body: &str| Language::Wgsl.print(&program(&format!("(function f0 (tree {body}))"))).is_ok();
    assert!(!is_valid("(loop (body) (continuing))"));
    assert!(!is_valid("(loop (body (continue) (break)) (continuing))"));
    assert!(!is_valid("(loop (body (switch (u32 0) (case (default) (break)))) (continuing))"));
    assert!(!is_valid("(loop (body (switch (u32 0) (case (default) (continue))) (break)) (continuing))"));
    assert!(!is_valid("(return) (loop (body) (continuing))"));
    assert!(is_valid("(loop (body (switch (u32 0) (case (1) (continue))) (break)) (continuing))"));
    assert!(is_valid("(loop (body (if (bool false) (then (break)) (else))) (continuing))"));
    assert!(is_valid("(loop (body (continue)) (continuing) (break-if (bool false)))"));
    assert!(is_valid("(loop (body (return)) (continuing))"));
}

/// naga takes both, so nothing after our own check would notice.
#[test]
fn aliased_pointers_and_divergent_barriers_are_refused() {
    let error = |text: &str| {
        let parsed = diverge_kernel::text::parse(&format!("diverge-program 1 (dispatch (1 1 1) (2 1 1)) {text}"));
        parsed.expect_err("it breaks a rule").to_string()
    };
    let aliased = "(function f0 (pointer v0 u32) (pointer v1 u32) (tree (store v0 v1)))
        (function f1 (variable v0 u32 (data 0)) (tree (call _ f0 v0 v0)))";
    assert!(error(aliased).contains("aliases"));
    assert!(
        error("(function f0 (tree (if (lt local-index (u32 1)) (then (barrier)) (else))))").contains("uniform flow")
    );
    assert!(
        error("(function f0 (tree (if (lt local-index (u32 1)) (then (return)) (else)) (barrier)))")
            .contains("uniform flow")
    );
}

fn stores(language: Language, ty: &str, input: &str, value: &str) -> String {
    let text = format!("(global g0 storage {ty} (data {input})) (function f0 (tree (store g0 {value})))");
    language.print(&program(&text)).unwrap().text
}

#[test]
fn wgsl_never_gets_a_constant_shift_that_loses_bits() {
    assert!(stores(Language::Wgsl, "u32", "0", "(shl (u32 1) (u32 31))").contains("buf0 = 1u << 31u;"));
    assert!(stores(Language::Wgsl, "u32", "0", "(shl (u32 2) (u32 31))").contains("let v0 = 2u;\n  buf0 = v0 << 31u;"));
    assert!(stores(Language::Wgsl, "i32", "0", "(shl (i32 1) (u32 31))").contains("let v0 = 1i;"));
    assert!(stores(Language::Wgsl, "i32", "0", "(shl (i32 -1) (u32 31))").contains("buf0 = -1i << 31u;"));
}

#[test]
fn signed_arithmetic_becomes_unsigned_only_where_it_overflows() {
    let sum = |language, input| stores(language, "i32", input, "(add g0 (i32 1))");
    assert!(sum(Language::Hlsl, "5").contains("buf0[0] = buf0[0] + 1;"));
    assert!(sum(Language::Hlsl, "2147483647").contains("buf0[0] = int(uint(buf0[0]) + 1u);"));
    assert!(sum(Language::Cuda, "2147483647").contains("buf0[0] = (int)((unsigned)buf0[0] + 1u);"));
    assert!(sum(Language::Glsl, "2147483647").contains("buf0 = buf0 + 1;"));
    assert!(stores(Language::Cuda, "i32", "-1", "(shl g0 (u32 1))").contains("(unsigned)buf0[0] << 1u"));
}

#[test]
fn a_language_with_looser_functions_permits_more() {
    let tolerance = |language: Language, function: &str| {
        let original =
            program(&format!("(global g0 storage f32 (data 0.001)) (function f0 (tree (store g0 ({function} g0))))"));
        match judge(&language.loosened(&original).unwrap_or(original), 1000).unwrap().buffers[0].1[0] {
            Permitted::Float { tolerance, .. } => tolerance,
            other => panic!("{other:?}"),
        }
    };
    assert!(tolerance(Language::Glsl, "asin") < 1e-5);
    assert!((6.81e-5..8e-5).contains(&tolerance(Language::Wgsl, "asin")));
    assert!((8e-4..1.3e-3).contains(&tolerance(Language::Hlsl, "sin")));
    assert_eq!(tolerance(Language::Wgsl, "sin"), tolerance(Language::Glsl, "sin"));
}

#[test]
fn hlsl_takes_doubles_apart_without_wide_integers() {
    let text = stores(Language::Hlsl, "f64", "1", "(bitcast f64 (swizzle (0 1) (bitcast u32x2 g0)))");
    assert!(text.contains("words_of(buf0[0])") && text.contains("asdouble(") && !text.contains("int64"), "{text}");
}

#[test]
fn hlsl_literals_have_one_type_in_every_compiler() {
    assert!(stores(Language::Hlsl, "u64", "0", "(u64 5000000000)").contains("= uint64_t(5000000000ull);"));
    assert!(stores(Language::Hlsl, "i64", "0", "(i64 -5)").contains("= int64_t(-5);"));
    assert!(stores(Language::Hlsl, "i32", "0", "(shr (sub (i32 1) (i32 9)) (u32 1))").contains("= int(1 - 9) >> 1u;"));
}
