//! GLSL 4.50 for Vulkan, with the extensions for other widths and for subgroups.

use super::{Dialect, Hint, initialized, is_most_negative, number, reduction, scalar_of, shaped_like};
use crate::write::{Outer, Text, Writer};
use diverge_kernel::{
    Builtin, Construct, Expr, Features, GlobalId, Length, Op, Scalar, Shape, Space, Stmt, Subgroup, Type,
};

pub(super) struct Glsl;

fn require(writer: &mut Writer, extension: &str) {
    writer.direct(format!("#extension GL_{extension} : require"));
}

/// A scalar's name, and the prefix of its vectors and matrices.
fn names(scalar: Scalar) -> (&'static str, &'static str) {
    match scalar {
        Scalar::Bool => ("bool", "b"),
        Scalar::U32 => ("uint", "u"),
        Scalar::I32 => ("int", "i"),
        Scalar::F32 => ("float", ""),
        Scalar::F64 => ("double", "d"),
        Scalar::U8 => ("uint8_t", "u8"),
        Scalar::I8 => ("int8_t", "i8"),
        Scalar::U16 => ("uint16_t", "u16"),
        Scalar::I16 => ("int16_t", "i16"),
        Scalar::U64 => ("uint64_t", "u64"),
        Scalar::I64 => ("int64_t", "i64"),
        Scalar::F16 => ("float16_t", "f16"),
    }
}

impl Glsl {
    fn buffer(&self, writer: &mut Writer, id: GlobalId, declarator: String) -> Option<String> {
        let (global, buffer) = (writer.global(id), writer.buffer(id)?);
        for (storage, bits) in [(Construct::Storage8, 8), (Construct::Storage16, 16)] {
            if Features::of_global(global).has(storage) {
                require(writer, &format!("EXT_shader_{bits}bit_storage"));
            }
        }
        let mut is_shared = false;
        writer.program.walk_stmts(&mut |stmt| is_shared |= *stmt == Stmt::Barrier { storage: true });
        let (rules, kind) = match global.space {
            Space::Uniform => ("std140", "uniform"),
            _ if buffer.is_read_only => ("std430", "restrict readonly buffer"),
            _ if is_shared => ("std430", "coherent buffer"),
            _ => ("std430", "buffer"),
        };
        let is_turned = writer.spells(Construct::RowMajor) && Features::of_type(&global.ty).has(Construct::Matrix);
        let (order, binding) = (if is_turned { ", row_major" } else { "" }, buffer.layout.binding);
        Some(format!("layout({rules}{order}, binding = {binding}) {kind} B{binding} {{ {declarator}; }};"))
    }
}

impl Dialect for Glsl {
    fn first_line(&self) -> Option<&'static str> {
        Some("#version 450")
    }

    fn ty(&self, writer: &mut Writer, ty: &Type) -> String {
        if ty.scalar().is_some_and(|scalar| names(scalar).0.ends_with("_t")) {
            require(writer, "EXT_shader_explicit_arithmetic_types");
        }
        match *ty {
            Type::Scalar(scalar) => names(scalar).0.into(),
            Type::Vector(scalar, count) => format!("{}vec{count}", names(scalar).1),
            Type::Matrix { scalar, columns, rows } => format!("{}mat{columns}x{rows}", names(scalar).1),
            Type::Array(..) => self.declarator(writer, ty, "").replace(' ', ""),
            Type::Struct(_) => writer.struct_name(ty),
        }
    }

    fn constant(&self, writer: &mut Writer, id: usize, scalar: Scalar, value: Text) -> String {
        format!("layout(constant_id = {id}) const {} s{id} = {value};", self.ty(writer, &scalar.into()))
    }

    fn global(&self, writer: &mut Writer, id: GlobalId) -> Option<String> {
        let (global, name) = (writer.global(id), writer.global_name(id));
        let declarator = match global.ty.member(0).filter(|_| global.length != Length::Fixed) {
            Some(element) => {
                let length = writer.specialized_length(id).unwrap_or_default();
                self.declarator(writer, &element, &format!("{name}[{length}]"))
            }
            None => self.declarator(writer, &global.ty, &name),
        };
        let qualifier = match global.space {
            Space::Uniform | Space::Storage => return self.buffer(writer, id, declarator),
            Space::Workgroup => "shared ",
            Space::Constant => "const ",
            _ => "",
        };
        Some(format!("{qualifier}{declarator}{};", initialized(writer.initializer(id))))
    }

    fn passed_along(&self, _: &mut Writer, _: Outer) -> Option<String> {
        None
    }

    fn entry(&self, writer: &mut Writer, _: &[Outer]) -> (String, Vec<String>) {
        let sides = ['x', 'y', 'z']
            .into_iter()
            .zip(writer.program.workgroup_size)
            .filter(|&(axis, side)| axis == 'x' || side > 1);
        let sides: Vec<String> = sides.map(|(axis, side)| format!("local_size_{axis} = {side}")).collect();
        (format!("layout({}) in;\nvoid main()", sides.join(", ")), Vec::new())
    }

    fn scalar(&self, writer: &mut Writer, scalar: Scalar, bits: u64) -> Text {
        let ty = self.ty(writer, &scalar.into());
        match scalar {
            _ if scalar.bits() == 8 || scalar.bits() == 16 && scalar.is_integer() => {
                Text::call(ty, [number(writer, scalar, bits, "")])
            }
            _ if is_most_negative(scalar, bits) => {
                Text::atom(format!("{ty}({bits:#x}{})", if scalar == Scalar::I64 { "ul" } else { "u" }))
            }
            Scalar::U32 => number(writer, scalar, bits, "u"),
            Scalar::I64 => number(writer, scalar, bits, "l"),
            Scalar::U64 => number(writer, scalar, bits, "ul"),
            Scalar::F16 => number(writer, scalar, bits, "hf"),
            Scalar::F64 => number(writer, scalar, bits, "lf"),
            _ => number(writer, scalar, bits, ""),
        }
    }

    fn splats(&self) -> bool {
        true
    }

    fn builtin(&self, _: &mut Writer, builtin: Builtin) -> Text {
        let names = ["LocalInvocationIndex", "LocalInvocationID", "GlobalInvocationID", "WorkGroupID", "NumWorkGroups"];
        Text::atom(format!("gl_{}", names[builtin as usize]))
    }

    fn length(&self, writer: &mut Writer, global: GlobalId) -> Text {
        Text::atom(format!("uint({}.length())", writer.global_name(global)))
    }

    fn operation(&self, writer: &mut Writer, op: Op, name: &'static str, expr: &Expr, mut args: Vec<Text>) -> Text {
        let (is_vector, result) = (expr.ty.member_count() > 0, scalar_of(expr));
        let name = match op {
            Op::Convert => return Text::call(self.ty(writer, &expr.ty), args),
            Op::Bitcast => {
                // Only this brings in the extension when the result is all that needs it.
                self.ty(writer, &shaped_like(expr, result));
                let [from, to] =
                    [scalar_of(&expr.args[0]), result].map(|scalar| names(scalar).0.trim_end_matches("_t"));
                return Text::call(format_args!("{from}BitsTo{}{}", to[..1].to_uppercase(), &to[1..]), args);
            }
            Op::Select if is_vector => return Text::call("mix", args.into_iter().rev()),
            Op::Select => return Text::choice(args),
            Op::CountBits | Op::LowestBit | Op::HighestBit if result == Scalar::U32 => {
                return Text::call(self.ty(writer, &expr.ty), [Text::call(name, args)]);
            }
            Op::ExtractBits | Op::InsertBits => {
                let range = args.split_off(args.len() - 2).into_iter().map(|bound| Text::call("int", [bound]));
                return Text::call(name, args.into_iter().chain(range));
            }
            Op::Not if is_vector && result == Scalar::Bool => "not",
            _ if is_vector && op.shape() == Shape::Test(2) => match op {
                Op::Eq => "equal",
                Op::Ne => "notEqual",
                Op::Lt => "lessThan",
                Op::Le => "lessThanEqual",
                Op::Gt => "greaterThan",
                _ => "greaterThanEqual",
            },
            _ => name,
        };
        Text::apply(name, args)
    }

    fn subgroup(&self, writer: &mut Writer, op: Subgroup, expr: &Expr, args: Vec<Text>) -> Text {
        let (extension, name) = match op {
            Subgroup::Elect => ("basic", "Elect".into()),
            Subgroup::AllEqual => ("vote", "AllEqual".into()),
            Subgroup::First => ("ballot", "BroadcastFirst".into()),
            Subgroup::Reduce(Op::And) if expr.ty == Type::BOOL => ("vote", "All".into()),
            Subgroup::Reduce(Op::Or) if expr.ty == Type::BOOL => ("vote", "Any".into()),
            Subgroup::Reduce(op) => ("arithmetic", reduction(op)),
        };
        if expr.args.iter().any(|arg| names(scalar_of(arg)).0.ends_with("_t")) {
            return writer.refuse("subgroup operations at this width");
        }
        require(writer, &format!("KHR_shader_subgroup_{extension}"));
        Text::call(format_args!("subgroup{name}"), args)
    }

    fn atomic(&self, writer: &mut Writer, op: Op, target: &Expr, args: Vec<Text>) -> Text {
        Text::call(format_args!("atomic{}", reduction(op)), [writer.place(target)].into_iter().chain(args))
    }

    fn barrier(&self, storage: bool) -> &'static str {
        if storage { "memoryBarrierBuffer(); barrier()" } else { "barrier()" }
    }

    fn hint(&self, writer: &mut Writer, hint: Hint) -> &'static str {
        require(writer, "EXT_control_flow_attributes");
        ["[[unroll]] ", "[[dont_unroll]] ", "[[flatten]] ", "[[dont_flatten]] "][hint as usize]
    }
}
