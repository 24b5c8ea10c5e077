//! HLSL. The IR's columns are its rows, so a matrix is indexed alike and a product's operands change places.

use super::{Dialect, Hint, builtin_name, initialized, is_most_negative, number, reduction, scalar_of, shaped_like};
use crate::rewrite::Access;
use crate::write::{Outer, Text, Writer};
use diverge_kernel::{Builtin, Construct, Expr, GlobalId, Kind, Op, Scalar, Space, Subgroup, Type};

pub(super) struct Hlsl;

fn name(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::U32 => "uint",
        Scalar::I32 => "int",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::F16 => "half",
        Scalar::U16 => "uint16_t",
        Scalar::I16 => "int16_t",
        Scalar::U64 => "uint64_t",
        Scalar::I64 => "int64_t",
        Scalar::U8 | Scalar::I8 => unreachable!("programs with 8-bit integers are refused"),
    }
}

/// The method that works on `place`, if that is some words of a byte-address buffer.
fn byte_method(writer: &Writer, verb: &str, place: &Expr) -> Option<String> {
    let Kind::Global(global) = place.args.first()?.kind else { return None };
    writer.buffer(global).filter(|buffer| buffer.access == Access::Bytes)?;
    let count =
        Some(place.ty.member_count()).filter(|&count| count > 0).map_or(String::new(), |count| count.to_string());
    Some(format!("{}.{verb}{count}", writer.global_name(global)))
}

/// Whether an `int` is made of bare literals, and so has no type of its own in DXC.
fn is_untyped(expr: &Expr) -> bool {
    match expr.kind {
        Kind::Op(Op::Convert | Op::Bitcast) => false,
        Kind::Op(op) => expr.args[usize::from(op == Op::Select)..].iter().all(is_untyped),
        _ => expr.as_literal().is_some(),
    }
}

impl Hlsl {
    fn buffer(&self, writer: &mut Writer, id: GlobalId) -> Option<String> {
        let (global, buffer, name) = (writer.global(id), writer.buffer(id)?, writer.global_name(id));
        let binding = buffer.layout.binding;
        if global.space == Space::Uniform {
            return Some(format!(
                "cbuffer B{binding} : register(b{binding}) {{ {}; }};",
                self.field(writer, &global.ty, &name)
            ));
        }
        let kind = match buffer.access {
            Access::Structured => format!("StructuredBuffer<{}>", self.ty(writer, &global.ty.member(0)?)),
            Access::Bytes => "ByteAddressBuffer".into(),
            Access::Typed => "Buffer<uint>".into(),
        };
        let (prefix, class) = if buffer.is_read_only { ("", 't') } else { ("RW", 'u') };
        Some(format!("{prefix}{kind} {name} : register({class}{binding});"))
    }

    fn bitcast(&self, writer: &mut Writer, expr: &Expr, args: Vec<Text>) -> Text {
        let function = match scalar_of(expr) {
            _ if scalar_of(&expr.args[0]) == Scalar::F64 => {
                writer.define(
                    "uint2 words_of(double x) { uint low, high; asuint(x, low, high); return uint2(low, high); }",
                );
                "words_of"
            }
            Scalar::F64 => "asdouble",
            Scalar::F16 => "asfloat16",
            Scalar::U16 => "asuint16",
            Scalar::F32 => "asfloat",
            Scalar::I32 => "asint",
            _ => "asuint",
        };
        Text::call(function, args)
    }

    /// Calls an intrinsic that has its own ideas of its operand's and its result's scalar.
    fn retyped(
        &self,
        writer: &mut Writer,
        name: &str,
        expr: &Expr,
        mut args: Vec<Text>,
        [takes, gives]: [Scalar; 2],
    ) -> Text {
        if takes != scalar_of(expr) {
            args = vec![Text::call(self.ty(writer, &shaped_like(expr, takes)), args)];
        }
        let call = Text::call(name, args);
        if gives == scalar_of(expr) { call } else { Text::call(self.ty(writer, &expr.ty), [call]) }
    }
}

impl Dialect for Hlsl {
    fn ty(&self, writer: &mut Writer, ty: &Type) -> String {
        match *ty {
            Type::Scalar(scalar) => name(scalar).into(),
            Type::Vector(scalar, count) => format!("{}{count}", name(scalar)),
            Type::Matrix { scalar, columns, rows } => format!("{}{columns}x{rows}", name(scalar)),
            Type::Array(..) => unreachable!("arrays are only declared"),
            Type::Struct(_) => writer.struct_name(ty),
        }
    }

    fn field(&self, writer: &mut Writer, ty: &Type, name: &str) -> String {
        let innermost =
            std::iter::successors(Some(ty.clone()), |ty| ty.member(0).filter(|_| matches!(ty, Type::Array(..)))).last();
        let is_turned = writer.spells(Construct::RowMajor) && matches!(innermost, Some(Type::Matrix { .. }));
        format!("{}{}", if is_turned { "row_major " } else { "" }, self.declarator(writer, ty, name))
    }

    fn constant(&self, _: &mut Writer, id: usize, scalar: Scalar, value: Text) -> String {
        format!("static const {} s{id} = {value};", name(scalar))
    }

    fn global(&self, writer: &mut Writer, id: GlobalId) -> Option<String> {
        let (global, name) = (writer.global(id), writer.global_name(id));
        let qualifier = match global.space {
            Space::Uniform | Space::Storage => return self.buffer(writer, id),
            Space::Workgroup => "groupshared",
            Space::Constant => "static const",
            _ => "static",
        };
        let declarator = match writer.specialized_length(id) {
            Some(length) => self.declarator(writer, &global.ty.member(0)?, &format!("{name}[{length}]")),
            None => self.declarator(writer, &global.ty, &name),
        };
        Some(format!("{qualifier} {declarator}{};", initialized(writer.initializer(id))))
    }

    fn entry(&self, writer: &mut Writer, outers: &[Outer]) -> (String, Vec<String>) {
        let parameter = |&outer: &Outer| {
            let Outer::Builtin(builtin) = outer else { return None };
            let semantic = ["GroupIndex", "GroupThreadID", "DispatchThreadID", "GroupID"][builtin as usize];
            Some(format!("{} : SV_{semantic}", self.passed_along(writer, outer)?))
        };
        let parameters = outers.iter().filter_map(parameter).collect::<Vec<_>>().join(", ");
        let [x, y, z] = writer.program.workgroup_size;
        (format!("[numthreads({x}, {y}, {z})]\nvoid main({parameters})"), Vec::new())
    }

    fn scalar(&self, writer: &mut Writer, scalar: Scalar, bits: u64) -> Text {
        let cast = |text| Text::call(name(scalar), [text]);
        match scalar {
            Scalar::I16 | Scalar::U16 => cast(number(writer, scalar, bits, "")),
            Scalar::I32 if is_most_negative(scalar, bits) => cast(Text::atom(format!("{bits:#x}u"))),
            Scalar::I64 if is_most_negative(scalar, bits) => cast(Text::atom(format!("{bits:#x}ull"))),
            Scalar::U32 => number(writer, scalar, bits, "u"),
            // `l` means 32 bits to DXC, and `ll` is not `int64_t` to clang.
            Scalar::I64 | Scalar::U64 if i32::try_from(scalar.to_integer(bits)).is_ok_and(|small| small > i32::MIN) => {
                cast(number(writer, scalar, bits, ""))
            }
            Scalar::I64 => cast(number(writer, scalar, bits, "ll")),
            Scalar::U64 => cast(number(writer, scalar, bits, "ull")),
            Scalar::F64 => number(writer, scalar, bits, "l"),
            Scalar::F16 => number(writer, scalar, bits, "h"),
            Scalar::F32 => number(writer, scalar, bits, "f"),
            _ => number(writer, scalar, bits, ""),
        }
    }

    fn zero(&self, writer: &mut Writer, ty: &Type) -> Option<Text> {
        (!matches!(ty, Type::Array(..)) && ty.leaf_count() > 0)
            .then(|| Text::atom("0").after(format_args!("({})", self.ty(writer, ty))))
    }

    fn construct(&self, writer: &mut Writer, ty: &Type, parts: Vec<Text>) -> Text {
        if ty.is_aggregate() {
            Text::atom(format!("{{{}}}", Text::list(parts)))
        } else {
            Text::call(self.ty(writer, ty), parts)
        }
    }

    fn element(&self, writer: &mut Writer, element: &Expr, base: Text, index: Text) -> Text {
        match byte_method(writer, "Load", element) {
            Some(method) => Text::call(method, [index]),
            None => base.then(format_args!("[{index}]")),
        }
    }

    fn store(&self, writer: &mut Writer, target: &Expr, value: &Expr) -> Option<Text> {
        Some(Text::call(byte_method(writer, "Store", target)?, [writer.value(&target.args[1]), writer.value(value)]))
    }

    fn builtin(&self, _: &mut Writer, builtin: Builtin) -> Text {
        Text::atom(builtin_name(builtin))
    }

    fn length(&self, writer: &mut Writer, global: GlobalId) -> Text {
        let name = writer.global_name(global);
        let is_structured = writer.buffer(global).is_some_and(|buffer| buffer.access == Access::Structured);
        let results = if is_structured { "size, stride" } else { "size" };
        writer.define_after_globals(format!(
            "uint size_of_{name}() {{ uint {results}; {name}.GetDimensions({results}); return size; }}"
        ));
        Text::atom(format!("size_of_{name}()"))
    }

    fn operation(&self, writer: &mut Writer, op: Op, name: &'static str, expr: &Expr, mut args: Vec<Text>) -> Text {
        let (is_vector, result) = (expr.ty.member_count() > 0, scalar_of(expr));
        match op {
            Op::Convert => Text::call(self.ty(writer, &expr.ty), args),
            Op::Bitcast => self.bitcast(writer, expr, args),
            Op::Select if is_vector => Text::call("select", args),
            Op::Select => Text::choice(args),
            Op::And | Op::Or if is_vector && result == Scalar::Bool => Text::call(op, args),
            Op::Sign => self.retyped(writer, name, expr, args, [result, Scalar::I32]),
            Op::HighestBit => self.retyped(writer, name, expr, args, [result, Scalar::U32]),
            Op::CountBits | Op::ReverseBits | Op::LowestBit => self.retyped(writer, name, expr, args, [Scalar::U32; 2]),
            Op::Product => Text::call(name, args.into_iter().rev()),
            // DXC gives a bare literal 64 bits, or the type of the other operand, which here is unsigned.
            Op::Shl | Op::Shr if expr.ty == Scalar::I32.into() && is_untyped(&expr.args[0]) => {
                Text::call("int", [args.remove(0)]).infix(name, args.remove(0))
            }
            _ => Text::apply(name, args),
        }
    }

    fn subgroup(&self, writer: &mut Writer, op: Subgroup, expr: &Expr, args: Vec<Text>) -> Text {
        let name = match op {
            Subgroup::Elect => "IsFirstLane".into(),
            Subgroup::First => "ReadLaneFirst".into(),
            Subgroup::AllEqual if expr.args[0].ty.member_count() > 0 => {
                return Text::call("all", [Text::call("WaveActiveAllEqual", args)]);
            }
            Subgroup::AllEqual => "ActiveAllEqual".into(),
            Subgroup::Reduce(Op::And) if expr.ty == Type::BOOL => "ActiveAllTrue".into(),
            Subgroup::Reduce(Op::Or) if expr.ty == Type::BOOL => "ActiveAnyTrue".into(),
            Subgroup::Reduce(Op::Add) => "ActiveSum".into(),
            Subgroup::Reduce(op @ (Op::Min | Op::Max)) => format!("Active{}", reduction(op)),
            Subgroup::Reduce(op) if scalar_of(expr) == Scalar::U32 => format!("ActiveBit{}", reduction(op)),
            Subgroup::Reduce(_) => return writer.refuse("bitwise wave operations on this type"),
        };
        Text::call(format_args!("Wave{name}"), args)
    }

    fn atomics_return(&self) -> bool {
        false
    }

    fn atomic(&self, writer: &mut Writer, op: Op, target: &Expr, args: Vec<Text>) -> Text {
        let name = format!("Interlocked{}", reduction(op));
        match byte_method(writer, &name, target) {
            Some(method) => Text::call(method, [writer.value(&target.args[1])].into_iter().chain(args)),
            None => Text::call(name, [writer.place(target)].into_iter().chain(args)),
        }
    }

    fn barrier(&self, storage: bool) -> &'static str {
        if storage { "AllMemoryBarrierWithGroupSync()" } else { "GroupMemoryBarrierWithGroupSync()" }
    }

    fn hint(&self, _: &mut Writer, hint: Hint) -> &'static str {
        ["[unroll] ", "[loop] ", "[flatten] ", "[branch] "][hint as usize]
    }
}
