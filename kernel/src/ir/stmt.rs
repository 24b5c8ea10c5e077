//! Statements, shared by statement trees and block graphs.

use super::{BlockId, Expr, FunctionId, LocalId};
use crate::ops::Op;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stmt {
    /// Gives a [`Role::Value`](super::Role::Value) local its value.
    Let(LocalId, Expr),
    Store {
        target: Expr,
        value: Expr,
    },
    /// The argument for a pointer parameter is a place.
    Call {
        function: FunctionId,
        args: Vec<Expr>,
        result: Option<LocalId>,
    },
    /// `target = op(target, value)`. With `via_subgroup`, each subgroup combines its values first.
    Atomic {
        op: Op,
        target: Expr,
        value: Expr,
        result: Option<LocalId>,
        via_subgroup: bool,
    },
    /// Waits for the workgroup and orders workgroup memory, and with `storage` buffers too.
    Barrier {
        storage: bool,
    },
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    Switch {
        selector: Expr,
        cases: Vec<Case>,
    },
    /// `Continue` goes to `continuing`, after which the loop ends if `break_if` holds.
    Loop {
        body: Vec<Stmt>,
        continuing: Vec<Stmt>,
        break_if: Option<Expr>,
    },
    /// Leaves the innermost loop or switch.
    Break,
    Continue,
    Return(Option<Expr>),
    /// Ends a block of a graph: goes to the case whose label is the selector's value, else to `default`.
    Jump {
        selector: Option<Expr>,
        cases: Vec<(u64, BlockId)>,
        default: BlockId,
    },
    /// Ends a block of a graph that no invocation enters.
    Unreachable,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Case {
    pub labels: Vec<u64>,
    pub is_default: bool,
    pub body: Vec<Stmt>,
    pub falls_through: bool,
}

/// Writes an accessor once for both `&self` and `&mut self`.
macro_rules! parts {
    ($exprs:ident, $blocks:ident, $iter:ident, $as_slice:ident $(, $mut:tt)?) => {
        /// The expressions of this statement, without those of the statements inside it.
        pub fn $exprs(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Expr> {
            let (first, rest): (Option<&$($mut)? Expr>, &$($mut)? [Expr]) = match self {
                Stmt::Let(_, expr) | Stmt::If { condition: expr, .. } | Stmt::Switch { selector: expr, .. } => {
                    (Some(expr), &$($mut)? [])
                }
                Stmt::Store { target, value } | Stmt::Atomic { target, value, .. } => {
                    return Some(target).into_iter().chain(Some(value)).chain(&$($mut)? []);
                }
                Stmt::Call { args, .. } => (None, args),
                Stmt::Loop { break_if: expr, .. } | Stmt::Return(expr) | Stmt::Jump { selector: expr, .. } => {
                    (None, expr.$as_slice())
                }
                Stmt::Barrier { .. } | Stmt::Break | Stmt::Continue | Stmt::Unreachable => (None, &$($mut)? []),
            };
            first.into_iter().chain(None).chain(rest)
        }

        /// The statement lists directly inside this statement.
        pub fn $blocks(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Vec<Stmt>> {
            let (pair, cases): (Option<[&$($mut)? Vec<Stmt>; 2]>, &$($mut)? [Case]) = match self {
                Stmt::If { then: first, otherwise: second, .. } | Stmt::Loop { body: first, continuing: second, .. } => {
                    (Some([first, second]), &$($mut)? [])
                }
                Stmt::Switch { cases, .. } => (None, cases),
                _ => (None, &$($mut)? []),
            };
            pair.into_iter().flatten().chain(cases.$iter().map(|case| &$($mut)? case.body))
        }
    };
}

impl Stmt {
    parts!(exprs, blocks, iter, as_slice);
    parts!(exprs_mut, blocks_mut, iter_mut, as_mut_slice, mut);

    pub fn goto(target: BlockId) -> Stmt {
        Stmt::Jump { selector: None, cases: Vec::new(), default: target }
    }

    pub fn branch(condition: Expr, then: BlockId, otherwise: BlockId) -> Stmt {
        Stmt::Jump { selector: Some(condition), cases: vec![(1, then)], default: otherwise }
    }

    /// The local that this statement gives its one value.
    pub fn defined(&self) -> Option<LocalId> {
        match *self {
            Stmt::Let(local, _) => Some(local),
            Stmt::Call { result, .. } | Stmt::Atomic { result, .. } => result,
            _ => None,
        }
    }

    /// Whether control always goes on to the next statement, and nowhere else on the way.
    pub fn is_straight(&self) -> bool {
        matches!(
            self,
            Stmt::Let(..) | Stmt::Store { .. } | Stmt::Call { .. } | Stmt::Atomic { .. } | Stmt::Barrier { .. }
        )
    }

    /// Whether this statement may end a block of a graph.
    pub fn is_terminator(&self) -> bool {
        matches!(self, Stmt::Jump { .. } | Stmt::Return(_) | Stmt::Unreachable)
    }

    /// Visits this statement and then those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        self.blocks().flatten().for_each(|stmt| stmt.walk(visit));
    }

    /// Visits the statements inside this one and then itself.
    pub fn rewrite(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        self.blocks_mut().flatten().for_each(|stmt| stmt.rewrite(visit));
        visit(self);
    }

    /// Whether a `Break` inside this statement leaves it for an enclosing loop or switch.
    pub fn breaks_out(&self) -> bool {
        match self {
            Stmt::Break => true,
            Stmt::If { .. } => self.blocks().flatten().any(Stmt::breaks_out),
            _ => false,
        }
    }

    /// Whether a `Continue` inside this statement leaves it for an enclosing loop.
    pub fn continues_out(&self) -> bool {
        match self {
            Stmt::Continue => true,
            Stmt::Loop { .. } => false,
            _ => self.blocks().flatten().any(Stmt::continues_out),
        }
    }

    pub fn returns(&self) -> bool {
        matches!(self, Stmt::Return(_)) || self.blocks().flatten().any(Stmt::returns)
    }
}
