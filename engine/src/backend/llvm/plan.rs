//! What is decided about the code before any is emitted: where each register lives, and which writes need a mask.

use crate::trace::identity;
use diverge_kernel::interp::code::{Address, Code, Exit, Instr, Region, Slot};
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// Written and read within one block.
    Block,
    /// Written once, and read in later blocks before any lane can write it again.
    Function,
    /// Lanes that are not running keep their value.
    Variable,
    /// In the frame, which all functions share and addresses can index.
    Frame,
}

pub(super) struct Plan {
    pub lanes: u32,
    /// Whether the globals are bound buffers. Otherwise buffer 0 is all shared memory, and buffer 1 the frame.
    pub is_bound: bool,
    pub homes: Vec<Home>,
    /// For each block, whether all lanes that enter its function run it together, once.
    pub is_convergent: Vec<bool>,
    /// The bound buffers that are only ever combined into, by one operation whose old values nothing reads.
    pub accumulated: FxHashMap<u32, (Op, Scalar)>,
    pub has_loops: bool,
}

pub(super) fn targets(exit: &Exit) -> SmallVec<[usize; 2]> {
    match exit {
        Exit::Goto(target) => smallvec![*target],
        Exit::Branch { cases, default, .. } => cases.iter().map(|&(_, target)| target).chain([*default]).collect(),
        _ => SmallVec::new(),
    }
}

fn address(instr: &Instr) -> Option<Address> {
    match *instr {
        Instr::Load { address, .. } | Instr::Store { address, .. } | Instr::Atomic { address, .. } => Some(address),
        _ => None,
    }
}

pub(super) fn written(instr: &Instr) -> Option<Slot> {
    use Instr::*;
    match *instr {
        Bits { to, .. } | Real { to, .. } | Order { to, .. } | Convert { to, .. } | Bitcast { to, .. } => Some(to),
        Select { to, .. } | Copy { to, .. } | Undefine(to) | Offset { to, .. } | Load { to, .. } => Some(to),
        Atomic { to, .. } | Subgroup { to, .. } => Some(to),
        Require { .. } | Store { .. } | Barrier { .. } | Call(_) | Observe(_) => None,
    }
}

fn read(instr: &Instr) -> impl Iterator<Item = Slot> {
    use Instr::*;
    let slots: SmallVec<[Slot; 4]> = match *instr {
        Bits { args, .. } => args.into(),
        Real { args, .. } | Order { args, .. } => args[..].into(),
        Convert { from, .. } | Bitcast { from, .. } | Copy { from, .. } | Store { from, .. } => smallvec![from],
        Atomic { value: from, .. } | Subgroup { from, .. } => smallvec![from],
        Select { condition, args, .. } => smallvec![condition, args[0], args[1]],
        Offset { base, index, .. } => smallvec![base, index],
        Undefine(_) | Require { .. } | Load { .. } | Barrier { .. } | Call(_) | Observe(_) => SmallVec::new(),
    };
    slots.into_iter().chain(address(instr).and_then(|address| address.varying))
}

/// The blocks that touch a register.
#[derive(Clone, Copy, Default)]
struct Span {
    first: Option<usize>,
    last: usize,
    is_read: bool,
}

impl Plan {
    pub fn new(code: &Code, lanes: u32, is_bound: bool) -> Plan {
        let mut spans = vec![Span::default(); code.slot_count];
        let mut loops: Vec<RangeInclusive<usize>> = Vec::new();
        for (position, block) in code.blocks.iter().enumerate() {
            let mut touch = |slot: Slot, is_read: bool| {
                let span = &mut spans[slot.index as usize];
                *span = Span { first: span.first.or(Some(position)), last: position, is_read: span.is_read || is_read };
            };
            for (instr, _) in &code.instrs[block.instrs.clone()] {
                read(instr).for_each(|slot| touch(slot, true));
                written(instr).into_iter().for_each(|slot| touch(slot, false));
            }
            if let Exit::Branch { selector, .. } = block.exit {
                touch(selector, true);
            }
            loops.extend(
                targets(&block.exit).into_iter().filter(|&target| target <= position).map(|target| target..=position),
            );
        }
        let is_indexed =
            code.instrs.iter().any(|(instr, _)| address(instr).is_some_and(|at| at.region == Region::Registers));
        let function_of = |block: usize| code.functions.partition_point(|function| function.end <= block);
        let home = |(span, &is_variable): (&Span, &bool)| match span.first {
            _ if is_variable && is_indexed => Home::Frame,
            Some(first) if function_of(first) != function_of(span.last) => Home::Frame,
            _ if is_variable => Home::Variable,
            Some(first) if first == span.last => Home::Block,
            Some(first) if can_be_overwritten(&loops, first, span.last) => Home::Variable,
            _ => Home::Function,
        };
        let mut homes: Vec<Home> = spans.iter().zip(&code.is_variable).map(home).collect();
        if !is_bound {
            code.builtins.iter().for_each(|(slot, ..)| homes[slot.index as usize] = Home::Frame);
        }
        let accumulated = accumulated(code, &spans);
        Plan {
            lanes,
            is_bound,
            homes,
            is_convergent: convergent(code, &loops),
            accumulated,
            has_loops: !loops.is_empty(),
        }
    }
}

/// Whether other lanes may run block `first` again while a lane that still needs its value waits.
fn can_be_overwritten(loops: &[RangeInclusive<usize>], first: usize, mut last: usize) -> bool {
    // A value that is read in a later loop is needed until that loop ends. Loops come in the order of their ends.
    for later in loops.iter().filter(|later| *later.start() > first) {
        last = if later.contains(&last) { *later.end() } else { last };
    }
    loops.iter().any(|around| around.contains(&first) && *around.end() < last)
}

fn convergent(code: &Code, loops: &[RangeInclusive<usize>]) -> Vec<bool> {
    let mut is_convergent = Vec::with_capacity(code.blocks.len());
    for function in &code.functions {
        let mut farthest = function.start;
        for position in function.clone() {
            is_convergent.push(farthest == position && !loops.iter().any(|around| around.contains(&position)));
            let exit = &code.blocks[position].exit;
            let leaves_early = matches!(exit, Exit::Return).then_some(function.end);
            farthest = targets(exit).into_iter().chain(leaves_early).fold(farthest, usize::max);
        }
    }
    is_convergent
}

fn accumulated(code: &Code, spans: &[Span]) -> FxHashMap<u32, (Op, Scalar)> {
    let mut uses = FxHashMap::default();
    for (instr, _) in &code.instrs {
        let Some(Address { region: Region::Bound, offset: buffer, .. }) = address(instr) else { continue };
        let combines = match *instr {
            Instr::Atomic { op, to, .. } if !spans[to.index as usize].is_read => Some((op, to.scalar)),
            _ => None,
        };
        let combines = combines.filter(|&(op, scalar)| identity(op, scalar).is_ok());
        uses.entry(buffer).and_modify(|known| *known = combines.filter(|_| *known == combines)).or_insert(combines);
    }
    uses.into_iter().filter_map(|(buffer, combines)| Some((buffer, combines?))).collect()
}
