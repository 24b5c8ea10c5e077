//! Expressions other than operations.

use crate::function::Printer;
use crate::syntax::{Value, is_bool, list, stored};
use diverge_kernel::{Expr, Kind, LocalId, Type};

impl Printer<'_, '_> {
    pub fn value(&mut self, expr: &Expr) -> Value {
        let (program, ty) = (self.module.program, &expr.ty);
        if self.memory_of(expr).is_some() {
            let address = self.address(expr);
            return self.load(&address, ty);
        }
        match (&expr.kind, &expr.args[..]) {
            (Kind::Literal(leaves), _) => self.module.constant(ty, leaves),
            (Kind::Undefined, _) => Value::new(self.module.ty(ty), "poison"),
            (Kind::Spec(spec), _) => self.module.constant(ty, &[program.specs[spec.0].bits]),
            (Kind::Length(global), _) => Value::i32(program.globals[global.0].ty.member_count()),
            (Kind::Local(local), _) => self.locals[local.0].clone(),
            (&Kind::Builtin(builtin), _) => {
                let components = (0..ty.leaf_count()).map(|axis| self.builtin(builtin, axis)).collect();
                self.assemble(ty, components)
            }
            (&Kind::Member(axis), &[Expr { kind: Kind::Builtin(builtin), .. }]) => self.builtin(builtin, axis as usize),
            (Kind::Member(_) | Kind::Index, [base, ..]) => {
                let (whole, position) = (self.value(base), self.position(expr));
                self.extract(&base.ty, &whole, &position, ty)
            }
            (Kind::Construct, parts) => {
                let mut members = Vec::new();
                for part in parts {
                    let value = self.value(part);
                    members.extend(if let Type::Vector(..) = ty { self.leaves(&part.ty, value) } else { vec![value] });
                }
                self.assemble(ty, members)
            }
            (&Kind::Insert(member), [base, part]) => {
                let (whole, value) = (self.value(base), self.value(part));
                self.insert(ty, &whole, &Value::i32(member), &part.ty, value)
            }
            (Kind::Swizzle(picks), vectors) => self.swizzle(ty, picks, vectors),
            (&Kind::Op(op), args) => {
                let values = args.iter().map(|arg| self.value(arg)).collect();
                self.operation(op, expr, values)
            }
            (&Kind::Subgroup(op), [arg]) => {
                let value = self.value(arg);
                self.subgroup(op, &arg.ty, value)
            }
            _ => unreachable!("programs are checked to have well-typed expressions"),
        }
    }

    /// An expression that stands for a value that is already computed.
    pub fn named(&mut self, ty: Type, value: Value) -> Expr {
        self.locals.push(value);
        Expr::leaf(ty, Kind::Local(LocalId(self.locals.len() - 1)))
    }

    /// A value as memory and aggregates hold it.
    pub fn packed(&mut self, value: Value, ty: &Type) -> Value {
        if is_bool(ty) { self.cast("zext", &value, &stored(ty)) } else { value }
    }

    pub fn unpacked(&mut self, held: Value, ty: &Type) -> Value {
        if is_bool(ty) { self.cast("trunc", &held, ty) } else { held }
    }

    pub fn extract(&mut self, container: &Type, whole: &Value, position: &Value, ty: &Type) -> Value {
        if let Type::Vector(..) = container {
            return self.emit(ty, format!("extractelement {whole}, {position}"));
        }
        let held = self.emit(&stored(ty), format!("extractvalue {whole}, {}", position.name));
        self.unpacked(held, ty)
    }

    pub fn insert(&mut self, container: &Type, whole: &Value, position: &Value, ty: &Type, value: Value) -> Value {
        if let Type::Vector(..) = container {
            return self.emit(container, format!("insertelement {whole}, {value}, {position}"));
        }
        let held = self.packed(value, ty);
        self.emit(container, format!("insertvalue {whole}, {held}, {}", position.name))
    }

    /// Makes a value of its members. A scalar is its own only member.
    pub fn assemble(&mut self, ty: &Type, mut members: Vec<Value>) -> Value {
        if let Type::Scalar(_) = ty {
            return members.remove(0);
        }
        let mut whole = Value::new(self.module.ty(ty), if members.is_empty() { "zeroinitializer" } else { "poison" });
        for ((index, member), value) in (0u32..).zip(ty.members()).zip(members) {
            whole = self.insert(ty, &whole, &Value::i32(index), &member, value);
        }
        whole
    }

    /// The scalars of a scalar, vector or matrix.
    pub fn leaves(&mut self, ty: &Type, value: Value) -> Vec<Value> {
        if let Type::Scalar(_) = ty {
            return vec![value];
        }
        let member = |(index, member): (u32, Type)| {
            let part = self.extract(ty, &value, &Value::i32(index), &member);
            self.leaves(&member, part)
        };
        (0..).zip(ty.members()).flat_map(member).collect()
    }

    /// The scalar, vector or matrix with these scalars.
    pub fn of_leaves(&mut self, ty: &Type, leaves: Vec<Value>) -> Value {
        let members = match *ty {
            Type::Matrix { scalar, rows, .. } => leaves
                .chunks(rows as usize)
                .map(|column| self.assemble(&Type::Vector(scalar, rows), column.to_vec()))
                .collect(),
            _ => leaves,
        };
        self.assemble(ty, members)
    }

    /// A scalar in every lane of `ty`.
    pub fn splat(&mut self, ty: &Type, value: Value) -> Value {
        let Type::Vector(_, components) = *ty else { return value };
        let spelled = self.module.ty(ty);
        let first = self.emit(ty, format!("insertelement {spelled} poison, {value}, i32 0"));
        self.emit(ty, format!("shufflevector {first}, {spelled} poison, <{components} x i32> zeroinitializer"))
    }

    fn swizzle(&mut self, ty: &Type, picks: &[u8], vectors: &[Expr]) -> Value {
        let mut values: Vec<Value> = vectors.iter().map(|vector| self.value(vector)).collect();
        // A shuffle takes two vectors of one length.
        if values[0].ty != values[values.len() - 1].ty {
            let lanes: Vec<Value> =
                vectors.iter().zip(values).flat_map(|(vector, value)| self.leaves(&vector.ty, value)).collect();
            return self.assemble(ty, picks.iter().map(|&pick| lanes[usize::from(pick)].clone()).collect());
        }
        values.resize(2, Value::new(&values[0].ty, "poison"));
        let mask = list(picks.iter().map(|&pick| Value::i32(pick)));
        self.emit(ty, format!("shufflevector {}, <{} x i32> <{mask}>", list(values), picks.len()))
    }
}
