//! What the back ends that compile need to know about the interpreter's scalar code.

use crate::trace::identity;
use diverge_kernel::interp::code::{Address, Code, Exit, Instr, Region, Slot};
use diverge_kernel::{Op, Scalar};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(super) fn targets(exit: &Exit) -> SmallVec<usize, 2> {
    match exit {
        Exit::Goto(target) => [*target].into(),
        Exit::Branch { cases, default, .. } => cases.iter().map(|&(_, target)| target).chain([*default]).collect(),
        _ => SmallVec::new(),
    }
}

pub(super) fn address(instr: &Instr) -> Option<Address> {
    match *instr {
        Instr::Load { address, .. } | Instr::Store { address, .. } | Instr::Atomic { address, .. } => Some(address),
        _ => None,
    }
}

pub(super) fn written(instr: &Instr) -> Option<Slot> {
    use Instr::*;
    match *instr {
        Bits { to, .. } | Real { to, .. } | Order { to, .. } | Convert { to, .. } | Bitcast { to, .. } => Some(to),
        Select { to, .. } | Copy { to, .. } | Undefine(to) | Offset { to, .. } | Load { to, .. } => Some(to),
        Atomic { to, .. } | Subgroup { to, .. } => Some(to),
        Require { .. } | Store { .. } | Barrier { .. } | Call(_) | Observe(_) => None,
    }
}

pub(super) fn read(instr: &Instr) -> impl Iterator<Item = Slot> {
    use Instr::*;
    let slots: SmallVec<Slot, 4> = match *instr {
        Bits { args, .. } => args.into(),
        Real { args, .. } | Order { args, .. } => args[..].into(),
        Convert { from, .. } | Bitcast { from, .. } | Copy { from, .. } | Store { from, .. } => [from].into(),
        Atomic { value: from, .. } | Subgroup { from, .. } => [from].into(),
        Select { condition, args, .. } => [condition, args[0], args[1]].into(),
        Offset { base, index, .. } => [base, index].into(),
        Undefine(_) | Require { .. } | Load { .. } | Barrier { .. } | Call(_) | Observe(_) => SmallVec::new(),
    };
    slots.into_iter().chain(address(instr).and_then(|address| address.varying))
}

/// The bound buffers that are only ever combined into, by one operation whose old values nothing reads.
pub(super) fn accumulated(code: &Code) -> FxHashMap<u32, (Op, Scalar)> {
    let selectors = code.blocks.iter().filter_map(|block| match block.exit {
        Exit::Branch { selector, .. } => Some(selector),
        _ => None,
    });
    let operands = code.instrs.iter().flat_map(|(instr, _)| read(instr));
    let needed: FxHashSet<u32> = operands.chain(selectors).map(|slot| slot.index).collect();
    let mut uses = FxHashMap::default();
    for (instr, _) in &code.instrs {
        let Some(Address { region: Region::Bound, offset: buffer, .. }) = address(instr) else { continue };
        let combines = match *instr {
            Instr::Atomic { op, to, .. } if !needed.contains(&to.index) => Some((op, to.scalar)),
            _ => None,
        };
        let combines = combines.filter(|&(op, scalar)| identity(op, scalar).is_ok());
        uses.entry(buffer).and_modify(|known| *known = combines.filter(|_| *known == combines)).or_insert(combines);
    }
    uses.into_iter().filter_map(|(buffer, combines)| Some((buffer, combines?))).collect()
}
