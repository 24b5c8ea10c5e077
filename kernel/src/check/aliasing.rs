//! Languages pass pointers by reference or by copying in and out. The two agree when no call can reach a place in two ways.

use super::{Checked, ensure};
use crate::ir::{Function, GlobalId, Kind, Role, Stmt};

/// `touched` lists the globals that each earlier function uses, through its calls too, and gains this function's.
pub(super) fn check(function: &Function, functions: &[Function], touched: &mut Vec<Vec<GlobalId>>) -> Checked {
    let mut own = Vec::new();
    function.walk_exprs(&mut |expr| {
        if let Kind::Global(global) = expr.kind {
            own.push(global);
        }
    });
    let mut is_free_of_aliases = true;
    function.walk_stmts(&mut |stmt| {
        let Stmt::Call { function: callee, args, .. } = stmt else { return };
        own.extend(&touched[callee.0]);
        let pointers =
            args.iter().zip(functions[callee.0].parameters()).filter(|(_, (_, local))| local.role != Role::Parameter);
        let roots: Vec<&Kind> = pointers.map(|(arg, _)| &arg.root().kind).collect();
        for (index, root) in roots.iter().enumerate() {
            let callee_names_it = matches!(root, Kind::Global(global) if touched[callee.0].contains(global));
            is_free_of_aliases &= !callee_names_it && !roots[..index].contains(root);
        }
    });
    own.sort_unstable();
    own.dedup();
    touched.push(own);
    ensure(is_free_of_aliases, "a pointer argument aliases another, or a global that the callee uses")
}
