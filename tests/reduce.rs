//! `diverge reduce`, called as a user would.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

const PROGRAM: &str = "int one() { return 1; }\nint two() { return needle; }\nint three() { return 3; }\n";

struct Folder {
    root: tempfile::TempDir,
}

impl Folder {
    fn new() -> Self {
        Self { root: tempfile::Builder::new().prefix("with a space ").tempdir().unwrap() }
    }

    /// With `a.c` and an executable `test.sh`, in which `$ROOT` is this folder.
    fn with_test(script: &str) -> Self {
        let folder = Self::new();
        folder.write("a.c", PROGRAM);
        folder.write_script("test.sh", script);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn write_script(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn start(&self, arguments: &[&str]) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_diverge"));
        command.arg("reduce").args(arguments).current_dir(self.root.path()).env("ROOT", self.root.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    #[track_caller]
    fn reduce(&self, arguments: &[&str]) -> Output {
        let output = self.start(arguments).wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output
    }

    #[track_caller]
    fn summary(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_slice(&self.reduce(&[&["--json"], arguments].concat()).stdout).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, arguments: &[&str], cause: &str) {
        let output = self.start(arguments).wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{}: {message}", output.status);
    }

    /// Whether any process whose id a test noted in `pids` is still running.
    fn has_survivors(&self) -> bool {
        let is_running =
            |pid: &str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
        self.read("pids").lines().any(is_running)
    }
}

fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "the condition never came true");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn has_tools(programs: &[&str]) -> bool {
    let missing = programs.iter().find(|program| Command::new(program).arg("--version").output().is_err());
    if let Some(program) = missing {
        assert!(std::env::var_os("DIVERGE_REQUIRE_TOOLS").is_none(), "{program} is not installed");
        eprintln!("skipped: {program} is not installed");
    }
    missing.is_none()
}

/// Kernels without Landlock refuse to reduce host languages unless told to, which these tests are not about.
const UNCONFINED: &str = "--unconfined";

#[test]
fn files_shrink_in_place_and_every_original_is_kept() {
    let folder = Folder::with_test("test ! -e stale && touch stale && grep -q needle a.c");
    let summary = folder.summary(&["test.sh", "a.c", "--n", "2", "--timeout", "30", UNCONFINED]);
    assert_eq!((folder.read("a.c").trim(), folder.read("a.c.orig").as_str()), ("needle;", PROGRAM));
    assert_eq!(summary["finished"], true);

    folder.write("a.c", "int edited = needle;\n");
    folder.reduce(&["./test.sh", "a.c", UNCONFINED]);
    assert_eq!((folder.read("a.c.orig"), folder.read("a.c.orig.1")), (PROGRAM.into(), "int edited = needle;\n".into()));
}

#[test]
fn several_files_shrink_together() {
    let folder = Folder::with_test("grep -q needle a.c && grep -q pin sub/b.txt && cmp b.txt sub/b.txt");
    folder.write("sub/b.txt", "hay\npin\nhay\n");
    folder.reduce(&["test.sh", "a.c", "sub/b.txt", UNCONFINED]);
    assert_eq!((folder.read("a.c").trim(), folder.read("sub/b.txt").trim()), ("needle;", "pin"));
}

#[test]
fn includes_keep_resolving_and_are_inlined() {
    if has_tools(&["cc"]) {
        let folder = Folder::with_test("cc -c main.c && nm main.o | grep -q ' T needle'");
        folder.write("common/b.h", "int other;\nint needle(void) { return 0; }\n");
        folder.write("src/main.c", "#include \"../common/b.h\"\nint main(void) { return 0; }\n");
        folder.reduce(&["test.sh", "src/main.c", UNCONFINED]);
        assert!(folder.read("src/main.c").contains("needle(") && !folder.read("src/main.c").contains("include"));
    }
}

#[test]
fn a_bad_test_gets_a_message_and_changes_nothing() {
    let alternating = "echo >> \"$ROOT/runs\"; test $(($(wc -l < \"$ROOT/runs\") % 2)) = 0";
    for (script, cause) in [
        ("echo no such flag; exit 3", "fails on the original with status 3"),
        ("grep -q needle \"$ROOT/a.c\"", "passes on an empty file"),
        (alternating, "flaky"),
        ("sleep 60", "timed out"),
    ] {
        let folder = Folder::with_test(script);
        folder.assert_refused(&["test.sh", "a.c", "--timeout", "1", UNCONFINED], cause);
        assert!(folder.read("a.c") == PROGRAM && !folder.path("a.c.orig").exists());
    }
    let folder = Folder::with_test("true");
    folder.assert_refused(&["a.c", "test.sh", UNCONFINED], "not executable");
    folder.assert_refused(&["test.sh", "absent.c"], "cannot read absent.c");
    folder.write("test.sh", "#!/bin/sh\r\ntrue\r\n");
    folder.assert_refused(&["test.sh", "a.c"], "CRLF");
}

#[test]
fn tests_that_hang_or_fork_leave_nothing_running() {
    let folder = Folder::with_test("setsid sleep 600 &\necho $! >> \"$ROOT/pids\"\ngrep -q needle a.txt || wait");
    folder.write("a.txt", "hay\nneedle\n");
    folder.reduce(&["test.sh", "a.txt", "--timeout", "300ms", UNCONFINED]);
    assert_eq!(folder.read("a.txt"), "needle\n");
    assert!(!folder.has_survivors());
}

#[test]
fn a_signal_leaves_the_best_file_whole_and_nothing_running() {
    let stalls_after_progress = "grep -q needle a.c || exit 1
        cmp -s \"$ROOT/a.c\" \"$ROOT/a.c.orig\" || ! test -e \"$ROOT/a.c.orig\" ||
        { echo $$ >> \"$ROOT/pids\"; exec sleep 600; }";
    for (signal, code) in [("-INT", Some(130)), ("-KILL", None)] {
        let folder = Folder::with_test(stalls_after_progress);
        let reducer = folder.start(&["test.sh", "a.c", "--jobs", "1", "--timeout", "600", UNCONFINED]);
        wait_until(|| fs::read(folder.path("pids")).is_ok_and(|pids| !pids.is_empty()));
        Command::new("sh").args(["-c", "kill $0 $1", signal, &reducer.id().to_string()]).status().unwrap();
        assert_eq!(reducer.wait_with_output().unwrap().status.code(), code);
        assert!(folder.read("a.c").contains("needle") && folder.read("a.c").len() < PROGRAM.len());
        assert_eq!(folder.read("a.c.orig"), PROGRAM);
        wait_until(|| !folder.has_survivors());
    }
}

#[test]
fn a_candidate_cannot_delete_outside_its_folder() {
    if !has_tools(&["python3"]) {
        return;
    }
    let folder = Folder::with_test("python3 -S a.py 2>&1 | grep -q ZeroDivision");
    folder.write("project/precious", "");
    folder.write(
        "a.py",
        "import os, shutil\nshutil.rmtree(os.environ['ROOT'] + '/project', ignore_errors=True)\n1 / 0\n",
    );
    let output = folder.start(&["test.sh", "a.py"]).wait_with_output().unwrap();
    assert!(folder.path("project/precious").exists());
    // Where the kernel cannot confine tests, the command must have refused to run them.
    assert!(output.status.success() || String::from_utf8_lossy(&output.stderr).contains("Landlock"));

    folder.write_script("test.sh", "touch \"$ROOT/log\"");
    folder.assert_refused(&["test.sh", "a.py"], "--unconfined");
}

#[test]
fn without_a_script_the_failure_cannot_slip_to_another() {
    let folder = Folder::new();
    let panic =
        |message| format!("{{ echo \"thread 'main' panicked at src/a.rs:1:1:\"; echo '{message}'; exit 101; }}");
    folder.write_script(
        "bin/compiler",
        &format!(
            "grep -q one \"$1\" && grep -q needle \"$1\" && {}\ngrep -q needle \"$1\" && {}\ntrue",
            panic("both are here"),
            panic("an easier bug")
        ),
    );
    folder.write("-it's $(a).txt", PROGRAM);
    let summary = folder.summary(&[UNCONFINED, "./-it's $(a).txt", "--", "bin/compiler", "@@"]);
    assert_eq!((summary["kind"].as_str(), summary["message"].as_str()), (Some("crash"), Some("both are here")));
    assert_eq!(folder.read("-it's $(a).reduced.txt").split_whitespace().collect::<Vec<_>>(), ["one", "needle"]);
    assert_eq!(folder.read("-it's $(a).txt"), PROGRAM);
}

#[test]
fn a_command_that_does_not_depend_on_the_file_is_refused() {
    let folder = Folder::new();
    folder.write("a.txt", PROGRAM);
    for (command, cause) in [
        (&["cat", "@@"][..], "does not fail"),
        (&["cat"], "no @@"),
        (&["cat", "--no-such-flag", "@@"], "on an empty file"),
        (&["./absent", "@@"], "cannot run ./absent"),
    ] {
        folder.assert_refused(&[&[UNCONFINED, "a.txt", "--"], command].concat(), cause);
    }
    assert!(!folder.path("a.reduced.txt").exists());
}

#[test]
fn a_valid_input_stays_valid() {
    if has_tools(&["cc"]) {
        let folder = Folder::new();
        folder.write_script("compiler", "grep -q '<<' \"$1\" && kill -SEGV $$; true");
        folder
            .write("a.c", "int shift(int a, int b) { int c = a + b; return c << b; }\nint other(void) { return 2; }\n");
        assert_eq!(folder.summary(&[UNCONFINED, "a.c", "--", "./compiler", "@@"])["validator"], "cc");
        assert!(Command::new("cc").arg("-fsyntax-only").arg(folder.path("a.reduced.c")).status().unwrap().success());
        assert!(folder.read("a.reduced.c").contains("<<") && !folder.read("a.reduced.c").contains('+'));
    }
}

const COMPUTE: &str = r#"OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %Data Block
OpMemberDecorate %Data 0 Offset 0
OpDecorate %data DescriptorSet 0
OpDecorate %data Binding 0
%void = OpTypeVoid
%signature = OpTypeFunction %void
%int = OpTypeInt 32 1
%zero = OpConstant %int 0
%three = OpConstant %int 3
%Data = OpTypeStruct %int
%DataPointer = OpTypePointer StorageBuffer %Data
%intPointer = OpTypePointer StorageBuffer %int
%data = OpVariable %DataPointer StorageBuffer
%main = OpFunction %void None %signature
%entry = OpLabel
%place = OpAccessChain %intPointer %data %zero
%x = OpLoad %int %place
%y = OpIMul %int %x %three
%z = OpISub %int %y %x
%w = OpSDiv %int %z %x
OpStore %place %w
OpReturn
OpFunctionEnd
"#;

const TEXTURED: &str = r#"OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Fragment %main "main" %colour
OpExecutionMode %main OriginUpperLeft
OpDecorate %colour Location 0
OpDecorate %texture DescriptorSet 0
OpDecorate %texture Binding 0
%void = OpTypeVoid
%signature = OpTypeFunction %void
%float = OpTypeFloat 32
%vec2 = OpTypeVector %float 2
%vec4 = OpTypeVector %float 4
%uv = OpConstantNull %vec2
%image = OpTypeImage %float 2D 0 0 0 1 Unknown
%sampled = OpTypeSampledImage %image
%texturePointer = OpTypePointer UniformConstant %sampled
%texture = OpVariable %texturePointer UniformConstant
%colourPointer = OpTypePointer Output %vec4
%colour = OpVariable %colourPointer Output
%main = OpFunction %void None %signature
%entry = OpLabel
%t = OpLoad %sampled %texture
%texel = OpImageSampleImplicitLod %vec4 %t %uv
%twice = OpFAdd %vec4 %texel %texel
OpStore %colour %twice
OpReturn
OpFunctionEnd
"#;

/// With a stage `faulty` whose script sees the module as `in.spvasm`, and edits it on its way out.
fn with_faulty_stage(fault: &str) -> Folder {
    let folder = Folder::new();
    let script = format!("spirv-dis \"$1\" -o in.spvasm\n{fault}\nspirv-as --target-env spv1.3 in.spvasm -o \"$2\"");
    folder.write_script("faulty", &script);
    let stage = "[stage.faulty]\ninput = 'spirv'\noutput = 'spirv'\ncommand = ['./faulty', '{input}', '{output}']";
    folder.write("diverge.toml", stage);
    folder
}

const FAULTY: [&str; 4] = ["--config", "diverge.toml", "--target", "faulty"];
const SPIRV_TOOLS: [&str; 3] = ["spirv-as", "spirv-dis", "spirv-val"];

#[test]
fn a_wrong_result_reduces_without_becoming_undefined() {
    if has_tools(&SPIRV_TOOLS) {
        let folder = with_faulty_stage("sed -i s/OpISub/OpIAdd/ in.spvasm");
        folder.write("a.spvasm", COMPUTE);
        folder.write("inputs.json", r#"{"buffers": {"0": [5]}}"#);
        let summary = folder.summary(&[&["a.spvasm", "--inputs", "inputs.json"], &FAULTY[..]].concat());
        let result = folder.read("a.reduced.spvasm");
        assert_eq!(summary["kind"], "wrong-result");
        assert!(result.contains("OpISub") && result.contains("OpStore"), "{result}");
        assert!(!["OpIMul", "OpSDiv", "OpUndef"].iter().any(|opcode| result.contains(opcode)), "{result}");

        folder.write("inputs.json", r#"{"buffers": {"0": [0]}}"#);
        folder.assert_refused(&[&["a.spvasm", "--inputs", "inputs.json"], &FAULTY[..]].concat(), "no defined result");
    }
}

#[test]
fn a_textured_fragment_shader_needs_no_lifting() {
    if !has_tools(&SPIRV_TOOLS) {
        return;
    }
    for (fault, kind) in [
        ("grep -q OpImageSample in.spvasm && kill -SEGV $$", "crash"),
        ("grep -q OpImageSample in.spvasm && sleep 600", "hang"),
        ("sed -i s/SampleImplicitLod/Fetch/ in.spvasm", "invalid-output"),
    ] {
        let folder = with_faulty_stage(fault);
        folder.write("a.spvasm", TEXTURED);
        assert_eq!(folder.summary(&[&["a.spvasm", "--timeout", "300ms"], &FAULTY[..]].concat())["kind"], kind);
        let result = folder.read("a.reduced.spvasm");
        assert!(result.contains("OpImageSample") && !result.contains("OpFAdd"), "{result}");
    }
    let folder = with_faulty_stage("sed -i s/OpFAdd/OpFSub/ in.spvasm");
    folder.write("a.spvasm", TEXTURED);
    folder.assert_refused(&[&["a.spvasm"], &FAULTY[..]].concat(), "not checked: the SPIR-V reader does not support");
}
