//! The GPU's memory. Each space has a range of its own, so an address means the same whichever an instruction names.

use crate::{Error, Result};
use std::collections::BTreeMap;

pub const SHARED: u64 = 1 << 24;
/// Parameters live here too.
pub const LOCAL: u64 = 2 << 24;
/// No address of the host is this high.
pub const GLOBAL: u64 = 1 << 60;
pub const JUNK: u8 = 0xa5;
const CAPACITY: usize = 256 << 20;

/// Global memory, by the address of each allocation.
pub struct Heap {
    blocks: BTreeMap<u64, Vec<u8>>,
    next: u64,
}

impl Heap {
    pub const EMPTY: Heap = Heap { blocks: BTreeMap::new(), next: GLOBAL };

    /// No address is given twice, so a use after free faults.
    pub fn allocate(&mut self, size: usize) -> Result<u64> {
        if size > CAPACITY - self.blocks.values().map(Vec::len).sum::<usize>() {
            return Err(Error::OutOfMemory);
        }
        let address = self.next;
        self.next += (size as u64 + 1).next_multiple_of(256);
        self.blocks.insert(address, vec![JUNK; size]);
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result<()> {
        self.blocks.remove(&address).map(drop).ok_or(Error::InvalidValue)
    }

    pub fn bytes(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (start, block) = self.blocks.range_mut(..=address).next_back()?;
        part(block, address - start, size)
    }
}

pub fn part(bytes: &mut [u8], offset: u64, size: usize) -> Option<&mut [u8]> {
    bytes.get_mut(offset as usize..)?.get_mut(..size)
}

pub fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub fn write(bytes: &mut [u8], bits: u64) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}
