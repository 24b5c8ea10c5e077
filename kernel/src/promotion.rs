//! Chooses the variables that are printed as SSA values, and the blocks at which each needs a phi.

use crate::dominance::Dominance;
use crate::flow::Flow;
use crate::ir::{Expr, Function, Kind, LocalId, Program, Role, Stmt, Type};

/// A set of promoted variables, by their position in [`Promotion::variables`].
pub type Set = u64;

#[derive(Default)]
pub struct Promotion {
    pub variables: Vec<LocalId>,
    /// For each block, the variables that have a phi there.
    pub phis: Vec<Set>,
}

/// The variables that are never passed by pointer, nor indexed at run time except as vectors.
fn promotable(program: &Program, function: &Function) -> Vec<LocalId> {
    let mut is_promotable: Vec<bool> =
        function.locals.iter().map(|local| matches!(local.role, Role::Variable(_))).collect();
    let mut pin = |place: &Expr| {
        if let Kind::Local(local) = place.root().kind {
            is_promotable[local.0] = false;
        }
    };
    function.walk_exprs(&mut |expr| {
        if expr.kind == Kind::Index && !matches!(expr.args[0].ty, Type::Vector(..)) {
            pin(expr);
        }
    });
    function.walk_stmts(&mut |stmt| {
        if let Stmt::Call { function, args, .. } = stmt {
            let pointers = args.iter().zip(program.functions[function.0].parameters());
            pointers.filter(|(_, (_, local))| local.role != Role::Parameter).for_each(|(arg, _)| pin(arg));
        }
    });
    (0..is_promotable.len()).filter(|&index| is_promotable[index]).map(LocalId).take(Set::BITS as usize).collect()
}

impl Promotion {
    pub fn position(&self, expr: &Expr) -> Option<usize> {
        let Kind::Local(local) = expr.kind else { return None };
        self.variables.binary_search(&local).ok()
    }

    fn set_of(&self, expr: &Expr) -> Set {
        self.position(expr).map_or(0, |position| 1 << position)
    }

    fn read_by(&self, expr: &Expr) -> Set {
        expr.args.iter().fold(self.set_of(expr), |set, arg| set | self.read_by(arg))
    }

    /// Puts a phi where two stores meet and the variable is still needed.
    pub fn new(program: &Program, function: &Function, flow: &Flow, dominance: &Dominance) -> Promotion {
        let count = flow.blocks.len();
        let mut promotion = Promotion { variables: promotable(program, function), phis: vec![0; count] };
        let (mut stored, mut live): (Vec<Set>, Vec<Set>) = (vec![0; count], vec![0; count]);
        for &block in &dominance.order {
            for stmt in flow.blocks[block].stmts {
                let target = if let Stmt::Store { target, .. } = stmt { Some(target) } else { None };
                let replaces_whole = target.is_some_and(|target| target.args.is_empty());
                let read =
                    stmt.exprs().skip(usize::from(replaces_whole)).fold(0, |set, expr| set | promotion.read_by(expr));
                live[block] |= read & !stored[block];
                stored[block] |= target.map_or(0, |target| promotion.set_of(target.root()));
            }
            live[block] |= flow.blocks[block].exit.expr().map_or(0, |expr| promotion.read_by(expr)) & !stored[block];
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &dominance.order {
                let needed_after = flow.blocks[block].exit.targets().fold(0, |set, target| set | live[target]);
                let mut meeting = promotion.phis[block];
                for mut above in dominance.reached_predecessors(block) {
                    while above != dominance.parent(block) {
                        meeting |= stored[above] | promotion.phis[above];
                        above = dominance.parent(above);
                    }
                }
                let updated = (live[block] | needed_after & !stored[block], meeting);
                changed |= updated != (live[block], promotion.phis[block]);
                (live[block], promotion.phis[block]) = updated;
            }
        }
        promotion.phis.iter_mut().zip(live).for_each(|(phis, live)| *phis &= live);
        promotion
    }
}
