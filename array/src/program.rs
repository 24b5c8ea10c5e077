//! Array programs. Every statement has one shape, so that walks and edits need not know each kind.

use diverge_kernel::{Op, Scalar};
use std::fmt;

/// A handle on an array. It is assigned once, but a scatter changes the array that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    pub id: u32,
    pub scalar: Scalar,
}

impl fmt::Display for Var {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "v{}", self.id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Var(Var),
    /// A literal of width 1, as its bits.
    Const(Scalar, u64),
}

impl Operand {
    /// The mask of an operation that has none.
    pub const UNMASKED: Operand = Operand::Const(Scalar::Bool, 1);

    pub fn number(scalar: Scalar, number: f64) -> Operand {
        Operand::Const(scalar, scalar.encode(number))
    }

    pub fn scalar(self) -> Scalar {
        match self {
            Operand::Var(Var { scalar, .. }) | Operand::Const(scalar, _) => scalar,
        }
    }

    pub fn var(self) -> Option<Var> {
        if let Operand::Var(var) = self { Some(var) } else { None }
    }
}

impl From<Var> for Operand {
    fn from(var: Var) -> Operand {
        Operand::Var(var)
    }
}

/// How a loop, conditional or switch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// As the level says, which is normally by recording it into the kernel.
    Recorded,
    /// Step by step, with a kernel for each step.
    Evaluated,
    /// An evaluated loop that drops its finished lanes.
    Compressed,
}

/// How a scatter-reduction deals with lanes that meet. It does not change the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strategy {
    Auto,
    Direct,
    Local,
    Expand,
}

/// What a statement does. Each variant names its `args`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `values...`: an array in memory.
    Data,
    /// `value`: a literal of this width.
    Full(u32),
    /// 0, 1, 2 and so on, up to this width.
    Arange(u32),
    /// `array`: another handle, which a scatter through either one parts from the other.
    Copy,
    /// `array`: its value with no derivative.
    Detach,
    /// `operands...`: an operation on each lane.
    Map(Op),
    /// `source, index, mask`. Masked lanes give zero.
    Gather,
    /// `target, value, index, mask`
    Scatter,
    /// `target, value, index, mask`
    ScatterReduce(Op, Strategy),
    /// `target, index, mask`: adds one to each counter, and gives each lane what it found there.
    ScatterInc,
    /// `array`
    Reduce(Op),
    /// `array`: the sum of the lanes before each one, and with `inclusive` of itself.
    PrefixSum { inclusive: bool },
    /// `mask`: the positions at which it holds.
    Compress,
    /// `arrays...`: computes them together, with everything that is scheduled.
    Eval,
    /// `arrays...`: has the next evaluation compute them too.
    Schedule,
    /// `array`: puts it in memory, even if it is a literal.
    MakeOpaque,
    /// `array`: ends the handle.
    Drop,
    /// `array`: reads its lanes, which are compared.
    Observe,
    /// `state...`, with a block for the condition and one for the body. No lane iterates more than `bound` times.
    Loop { mode: Mode, bound: u32 },
    /// `condition, arguments...`, with a block for each side.
    If(Mode),
    /// `index, mask, arguments...`, with a block for each case. Masked lanes give zero.
    Switch(Mode),
    /// Freezes its block and calls it this many times. `args` and `results` hold one call after another.
    Freeze(u32),
    /// `inputs...`: the derivative of what its block yields, when every lane of every input grows alike.
    Forward,
    /// `inputs...`: for each, the gradient of the sum of the lanes that its block yields.
    Reverse,
}

impl Kind {
    /// The mode of a loop, conditional or switch: the statements whose blocks run on some lanes only.
    pub fn mode(self) -> Option<Mode> {
        match self {
            Kind::Loop { mode, .. } | Kind::If(mode) | Kind::Switch(mode) => Some(mode),
            _ => None,
        }
    }

    pub fn with_mode(self, mode: Mode) -> Kind {
        match self {
            Kind::Loop { bound, .. } => Kind::Loop { mode, bound },
            Kind::If(_) => Kind::If(mode),
            Kind::Switch(_) => Kind::Switch(mode),
            other => other,
        }
    }

    pub fn is_control_flow(self) -> bool {
        self.mode().is_some()
    }

    pub fn is_derivative(self) -> bool {
        matches!(self, Kind::Forward | Kind::Reverse)
    }

    pub fn is_constructor(self) -> bool {
        matches!(self, Kind::Data | Kind::Full(_) | Kind::Arange(_))
    }

    /// Whether it writes to its first argument.
    pub fn is_scatter(self) -> bool {
        matches!(self, Kind::Scatter | Kind::ScatterReduce(..) | Kind::ScatterInc)
    }

    /// Whether its first argument is indexed, where the others go lane by lane.
    pub fn is_indexed(self) -> bool {
        self == Kind::Gather || self.is_scatter()
    }

    /// Whether it is about its arguments' handles, and not their values.
    pub fn is_directive(self) -> bool {
        matches!(self, Kind::Eval | Kind::Schedule | Kind::MakeOpaque | Kind::Drop | Kind::Observe)
    }

    /// How many arguments come before those that its blocks receive.
    pub fn selectors(self) -> usize {
        match self {
            Kind::If(_) => 1,
            Kind::Switch(_) => 2,
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stmt {
    pub results: Vec<Var>,
    pub kind: Kind,
    pub args: Vec<Operand>,
    /// The names that the arguments have in every block.
    pub params: Vec<Var>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub body: Vec<Stmt>,
    pub yields: Vec<Operand>,
}

impl Stmt {
    /// A statement with no blocks.
    pub fn new(result: Option<Var>, kind: Kind, args: Vec<Operand>) -> Stmt {
        Stmt { results: result.into_iter().collect(), kind, args, params: Vec::new(), blocks: Vec::new() }
    }

    /// Where its mask is among its arguments.
    pub fn mask_position(&self) -> Option<usize> {
        match self.kind {
            Kind::Switch(_) => Some(1),
            kind if kind.is_indexed() => self.args.len().checked_sub(1),
            _ => None,
        }
    }

    /// The width of the array that it makes from nothing.
    pub fn constructed_width(&self) -> Option<usize> {
        match self.kind {
            Kind::Data => Some(self.args.len()),
            Kind::Full(width) | Kind::Arange(width) => Some(width as usize),
            _ => None,
        }
    }

    /// The array that it scatters to.
    pub fn target(&self) -> Option<Var> {
        self.args.first().filter(|_| self.kind.is_scatter())?.var()
    }

    /// Visits itself and every statement inside it, in the order of the text.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        self.blocks.iter().flat_map(|block| &block.body).for_each(|stmt| stmt.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        visit(self);
        self.blocks.iter_mut().flat_map(|block| &mut block.body).for_each(|stmt| stmt.walk_mut(visit));
    }

    /// How many statements it is, with those inside it.
    pub fn size(&self) -> usize {
        1 + self.blocks.iter().flat_map(|block| &block.body).map(Stmt::size).sum::<usize>()
    }

    /// Its arguments and what its blocks yield.
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.args.iter().chain(self.blocks.iter().flat_map(|block| &block.yields)).copied()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.args.iter_mut().chain(self.blocks.iter_mut().flat_map(|block| &mut block.yields))
    }

    /// The variables from outside that its blocks use lane by lane.
    pub fn captures(&self) -> Vec<Var> {
        let (mut defined, mut used) = (Vec::<Var>::new(), Vec::new());
        self.walk(&mut |stmt| {
            defined.extend(stmt.params.iter().chain(&stmt.results));
            let skipped = if std::ptr::eq(stmt, self) { stmt.args.len() } else { stmt.kind.is_indexed().into() };
            used.extend(stmt.operands().skip(skipped).filter_map(Operand::var));
        });
        used.retain(|var| !defined.contains(var));
        used
    }
}

/// Statements with their inputs. Its results are what it observes, and the width of each top-level variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub body: Vec<Stmt>,
}

impl Program {
    /// Every statement, in the order of the text. A place in this list names a statement.
    pub fn statements(&self) -> Vec<&Stmt> {
        let mut all = Vec::new();
        self.body.iter().for_each(|stmt| stmt.walk(&mut |stmt| all.push(stmt)));
        all
    }

    pub fn walk_mut(&mut self, mut visit: impl FnMut(&mut Stmt)) {
        self.body.iter_mut().for_each(|stmt| stmt.walk_mut(&mut visit));
    }

    /// The statements that compute or store something, as opposed to making inputs and reading results.
    pub fn operation_count(&self) -> usize {
        self.statements().iter().filter(|stmt| !stmt.kind.is_constructor() && stmt.kind != Kind::Observe).count()
    }

    /// One more than the highest variable number.
    pub fn variable_count(&self) -> u32 {
        let defined = self.statements().into_iter().flat_map(|stmt| stmt.results.iter().chain(&stmt.params));
        defined.map(|var| var.id.saturating_add(1)).max().unwrap_or(0)
    }
}
