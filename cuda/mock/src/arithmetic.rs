//! Instructions that make a value of their operands. A register holds its bits, with anything above its type's.

use crate::parse::Instr;
use crate::{Error, Result};
use diverge_kernel::Scalar;
use std::cmp::Ordering;

/// Fills a register as a load or conversion of this type does.
pub fn extended(ty: Scalar, bits: u64) -> u64 {
    if ty.is_signed() { ty.sign_extend(bits & ty.mask()) as u64 } else { bits & ty.mask() }
}

fn whole(ty: Scalar, bits: u64) -> i128 {
    ty.to_integer(bits & ty.mask())
}

fn real(ty: Scalar, bits: u64) -> f64 {
    ty.to_f64(bits & ty.mask())
}

pub fn compute(instr: &Instr, operands: [u64; 4]) -> Option<u64> {
    let (ty, [a, b, c, _]) = (*instr.types.first()?, operands);
    Some(match &*instr.name {
        _ if instr.has("cc") => return None,
        "mov" | "cvta" => a & ty.mask(),
        "selp" => (if c & 1 == 1 { a } else { b }) & ty.mask(),
        "cvt" => convert(instr, ty, *instr.types.get(1)?, a),
        "setp" => {
            let holds = u64::from(compare(&instr.modifiers[0], ty, a, b)?);
            let combined = [("and", holds & c), ("or", holds | c), ("xor", holds ^ c)];
            combined.into_iter().find(|(name, _)| instr.has(name)).map_or(holds, |(_, bits)| bits & 1)
        }
        name if ty.is_float() => float(instr, name, ty, operands)?,
        name => integer(instr, name, ty, operands)?,
    })
}

/// The new value of a location, or of a warp's reduction.
pub fn atomic(instr: &Instr, ty: Scalar, old: u64, first: u64, last: u64) -> Result<u64> {
    let name = ["add", "min", "max", "and", "or", "xor"].into_iter().find(|name| instr.has(name));
    let new = match name {
        None if instr.has("cas") => Some(if old == first & ty.mask() { last } else { old }),
        None => instr.has("exch").then_some(first),
        Some(name) if ty.is_float() => float(instr, name, ty, [old, first, 0, 0]),
        Some(name) => integer(instr, name, ty, [old, first, 0, 0]),
    };
    new.ok_or(Error::NotSupported)
}

fn compare(test: &str, ty: Scalar, a: u64, b: u64) -> Option<bool> {
    let order =
        if ty.is_float() { real(ty, a).partial_cmp(&real(ty, b)) } else { Some(whole(ty, a).cmp(&whole(ty, b))) };
    let Some(order) = order else { return Some(test == "nan" || test.ends_with('u')) };
    Some(match test.trim_end_matches('u') {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" | "lo" => order.is_lt(),
        "le" | "ls" => order.is_le(),
        "gt" | "hi" => order.is_gt(),
        "ge" | "hs" => order.is_ge(),
        "num" | "nan" => test == "num",
        _ => return None,
    })
}

fn integer(instr: &Instr, name: &str, ty: Scalar, [a, b, c, d]: [u64; 4]) -> Option<u64> {
    let (x, y, bits) = (whole(ty, a), whole(ty, b), ty.bits());
    let ones = |count: u32| (1i128 << count.min(64)) - 1;
    let result = match name {
        "add" => x + y,
        "sub" => x - y,
        "mul" | "mad" => {
            let (product, addend) = (x.wrapping_mul(y), if name == "mad" { c.into() } else { 0 });
            if instr.has("wide") {
                return Some(((product + addend) & ones(2 * bits)) as u64);
            }
            (if instr.has("hi") { product >> bits } else { product }).wrapping_add(addend)
        }
        "div" => x.checked_div(y).unwrap_or(-1),
        "rem" => x.checked_rem(y).unwrap_or(-1),
        "abs" => x.abs(),
        "neg" => -x,
        "min" => x.min(y),
        "max" => x.max(y),
        "and" => x & y,
        "or" => x | y,
        "xor" => x ^ y,
        "not" => !x,
        "shl" => x << (b as u32).min(bits),
        "shr" => x >> (b as u32).min(bits),
        "shf" => {
            let (pair, amount) = (y << 32 | x, if instr.has("wrap") { c as u32 & 31 } else { (c as u32).min(32) });
            if instr.has("l") { pair << amount >> 32 } else { pair >> amount }
        }
        "popc" => x.count_ones().into(),
        "clz" => (x.leading_zeros() - (128 - bits)).into(),
        "brev" => ((x as u64).reverse_bits() >> (64 - bits)).into(),
        "bfind" => {
            let top = (if x < 0 { !x } else { x }).checked_ilog2();
            return Some(top.map_or(u32::MAX, |top| if instr.has("shiftamt") { bits - 1 - top } else { top }).into());
        }
        "bfe" => {
            let (field, count) = (x >> (b as u32 & 0xff).min(bits), (c as u32 & 0xff).min(bits));
            let is_negative = ty.is_signed() && count > 0 && field >> (count - 1) & 1 == 1;
            if is_negative { field | !ones(count) } else { field & ones(count) }
        }
        "bfi" => {
            let offset = (c as u32 & 0xff).min(bits);
            let field = ones(d as u32 & 0xff) << offset;
            y & !field | x << offset & field
        }
        "prmt" if instr.modifiers.len() == 1 => (0..4).fold(0, |result, byte| {
            let selector = c >> (4 * byte);
            let chosen = ((y << 32 | x) >> (8 * (selector & 7))) as i8;
            result | i128::from((if selector & 8 == 0 { chosen } else { chosen >> 7 }) as u8) << (8 * byte)
        }),
        _ => return None,
    };
    Some(result as u64 & ty.mask())
}

/// Rounds `value + error` as the instruction says, where the error is too small to change the nearest double.
fn rounded(instr: &Instr, ty: Scalar, value: f64, error: f64) -> u64 {
    let saturated = if value.is_nan() { 0.0 } else { value.clamp(0.0, 1.0) };
    let value = if instr.has("sat") { saturated } else { value };
    let nearest = ty.encode(value);
    let missing = (value - ty.to_f64(nearest) + error).partial_cmp(&0.0);
    let (is_negative, is_below, is_above) =
        (value < 0.0, missing == Some(Ordering::Greater), missing == Some(Ordering::Less));
    let goes_up = is_below && (instr.has("rp") || (instr.has("rz") && is_negative));
    let goes_down = is_above && (instr.has("rm") || (instr.has("rz") && !is_negative));
    let step = i64::from(goes_up) - i64::from(goes_down);
    nearest.wrapping_add_signed(if is_negative { -step } else { step })
}

fn float(instr: &Instr, name: &str, ty: Scalar, operands: [u64; 4]) -> Option<u64> {
    let [a, b, c, _] = operands.map(|bits| real(ty, bits));
    let sum = |a: f64, b: f64| (a + b, (a - (a + b - (a + b - a))) + (b - (a + b - a)));
    let (value, error) = match name {
        "add" => sum(a, b),
        "sub" => sum(a, -b),
        "fma" | "mad" if ty == Scalar::F64 => (a.mul_add(b, c), 0.0),
        "fma" | "mad" if ty == Scalar::F32 && instr.has("rn") => ((a as f32).mul_add(b as f32, c as f32).into(), 0.0),
        "fma" | "mad" => sum(a * b, c),
        "mul" => (a * b, a.mul_add(b, -(a * b))),
        _ => {
            let value = match name {
                "div" => a / b,
                "rcp" => a.recip(),
                "sqrt" => a.sqrt(),
                "rsqrt" => a.sqrt().recip(),
                "abs" => a.abs(),
                "neg" => -a,
                "min" => a.min(b),
                "max" => a.max(b),
                "copysign" => b.copysign(a),
                "sin" => a.sin(),
                "cos" => a.cos(),
                "tanh" => a.tanh(),
                "ex2" => a.exp2(),
                "lg2" => a.log2(),
                _ => return None,
            };
            (value, 0.0)
        }
    };
    Some(rounded(instr, ty, value, error))
}

fn convert(instr: &Instr, to: Scalar, from: Scalar, bits: u64) -> u64 {
    let modes =
        [("rni", f64::round_ties_even as fn(f64) -> f64), ("rzi", f64::trunc), ("rmi", f64::floor), ("rpi", f64::ceil)];
    let number = || {
        modes.iter().find(|(mode, _)| instr.has(mode)).map_or(real(from, bits), |(_, round)| round(real(from, bits)))
    };
    let saturated = |number: i128| {
        let most = i128::from(to.mask() >> u32::from(to.is_signed()));
        number.clamp(if to.is_signed() { !most } else { 0 }, most) as u64
    };
    match (from.is_float(), to.is_float()) {
        (true, true) => rounded(instr, to, number(), 0.0),
        (true, false) => saturated(number() as i128),
        (false, true) if to == Scalar::F32 => (whole(from, bits) as f32).to_bits().into(),
        (false, true) => to.encode(whole(from, bits) as f64),
        (false, false) if instr.has("sat") => saturated(whole(from, bits)),
        (false, false) => extended(to, whole(from, bits) as u64),
    }
}
