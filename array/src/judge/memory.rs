//! Gathers and scatters.

use super::{Array, Dual, Extent, Judge, Reason};
use crate::Operand;
use diverge_kernel::interp::Undefined::{OutOfBounds, Race};
use diverge_kernel::scalar::Judged;
use diverge_kernel::{Op, Scalar};
use std::collections::HashSet;
use std::rc::Rc;

/// Where each lane of a gather or scatter goes.
struct Access {
    memory: Rc<Array>,
    /// The operands after the array that is indexed.
    operands: Vec<Rc<Array>>,
    extent: Extent,
    /// `None` for a masked or idle lane.
    positions: Vec<Option<usize>>,
}

impl Judge {
    fn access(&mut self, args: &[Operand], writes: bool) -> Result<Access, Reason> {
        let memory = self.array(args[0])?;
        // Having no mask goes with any width, where a mask of width 1 does not go with width 0.
        let is_masked = args[args.len() - 1] != Operand::UNMASKED;
        let (operands, extent) = self.lane_operands(&args[1..args.len() - usize::from(!is_masked)])?;
        let width = memory.whole()?.len();
        if width == 0 && extent.width > 0 {
            return Err(OutOfBounds.into());
        }
        // How often a lane writes must not depend on how wide a JIT makes it.
        if writes && (extent.may_be_uniform || self.flow.as_ref().is_some_and(|flow| flow.active.len() != extent.width))
        {
            return Err(Reason::UniformWidth);
        }
        self.spend(extent.width + if writes { width } else { 0 })?;
        self.spend_on_broadcast(&[&operands[..], std::slice::from_ref(&memory)].concat(), extent.width)?;
        let position = |lane: usize| {
            let is_idle = self.flow.as_ref().is_some_and(|flow| !flow.active[lane]);
            let is_skipped = if writes { is_idle } else { !self.is_computed(extent, lane) };
            if is_skipped || (is_masked && !operands[args.len() - 2].at(lane).is_true()) {
                return Ok(None);
            }
            let position = operands[args.len() - 3].at(lane).value.bits() as usize;
            if position < width { Ok(Some(position)) } else { Err(OutOfBounds) }
        };
        let positions = (0..extent.width).map(position).collect::<Result<_, _>>()?;
        Ok(Access { memory, operands, extent, positions })
    }

    pub(super) fn gather(&mut self, args: &[Operand], scalar: Scalar) -> Result<Array, Reason> {
        let Access { memory, extent, positions, .. } = self.access(args, false)?;
        let read =
            |position: &Option<usize>| position.map_or(Judged::zero(scalar).into(), |at| memory.lanes[at].clone());
        Ok(extent.array(positions.iter().map(read).collect()))
    }

    pub(super) fn scatter(&mut self, op: Option<Op>, args: &[Operand]) -> Result<(), Reason> {
        let Access { memory, operands, positions, .. } = self.access(args, true)?;
        let mut lanes = memory.lanes.clone();
        for (lane, position) in positions.into_iter().enumerate().filter_map(|(lane, at)| Some((lane, at?))) {
            let value = operands[0].at(lane);
            lanes[position] = match op {
                Some(op) => Dual::apply(op, &[&lanes[position], value], args[0].scalar())?,
                None if self.stored.insert((target_id(args), position)) => value.clone(),
                None => return Err(Race.into()),
            };
        }
        self.replace_target(args, lanes);
        Ok(())
    }

    pub(super) fn scatter_inc(&mut self, args: &[Operand]) -> Result<Array, Reason> {
        // Unlike the other accesses, it takes a missing mask for one of width 1.
        self.lane_operands(&args[1..])?;
        let Access { memory, positions, .. } = self.access(args, true)?;
        let (mut counters, one) = (memory.lanes.clone(), Dual::from(Judged::load(Scalar::U32, 1)?));
        let mut found = vec![one.clone(); positions.len()];
        for (lane, position) in positions.iter().enumerate().filter_map(|(lane, &at)| Some((lane, at?))) {
            let raised = Dual::apply(Op::Add, &[&counters[position], &one], Scalar::U32)?;
            found[lane] = std::mem::replace(&mut counters[position], raised);
        }
        self.replace_target(args, counters);
        let distinct: HashSet<_> = positions.iter().flatten().collect();
        let is_open = self.flow.is_some() || distinct.len() < positions.len();
        let counters = is_open.then(|| positions.iter().map(|position| position.map(|at| at as u64)).collect());
        Ok(Array { counters, ..Array::of(found) })
    }

    fn replace_target(&mut self, args: &[Operand], lanes: Vec<Dual>) {
        if let Some((array, _)) = &mut self.bindings[target_id(args) as usize] {
            *array = Rc::new(Array::of(lanes));
        }
    }
}

fn target_id(args: &[Operand]) -> u32 {
    args[0].var().expect("a checked scatter writes to a variable").id
}
