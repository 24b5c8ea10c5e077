//! Operations that a language lacks, types differently or leaves undefined.

use super::editor::{Editor, convert, each_expr, each_root};
use crate::{Language, operations};
use diverge_kernel::{Class, Construct, Expr, Kind, Op, Program, Scalar, Shape, Type, interp, undefined_constants};

/// In a program that takes more steps than this, every signed operation is taken to overflow.
const FUEL: u64 = 200_000;

fn unsigned(scalar: Scalar) -> Scalar {
    Scalar::new(Class::Unsigned, scalar.bits()).expect("every number has an unsigned twin")
}

/// Does an operation in another scalar type, leaving a shift's amount as it is.
fn compute_in(wider: Scalar, op: Op, expr: &mut Expr) {
    let count = if op.shape() == Shape::Shift { 1 } else { expr.args.len() };
    let mut args = std::mem::take(&mut expr.args);
    args[..count].iter_mut().for_each(|arg| *arg = convert(arg.take(), wider));
    let result = expr.ty.scalar().expect("integer operations give scalars or vectors");
    *expr = convert(Expr::new(Kind::Op(op), args), result);
}

/// C++ computes with `int` at the least, and a product of two promoted `unsigned short`s can overflow that.
pub(super) fn widen_narrow_integers(program: &mut Program) {
    program.rewrite_exprs(&mut |expr| {
        let is_narrow = expr.ty.scalar().is_some_and(|scalar| scalar.is_integer() && scalar.bits() < 32);
        if let (Kind::Op(op), true) = (&expr.kind, is_narrow)
            && matches!(op.shape(), Shape::Same(_) | Shape::Shift)
        {
            compute_in(if matches!(op, Op::Mul | Op::Shl) { Scalar::U32 } else { Scalar::I32 }, *op, expr);
        }
    });
}

/// Makes unsigned exactly those signed operations that overflow on the program's inputs.
pub(super) fn wrap_overflows(program: &mut Program) {
    let may_overflow = |expr: &Expr| match (&expr.kind, expr.ty.scalar()) {
        (&Kind::Op(op @ (Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Abs | Op::Shl)), Some(scalar))
            if scalar.is_signed() =>
        {
            Some((op, scalar))
        }
        _ => None,
    };
    let mut has_candidates = false;
    program.walk_exprs(&mut |expr| has_candidates |= may_overflow(expr).is_some());
    if !has_candidates {
        return;
    }
    let sites = interp::signed_overflows(program, FUEL);
    program.rewrite_exprs(&mut |expr| {
        let overflows = sites.as_ref().is_none_or(|sites| sites.contains(&expr.site()));
        let Some((op, scalar)) = may_overflow(expr).filter(|_| overflows) else { return };
        if !matches!(op, Op::Neg | Op::Abs) {
            return compute_in(unsigned(scalar), op, expr);
        }
        let mut negated = Expr::op(Op::Sub, [Expr::number(&expr.ty, 0.0), expr.args[0].clone()]);
        compute_in(unsigned(scalar), Op::Sub, &mut negated);
        *expr = if op == Op::Neg { negated } else { Expr::op(Op::Max, [expr.args[0].take(), negated]) };
    });
}

/// Leaves only the bitcasts between a float and an integer of its width. WGSL has them all.
pub(super) fn simplify_bitcasts(program: &mut Program, language: Language) {
    each_expr(program, |editor, expr| {
        let (Kind::Op(Op::Bitcast), Some(to), false) = (&expr.kind, expr.ty.scalar(), language == Language::Wgsl)
        else {
            return;
        };
        let Some(from) = expr.args[0].ty.scalar() else { return };
        if from.bits() == 32 && to.bits() == 32 && from.is_float() != to.is_float() {
            return;
        }
        // HLSL sees a double as two words, which needs no 64-bit integers.
        let is_split = |scalar| language == Language::Hlsl && scalar == Scalar::F64;
        let value = expr.args[0].take();
        if from.bits() == to.bits() && !is_split(from) && !is_split(to) {
            *expr = reinterpret(reinterpret(value, unsigned(from)), to);
            return;
        }
        let mut parts = Vec::new();
        for leaf in editor.leaves(value) {
            let bits = if is_split(from) {
                leaf.cast(Op::Bitcast, Type::Vector(Scalar::U32, 2))
            } else {
                reinterpret(leaf, unsigned(from))
            };
            parts.extend(editor.leaves(bits));
        }
        let mut parts = regroup(editor, parts, if is_split(to) { Scalar::U32 } else { unsigned(to) }).into_iter();
        let mut leaves = std::iter::from_fn(|| match is_split(to) {
            true => Some(Expr { ty: to.into(), kind: Kind::Op(Op::Bitcast), args: vec![parts.next()?, parts.next()?] }),
            false => Some(reinterpret(parts.next()?, to)),
        });
        *expr = Expr::from_leaves(&expr.ty, &mut leaves);
    });
}

/// The bits of each component as another scalar of the same width.
pub(super) fn reinterpret(value: Expr, to: Scalar) -> Expr {
    match value.ty.as_numeric() {
        Some((from, count)) if from.is_float() || to.is_float() => value.cast(Op::Bitcast, Type::numeric(to, count)),
        _ => convert(value, to),
    }
}

/// Joins or splits unsigned components, the least significant first.
fn regroup(editor: &mut Editor, parts: Vec<Expr>, to: Scalar) -> Vec<Expr> {
    let from = parts[0].ty.scalar().expect("the parts are scalars");
    let shifted = |op, value, amount| if amount == 0 { value } else { Expr::op(op, [value, Expr::u32(amount)]) };
    let (mut parts, mut results) = (parts.into_iter(), Vec::new());
    while let Some(first) = parts.next() {
        if from.bits() > to.bits() {
            let (whole, amounts) = (editor.shared(first), (0..from.bits()).step_by(to.bits() as usize));
            results.extend(amounts.map(|amount| convert(shifted(Op::Shr, whole.clone(), amount), to)));
        } else {
            let rest = (from.bits()..to.bits()).step_by(from.bits() as usize).zip(&mut parts);
            results.push(rest.fold(convert(first, to), |low, (amount, part)| {
                Expr::op(Op::Or, [low, shifted(Op::Shl, convert(part, to), amount)])
            }));
        }
    }
    results
}

pub(super) fn expand_missing_operations(program: &mut Program, language: Language) {
    let has_vector_logic = language == Language::Wgsl || program.spelling.has(Construct::Hlsl2021);
    each_expr(program, |editor, expr| expand(editor, expr, language, has_vector_logic));
}

fn expand(editor: &mut Editor, expr: &mut Expr, language: Language, has_vector_logic: bool) {
    let Kind::Op(op) = expr.kind else { return };
    let (class, is_vector) = (op.class(&expr.args), expr.ty.member_count() > 0);
    let needs_vectors = matches!(op, Op::Normalize | Op::Reflect | Op::FaceForward) && language != Language::Glsl;
    let is_named = operations::name(language, op, class).is_some() && (is_vector || !needs_vectors);
    let is_scalar_only = match op {
        _ if language == Language::Cuda => true,
        Op::And | Op::Or => class == Class::Bool && !has_vector_logic,
        Op::Select => language == Language::Hlsl && !has_vector_logic,
        _ => false,
    };
    if !is_named && expr.args[0].ty.scalar().is_some_and(|scalar| op.has_formula(scalar)) {
        let operands = expr.args.drain(..).map(|arg| (arg.ty.clone(), editor.leaves(arg))).collect();
        let leaves = op.expand(operands, &mut |twice| editor.shared(twice)).expect("it has a formula");
        *expr = Expr::from_leaves(&expr.ty, &mut leaves.into_iter());
    } else if is_vector && is_scalar_only {
        *expr = editor.componentwise(expr.take());
        expr.args.iter_mut().for_each(|component| expand(editor, component, language, has_vector_logic));
    } else if !is_named && op == Op::Sign {
        let (x, number) = (editor.shared(expr.args[0].take()), |number| Expr::number(&expr.ty, number));
        let test = |op| Expr::op(op, [x.clone(), number(0.0)]);
        let rest = Expr::op(Op::Select, [test(Op::Lt), number(-1.0), number(0.0)]);
        *expr = Expr::op(Op::Select, [test(Op::Gt), number(1.0), rest]);
    } else if (language, op, class) == (Language::Cuda, Op::HighestBit, Class::Signed) {
        // The highest bit that differs from the sign is the highest set one of this.
        let x = editor.shared(expr.args[0].take());
        let flipped = Expr::op(Op::Xor, [x.clone(), Expr::op(Op::Shr, [x, Expr::u32(31)])]);
        *expr = convert(Expr::op(op, [convert(flipped, Scalar::U32)]), Scalar::I32);
    }
}

/// WGSL refuses a constant left shift that loses bits. A `let` is not a constant.
pub(super) fn spare_constant_shifts(program: &mut Program) {
    let is_variable = |expr: &Expr| expr.any(&mut |part| matches!(part.kind, Kind::Local(_) | Kind::Builtin(_)));
    each_expr(program, |editor, expr| {
        let (Kind::Op(Op::Shl), Some(scalar), false) = (&expr.kind, expr.ty.scalar(), is_variable(expr)) else {
            return;
        };
        let fits = |(&bits, &amount): (&u64, &u64)| {
            let exact = scalar.to_integer(bits) << (amount & 63);
            scalar.to_integer(exact as u64 & scalar.mask()) == exact
        };
        let literals = expr.args[0].as_literal().zip(expr.args[1].as_literal());
        if !literals.is_some_and(|(values, amounts)| values.iter().zip(amounts).all(fits)) {
            expr.args[0] = editor.bind(expr.args[0].take());
        }
    });
}

/// Taking vectors apart can bring constants together in an operation that has no result for them. WGSL refuses that
/// even in code that never runs.
pub(super) fn spare_undefined_constants(program: &mut Program) {
    fn spare(editor: &mut Editor, expr: &mut Expr, undefined: &[Expr]) {
        let is_undefined = undefined.contains(expr);
        expr.args.iter_mut().for_each(|arg| spare(editor, arg, undefined));
        let operands = expr.args.iter_mut().skip(usize::from(expr.kind == Kind::Index));
        operands.filter(|_| is_undefined).for_each(|operand| *operand = editor.bind(operand.take()));
    }
    let (faults, mut undefined) = (undefined_constants(program), Vec::new());
    if !faults.is_empty() {
        let is_faulty = |expr: &&Expr| faults.iter().any(|fault| fault.site == expr.site());
        program.walk_exprs(&mut |expr| undefined.extend(Some(expr).filter(is_faulty).cloned()));
        each_root(program, |editor, root| spare(editor, root, &undefined));
    }
}
