//! Clears away what other edits leave behind.

use diverge_kernel::*;

/// Keeps the items marked as used, and returns each one's new position.
pub(super) fn retain_used<T>(items: &mut Vec<T>, used: &[bool]) -> Vec<usize> {
    let mut marks = used.iter();
    items.retain(|_| marks.next() == Some(&true));
    used.iter().scan(0, |next, &is_used| Some(std::mem::replace(next, *next + usize::from(is_used)))).collect()
}

/// Gives each local a new number.
pub(super) fn renumber_locals(function: &mut Function, position: impl Fn(usize) -> usize) {
    function.rewrite_exprs(&mut |expr| {
        if let Kind::Local(local) = &mut expr.kind {
            local.0 = position(local.0);
        }
    });
    function.rewrite_stmts(&mut |stmt| {
        if let Stmt::Let(local, _) | Stmt::Call { result: Some(local), .. } | Stmt::Atomic { result: Some(local), .. } =
            stmt
        {
            local.0 = position(local.0);
        }
    });
}

/// Drops the functions, blocks, locals, globals and specialization constants that nothing names.
pub fn drop_unused(program: &mut Program) {
    let mut called = vec![false; program.functions.len()];
    called[program.entry().0] = true;
    for (index, function) in program.functions.iter_mut().enumerate().rev() {
        super::graphs::drop_unreached(function);
        drop_unused_locals(function);
        if called[index] {
            function.walk_stmts(&mut |stmt| {
                if let Stmt::Call { function, .. } = stmt {
                    called[function.0] = true;
                }
            });
        }
    }
    let functions = retain_used(&mut program.functions, &called);
    program.rewrite_stmts(&mut |stmt| {
        if let Stmt::Call { function, .. } = stmt {
            function.0 = functions[function.0];
        }
    });
    let (mut globals, mut specs) = (vec![false; program.globals.len()], vec![false; program.specs.len()]);
    program.walk_exprs(&mut |expr| match expr.kind {
        Kind::Global(global) | Kind::Length(global) => globals[global.0] = true,
        Kind::Spec(spec) => specs[spec.0] = true,
        _ => {}
    });
    let (globals, specs) = (retain_used(&mut program.globals, &globals), retain_used(&mut program.specs, &specs));
    program.rewrite_exprs(&mut |expr| match &mut expr.kind {
        Kind::Global(global) | Kind::Length(global) => global.0 = globals[global.0],
        Kind::Spec(spec) => spec.0 = specs[spec.0],
        _ => {}
    });
}

fn drop_unused_locals(function: &mut Function) {
    let mut used: Vec<bool> = function.locals.iter().map(|local| local.role.is_parameter()).collect();
    function.walk_stmts(&mut |stmt| stmt.defined().into_iter().for_each(|local| used[local.0] = true));
    function.walk_exprs(&mut |expr| {
        if let Kind::Local(local) = expr.kind {
            used[local.0] = true;
        }
    });
    let positions = retain_used(&mut function.locals, &used);
    renumber_locals(function, |index| positions[index]);
}

/// Replaces the uses of values whose statements are gone, with the value that `known` gives or else with ones.
pub(super) fn fill_orphans(program: &mut Program, known: impl Fn(FunctionId, LocalId) -> Option<Leaves>) {
    for (index, function) in program.functions.iter_mut().enumerate() {
        let mut is_orphan: Vec<bool> = function.locals.iter().map(|local| local.role == Role::Value).collect();
        function.walk_stmts(&mut |stmt| stmt.defined().into_iter().for_each(|local| is_orphan[local.0] = false));
        function.rewrite_exprs(&mut |expr| match expr.kind {
            Kind::Local(local) if is_orphan[local.0] => *expr = stand_in(&expr.ty, known(FunctionId(index), local)),
            _ => {}
        });
    }
}

/// A literal with a value that was seen, if it fits, or else with ones.
pub(super) fn stand_in(ty: &Type, seen: Option<Leaves>) -> Expr {
    seen.filter(|leaves| ty.holds(leaves))
        .map_or_else(|| Expr::number(ty, 1.0), |leaves| Expr::leaf(ty.clone(), Kind::Literal(leaves)))
}

/// Cuts the statements after a jump, which no printer shows.
pub(super) fn drop_unreachable_tails(program: &mut Program) {
    for function in &mut program.functions {
        function.rewrite_blocks(&mut |stmts| {
            let jump = stmts.iter().position(|stmt| matches!(stmt, Stmt::Break | Stmt::Continue | Stmt::Return(_)));
            stmts.truncate(jump.map_or(usize::MAX, |position| position + 1));
        });
    }
}

/// Folds what any compiler would: constant indices, and members of literals and of values just made.
pub(super) fn fold_members(program: &mut Program) {
    program.rewrite_exprs(&mut |expr| {
        if let (Kind::Index, [base, index]) = (&expr.kind, &expr.args[..])
            && let Some(&[member]) = index.as_literal()
            && member < base.ty.member_count().into()
        {
            expr.kind = Kind::Member(member as u32);
            expr.args.pop();
        }
        let (&Kind::Member(member), [base]) = (&expr.kind, &mut expr.args[..]) else { return };
        match &base.kind {
            Kind::Literal(leaves) if let Some(part) = leaves.get(base.ty.member_range(member)) => {
                *expr = Expr::leaf(expr.ty.clone(), Kind::Literal(part.into()))
            }
            Kind::Construct if base.args.len() == base.ty.member_count() as usize => {
                *expr = base.args[member as usize].take()
            }
            _ => {}
        }
    });
}

/// Deletes values that nothing uses, stores to variables that nothing reads, and branches with nothing in them.
pub(super) fn drop_dead_code(program: &mut Program) {
    while drop_dead_code_once(program) {}
}

fn drop_dead_code_once(program: &mut Program) -> bool {
    let mut live_globals: Vec<bool> = program.globals.iter().map(|global| global.space == Space::Storage).collect();
    let mut live_locals = Vec::new();
    for function in &program.functions {
        let mut live: Vec<bool> = function.locals.iter().map(|local| local.role.is_parameter()).collect();
        function.walk_stmts(&mut |stmt| {
            // A variable that only feeds itself is dead.
            let stored = if let Stmt::Store { target, .. } = stmt { Some(&target.root().kind) } else { None };
            stmt.exprs().for_each(|expr| {
                expr.walk(&mut |expr| match expr.kind {
                    _ if Some(&expr.kind) == stored => {}
                    Kind::Local(local) => live[local.0] = true,
                    Kind::Global(global) => live_globals[global.0] = true,
                    _ => {}
                });
            });
        });
        live_locals.push(live);
    }
    let (mut changed, mut has_effects) = (false, Vec::<bool>::new());
    for (function, live) in program.functions.iter_mut().zip(live_locals) {
        let is_needed = |stmt: &Stmt| match stmt {
            Stmt::Let(local, _) => live[local.0],
            Stmt::Call { function, result, .. } => has_effects[function.0] || result.is_some_and(|local| live[local.0]),
            Stmt::Store { target, .. } => match target.root().kind {
                Kind::Local(local) => live[local.0],
                Kind::Global(global) => live_globals[global.0],
                _ => true,
            },
            Stmt::If { .. } | Stmt::Switch { .. } => stmt.blocks().any(|block| !block.is_empty()),
            _ => true,
        };
        function.rewrite_blocks(&mut |stmts| {
            let before = stmts.len();
            stmts.retain(is_needed);
            changed |= stmts.len() < before;
        });
        let mut acts = false;
        function.walk_stmts(&mut |stmt| acts |= stmt.is_straight() && !matches!(stmt, Stmt::Let(..)));
        has_effects.push(acts || matches!(function.body, Body::Graph(_)));
    }
    changed
}
