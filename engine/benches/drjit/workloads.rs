//! The engine's side of the benchmark. `workloads.py` has the same programs for Dr.Jit.

use diverge_engine::{Array, Engine, Op, Result, Scalar};

const WIDTH: usize = 1 << 24;
const TABLE: usize = 1 << 16;
const REPLAYS: usize = 1000;

/// Traces a workload, given the number of the round.
type Run = Box<dyn FnMut(usize) -> Result<Array>>;

pub struct Workload {
    pub name: &'static str,
    /// Whether it has `WIDTH` elements, and counts towards the mean.
    pub is_large: bool,
    /// Makes the inputs, which is not timed.
    pub prepare: fn(Engine) -> Result<Run>,
}

macro_rules! workloads {
    ($($name:ident: $is_large:literal),+) => {
        &[$(Workload { name: stringify!($name), is_large: $is_large, prepare: $name }),+]
    };
}

pub const ALL: &[Workload] = workloads! {
    first_result: false, arithmetic: true, transcendental: true, gather_scatter: true, reduction: true,
    divergent_loop: true, reverse_ad: true, frozen_replay: false
};

fn scrambled(engine: &Engine, width: usize) -> Result<Array> {
    let bits = engine.arange(Scalar::U32, width)? * 2654435761u32;
    Ok((&bits ^ (&bits >> 15)) * 2246822519u32)
}

fn uniform(engine: &Engine, width: usize) -> Result<Array> {
    ((scrambled(engine, width)? >> 8).cast(Scalar::F32)? * (1.0 / f64::from(1 << 24))).opaque()
}

/// 200 operations, with constants that no earlier round had.
fn first_result(engine: Engine) -> Result<Run> {
    let x = uniform(&engine, 64)?;
    Ok(Box::new(move |turn| {
        let step = |(a, b): (Array, Array), step| ((b - &a * 0.5).abs(), a.min(0.5 + step as f64 / 65536.0));
        Ok((turn * 50..turn * 50 + 50).fold((x.clone(), x.clone()), step).0)
    }))
}

fn arithmetic(engine: Engine) -> Result<Run> {
    let (x, y) = (uniform(&engine, WIDTH)?, (uniform(&engine, WIDTH)? + 0.5).opaque()?);
    Ok(Box::new(move |_| {
        Ok((0..10).fold((x.clone(), y.clone()), |(a, b), _| (a.fma(&x, &b) * 0.5, (b * &y - a).abs())).0)
    }))
}

fn transcendental(engine: Engine) -> Result<Run> {
    let x = uniform(&engine, WIDTH)?;
    Ok(Box::new(move |_| Ok((&x * 6).sin() * (-&x).exp() + (&x + 1).log() * (&x * 3).cos())))
}

fn gather_scatter(engine: Engine) -> Result<Run> {
    let (x, table, index) = (uniform(&engine, WIDTH)?, uniform(&engine, TABLE)?, scrambled(&engine, WIDTH)?.opaque()?);
    Ok(Box::new(move |_| {
        let (mut bins, value) = (engine.zeros(Scalar::F32, TABLE)?, table.gather(&(&index >> 16), None)? * &x);
        bins.scatter_reduce(Op::Add, &value, &((&index >> 4) & (TABLE as u32 - 1)), None)?;
        Ok(bins)
    }))
}

fn reduction(engine: Engine) -> Result<Run> {
    let x = uniform(&engine, WIDTH)?;
    Ok(Box::new(move |_| (&x * &x + 0.25).sum()))
}

fn divergent_loop(engine: Engine) -> Result<Run> {
    let x = uniform(&engine, WIDTH)?;
    Ok(Box::new(move |_| {
        let state = [engine.zeros(Scalar::U32, WIDTH)?, x.clone()];
        let body = |s: &[Array]| Ok(vec![&s[0] + 1, s[1].fma(&s[1], &x * 0.5 + 0.25)]);
        Ok(engine.while_loop(&state, |s| Ok(s[0].lt(64) & s[1].lt(4)), body)?.remove(0))
    }))
}

fn reverse_ad(engine: Engine) -> Result<Run> {
    let values = uniform(&engine, WIDTH)?;
    Ok(Box::new(move |_| {
        let (x, scale) = (values.with_grad()?, engine.array(&[0.75f32])?.with_grad()?);
        let y = (0..4).fold(x.clone(), |y, _| y.fma(&y, &scale).sqrt() * &x);
        let loss = (&y * &y).sum()?;
        loss.backward()?;
        engine.eval([&loss, &x.grad()?, &scale.grad()?])?;
        x.grad()
    }))
}

fn frozen_replay(engine: Engine) -> Result<Run> {
    let (x, y) = (uniform(&engine, 64)?, uniform(&engine, 64)?);
    let mut frozen = engine.freeze(|inputs| Ok(vec![inputs[0].fma(&inputs[1], 0.25) * 0.5]));
    Ok(Box::new(move |_| (0..REPLAYS).try_fold(x.clone(), |a, _| Ok(frozen(&[a, y.clone()])?.remove(0)))))
}
