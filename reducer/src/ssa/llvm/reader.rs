//! Finds instructions, types and values among the tokens of LLVM IR.

use crate::edit::Span;
use crate::lexer::Tokens;
use crate::ssa::module::{Class, Instruction, Module};
use std::ops::Range;

pub fn read<'t>(tokens: &Tokens<'t>) -> Vec<Instruction<'t>> {
    let mut instructions = Vec::new();
    for line in lines(tokens, tokens.all()) {
        if tokens.text(line.start) != "define" || read_function(tokens, line.clone(), &mut instructions).is_none() {
            instructions.push(read_global(tokens, line));
        }
    }
    instructions
}

fn lines(tokens: &Tokens, range: Range<usize>) -> Vec<Range<usize>> {
    const CONTINUATIONS: [&str; 6] = ["to", "unwind", "cleanup", "catch", "filter", "{"];
    tokens.split_after(range, |index| {
        let last = tokens.list[index].last;
        let is_continued = tokens.text(last) == ","
            || (CONTINUATIONS.contains(&tokens.text(last + 1)) && tokens.text(last + 2) != ":");
        tokens.text(last) == ":" || (tokens.ends_line(last) && !is_continued)
    })
}

fn name_at(tokens: &Tokens, index: usize) -> Option<Span> {
    let span = tokens.list.get(index)?.span;
    tokens.text(index).starts_with(['%', '@', '!', '#', '$']).then(|| Span::new(span.start + 1, span.end))
}

fn read_global<'t>(tokens: &Tokens<'t>, line: Range<usize>) -> Instruction<'t> {
    let first = tokens.text(line.start);
    let named = match first {
        "declare" => line.clone().find(|&index| tokens.text(index).starts_with('@')),
        "attributes" => Some(line.start + 1),
        _ => Some(line.start),
    };
    let name = named.and_then(|index| name_at(tokens, index));
    let (class, opcode) = match name {
        None => (Class::Directive, first),
        Some(_) if first.starts_with('@') => (Class::Variable, "@"),
        Some(_) => (Class::Global, if named == Some(line.start) { &first[..1] } else { first }),
    };
    Instruction::new(class, opcode, tokens.span(line.clone()), name, line)
}

fn read_function<'t>(tokens: &Tokens<'t>, line: Range<usize>, out: &mut Vec<Instruction<'t>>) -> Option<()> {
    let name = tokens.units(line.clone()).find(|&index| tokens.text(index).starts_with('@'))?;
    let open = tokens.units(line.clone()).last().filter(|&open| open > name + 1 && tokens.text(open) == "{")?;
    let (parameters, body) = (tokens.inside(name + 1)?, tokens.inside(open)?);
    out.push(Instruction::new(
        Class::Function,
        "define",
        tokens.span(line.start..open + 1),
        name_at(tokens, name),
        line.start..open,
    ));
    for item in tokens.comma_items(parameters).into_iter().filter(|item| !item.is_empty()) {
        let name = name_at(tokens, item.end - 1).filter(|_| item.len() > 1);
        out.push(Instruction::new(Class::Parameter, "", tokens.span(item), name, 0..0));
    }
    for line in lines(tokens, body.clone()) {
        let span = tokens.span(line.clone());
        if tokens.text(line.end - 1) == ":" {
            out.push(Instruction::new(Class::Label, "", span, Some(tokens.list[line.start].span), 0..0));
            continue;
        }
        if out.last().is_some_and(|last| matches!(last.class, Class::Function | Class::Parameter | Class::Terminator)) {
            out.push(Instruction::new(Class::Label, "", Span::at(span.start), None, 0..0));
        }
        let name = name_at(tokens, line.start).filter(|_| tokens.text(line.start + 1) == "=");
        let mut opcode = line.start + 2 * usize::from(name.is_some());
        opcode += usize::from(tokens.text(opcode).ends_with("tail"));
        let class = match tokens.text(opcode) {
            "ret" | "br" | "switch" | "indirectbr" | "invoke" | "callbr" | "resume" | "unreachable" | "catchswitch"
            | "catchret" | "cleanupret" => Class::Terminator,
            "phi" => Class::Phi,
            "call" => Class::Call,
            "alloca" => Class::Variable,
            "atomicrmw" | "cmpxchg" | "landingpad" => Class::Effect,
            _ if name.is_some() => Class::Value,
            _ => Class::Effect,
        };
        out.push(Instruction::new(class, tokens.text(opcode), span, name, (opcode + 1).min(line.end)..line.end));
    }
    out.push(Instruction::new(Class::End, "", tokens.list[body.end].span, None, 0..0));
    Some(())
}

/// The type that starts at a token, if one does.
pub fn type_at(module: &Module, index: usize) -> Option<Range<usize>> {
    const WORDS: [&str; 11] =
        ["void", "half", "bfloat", "float", "double", "fp128", "x86_fp80", "ptr", "label", "metadata", "token"];
    let tokens = &module.tokens;
    let text = tokens.text(index);
    let is_integer = text.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
    let is_named = || {
        let references = module.references_in(tokens.list[index].span);
        module.references[references].iter().any(|reference| module.class(reference.definition) == Class::Global)
    };
    let mut end = match text {
        "target" if tokens.text(index + 1) == "(" => tokens.unit(index + 1).end,
        "<" | "[" if tokens.text(index + 2) == "x" => tokens.unit(index).end,
        "<" if tokens.text(index + 1) == "{" => tokens.unit(index).end,
        "{" => tokens.unit(index).end,
        _ if is_integer || WORDS.contains(&text) || (text.starts_with('%') && is_named()) => index + 1,
        _ => return None,
    };
    loop {
        match tokens.text(end) {
            "addrspace" if tokens.text(end + 1) == "(" => end = tokens.unit(end + 1).end,
            "*" => end += 1,
            _ => return Some(index..end),
        }
    }
}

/// The first type among some tokens, which for a function, call or phi is that of its result.
pub fn result_type(module: &Module, tokens: Range<usize>) -> Option<Range<usize>> {
    module.tokens.units(tokens).find_map(|index| type_at(module, index))
}

/// The tokens between the parentheses that follow a function's name.
pub fn argument_list(tokens: &Tokens, within: Range<usize>) -> Option<Range<usize>> {
    let follows_name =
        |&open: &usize| tokens.text(open) == "(" && open > 0 && tokens.text(open - 1).starts_with(['@', '%', '"']);
    tokens.inside(tokens.units(within).filter(follows_name).last()?)
}

/// Each value of a list with its type, which the second operand of a binary operation takes from the first.
pub fn typed_values(module: &Module, list: Range<usize>) -> Vec<(Range<usize>, Range<usize>)> {
    let tokens = &module.tokens;
    let mut values = Vec::new();
    let mut last_type = None;
    for item in tokens.comma_items(list).into_iter().filter(|item| !item.is_empty()) {
        let is_constant_aggregate = |of_type: &Range<usize>| last_type.is_some() && *of_type == item;
        let own_type = result_type(module, item.clone()).filter(|of_type| !is_constant_aggregate(of_type));
        let start = own_type.as_ref().map_or(item.start, |of_type| of_type.end);
        let is_attachment =
            own_type.is_none() && (tokens.text(start) == "align" || tokens.text(start).starts_with('!'));
        last_type = own_type.or(last_type);
        let units: Vec<usize> = tokens
            .units(start..item.end)
            .take_while(|&index| !["to", "["].contains(&tokens.text(index)) || index == start)
            .collect();
        let Some(&last) = units.iter().rfind(|&&index| tokens.text(index).starts_with(['%', '@'])).or(units.last())
        else {
            continue;
        };
        // A constant expression is a keyword and its parenthesized operands.
        let first = if tokens.text(last) == "(" { units[0] } else { last };
        if let Some(of_type) = last_type.clone().filter(|_| !is_attachment) {
            values.push((of_type, first..tokens.unit(last).end));
        }
    }
    values
}
