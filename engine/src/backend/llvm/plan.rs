//! What is decided about the code before any is emitted: where each register lives, and which writes need a mask.

use crate::backend::analysis::{accumulated, address, read, targets, written};
use diverge_kernel::interp::code::{Code, Exit, Region, Slot};
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashMap;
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
    pub accumulated: FxHashMap<u32, (Op, Scalar)>,
    pub has_loops: bool,
    /// Whether the code is for the bulk of a large launch. That has only whole vectors, so it needs no mask, and its
    /// results go past the cache, which saves reading each line first.
    pub is_bulk: bool,
}

/// The blocks that touch a register.
#[derive(Clone, Copy, Default)]
struct Span {
    first: Option<usize>,
    last: usize,
}

impl Plan {
    pub fn new(code: &Code, lanes: u32, is_bound: bool) -> Plan {
        let mut spans = vec![Span::default(); code.slot_count];
        let mut loops: Vec<RangeInclusive<usize>> = Vec::new();
        for (position, block) in code.blocks.iter().enumerate() {
            let mut touch = |slot: Slot| {
                let span = &mut spans[slot.index as usize];
                *span = Span { first: span.first.or(Some(position)), last: position };
            };
            for (instr, _) in &code.instrs[block.instrs.clone()] {
                read(instr).chain(written(instr)).for_each(&mut touch);
            }
            if let Exit::Branch { selector, .. } = block.exit {
                touch(selector);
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
        Plan {
            lanes,
            is_bound,
            homes,
            is_convergent: convergent(code, &loops),
            accumulated: accumulated(code),
            has_loops: !loops.is_empty(),
            is_bulk: false,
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
