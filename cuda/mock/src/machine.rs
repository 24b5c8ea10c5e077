//! Runs a grid, one block after another: control flow, memory, and what threads do together.

use crate::memory::{self, GLOBAL, Heap, JUNK, LOCAL, SHARED};
use crate::parse::{Instr, Module, Operand, Place};
use crate::{Error, Result, arithmetic};
use diverge_kernel::Scalar;

/// The instructions that a thread runs in its turn. It is odd and short, so that races and failed swaps happen.
const TURN: usize = 7;
/// A block that takes more turns than this never ends.
const MOST_TURNS: usize = 4_000_000;
const WARP: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// At an instruction that needs other threads.
    Waiting,
    Done,
}

#[derive(Clone)]
struct Thread {
    state: State,
    next: usize,
    registers: Vec<u64>,
    local: Vec<u8>,
    /// Where each call returns to, and how its result is handed back.
    calls: Vec<(usize, Option<(Place, Place)>)>,
}

struct Block<'a> {
    module: &'a Module,
    heap: &'a mut Heap,
    shared: Vec<u8>,
}

fn position(index: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [index % x, index / x % y, index / x / y]
}

/// Gives `NotReady` for a launch that never ends.
pub fn launch(
    module: &Module,
    function: usize,
    grid: [u32; 3],
    size: [u32; 3],
    mut parameters: &[u8],
    heap: &mut Heap,
) -> Result<()> {
    let (function, registers) =
        (&module.functions[function], vec![u64::from_le_bytes([JUNK; 8]); module.registers.len()]);
    let mut first = Thread {
        state: State::Running,
        next: function.start,
        registers,
        local: vec![JUNK; module.local_bytes],
        calls: vec![],
    };
    for &(address, size) in &function.places {
        let bytes = parameters.split_off(..size).ok_or(Error::InvalidValue)?;
        first.local[(address - LOCAL) as usize..][..size].copy_from_slice(bytes);
    }
    if !parameters.is_empty() {
        return Err(Error::InvalidValue);
    }
    let specials = ["%tid", "%ntid", "%ctaid", "%nctaid"]
        .map(|name| ['x', 'y', 'z'].map(|axis| module.registers.get(&format!("{name}.{axis}"))));
    // Nothing promises an order, so it is not the obvious one.
    for block in (0..grid.iter().product()).rev() {
        let start = |index: u32| {
            let (mut thread, values) = (first.clone(), [position(index, size), size, position(block, grid), grid]);
            let pairs = specials.as_flattened().iter().copied().zip(values.as_flattened().iter().copied());
            for (register, value) in pairs.chain([(module.registers.get("%laneid"), index % WARP as u32)]) {
                register.into_iter().for_each(|&register| thread.registers[register] = value.into());
            }
            thread
        };
        let mut threads: Vec<Thread> = (0..size.iter().product()).map(start).collect();
        Block { module, heap, shared: vec![JUNK; module.shared_bytes] }.run(&mut threads)?;
    }
    Ok(())
}

impl Thread {
    fn get(&self, operand: &Operand) -> Result<u64> {
        Ok(match *operand {
            Operand::Register(register) => self.registers[register],
            Operand::Not(register) => !self.registers[register] & 1,
            Operand::Number(bits) | Operand::Variable((bits, _)) => bits,
            Operand::Sum(ref base, offset) => self.get(base)?.wrapping_add(offset),
            Operand::List(_) | Operand::Name(_) => return Err(Error::NotSupported),
        })
    }

    fn set(&mut self, operand: &Operand, bits: u64) -> Result<()> {
        let &Operand::Register(register) = operand else { return Err(Error::NotSupported) };
        self.registers[register] = bits;
        Ok(())
    }

    fn copy(&mut self, (from, size): Place, (to, _): Place) {
        let from = (from - LOCAL) as usize;
        self.local.copy_within(from..from + size, (to - LOCAL) as usize);
    }
}

fn parts(operand: &Operand) -> &[Operand] {
    if let Operand::List(parts) = operand { parts } else { std::slice::from_ref(operand) }
}

impl Block<'_> {
    fn run(&mut self, threads: &mut [Thread]) -> Result<()> {
        let mut turns = 0;
        while turns < MOST_TURNS {
            let before = turns;
            for thread in threads.iter_mut().rev().filter(|thread| thread.state == State::Running) {
                turns += 1;
                for _ in 0..TURN {
                    if thread.state == State::Running {
                        self.step(thread)?;
                    }
                }
            }
            if threads.iter().all(|thread| thread.state == State::Done) {
                return Ok(());
            }
            if turns == before && !self.meet(threads)? {
                break;
            }
        }
        Err(Error::NotReady)
    }

    /// Lets waiting threads go on where all that they wait for have come, and says whether there were any.
    fn meet(&self, threads: &mut [Thread]) -> Result<bool> {
        let instr = |thread: &Thread| &self.module.instrs[thread.next - 1];
        let is_at_barrier =
            |thread: &Thread| matches!(&*instr(thread).name, "bar" | "barrier") && !instr(thread).has("warp");
        if threads.iter().all(|thread| thread.state == State::Done || is_at_barrier(thread)) {
            threads
                .iter_mut()
                .filter(|thread| thread.state == State::Waiting)
                .for_each(|thread| thread.state = State::Running);
            return Ok(true);
        }
        let mut has_met = false;
        for warp in threads.chunks_mut(WARP) {
            let lanes = |test: &dyn Fn(&Thread) -> bool| {
                (0..warp.len()).filter(|&lane| test(&warp[lane])).fold(0, |mask, lane| mask | 1 << lane)
            };
            let (alive, mut results) = (lanes(&|thread| thread.state != State::Done), Vec::new());
            for (lane, thread) in
                warp.iter().enumerate().filter(|(_, thread)| thread.state == State::Waiting && !is_at_barrier(thread))
            {
                let (instr, here) =
                    (instr(thread), lanes(&|other| other.state == State::Waiting && other.next == thread.next));
                let members = if instr.name == "activemask" {
                    here
                } else {
                    thread.get(&instr.operands[instr.operands.len() - 1])? & alive
                };
                if members & !here == 0 {
                    results.push((lane, together(instr, warp, lane, members)?));
                }
            }
            for (lane, values) in results {
                let (instr, thread) = (instr(&warp[lane]), &mut warp[lane]);
                parts(&instr.operands[0]).iter().zip(values).try_for_each(|(to, bits)| thread.set(to, bits))?;
                (thread.state, has_met) = (State::Running, true);
            }
        }
        Ok(has_met)
    }

    fn bytes<'a>(&'a mut self, thread: &'a mut Thread, address: u64, size: usize) -> Result<&'a mut [u8]> {
        let bytes = match address {
            GLOBAL.. => self.heap.bytes(address, size),
            LOCAL.. => memory::part(&mut thread.local, address - LOCAL, size),
            _ => address.checked_sub(SHARED).and_then(|offset| memory::part(&mut self.shared, offset, size)),
        };
        bytes
            .ok_or(Error::IllegalAddress)
            .and_then(|bytes| address.is_multiple_of(size as u64).then_some(bytes).ok_or(Error::MisalignedAddress))
    }

    fn step(&mut self, thread: &mut Thread) -> Result<()> {
        let instr = &self.module.instrs[thread.next];
        thread.next += 1;
        if instr.guard.as_ref().map_or(Ok(1), |guard| thread.get(guard))? & 1 == 0 {
            return Ok(());
        }
        let (operands, ty) = (&instr.operands[..], instr.types.first().copied().unwrap_or(Scalar::U64));
        let size = ty.bits() as usize / 8;
        // An address in shared memory may be held in 32 bits.
        let address = |thread: &Thread, operand| {
            thread.get(operand).map(|bits| if instr.has("shared") { bits & 0xffff_ffff } else { bits })
        };
        match (&*instr.name, operands) {
            ("bra", [target]) => thread.next = thread.get(target)? as usize,
            ("call", _) => self.call(thread, operands)?,
            ("ret", _) if let Some((next, result)) = thread.calls.pop() => {
                result.into_iter().for_each(|(from, to)| thread.copy(from, to));
                thread.next = next;
            }
            ("ret" | "exit", _) => thread.state = State::Done,
            ("trap", _) => return Err(Error::LaunchFailed),
            ("membar" | "fence", _) => {}
            ("bar" | "barrier" | "shfl" | "vote" | "redux" | "activemask", _) => thread.state = State::Waiting,
            ("ld" | "ldu", [to, from]) => {
                let address = address(thread, from)?;
                let bytes = self.bytes(thread, address, size * parts(to).len())?.to_vec();
                for (to, field) in parts(to).iter().zip(bytes.chunks(size)) {
                    thread.set(to, arithmetic::extended(ty, memory::read(field)))?;
                }
            }
            ("st", [to, from]) => {
                let (address, values) = (
                    address(thread, to)?,
                    parts(from).iter().map(|part| thread.get(part)).collect::<Result<Vec<_>>>()?,
                );
                let fields = self.bytes(thread, address, size * values.len())?.chunks_mut(size);
                fields.zip(values).for_each(|(field, bits)| memory::write(field, bits));
            }
            ("atom" | "red", _) => {
                let (to, rest) = operands.split_at(usize::from(instr.name == "atom"));
                let (address, first, last) =
                    (address(thread, &rest[0])?, thread.get(&rest[1])?, thread.get(&rest[rest.len() - 1])?);
                let field = self.bytes(thread, address, size)?;
                let old = memory::read(field);
                memory::write(field, arithmetic::atomic(instr, ty, old, first, last)?);
                to.iter().try_for_each(|to| thread.set(to, old))?;
            }
            ("mov", [to, from]) if parts(to).len() + parts(from).len() > 2 => {
                let bits = |operand| ty.bits() as usize / parts(operand).len();
                let field = |word: u64, operand| word & u64::MAX >> (64 - bits(operand));
                let mut whole = 0;
                for (position, part) in parts(from).iter().enumerate() {
                    whole |= field(thread.get(part)?, from) << (position * bits(from));
                }
                for (position, part) in parts(to).iter().enumerate() {
                    thread.set(part, field(whole >> (position * bits(to)), to))?;
                }
            }
            (_, [to, sources @ ..]) => {
                let mut values = [0; 4];
                for (value, source) in values.iter_mut().zip(sources) {
                    *value = thread.get(source)?;
                }
                thread.set(to, arithmetic::compute(instr, values).ok_or(Error::NotSupported)?)?;
            }
            _ => return Err(Error::NotSupported),
        }
        Ok(())
    }

    fn call(&self, thread: &mut Thread, operands: &[Operand]) -> Result<()> {
        let is_callee =
            |name: &str| operands.iter().any(|operand| matches!(operand, Operand::Name(own) if own == name));
        let callee =
            self.module.functions.iter().find(|function| is_callee(&function.name)).ok_or(Error::NotSupported)?;
        let own = operands
            .iter()
            .flat_map(parts)
            .filter_map(|part| if let Operand::Variable(place) = part { Some(*place) } else { None });
        let mut pairs = callee.places.iter().copied().zip(own);
        let result = matches!(operands[0], Operand::List(_)).then(|| pairs.next()).flatten();
        pairs.for_each(|(to, from)| thread.copy(from, to));
        thread.calls.push((std::mem::replace(&mut thread.next, callee.start), result));
        Ok(())
    }
}

/// The results, for one lane, of an instruction that the `members` of a warp run together.
fn together(instr: &Instr, warp: &[Thread], lane: usize, members: u64) -> Result<Vec<u64>> {
    let operand = |lane: usize, position: usize| warp[lane].get(&instr.operands[position]);
    let mut lanes = (0..warp.len()).filter(|lane| members >> lane & 1 == 1);
    Ok(match &*instr.name {
        "activemask" => vec![members],
        "bar" => Vec::new(),
        "shfl" => {
            let (own, distance, control) = (lane as i64, operand(lane, 2)? as i64 & 31, operand(lane, 3)? as i64);
            let (segment, clamp) = (control >> 8 & 31, control & 31);
            let limit = own & segment | clamp & !segment;
            let source = match () {
                () if instr.has("up") => own - distance,
                () if instr.has("down") => own + distance,
                () if instr.has("bfly") => own ^ distance,
                () => own & segment | distance & !segment,
            };
            let is_valid = if instr.has("up") { source >= limit } else { source <= limit };
            let source = if is_valid { source as usize } else { lane };
            let value = if members >> source & 1 == 1 { operand(source, 1)? } else { JUNK.into() };
            vec![value & 0xffff_ffff, is_valid.into()]
        }
        "vote" => {
            let ballot = lanes.try_fold(0, |ballot, lane| Ok(ballot | (operand(lane, 1)? & 1) << lane))?;
            vec![match () {
                () if instr.has("ballot") => ballot,
                () if instr.has("any") => (ballot != 0).into(),
                () => (ballot == members || (ballot == 0 && instr.has("uni"))).into(),
            }]
        }
        _ => {
            let first = operand(lanes.next().ok_or(Error::LaunchFailed)?, 1)?;
            vec![
                lanes.try_fold(first, |sum, lane| {
                    arithmetic::atomic(instr, instr.types[0], sum, operand(lane, 1)?, 0)
                })?,
            ]
        }
    })
}
