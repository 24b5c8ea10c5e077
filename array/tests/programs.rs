//! The judge, the static rules and the text format, on programs whose answers are worked out in the test.

use diverge_array::drjit::{Checks, Flags, script};
use diverge_array::{Construct, Features, Program, Run, judge, text};

/// Lines are separated by `|`.
fn source(lines: &str) -> String {
    format!("diverge-array 1\n{}\n", lines.replace('|', "\n"))
}

fn program(lines: &str) -> Program {
    text::parse(&source(lines)).unwrap_or_else(|error| panic!("{lines}: {error}"))
}

fn admits(lines: &str, readings: &str) -> bool {
    let run = Run::parse(&readings.replace('|', "\n")).unwrap();
    judge(&program(lines)).unwrap().compare(&run).is_none()
}

#[track_caller]
fn assert_gives(lines: &str, right: &str, wrong: &str) {
    assert!(admits(lines, right), "{right} is refused");
    assert!(!admits(lines, wrong), "{wrong} is admitted");
}

const COUNT_TO_THREE: &str = "v1:u32 = loop.4 v0 with v2:u32 {|v3:bool = lt v2 u32:3|yield v3|} {|\
                              v4:u32 = add v2 u32:1|yield v4|}";

#[test]
fn signed_division_truncates() {
    let lines = "v0:i32 = data -7 7|v1:i32 = rem v0 i32:2|v2:i32 = div v0 i32:2|observe v1|observe v2";
    assert_gives(lines, "values v1 -1 1|values v2 -3 3", "values v1 1 1|values v2 -4 3");
}

#[test]
fn only_a_single_tanh_may_be_a_gpus() {
    let lines = |scalar| format!("v0:{scalar} = data 1|v1:{scalar} = tanh v0|observe v1");
    let on_an_h100 = "values v1 0.761601";
    assert_gives(&lines("f32"), on_an_h100, "values v1 0.762");
    assert_gives(&lines("f64"), "values v1 0.7615941559557649", on_an_h100);
}

#[test]
fn a_scatter_leaves_a_copy_alone() {
    let lines = "v0:u32 = data 5 6|v1:u32 = copy v0|scatter v0 u32:9 u32:1 bool:true|observe v0|observe v1";
    assert_gives(lines, "values v0 5 9|values v1 5 6", "values v0 5 9|values v1 5 9");
}

#[test]
fn lanes_of_one_counter_come_in_any_order_and_masked_ones_hold_anything() {
    let lines = "v0:u32 = data 10 20|v1:u32 = data 0 0 1 1|v2:bool = data true true true false|\
                 v3:u32 = scatter-inc v0 v1 v2|observe v3";
    assert_gives(lines, "values v3 11 10 20 77", "values v3 10 10 20 0");
    assert_gives(lines, "values v3 10 11 20 0", "values v3 20 11 10 0");
    assert_gives(lines, "width v3 4|values v3 10 11 20 0", "width v3 0|error|anything");
}

#[test]
fn only_a_uniform_result_of_control_flow_may_have_width_one() {
    assert_gives(&format!("v0:u32 = data 0 2|{COUNT_TO_THREE}|observe v1"), "values v1 3", "values v1 3 3 3");
    assert_gives(&format!("v0:u32 = data 0 7|{COUNT_TO_THREE}|observe v1"), "values v1 3 7", "values v1 3");
}

#[test]
fn each_frozen_call_has_its_own_widths() {
    let lines = "v0:f32 = data 1 2 3|v1:f32 = data 1 2|v2:f32 v3:f32 v4:f32 v5:f32 = freeze.2 v0 v1 with v6:f32 {|\
                 v7:f32 = mul v6 f32:0|v8:f32 = full.3 1|yield v7 v8|}";
    assert_gives(lines, "width v4 2|width v5 3", "width v4 3");
    assert!(!admits(lines, "width v5 2"));
    assert!(!Features::of(&program(lines)).has(Construct::FrozenFixedWidth));
    assert!(Features::of(&program(&lines.replace("full.3 1", "arange.3"))).has(Construct::FrozenFixedWidth));
}

#[test]
fn derivatives_follow_gathers_and_stop_at_detach() {
    let lines = |mode| {
        format!(
            "v0:f32 = data 2 3|v1:u32 = data 1 1 0|v2:f32 = {mode} v0 with v3:f32 {{|\
             v4:f32 = gather v3 v1 bool:true|v5:f32 = detach v4|v6:f32 = mul v4 v5|yield v6|}}|observe v2"
        )
    };
    assert_gives(&lines("forward"), "values v2 3 3 2", "values v2 6 6 4");
    assert_gives(&lines("reverse"), "values v2 2 6", "values v2 2 3");
}

#[test]
fn every_derivative_matches_a_difference_quotient() {
    let middle = |lines: String| {
        let expected = judge(&program(&lines)).unwrap();
        expected.observed[0].lanes[0]
            .show(expected.observed[0].var.scalar)
            .split(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let mut checked = 0;
    for operation in diverge_array::OPERATIONS {
        let double = diverge_kernel::Scalar::F64;
        let Some(operands) =
            operation.operands(double).filter(|all| all[0] == double && operation.gives(double, double))
        else {
            continue;
        };
        for varied in 0..operands.len() {
            let operand = |at| if at == varied { "v1" } else { "f64:0.75" };
            let apply =
                format!("v2:f64 = {} {}", operation.op, (0..operands.len()).map(operand).collect::<Vec<_>>().join(" "));
            let at = |x: f64| middle(format!("v1:f64 = data {x}|{apply}|observe v2"));
            let slope = middle(format!("v0:f64 = forward f64:0.4 with v1:f64 {{|{apply}|yield v2|}}|observe v0"));
            assert!((slope - (at(0.40001) - at(0.39999)) / 0.00002).abs() < 1e-6, "{apply}: {slope}");
            checked += 1;
        }
    }
    assert!(checked > 35);
}

#[test]
fn undefined_programs_name_their_cause() {
    let uniform_sum = format!("v0:u32 = data 0 2|{COUNT_TO_THREE}|v5:u32 = reduce.add v1");
    let past_bound = format!("v0:u32 = data 0|{}", COUNT_TO_THREE.replace("loop.4", "loop.2"));
    for (lines, cause) in [
        ("v0:i32 = div i32:-2147483648 i32:-1", "no result"),
        ("v0:u32 = convert f32:-1", "outside the range"),
        ("v0:u32 = data|v1:u32 = add v0 u32:1", "broadcast"),
        ("v0:u32 = data 1 2|v1:u32 = gather v0 u32:2 bool:true", "out of bounds"),
        ("v0:u32 = data 1 2|v1:u32 = data 0 0|scatter v0 v1 v1 bool:true", "race"),
        ("v0:f32 = reverse f32:0 with v1:f32 {|v2:f32 = abs v1|yield v2|}", "kink"),
        ("v0:f32 = arange.65536|v1:f32 = reverse v0 with v2:f32 {|v3:f32 = prefix-sum v2|yield v3|}", "more than"),
        (&uniform_sum, "uniform"),
        (&past_bound, "bound"),
    ] {
        let error = judge(&program(lines)).unwrap_err().to_string();
        assert!(error.contains(cause), "{lines}: {error}");
    }
}

#[test]
fn bad_text_names_the_line_and_the_cause() {
    let deep = "if bool:true {|".repeat(40);
    for (lines, error) in [
        ("v0:u32 = frobnicate", "line 2: \"frobnicate\" is no operation"),
        ("v0:u8 = data 1", "line 2: \"u8\" is no type"),
        ("v0:u32 = data -1", "line 2: \"-1\" is no u32"),
        ("observe v3", "line 2: v3 is not defined"),
        ("v0:u32 = data 1|v0:u32 = data 1", "line 3: v0 is defined twice"),
        ("v0:u32 = data 1|drop v0|observe v0", "line 4: v0 is dropped"),
        ("v0:f32 = add f32:1 u32:1", "line 2: its operands"),
        ("v0:u32 = arange.4000000000", "line 2: its operands"),
        ("v4000000000:u32 = data 1", "line 2: variables are numbered below"),
        ("if bool:true {|}", "line 3: a block ends with `yield`"),
        ("v0:u32 = data 1|v1:u32 = freeze.1 v0 with v2:u32 {|yield v0|}", "line 3: v0 must be an argument"),
        ("v0:u32 = data 1|if bool:true {|v1:u32 = div v0 v0|yield|} {|yield|}", "line 4: on an idle lane"),
        (&deep, "line 18: blocks are nested"),
    ] {
        let found = text::parse(&source(lines)).unwrap_err().to_string();
        assert!(found.starts_with(error), "{lines}: {found}");
    }
    assert!(text::parse("diverge-array 2").unwrap_err().problem.contains("version"));
}

#[test]
fn line_endings_a_byte_order_mark_and_letter_case_do_not_matter() {
    let lines = format!("v0:u32 = data 0 2 ; a comment|{COUNT_TO_THREE}|observe v1");
    let mangled = format!("\u{feff}{}", source(&lines).to_uppercase().replace('\n', "\r\n"));
    assert!(text::is_program(mangled.as_bytes()));
    assert_eq!(text::parse(&mangled), Ok(program(&lines)));
}

#[test]
fn a_script_sets_its_flags_and_asserts_its_results() {
    let program = program("v0:i32 = data 4 -7|v1:i32 = div v0 i32:2|observe v1");
    let checks = Checks::Asserted { expected: &judge(&program).unwrap(), width_of: None };
    let lines = [
        "import drjit as dr",
        "from drjit.llvm import Int32",
        "dr.set_flag(dr.JitFlag.FastMath, False)",
        "v1 = Int32(4, -7) // 2",
        "assert list(v1) == [2, -3], v1",
    ];
    assert_eq!(script(&program, &Flags::parse(&["FastMath=off".into()]).unwrap(), checks), lines.join("\n") + "\n");
    assert!(Flags::parse(&["Debug, print(1)=on".into()]).is_err());
}

#[test]
fn an_array_is_evaluated_between_scatters_that_do_not_commute() {
    let evaluates = |first: &str, second: &str| {
        let scatter = |how: &str| match how {
            "-inc" => "v1:u32 = scatter-inc v0 u32:0 bool:true".into(),
            _ => format!("scatter{how} v0 u32:1 u32:0 bool:true"),
        };
        let program = program(&format!("v0:u32 = data 1 2|{}|{}|observe v0", scatter(first), scatter(second)));
        script(&program, &Flags::parse(&[]).unwrap(), Checks::Reported).contains("dr.eval(v0)")
    };
    for (first, second) in
        [(".min", ".or.expand"), (".and.local", ".add.direct"), ("", ".add"), ("", ""), (".and", "-inc")]
    {
        assert!(evaluates(first, second), "scatter{first}, then scatter{second}");
    }
    assert!(!evaluates(".min.expand", ".min.local"));
}
