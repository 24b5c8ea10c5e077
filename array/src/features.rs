//! Features: what a program uses. The generator draws on a set of them, stages declare the ones they lack,
//! and a wrong result is known by the ones it needs.

use crate::{Kind, Mode, OPERATIONS, Operand, Program, Stmt, Strategy, Var};
use diverge_kernel::{Op, Scalar};
use std::fmt;

macro_rules! constructs {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A feature other than an operation on lanes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Construct {
            $($(#[$doc])* $variant,)*
        }

        const CONSTRUCTS: &[(Construct, &str)] = &[$((Construct::$variant, $name)),*];
    };
}

constructs! {
    Signed = "signed",
    Int64 = "int64",
    Float32 = "float32",
    Float64 = "float64",
    /// A literal array or operand, which the JIT may fold.
    Literal = "literal",
    Arange = "arange",
    /// An input of width 0.
    Empty = "empty",
    Copy = "copy",
    Gather = "gather",
    Scatter = "scatter",
    ScatterReduce = "scatter-reduce",
    ScatterStrategy = "scatter-strategy",
    ScatterInc = "scatter-inc",
    Mask = "mask",
    Reduce = "reduce",
    /// A reduction by `and` or `or`.
    LogicalReduce = "logical-reduce",
    PrefixSum = "prefix-sum",
    Compress = "compress",
    Eval = "eval",
    MakeOpaque = "make-opaque",
    Drop = "drop",
    Loop = "loop",
    If = "if",
    Switch = "switch",
    /// A loop, conditional or switch that is recorded into the kernel.
    Recorded = "recorded",
    Evaluated = "evaluated",
    Compressed = "compressed",
    Freeze = "freeze",
    /// A frozen function computes on a width that does not come from its arguments.
    FrozenFixedWidth = "frozen-fixed-width",
    Forward = "forward",
    Reverse = "reverse",
    Detach = "detach",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    Construct(Construct),
    Op(Op),
}

impl From<Construct> for Feature {
    fn from(construct: Construct) -> Feature {
        Feature::Construct(construct)
    }
}

impl From<Op> for Feature {
    fn from(op: Op) -> Feature {
        Feature::Op(op)
    }
}

impl Feature {
    pub fn all() -> impl Iterator<Item = Feature> {
        let constructs = CONSTRUCTS.iter().map(|&(construct, _)| construct.into());
        constructs.chain(OPERATIONS.iter().map(|operation| operation.op.into()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Feature::Construct(construct) => CONSTRUCTS[construct as usize].1,
            Feature::Op(op) => op.name(),
        }
    }

    pub fn named(name: &str) -> Option<Feature> {
        Feature::all().find(|feature| feature.name() == name)
    }

    fn bit(self) -> u128 {
        const { assert!(CONSTRUCTS.len() + Op::ALL.len() <= 128) };
        1 << match self {
            Feature::Construct(construct) => construct as usize,
            Feature::Op(op) => CONSTRUCTS.len() + op as usize,
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A set of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(u128);

impl<F: Into<Feature>> FromIterator<F> for Features {
    fn from_iter<I: IntoIterator<Item = F>>(features: I) -> Features {
        Features(features.into_iter().fold(0, |bits, feature| bits | feature.into().bit()))
    }
}

impl Features {
    pub fn all() -> Features {
        Feature::all().collect()
    }

    pub fn has(self, feature: impl Into<Feature>) -> bool {
        self.0 & feature.into().bit() != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn with(self, other: Features) -> Features {
        Features(self.0 | other.0)
    }

    pub fn without(self, other: Features) -> Features {
        Features(self.0 & !other.0)
    }

    pub fn within(self, other: Features) -> Features {
        Features(self.0 & other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::all().filter(move |&feature| self.has(feature))
    }

    pub fn of_scalar(scalar: Scalar) -> Features {
        let constructs: &[_] = match scalar {
            Scalar::I32 => &[Construct::Signed],
            Scalar::U64 => &[Construct::Int64],
            Scalar::I64 => &[Construct::Signed, Construct::Int64],
            Scalar::F32 => &[Construct::Float32],
            Scalar::F64 => &[Construct::Float64],
            _ => &[],
        };
        constructs.iter().copied().collect()
    }

    pub fn of_kind(kind: Kind) -> Features {
        let construct = match kind {
            Kind::Map(op) => return [op].into_iter().collect(),
            Kind::Data | Kind::Observe => return Features::default(),
            Kind::Full(_) => Construct::Literal,
            Kind::Arange(_) => Construct::Arange,
            Kind::Copy => Construct::Copy,
            Kind::Detach => Construct::Detach,
            Kind::Gather => Construct::Gather,
            Kind::Scatter => Construct::Scatter,
            Kind::ScatterReduce(..) => Construct::ScatterReduce,
            Kind::ScatterInc => Construct::ScatterInc,
            Kind::Reduce(_) => Construct::Reduce,
            Kind::PrefixSum { .. } => Construct::PrefixSum,
            Kind::Compress => Construct::Compress,
            Kind::Eval | Kind::Schedule => Construct::Eval,
            Kind::MakeOpaque => Construct::MakeOpaque,
            Kind::Drop => Construct::Drop,
            Kind::Loop { .. } => Construct::Loop,
            Kind::If(_) => Construct::If,
            Kind::Switch(_) => Construct::Switch,
            Kind::Freeze(_) => Construct::Freeze,
            Kind::Forward => Construct::Forward,
            Kind::Reverse => Construct::Reverse,
        };
        let variant = match kind {
            Kind::ScatterReduce(_, strategy) => (strategy != Strategy::Auto).then_some(Construct::ScatterStrategy),
            Kind::Reduce(Op::And | Op::Or) => Some(Construct::LogicalReduce),
            _ => kind.mode().map(|mode| match mode {
                Mode::Recorded => Construct::Recorded,
                Mode::Evaluated => Construct::Evaluated,
                Mode::Compressed => Construct::Compressed,
            }),
        };
        variant.into_iter().chain([construct]).collect()
    }

    /// What each statement uses, by its place in [`Program::statements`].
    pub fn of_statements(program: &Program) -> Vec<Features> {
        let fixed: Vec<_> = program.body.iter().flat_map(computes_on_fixed_widths).collect();
        let of_statement = |stmt: &Stmt| {
            let mask = stmt.mask_position();
            let is_literal = |(position, operand): (usize, Operand)| {
                operand.var().is_none() && !(Some(position) == mask && operand == Operand::UNMASKED)
            };
            let constructs = [
                (Construct::Literal, stmt.kind != Kind::Data && stmt.operands().enumerate().any(is_literal)),
                (Construct::Empty, stmt.constructed_width() == Some(0)),
                (Construct::Mask, mask.is_some_and(|position| stmt.args[position] != Operand::UNMASKED)),
                (Construct::FrozenFixedWidth, fixed.iter().any(|&other| std::ptr::eq(other, stmt))),
            ];
            let own: Features =
                constructs.into_iter().filter(|&(_, used)| used).map(|(construct, _)| construct).collect();
            let scalars = stmt.operands().map(Operand::scalar).chain(stmt.results.iter().map(|var| var.scalar));
            scalars.map(Features::of_scalar).fold(own.with(Features::of_kind(stmt.kind)), Features::with)
        };
        program.statements().into_iter().map(of_statement).collect()
    }

    pub fn of(program: &Program) -> Features {
        Features::of_statements(program).into_iter().fold(Features::default(), Features::with)
    }
}

/// The statements of a frozen function that compute on a width of their own. A JIT that infers widths from those of
/// the arguments cannot tell such a width from one that only happens to match. Returning a literal computes nothing.
fn computes_on_fixed_widths(frozen: &Stmt) -> Vec<&Stmt> {
    let (mut found, mut wide_literals, mut from_arguments) = (Vec::new(), Vec::<Var>::new(), Vec::<Var>::new());
    if !matches!(frozen.kind, Kind::Freeze(_)) {
        return found;
    }
    frozen.walk(&mut |stmt| {
        let uses =
            |operands: &[Operand], vars: &[Var]| operands.iter().filter_map(|o| o.var()).any(|var| vars.contains(&var));
        let is_frozen = std::ptr::eq(stmt, frozen);
        let follows = is_frozen || uses(&stmt.args[stmt.kind.is_indexed().into()..], &from_arguments);
        let is_wide = stmt.constructed_width().is_some_and(|width| width != 1);
        let uses_literal = !is_frozen && uses(&stmt.operands().collect::<Vec<_>>(), &wide_literals);
        if uses_literal || (!follows && stmt.kind.is_indexed()) || (is_wide && matches!(stmt.kind, Kind::Arange(_))) {
            found.push(stmt);
        }
        wide_literals.extend(stmt.results.iter().filter(|_| is_wide));
        from_arguments.extend(stmt.params.iter().chain(&stmt.results).filter(|_| follows));
    });
    found
}
