//! Statements other than loops.

use super::{Outer, Text, Writer};
use crate::dialects::Hint;
use crate::rewrite::OUT;
use crate::{Language, operations};
use diverge_kernel::{Case, Class, Construct, Expr, FunctionId, Kind, LocalId, Op, Role, Stmt, Type};

impl Writer<'_> {
    /// Writes statements one level further in.
    pub(super) fn block(&mut self, mut stmts: &[Stmt]) {
        self.depth += 1;
        while let [first, rest @ ..] = stmts {
            stmts = if self.counted_loop(first, rest) {
                &rest[1..]
            } else {
                self.stmt(first);
                rest
            };
        }
        self.depth -= 1;
    }

    pub(super) fn declaration(&mut self, local: LocalId, first: Option<Text>) -> String {
        let name = self.name(local);
        self.undeclared[local.0] = false;
        self.dialect.variable(self, &self.function.locals[local.0], &name, first)
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let text = match stmt {
            Stmt::Let(local, value) => {
                let value = self.value(value);
                self.declaration(*local, Some(value))
            }
            Stmt::Store { target, value } => self.store(target, value),
            Stmt::Call { function, args, result } => {
                let call = self.call(*function, args);
                self.keep(*result, call)
            }
            Stmt::Atomic { op, target, value, result, .. } => {
                let mut args = vec![self.value(value)];
                let is_returned = self.dialect.atomics_return();
                args.extend(result.filter(|_| !is_returned).map(|result| self.out_argument(result)));
                let call = self.dialect.atomic(self, *op, target, args);
                self.keep(result.filter(|_| is_returned), call)
            }
            Stmt::Barrier { storage } => self.dialect.barrier(*storage).into(),
            Stmt::If { condition, then, otherwise } => return self.conditional(condition, then, otherwise),
            Stmt::Switch { selector, cases } => return self.switch(selector, cases),
            Stmt::Loop { body, continuing, break_if } => return self.repeat(None, body, continuing, break_if.as_ref()),
            Stmt::Break => "break".into(),
            Stmt::Continue => "continue".into(),
            Stmt::Return(None) => "return".into(),
            Stmt::Return(Some(value)) => format!("return {}", self.value(value)),
            Stmt::Jump { .. } | Stmt::Unreachable => unreachable!("graphs are refused"),
        };
        self.line(text + ";");
    }

    fn keep(&mut self, result: Option<LocalId>, call: Text) -> String {
        match result {
            Some(result) => self.declaration(result, Some(call)),
            None => call.to_string(),
        }
    }

    /// Declares a value that a call is about to write.
    fn out_argument(&mut self, local: LocalId) -> Text {
        let declaration = self.declaration(local, None);
        self.line(declaration + ";");
        Text::atom(self.name(local))
    }

    pub(super) fn store(&mut self, target: &Expr, value: &Expr) -> String {
        if let Kind::Local(local) = target.kind
            && self.undeclared[local.0]
        {
            let value = self.value(value);
            return self.declaration(local, Some(value));
        }
        if let Some(call) = self.dialect.store(self, target, value) {
            return call.to_string();
        }
        let place = self.place(target);
        let Some((symbol, operand)) = self.update(target, value) else {
            return format!("{place} = {}", self.value(value));
        };
        let is_counted = matches!(target.ty, Type::Scalar(scalar) if scalar.is_integer());
        match symbol {
            "+" | "-" if is_counted && operand.as_literal() == Some(&[1]) => place.then(symbol.repeat(2)).to_string(),
            _ => format!("{place} {symbol}= {}", self.value(operand)),
        }
    }

    /// The operator and the operand, if a store can be a compound assignment.
    fn update<'e>(&self, target: &Expr, value: &'e Expr) -> Option<(&'static str, &'e Expr)> {
        use Op::*;
        let (Kind::Op(op @ (Add | Sub | Mul | Div | And | Or | Xor | Shl | Shr)), [old, operand]) =
            (&value.kind, &value.args[..])
        else {
            return None;
        };
        let class = op.class(&value.args);
        let fits = self.spells(Construct::ShortStores) && old == target && class != Class::Bool;
        operations::name(self.language, *op, class).filter(|_| fits).map(|symbol| (symbol, operand))
    }

    fn call(&mut self, function: FunctionId, args: &[Expr]) -> Text {
        let mut texts = Vec::new();
        for (arg, (_, parameter)) in args.iter().zip(self.program.functions[function.0].parameters()) {
            texts.push(match (&parameter.role, &arg.kind) {
                (role, Kind::Local(local)) if *role == OUT => self.out_argument(*local),
                (Role::Pointer(_), Kind::Local(local)) if self.language == Language::Wgsl => {
                    let name = Text::atom(self.name(*local));
                    if self.function.locals[local.0].role.is_parameter() { name } else { name.after("&") }
                }
                _ => self.value(arg),
            });
        }
        for (outer, _) in self.passed_along(function.0) {
            texts.push(match outer {
                Outer::Builtin(builtin) => self.dialect.builtin(self, builtin),
                Outer::Global(global) => Text::atom(self.global_name(global)),
                Outer::Spec(_) => unreachable!("every language has named constants"),
            });
        }
        Text::call(format_args!("f{}", function.0), texts)
    }

    pub(super) fn hint(&mut self, hint: Hint) -> &'static str {
        if self.spells(Construct::Hints) { self.dialect.hint(self, hint) } else { "" }
    }

    /// A keyword and its condition, which only WGSL leaves bare.
    pub(super) fn test(&self, keyword: &str, condition: Text) -> String {
        if self.language == Language::Wgsl {
            format!("{keyword} {condition}")
        } else {
            format!("{keyword} ({condition})")
        }
    }

    fn conditional(&mut self, condition: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        let stays_local = |stmt: &Stmt| match stmt {
            Stmt::Store { target, .. } => matches!(target.root().kind, Kind::Local(_)),
            other => matches!(other, Stmt::Let(..)),
        };
        let hint = self.hint(if then.iter().chain(otherwise).all(stays_local) { Hint::Flatten } else { Hint::Branch });
        let (condition, then, otherwise) = match then.is_empty() && !otherwise.is_empty() {
            true => (self.negated(condition), otherwise, then),
            false => (self.value(condition), then, otherwise),
        };
        self.line(format_args!("{hint}{} {{", self.test("if", condition)));
        self.block(then);
        if !otherwise.is_empty() {
            self.line("} else {");
            self.block(otherwise);
        }
        self.line("}");
    }

    fn switch(&mut self, selector: &Expr, cases: &[Case]) {
        let (is_wgsl, text) = (self.language == Language::Wgsl, self.value(selector));
        self.line(self.test("switch", text) + " {");
        self.depth += 1;
        for case in cases {
            let labels = case.labels.iter().map(|&label| self.literal(&selector.ty, &[label]).to_string());
            let (labels, default) = (labels.collect::<Vec<_>>(), case.is_default.then(|| "default".to_owned()));
            let head = match (is_wgsl, labels.is_empty()) {
                (true, true) => "default:".into(),
                (true, false) => format!("case {}:", labels.into_iter().chain(default).collect::<Vec<_>>().join(", ")),
                _ => {
                    labels.iter().map(|label| format!("case {label}")).chain(default).collect::<Vec<_>>().join(": ")
                        + ":"
                }
            };
            let is_braced = is_wgsl || case.body.iter().any(|stmt| self.may_declare(stmt));
            self.line(head + if is_braced { " {" } else { "" });
            self.block(&case.body);
            let jumps = matches!(case.body.last(), Some(Stmt::Break | Stmt::Continue | Stmt::Return(_)));
            if !(is_wgsl || jumps || case.falls_through) {
                self.block(&[Stmt::Break]);
            }
            if is_braced {
                self.line("}");
            }
        }
        if is_wgsl && !cases.iter().any(|case| case.is_default) {
            self.line("default: {}");
        }
        self.depth -= 1;
        self.line("}");
    }

    fn may_declare(&self, stmt: &Stmt) -> bool {
        let is_new = |expr: &Expr| matches!(expr.kind, Kind::Local(local) if self.undeclared[local.0]);
        stmt.defined().is_some() || stmt.exprs().any(is_new)
    }
}
