//! The static rules that a language adds to those of the IR.

use crate::Language;
use diverge_kernel::{Features, Program, Stmt};

/// Names what the program has and the language does not.
pub(crate) fn check(language: Language, program: &Program) -> Result<(), String> {
    if let Some(feature) = (Features::of_program(program) & language.lacks()).iter().next() {
        return Err(feature.to_string());
    }
    let mut every_loop_ends = true;
    if matches!(language, Language::Wgsl | Language::Hlsl) {
        program.walk_stmts(&mut |stmt| every_loop_ends &= behavior(stmt) != 0);
    }
    if every_loop_ends { Ok(()) } else { Err("loop without a reachable exit".into()) }
}

/// The ways in which control may leave a statement, as in WGSL's behavior analysis.
type Behavior = u8;

const NEXT: Behavior = 1;
const BREAK: Behavior = 2;
const CONTINUE: Behavior = 4;
const RETURN: Behavior = 8;

fn sequence(stmts: &[Stmt]) -> Behavior {
    stmts.iter().fold(NEXT, |so_far, stmt| if so_far & NEXT == 0 { so_far } else { so_far & !NEXT | behavior(stmt) })
}

fn behavior(stmt: &Stmt) -> Behavior {
    let breaks_go_on = |inner: Behavior| if inner & BREAK == 0 { inner } else { inner & !BREAK | NEXT };
    match stmt {
        Stmt::Break => BREAK,
        Stmt::Continue => CONTINUE,
        Stmt::Return(_) => RETURN,
        Stmt::If { then, otherwise, .. } => sequence(then) | sequence(otherwise),
        Stmt::Switch { cases, .. } => {
            let unmatched = if cases.iter().any(|case| case.is_default) { 0 } else { NEXT };
            breaks_go_on(cases.iter().fold(unmatched, |all, case| all | sequence(&case.body)))
        }
        Stmt::Loop { body, break_if, .. } => match sequence(body) {
            RETURN => RETURN,
            body => breaks_go_on(body & !(NEXT | CONTINUE) | if break_if.is_some() { BREAK } else { 0 }),
        },
        _ => NEXT,
    }
}
