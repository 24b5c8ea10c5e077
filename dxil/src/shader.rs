//! A shader in the form that runs: every value has a register of 64 bits, and every variable is an object of bytes.

use crate::types::Type;
use crate::{Result, undefined, unsupported};
use diverge_kernel::Scalar;

/// What undefined values and memory hold. It is not zero, so that relying on one changes the result.
pub const JUNK: u64 = 0x5b5b_5b5b_5b5b_5b5b;
/// The bytes of one invocation's variables, and those of a workgroup's.
const MEMORY_LIMIT: usize = 1 << 20;

/// The number of an LLVM value.
pub type Register = usize;

#[derive(Default)]
pub struct Shader {
    /// The bits of whatever is undefined.
    pub junk: u64,
    pub group_size: [u32; 3],
    pub resources: Vec<Resource>,
    pub blocks: Vec<Block>,
    /// What the registers hold at the start: constants, and the addresses of variables.
    pub registers: Vec<u64>,
    pub objects: Vec<Object>,
    /// What each invocation's own memory holds at the start.
    pub private: Vec<u8>,
    /// What each workgroup's memory holds at the start.
    pub shared: Vec<u8>,
}

/// A variable, or an aggregate value. An address is an object's number from 1, then 32 bits of offset.
pub struct Object {
    pub is_shared: bool,
    pub start: usize,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    ShaderResource,
    UnorderedAccess,
    Constants,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Typed,
    Raw,
    Structured { stride: u32 },
}

/// A range of registers that the metadata declares.
pub struct Resource {
    pub class: Class,
    pub id: u64,
    pub space: u32,
    pub first: u32,
    pub count: u32,
    pub shape: Shape,
}

#[derive(Default)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub instrs: Vec<Instr>,
}

pub struct Phi {
    pub to: Register,
    /// A predecessor, and the value that comes from it.
    pub sources: Vec<(usize, Register)>,
}

/// An address as a sum: a base, a fixed offset, and indices that count in strides.
pub struct Offset {
    pub base: Register,
    pub fixed: u32,
    pub indices: Vec<Index>,
}

pub struct Index {
    pub value: Register,
    pub bits: u32,
    pub stride: u32,
}

/// Codes, such as an operator's or a predicate's, are those of the bitcode.
pub enum Instr {
    Integer {
        to: Register,
        operator: u64,
        bits: u32,
        args: [Register; 2],
    },
    Float {
        to: Register,
        operator: u64,
        scalar: Scalar,
        args: [Register; 2],
    },
    Compare {
        to: Register,
        predicate: u64,
        ty: Type,
        args: [Register; 2],
    },
    Cast {
        to: Register,
        operator: u64,
        from: Register,
        types: [Type; 2],
    },
    Select {
        to: Register,
        condition: Register,
        args: [Register; 2],
    },
    Address {
        to: Register,
        offset: Offset,
    },
    Load {
        to: Register,
        address: Register,
        offset: u32,
        bits: u32,
    },
    Store {
        address: Register,
        value: Register,
        bits: u32,
    },
    Copy {
        target: Register,
        source: Register,
        size: u32,
    },
    Atomic {
        to: Register,
        operator: u64,
        address: Register,
        value: Register,
        bits: u32,
    },
    /// `to` holds the address of the old value and the flag.
    Exchange {
        to: Register,
        address: Register,
        expected: Register,
        value: Register,
        bits: u32,
    },
    Call(Call),
    /// Goes to the block of the first case whose label equals the selector, else to `default`.
    Jump {
        selector: Register,
        cases: Vec<(u64, usize)>,
        default: usize,
    },
    Return,
}

/// A call of one of DXIL's operations.
pub struct Call {
    pub opcode: u64,
    pub to: Register,
    pub result: Type,
    /// The arguments after the opcode.
    pub args: Vec<Register>,
    pub types: Vec<Type>,
}

impl Shader {
    /// Makes an object that holds junk, and gives its address.
    pub fn allocate(&mut self, size: u32, is_shared: bool) -> Result<u64> {
        let memory = if is_shared { &mut self.shared } else { &mut self.private };
        let (start, size) = (memory.len(), size as usize);
        if start + size > MEMORY_LIMIT {
            return Err(unsupported("more than 1 MiB of variables"));
        }
        memory.resize(start + size, self.junk as u8);
        self.objects.push(Object { is_shared, start, size });
        Ok((self.objects.len() as u64) << 32)
    }

    /// Whether `size` bytes at `address` are the workgroup's, and where they lie in that memory.
    pub fn locate(&self, address: u64, size: u32) -> Result<(bool, std::ops::Range<usize>)> {
        let (offset, size) = (address as u32 as usize, size as usize);
        match self.objects.get(((address >> 32) as usize).wrapping_sub(1)) {
            Some(object) if offset + size <= object.size => {
                Ok((object.is_shared, object.start + offset..object.start + offset + size))
            }
            _ => Err(undefined("a store to a variable is out of bounds")),
        }
    }
}

impl Offset {
    pub fn address(&self, registers: &[u64]) -> u64 {
        let step = |index: &Index| {
            (crate::types::signed(registers[index.value], index.bits) as u32).wrapping_mul(index.stride)
        };
        advance(registers[self.base], self.indices.iter().map(step).fold(self.fixed, u32::wrapping_add))
    }
}

/// Moves an address within its object. DXIL's addresses have 32 bits, so offsets wrap there.
pub fn advance(address: u64, offset: u32) -> u64 {
    address >> 32 << 32 | u64::from((address as u32).wrapping_add(offset))
}

pub fn from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub fn to_bytes(value: u64, bytes: &mut [u8]) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
