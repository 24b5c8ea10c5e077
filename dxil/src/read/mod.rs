//! From a container to a [`Shader`]. DXIL is the bitcode of LLVM 3.7, whose record codes appear here by name.

mod bitstream;
mod constants;
mod function;
mod metadata;
mod opcodes;
mod type_table;

use crate::shader::{Register, Shader, from_bytes};
use crate::types::Type;
use crate::{Result, invalid, unsupported};
use bitstream::{Block, Record};

const CONSTANTS_BLOCK: u64 = 11;
const FUNCTION_BLOCK: u64 = 12;
const SYMBOL_BLOCK: u64 = 14;
const METADATA_BLOCK: u64 = 15;
const TYPE_BLOCK: u64 = 17;

const VERSION: u64 = 1;
const GLOBAL_VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const SYMBOL: u64 = 1;

const GROUPSHARED: u64 = 3;
const COMPUTE_SHADER: usize = 5;
/// Shader model 6.9 permits vectors.
const NEWEST_VERSION: usize = 0x68;

/// What is known of a value besides its register.
struct Value {
    ty: Type,
    /// The name of a function or global variable.
    name: String,
    is_constant: bool,
}

/// A module as far as it has been read.
#[derive(Default)]
struct Module {
    types: Vec<Type>,
    values: Vec<Value>,
    /// The functions that have bodies, in the order of those.
    defined: Vec<Register>,
    shader: Shader,
}

pub fn shader(container: &[u8], junk: u64) -> Result<Shader> {
    let root = bitstream::parse(bitcode(container)?)?;
    let mut module = Module { types: type_table::read(root.records_in(TYPE_BLOCK))?, ..Module::default() };
    module.shader.junk = junk;
    module.globals(&root)?;
    let entry = metadata::read(&root, &mut module)?;
    let position = module.defined.iter().position(|&function| function == entry);
    let body = position.and_then(|position| root.children(FUNCTION_BLOCK).nth(position));
    function::read(body.ok_or_else(|| invalid("the entry point has no body"))?, &mut module)?;
    Ok(module.shader)
}

/// The bitcode in the container's `DXIL` part.
fn bitcode(container: &[u8]) -> Result<&[u8]> {
    let slice = |at: usize, size| container.get(at..at + size).ok_or_else(|| invalid("the container is cut short"));
    let word = |at| slice(at, 4).map(|bytes| from_bytes(bytes) as usize);
    if !container.starts_with(b"DXBC") {
        return Err(invalid("the file is not a DXIL container"));
    }
    for index in 0..word(28)? {
        let part = word(32 + 4 * index)?;
        if slice(part, 4)? == b"DXIL" {
            let (version, header) = (word(part + 8)?, part + 16);
            if version >> 16 != COMPUTE_SHADER || version & 0xff > NEWEST_VERSION {
                return Err(unsupported("anything but compute shaders up to shader model 6.8"));
            }
            return slice(header + word(header + 8)?, word(header + 12)?);
        }
    }
    Err(invalid("the container has no DXIL part"))
}

impl Module {
    fn ty(&self, id: u64) -> Result<Type> {
        self.types.get(id as usize).cloned().ok_or_else(|| invalid("a type is not defined"))
    }

    fn value(&self, register: Register) -> Result<&Value> {
        self.values.get(register).ok_or_else(|| invalid("a value is not defined"))
    }

    /// The bits of an integer constant.
    fn number(&self, register: Register) -> Result<u64> {
        match self.value(register)? {
            Value { ty: Type::Int(_), is_constant: true, .. } => Ok(self.shader.registers[register]),
            _ => Err(invalid("an operand that must be an integer constant is not")),
        }
    }

    /// Numbers the next value. An aggregate gets the memory that holds it.
    fn define(&mut self, ty: Type, is_constant: bool) -> Result<Register> {
        let first = if ty.is_aggregate() {
            self.shader.allocate(ty.size(), false)?
        } else {
            self.shader.junk & crate::types::mask(ty.bits())
        };
        self.shader.registers.push(first);
        self.values.push(Value { ty, name: String::new(), is_constant });
        Ok(self.values.len() - 1)
    }

    /// Numbers the next value as the address of a new variable.
    fn variable(&mut self, ty: Type, size: u32, is_shared: bool) -> Result<Register> {
        let register = self.define(ty.pointer(), true)?;
        self.shader.registers[register] = self.shader.allocate(size, is_shared)?;
        Ok(register)
    }

    fn globals(&mut self, root: &Block) -> Result<()> {
        let mut initializers = Vec::new();
        for record in &root.records {
            match record.code {
                VERSION if record.field(0)? != 1 => return Err(invalid("the bitcode is not of LLVM 3.7's version")),
                GLOBAL_VARIABLE => initializers.extend(self.global_variable(record)?),
                FUNCTION => {
                    let ty = self.ty(record.field(0)?)?;
                    let function = self.define(ty.pointee().unwrap_or(&ty).clone().pointer(), true)?;
                    self.defined.extend((record.field(2)? == 0).then_some(function));
                }
                _ => {}
            }
        }
        constants::read(root, self)?;
        for (variable, value) in initializers {
            let ty = self.values[variable].ty.pointee()?.clone();
            constants::store(self, self.shader.registers[variable], &ty, value)?;
        }
        for record in root.records_in(SYMBOL_BLOCK).filter(|record| record.code == SYMBOL) {
            let register = record.field(0)? as usize;
            self.value(register)?;
            self.values[register].name = record.text(1);
        }
        Ok(())
    }

    /// Gives the variable and its initializer, if it has one.
    fn global_variable(&mut self, record: &Record) -> Result<Option<(Register, Register)>> {
        let (ty, flags, initializer) = (self.ty(record.field(0)?)?, record.field(1)?, record.field(2)? as usize);
        if flags & 2 == 0 {
            return Err(unsupported("global variables with no explicit type"));
        }
        // A declaration stands for a resource, which is reached only through handles.
        let is_shared = flags >> 2 == GROUPSHARED;
        let size = if initializer != 0 || is_shared { ty.size() } else { 0 };
        let variable = self.variable(ty, size, is_shared)?;
        Ok(initializer.checked_sub(1).map(|value| (variable, value)))
    }
}

/// Undoes the encoding that keeps a number's sign in its lowest bit.
fn decode_signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 1 => (field >> 1).wrapping_neg(),
        _ => field >> 1,
    }
}
