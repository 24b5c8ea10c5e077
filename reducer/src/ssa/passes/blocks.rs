//! Folds branches, and merges and bypasses blocks.

use crate::edit::{Span, pieces};
use crate::proposal::{Pass, Proposals};
use crate::ssa::module::{Class, Module};
use crate::ssa::rewrite::Rewrite;
use std::collections::BTreeMap;

const FOLD: Pass = Pass::new("fold branches", 0.75);
const EXIT: Pass = Pass::new("exit early", 0.6);
const SKIP: Pass = Pass::new("skip to a block", 0.4);
const MERGE: Pass = Pass::new("merge blocks", 0.85);
const BYPASS: Pass = Pass::new("bypass empty blocks", 0.6);

/// Each edit of a branch walks its function, so a coarse round samples this many blocks.
const SAMPLED_BLOCKS: usize = 16;

pub fn propose(module: &Module, function: usize, out: &mut Proposals) {
    let blocks = module.functions[function].blocks.clone();
    let step = if out.wants_details() { 1 } else { blocks.len().div_ceil(SAMPLED_BLOCKS).max(1) };
    for block in blocks.clone().step_by(step) {
        redirect(module, blocks.start, block, out);
        if out.wants_details() {
            bypass(module, block, out);
        }
    }
    fold_runs(module, &blocks.clone().collect::<Vec<_>>(), out);
    let pairs: Vec<(usize, usize)> =
        blocks.filter_map(|block| Some((sole_predecessor(module, block)?, block))).collect();
    for chunk in out.chunks(&pairs, |&(_, block)| module.block_span(block)) {
        merge(module, chunk, out);
    }
}

/// Jumps over a run of blocks, runs straight through it, or folds all of its branches the same way.
fn fold_runs(module: &Module, blocks: &[usize], out: &mut Proposals) {
    for run in out.chunks(blocks, |&block| module.block_span(block)).into_iter().filter(|run| run.len() > 2) {
        let mut rewrite = Rewrite::new(module);
        rewrite.jump(run[0], run.last().copied());
        rewrite.offer(SKIP, out);
        let mut rewrite =
            Rewrite::removing(module, run[..run.len() - 1].iter().filter_map(|&block| module.merge_of(block)));
        run.windows(2).for_each(|pair| rewrite.jump(pair[0], Some(pair[1])));
        rewrite.offer(SKIP.detour(), out);
        for side in 0..2 {
            let mut rewrite = Rewrite::new(module);
            for &block in run.iter().filter(|&&block| module.successors(block).count() > 1) {
                rewrite.jump(block, module.successors(block).nth(side));
            }
            rewrite.offer(SKIP, out);
        }
    }
}

fn redirect(module: &Module, entry: usize, block: usize, out: &mut Proposals) {
    let mut offer = |pass: Pass, jumps: &[(usize, Option<usize>)], removed: Option<usize>| {
        let mut rewrite = Rewrite::removing(module, removed);
        jumps.iter().for_each(|&(from, to)| rewrite.jump(from, to));
        rewrite.offer(pass, out);
    };
    let mut successors: Vec<usize> = module.successors(block).collect();
    if successors.len() > 1 {
        successors.sort_unstable();
        successors.dedup();
        successors.iter().for_each(|&successor| offer(FOLD, &[(block, Some(successor))], None));
    }
    offer(EXIT, &[(block, None)], None);
    if block != entry {
        offer(SKIP, &[(entry, Some(block))], None);
        offer(SKIP, &[(entry, Some(block)), (block, None)], None);
    }
    let Some(merge) = module.merge_of(block) else { return };
    let Some(end) = module.targets(merge).next() else { return };
    offer(FOLD, &[(block, Some(end))], None);
    // A loop runs once when its back edge leads out of it.
    let latch = module.users(module.blocks[block].label).filter(|&user| module.class(user) == Class::Terminator).max();
    if let Some(latch) = latch.and_then(|latch| module.instructions[latch].block).filter(|&latch| latch >= block) {
        offer(FOLD.scaled(0.5), &[(latch, Some(end))], Some(merge));
    }
}

/// The block that alone leads to this one, and to no other.
fn sole_predecessor(module: &Module, block: usize) -> Option<usize> {
    let label = module.blocks[block].label;
    let mut users = module.users(label).filter(|&user| !matches!(module.class(user), Class::Phi | Class::Annotation));
    let (branch, None) = (users.next()?, users.next()) else { return None };
    let predecessor = module.instructions[branch].block.filter(|&predecessor| predecessor != block)?;
    let is_plain = module.class(branch) == Class::Terminator && module.successors(predecessor).count() == 1;
    (is_plain && module.merge_of(predecessor).and(module.merge_of(block)).is_none()).then_some(predecessor)
}

/// Appends each block to its predecessor.
fn merge(module: &Module, pairs: &[(usize, usize)], out: &mut Proposals) {
    let mut rewrite = Rewrite::new(module);
    let mut merged_into: BTreeMap<usize, usize> = BTreeMap::new();
    for &(predecessor, block) in pairs {
        let (label, terminator) = (module.blocks[block].label, module.blocks[block].terminator);
        let head = merged_into.get(&predecessor).copied().unwrap_or(predecessor);
        merged_into.insert(block, head);
        for phi in module.phis(block) {
            rewrite.remove(phi);
            module
                .dialect
                .edges(module, phi)
                .first()
                .into_iter()
                .for_each(|&(_, value)| rewrite.substitute(phi, pieces![value]));
        }
        let branch = module.blocks[predecessor].terminator;
        rewrite.retire(label);
        rewrite.retire(branch);
        rewrite.substitute(label, pieces![format!("%{}", module.name(module.blocks[head].label))]);
        rewrite.edits.delete(module.block_span(block));
        let (first, last) = (module.span(label + 1), module.span(terminator));
        match module.merge_of(predecessor).map(|merge| module.span(merge)) {
            // A loop's declaration stays just before the terminator.
            Some(merge) => {
                let body = Span::new(first.start, last.start);
                rewrite.edits.replace(merge.to(module.span(branch)), pieces![body, merge, "\n", last]);
            }
            None => rewrite.edits.replace(module.span(branch), pieces![first.to(last)]),
        }
    }
    rewrite.offer(MERGE, out);
}

/// Sends whatever names a block that only jumps on to that jump's target.
fn bypass(module: &Module, block: usize, out: &mut Proposals) -> Option<()> {
    let (label, terminator) = (module.blocks[block].label, module.blocks[block].terminator);
    let [target] = module.successors(block).collect::<Vec<_>>()[..] else { return None };
    let source = module.users(label).find(|&user| module.class(user) == Class::Terminator)?;
    if terminator != label + 1 || target == block {
        return None;
    }
    let mut rewrite = Rewrite::removing(module, [label]);
    let source = module.instructions[source].block?;
    for &reference in &module.instructions[label].users {
        let reference = module.references[reference];
        let named = if module.class(reference.user) == Class::Phi { source } else { target };
        rewrite.replace(reference.span, pieces![format!("%{}", module.name(module.blocks[named].label))]);
    }
    rewrite.offer(BYPASS, out);
    Some(())
}
