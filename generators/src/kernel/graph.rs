//! Random block graphs: any block may jump to any other but the first.

use super::builder::Builder;
use super::choices::when;
use diverge_kernel::*;

/// How often an invocation may take a counted jump backwards, in all.
const BACKWARD_JUMPS: u32 = 6;

impl Builder<'_, '_> {
    pub fn graphs(mut self) -> Program {
        self.features.insert(Construct::Graph);
        self.globals();
        self.functions(|builder, is_entry| Body::Graph(builder.blocks(is_entry)))
    }

    fn blocks(&mut self, is_entry: bool) -> Vec<Vec<Stmt>> {
        let last = self.choices.between(1, if is_entry { 10 } else { 5 }) as usize;
        self.open_function();
        let jumps = self.variable(Type::U32, Some([0].as_slice().into()));
        let mut blocks = vec![std::mem::take(&mut self.stmts)];
        self.context.trips = 2;
        for index in 0..last {
            let block = self.scope(self.context, |builder| {
                (0..builder.choices.weighted(&[(3, 0), (4, 1), (2, 2)])).for_each(|_| builder.straight_stmt());
                Some(builder.terminator(index, last, &jumps))
            });
            if index == 0 { blocks[0].extend(block) } else { blocks.push(block) }
        }
        self.context.trips = 1;
        blocks.push(self.scope(self.context, |builder| {
            let exit = builder.close_function(is_entry);
            builder.observe_unread(0);
            exit.or(Some(Stmt::Return(None)))
        }));
        blocks
    }

    fn terminator(&mut self, index: usize, last: usize, jumps: &Expr) -> Stmt {
        let mut later =
            || BlockId(if self.choices.chance(40) { index + 1 + self.choices.below(last - index) } else { index + 1 });
        let (next, other) = (later(), later());
        let earlier = BlockId(1 + self.choices.below(index));
        let (loops, endless) = (index > 0 && self.has(Construct::Loop), index > 0 && self.has(Construct::EndlessLoop));
        let options = [
            (3, 0),
            (8, 1),
            (when(self.has(Construct::Switch), 2), 2),
            (when(loops, 5), 3),
            (when(endless, 3), 4),
            (when(endless, 1), 5),
            (when(index > 0 && self.has(Construct::EarlyReturn), 1), 6),
        ];
        match self.choices.weighted(&options) {
            0 => Stmt::goto(next),
            1 => Stmt::branch(self.condition(), other, BlockId(index + 1)),
            2 => {
                let (selector, labels) = self.selector();
                let count = self.choices.below(4);
                let cases =
                    labels[..count].iter().map(|&label| (label, BlockId(index + 1 + self.choices.below(last - index))));
                Stmt::Jump { cases: cases.collect(), selector: Some(selector), default: next }
            }
            3 => {
                self.push(Stmt::Store {
                    target: jumps.clone(),
                    value: Expr::op(Op::Add, [jumps.clone(), Expr::u32(1)]),
                });
                let has_jumps_left = Expr::op(Op::Lt, [jumps.clone(), Expr::u32(BACKWARD_JUMPS)]);
                Stmt::branch(Expr::op(Op::And, [has_jumps_left, self.condition()]), earlier, next)
            }
            4 => Stmt::goto(earlier),
            5 => Stmt::branch(self.condition(), earlier, next),
            _ => self.return_stmt(),
        }
    }
}
