//! Handles, and the operations on buffers. As in Direct3D, a load past a buffer's end gives zero and a store is dropped.

use super::arithmetic;
use super::operations::{Fields, fields};
use crate::shader::{Call, Class, Resource, Shader, Shape, from_bytes, to_bytes};
use crate::{Buffer, Result, invalid, undefined, unsupported};

const BUFFER_LOAD: u64 = 68;
const BUFFER_STORE: u64 = 69;
const CONSTANTS_LOAD: u64 = 59;
const DIMENSIONS: u64 = 72;
const ATOMIC: u64 = 78;
const COMPARE_EXCHANGE: u64 = 79;
const RAW_LOAD: u64 = 139;
const RAW_STORE: u64 = 140;

/// The operators of `atomicrmw` that stand for those of AtomicBinOp.
const ATOMIC_OPERATORS: [u64; 9] = [1, 3, 5, 6, 8, 7, 10, 9, 0];
/// The bytes of an element of a typed buffer.
const CHANNEL: u64 = 4;
/// The bytes of a row of a constant buffer.
const ROW: u64 = 16;

pub fn is_access(opcode: u64) -> bool {
    matches!(
        opcode,
        CONSTANTS_LOAD | BUFFER_LOAD | BUFFER_STORE | DIMENSIONS | ATOMIC | COMPARE_EXCHANGE | RAW_LOAD | RAW_STORE
    )
}

/// A handle is a resource's position from 1, then 32 bits of register.
pub fn handle(resources: &[Resource], class: u64, register: u64, is_wanted: impl Fn(&Resource) -> bool) -> Result<u64> {
    let position = resources.iter().position(|resource| resource.class as u64 == class && is_wanted(resource));
    let position =
        position.ok_or_else(|| invalid("a handle names no declared resource (INSTR.RESOURCEMAPTOSINGLEENTRY)"))?;
    Ok((position as u64 + 1) << 32 | u64::from(register as u32))
}

/// The buffer behind a handle.
struct View<'a> {
    resource: &'a Resource,
    bytes: &'a mut [u8],
    junk: u64,
}

/// Runs an operation whose first argument is a handle.
pub fn access(call: &Call, args: &[u64], shader: &Shader, buffers: &mut [Buffer]) -> Result<Fields> {
    let mut view = View::of(args[0], shader, buffers)?;
    let writes = matches!(call.opcode, BUFFER_STORE | RAW_STORE | ATOMIC | COMPARE_EXCHANGE);
    if writes && view.resource.class != Class::UnorderedAccess {
        return Err(invalid("a read-only resource is written (INSTR.RESOURCECLASSFORUAVSTORE)"));
    }
    let loaded = || call.result.member(0).map(|(_, ty)| u64::from(ty.bits().div_ceil(8)));
    match call.opcode {
        CONSTANTS_LOAD => {
            let (row, size) = (u64::from(args[1] as u32), loaded()?);
            Ok(std::array::from_fn(|index| view.read(row * ROW + index as u64 * size, size)))
        }
        BUFFER_LOAD => view.load([args[1], args[2]], loaded()?, 0b1111),
        RAW_LOAD => view.load([args[1], args[2]], loaded()?, args[3]),
        BUFFER_STORE | RAW_STORE => {
            view.store([args[1], args[2]], call.types[3].bits().div_ceil(8).into(), &args[3..7], args[7])?;
            Ok(fields([]))
        }
        DIMENSIONS => Ok(fields([view.bytes.len() as u64 / view.unit().max(1)])),
        _ => {
            let (bits, at) =
                (call.result.bits(), if call.opcode == ATOMIC { [args[2], args[3]] } else { [args[1], args[2]] });
            let old = view.load(at, bits.div_ceil(8).into(), 1)?[0];
            let new = match call.opcode {
                ATOMIC => {
                    let operator = ATOMIC_OPERATORS.get(args[1] as usize).copied().unwrap_or(u64::MAX);
                    arithmetic::atomic(operator, bits, old, args[5])?
                }
                _ if old == args[4] => args[5],
                _ => old,
            };
            view.store(at, bits.div_ceil(8).into(), &[new], 1)?;
            Ok(fields([old]))
        }
    }
}

impl<'a> View<'a> {
    fn of(handle: u64, shader: &'a Shader, buffers: &'a mut [Buffer]) -> Result<View<'a>> {
        let resources = &shader.resources;
        let register = handle as u32;
        let resource = resources.get(((handle >> 32) as usize).wrapping_sub(1));
        let resource = resource.filter(|resource| register.wrapping_sub(resource.first) < resource.count);
        let resource = resource.ok_or_else(|| undefined("a handle is undefined, or outside its range of registers"))?;
        match buffers.iter_mut().find(|buffer| (buffer.space, buffer.register) == (resource.space, register)) {
            Some(buffer) => Ok(View { resource, bytes: buffer.bytes, junk: shader.junk }),
            None => {
                Err(unsupported(format!("register {register} of space {}, where nothing is bound", resource.space)))
            }
        }
    }

    /// The bytes in which the first coordinate counts.
    fn unit(&self) -> u64 {
        match self.resource.shape {
            Shape::Typed => CHANNEL,
            Shape::Raw => 1,
            Shape::Structured { stride } => stride.into(),
        }
    }

    /// Where a component lies, unless it passes the end of its element.
    fn locate(&self, [index, offset]: [u64; 2], size: u64, component: u64) -> Result<Option<u64>> {
        let (start, within) = (u64::from(index as u32) * self.unit(), component * size);
        Ok(match self.resource.shape {
            Shape::Typed if size != CHANNEL => {
                return Err(unsupported("typed buffers whose channel is not of 32 bits"));
            }
            Shape::Typed => (component == 0).then_some(start),
            Shape::Raw => Some(start + within),
            Shape::Structured { .. } => {
                let within = u64::from(offset as u32) + within;
                (within + size <= self.unit()).then(|| start + within)
            }
        })
    }

    fn read(&self, at: u64, size: u64) -> u64 {
        self.bytes.get(at as usize..).and_then(|rest| rest.get(..size as usize)).map_or(0, from_bytes)
    }

    fn load(&self, at: [u64; 2], size: u64, mask: u64) -> Result<Fields> {
        let mut loaded = fields([]);
        for component in (0..4).filter(|component| mask >> component & 1 == 1) {
            loaded[component as usize] = self.locate(at, size, component)?.map_or(self.junk, |at| self.read(at, size));
        }
        Ok(loaded)
    }

    fn store(&mut self, at: [u64; 2], size: u64, values: &[u64], mask: u64) -> Result<()> {
        for (component, &value) in (0..).zip(values).filter(|(component, _)| mask >> component & 1 == 1) {
            match self.locate(at, size, component)? {
                Some(at) => {
                    if let Some(bytes) =
                        self.bytes.get_mut(at as usize..).and_then(|rest| rest.get_mut(..size as usize))
                    {
                        to_bytes(value, bytes);
                    }
                }
                None if self.resource.shape == Shape::Typed => {}
                None => return Err(undefined("a store passes the end of a structured buffer's element")),
            }
        }
        Ok(())
    }
}
