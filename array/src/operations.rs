//! The kernel operations that arrays have. Their meaning is in the kernel's table, and a row here adds the rest.

use diverge_kernel::{Class, Op, Scalar, Shape};

/// The types of arrays, simplest first.
pub const SCALARS: [Scalar; 7] =
    [Scalar::U32, Scalar::F32, Scalar::Bool, Scalar::I32, Scalar::U64, Scalar::I64, Scalar::F64];

/// An operation on each lane.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub op: Op,
    pub(crate) spelling: Spelling,
    /// Whether some finite floats are outside its domain, or that of its derivative.
    pub is_partial: bool,
}

/// How Python writes an operation.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Spelling {
    Prefix(&'static str),
    Infix(&'static str),
    Function(&'static str),
    Cast,
}

use Spelling::{Cast, Function, Infix, Prefix};

const fn total(op: Op, spelling: Spelling) -> Operation {
    Operation { op, spelling, is_partial: false }
}

const fn partial(op: Op, spelling: Spelling) -> Operation {
    Operation { op, spelling, is_partial: true }
}

/// Every operation, the simplest first: a reducer moves towards the top.
pub const OPERATIONS: &[Operation] = &[
    total(Op::Add, Infix("+")),
    total(Op::Mul, Infix("*")),
    total(Op::Sub, Infix("-")),
    total(Op::And, Infix("&")),
    total(Op::Or, Infix("|")),
    total(Op::Xor, Infix("^")),
    total(Op::Lt, Infix("<")),
    total(Op::Le, Infix("<=")),
    total(Op::Gt, Infix(">")),
    total(Op::Ge, Infix(">=")),
    total(Op::Eq, Infix("==")),
    total(Op::Ne, Infix("!=")),
    total(Op::Neg, Prefix("-")),
    total(Op::Not, Prefix("~")),
    total(Op::Select, Function("select")),
    total(Op::Convert, Cast),
    total(Op::Bitcast, Cast),
    partial(Op::Div, Infix("/")),
    partial(Op::Rem, Infix("%")),
    total(Op::Shl, Infix("<<")),
    total(Op::Shr, Infix(">>")),
    total(Op::Min, Function("minimum")),
    total(Op::Max, Function("maximum")),
    total(Op::Abs, Function("abs")),
    total(Op::Fma, Function("fma")),
    total(Op::CountBits, Function("popcnt")),
    total(Op::ReverseBits, Function("brev")),
    total(Op::Floor, Function("floor")),
    total(Op::Ceil, Function("ceil")),
    total(Op::Trunc, Function("trunc")),
    total(Op::RoundEven, Function("round")),
    partial(Op::Sqrt, Function("sqrt")),
    partial(Op::InverseSqrt, Function("rsqrt")),
    total(Op::Sin, Function("sin")),
    total(Op::Cos, Function("cos")),
    partial(Op::Exp, Function("exp")),
    partial(Op::Exp2, Function("exp2")),
    partial(Op::Log, Function("log")),
    partial(Op::Log2, Function("log2")),
    partial(Op::Pow, Function("power")),
    partial(Op::Tan, Function("tan")),
    partial(Op::Asin, Function("asin")),
    partial(Op::Acos, Function("acos")),
    total(Op::Atan, Function("atan")),
    partial(Op::Atan2, Function("atan2")),
    partial(Op::Sinh, Function("sinh")),
    partial(Op::Cosh, Function("cosh")),
    partial(Op::Tanh, Function("tanh")),
];

impl Operation {
    pub fn of(op: Op) -> Option<&'static Operation> {
        OPERATIONS.iter().find(|operation| operation.op == op)
    }

    /// The operand types with which it works on `subject`, if it does.
    pub fn operands(self, subject: Scalar) -> Option<Vec<Scalar>> {
        let takes = self.op.takes(subject.class()) && !(self.op == Op::Rem && subject.is_float());
        takes.then(|| match self.op.shape() {
            Shape::Same(count) | Shape::Test(count) => vec![subject; count],
            Shape::Shift => vec![subject; 2],
            Shape::Select => vec![Scalar::Bool, subject, subject],
            _ => vec![subject],
        })
    }

    /// Whether it can give `result` when it works on `subject`.
    pub fn gives(self, subject: Scalar, result: Scalar) -> bool {
        match self.op.shape() {
            Shape::Test(_) => result == Scalar::Bool,
            Shape::Convert => result != subject && result != Scalar::Bool,
            Shape::Bitcast => result != subject && result.bits() == subject.bits(),
            _ => result == subject,
        }
    }
}

/// Whether `op` can fold an array of this type into one lane.
pub fn reduces(op: Op, scalar: Scalar) -> bool {
    matches!(op, Op::Add | Op::Mul | Op::Min | Op::Max | Op::And | Op::Or) && op.takes(scalar.class())
}

/// Whether `op` can combine scattered values of this type.
pub fn scatter_reduces(op: Op, scalar: Scalar) -> bool {
    reduces(op, scalar) && op != Op::Mul && scalar.class() != Class::Bool
}
