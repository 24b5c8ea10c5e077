//! Control flow as a graph, for a tree and a graph alike. Its blocks borrow the program's statements.

use crate::ir::{BlockId, Body, Case, Expr, Stmt};
use smallvec::SmallVec;

pub struct Flow<'a> {
    /// The entry is first. In a lowered tree, each block comes after those that dominate it.
    pub blocks: Vec<Block<'a>>,
}

pub struct Block<'a> {
    pub stmts: &'a [Stmt],
    pub merge: Option<Merge>,
    pub exit: Exit<'a>,
}

/// Where the construct that a block opens comes together again.
#[derive(Clone, Copy)]
pub enum Merge {
    Selection(usize),
    Loop { merge: usize, continuing: usize },
}

pub type Cases = SmallVec<(u64, usize), 1>;

pub enum Exit<'a> {
    Jump { selector: Option<&'a Expr>, cases: Cases, default: usize },
    Return(Option<&'a Expr>),
    Unreachable,
}

impl<'a> Exit<'a> {
    fn goto(target: usize) -> Exit<'a> {
        Exit::Jump { selector: None, cases: Cases::new(), default: target }
    }

    fn branch(condition: &'a Expr, then: usize, otherwise: usize) -> Exit<'a> {
        Exit::Jump { selector: Some(condition), cases: [(1, then)].into(), default: otherwise }
    }

    pub fn expr(&self) -> Option<&'a Expr> {
        match *self {
            Exit::Jump { selector: expr, .. } | Exit::Return(expr) => expr,
            Exit::Unreachable => None,
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> {
        let (cases, default) = match self {
            Exit::Jump { cases, default, .. } => (&cases[..], Some(*default)),
            _ => (&[][..], None),
        };
        cases.iter().map(|&(_, target)| target).chain(default)
    }
}

impl<'a> Flow<'a> {
    /// With `direct_exits`, an `if` that only breaks or continues branches straight there.
    pub fn new(body: &'a Body, direct_exits: bool) -> Flow<'a> {
        match body {
            Body::Graph(blocks) => Flow { blocks: blocks.iter().map(|stmts| graph_block(stmts)).collect() },
            Body::Tree(stmts) => {
                let mut lowering = Lowering { blocks: Vec::new(), labels: Vec::new(), direct_exits };
                let entry = lowering.label();
                lowering.labels[entry].is_reached = true;
                lowering.list(entry, stmts, Targets::default(), Exit::Return(None));
                lowering.finish()
            }
        }
    }
}

fn graph_block(stmts: &[Stmt]) -> Block<'_> {
    let (last, stmts) = stmts.split_last().unwrap_or((&Stmt::Unreachable, &[]));
    let exit = match last {
        Stmt::Jump { selector, cases, default } => {
            let cases = cases.iter().map(|&(label, BlockId(target))| (label, target)).collect();
            Exit::Jump { selector: selector.as_ref(), cases, default: default.0 }
        }
        Stmt::Return(value) => Exit::Return(value.as_ref()),
        _ => Exit::Unreachable,
    };
    Block { stmts, merge: None, exit }
}

#[derive(Clone, Copy, Default)]
struct Label {
    position: usize,
    is_reached: bool,
}

#[derive(Clone, Copy, Default)]
struct Targets {
    on_break: usize,
    on_continue: usize,
}

/// Blocks name each other by label until `finish` turns labels into positions.
struct Lowering<'a> {
    blocks: Vec<Block<'a>>,
    labels: Vec<Label>,
    direct_exits: bool,
}

impl<'a> Lowering<'a> {
    fn label(&mut self) -> usize {
        self.labels.push(Label::default());
        self.labels.len() - 1
    }

    fn place(&mut self, label: usize, stmts: &'a [Stmt], merge: Option<Merge>, exit: Exit<'a>) {
        self.labels[label].position = self.blocks.len();
        exit.targets().for_each(|target| self.labels[target].is_reached = true);
        self.blocks.push(Block { stmts, merge, exit });
    }

    /// Lowers statements that start at `label` and go on to `end`. Those that nothing reaches are left out.
    fn list(&mut self, mut label: usize, mut stmts: &'a [Stmt], targets: Targets, end: Exit<'a>) {
        while self.labels[label].is_reached {
            let (run, rest) = stmts.split_at(stmts.iter().take_while(|stmt| stmt.is_straight()).count());
            let Some((stmt, rest)) = rest.split_first() else { return self.place(label, run, None, end) };
            stmts = rest;
            label = match stmt {
                Stmt::If { condition, then, otherwise } => {
                    self.conditional(label, run, condition, [then, otherwise], targets)
                }
                Stmt::Switch { selector, cases } => self.switch(label, run, selector, cases, targets),
                Stmt::Loop { body, continuing, break_if } => {
                    self.repeat(label, run, body, continuing, break_if.as_ref())
                }
                Stmt::Break => return self.place(label, run, None, Exit::goto(targets.on_break)),
                Stmt::Continue => return self.place(label, run, None, Exit::goto(targets.on_continue)),
                Stmt::Return(value) => return self.place(label, run, None, Exit::Return(value.as_ref())),
                _ => break,
            };
        }
        self.place(label, &[], None, Exit::Unreachable);
    }

    fn conditional(
        &mut self,
        at: usize,
        run: &'a [Stmt],
        condition: &'a Expr,
        arms: [&'a [Stmt]; 2],
        targets: Targets,
    ) -> usize {
        let next = self.label();
        let direct = arms.map(|arm| match arm {
            [] => Some(next),
            [Stmt::Break] => Some(targets.on_break),
            [Stmt::Continue] => Some(targets.on_continue),
            _ => None,
        });
        if let (true, [Some(then), Some(otherwise)]) = (self.direct_exits, direct)
            && (then == next) != (otherwise == next)
        {
            self.place(at, run, None, Exit::branch(condition, then, otherwise));
            return next;
        }
        let starts = [self.label(), if arms[1].is_empty() { next } else { self.label() }];
        self.place(at, run, Some(Merge::Selection(next)), Exit::branch(condition, starts[0], starts[1]));
        for (start, arm) in starts.into_iter().zip(arms).filter(|&(start, _)| start != next) {
            self.list(start, arm, targets, Exit::goto(next));
        }
        next
    }

    fn switch(&mut self, at: usize, run: &'a [Stmt], selector: &'a Expr, cases: &'a [Case], targets: Targets) -> usize {
        let next = self.label();
        let starts: Vec<usize> = cases.iter().map(|_| self.label()).collect();
        let labelled =
            cases.iter().zip(&starts).flat_map(|(case, &start)| case.labels.iter().map(move |&label| (label, start)));
        let default = cases.iter().position(|case| case.is_default).map_or(next, |index| starts[index]);
        let exit = Exit::Jump { selector: Some(selector), cases: labelled.collect(), default };
        self.place(at, run, Some(Merge::Selection(next)), exit);
        for (index, case) in cases.iter().enumerate() {
            let after = starts.get(index + 1).copied().filter(|_| case.falls_through).unwrap_or(next);
            self.list(starts[index], &case.body, Targets { on_break: next, ..targets }, Exit::goto(after));
        }
        next
    }

    fn repeat(
        &mut self,
        at: usize,
        run: &'a [Stmt],
        body: &'a [Stmt],
        continuing: &'a [Stmt],
        break_if: Option<&'a Expr>,
    ) -> usize {
        let [header, start, latch, next] = std::array::from_fn(|_| self.label());
        let targets = Targets { on_break: next, on_continue: latch };
        self.place(at, run, None, Exit::goto(header));
        self.place(header, &[], Some(Merge::Loop { merge: next, continuing: latch }), Exit::goto(start));
        self.list(start, body, targets, Exit::goto(latch));
        if self.labels[latch].is_reached {
            let again = break_if.map_or(Exit::goto(header), |condition| Exit::branch(condition, next, header));
            self.list(latch, continuing, targets, again);
        } else {
            // SPIR-V wants a back edge even in a loop that never repeats.
            self.place(latch, &[], None, Exit::goto(header));
        }
        next
    }

    fn finish(mut self) -> Flow<'a> {
        let resolve = |label: &mut usize| *label = self.labels[*label].position;
        for block in &mut self.blocks {
            match &mut block.merge {
                Some(Merge::Selection(merge)) => resolve(merge),
                Some(Merge::Loop { merge, continuing }) => [merge, continuing].into_iter().for_each(resolve),
                None => {}
            }
            if let Exit::Jump { cases, default, .. } = &mut block.exit {
                cases.iter_mut().map(|(_, target)| target).chain([default]).for_each(resolve);
            }
        }
        Flow { blocks: self.blocks }
    }
}
