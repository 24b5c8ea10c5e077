use crate::assert_step;

#[test]
fn a_declaration_goes_with_its_uses() {
    assert_step("a.glsl", "void main() { int a = 1; f(); int b = a; g(); h(b); }", "void main() { f(); g(); }");
    assert_step("a.c", "int g;\nint f() { h(); return g + 1; }", "int f() { h(); return (int){}; }");
}

#[test]
fn what_an_edit_leaves_unused_goes_too() {
    assert_step("a.wgsl", "const k = 1;\nfn f() { g(k); }\nfn main() { f(); h(); }", "fn main() { h(); }");
}

#[test]
fn an_emptied_python_block_stays_a_block() {
    assert_step("a.py", "if a:\n    b()\nelse:\n    c()\n", "if a:\n    pass\nelse:\n    c()\n");
}

#[test]
fn control_flow_is_unwrapped_without_its_jumps() {
    assert_step(
        "a.hlsl",
        "void main() { for (int i = 0; i < 4; i++) { f(i); break; } }",
        "void main() { int i = 0; f(i); }",
    );
    assert_step("a.cu", "void f() { switch (x) { case 1: a(); break; default: b(); } }", "void f() { a(); }");
    assert_step(
        "a.py",
        "for x in [1, 2]:\n    if x:\n        f(x)\n",
        "x = 1\nif x:\n    f(x)\nx = 2\nif x:\n    f(x)\n",
    );
}

#[test]
fn expressions_become_operands_and_typed_zeros() {
    assert_step("a.rs", "fn f() { g(a * (b + c)); }", "fn f() { g(b + c); }");
    assert_step("a.glsl", "void main() { mat2 m = a * b + c; }", "void main() { mat2 m = mat2(0); }");
    assert_step("a.wgsl", "fn f() { x[1] = max(a, b); }", "fn f() { _ = max(a, b); }");
}

#[test]
fn a_parameter_goes_with_its_arguments() {
    assert_step(
        "a.cpp",
        "void f(int a, int b);\nvoid g() { f(1, 2); f(3, 4); }\nvoid f(int a, int b) { h(a); }",
        "void f(int a);\nvoid g() { f(1); f(3); }\nvoid f(int a) { h(a); }",
    );
    assert_step(
        "a.py",
        "class C:\n    def __init__(self, a, b):\n        g(b)\nC(b=1, a=2)\n",
        "class C:\n    def __init__(self, b):\n        g(b)\nC(b=1)\n",
    );
}

#[test]
fn a_field_goes_with_its_initializers() {
    assert_step(
        "a.wgsl",
        "struct S { a: f32, b: u32 }\nfn f() { g(S(1.0, 2u).b); }",
        "struct S { b: u32 }\nfn f() { g(S(2u).b); }",
    );
    assert_step(
        "a.rs",
        "struct S { a: u8, b: u8 }\nfn f() { g(S { a: 1, b: 2 }.b); }",
        "struct S { b: u8 }\nfn f() { g(S { b: 2 }.b); }",
    );
    assert_step("a.hlsl", "struct S { float2 v; };\nvoid main() { S s; f(s.v); }", "void main() { float2 s; f(s); }");
}

#[test]
fn a_result_goes_with_its_uses() {
    assert_step(
        "a.wgsl",
        "fn f() -> u32 { g(); return 1u; }\nfn main() { x = f(); }",
        "fn f() { g(); }\nfn main() { f(); }",
    );
}

#[test]
fn constants_macros_and_aliases_are_inlined() {
    assert_step("a.glsl", "const int N = 1 + 2;\nvoid main() { f(N * 3); }", "void main() { f((1 + 2) * 3); }");
    assert_step("a.hlsl", "#define SQ(x) x * x\nvoid main() { f(SQ(y)); }", "void main() { f(y * y); }");
    assert_step(
        "a.hlsl",
        "typedef float2x2 T;\nvoid main() { T a = T(b); }",
        "void main() { float2x2 a = float2x2(b); }",
    );
}

#[test]
fn functions_are_inlined_without_capturing_names() {
    assert_step(
        "a.c",
        "int f(int x) { int t = g(x); return h(t, t); }\nvoid m(int t) { k(f(t)); }",
        "void m(int t) { int a = g(t); k(h(a, a)); }",
    );
    assert_step(
        "a.py",
        "def f(x):\n    if x:\n        g(x)\n    return x + 1\nh(f(2))\n",
        "if 2:\n    g(2)\nh(2 + 1)\n",
    );
}

#[test]
fn a_callee_becomes_the_entry_point() {
    assert_step(
        "a.glsl",
        "float c(vec2 v) { return g(v); }\nvoid b() { x = c(y); }\nvoid main() { b(); }",
        "void main() { vec2 v; g(v); }",
    );
}

#[test]
fn classes_and_namespaces_come_apart() {
    assert_step(
        "a.py",
        "class C:\n    def __init__(self, n):\n        self.x = g(n)\no = C(3)\nh(o.x)\n",
        "x = g(3)\no = 0\nh(x)\n",
    );
    assert_step(
        "a.cpp",
        "struct S { int v; int m() { return v; } };\nvoid f(){ S s; g(s.m()); }",
        "int v; int m() { return v; };\nvoid f(){ g(m()); }",
    );
    assert_step("a.cpp", "namespace n { int v; }\nvoid f() { g(n::v); }", "int v;\nvoid f() { g(v); }");
}

#[test]
fn an_array_shrinks_with_its_initializer() {
    assert_step(
        "a.hlsl",
        "int t[3] = {4, 5, 6};\nvoid main() { f(t[i]); }",
        "int t[1] = {4};\nvoid main() { f(t[i]); }",
    );
    assert_step("a.wgsl", "fn f() { var t: array<f32, 4>; g(t[i]); }", "fn f() { var t: f32; g(t); }");
}

#[test]
fn syntax_that_the_grammar_lacks_does_not_hide_its_neighbours() {
    let layout = "layout(local_size_x = 8) in;\n";
    assert_step(
        "a.comp",
        &format!("{layout}const int N = 2;\nvoid main() {{ f(N); }}"),
        &format!("{layout}void main() {{ f(2); }}"),
    );
    assert_step(
        "a.hlsl",
        "cbuffer C : register(b0) { int a; int b; };\nvoid main() { f(a); g(b); }",
        "cbuffer C : register(b0) { int b; };\nvoid main() { g(b); }",
    );
}

#[test]
fn other_languages_shrink_by_brackets() {
    assert_step("a.json", r#"{"a": [1, 2, 3], "b": {"c": 4}}"#, r#"{"a": [1, 2, 3]}"#);
    assert_step("a.zig", "if (a) { b(); }\nc();\n", "b();\nc();\n");
}
