//! Operands, and the statements that have no blocks.

use super::Printer;
use crate::operations::Spelling;
use crate::{Kind, Operand, Operation, Stmt, Strategy};
use diverge_kernel::{Class, Op, Scalar};

pub(super) fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

/// A value in Python, whose floats are doubles.
pub(super) fn number(scalar: Scalar, bits: u64) -> String {
    match scalar.class() {
        Class::Bool => truth(bits != 0).into(),
        Class::Float if !scalar.to_f64(bits).is_finite() => format!("float('{}')", scalar.to_f64(bits)),
        Class::Float => format!("{:?}", scalar.to_f64(bits)),
        _ => scalar.show(bits),
    }
}

fn reduce_op(op: Op) -> String {
    format!("dr.ReduceOp.{op:?}")
}

impl Printer<'_> {
    pub(super) fn type_name(&mut self, scalar: Scalar) -> &'static str {
        let name = match scalar {
            Scalar::Bool => "Bool",
            Scalar::I32 => "Int32",
            Scalar::U32 => "UInt32",
            Scalar::I64 => "Int64",
            Scalar::U64 => "UInt64",
            Scalar::F64 => "Float64",
            _ => "Float",
        };
        self.types.insert(name);
        name
    }

    /// An operand as a Dr.Jit array.
    pub(super) fn array(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Var(var) => self.inlined.remove(&var).unwrap_or_else(|| var.to_string()),
            Operand::Const(scalar, bits) => format!("{}({})", self.type_name(scalar), number(scalar, bits)),
        }
    }

    /// An operand beside an array of its type. A plain number takes on that type, unless it is a large integer.
    fn beside_array(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Const(scalar, bits) if !scalar.is_integer() || i32::try_from(scalar.to_integer(bits)).is_ok() => {
                number(scalar, bits)
            }
            _ => self.array(operand),
        }
    }

    fn arrays(&mut self, operands: &[Operand]) -> String {
        operands.iter().map(|&operand| self.array(operand)).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn expression(&mut self, stmt: &Stmt) -> String {
        let scalar = stmt.results.first().map_or(Scalar::Bool, |result| result.scalar);
        if let Kind::Map(op) = stmt.kind {
            return self.operation(op, &stmt.args, scalar);
        }
        if stmt.kind.is_constructor() {
            return self.constructor(stmt, scalar);
        }
        let is_unmasked = stmt.mask_position().is_some_and(|position| stmt.args[position] == Operand::UNMASKED);
        let args = self.arrays(&stmt.args[..stmt.args.len() - usize::from(is_unmasked)]);
        let function = match stmt.kind {
            Kind::Copy => return format!("{}({args})", self.type_name(scalar)),
            // What has no derivative comes back as the same Python object, and a scatter would change both names.
            Kind::Detach
                if stmt
                    .operands()
                    .filter_map(Operand::var)
                    .chain([stmt.results[0]])
                    .any(|var| self.targets.contains(&var)) =>
            {
                return format!("{}(dr.detach({args}))", self.type_name(scalar));
            }
            Kind::Drop => return format!("del {args}"),
            Kind::Gather => return format!("dr.gather({}, {args})", self.type_name(scalar)),
            Kind::ScatterReduce(op, Strategy::Auto) => return format!("dr.scatter_reduce({}, {args})", reduce_op(op)),
            Kind::ScatterReduce(op, strategy) => {
                return format!("dr.scatter_reduce({}, {args}, mode=dr.ReduceMode.{strategy:?})", reduce_op(op));
            }
            Kind::Reduce(op @ (Op::And | Op::Or)) if scalar != Scalar::Bool => {
                return format!("dr.reduce({}, {args})", reduce_op(op));
            }
            Kind::Reduce(Op::And) => "all",
            Kind::Reduce(Op::Or) => "any",
            Kind::Reduce(Op::Add) => "sum",
            Kind::Reduce(Op::Mul) => "prod",
            Kind::Reduce(op) => op.name(),
            Kind::PrefixSum { inclusive: true } => "cumsum",
            // The other statements have Dr.Jit's names.
            kind => &kind.to_string().replace('-', "_"),
        };
        format!("dr.{function}({args})")
    }

    fn constructor(&mut self, stmt: &Stmt, scalar: Scalar) -> String {
        let value =
            |operand: &Operand| if let Operand::Const(_, bits) = *operand { Some(number(scalar, bits)) } else { None };
        let (name, values) =
            (self.type_name(scalar), stmt.args.iter().filter_map(value).collect::<Vec<_>>().join(", "));
        match stmt.kind {
            Kind::Arange(width) => format!("dr.arange({name}, {width})"),
            Kind::Full(width) if width != 1 => format!("dr.full({name}, {values}, {width})"),
            // The plain constructor makes a literal of a single value.
            Kind::Data if stmt.args.len() == 1 => format!("dr.opaque({name}, {values})"),
            _ => format!("{name}({values})"),
        }
    }

    fn operation(&mut self, op: Op, operands: &[Operand], result: Scalar) -> String {
        // One of the operands that decide the type must be an array.
        let first = usize::from(op == Op::Select);
        let has_array = operands[first..].iter().any(|operand| operand.var().is_some());
        let spell = |(position, &operand)| {
            if position < first || (position == first && !has_array) {
                self.array(operand)
            } else {
                self.beside_array(operand)
            }
        };
        let args: Vec<_> = operands.iter().enumerate().map(spell).collect();
        match Operation::of(op).expect("a checked program has only operations of arrays").spelling {
            Spelling::Prefix(symbol) => format!("{symbol}{}", args[0]),
            Spelling::Infix("/") if result.is_integer() => args.join(" // "),
            Spelling::Infix(symbol) => args.join(&format!(" {symbol} ")),
            Spelling::Function(name) => format!("dr.{name}({})", args.join(", ")),
            Spelling::Cast if op == Op::Bitcast => {
                format!("dr.reinterpret_array({}, {})", self.type_name(result), args[0])
            }
            Spelling::Cast => format!("{}({})", self.type_name(result), args[0]),
        }
    }
}
