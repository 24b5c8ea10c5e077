//! What only the CUDA back end has: two memories, warps, and launches that are not waited for.

use crate::support::{interpreter, on};
use diverge_engine::{Array, Backend, Engine, Error, Op, Result, Scalar, Scan};
use diverge_kernel::Shape;

const SCALARS: [Scalar; 7] =
    [Scalar::Bool, Scalar::U32, Scalar::I32, Scalar::U64, Scalar::I64, Scalar::F32, Scalar::F64];

fn gpu() -> Engine {
    Engine::new(on(Backend::Cuda))
}

/// The GPU gives the interpreter's bits, or its error.
#[track_caller]
fn assert_agrees(what: impl std::fmt::Debug, compute: impl Fn(&Engine) -> Result<Array>) {
    let [found, expected] = [gpu(), Engine::new(interpreter())].map(|engine| compute(&engine)?.to_bits());
    assert!(found == expected, "{what:?}: {found:x?} for {expected:x?}");
}

/// Small whole numbers, whose sums are exact in any order.
fn sample(engine: &Engine, scalar: Scalar, width: usize) -> Result<Array> {
    let mut random = fastrand::Rng::with_seed(width as u64);
    engine.array(&(0..width).map(|_| random.i32(0..4)).collect::<Vec<_>>())?.cast(scalar)
}

#[test]
fn exact_operations_give_the_interpreters_bits() {
    let inexact = |op: &Op| (Op::Fma as usize..=Op::Tanh as usize).contains(&(*op as usize)) && *op != Op::Sqrt;
    for (op, scalar) in Op::ALL.iter().filter(|op| !inexact(op)).flat_map(|&op| SCALARS.map(|scalar| (op, scalar))) {
        let count = match op.shape() {
            Shape::Same(count) | Shape::Test(count) => count,
            Shape::Shift => 2,
            _ => continue,
        };
        let floats =
            [0.5, 1.5, 2.5, 0.499_999_97, 3.0, 8_388_609.0].map(|x| if op == Op::Sqrt { [x, x] } else { [x, -x] });
        let values: Vec<u64> = match scalar {
            Scalar::F32 | Scalar::F64 if matches!(op, Op::Rem | Op::Mod) => {
                [7.0, -2.0, 4.0].map(|x| scalar.encode(x)).into()
            }
            Scalar::F32 | Scalar::F64 => floats.as_flattened().iter().map(|&x| scalar.encode(x)).collect(),
            _ if matches!(op, Op::Div | Op::Rem | Op::Mod) => vec![1, 3, 77, -7i64 as u64, u64::MAX, 1 << 30],
            _ => vec![0, 1, 6, 33, 65, -7i64 as u64, u64::MAX, 1 << 31, 1 << 63],
        };
        let operand = |period: usize| {
            (0..values.len().pow(2)).map(|lane| values[lane / period % values.len()]).collect::<Vec<_>>()
        };
        assert_agrees((op, scalar), |engine| {
            let [a, b] = [1, values.len()].map(|period| engine.array_bits(scalar, &operand(period)));
            Array::apply(op, &[&a?, &b.clone()?, &b?][..count])
        });
    }
    for (from, to) in SCALARS.into_iter().flat_map(|from| SCALARS.map(|to| (from, to))) {
        let least = if from.is_float() && !to.is_signed() { 0 } else { -5 };
        assert_agrees((from, to), |engine| engine.array(&[least, 0, 1, 16_777_217])?.cast(from)?.cast(to));
    }
}

#[test]
fn reductions_and_atomics_combine_every_lane() {
    let ops = [Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor];
    for (op, scalar) in ops.into_iter().flat_map(|op| SCALARS.map(|scalar| (op, scalar))) {
        assert_agrees((op, scalar), |engine| sample(engine, scalar, 301)?.reduce(op));
        assert_agrees((op, scalar), |engine| {
            let (mut bins, index) = (sample(engine, scalar, 9)?, engine.arange(Scalar::U32, 40)? % 9);
            bins.scatter_reduce(op, &sample(engine, scalar, 40)?, &index, None).map(|()| bins)
        });
    }
    // More lanes than the mock's one multiprocessor has threads.
    assert_agrees("a long sum", |engine| sample(engine, Scalar::F32, 20_001)?.sum());
}

#[test]
fn prefix_sums_and_compression_carry_between_warps() {
    for width in [0, 1, 31, 32, 33, 1024, 1057] {
        for (scalar, exclusive, reverse) in
            [(Scalar::I32, false, false), (Scalar::F32, true, false), (Scalar::U64, true, true)]
        {
            assert_agrees((width, scalar), |engine| {
                sample(engine, scalar, width)?.prefix_sum(Scan { exclusive, reverse })
            });
        }
        assert_agrees(width, |engine| sample(engine, Scalar::Bool, width)?.compress());
    }
}

#[test]
fn a_kernel_may_have_more_buffers_than_parameters() {
    assert_agrees("a sum of 300 arrays", |engine| {
        (0..300).try_fold(engine.literal(0), |sum, term| Ok(sum + engine.array(&[term, 1])?))
    });
}

#[test]
fn a_failed_kernel_spoils_nothing_else() -> Result<()> {
    let mut settings = on(Backend::Cuda);
    settings.fuel = Some(1000);
    let engine = Engine::new(settings);
    let table = engine.array(&[1, 2, 3])?;
    for index in [engine.array(&[0, -1])?, engine.arange(Scalar::U32, 4)?, engine.literal(1u64 << 32)] {
        assert_eq!(table.gather(&index, None)?.eval(), Err(Error::OutOfBounds));
    }
    let endless = engine.while_loop(std::slice::from_ref(&table), |s| Ok(s[0].gt(0)), |s| Ok(vec![&s[0] | 1]))?;
    assert_eq!(endless[0].eval(), Err(Error::OutOfFuel));
    assert_eq!(table.gather(&engine.array(&[2, 0])?, None)?.to_vec::<i32>()?, [3, 1]);
    Ok(())
}

#[test]
fn work_moves_to_the_gpu_when_it_is_large_and_arrays_follow() -> Result<()> {
    let engine = Engine::new(on(Backend::AutoCuda));
    let mut small = (engine.array(&[1u32, 2])? * 3).opaque()?;
    assert_eq!(engine.statistics().compilations, 0);
    let index = engine.arange(Scalar::U32, 300_000)? & 1;
    small.scatter_reduce(Op::Add, &engine.literal(1u32), &index, None)?;
    assert_eq!((small.to_vec::<u32>()?, engine.statistics().compilations), (vec![150_003, 150_006], 1));

    // A write on the host must reach the next kernel on the GPU.
    small.scatter(&engine.literal(5u32), &engine.literal(0u32), None)?;
    small.eval()?;
    assert_eq!(engine.statistics().compilations, 1);
    engine.set_settings(on(Backend::Cuda));
    assert_eq!((small + 1).to_vec::<u32>()?, [6, 150_007]);
    Ok(())
}
