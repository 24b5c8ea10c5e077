//! Turns a program into [`Code`]. Composites become lists of registers, so taking them apart costs nothing.

use super::Stop;
use super::code::{Address, Block, Code, Exit, Instr, Region};
use crate::dominance::Dominance;
use crate::flow::{self, Flow};
use crate::ir::{Class, Expr, Function, Kind, Leaves, Program, Role, Scalar, Site, Space, Stmt, Subgroup, Type};
use crate::limits;
use crate::ops::formulas::{Emit, Operand, Slot, Slots};
use crate::ops::{Meaning, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub observes: bool,
    /// Whether every global is [`Region::Bound`].
    pub binds_buffers: bool,
    /// Whether temporaries keep their registers to themselves.
    pub keeps_registers: bool,
}

pub(super) fn compile(program: &Program, options: Options) -> Result<Code, Stop> {
    let mut compiler = Compiler {
        program,
        options,
        code: Code { instrs: Vec::with_capacity(1024), ..Code::default() },
        is_variable: Vec::with_capacity(1024),
        constants: FxHashMap::default(),
        signatures: Vec::new(),
        locals: Vec::new(),
        temporaries: Vec::new(),
        free: Vec::new(),
        site: Site::default(),
    };
    for global in &program.globals {
        let start = if global.space.is_per_invocation() {
            compiler.variable(&global.ty).offset
        } else {
            let start = compiler.code.cell_count as u32;
            compiler.code.cell_count += global.ty.leaf_count();
            start
        };
        compiler.code.globals.push(start);
    }
    for function in &program.functions {
        compiler.function(function)?;
    }
    compiler.code.slot_count = compiler.is_variable.len();
    compiler.code.is_variable = compiler.is_variable;
    Ok(compiler.code)
}

#[derive(Clone)]
enum Binding {
    Value(Slots),
    Place(Address),
}

struct Signature {
    /// Where each argument goes: its leaves, or its address for a pointer.
    parameters: Vec<Slots>,
    result: Slots,
}

struct Compiler<'a> {
    program: &'a Program,
    options: Options,
    code: Code,
    /// For each register, whether a later statement may overwrite it.
    is_variable: Vec<bool>,
    constants: FxHashMap<(Scalar, u64), Slot>,
    signatures: Vec<Signature>,
    locals: Vec<Binding>,
    /// The registers of the current statement, which are free again after it unless it defines a value.
    temporaries: Vec<u32>,
    free: Vec<u32>,
    site: Site,
}

fn region(space: Space) -> Region {
    match space {
        Space::Function | Space::Private => Region::Registers,
        Space::Constant | Space::Uniform => Region::ReadOnly,
        Space::Workgroup | Space::Storage => Region::Shared,
    }
}

fn registers(ty: &Type, start: u32) -> Slots {
    let mut slots = Slots::new();
    ty.for_each_leaf(&mut |scalar| slots.push(Slot { index: start + slots.len() as u32, scalar }));
    slots
}

impl Compiler<'_> {
    fn push(&mut self, instr: Instr) {
        self.code.instrs.push((instr, self.site));
    }

    fn reserve(&mut self, count: usize, is_variable: bool) -> u32 {
        let start = self.is_variable.len();
        self.is_variable.resize(start + count, is_variable);
        start as u32
    }

    fn variable(&mut self, ty: &Type) -> Address {
        Address { region: Region::Registers, offset: self.reserve(ty.leaf_count(), true), varying: None }
    }

    /// Emits the instruction that `make` builds for a new temporary, and returns the temporary.
    fn compute(&mut self, scalar: Scalar, make: impl FnOnce(Slot) -> Instr) -> Slot {
        let index = self.free.pop().filter(|_| !self.options.keeps_registers).unwrap_or_else(|| self.reserve(1, false));
        self.temporaries.push(index);
        self.push(make(Slot { index, scalar }));
        Slot { index, scalar }
    }

    fn constant(&mut self, scalar: Scalar, bits: u64) -> Slot {
        if let Some(&slot) = self.constants.get(&(scalar, bits)) {
            return slot;
        }
        let slot = Slot { index: self.reserve(1, false), scalar };
        self.constants.insert((scalar, bits), slot);
        self.code.constants.push((slot, bits));
        slot
    }

    fn literal(&mut self, ty: &Type, leaves: &[u64]) -> Slots {
        let mut slots = Slots::new();
        ty.for_each_leaf(&mut |scalar| slots.push(self.constant(scalar, leaves[slots.len()])));
        slots
    }

    fn copy(&mut self, to: &[Slot], from: &[Slot]) {
        to.iter().zip(from).for_each(|(&to, &from)| self.push(Instr::Copy { to, from }));
    }

    /// The same values, in registers that no store can change.
    fn snapshot(&mut self, mut slots: Slots) -> Slots {
        for slot in &mut slots {
            if self.is_variable[slot.index as usize] {
                let from = *slot;
                *slot = self.compute(from.scalar, |to| Instr::Copy { to, from });
            }
        }
        slots
    }

    fn initialize(&mut self, ty: &Type, start: u32, leaves: &Option<Leaves>) {
        let slots = registers(ty, start);
        match leaves {
            Some(leaves) => {
                let values = self.literal(ty, leaves);
                self.copy(&slots, &values);
            }
            None => slots.into_iter().for_each(|slot| self.push(Instr::Undefine(slot))),
        }
    }

    fn check_size(&self) -> Result<(), Stop> {
        let size = self.code.instrs.len().max(self.is_variable.len());
        if size > limits::SCALAR_STEPS {
            Err(Stop::Limit("the program has too many scalar operations"))
        } else {
            Ok(())
        }
    }

    /// Gives each local its registers, and emits what happens on entry.
    fn prologue(&mut self, function: &Function) -> Result<(), Stop> {
        let result = function.result.as_ref().map_or(Slots::new(), |ty| registers(ty, self.variable(ty).offset));
        let mut parameters = Vec::new();
        self.locals.clear();
        self.free.clear();
        for local in &function.locals {
            let binding = match &local.role {
                Role::Parameter => {
                    let slots = registers(&local.ty, self.reserve(local.ty.leaf_count(), false));
                    parameters.push(slots.clone());
                    Binding::Value(slots)
                }
                Role::Pointer(space) => {
                    let slot = Slot { index: self.reserve(1, false), scalar: Scalar::U32 };
                    parameters.push([slot].into());
                    Binding::Place(Address { region: region(*space), offset: 0, varying: Some(slot) })
                }
                Role::Variable(first) => {
                    let address = self.variable(&local.ty);
                    self.initialize(&local.ty, address.offset, first);
                    Binding::Place(address)
                }
                Role::Value => Binding::Value(Slots::new()),
            };
            self.locals.push(binding);
            self.check_size()?;
        }
        self.signatures.push(Signature { parameters, result });
        if self.signatures.len() == self.program.functions.len() {
            for (index, global) in self.program.globals.iter().enumerate() {
                if global.space.is_per_invocation() {
                    self.initialize(&global.ty, self.code.globals[index], &global.data);
                }
            }
        }
        Ok(())
    }

    fn function(&mut self, function: &Function) -> Result<(), Stop> {
        let flow = Flow::new(&function.body, true);
        let dominance = Dominance::new(&flow);
        let (order, can_leave) = (dominance.convergent_order(), dominance.can_leave(&flow));
        let first = self.code.blocks.len();
        // For each block: where it is, and where its back edges go.
        let mut positions = vec![[0; 2]; flow.blocks.len()];
        for (position, &(block, is_latch)) in order.iter().enumerate() {
            positions[block][usize::from(is_latch)] = first + position;
        }
        let mut start = self.code.instrs.len();
        self.prologue(function)?;
        for (index, is_latch) in order {
            let exit = if is_latch {
                Exit::Goto(positions[index][0])
            } else {
                for stmt in flow.blocks[index].stmts {
                    self.stmt(stmt);
                    self.check_size()?;
                }
                let position = |target: usize| positions[target][usize::from(dominance.is_back_edge(index, target))];
                let exit = self.exit(&flow.blocks[index].exit, position);
                if can_leave[index] { exit } else { Exit::Endless }
            };
            self.code.blocks.push(Block { instrs: start..self.code.instrs.len(), exit });
            start = self.code.instrs.len();
        }
        self.code.functions.push(first..self.code.blocks.len());
        Ok(())
    }

    fn exit(&mut self, exit: &flow::Exit, position: impl Fn(usize) -> usize) -> Exit {
        let value = exit.expr().map(|expr| (self.value(expr), expr.site()));
        self.free.append(&mut self.temporaries);
        match (exit, value) {
            (flow::Exit::Jump { cases, default, .. }, Some((selector, site))) => {
                let cases = cases.iter().map(|&(label, target)| (label, position(target))).collect();
                Exit::Branch { selector: selector[0], site, cases, default: position(*default) }
            }
            (flow::Exit::Jump { default, .. }, None) => Exit::Goto(position(*default)),
            (flow::Exit::Return(_), value) => {
                let result = self.signatures[self.signatures.len() - 1].result.clone();
                self.copy(&result, &value.unwrap_or_default().0);
                Exit::Return
            }
            (flow::Exit::Unreachable, _) => Exit::Unreachable,
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let result = match stmt {
            Stmt::Let(_, expr) => self.value(expr),
            Stmt::Store { target, value } => {
                self.store(target, value);
                Slots::new()
            }
            Stmt::Call { function, args, .. } => {
                let parameters = self.program.functions[function.0].parameters();
                for (index, (arg, (_, parameter))) in args.iter().zip(parameters).enumerate() {
                    let from =
                        if parameter.role == Role::Parameter { self.value(arg) } else { [self.pointer(arg)].into() };
                    self.copy(&self.signatures[function.0].parameters[index].clone(), &from);
                }
                self.push(Instr::Call(function.0));
                self.signatures[function.0].result.clone()
            }
            Stmt::Atomic { op, target, value, .. } => {
                let (address, value) = (self.address(target), self.value(value)[0]);
                self.site = target.site();
                [self.compute(value.scalar, |to| Instr::Atomic { op: *op, to, value, address })].into()
            }
            Stmt::Barrier { storage } => {
                self.code.has_barriers = true;
                self.push(Instr::Barrier { storage: *storage });
                Slots::new()
            }
            _ => unreachable!("blocks hold only straight statements"),
        };
        if let Some(local) = stmt.defined() {
            let kept = self.snapshot(result);
            self.temporaries.retain(|&index| kept.len() <= 16 && kept.iter().all(|slot| slot.index != index));
            self.locals[local.0] = Binding::Value(kept);
        }
        self.free.append(&mut self.temporaries);
    }

    fn store(&mut self, target: &Expr, value: &Expr) {
        let (address, mut values) = (self.address(target), self.value(value));
        self.site = target.site();
        if address.region == Region::Registers && values.len() > 1 {
            // The value may be read from the very place that is being written.
            values = self.snapshot(values);
        }
        if address.region == Region::Registers && address.varying.is_none() {
            return self.copy(&registers(&target.ty, address.offset), &values);
        }
        for (leaf, from) in values.into_iter().enumerate() {
            self.push(Instr::Store { from, address: address.plus(leaf) });
        }
    }

    fn pointer(&mut self, place: &Expr) -> Slot {
        let address = self.address(place);
        let offset = self.constant(Scalar::U32, address.offset.into());
        address.varying.map_or(offset, |varying| self.op(Op::Add, &[varying, offset]))
    }

    fn is_place(&self, expr: &Expr) -> bool {
        match expr.root().kind {
            Kind::Local(local) => matches!(self.locals[local.0], Binding::Place(_)),
            ref kind => matches!(kind, Kind::Global(_)),
        }
    }

    fn address(&mut self, place: &Expr) -> Address {
        match place.kind {
            Kind::Member(_) | Kind::Index
                if let (true, Kind::Global(global)) = (self.options.binds_buffers, &place.args[0].kind) =>
            {
                let index = match place.kind {
                    Kind::Member(member) => self.constant(Scalar::U32, member.into()),
                    _ => self.value(&place.args[1])[0],
                };
                Address { region: Region::Bound, offset: global.0 as u32, varying: Some(index) }
            }
            Kind::Global(global) => {
                let region = region(self.program.globals[global.0].space);
                Address { region, offset: self.code.globals[global.0], varying: None }
            }
            Kind::Local(local) if let Binding::Place(address) = self.locals[local.0] => address,
            Kind::Member(member) => self.address(&place.args[0]).plus(place.args[0].ty.member_start(member)),
            Kind::Index => {
                let (address, index) = (self.address(&place.args[0]), self.value(&place.args[1])[0]);
                let (stride, length) = (place.ty.leaf_count() as u32, place.args[0].ty.member_count());
                let base = address.varying.unwrap_or_else(|| self.constant(Scalar::U32, 0));
                self.site = place.site();
                let varying = self.compute(Scalar::U32, |to| Instr::Offset { to, base, index, stride, length });
                Address { varying: Some(varying), ..address }
            }
            _ => unreachable!("programs are checked to have places where places are needed"),
        }
    }

    fn value(&mut self, expr: &Expr) -> Slots {
        let slots = if self.is_place(expr) { self.load(expr) } else { self.evaluate(expr) };
        if self.options.observes {
            self.site = expr.site();
            slots.iter().for_each(|&slot| self.push(Instr::Observe(slot)));
        }
        slots
    }

    fn load(&mut self, place: &Expr) -> Slots {
        let address = self.address(place);
        let mut slots = registers(&place.ty, address.offset);
        if address.region != Region::Registers || address.varying.is_some() {
            self.site = place.site();
            for (leaf, slot) in slots.iter_mut().enumerate() {
                *slot = self.compute(slot.scalar, |to| Instr::Load { to, address: address.plus(leaf) });
            }
        }
        slots
    }

    fn evaluate(&mut self, expr: &Expr) -> Slots {
        let args: SmallVec<Operand, 3> =
            expr.args.iter().map(|arg| Operand { ty: &arg.ty, slots: self.value(arg) }).collect();
        let joined = || args.iter().flat_map(|arg| arg.slots.iter().copied()).collect::<Slots>();
        self.site = expr.site();
        match &expr.kind {
            Kind::Literal(leaves) => self.literal(&expr.ty, leaves),
            Kind::Undefined => {
                expr.ty.leaves().into_iter().map(|scalar| self.compute(scalar, Instr::Undefine)).collect()
            }
            Kind::Spec(spec) => self.literal(&expr.ty, &[self.program.specs[spec.0].bits]),
            Kind::Length(global) => self.literal(&expr.ty, &[self.program.globals[global.0].ty.member_count().into()]),
            Kind::Builtin(builtin) => {
                let known = self.code.builtins.iter().find(|(_, known, _)| known == builtin);
                if let Some((first, ..)) = known {
                    return registers(&expr.ty, first.index);
                }
                let slots = registers(&expr.ty, self.reserve(expr.ty.leaf_count(), false));
                self.code.builtins.extend(slots.iter().enumerate().map(|(axis, &slot)| (slot, *builtin, axis)));
                slots
            }
            Kind::Local(local) if let Binding::Value(slots) = &self.locals[local.0] => slots.clone(),
            Kind::Local(_) | Kind::Global(_) => unreachable!("places are loaded"),
            Kind::Member(member) => args[0].slots[args[0].ty.member_range(*member)].into(),
            Kind::Index => [self.choose(&args[0].slots, args[1].slots[0])].into(),
            Kind::Construct => joined(),
            Kind::Insert(member) => {
                let mut slots = args[0].slots.clone();
                slots[expr.ty.member_range(*member)].copy_from_slice(&args[1].slots);
                slots
            }
            Kind::Swizzle(picks) => {
                let all = joined();
                picks.iter().map(|&pick| all[usize::from(pick)]).collect()
            }
            Kind::Op(op) => self.operation(*op, &args, expr),
            Kind::Subgroup(op) => self.subgroup(*op, &joined()),
        }
    }

    /// The component of a vector that `index` picks.
    fn choose(&mut self, components: &[Slot], index: Slot) -> Slot {
        let (base, length) = (self.constant(Scalar::U32, 0), components.len() as u32);
        let checked = self.compute(Scalar::U32, |to| Instr::Offset { to, base, index, stride: 1, length });
        (1..components.len()).fold(components[0], |chosen, position| {
            let number = self.constant(Scalar::U32, position as u64);
            let is_here = self.op(Op::Eq, &[checked, number]);
            self.op(Op::Select, &[is_here, components[position], chosen])
        })
    }

    fn subgroup(&mut self, op: Subgroup, operand: &[Slot]) -> Slots {
        let operand = if op == Subgroup::Elect { &[self.constant(Scalar::Bool, 0)] } else { operand };
        let scalar = if op == Subgroup::AllEqual { Scalar::Bool } else { operand[0].scalar };
        let results: Slots =
            operand.iter().map(|&from| self.compute(scalar, |to| Instr::Subgroup { op, to, from })).collect();
        if op == Subgroup::AllEqual { crate::ops::formulas::fold(self, Op::And, &results) } else { results }
    }

    fn operation(&mut self, op: Op, args: &[Operand], expr: &Expr) -> Slots {
        let scalar = expr.ty.scalar().unwrap_or(Scalar::U32);
        match (op, op.form(op.class(&expr.args))) {
            (Op::Convert, _) => args[0].slots.iter().map(|&from| self.convert(from, scalar)).collect(),
            (Op::Bitcast, _) => self.bitcast(&args[0].slots, scalar),
            (_, Some((_, Meaning::Whole(formula)))) => formula(self, args),
            _ => (0..expr.ty.leaf_count())
                .map(|leaf| self.op(op, &args.iter().map(|arg| arg.slots[leaf % arg.slots.len()]).collect::<Slots>()))
                .collect(),
        }
    }

    fn convert(&mut self, from: Slot, scalar: Scalar) -> Slot {
        if from.scalar == scalar { from } else { self.compute(scalar, |to| Instr::Convert { to, from }) }
    }

    fn reinterpret(&mut self, from: Slot, scalar: Scalar) -> Slot {
        let involves_float = from.scalar.is_float() || scalar.is_float();
        if involves_float { self.compute(scalar, |to| Instr::Bitcast { to, from }) } else { Slot { scalar, ..from } }
    }

    /// Regroups bits, with the first component lowest.
    fn bitcast(&mut self, source: &[Slot], scalar: Scalar) -> Slots {
        let unsigned = |scalar: Scalar| Scalar::new(Class::Unsigned, scalar.bits()).unwrap_or(scalar);
        let (from, to) = (source[0].scalar.bits() as usize, scalar.bits() as usize);
        if from == to {
            return source.iter().map(|&slot| self.reinterpret(slot, scalar)).collect();
        }
        let piece = |compiler: &mut Self, bit: usize| {
            let raw = compiler.reinterpret(source[bit / from], unsigned(source[0].scalar));
            let shifts = [bit % from, bit % to].map(|shift| compiler.constant(Scalar::U32, shift as u64));
            let lowered = compiler.op(Op::Shr, &[raw, shifts[0]]);
            let resized = compiler.convert(lowered, unsigned(scalar));
            compiler.op(Op::Shl, &[resized, shifts[1]])
        };
        let component = |start: usize| {
            let pieces: Slots = (start..start + to).step_by(from).map(|bit| piece(self, bit)).collect();
            let whole = crate::ops::formulas::fold(self, Op::Or, &pieces)[0];
            self.reinterpret(whole, scalar)
        };
        (0..source.len() * from).step_by(to).map(component).collect()
    }
}

impl Emit for Compiler<'_> {
    fn op(&mut self, op: Op, args: &[Slot]) -> Slot {
        let arg = |index: usize| args[index.min(args.len() - 1)];
        if op == Op::Select {
            return self.compute(arg(1).scalar, |to| Instr::Select { to, condition: arg(0), args: [arg(1), arg(2)] });
        }
        let scalar = if let crate::ops::Shape::Test(_) = op.shape() { Scalar::Bool } else { arg(0).scalar };
        match op.form(arg(0).scalar.class()).map(|(_, meaning)| meaning) {
            Some(Meaning::Bits(kernel)) => {
                let absorbing = matches!(op, Op::And | Op::Or);
                self.compute(scalar, |to| Instr::Bits { op, kernel, absorbing, to, args: std::array::from_fn(arg) })
            }
            Some(Meaning::Real(exact, bound)) => {
                self.compute(scalar, |to| Instr::Real { op, exact, bound, to, args: [arg(0), arg(1)] })
            }
            Some(Meaning::Order(holds)) => {
                self.compute(scalar, |to| Instr::Order { op, holds, to, args: [arg(0), arg(1)] })
            }
            Some(Meaning::Formula(formula)) => formula(self, args),
            _ => unreachable!("{op} is checked to be a component-wise operation on {}", arg(0).scalar),
        }
    }

    fn number(&mut self, like: Slot, number: f64) -> Slot {
        self.constant(like.scalar, like.scalar.encode(number))
    }

    fn require(&mut self, condition: Slot, result: Slot) -> Slot {
        self.push(Instr::Require { condition, result });
        result
    }
}
