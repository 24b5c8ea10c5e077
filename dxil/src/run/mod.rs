//! Runs workgroups one by one, and their invocations in turn from barrier to barrier.

pub mod arithmetic;
mod operations;
mod resources;

use crate::shader::{Call, Instr, Shader, advance, from_bytes, to_bytes};
use crate::types::{Type, mask};
use crate::{Buffer, Error, Result, invalid, undefined, unsupported};
use diverge_kernel::Builtin;
use diverge_kernel::limits::INVOCATIONS;
use operations::{Fields, fields};

const CREATE_HANDLE: u64 = 57;
const BARRIER: u64 = 80;
const THREAD_ID: u64 = 93;
const GROUP_ID: u64 = 94;
const THREAD_ID_IN_GROUP: u64 = 95;
const FLAT_THREAD_ID: u64 = 96;
const HANDLE_FROM_BINDING: u64 = 217;

/// The flag of a barrier that waits, and is not only a fence.
const SYNC_GROUP: u64 = 1;
const MOST_ARGUMENTS: usize = 9;

/// A block, and the position in it of the next instruction.
type Position = (usize, usize);

struct Invocation {
    index: u32,
    position: Position,
    registers: Vec<u64>,
    private: Vec<u8>,
}

struct Workgroup<'a, 'b> {
    shader: &'a Shader,
    buffers: &'a mut [Buffer<'b>],
    index: u32,
    groups: [u32; 3],
    shared: Vec<u8>,
    fuel: u64,
    /// The values that a block's phis are about to take.
    incoming: Vec<u64>,
}

pub fn dispatch(shader: &Shader, groups: [u32; 3], buffers: &mut [Buffer], fuel: u64) -> Result<()> {
    let count = groups.into_iter().map(u64::from).fold(1, u64::saturating_mul);
    if count.saturating_mul(shader.group_size.iter().product::<u32>().into()) > INVOCATIONS {
        return Err(unsupported(format!("more than {INVOCATIONS} invocations")));
    }
    (0..count as u32).try_for_each(|index| {
        Workgroup { shader, buffers, index, groups, shared: shader.shared.clone(), fuel, incoming: Vec::new() }.run()
    })
}

impl Workgroup<'_, '_> {
    fn run(&mut self) -> Result<()> {
        let (shader, size) = (self.shader, self.shader.group_size.iter().product());
        let start = |index| Invocation {
            index,
            position: (0, 0),
            registers: shader.registers.clone(),
            private: shader.private.clone(),
        };
        let mut waiting = self.round((0..size).map(start))?;
        while let Some(first) = waiting.first() {
            if waiting.len() != size as usize || waiting.iter().any(|other| other.position != first.position) {
                return Err(undefined("a barrier is not reached by the whole workgroup"));
            }
            waiting = self.round(waiting.into_iter())?;
        }
        Ok(())
    }

    /// Runs each invocation as far as it can go, and gives those that wait at a barrier.
    fn round(&mut self, invocations: impl Iterator<Item = Invocation>) -> Result<Vec<Invocation>> {
        let mut waiting = Vec::new();
        for mut invocation in invocations {
            if self.resume(&mut invocation)? {
                waiting.push(invocation);
            }
        }
        Ok(waiting)
    }

    /// Returns whether the invocation stopped at a barrier.
    fn resume(&mut self, own: &mut Invocation) -> Result<bool> {
        loop {
            self.fuel = self.fuel.checked_sub(1).ok_or(Error::OutOfFuel)?;
            let instr = &self.shader.blocks[own.position.0].instrs[own.position.1];
            own.position.1 += 1;
            match instr {
                Instr::Jump { selector, cases, default } => {
                    let case = cases.iter().find(|(label, _)| *label == own.registers[*selector]);
                    self.enter(own, case.map_or(*default, |&(_, block)| block))?;
                }
                Instr::Return => return Ok(false),
                Instr::Call(call) if call.opcode == BARRIER => {
                    if own.registers[call.args[0]] & SYNC_GROUP != 0 {
                        return Ok(true);
                    }
                }
                Instr::Call(call) => self.call(own, call)?,
                _ => self.step(own, instr)?,
            }
        }
    }

    fn enter(&mut self, own: &mut Invocation, block: usize) -> Result<()> {
        let phis = &self.shader.blocks[block].phis;
        self.incoming.clear();
        for phi in phis {
            let source = phi.sources.iter().find(|(from, _)| *from == own.position.0);
            self.incoming.push(own.registers[source.ok_or_else(|| invalid("a phi lacks one of its predecessors"))?.1]);
        }
        phis.iter().zip(&self.incoming).for_each(|(phi, &value)| own.registers[phi.to] = value);
        self.fuel = self.fuel.saturating_sub(phis.len() as u64);
        own.position = (block, 0);
        Ok(())
    }

    fn bytes<'a>(&'a mut self, own: &'a mut Invocation, address: u64, size: u32) -> Result<&'a mut [u8]> {
        let (is_shared, range) = self.shader.locate(address, size)?;
        Ok(if is_shared { &mut self.shared[range] } else { &mut own.private[range] })
    }

    /// A load may be hoisted above the test that guards it, so one that is out of bounds only gives junk.
    fn load(&mut self, own: &mut Invocation, address: u64, bits: u32) -> u64 {
        let junk = self.shader.junk;
        self.bytes(own, address, bits.div_ceil(8)).map_or(junk, |bytes| from_bytes(bytes)) & mask(bits)
    }

    fn store(&mut self, own: &mut Invocation, address: u64, bits: u32, value: u64) -> Result<()> {
        self.bytes(own, address, bits.div_ceil(8)).map(|bytes| to_bytes(value, bytes))
    }

    fn step(&mut self, own: &mut Invocation, instr: &Instr) -> Result<()> {
        let get = |register: usize| own.registers[register];
        let (to, value) = match *instr {
            Instr::Integer { to, operator, bits, args: [a, b] } => {
                (to, arithmetic::integer(operator, bits, get(a), get(b))?)
            }
            Instr::Float { to, operator, scalar, args: [a, b] } => {
                (to, arithmetic::float(operator, scalar, get(a), get(b))?)
            }
            Instr::Compare { to, predicate, ref ty, args: [a, b] } => {
                (to, arithmetic::compare(predicate, ty, get(a), get(b))?.into())
            }
            Instr::Cast { to, operator, from, ref types } => {
                (to, arithmetic::cast(operator, get(from), &types[0], &types[1])?)
            }
            Instr::Select { to, condition, args } => (to, get(args[usize::from(get(condition) == 0)])),
            Instr::Address { to, ref offset } => (to, offset.address(&own.registers)),
            Instr::Load { to, address, offset, bits } => {
                let address = advance(get(address), offset);
                (to, self.load(own, address, bits))
            }
            Instr::Store { address, value, bits } => {
                let [address, value] = [address, value].map(get);
                return self.store(own, address, bits, value);
            }
            Instr::Copy { target, source, size } => {
                let [target, source] = [target, source].map(get);
                let copied = self.bytes(own, source, size).map(|bytes| bytes.to_vec());
                let junk = self.shader.junk as u8;
                let place = self.bytes(own, target, size)?;
                match copied {
                    Ok(bytes) => place.copy_from_slice(&bytes),
                    Err(_) => place.fill(junk),
                }
                self.fuel = self.fuel.saturating_sub((size / 64).into());
                return Ok(());
            }
            Instr::Atomic { to, operator, address, value, bits } => {
                let [address, value] = [address, value].map(get);
                let old = self.load(own, address, bits);
                self.store(own, address, bits, arithmetic::atomic(operator, bits, old, value)?)?;
                (to, old)
            }
            Instr::Exchange { to, address, expected, value, bits } => {
                let [pair, address, expected, value] = [to, address, expected, value].map(get);
                let old = self.load(own, address, bits);
                self.store(own, address, bits, if old == expected { value } else { old })?;
                self.store(own, pair, bits, old)?;
                return self.store(own, advance(pair, bits.max(32) / 8), 1, (old == expected).into());
            }
            _ => unreachable!("`resume` takes calls and terminators"),
        };
        own.registers[to] = value;
        Ok(())
    }

    fn call(&mut self, own: &mut Invocation, call: &Call) -> Result<()> {
        let mut args = [0; MOST_ARGUMENTS];
        args.iter_mut().zip(&call.args).for_each(|(arg, &register)| *arg = own.registers[register]);
        let results = self.operation(own, call, &args)?;
        match &call.result {
            Type::Void => {}
            Type::Struct(result) => {
                for ((offset, ty), value) in result.fields.iter().zip(results) {
                    self.store(own, advance(own.registers[call.to], *offset), ty.bits(), value)?;
                }
            }
            ty => own.registers[call.to] = results[0] & mask(ty.bits()),
        }
        Ok(())
    }

    fn operation(&mut self, own: &mut Invocation, call: &Call, args: &[u64]) -> Result<Fields> {
        let Shader { resources, group_size, .. } = self.shader;
        let id = |builtin: Builtin| match args[0] {
            axis @ 0..3 => Ok(builtin.value(axis as usize, own.index, self.index, *group_size, self.groups).into()),
            _ => Err(invalid("a thread id has no such component (INSTR.OPERANDRANGE)")),
        };
        let value = match call.opcode {
            THREAD_ID => id(Builtin::GlobalId)?,
            GROUP_ID => id(Builtin::WorkgroupId)?,
            THREAD_ID_IN_GROUP => id(Builtin::LocalId)?,
            FLAT_THREAD_ID => own.index.into(),
            CREATE_HANDLE => resources::handle(resources, args[0], args[2], |resource| resource.id == args[1])?,
            HANDLE_FROM_BINDING => {
                let [first, space, class] =
                    [(0, 32), (8, 32), (12, 8)].map(|(offset, bits)| self.load(own, advance(args[0], offset), bits));
                resources::handle(resources, class, args[1], |resource| {
                    [resource.first, resource.space] == [first as u32, space as u32]
                })?
            }
            opcode if resources::is_access(opcode) => return resources::access(call, args, self.shader, self.buffers),
            _ => return operations::apply(call, args),
        };
        Ok(fields([value]))
    }
}
