//! Compilers may refuse a constant that has no value, such as a division by zero, even in code that never runs.

use crate::interp::{self, Fault, Stop};
use crate::ir::{Body, Expr, Kind, Program, Role, Site, Space, Stmt};
use crate::ops::Op;

/// Collects what a compiler could evaluate ahead of time into a program that evaluates it.
struct Probe<'a> {
    program: &'a Program,
    /// The constant that each value of the current function is, if it is one.
    known: Vec<Option<Expr>>,
    probes: Vec<(Site, Expr)>,
}

/// The operands that decide whether an integer operation or an index has a result, whatever the others are.
fn deciding_operands(expr: &Expr) -> std::ops::Range<usize> {
    match expr.kind {
        Kind::Index | Kind::Op(Op::Div | Op::Rem | Op::Mod | Op::Shl | Op::Shr) => 1..2,
        Kind::Op(Op::Clamp | Op::ExtractBits) => 1..3,
        Kind::Op(Op::InsertBits) => 2..4,
        Kind::Op(Op::SmoothStep) => 0..2,
        _ => 0..0,
    }
}

impl Probe<'_> {
    /// Queues the operations in `expr` that constants decide, and returns whether it is constant itself.
    fn visit(&mut self, expr: &Expr) -> bool {
        let constant = expr
            .args
            .iter()
            .enumerate()
            .fold(0u64, |mask, (index, arg)| mask | u64::from(self.visit(arg)) << index.min(63));
        let is_constant = |index: usize| constant >> index.min(63) & 1 == 1;
        let is_whole = match expr.kind {
            Kind::Literal(_) | Kind::Spec(_) => true,
            Kind::Local(local) => self.known[local.0].is_some(),
            Kind::Global(global) => self.program.globals[global.0].space == Space::Constant,
            Kind::Undefined | Kind::Builtin(_) | Kind::Length(_) | Kind::Subgroup(_) => false,
            _ => expr.args.len() < 64 && (0..expr.args.len()).all(is_constant),
        };
        let deciding = deciding_operands(expr);
        if is_whole && matches!(expr.kind, Kind::Op(_) | Kind::Index) {
            self.probes.push((expr.site(), self.folded(expr)));
        } else if !deciding.is_empty() && deciding.clone().all(is_constant) {
            let operand = |(index, arg): (usize, &Expr)| {
                if deciding.contains(&index) { self.folded(arg) } else { Expr::number(&arg.ty, 1.0) }
            };
            let args: Vec<Expr> =
                expr.args.iter().enumerate().skip(usize::from(expr.kind == Kind::Index)).map(operand).collect();
            let probe = match expr.kind {
                Kind::Index => index_probe(&args[0], expr.args[0].ty.member_count()),
                _ => Expr { ty: expr.ty.clone(), kind: expr.kind.clone(), args },
            };
            self.probes.push((expr.site(), probe));
        }
        is_whole
    }

    /// A copy of a constant expression that names no local.
    fn folded(&self, expr: &Expr) -> Expr {
        match expr.kind {
            Kind::Local(local) if let Some(value) = &self.known[local.0] => value.clone(),
            _ => Expr {
                ty: expr.ty.clone(),
                kind: expr.kind.clone(),
                args: expr.args.iter().map(|arg| self.folded(arg)).collect(),
            },
        }
    }
}

/// An expression that is defined only where `index` is below `length`.
fn index_probe(index: &Expr, length: u32) -> Expr {
    let (zero, last) = (Expr::number(&index.ty, 0.0), Expr::number(&index.ty, f64::from(length - 1)));
    Expr::op(Op::Clamp, [Expr::op(Op::Clamp, [zero.clone(), zero, index.clone()]), index.clone(), last])
}

/// A constant that grows past this many nodes is treated as a variable, so that chains of values stay linear.
const LARGEST_CONSTANT: usize = 64;

/// The operations whose constant operands give them no result, whether or not they ever run.
pub fn undefined_constants(program: &Program) -> Vec<Fault> {
    let mut probe = Probe { program, known: Vec::new(), probes: Vec::new() };
    for function in &program.functions {
        probe.known.clear();
        probe.known.resize(function.locals.len(), None);
        function.walk_stmts(&mut |stmt| {
            for expr in stmt.exprs() {
                if let (true, Stmt::Let(local, _)) = (probe.visit(expr), stmt) {
                    let (value, mut size) = (probe.folded(expr), 0);
                    value.walk(&mut |_| size += 1);
                    probe.known[local.0] = (size <= LARGEST_CONSTANT).then_some(value);
                }
            }
        });
    }
    if probe.probes.is_empty() {
        return Vec::new();
    }
    let mut evaluator = Program { specs: program.specs.clone(), ..Program::default() };
    for global in &program.globals {
        let is_table = global.space == Space::Constant;
        let (ty, data) = if is_table { (global.ty.clone(), global.data.clone()) } else { (crate::ir::Type::U32, None) };
        evaluator.add_global(Space::Constant, ty, data);
    }
    let main = &mut evaluator.functions[0];
    let (sites, stmts): (Vec<Site>, Vec<Stmt>) = probe
        .probes
        .into_iter()
        .map(|(site, expr)| (site, Stmt::Let(main.add_local(expr.ty.clone(), Role::Value), expr)))
        .unzip();
    main.body = Body::Tree(stmts);
    let Err(Stop::Undefined(faults)) = interp::judge(&evaluator, u64::MAX) else { return Vec::new() };
    let stmts = &evaluator.functions[0].body.blocks()[0];
    let own_fault = |(site, stmt): (Site, &Stmt)| {
        let probe = stmt.exprs().next()?;
        // The index probe nests two operations, and either one stands for the index.
        let is_own = |fault: &&Fault| {
            fault.site == probe.site() || (probe.kind == Kind::Op(Op::Clamp) && fault.site == probe.args[0].site())
        };
        faults.iter().find(is_own).map(|fault| Fault { site, ..*fault })
    };
    sites.into_iter().zip(stmts).filter_map(own_fault).collect()
}
