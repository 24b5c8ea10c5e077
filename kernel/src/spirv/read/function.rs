//! Functions and their control flow. A phi becomes a variable that each predecessor stores to.

use super::{Definition, Id, Progress, Read, Reader, invalid, operations, unsupported, variables};
use crate::dominance::Dominance;
use crate::flow::{Block, Exit, Flow};
use crate::ir::{BlockId, Body, Expr, Function, FunctionId, Kind, LocalId, Role, Space, Stmt, Type};
use crate::limits;
use crate::spirv::words::Inst;
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

pub(super) struct Lifter<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub function: Function,
    pub stmts: Vec<Stmt>,
    here: Definition,
    dominance: &'r Dominance,
    /// The variable for each phi, by its id.
    phis: FxHashMap<u32, LocalId>,
}

/// A block's label, its instructions, and its terminator.
struct RawBlock<'a> {
    label: u32,
    body: &'a [Inst<'a>],
    terminator: Inst<'a>,
}

fn is_debug_line(inst: &Inst) -> bool {
    matches!(inst.op, Op::Line | Op::NoLine | Op::Nop)
}

fn split_blocks<'a>(mut insts: &'a [Inst<'a>]) -> Read<Vec<RawBlock<'a>>> {
    let mut blocks = Vec::new();
    while let Some(start) = insts.iter().position(|inst| !is_debug_line(inst)) {
        let (first, rest) = (insts[start], &insts[start + 1..]);
        if first.op == Op::FunctionEnd && !blocks.is_empty() {
            return Ok(blocks);
        }
        let end =
            rest.iter().position(|inst| inst.op == Op::Label || rspirv::grammar::reflect::is_block_terminator(inst.op));
        let Some(end) = end.filter(|&end| first.op == Op::Label && rest[end].op != Op::Label) else {
            return invalid("a block lacks its label or its terminator");
        };
        blocks.push(RawBlock { label: first.word(0)?, body: &rest[..end], terminator: rest[end] });
        insts = &rest[end + 1..];
    }
    invalid("a function has no end")
}

impl<'a> Reader<'a> {
    /// Reads a function after those that it calls.
    pub(super) fn function(&mut self, id: u32, depth: usize) -> Read<FunctionId> {
        let insts = match *self.lookup(id)? {
            Id::Function(_, Progress::Done(function)) => return Ok(function),
            Id::Function(_, Progress::Started) => return invalid("a function is recursive"),
            Id::Function(..) if depth > limits::DEPTH => return unsupported("calls nested more than 128 deep"),
            Id::Function(insts, Progress::Unread) => insts,
            _ => return invalid("an id is used as a function but is not one"),
        };
        self.ids[id as usize] = Id::Function(insts, Progress::Started);
        for call in insts.iter().filter(|inst| inst.op == Op::FunctionCall) {
            self.function(call.word(2)?, depth + 1)?;
        }
        let index = self.program.functions.len();
        let body_start = insts.iter().position(|inst| inst.op == Op::Label).unwrap_or(insts.len());
        let blocks = split_blocks(&insts[body_start..])?;
        for (position, block) in blocks.iter().enumerate() {
            self.define(block.label, Id::Label(index, position))?;
        }
        let exits =
            blocks.iter().map(|block| Ok(Block { stmts: &[], merge: None, exit: self.exit(block.terminator, insts)? }));
        let flow = Flow { blocks: exits.collect::<Read<_>>()? };
        let dominance = Dominance::new(&flow);
        if !dominance.predecessors[0].is_empty() {
            return invalid("a branch goes to a function's first block");
        }
        if dominance.order.iter().any(|&block| dominance.parent(block) > block) {
            return invalid("a block appears before its dominator");
        }
        let function =
            Function { locals: Vec::new(), result: self.result_type(insts[0].word(0)?)?, body: Body::Tree(Vec::new()) };
        let here = Definition { function: index, block: 0 };
        let mut lifter = Lifter {
            reader: self,
            function,
            stmts: Vec::new(),
            here,
            dominance: &dominance,
            phis: FxHashMap::default(),
        };
        insts[..body_start]
            .iter()
            .filter(|inst| inst.op == Op::FunctionParameter)
            .try_for_each(|&inst| lifter.parameter(inst))?;
        let mut lifted = vec![vec![Stmt::Unreachable]; blocks.len()];
        for &block in &dominance.order {
            lifter.here.block = block;
            lifted[block] = lifter.block(&blocks, &flow.blocks[block].exit)?;
        }
        let function = Function { body: Body::Graph(lifted), ..lifter.function };
        self.program.functions.push(function);
        self.ids[id as usize] = Id::Function(insts, Progress::Done(FunctionId(index)));
        Ok(FunctionId(index))
    }

    fn label(&self, id: u32) -> Read<usize> {
        match self.ids.get(id as usize) {
            Some(&Id::Label(function, block)) if function == self.program.functions.len() => Ok(block),
            _ => invalid("a branch, merge or phi names something other than a block of its function"),
        }
    }

    /// Where a terminator goes. Its selector or value is read later, with its block.
    fn exit(&self, terminator: Inst, function: &[Inst]) -> Read<Exit<'static>> {
        let target = |index| self.label(terminator.word(index)?);
        let (cases, default) = match terminator.op {
            Op::Branch => (Default::default(), target(0)?),
            Op::BranchConditional => ([(1, target(1)?)].into(), target(2)?),
            Op::Switch => {
                let pairs = terminator.from(2).chunks(if self.is_wide(terminator.word(0)?, function) { 3 } else { 2 });
                let case = |pair: &[u32]| {
                    let (&block, label) = pair.split_last().unwrap_or((&0, &[]));
                    Ok((label.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word)), self.label(block)?))
                };
                (pairs.map(case).collect::<Read<_>>()?, target(1)?)
            }
            Op::Return | Op::ReturnValue => return Ok(Exit::Return(None)),
            Op::Unreachable => return Ok(Exit::Unreachable),
            _ => return Err(terminator.unsupported()),
        };
        Ok(Exit::Jump { selector: None, cases, default })
    }

    /// Whether a value that may not have been read yet has 64 bits.
    fn is_wide(&self, id: u32, function: &[Inst]) -> bool {
        let ty = match self.lookup(id) {
            Ok(Id::Constant(constant)) => Some(&constant.ty),
            _ => function
                .iter()
                .filter(|inst| inst.operands.get(1) == Some(&id))
                .find_map(|inst| self.any_type(inst.operands[0]).ok()),
        };
        ty.and_then(Type::scalar).is_some_and(|scalar| scalar.bits() == 64)
    }
}

impl Lifter<'_, '_> {
    fn check_dominates(&self, definition: Definition) -> Read<()> {
        let is_near = definition.block == self.here.block || definition.block == 0;
        if definition.function == self.here.function
            && (is_near || self.dominance.dominates(definition.block, self.here.block))
        {
            return Ok(());
        }
        invalid("an id is used where its definition does not dominate the use")
    }

    pub fn value(&mut self, id: u32) -> Read<Expr> {
        match *self.reader.lookup(id)? {
            Id::Value(local, definition) => self.check_dominates(definition).map(|()| self.function.local(local)),
            Id::Constant(_) => self.reader.constant(id),
            Id::Pointer(..) | Id::Variable(_) if self.reader.has_variable_pointers => unsupported("variable pointers"),
            _ => invalid("an id is used as a value but is not one"),
        }
    }

    pub fn typed_value(&mut self, inst: Inst, id: u32, ty: &Type) -> Read<Expr> {
        Some(self.value(id)?)
            .filter(|value| value.ty == *ty)
            .ok_or_else(|| inst.invalid("has an operand of the wrong type"))
    }

    /// What a pointer points to, and its space unless it is an input.
    pub fn pointer(&mut self, id: u32) -> Read<(Expr, Option<Space>)> {
        if let Id::Variable(declaration) = *self.reader.lookup(id)? {
            self.reader.ids[id as usize] = self.reader.global(declaration)?;
        }
        let Id::Pointer(place, space, definition) = self.reader.lookup(id)? else {
            return invalid("an id is used as a pointer but is not one");
        };
        definition.iter().try_for_each(|&definition| self.check_dominates(definition))?;
        Ok((place.clone(), *space))
    }

    pub fn define_pointer(&mut self, inst: Inst, place: Expr, space: Option<Space>) -> Read<()> {
        self.reader.define(inst.word(1)?, Id::Pointer(place, space, Some(self.here)))
    }

    /// Makes a local for an instruction's result.
    pub fn define_local(&mut self, inst: Inst, ty: Type, role: Role) -> Read<LocalId> {
        let local = self.function.add_local(ty, role);
        self.reader.define(inst.word(1)?, Id::Value(local, self.here))?;
        Ok(local)
    }

    pub fn define_value(&mut self, inst: Inst, value: Expr) -> Read<()> {
        if value.ty != self.reader.value_type(inst.word(0)?)? {
            return Err(inst.invalid("has the wrong result type"));
        }
        let local = self.define_local(inst, value.ty.clone(), Role::Value)?;
        self.stmts.push(Stmt::Let(local, value));
        Ok(())
    }

    fn parameter(&mut self, inst: Inst) -> Read<()> {
        let Id::PointerType(class, pointee) = *self.reader.lookup(inst.word(0)?)? else {
            return self.define_local(inst, self.reader.value_type(inst.word(0)?)?, Role::Parameter).map(drop);
        };
        let space = variables::space_of(class)?;
        if space.is_buffer() {
            return unsupported("pointers to buffers as parameters");
        }
        let local = self.function.add_local(self.reader.value_type(pointee)?, Role::Pointer(space));
        self.define_pointer(inst, self.function.local(local), Some(space))
    }

    fn phi_variable(&mut self, phi: Inst) -> Read<Expr> {
        let ty = self.reader.value_type(phi.word(0)?)?;
        let local = *self.phis.entry(phi.word(1)?).or_insert_with(|| self.function.add_local(ty, Role::Variable(None)));
        Ok(self.function.local(local))
    }

    fn block(&mut self, blocks: &[RawBlock], exit: &Exit) -> Read<Vec<Stmt>> {
        let block = &blocks[self.here.block];
        self.stmts.reserve(block.body.len() + 1);
        block.body.iter().try_for_each(|&inst| self.instruction(inst))?;
        let mut targets: Vec<usize> = exit.targets().collect();
        targets.sort_unstable();
        targets.dedup();
        for &phi in targets.iter().flat_map(|&target| blocks[target].body).filter(|inst| inst.op == Op::Phi) {
            let incoming = phi.from(2).as_chunks::<2>().0.iter().find(|pair| pair[1] == block.label);
            let incoming = incoming.ok_or_else(|| phi.invalid("has no value for one of its block's predecessors"))?[0];
            let target = self.phi_variable(phi)?;
            let value = self.typed_value(phi, incoming, &target.ty)?;
            self.stmts.push(Stmt::Store { target, value });
        }
        let terminator = self.terminator(block.terminator, exit)?;
        self.stmts.push(terminator);
        Ok(std::mem::take(&mut self.stmts))
    }

    fn terminator(&mut self, inst: Inst, exit: &Exit) -> Read<Stmt> {
        let Exit::Jump { cases, default, .. } = exit else {
            return match (inst.op, self.function.result.clone()) {
                (Op::Unreachable, _) => Ok(Stmt::Unreachable),
                (Op::Return, None) => Ok(Stmt::Return(None)),
                (Op::ReturnValue, Some(ty)) => Ok(Stmt::Return(Some(self.typed_value(inst, inst.word(0)?, &ty)?))),
                _ => Err(inst.invalid("does not match its function's result type")),
            };
        };
        let selector = if inst.op == Op::Branch { None } else { Some(self.value(inst.word(0)?)?) };
        let mask = match selector.as_ref().map(|selector| &selector.ty) {
            Some(&Type::Scalar(scalar)) if !scalar.is_float() && scalar.is_integer() == (inst.op == Op::Switch) => {
                scalar.mask()
            }
            Some(_) => return Err(inst.invalid("has a selector of the wrong type")),
            None => 0,
        };
        let cases = cases.iter().map(|&(label, target)| (label & mask, BlockId(target))).collect();
        Ok(Stmt::Jump { selector, cases, default: BlockId(*default) })
    }

    fn instruction(&mut self, inst: Inst) -> Read<()> {
        match inst.op {
            Op::Line | Op::NoLine | Op::Nop => Ok(()),
            Op::SelectionMerge => self.reader.label(inst.word(0)?).map(drop),
            Op::LoopMerge => self.reader.label(inst.word(0)?).and(self.reader.label(inst.word(1)?)).map(drop),
            Op::Phi if inst.from(2).len() != 2 * self.dominance.predecessors[self.here.block].len() => {
                Err(inst.invalid("does not have one value for each of its block's predecessors"))
            }
            Op::Phi => self.phi_variable(inst).and_then(|variable| self.define_value(inst, variable)),
            Op::FunctionCall => self.call(inst),
            Op::ExtInst => match self.reader.lookup(inst.word(2)?)? {
                Id::GlslSet => self.computation(inst, 3),
                Id::Inert => self.reader.define(inst.word(1)?, Id::Inert),
                _ => Err(inst.invalid("names no instruction set")),
            },
            Op::Undef if let Id::PointerType(..) = self.reader.lookup(inst.word(0)?)? => {
                unsupported("undefined pointers")
            }
            Op::Undef => self.define_value(inst, Expr::leaf(self.reader.value_type(inst.word(0)?)?, Kind::Undefined)),
            _ if let Some(done) = self.memory_instruction(inst).transpose() => done,
            _ if operations::is_known(inst.op) => self.computation(inst, 2),
            _ => Err(inst.unsupported()),
        }
    }

    /// Reads an instruction with no side effects, whose operands start at `first`.
    fn computation(&mut self, inst: Inst, first: usize) -> Read<()> {
        let ty = self.reader.value_type(inst.word(0)?)?;
        let value = operations::lift(Inst { operands: inst.from(first), ..inst }, ty, &mut |id| self.value(id))?;
        self.define_value(inst, value)
    }

    fn call(&mut self, inst: Inst) -> Read<()> {
        let function = self.reader.function(inst.word(2)?, 0)?;
        let callee = &self.reader.program.functions[function.0];
        let (parameters, result): (Vec<_>, _) =
            (callee.parameters().map(|(_, local)| local.clone()).collect(), callee.result.clone());
        if parameters.len() != inst.from(3).len() || result != self.reader.result_type(inst.word(0)?)? {
            return Err(inst.invalid("does not match its function's signature"));
        }
        let mut args = Vec::new();
        for (parameter, &id) in parameters.iter().zip(inst.from(3)) {
            args.push(match parameter.role {
                Role::Pointer(space) => match self.pointer(id)? {
                    (place, found) if found == Some(space) && place.ty == parameter.ty => place,
                    _ => return Err(inst.invalid("has a pointer argument of the wrong type")),
                },
                _ => self.typed_value(inst, id, &parameter.ty)?,
            });
        }
        let result = result.map(|ty| self.define_local(inst, ty, Role::Value)).transpose()?;
        self.stmts.push(Stmt::Call { function, args, result });
        Ok(())
    }
}
