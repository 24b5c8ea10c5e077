//! The operation table.

use super::approx::{self, Approx};
use super::integer::{Checked, each_lane};
use super::{Meaning, Opcode, Row, Shape, Widths, formulas};
use crate::ir::Class;
use Meaning::{Formula, Move, Order, Real, Whole};
use Opcode::ByType;
use Shape::*;
use Widths::{Any, Only32, UpTo32};
use rspirv::spirv::{GlslStd450Op as Gl, Op as Spv};
use std::cmp::Ordering::{Equal, Greater, Less};

type Form = (&'static [Class], Opcode, Meaning);

const BOOL: &[Class] = &[Class::Bool];
const SIGNED: &[Class] = &[Class::Signed];
const UNSIGNED: &[Class] = &[Class::Unsigned];
const INT: &[Class] = &[Class::Signed, Class::Unsigned];
const FLOAT: &[Class] = &[Class::Float];
const NUMBER: &[Class] = &[Class::Signed, Class::Unsigned, Class::Float];
const EVERY: &[Class] = &Class::ALL;

const fn core(op: Spv) -> Opcode {
    Opcode::Core(op)
}

const fn glsl(op: Gl) -> Opcode {
    Opcode::Glsl(op)
}

const fn row(shape: Shape, widths: Widths, mut given: &[Form]) -> Row {
    let mut forms = [None; 4];
    while let [(classes, opcode, meaning), rest @ ..] = given {
        let mut index = 0;
        while index < classes.len() {
            forms[classes[index] as usize] = Some((*opcode, *meaning));
            index += 1;
        }
        given = rest;
    }
    Row { shape, widths, forms }
}

/// An integer meaning, from what one lane computes.
macro_rules! bits {
    (|$t:pat_param, $a:ident| $lane:expr) => {
        bits!(|$t, $a, _, _, _| $lane)
    };
    (|$t:pat_param, $a:ident, $b:ident| $lane:expr) => {
        bits!(|$t, $a, $b, _, _| $lane)
    };
    (|$t:pat_param, $a:ident, $b:ident, $c:ident| $lane:expr) => {
        bits!(|$t, $a, $b, $c, _| $lane)
    };
    (|$t:pat_param, $a:ident, $b:tt, $c:tt, $d:tt| $lane:expr) => {
        Meaning::Bits(|int, args, out| each_lane(int, args, out, |$t, $a, $b, $c, $d| $lane))
    };
}

/// Instructions that differ from another only on NaN, which no defined program has.
pub(crate) const NAN_FORMS: [(Opcode, Op); 9] = [
    (core(Spv::FUnordEqual), Op::Eq),
    (core(Spv::FOrdNotEqual), Op::Ne),
    (core(Spv::FUnordLessThan), Op::Lt),
    (core(Spv::FUnordLessThanEqual), Op::Le),
    (core(Spv::FUnordGreaterThan), Op::Gt),
    (core(Spv::FUnordGreaterThanEqual), Op::Ge),
    (glsl(Gl::NMin), Op::Min),
    (glsl(Gl::NMax), Op::Max),
    (glsl(Gl::NClamp), Op::Clamp),
];

const EQ: Meaning = bits!(|_, a, b| a == b);
const NE: Meaning = bits!(|_, a, b| a != b);
const LT: Meaning = bits!(|t, a, b| t.rank(a) < t.rank(b));
const LE: Meaning = bits!(|t, a, b| t.rank(a) <= t.rank(b));
const GT: Meaning = bits!(|t, a, b| t.rank(a) > t.rank(b));
const GE: Meaning = bits!(|t, a, b| t.rank(a) >= t.rank(b));
const AND: Meaning = bits!(|_, a, b| a & b);
const OR: Meaning = bits!(|_, a, b| a | b);
const NOT: Meaning = bits!(|_, a| !a);
const MIN: Meaning = bits!(|t, a, b| if t.rank(a) < t.rank(b) { a } else { b });
const MAX: Meaning = bits!(|t, a, b| if t.rank(a) > t.rank(b) { a } else { b });
const EXTRACT: Meaning = bits!(|t, base, offset, count| t.extract_bits(base, offset, count));
const HIGHEST: Meaning = bits!(|t, a| t.highest_bit(a));
const CLAMP: Meaning = Formula(formulas::clamp);

macro_rules! operations {
    ($($op:ident $name:literal $shape:expr, $widths:ident { $($classes:ident $opcode:expr => $meaning:expr;)* })*) => {
        named_enum! {
            /// An operation with no side effects. The type of its operands chooses among its forms.
            pub enum Op { $($op = $name,)* }
        }

        static ROWS: &[Row] = &[$(row($shape, $widths, &[$(($classes, $opcode, $meaning)),*])),*];
    };
}

impl Op {
    pub(crate) fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }
}

operations! {
    Add "add" Same(2), Any {
        INT core(Spv::IAdd) => bits!(|_, a, b| a.wrapping_add(b));
        FLOAT core(Spv::FAdd) => Real(|a, b| a + b, Approx::add);
    }
    Sub "sub" Same(2), Any {
        INT core(Spv::ISub) => bits!(|_, a, b| a.wrapping_sub(b));
        FLOAT core(Spv::FSub) => Real(|a, b| a - b, Approx::sub);
    }
    Mul "mul" Same(2), Any {
        INT core(Spv::IMul) => bits!(|_, a, b| a.wrapping_mul(b));
        FLOAT core(Spv::FMul) => Real(|a, b| a * b, Approx::mul);
    }
    Div "div" Same(2), Any {
        SIGNED core(Spv::SDiv) => bits!(|t, a, b| t.divide(a, b));
        UNSIGNED core(Spv::UDiv) => bits!(|_, a, b| Checked(a / b.max(1), b != 0));
        FLOAT core(Spv::FDiv) => Real(|a, b| a / b, Approx::div);
    }
    Rem "rem" Same(2), Any {
        SIGNED core(Spv::SRem) => bits!(|t, a, b| t.remainder(a, b, false));
        UNSIGNED core(Spv::UMod) => bits!(|_, a, b| Checked(a % b.max(1), b != 0));
        FLOAT core(Spv::FRem) => Formula(|e, x| formulas::remainder(e, x, Op::Trunc));
    }
    Mod "mod" Same(2), Any {
        SIGNED core(Spv::SMod) => bits!(|t, a, b| t.remainder(a, b, true));
        FLOAT core(Spv::FMod) => Formula(|e, x| formulas::remainder(e, x, Op::Floor));
    }
    Neg "neg" Same(1), Any {
        SIGNED core(Spv::SNegate) => bits!(|_, a| a.wrapping_neg());
        FLOAT core(Spv::FNegate) => Real(|a, _| -a, |a, _, _| Ok(a.negated()));
    }
    Abs "abs" Same(1), Any {
        SIGNED glsl(Gl::SAbs) => bits!(|t, a| t.signed(a).unsigned_abs());
        FLOAT glsl(Gl::FAbs) => Real(|a, _| a.abs(), |a, _, _| Ok(a.abs()));
    }
    Sign "sign" Same(1), Any {
        SIGNED glsl(Gl::SSign) => bits!(|t, a| t.signed(a).signum() as u64);
        FLOAT glsl(Gl::FSign) => Formula(formulas::sign);
    }
    Min "min" Same(2), Any {
        SIGNED glsl(Gl::SMin) => MIN;
        UNSIGNED glsl(Gl::UMin) => MIN;
        FLOAT glsl(Gl::FMin) => Real(f64::min, Approx::min);
    }
    Max "max" Same(2), Any {
        SIGNED glsl(Gl::SMax) => MAX;
        UNSIGNED glsl(Gl::UMax) => MAX;
        FLOAT glsl(Gl::FMax) => Real(f64::max, Approx::max);
    }
    Clamp "clamp" Same(3), Any {
        SIGNED glsl(Gl::SClamp) => CLAMP;
        UNSIGNED glsl(Gl::UClamp) => CLAMP;
        FLOAT glsl(Gl::FClamp) => CLAMP;
    }

    And "and" Same(2), Any { BOOL core(Spv::LogicalAnd) => AND; INT core(Spv::BitwiseAnd) => AND; }
    Or "or" Same(2), Any { BOOL core(Spv::LogicalOr) => OR; INT core(Spv::BitwiseOr) => OR; }
    Not "not" Same(1), Any { BOOL core(Spv::LogicalNot) => NOT; INT core(Spv::Not) => NOT; }
    Xor "xor" Same(2), Any { INT core(Spv::BitwiseXor) => bits!(|_, a, b| a ^ b); }
    Shl "shl" Shift, Any { INT core(Spv::ShiftLeftLogical) => bits!(|t, a, b| t.shift(b, |n| a << n)); }
    Shr "shr" Shift, Any {
        SIGNED core(Spv::ShiftRightArithmetic) => bits!(|t, a, b| t.shift(b, |n| (t.signed(a) >> n) as u64));
        UNSIGNED core(Spv::ShiftRightLogical) => bits!(|t, a, b| t.shift(b, |n| a >> n));
    }
    CountBits "count-bits" Same(1), Only32 { INT core(Spv::BitCount) => bits!(|_, a| u64::from(a.count_ones())); }
    ReverseBits "reverse-bits" Same(1), Only32 { INT core(Spv::BitReverse) => bits!(|t, a| t.reverse(a)); }
    LowestBit "lowest-bit" Same(1), Only32 {
        INT glsl(Gl::FindILsb) => bits!(|_, a| if a == 0 { u64::MAX } else { a.trailing_zeros().into() });
    }
    HighestBit "highest-bit" Same(1), Only32 {
        SIGNED glsl(Gl::FindSMsb) => HIGHEST;
        UNSIGNED glsl(Gl::FindUMsb) => HIGHEST;
    }
    ExtractBits "extract-bits" BitField(1), Only32 {
        SIGNED core(Spv::BitFieldSExtract) => EXTRACT;
        UNSIGNED core(Spv::BitFieldUExtract) => EXTRACT;
    }
    InsertBits "insert-bits" BitField(2), Only32 {
        INT core(Spv::BitFieldInsert) => bits!(|t, base, part, offset, count| t.insert_bits(base, part, offset, count));
    }

    Eq "eq" Test(2), Any {
        BOOL core(Spv::LogicalEqual) => EQ;
        INT core(Spv::IEqual) => EQ;
        FLOAT core(Spv::FOrdEqual) => Order(|order| order == Some(Equal));
    }
    Ne "ne" Test(2), Any {
        BOOL core(Spv::LogicalNotEqual) => NE;
        INT core(Spv::INotEqual) => NE;
        FLOAT core(Spv::FUnordNotEqual) => Order(|order| order != Some(Equal));
    }
    Lt "lt" Test(2), Any {
        SIGNED core(Spv::SLessThan) => LT;
        UNSIGNED core(Spv::ULessThan) => LT;
        FLOAT core(Spv::FOrdLessThan) => Order(|order| order == Some(Less));
    }
    Le "le" Test(2), Any {
        SIGNED core(Spv::SLessThanEqual) => LE;
        UNSIGNED core(Spv::ULessThanEqual) => LE;
        FLOAT core(Spv::FOrdLessThanEqual) => Order(|order| matches!(order, Some(Less | Equal)));
    }
    Gt "gt" Test(2), Any {
        SIGNED core(Spv::SGreaterThan) => GT;
        UNSIGNED core(Spv::UGreaterThan) => GT;
        FLOAT core(Spv::FOrdGreaterThan) => Order(|order| order == Some(Greater));
    }
    Ge "ge" Test(2), Any {
        SIGNED core(Spv::SGreaterThanEqual) => GE;
        UNSIGNED core(Spv::UGreaterThanEqual) => GE;
        FLOAT core(Spv::FOrdGreaterThanEqual) => Order(|order| matches!(order, Some(Greater | Equal)));
    }
    Any "any" Fold(1), Any { BOOL core(Spv::Any) => Whole(|e, x| formulas::fold(e, Op::Or, &x[0].slots)); }
    All "all" Fold(1), Any { BOOL core(Spv::All) => Whole(|e, x| formulas::fold(e, Op::And, &x[0].slots)); }

    Select "select" Select, Any { EVERY core(Spv::Select) => Move; }
    Convert "convert" Convert, Any { NUMBER ByType => Move; }
    Bitcast "bitcast" Bitcast, Any { NUMBER core(Spv::Bitcast) => Move; }

    Floor "floor" Same(1), Any { FLOAT glsl(Gl::Floor) => Real(|a, _| a.floor(), |a, _, p| a.stepped(p, f64::floor)); }
    Ceil "ceil" Same(1), Any { FLOAT glsl(Gl::Ceil) => Real(|a, _| a.ceil(), |a, _, p| a.stepped(p, f64::ceil)); }
    Trunc "trunc" Same(1), Any { FLOAT glsl(Gl::Trunc) => Real(|a, _| a.trunc(), |a, _, p| a.stepped(p, f64::trunc)); }
    Round "round" Same(1), Any { FLOAT glsl(Gl::Round) => Real(|a, _| a.round(), approx::round); }
    RoundEven "round-even" Same(1), Any {
        FLOAT glsl(Gl::RoundEven) => Real(|a, _| a.round_ties_even(), |a, _, p| a.stepped(p, f64::round_ties_even));
    }
    Fract "fract" Same(1), Any { FLOAT glsl(Gl::Fract) => Formula(formulas::fract); }
    Fma "fma" Same(3), Any { FLOAT glsl(Gl::Fma) => Formula(formulas::fma); }
    Mix "mix" Same(3), Any { FLOAT glsl(Gl::FMix) => Formula(formulas::mix); }
    Step "step" Same(2), Any { FLOAT glsl(Gl::Step) => Formula(formulas::step); }
    SmoothStep "smooth-step" Same(3), Any { FLOAT glsl(Gl::SmoothStep) => Formula(formulas::smooth_step); }
    Sqrt "sqrt" Same(1), Any { FLOAT glsl(Gl::Sqrt) => Real(|a, _| a.sqrt(), approx::sqrt); }
    InverseSqrt "inverse-sqrt" Same(1), Any {
        FLOAT glsl(Gl::InverseSqrt) => Real(|a, _| a.sqrt().recip(), approx::inverse_sqrt);
    }
    Exp "exp" Same(1), UpTo32 { FLOAT glsl(Gl::Exp) => Real(|a, _| a.exp(), |a, _, p| approx::exp(a, p, f64::exp)); }
    Exp2 "exp2" Same(1), UpTo32 { FLOAT glsl(Gl::Exp2) => Real(|a, _| a.exp2(), |a, _, p| approx::exp(a, p, f64::exp2)); }
    Log "log" Same(1), UpTo32 { FLOAT glsl(Gl::Log) => Real(|a, _| a.ln(), |a, _, p| approx::log(a, p, f64::ln)); }
    Log2 "log2" Same(1), UpTo32 { FLOAT glsl(Gl::Log2) => Real(|a, _| a.log2(), |a, _, p| approx::log(a, p, f64::log2)); }
    Pow "pow" Same(2), UpTo32 { FLOAT glsl(Gl::Pow) => Formula(formulas::pow); }
    Sin "sin" Same(1), UpTo32 { FLOAT glsl(Gl::Sin) => Real(|a, _| a.sin(), |a, _, p| approx::wave(a, p, f64::sin)); }
    Cos "cos" Same(1), UpTo32 { FLOAT glsl(Gl::Cos) => Real(|a, _| a.cos(), |a, _, p| approx::wave(a, p, f64::cos)); }
    Tan "tan" Same(1), UpTo32 { FLOAT glsl(Gl::Tan) => Formula(|e, x| formulas::ratio(e, x, Op::Sin, Op::Cos)); }
    Asin "asin" Same(1), UpTo32 { FLOAT glsl(Gl::Asin) => Formula(formulas::asin); }
    Acos "acos" Same(1), UpTo32 { FLOAT glsl(Gl::Acos) => Formula(formulas::acos); }
    Atan "atan" Same(1), UpTo32 { FLOAT glsl(Gl::Atan) => Formula(formulas::atan); }
    Atan2 "atan2" Same(2), UpTo32 { FLOAT glsl(Gl::Atan2) => Real(f64::atan2, approx::atan2); }
    Sinh "sinh" Same(1), UpTo32 { FLOAT glsl(Gl::Sinh) => Formula(|e, x| formulas::hyperbolic(e, x, Op::Sub)); }
    Cosh "cosh" Same(1), UpTo32 { FLOAT glsl(Gl::Cosh) => Formula(|e, x| formulas::hyperbolic(e, x, Op::Add)); }
    Tanh "tanh" Same(1), UpTo32 { FLOAT glsl(Gl::Tanh) => Formula(|e, x| formulas::ratio(e, x, Op::Sinh, Op::Cosh)); }

    Dot "dot" Fold(2), Any { FLOAT core(Spv::Dot) => Whole(formulas::dot); }
    Length "length" Measure(1), Any { FLOAT glsl(Gl::Length) => Whole(formulas::length); }
    Distance "distance" Measure(2), Any { FLOAT glsl(Gl::Distance) => Whole(formulas::distance); }
    Normalize "normalize" Same(1), Any { FLOAT glsl(Gl::Normalize) => Whole(formulas::normalize); }
    Reflect "reflect" Same(2), Any { FLOAT glsl(Gl::Reflect) => Whole(formulas::reflect); }
    FaceForward "face-forward" Same(3), Any { FLOAT glsl(Gl::FaceForward) => Whole(formulas::face_forward); }
    Cross "cross" Cross, Any { FLOAT glsl(Gl::Cross) => Whole(formulas::cross); }
    Scale "scale" Scale, Any { FLOAT ByType => Whole(formulas::scale); }
    Product "product" Product, Any { FLOAT ByType => Whole(formulas::product); }
    Outer "outer" Outer, Any { FLOAT core(Spv::OuterProduct) => Whole(formulas::outer); }
    Transpose "transpose" Transpose, Any { FLOAT core(Spv::Transpose) => Whole(formulas::transpose); }
}
