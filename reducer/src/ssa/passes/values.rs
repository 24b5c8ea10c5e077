//! Deletes instructions and functions, and replaces uses.

use crate::edit::pieces;
use crate::proposal::{Pass, Proposals};
use crate::ssa::module::{Class, Module};
use crate::ssa::rewrite::{Rewrite, is_inert};
use std::collections::BTreeMap;

const UNUSED: Pass = Pass::new("delete unused definitions", 0.85);
const FUNCTIONS: Pass = Pass::new("delete functions", 0.85);
const INSTRUCTIONS: Pass = Pass::new("delete instructions", 0.85);
const DIRECTIVES: Pass = Pass::new("delete directives", 0.7);
const GLOBALS: Pass = Pass::new("delete globals with their uses", 0.3);
const OPERANDS: Pass = Pass::new("replace by an operand", 0.7);
const EARLIER: Pass = Pass::new("replace by an earlier value", 0.4);
const CONSTANTS: Pass = Pass::new("replace a use by a constant", 0.5);

pub fn propose(module: &Module, out: &mut Proposals) {
    let is_unused = |&index: &usize| {
        let mut users = module.instructions[index].users.iter();
        is_inert(module.class(index)) && users.all(|&reference| module.is_description(reference))
    };
    let everything = 0..module.instructions.len();
    let mut lists: Vec<(Pass, Vec<usize>)> = vec![
        (UNUSED, everything.clone().filter(is_unused).collect()),
        (FUNCTIONS, module.all(Class::Function).collect()),
    ];
    for function in &module.functions {
        let ordinary = function.instructions.clone().filter(|&index| module.instructions[index].is_ordinary());
        lists.push((INSTRUCTIONS, ordinary.collect()));
    }
    let mut outside: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for index in everything.clone().filter(|&index| module.instructions[index].function.is_none()) {
        outside.entry(module.instructions[index].opcode).or_default().push(index);
    }
    for list in outside.into_values() {
        lists.push((if module.class(list[0]) == Class::Global { GLOBALS } else { DIRECTIVES }, list));
    }
    Rewrite::removing(module, unreachable_globals(module)).offer(UNUSED, out);
    let span_of = |&index: &usize| match module.instructions[index].function {
        Some(function) if module.class(index) == Class::Function => module.function_span(function),
        _ => module.span(index),
    };
    for (pass, list) in lists {
        for chunk in out.chunks(&list, span_of) {
            Rewrite::removing(module, chunk.iter().copied()).offer(pass, out);
        }
    }
    if out.wants_details() {
        everything.for_each(|index| replace_uses(module, index, out));
    }
}

/// Metadata refers to itself in circles, so counting uses never frees it.
fn unreachable_globals(module: &Module) -> impl Iterator<Item = usize> {
    let mut is_reached = vec![false; module.instructions.len()];
    let is_root = |&index: &usize| !matches!(module.class(index), Class::Global | Class::Annotation);
    let mut pending: Vec<usize> = (0..is_reached.len()).filter(is_root).collect();
    while let Some(user) = pending.pop() {
        pending.extend(module.used_by(user).filter(|&used| !std::mem::replace(&mut is_reached[used], true)));
    }
    module.all(Class::Global).filter(move |&index| !is_reached[index])
}

/// Takes a short cut past stores, loads and conversions.
fn replace_by_earlier_values(module: &Module, index: usize, of_type: &str, out: &mut Proposals) {
    let function = module.instructions[index].function;
    let earlier = (0..index).rev().take_while(|&other| module.instructions[other].function == function);
    let has_type =
        |&other: &usize| module.dialect.type_of(module, other).is_some_and(|its| its.of(module.text) == of_type);
    for other in earlier.filter(has_type).take(2) {
        let mut rewrite = Rewrite::removing(module, [index]);
        rewrite.pin(other);
        rewrite.substitute(index, pieces![format!("%{}", module.name(other))]);
        rewrite.offer(EARLIER, out);
    }
}

fn replace_uses(module: &Module, index: usize, out: &mut Proposals) {
    let instruction = &module.instructions[index];
    if instruction.block.is_none() {
        return;
    }
    if let Some(of_type) = module.dialect.type_of(module, index).filter(|_| instruction.is_ordinary()) {
        if out.is_endgame() && !instruction.users.is_empty() {
            replace_by_earlier_values(module, index, of_type.of(module.text), out);
        }
        for (operand, operand_type) in module.dialect.operands(module, index) {
            if operand_type.is_some_and(|operand_type| operand_type.of(module.text) == of_type.of(module.text)) {
                let mut rewrite = Rewrite::removing(module, [index]);
                rewrite.substitute(index, pieces![operand]);
                rewrite.offer(OPERANDS, out);
            }
        }
    }
    // Removing a value replaces all its uses; this replaces one of several.
    for reference in &module.references[instruction.references.clone()] {
        let value = &module.instructions[reference.definition];
        if out.is_endgame()
            && value.function.is_some()
            && value.users.len() > 1
            && module.dialect.has_constant(module, reference.definition)
        {
            let mut rewrite = Rewrite::new(module);
            let constant = module.dialect.constant(&mut rewrite, reference.definition);
            rewrite.replace(reference.span, constant);
            rewrite.offer(CONSTANTS, out);
        }
    }
}
