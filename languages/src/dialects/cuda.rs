//! CUDA C++ that needs no header. Vectors and matrices are arrays, and every operation is on scalars.

use super::{Dialect, Hint, initialized, is_most_negative, number, reduction, scalar_of};
use crate::write::{Outer, Text, Writer};
use diverge_kernel::{Builtin, Construct, Expr, GlobalId, Kind, Local, Op, Role, Scalar, Shape, Space, Subgroup, Type};

pub(super) struct Cuda;

fn name(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::U32 => "unsigned",
        Scalar::I32 => "int",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::U8 => "unsigned char",
        Scalar::I8 => "signed char",
        Scalar::U16 => "unsigned short",
        Scalar::I16 => "short",
        Scalar::U64 => "unsigned long long",
        Scalar::I64 => "long long",
        Scalar::F16 => unreachable!("programs with 16-bit floats are refused"),
    }
}

fn cast(scalar: Scalar, value: Text) -> Text {
    value.after(format_args!("({})", name(scalar)))
}

/// Calls an intrinsic that gives an `int`, where the IR keeps the operand's type.
fn bit_intrinsic(op: Op, name: &str, result: Scalar, args: Vec<Text>) -> Text {
    let call = Text::call(name, args);
    let (value, gives) = match op {
        Op::LowestBit => (call.infix("-", Text::atom("1")), Scalar::I32),
        Op::HighestBit => (Text::atom("31").infix("-", call), Scalar::I32),
        Op::ReverseBits => (call, Scalar::U32),
        _ => (call, Scalar::I32),
    };
    if gives == result { value } else { cast(result, value) }
}

impl Dialect for Cuda {
    fn ty(&self, writer: &mut Writer, ty: &Type) -> String {
        match (ty, ty.member(0)) {
            (Type::Scalar(scalar), _) => name(*scalar).into(),
            (Type::Struct(_), _) | (_, None) => writer.struct_name(ty),
            (_, Some(member)) => {
                writer.direct("template <class T, int N> struct Array { T at[N]; };");
                format!("Array<{}, {}>", self.ty(writer, &member), ty.member_count())
            }
        }
    }

    fn declarator(&self, writer: &mut Writer, ty: &Type, name: &str) -> String {
        format!("{} {name}", self.ty(writer, ty))
    }

    fn constant(&self, _: &mut Writer, id: usize, scalar: Scalar, value: Text) -> String {
        format!("constexpr {} s{id} = {value};", name(scalar))
    }

    fn global(&self, writer: &mut Writer, id: GlobalId) -> Option<String> {
        let (global, name) = (writer.global(id), writer.global_name(id));
        let qualifier = match global.space {
            Space::Workgroup => "__shared__",
            Space::Constant if writer.spells(Construct::Decorations) => "__constant__",
            Space::Constant => "__device__ const",
            _ => return None,
        };
        Some(format!(
            "{qualifier} {}{};",
            self.declarator(writer, &global.ty, &name),
            initialized(writer.initializer(id))
        ))
    }

    fn passed_along(&self, writer: &mut Writer, outer: Outer) -> Option<String> {
        let Outer::Global(id) = outer else { return None };
        let (global, name) = (writer.global(id), writer.global_name(id));
        let Some(buffer) = writer.buffer(id) else {
            return (global.space == Space::Private).then(|| format!("{}& {name}", self.ty(writer, &global.ty)));
        };
        let constness = if buffer.is_read_only { "const " } else { "" };
        let restrict = if writer.spells(Construct::Decorations) { " __restrict__" } else { "" };
        Some(format!("{constness}{}*{restrict} {name}", self.ty(writer, &global.ty.member(0)?)))
    }

    fn entry(&self, writer: &mut Writer, outers: &[Outer]) -> (String, Vec<String>) {
        let buffers = writer.program.buffers().filter_map(|(id, _)| self.passed_along(writer, Outer::Global(id)));
        let header = format!("extern \"C\" __global__ void kernel_main({})", buffers.collect::<Vec<_>>().join(", "));
        let private = |&outer: &Outer| {
            let Outer::Global(id) = outer else { return None };
            let global = Some(writer.global(id)).filter(|global| global.space == Space::Private)?;
            let (name, first) = (writer.global_name(id), writer.initializer(id).unwrap_or(Text::atom("{}")));
            Some(format!("{} = {first};", self.declarator(writer, &global.ty, &name)))
        };
        (header, outers.iter().filter_map(private).collect())
    }

    fn function(&self, writer: &mut Writer, signature: &str, result: Option<&Type>) -> String {
        let inlining = if writer.spells(Construct::Hints) { "__noinline__ " } else { "" };
        format!("__device__ {inlining}{} {signature}", result.map_or("void".into(), |ty| self.ty(writer, ty)))
    }

    fn parameter(&self, writer: &mut Writer, local: &Local, name: &str) -> String {
        format!("{}{} {name}", self.ty(writer, &local.ty), if local.role == Role::Parameter { "" } else { "&" })
    }

    fn scalar(&self, writer: &mut Writer, scalar: Scalar, bits: u64) -> Text {
        match scalar {
            _ if scalar.is_integer() && scalar.bits() < 32 => cast(scalar, number(writer, scalar, bits, "")),
            _ if is_most_negative(scalar, bits) => cast(scalar, Text::atom(format!("{bits:#x}u"))),
            Scalar::U32 => number(writer, scalar, bits, "u"),
            Scalar::I64 => number(writer, scalar, bits, "ll"),
            Scalar::U64 => number(writer, scalar, bits, "ull"),
            Scalar::F32 => number(writer, scalar, bits, "f"),
            _ => number(writer, scalar, bits, ""),
        }
    }

    fn zero(&self, writer: &mut Writer, ty: &Type) -> Option<Text> {
        Some(Text::atom(self.ty(writer, ty) + "{}"))
    }

    fn has_vectors(&self) -> bool {
        false
    }

    fn construct(&self, writer: &mut Writer, ty: &Type, parts: Vec<Text>) -> Text {
        let (name, list) = (self.ty(writer, ty), Text::list(parts));
        Text::atom(if let Type::Struct(_) = ty { format!("{name}{{{list}}}") } else { format!("{name}{{{{{list}}}}}") })
    }

    fn element(&self, writer: &mut Writer, element: &Expr, base: Text, index: Text) -> Text {
        let is_pointer = matches!(element.args[0].kind, Kind::Global(global) if writer.buffer(global).is_some());
        base.then(format_args!("{}[{index}]", if is_pointer { "" } else { ".at" }))
    }

    fn builtin(&self, writer: &mut Writer, builtin: Builtin) -> Text {
        let component = match builtin {
            Builtin::LocalIndex if writer.program.workgroup_size[1..] == [1, 1] => return Text::atom("threadIdx.x"),
            Builtin::LocalIndex => {
                return Text::atom("(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))");
            }
            Builtin::LocalId => "threadIdx.?",
            Builtin::GlobalId => "blockIdx.? * blockDim.? + threadIdx.?",
            Builtin::WorkgroupId => "blockIdx.?",
            Builtin::WorkgroupCount => "gridDim.?",
        };
        let components = ["x", "y", "z"].map(|axis| Text::atom(component.replace('?', axis)));
        let (vector, ty) = (self.construct(writer, &builtin.ty(), components.into()), self.ty(writer, &builtin.ty()));
        let name = super::builtin_name(builtin);
        writer.define(format!("__device__ {ty} {name}() {{ return {vector}; }}"));
        Text::call(name, [])
    }

    fn length(&self, _: &mut Writer, _: GlobalId) -> Text {
        unreachable!("lengths have become numbers")
    }

    fn operation(&self, _: &mut Writer, op: Op, name: &'static str, expr: &Expr, mut args: Vec<Text>) -> Text {
        let result = scalar_of(expr);
        match (op, result) {
            (Op::Convert, _) => cast(result, args.remove(0)),
            (Op::Select, _) => Text::choice(args),
            (Op::Bitcast, Scalar::U64) => cast(result, Text::call("__double_as_longlong", args)),
            (Op::Bitcast, Scalar::F64) => Text::call("__longlong_as_double", args),
            (Op::Bitcast, _) => {
                let word = |scalar| if scalar == Scalar::U32 { "uint" } else { self::name(scalar) };
                Text::call(format_args!("__{}_as_{}", word(scalar_of(&expr.args[0])), word(result)), args)
            }
            (Op::CountBits | Op::ReverseBits | Op::LowestBit | Op::HighestBit, _) => {
                bit_intrinsic(op, name, result, args)
            }
            (Op::Abs, Scalar::I64) => Text::call("llabs", args),
            (_, Scalar::F32) if matches!(op.shape(), Shape::Same(_)) && name.starts_with(char::is_alphabetic) => {
                Text::call(format_args!("{name}f"), args)
            }
            _ => Text::apply(name, args),
        }
    }

    fn subgroup(&self, _: &mut Writer, _: Subgroup, _: &Expr, _: Vec<Text>) -> Text {
        unreachable!("programs with subgroup operations are refused")
    }

    fn atomic(&self, writer: &mut Writer, op: Op, target: &Expr, args: Vec<Text>) -> Text {
        Text::call(format_args!("atomic{}", reduction(op)), [writer.place(target).after("&")].into_iter().chain(args))
    }

    fn barrier(&self, _: bool) -> &'static str {
        "__syncthreads()"
    }

    fn hint(&self, _: &mut Writer, hint: Hint) -> &'static str {
        ["_Pragma(\"unroll\") ", "_Pragma(\"unroll 1\") ", "", ""][hint as usize]
    }
}
