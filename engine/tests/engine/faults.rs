//! Each planted fault changes the outcome of a program of a few operations.

use crate::support::interpreter;
use diverge_engine::{Array, Engine, Fault, Op, Result, Scalar, Scan};

fn witness(fault: Fault, engine: &Engine) -> Result<Array> {
    let (x, index) = (engine.array(&[1f32, 2.0, 4.0])?.with_grad()?, engine.array(&[1u32, 1, 2])?);
    let (mut target, long) = (engine.array(&[0f32; 3])?, engine.array(&[1; 9])?);
    let gradient = |y: Array, x: &Array| y.backward().and_then(|()| x.grad());
    let double_while_small =
        |start: Array| Ok(engine.while_loop(&[start], |s| Ok(s[0].lt(3.0)), |s| Ok(vec![&s[0] * 2.0]))?.remove(0));
    match fault {
        Fault::UnknownVariable => gradient(double_while_small(&x + 1.0)?, &x),
        Fault::LiteralWidth | Fault::FrozenInput => {
            let mut frozen = engine.freeze(|inputs| Ok(vec![&inputs[0] & engine.literal(0)]));
            frozen(&[engine.array(&[1, 2])?])?;
            Ok(frozen(&[long])?.remove(0))
        }
        Fault::MaskedScatterInc => index.clone().scatter_inc(&index, Some(&engine.full(false, 3)?)),
        Fault::ScatterAlias => {
            target.clone().scatter_reduce(Op::Add, &x, &index, None).and_then(|()| engine.eval([])).map(|()| target)
        }
        Fault::StaleRead => target.scatter_reduce(Op::Add, &x, &index, None).and_then(|()| target.gather(&index, None)),
        Fault::FoldedBroadcast => Ok(engine.array(&[1])? + engine.zeros(Scalar::I32, 3)?),
        Fault::ZeroMinus => Ok(0 - long),
        Fault::FoldUnsigned => Ok(engine.literal(-1).lt(0)),
        Fault::NumberingIgnoresOperation => Ok((&x + &x) - (&x * &x)),
        Fault::GatherMask => x.gather(&index, Some(&index.eq(1))),
        Fault::TailLanes => Ok(long + 1),
        Fault::LoopTestsLate => double_while_small(x),
        Fault::BranchScatter => {
            let body = |is_taken, _: &[Array]| {
                if is_taken { target.scatter(&x.sum()?, &index, None) } else { Ok(()) }.map(|()| vec![])
            };
            engine.if_else(&index.eq(2), &[], body).map(|_| target)
        }
        Fault::LastCallee => {
            Ok(engine.switch(&index, None, 3, &[], |callee, _| Ok(vec![engine.literal(callee as u32)]))?.remove(0))
        }
        Fault::BroadcastGradient => engine.literal(1f32).with_grad().and_then(|scale| gradient(&scale * &x, &scale)),
        Fault::GatherGradient => gradient(x.gather(&index, None)?, &x),
        Fault::DetachLeaks => gradient(&x * x.detach(), &x),
        Fault::PrefixCarry => long.prefix_sum(Scan::default()),
        Fault::ReductionIdentity => long.reduce(Op::Min),
        Fault::CoarseSqrt => Ok(x.sqrt()),
    }
}

#[test]
fn every_fault_has_a_small_witness() {
    for &fault in Fault::ALL {
        let engines = [Engine::new(interpreter()), Engine::with_fault(interpreter(), fault)];
        let [sound, faulty] = engines.map(|engine| witness(fault, &engine)?.to_bits());
        assert!(sound.is_ok() && sound != faulty, "{}: {sound:?} and {faulty:?}", fault.name());
        assert_eq!(Fault::named(fault.name()), Some(fault));
    }
}
