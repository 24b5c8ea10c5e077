//! What the shared transcendental functions need of LLVM.

use super::runtime::{self, Map};
use super::simd::{Simd, Value};
use crate::backend::math::{Arithmetic, Wave};
use diverge_kernel::{Op, Scalar};

impl<'c> Arithmetic for Simd<'_, 'c> {
    type Value = Value<'c>;

    fn constant(&self, scalar: Scalar, bits: u64) -> Value<'c> {
        self.constant(scalar, bits)
    }

    fn apply(&self, op: Op, scalar: Scalar, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.combine(op, scalar, a, b).expect("the type has this operation")
    }

    fn fma(&self, _: Scalar, a: Value<'c>, b: Value<'c>, c: Value<'c>) -> Value<'c> {
        self.intrinsic("llvm.fma", &[a, b, c])
    }

    fn select(&self, condition: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        self.select(condition, then, otherwise)
    }

    fn convert(&self, value: Value<'c>, from: Scalar, to: Scalar) -> Value<'c> {
        self.convert(value, from, to)
    }

    fn reinterpret(&self, value: Value<'c>, to: Scalar) -> Value<'c> {
        self.reinterpret(value, to)
    }

    /// Far arguments are left to the C library.
    fn wave(&self, wave: Wave<Value<'c>>, sine: impl Fn(Value<'c>) -> Value<'c>) -> Value<'c> {
        let near = sine(wave.angle);
        let exact = || {
            let (place, wide) = (self.place(self.vector(Scalar::F64)), self.convert(wave.x, wave.scalar, Scalar::F64));
            self.store(place, wide);
            let function: Map = if wave.is_cosine { runtime::wave::<true> } else { runtime::wave::<false> };
            self.call_host(
                function as usize,
                &[place.into(), self.single(Scalar::U32, self.lanes.into())],
                false,
                true,
            );
            self.select(wave.is_far, self.convert(self.load(wide.get_type(), place), Scalar::F64, wave.scalar), near)
        };
        self.either(self.any(wave.is_far), exact, || near)
    }
}
