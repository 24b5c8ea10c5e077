//! Arguments and results.

use super::editor::{Editor, each_stmt};
use crate::Language;
use diverge_kernel::{Construct, Expr, Kind, Program, Role, Space, Stmt, Type};

/// The role of a parameter that is only written. The IR's own pointers are all to a function's space.
pub(crate) const OUT: Role = Role::Pointer(Space::Private);

/// A WGSL function takes pointers to one address space, and only to whole variables. Nothing aliases a pointer
/// argument, so any other place can be copied in and out.
pub(super) fn pass_whole_variables(program: &mut Program) {
    let is_pointer: Vec<Vec<bool>> = (program.functions.iter())
        .map(|function| function.parameters().map(|(_, local)| local.role != Role::Parameter).collect())
        .collect();
    each_stmt(program, |editor, mut stmt| {
        let mut copies = Vec::new();
        if let Stmt::Call { function, args, .. } = &mut stmt {
            for (arg, &is_pointer) in args.iter_mut().zip(&is_pointer[function.0]) {
                if is_pointer && !matches!(arg.kind, Kind::Local(_)) {
                    fix_indices(editor, arg);
                    let copy = editor.variable(arg.clone());
                    copies.push((std::mem::replace(arg, copy.clone()), copy));
                }
            }
        }
        editor.push(stmt);
        copies.into_iter().for_each(|(place, copy)| editor.store(place, copy));
    });
}

/// Makes a place stay the same one, whatever a call changes.
fn fix_indices(editor: &mut Editor, place: &mut Expr) {
    if let [_, index] = &mut place.args[..] {
        *index = editor.bind(index.take());
    }
    if let Some(base) = place.args.first_mut() {
        fix_indices(editor, base);
    }
}

/// Gives results through a last parameter: all of them under that spelling, and arrays in HLSL, which cannot return one.
pub(super) fn return_through_parameters(program: &mut Program, language: Language) {
    let takes_all = program.spelling.has(Construct::OutParameters);
    let is_moved = |ty: &mut Type| takes_all || language == Language::Hlsl && matches!(ty, Type::Array(..));
    let moved: Vec<Option<Type>> = (program.functions.iter_mut())
        .map(|function| {
            let ty = function.result.take_if(is_moved)?;
            function.add_local(ty.clone(), OUT);
            Some(ty)
        })
        .collect();
    each_stmt(program, |editor, mut stmt| {
        match &mut stmt {
            Stmt::Return(value) if let Some(out) = editor.locals.iter().position(|local| local.role == OUT) => {
                let value = value.take().expect("a function with a result returns one");
                editor.store(Expr::leaf(value.ty.clone(), Kind::Local(diverge_kernel::LocalId(out))), value);
            }
            Stmt::Call { function, args, result } if let Some(ty) = &moved[function.0] => {
                let local = result.take().unwrap_or_else(|| editor.local(ty.clone(), Role::Value).0);
                args.push(Expr::leaf(ty.clone(), Kind::Local(local)));
            }
            _ => {}
        }
        editor.push(stmt);
    });
}
