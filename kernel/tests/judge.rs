//! What the judge permits and refuses, on programs whose answers were worked out from the specifications.

use diverge_kernel::interp::{self, Permitted, Stop, Undefined};
use diverge_kernel::{Program, Scalar, text};

/// A program of four invocations with a buffer `g0` of `output`, some more declarations, and a body.
fn program(output: &str, globals: &str, body: &str) -> Result<Program, text::ParseError> {
    text::parse(&format!(
        "diverge-program 1 (dispatch (1 1 1) (4 1 1)) (global g0 storage {output}) {globals} (function f0 {body})"
    ))
}

fn fault(result: Result<interp::Expected, Stop>) -> Undefined {
    match result {
        Err(Stop::Undefined(faults)) => faults[0].kind,
        other => panic!("expected undefined behaviour, got {other:?}"),
    }
}

/// Judges `expr`, in which `g1` and `g2` are inputs of type `input`.
fn evaluate(input: &str, [a, b]: [&str; 2], result: &str, expr: &str) -> Result<interp::Expected, Stop> {
    let globals = format!("(global g1 storage {input} (data {a})) (global g2 storage {input} (data {b}))");
    let output = format!("(array {result} 4) (data 0 0 0 0)");
    interp::judge(&program(&output, &globals, &format!("(tree (store (index g0 local-index) {expr}))")).unwrap(), 1000)
}

fn permitted(input: &str, operands: [&str; 2], result: &str, expr: &str) -> Permitted {
    evaluate(input, operands, result, expr).unwrap().buffers[0].1[0]
}

#[test]
fn integer_operations_follow_their_type() {
    let cases = [
        ("i32", ["-7", "2"], "(div g1 g2)", "-3"),
        ("u32", ["4294967289", "2"], "(div g1 g2)", "2147483644"),
        ("i8", ["100", "100"], "(add g1 g2)", "-56"),
        ("i16", ["-8", "0"], "(shr g1 (u32 1))", "-4"),
        ("u16", ["65528", "0"], "(shr g1 (u32 1))", "32764"),
        ("i64", ["-1", "1"], "(min g1 g2)", "-1"),
        ("i32", ["-2147483648", "0"], "(abs g1)", "-2147483648"),
        ("i32", ["-6", "0"], "(highest-bit g1)", "2"),
        ("i32", ["0", "0"], "(lowest-bit g1)", "-1"),
        ("i32", ["240", "0"], "(extract-bits g1 (u32 5) (u32 3))", "-1"),
        ("u32", ["240", "0"], "(extract-bits g1 (u32 5) (u32 3))", "7"),
        ("u32", ["255", "2"], "(insert-bits g1 g2 (u32 4) (u32 2))", "239"),
        ("u32", ["1", "2"], "(convert u32 (shr (bitcast u64 (construct u32x2 g1 g2)) (u32 32)))", "2"),
        ("u64", ["0", "0"], "(convert u64 (i8 -1))", "18446744073709551615"),
    ];
    for (ty, operands, expr, answer) in cases {
        assert_eq!(
            permitted(ty, operands, ty, expr).show(Scalar::named(ty).unwrap()),
            answer,
            "{expr} on {operands:?}"
        );
    }
}

#[test]
fn operations_with_no_result_are_undefined() {
    let cases = [
        ("u32", ["1", "0"], "(div g1 g2)", Undefined::Operand),
        ("i32", ["-2147483648", "-1"], "(div g1 g2)", Undefined::Operand),
        ("i32", ["-7", "2"], "(rem g1 g2)", Undefined::Operand),
        ("u32", ["1", "32"], "(shl g1 g2)", Undefined::Operand),
        ("u32", ["5", "3"], "(clamp g1 g1 g2)", Undefined::Operand),
        ("u32", ["4", "0"], "(index g0 g1)", Undefined::OutOfBounds),
        ("u32", ["0", "0"], "(subgroup max local-index)", Undefined::SubgroupSize),
        ("f32", ["-1", "0"], "(sqrt g1)", Undefined::Domain),
        ("f32", ["1", "0"], "(div g1 g2)", Undefined::Domain),
        ("f32", ["4", "0"], "(sin g1)", Undefined::Domain),
        ("f32", ["1e30", "1e30"], "(mul g1 g2)", Undefined::Overflow),
        ("f32", ["6", "2"], "(floor (div g1 g2))", Undefined::Imprecise),
        ("f32", ["2.5", "0"], "(round g1)", Undefined::Imprecise),
        ("f32", ["0", "0"], "(bitcast f32 (bitcast u32 g1))", Undefined::Imprecise),
        ("f32", ["0x7fc00000", "0"], "(add g1 g2)", Undefined::UndefinedOperand),
    ];
    for (ty, operands, expr, kind) in cases {
        assert_eq!(fault(evaluate(ty, operands, ty, expr)), kind, "{expr} on {operands:?}");
    }
}

fn admits(permitted: Permitted, number: f32) -> bool {
    permitted.admits(Scalar::F32, Some(number.to_bits().into()))
}

#[test]
fn short_binary_fractions_are_compared_exactly() {
    let result = permitted("f32", ["1.25", "3.5"], "f32", "(sub (mul g1 g2) g1)");
    assert!(admits(result, 3.125) && !admits(result, 3.125f32.next_up()));
    let zero = permitted("f32", ["1.25", "1.25"], "f32", "(sub g1 g2)");
    assert!(admits(zero, 0.0) && admits(zero, -0.0));
}

#[test]
fn cancellation_widens_the_result_as_reassociation_can() {
    let result = permitted("f32", ["1", "1e8"], "f32", "(sub (add g1 g2) g2)");
    assert!(admits(result, 0.0) && admits(result, 1.0) && admits(result, 8.0));
    assert!(!admits(result, 1000.0));
    let stepped = permitted("f32", ["0.0002", "-1"], "f32", "(add g1 (step (f32 0) g2))");
    assert!(admits(stepped, (0.0002 + 1.0) - 1.0) && !admits(stepped, 0.00021));
    let (angle, right) = (permitted("f32", ["0.001", "1"], "f32", "(add g1 (acos g2))"), std::f32::consts::FRAC_PI_2);
    assert!(admits(angle, (0.001 + right) - right) && !admits(angle, 0.00101));
}

#[test]
fn functions_get_the_error_that_vulkan_permits_and_little_more() {
    let third = permitted("f32", ["1", "3"], "f32", "(div g1 g2)");
    let off_by = |units: u32| f32::from_bits((1.0f32 / 3.0).to_bits() + units);
    assert!(admits(third, off_by(2)) && !admits(third, off_by(8)));
    let sine = permitted("f32", ["1", "0"], "f32", "(sin g1)");
    assert!(admits(sine, 1f32.sin() + 0.00048) && !admits(sine, 1f32.sin() + 0.0005));
}

#[test]
fn matrices_multiply_by_column() {
    let expr = "(member 2 (product (f32x3x2 1 2 3 4 5 6) (construct f32x2 g1 g2)))";
    assert_eq!(permitted("f32", ["10", "100"], "f32", expr).show(Scalar::F32), "630.0");
}

fn shared(body: &str) -> Result<interp::Expected, Stop> {
    interp::judge(&program("(array u32 4) (data 0 0 0 0)", "(global g1 workgroup (array u32 4))", body).unwrap(), 1000)
}

#[test]
fn a_barrier_orders_workgroup_memory() {
    let exchange = |between: &str| {
        shared(&format!(
            "(tree (store (index g1 local-index) local-index) {between} (store (index g0 local-index) (index g1 (xor local-index (u32 1)))))"
        ))
    };
    assert_eq!(exchange("(barrier)").unwrap().buffers[0].1, [1, 0, 3, 2].map(Permitted::Bits));
    assert_eq!(fault(exchange("")), Undefined::Race);
}

#[test]
fn atomics_commute_only_with_their_own_operation() {
    let add = "(atomic _ add (member 0 g0) local-index)";
    assert_eq!(shared(&format!("(tree {add} {add})")).unwrap().buffers[0].1[0], Permitted::Bits(12));
    assert_eq!(fault(shared(&format!("(tree {add} (atomic _ max (member 0 g0) (u32 1)))"))), Undefined::Race);
    assert_eq!(fault(shared("(tree (store (member 0 g0) (u32 1)))")), Undefined::Race);
    let observed =
        "(value v0 u32) (tree (atomic v0 add (member 0 g0) (u32 1)) (store (index g1 local-index) (add v0 v0)))";
    assert_eq!(fault(shared(observed)), Undefined::UndefinedOperand);
}

#[test]
fn lanes_leave_a_loop_at_their_own_time() {
    let body = "(variable v0 u32 (data 0)) (tree
        (loop (body (if (ge v0 local-index) (then (break)) (else))) (continuing (store v0 (add v0 (u32 2)))))
        (barrier) (store (index g0 local-index) v0))";
    assert_eq!(shared(body).unwrap().buffers[0].1, [0, 2, 2, 4].map(Permitted::Bits));
    assert_eq!(shared("(tree (loop (body) (continuing)))"), Err(Stop::OutOfFuel));
}

#[test]
fn an_undefined_value_matters_to_execution_only_where_it_is_used() {
    let run = |expr: &str| {
        let body = format!("(variable v0 u32) (tree (store (index g0 local-index) {expr}))");
        interp::execute(&program("(array u32 4) (data 9 9 9 9)", "", &body).unwrap(), 1000).unwrap().buffers[0].1[0]
    };
    assert_eq!(run("(select (bool true) (u32 5) (div (u32 1) v0))"), Some(5));
    assert_eq!(run("(and v0 (u32 0))"), Some(0));
    assert_eq!(run("(add v0 (u32 0))"), None);
}

#[test]
fn static_rules_hold_in_dead_code_too() {
    let cases = [
        (
            "(value v0 u32) (tree (if (bool false) (then (let v0 (div local-index (u32 0)))) (else)))",
            "constant operand",
        ),
        ("(tree (if (bool false) (then (store (index g0 (add (u32 2) (u32 2))) (u32 0))) (else)))", "constant operand"),
        ("(tree (if (lt local-index (u32 9)) (then (barrier)) (else)))", "uniform flow"),
        ("(tree (if (lt local-index (u32 0)) (then (return)) (else)) (barrier))", "uniform flow"),
        (
            "(tree (loop (body (barrier) (if (lt local-index (u32 9)) (then (break)) (else))) (continuing)))",
            "uniform flow",
        ),
        (
            "(pointer v0 u32) (pointer v1 u32) (tree)) (function f1 (variable v0 u32) (tree (call _ f0 v0 v0))",
            "aliases",
        ),
        (
            "(value v0 u32) (tree (if (bool true) (then (let v0 (u32 1))) (else)) (store (member 0 g0) v0))",
            "not in scope",
        ),
        ("(tree (break))", "nothing to break"),
    ];
    for (body, rule) in cases {
        let error = program("(array u32 4) (data 0 0 0 0)", "", body).unwrap_err().to_string();
        assert!(error.contains(rule), "{body}: {error}");
    }
}

#[test]
fn text_errors_name_the_line_and_the_cause() {
    let error = |text: &str| text::parse(text).unwrap_err().to_string();
    assert_eq!(
        error("diverge-program 1\n(global g0 storage u32 (data -1))"),
        "line 2: expected a value of type u32, found \"-1\""
    );
    assert!(error("diverge-program 2").contains("needs a newer diverge"));
    assert!(error(&format!("diverge-program 1 {}", "(".repeat(100_000))).contains("nested more than"));
    let huge = "diverge-program 1 (global g0 private (array (array u32 4000000000) 4000000000)) (function f0 (tree))";
    assert!(error(huge).contains("more than 4 million"));
}

#[test]
fn text_is_read_however_it_was_saved() {
    let clean =
        "diverge-program 1\n(global g0 storage u32 (data 1)) ; a comment\n(function f0 (tree (store g0 (u32 2))))\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n").to_uppercase());
    assert_eq!(text::parse(&saved).unwrap(), text::parse(clean).unwrap());
}
