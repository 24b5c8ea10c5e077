use crate::support::{everywhere, interpreter};
use diverge_engine::{Array, Backend, Engine, Error, Level, Op, Result, Scalar, Settings, Switch, limits};

#[test]
fn loop_state_is_replaced_all_at_once() {
    everywhere(|engine| {
        let state = [engine.arange(Scalar::U32, 11)?, engine.literal(0u32), engine.literal(1u32), engine.literal(7)];
        let step = |s: &[Array]| Ok(vec![&s[0] - 1, s[2].clone(), &s[1] + &s[2], s[3].clone()]);
        let end = engine.while_loop(&state, |s| Ok(s[0].gt(0)), step)?;
        assert_eq!(end[1].to_vec::<u32>()?, [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55]);
        assert_eq!(end[3].to_vec::<i32>()?, [7; 11]);
        Ok(())
    });
}

#[test]
fn only_the_lanes_that_enter_a_body_gather_and_scatter() {
    everywhere(|engine| {
        let (table, mut visits) = (engine.array(&[5u32, 6, 7])?, engine.zeros(Scalar::U32, 3)?);
        let limit = engine.array(&[2u32, 99, 3, 0])?;
        let results = engine.if_else(&limit.le(3), &[], |is_short, _| {
            if !is_short {
                return Ok(vec![engine.literal(1u32)]);
            }
            let end = engine.while_loop(
                &[engine.literal(0u32), engine.literal(0u32)],
                |s| Ok(s[0].lt(&limit)),
                |s| {
                    visits.scatter_reduce(Op::Add, &engine.literal(1u32), &s[0], None)?;
                    Ok(vec![&s[0] + 1, &s[1] + table.gather(&s[0], None)?])
                },
            )?;
            Ok(vec![end[1].clone()])
        })?;
        assert_eq!(results[0].to_vec::<u32>()?, [11, 1, 18, 0]);
        assert_eq!(visits.to_vec::<u32>()?, [2, 2, 1]);
        Ok(())
    });
}

#[test]
fn a_call_gives_zeros_where_it_is_masked_and_hands_out_slots() {
    everywhere(|engine| {
        let (index, mut counter) = (engine.array(&[2u32, 0, 1, 2])?, engine.array(&[40u32])?);
        let mask = engine.array(&[true, true, true, false])?;
        let results = engine.switch(&index, Some(&mask), 3, &[engine.literal(1u32)], |callee, args| match callee {
            2 => Ok(vec![counter.scatter_inc(&engine.literal(0u32), None)?]),
            _ => Ok(vec![&args[0] + callee as u32]),
        })?;
        assert_eq!(results[0].to_vec::<u32>()?, [40, 1, 2, 0]);
        assert_eq!(counter.item::<u32>()?, 41);
        Ok(())
    });
}

#[test]
fn misuse_of_a_recorded_body_is_an_error_and_the_engine_goes_on() -> Result<()> {
    let engine = Engine::default();
    let (x, mut escaped) = (engine.array(&[1, 2])?, None);
    let inside = |body: &mut dyn FnMut(&Array) -> Result<Vec<Array>>| {
        engine.if_else(&x.gt(1), std::slice::from_ref(&x), |_, args| body(&args[0])).map(drop)
    };
    inside(&mut |arg| Ok(vec![escaped.insert(arg + 1).clone()]))?;
    assert_eq!(escaped.unwrap().eval(), Err(Error::Stale));
    assert_eq!(inside(&mut |arg| Ok(vec![arg.sum()?])), Err(Error::Symbolic));
    let mut target = engine.zeros(Scalar::I32, 3)?;
    let read_back =
        &mut |arg: &Array| target.scatter(arg, arg, None).and_then(|()| Ok(vec![target.gather(arg, None)?]));
    assert_eq!(inside(read_back), Err(Error::ReadWhileWritten));
    let retyped =
        engine.while_loop(std::slice::from_ref(&x), |s| Ok(s[0].lt(0)), |s| Ok(vec![s[0].cast(Scalar::F32)?]));
    assert!(matches!(retyped, Err(Error::Type { .. })));
    assert_eq!((&x + 1).to_vec::<i32>()?, [2, 3]);
    Ok(())
}

#[test]
fn nesting_has_a_limit() -> Result<()> {
    fn nest(x: &Array, depth: usize) -> Result<Vec<Array>> {
        let body = |is_taken, args: &[Array]| {
            if is_taken && depth > 1 { nest(&(&args[0] + 1), depth - 1) } else { Ok(args.to_vec()) }
        };
        x.engine().if_else(&x.gt(0), std::slice::from_ref(x), body)
    }
    let x = Engine::default().array(&[0u32, 1])?;
    assert_eq!(nest(&x, limits::NESTING)?[0].to_vec::<u32>()?, [0, limits::NESTING as u32]);
    assert_eq!(nest(&x, limits::NESTING + 1).unwrap_err(), Error::TooDeep);
    Ok(())
}

#[test]
fn fuel_stops_an_endless_loop() -> Result<()> {
    let all = [interpreter(), interpreter().with(Switch::RecordedLoops, false), Settings::on(Backend::Llvm(Level::O1))];
    for mut settings in all.into_iter().filter(|settings| settings.backend.is_available()) {
        settings.fuel = Some(500);
        let engine = Engine::new(settings);
        let end = engine.while_loop(&[engine.array(&[1u32, 2])?], |s| Ok(s[0].ne(0)), |s| Ok(vec![&s[0] | 1]));
        assert_eq!(end.and_then(|end| end[0].eval()), Err(Error::OutOfFuel));
    }
    Ok(())
}
