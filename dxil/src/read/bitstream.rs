//! LLVM's bitstream: nested blocks of records, which abbreviations make short.

use crate::{Result, invalid, unsupported};
use diverge_kernel::limits::DEPTH;
use std::collections::HashMap;
use std::rc::Rc;

const MAGIC: u64 = 0xdec0_4342;
const BLOCK_INFO: u64 = 0;
const SET_BLOCK_ID: u64 = 1;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
/// An abbreviation can make many fields of no bits, so their number needs a limit of its own.
const FIELD_LIMIT: usize = 1 << 24;

#[derive(Default)]
pub struct Block {
    pub id: u64,
    pub records: Vec<Record>,
    pub blocks: Vec<Block>,
}

pub struct Record {
    pub code: u64,
    pub fields: Vec<u64>,
}

impl Block {
    pub fn children(&self, id: u64) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| block.id == id)
    }

    /// The records of all the blocks with this id that lie directly inside.
    pub fn records_in(&self, id: u64) -> impl Iterator<Item = &Record> {
        self.children(id).flat_map(|block| &block.records)
    }
}

impl Record {
    pub fn field(&self, index: usize) -> Result<u64> {
        self.fields.get(index).copied().ok_or_else(|| invalid("a record of the bitcode is too short"))
    }

    pub fn rest(&self, start: usize) -> &[u64] {
        self.fields.get(start..).unwrap_or_default()
    }

    pub fn text(&self, start: usize) -> String {
        self.rest(start).iter().map(|&byte| char::from(byte as u8)).collect()
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[Encoding]>;

struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
    fields: usize,
    /// The abbreviations that every block with an id starts with.
    inherited: HashMap<u64, Vec<Abbreviation>>,
}

/// Reads the first block, which is the module.
pub fn parse(bytes: &[u8]) -> Result<Block> {
    let mut reader = Reader { bytes, position: 0, fields: 0, inherited: HashMap::new() };
    if reader.fixed(32)? != MAGIC || reader.fixed(2)? != 1 {
        return Err(invalid("the program is not LLVM bitcode"));
    }
    reader.block(0)
}

impl Reader<'_> {
    fn fixed(&mut self, width: u32) -> Result<u64> {
        let (start, end) = (self.position, self.position + width as usize);
        let bytes = self.bytes.get(start / 8..end.div_ceil(8)).ok_or_else(|| invalid("the bitcode is cut short"))?;
        self.position = end;
        let window = bytes.iter().rev().fold(0u128, |window, &byte| window << 8 | u128::from(byte));
        Ok((window >> (start % 8) & ((1 << width) - 1)) as u64)
    }

    fn variable(&mut self, width: u32) -> Result<u64> {
        let (more, mut value) = (1 << (width - 1), 0);
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(invalid("a number in the bitcode is too long"))
    }

    fn width(&mut self, chunk: u32, least: u64) -> Result<u32> {
        let width = self.variable(chunk)?;
        if width == 0 || (least..=64).contains(&width) {
            Ok(width as u32)
        } else {
            Err(invalid("a field has a bad width"))
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn block(&mut self, depth: usize) -> Result<Block> {
        if depth > DEPTH {
            return Err(invalid("the bitcode's blocks nest too deeply"));
        }
        let mut block = Block { id: self.variable(8)?, ..Block::default() };
        let width = self.width(4, 1)?;
        self.align();
        self.fixed(32)?;
        let mut abbreviations = self.inherited.get(&block.id).cloned().unwrap_or_default();
        loop {
            match self.fixed(width)? {
                0 => break,
                1 => block.blocks.push(self.block(depth + 1)?),
                2 if block.id == BLOCK_INFO => {
                    let chosen = block.records.iter().rfind(|record| record.code == SET_BLOCK_ID);
                    let id = chosen.ok_or_else(|| invalid("an abbreviation belongs to no block"))?.field(0)?;
                    let abbreviation = self.abbreviation()?;
                    self.inherited.entry(id).or_default().push(abbreviation);
                }
                2 => abbreviations.push(self.abbreviation()?),
                3 => {
                    block.records.push(self.record(&[Encoding::Variable(6), Encoding::Array, Encoding::Variable(6)])?)
                }
                number => {
                    let known = abbreviations.get(number as usize - 4);
                    block.records.push(self.record(known.ok_or_else(|| invalid("an abbreviation is not defined"))?)?);
                }
            }
        }
        self.align();
        Ok(block)
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        (0..self.variable(5)?).map(|_| self.encoding()).collect()
    }

    fn encoding(&mut self) -> Result<Encoding> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Encoding::Literal);
        }
        Ok(match self.fixed(3)? {
            1 => Encoding::Fixed(self.width(5, 1)?),
            2 => Encoding::Variable(self.width(5, 2)?),
            3 => Encoding::Array,
            4 => Encoding::Char6,
            5 => Encoding::Blob,
            _ => return Err(invalid("an abbreviation has an unknown encoding")),
        })
    }

    fn scalar(&mut self, encoding: Option<&Encoding>) -> Result<u64> {
        self.fields += 1;
        match encoding {
            _ if self.fields > FIELD_LIMIT => Err(unsupported("bitcode with more than 16,777,216 fields")),
            Some(&Encoding::Literal(value)) => Ok(value),
            Some(Encoding::Variable(0)) => Ok(0),
            Some(&Encoding::Fixed(width)) => self.fixed(width),
            Some(&Encoding::Variable(width)) => self.variable(width),
            Some(Encoding::Char6) => Ok(CHAR6[self.fixed(6)? as usize].into()),
            _ => Err(invalid("an abbreviation is malformed")),
        }
    }

    fn record(&mut self, abbreviation: &[Encoding]) -> Result<Record> {
        let mut encodings = abbreviation.iter();
        let mut record = Record { code: self.scalar(encodings.next())?, fields: Vec::new() };
        while let Some(encoding) = encodings.next() {
            let (count, element) = match encoding {
                Encoding::Array => (self.variable(6)?, encodings.next()),
                Encoding::Blob => (self.variable(6)?, Some(&Encoding::Fixed(8))),
                _ => (1, Some(encoding)),
            };
            let is_blob = matches!(encoding, Encoding::Blob);
            if is_blob {
                self.align();
            }
            for _ in 0..count {
                record.fields.push(self.scalar(element)?);
            }
            if is_blob {
                self.align();
            }
        }
        Ok(record)
    }
}
