use crate::assert_step;
use diverge_reducer::Reducer;
use rspirv::binary::Assemble;
use rspirv::spirv;

pub const DIAMOND: &str = "define i32 @f(i1 %c, i32 %x) {
e:
  br i1 %c, label %l, label %r
l:
  %y = add i32 %x, 1
  br label %j
r:
  br label %j
j:
  %p = phi i32 [ %y, %l ], [ %x, %r ]
  ret i32 %p
}
";

pub const CALL: &str = r#"OpEntryPoint GLCompute %main "main" %g
OpName %v "v"
%void = OpTypeVoid
%int = OpTypeInt 32 1
%ptr = OpTypePointer Private %int
%g = OpVariable %ptr Private
%one = OpConstant %int 1
%none = OpTypeFunction %void
%unary = OpTypeFunction %int %int
%main = OpFunction %void None %none
%m = OpLabel
%r = OpFunctionCall %int %f %one
OpStore %g %r
OpReturn
OpFunctionEnd
%f = OpFunction %int None %unary
%v = OpFunctionParameter %int
%b = OpLabel
%n = OpSNegate %int %v
OpReturnValue %n
OpFunctionEnd
"#;

#[test]
fn a_folded_branch_takes_its_blocks_and_edges_along() {
    let after = "define i32 @f(i1 %c, i32 %x) { e: br label %r r: br label %j j: %p = phi i32 [ %x, %r ] ret i32 %p }";
    assert_step("a.ll", DIAMOND, after);
}

#[test]
fn uses_become_constants_operands_or_parameters() {
    let without_add = DIAMOND.replace("%y = add i32 %x, 1", "");
    assert_step("a.ll", DIAMOND, &without_add.replace("%y", "0"));
    assert_step("a.ll", DIAMOND, &without_add.replace("%y", "%x"));
    assert_step("a.ll", DIAMOND, &without_add.replace("%x)", "%x, i32 %y)"));
}

#[test]
fn blocks_merge() {
    let before = "define i32 @f() {\na:\n  br label %b\nb:\n  %p = phi i32 [ 7, %a ]\n  ret i32 %p\n}\n";
    assert_step("a.ll", before, "define i32 @f() { a: ret i32 7 }");
}

#[test]
fn current_llvm_syntax_reads_like_any_other() {
    let header = "define <2 x i8> @f(target(\"dx.Buffer\", i8) %h, <2 x i8> %v) {\ne:\n";
    let before = format!("{header}  %s = add <2 x i8> %v, splat (i8 1), !dbg !0\n  ret <2 x i8> %s\n}}\n!0 = !{{}}\n");
    assert_step("a.ll", &before, &format!("{header} ret <2 x i8> splat (i8 1) }}"));
}

#[test]
fn a_spirv_function_is_inlined_or_promoted() {
    let types = "%void = OpTypeVoid %int = OpTypeInt 32 1";
    let main = "%one = OpConstant %int 1 %none = OpTypeFunction %void %main = OpFunction %void None %none";
    let inlined = format!(
        r#"OpEntryPoint GLCompute %main "main" %g {types} %ptr = OpTypePointer Private %int %g = OpVariable %ptr Private
        {main} %m = OpLabel %n = OpSNegate %int %one OpStore %g %n OpReturn OpFunctionEnd"#
    );
    assert_step("a.spvasm", CALL, &inlined);
    let promoted = format!(
        r#"OpEntryPoint GLCompute %main "main" %g {types} %ptr = OpTypePointer Private %int %g = OpVariable %ptr Private
        {main} %b = OpLabel %n = OpSNegate %int %one OpReturn OpFunctionEnd"#
    );
    assert_step(
        "a.spvasm",
        CALL,
        &promoted
            .replace("%none = OpTypeFunction %void", "%none = OpTypeFunction %void %unary = OpTypeFunction %int %int"),
    );
}

#[test]
fn a_spirv_binary_stays_a_binary() {
    let mut builder = rspirv::dr::Builder::new();
    let (void, int) = (builder.type_void(), builder.type_int(32, 1));
    let (mut value, signature) = (builder.constant_bit32(int, 7), builder.type_function(void, []));
    let main = builder.begin_function(void, None, spirv::FunctionControl::NONE, signature).unwrap();
    builder.name(main, "a name of several words");
    builder.begin_block(None).unwrap();
    for step in 0..20 {
        value = if step == 11 { builder.s_negate(int, None, value) } else { builder.i_add(int, None, value, value) }
            .unwrap();
    }
    builder.ret().unwrap();
    builder.end_function().unwrap();
    let input: Vec<u8> = builder.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect();

    let opcodes = |bytes: &[u8]| -> Vec<&str> {
        let module = rspirv::dr::load_bytes(bytes).unwrap_or_default();
        module.all_inst_iter().map(|instruction| instruction.class.opname).collect()
    };
    let reduction = Reducer::new("module").run(&input, |candidate| opcodes(candidate).contains(&"SNegate")).unwrap();
    let left = opcodes(&reduction.bytes);
    assert!(left.contains(&"SNegate") && !left.contains(&"IAdd") && !left.contains(&"Name"), "{left:?}");
}
