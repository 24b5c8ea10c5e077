//! The passes that LLVM IR and SPIR-V share.

mod blocks;
mod inline;
mod values;

use super::module::Module;
use crate::proposal::{Pass, Proposals};

pub const COMMENTS: Pass = Pass::new("delete comments", 0.9);

pub fn propose(module: &Module, out: &mut Proposals) {
    values::propose(module, out);
    for function in 0..module.functions.len() {
        if out.is_worth(module.function_span(function)) {
            blocks::propose(module, function, out);
            inline::propose(module, function, out);
        }
    }
}
