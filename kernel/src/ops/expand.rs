//! An operation's formula as expressions, for languages that lack the operation.

use super::formulas::{Emit, Operand, Slot};
use super::{Meaning, Op, Shape};
use crate::ir::{Expr, Kind, Scalar, Type};

enum Node {
    Done(Expr),
    Op(Op, Vec<Slot>),
}

/// The steps of a formula, each with the number of its uses.
#[derive(Default)]
struct Steps(Vec<(Node, u32)>);

impl Steps {
    fn add(&mut self, scalar: Scalar, node: Node) -> Slot {
        self.0.push((node, 0));
        Slot { index: self.0.len() as u32 - 1, scalar }
    }

    fn leaf(&mut self, expr: Expr) -> Slot {
        self.add(expr.ty.scalar().expect("leaves are scalars"), Node::Done(expr))
    }

    fn count_use(&mut self, slot: Slot) {
        let (node, uses) = &mut self.0[slot.index as usize];
        *uses += 1;
        if let (Node::Op(_, args), 1) = (node, uses) {
            args.clone().into_iter().for_each(|arg| self.count_use(arg));
        }
    }

    fn expr(&mut self, slot: Slot, share: &mut dyn FnMut(Expr) -> Expr) -> Expr {
        let index = slot.index as usize;
        let expr = match &self.0[index].0 {
            Node::Done(expr) => expr.clone(),
            &Node::Op(op, ref args) => {
                let args = args.clone().into_iter().map(|arg| self.expr(arg, share)).collect();
                Expr::new(Kind::Op(op), args)
            }
        };
        if self.0[index].1 < 2 {
            return expr;
        }
        let shared = share(expr);
        self.0[index] = (Node::Done(shared.clone()), 0);
        shared
    }
}

impl Emit for Steps {
    fn op(&mut self, op: Op, args: &[Slot]) -> Slot {
        let scalar = if let Shape::Test(_) = op.shape() { Scalar::Bool } else { args[args.len() - 1].scalar };
        self.add(scalar, Node::Op(op, args.to_vec()))
    }

    fn number(&mut self, like: Slot, number: f64) -> Slot {
        self.leaf(Expr::number(&like.scalar.into(), number))
    }

    fn require(&mut self, _: Slot, result: Slot) -> Slot {
        result
    }
}

impl Op {
    /// Whether [`Op::expand`] can spell this operation on this scalar.
    pub fn has_formula(self, scalar: Scalar) -> bool {
        matches!(self.form(scalar.class()), Some((_, Meaning::Formula(_) | Meaning::Whole(_))))
    }

    /// The leaves of this operation's result in terms of simpler operations on scalars, given the type and the
    /// leaves of each operand. `share` gives a name to what is used twice. `None` if there is no formula.
    pub fn expand(self, operands: Vec<(Type, Vec<Expr>)>, share: &mut dyn FnMut(Expr) -> Expr) -> Option<Vec<Expr>> {
        let (_, meaning) = self.form(operands.first()?.0.scalar()?.class())?;
        let mut steps = Steps::default();
        let (types, leaves): (Vec<Type>, Vec<Vec<Expr>>) = operands.into_iter().unzip();
        let operands: Vec<Operand> = (types.iter().zip(leaves))
            .map(|(ty, leaves)| Operand { ty, slots: leaves.into_iter().map(|leaf| steps.leaf(leaf)).collect() })
            .collect();
        let results = match meaning {
            Meaning::Whole(formula) => formula(&mut steps, &operands),
            Meaning::Formula(formula) => (0..operands[0].slots.len())
                .map(|leaf| {
                    formula(&mut steps, &operands.iter().map(|operand| operand.slots[leaf]).collect::<Vec<_>>())
                })
                .collect(),
            _ => return None,
        };
        results.iter().for_each(|&slot| steps.count_use(slot));
        Some(results.into_iter().map(|slot| steps.expr(slot, share)).collect())
    }
}
