//! Random types and values.

use super::builder::Builder;
use super::choices::when;
use diverge_kernel::{Class, Construct, Expr, Features, Kind, Leaves, Scalar, Type};
use fastrand::Rng;

/// Larger values make programs slow without making them more interesting.
const MOST_LEAVES: usize = 16;

/// A value that is small, near an edge of its type, or arbitrary.
fn integer(random: &mut Rng, scalar: Scalar) -> u64 {
    let bits = match random.u8(..10) {
        0..4 => random.u64(..8),
        4 => random.u64(..40),
        5 => random.u64(1..8).wrapping_neg(),
        6 => (1u64 << random.u32(..scalar.bits())).wrapping_sub(random.u64(..2)),
        7 => (1u64 << (scalar.bits() - 1)).wrapping_add_signed(random.i64(-1..2)),
        _ => random.u64(..),
    };
    bits & scalar.mask()
}

/// Mostly a short binary fraction, since sums and products of those are compared exactly.
fn float(random: &mut Rng, scalar: Scalar, is_rough: bool) -> u64 {
    scalar.encode(match random.u8(..20) {
        0..6 => [0.0, 1.0, -1.0, 0.5, 2.0, 3.0][random.usize(..6)],
        6..12 if is_rough => f64::from(random.i32(-4000..4000)) / 1000.0,
        12 if is_rough && scalar != Scalar::F16 => [1e8, -1e5, 1e-3, 255.0][random.usize(..4)],
        _ => f64::from(random.i32(-24..32)) / 4.0,
    })
}

impl Builder<'_, '_> {
    pub fn values(&mut self, ty: &Type) -> Leaves {
        let (mut random, mut leaves) = (self.choices.bulk(), Leaves::with_capacity(ty.leaf_count()));
        ty.for_each_leaf(&mut |scalar| {
            leaves.push(if scalar.is_float() {
                float(&mut random, scalar, self.has_rough_floats)
            } else {
                integer(&mut random, scalar)
            });
        });
        leaves
    }

    pub fn literal(&mut self, ty: &Type) -> Expr {
        if ty.leaf_count() > 1 && self.choices.chance(20) {
            return Expr::number(ty, self.choices.below(2) as f64);
        }
        Expr::leaf(ty.clone(), Kind::Literal(self.values(ty)))
    }

    /// One of the program's number types that passes `test`.
    pub fn scalar_where(&mut self, test: impl Fn(Scalar) -> bool) -> Option<Scalar> {
        let fitting: Vec<Scalar> = self.scalars.iter().copied().filter(|&scalar| test(scalar)).collect();
        self.choices.pick(&fitting)
    }

    pub fn word(&mut self) -> Scalar {
        if self.has(Construct::Signed) && self.choices.chance(40) { Scalar::I32 } else { Scalar::U32 }
    }

    pub fn components(&mut self) -> u32 {
        self.choices.between(2, 4)
    }

    fn new_type(&mut self) -> Type {
        let scalar = self.scalar_where(|_| true).unwrap_or(Scalar::U32);
        let float = self.scalar_where(|scalar| scalar.class() == Class::Float);
        let has_vectors = self.has(Construct::Vector);
        let options = [
            (3, 0),
            (when(has_vectors, 5), 1),
            (when(has_vectors && self.has(Construct::BoolVector), 1), 2),
            (when(has_vectors && self.has(Construct::Matrix) && float.is_some(), 3), 3),
            (when(self.has(Construct::Array), 3), 4),
            (when(self.has(Construct::Struct), 3), 5),
        ];
        match self.choices.weighted(&options) {
            0 => scalar.into(),
            1 => Type::Vector(scalar, self.components()),
            2 => Type::Vector(Scalar::Bool, self.components()),
            3 => Type::Matrix { scalar: float.unwrap_or(scalar), columns: self.components(), rows: self.components() },
            4 => self.array_of_any(MOST_LEAVES),
            _ => {
                let count = self.choices.between(u32::from(!self.has(Construct::EmptyStruct)), 4);
                Type::Struct((0..count).map(|_| self.any_type()).collect())
            }
        }
    }

    pub fn array_of_any(&mut self, most_leaves: usize) -> Type {
        let element = Some(self.any_type()).filter(|ty| ty.leaf_count() > 0).unwrap_or(Type::U32);
        let longest = (most_leaves / element.leaf_count()).clamp(1, 5) as u32;
        Type::array(element, longest + 1 - self.choices.between(1, longest))
    }

    /// Makes the few types that the program is built from, so that values of one type meet often.
    pub fn choose_types(&mut self) {
        self.scalars = Scalar::ALL[1..]
            .iter()
            .copied()
            .filter(|&scalar| self.features.contains(Features::of_scalar(scalar)))
            .collect();
        self.types = self.scalars.iter().map(|&scalar| scalar.into()).chain([Type::BOOL]).collect();
        for _ in 0..self.choices.between(2, 7) {
            let ty = self.new_type();
            self.types.extend(Some(ty).filter(|ty| ty.leaf_count() <= MOST_LEAVES));
        }
    }

    pub fn any_type(&mut self) -> Type {
        self.choices.pick(&self.types).unwrap_or(Type::U32)
    }

    /// Whether a buffer may hold this type.
    pub fn is_storable(&self, ty: &Type) -> bool {
        self.features.contains(Features::of_stored(ty))
            && !ty.any(&mut |part| part.scalar() == Some(Scalar::Bool) || part.leaf_count() == 0)
    }

    /// A struct that a buffer may hold, with an integer first.
    pub fn record(&mut self, most_fields: u32) -> Type {
        let mut fields = vec![Type::U32];
        for _ in 0..self.choices.between(1, most_fields) {
            let ty = self.any_type();
            let leaves = fields.iter().map(Type::leaf_count).sum::<usize>();
            fields.extend(Some(ty).filter(|ty| self.is_storable(ty) && leaves < MOST_LEAVES));
        }
        Type::Struct(fields.into())
    }
}
