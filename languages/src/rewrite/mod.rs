//! Turns a program into one that a language can say word for word.
//!
//! The result is only for printing. It may store to a swizzle, index a buffer by the byte, and pass an `out` argument,
//! none of which the IR has.

mod buffers;
mod calls;
mod composites;
mod control;
mod editor;
mod numbers;

pub(crate) use buffers::{Access, Buffer};
pub(crate) use calls::OUT;

use crate::Language;
use diverge_kernel::{Construct, Program};

pub(crate) fn for_language(language: Language, program: &mut Program) -> Vec<Buffer> {
    use Language::*;
    if language == Cuda {
        numbers::widen_narrow_integers(program);
    }
    if matches!(language, Hlsl | Cuda) {
        // This runs the program, so it comes while that is still possible.
        numbers::wrap_overflows(program);
    }
    control::spell_subgroups(program, language);
    numbers::simplify_bitcasts(program, language);
    numbers::expand_missing_operations(program, language);
    if program.spelling.has(Construct::LocalTables) {
        composites::copy_tables(program);
    }
    let buffers = buffers::bind(program, language);
    composites::spell_updates(program, language);
    if language == Wgsl {
        numbers::spare_constant_shifts(program);
        numbers::spare_undefined_constants(program);
        calls::pass_whole_variables(program);
    } else {
        calls::return_through_parameters(program, language);
        if language == Hlsl {
            composites::name_aggregates(program);
        }
        // Any other rewrite may add statements to a loop's step.
        control::simplify_loops(program);
    }
    buffers
}
