//! The kind of resource that each buffer becomes, and where its values lie.

use super::editor::{Editor, convert, each_stmt};
use super::numbers::reinterpret;
use crate::Language;
use crate::layout::{Packing, suits_wgsl_uniform};
use diverge_kernel::layout::Rules;
use diverge_kernel::{
    BufferLayout, Builtin, Construct, Expr, GlobalId, Kind, Length, Op, Program, Scalar, Space, Stmt, Type,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// By the members of its type.
    Structured,
    /// As 32-bit words, by their offsets in bytes.
    Bytes,
    /// As 32-bit texels.
    Typed,
}

pub(crate) struct Buffer {
    pub layout: BufferLayout,
    pub access: Access,
    pub is_read_only: bool,
}

pub(super) fn bind(program: &mut Program, language: Language) -> Vec<Buffer> {
    let is_row_major = program.spelling.has(Construct::RowMajor);
    let accesses: Vec<Access> = (0..program.globals.len()).map(|global| access(program, GlobalId(global))).collect();
    let original: Vec<(Space, Type)> = program.globals.iter().map(|global| (global.space, global.ty.clone())).collect();
    if language == Language::Wgsl {
        let is_misfit =
            |global: &&mut diverge_kernel::Global| global.space == Space::Uniform && !suits_wgsl_uniform(&global.ty);
        program.globals.iter_mut().filter(is_misfit).for_each(|global| global.space = Space::Storage);
    } else if language != Language::Glsl {
        replace_sizes(program, language, &accesses);
        for (global, &access) in (0..).map(GlobalId).zip(&accesses) {
            match (program.globals[global.0].space, language) {
                _ if access != Access::Structured => flatten(program, global, access),
                (Space::Storage, _) | (Space::Uniform, Language::Cuda) => make_elements(program, global),
                _ => {}
            }
        }
    }
    let layouts = match language {
        Language::Glsl => BufferLayout::standard(program, is_row_major),
        Language::Wgsl => BufferLayout::all(program, |buffer, leaves| {
            let rules = Rules::new(Space::Storage, false);
            rules.place(&buffer.ty, 0, leaves);
            rules.size(&buffer.ty)
        }),
        Language::Hlsl | Language::Cuda => BufferLayout::all(program, |buffer, leaves| {
            let is_constant_buffer = language == Language::Hlsl && buffer.space == Space::Uniform;
            Packing { is_constant_buffer, keeps_columns: language == Language::Cuda || is_row_major }
                .place(&buffer.ty, 0, leaves)
        }),
    };
    let buffer = |mut layout: BufferLayout| {
        let (global, access) = (layout.global, accesses[layout.global.0]);
        if access != Access::Structured {
            layout.leaves.iter_mut().zip(original[global.0].1.leaves()).for_each(|(leaf, scalar)| leaf.1 = scalar);
        }
        let is_read_only = original[global.0].0 == Space::Uniform
            || program.spelling.has(Construct::Decorations) && !is_written(program, global);
        Buffer { layout, access, is_read_only }
    };
    layouts.into_iter().map(buffer).collect()
}

fn is_written(program: &Program, global: GlobalId) -> bool {
    let mut is_written = false;
    program.walk_stmts(&mut |stmt| {
        if let Stmt::Store { target, .. } | Stmt::Atomic { target, .. } = stmt {
            is_written |= target.root().kind == Kind::Global(global);
        }
    });
    is_written
}

/// Under both spellings, buffers take turns.
fn access(program: &Program, id: GlobalId) -> Access {
    let (global, mut has_signed_atomics) = (&program.globals[id.0], false);
    let access = match [Construct::ByteBuffers, Construct::TypedBuffers].map(|spelling| program.spelling.has(spelling))
    {
        [false, false] => return Access::Structured,
        [true, both] if !both || id.0.is_multiple_of(2) => Access::Bytes,
        _ => Access::Typed,
    };
    program.walk_stmts(&mut |stmt| {
        has_signed_atomics |= matches!(stmt, Stmt::Atomic { target, .. } if target.root().kind == Kind::Global(id) && target.ty != Type::U32);
    });
    let is_of_words = !global.ty.any(&mut |part| part.scalar().is_some_and(|scalar| scalar.bits() != 32));
    if global.space == Space::Storage && is_of_words && !has_signed_atomics { access } else { Access::Structured }
}

/// Puts numbers where a language cannot ask: CUDA for a buffer's length, and HLSL for the size of the dispatch.
fn replace_sizes(program: &mut Program, language: Language, accesses: &[Access]) {
    let count = program.workgroup_count;
    let types: Vec<Type> = program.globals.iter().map(|global| global.ty.clone()).collect();
    program.rewrite_exprs(&mut |expr| match expr.kind {
        Kind::Builtin(Builtin::WorkgroupCount) if language == Language::Hlsl => {
            expr.kind = Kind::Literal(count.into_iter().map(u64::from).collect());
        }
        Kind::Length(global) if language == Language::Cuda => *expr = Expr::u32(types[global.0].member_count()),
        Kind::Length(global) if accesses[global.0] != Access::Structured => {
            let stride = types[global.0].member_start(1) as u32 * unit(accesses[global.0]);
            *expr = Expr::op(Op::Div, [expr.take(), Expr::u32(stride)]);
        }
        _ => {}
    });
}

/// Makes a buffer an array that is only used element by element, of scalars, vectors or structs.
fn make_elements(program: &mut Program, id: GlobalId) {
    let (old, mut whole_uses) = (program.globals[id.0].ty.clone(), 0);
    let is_it = |expr: &Expr| expr.kind == Kind::Global(id);
    let is_element = |expr: &Expr| matches!(expr.kind, Kind::Member(_) | Kind::Index) && is_it(&expr.args[0]);
    program.walk_exprs(&mut |expr| whole_uses += i32::from(is_it(expr)) - i32::from(is_element(expr)));
    let by_element = matches!(old, Type::Array(..)) && whole_uses == 0;
    let element = if by_element { old.member(0).expect("arrays have elements") } else { old.clone() };
    let needs_struct = matches!(element, Type::Array(..) | Type::Matrix { .. });
    if by_element && !needs_struct {
        return;
    }
    let element = if needs_struct { Type::Struct([element].into()) } else { element };
    let array = Type::array(element.clone(), if by_element { old.member_count() } else { 1 });
    program.globals[id.0].ty = array.clone();
    program.rewrite_exprs(&mut |expr| {
        if by_element && is_element(expr) {
            (expr.ty, expr.args[0].ty) = (element.clone(), array.clone());
        } else if !by_element && is_it(expr) {
            *expr = Expr::leaf(array.clone(), Kind::Global(id)).member(0);
        } else {
            return;
        }
        if needs_struct {
            *expr = expr.take().member(0);
        }
    });
}

/// What an index goes up by from one word to the next.
fn unit(access: Access) -> u32 {
    if access == Access::Bytes { 4 } else { 1 }
}

/// Rewrites the uses of a buffer of 32-bit scalars as loads and stores of its words.
fn flatten(program: &mut Program, id: GlobalId, access: Access) {
    let global = &mut program.globals[id.0];
    (global.ty, global.length) = (Type::array(Type::U32, global.ty.leaf_count() as u32), Length::Runtime);
    let words = Words { buffer: program.global(id), access };
    each_stmt(program, |editor, stmt| match stmt {
        Stmt::Store { target, mut value } if words.holds(&target) => {
            words.load_within(editor, &mut value);
            // Storing one word must not change what the next is computed from.
            let value =
                if words.parts(&value.ty) > 1 && value.as_literal().is_none() { editor.bind(value) } else { value };
            let places = words.places(editor, target);
            let parts =
                if places.len() == 1 && value.ty.as_numeric().is_some() { vec![value] } else { editor.leaves(value) };
            places.into_iter().zip(parts).for_each(|(place, part)| editor.store(place, reinterpret(part, Scalar::U32)));
        }
        other => editor.push_visited(other, &mut |editor, expr| words.load_within(editor, expr)),
    });
}

struct Words {
    buffer: Expr,
    access: Access,
}

impl Words {
    fn holds(&self, place: &Expr) -> bool {
        place.root().kind == self.buffer.kind
    }

    /// The number of accesses that a value takes. A byte-address buffer moves a whole vector in one.
    fn parts(&self, ty: &Type) -> usize {
        if self.access == Access::Bytes && ty.as_numeric().is_some() { 1 } else { ty.leaf_count() }
    }

    /// Where a place starts: the part that is computed, and the constant.
    fn offset(&self, editor: &mut Editor, mut place: Expr) -> (Option<Expr>, u32) {
        let Some(base) = place.args.first_mut().map(Expr::take) else { return (None, 0) };
        let start = |member| base.ty.member_start(member) as u32 * unit(self.access);
        let (term, constant) = match place.kind {
            Kind::Member(member) => (None, start(member)),
            _ => {
                self.load_within(editor, &mut place.args[1]);
                let index = convert(place.args[1].take(), Scalar::U32);
                (Some(if start(1) == 1 { index } else { Expr::op(Op::Mul, [index, Expr::u32(start(1))]) }), 0)
            }
        };
        let (outer, outer_constant) = self.offset(editor, base);
        (outer.into_iter().chain(term).reduce(|a, b| Expr::op(Op::Add, [a, b])), outer_constant + constant)
    }

    fn places(&self, editor: &mut Editor, place: Expr) -> Vec<Expr> {
        let count = self.parts(&place.ty);
        let ty = Type::numeric(Scalar::U32, (place.ty.leaf_count() / count) as u32);
        let (computed, first) = self.offset(editor, place);
        let computed = computed.map(|computed| if count > 1 { editor.bind(computed) } else { computed });
        let place = |constant: u32| {
            let terms = computed.clone().into_iter().chain((constant > 0).then(|| Expr::u32(constant)));
            let index = terms.reduce(|a, b| Expr::op(Op::Add, [a, b])).unwrap_or(Expr::u32(0));
            Expr { ty: ty.clone(), kind: Kind::Index, args: vec![self.buffer.clone(), index] }
        };
        (first..).step_by(unit(self.access) as usize).take(count).map(place).collect()
    }

    fn load_within(&self, editor: &mut Editor, expr: &mut Expr) {
        if !self.holds(expr) {
            return expr.args.iter_mut().for_each(|arg| self.load_within(editor, arg));
        }
        let ty = expr.ty.clone();
        let places = self.places(editor, expr.take()).into_iter().zip(ty.leaves());
        let mut parts: Vec<Expr> = places.map(|(place, scalar)| reinterpret(place, scalar)).collect();
        *expr = if parts[0].ty == ty { parts.remove(0) } else { Expr::from_leaves(&ty, &mut parts.into_iter()) };
    }
}
