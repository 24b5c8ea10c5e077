//! Shaders that LLVM's DirectX back end compiles, against values worked out from the DXIL specification.

use diverge_dxil::{Buffer, Error, JUNK, check, execute};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const FUEL: u64 = 100_000;

/// Compiles HLSL, or LLVM IR for what clang cannot say. Gives nothing where the back end is not installed.
fn compile(file: &str, model: &str, source: &str) -> Option<Vec<u8>> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let shared = variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")));
    let llvm =
        variable("DIVERGE_DATA").or(shared.map(|shared| shared.join("diverge"))).unwrap_or_default().join("llvm");
    let plugin = llvm.join("DirectX.so");
    if !plugin.exists() {
        assert!(env::var_os("DIVERGE_REQUIRE_TOOLS").is_none(), "the DirectX back end is missing: run scripts/setup");
        eprintln!("skipped: the DirectX back end is missing");
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(file), source).unwrap();
    let mut command = Command::new(if file.ends_with(".ll") { "llc-22" } else { "clang-22" });
    if file.ends_with(".ll") {
        command.arg("-load").arg(plugin).arg(format!("-mtriple=dxil-pc-shadermodel6.{model}-compute"));
        command.args(["-filetype=obj", "-o", "out"]);
    } else {
        command.args(["--driver-mode=dxc", "-T", &format!("cs_6_{model}"), "-enable-16bit-types", "-Vd", "-Fo", "out"]);
        command.args(["-Xclang", "-load", "-Xclang"]).arg(plugin);
        command.args(["-Xclang", "-isystem", "-Xclang"]).arg(llvm.join("include"));
    }
    let output = command.arg(file).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(fs::read(folder.path().join("out")).unwrap())
}

/// Runs with one buffer of words at each register from 0, and gives the first.
fn run(container: &[u8], groups: u32, inputs: &[&[u32]]) -> Result<Vec<u32>, Error> {
    let mut bytes: Vec<Vec<u8>> =
        inputs.iter().map(|words| words.iter().flat_map(|word| word.to_le_bytes()).collect()).collect();
    let mut buffers: Vec<_> =
        (0..).zip(&mut bytes).map(|(register, bytes)| Buffer { space: 0, register, bytes }).collect();
    execute(container, [groups, 1, 1], &mut buffers, FUEL, JUNK)?;
    Ok(bytes[0].chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect())
}

fn one_thread(declarations: &str, body: &str) -> Option<Vec<u8>> {
    let buffer = "RWStructuredBuffer<uint> b : register(u0);";
    compile("a.hlsl", "3", &format!("{buffer} {declarations} [numthreads(1, 1, 1)] void main() {{ {body} }}"))
}

/// An entry point whose body reads `%x` from a buffer and leaves `%y` there.
fn from_ir(declarations: &str, body: &str) -> Option<Vec<u8>> {
    let handle = r#"target("dx.RawBuffer", i32, 1, 0)"#;
    let source = format!(
        r#"{declarations}
        @name = private constant [2 x i8] c"b\00"
        define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {{
          %b = call {handle} @llvm.dx.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
          %p = call ptr @llvm.dx.resource.getpointer({handle} %b, i32 0)
          %x = load i32, ptr %p
          {body}
          store i32 %y, ptr %p
          ret void
        }}"#
    );
    compile("a.ll", "3", &source)
}

const EVERY_BUFFER: &str = "
    RWStructuredBuffer<uint> b : register(u0);
    StructuredBuffer<uint2> pairs : register(t1);
    cbuffer Constants : register(b2) { uint4 rows[2]; uint16_t low; uint16_t high; };
    RWBuffer<uint> typed : register(u3);
    groupshared uint g[2];
    static const uint2 table[2] = {uint2(1, 2), uint2(3, 4)};
    [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex, uint3 id : SV_DispatchThreadID, uint3 group : SV_GroupID) {
        uint count, stride;
        pairs.GetDimensions(count, stride);
        g[i] = pairs[id.x].y + typed[id.x];
        GroupMemoryBarrierWithGroupSync();
        b[id.x] = g[1 - i] + rows[i].z + high + table[group.x].y * 10000 + count * 100000 + WaveActiveMax(count);
    }";

#[test]
fn threads_share_memory_and_reach_each_kind_of_buffer() {
    // Shader model 6.6 makes its handles another way.
    for model in ["2", "6"] {
        let Some(container) = compile("a.hlsl", model, EVERY_BUFFER) else { return };
        let constants = [0, 0, 100, 0, 0, 0, 200, 0, 1000 << 16 | 7];
        let found = run(&container, 2, &[&[0; 4], &[0, 1, 0, 2, 0, 3, 0, 4], &constants, &[10, 20, 30, 40]]);
        assert_eq!(found, Ok(vec![421_126, 421_215, 441_148, 441_237]));
    }
}

#[test]
fn operations_have_their_values() {
    let cases = [
        ("firstbithigh(x)", 5),
        ("firstbithigh(-(int)x)", 5),
        ("firstbithigh(x - 40)", u32::MAX),
        ("firstbithigh((uint64_t)x << 32)", 37),
        ("firstbitlow(x)", 3),
        ("countbits(x)", 2),
        ("reversebits(x)", 0x1400_0000),
        ("1u << x", 256),
        ("-(int)x >> 2", -10i32 as u32),
        ("-(int)x / (int)(x - 33)", -5i32 as u32),
        ("-(int)x % (int)(x - 33)", -5i32 as u32),
        ("min(-(int)x, 1) + max(x, 50u)", 10),
        ("(uint16_t)((uint16_t)x * (uint16_t)2000)", 14_464),
        ("round(x / 16.0)", 2),
        ("(int)floor(-(x / 16.0)) + ceil(x / 16.0) * 10", 27),
        ("frac(-(x / 32.0)) * 100", 75),
        ("exp2(x / 8.0) + log2(x - 32.0)", 35),
        ("dot(float3(x, 2, 3), float3(1, x, 5))", 135),
        ("saturate((float)x) + sqrt(x - 4.0)", 7),
        ("(half)(x + 2009)", 2048),
        ("(double)x * 1e8L", 4_000_000_000),
    ];
    let stores: String = cases.iter().enumerate().map(|(at, (value, _))| format!("b[{at}] = {value};")).collect();
    let Some(container) = one_thread("", &format!("uint x = b[0]; {stores}")) else { return };
    let found = run(&container, 1, &[&vec![40; cases.len()]]).unwrap();
    assert_eq!(cases.iter().map(|case| case.0).zip(found).collect::<Vec<_>>(), cases);
}

#[test]
fn phis_take_their_values_together() {
    let body = "uint p = b[1], q = b[2]; [loop] for (uint i = b[0]; i > 0; i--) { uint t = p; p = q; q = t; } b[1] = p; b[2] = q;";
    let Some(container) = one_thread("", body) else { return };
    assert_eq!(run(&container, 1, &[&[3, 5, 6]]), Ok(vec![3, 6, 5]));
}

#[test]
fn a_shader_that_goes_wrong_is_an_error() {
    let body = "while (b[0] == 1) b[1]++; g[b[0]] = 9; b[b[1]] = g[1] + b[b[1] + 50];";
    let Some(container) = one_thread("groupshared uint g[2];", body) else { return };
    assert_eq!(run(&container, 1, &[&[1, 0]]), Err(Error::OutOfFuel));
    assert!(matches!(run(&container, 1, &[&[2, 0]]), Err(Error::Undefined(_))));
    // Buffers, unlike variables, may be read and written past their ends.
    assert_eq!(run(&container, 1, &[&[0, 77]]), Ok(vec![0, 77]));
    assert!(matches!(execute(&container, [1; 3], &mut [], FUEL, JUNK), Err(Error::Unsupported(_))));

    let source =
        "[numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { if (i) GroupMemoryBarrierWithGroupSync(); }";
    let Some(container) = compile("a.hlsl", "2", source) else { return };
    assert!(matches!(execute(&container, [1; 3], &mut [], FUEL, JUNK), Err(Error::Undefined(_))));
}

#[test]
fn a_broken_rule_is_named() {
    let cases = [
        ("%n = trunc i32 %x to i5\n%y = sext i5 %n to i32", "TYPES.INTWIDTH"),
        ("%a = alloca i64\nstore volatile i32 %x, ptr %a\n%y = load volatile i32, ptr %a", "INSTR.PTRBITCAST"),
        ("switch i32 %x, label %no [i32 0, label %on]\nno: unreachable\non: %y = add i32 %x, 1", "INSTR.ALLOWED"),
        ("%y = call i32 @other(i32 %x)", "DECL.DXILFNEXTERN"),
    ];
    for (body, rule) in cases {
        let Some(container) = from_ir("declare i32 @other(i32)", body) else {
            return;
        };
        assert!(matches!(check(&container), Err(Error::Invalid(text)) if text.contains(rule)), "{body}");
    }
}

#[test]
fn damaged_containers_never_panic() {
    assert!(matches!(check(b""), Err(Error::Invalid(_))));
    let Some(container) = compile("a.hlsl", "6", EVERY_BUFFER) else { return };
    let mut refused = 0;
    for bit in (0..container.len() * 8).step_by(19) {
        let mut damaged = container.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        refused += usize::from(run(&damaged, 1, &[&[0; 4][..]; 4]).is_err());
    }
    assert!(refused > container.len() / 10, "{refused}");
    assert!(matches!(check(&container[..container.len() / 2]), Err(Error::Invalid(_))));
}
