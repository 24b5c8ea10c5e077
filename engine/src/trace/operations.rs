//! Lane-wise operations: their types, and the spelling of those that the kernel IR lacks or is too loose about.

use super::{Kind, Tracer, Value};
use crate::element::expect_element;
use crate::error::{Error, Result};
use crate::faults::Fault;
use crate::settings::Switch;
use diverge_kernel::{Class, Op, Scalar, Shape};

/// The Taylor coefficients of x³, x⁵, x⁷ and x⁹.
const SINH: [f64; 4] = [1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362_880.0];
const TANH: [f64; 4] = [-1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0];

fn result_type(op: Op, args: &[&Value]) -> Option<Scalar> {
    let first = args.first()?.scalar;
    let alike = |count| args.len() == count && args.iter().all(|arg| arg.scalar == first);
    match (op.shape(), args) {
        _ if matches!(op, Op::Normalize | Op::Reflect | Op::FaceForward) => None,
        (Shape::Select, [_, a, b]) => (first == Scalar::Bool && a.scalar == b.scalar).then_some(a.scalar),
        (Shape::Shift, [_, amount]) => (first.is_integer() && amount.scalar.is_integer()).then_some(first),
        (Shape::Test(count), _) => (alike(count) && op.takes(first.class())).then_some(Scalar::Bool),
        (Shape::Same(count), _) => {
            let is_spelled_here = matches!(
                (op, first.class()),
                (Op::Xor, Class::Bool)
                    | (Op::Neg | Op::Abs | Op::Mod | Op::Fma, Class::Unsigned)
                    | (Op::Fma, Class::Signed)
            );
            (alike(count) && (op.takes(first.class()) || is_spelled_here)).then_some(first)
        }
        _ => None,
    }
}

impl Tracer {
    pub fn op(&self, op: Op, args: &[&Value]) -> Result<Value> {
        let operands = || Error::Operands { op, operands: args.iter().map(|arg| arg.scalar).collect() };
        let scalar = result_type(op, args).ok_or_else(operands)?;
        Ok(match (op, scalar.class(), args) {
            (Op::Xor, Class::Bool, _) => self.op(Op::Ne, args)?,
            (Op::Mod, Class::Unsigned, _) => self.op(Op::Rem, args)?,
            (Op::Neg, Class::Unsigned, &[x]) => formula!(self, scalar, Sub([0.0], x)),
            (Op::Abs, Class::Unsigned, &[x]) => x.clone(),
            (Op::Fma, Class::Signed | Class::Unsigned, &[a, b, c]) => formula!(self, scalar, Add(Mul(a, b), c)),
            (Op::Clamp, _, &[x, low, high]) => formula!(self, scalar, Min(Max(x, low), high)),
            (Op::Shl | Op::Shr, _, &[x, amount]) => {
                let unsigned = if scalar.bits() == 64 { Scalar::U64 } else { Scalar::U32 };
                self.primitive(op, scalar, &[x, &self.cast(amount, unsigned)?])?
            }
            (Op::Sinh, _, &[x]) => self.odd_series(x, SINH, self.primitive(op, scalar, args)?)?,
            (Op::Tanh, _, &[x]) => {
                // The IR's quotient of two exponentials is NaN once they overflow.
                let far = formula!(self, scalar, Sub([1.0], Div([2.0], Add(Exp(Add(x, x)), [1.0]))));
                self.odd_series(x, TANH, far)?
            }
            (Op::Sqrt, ..) if self.has_fault(Fault::CoarseSqrt) => {
                let root = self.primitive(op, scalar, args)?;
                formula!(self, scalar, Mul(root, [1.001]))
            }
            _ => self.primitive(op, scalar, args)?,
        })
    }

    /// A series near zero, where a difference of exponentials cancels, and `far` elsewhere.
    fn odd_series(&self, x: &Value, [c3, c5, c7, c9]: [f64; 4], far: Value) -> Result<Value> {
        let (scalar, square) = (x.scalar, self.op(Op::Mul, &[x, x])?);
        let tail = formula!(self, scalar, Fma(Fma(Fma([c9], square, [c7]), square, [c5]), square, [c3]));
        let reach = if scalar == Scalar::F32 { 0.25 } else { 0.04 };
        Ok(formula!(self, scalar, Select(Lt(Abs(x), [reach]), Fma(Mul(x, square), tail, x), far)))
    }

    pub fn cast(&self, value: &Value, to: Scalar) -> Result<Value> {
        expect_element(to)?;
        Ok(match (value.scalar, to) {
            (from, _) if from == to => value.clone(),
            (Scalar::Bool, _) => formula!(self, to, Select(value, [1.0], [0.0])),
            (from, Scalar::Bool) => formula!(self, from, Ne(value, [0.0])),
            _ => self.primitive(Op::Convert, to, &[value])?,
        })
    }

    pub fn bitcast(&self, value: &Value, to: Scalar) -> Result<Value> {
        if value.scalar.bits() != to.bits() {
            return Err(Error::Type { what: "a bitcast's result", expected: "a type of the same size", found: to });
        }
        if value.scalar == to { Ok(value.clone()) } else { self.primitive(Op::Bitcast, to, &[value]) }
    }

    fn primitive(&self, op: Op, scalar: Scalar, args: &[&Value]) -> Result<Value> {
        let width = self.common_width(args.iter().map(|arg| arg.width))?;
        if self.has(Switch::ConstantFolding)
            && let Some(folded) = self.fold(op, scalar, args)
        {
            return if self.has_fault(Fault::FoldedBroadcast) && folded.literal().is_none() {
                Ok(folded)
            } else {
                self.broadcast(&folded, width)
            };
        }
        self.intern(self.draft(scalar, width, Kind::Op(op), args.iter().copied().cloned().collect()))
    }
}
