//! Each pass offers edits, and states how often such edits are valid.

mod calls;
mod control;
mod deletion;
mod expressions;
mod records;
mod signatures;
mod types;
mod values;

use super::symbols::Program;
use crate::proposal::Proposals;

pub fn propose(program: &Program, out: &mut Proposals) {
    deletion::propose(program, out);
    control::propose(program, out);
    expressions::propose(program, out);
    calls::propose(program, out);
    if out.wants_details() {
        signatures::propose(program, out);
        values::propose(program, out);
        records::propose(program, out);
        types::propose(program, out);
    }
}
