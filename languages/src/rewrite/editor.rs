//! Rewriting that can put statements in front of the one at hand.

use diverge_kernel::{Body, Expr, Kind, Leaves, Local, LocalId, Op, Program, Role, Scalar, Stmt, Type};

pub(super) struct Editor<'a> {
    pub locals: &'a mut Vec<Local>,
    stmts: Vec<Stmt>,
}

/// Replaces each statement with those that `visit` pushes. The statements inside it come first.
pub(super) fn each_stmt(program: &mut Program, mut visit: impl FnMut(&mut Editor, Stmt)) {
    for function in &mut program.functions {
        if let Body::Tree(stmts) = &mut function.body {
            Editor { locals: &mut function.locals, stmts: Vec::new() }.list(stmts, &mut visit);
        }
    }
}

/// Visits each expression that is not part of another.
pub(super) fn each_root(program: &mut Program, mut visit: impl FnMut(&mut Editor, &mut Expr)) {
    each_stmt(program, |editor, stmt| editor.push_visited(stmt, &mut visit));
}

/// Visits each expression after those inside it.
pub(super) fn each_expr(program: &mut Program, mut visit: impl FnMut(&mut Editor, &mut Expr)) {
    each_root(program, |editor, root| root.rewrite(&mut |expr| visit(editor, expr)));
}

impl Editor<'_> {
    fn list(&mut self, stmts: &mut Vec<Stmt>, visit: &mut impl FnMut(&mut Editor, Stmt)) {
        let outer = std::mem::take(&mut self.stmts);
        for mut stmt in stmts.drain(..) {
            stmt.blocks_mut().for_each(|block| self.list(block, visit));
            visit(self, stmt);
        }
        *stmts = std::mem::replace(&mut self.stmts, outer);
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.stmts.push(stmt);
    }

    /// Pushes a statement once its own expressions have been visited.
    pub fn push_visited(&mut self, mut stmt: Stmt, visit: &mut impl FnMut(&mut Editor, &mut Expr)) {
        let start = self.stmts.len();
        stmt.exprs_mut().for_each(|expr| visit(self, expr));
        if let Stmt::Loop { continuing, .. } = &mut stmt {
            // A loop's own expression is computed at the end of each iteration.
            continuing.extend(self.stmts.drain(start..));
        }
        self.push(stmt);
    }

    pub fn store(&mut self, target: Expr, value: Expr) {
        self.push(Stmt::Store { target, value });
    }

    pub fn local(&mut self, ty: Type, role: Role) -> (LocalId, Expr) {
        let local = LocalId(self.locals.len());
        self.locals.push(Local { ty: ty.clone(), role });
        (local, Expr::leaf(ty, Kind::Local(local)))
    }

    pub fn bind(&mut self, value: Expr) -> Expr {
        let (local, name) = self.local(value.ty.clone(), Role::Value);
        self.push(Stmt::Let(local, value));
        name
    }

    pub fn variable(&mut self, first: Expr) -> Expr {
        let (_, variable) = self.local(first.ty.clone(), Role::Variable(None));
        self.store(variable.clone(), first);
        variable
    }

    /// The value in a form that is short enough to repeat.
    pub fn shared(&mut self, value: Expr) -> Expr {
        fn is_short(expr: &Expr) -> bool {
            match expr.kind {
                Kind::Member(_) => is_short(&expr.args[0]),
                Kind::Literal(_) => expr.ty.member_count() == 0,
                _ => expr.args.is_empty(),
            }
        }
        if is_short(&value) { value } else { self.bind(value) }
    }

    /// An expression for each scalar of a value.
    pub fn leaves(&mut self, value: Expr) -> Vec<Expr> {
        match &value.kind {
            _ if matches!(value.ty, Type::Scalar(_)) => vec![value],
            Kind::Literal(leaves) => value
                .ty
                .leaves()
                .into_iter()
                .zip(leaves)
                .map(|(scalar, &bits)| Expr::splat(scalar.into(), bits))
                .collect(),
            Kind::Construct => value.args.into_iter().flat_map(|part| self.leaves(part)).collect(),
            _ => self.shared(value).into_leaves(),
        }
    }

    /// The operation on each component in turn.
    pub fn componentwise(&mut self, expr: Expr) -> Expr {
        let Expr { ty, kind, args } = expr;
        let mut operands: Vec<_> = args.into_iter().map(|arg| self.leaves(arg).into_iter()).collect();
        let component = |scalar: Scalar| Expr {
            ty: scalar.into(),
            kind: kind.clone(),
            args: operands.iter_mut().flat_map(Iterator::next).collect(),
        };
        Expr::from_leaves(&ty, &mut ty.leaves().into_iter().map(component))
    }
}

/// A scalar or vector converted to another scalar type. A literal integer stays a literal.
pub(crate) fn convert(value: Expr, to: Scalar) -> Expr {
    let (from, components) = value.ty.as_numeric().expect("only scalars and vectors are converted");
    let ty = Type::numeric(to, components);
    match value.as_literal().filter(|_| from.is_integer() && to.is_integer()) {
        Some(leaves) => {
            let leaves: Leaves = leaves.iter().map(|&bits| from.to_integer(bits) as u64 & to.mask()).collect();
            Expr::leaf(ty, Kind::Literal(leaves))
        }
        None => value.cast(Op::Convert, ty),
    }
}
