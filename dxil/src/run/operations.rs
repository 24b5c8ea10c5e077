//! The operations of DXIL that depend only on their arguments, by opcode. A wave has one lane, so its operations do.

use crate::shader::{Call, JUNK};
use crate::types::{Type, mask, signed};
use crate::{Result, invalid};
use diverge_kernel::Scalar;

/// The fields of an operation's result. A scalar is the first.
pub type Fields = [u64; 8];

pub fn fields<const N: usize>(given: [u64; N]) -> Fields {
    std::array::from_fn(|index| given.get(index).copied().unwrap_or(JUNK))
}

pub fn apply(call: &Call, args: &[u64]) -> Result<Fields> {
    let (bits, a, b) = (call.types.first().map_or(32, Type::bits), args[0], args[1]);
    let scalar = match (call.opcode, call.types.first()) {
        (6..=29 | 35 | 36 | 46 | 47 | 54..=56, Some(&Type::Float(scalar))) => Some(float(call.opcode, scalar, args)),
        // UAddc and USubb
        (44, _) => return Ok(fields([a.wrapping_add(b), (a.wrapping_add(b) > mask(bits)).into()])),
        (45, _) => return Ok(fields([a.wrapping_sub(b), (a < b).into()])),
        (30..=53, Some(Type::Int(_))) => integer(call.opcode, bits, args),
        // MakeDouble and SplitDouble
        (101, _) => Some(a | b << 32),
        (102, _) => return Ok(fields([a, a >> 32])),
        // WaveIsFirstLane, WaveGetLaneCount and WaveActiveAllEqual
        (110 | 112 | 115, _) => Some(1),
        // WaveGetLaneIndex
        (111, _) => Some(0),
        // WaveActiveBallot
        (116, _) => return Ok(fields([a, 0, 0, 0])),
        // Votes, broadcasts and reductions, and AnnotateHandle
        (113 | 114 | 117..=120 | 135 | 216, _) => Some(a),
        // LegacyF32ToF16 and LegacyF16ToF32
        (130, _) => Some(Scalar::F16.encode(Scalar::F32.to_f64(a))),
        (131, _) => Some(Scalar::F32.encode(Scalar::F16.to_f64(a))),
        _ => None,
    };
    scalar
        .map(|value| fields([value]))
        .ok_or_else(|| invalid("an operation has no overload for its operands (INSTR.OLOAD)"))
}

fn float(opcode: u64, scalar: Scalar, args: &[u64]) -> u64 {
    let number = |index: usize| scalar.to_f64(args[index]);
    let (x, y) = (number(0), number(1));
    let dot = |length: usize| (0..length).map(|index| number(index) * number(length + index)).sum();
    let exponent = scalar.encode(f64::INFINITY);
    scalar.encode(match opcode {
        6 => x.abs(),
        7 if x.is_nan() => 0.0,
        7 => x.clamp(0.0, 1.0),
        8 => return x.is_nan().into(),
        9 => return x.is_infinite().into(),
        10 => return x.is_finite().into(),
        11 => return (x.is_finite() && args[0] & exponent != 0).into(),
        12 => x.cos(),
        13 => x.sin(),
        14 => x.tan(),
        15 => x.acos(),
        16 => x.asin(),
        17 => x.atan(),
        18 => x.cosh(),
        19 => x.sinh(),
        20 => x.tanh(),
        21 => x.exp2(),
        22 => x - x.floor(),
        23 => x.log2(),
        24 => x.sqrt(),
        25 => x.sqrt().recip(),
        26 => x.round_ties_even(),
        27 => x.floor(),
        28 => x.ceil(),
        29 => x.trunc(),
        35 => x.max(y),
        36 => x.min(y),
        46 | 47 => x.mul_add(y, number(2)),
        _ => dot(opcode as usize - 52),
    })
}

fn integer(opcode: u64, bits: u32, args: &[u64]) -> Option<u64> {
    let (a, b, c) = (args[0], args[1], args[2]);
    // FirstbitHi counts from the top, unlike HLSL's firstbithigh.
    let from_top = |value: u64| if value == 0 { u64::MAX } else { (value << (64 - bits)).leading_zeros().into() };
    Some(match opcode {
        30 => a.reverse_bits() >> (64 - bits),
        31 => a.count_ones().into(),
        32 if a == 0 => u64::MAX,
        32 => a.trailing_zeros().into(),
        34 if signed(a, bits) < 0 => from_top(!a & mask(bits)),
        33 | 34 => from_top(a),
        37 => signed(a, bits).max(signed(b, bits)) as u64,
        38 => signed(a, bits).min(signed(b, bits)) as u64,
        39 => a.max(b),
        40 => a.min(b),
        48 | 49 => a.wrapping_mul(b).wrapping_add(c),
        51..=53 => {
            // A field's width and offset are masked, so no field is a whole word. One that passes the top ends there.
            let (width, offset) = (a as u32 % bits, b as u32 % bits);
            let width = width.min(bits - offset);
            let field = ((1 << width) - 1) << offset;
            match opcode {
                51 if width == 0 => 0,
                51 => signed(c >> offset, width) as u64,
                52 => (c & field) >> offset,
                _ => c << offset & field | args[3] & !field,
            }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn bit_fields_mask_their_width_and_offset() {
        let word = |opcode, args: [u64; 4]| super::integer(opcode, 32, &args).map(|value| value as u32);
        assert_eq!(word(51, [8, 36, 0xf000_09ab, 0]), Some(0xffff_ff9a));
        assert_eq!(word(51, [12, 28, 0x8000_0000, 0]), Some(0xffff_fff8));
        assert_eq!(word(52, [12, 28, 0xf000_09ab, 0]), Some(0xf));
        assert_eq!(word(52, [32, 0, 0xf000_09ab, 0]), Some(0));
        assert_eq!(word(53, [8, 4, 0xf000_09ab, 1]), Some(0xab1));
    }
}
