//! Macros that several modules use.

/// An enum that is spelled in configuration files: `ALL` lists it, `name` and `named` convert.
macro_rules! spelled {
    ($(#[$meta:meta])* $type:ident: $($(#[$about:meta])* $case:ident $text:literal,)+) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $type { $($(#[$about])* $case,)+ }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$case),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$case => $text,)+ }
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|case| case.name() == name)
            }
        }
    };
}

/// Traces nested operations, written with `Op` names as functions. `[number]` is a literal of type `$scalar`.
macro_rules! formula {
    ($tracer:expr, $scalar:expr, $op:ident($($operand:tt $(($($inner:tt)*))?),+)) => {
        $tracer.op(diverge_kernel::Op::$op, &[$(&formula!($tracer, $scalar, $operand $(($($inner)*))?)),+])?
    };
    ($tracer:expr, $scalar:expr, [$number:expr]) => { $tracer.number($scalar, $number) };
    ($tracer:expr, $scalar:expr, $value:ident) => { $value.clone() };
}
