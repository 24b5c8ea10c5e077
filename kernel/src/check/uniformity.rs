//! Barriers and subgroup operations belong in the entry point, where its flow is statically uniform.

use super::{Checked, ensure};
use crate::ir::{Body, Builtin, Expr, Kind, Program, Role, Space, Stmt};

fn needs_uniform_flow(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Barrier { .. } | Stmt::Atomic { via_subgroup: true, .. })
        || stmt.exprs().any(|expr| expr.any(&mut |expr| matches!(expr.kind, Kind::Subgroup(_))))
}

pub(super) fn check(program: &Program, index: usize) -> Checked {
    const RULE: &str = "a barrier or subgroup operation is outside the entry point's uniform flow";
    let function = &program.functions[index];
    let mut has_any = false;
    function.walk_stmts(&mut |stmt| has_any |= needs_uniform_flow(stmt));
    let (true, Body::Tree(stmts)) = (has_any && index == program.entry().0, &function.body) else {
        return ensure(!has_any, RULE);
    };
    let mut analysis = Analysis { program, varying: vec![false; function.locals.len()], changed: true, is_sound: true };
    while std::mem::take(&mut analysis.changed) {
        analysis.list(stmts, true);
    }
    ensure(analysis.is_sound, RULE)
}

/// The ways in which only some invocations may leave a statement.
#[derive(Clone, Copy, Default)]
struct Escapes {
    breaks: bool,
    continues: bool,
    returns: bool,
}

impl Escapes {
    fn any(self) -> bool {
        self.breaks || self.continues || self.returns
    }

    fn or(self, other: Escapes) -> Escapes {
        Escapes {
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
            returns: self.returns || other.returns,
        }
    }
}

struct Analysis<'a> {
    program: &'a Program,
    /// For each local, whether invocations may disagree about it.
    varying: Vec<bool>,
    changed: bool,
    is_sound: bool,
}

impl Analysis<'_> {
    fn varies(&self, expr: &Expr) -> bool {
        expr.any(&mut |expr| match expr.kind {
            Kind::Local(local) => self.varying[local.0],
            Kind::Global(global) => !matches!(self.program.globals[global.0].space, Space::Uniform | Space::Constant),
            Kind::Builtin(builtin) => !matches!(builtin, Builtin::WorkgroupId | Builtin::WorkgroupCount),
            Kind::Undefined | Kind::Subgroup(_) => true,
            _ => false,
        })
    }

    fn taint(&mut self, kind: &Kind) {
        if let Kind::Local(local) = kind {
            self.changed |= !std::mem::replace(&mut self.varying[local.0], true);
        }
    }

    fn list(&mut self, stmts: &[Stmt], uniform: bool) -> Escapes {
        stmts.iter().fold(Escapes::default(), |escapes, stmt| escapes.or(self.stmt(stmt, uniform && !escapes.any())))
    }

    fn stmt(&mut self, stmt: &Stmt, uniform: bool) -> Escapes {
        self.is_sound &= uniform || !needs_uniform_flow(stmt);
        let agrees = uniform && !stmt.exprs().any(|expr| self.varies(expr));
        if let Some(local) = stmt.defined().filter(|_| !(agrees && matches!(stmt, Stmt::Let(..)))) {
            self.taint(&Kind::Local(local));
        }
        match stmt {
            Stmt::Store { target, .. } if !agrees => self.taint(&target.root().kind),
            Stmt::Call { function, args, .. } => {
                let parameters = self.program.functions[function.0].parameters();
                let pointers = args.iter().zip(parameters).filter(|(_, (_, local))| local.role != Role::Parameter);
                pointers.for_each(|(arg, _)| self.taint(&arg.root().kind));
            }
            Stmt::If { .. } => return self.arms(stmt, agrees),
            Stmt::Switch { .. } => {
                let escapes = self.arms(stmt, agrees);
                return Escapes {
                    breaks: false,
                    ..if agrees && escapes.any() { self.arms(stmt, false) } else { escapes }
                };
            }
            Stmt::Loop { break_if, .. } => {
                // Once some invocations leave an iteration early, none of the later ones is uniform.
                let escapes = self.arms(stmt, agrees);
                let is_uniform = agrees && !escapes.any();
                self.is_sound &= is_uniform || break_if.is_none() || !needs_uniform_flow(stmt);
                let returns = if agrees && !is_uniform { self.arms(stmt, false) } else { escapes }.returns;
                return Escapes { returns, ..Escapes::default() };
            }
            Stmt::Break => return Escapes { breaks: !uniform, ..Escapes::default() },
            Stmt::Continue => return Escapes { continues: !uniform, ..Escapes::default() },
            Stmt::Return(_) => return Escapes { returns: !uniform, ..Escapes::default() },
            _ => {}
        }
        Escapes::default()
    }

    fn arms(&mut self, stmt: &Stmt, uniform: bool) -> Escapes {
        stmt.blocks().fold(Escapes::default(), |escapes, block| escapes.or(self.list(block, uniform)))
    }
}
