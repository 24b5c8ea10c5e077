//! Prints a kernel's blocks and registers. Its words are the lanes, the fuel and the status word's address, and
//! then each buffer's address and length.

use super::access::Accumulator;
use super::assembler::{Assembler, Label, Register, ptx, typed};
use super::{Needs, OUT_OF_FUEL, Options};
use crate::backend::analysis::{accumulated, targets, written};
use crate::error::{Error, Result};
use diverge_kernel::interp::code::{Code, Exit, Instr, Slot};
use diverge_kernel::{Builtin, Op, Scalar};
use rustc_hash::FxHashMap;

const FIRST_BUFFER_WORD: usize = 3;

pub(super) fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::Backend(format!("the CUDA back end lacks {what}"))
}

pub(super) struct Emitter<'a> {
    pub asm: Assembler,
    code: &'a Code,
    options: Options,
    registers: FxHashMap<u32, Register>,
    pub constants: FxHashMap<u32, u64>,
    pub lane: Register,
    /// Each buffer's address and length.
    pub buffers: Vec<[Register; 2]>,
    pub accumulators: FxHashMap<u32, Accumulator>,
    pub needs: Needs,
    /// Why this thread has stopped, if it has, and where it goes then.
    pub status: Register,
    pub stop: Label,
}

pub(super) fn emit(code: &Code, buffers: usize, options: Options) -> Result<(String, Needs)> {
    let asm = Assembler::new(FIRST_BUFFER_WORD + 2 * buffers);
    let (lane, lanes, fuel) = (asm.thread(), asm.short_word(0), asm.word(1));
    let stride = asm.binary(Op::Mul, Scalar::U32, asm.special("%ntid.x"), asm.special("%nctaid.x"));
    let mut registers: FxHashMap<_, _> =
        code.constants.iter().map(|&(slot, bits)| (slot.index, asm.constant(slot.scalar, bits))).collect();
    for &(slot, builtin, axis) in &code.builtins {
        match (builtin, axis) {
            (Builtin::GlobalId, 0) => registers.insert(slot.index, lane),
            (Builtin::GlobalId, _) => registers.insert(slot.index, asm.constant(Scalar::U32, 0)),
            _ => return Err(unsupported(builtin)),
        };
    }
    let mut emitter = Emitter {
        code,
        options,
        registers,
        constants: code.constants.iter().map(|&(slot, bits)| (slot.index, bits)).collect(),
        lane,
        buffers: (0..buffers)
            .map(|buffer| [0, 1].map(|word| asm.word(FIRST_BUFFER_WORD + 2 * buffer + word)))
            .collect(),
        accumulators: FxHashMap::default(),
        needs: Needs::default(),
        status: asm.constant(Scalar::U32, 0),
        stop: asm.label(),
        asm,
    };
    emitter.start_accumulators(code, &accumulated(code))?;

    let (asm, [head, next]) = (&emitter.asm, [(); 2].map(|()| emitter.asm.label()));
    asm.place(head);
    ptx!(asm, "@{} bra {}", asm.binary(Op::Ge, Scalar::U32, lane, lanes), emitter.stop);
    emitter.blocks(fuel, next)?;
    let asm = &emitter.asm;
    asm.place(next);
    ptx!(asm, "add.u32 {lane}, {lane}, {stride}");
    ptx!(asm, "bra {head}");

    asm.place(emitter.stop);
    emitter.flush_accumulators();
    asm.when(asm.test(emitter.status, Op::Ne, 0), || asm.store(Scalar::U32, asm.word(2), emitter.status));
    Ok((emitter.asm.finish(), emitter.needs))
}

impl Emitter<'_> {
    pub fn stop_if(&self, condition: Register, status: u64) {
        ptx!(self.asm, "@{condition} mov.b32 {}, {status}", self.status);
        ptx!(self.asm, "@{condition} bra {}", self.stop);
    }

    fn blocks(&mut self, fuel: Register, end: Label) -> Result<()> {
        let code = self.code;
        let labels: Vec<Label> = code.blocks.iter().map(|_| self.asm.label()).collect();
        for (position, block) in code.blocks.iter().enumerate() {
            self.asm.place(labels[position]);
            code.instrs[block.instrs.clone()].iter().try_for_each(|(instr, _)| self.instr(instr))?;
            let repeated = targets(&block.exit).into_iter().filter(|&target| target <= position).min();
            if let Some(target) = repeated.filter(|_| self.options.is_fueled) {
                let steps = block.instrs.end - code.blocks[target].instrs.start + 1;
                self.stop_if(self.asm.compute(Scalar::Bool, "setp.lt.u64", &[&fuel, &steps]), OUT_OF_FUEL);
                ptx!(self.asm, "sub.u64 {fuel}, {fuel}, {steps}");
                self.needs.is_open = true;
            }
            let last = match block.exit {
                Exit::Goto(target) => labels[target],
                Exit::Branch { selector, ref cases, default, .. } => {
                    let (value, asm) = (self.get(selector), &self.asm);
                    for &(label, target) in cases {
                        let matches = asm.binary(Op::Eq, selector.scalar, value, asm.constant(selector.scalar, label));
                        ptx!(asm, "@{matches} bra {}", labels[target]);
                    }
                    labels[default]
                }
                Exit::Return | Exit::Unreachable => end,
                Exit::Endless => {
                    ptx!(self.asm, "mov.b32 {}, {OUT_OF_FUEL}", self.status);
                    self.needs.is_open = true;
                    self.stop
                }
            };
            ptx!(self.asm, "bra {last}");
        }
        Ok(())
    }

    pub fn get(&mut self, slot: Slot) -> Register {
        *self.registers.entry(slot.index).or_insert_with(|| self.asm.register(slot.scalar))
    }

    fn instr(&mut self, instr: &Instr) -> Result<()> {
        let value = match *instr {
            Instr::Bits { op, args: [a, b, ..], .. }
            | Instr::Real { op, args: [a, b], .. }
            | Instr::Order { op, args: [a, b], .. } => {
                let (scalar, a, b) = (a.scalar, self.get(a), self.get(b));
                if self.options.contracts && scalar.is_float() && matches!(op, Op::Add | Op::Sub | Op::Mul) {
                    // With no rounding named, the driver may fuse it with its neighbour.
                    self.asm.compute(scalar, format_args!("{op}.{}", typed(scalar)), &[&a, &b])
                } else {
                    self.asm.operation(op, scalar, a, b).ok_or_else(|| unsupported(op))?
                }
            }
            Instr::Convert { to, from } => {
                let value = self.get(from);
                self.asm.convert(value, from.scalar, to.scalar)
            }
            Instr::Bitcast { from, .. } | Instr::Copy { from, .. } => self.get(from),
            Instr::Select { condition, args, .. } => {
                let [condition, then, otherwise] = [condition, args[0], args[1]].map(|slot| self.get(slot));
                self.asm.select(condition, then, otherwise)
            }
            Instr::Undefine(slot) => self.asm.constant(slot.scalar, 0),
            Instr::Load { to, address } => {
                let place = self.locate(address, to.scalar)?;
                self.asm.load(to.scalar, place)
            }
            Instr::Store { from, address } => {
                let (value, place) = (self.get(from), self.locate(address, from.scalar)?);
                self.asm.store(from.scalar, place, value);
                return Ok(());
            }
            Instr::Atomic { op, value, address, .. } => self.atomic(op, value, address)?,
            Instr::Require { .. } | Instr::Observe(_) => return Ok(()),
            Instr::Offset { .. } | Instr::Subgroup { .. } | Instr::Barrier { .. } | Instr::Call(_) => {
                return Err(unsupported("calls, barriers, subgroups and local arrays"));
            }
        };
        if let Some(to) = written(instr) {
            let to = self.get(to);
            self.asm.assign(to, value);
        }
        Ok(())
    }
}
