//! Lowers traced nodes to a program of the kernel IR.
//!
//! The program runs once for each lane. Its globals are arrays of scalars whose lengths are set at run time, so it
//! serves every width. It goes beyond the portable IR in two ways: atomics on any number type whose old value is
//! used, and transcendental functions of `f64`.

mod liveness;
mod regions;

use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::memory::{Memory, MemoryId};
use crate::schedule::Job;
use crate::trace::{Id, Kind, Node, Tracer, Value, Write, dependencies};
use diverge_kernel::{self as ir, Body, Builtin, Expr, GlobalId, Length, Op, Program, Role, Scalar, Space, Stmt, Type};
use liveness::Liveness;
use rustc_hash::FxHashMap;

const WORKGROUP_SIZE: u32 = 64;

/// Gives the program for a job that stores its results in `outputs`, and the memory behind each global.
pub(crate) fn lower(tracer: &Tracer, job: &Job, outputs: &[Memory]) -> Result<(Program, Vec<Memory>)> {
    let mut lowering = Lowering {
        tracer,
        liveness: Liveness::new(tracer, job),
        program: Program { workgroup_size: [WORKGROUP_SIZE, 1, 1], ..Program::default() },
        memories: Vec::new(),
        globals: FxHashMap::default(),
        stmts: Vec::new(),
        values: FxHashMap::default(),
        outputs: FxHashMap::default(),
        bound: Vec::new(),
    };
    lowering.compute(job.effects.iter().chain(&job.results))?;
    for (result, memory) in job.results.iter().zip(outputs) {
        let (target, value) = (lowering.element(memory, lane()), to_stored(lowering.value(result)));
        lowering.stmts.push(Stmt::Store { target, value });
    }
    lowering.program.functions[0].body = Body::Tree(lowering.stmts);
    Ok((lowering.program, lowering.memories))
}

struct Lowering<'a> {
    tracer: &'a Tracer,
    liveness: Liveness,
    program: Program,
    memories: Vec<Memory>,
    globals: FxHashMap<MemoryId, GlobalId>,
    /// The statement list that is being written.
    stmts: Vec<Stmt>,
    /// A literal or a local for each node in scope.
    values: FxHashMap<Id, Expr>,
    /// The results of the regions in scope.
    outputs: FxHashMap<(Id, usize), Expr>,
    /// The keys of `values` in order, so that a block can forget its own.
    bound: Vec<Id>,
}

fn lane() -> Expr {
    Expr::builtin(Builtin::GlobalId).member(0)
}

fn constant(scalar: Scalar, bits: u64) -> Expr {
    Expr::splat(scalar.into(), bits)
}

/// Buffers hold no bools, so a bool is stored as a byte.
fn to_stored(value: Expr) -> Expr {
    if value.ty == Type::BOOL {
        Expr::op(Op::Select, [value, constant(Scalar::U8, 1), constant(Scalar::U8, 0)])
    } else {
        value
    }
}

fn from_stored(value: Expr) -> Expr {
    if value.ty == Scalar::U8.into() { Expr::op(Op::Ne, [value, constant(Scalar::U8, 0)]) } else { value }
}

impl Lowering<'_> {
    fn value(&self, node: &Node) -> Expr {
        self.values[&node.id].clone()
    }

    fn bind(&mut self, node: &Node, value: Expr) {
        self.values.insert(node.id, value);
        self.bound.push(node.id);
    }

    fn define(&mut self, value: Expr) -> Expr {
        let function = &mut self.program.functions[0];
        let local = function.add_local(value.ty.clone(), Role::Value);
        self.stmts.push(Stmt::Let(local, value));
        function.local(local)
    }

    fn variable(&mut self, first: Expr) -> Expr {
        let function = &mut self.program.functions[0];
        let local = function.add_local(first.ty.clone(), Role::Variable(None));
        self.stmts.push(Stmt::Store { target: function.local(local), value: first });
        function.local(local)
    }

    fn element(&mut self, memory: &Memory, index: Expr) -> Expr {
        let global = *self.globals.entry(memory.id).or_insert_with(|| {
            let scalar = if memory.buffer.scalar == Scalar::Bool { Scalar::U8 } else { memory.buffer.scalar };
            let global = self.program.add_global(Space::Storage, Type::array(scalar.into(), 1), None);
            self.program.globals[global.0].length = Length::Runtime;
            self.memories.push(memory.clone());
            global
        });
        self.program.global(global).index(index)
    }

    /// The statements that `write` adds, as a block of their own.
    fn block(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Stmt>> {
        let (outer, known) = (std::mem::take(&mut self.stmts), self.bound.len());
        write(self)?;
        for id in self.bound.drain(known..) {
            self.values.remove(&id);
        }
        Ok(std::mem::replace(&mut self.stmts, outer))
    }

    /// Adds statements that run only where `mask` holds.
    fn guarded(&mut self, mask: Option<&Value>, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let Some(mask) = mask.filter(|mask| mask.literal() != Some(1)) else { return write(self) };
        let then = self.block(write)?;
        self.stmts.push(Stmt::If { condition: self.value(mask), then, otherwise: Vec::new() });
        Ok(())
    }

    /// Brings `roots` into scope, along with what they need.
    fn compute<'a>(&mut self, roots: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        let is_missing = |node: &Value| self.liveness.nodes.contains(&node.id) && !self.values.contains_key(&node.id);
        for node in dependencies(roots, is_missing) {
            let value = self.node(&node)?;
            self.bind(&node, value);
        }
        Ok(())
    }

    fn node(&mut self, node: &Node) -> Result<Expr> {
        let args = node.args();
        let value = match &*node.kind() {
            Kind::Literal(bits) => return Ok(constant(node.scalar, *bits)),
            Kind::Broadcast => return Ok(self.value(&args[0])),
            Kind::Data(memory) => {
                from_stored(self.element(memory, if node.width.lanes == 1 { Expr::u32(0) } else { lane() }))
            }
            Kind::Lane => lane(),
            Kind::Op(op) => Expr {
                ty: node.scalar.into(),
                kind: ir::Kind::Op(*op),
                args: args.iter().map(|arg| self.value(arg)).collect(),
            },
            Kind::Gather(source) => {
                let memory = source.memory().ok_or_else(|| Error::Internal("a gather's source is lazy".into()))?;
                let element = from_stored(self.element(&memory, self.value(&args[0])));
                let masked = if self.tracer.has_fault(Fault::GatherMask) { node.scalar.encode(1.0) } else { 0 };
                self.masked(&args[1], constant(node.scalar, masked), |_| element)?
            }
            Kind::Write(write, memory) => self.write(node, *write, memory)?,
            Kind::Region(region) => {
                self.region(node, region)?;
                return Ok(Expr::u32(0));
            }
            Kind::Output(position) => self.outputs[&(args[0].id, *position)].clone(),
            Kind::Param => return Err(Error::Internal("a parameter is used outside its region".into())),
        };
        Ok(if value.as_literal().is_some() { value } else { self.define(value) })
    }

    /// What `compute` gives where `mask` holds, which is the only place that it runs, and `otherwise` elsewhere.
    fn masked(&mut self, mask: &Value, otherwise: Expr, compute: impl FnOnce(&mut Self) -> Expr) -> Result<Expr> {
        if mask.literal() == Some(1) {
            return Ok(compute(self));
        }
        let result = self.variable(otherwise);
        self.guarded(Some(mask), |lowering| {
            let value = compute(lowering);
            lowering.stmts.push(Stmt::Store { target: result.clone(), value });
            Ok(())
        })?;
        Ok(result)
    }

    fn write(&mut self, node: &Node, write: Write, memory: &Memory) -> Result<Expr> {
        if !self.liveness.effects.contains(&node.id) {
            return Err(Error::Unsupported("a derivative that depends on `scatter_inc` in a recorded region"));
        }
        let (args, zero) = (node.args(), constant(node.scalar, 0));
        let (target, value) = (self.element(memory, self.value(&args[1])), to_stored(self.value(&args[0])));
        let change = |target, result| match write.op {
            Some(op) => Stmt::Atomic { op, target, value, result, via_subgroup: false },
            None => Stmt::Store { target, value },
        };
        if !write.returns_old {
            self.guarded(Some(&args[2]), |lowering| {
                lowering.stmts.push(change(target, None));
                Ok(())
            })?;
            return Ok(zero);
        }
        self.masked(&args[2], zero, |lowering| {
            let function = &mut lowering.program.functions[0];
            let old = function.add_local(target.ty.clone(), Role::Value);
            lowering.stmts.extend(write.op.is_none().then(|| Stmt::Let(old, target.clone())));
            lowering.stmts.push(change(target, Some(old)));
            from_stored(function.local(old))
        })
    }
}
