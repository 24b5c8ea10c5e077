//! The binary form: a header, then instructions that each start with their length and opcode.

use super::ReadError;
use rspirv::spirv::{MAGIC_NUMBER, Op};

pub(super) const HEADER_WORDS: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Inst<'a> {
    pub op: Op,
    pub operands: &'a [u32],
}

impl<'a> Inst<'a> {
    pub fn word(self, index: usize) -> Result<u32, ReadError> {
        self.operands.get(index).copied().ok_or_else(|| self.invalid("has too few operands"))
    }

    pub fn from(self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    pub fn invalid(self, problem: &str) -> ReadError {
        ReadError::Invalid(format!("Op{:?} {problem}", self.op))
    }

    pub fn unsupported(self) -> ReadError {
        ReadError::Unsupported(format!("Op{:?}", self.op))
    }
}

pub(super) fn to_words(bytes: &[u8]) -> Result<Vec<u32>, ReadError> {
    let (chunks, rest) = bytes.as_chunks();
    let words: Vec<u32> = chunks.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect();
    if !rest.is_empty() || words.len() < HEADER_WORDS || words[0] != MAGIC_NUMBER {
        return Err(ReadError::Invalid("the bytes are not a SPIR-V module".into()));
    }
    Ok(words)
}

pub(super) fn split(words: &[u32]) -> Result<Vec<Inst<'_>>, ReadError> {
    let (mut rest, mut insts) = (&words[HEADER_WORDS..], Vec::with_capacity(words.len() / 3));
    while let Some(&first) = rest.first() {
        let Some(([_, operands @ ..], after)) = rest.split_at_checked(first as usize >> 16) else {
            return Err(ReadError::Invalid("an instruction has a wrong word count".into()));
        };
        let op =
            Op::from_u32(first & 0xffff).ok_or_else(|| ReadError::Unsupported(format!("opcode {}", first & 0xffff)))?;
        insts.push(Inst { op, operands });
        rest = after;
    }
    Ok(insts)
}

/// The number of instructions in a module, all told.
pub fn instruction_count(module: &[u8]) -> Result<usize, ReadError> {
    Ok(split(&to_words(module)?)?.len())
}

/// Appends an instruction whose operands are `first` and then `rest`.
pub(super) fn push(section: &mut Vec<u32>, op: Op, first: &[u32], rest: &[u32]) {
    section.push(((1 + first.len() + rest.len()) as u32) << 16 | op as u32);
    section.extend_from_slice(first);
    section.extend_from_slice(rest);
}

pub(super) fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect()
}
