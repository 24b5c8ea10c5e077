//! The operation table on single scalars, for judges of programs that are not kernels.
//!
//! The remainder of negative integers truncates here, and doubles have every function that floats have.
//!
//! ```
//! use diverge_kernel::{Op, Scalar, scalar::Judged};
//!
//! let [one, three] = [1.0, 3.0].map(|number| Judged::number(Scalar::F32, number).unwrap());
//! let third = Judged::apply(Op::Div, &[one, three])?.permitted();
//! assert!(third.admits(Scalar::F32, Some(Scalar::F32.encode(1.0 / 3.0))));
//! assert!(!third.admits(Scalar::F32, Some(Scalar::F32.encode(0.3334))));
//! # Ok::<(), diverge_kernel::interp::Undefined>(())
//! ```

use crate::interp::{Permitted, Undefined};
use crate::ir::Scalar;
use crate::ops::approx::{Approx, Precision};
use crate::ops::formulas::{Emit, Slot};
use crate::ops::integer::Int;
use crate::ops::{Meaning, Op, Shape};

/// A scalar with every value that a compiler may give for it.
#[derive(Clone, Copy, Debug)]
pub struct Judged {
    scalar: Scalar,
    held: Held,
}

#[derive(Clone, Copy, Debug)]
enum Held {
    Bits(u64),
    Real(Approx),
}

impl Judged {
    /// An input. A float that is not zero or normal is undefined.
    pub fn load(scalar: Scalar, bits: u64) -> Result<Judged, Undefined> {
        if scalar.is_float() {
            Judged::real(scalar, Approx::input(scalar.to_f64(bits), Precision::of(scalar)))
        } else {
            Ok(Judged { scalar, held: Held::Bits(bits) })
        }
    }

    /// The input nearest to `number`.
    pub fn number(scalar: Scalar, number: f64) -> Result<Judged, Undefined> {
        Judged::load(scalar, scalar.encode(number))
    }

    pub fn zero(scalar: Scalar) -> Judged {
        Judged { scalar, held: if scalar.is_float() { Held::Real(Approx::exactly(0.0)) } else { Held::Bits(0) } }
    }

    fn real(scalar: Scalar, approx: Result<Approx, Undefined>) -> Result<Judged, Undefined> {
        Ok(Judged { scalar, held: Held::Real(approx?) })
    }

    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The bits of an integer or bool, or of the middle of a float's interval.
    pub fn bits(self) -> u64 {
        match self.held {
            Held::Bits(bits) => bits,
            Held::Real(approx) => self.scalar.encode(approx.value),
        }
    }

    pub fn permitted(self) -> Permitted {
        match self.held {
            Held::Bits(bits) => Permitted::Bits(bits),
            Held::Real(approx) => {
                Permitted::Float { value: approx.value, tolerance: approx.tolerance(Precision::of(self.scalar)) }
            }
        }
    }

    /// Applies an operation to operands of the types that it takes. One that needs vectors, or a result type as
    /// [`convert`](Self::convert) and [`bitcast`](Self::bitcast) do, is [`Undefined::Operand`].
    pub fn apply(op: Op, args: &[Judged]) -> Result<Judged, Undefined> {
        if let (Op::Select, &[condition, chosen, otherwise]) = (op, args) {
            return Ok(if condition.bits() != 0 { chosen } else { otherwise });
        }
        let (&first, &last) = args.first().zip(args.last()).ok_or(Undefined::Operand)?;
        let (scalar, precision) = (first.scalar, Precision::of(first.scalar));
        let (_, meaning) = op.form(scalar.class()).ok_or(Undefined::Operand)?;
        match (meaning, first.held, last.held) {
            (Meaning::Bits(kernel), ..) => {
                let lanes: [[u64; 1]; 4] = std::array::from_fn(|at| [args.get(at).map_or(0, |arg| arg.bits())]);
                let mut result = [0];
                if kernel(Int { scalar, portable: false }, &lanes.each_ref().map(|lane| &lane[..]), &mut result) != 0 {
                    return Err(Undefined::Operand);
                }
                Judged::load(if matches!(op.shape(), Shape::Test(_)) { Scalar::Bool } else { scalar }, result[0])
            }
            (Meaning::Real(_, bound), Held::Real(a), Held::Real(b)) => Judged::real(scalar, bound(a, b, precision)),
            (Meaning::Order(holds), Held::Real(a), Held::Real(b)) => {
                Judged::load(Scalar::Bool, holds(Some(a.compare(b, precision)?)).into())
            }
            (Meaning::Formula(formula), ..) => {
                let mut steps = Steps(Vec::with_capacity(8));
                let slots: Vec<_> = args.iter().map(|&arg| steps.push(scalar, Ok(arg))).collect();
                let result = formula(&mut steps, &slots);
                steps.get(result)
            }
            _ => Err(Undefined::Operand),
        }
    }

    /// A float with a further error, as a share of its size. Any other value stays as it is.
    pub fn widened(self, relative: f64) -> Result<Judged, Undefined> {
        match self.held {
            Held::Real(approx) => Judged::real(self.scalar, approx.widened(relative, Precision::of(self.scalar))),
            Held::Bits(_) => Ok(self),
        }
    }

    /// The same number in another type. Integers wrap, and a float that does not fit an integer is undefined.
    pub fn convert(self, to: Scalar) -> Result<Judged, Undefined> {
        let (source, target) = (Precision::of(self.scalar), Precision::of(to));
        match self.held {
            _ if to == self.scalar => Ok(self),
            Held::Bits(bits) if to.is_float() => {
                Judged::real(to, Approx::from_integer(self.scalar.to_integer(bits), target))
            }
            Held::Bits(bits) => Judged::load(to, self.scalar.to_integer(bits) as u64 & to.mask()),
            Held::Real(approx) if to.is_float() => Judged::real(to, approx.converted(source, target)),
            Held::Real(approx) => {
                let whole = approx.stepped(source, f64::trunc)?.value;
                let may_be_negative = approx.value < approx.tolerance(source);
                let fits = to.to_integer(to.encode(whole)) == whole as i128 && (to.is_signed() || !may_be_negative);
                if fits { Judged::number(to, whole) } else { Err(Undefined::Domain) }
            }
        }
    }

    /// The same bits in another type of their size. Nothing fixes those of an inexact float or of a zero.
    pub fn bitcast(self, to: Scalar) -> Result<Judged, Undefined> {
        match self.held {
            Held::Real(approx) if !approx.is_exact() || approx.value == 0.0 => Err(Undefined::Imprecise),
            _ => Judged::load(to, self.bits()),
        }
    }
}

/// Evaluates a formula's steps as they come.
struct Steps(Vec<Result<Judged, Undefined>>);

impl Steps {
    fn push(&mut self, like: Scalar, step: Result<Judged, Undefined>) -> Slot {
        self.0.push(step);
        Slot { index: self.0.len() as u32 - 1, scalar: step.map_or(like, Judged::scalar) }
    }

    fn get(&self, slot: Slot) -> Result<Judged, Undefined> {
        self.0[slot.index as usize]
    }
}

impl Emit for Steps {
    fn op(&mut self, op: Op, args: &[Slot]) -> Slot {
        let values: Result<Vec<_>, _> = args.iter().map(|&slot| self.get(slot)).collect();
        self.push(args[0].scalar, values.and_then(|values| Judged::apply(op, &values)))
    }

    fn number(&mut self, like: Slot, number: f64) -> Slot {
        self.push(like.scalar, Judged::number(like.scalar, number))
    }

    fn require(&mut self, condition: Slot, result: Slot) -> Slot {
        let checked = |holds: Judged| if holds.bits() != 0 { self.get(result) } else { Err(Undefined::Domain) };
        self.push(result.scalar, self.get(condition).and_then(checked))
    }
}
