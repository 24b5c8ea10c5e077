//! Passes on the dispatch, on variables and on their data.

use super::expressions::plainer_values;
use super::search::Search;
use diverge_kernel::*;

/// Leaves one invocation, which does what the given one did.
pub(super) fn keep_one_invocation(program: &mut Program, invocation: u32) {
    let (size, count) = (program.workgroup_size, program.workgroup_count);
    let (local, group) = (invocation % size.iter().product::<u32>(), invocation / size.iter().product::<u32>());
    program.rewrite_exprs(&mut |expr| {
        if let Kind::Builtin(builtin) = expr.kind {
            expr.kind = Kind::Literal(
                (0..expr.ty.leaf_count()).map(|axis| builtin.value(axis, local, group, size, count).into()).collect(),
            );
        }
    });
    (program.workgroup_size, program.workgroup_count) = ([1; 3], [1; 3]);
}

pub(super) fn simplify_dispatch(search: &mut Search) {
    for feature in search.best.spelling.iter() {
        search.attempt(|program| program.spelling.set(feature, false));
    }
    let invocations =
        |program: &Program| program.workgroup_size.iter().chain(&program.workgroup_count).product::<u32>();
    if invocations(&search.best) == 1 {
        return;
    }
    search.attempt(|program| (program.workgroup_size, program.workgroup_count) = ([1; 3], [1; 3]));
    // Small programs are cheap to test, and by then the invocation that shows the failure may be another.
    let is_small = super::statements::stmt_count(search) <= 16;
    let _ = (0..invocations(&search.best))
        .filter(|_| is_small)
        .any(|invocation| search.attempt(|program| keep_one_invocation(program, invocation)));
    search.attempt(|program| program.workgroup_count = [1; 3]);
    search.attempt(|program| program.workgroup_size = [program.workgroup_size.iter().product(), 1, 1]);
    while search.attempt(|program| program.workgroup_size[0] = program.workgroup_size[0].div_ceil(2)) {}
}

/// A global, or a local variable with its function.
#[derive(Clone, Copy)]
enum Variable {
    Global(GlobalId),
    Local(usize, LocalId),
}

fn variables(program: &Program) -> Vec<Variable> {
    let mut all: Vec<Variable> = (0..program.globals.len()).map(|index| Variable::Global(GlobalId(index))).collect();
    for (index, function) in program.functions.iter().enumerate() {
        let own = (0..function.locals.len()).filter(|&local| matches!(function.locals[local].role, Role::Variable(_)));
        all.extend(own.map(|local| Variable::Local(index, LocalId(local))));
    }
    all
}

impl Variable {
    fn parts(self, program: &mut Program) -> (&Type, &mut Option<Leaves>) {
        match self {
            Variable::Global(global) => {
                let Global { ty, data, .. } = &mut program.globals[global.0];
                (ty, data)
            }
            Variable::Local(function, local) => match &mut program.functions[function].locals[local.0] {
                Local { ty, role: Role::Variable(first) } => (ty, first),
                _ => unreachable!("only variables are listed"),
            },
        }
    }

    fn expr(self, program: &Program) -> Expr {
        match self {
            Variable::Global(global) => program.global(global),
            Variable::Local(function, local) => program.functions[function].local(local),
        }
    }

    /// Declares another variable in the same space.
    fn sibling(self, program: &mut Program, ty: Type, data: Option<Leaves>) -> Variable {
        match self {
            Variable::Global(global) => Variable::Global(program.add_global(program.globals[global.0].space, ty, data)),
            Variable::Local(function, _) => {
                Variable::Local(function, program.functions[function].add_local(ty, Role::Variable(data)))
            }
        }
    }

    /// Rewrites the expressions in which this variable is in scope.
    fn rewrite(self, program: &mut Program, visit: &mut impl FnMut(&mut Expr)) {
        match self {
            Variable::Global(_) => program.rewrite_exprs(visit),
            Variable::Local(function, _) => program.functions[function].rewrite_exprs(visit),
        }
    }
}

fn each_variable(search: &mut Search, mut try_on: impl FnMut(&mut Search, Variable) -> bool) {
    search.each(
        |search| variables(&search.best).len(),
        |search, position| try_on(search, variables(&search.best)[position]),
    );
}

/// Gives each member of a variable that is used by itself a variable of its own.
fn split_members(program: &mut Program, variable: Variable) {
    let (whole, data) = (variable.expr(program), variable.parts(program).1.clone());
    let mut members: Vec<Expr> = Vec::new();
    for (index, ty) in (0..).zip(whole.ty.members()) {
        let data = data.as_ref().map(|data| data[whole.ty.member_range(index)].into());
        members.push(variable.sibling(program, ty, data).expr(program));
    }
    variable.rewrite(program, &mut |expr| match expr.kind {
        Kind::Member(member) if expr.args[0].kind == whole.kind => *expr = members[member as usize].clone(),
        _ => {}
    });
}

pub(super) fn split(search: &mut Search) {
    each_variable(search, |search, variable| search.attempt(|program| split_members(program, variable)));
}

/// Moves variables to plain storage buffers, and drops first values that nothing needs.
pub(super) fn simplify_declarations(search: &mut Search) {
    each_variable(search, |search, variable| {
        let into_buffer = |program: &mut Program| {
            let (old, data) = (variable.expr(program), variable.parts(program).1.clone());
            let data = data.or_else(|| Expr::number(&old.ty, 0.0).as_literal().map(Leaves::from));
            let buffer = program.add_global(Space::Storage, old.ty.clone(), data);
            variable.rewrite(program, &mut |expr| {
                if expr.kind == old.kind {
                    expr.kind = Kind::Global(buffer);
                }
            });
        };
        let into_local = |program: &mut Program| {
            let (old, data, entry) = (variable.expr(program), variable.parts(program).1.clone(), program.entry().0);
            let local = program.functions[entry].add_local(old.ty.clone(), Role::Variable(data));
            program.functions[entry].rewrite_exprs(&mut |expr| {
                if expr.kind == old.kind && matches!(variable, Variable::Global(_)) {
                    expr.kind = Kind::Local(local);
                }
            });
        };
        let fix_length = |program: &mut Program| {
            if let Variable::Global(global) = variable {
                program.globals[global.0].length = Length::Fixed;
            }
        };
        search.attempt(into_buffer)
            || search.attempt(into_local)
            || search.attempt(fix_length)
            || search.attempt(|program| *variable.parts(program).1 = None)
    });
}

pub(super) fn simplify_data(search: &mut Search) {
    each_variable(search, |search, variable| {
        let (ty, Some(data)) = variable.parts(&mut search.best) else { return false };
        plainer_values(ty, data)
            .into_iter()
            .any(|data| search.attempt(|program| *variable.parts(program).1 = Some(data)))
    });
}
