//! Functions and their blocks.

use crate::Target;
use crate::layout::alignment;
use crate::module::Module;
use crate::syntax::{Value, list, pointer_type, stored};
use diverge_kernel::dominance::Dominance;
use diverge_kernel::flow::{Exit, Flow, Merge};
use diverge_kernel::promotion::Promotion;
use diverge_kernel::{Body, Construct, Function, GlobalId, LocalId, Role, Space, Type};
use std::collections::HashMap;

pub struct Printer<'a, 'p> {
    pub module: &'a mut Module<'p>,
    pub function: &'p Function,
    /// The value of each parameter, result and promoted variable, and the address of each other variable.
    /// Past the function's own locals come the parts of formulas.
    pub locals: Vec<Value>,
    pub promotion: Promotion,
    /// What the entry block computes once, by its instruction: ids and resource handles.
    hoisted: HashMap<String, Value>,
    pub prologue: Vec<String>,
    pub lines: Vec<String>,
    /// The convergence token of the function and of each open loop, with the block at which it ends.
    pub tokens: Vec<(usize, Value)>,
    names: usize,
}

/// A phi whose operands are not all known yet: its line, its block and its variable.
struct OpenPhi(usize, usize, LocalId);

pub fn print(module: &mut Module, index: usize) -> String {
    let (program, function) = (module.program, &module.program.functions[index]);
    let flow = Flow::new(&function.body, module.spells(Construct::DirectExits));
    let dominance = Dominance::new(&flow);
    let promotion = match module.spells(Construct::Phis) {
        true => Promotion::new(program, function, &flow, &dominance),
        false => Promotion::default(),
    };
    let (locals, hoisted) = (vec![Value::default(); function.locals.len()], HashMap::new());
    let (prologue, lines, tokens) = Default::default();
    let mut printer = Printer { module, function, locals, promotion, hoisted, prologue, lines, tokens, names: 0 };
    let head = printer.head(index);
    printer.variables(index == program.entry().0);
    printer.blocks(&flow, &dominance);
    let indent = |line: &String| if line.ends_with(':') { format!("\n{line}\n") } else { format!("  {line}\n") };
    let body: String = printer.prologue.iter().chain(&printer.lines).map(indent).collect();
    format!("define {head} {{\nb0:\n{body}}}\n")
}

impl Printer<'_, '_> {
    pub fn fresh(&mut self, ty: impl Into<String>) -> Value {
        self.names += 1;
        Value::new(ty, format!("%t{}", self.names - 1))
    }

    /// Adds an instruction whose result has a type that is already spelled.
    pub fn raw(&mut self, ty: impl Into<String>, instruction: String) -> Value {
        let result = self.fresh(ty);
        self.lines.push(format!("{} = {instruction}", result.name));
        result
    }

    pub fn emit(&mut self, ty: &Type, instruction: String) -> Value {
        let ty = self.module.ty(ty);
        self.raw(ty, instruction)
    }

    /// Adds an instruction with no operands but constants to the entry block, unless it is there.
    pub fn hoist(&mut self, ty: &str, instruction: String) -> Value {
        if let Some(known) = self.hoisted.get(&instruction) {
            return known.clone();
        }
        let result = self.fresh(ty);
        self.prologue.push(format!("{} = {instruction}", result.name));
        self.hoisted.insert(instruction, result.clone());
        result
    }

    pub fn alloca(&mut self, name: String, ty: &Type) -> Value {
        let address_space = self.module.target.address_space(Space::Function);
        let suffix = if address_space == 0 { String::new() } else { format!(", addrspace({address_space})") };
        let (spelled, alignment) = (self.module.ty(&stored(ty)), alignment(ty));
        self.prologue.push(format!("{name} = alloca {spelled}, align {alignment}{suffix}"));
        Value::new(pointer_type(address_space), name)
    }

    pub fn passed_globals(&self, function: usize) -> Vec<GlobalId> {
        self.module.uses[function].iter().copied().filter(|&global| self.module.is_passed(global)).collect()
    }

    fn head(&mut self, index: usize) -> String {
        let program = self.module.program;
        if index == program.entry().0 {
            return self.entry_head();
        }
        let mut parameters = Vec::new();
        for (id, local) in self.function.parameters() {
            let ty = match local.role {
                Role::Pointer(space) => pointer_type(self.module.target.address_space(space)),
                _ => self.module.ty(&local.ty),
            };
            self.locals[id.0] = Value::new(ty, format!("%p{}", id.0));
            parameters.push(self.locals[id.0].clone());
        }
        parameters.extend(self.passed_globals(index).into_iter().map(|global| self.module.global(global)));
        let result = self.function.result.as_ref().map_or("void".into(), |ty| self.module.ty(ty));
        let hint = self.hint(index, [" alwaysinline", " noinline"]).unwrap_or_default();
        let (convention, convergent) =
            if self.module.target == Target::Spirv { ("spir_func ", " convergent") } else { ("", "") };
        format!("internal {convention}{result} @f{index}({}){convergent}{hint}", list(parameters))
    }

    /// No hint, or one of the two opposite hints that functions, loops and branches all have.
    fn hint<T: Copy>(&self, salt: usize, hints: [T; 2]) -> Option<T> {
        hints.get(salt % 3).copied().filter(|_| self.module.spells(Construct::Hints))
    }

    fn variables(&mut self, is_entry: bool) {
        let program = self.module.program;
        let privates = self.passed_globals(program.entry().0).into_iter().filter(|_| is_entry);
        for (id, global) in
            privates.map(|id| (id, &program.globals[id.0])).filter(|(_, global)| !global.space.is_buffer())
        {
            let address = self.alloca(format!("%g{}", id.0), &global.ty);
            global.data.iter().for_each(|leaves| self.initialize(&address, &global.ty, leaves));
        }
        for (index, local) in self.function.locals.iter().enumerate() {
            let Role::Variable(first) = &local.role else { continue };
            self.locals[index] = match first {
                _ if !self.promotion.variables.contains(&LocalId(index)) => {
                    let address = self.alloca(format!("%v{index}"), &local.ty);
                    first.iter().for_each(|leaves| self.initialize(&address, &local.ty, leaves));
                    address
                }
                Some(leaves) => self.module.constant(&local.ty, leaves),
                None => Value::new(self.module.ty(&local.ty), "poison"),
            };
        }
    }

    fn initialize(&mut self, address: &Value, ty: &Type, leaves: &[u64]) {
        let first = self.module.constant(&stored(ty), leaves);
        self.lines.push(format!("store {first}, {address}, align {}", alignment(ty)));
    }

    fn blocks(&mut self, flow: &Flow, dominance: &Dominance) {
        let mut order = dominance.order.clone();
        if let Body::Tree(_) = self.function.body {
            order.sort_unstable();
        }
        let variables = self.promotion.variables.clone();
        let (mut at_exit, mut open) = (vec![Vec::<Value>::new(); flow.blocks.len()], Vec::new());
        for &block in &order {
            if block != 0 {
                self.lines.push(format!("b{block}:"));
                for (variable, value) in variables.iter().zip(&at_exit[dominance.parent(block)]) {
                    self.locals[variable.0] = value.clone();
                }
            }
            for (position, &variable) in variables.iter().enumerate() {
                if self.promotion.phis[block] >> position & 1 == 1 {
                    open.push(OpenPhi(self.lines.len(), block, variable));
                    let ty = self.module.ty(&self.function.locals[variable.0].ty);
                    self.locals[variable.0] = self.raw(&ty, format!("phi {ty} "));
                }
            }
            self.converge(block, flow.blocks[block].merge);
            flow.blocks[block].stmts.iter().for_each(|stmt| self.stmt(stmt));
            let exit = self.exit(&flow.blocks[block].exit) + &self.exit_hint(flow, dominance, block);
            self.lines.push(exit);
            at_exit[block] = variables.iter().map(|variable| self.locals[variable.0].clone()).collect();
        }
        for OpenPhi(line, block, variable) in open {
            let position = variables.partition_point(|&other| other < variable);
            // A phi has an operand for each edge, and two cases of a switch are two edges.
            let edges = order.iter().flat_map(|&from| flow.blocks[from].exit.targets().map(move |to| (from, to)));
            let sources = edges.filter(|&(_, to)| to == block).map(|(from, _)| from);
            self.lines[line] += &list(sources.map(|from| format!("[ {}, %b{from} ]", at_exit[from][position].name)));
        }
    }

    /// Gives the function and each loop a convergence token, from which SPIR-V's back end works out their extent.
    fn converge(&mut self, block: usize, merge: Option<Merge>) {
        if self.module.target != Target::Spirv {
            return;
        }
        self.tokens.retain(|&(end, _)| block < end);
        if block == 0 {
            self.module.declare("declare token @llvm.experimental.convergence.entry()".into());
            self.prologue.insert(0, "%entry = call token @llvm.experimental.convergence.entry()".into());
            self.tokens.push((usize::MAX, Value::new("token", "%entry")));
        }
        if let Some(Merge::Loop { merge, .. }) = merge {
            let token = self.convergent("token", "llvm.experimental.convergence.loop", &[]);
            self.tokens.push((merge, token));
        }
    }

    fn exit(&mut self, exit: &Exit) -> String {
        let value = exit.expr().map(|expr| (self.value(expr), &expr.ty));
        match (exit, value) {
            (Exit::Jump { default, .. }, None) => format!("br label %b{default}"),
            (Exit::Jump { cases, default, .. }, Some((condition, &Type::BOOL))) if matches!(cases[..], [(1, _)]) => {
                format!("br {condition}, label %b{}, label %b{default}", cases[0].1)
            }
            (Exit::Jump { cases, default, .. }, Some((selector, ty))) => {
                let case = |&(label, block): &(u64, usize)| {
                    format!("\n    {}, label %b{block}", self.module.constant(ty, &[label]))
                };
                format!("switch {selector}, label %b{default} [{}\n  ]", cases.iter().map(case).collect::<String>())
            }
            (Exit::Return(_), Some((value, _))) => format!("ret {value}"),
            (Exit::Return(_), None) => "ret void".into(),
            (Exit::Unreachable, _) => "unreachable".into(),
        }
    }

    /// The metadata that ends a block's terminator.
    fn exit_hint(&mut self, flow: &Flow, dominance: &Dominance, block: usize) -> String {
        let header = flow.blocks[block].exit.targets().find(|&target| dominance.is_back_edge(block, target));
        let unrolling =
            header.and_then(|header| self.hint(header, ["llvm.loop.unroll.enable", "llvm.loop.unroll.disable"]));
        let is_selection =
            self.module.target == Target::Spirv && matches!(flow.blocks[block].merge, Some(Merge::Selection(_)));
        match (unrolling, self.hint(block, [1, 2]).filter(|_| is_selection)) {
            (Some(hint), _) => format!(", !llvm.loop {}", self.module.loop_node(hint)),
            (_, Some(hint)) => {
                format!(
                    ", !hlsl.controlflow.hint {}",
                    self.module.node(&format!("!\"hlsl.controlflow.hint\", i32 {hint}"))
                )
            }
            _ => String::new(),
        }
    }
}
