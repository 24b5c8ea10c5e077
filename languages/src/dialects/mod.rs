//! The words of each language. Where a method has a body, that is what several of them share.

mod cuda;
mod glsl;
mod hlsl;
mod wgsl;

use crate::Language;
use crate::write::{Outer, Text, Writer};
use diverge_kernel::{Builtin, Expr, GlobalId, Local, Op, Role, Scalar, Subgroup, Type};

pub(crate) fn of(language: Language) -> &'static dyn Dialect {
    match language {
        Language::Hlsl => &hlsl::Hlsl,
        Language::Glsl => &glsl::Glsl,
        Language::Wgsl => &wgsl::Wgsl,
        Language::Cuda => &cuda::Cuda,
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Hint {
    Unroll,
    Roll,
    Flatten,
    Branch,
}

pub(crate) trait Dialect {
    fn first_line(&self) -> Option<&'static str> {
        None
    }

    fn ty(&self, writer: &mut Writer, ty: &Type) -> String;

    /// A name with its type.
    fn declarator(&self, writer: &mut Writer, ty: &Type, name: &str) -> String {
        match ty {
            Type::Array(element, length) => self.declarator(writer, element, &format!("{name}[{length}]")),
            _ => format!("{} {name}", self.ty(writer, ty)),
        }
    }

    fn field(&self, writer: &mut Writer, ty: &Type, name: &str) -> String {
        self.declarator(writer, ty, name)
    }

    fn record(&self, name: &str, fields: Vec<String>) -> String {
        format!("struct {name} {{ {}}};", fields.into_iter().map(|field| field + "; ").collect::<String>())
    }

    /// Declares the specialization constant `s{id}`, or a plain constant in its place.
    fn constant(&self, writer: &mut Writer, id: usize, scalar: Scalar, value: Text) -> String;

    /// Declares a global, unless it belongs to the entry point.
    fn global(&self, writer: &mut Writer, global: GlobalId) -> Option<String>;

    /// The parameter through which functions get something that only the entry point has, if this is such a thing.
    fn passed_along(&self, writer: &mut Writer, outer: Outer) -> Option<String> {
        let Outer::Builtin(builtin) = outer else { return None };
        Some(self.declarator(writer, &builtin.ty(), builtin_name(builtin)))
    }

    /// What comes before the entry point's body, and the first lines of that.
    fn entry(&self, writer: &mut Writer, outers: &[Outer]) -> (String, Vec<String>);

    /// A function's header, given its name and parameters.
    fn function(&self, writer: &mut Writer, signature: &str, result: Option<&Type>) -> String {
        format!("{} {signature}", result.map_or("void".into(), |ty| self.ty(writer, ty)))
    }

    fn parameter(&self, writer: &mut Writer, local: &Local, name: &str) -> String {
        let direction = match local.role {
            crate::rewrite::OUT => "out ",
            Role::Pointer(_) => "inout ",
            _ => "",
        };
        format!("{direction}{}", self.declarator(writer, &local.ty, name))
    }

    fn variable(&self, writer: &mut Writer, local: &Local, name: &str, first: Option<Text>) -> String {
        self.declarator(writer, &local.ty, name) + &initialized(first)
    }

    /// The place or value that a local's name stands for.
    fn local(&self, _: &Local, name: Text) -> Text {
        name
    }

    fn scalar(&self, writer: &mut Writer, scalar: Scalar, bits: u64) -> Text;

    /// A short way to say that every leaf is zero.
    fn zero(&self, _: &mut Writer, _: &Type) -> Option<Text> {
        None
    }

    /// Whether a vector can be made of one scalar.
    fn splats(&self) -> bool {
        false
    }

    fn has_vectors(&self) -> bool {
        true
    }

    fn construct(&self, writer: &mut Writer, ty: &Type, parts: Vec<Text>) -> Text {
        Text::call(self.ty(writer, ty), parts)
    }

    fn element(&self, _: &mut Writer, _element: &Expr, base: Text, index: Text) -> Text {
        base.then(format_args!("[{index}]"))
    }

    /// Reads a place in a global.
    fn load(&self, writer: &mut Writer, place: &Expr) -> Text {
        writer.place(place)
    }

    /// The call that does a store, where an assignment cannot.
    fn store(&self, _: &mut Writer, _target: &Expr, _value: &Expr) -> Option<Text> {
        None
    }

    fn builtin(&self, writer: &mut Writer, builtin: Builtin) -> Text;

    fn length(&self, writer: &mut Writer, global: GlobalId) -> Text;

    /// `name` is the operation's in the table.
    fn operation(&self, writer: &mut Writer, op: Op, name: &'static str, expr: &Expr, args: Vec<Text>) -> Text;

    fn subgroup(&self, writer: &mut Writer, op: Subgroup, expr: &Expr, args: Vec<Text>) -> Text;

    /// Whether an atomic returns the old value, and does not write it to a last argument.
    fn atomics_return(&self) -> bool {
        true
    }

    fn atomic(&self, writer: &mut Writer, op: Op, target: &Expr, args: Vec<Text>) -> Text;

    fn barrier(&self, storage: bool) -> &'static str;

    /// What goes in front of a loop or a conditional.
    fn hint(&self, _: &mut Writer, _: Hint) -> &'static str {
        ""
    }
}

fn initialized(first: Option<Text>) -> String {
    first.map_or(String::new(), |first| format!(" = {first}"))
}

/// An atomic's or a subgroup's operation as part of a function's name.
fn reduction(op: Op) -> String {
    op.name()[..1].to_uppercase() + &op.name()[1..]
}

/// The parameter that holds a built-in, where it is one.
fn builtin_name(builtin: Builtin) -> &'static str {
    ["index", "local_id", "global_id", "group_id", "group_count"][builtin as usize]
}

fn scalar_of(expr: &Expr) -> Scalar {
    expr.ty.scalar().expect("operations take scalars, vectors and matrices")
}

/// The shape of `expr` with another scalar.
fn shaped_like(expr: &Expr, scalar: Scalar) -> Type {
    Type::numeric(scalar, expr.ty.leaf_count() as u32)
}

/// A number with a suffix. A float's digits give exactly its value in any wider type too, since compilers hold
/// constants in one.
fn number(writer: &mut Writer, scalar: Scalar, bits: u64, suffix: &str) -> Text {
    let value = scalar.to_f64(bits);
    match scalar {
        _ if !scalar.is_float() => Text::atom(scalar.show(bits) + suffix),
        _ if !value.is_finite() => writer.refuse("literal for an infinity or a NaN"),
        _ => Text::atom(format!("{value:?}{suffix}")),
    }
}

/// Whether this is the one integer whose magnitude has no literal of its type.
fn is_most_negative(scalar: Scalar, bits: u64) -> bool {
    scalar.is_signed() && bits == 1 << (scalar.bits() - 1)
}
