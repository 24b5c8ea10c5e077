//! Where variables are declared: at their first store if every use comes within its scope, else at the top.

use super::Writer;
use crate::Language;
use diverge_kernel::{Expr, Kind, LocalId, Role, Stmt};

#[derive(Clone, Copy, PartialEq)]
enum Home {
    Unused,
    /// The block with this number, whose first mention of the variable overwrites it.
    Block(usize),
    Top,
}

struct Search {
    homes: Vec<Home>,
    open: Vec<usize>,
    blocks: usize,
}

impl Search {
    fn mention(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            if let Kind::Local(local) = part.kind
                && !matches!(self.homes[local.0], Home::Block(block) if self.open.contains(&block))
            {
                self.homes[local.0] = Home::Top;
            }
        });
    }

    fn block(&mut self, stmts: &[Stmt], can_declare: bool) {
        let here = self.blocks;
        self.blocks += 1;
        self.open.push(here);
        for stmt in stmts {
            if let Stmt::Store { target: Expr { kind: Kind::Local(local), .. }, value } = stmt {
                self.mention(value);
                if can_declare && self.homes[local.0] == Home::Unused {
                    self.homes[local.0] = Home::Block(here);
                }
            }
            stmt.exprs().for_each(|expr| self.mention(expr));
            // The step of a `for` is an expression.
            let is_step =
                |position, block: &[Stmt]| matches!(stmt, Stmt::Loop { .. }) && position == 1 && block.len() == 1;
            stmt.blocks().enumerate().for_each(|(position, block)| self.block(block, !is_step(position, block)));
        }
        self.open.pop();
    }
}

impl Writer<'_> {
    pub(super) fn declare_variables(&mut self) {
        let locals = &self.function.locals;
        let mut search = Search { homes: vec![Home::Unused; locals.len()], open: Vec::new(), blocks: 0 };
        search.block(&self.function.body.blocks()[0], true);
        self.undeclared = locals.iter().map(|local| local.role == Role::Value).collect();
        for (index, (local, home)) in locals.iter().zip(search.homes).enumerate() {
            let first = match (&local.role, home) {
                (_, Home::Unused) => continue,
                (Role::Variable(None), Home::Block(_)) => {
                    self.undeclared[index] = true;
                    continue;
                }
                (Role::Variable(Some(first)), _) => Some(self.literal(&local.ty, first)),
                // The IR lets an uninitialized value be copied, and C++ and HLSL do not.
                (Role::Variable(None), _) if matches!(self.language, Language::Hlsl | Language::Cuda) => {
                    Some(self.literal(&local.ty, &vec![0; local.ty.leaf_count()]))
                }
                (Role::Variable(None), _) => None,
                _ => continue,
            };
            let declaration = self.declaration(LocalId(index), first);
            self.line(declaration + ";");
        }
    }
}
