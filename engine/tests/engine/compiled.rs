//! What only the back ends that compile have: their own functions, threads, and the choice of when to compile.

use crate::support::{interpreter, on};
use diverge_engine::{Array, Backend, Engine, Level, Op, Result, Scalar};

fn engine(backend: Backend) -> Engine {
    let mut settings = on(backend);
    settings.threads = std::num::NonZero::new(3);
    Engine::new(settings)
}

#[test]
fn functions_are_within_four_ulps_of_the_c_library() -> Result<()> {
    [Backend::Llvm(Level::O1), Backend::Cuda]
        .into_iter()
        .filter(|backend| backend.is_available())
        .try_for_each(functions)
}

fn functions(backend: Backend) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let edges =
        [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e-42, 1e-310, 88.7, -103.0, 709.7, -744.0];
    let mut sample = || (random.f64() - 0.5) * 2f64.powi(random.i32(-12..24) / random.i32(1..4));
    let mut points: [Vec<f64>; 2] = [0, 1].map(|_| (0..4000).map(|_| sample()).collect());
    for (y, x) in edges
        .iter()
        .flat_map(|&y| edges.map(|x| (y, x)))
        .chain((5..308).map(|power| (1.7 * (-10f64).powi(power), 1e-30)))
    {
        points[0].push(y);
        points[1].push(x);
    }
    for (op, count) in
        [Op::Exp, Op::Exp2, Op::Log, Op::Log2, Op::Sin, Op::Cos].map(|op| (op, 1)).into_iter().chain([(Op::Atan2, 2)])
    {
        for scalar in [Scalar::F32, Scalar::F64] {
            let [found, expected] = [engine(backend), Engine::new(interpreter())].map(|engine| {
                let operands = [engine.array(&points[0])?.cast(scalar)?, engine.array(&points[1])?.cast(scalar)?];
                Array::apply(op, &operands.each_ref()[..count])?.to_bits()
            });
            for ((found, expected), x) in found?.into_iter().zip(expected?).zip(&points[0]) {
                let [a, b] = [found, expected].map(|bits| scalar.to_f64(bits));
                let is_near = if b.is_nan() { a.is_nan() } else { a == b || found.abs_diff(expected) <= 4 };
                assert!(is_near && (*x != 0.0 || count == 2 || a == b), "{op} of {x:e} in {scalar}: {a:e} for {b:e}");
            }
        }
    }
    Ok(())
}

#[test]
#[cfg(feature = "llvm")]
fn threads_share_scatters_and_reductions_at_every_level() -> Result<()> {
    const WIDTH: u32 = 700_001;
    for &level in Level::ALL {
        let engine = engine(Backend::Llvm(level));
        let lane = engine.arange(Scalar::U32, WIDTH as usize)?;
        let (mut few, mut many) = (engine.full(1f32, 7)?, engine.zeros(Scalar::U64, 2 * WIDTH as usize)?);
        let mut counter = engine.zeros(Scalar::U32, 1)?;
        few.scatter_reduce(Op::Add, &engine.literal(1f32), &(&lane % 7), None)?;
        many.scatter_reduce(Op::Add, &engine.literal(1u64), &(&lane & 1), None)?;
        let tickets = counter.scatter_inc(&engine.zeros(Scalar::U32, lane.extent())?, None)?;
        assert_eq!(few.to_vec::<f32>()?[..2], [100_002.0, 100_001.0]);
        assert_eq!(many.to_vec::<u64>()?[..3], [350_001, 350_000, 0]);
        assert_eq!(tickets.cast(Scalar::U64)?.sum()?.item::<u64>()?, u64::from(WIDTH) * u64::from(WIDTH - 1) / 2);
        assert_eq!((&lane + 1).to_vec::<u32>()?, (1..=WIDTH).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
#[cfg(feature = "llvm")]
fn results_too_large_for_the_cache_are_whole() -> Result<()> {
    const WIDTH: u32 = (1 << 22) + 5;
    let engine = engine(Backend::Auto);
    let lane = engine.arange(Scalar::U32, WIDTH as usize)?;
    let (is_odd, wide) = ((&lane & 1).eq(1), lane.cast(Scalar::U64)?);
    engine.eval([&is_odd, &wide])?;
    assert!(is_odd.to_vec::<bool>()?.into_iter().eq((0..WIDTH).map(|lane| lane % 2 == 1)));
    assert!(wide.to_vec::<u64>()?.into_iter().eq(0..WIDTH.into()));
    assert_eq!(wide.sum()?.item::<u64>()?, u64::from(WIDTH) * u64::from(WIDTH - 1) / 2);
    assert_eq!(engine.array(&[1; 64])?.gather(&lane, None)?.eval(), Err(diverge_engine::Error::OutOfBounds));
    Ok(())
}

#[test]
#[cfg(feature = "llvm")]
fn only_enough_work_is_compiled() -> Result<()> {
    let engine = Engine::default();
    let compilations = || engine.statistics().compilations;
    (engine.array(&[1; 64])? * 3).eval()?;
    assert_eq!(compilations(), 0);
    (engine.array(&vec![1; 1 << 20])? * 3).eval()?;
    assert_eq!(compilations(), 1);

    // The interpreter starts on this loop and gives up, which must not leave its scatters behind.
    let (mut total, zero) = (engine.zeros(Scalar::U32, 1)?, engine.literal(0u32));
    let body =
        |s: &[Array]| total.scatter_reduce(Op::Add, &engine.literal(1u32), &zero, None).map(|()| vec![&s[0] - 1]);
    engine.while_loop(&[engine.array(&[200_000u32, 3])?], |s| Ok(s[0].gt(0)), body)?;
    assert_eq!((total.item::<u32>()?, compilations()), (200_003, 2));
    Ok(())
}
