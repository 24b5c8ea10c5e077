//! Each switch really changes what runs.

use crate::support::interpreter;
use diverge_engine::{Array, Engine, Op, Result, Statistics, Switch};

fn saves(switch: Switch, measure: fn(Statistics) -> u64, program: impl Fn(&Array) -> Result<Array>) {
    let [on, off] = [true, false].map(|is_on| {
        let engine = Engine::new(interpreter().with(switch, is_on));
        let result = program(&engine.array(&[1u32, 2, 3]).unwrap()).unwrap().to_bits().unwrap();
        (measure(engine.statistics()), result)
    });
    assert_eq!(on.1, off.1);
    assert!(on.0 < off.0, "{} takes {} with and {} without", switch.name(), on.0, off.0);
}

fn count_up(x: &Array) -> Result<Array> {
    let body = |s: &[Array]| Ok(vec![&s[0] + 1, &s[1] * 3]);
    Ok(x.engine().while_loop(&[x.clone(), x.clone()], |s| Ok(s[0].lt(5)), body)?.remove(0))
}

#[test]
fn simplifications_shorten_kernels() {
    let operations = |statistics: Statistics| statistics.operations;
    saves(Switch::ConstantFolding, operations, |x| Ok(x * (x.engine().literal(3u32) - 2) + 1));
    saves(Switch::ValueNumbering, operations, |x| Ok((x + 1) * (1 + x)));
    saves(Switch::DeadCodeRemoval, operations, |x| Ok([x * 5, x + 1][1].clone()));
    saves(Switch::LoopTrimming, operations, count_up);
}

#[test]
fn fusion_and_recording_save_launches() {
    let launches = |statistics: Statistics| statistics.launches;
    saves(Switch::Fusion, launches, |x| Ok(x * 2 + 1));
    saves(Switch::RecordedLoops, launches, count_up);
}

#[test]
fn the_cache_serves_other_widths() {
    saves(
        Switch::KernelCache,
        |statistics| statistics.kernels,
        |x| {
            (x + 1).eval()?;
            Ok(x.engine().array(&[7u32; 9])? + 1)
        },
    );
}

#[test]
fn a_loss_and_all_its_gradients_take_one_pass() -> Result<()> {
    let engine = Engine::new(interpreter());
    let [x, scale, table] = [&[1.0, 2.0, 3.0][..], &[2.0], &[5.0, 6.0]].map(|values| engine.array(values)?.with_grad());
    let (x, scale, table) = (x?, scale?, table?);
    (&x * &scale * table.gather(&engine.array(&[0, 1, 1])?, None)?).reduce(Op::Add)?.backward()?;
    engine.eval(&[x.grad()?, scale.grad()?, table.grad()?])?;
    assert_eq!((scale.grad()?.item::<f64>()?, table.grad()?.to_vec::<f64>()?), (35.0, vec![2.0, 10.0]));
    assert_eq!(engine.statistics().launches, 1);
    Ok(())
}
