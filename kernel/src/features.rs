//! Features: what a program uses. Generators draw on a set of them, stages declare the ones they lack,
//! and a wrong result is known by the ones it needs.

use crate::ir::{Body, Builtin, Class, Expr, Function, Global, Kind, Length, Program, Role, Scalar, Space, Stmt, Type};
use crate::ops::Op;
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};
use std::sync::LazyLock;

named_enum! {
    /// A feature other than an operation.
    pub enum Construct {
        Signed = "signed",
        Int8 = "int8",
        Int16 = "int16",
        Int64 = "int64",
        Float16 = "float16",
        Float32 = "float32",
        Float64 = "float64",
        /// Operations on 64-bit floats beyond arithmetic, which HLSL does in 32 bits.
        Float64Math = "float64-math",
        Vector = "vector",
        BoolVector = "bool-vector",
        Matrix = "matrix",
        Array = "array",
        Struct = "struct",
        EmptyStruct = "empty-struct",
        Storage8 = "storage8",
        Storage16 = "storage16",
        Storage64 = "storage64",
        /// A buffer holds a vector of three, which every layout treats differently.
        StorageVec3 = "storage-vec3",

        Variable = "variable",
        Private = "private",
        Table = "table",
        Uniform = "uniform",
        Workgroup = "workgroup",
        SpecConstant = "spec-constant",
        SpecLength = "spec-length",
        RuntimeArray = "runtime-array",
        ArrayLength = "array-length",
        GridIds = "grid-ids",
        Barrier = "barrier",
        StorageBarrier = "storage-barrier",
        Atomic = "atomic",
        Subgroup = "subgroup",

        DynamicIndex = "dynamic-index",
        Composite = "construct",
        Insert = "insert",
        Swizzle = "swizzle",

        Call = "call",
        PointerParameter = "pointer-parameter",
        Branch = "branch",
        Switch = "switch",
        FallThrough = "fall-through",
        Loop = "loop",
        EndlessLoop = "endless-loop",
        BreakIf = "break-if",
        Continue = "continue",
        EarlyReturn = "early-return",
        Graph = "graph",

        /// Variables become SSA values, as an optimizing front end leaves them. The first of the spellings.
        Phis = "phis",
        /// `if (c) break;` is one conditional branch, with no merge block.
        DirectExits = "direct-exits",
        /// Variables are declared with initializers, in place of stores.
        Initializers = "initializers",
        /// A constant table is copied to a local variable where it is indexed.
        LocalTables = "local-tables",
        NullConstants = "null-constants",
        /// Operations on specialization constants are themselves constants.
        SpecOperations = "spec-operations",
        CopyMemory = "copy-memory",
        /// An access chain takes one step at a time.
        SplitChains = "split-chains",
        RowMajor = "row-major",
        /// Loops, branches and functions carry unroll, flatten and inline hints.
        Hints = "hints",
        /// Buffers are marked `Restrict`, and `NonWritable` where they are.
        Decorations = "decorations",
        DebugNames = "debug-names",
        DebugLines = "debug-lines",
        /// Signed operations work on unsigned types, as they do in what LLVM writes.
        Signless = "signless",
        /// Float comparisons, `min`, `max` and `clamp` are the instructions that treat NaN the other way.
        NanForms = "nan-forms",
        /// Source says `x += y`, `i++` and `v.zx = w` where it can.
        ShortStores = "short-stores",
        /// A counted loop is a `for` or `while`, where its shape allows.
        ForLoops = "for-loops",
        /// A function gives its result through an `out` parameter.
        OutParameters = "out-parameters",
        /// HLSL's buffers of 32-bit scalars are addressed by the byte.
        ByteBuffers = "byte-buffers",
        /// HLSL's buffers of 32-bit scalars are typed buffers.
        TypedBuffers = "typed-buffers",
        /// HLSL has the vector functions `select`, `and` and `or`.
        Hlsl2021 = "hlsl-2021",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    Construct(Construct),
    /// One form of an operation. Where signs share an instruction, the class is `Unsigned`.
    Op(Op, Class),
}

impl From<Construct> for Feature {
    fn from(construct: Construct) -> Feature {
        Feature::Construct(construct)
    }
}

impl Feature {
    pub fn op(op: Op, class: Class) -> Feature {
        Feature::Op(op, if class == Class::Signed && op.ignores_sign() { Class::Unsigned } else { class })
    }

    fn all() -> impl Iterator<Item = Feature> {
        let forms = Op::ALL.iter().flat_map(|&op| Class::ALL.map(|class| (op, class)));
        let forms = forms.filter(|&(op, class)| op.takes(class) && Feature::op(op, class) == Feature::Op(op, class));
        Construct::ALL.iter().map(|&construct| construct.into()).chain(forms.map(|(op, class)| Feature::Op(op, class)))
    }

    /// Whether this is a printer's choice, which leaves a program's meaning alone.
    pub fn is_spelling(self) -> bool {
        matches!(self, Feature::Construct(construct) if construct >= Construct::Phis)
    }

    fn bit(self) -> usize {
        match self {
            Feature::Construct(construct) => construct as usize,
            Feature::Op(op, class) => Construct::ALL.len() + op as usize * Class::ALL.len() + class as usize,
        }
    }

    fn from_bit(bit: usize) -> Feature {
        match bit.checked_sub(Construct::ALL.len()) {
            None => Construct::ALL[bit].into(),
            Some(form) => Feature::Op(Op::ALL[form / Class::ALL.len()], Class::ALL[form % Class::ALL.len()]),
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Feature::Construct(construct) => construct.fmt(formatter),
            Feature::Op(op, Class::Bool) => write!(formatter, "{op}.bool"),
            Feature::Op(op, Class::Float) => write!(formatter, "{op}.float"),
            Feature::Op(op, Class::Signed) => write!(formatter, "{op}.signed"),
            Feature::Op(op, Class::Unsigned) if op.ignores_sign() => write!(formatter, "{op}.int"),
            Feature::Op(op, Class::Unsigned) => write!(formatter, "{op}.unsigned"),
        }
    }
}

const WORDS: usize = (Construct::ALL.len() + Op::ALL.len() * Class::ALL.len()).div_ceil(64);

/// A set of features.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Features([u64; WORDS]);

impl Features {
    pub const NONE: Features = Features([0; WORDS]);

    pub fn all() -> Features {
        static ALL: LazyLock<Features> = LazyLock::new(|| Feature::all().collect());
        *ALL
    }

    /// The feature with this name, or every form of the operation with this name, in any letter case.
    pub fn named(name: &str) -> Option<Features> {
        static BY_NAME: LazyLock<FxHashMap<String, Features>> = LazyLock::new(|| {
            let mut by_name = FxHashMap::<String, Features>::default();
            for feature in Feature::all() {
                let whole_op = if let Feature::Op(op, _) = feature { Some(op.to_string()) } else { None };
                whole_op
                    .into_iter()
                    .chain([feature.to_string()])
                    .for_each(|name| by_name.entry(name).or_default().insert(feature));
            }
            by_name
        });
        BY_NAME.get(&name.to_ascii_lowercase()).copied()
    }

    pub fn has(&self, feature: impl Into<Feature>) -> bool {
        let bit = feature.into().bit();
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }

    pub fn set(&mut self, feature: impl Into<Feature>, present: bool) {
        let bit = feature.into().bit();
        self.0[bit / 64] = self.0[bit / 64] & !(1 << (bit % 64)) | u64::from(present) << (bit % 64);
    }

    pub fn insert(&mut self, feature: impl Into<Feature>) {
        self.set(feature, true);
    }

    fn insert_if(&mut self, feature: impl Into<Feature>, condition: bool) {
        if condition {
            self.insert(feature);
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Features::NONE
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn contains(&self, other: Features) -> bool {
        (other - *self).is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        let words = self.0.into_iter().enumerate();
        words.flat_map(|(index, word)| crate::set_bits(word).map(move |bit| Feature::from_bit(index * 64 + bit)))
    }

    pub fn names(self) -> Vec<String> {
        self.iter().map(|feature| feature.to_string()).collect()
    }

    fn zip(self, other: Features, combine: fn(u64, u64) -> u64) -> Features {
        Features(std::array::from_fn(|index| combine(self.0[index], other.0[index])))
    }

    pub fn of_scalar(scalar: Scalar) -> Features {
        let mut found = Features::NONE;
        found.insert_if(Construct::Signed, scalar.is_signed());
        match scalar {
            Scalar::I8 | Scalar::U8 => found.insert(Construct::Int8),
            Scalar::I16 | Scalar::U16 => found.insert(Construct::Int16),
            Scalar::I64 | Scalar::U64 => found.insert(Construct::Int64),
            Scalar::F16 => found.insert(Construct::Float16),
            Scalar::F32 => found.insert(Construct::Float32),
            Scalar::F64 => found.insert(Construct::Float64),
            Scalar::Bool | Scalar::I32 | Scalar::U32 => {}
        }
        found
    }

    /// What an operation on this scalar needs, besides the scalar.
    pub fn of_operation(op: Op, scalar: Scalar) -> Features {
        use Op::*;
        let is_arithmetic = matches!(op, Add | Sub | Mul | Div | Neg | Abs | Min | Max | Clamp | Fma | Scale)
            || matches!(op, Eq | Ne | Lt | Le | Gt | Ge | Select | Convert | Bitcast | Transpose);
        let mut found = Features::from_iter([Feature::op(op, scalar.class())]);
        found.insert_if(Construct::Float64Math, scalar == Scalar::F64 && !is_arithmetic);
        found
    }

    pub fn of_type(ty: &Type) -> Features {
        let mut found = ty.scalar().map_or(Features::NONE, Features::of_scalar);
        match ty {
            Type::Scalar(_) => {}
            Type::Vector(scalar, _) => {
                found.insert(Construct::Vector);
                found.insert_if(Construct::BoolVector, *scalar == Scalar::Bool);
            }
            Type::Matrix { .. } => found |= [Construct::Vector, Construct::Matrix].into_iter().collect(),
            Type::Array(element, _) => {
                found = Features::of_type(element);
                found.insert(Construct::Array);
            }
            Type::Struct(fields) => {
                fields.iter().for_each(|field| found |= Features::of_type(field));
                found.insert(Construct::Struct);
                found.insert_if(Construct::EmptyStruct, fields.is_empty());
            }
        }
        found
    }

    /// What it takes to hold a type in a buffer, besides the type.
    pub fn of_stored(ty: &Type) -> Features {
        let mut found = Features::NONE;
        ty.any(&mut |part| {
            let bits = part.scalar().map(Scalar::bits);
            found.insert_if(Construct::Storage8, bits == Some(8));
            found.insert_if(Construct::Storage16, bits == Some(16));
            found.insert_if(Construct::Storage64, bits == Some(64));
            found.insert_if(Construct::StorageVec3, matches!(part, Type::Vector(_, 3)));
            false
        });
        found
    }

    pub fn of_global(global: &Global) -> Features {
        let mut found = Features::of_type(&global.ty);
        if global.space.is_buffer() {
            found |= Features::of_stored(&global.ty);
        }
        found.insert_if(Construct::Private, global.space == Space::Private);
        found.insert_if(Construct::Table, global.space == Space::Constant);
        found.insert_if(Construct::Uniform, global.space == Space::Uniform);
        found.insert_if(Construct::Workgroup, global.space == Space::Workgroup);
        found.insert_if(Construct::RuntimeArray, global.length == Length::Runtime);
        found.insert_if(Construct::SpecLength, global.length == Length::Specialized);
        found
    }

    /// The features of one expression, leaving aside its type and its operands.
    pub fn of_expr(expr: &Expr) -> Option<Feature> {
        let construct = match expr.kind {
            Kind::Op(op) => return Some(Feature::op(op, op.class(&expr.args))),
            Kind::Spec(_) => Construct::SpecConstant,
            Kind::Builtin(builtin) if builtin != Builtin::LocalIndex => Construct::GridIds,
            Kind::Length(_) => Construct::ArrayLength,
            Kind::Index => Construct::DynamicIndex,
            Kind::Construct => Construct::Composite,
            Kind::Insert(_) => Construct::Insert,
            Kind::Swizzle(_) => Construct::Swizzle,
            Kind::Subgroup(_) => Construct::Subgroup,
            _ => return None,
        };
        Some(construct.into())
    }

    /// The features of one statement, leaving aside its expressions and the statements inside it.
    pub fn of_stmt(stmt: &Stmt) -> Features {
        let mut found = Features::NONE;
        match stmt {
            Stmt::Call { .. } => found.insert(Construct::Call),
            Stmt::Atomic { via_subgroup, .. } => {
                found.insert(Construct::Atomic);
                found.insert_if(Construct::Subgroup, *via_subgroup);
            }
            Stmt::Barrier { storage } => {
                found.insert(Construct::Barrier);
                found.insert_if(Construct::StorageBarrier, *storage);
            }
            Stmt::Switch { cases, .. } => {
                found.insert(Construct::Switch);
                found.insert_if(Construct::FallThrough, cases.iter().any(|case| case.falls_through));
            }
            Stmt::Loop { body, break_if, .. } => {
                found.insert(Construct::Loop);
                found.insert_if(Construct::BreakIf, break_if.is_some());
                let ends = break_if.is_some() || body.iter().any(|stmt| stmt.breaks_out() || stmt.returns());
                found.insert_if(Construct::EndlessLoop, !ends);
            }
            Stmt::Continue => found.insert(Construct::Continue),
            _ => {}
        }
        if stmt.blocks().next().is_some() {
            found.insert(Construct::Branch);
            found.insert_if(Construct::EarlyReturn, stmt.returns());
        }
        found
    }

    fn of_function(function: &Function) -> Features {
        let mut found = Features::NONE;
        found.insert_if(Construct::Graph, matches!(function.body, Body::Graph(_)));
        for local in &function.locals {
            found |= Features::of_type(&local.ty);
            found.insert_if(Construct::Variable, matches!(local.role, Role::Variable(_)));
            found.insert_if(Construct::PointerParameter, matches!(local.role, Role::Pointer(_)));
        }
        function.walk_stmts(&mut |stmt| found |= Features::of_stmt(stmt));
        function.walk_exprs(&mut |expr| {
            found |= Features::of_type(&expr.ty);
            Features::of_expr(expr).into_iter().for_each(|feature| found.insert(feature));
            if let (Kind::Op(op), Some(Scalar::F64)) = (&expr.kind, expr.args.last().and_then(|arg| arg.ty.scalar())) {
                found |= Features::of_operation(*op, Scalar::F64);
            }
        });
        found
    }

    pub fn of_program(program: &Program) -> Features {
        let parts = program.globals.iter().map(Features::of_global);
        parts.chain(program.functions.iter().map(Features::of_function)).fold(program.spelling, BitOr::bitor)
    }
}

impl<F: Into<Feature>> FromIterator<F> for Features {
    fn from_iter<I: IntoIterator<Item = F>>(features: I) -> Features {
        let mut set = Features::NONE;
        features.into_iter().for_each(|feature| set.insert(feature));
        set
    }
}

impl BitOr for Features {
    type Output = Features;
    fn bitor(self, other: Features) -> Features {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for Features {
    fn bitor_assign(&mut self, other: Features) {
        *self = *self | other;
    }
}

impl BitAnd for Features {
    type Output = Features;
    fn bitand(self, other: Features) -> Features {
        self.zip(other, |a, b| a & b)
    }
}

impl Sub for Features {
    type Output = Features;
    fn sub(self, other: Features) -> Features {
        self.zip(other, |a, b| a & !b)
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.names().join(", "))
    }
}
