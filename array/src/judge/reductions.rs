//! Operations on whole arrays.

use super::{Dual, Reason};
use diverge_kernel::interp::Undefined;
use diverge_kernel::scalar::Judged;
use diverge_kernel::{Op, Scalar};

pub(super) fn reduce(op: Op, lanes: &[Dual], scalar: Scalar) -> Result<Dual, Reason> {
    let Some((first, rest)) = lanes.split_first() else { return Ok(identity(op, scalar)?.into()) };
    let mut result = rest.iter().try_fold(first.clone(), |sum, lane| Dual::apply(op, &[&sum, lane], scalar))?;
    if op == Op::Mul && !result.slopes.is_empty() {
        // Dividing the product by each factor is as good a derivative as multiplying the others, but it rounds.
        let one = Judged::number(scalar, 1.0)?;
        result.slopes = result.scaled_slopes(Judged::apply(Op::Div, &[one, one])?)?;
    }
    Ok(result)
}

fn identity(op: Op, scalar: Scalar) -> Result<Judged, Undefined> {
    let lowest = u64::from(scalar.is_signed()) << (scalar.bits() - 1);
    match op {
        Op::Mul => Judged::number(scalar, 1.0),
        Op::And => Judged::load(scalar, scalar.mask()),
        Op::Min | Op::Max if scalar.is_float() => Err(Undefined::Overflow),
        Op::Min => Judged::load(scalar, scalar.mask() ^ lowest),
        Op::Max => Judged::load(scalar, lowest),
        _ => Ok(Judged::zero(scalar)),
    }
}

pub(super) fn prefix_sums(lanes: &[Dual], inclusive: bool, scalar: Scalar) -> Result<Vec<Dual>, Reason> {
    let mut sums = vec![Dual::from(Judged::zero(scalar))];
    for (before, lane) in lanes.iter().enumerate() {
        sums.push(Dual::apply(Op::Add, &[&sums[before], lane], scalar)?);
    }
    sums.remove(if inclusive { 0 } else { lanes.len() });
    Ok(sums)
}

pub(super) fn compress(mask: &[Dual]) -> Result<Vec<Dual>, Reason> {
    let positions = (0..).zip(mask).filter(|(_, lane)| lane.is_true());
    positions.map(|(position, _)| Ok(Judged::load(Scalar::U32, position)?.into())).collect()
}
