//! Defects planted on purpose, which show that a fuzzer can find their kind. Only
//! [`Engine::with_fault`](crate::Engine::with_fault) turns one on.

spelled! {
    Fault:
    /// Differentiating a recorded loop or call fails when one of its inputs is an intermediate result.
    UnknownVariable "unknown-variable",
    /// A frozen function returns a literal at the width that it was recorded with.
    LiteralWidth "literal-width",
    /// `scatter_inc` under a literal false mask returns width 0.
    MaskedScatterInc "masked-scatter-inc",
    /// A scatter writes in place although another handle shares the array.
    ScatterAlias "scatter-alias",
    /// A kernel reads an array without waiting for a scatter to it.
    StaleRead "stale-read",
    /// Folding away an operation forgets that the literal operand was the wider one.
    FoldedBroadcast "folded-broadcast",
    /// `0 - x` folds to `x`.
    ZeroMinus "zero-minus",
    /// Folding treats signed literals as unsigned.
    FoldUnsigned "fold-unsigned",
    /// Value numbering takes two different operations on the same operands for one.
    NumberingIgnoresOperation "numbering-ignores-operation",
    /// Masked lanes of a gather give 1.
    GatherMask "gather-mask",
    /// The lanes after the last whole group of eight are not computed.
    TailLanes "tail-lanes",
    /// A recorded loop runs its body once before it tests its condition.
    LoopTestsLate "loop-tests-late",
    /// Scatters ignore the mask of a recorded conditional or call.
    BranchScatter "branch-scatter",
    /// A recorded call with three or more targets takes the first in place of the last.
    LastCallee "last-callee",
    /// Reverse mode gives a broadcast operand the largest of its lanes' gradients, not their sum.
    BroadcastGradient "broadcast-gradient",
    /// Reverse mode overwrites where a gather read one element twice.
    GatherGradient "gather-gradient",
    /// `detach` does nothing.
    DetachLeaks "detach-leaks",
    /// A prefix sum loses its carry after every eight elements.
    PrefixCarry "prefix-carry",
    /// A minimum or maximum over an array starts from zero.
    ReductionIdentity "reduction-identity",
    /// A frozen function replays on the inputs that it was recorded with.
    FrozenInput "frozen-input",
    /// Square roots are off by one part in a thousand.
    CoarseSqrt "coarse-sqrt",
}
