//! The search for a smaller program: passes propose edits, and one is kept if it is lighter and still fails.

use super::{calls, data, expressions, graphs, reshape, statements, tidy};
use crate::kernel::FUEL;
use diverge_kernel::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

/// Says whether a candidate still fails, or `None` to end the search.
type Predicate<'a> = &'a mut dyn FnMut(&Program) -> Option<bool>;

pub(super) struct Search<'a> {
    pub best: Program,
    weight: usize,
    /// The first value of each expression of `best` that runs, in the order of [`Program::walk_exprs`].
    values: Vec<Option<Leaves>>,
    local_values: FxHashMap<(FunctionId, LocalId), Leaves>,
    /// Whether candidates also lose their dead code, which makes for big steps unless the failure is in it.
    is_sweeping: bool,
    tried: FxHashSet<u64>,
    still_fails: Predicate<'a>,
    is_over: bool,
}

/// Makes a program as small as it can while `still_fails` says yes, which ends the search by returning `None`.
///
/// Candidates pass [`check`]. Refusing those that are undefined is up to the predicate.
/// `invocation` is one on which the failure shows, if that is known.
pub fn shrink(program: Program, invocation: u32, still_fails: Predicate) -> Program {
    let (tried, local_values) = Default::default();
    let mut search = Search {
        weight: 0,
        best: Program::default(),
        values: Vec::new(),
        local_values,
        is_sweeping: true,
        tried,
        still_fails,
        is_over: false,
    };
    search.adopt(program);
    search.attempt(|program| program.spelling = Features::NONE);
    search.attempt(|program| data::keep_one_invocation(program, invocation));
    let passes = [
        statements::delete_unrun,
        statements::delete,
        statements::unwrap,
        graphs::simplify,
        calls::simplify,
        data::simplify_dispatch,
        statements::observe_directly,
        expressions::replace,
        statements::inline_values,
        data::split,
        reshape::narrow_composites,
        reshape::simplify_scalars,
        data::simplify_declarations,
    ];
    let mut last_weight = usize::MAX;
    while !search.is_over && (search.weight < last_weight || std::mem::take(&mut search.is_sweeping)) {
        last_weight = search.weight;
        passes.iter().for_each(|pass| pass(&mut search));
        if search.weight == last_weight {
            if !search.is_sweeping {
                statements::compute_only(&mut search);
            }
            expressions::simplify_operations(&mut search);
            expressions::simplify_literals(&mut search);
        }
    }
    search.best
}

impl Search<'_> {
    fn adopt(&mut self, program: Program) {
        (self.weight, self.best) = (weight(&program), program);
        let mut observed = interp::observe(&self.best, FUEL);
        self.values.clear();
        self.local_values.clear();
        for (index, function) in self.best.functions.iter().enumerate() {
            function.walk_exprs(&mut |expr| {
                let value = observed.remove(&expr.site());
                if let (Kind::Local(local), Some(value)) = (&expr.kind, &value) {
                    self.local_values.entry((FunctionId(index), *local)).or_insert_with(|| value.clone());
                }
                self.values.push(value);
            });
        }
    }

    /// The first value of the expression at this position, if it runs and is read.
    pub fn value(&self, position: usize) -> Option<Leaves> {
        self.values.get(position).cloned().flatten()
    }

    /// The first value of each expression that runs, by its site in `best`.
    pub fn values_by_site(&self) -> FxHashMap<Site, Leaves> {
        let (mut values, mut by_site) = (self.values.iter(), FxHashMap::default());
        self.best
            .walk_exprs(&mut |expr| by_site.extend(values.next().cloned().flatten().map(|value| (expr.site(), value))));
        by_site
    }

    pub fn expr_count(&self) -> usize {
        self.values.len()
    }

    /// Tries an edit on a copy of the best program, and returns whether it was kept.
    pub fn attempt(&mut self, edit: impl FnOnce(&mut Program)) -> bool {
        if self.is_over {
            return false;
        }
        let mut candidate = self.best.clone();
        edit(&mut candidate);
        tidy::drop_unreachable_tails(&mut candidate);
        tidy::fill_orphans(&mut candidate, |function, local| self.local_values.get(&(function, local)).cloned());
        if self.is_sweeping {
            tidy::fold_members(&mut candidate);
            tidy::drop_dead_code(&mut candidate);
        }
        tidy::drop_unused(&mut candidate);
        if weight(&candidate) >= self.weight
            || !self.tried.insert(FxBuildHasher.hash_one(&candidate))
            || check(&candidate).is_err()
        {
            return false;
        }
        let verdict = (self.still_fails)(&candidate);
        self.is_over = verdict.is_none();
        if verdict == Some(true) {
            self.adopt(candidate);
        }
        verdict == Some(true)
    }

    /// Calls `try_at` on each position below `count`, again on the same one after it has changed the program.
    pub fn each(&mut self, count: impl Fn(&Self) -> usize, mut try_at: impl FnMut(&mut Self, usize) -> bool) {
        let mut position = 0;
        while !self.is_over && position < count(self) {
            position += usize::from(!try_at(self, position));
        }
    }
}

fn type_weight(ty: &Type) -> usize {
    let scalar = ty.scalar().map_or(0, |scalar| (scalar as usize).saturating_sub(1));
    match ty {
        Type::Scalar(_) => scalar,
        Type::Vector(..) | Type::Matrix { .. } => scalar + 12 + ty.leaf_count(),
        Type::Array(element, length) => 16 + type_weight(element) + *length as usize,
        Type::Struct(fields) => 16 + fields.iter().map(|field| 8 + type_weight(field)).sum::<usize>(),
    }
}

/// Zeros are plainest, then ones, then whatever is written with fewer digits.
fn data_weight(ty: &Type, leaves: &[u64]) -> usize {
    let (mut leaves, mut weight) = (leaves.iter(), 0);
    ty.for_each_leaf(&mut |scalar| {
        let number = scalar.to_f64(leaves.next().copied().unwrap_or(0));
        weight += [number != 0.0, number != 0.0 && number != 1.0, number.abs() > 9.0 || number.fract() != 0.0]
            .into_iter()
            .filter(|&step| step)
            .count();
    });
    weight
}

/// What a program costs its reader. Every kept edit lowers it, so the search ends.
fn weight(program: &Program) -> usize {
    let declared = |ty: &Type, data: &Option<Leaves>| type_weight(ty) + data.as_ref().map_or(0, |_| 8);
    let invocations =
        program.workgroup_size.iter().chain(&program.workgroup_count).map(|&side| side as usize - 1).sum::<usize>();
    let (mut shape, mut detail) = (40 * program.spelling.len() + 100 * invocations + 40 * program.specs.len(), 0);
    for global in &program.globals {
        let is_plain = global.space == Space::Storage && global.length == Length::Fixed;
        shape += if is_plain { 12 } else { 60 + global.length as usize } + declared(&global.ty, &global.data);
        detail += global.data.as_ref().map_or(0, |data| data_weight(&global.ty, data));
    }
    for function in &program.functions {
        shape += 400 + function.result.as_ref().map_or(0, |ty| 20 + type_weight(ty));
        shape += if let Body::Graph(blocks) = &function.body { 60 * blocks.len() } else { 0 };
        for local in &function.locals {
            shape += match &local.role {
                Role::Value => 4,
                Role::Variable(first) => 50 + declared(&local.ty, first),
                Role::Parameter => 30 + type_weight(&local.ty),
                Role::Pointer(_) => 150 + type_weight(&local.ty),
            };
            detail += if let Role::Variable(Some(first)) = &local.role { data_weight(&local.ty, first) } else { 0 };
        }
    }
    program.walk_stmts(&mut |stmt| {
        shape += 20 + 60 * Features::of_stmt(stmt).len() + 4 * stmt.blocks().filter(|block| !block.is_empty()).count();
        shape += match stmt {
            Stmt::Switch { cases, .. } => cases.iter().map(|case| 10 + 4 * case.labels.len()).sum(),
            Stmt::Jump { cases, .. } => 10 * cases.len(),
            Stmt::Loop { continuing, .. } => 60 + continuing.len(),
            Stmt::Barrier { storage } => usize::from(*storage),
            _ => usize::from(stmt.defined().is_some()),
        };
    });
    program.walk_exprs(&mut |expr| {
        shape += type_weight(&expr.ty);
        shape += match expr.kind {
            Kind::Literal(_) => 2,
            Kind::Local(_) | Kind::Global(_) => 4,
            Kind::Member(_) => 8,
            _ => 36,
        };
        detail += match &expr.kind {
            Kind::Literal(leaves) => data_weight(&expr.ty, leaves),
            Kind::Op(op) => *op as usize,
            _ => 0,
        };
    });
    shape * 4096 + detail
}
