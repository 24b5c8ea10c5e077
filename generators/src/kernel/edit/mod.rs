//! Edits to kernels: the search for a smaller program, and taking a feature out of one.

mod calls;
mod data;
mod expressions;
mod graphs;
mod removal;
mod reshape;
mod search;
mod statements;
mod tidy;

pub use removal::without;
pub use search::shrink;
pub use tidy::drop_unused;

use diverge_kernel::{Expr, Op, Scalar, Type};

/// A scalar or vector as one that any buffer can hold: bools as integers, and narrow numbers widened.
pub(super) fn storable(value: Expr) -> Option<Expr> {
    let (scalar, components) = value.ty.as_numeric()?;
    let wide = Type::numeric(Scalar::new(scalar.class(), scalar.bits().max(32)).unwrap_or(Scalar::U32), components);
    Some(match scalar {
        Scalar::Bool => Expr::op(Op::Select, [value, Expr::number(&wide, 1.0), Expr::number(&wide, 0.0)]),
        _ => value.cast(Op::Convert, wide),
    })
}
