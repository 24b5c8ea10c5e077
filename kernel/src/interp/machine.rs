//! Runs [`Code`] on up to 64 lanes in lockstep: workgroups, blocks and calls.

use super::bound::Bound;
use super::code::{Code, Exit};
use super::floats::{Cell, Floats};
use super::memory::SharedCell;
use super::{Fault, Stop, Undefined};
use crate::ir::{Leaves, Program, Site, Space};
use crate::ops::formulas::Slot;
use crate::set_bits;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) const MAX_LANES: usize = 64;

/// A set of lanes.
pub(super) type Mask = u64;

pub(super) struct Machine<'a, F: Floats> {
    program: &'a Program,
    pub code: &'a Code,
    pub lanes: usize,
    /// The registers, lane by lane within each.
    pub bits: Vec<u64>,
    pub slack: Vec<F::Slack>,
    /// For each register, the lanes on which it is undefined.
    pub undefined: Vec<Mask>,
    pub cells: Vec<SharedCell<F::Slack>>,
    /// The caller's buffers, if the program is [`Compiled`](super::Compiled).
    pub bound: Option<Vec<Bound<'a>>>,
    /// The lanes that exist.
    pub launched: Mask,
    pub workgroup: u32,
    pub first_invocation: u32,
    /// The barriers so far that order workgroup memory, and those that order buffers.
    pub epochs: [u32; 2],
    /// The expression that the current instruction comes from.
    pub site: Site,
    pub faults: Vec<Fault>,
    /// The first value of each expression, by the position of its first `Observe`.
    pub observed: FxHashMap<Site, (usize, Leaves)>,
    /// The signed operations that wrapped around, if they are being collected.
    pub overflows: Option<FxHashSet<Site>>,
    pub fuel: u64,
    waiting: Vec<Mask>,
}

impl<'a, F: Floats> Machine<'a, F> {
    pub fn new(program: &'a Program, code: &'a Code, fuel: u64) -> Self {
        let lanes = (program.workgroup_size.iter().product::<u32>() as usize).min(MAX_LANES);
        Self::with_lanes(program, code, fuel, lanes)
    }

    pub fn with_lanes(program: &'a Program, code: &'a Code, fuel: u64, lanes: usize) -> Self {
        let mut machine = Machine {
            program,
            code,
            lanes,
            bits: vec![0; code.slot_count * lanes],
            slack: vec![F::Slack::default(); code.slot_count * lanes],
            undefined: vec![0; code.slot_count],
            cells: vec![SharedCell::default(); code.cell_count],
            bound: None,
            launched: 0,
            workgroup: 0,
            first_invocation: 0,
            epochs: [0; 2],
            site: Site::default(),
            faults: Vec::new(),
            observed: FxHashMap::default(),
            overflows: None,
            fuel,
            waiting: vec![0; code.blocks.len()],
        };
        for &(slot, bits) in &code.constants {
            let range = machine.range(slot);
            match F::load(slot.scalar, bits) {
                Ok((bits, slack)) => {
                    machine.bits[range.clone()].fill(bits);
                    machine.slack[range].fill(slack);
                }
                Err(_) => machine.undefined[slot.index as usize] = Mask::MAX,
            }
        }
        machine.reset(|space| space.is_buffer() || space == Space::Constant);
        machine
    }

    /// Gives the globals in some of the shared spaces their first values.
    fn reset(&mut self, is_chosen: fn(Space) -> bool) {
        for (global, &start) in
            self.program.globals.iter().zip(&self.code.globals).filter(|(global, _)| is_chosen(global.space))
        {
            let (data, mut leaf) = (global.data.as_deref().unwrap_or_default(), 0);
            global.ty.for_each_leaf(&mut |scalar| {
                let value = data.get(leaf).and_then(|&bits| F::load(scalar, bits).ok());
                self.cells[start as usize + leaf] = SharedCell::new(value, global.space.is_buffer());
                leaf += 1;
            });
        }
    }

    pub fn range(&self, slot: Slot) -> std::ops::Range<usize> {
        slot.index as usize * self.lanes..(slot.index as usize + 1) * self.lanes
    }

    pub fn get(&self, register: usize, lane: usize) -> Cell<F::Slack> {
        (self.bits[register * self.lanes + lane], self.slack[register * self.lanes + lane])
    }

    pub fn set(&mut self, register: usize, lane: usize, (bits, slack): Cell<F::Slack>) {
        self.bits[register * self.lanes + lane] = bits;
        self.slack[register * self.lanes + lane] = slack;
    }

    pub fn undefined_in(&self, slot: Slot) -> Mask {
        self.undefined[slot.index as usize]
    }

    /// Records which of the `active` lanes of a register are now undefined.
    pub fn mark(&mut self, register: usize, active: Mask, undefined: Mask) {
        self.undefined[register] = self.undefined[register] & !active | undefined & active;
    }

    /// The lanes on which a register holds `bits`.
    pub fn lanes_with(&self, slot: Slot, bits: u64) -> Mask {
        self.bits[self.range(slot)]
            .iter()
            .enumerate()
            .fold(0, |mask, (lane, &held)| mask | Mask::from(held == bits) << lane)
    }

    /// Records undefined behaviour on `lanes`, if there are any. The run goes on, to find the rest.
    pub fn fault(&mut self, kind: Undefined, lanes: Mask) {
        if lanes != 0 && self.faults.iter().all(|fault| fault.site != self.site) {
            self.faults.push(Fault {
                kind,
                site: self.site,
                invocation: self.first_invocation + lanes.trailing_zeros(),
            });
        }
    }

    /// The lanes of an operation that was given operands it has no result for. The judge reports them, and
    /// otherwise they are returned to become undefined values.
    pub fn no_result(&mut self, kind: Undefined, lanes: Mask) -> Mask {
        if F::JUDGES {
            self.fault(kind, lanes);
        }
        if F::JUDGES || self.bound.is_some() { 0 } else { lanes }
    }

    pub fn run(&mut self) -> Result<(), Stop> {
        let Program { workgroup_size: size, workgroup_count: count, .. } = self.program;
        self.run_invocations(size.iter().chain(count).product())
    }

    /// Runs the first invocations of a dispatch. Past its end, there are further workgroups along x.
    pub fn run_invocations(&mut self, invocations: u32) -> Result<(), Stop> {
        let ended = self.run_workgroups(invocations);
        if self.faults.is_empty() { ended } else { Err(Stop::Undefined(std::mem::take(&mut self.faults))) }
    }

    fn run_workgroups(&mut self, invocations: u32) -> Result<(), Stop> {
        let size: u32 = self.program.workgroup_size.iter().product();
        if size as usize > MAX_LANES && self.code.has_barriers {
            return Err(Stop::Limit("a workgroup with barriers has more than 64 invocations"));
        }
        let mut count = self.program.workgroup_count;
        count[0] = count[0].max(invocations.div_ceil(size) / count[1] / count[2]);
        for workgroup in 0..invocations.div_ceil(size) {
            let present = size.min(invocations - workgroup * size);
            self.workgroup = workgroup;
            self.reset(|space| space == Space::Workgroup);
            for first in (0..present).step_by(MAX_LANES) {
                self.first_invocation = workgroup * size + first;
                self.launched = Mask::MAX >> (MAX_LANES - ((present - first) as usize).min(MAX_LANES));
                self.set_builtins(first, count);
                self.call(self.program.entry().0, self.launched)?;
            }
        }
        Ok(())
    }

    fn set_builtins(&mut self, first_local: u32, count: [u32; 3]) {
        let size = self.program.workgroup_size;
        for &(slot, builtin, axis) in &self.code.builtins {
            let range = self.range(slot);
            for (local, bits) in (first_local..).zip(&mut self.bits[range]) {
                *bits = builtin.value(axis, local, self.workgroup, size, count).into();
            }
        }
    }

    /// Runs a function until all of `lanes` have returned, always taking the earliest block at which some wait.
    pub fn call(&mut self, function: usize, lanes: Mask) -> Result<(), Stop> {
        let code = self.code;
        let (mut position, end) = (code.functions[function].start, code.functions[function].end);
        self.waiting[position] = lanes;
        while position < end {
            let (block, mut active) = (&code.blocks[position], std::mem::take(&mut self.waiting[position]));
            position += 1;
            if active == 0 {
                continue;
            }
            self.fuel = self.fuel.checked_sub(block.instrs.len() as u64 + 1).ok_or(Stop::OutOfFuel)?;
            for index in block.instrs.clone() {
                self.site = code.instrs[index].1;
                self.step(&code.instrs[index].0, index, active)?;
            }
            let default = match block.exit {
                Exit::Goto(target) => target,
                Exit::Branch { selector, site, ref cases, default } => {
                    self.site = site;
                    self.fault(Undefined::UndefinedBranch, self.undefined_in(selector) & active);
                    for &(label, target) in cases {
                        let taken = self.lanes_with(selector, label) & active;
                        self.waiting[target] |= taken;
                        position = if taken == 0 { position } else { position.min(target) };
                        active &= !taken;
                    }
                    default
                }
                Exit::Return => continue,
                Exit::Unreachable => {
                    self.site = Site::default();
                    self.fault(Undefined::Unreachable, active);
                    continue;
                }
                Exit::Endless => return Err(Stop::OutOfFuel),
            };
            self.waiting[default] |= active;
            position = if active == 0 { position } else { position.min(default) };
        }
        Ok(())
    }

    /// The lanes on which an operand is undefined. The judge lets a program copy such a value, but not compute with it.
    pub fn undefined_operands(&mut self, args: &[Slot], active: Mask) -> Mask {
        let undefined = args.iter().fold(0, |mask, &arg| mask | self.undefined_in(arg)) & active;
        if F::JUDGES {
            self.fault(Undefined::UndefinedOperand, undefined);
        }
        undefined
    }

    /// Computes a register lane by lane from operands that are all defined.
    #[inline(always)]
    pub fn map<const N: usize>(
        &mut self,
        to: Slot,
        args: [Slot; N],
        active: Mask,
        compute: impl Fn([Cell<F::Slack>; N]) -> Result<Cell<F::Slack>, Undefined>,
    ) {
        let mut undefined = self.undefined_operands(&args, active);
        for lane in set_bits(active & !undefined) {
            let cell = compute(args.map(|arg| self.get(arg.index as usize, lane))).unwrap_or_else(|kind| {
                undefined |= self.no_result(kind, 1 << lane);
                F::load(to.scalar, to.scalar.encode(1.0)).unwrap_or_default()
            });
            self.set(to.index as usize, lane, cell);
        }
        self.mark(to.index as usize, active, undefined);
    }
}
