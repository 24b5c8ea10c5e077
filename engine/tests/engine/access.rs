use crate::support::everywhere;
use diverge_engine::{Error, Op, Scalar, Scan};

#[test]
fn a_scatter_shows_through_no_other_handle_or_earlier_read() {
    everywhere(|engine| {
        let mut target = engine.array(&[1, 2, 3])?;
        let (alias, doubled, index) = (target.clone(), &target * 2, engine.array(&[2u32, 1, 0])?);
        target.scatter(&target.clone(), &index, Some(&index.ne(0)))?;
        let between = target.gather(&index, None)?;
        target.scatter_reduce(Op::Add, &between, &engine.literal(0u64), None)?;
        assert_eq!(target.to_vec::<i32>()?, [5, 2, 1]);
        assert_eq!(between.to_vec::<i32>()?, [1, 2, 1]);
        assert_eq!(alias.to_vec::<i32>()?, [1, 2, 3]);
        assert_eq!(doubled.to_vec::<i32>()?, [2, 4, 6]);
        Ok(())
    });
}

#[test]
fn scatters_that_do_not_commute_keep_their_order() {
    everywhere(|engine| {
        let (mut target, first) = (engine.zeros(Scalar::F32, 2)?, engine.literal(0u32));
        target.scatter_reduce(Op::Add, &engine.full(1f32, 70)?, &first, None)?;
        target.scatter_reduce(Op::Min, &engine.full(50f32, 70)?, &first, None)?;
        target.scatter_reduce(Op::Add, &engine.full(1f32, 70)?, &first, None)?;
        assert_eq!(target.to_vec::<f32>()?, [120.0, 0.0]);
        Ok(())
    });
}

#[test]
fn scatter_inc_hands_out_each_count_once_and_keeps_its_width_when_masked() {
    everywhere(|engine| {
        let (mut counters, index) = (engine.array(&[10u32, 20])?, engine.arange(Scalar::U32, 5)? & 1);
        let mut tickets = (counters.scatter_inc(&index, None)? + 1).to_vec::<u32>()?;
        tickets.sort_unstable();
        assert_eq!(tickets, [11, 12, 13, 21, 22]);
        assert_eq!(counters.scatter_inc(&index, Some(&engine.full(false, 5)?))?.to_vec::<u32>()?, [0; 5]);
        assert_eq!(counters.to_vec::<u32>()?, [13, 22]);
        Ok(())
    });
}

#[test]
fn reductions_prefix_sums_and_compression() {
    everywhere(|engine| {
        let x = engine.array(&[3i64, -1, 4, -5])?;
        let reduced = [Op::Add, Op::Mul, Op::Min, Op::Max].map(|op| x.reduce(op)?.item::<i64>());
        assert_eq!(reduced, [1, 60, -5, 4].map(Ok));
        assert_eq!([Op::And, Op::Or].map(|op| x.lt(0).reduce(op)?.item::<bool>()), [Ok(false), Ok(true)]);
        assert_eq!(x.gt(-2).reduce(Op::Xor)?.item::<bool>(), Ok(true));
        assert_eq!(x.prefix_sum(Scan::default())?.to_vec::<i64>()?, [3, 2, 6, 1]);
        assert_eq!(x.prefix_sum(Scan { exclusive: true, reverse: true })?.to_vec::<i64>()?, [-2, -1, -5, 0]);
        assert_eq!(x.gt(0).compress()?.to_vec::<u32>()?, [0, 2]);
        assert_eq!(engine.array(&[1e8f32, 1.0, 1.0, -1e8])?.sum()?.item::<f32>()?, 2.0);
        Ok(())
    });
}

#[test]
fn an_index_outside_the_array_is_an_error_and_leaves_no_half_written_result() {
    everywhere(|engine| {
        let table = engine.array(&[1, 2, 3])?;
        for index in [engine.array(&[0, -1])?, engine.array(&[3u32])?, engine.array(&[1u64 << 32, 0])?] {
            assert_eq!(table.gather(&index, None).and_then(|found| found.eval()), Err(Error::OutOfBounds));
            let mut target = table.clone();
            let written = target.scatter(&engine.literal(9), &index, None).and_then(|()| target.eval());
            assert_eq!(written, Err(Error::OutOfBounds));
            assert_eq!(target.to_vec::<i32>(), Err(Error::OutOfBounds));
        }
        let (nothing, index) = (engine.array::<i32>(&[])?, engine.array(&[0u32, 1])?);
        assert_eq!(nothing.gather(&index, Some(&index.gt(5)))?.to_vec::<i32>()?, [0, 0]);
        assert_eq!(table.to_vec::<i32>()?, [1, 2, 3]);
        Ok(())
    });
}
