//! Where a language permits more float error than Vulkan, by which the judge goes.

use crate::Language;
use diverge_kernel::{Expr, Kind, Op, Program, Scalar};

impl Language {
    /// The absolute error that an operation may have on top of Vulkan's.
    fn further_error(self, op: Op, scalar: Scalar) -> Option<f64> {
        use Op::*;
        Some(match (self, op) {
            // WGSL's "Accuracy of Concrete Floating Point Expressions".
            (Language::Wgsl, Asin | Acos) if scalar == Scalar::F16 => 3.91e-3,
            (Language::Wgsl, Asin | Acos) => 6.81e-5,
            (Language::Wgsl, Tanh) => 1e-5,
            // Direct3D states this for the sine and cosine, and nothing tighter for the others.
            (Language::Hlsl, Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh) => 8e-4,
            (Language::Hlsl, Log | Log2) => 2f64.powi(-21),
            _ => return None,
        })
    }

    /// A program for the judge, whose permitted results are those of `program` in this language.
    /// `None` if they are the ones that Vulkan permits.
    pub fn loosened(self, program: &Program) -> Option<Program> {
        let error = |expr: &Expr| match expr.kind {
            Kind::Op(op) => self.further_error(op, expr.ty.scalar()?),
            _ => None,
        };
        let mut is_looser = false;
        program.walk_exprs(&mut |expr| is_looser |= error(expr).is_some());
        let mut program = is_looser.then(|| program.clone())?;
        program.rewrite_exprs(&mut |expr| {
            let Some(error) = error(expr) else { return };
            // The judge takes the sine of zero for anything within Vulkan's bound on it.
            let bound = 2f64.powi(if expr.ty.scalar() == Some(Scalar::F16) { -7 } else { -11 });
            let noise = Expr::op(Op::Sin, [Expr::number(&expr.ty, 0.0)]);
            let noise = Expr::op(Op::Mul, [noise, Expr::number(&expr.ty, (error / bound).max(2f64.powi(-10)))]);
            *expr = Expr::op(Op::Add, [expr.take(), noise]);
        });
        Some(program)
    }
}
