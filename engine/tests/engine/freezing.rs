use crate::support::everywhere;
use diverge_engine::{Array, Engine, Op, Result, Scalar, Scan, Switch};

/// Calls a function on each list of inputs, frozen and not, and checks how many of the calls were replays.
fn check(replays: u64, calls: &[&[&[f32]]], function: impl Fn(&Engine, &[Array]) -> Result<Vec<Array>>) {
    everywhere(|engine| {
        let mut frozen = engine.freeze(|inputs| function(engine, inputs));
        let contents = |results: Result<Vec<Array>>| results?.iter().map(Array::to_bits).collect::<Result<Vec<_>>>();
        for call in calls {
            let inputs = call.iter().map(|input| engine.array(input)).collect::<Result<Vec<_>>>()?;
            assert_eq!(contents(frozen(&inputs)), contents(function(engine, &inputs)));
            assert_eq!(inputs[0].to_vec::<f32>()?, call[0]);
        }
        let settings = engine.settings();
        if settings.has(Switch::RecordedLoops) {
            assert_eq!(engine.statistics().replays, if settings.has(Switch::Freezing) { replays } else { 0 });
        }
        Ok(())
    });
}

const THREE: &[f32] = &[1.0, 2.0, 3.0];
const OTHER_THREE: &[f32] = &[4.0, 0.0, 9.0];
const FIVE: &[f32] = &[5.0, 4.0, 3.0, 2.0, 1.0];

#[test]
fn a_folded_product_follows_its_input_and_a_plain_literal_does_not() {
    check(2, &[&[THREE], &[FIVE], &[OTHER_THREE]], |engine, inputs| {
        Ok(vec![0.0 * &inputs[0], engine.full(1f32, 3)?, engine.arange(Scalar::U32, inputs[0].extent())?])
    });
}

#[test]
fn widths_that_were_equal_are_checked() {
    let sum = |_: &Engine, inputs: &[Array]| Ok(vec![Array::apply(Op::Add, &[&inputs[0], &inputs[1]])?]);
    check(2, &[&[THREE, THREE], &[FIVE, FIVE], &[FIVE, THREE], &[FIVE, &[1.0]], &[THREE, &[2.0]], &[&[], &[]]], sum);
}

#[test]
fn a_width_or_value_that_was_read_is_checked() {
    check(1, &[&[THREE], &[FIVE], &[OTHER_THREE]], |_, inputs| Ok(vec![inputs[0].sum()? / inputs[0].width() as u32]));
    check(1, &[&[THREE], &[OTHER_THREE], &[&[6.0, 0.0]]], |_, inputs| {
        Ok(vec![&inputs[0] * inputs[0].sum()?.item::<f32>()?])
    });
}

#[test]
fn compression_sets_a_width_of_its_own() {
    check(1, &[&[THREE], &[FIVE], &[&[0.0, 7.0]], &[&[0.0, 0.0]]], |_, inputs| {
        let kept = inputs[0].gather(&inputs[0].gt(1.5).compress()?, None)?;
        Ok(vec![kept.prefix_sum(Scan::default())? + 1.0, kept * 0.0])
    });
}

#[test]
fn a_replay_scatters_to_neither_its_inputs_nor_its_constants() {
    check(2, &[&[THREE], &[FIVE], &[THREE]], |engine, inputs| {
        let mut targets = vec![inputs[0].clone(), engine.array(&[1f32, 1.0])?, engine.zeros(Scalar::F32, 2)?];
        for target in &mut targets {
            target.scatter_reduce(Op::Add, &inputs[0], &engine.literal(1u32), None)?;
        }
        Ok(targets)
    });
}

#[test]
fn gradients_through_a_loop_are_replayed() {
    check(1, &[&[THREE], &[FIVE]], |engine, inputs| {
        let x = inputs[0].with_grad()?;
        engine.while_loop(&[&x + 1.0], |s| Ok(s[0].lt(20.0)), |s| Ok(vec![&s[0] * 2.0 + &x]))?[0].backward()?;
        Ok(vec![x.grad()?])
    });
}

#[test]
fn gradients_pass_through_a_frozen_function() -> Result<()> {
    let engine = Engine::default();
    let mut frozen = engine.freeze(|inputs| Ok(vec![&inputs[0] * &inputs[0]]));
    frozen(&[engine.array(THREE)?])?;
    let x = engine.array(THREE)?.with_grad()?;
    frozen(std::slice::from_ref(&x))?[0].backward()?;
    assert_eq!(x.grad()?.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
    Ok(())
}
