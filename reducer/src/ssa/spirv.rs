//! SPIR-V assembly, as `spirv-dis` writes it and as [`super::spirv_binary`] does.

use super::Dialect;
use super::module::{Class, Instruction, Module};
use super::rewrite::Rewrite;
use crate::edit::{Edits, Piece, Span, pieces};
use crate::lexer::{Lexicon, Tokens, without_comments};
use crate::proposal::{Pass, Proposals};
use rspirv::grammar::{INSTRUCTION_TABLE, reflect};
use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

const PROMOTE: Pass = Pass::new("make a callee the entry point", 0.7);
const MERGE: Pass = Pass::new("merge types and constants", 0.4);
const MEMBERS: Pass = Pass::new("drop members", 0.6);
const OPERANDS: Pass = Pass::new("drop optional operands", 0.2);
const LITERALS: Pass = Pass::new("simplify literals", 0.4);

pub fn grammar_of(opcode: &str) -> Option<&'static rspirv::grammar::Instruction<'static>> {
    static BY_NAME: LazyLock<FxHashMap<&str, &rspirv::grammar::Instruction>> =
        LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opname, grammar)).collect());
    BY_NAME.get(opcode.strip_prefix("Op")?).copied()
}

fn class_of(opcode: &str, has_result: bool, is_in_function: bool) -> Class {
    match grammar_of(opcode).map_or(Op::Nop, |grammar| grammar.opcode) {
        Op::EntryPoint => Class::EntryPoint,
        Op::Function => Class::Function,
        Op::FunctionParameter => Class::Parameter,
        Op::FunctionEnd => Class::End,
        Op::FunctionCall => Class::Call,
        Op::Variable => Class::Variable,
        Op::Label => Class::Label,
        Op::Phi => Class::Phi,
        Op::LoopMerge | Op::SelectionMerge => Class::Merge,
        Op::Name | Op::MemberName | Op::ExecutionMode | Op::ExecutionModeId => Class::Annotation,
        op if reflect::is_block_terminator(op) => Class::Terminator,
        _ if opcode.contains("Decorate") => Class::Annotation,
        _ => match (is_in_function, has_result) {
            (true, true) if !opcode.starts_with("OpAtomic") => Class::Value,
            (true, _) => Class::Effect,
            (false, true) => Class::Global,
            (false, false) => Class::Directive,
        },
    }
}

pub struct Spirv;

impl Dialect for Spirv {
    fn read<'t>(&self, tokens: &Tokens<'t>) -> Vec<Instruction<'t>> {
        let mut is_in_function = false;
        let read_line = |line: std::ops::Range<usize>| {
            let has_result = tokens.text(line.start + 1) == "=" && tokens.text(line.start).starts_with('%');
            let name = has_result.then(|| tokens.list[line.start].span).map(|span| Span::new(span.start + 1, span.end));
            let opcode = line.start + 2 * usize::from(has_result);
            let class = class_of(tokens.text(opcode), has_result, is_in_function);
            is_in_function = class == Class::Function || (is_in_function && class != Class::End);
            Instruction::new(
                class,
                tokens.text(opcode),
                tokens.span(line.clone()),
                name,
                (opcode + 1).min(line.end)..line.end,
            )
        };
        let is_opcode = |index: usize| grammar_of(tokens.text(index)).is_some();
        let ends = |index: usize| {
            tokens.text(index + 2) == "="
                || (tokens.text(index) != "=" && is_opcode(index + 1) && tokens.ends_line(index))
        };
        tokens.split_after(tokens.all(), ends).into_iter().map(read_line).collect()
    }

    fn prepare(&self, text: &str) -> String {
        // `spirv-as` ignores the header's comments, but people and other tools read the version from them.
        let version = text.lines().take(4).find(|line| line.starts_with("; Version:"));
        version.map_or(String::new(), |line| format!("{line}\n")) + &without_comments(text, Lexicon::Assembly)
    }

    fn type_of(&self, module: &Module, value: usize) -> Option<Span> {
        module.instructions[type_definition(module, value)?].name
    }

    fn operands(&self, module: &Module, instruction: usize) -> Vec<(Span, Option<Span>)> {
        let references = module.references[module.instructions[instruction].references.clone()].iter();
        let typed = references.map(|reference| (reference.span, self.type_of(module, reference.definition)));
        typed.filter(|(_, of_type)| of_type.is_some()).collect()
    }

    fn has_constant(&self, module: &Module, value: usize) -> bool {
        let is_data = |of_type: usize| {
            let kinds = ["Bool", "Int", "Float", "Vector", "Matrix", "Array", "Struct"];
            module.instructions[of_type].opcode.strip_prefix("OpType").is_some_and(|kind| kinds.contains(&kind))
        };
        module.instructions[value].function.is_some() && type_definition(module, value).is_some_and(is_data)
    }

    fn constant(&self, rewrite: &mut Rewrite, value: usize) -> Vec<Piece> {
        let module = rewrite.module;
        let Some(of_type) = type_definition(module, value) else { return Vec::new() };
        let is_constant =
            |&user: &usize| module.class(user) == Class::Global && type_definition(module, user) == Some(of_type);
        let globals = module.users(of_type).take_while(|&user| module.instructions[user].function.is_none());
        let existing = globals.filter(is_constant).find(|&constant| !rewrite.is_dead(constant));
        let constant = existing.unwrap_or(value);
        rewrite.pin(of_type);
        if rewrite.pin(constant) && existing.is_none() {
            let declaration = format!("\n%{} = OpUndef %{}", module.name(value), module.name(of_type));
            rewrite.edits.insert(module.span(of_type).end, pieces![declaration]);
        }
        pieces![format!("%{}", module.name(constant))]
    }

    fn jump(&self, label: &str) -> Vec<Piece> {
        pieces![format!("OpBranch %{label}")]
    }

    fn exit(&self, module: &Module, function: usize) -> Vec<Piece> {
        let result = module.used_by(module.header(function)).next();
        let is_void = result.is_some_and(|result| module.instructions[result].opcode == "OpTypeVoid");
        pieces![if is_void { "OpReturn" } else { "OpUnreachable" }]
    }

    fn edges(&self, module: &Module, phi: usize) -> Vec<(Span, Span)> {
        let pairs = module.tokens.list[module.instructions[phi].operands.clone()].get(1..).unwrap_or_default();
        pairs.as_chunks().0.iter().map(|[value, block]| (value.span.to(block.span), value.span)).collect()
    }

    fn arguments(&self, module: &Module, call: usize) -> Vec<Span> {
        module.instructions[call].operands.clone().skip(2).map(|token| module.tokens.list[token].span).collect()
    }

    /// `spirv-dis` calls a constant `%uint_32`, which it may no longer be.
    fn correct_names(&self, module: &Module) -> Edits {
        let mut taken: FxHashSet<String> =
            (0..module.instructions.len()).map(|index| module.name(index).into()).collect();
        let mut edits = Edits::default();
        for (index, constant) in module.instructions.iter().enumerate().filter(|(_, one)| one.opcode == "OpConstant") {
            let value = module.tokens.text(constant.operands.end - 1).replace('-', "n").replace(['.', '+'], "_");
            let Some((of_type, span)) = type_definition(module, index).zip(constant.name) else { continue };
            let name = format!("{}_{value}", module.name(of_type));
            if module.name(index).contains('_') && taken.insert(name.clone()) {
                edits.replace(span, pieces![name.clone()]);
                constant
                    .users
                    .iter()
                    .for_each(|&user| edits.replace(module.references[user].span, pieces!["%", name.clone()]));
            }
        }
        edits
    }

    fn propose(&self, module: &Module, out: &mut Proposals) {
        for function in 0..module.functions.len() {
            if out.is_worth(module.function_span(function)) {
                promote(module, function, out);
            }
        }
        if out.is_endgame() {
            for index in 0..module.instructions.len() {
                merge_globals(module, index, out);
                drop_last_member(module, index, out);
                simplify_operands(module, index, out);
            }
        }
    }
}

fn type_definition(module: &Module, value: usize) -> Option<usize> {
    let instruction = &module.instructions[value];
    let is_typed =
        instruction.name.is_some() && instruction.class != Class::Function && !instruction.opcode.starts_with("OpType");
    module.used_by(value).next().filter(|&first| is_typed && module.instructions[first].opcode.starts_with("OpType"))
}

/// Gives a function the entry point's header. Its pointer parameters become variables, and the others constants.
fn promote(module: &Module, function: usize, out: &mut Proposals) -> Option<()> {
    let entry = module.used_by(module.all(Class::EntryPoint).next()?).next()?;
    let (header, blocks) = (module.header(function), module.functions[function].blocks.clone());
    let entry_function = module.instructions[entry].function.filter(|_| entry != header && !blocks.is_empty())?;
    let mut rewrite = Rewrite::new(module);
    rewrite.edits.delete(module.function_span(entry_function));
    module.functions[entry_function]
        .instructions
        .clone()
        .skip(1)
        .chain([header])
        .for_each(|index| rewrite.retire(index));
    rewrite.edits.replace(module.span(header), pieces![module.span(entry)]);
    for parameter in module.parameters(function) {
        let of_type = type_definition(module, parameter)?;
        if module.instructions[of_type].opcode == "OpTypePointer" {
            let storage = module.tokens.text(module.instructions[of_type].operands.start);
            let variable = format!("\n%{} = OpVariable %{} {storage}", module.name(parameter), module.name(of_type));
            rewrite.edits.delete(module.span(parameter));
            rewrite.edits.insert(module.span(module.blocks[blocks.start].label).end, pieces![variable]);
        } else {
            rewrite.remove(parameter);
        }
    }
    for terminator in blocks.map(|block| module.blocks[block].terminator) {
        if module.instructions[terminator].opcode == "OpReturnValue" {
            rewrite.replace(module.span(terminator), pieces!["OpReturn"]);
        }
    }
    rewrite.offer(PROMOTE, out);
    Some(())
}

/// Replaces a type or constant by an earlier one like it, or by its element, and a local variable by another.
fn merge_globals(module: &Module, index: usize, out: &mut Proposals) {
    let instruction = &module.instructions[index];
    if !matches!(instruction.class, Class::Global | Class::Variable) {
        return;
    }
    let family = |index: usize| match module.instructions[index].opcode {
        "OpTypeFloat" => ("OpTypeInt", None),
        opcode if opcode.starts_with("OpType") || opcode == "OpVariable" => (opcode, type_definition(module, index)),
        _ => ("constant", type_definition(module, index)),
    };
    let is_alike = |&other: &usize| module.class(other) == instruction.class && family(other) == family(index);
    let is_composite = ["OpTypeVector", "OpTypeMatrix", "OpTypeArray", "OpTypeStruct"].contains(&instruction.opcode);
    let element = module.used_by(index).next().filter(|_| is_composite);
    for other in (0..index).filter(is_alike).take(2).chain(element) {
        let mut rewrite = Rewrite::removing(module, [index]);
        rewrite.pin(other);
        rewrite.substitute(index, pieces![format!("%{}", module.name(other))]);
        rewrite.offer(MERGE, out);
    }
}

/// Shortens a struct, with its decorations and the composites of its type.
fn drop_last_member(module: &Module, index: usize, out: &mut Proposals) {
    let members = module.instructions[index].operands.clone();
    if module.instructions[index].opcode != "OpTypeStruct" || members.is_empty() {
        return;
    }
    let last_operand = |instruction: usize| module.tokens.list[module.instructions[instruction].operands.end - 1].span;
    let mut rewrite = Rewrite::new(module);
    rewrite.replace(last_operand(index), Vec::new());
    for user in module.users(index) {
        let (opcode, operands) = (module.instructions[user].opcode, module.instructions[user].operands.clone());
        if opcode.starts_with("OpMember") && module.tokens.text(operands.start + 1).parse() == Ok(members.len() - 1) {
            rewrite.remove(user);
        } else if opcode.ends_with("Composite") || opcode == "OpCompositeConstruct" {
            rewrite.replace(last_operand(user), Vec::new());
        }
    }
    rewrite.offer(MEMBERS, out);
}

fn simplify_operands(module: &Module, index: usize, out: &mut Proposals) {
    let Instruction { opcode, operands, name, .. } = &module.instructions[index];
    let (Some(grammar), Some(last)) = (grammar_of(opcode), operands.clone().next_back()) else { return };
    let required =
        grammar.operands.iter().filter(|operand| operand.quantifier == rspirv::grammar::OperandQuantifier::One).count();
    let mut offer = |pass: Pass, span: Span, with: Vec<Piece>| {
        let mut rewrite = Rewrite::new(module);
        rewrite.replace(span, with);
        rewrite.offer(pass, out);
    };
    for count in (1..=2)
        .filter(|count| operands.len() + usize::from(name.is_some()) >= required + count && operands.len() >= *count)
    {
        offer(OPERANDS, module.tokens.span(last + 1 - count..last + 1), Vec::new());
    }
    if *opcode == "OpConstant" {
        ["0", "1"].into_iter().for_each(|literal| offer(LITERALS, module.tokens.list[last].span, pieces![literal]));
    }
}
