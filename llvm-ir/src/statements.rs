//! The statements inside a block, and calls of intrinsics.

use crate::Target;
use crate::function::Printer;
use crate::layout::{alignment, size};
use crate::syntax::{Value, list};
use diverge_kernel::{Construct, Expr, FunctionId, Kind, Op, Role, Scalar, Space, Stmt};

impl Printer<'_, '_> {
    pub fn stmt(&mut self, stmt: &Stmt) {
        let result = match stmt {
            Stmt::Let(_, expr) => self.value(expr),
            Stmt::Store { target, value } => return self.assignment(target, value),
            Stmt::Call { function, args, .. } => self.call(*function, args),
            // Combining a subgroup's values first is the back end's own optimization.
            Stmt::Atomic { op, target, value, .. } => self.atomic(*op, target, value),
            Stmt::Barrier { .. } => return self.barrier(),
            _ => unreachable!("blocks hold only straight statements"),
        };
        if let Some(local) = stmt.defined() {
            self.locals[local.0] = result;
        }
    }

    fn assignment(&mut self, target: &Expr, value: &Expr) {
        let is_copy = target.ty.is_aggregate() && self.memory_of(target).is_some() && self.memory_of(value).is_some();
        // SPIR-V's buffers have types of their own, which one copy cannot mix with others.
        if is_copy && self.module.spells(Construct::CopyMemory) && self.module.target != Target::Spirv {
            return self.copy(target, value);
        }
        let value = self.value(value);
        if self.memory_of(target).is_some() {
            let address = self.address(target);
            self.store(&address, &target.ty, value);
        } else {
            self.assign(target, value);
        }
    }

    /// Two places of one type are the same or lie apart, which is what `memcpy` asks.
    fn copy(&mut self, target: &Expr, source: &Expr) {
        let spaces = [target, source]
            .map(|place| self.module.target.address_space(self.memory_of(place).expect("it is in memory")));
        let name = format!("llvm.memcpy.p{}.p{}.i32", spaces[0], spaces[1]);
        let [from, to] = [source, target].map(|place| self.address(place));
        self.module.declare(format!("declare void @{name}({}, {}, i32, i1)", to.ty, from.ty));
        let [to, from] =
            [to, from].map(|address| format!("{} align {} {}", address.ty, alignment(&target.ty), address.name));
        self.lines.push(format!("call void @{name}({to}, {from}, i32 {}, i1 false)", size(&target.ty)));
    }

    /// Stores into a promoted variable or a part of one.
    fn assign(&mut self, target: &Expr, value: Value) {
        if let Kind::Local(local) = target.kind {
            self.locals[local.0] = value;
            return;
        }
        let (container, whole) = (&target.args[0], self.value(&target.args[0]));
        let position = self.position(target);
        let updated = self.insert(&container.ty, &whole, &position, &target.ty, value);
        self.assign(container, updated);
    }

    fn call(&mut self, function: FunctionId, args: &[Expr]) -> Value {
        let (callee, is_spirv) = (&self.module.program.functions[function.0], self.module.target == Target::Spirv);
        let (mut operands, mut copies) = (Vec::new(), Vec::new());
        for (arg, (_, parameter)) in args.iter().zip(callee.parameters()) {
            operands.push(match arg.kind {
                _ if parameter.role == Role::Parameter => self.value(arg),
                // SPIR-V passes only whole local variables. Other places go through a copy, as `inout` arguments do.
                Kind::Global(_) | Kind::Member(_) | Kind::Index if is_spirv => {
                    let (place, name) = (self.address(arg), self.fresh("").name);
                    let (copy, value) = (self.alloca(name, &arg.ty), self.load(&place, &arg.ty));
                    self.store(&copy, &arg.ty, value);
                    copies.push((place, copy.clone(), &arg.ty));
                    copy
                }
                _ => self.address(arg),
            });
        }
        operands.extend(self.passed_globals(function.0).into_iter().map(|global| self.module.global(global)));
        let ty = callee.result.as_ref().map_or("void".into(), |ty| self.module.ty(ty));
        let convention = if is_spirv { "spir_func " } else { "" };
        let result =
            self.called(&ty, format!("call {convention}{ty} @f{}({}){}", function.0, list(operands), self.bundle()));
        for (place, copy, ty) in copies {
            let value = self.load(&copy, ty);
            self.store(&place, ty, value);
        }
        result
    }

    fn atomic(&mut self, op: Op, target: &Expr, value: &Expr) -> Value {
        let scalar = target.ty.scalar().unwrap_or(Scalar::U32);
        let prefix = match op {
            _ if scalar.is_float() => "f",
            Op::Min | Op::Max if !scalar.is_signed() => "u",
            _ => "",
        };
        let scope = self.module.target.scope(self.memory_of(target) == Some(Space::Workgroup));
        let (value, address) = (self.value(value), self.address(target));
        self.emit(&target.ty, format!("atomicrmw {prefix}{op} {address}, {value} syncscope(\"{scope}\") monotonic"))
    }

    fn called(&mut self, ty: &str, call: String) -> Value {
        if ty != "void" {
            return self.raw(ty, call);
        }
        self.lines.push(call);
        Value::default()
    }

    fn bundle(&self) -> String {
        self.tokens.last().map_or(String::new(), |(_, token)| format!(" [ \"convergencectrl\"({token}) ]"))
    }

    /// Declares an intrinsic, and gives the text of a call.
    pub fn declared(&mut self, ty: &str, name: &str, args: &[Value]) -> String {
        self.module.declare(format!("declare {ty} @{name}({})", list(args.iter().map(|arg| &arg.ty))));
        format!("call {ty} @{name}({})", list(args))
    }

    pub fn intrinsic(&mut self, ty: &str, name: &str, args: &[Value]) -> Value {
        let call = self.declared(ty, name, args);
        self.called(ty, call)
    }

    /// Calls an intrinsic that invocations take part in together.
    pub fn convergent(&mut self, ty: &str, name: &str, args: &[Value]) -> Value {
        let call = self.declared(ty, name, args) + &self.bundle();
        self.called(ty, call)
    }
}
