//! Writes a program as text.

use super::{MAGIC, VERSION};
use crate::ir::{Body, Expr, Function, Kind, Length, LocalId, Program, Role, Scalar, Stmt, Subgroup, Type};
use crate::ops::Op;
use std::fmt::{self, Display};

fn spaced<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!(" {item}")).collect()
}

fn values(ty: &Type, leaves: &[u64]) -> String {
    spaced(ty.leaves().into_iter().zip(leaves).map(|(scalar, &bits)| scalar.show(bits)))
}

impl Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Scalar(scalar) => scalar.fmt(formatter),
            Type::Vector(scalar, components) => write!(formatter, "{scalar}x{components}"),
            Type::Matrix { scalar, columns, rows } => write!(formatter, "{scalar}x{rows}x{columns}"),
            Type::Array(element, length) => write!(formatter, "(array {element} {length})"),
            Type::Struct(fields) => write!(formatter, "(struct{})", spaced(fields.iter())),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let ty = &self.ty;
        let head = match &self.kind {
            Kind::Spec(spec) => return write!(formatter, "s{}", spec.0),
            Kind::Local(local) => return write!(formatter, "v{}", local.0),
            Kind::Global(global) => return write!(formatter, "g{}", global.0),
            Kind::Builtin(builtin) => return builtin.fmt(formatter),
            Kind::Literal(leaves) => format!("{ty}{}", values(ty, leaves)),
            Kind::Undefined => format!("undefined {ty}"),
            Kind::Length(global) => format!("array-length g{}", global.0),
            Kind::Member(member) => format!("member {member}"),
            Kind::Index => "index".into(),
            Kind::Construct => format!("construct {ty}"),
            Kind::Insert(member) => format!("insert {member}"),
            Kind::Swizzle(picks) => format!("swizzle ({})", spaced(picks).trim_start()),
            Kind::Op(op @ (Op::Convert | Op::Bitcast)) => format!("{op} {ty}"),
            Kind::Op(op) => op.to_string(),
            Kind::Subgroup(Subgroup::Reduce(op)) => format!("subgroup {op}"),
            Kind::Subgroup(Subgroup::First) => "subgroup first".into(),
            Kind::Subgroup(Subgroup::AllEqual) => "subgroup all-equal".into(),
            Kind::Subgroup(Subgroup::Elect) => "subgroup elect".into(),
        };
        write!(formatter, "({head}{})", spaced(&self.args))
    }
}

struct Writer {
    text: String,
    depth: usize,
}

impl Writer {
    /// Writes a list on a new line, with whatever `inside` writes indented under it.
    fn list(&mut self, head: &str, inside: impl FnOnce(&mut Writer)) {
        self.text += &format!("\n{:indent$}({head}", "", indent = 2 * self.depth);
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.text.push(')');
    }

    fn line(&mut self, head: &str) {
        self.list(head, |_| {});
    }

    fn block(&mut self, head: &str, stmts: &[Stmt]) {
        self.list(head, |writer| stmts.iter().for_each(|stmt| writer.stmt(stmt)));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let operands = spaced(stmt.exprs());
        let label =
            |bits: u64| stmt.exprs().next().and_then(|selector| selector.ty.scalar()).unwrap_or(Scalar::U32).show(bits);
        let result = |result: Option<LocalId>| result.map_or("_".into(), |local| format!("v{}", local.0));
        match stmt {
            Stmt::Let(local, _) => self.line(&format!("let v{}{operands}", local.0)),
            Stmt::Store { .. } => self.line(&format!("store{operands}")),
            Stmt::Call { function, .. } => {
                self.line(&format!("call {} f{}{operands}", result(stmt.defined()), function.0))
            }
            Stmt::Atomic { op, via_subgroup, .. } => {
                let head = if *via_subgroup { "subgroup-atomic" } else { "atomic" };
                self.line(&format!("{head} {} {op}{operands}", result(stmt.defined())));
            }
            Stmt::Barrier { storage } => self.line(if *storage { "barrier storage" } else { "barrier" }),
            Stmt::If { then, otherwise, .. } => self.list(&format!("if{operands}"), |writer| {
                writer.block("then", then);
                writer.block("else", otherwise);
            }),
            Stmt::Switch { cases, .. } => self.list(&format!("switch{operands}"), |writer| {
                for case in cases {
                    let flags = [(case.is_default, "default"), (case.falls_through, "fall-through")];
                    let flags = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, word)| word.to_string());
                    writer.block(
                        &format!(
                            "case ({})",
                            spaced(case.labels.iter().map(|&bits| label(bits)).chain(flags)).trim_start()
                        ),
                        &case.body,
                    );
                }
            }),
            Stmt::Loop { body, continuing, break_if } => self.list("loop", |writer| {
                writer.block("body", body);
                writer.block("continuing", continuing);
                break_if.iter().for_each(|condition| writer.line(&format!("break-if {condition}")));
            }),
            Stmt::Break => self.line("break"),
            Stmt::Continue => self.line("continue"),
            Stmt::Return(_) => self.line(&format!("return{operands}")),
            Stmt::Jump { cases, default, .. } => {
                let cases = spaced(cases.iter().map(|&(bits, target)| format!("({} b{})", label(bits), target.0)));
                self.line(&format!("jump{operands}{cases} b{}", default.0));
            }
            Stmt::Unreachable => self.line("unreachable"),
        }
    }

    fn function(&mut self, function: &Function) {
        function.result.iter().for_each(|ty| self.line(&format!("result {ty}")));
        for (index, local) in function.locals.iter().enumerate() {
            let (role, rest) = match &local.role {
                Role::Parameter => ("parameter", String::new()),
                Role::Pointer(_) => ("pointer", String::new()),
                Role::Variable(first) => {
                    ("variable", spaced(first.iter().map(|first| format!("(data{})", values(&local.ty, first)))))
                }
                Role::Value => ("value", String::new()),
            };
            self.line(&format!("{role} v{index} {}{rest}", local.ty));
        }
        match &function.body {
            Body::Tree(stmts) => self.block("tree", stmts),
            Body::Graph(blocks) => {
                self.list("graph", |writer| {
                    blocks.iter().enumerate().for_each(|(index, stmts)| writer.block(&format!("b{index}"), stmts))
                });
            }
        }
    }
}

/// The text of a program, which [`parse`](super::parse) reads back unchanged.
pub fn write(program: &Program) -> String {
    let mut writer = Writer { text: format!("{MAGIC} {VERSION}"), depth: 0 };
    let [count, size] = [program.workgroup_count, program.workgroup_size].map(|[x, y, z]| format!("({x} {y} {z})"));
    writer.line(&format!("dispatch {count} {size}"));
    if !program.spelling.is_empty() {
        writer.line(&format!("spelling{}", spaced(program.spelling.iter())));
    }
    for (index, spec) in program.specs.iter().enumerate() {
        writer.line(&format!("spec s{index} {} {}", spec.scalar, spec.scalar.show(spec.bits)));
    }
    for (index, global) in program.globals.iter().enumerate() {
        let length = spaced(Some(global.length).filter(|&length| length != Length::Fixed));
        let data = spaced(global.data.iter().map(|data| format!("(data{})", values(&global.ty, data))));
        writer.line(&format!("global g{index} {} {}{length}{data}", global.space, global.ty));
    }
    for (index, function) in program.functions.iter().enumerate() {
        writer.list(&format!("function f{index}"), |writer| writer.function(function));
    }
    writer.text + "\n"
}
