//! Predecessors, dominators and loops of a [`Flow`].

use crate::flow::{Exit, Flow};
use smallvec::SmallVec;

const UNREACHED: usize = usize::MAX;

pub struct Dominance {
    /// The blocks that the entry reaches, in reverse postorder.
    pub order: Vec<usize>,
    /// Each block's distinct predecessors, reached or not.
    pub predecessors: Vec<SmallVec<usize, 2>>,
    rank: Vec<usize>,
    parent: Vec<usize>,
}

impl Dominance {
    pub fn new(flow: &Flow) -> Dominance {
        let count = flow.blocks.len();
        let mut predecessors = vec![SmallVec::<usize, 2>::new(); count];
        for (index, block) in flow.blocks.iter().enumerate() {
            for target in block.exit.targets() {
                if predecessors[target].last() != Some(&index) {
                    predecessors[target].push(index);
                }
            }
        }
        let order = reverse_postorder(flow);
        let mut rank = vec![UNREACHED; count];
        order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
        let mut dominance = Dominance { order, predecessors, rank, parent: vec![UNREACHED; count] };
        dominance.parent[0] = 0;
        while dominance.refine() {}
        dominance
    }

    /// One round of the iteration of Cooper, Harvey and Kennedy. Returns whether anything changed.
    fn refine(&mut self) -> bool {
        let mut changed = false;
        for &block in &self.order[1..] {
            let known = self.predecessors[block].iter().copied().filter(|&from| self.parent[from] != UNREACHED);
            let parent = known.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(UNREACHED);
            changed |= std::mem::replace(&mut self.parent[block], parent) != parent;
        }
        changed
    }

    fn common_dominator(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            let later = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
            *later = self.parent[*later];
        }
        a
    }

    pub fn is_reached(&self, block: usize) -> bool {
        self.rank[block] != UNREACHED
    }

    /// The immediate dominator of a reached block. The entry's is itself.
    pub fn parent(&self, block: usize) -> usize {
        self.parent[block]
    }

    pub fn dominates(&self, a: usize, b: usize) -> bool {
        self.is_reached(a) && self.is_reached(b) && self.common_dominator(a, b) == a
    }

    pub fn reached_predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.predecessors[block].iter().copied().filter(|&from| self.is_reached(from))
    }

    pub fn is_back_edge(&self, from: usize, to: usize) -> bool {
        self.rank[to] <= self.rank[from] && self.dominates(to, from)
    }

    /// Visits each block from which one of `starts` can be reached. `enter` says whether to go on through a block.
    pub fn search_backwards(&self, starts: impl Iterator<Item = usize>, mut enter: impl FnMut(usize) -> bool) {
        let mut pending: Vec<usize> = starts.collect();
        while let Some(block) = pending.pop() {
            if enter(block) {
                pending.extend(self.reached_predecessors(block));
            }
        }
    }

    /// For each block, whether control can get from it out of the function.
    pub fn can_leave(&self, flow: &Flow) -> Vec<bool> {
        let mut leaves = vec![false; flow.blocks.len()];
        let exits = self.order.iter().copied().filter(|&block| !matches!(flow.blocks[block].exit, Exit::Jump { .. }));
        self.search_backwards(exits, |block| !std::mem::replace(&mut leaves[block], true));
        leaves
    }

    /// The reached blocks with each loop in one piece, and after each loop a `(header, true)` that stands for its
    /// back edges. Lanes that always run the earliest block come together wherever structured flow does.
    pub fn convergent_order(&self) -> Vec<(usize, bool)> {
        let mut keys = vec![SmallVec::<usize, 4>::new(); self.rank.len()];
        let mut entries = Vec::with_capacity(self.order.len() + 4);
        for &block in &self.order {
            let rank = self.rank[block];
            keys[block].push(rank);
            entries.push((keys[block].clone(), block, false));
            let latches = self.reached_predecessors(block).filter(|&from| self.is_back_edge(from, block));
            let mut latches = latches.peekable();
            if latches.peek().is_some() {
                entries.push((keys[block].iter().copied().chain([usize::MAX]).collect(), block, true));
                self.search_backwards(latches, |member| {
                    let is_new = keys[member].last() != Some(&rank);
                    keys[member].extend(is_new.then_some(rank));
                    is_new
                });
            }
        }
        entries.sort_unstable();
        entries.into_iter().map(|(_, block, is_latch)| (block, is_latch)).collect()
    }
}

fn reverse_postorder(flow: &Flow) -> Vec<usize> {
    let mut seen = vec![false; flow.blocks.len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut path = vec![(0, flow.blocks[0].exit.targets())];
    seen[0] = true;
    while let Some((block, targets)) = path.last_mut() {
        if let Some(next) = targets.find(|&target| !std::mem::replace(&mut seen[target], true)) {
            path.push((next, flow.blocks[next].exit.targets()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}
