//! Regression tests in the formats of the compilers' own suites. Each fails for as long as the bug is there.

use crate::text::printable;
use crate::{Attachment, Finding, Kind};

const WORDS_IN_A_LINE: usize = 8;

const SPIRT_STEPS: &str = r#"let context = std::rc::Rc::new(spirt::Context::new());
    let mut module = spirt::Module::lower_from_spv_bytes(context, input).unwrap();
    spirt::passes::legalize::structurize_func_cfgs(&mut module);
    let output = module.lift_to_spv_module_emitter().unwrap().words;"#;

const NAGA_STEPS: &str = r#"use naga::back::{pipeline_constants, spv};
    use naga::valid::{ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};
    let validate = |module: &naga::Module| {
        Validator::new(ValidationFlags::all(), spv::supported_capabilities())
            .subgroup_stages(ShaderStages::all())
            .subgroup_operations(SubgroupOperationSet::all())
            .validate(module)
            .unwrap()
    };
    let options = naga::front::spv::Options { adjust_coordinate_space: false, ..Default::default() };
    let module = naga::front::spv::parse_u8_slice(&input, &options).unwrap();
    let info = validate(&module);{compact}
    let main = module.entry_points.iter().find(|entry| entry.name == "main").map(|entry| (entry.stage, "main"));
    let (module, info) = pipeline_constants::process_overrides(&module, &info, main, &Default::default()).unwrap();
    let mut options = spv::Options { lang_version: (1, 3), fake_missing_bindings: true, ..Default::default() };
    options.flags = spv::WriterFlags::LABEL_VARYINGS | spv::WriterFlags::CLAMP_FRAG_DEPTH;
    let bounds = naga::proc::BoundsCheckPolicy::{bounds};
    let policies = &mut options.bounds_check_policies;
    (policies.index, policies.buffer, policies.image_load) = (bounds, bounds, bounds);{trusted}
    let entry = main.map(|(shader_stage, name)| spv::PipelineOptions { shader_stage, entry_point: name.into() });
    let output = spv::write_vec(&module, &info, &options, entry.as_ref()).unwrap();"#;

const NAGA_COMPACT: &str = "
    let mut module = module;
    drop(info);
    naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
    let info = validate(&module);";

const NAGA_TRUSTED: &str = "
    (options.force_loop_bounding, options.emit_int_div_checks) = (false, false);
    options.zero_initialize_workgroup_memory = spv::ZeroInitializeWorkgroupMemoryMode::None;";

const VALIDATE_OUTPUT: &str = r#"let mut validator = std::process::Command::new("spirv-val");
    validator.args({flags}).arg("-").stdin(std::process::Stdio::piped());
    let mut validator = validator.spawn().expect("spirv-val is on PATH");
    let bytes: Vec<u8> = output.iter().flat_map(|word| word.to_le_bytes()).collect();
    std::io::Write::write_all(&mut validator.stdin.take().unwrap(), &bytes).unwrap();
    assert!(validator.wait().unwrap().success(), "the output is not valid");"#;

/// A `#[test]` for the crate that failed on this SPIR-V module, if it is spirt or naga.
/// `None` too for a wrong result, which only an interpreter sees.
pub fn crate_test(finding: &Finding, module: &[u8], validator_flags: &[String]) -> Option<Attachment> {
    let has = |flag: &str| finding.flags.iter().any(|word| word.eq_ignore_ascii_case(flag));
    let only_with = |flag: &str, lines| if has(flag) { lines } else { "" };
    let steps = match finding.compiler.version.split(' ').next()? {
        "spirt" => SPIRT_STEPS.to_owned(),
        "naga" => NAGA_STEPS
            .replace("{bounds}", ["Restrict", "ReadZeroSkipWrite"].into_iter().find(|&p| has(p)).unwrap_or("Unchecked"))
            .replace("{compact}", only_with("--compact", NAGA_COMPACT))
            .replace("{trusted}", only_with("--trusted", NAGA_TRUSTED)),
        _ => return None,
    };
    let check = match finding.kind {
        Kind::WrongResult => return None,
        Kind::InvalidOutput => VALIDATE_OUTPUT.replace("{flags}", &format!("{validator_flags:?}")),
        Kind::Crash | Kind::Hang | Kind::Rejected => "assert!(!output.is_empty());".to_owned(),
    };
    let words: Vec<_> =
        module.as_chunks().0.iter().map(|&word| format!("{:#010x},", u32::from_le_bytes(word))).collect();
    let lines: Vec<_> = words.chunks(WORDS_IN_A_LINE).map(|words| words.join(" ")).collect();
    let text = format!(
        "#[test]
fn {}() {{
    // The SPIR-V module of the report.
    let words: &[u32] = &[
        {}
    ];
    let input: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    {steps}
    {check}
}}
",
        test_name(finding),
        lines.join("\n        ")
    );
    Some(Attachment::new("test.rs", text))
}

/// A pytest file that runs a script, which raises or dies while the bug is there.
pub fn pytest(finding: &Finding, script: &Attachment) -> Attachment {
    let source = String::from_utf8_lossy(&script.bytes);
    // These mean something else once indented, or inside a function.
    let needs_own_module =
        ["\"\"\"", "'''", "\\\n", "\t", "\r", "\u{feff}", "import *", "__", "global", "exec", "eval(\"", "eval('"];
    let name = test_name(finding);
    let text = if needs_own_module.iter().any(|text| source.contains(text)) || source.trim().is_empty() {
        // JSON's strings are Python's too.
        let file = serde_json::json!(script.name);
        format!(
            "import pathlib\nimport runpy\n\n\ndef test_{name}():\n    \
             runpy.run_path(str(pathlib.Path(__file__).with_name({file})), run_name=\"__main__\")\n"
        )
    } else {
        let lines = source.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n");
        format!("def test_{name}():\n{}", lines.collect::<String>())
    };
    Attachment::new("test_repro.py", text)
}

/// A lit test of LLVM IR. `command` has `@@` for the file. `None` if the IR holds something that lit would obey.
pub fn lit_test(command: &[String], ir: &str) -> Option<Attachment> {
    const DIRECTIVES: [&str; 8] =
        ["RUN:", "REQUIRES:", "UNSUPPORTED:", "XFAIL:", "DEFINE:", "END.", "ALLOW_RETRIES:", "REDEFINE:"];
    let has_directive = |line: &str| DIRECTIVES.iter().any(|directive| line.contains(directive));
    let lines = ir.trim_start_matches('\u{feff}').lines();
    let lines: Vec<_> = lines.filter(|line| !(line.trim_start().starts_with(';') && has_directive(line))).collect();
    if lines.iter().any(|line| has_directive(line)) {
        return None;
    }
    let word = |word: &String| {
        let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+,./:@".contains(c)) && !word.is_empty();
        let quoted = if is_plain { word.clone() } else { format!("'{}'", printable(word).replace('\'', r"'\''")) };
        quoted.replace('%', "%%").replace("@@", "%s").replace("{output}", "%t")
    };
    let run = command.iter().map(word).collect::<Vec<_>>().join(" ");
    Some(Attachment::new("test.ll", format!("; RUN: {run}\n\n{}\n", lines.join("\n").trim())))
}

fn test_name(finding: &Finding) -> String {
    format!("{}_{}", finding.kind, finding.bucket)
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        .trim_end_matches('_')
        .to_owned()
}
