//! Keys of refusals, invalid output and hangs.

use diverge_triage::signature::stack_functions;
use diverge_triage::{Diagnostic, Kind, bucket_id, hang_key, normalize_message};

/// The outputs in one group show one bug.
const BUGS: &[&[&str]] = &[
    &[
        "error: line 9: OpStore Pointer <id> '7[%total]'s type does not match Object <id> '9[%uint_1]'s type.\n  OpStore %total %uint_1\n",
        "OpStore Pointer <id> '70[%70]'s type does not match Object <id> '91[%_ptr_Function_v3float]'s type.\n  OpStore %70 %91",
    ],
    &[
        "error: line 4: Expected float scalar or vector type as Result Type: FAdd\n  %4 = OpFAdd %v2int %1 %2",
        "error: line 90: Expected float scalar or vector type as Result Type: FAdd\n  %sum = OpFAdd %bool %a %b",
    ],
    &[
        "error: line 3: OpAccessChain result type <id> '3[%float]' (OpTypeFloat) does not match the base (OpTypeVector).",
        "error: line 5: OpInBoundsAccessChain result type <id> '9[%9]' (OpTypeArray) does not match the base (OpTypeArray). (The types must be the same)",
    ],
    &[
        "error: cannot select: %26:iid(s64) = G_USUBSAT %22:iid, %25:iid (in function: main)",
        "error: cannot select: %3:vid(<2 x s64>) = nuw G_USUBSAT %1:vid, %2:vid, debug-location !4; in.hlsl:8:47 (in function: f)",
    ],
    &["error: cannot select: %30:fid(s64) = nnan ninf G_FPOWI %28:fid, %29:iid(s64) (in function: main)"],
    &[
        "error: not selected: %25:id(s64) = G_INTRINSIC intrinsic(@llvm.spv.resource.size), %23:pid(s64), debug-location !154",
        "error: not selected: %2:iid(s32) = G_INTRINSIC intrinsic(@llvm.spv.resource.size), %1:iid(s32)",
    ],
    &["error: not selected: %2:iid(s32) = G_INTRINSIC intrinsic(@llvm.spv.wave.sum), %1:iid(s32)"],
    &[
        "in.hlsl:3:9: error: too few initializers for type 'uint[5]' (aka 'unsigned int[5]') (expected 5 but found 0)",
        "in.hlsl:4:1: error: too few initializers for type 'S0' (expected 2 but found 1)",
    ],
    &["error: line 4: Expected float scalar or vector type as Result Type: FMul\n  %4 = OpFMul %v2int %1 %2"],
    &[
        "error: line 2: Structure id 8 decorated as Block must be explicitly laid out: member 1 at offset 4 is not aligned to 16",
        "error: line 7: Structure id 31 decorated as Block must be explicitly laid out: member 0 at offset 12 is not aligned to 8",
    ],
    &[
        "Function [1] 'helper' is invalid: Expression [12] is invalid: Operation Add can't work with [3] (of type Scalar(Scalar { kind: Uint, width: 4 })) and [4] (of type Scalar(Scalar { kind: Sint, width: 4 }))",
        "Entry point main at Compute is invalid\nExpression [2] is invalid\nOperation Add can't work with [0] (of type Vector { size: Tri, scalar: Scalar { kind: Sint, width: 8 } }) and [1] (of type Vector { size: Tri, scalar: Scalar { kind: Uint, width: 8 } })",
        "error: Entry point fill at Compute is invalid\n  ┌─ a.wgsl:3:1\n  │\n3 │ fn fill() {\n  │ ^^ naga::ir::Expression [5]\n  │\n  = Expression [5] is invalid\n  = Operation Add can't work with [3] (of type Scalar(Scalar { kind: Uint, width: 2 })) and [4] (of type Scalar(Scalar { kind: Sint, width: 2 }))\n",
    ],
    &[
        "Function [1] 'helper' is invalid: Expression [12] is invalid: Operation ShiftLeft can't work with [3] (of type Scalar(Scalar { kind: Uint, width: 4 })) and [4] (of type Scalar(Scalar { kind: Sint, width: 4 }))",
    ],
    &[
        "Function [0] '' is invalid: Expression [4] is invalid: Type resolution failed: Invalid access into expression [3], indexed: true",
        "Error: Function [2] 'f2' is invalid\n\nCaused by:\n    0: Expression [9] is invalid\n    1: Type resolution failed\n    2: Invalid access into expression [1], indexed: true\n",
        "Entry point main at Compute is invalid: \n\tExpression [7] is invalid\n\tType resolution failed\n\tInvalid access into expression [6], indexed: true",
    ],
    &[
        r#"WithSpan { inner: Function { handle: [0], name: "f", source: Expression { handle: [3], source: InvalidBaseType([2]) } }, spans: [(Span { start: 1, end: 9 }, "x")] }"#,
        r#"EntryPoint { stage: Compute, name: "main", source: Function(Expression { handle: [30], source: InvalidBaseType([21]) }) }"#,
    ],
    &["unsupported instruction AtomicFAddEXT at Function"],
    &["unsupported instruction QuantizeToF16 at Function"],
    &["invalid id %12", "invalid id %7001"],
    &["error: cannot cast a vec3<f32> to a mat2x2<f32>\n  ┌─ wgsl:1:1", "error: cannot cast a u32 to a mat4x3<f16>"],
    &[
        "/work/a.hlsl:3:9: error: use of undeclared identifier 'v12'\n    3 | v12 = 1;",
        "b.hlsl:1:1: warning: unused\nb.hlsl:70:2: error: use of undeclared identifier 'tile'\n1 error generated.",
    ],
    &[
        "error: <unknown>:0:0: in function main void (): unsupported call to function helper",
        "error: a.cu:3:1: in function fill i32 (ptr, <4 x float>): unsupported call to function _Z3powff",
    ],
];

#[test]
fn complaints_share_a_key_exactly_when_they_show_one_bug() {
    let keys = BUGS
        .iter()
        .enumerate()
        .flat_map(|(bug, outputs)| outputs.iter().map(move |text| (bug, Diagnostic::of(text).key)));
    let keys: Vec<_> = keys.collect();
    for (bug, key) in &keys {
        for (other_bug, other) in &keys {
            assert_eq!(key == other, bug == other_bug, "{key:?} and {other:?}");
        }
    }
}

#[test]
fn a_message_is_normalized_without_the_instruction_that_it_quotes() {
    let message = "error: line 3: ID '4[%x]' has not been defined\n  OpReturnValue %x\n";
    assert_eq!(normalize_message(message), "ID _ has not been defined");
}

#[test]
fn a_hang_is_keyed_by_its_pass_or_by_what_its_samples_share() {
    let samples = ["ir::hash", "ir::compare"].map(|leaf| {
        stack_functions(&format!(
            "#0 0x1 in memcmp ()\n#1 0x2 in {leaf} ()\n#2 0x3 in ir::number ()\n#3 0x4 in main ()"
        ))
    });
    assert_eq!(hang_key(None, &samples), "ir::number");
    assert_eq!(hang_key(Some("gvn"), &samples), "gvn");
    assert_eq!(hang_key(None, &[]), "");
}

#[test]
fn bucket_ids_never_change() {
    assert_eq!(bucket_id("flowc", Kind::Crash, "assertion failed: open_regions.is_empty()"), "48fd723874ea");
    assert_ne!(bucket_id("a", Kind::Crash, "b"), bucket_id("a", Kind::Hang, "b"));
    assert_ne!(bucket_id("a", Kind::Crash, "b"), bucket_id("b", Kind::Crash, "b"));
}
