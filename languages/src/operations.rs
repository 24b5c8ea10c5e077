//! What each language calls each operation.

use crate::Language;
use diverge_kernel::{Class, Feature, Features, Op, Scalar};

/// The operator or function in HLSL, GLSL, WGSL and CUDA. An operation with none is spelled by its formula.
#[rustfmt::skip]
fn names(op: Op, class: Class) -> [&'static str; 4] {
    use Class::{Bool, Float};
    match (op, class) {
        (Op::Add, _) => ["+"; 4],
        (Op::Sub | Op::Neg, _) => ["-"; 4],
        (Op::Mul, _) => ["*"; 4],
        (Op::Div, _) => ["/"; 4],
        // HLSL's `fmod` has no stated precision.
        (Op::Rem, Float) => ["", "", "%", "fmod"],
        (Op::Mod, Float) => ["", "mod", "", ""],
        // The two differ only for negative numbers, for which neither is defined.
        (Op::Rem | Op::Mod, _) => ["%"; 4],
        (Op::Abs, Float) => ["abs", "abs", "abs", "fabs"],
        (Op::Abs, _) => ["abs"; 4],
        (Op::Sign, _) => ["sign", "sign", "sign", ""],
        (Op::Min, Float) => ["min", "min", "min", "fmin"],
        (Op::Max, Float) => ["max", "max", "max", "fmax"],
        (Op::Min, _) => ["min"; 4],
        (Op::Max, _) => ["max"; 4],
        (Op::Clamp, _) => ["clamp", "clamp", "clamp", ""],

        (Op::And, Bool) => ["&&"; 4],
        (Op::Or, Bool) => ["||"; 4],
        (Op::Not, Bool) => ["!"; 4],
        (Op::And, _) => ["&"; 4],
        (Op::Or, _) => ["|"; 4],
        (Op::Not, _) => ["~"; 4],
        (Op::Xor, _) => ["^"; 4],
        (Op::Shl, _) => ["<<"; 4],
        (Op::Shr, _) => [">>"; 4],
        (Op::CountBits, _) => ["countbits", "bitCount", "countOneBits", "__popc"],
        (Op::ReverseBits, _) => ["reversebits", "bitfieldReverse", "reverseBits", "__brev"],
        (Op::LowestBit, _) => ["firstbitlow", "findLSB", "firstTrailingBit", "__ffs"],
        (Op::HighestBit, _) => ["firstbithigh", "findMSB", "firstLeadingBit", "__clz"],
        (Op::ExtractBits, _) => ["", "bitfieldExtract", "extractBits", ""],
        (Op::InsertBits, _) => ["", "bitfieldInsert", "insertBits", ""],

        (Op::Eq, _) => ["=="; 4],
        (Op::Ne, _) => ["!="; 4],
        (Op::Lt, _) => ["<"; 4],
        (Op::Le, _) => ["<="; 4],
        (Op::Gt, _) => [">"; 4],
        (Op::Ge, _) => [">="; 4],
        (Op::Any, _) => ["any", "any", "any", ""],
        (Op::All, _) => ["all", "all", "all", ""],
        // These depend on the types, so the dialects spell them.
        (Op::Select | Op::Convert | Op::Bitcast, _) => ["?"; 4],

        (Op::Floor, _) => ["floor"; 4],
        (Op::Ceil, _) => ["ceil"; 4],
        (Op::Trunc, _) => ["trunc"; 4],
        (Op::Round, _) => ["round"; 4],
        (Op::RoundEven, _) => ["round", "roundEven", "round", "rint"],
        (Op::Fract, _) => ["frac", "fract", "fract", ""],
        (Op::Fma, _) => ["mad", "fma", "fma", "fma"],
        (Op::Mix, _) => ["lerp", "mix", "mix", ""],
        (Op::Step, _) => ["step", "step", "step", ""],
        (Op::SmoothStep, _) => ["smoothstep", "smoothstep", "smoothstep", ""],
        (Op::Sqrt, _) => ["sqrt"; 4],
        (Op::InverseSqrt, _) => ["rsqrt", "inversesqrt", "inverseSqrt", "rsqrt"],
        (Op::Exp, _) => ["exp"; 4],
        (Op::Exp2, _) => ["exp2"; 4],
        (Op::Log, _) => ["log"; 4],
        (Op::Log2, _) => ["log2"; 4],
        (Op::Pow, _) => ["pow"; 4],
        (Op::Sin, _) => ["sin"; 4],
        (Op::Cos, _) => ["cos"; 4],
        (Op::Tan, _) => ["tan"; 4],
        (Op::Asin, _) => ["asin"; 4],
        (Op::Acos, _) => ["acos"; 4],
        (Op::Atan, _) => ["atan"; 4],
        (Op::Atan2, _) => ["atan2", "atan", "atan2", "atan2"],
        (Op::Sinh, _) => ["sinh"; 4],
        (Op::Cosh, _) => ["cosh"; 4],
        (Op::Tanh, _) => ["tanh"; 4],

        (Op::Dot, _) => ["dot", "dot", "dot", ""],
        (Op::Length, _) => ["length", "length", "length", ""],
        (Op::Distance, _) => ["distance", "distance", "distance", ""],
        (Op::Normalize, _) => ["normalize", "normalize", "normalize", ""],
        (Op::Reflect, _) => ["reflect", "reflect", "reflect", ""],
        (Op::FaceForward, _) => ["faceforward", "faceforward", "faceForward", ""],
        (Op::Cross, _) => ["cross", "cross", "cross", ""],
        (Op::Scale, _) => ["*", "*", "*", ""],
        (Op::Product, _) => ["mul", "*", "*", ""],
        (Op::Outer, _) => ["", "outerProduct", "", ""],
        (Op::Transpose, _) => ["transpose", "transpose", "transpose", ""],
    }
}

pub(crate) fn name(language: Language, op: Op, class: Class) -> Option<&'static str> {
    Some(names(op, class)[language as usize]).filter(|name| !name.is_empty())
}

/// The operations that have neither a name nor a formula. An integer's sign is two selections.
pub(crate) fn lacking(language: Language) -> Features {
    let is_lacking = |op: Op, class| {
        let has_formula =
            Scalar::new(class, if class == Class::Bool { 1 } else { 32 }).is_some_and(|s| op.has_formula(s));
        op.takes(class) && name(language, op, class).is_none() && !has_formula && op != Op::Sign
    };
    let forms = Op::ALL.iter().flat_map(|&op| Class::ALL.map(|class| (op, class)));
    forms.filter(|&(op, class)| is_lacking(op, class)).map(|(op, class)| Feature::op(op, class)).collect()
}
