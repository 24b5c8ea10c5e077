//! Inlines a function that is called once and returns once, at its end.

use crate::edit::{Span, pieces};
use crate::names::FreshNames;
use crate::proposal::{Pass, Proposals};
use crate::ssa::module::{Class, Module};
use crate::ssa::rewrite::Rewrite;
use rustc_hash::FxHashSet;

const INLINE: Pass = Pass::new("inline functions", 0.7);

pub fn propose(module: &Module, function: usize, out: &mut Proposals) -> Option<()> {
    let header = module.header(function);
    let mut users = module.users(header).filter(|&user| module.class(user) != Class::Annotation);
    let (call, None) = (users.next()?, users.next()) else { return None };
    let caller =
        module.instructions[call].function.filter(|&caller| caller != function && module.class(call) == Class::Call)?;
    let blocks = module.functions[function].blocks.clone();
    let mut returning = blocks
        .clone()
        .filter(|&block| module.instructions[module.blocks[block].terminator].opcode.to_lowercase().contains("ret"));
    let (last, None) = (returning.next()?, returning.next()) else { return None };
    let (entry, exit) = (module.blocks[blocks.start].label, module.blocks[last].terminator);
    let call_label = module.blocks[module.instructions[call].block?].label;

    let mut rewrite = Rewrite::new(module);
    let parameters = module.parameters(function);
    for (&parameter, argument) in parameters.iter().zip(module.dialect.arguments(module, call)) {
        rewrite.substitute(parameter, pieces![argument]);
    }
    if let Some(&(value, _)) = module.dialect.operands(module, exit).first() {
        rewrite.substitute(call, pieces![value]);
    }
    rewrite.substitute(entry, pieces![format!("%{}", module.name(call_label))]);
    parameters.into_iter().chain([header, entry, exit, call]).for_each(|instruction| rewrite.retire(instruction));
    let last_label = keep_names_apart(&mut rewrite, function, caller, module.blocks[last].label);
    for &reference in module.instructions[call_label].users.iter().filter(|_| last != blocks.start) {
        let reference = module.references[reference];
        if module.class(reference.user) == Class::Phi {
            rewrite.replace(reference.span, pieces![format!("%{last_label}")]);
        }
    }

    // Variables belong in the first block, and the returning block goes last, to run into the rest of the caller.
    let first = (entry + 1..).find(|&index| module.class(index) != Class::Variable)?;
    let variables = Span::new(module.span(entry + 1).start, module.span(first).start);
    let caller_entry = module.blocks[module.functions[caller].blocks.start].label;
    rewrite.edits.insert(module.span(caller_entry + 1).start, pieces![variables]);
    let tail = module.span(module.blocks[last].label).start.max(module.span(first).start);
    let later_blocks = Span::new(module.span(exit).end, module.block_span(blocks.end - 1).end);
    let body = pieces![
        Span::new(module.span(first).start, tail),
        later_blocks,
        "\n",
        Span::new(tail, module.span(exit).start)
    ];
    rewrite.edits.replace(module.span(call), body);
    rewrite.edits.delete(module.function_span(function));
    rewrite.offer(INLINE, out);
    Some(())
}

/// Renames the callee's values that the caller has too, and returns the name that `label` then has.
fn keep_names_apart(rewrite: &mut Rewrite, callee: usize, caller: usize, label: usize) -> String {
    let module = rewrite.module;
    let taken: FxHashSet<&str> =
        module.functions[caller].instructions.clone().map(|index| module.name(index)).collect();
    let clashes = module.functions[callee].instructions.clone().filter(|&index| !rewrite.is_dead(index));
    let clashes = clashes.filter_map(|index| Some((index, module.instructions[index].name?)));
    let clashes: Vec<_> = clashes.filter(|(_, name)| taken.contains(name.of(module.text))).collect();
    let mut label_name = module.name(label).to_owned();
    if clashes.is_empty() {
        return label_name;
    }
    for ((index, span), name) in clashes.into_iter().zip(FreshNames::new(module.text).iter()) {
        rewrite.edits.replace(span, pieces![name.clone()]);
        rewrite.substitute(index, pieces![format!("%{name}")]);
        if index == label {
            label_name = name;
        }
    }
    label_name
}
