//! Statements with blocks: control flow, frozen functions and derivatives.

use super::{Array, Dual, Failed, Flow, Judge, Reason};
use crate::{Block, Kind, Mode, Stmt};
use diverge_kernel::Scalar;
use diverge_kernel::interp::{Permitted, Undefined};
use diverge_kernel::scalar::Judged;
use std::rc::Rc;

type Arrays = Vec<Rc<Array>>;

impl Judge {
    pub(super) fn with_blocks<'a>(&mut self, stmt: &'a Stmt) -> Result<Arrays, Failed<'a>> {
        match stmt.kind {
            Kind::Freeze(_) => self.frozen_calls(stmt),
            Kind::Forward | Kind::Reverse => self.derivatives(stmt),
            _ => self.control_flow(stmt),
        }
    }

    fn enter<'a>(&mut self, stmt: &'a Stmt, block: &'a Block, args: &[Rc<Array>]) -> Result<(), Failed<'a>> {
        self.depth += 1;
        self.bind(&stmt.params, args.iter().cloned());
        block.body.iter().try_for_each(|inner| self.statement(inner))?;
        self.depth -= 1;
        Ok(())
    }

    fn frozen_calls<'a>(&mut self, stmt: &'a Stmt) -> Result<Arrays, Failed<'a>> {
        let here = |reason| (stmt, reason);
        let (block, mut results) = (&stmt.blocks[0], Vec::new());
        for call in stmt.args.chunks(stmt.params.len()) {
            let args = call.iter().map(|&arg| self.array(arg)).collect::<Result<Arrays, _>>().map_err(here)?;
            self.enter(stmt, block, &args)?;
            for &operand in &block.yields {
                results.push(self.handle(operand).map_err(here)?);
            }
        }
        Ok(results)
    }

    fn derivatives<'a>(&mut self, stmt: &'a Stmt) -> Result<Arrays, Failed<'a>> {
        let inputs = self.seeded_inputs(stmt).map_err(|reason| (stmt, reason))?;
        self.enter(stmt, &stmt.blocks[0], &inputs)?;
        self.read_derivatives(stmt, &inputs).map_err(|reason| (stmt, reason))
    }

    /// In forward mode all lanes are one input. In reverse mode each is its own.
    fn seeded_inputs(&self, stmt: &Stmt) -> Result<Arrays, Reason> {
        // A derivative may pass through the narrowest type at any point, depending on the direction.
        let mut precision = Scalar::F64;
        stmt.walk(&mut |inner| {
            if inner.operands().any(|operand| operand.scalar() == Scalar::F32) {
                precision = Scalar::F32;
            }
        });
        let (one, mut numbers) = (Judged::number(precision, 1.0)?, 0..);
        let mut seeded = |lane: &Dual| {
            let input = numbers.next().filter(|_| stmt.kind == Kind::Reverse).unwrap_or(0);
            Dual { value: lane.value, slopes: vec![(input, one)] }
        };
        let input = |&arg| Ok(Rc::new(Array::of(self.array(arg)?.whole()?.iter().map(&mut seeded).collect())));
        stmt.args.iter().map(input).collect()
    }

    fn read_derivatives(&self, stmt: &Stmt, inputs: &[Rc<Array>]) -> Result<Arrays, Reason> {
        let output = self.array(stmt.blocks[0].yields[0])?;
        let slope = |of: &Dual, input: u32, scalar| -> Result<Dual, Undefined> {
            let found = of.slopes.binary_search_by_key(&input, |&(input, _)| input);
            Ok(found.map_or(Ok(Judged::zero(scalar)), |at| of.slopes[at].1.convert(scalar))?.into())
        };
        if stmt.kind == Kind::Forward {
            let lanes = output.lanes.iter().map(|lane| slope(lane, 0, stmt.results[0].scalar));
            let lanes = lanes.collect::<Result<_, _>>()?;
            return Ok(vec![Rc::new(Array { may_be_uniform: output.may_be_uniform, ..Array::of(lanes) })]);
        }
        let mut sum = Dual::from(Judged::zero(Scalar::F32));
        output.whole()?.iter().try_for_each(|lane| sum.add_slopes(lane.slopes.iter().copied()))?;
        let gradient = |input: &Rc<Array>| {
            let lanes = input.lanes.iter().map(|lane| slope(&sum, lane.slopes[0].0, lane.value.scalar()));
            Ok(Rc::new(Array::of(lanes.collect::<Result<_, _>>()?)))
        };
        inputs.iter().map(gradient).collect()
    }

    fn control_flow<'a>(&mut self, stmt: &'a Stmt) -> Result<Arrays, Failed<'a>> {
        let (args, extent) = self.lane_operands(&stmt.args).map_err(|reason| (stmt, reason))?;
        if extent.width == 0 {
            return Err((stmt, Reason::Widths));
        }
        let outer = self.flow.clone();
        let mut flow = outer.clone().unwrap_or(Flow {
            active: vec![true; extent.width],
            begins_at: self.depth + 1,
            reordered_at: 0,
        });
        if matches!(stmt.kind, Kind::Switch(_) | Kind::Loop { mode: Mode::Compressed, .. }) {
            flow.reordered_at = self.depth + 1;
        }
        self.spend_on_broadcast(&args, flow.active.len()).map_err(|reason| (stmt, reason))?;
        let results = match stmt.kind {
            Kind::Loop { bound, .. } => self.iterate(stmt, bound, &args, flow)?,
            _ => self.branch(stmt, &args, flow)?,
        };
        self.flow = outer;
        let finish = |lanes: Vec<Dual>| {
            let may_be_uniform = lanes.len() > 1 && (self.flow.is_some() || may_be_equal(&lanes));
            Rc::new(Array { may_be_uniform, ..Array::of(lanes) })
        };
        Ok(results.into_iter().map(finish).collect())
    }

    /// Runs a block on the active lanes, and stores what those lanes yield. It runs even if there are none,
    /// because a JIT traces it all the same.
    fn run_lanes<'a>(
        &mut self,
        (stmt, block): (&'a Stmt, &'a Block),
        args: &[Rc<Array>],
        flow: &Flow,
        results: &mut [Vec<Dual>],
    ) -> Result<(), Failed<'a>> {
        let here = |reason| (stmt, reason);
        self.spend(flow.active.len() * (1 + args.len() + results.len())).map_err(here)?;
        self.flow = Some(flow.clone());
        self.enter(stmt, block, args)?;
        let (yielded, _) = self.lane_operands(&block.yields).map_err(here)?;
        self.spend_on_broadcast(&yielded, flow.active.len()).map_err(here)?;
        for (result, array) in results.iter_mut().zip(yielded) {
            (0..result.len()).filter(|&lane| flow.active[lane]).for_each(|lane| result[lane] = array.at(lane).clone());
        }
        Ok(())
    }

    fn branch<'a>(&mut self, stmt: &'a Stmt, args: &[Rc<Array>], flow: Flow) -> Result<Vec<Vec<Dual>>, Failed<'a>> {
        let (selectors, args) = args.split_at(stmt.kind.selectors());
        let case_of = |lane: usize| match selectors {
            _ if !flow.active[lane] => None,
            [index, mask] => mask.at(lane).is_true().then(|| index.at(lane).value.bits() as usize),
            _ => Some(usize::from(!selectors[0].at(lane).is_true())),
        };
        let cases: Vec<_> = (0..flow.active.len()).map(case_of).collect();
        if cases.iter().flatten().any(|&case| case >= stmt.blocks.len()) {
            return Err((stmt, Undefined::OutOfBounds.into()));
        }
        let mut results: Vec<_> =
            stmt.results.iter().map(|result| vec![Judged::zero(result.scalar).into(); cases.len()]).collect();
        for (number, block) in stmt.blocks.iter().enumerate() {
            let active = cases.iter().map(|&case| case == Some(number)).collect();
            self.run_lanes((stmt, block), args, &Flow { active, ..flow }, &mut results)?;
        }
        Ok(results)
    }

    fn iterate<'a>(
        &mut self,
        stmt: &'a Stmt,
        bound: u32,
        initial: &[Rc<Array>],
        mut flow: Flow,
    ) -> Result<Vec<Vec<Dual>>, Failed<'a>> {
        let width = flow.active.len();
        let mut state: Vec<Vec<_>> =
            initial.iter().map(|array| (0..width).map(|lane| array.at(lane).clone()).collect()).collect();
        for iteration in 0.. {
            let param = |(lanes, initial): (&Vec<Dual>, &Rc<Array>)| {
                let may_be_uniform = initial.may_be_uniform || initial.width() < width;
                Rc::new(Array { may_be_uniform, ..Array::of(lanes.clone()) })
            };
            let params: Arrays = state.iter().zip(initial).map(param).collect();
            let mut goes_on = [vec![Dual::from(Judged::zero(Scalar::Bool)); width]];
            self.run_lanes((stmt, &stmt.blocks[0]), &params, &flow, &mut goes_on)?;
            flow.active = goes_on[0].iter().map(Dual::is_true).collect();
            let is_running = flow.active.contains(&true);
            if is_running && iteration == bound {
                return Err((stmt, Reason::Bound));
            }
            if is_running || iteration == 0 {
                self.run_lanes((stmt, &stmt.blocks[1]), &params, &flow, &mut state)?;
            }
            if !is_running {
                break;
            }
        }
        Ok(state)
    }
}

/// Whether one value is permitted on every lane.
fn may_be_equal(lanes: &[Dual]) -> bool {
    let overlaps = |lane: &Dual| match (lanes[0].value.permitted(), lane.value.permitted()) {
        (Permitted::Float { value: a, tolerance: slack }, Permitted::Float { value: b, tolerance }) => {
            (a - b).abs() <= slack + tolerance
        }
        (a, b) => a == b,
    };
    lanes.iter().all(overlaps)
}
