//! Passes for what only LLVM IR has: attributes, metadata, and signatures and types that are spelled in place.

use super::reader::{argument_list, result_type, type_at, typed_values};
use crate::edit::{Piece, Span, pieces};
use crate::lexer::{Kind, with_commas};
use crate::proposal::{Pass, Proposals};
use crate::ssa::module::{Class, Module};
use crate::ssa::rewrite::Rewrite;
use std::collections::BTreeMap;
use std::ops::Range;

const ATTRIBUTES: Pass = Pass::new("delete attributes", 0.85);
const PARAMETERS: Pass = Pass::new("drop parameters", 0.8);
const RESULTS: Pass = Pass::new("drop return values", 0.7);
const ARGUMENTS: Pass = Pass::new("turn values into parameters", 0.6);
const RETURNS: Pass = Pass::new("return a value early", 0.4);
const TYPES: Pass = Pass::new("simplify types", 0.5);
const CONSTANTS: Pass = Pass::new("simplify constants", 0.5);
const ITEMS: Pass = Pass::new("delete list items", 0.3);
const WORDS: Pass = Pass::new("delete tokens", 0.08);

/// Words that the syntax can do without, each with what it has in parentheses.
const OPTIONAL_WORDS: &str = "internal private weak linkonce_odr weak_odr dso_local hidden protected unnamed_addr \
    local_unnamed_addr comdat spir_func spir_kernel amdgpu_kernel ptx_kernel fastcc noundef nonnull noalias nocapture \
    captures readonly writeonly readnone returned signext zeroext inreg immarg dereferenceable range nofpclass \
    initializes inbounds nuw nsw nusw nneg exact disjoint samesign fast nnan ninf nsz arcp contract afn reassoc tail \
    volatile syncscope addrspace distinct";

pub fn propose(module: &Module, out: &mut Proposals) {
    delete_attributes(module, out);
    if !out.wants_details() {
        return;
    }
    for function in 0..module.functions.len() {
        drop_parameters(module, function, out);
        drop_result(module, function, out);
        turn_values_into_parameters(module, function, out);
    }
    simplify_types(module, out);
    for index in 0..module.instructions.len() {
        simplify_operands(module, index, out);
    }
}

fn offer_replacing(module: &Module, spans: &[Span], with: &[Piece], pass: Pass, out: &mut Proposals) {
    let mut rewrite = Rewrite::new(module);
    spans.iter().for_each(|&span| rewrite.replace(span, with.to_vec()));
    rewrite.offer(pass, out);
}

/// Each kind of attribute goes everywhere at once, since declarations and uses must often agree.
fn delete_attributes(module: &Module, out: &mut Proposals) {
    let tokens = &module.tokens;
    let optional: rustc_hash::FxHashSet<&str> = OPTIONAL_WORDS.split_whitespace().collect();
    let mut by_kind: BTreeMap<&str, Vec<Span>> = BTreeMap::new();
    for instruction in &module.instructions {
        let first = instruction.operands.start.saturating_sub(2 * usize::from(instruction.class == Class::Call));
        for index in first..instruction.operands.end {
            let (word, next) = (tokens.text(index), tokens.text(index + 1));
            let is_attachment =
                word.starts_with('!') && word.len() > 1 && next.starts_with('!') && instruction.class != Class::Global;
            let comma =
                usize::from(index > 0 && tokens.text(index - 1) == "," && instruction.class != Class::Parameter);
            let (kind, range) = match word {
                _ if is_attachment || (word == "align" && index + 1 < instruction.operands.end) => {
                    (word, index - comma..index + 2)
                }
                "personality" if tokens.text(index + 2).starts_with('@') => (word, index..index + 3),
                "section" | "gc" if next.starts_with('"') => (word, index - comma..index + 2),
                _ if word.starts_with('#') && tokens.text(index + 1) != "=" => ("#", index..index + 1),
                _ if optional.contains(word) && next == "(" => (word, index..tokens.unit(index + 1).end),
                _ if optional.contains(word) => (word, index..index + 1),
                _ => continue,
            };
            by_kind.entry(kind).or_default().push(tokens.span(range));
        }
        if instruction.opcode.starts_with("#dbg") {
            by_kind.entry("!dbg").or_default().push(instruction.span);
        }
    }
    let kinds: Vec<Vec<Span>> = by_kind.into_values().collect();
    for chunk in out.chunks(&kinds, |spans| Span::new(0, spans.iter().map(|span| span.len()).sum())) {
        offer_replacing(module, &chunk.concat(), &[], ATTRIBUTES, out);
    }
    for spans in kinds.iter().filter(|spans| spans.len() > 1) {
        if out.is_endgame() {
            spans.chunks(1).for_each(|span| offer_replacing(module, span, &[], ATTRIBUTES.scaled(0.3), out));
        }
    }
}

/// The lists of a function's parameters and of its calls' arguments.
fn signature_lists(module: &Module, function: usize) -> Vec<Range<usize>> {
    let header = module.header(function);
    let calls = module.users(header).filter(|&user| module.class(user) == Class::Call);
    [header]
        .into_iter()
        .chain(calls)
        .filter_map(|index| argument_list(&module.tokens, module.instructions[index].operands.clone()))
        .collect()
}

fn item_spans(module: &Module, list: Range<usize>) -> Vec<Span> {
    module.tokens.comma_items(list).into_iter().map(|item| module.tokens.span(item)).collect()
}

fn drop_parameters(module: &Module, function: usize, out: &mut Proposals) {
    let parameters: Vec<(usize, usize)> = module.parameters(function).into_iter().enumerate().collect();
    let lists: Vec<Vec<Span>> =
        signature_lists(module, function).into_iter().map(|list| item_spans(module, list)).collect();
    for chunk in out.chunks(&parameters, |&(_, parameter)| module.span(parameter)) {
        let mut rewrite = Rewrite::new(module);
        chunk.iter().for_each(|&(_, parameter)| rewrite.retire(parameter));
        for items in lists.iter().filter(|items| items.len() == parameters.len()) {
            rewrite.replace(with_commas(items, chunk[0].0..chunk[0].0 + chunk.len()), Vec::new());
        }
        rewrite.offer(PARAMETERS, out);
    }
}

fn result_span(module: &Module, instruction: usize) -> Option<Span> {
    Some(module.tokens.span(result_type(module, module.instructions[instruction].operands.clone())?))
}

fn drop_result(module: &Module, function: usize, out: &mut Proposals) -> Option<()> {
    let header = module.header(function);
    let mut rewrite = Rewrite::new(module);
    rewrite.replace(result_span(module, header).filter(|span| span.of(module.text) != "void")?, pieces!["void"]);
    for index in
        module.functions[function].instructions.clone().filter(|&index| module.instructions[index].opcode == "ret")
    {
        rewrite.replace(module.span(index), pieces!["ret void"]);
    }
    for call in module.users(header).filter(|&user| module.class(user) == Class::Call) {
        rewrite.replace(Span::new(module.span(call).start, result_span(module, call)?.end), pieces!["call void"]);
        rewrite.substitute(call, pieces!["zeroinitializer"]);
    }
    rewrite.offer(RESULTS, out);
    Some(())
}

/// A constant would be folded away, and an unused value dropped: parameters and results hide both from the optimizer.
fn turn_values_into_parameters(module: &Module, function: usize, out: &mut Proposals) {
    let lists = signature_lists(module, function);
    let instructions = module.functions[function].instructions.clone();
    let returns: Vec<usize> =
        instructions.clone().filter(|&index| module.instructions[index].opcode == "ret").collect();
    for value in instructions.filter(|&index| module.instructions[index].is_ordinary()) {
        let Some(of_type) = module.dialect.type_of(module, value) else { continue };
        let name = format!("%{}", module.name(value));
        let mut rewrite = Rewrite::new(module);
        rewrite.replace(module.span(value), Vec::new());
        for (position, list) in lists.iter().enumerate() {
            let argument = if position == 0 { name.clone() } else { "zeroinitializer".to_owned() };
            let comma = if list.is_empty() { "" } else { ", " };
            let end = module.tokens.list[list.end].span.start;
            rewrite.replace(Span::at(end), pieces![comma, of_type, " ", argument]);
        }
        rewrite.offer(ARGUMENTS, out);

        let (Some(block), Some(result), 1) =
            (module.instructions[value].block, result_span(module, module.header(function)), lists.len())
        else {
            continue;
        };
        let terminator = module.blocks[block].terminator;
        if returns == [terminator] {
            let mut rewrite = Rewrite::removing(module, value + 1..terminator);
            rewrite.pin(value);
            rewrite.replace(result, pieces![of_type]);
            rewrite.replace(module.span(terminator), pieces!["ret ", of_type, " ", name]);
            rewrite.offer(RETURNS, out);
        }
    }
}

fn simplify_types(module: &Module, out: &mut Proposals) {
    let tokens = &module.tokens;
    let mut by_spelling: BTreeMap<String, Vec<Range<usize>>> = BTreeMap::new();
    let bodies: Vec<usize> =
        module.all(Class::Function).map(|header| module.instructions[header].operands.end).collect();
    for range in
        tokens.all().filter(|index| bodies.binary_search(index).is_err()).filter_map(|index| type_at(module, index))
    {
        by_spelling.entry(range.clone().map(|index| tokens.text(index)).collect()).or_default().push(range);
    }
    by_spelling.retain(|spelling, _| !["void", "label", "metadata", "ptr", "i1"].contains(&spelling.as_str()));
    for ranges in by_spelling.values() {
        let spans: Vec<Span> = ranges.iter().map(|range| tokens.span(range.clone())).collect();
        let first = ranges[0].start;
        let mut simpler: Vec<Vec<Piece>> = Vec::new();
        if let Some(inside) = tokens.inside(first) {
            let parts = tokens
                .units(inside.clone())
                .filter_map(|index| type_at(module, index))
                .map(|part| tokens.span(part).of(module.text));
            let parts: Vec<&str> = parts.take(4).collect();
            simpler.extend(parts.iter().map(|&part| pieces![part.to_owned()]));
            if tokens.text(first) == "{" {
                simpler.extend(parts.iter().filter(|_| parts.len() > 1).map(|part| pieces![format!("{{ {part} }}")]));
                simpler.push(pieces!["{}"]);
            }
        } else if let Some(reference) = module.references[module.references_in(spans[0])].first() {
            let definition = module.instructions[reference.definition].operands.clone();
            let body = tokens.span(definition.start + 3..definition.end).of(module.text);
            offer_replacing(module, &spans, &[body.to_owned().into()], TYPES.scaled(1.6).detour(), out);
            simpler.push(pieces!["{}"]);
        }
        if out.is_endgame() {
            simpler.push(pieces!["i32"]);
        }
        simpler.iter().for_each(|with| offer_replacing(module, &spans, with, TYPES, out));
    }
}

fn simplify_operands(module: &Module, index: usize, out: &mut Proposals) {
    let (tokens, instruction) = (&module.tokens, &module.instructions[index]);
    let mut offer = |span: Span, with: &[Piece], pass: Pass| offer_replacing(module, &[span], with, pass, out);
    let operands = instruction.operands.clone();
    let list =
        if instruction.class == Class::Call { argument_list(tokens, operands.clone()) } else { Some(operands.clone()) };
    if instruction.is_ordinary() || instruction.class == Class::Terminator {
        for (of_type, value) in typed_values(module, list.unwrap_or_default()) {
            let (text, span) = (tokens.text(value.start), tokens.span(value.clone()));
            let is_integer = of_type.len() == 1 && tokens.text(of_type.start).starts_with('i');
            let simpler = match text {
                _ if text.starts_with('%') => continue,
                _ if is_integer => "0",
                "zeroinitializer" => "poison",
                _ if value.len() > 1 || text.starts_with('@') => "zeroinitializer",
                _ => continue,
            };
            offer(span, &[simpler.into()], CONSTANTS);
        }
    }
    if instruction.opcode == "switch"
        && let Some(cases) = tokens.units(operands.clone()).find_map(|open| tokens.inside(open))
    {
        for case in tokens.split_after(cases, |index| tokens.text(index).starts_with('%')) {
            offer(tokens.span(case), &[], ITEMS);
        }
    }
    if !out.is_endgame() {
        return;
    }
    let mut offer = |span: Span, pass: Pass| offer_replacing(module, &[span], &[], pass, out);
    if instruction.users.is_empty()
        && let Some(name) = instruction.name
    {
        match instruction.class {
            Class::Label => offer(instruction.span, ATTRIBUTES),
            Class::Parameter => offer(Span::new(name.start - 1, name.end), ATTRIBUTES),
            _ if instruction.block.is_some() => offer(
                Span::new(instruction.span.start, tokens.list[operands.start - 2].span.end),
                ATTRIBUTES.scaled(0.1),
            ),
            _ => {}
        }
    }
    let is_free_form = matches!(instruction.class, Class::Global | Class::Function | Class::Call)
        || instruction.opcode == "getelementptr";
    for list in
        operands.clone().filter_map(|open| tokens.inside(open)).chain([operands.clone()]).filter(|_| is_free_form)
    {
        let items = item_spans(module, list.clone());
        (0..items.len())
            .filter(|_| items.len() > 1)
            .for_each(|position| offer(with_commas(&items, position..position + 1), ITEMS));
        for word in tokens
            .units(list)
            .filter(|&word| tokens.list[word].kind != Kind::Punctuation && type_at(module, word).is_none())
        {
            let has_value = ["(", "="].contains(&tokens.text(word + 1)) && word + 2 < operands.end;
            let end = if !has_value {
                word + 1
            } else if tokens.text(word + 1) == "=" {
                word + 3
            } else {
                tokens.unit(word + 1).end
            };
            if !tokens.text(word).starts_with(['%', '@']) && word != operands.start {
                offer(tokens.span(word..end), WORDS);
            }
        }
    }
}
