//! Functions, their blocks and their statements.

use super::{Module, Words};
use crate::dominance::Dominance;
use crate::features::Construct;
use crate::flow::{Block, Exit, Flow, Merge};
use crate::ir::{Body, Expr, Function, FunctionId, GlobalId, Kind, Role, Space, Stmt, Subgroup, Type};
use crate::promotion::Promotion;
use crate::set_bits;
use crate::spirv::reductions;
use crate::spirv::words::push;
use rspirv::spirv::{MemorySemantics, Op, Scope, StorageClass};

pub(super) struct Printer<'a, 'p> {
    pub module: &'a mut Module<'p>,
    pub function: &'p Function,
    /// The value of each parameter and result, and the pointer to each variable that is not promoted.
    pub locals: Vec<u32>,
    pub promotion: Promotion,
    /// The current value of each promoted variable, or 0 while it has none.
    pub promoted: Vec<u32>,
    /// The `OpVariable`s, which must open the first block.
    variables: Vec<u32>,
    pub code: Vec<u32>,
}

pub(super) fn print(module: &mut Module, index: usize) {
    let function = &module.program.functions[index];
    let flow = Flow::new(&function.body, module.spells(Construct::DirectExits));
    let dominance = Dominance::new(&flow);
    let promotion = match module.spells(Construct::Phis) {
        true => Promotion::new(module.program, function, &flow, &dominance),
        false => Promotion::default(),
    };
    let (locals, promoted) = (vec![0; function.locals.len()], vec![0; promotion.variables.len()]);
    let mut printer = Printer {
        module,
        function,
        locals,
        promotion,
        promoted,
        variables: Vec::new(),
        code: Vec::with_capacity(1024),
    };
    printer.signature(index);
    let labels: Vec<u32> = flow.blocks.iter().map(|_| printer.module.id()).collect();
    printer.prologue(FunctionId(index));
    printer.blocks(&flow, &dominance, &labels);
    let Printer { module, variables, code, .. } = printer;
    push(&mut module.code, Op::Label, &[labels[0]], &[]);
    module.code.extend(variables.into_iter().chain(code));
    push(&mut module.code, Op::FunctionEnd, &[], &[]);
}

impl Printer<'_, '_> {
    pub fn effect(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.code, op, operands, &[]);
    }

    pub fn result(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.module.id();
        push(&mut self.code, op, &[ty, id], operands);
        id
    }

    pub fn typed(&mut self, op: Op, ty: &Type, operands: &[u32]) -> u32 {
        let ty = self.module.ty(ty);
        self.result(op, ty, operands)
    }

    pub fn variable(&mut self, ty: &Type, initializer: Option<u32>) -> u32 {
        let (pointee, id) = (self.module.ty(ty), self.module.id());
        let pointer = self.module.pointer(StorageClass::Function, pointee);
        push(&mut self.variables, Op::Variable, &[pointer, id, StorageClass::Function as u32], initializer.as_slice());
        id
    }

    /// No hint, or one of the two opposite hints that functions, loops and selections all have.
    fn hint(&self, salt: usize) -> u32 {
        if self.module.spells(Construct::Hints) { [1, 2, 1, 0][salt % 4] } else { 0 }
    }

    fn signature(&mut self, index: usize) {
        let mut types: Words = [self.module.result_type(self.function.result.as_ref())].into_iter().collect();
        for (_, parameter) in self.function.parameters() {
            let ty = self.module.ty(&parameter.ty);
            types.push(if parameter.role == Role::Parameter {
                ty
            } else {
                self.module.pointer(StorageClass::Function, ty)
            });
        }
        let (signature, id) = (self.module.declare(Op::TypeFunction, None, &types), self.module.id());
        let is_entry = index == self.module.program.entry().0;
        let control = if is_entry { 0 } else { self.hint(index) };
        push(&mut self.module.code, Op::Function, &[types[0], id, control, signature], &[]);
        self.module.functions.push(id);
        if !is_entry {
            self.module.name(id, "f", index);
        }
        for ((local, _), &ty) in self.function.parameters().zip(&types[1..]) {
            self.locals[local.0] = self.module.id();
            push(&mut self.module.code, Op::FunctionParameter, &[ty, self.locals[local.0]], &[]);
            self.module.name(self.locals[local.0], "p", local.0);
        }
    }

    fn prologue(&mut self, function: FunctionId) {
        let (program, has_initializers) = (self.module.program, self.module.spells(Construct::Initializers));
        for (index, local) in self.function.locals.iter().enumerate() {
            let Role::Variable(first) = &local.role else { continue };
            let first = first.as_ref().map(|leaves| self.module.constant(&local.ty, leaves));
            if let Ok(position) = self.promotion.variables.binary_search(&crate::ir::LocalId(index)) {
                self.promoted[position] = first.unwrap_or(0);
                continue;
            }
            self.locals[index] = self.variable(&local.ty, first.filter(|_| has_initializers));
            self.module.name(self.locals[index], "v", index);
            if let Some(first) = first.filter(|_| !has_initializers) {
                self.effect(Op::Store, &[self.locals[index], first]);
            }
        }
        for (index, global) in
            program.globals.iter().enumerate().filter(|_| function == program.entry() && !has_initializers)
        {
            if let (Space::Private, Some(data)) = (global.space, &global.data) {
                let operands = [self.module.global(GlobalId(index)), self.module.constant(&global.ty, data)];
                self.effect(Op::Store, &operands);
            }
        }
    }

    /// A promoted variable's value, given what has been stored in it.
    pub fn or_undefined(&mut self, position: usize, stored: Option<u32>) -> u32 {
        let ty = &self.function.locals[self.promotion.variables[position].0].ty;
        stored.filter(|&id| id != 0).unwrap_or_else(|| self.module.undefined(ty))
    }

    fn blocks(&mut self, flow: &Flow, dominance: &Dominance, labels: &[u32]) {
        let is_tree = matches!(self.function.body, Body::Tree(_));
        let order = if is_tree { (0..flow.blocks.len()).collect() } else { dominance.order.clone() };
        let mut at_exit = vec![Vec::new(); flow.blocks.len()];
        // Each phi operand that is still to be filled in: where it is, its variable and its block.
        let mut pending = Vec::new();
        for block in order {
            if block != 0 {
                self.effect(Op::Label, &[labels[block]]);
            }
            if block != 0 && dominance.is_reached(block) {
                self.promoted.clone_from(&at_exit[dominance.parent(block)]);
            }
            let sources = dominance.predecessors[block].iter().filter(|&&from| is_tree || dominance.is_reached(from));
            for position in set_bits(self.promotion.phis.get(block).copied().unwrap_or(0)) {
                let operands: Words = sources.clone().flat_map(|&from| [0, labels[from]]).collect();
                self.promoted[position] =
                    self.typed(Op::Phi, &self.function.locals[self.promotion.variables[position].0].ty, &operands);
                let first = self.code.len() - operands.len();
                pending.extend(sources.clone().enumerate().map(|(pair, &from)| (first + 2 * pair, position, from)));
            }
            flow.blocks[block].stmts.iter().for_each(|stmt| self.stmt(stmt));
            self.exit(&flow.blocks[block], labels);
            if dominance.is_reached(block) {
                at_exit[block].clone_from(&self.promoted);
            }
        }
        for (word, position, from) in pending {
            self.code[word] = self.or_undefined(position, at_exit[from].get(position).copied());
        }
    }

    fn exit(&mut self, block: &Block, labels: &[u32]) {
        let value = block.exit.expr().map(|expr| (self.value(expr), expr.ty == Type::BOOL));
        match block.merge {
            Some(Merge::Selection(merge)) => self.effect(Op::SelectionMerge, &[labels[merge], self.hint(merge)]),
            Some(Merge::Loop { merge, continuing }) => {
                self.effect(Op::LoopMerge, &[labels[merge], labels[continuing], self.hint(merge)])
            }
            None => {}
        }
        match (&block.exit, value) {
            (Exit::Jump { default, .. }, None) => self.effect(Op::Branch, &[labels[*default]]),
            (Exit::Jump { cases, default, .. }, Some((condition, true))) => {
                self.effect(Op::BranchConditional, &[condition, labels[cases[0].1], labels[*default]]);
            }
            (Exit::Jump { cases, default, .. }, Some((selector, false))) => {
                let pairs: Words = cases.iter().flat_map(|&(label, target)| [label as u32, labels[target]]).collect();
                push(&mut self.code, Op::Switch, &[selector, labels[*default]], &pairs);
            }
            (Exit::Return(_), Some((value, _))) => self.effect(Op::ReturnValue, &[value]),
            (Exit::Return(_), None) => self.effect(Op::Return, &[]),
            (Exit::Unreachable, _) => self.effect(Op::Unreachable, &[]),
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        if self.module.spells(Construct::DebugLines) {
            let file = self.module.source_file.unwrap_or_else(|| self.module.id());
            (self.module.source_file, self.module.line) = (Some(file), self.module.line + 1);
            self.effect(Op::Line, &[file, self.module.line, 0]);
        }
        let result = match stmt {
            Stmt::Let(_, expr) => self.value(expr),
            Stmt::Store { target, value } => return self.store(target, value),
            Stmt::Call { function, args, .. } => self.call(*function, args),
            Stmt::Atomic { op, target, value, via_subgroup, .. } => self.atomic(*op, target, value, *via_subgroup),
            Stmt::Barrier { storage } => {
                let buffers = if *storage { MemorySemantics::UNIFORM_MEMORY } else { MemorySemantics::empty() };
                let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY | buffers;
                let operands = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()]
                    .map(|word| self.module.u32(word));
                return self.effect(Op::ControlBarrier, &operands);
            }
            _ => unreachable!("blocks hold only straight statements"),
        };
        stmt.defined().into_iter().for_each(|local| self.locals[local.0] = result);
    }

    fn store(&mut self, target: &Expr, value: &Expr) {
        if self.promotion.position(target.root()).is_some() {
            let value = self.value(value);
            return self.assign(target, value);
        }
        let space = self.memory_of(target).unwrap_or(Space::Function);
        let rules = self.module.rules(space);
        let same_layout = |from: Space| !target.ty.is_aggregate() || self.module.rules(from) == rules;
        if self.module.spells(Construct::CopyMemory) && self.memory_of(value).is_some_and(same_layout) {
            let operands = [self.pointer(target), self.pointer(value)];
            return self.effect(Op::CopyMemory, &operands);
        }
        let value = self.value(value);
        let value = self.relayout(value, &target.ty, None, rules);
        let pointer = self.pointer(target);
        self.effect(Op::Store, &[pointer, value]);
    }

    /// Stores into a promoted variable or a part of one.
    fn assign(&mut self, target: &Expr, value: u32) {
        if let Some(position) = self.promotion.position(target) {
            self.promoted[position] = value;
            return;
        }
        let container = self.value(&target.args[0]);
        let (op, operands) = match target.kind {
            Kind::Member(member) => (Op::CompositeInsert, [value, container, member]),
            _ => (Op::VectorInsertDynamic, [container, value, self.value(&target.args[1])]),
        };
        let updated = self.typed(op, &target.args[0].ty, &operands);
        self.assign(&target.args[0], updated);
    }

    fn call(&mut self, function: FunctionId, args: &[Expr]) -> u32 {
        let callee = &self.module.program.functions[function.0];
        let (mut operands, mut copies) = (Words::from([self.module.functions[function.0]]), Vec::new());
        for (arg, (_, parameter)) in args.iter().zip(callee.parameters()) {
            operands.push(match arg.kind {
                _ if parameter.role == Role::Parameter => self.value(arg),
                Kind::Local(local) => self.locals[local.0],
                // SPIR-V passes only whole variables, so a part goes through a copy.
                _ => {
                    let (place, copy) = (self.pointer(arg), self.variable(&arg.ty, None));
                    self.copy(&arg.ty, copy, place);
                    copies.push((&arg.ty, place, copy));
                    copy
                }
            });
        }
        let ty = self.module.result_type(callee.result.as_ref());
        let result = self.result(Op::FunctionCall, ty, &operands);
        copies.into_iter().for_each(|(ty, place, copy)| self.copy(ty, place, copy));
        result
    }

    fn copy(&mut self, ty: &Type, to: u32, from: u32) {
        let value = self.typed(Op::Load, ty, &[from]);
        self.effect(Op::Store, &[to, value]);
    }

    fn atomic(&mut self, op: crate::Op, target: &Expr, value: &Expr, via_subgroup: bool) -> u32 {
        let (ty, mut value) = (&target.ty, self.value(value));
        if via_subgroup {
            value = self.subgroup(Subgroup::Reduce(op), ty, &[value]);
        }
        if via_subgroup && !op.is_idempotent() {
            let operands = [self.subgroup(Subgroup::Elect, &Type::BOOL, &[]), value, self.module.constant(ty, &[0])];
            value = self.typed(Op::Select, ty, &operands);
        }
        let scope = if self.memory_of(target) == Some(Space::Workgroup) { Scope::Workgroup } else { Scope::Device };
        let operands = [self.pointer(target), self.module.u32(scope as u32), self.module.u32(0), value];
        self.typed(reductions::of(op, ty).atomic, ty, &operands)
    }
}
