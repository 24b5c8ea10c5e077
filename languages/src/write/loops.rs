//! Loops, in the most specific form that fits.

use super::{Text, Writer};
use crate::Language;
use crate::dialects::Hint;
use diverge_kernel::{Construct, Expr, Kind, Op, Program, Role, Stmt};

/// A compiler refuses to unroll a loop that may repeat much more often than this.
const MOST_UNROLLED: i128 = 16;

/// A first statement that leaves the loop: its condition, and whether the loop goes on when that holds.
fn guard(body: &[Stmt]) -> Option<(&Expr, bool)> {
    let Some(Stmt::If { condition, then, otherwise }) = body.first() else { return None };
    match (&then[..], &otherwise[..]) {
        ([], [Stmt::Break]) => Some((condition, true)),
        ([Stmt::Break], []) => Some((condition, false)),
        _ => None,
    }
}

fn mentions(stmt: &Stmt, variable: &Expr) -> bool {
    let mut found = false;
    stmt.walk(&mut |inner| found |= inner.exprs().any(|expr| expr.any(&mut |part| part == variable)));
    found
}

/// Whether a loop counts by one from a small constant to another, as unrolling needs.
fn is_short_count(program: &Program, start: &Stmt, body: &[Stmt], step: &[Stmt]) -> Option<bool> {
    let number = |expr: &Expr| Some(expr.ty.scalar().filter(|s| s.is_integer())?.to_integer(expr.as_literal()?[0]));
    let (Stmt::Store { target: counter, value: first }, [Stmt::Store { value: next, .. }]) = (start, step) else {
        return None;
    };
    let (test, goes_on) = guard(body)?;
    let ([tested, last], [stepped, by]) = (&test.args[..], &next.args[..]) else { return None };
    let trips = match (&next.kind, &test.kind, goes_on) {
        (Kind::Op(Op::Add), Kind::Op(Op::Lt), true) | (Kind::Op(Op::Add), Kind::Op(Op::Ge), false) => {
            number(last)? - number(first)?
        }
        (Kind::Op(Op::Sub), Kind::Op(Op::Gt), true) | (Kind::Op(Op::Sub), Kind::Op(Op::Le), false) => {
            number(first)? - number(last)?
        }
        _ => return None,
    };
    let mut is_changed = false;
    for stmt in body {
        stmt.walk(&mut |inner| {
            is_changed |= matches!(inner, Stmt::Store { target, .. } if target == counter);
            if let Stmt::Call { function, args, .. } = inner {
                let mut passed = args.iter().zip(program.functions[function.0].parameters());
                is_changed |= passed.any(|(arg, (_, parameter))| arg == counter && parameter.role != Role::Parameter);
            }
        });
    }
    Some(
        tested == counter
            && stepped == counter
            && number(by)? == 1
            && !is_changed
            && (0..=MOST_UNROLLED).contains(&trips),
    )
}

impl Writer<'_> {
    /// Writes `start` and the loop after it as one `for`, if it starts the variable that the loop steps.
    pub(super) fn counted_loop(&mut self, start: &Stmt, rest: &[Stmt]) -> bool {
        let (Stmt::Store { target, .. }, [Stmt::Loop { body, continuing, break_if: None }, after @ ..]) = (start, rest)
        else {
            return false;
        };
        let steps_it = matches!(&continuing[..], [Stmt::Store { target: stepped, .. }] if stepped == target);
        let is_counter = matches!(target.kind, Kind::Local(_)) && target.ty.member_count() == 0;
        let fits = self.spells(Construct::ForLoops)
            && is_counter
            && steps_it
            && !after.iter().any(|stmt| mentions(stmt, target));
        if fits {
            self.repeat(Some(start), body, continuing, None);
        }
        fits
    }

    fn clause(&mut self, stmt: Option<&Stmt>) -> String {
        if let Some(Stmt::Store { target, value }) = stmt { self.store(target, value) } else { String::new() }
    }

    pub(super) fn repeat(&mut self, start: Option<&Stmt>, body: &[Stmt], continuing: &[Stmt], break_if: Option<&Expr>) {
        let (is_wgsl, is_sugared) = (self.language == Language::Wgsl, self.spells(Construct::ForLoops));
        let unrolls = start.and_then(|start| is_short_count(self.program, start, body, continuing)) == Some(true);
        let hint = self.hint(if unrolls { Hint::Unroll } else { Hint::Roll });
        let is_plain = break_if.is_none() && matches!(continuing, [] | [Stmt::Store { .. }]);
        let guard = guard(body).filter(|_| is_sugared && is_plain);
        if is_wgsl && guard.is_none() && start.is_none() {
            return self.wgsl_loop(body, continuing, break_if);
        }
        debug_assert!(is_plain || continuing.is_empty(), "C's loops have no place for more steps");
        if let Some(is_done) = break_if {
            self.line(format_args!("{hint}do {{"));
            self.block(body);
            let goes_on = self.negated(is_done);
            return self.line(format_args!("}} while ({goes_on});"));
        }
        let first = self.clause(start);
        let test = guard.map(|(test, goes_on)| if goes_on { self.value(test) } else { self.negated(test) });
        let head = if continuing.is_empty() {
            self.test("while", test.unwrap_or(Text::atom("true")))
        } else {
            let test = test.map_or(String::new(), |test| format!(" {test}"));
            format!("for ({first};{test}; {})", self.clause(continuing.first()))
        };
        self.line(format_args!("{hint}{head} {{"));
        self.block(&body[usize::from(guard.is_some())..]);
        self.line("}");
    }

    fn wgsl_loop(&mut self, body: &[Stmt], continuing: &[Stmt], break_if: Option<&Expr>) {
        self.line("loop {");
        self.block(body);
        if !continuing.is_empty() || break_if.is_some() {
            self.depth += 1;
            self.line("continuing {");
            self.block(continuing);
            if let Some(is_done) = break_if {
                let is_done = self.value(is_done);
                self.line(format_args!("  break if {is_done};"));
            }
            self.line("}");
            self.depth -= 1;
        }
        self.line("}");
    }
}
