//! Both modes are checked against finite differences of the engine's own values.

use crate::support::{assert_close, everywhere, interpreter};
use diverge_engine::{Array, Engine, Error, Op, Result, Scalar, Scan};

const POINT: [f64; 4] = [0.3, 0.85, 0.55, 0.12];

fn check_on(engine: &Engine, function: &dyn Fn(&Array) -> Result<Array>) -> Result<()> {
    let x = engine.array(&POINT)?.with_grad()?;
    let y = function(&x)?;
    let weights = engine.arange(Scalar::F64, y.width())? + 1.0;
    let mut gradient = Vec::new();
    for lane in 0..POINT.len() {
        let direction = engine.arange(Scalar::U32, POINT.len())?.eq(lane as u32).cast(Scalar::F64)?;
        let moved = |step: f64| function(&(engine.array(&POINT)? + &direction * step));
        let slope = (moved(1e-6)? - moved(-1e-6)?) / 2e-6;
        assert_close(&engine.tangents(&[(&x, &direction)], &[&y])?[0], &slope.to_vec()?);
        gradient.push((slope * &weights).sum()?.item()?);
    }
    assert!(gradient.iter().any(|&slope| slope != 0.0));
    assert_close(&engine.gradients(&[(&y, &weights)], &[&x])?[0], &gradient);
    Ok(())
}

fn check(function: impl Fn(&Array) -> Result<Array>) {
    everywhere(|engine| check_on(engine, &function));
}

#[test]
fn every_lanewise_operation() -> Result<()> {
    let engine = Engine::new(interpreter());
    let mut checked = 0;
    for (&op, count) in Op::ALL.iter().flat_map(|op| (1..=3).map(move |count| (op, count))) {
        let function = |x: &Array| {
            let operands = [x * 1.1 - 0.2, x * x + 0.4, 1.3 - x];
            let operands = if op == Op::SmoothStep { [x - 1.0, x * x + 1.0, x * 0.5] } else { operands };
            let operands = if op.name().contains("log") || matches!(op, Op::Sqrt | Op::InverseSqrt | Op::Pow) {
                operands.map(|x| x.abs())
            } else {
                operands
            };
            Ok(Array::apply(op, &operands.each_ref()[..count])?.cast(Scalar::F64)? + x)
        };
        if function(&engine.array(&POINT)?).is_ok() {
            println!("{op}");
            check_on(&engine, &function)?;
            checked += 1;
        }
    }
    assert!(checked >= 45, "{checked}");
    Ok(())
}

#[test]
fn reductions_and_broadcasts() {
    check(|x| Ok(x.sum()? * x + x.reduce(Op::Max)? * x.reduce(Op::Mul)? + x.prefix_sum(Scan::default())?));
    check(|x| (x - POINT[1]).reduce(Op::Mul));
}

#[test]
fn gathers_and_scatters() {
    check(|x| {
        let (index, mut target) = (x.engine().array(&[3u32, 3, 0, 1])?, x * x);
        target.scatter(&x.sum()?, &x.engine().array(&[0u32, 2])?, None)?;
        target.scatter_reduce(Op::Add, &x.sin(), &index, Some(&index.ne(1)))?;
        target.scatter_reduce(Op::Max, &(x * 3.0), &index, None)?;
        Ok(target.gather(&index, None)? * target)
    });
}

/// A loop with a branch in it, which uses arrays from outside lane by lane, by index, and from width 1.
fn iterate(x: &Array, counts: [u32; 4]) -> Result<Array> {
    let (engine, scale) = (x.engine(), x.sum()? * 0.3);
    let end = engine.while_loop(
        &[engine.array(&counts)?, x * 2.0, engine.literal(1.0)],
        |s| Ok(s[0].gt(0)),
        |s| {
            let turned = engine.if_else(&(&s[0] & 1).eq(0), &s[1..2], |is_even, args| {
                Ok(vec![if is_even {
                    (&args[0] * x).cos()
                } else {
                    &args[0] * &scale + x.gather(&(&s[0] & 3), None)?
                }])
            })?;
            Ok(vec![&s[0] - 1, turned[0].clone(), &s[2] * 0.9 + &s[1]])
        },
    )?;
    Ok(&end[1] * &end[2])
}

#[test]
fn short_loops_whose_states_are_recomputed() {
    check(|x| iterate(x, [0, 3, 1, 2]));
}

#[test]
fn long_loops_whose_states_are_stored() {
    check(|x| iterate(x, [0, 30, 7, 12]));
}

#[test]
fn loops_in_loops_in_calls() {
    check(|x| {
        let engine = x.engine();
        let twice = |s: &[Array], body: &dyn Fn(&Array) -> Result<Array>| {
            let state = [engine.literal(0u32), s[0].clone()];
            Ok(engine.while_loop(&state, |s| Ok(s[0].lt(2)), |s| Ok(vec![&s[0] + 1, body(&s[1])?]))?.swap_remove(1))
        };
        let index = engine.array(&[0u32, 1, 5, 0])?;
        let mut results = engine.switch(&index, None, 2, std::slice::from_ref(x), |callee, args| match callee {
            0 => Ok(vec![twice(args, &|y| twice(&[y * x], &|z| Ok(z.sin() + y)))?]),
            _ => Ok(vec![(&args[0] - 0.8).sqrt()]),
        })?;
        Ok(results.remove(0))
    });
}

#[test]
fn scatters_inside_loops() {
    check(|x| {
        let (engine, mut sums, mut last) = (x.engine(), x * 0.5, x.exp());
        let (lane, first) = (engine.arange(Scalar::U32, 4)?, engine.literal(0u32));
        let body = |s: &[Array]| {
            sums.scatter_reduce(Op::Add, &s[1], &s[0], None)?;
            last.scatter(&(&s[1] * 2.0), &lane, None)?;
            Ok(vec![&s[0] + 1, &s[1] * x])
        };
        engine.while_loop(&[first, x.clone()], |s| Ok(s[0].lt(&lane)), body)?;
        Ok(sums * last)
    });
}

#[test]
fn backward_accumulates_and_stops_at_detach() {
    everywhere(|engine| {
        let x = engine.array(&[2f32, 3.0])?.with_grad()?;
        let y = &x * x.detach();
        y.backward()?;
        y.cast(Scalar::F64)?.backward()?;
        assert_close(&x.grad()?, &[4.0, 6.0]);
        x.clear_grad()?;
        assert_close(&x.grad()?, &[0.0, 0.0]);
        assert_eq!(y.detach().backward(), Err(Error::NoGradient));
        Ok(())
    });
}

#[test]
fn a_long_chain_is_differentiated_after_its_handles_are_gone() -> Result<()> {
    let x = Engine::new(interpreter()).array(&[1.0, 2.0])?.with_grad()?;
    (0..100_000).fold(x.clone(), |sum, _| sum + &x).backward()?;
    assert_close(&x.grad()?, &[100_001.0; 2]);
    Ok(())
}
