use crate::support::{assert_close, everywhere};
use diverge_engine::{Array, Engine, Error, Op, Result, Scalar, limits};

#[test]
fn integers_wrap_truncate_and_never_trap() {
    everywhere(|engine| {
        let x = engine.array(&[-7, 7, i32::MIN, i32::MAX])?;
        assert_eq!((&x + 1).to_vec::<i32>()?, [-6, 8, i32::MIN + 1, i32::MIN]);
        assert_eq!((&x / 2).to_vec::<i32>()?, [-3, 3, i32::MIN / 2, i32::MAX / 2]);
        assert_eq!((&x % 4).to_vec::<i32>()?, [-3, 3, 0, 3]);
        assert_eq!((&x >> 33).to_vec::<i32>()?, [-4, 3, i32::MIN / 2, i32::MAX / 2]);
        assert_eq!(x.cast(Scalar::U64)?.to_vec::<u64>()?[0], -7i64 as u64);
        assert_eq!((-x.bitcast(Scalar::U32)?).to_vec::<u32>()?[0], 7);
        let quotient = &x / engine.array(&[0, 7, -1, 0])?;
        assert_eq!(quotient.to_vec::<i32>()?[1], 1);
        Ok(())
    });
}

#[test]
fn bools_convert_and_combine() {
    everywhere(|engine| {
        let (a, b) = (engine.array(&[true, true, false])?, engine.array(&[0.5f32, 0.0, 2.0])?.cast(Scalar::Bool)?);
        assert_eq!((&a ^ &b).to_vec::<bool>()?, [false, true, true]);
        assert_eq!((!&a | &b).cast(Scalar::F64)?.to_vec::<f64>()?, [1.0, 0.0, 1.0]);
        Ok(())
    });
}

#[test]
fn hyperbolic_functions_hold_near_zero_and_far_from_it() {
    everywhere(|engine| {
        let x = engine.array(&[1e-10f32, -200.0, 0.3])?;
        assert_close(&(x.tanh() / &x), &[1.0, 0.005, 0.3f64.tanh() / 0.3]);
        assert_eq!(x.sinh().to_vec::<f32>()?[0], 1e-10);
        Ok(())
    });
}

#[test]
fn width_one_broadcasts_to_any_width_including_zero() {
    everywhere(|engine| {
        let (one, empty) = (engine.array(&[2u64])?, engine.array::<u64>(&[])?);
        assert_eq!((&one * engine.arange(Scalar::U64, 70)?).to_vec::<u64>()?[69], 138);
        assert_eq!((&one + engine.zeros(Scalar::U64, 3)?).to_vec::<u64>()?, [2; 3]);
        assert_eq!((&one + &empty).to_vec::<u64>()?, []);
        assert_eq!(empty.reduce(Op::Min)?.item::<u64>()?, u64::MAX);
        Ok(())
    });
}

#[test]
fn misuse_names_its_cause() -> Result<()> {
    let engine = Engine::default();
    let (floats, integers) = (engine.array(&[1.0f32, 2.0])?, engine.array(&[1, 2, 3])?);
    let message = |result: Result<Array>| result.unwrap_err().to_string();
    assert_eq!(message(Array::apply(Op::Add, &[&floats, &integers])), "`add` does not take (f32, i32)");
    assert_eq!(message(Array::apply(Op::Dot, &[&floats, &floats])), "`dot` does not take (f32, f32)");
    assert_eq!(message(floats.gather(&floats, None)), "an index has type f32, where an integer is needed");
    assert_eq!(Array::apply(Op::Add, &[&floats, &Engine::default().literal(1f32)]).unwrap_err(), Error::ForeignArray);
    assert_eq!(engine.zeros(Scalar::F32, limits::WIDTH + 1).unwrap_err(), Error::TooWide(limits::WIDTH + 1));
    assert!(matches!(engine.zeros(Scalar::F16, 1), Err(Error::Type { .. })));
    assert!(matches!(floats.to_vec::<f64>(), Err(Error::Type { .. })));
    assert!(matches!(floats.item::<f32>(), Err(Error::Count { found: 2, .. })));
    Ok(())
}

#[test]
#[should_panic(expected = "has type u32, where a type that holds the number is needed")]
fn an_operator_refuses_a_number_that_does_not_fit() {
    let _ = Engine::default().literal(1u32) + -1;
}

#[test]
fn a_chain_of_a_million_operations_is_evaluated_and_dropped() -> Result<()> {
    let engine = Engine::new(crate::support::interpreter());
    let start = engine.array(&[0u32, 5])?;
    let chain = |length| (0..length).fold(start.clone(), |sum, _| sum + 1);
    assert_eq!(chain(1_000_000).to_vec::<u32>()?, [1_000_000, 1_000_005]);
    drop(chain(200_000));
    Ok(())
}
