//! LLVM's own operators, by their codes in the bitcode. Where LLVM gives no result they give Direct3D's: such a result
//! may be computed and then not used.

use crate::types::{Type, mask, signed};
use crate::{Error, Result, invalid};
use diverge_kernel::Scalar;
use std::cmp::Ordering::{Equal, Greater, Less};

fn unknown() -> Error {
    invalid("an operator does not exist for its operands")
}

pub fn integer(operator: u64, bits: u32, a: u64, b: u64) -> Result<u64> {
    let (signed_a, signed_b, amount) = (signed(a, bits), signed(b, bits), b % u64::from(bits));
    let result = match operator {
        0 => a.wrapping_add(b),
        1 => a.wrapping_sub(b),
        2 => a.wrapping_mul(b),
        3..=6 if signed_b == 0 => u64::MAX,
        3 => a / b,
        4 => signed_a.wrapping_div(signed_b) as u64,
        5 => a % b,
        6 => signed_a.wrapping_rem(signed_b) as u64,
        7 => a << amount,
        8 => a >> amount,
        9 => (signed_a >> amount) as u64,
        10 => a & b,
        11 => a | b,
        12 => a ^ b,
        _ => return Err(unknown()),
    };
    Ok(result & mask(bits))
}

pub fn float(operator: u64, scalar: Scalar, a: u64, b: u64) -> Result<u64> {
    let (a, b) = (scalar.to_f64(a), scalar.to_f64(b));
    Ok(scalar.encode(match operator {
        0 => a + b,
        1 => a - b,
        2 => a * b,
        4 => a / b,
        6 => a % b,
        _ => return Err(unknown()),
    }))
}

pub fn compare(predicate: u64, ty: &Type, a: u64, b: u64) -> Result<bool> {
    if let (Type::Float(scalar), 0..16) = (ty, predicate) {
        // A predicate on floats has one bit for each way that they can be ordered.
        let bit = match scalar.to_f64(a).partial_cmp(&scalar.to_f64(b)) {
            Some(Equal) => 1,
            Some(Greater) => 2,
            Some(Less) => 4,
            None => 8,
        };
        return Ok(predicate & bit != 0);
    }
    let order = if predicate < 38 { a.cmp(&b) } else { signed(a, ty.bits()).cmp(&signed(b, ty.bits())) };
    Ok(match predicate {
        32 => order.is_eq(),
        33 => order.is_ne(),
        34 | 38 => order.is_gt(),
        35 | 39 => order.is_ge(),
        36 | 40 => order.is_lt(),
        37 | 41 => order.is_le(),
        _ => return Err(unknown()),
    })
}

pub fn cast(operator: u64, value: u64, from: &Type, to: &Type) -> Result<u64> {
    let result = match (operator, from, to) {
        // trunc, zext, bitcast and addrspacecast
        (0 | 1 | 11 | 12, ..) => value,
        // sext
        (2, ..) => signed(value, from.bits()) as u64,
        // fptoui and fptosi
        (3, Type::Float(from), _) => (from.to_f64(value) as u64).min(mask(to.bits())),
        (4, Type::Float(from), _) => {
            let most = (mask(to.bits()) >> 1) as i64;
            (from.to_f64(value) as i64).clamp(!most, most) as u64
        }
        // uitofp and sitofp
        (5, _, Type::Float(to)) => to.encode(value as f64),
        (6, _, Type::Float(to)) => to.encode(signed(value, from.bits()) as f64),
        // fptrunc and fpext
        (7 | 8, Type::Float(from), Type::Float(to)) => to.encode(from.to_f64(value)),
        (9 | 10, ..) => return Err(invalid("ptrtoint and inttoptr are not allowed (INSTR.ALLOWED)")),
        _ => return Err(unknown()),
    };
    Ok(result & mask(to.bits()))
}

/// What `atomicrmw` leaves in memory.
pub fn atomic(operator: u64, bits: u32, old: u64, value: u64) -> Result<u64> {
    let (signed_old, signed_value) = (signed(old, bits), signed(value, bits));
    let result = match operator {
        0 => value,
        1 => old.wrapping_add(value),
        2 => old.wrapping_sub(value),
        3 => old & value,
        4 => !(old & value),
        5 => old | value,
        6 => old ^ value,
        7 => signed_old.max(signed_value) as u64,
        8 => signed_old.min(signed_value) as u64,
        9 => old.max(value),
        10 => old.min(value),
        _ => return Err(unknown()),
    };
    Ok(result & mask(bits))
}
