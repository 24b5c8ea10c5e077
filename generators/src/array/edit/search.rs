//! The search for a smaller program that still fails.

use super::passes::{self, Pass};
use super::{Judged, renumber};
use diverge_array::{Kind, OPERATIONS, Operand, Program, SCALARS, Strategy};
use rustc_hash::FxHashSet;

/// The smallest program that the search finds. `still_fails` ends it early by answering `None`.
/// Every candidate is defined.
pub fn shrink(start: &Judged, still_fails: &mut dyn FnMut(&Judged) -> Option<bool>) -> Judged {
    let mut search = Search { best: start.clone(), tried: FxHashSet::default(), still_fails };
    search.run();
    search.best
}

struct Search<'a> {
    best: Judged,
    tried: FxHashSet<Program>,
    still_fails: &'a mut dyn FnMut(&Judged) -> Option<bool>,
}

impl Search<'_> {
    fn run(&mut self) -> Option<()> {
        loop {
            let before = cost(&self.best.program);
            for &pass in passes::STRUCTURE {
                self.sweep(pass)?;
            }
            // Details are many and each gains little, so they wait until the structure stands.
            if cost(&self.best.program) == before {
                for &pass in passes::DETAILS {
                    self.sweep(pass)?;
                }
            }
            if cost(&self.best.program) == before {
                return Some(());
            }
        }
    }

    /// Applies a pass at every place, users before what they use.
    fn sweep(&mut self, pass: Pass) -> Option<()> {
        let count = |search: &Self| search.best.program.statements().len();
        let mut from_end = 0;
        while from_end < count(self) {
            let mut is_smaller = false;
            for candidate in pass(&self.best, count(self) - 1 - from_end) {
                is_smaller = self.attempt(candidate)?;
                if is_smaller {
                    break;
                }
            }
            from_end += usize::from(!is_smaller);
        }
        Some(())
    }

    fn attempt(&mut self, mut candidate: Program) -> Option<bool> {
        renumber(&mut candidate.body, &mut 0);
        if cost(&candidate) >= cost(&self.best.program) || !self.tried.insert(candidate.clone()) {
            return Some(false);
        }
        let Some(judged) = Judged::new(candidate) else { return Some(false) };
        let fails = (self.still_fails)(&judged)?;
        if fails {
            self.best = judged;
        }
        Some(fails)
    }
}

/// Orders programs by their statements, then their operands, then their lanes, then how plain the rest is.
fn cost(program: &Program) -> [usize; 4] {
    let mut cost = [0; 4];
    for stmt in program.statements() {
        let scalar_rank = |scalar| SCALARS.iter().position(|&other| other == scalar).unwrap_or(0);
        let kind_rank = match stmt.kind {
            Kind::Map(op) | Kind::Reduce(op) | Kind::ScatterReduce(op, _) => {
                let rank = OPERATIONS.iter().position(|operation| operation.op == op).unwrap_or(0);
                rank + usize::from(matches!(stmt.kind, Kind::ScatterReduce(_, strategy) if strategy != Strategy::Auto))
            }
            Kind::Full(width) => 8 * width as usize,
            Kind::Arange(width) => 8 * width as usize + 5,
            Kind::Schedule | Kind::MakeOpaque | Kind::PrefixSum { inclusive: true } | Kind::Reverse => 1,
            kind => kind.mode().map_or(0, |mode| mode as usize),
        };
        let operand_rank = |(position, operand)| match operand {
            Operand::UNMASKED if Some(position) == stmt.mask_position() => 0,
            Operand::Const(scalar, bits) => match scalar.to_f64(bits) {
                0.0 => 1,
                1.0 => 2,
                number => {
                    if number.fract() == 0.0 && (0.0..100.0).contains(&number) {
                        3
                    } else {
                        4
                    }
                }
            },
            Operand::Var(_) => 5,
        };
        let width = stmt.constructed_width();
        cost[0] += if width.is_some() { 1 } else { 2 + 2 * stmt.blocks.len() };
        cost[1] += if width.is_some() { 0 } else { stmt.operands().count() + stmt.results.len() };
        cost[2] += width.map_or(0, |width| if width == 0 { 3 } else { width });
        cost[3] += kind_rank + stmt.operands().enumerate().map(operand_rank).sum::<usize>();
        cost[3] += 100 * stmt.results.iter().map(|var| scalar_rank(var.scalar)).sum::<usize>();
    }
    cost
}
