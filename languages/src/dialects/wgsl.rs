//! WGSL. Every literal has a suffix, since abstract numbers follow other rules.

use super::{Dialect, builtin_name, initialized, is_most_negative, number, reduction};
use crate::write::{Outer, Text, Writer};
use diverge_kernel::{Builtin, Expr, GlobalId, Kind, Length, Local, Op, Role, Scalar, Space, Stmt, Subgroup, Type};

pub(super) struct Wgsl;

/// Whether a place lies in a global that atomics work on, all of whose scalars are then atomic.
fn is_atomic(writer: &Writer, place: &Expr) -> bool {
    let (root, mut found) = (&place.root().kind, false);
    if matches!(root, Kind::Global(global) if matches!(writer.global(*global).space, Space::Storage | Space::Workgroup))
    {
        writer.program.walk_stmts(&mut |stmt| {
            found |= matches!(stmt, Stmt::Atomic { target, .. } if target.root().kind == *root)
        });
    }
    found
}

/// A pointer to an atomic.
fn address(writer: &mut Writer, place: &Expr) -> Text {
    if place.ty.member_count() > 0 { writer.refuse("copies of atomics") } else { writer.place(place).after("&") }
}

impl Wgsl {
    fn atomic_type(&self, writer: &mut Writer, ty: &Type) -> String {
        match ty {
            Type::Array(element, length) => format!("array<{}, {length}>", self.atomic_type(writer, element)),
            Type::Scalar(scalar) => format!("atomic<{scalar}>"),
            _ => writer.refuse("atomics in vectors, or in structs that are copied").to_string(),
        }
    }

    fn global_type(&self, writer: &mut Writer, id: GlobalId) -> String {
        let global = writer.global(id);
        let spell = if is_atomic(writer, &writer.program.global(id)) { Wgsl::atomic_type } else { Wgsl::ty };
        let Some(element) = global.ty.member(0).filter(|_| global.length != Length::Fixed) else {
            return spell(self, writer, &global.ty);
        };
        let length = writer.specialized_length(id).map_or(String::new(), |length| format!(", {length}"));
        format!("array<{}{length}>", spell(self, writer, &element))
    }
}

impl Dialect for Wgsl {
    fn ty(&self, writer: &mut Writer, ty: &Type) -> String {
        if ty.scalar() == Some(Scalar::F16) {
            writer.direct("enable f16;");
        }
        match *ty {
            Type::Scalar(scalar) => scalar.to_string(),
            Type::Vector(scalar, count) => format!("vec{count}<{scalar}>"),
            Type::Matrix { scalar, columns, rows } => format!("mat{columns}x{rows}<{scalar}>"),
            Type::Array(ref element, length) => format!("array<{}, {length}>", self.ty(writer, element)),
            Type::Struct(_) => writer.struct_name(ty),
        }
    }

    fn declarator(&self, writer: &mut Writer, ty: &Type, name: &str) -> String {
        format!("{name}: {}", self.ty(writer, ty))
    }

    fn record(&self, name: &str, fields: Vec<String>) -> String {
        format!("struct {name} {{ {} }}", fields.join(", "))
    }

    fn constant(&self, _: &mut Writer, id: usize, _: Scalar, value: Text) -> String {
        format!("override s{id} = {value};")
    }

    fn global(&self, writer: &mut Writer, id: GlobalId) -> Option<String> {
        let (space, name) = (writer.global(id).space, writer.global_name(id));
        if let Some(buffer) = writer.buffer(id) {
            let access = if buffer.is_read_only { "" } else { ", read_write" };
            let (binding, ty) = (buffer.layout.binding, self.global_type(writer, id));
            return Some(format!("@group(0) @binding({binding}) var<{space}{access}> {name}: {ty};"));
        }
        Some(match (space, writer.initializer(id)) {
            (Space::Constant, first) => format!("const {name}{};", initialized(first)),
            (_, Some(first)) => format!("var<{space}> {name} = {first};"),
            (_, None) => format!("var<{space}> {name}: {};", self.global_type(writer, id)),
        })
    }

    fn entry(&self, writer: &mut Writer, outers: &[Outer]) -> (String, Vec<String>) {
        let parameter = |&outer: &Outer| {
            let Outer::Builtin(builtin) = outer else { return None };
            let names = [
                "local_invocation_index",
                "local_invocation_id",
                "global_invocation_id",
                "workgroup_id",
                "num_workgroups",
            ];
            Some(format!("@builtin({}) {}", names[builtin as usize], self.passed_along(writer, outer)?))
        };
        let parameters = outers.iter().filter_map(parameter).collect::<Vec<_>>().join(", ");
        let [x, y, z] = writer.program.workgroup_size;
        let size = if [y, z] == [1, 1] { x.to_string() } else { format!("{x}, {y}, {z}") };
        (format!("@compute @workgroup_size({size})\nfn main({parameters})"), Vec::new())
    }

    fn function(&self, writer: &mut Writer, signature: &str, result: Option<&Type>) -> String {
        format!("fn {signature}{}", result.map_or(String::new(), |ty| format!(" -> {}", self.ty(writer, ty))))
    }

    fn parameter(&self, writer: &mut Writer, local: &Local, name: &str) -> String {
        let ty = self.ty(writer, &local.ty);
        if local.role == Role::Parameter { format!("{name}: {ty}") } else { format!("{name}: ptr<function, {ty}>") }
    }

    fn variable(&self, writer: &mut Writer, local: &Local, name: &str, first: Option<Text>) -> String {
        match first {
            Some(first) => format!("{} {name} = {first}", if local.role == Role::Value { "let" } else { "var" }),
            None => format!("var {}", self.declarator(writer, &local.ty, name)),
        }
    }

    fn local(&self, local: &Local, name: Text) -> Text {
        if let Role::Pointer(_) = local.role { name.after("*") } else { name }
    }

    fn scalar(&self, writer: &mut Writer, scalar: Scalar, bits: u64) -> Text {
        let ty = self.ty(writer, &scalar.into());
        match scalar {
            _ if is_most_negative(scalar, bits) => Text::call(ty, [number(writer, scalar, bits, "")]),
            Scalar::Bool => number(writer, scalar, bits, ""),
            Scalar::F16 => number(writer, scalar, bits, "h"),
            _ => number(writer, scalar, bits, &ty[..1]),
        }
    }

    fn zero(&self, writer: &mut Writer, ty: &Type) -> Option<Text> {
        Some(self.construct(writer, ty, Vec::new()))
    }

    fn splats(&self) -> bool {
        true
    }

    fn load(&self, writer: &mut Writer, place: &Expr) -> Text {
        if is_atomic(writer, place) { Text::call("atomicLoad", [address(writer, place)]) } else { writer.place(place) }
    }

    fn store(&self, writer: &mut Writer, target: &Expr, value: &Expr) -> Option<Text> {
        is_atomic(writer, target).then(|| Text::call("atomicStore", [address(writer, target), writer.value(value)]))
    }

    fn builtin(&self, _: &mut Writer, builtin: Builtin) -> Text {
        Text::atom(builtin_name(builtin))
    }

    fn length(&self, writer: &mut Writer, global: GlobalId) -> Text {
        Text::atom(format!("arrayLength(&{})", writer.global_name(global)))
    }

    fn operation(&self, writer: &mut Writer, op: Op, name: &'static str, expr: &Expr, args: Vec<Text>) -> Text {
        match op {
            Op::Convert => Text::call(self.ty(writer, &expr.ty), args),
            Op::Bitcast => Text::call(format_args!("bitcast<{}>", self.ty(writer, &expr.ty)), args),
            Op::Select => Text::call("select", args.into_iter().rev()),
            Op::And | Op::Or if expr.ty.member_count() > 0 => Text::apply(&name[..1], args),
            _ => Text::apply(name, args),
        }
    }

    fn subgroup(&self, writer: &mut Writer, op: Subgroup, expr: &Expr, args: Vec<Text>) -> Text {
        let name = match op {
            Subgroup::Elect => "Elect".into(),
            Subgroup::Reduce(Op::And) if expr.ty == Type::BOOL => "All".into(),
            Subgroup::Reduce(Op::Or) if expr.ty == Type::BOOL => "Any".into(),
            Subgroup::First if expr.ty.scalar() != Some(Scalar::Bool) => "BroadcastFirst".into(),
            Subgroup::Reduce(op) if expr.ty.scalar() != Some(Scalar::Bool) => reduction(op),
            _ => return writer.refuse("such subgroup operation on vectors"),
        };
        writer.direct("enable subgroups;");
        Text::call(format_args!("subgroup{name}"), args)
    }

    fn atomic(&self, writer: &mut Writer, op: Op, target: &Expr, args: Vec<Text>) -> Text {
        Text::call(format_args!("atomic{}", reduction(op)), [address(writer, target)].into_iter().chain(args))
    }

    fn barrier(&self, storage: bool) -> &'static str {
        if storage { "storageBarrier(); workgroupBarrier()" } else { "workgroupBarrier()" }
    }
}
