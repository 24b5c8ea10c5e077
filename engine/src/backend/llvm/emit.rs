//! Functions, blocks and registers.
//!
//! As in the interpreter, blocks run in order, each with the mask of the lanes that wait at it, and a jump backwards
//! is taken while any lane wants it.

use super::Options;
use super::access::Memory;
use super::plan::{Home, Plan};
use super::runtime::Status;
use super::simd::{Opcode, Simd, Value, built};
use crate::backend::analysis::{targets, written};
use crate::error::{Error, Result};
use crate::trace::identity;
use diverge_kernel::interp::code::{Code, Exit, Instr, Slot};
use diverge_kernel::{Builtin, Op, Scalar, Subgroup};
use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::{FunctionValue, PointerValue};
use rustc_hash::FxHashMap;

pub(super) const ENTRY: &str = "entry";
/// A block of fewer instructions is cheaper to run with no lanes than to test for.
const SKIPPED_FROM: usize = 24;

pub(super) fn emit<'c>(
    context: &'c Context,
    module: &Module<'c>,
    code: &Code,
    plan: &Plan,
    options: Options,
) -> Result<()> {
    let (pointer, word) = (context.ptr_type(inkwell::AddressSpace::default()).into(), context.i32_type());
    let mut functions = Vec::new();
    let constants = code.constants.iter().map(|&(slot, bits)| (slot.index, bits)).collect();
    for position in 0..code.functions.len() {
        let is_entry = position + 1 == code.functions.len();
        let function = if is_entry {
            module.add_function(ENTRY, word.fn_type(&[pointer, pointer, word.into(), word.into()], false), None)
        } else {
            let mask = word.vec_type(plan.lanes).into();
            module.add_function("", word.fn_type(&[pointer, pointer, mask], false), Some(Linkage::Internal))
        };
        let simd = Simd::new(context, module, function, plan.lanes);
        let mut emitter = Emitter {
            code,
            plan,
            options,
            functions: &functions,
            constants: &constants,
            values: FxHashMap::default(),
            places: FxHashMap::default(),
            waiting: FxHashMap::default(),
            mask: simd.constant(Scalar::Bool, 1),
            is_convergent: true,
            memory: Memory::new(&simd),
            simd,
        };
        if is_entry { emitter.entry(position) } else { emitter.callee(position) }?;
        functions.push(function);
    }
    Ok(())
}

pub(super) struct Emitter<'a, 'c> {
    pub simd: Simd<'a, 'c>,
    pub plan: &'a Plan,
    code: &'a Code,
    options: Options,
    functions: &'a [FunctionValue<'c>],
    pub constants: &'a FxHashMap<u32, u64>,
    /// The registers that need no place on the stack.
    values: FxHashMap<u32, Value<'c>>,
    places: FxHashMap<u32, PointerValue<'c>>,
    /// For each block, the lanes that wait at it.
    waiting: FxHashMap<usize, PointerValue<'c>>,
    /// The lanes that run the current block, and whether those are all that entered the function.
    pub mask: Value<'c>,
    pub is_convergent: bool,
    pub memory: Memory<'c>,
}

pub(super) fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::Backend(format!("the LLVM back end lacks {what}"))
}

impl<'c> Simd<'_, 'c> {
    pub fn argument(&self, position: u32) -> Value<'c> {
        self.function.get_nth_param(position).expect("the function has this parameter")
    }

    /// Leaves the function with `status`, a `u32`, if a single bool holds.
    fn stop_if(&self, condition: Value<'c>, status: Value<'c>) {
        let stop = self.block();
        let rarely = self.intrinsic("llvm.expect", &[condition, self.single(Scalar::Bool, 0)]);
        self.jump_if(rarely, stop);
        let builder = self.context.create_builder();
        builder.position_at_end(stop);
        built(builder.build_return(Some(&status)));
    }

    pub fn fail_if(&self, condition: Value<'c>, status: Status) {
        self.stop_if(condition, self.single(Scalar::U32, status as u64));
    }

    fn finish(&self) {
        built(self.builder.build_return(Some(&self.single(Scalar::U32, Status::Finished as u64))));
    }
}

impl<'c> Emitter<'_, 'c> {
    /// Runs the entry point on one vector of invocations after another. There is at least one.
    fn entry(&mut self, function: usize) -> Result<()> {
        let simd = &self.simd;
        let (cursor, end, head) = (simd.variable(simd.argument(2)), simd.argument(3), simd.block());
        simd.enter(head);
        let (first, lanes) = (simd.load(end.get_type(), cursor), simd.single(Scalar::U32, simd.lanes.into()));
        let left = simd.binary(Opcode::Sub, end, first);
        let mask = match self.plan.is_bulk {
            true => simd.constant(Scalar::Bool, 1),
            false => simd.compare(IntPredicate::SLT, simd.positions(), simd.splat(Scalar::U32, left)),
        };
        for &(slot, builtin, axis) in self.code.builtins.iter().filter(|_| self.plan.is_bound) {
            let value = match (builtin, axis) {
                (Builtin::GlobalId, 0) => {
                    self.memory.set_ramp(slot, first, simd.compare(IntPredicate::UGE, left, lanes));
                    simd.binary(Opcode::Add, simd.splat(Scalar::U32, first), simd.positions())
                }
                (Builtin::GlobalId, _) => simd.constant(Scalar::U32, 0),
                _ => return Err(unsupported(format_args!("{builtin} in a kernel on bound buffers"))),
            };
            self.values.insert(slot.index, value);
        }
        self.blocks(function, mask)?;
        let simd = &self.simd;
        simd.store(cursor, simd.binary(Opcode::Add, first, lanes));
        simd.jump_if(simd.compare(IntPredicate::UGT, left, lanes), head);
        self.flush_accumulators()?;
        if self.plan.is_bulk {
            self.simd.fence();
        }
        self.simd.finish();
        Ok(())
    }

    fn callee(&mut self, function: usize) -> Result<()> {
        self.blocks(function, self.simd.argument(2))?;
        self.simd.finish();
        Ok(())
    }

    fn waiting_at(&mut self, block: usize) -> (PointerValue<'c>, Value<'c>) {
        let (simd, none) = (&self.simd, self.simd.constant(Scalar::Bool, 0));
        let place = *self.waiting.entry(block).or_insert_with(|| simd.variable(none));
        (place, simd.load(none.get_type(), place))
    }

    fn blocks(&mut self, function: usize, entering: Value<'c>) -> Result<()> {
        let (code, none) = (self.code, self.simd.constant(Scalar::Bool, 0));
        let positions = code.functions[function].clone();
        let starts: Vec<BasicBlock> = positions.clone().map(|_| self.simd.block()).collect();
        for position in positions.clone() {
            // LLVM cannot see that no lane still waits from the last vector of invocations.
            let (place, _) = self.waiting_at(position);
            self.simd.store(place, if position == positions.start { entering } else { none });
        }
        for position in positions.clone() {
            let block = &code.blocks[position];
            let instrs = &code.instrs[block.instrs.clone()];
            self.simd.enter(starts[position - positions.start]);
            let (place, waiting) = self.waiting_at(position);
            self.simd.store(place, none);
            self.is_convergent = self.plan.is_convergent[position];
            self.mask = if self.is_convergent { entering } else { waiting };
            let is_call = |(instr, _): &(Instr, _)| matches!(instr, Instr::Call(_));
            let after =
                (!self.is_convergent && (instrs.len() >= SKIPPED_FROM || instrs.iter().any(is_call))).then(|| {
                    instrs.iter().filter_map(|(instr, _)| written(instr)).for_each(|slot| self.forget(slot));
                    let (simd, after) = (&self.simd, self.simd.block());
                    simd.jump_if(simd.binary(Opcode::Xor, simd.any(self.mask), simd.single(Scalar::Bool, 1)), after);
                    after
                });
            instrs.iter().try_for_each(|(instr, _)| self.instr(instr))?;
            self.exit(&block.exit);
            after.into_iter().for_each(|after| self.simd.enter(after));
            let mut earlier = targets(&block.exit);
            earlier.sort_unstable();
            for target in earlier.into_iter().filter(|&target| target <= position) {
                self.burn(block.instrs.end - code.blocks[target].instrs.start + 1);
                let (_, waiting) = self.waiting_at(target);
                self.simd.jump_if(self.simd.any(waiting), starts[target - positions.start]);
            }
        }
        Ok(())
    }

    /// Tells LLVM that a value need not be kept from the last time that its block ran.
    fn forget(&mut self, slot: Slot) {
        if self.plan.homes[slot.index as usize] == Home::Function {
            self.set(slot, self.simd.constant(slot.scalar, 0));
        }
    }

    fn burn(&self, steps: usize) {
        if self.options.is_fueled {
            let (simd, place) = (&self.simd, self.simd.argument(1).into_pointer_value());
            let (fuel, steps) = (simd.load(simd.element(Scalar::U64), place), simd.single(Scalar::U64, steps as u64));
            simd.fail_if(simd.compare(IntPredicate::ULT, fuel, steps), Status::OutOfFuel);
            simd.store(place, simd.binary(Opcode::Sub, fuel, steps));
        }
    }

    fn send(&mut self, target: usize, lanes: Value<'c>) {
        let (place, waiting) = self.waiting_at(target);
        self.simd.store(place, self.simd.binary(Opcode::Or, waiting, lanes));
    }

    fn exit(&mut self, exit: &Exit) {
        match *exit {
            Exit::Goto(target) => self.send(target, self.mask),
            Exit::Branch { selector, ref cases, default, .. } => {
                let (value, mut rest) = (self.get(selector), self.mask);
                for &(label, target) in cases {
                    let matches = match (selector.scalar, label) {
                        (Scalar::Bool, 1) => value,
                        (scalar, _) => self.simd.compare(IntPredicate::EQ, value, self.simd.constant(scalar, label)),
                    };
                    self.send(target, self.simd.binary(Opcode::And, rest, matches));
                    rest = self.simd.and_not(rest, matches);
                }
                self.send(default, rest);
            }
            Exit::Return => {}
            Exit::Unreachable => self.simd.fail_if(self.simd.any(self.mask), Status::Unreachable),
            Exit::Endless => self.simd.fail_if(self.simd.any(self.mask), Status::OutOfFuel),
        }
    }

    fn place(&mut self, slot: Slot) -> PointerValue<'c> {
        let simd = &self.simd;
        *self.places.entry(slot.index).or_insert_with(|| simd.variable(simd.constant(slot.scalar, 0)))
    }

    pub fn get(&mut self, slot: Slot) -> Value<'c> {
        if let Some(&bits) = self.constants.get(&slot.index) {
            return self.simd.constant(slot.scalar, bits);
        }
        match (self.values.get(&slot.index), self.plan.homes[slot.index as usize]) {
            (Some(&value), _) => value,
            (None, Home::Frame) => self.load_frame(slot),
            (None, _) => {
                let place = self.place(slot);
                self.simd.load(self.simd.vector(slot.scalar), place)
            }
        }
    }

    fn set(&mut self, slot: Slot, mut value: Value<'c>) {
        let home = self.plan.homes[slot.index as usize];
        if home == Home::Frame || (home == Home::Variable && !self.is_convergent) {
            let old = self.get(slot);
            value = self.simd.select(self.mask, value, old);
        }
        match home {
            Home::Block => drop(self.values.insert(slot.index, value)),
            Home::Frame => self.store_frame(slot, value),
            Home::Function | Home::Variable => {
                let place = self.place(slot);
                self.simd.store(place, value);
            }
        }
    }

    fn instr(&mut self, instr: &Instr) -> Result<()> {
        let value = match *instr {
            Instr::Bits { op, args, .. } => {
                // Amounts and offsets have types of their own.
                let scalar = args[0].scalar;
                let values = args.map(|arg| (self.get(arg), arg.scalar));
                let values = values.map(|(value, from)| self.simd.convert(value, from, scalar));
                self.simd.integer(op, scalar, values).ok_or_else(|| unsupported(op))?
            }
            Instr::Real { op, args, .. } | Instr::Order { op, args, .. } => {
                let values = args.map(|arg| self.get(arg));
                let result = self.simd.real(op, args[0].scalar, values).ok_or_else(|| unsupported(op))?;
                let may_fuse = self.options.contracts && matches!(op, Op::Add | Op::Sub | Op::Mul);
                if may_fuse { self.simd.contractible(result) } else { result }
            }
            Instr::Convert { to, from } => {
                let value = self.get(from);
                self.simd.convert(value, from.scalar, to.scalar)
            }
            Instr::Bitcast { to, from } | Instr::Copy { to, from } => {
                let value = self.get(from);
                self.simd.reinterpret(value, to.scalar)
            }
            Instr::Select { condition, args, .. } => {
                let [condition, then, otherwise] = [condition, args[0], args[1]].map(|slot| self.get(slot));
                self.simd.select(condition, then, otherwise)
            }
            Instr::Undefine(slot) => self.simd.constant(slot.scalar, 0),
            Instr::Offset { base, index, stride, length, .. } => self.offset(base, index, stride, length),
            Instr::Load { to, address } => self.load(to.scalar, address),
            Instr::Store { from, address } => {
                self.store(from, address);
                return Ok(());
            }
            Instr::Atomic { op, value, address, .. } => self.atomic(op, value, address)?,
            Instr::Subgroup { op, from, .. } => self.subgroup(op, from)?,
            Instr::Call(function) => {
                let simd = &self.simd;
                let args = [simd.argument(0), simd.argument(1), self.mask];
                let status = simd.call(self.functions[function], &args);
                simd.stop_if(simd.compare(IntPredicate::NE, status, simd.single(Scalar::U32, 0)), status);
                return Ok(());
            }
            // A workgroup with barriers is one vector, whose lanes are always in step.
            Instr::Barrier { .. } | Instr::Require { .. } | Instr::Observe(_) => return Ok(()),
        };
        written(instr).into_iter().for_each(|to| self.set(to, value));
        Ok(())
    }

    /// The running lanes of the vector are one subgroup.
    fn subgroup(&mut self, op: Subgroup, from: Slot) -> Result<Value<'c>> {
        let (value, scalar, simd) = (self.get(from), from.scalar, &self.simd);
        let leader = simd.select(self.mask, simd.positions(), simd.constant(Scalar::U32, (simd.lanes - 1).into()));
        let leader = simd.intrinsic("llvm.vector.reduce.umin", &[leader]);
        let first = built(simd.builder.build_extract_element(value.into_vector_value(), leader.into_int_value(), ""));
        let first = simd.splat(scalar, first);
        Ok(match op {
            Subgroup::First => first,
            Subgroup::Elect => simd.compare(IntPredicate::EQ, simd.positions(), simd.splat(Scalar::U32, leader)),
            Subgroup::AllEqual => {
                let differs = simd.combine(Op::Ne, scalar, value, first).ok_or_else(|| unsupported(Op::Ne))?;
                let any_differs =
                    simd.intrinsic("llvm.vector.reduce.or", &[simd.binary(Opcode::And, differs, self.mask)]);
                simd.and_not(simd.constant(Scalar::Bool, 1), simd.splat(Scalar::Bool, any_differs))
            }
            Subgroup::Reduce(op) => {
                let sign = if !matches!(op, Op::Min | Op::Max) {
                    ""
                } else if scalar.is_signed() {
                    "s"
                } else {
                    "u"
                };
                let operands = simd.select(self.mask, value, simd.constant(scalar, identity(op, scalar)?));
                simd.splat(scalar, simd.intrinsic(&format!("llvm.vector.reduce.{sign}{op}"), &[operands]))
            }
        })
    }
}
