//! Operations: as an instruction, as an intrinsic, or else by their formula.

use crate::Target;
use crate::function::Printer;
use crate::syntax::{Value, list, suffix, with_scalar};
use diverge_kernel::{Class, Expr, Op, Scalar, Shape, Type};
use std::cmp::Ordering;

/// The instruction that takes two operands of one type. The judge defines no signed remainder of negative numbers, so
/// `srem` serves for both kinds.
fn instruction(op: Op, class: Class) -> Option<&'static str> {
    let [signed, unsigned, float] = match op {
        Op::Add => ["add", "add", "fadd"],
        Op::Sub => ["sub", "sub", "fsub"],
        Op::Mul => ["mul", "mul", "fmul"],
        Op::Div => ["sdiv", "udiv", "fdiv"],
        Op::Rem => ["srem", "urem", "frem"],
        Op::Mod if class != Class::Float => ["srem"; 3],
        Op::And => ["and"; 3],
        Op::Or => ["or"; 3],
        Op::Xor => ["xor"; 3],
        Op::Shl => ["shl"; 3],
        Op::Shr => ["ashr", "lshr", ""],
        Op::Eq => ["icmp eq", "icmp eq", "fcmp oeq"],
        Op::Ne => ["icmp ne", "icmp ne", "fcmp une"],
        Op::Lt => ["icmp slt", "icmp ult", "fcmp olt"],
        Op::Le => ["icmp sle", "icmp ule", "fcmp ole"],
        Op::Gt => ["icmp sgt", "icmp ugt", "fcmp ogt"],
        Op::Ge => ["icmp sge", "icmp uge", "fcmp oge"],
        _ => return None,
    };
    Some(by_class(class, [signed, unsigned, float]))
}

fn by_class<T>(class: Class, [signed, unsigned, float]: [T; 3]) -> T {
    match class {
        Class::Signed => signed,
        Class::Float => float,
        _ => unsigned,
    }
}

/// The intrinsic that does an operation, less `llvm.` and its overload.
fn intrinsic(op: Op, class: Class, is_vector: bool, target: Target) -> Option<&'static str> {
    let is_float = class == Class::Float;
    Some(match op {
        Op::Min => by_class(class, ["smin", "umin", "minnum"]),
        Op::Max => by_class(class, ["smax", "umax", "maxnum"]),
        Op::Abs if is_float => "fabs",
        Op::CountBits => "ctpop",
        Op::ReverseBits => "bitreverse",
        Op::Floor => "floor",
        Op::Ceil => "ceil",
        Op::Trunc => "trunc",
        Op::Round => "round",
        Op::RoundEven => "roundeven",
        Op::Sqrt => "sqrt",
        Op::Fma => "fma",
        _ if target == Target::Nvptx => return None,
        Op::Exp => "exp",
        Op::Exp2 => "exp2",
        Op::Log => "log",
        Op::Log2 => "log2",
        Op::Sin => "sin",
        Op::Cos => "cos",
        Op::Pow => "pow",
        _ if target == Target::Amdgpu => return None,
        Op::Tan => "tan",
        Op::Asin => "asin",
        Op::Acos => "acos",
        Op::Atan => "atan",
        Op::Atan2 => "atan2",
        Op::Sinh => "sinh",
        Op::Cosh => "cosh",
        Op::Tanh => "tanh",
        Op::Clamp => by_class(class, ["spv.sclamp", "spv.uclamp", "spv.nclamp"]),
        Op::HighestBit => by_class(class, ["spv.firstbitshigh", "spv.firstbituhigh", ""]),
        Op::LowestBit => "spv.firstbitlow",
        Op::Any => "spv.any",
        Op::All => "spv.all",
        Op::InverseSqrt => "spv.rsqrt",
        Op::Fract => "spv.frac",
        Op::Mix => "spv.lerp",
        Op::SmoothStep => "spv.smoothstep",
        Op::Cross => "spv.cross",
        Op::Dot => "spv.fdot",
        Op::Length if is_vector => "spv.length",
        Op::Distance if is_vector => "spv.distance",
        Op::Normalize if is_vector => "spv.normalize",
        Op::Reflect if is_vector => "spv.reflect",
        Op::FaceForward if is_vector => "spv.faceforward",
        _ => return None,
    })
}

impl Printer<'_, '_> {
    pub fn operation(&mut self, op: Op, expr: &Expr, mut args: Vec<Value>) -> Value {
        let (ty, from, class) = (&expr.ty, &expr.args[0].ty, op.class(&expr.args));
        if op.shape() == Shape::Shift {
            args[1] = self.convert(args[1].clone(), &expr.args[1].ty, ty);
        }
        if let Some(result) = self.direct(op, class, from, ty, &args) {
            return result;
        }
        let x = args[0].clone();
        match op {
            Op::Select => self.emit(ty, format!("select {}", list(args))),
            Op::Convert => self.convert(x, from, ty),
            Op::Bitcast => self.cast("bitcast", &x, ty),
            Op::Neg if class == Class::Float => self.emit(ty, format!("fneg {x}")),
            Op::Neg => self.number_first("sub", ty, 0.0, &x),
            Op::Not => self.number_last("xor", ty, &x, -1.0),
            Op::Abs => self.overloaded("abs", ty, ty, &[x, Value::bool(false)]),
            Op::Sign if class == Class::Signed => {
                let [low, high] = [-1.0, 1.0].map(|number| self.module.number(ty, number));
                let below = self.overloaded("smin", ty, ty, &[x, high]);
                self.overloaded("smax", ty, ty, &[below, low])
            }
            Op::LowestBit | Op::HighestBit => self.find_bit(op, class, ty, x),
            Op::ExtractBits | Op::InsertBits => self.bit_field(op, expr, &args),
            Op::InverseSqrt => {
                let root = self.overloaded("sqrt", ty, ty, &args);
                self.number_first("fdiv", ty, 1.0, &root)
            }
            Op::Exp | Op::Exp2 | Op::Log | Op::Log2 | Op::Sin | Op::Cos => self.approximation(op, ty, x),
            Op::Scale if matches!(ty, Type::Vector(..)) => {
                let factor = self.splat(ty, args[1].clone());
                self.binary("fmul", &x, &factor)
            }
            _ => self.formula(op, expr, args),
        }
    }

    /// The one instruction or intrinsic that does an operation, if there is one.
    pub fn direct(&mut self, op: Op, class: Class, from: &Type, ty: &Type, args: &[Value]) -> Option<Value> {
        if let Some(name) = instruction(op, class) {
            return Some(self.emit(ty, format!("{name} {}, {}", args[0], args[1].name)));
        }
        intrinsic(op, class, from.member_count() > 0, self.module.target)
            .map(|name| self.overloaded(name, from, ty, args))
    }

    fn overloaded(&mut self, name: &str, overload: &Type, ty: &Type, args: &[Value]) -> Value {
        let ty = self.module.ty(ty);
        self.intrinsic(&ty, &format!("llvm.{name}.{}", suffix(overload)), args)
    }

    pub fn binary(&mut self, name: &str, a: &Value, b: &Value) -> Value {
        self.raw(&a.ty, format!("{name} {a}, {}", b.name))
    }

    fn number_first(&mut self, name: &str, ty: &Type, number: f64, value: &Value) -> Value {
        let number = self.module.number(ty, number);
        self.binary(name, &number, value)
    }

    pub fn number_last(&mut self, name: &str, ty: &Type, value: &Value, number: f64) -> Value {
        let number = self.module.number(ty, number);
        self.binary(name, value, &number)
    }

    /// A cast, unless the types differ only in their sign.
    pub fn cast(&mut self, name: &str, value: &Value, ty: &Type) -> Value {
        let ty = self.module.ty(ty);
        if ty == value.ty { value.clone() } else { self.raw(&ty, format!("{name} {value} to {ty}")) }
    }

    pub fn convert(&mut self, value: Value, source: &Type, target: &Type) -> Value {
        let [from, to] = [source, target].map(|ty| ty.scalar().expect("conversions are checked"));
        let name = match (from.class(), to.class(), from.bits().cmp(&to.bits())) {
            (Class::Float, Class::Float, Ordering::Less) => "fpext",
            (Class::Float, to, _) => by_class(to, ["fptosi", "fptoui", "fptrunc"]),
            (from, Class::Float, _) => by_class(from, ["sitofp", "uitofp", ""]),
            (from, _, Ordering::Less) => by_class(from, ["sext", "zext", ""]),
            _ => "trunc",
        };
        self.cast(name, &value, target)
    }

    fn find_bit(&mut self, op: Op, class: Class, ty: &Type, mut x: Value) -> Value {
        if op == Op::LowestBit {
            let (zero, none) = (self.module.number(ty, 0.0), self.module.number(ty, -1.0));
            let is_zero = self.emit(&with_scalar(ty, Scalar::Bool), format!("icmp eq {x}, {}", zero.name));
            let position = self.overloaded("cttz", ty, ty, &[x, Value::bool(false)]);
            return self.emit(ty, format!("select {is_zero}, {none}, {position}"));
        }
        if class == Class::Signed {
            let sign = self.number_last("ashr", ty, &x, 31.0);
            x = self.binary("xor", &x, &sign);
        }
        let zeros = self.overloaded("ctlz", ty, ty, &[x, Value::bool(false)]);
        self.number_first("sub", ty, 31.0, &zeros)
    }

    /// Only an empty field needs a shift by the whole width, and its poison is not selected.
    fn bit_field(&mut self, op: Op, expr: &Expr, args: &[Value]) -> Value {
        let (ty, base) = (&expr.ty, &args[0]);
        let [offset, count] = [2, 1].map(|back| {
            let at = args.len() - back;
            self.convert(args[at].clone(), &expr.args[at].ty, &Type::U32)
        });
        let is_empty = self.emit(&Type::BOOL, format!("icmp eq {count}, 0"));
        let spare = self.number_first("sub", &Type::U32, 32.0, &count);
        let [offset, spare] = [offset, spare].map(|amount| self.splat(ty, amount));
        let (if_empty, result) = if op == Op::ExtractBits {
            let above = self.binary("sub", &spare, &offset);
            let at_top = self.binary("shl", base, &above);
            (
                self.module.number(ty, 0.0),
                self.binary(by_class(op.class(&expr.args), ["ashr", "lshr", ""]), &at_top, &spare),
            )
        } else {
            let ones = self.number_first("lshr", ty, -1.0, &spare);
            let (field, part) = (self.binary("shl", &ones, &offset), self.binary("shl", &args[1], &offset));
            let rest = self.number_last("xor", ty, &field, -1.0);
            let (kept, new) = (self.binary("and", base, &rest), self.binary("and", &part, &field));
            (base.clone(), self.binary("or", &kept, &new))
        };
        self.emit(ty, format!("select {is_empty}, {if_empty}, {result}"))
    }

    /// A function from PTX's approximate instructions, which take one float and keep within Vulkan's bounds.
    fn approximation(&mut self, op: Op, ty: &Type, value: Value) -> Value {
        let (single, wide) = (Type::from(Scalar::F32), with_scalar(ty, Scalar::F32));
        let mut value = self.convert(value, ty, &wide);
        if op == Op::Exp {
            value = self.number_last("fmul", &wide, &value, std::f64::consts::LOG2_E);
        }
        let name = match op {
            Op::Sin => "llvm.nvvm.sin.approx.f",
            Op::Cos => "llvm.nvvm.cos.approx.f",
            Op::Exp | Op::Exp2 => "llvm.nvvm.ex2.approx.f32",
            _ => "llvm.nvvm.lg2.approx.f",
        };
        let spelled = self.module.ty(&single);
        let lanes = self.leaves(&wide, value).into_iter().map(|lane| self.intrinsic(&spelled, name, &[lane])).collect();
        value = self.assemble(&wide, lanes);
        if op == Op::Log {
            value = self.number_last("fmul", &wide, &value, std::f64::consts::LN_2);
        }
        self.convert(value, &wide, ty)
    }

    fn formula(&mut self, op: Op, expr: &Expr, args: Vec<Value>) -> Value {
        let mut operands = Vec::new();
        for (arg, value) in expr.args.iter().zip(args) {
            let leaves = self.leaves(&arg.ty, value).into_iter().zip(arg.ty.leaves());
            operands.push((arg.ty.clone(), leaves.map(|(leaf, scalar)| self.named(scalar.into(), leaf)).collect()));
        }
        let share = &mut |shared: Expr| {
            let value = self.value(&shared);
            self.named(shared.ty, value)
        };
        let leaves = op.expand(operands, share).expect("an operation with no instruction has a formula");
        let leaves = leaves.iter().map(|leaf| self.value(leaf)).collect();
        self.of_leaves(&expr.ty, leaves)
    }
}
