//! The interpreter's own code: scalar instructions on registers that hold one value for each lane. A back end that
//! runs lanes in lockstep can start from it too.

use super::Stop;
use super::compile::{Options, compile};
use crate::flow::Cases;
use crate::ir::{Builtin, Program, Site, Subgroup};
pub use crate::ops::formulas::Slot;
use crate::ops::{Op, approx, integer};
use std::cmp::Ordering;
use std::ops::Range;

#[derive(Default)]
pub struct Code {
    pub instrs: Vec<(Instr, Site)>,
    /// Each function's blocks, in the order in which waiting lanes run them.
    pub blocks: Vec<Block>,
    pub functions: Vec<Range<usize>>,
    pub slot_count: usize,
    /// For each register, whether it is a variable's, which stores may overwrite.
    pub is_variable: Vec<bool>,
    pub constants: Vec<(Slot, u64)>,
    pub builtins: Vec<(Slot, Builtin, usize)>,
    /// Where each global starts: a register if every invocation has its own, else a cell of shared memory.
    pub globals: Vec<u32>,
    pub cell_count: usize,
    pub has_barriers: bool,
}

impl Code {
    /// Code in which no register serves two values: only those of variables and parameters are written twice.
    /// With `binds_buffers` the program is one that [`Compiled`](super::Compiled) takes.
    pub fn single_assignment(program: &Program, binds_buffers: bool) -> Result<Code, Stop> {
        compile(program, Options { binds_buffers, keeps_registers: true, ..Options::default() })
    }
}

pub struct Block {
    pub instrs: Range<usize>,
    pub exit: Exit,
}

pub enum Exit {
    Goto(usize),
    Branch {
        selector: Slot,
        site: Site,
        cases: Cases,
        default: usize,
    },
    Return,
    Unreachable,
    /// No path from here leaves the function.
    Endless,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Region {
    Registers,
    Shared,
    /// Shared memory that nothing writes, so that it has no races.
    ReadOnly,
    /// A buffer that the caller lends. The offset is its global, and the varying part the unchecked index.
    Bound,
}

#[derive(Clone, Copy)]
pub struct Address {
    pub region: Region,
    pub offset: u32,
    /// A further offset for each lane.
    pub varying: Option<Slot>,
}

impl Address {
    pub fn plus(self, offset: usize) -> Address {
        Address { offset: self.offset + offset as u32, ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Instr {
    /// `absorbing` says that one operand may decide the result alone, as in `false && x`.
    Bits {
        op: Op,
        kernel: integer::Kernel,
        absorbing: bool,
        to: Slot,
        args: [Slot; 4],
    },
    Real {
        op: Op,
        exact: fn(f64, f64) -> f64,
        bound: approx::Bound,
        to: Slot,
        args: [Slot; 2],
    },
    Order {
        op: Op,
        holds: fn(Option<Ordering>) -> bool,
        to: Slot,
        args: [Slot; 2],
    },
    Convert {
        to: Slot,
        from: Slot,
    },
    Bitcast {
        to: Slot,
        from: Slot,
    },
    Select {
        to: Slot,
        condition: Slot,
        args: [Slot; 2],
    },
    Copy {
        to: Slot,
        from: Slot,
    },
    Undefine(Slot),
    Require {
        condition: Slot,
        result: Slot,
    },
    /// `to = base + index * stride`, undefined unless the index is below `length`.
    Offset {
        to: Slot,
        base: Slot,
        index: Slot,
        stride: u32,
        length: u32,
    },
    Load {
        to: Slot,
        address: Address,
    },
    Store {
        from: Slot,
        address: Address,
    },
    Atomic {
        op: Op,
        to: Slot,
        value: Slot,
        address: Address,
    },
    Subgroup {
        op: Subgroup,
        to: Slot,
        from: Slot,
    },
    Barrier {
        storage: bool,
    },
    Call(usize),
    /// Notes one leaf of an expression's value, the first time that it runs.
    Observe(Slot),
}
