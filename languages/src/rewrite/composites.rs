//! Vectors, arrays and structs that are put together in ways that no language has an expression for.

use super::editor::{Editor, each_expr, each_stmt};
use crate::Language;
use diverge_kernel::{Construct, Expr, Kind, Program, Space, Stmt, Type};

fn swizzle(vector: Expr, picks: &[u8]) -> Expr {
    match picks {
        &[pick] => vector.member(pick.into()),
        _ => Expr::new(Kind::Swizzle(picks.into()), vec![vector]),
    }
}

/// Copies a constant table to a variable wherever it is indexed at run time.
pub(super) fn copy_tables(program: &mut Program) {
    let globals = program.globals.clone();
    each_expr(program, |editor, expr| {
        if let (Kind::Index, Some(base)) = (&expr.kind, expr.args.first_mut())
            && let Kind::Global(table) = base.kind
            && let (Space::Constant, Some(data)) = (globals[table.0].space, &globals[table.0].data)
        {
            *base = editor.variable(Expr::leaf(base.ty.clone(), Kind::Literal(data.clone())));
        }
    });
}

/// Turns inserts into stores, and shuffles of two vectors into constructors or swizzled stores.
pub(super) fn spell_updates(program: &mut Program, language: Language) {
    let stores_swizzles =
        matches!(language, Language::Hlsl | Language::Glsl) && program.spelling.has(Construct::ShortStores);
    each_expr(program, |editor, expr| match (&expr.kind, &mut expr.args[..]) {
        (&Kind::Insert(member), [whole, part]) => {
            let copy = editor.variable(whole.take());
            editor.store(copy.clone().member(member), part.take());
            *expr = copy;
        }
        (Kind::Swizzle(picks), [first, second]) if stores_swizzles => {
            *expr = overwrite(editor, picks, first.take(), second.take());
        }
        (Kind::Swizzle(picks), vectors) if vectors.len() == 2 || language == Language::Cuda => {
            let leaves: Vec<Expr> = vectors.iter_mut().flat_map(|vector| editor.leaves(vector.take())).collect();
            *expr = Expr::from_leaves(&expr.ty, &mut picks.iter().map(|&pick| leaves[usize::from(pick)].clone()));
        }
        (Kind::Construct, parts) if language == Language::Cuda && parts.len() < expr.ty.member_count() as usize => {
            let leaves: Vec<Expr> = parts.iter_mut().flat_map(|part| editor.leaves(part.take())).collect();
            expr.args = leaves;
        }
        _ => {}
    });
    if stores_swizzles {
        program.rewrite_stmts(&mut permute_target);
    }
}

/// A shuffle as a copy of the first vector, some of whose components are then overwritten from the second.
fn overwrite(editor: &mut Editor, picks: &[u8], first: Expr, second: Expr) -> Expr {
    let count = first.ty.member_count() as u8;
    let own: Vec<u8> = picks.iter().map(|&pick| if pick < count { pick } else { 0 }).collect();
    let copy = editor.variable(swizzle(first, &own));
    let (positions, others): (Vec<u8>, Vec<u8>) =
        (0..).zip(picks).filter_map(|(position, &pick)| Some((position, pick.checked_sub(count)?))).unzip();
    if !positions.is_empty() {
        editor.store(swizzle(copy.clone(), &positions), swizzle(second, &others));
    }
    copy
}

/// Turns `a = b.zxy` into `a.yzx = b`, where `a` is a member. A variable may be declared by the store,
/// and an indexed place may be words of a buffer.
fn permute_target(stmt: &mut Stmt) {
    let Stmt::Store { target, value } = stmt else { return };
    let (Kind::Swizzle(picks), [source]) = (&value.kind, &mut value.args[..]) else { return };
    let position = |component| picks.iter().position(|&pick| pick == component).map(|position| position as u8);
    let inverse: Option<Vec<u8>> = (0..picks.len() as u8).map(position).collect();
    if let Some(inverse) = inverse.filter(|_| source.ty == target.ty && matches!(target.kind, Kind::Member(_))) {
        (*target, *value) = (swizzle(target.take(), &inverse), source.take());
    }
}

/// HLSL builds an array or a struct only as it declares one.
pub(super) fn name_aggregates(program: &mut Program) {
    fn visit(editor: &mut Editor, expr: &mut Expr, is_initializer: bool) {
        let is_list = matches!(expr.kind, Kind::Literal(_) | Kind::Construct)
            && matches!(expr.ty, Type::Array(..) | Type::Struct(_));
        expr.args.iter_mut().for_each(|arg| visit(editor, arg, is_list));
        if is_list && !is_initializer {
            *expr = editor.bind(expr.take());
        }
    }
    each_stmt(program, |editor, stmt| {
        let declares = matches!(stmt, Stmt::Let(..));
        editor.push_visited(stmt, &mut |editor, expr| visit(editor, expr, declares));
    });
}
