//! Finds loops that can be entered at more than one block.

use crate::format::spirv_instructions;
use rspirv::spirv::Op;
use std::collections::BTreeMap;

/// The successors of each block.
type Graph = BTreeMap<u32, Vec<u32>>;

/// Whether some function of the module has irreducible control flow.
pub(super) fn is_irreducible(words: &[u32]) -> bool {
    let labels = spirv_instructions(words).filter(|(opcode, _)| *opcode == Op::Label as u32);
    let mut graph: Graph = labels.filter_map(|(_, operands)| Some((*operands.first()?, Vec::new()))).collect();
    let (mut entries, mut block) = (Vec::new(), None);
    for (opcode, operands) in spirv_instructions(words) {
        let targets = match (Op::from_u32(opcode), operands) {
            (Some(Op::Label), &[label]) => {
                entries.extend(block.replace(label).is_none().then_some(label));
                continue;
            }
            (Some(Op::FunctionEnd), _) => {
                block = None;
                continue;
            }
            (Some(Op::Branch), &[target]) => vec![target],
            (Some(Op::BranchConditional), &[_, if_true, if_false, ..]) => vec![if_true, if_false],
            (Some(Op::Switch), [_, default, cases @ ..]) => case_targets(&graph, cases).chain([*default]).collect(),
            _ => continue,
        };
        graph.extend(block.map(|block| (block, targets)));
    }
    entries.into_iter().any(|entry| !collapses(&graph, entry))
}

/// A case is a literal of one or two words, and a label.
fn case_targets(graph: &Graph, cases: &[u32]) -> impl Iterator<Item = u32> {
    let is_narrow = cases.chunks(2).all(|case| case.get(1).is_some_and(|label| graph.contains_key(label)));
    let words = if is_narrow { 2 } else { 3 };
    cases.chunks_exact(words).map(move |case| case[words - 1])
}

/// A graph is reducible when merging each block into its only predecessor, itself aside, leaves just the entry.
fn collapses(graph: &Graph, entry: u32) -> bool {
    let mut predecessors = Graph::from([(entry, Vec::new())]);
    let mut reached = vec![entry];
    let mut visited = 0;
    while let Some(&block) = reached.get(visited) {
        for &target in graph.get(&block).into_iter().flatten() {
            reached.extend((!predecessors.contains_key(&target)).then_some(target));
            predecessors.entry(target).or_default().push(block);
        }
        visited += 1;
    }

    let mut left = reached.split_off(1);
    let mut merged_into = BTreeMap::new();
    loop {
        let before = left.len();
        left.retain(|&block| {
            let group_of =
                |&member: &u32| std::iter::successors(Some(member), |member| merged_into.get(member).copied()).last();
            let mut sources = predecessors[&block].iter().filter_map(group_of).filter(|&source| source != block);
            let only = sources.next().filter(|&first| sources.all(|other| other == first));
            merged_into.extend(only.map(|source| (block, source)));
            only.is_none()
        });
        if left.len() == before {
            return left.is_empty();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A function whose blocks are numbered from 1, and end in switches with literals of this many words.
    fn function(blocks: &[&[u32]], literal_words: usize) -> Vec<u32> {
        let instruction =
            |op: Op, operands: &[u32]| [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat();
        let mut words = vec![0; 5];
        for (label, targets) in (1..).zip(blocks) {
            words.extend(instruction(Op::Label, &[label]));
            if let [default, cases @ ..] = targets {
                let cases = cases.iter().flat_map(|&target| [1, 0][..literal_words].iter().copied().chain([target]));
                words.extend(instruction(Op::Switch, &[99, *default].into_iter().chain(cases).collect::<Vec<_>>()));
            }
        }
        words
    }

    #[test]
    fn a_loop_with_two_entries_is_irreducible() {
        for literal_words in [1, 2] {
            let irreducible = |blocks| is_irreducible(&function(blocks, literal_words));
            assert!(irreducible(&[&[2, 3], &[3], &[2]]));
            assert!(irreducible(&[&[2], &[3, 4, 5], &[4, 2], &[3], &[]]));
            assert!(!irreducible(&[&[2], &[3, 5], &[3, 4, 2], &[2, 3, 5], &[5]]));
            // Nothing reaches the loop.
            assert!(!irreducible(&[&[], &[3, 4], &[4], &[3]]));
        }
    }
}
