//! Programs that run on borrowed buffers, and operations on constants.

use diverge_kernel::interp::{Bound, Compiled, Stop, Undefined, fold};
use diverge_kernel::{Body, Builtin, Expr, Length, Op, Program, Scalar, Space, Stmt, Type};

/// Adds each invocation's element of the first buffer to the first element of the second.
fn float_sum() -> Program {
    let mut program = Program { workgroup_size: [64, 1, 1], ..Program::default() };
    let [terms, total] = [(); 2].map(|()| program.add_global(Space::Storage, Type::array(Scalar::F32.into(), 1), None));
    program.globals.iter_mut().for_each(|global| global.length = Length::Runtime);
    let value = program.global(terms).index(Expr::builtin(Builtin::GlobalId).member(0));
    let target = program.global(total).member(0);
    let add = Stmt::Atomic { op: Op::Add, target, value, result: None, via_subgroup: false };
    program.functions[0].body = Body::Tree(vec![add]);
    program
}

#[test]
fn one_compilation_serves_any_length_and_checks_its_bounds() {
    let compiled = Compiled::new(float_sum()).unwrap();
    let terms: Vec<u8> = (0..130u8).flat_map(|term| f32::from(term).to_le_bytes()).collect();
    let sum = |invocations| {
        let mut total = [0; 4];
        let ran = compiled.run(invocations, &mut [Bound::ReadOnly(&terms), Bound::Writable(&mut total)], u64::MAX);
        ran.map(|_| f32::from_le_bytes(total))
    };
    assert_eq!([0, 3, 130].map(sum), [0.0, 3.0, 8385.0].map(Ok));
    let Err(Stop::Undefined(faults)) = sum(131) else { panic!("the last invocation has no element") };
    assert_eq!((faults[0].kind, faults[0].invocation), (Undefined::OutOfBounds, 130));
}

#[test]
fn other_globals_cannot_be_bound() {
    let mut program = float_sum();
    program.add_global(Space::Workgroup, Type::U32, None);
    assert!(matches!(Compiled::new(program), Err(Stop::Limit(_))));
}

#[test]
fn folding_follows_formulas_and_refuses_what_has_no_value() {
    let of = |scalar: Scalar, op, numbers: &[f64], result: Scalar| {
        let operands: Vec<_> = numbers.iter().map(|&number| (scalar, scalar.encode(number))).collect();
        fold(op, &operands, result).map(|bits| result.to_f64(bits))
    };
    assert_eq!(of(Scalar::F32, Op::Mix, &[2.0, 4.0, 0.25], Scalar::F32), Some(2.5));
    assert_eq!(of(Scalar::I32, Op::Lt, &[-1.0, 0.0], Scalar::Bool), Some(1.0));
    assert_eq!(of(Scalar::I32, Op::Div, &[1.0, 0.0], Scalar::I32), None);
    assert_eq!(of(Scalar::F32, Op::Convert, &[-1.0], Scalar::U32), None);
}
