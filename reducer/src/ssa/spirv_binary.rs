//! A SPIR-V binary as assembly in which every literal is a number, so that no operand needs a name to round-trip.

use super::spirv::grammar_of;
use rspirv::binary::{Assemble, Consumer, ParseAction, parse_bytes};
use rspirv::dr::{Instruction, ModuleHeader};
use rspirv::grammar::OperandKind;
use std::fmt::Write;

const HEADER_BYTES: usize = 20;

pub struct Header([u8; HEADER_BYTES]);

struct Printer(String);

impl Consumer for Printer {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        let result = instruction.result_id.map_or(String::new(), |id| format!("%{id} = "));
        let of_type = instruction.result_type.map_or(String::new(), |id| format!(" %{id}"));
        let _ = write!(self.0, "{result}Op{}{of_type}", instruction.class.opname);
        for operand in &instruction.operands {
            let words: Vec<String> = operand.assemble().iter().map(u32::to_string).collect();
            let _ = write!(self.0, " {}{}", if operand.id_ref_any().is_some() { "%" } else { "" }, words.join("_"));
        }
        self.0.push('\n');
        ParseAction::Continue
    }
}

/// `None` unless the text would encode to the very same bytes.
pub fn decode(bytes: &[u8]) -> Option<(Header, String)> {
    let header = Header(*bytes.first_chunk()?);
    if !bytes.starts_with(&rspirv::spirv::MAGIC_NUMBER.to_le_bytes()) {
        return None;
    }
    let mut printer = Printer(String::new());
    // rspirv panics on some damaged modules, and those are what people bring to a reducer.
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| parse_bytes(bytes, &mut printer).ok())).ok()??;
    (encode(&header, &printer.0)? == bytes).then_some((header, printer.0))
}

pub fn encode(header: &Header, text: &str) -> Option<Vec<u8>> {
    let mut bytes = header.0.to_vec();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let (result, rest) = line.split_once('=').map_or((None, line), |(result, rest)| (Some(result.trim()), rest));
        let mut operands: Vec<&str> = rest.split_whitespace().collect();
        let grammar = grammar_of(operands.first()?)?;
        if let Some(result) = result {
            let position = 1 + grammar.operands.iter().position(|operand| operand.kind == OperandKind::IdResult)?;
            operands.get(position - 1)?;
            operands.insert(position, result);
        }
        let numbers = operands[1..].iter().flat_map(|operand| operand.trim_start_matches('%').split('_'));
        let words: Vec<u32> = numbers.map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let first = (u32::from(u16::try_from(words.len() + 1).ok()?) << 16) | grammar.opcode as u32;
        bytes.extend([first].iter().chain(&words).flat_map(|word| word.to_le_bytes()));
    }
    Some(bytes)
}
