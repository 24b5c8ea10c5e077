//! Addresses, loads and stores.

use crate::Target;
use crate::function::Printer;
use crate::layout::alignment;
use crate::syntax::{Value, list, pointer_type, stored};
use diverge_kernel::{Construct, Expr, GlobalId, Kind, Scalar, Space, Type};

impl Printer<'_, '_> {
    /// The memory that holds a place, unless it is a promoted variable.
    pub fn memory_of(&self, expr: &Expr) -> Option<Space> {
        self.module.program.space_of(self.function, expr).filter(|_| self.promotion.position(expr.root()).is_none())
    }

    /// Which member a `Member` or `Index` expression chooses.
    pub fn position(&mut self, step: &Expr) -> Value {
        match step.kind {
            Kind::Member(member) => Value::i32(member),
            // LLVM takes an index as signed, so a narrow one is widened first. One that is in bounds fits 32 bits.
            _ => {
                let index = self.value(&step.args[1]);
                self.convert(index, &step.args[1].ty, &Scalar::U32.into())
            }
        }
    }

    pub fn address(&mut self, place: &Expr) -> Value {
        let mut steps: Vec<&Expr> = std::iter::successors(Some(place), |step| step.args.first()).collect();
        let mut from = steps.pop().expect("a place has a root");
        let mut address = match from.kind {
            Kind::Local(local) => self.locals[local.0].clone(),
            Kind::Global(global)
                if self.module.target == Target::Spirv && self.memory_of(from).is_some_and(Space::is_buffer) =>
            {
                let element = steps.pop_if(|_| self.module.elementwise.contains(&global));
                let position = element.map_or(Value::i32(0), |step| self.position(step));
                from = element.unwrap_or(from);
                self.resource(global, position)
            }
            Kind::Global(global) => self.module.global(global),
            _ => unreachable!("programs are checked to have places where places are needed"),
        };
        let mut indices = Vec::new();
        while let Some(step) = steps.pop() {
            indices.push(self.position(step));
            if steps.is_empty() || self.module.spells(Construct::SplitChains) {
                address = self.offset(&address, &from.ty, &std::mem::take(&mut indices));
                from = step;
            }
        }
        address
    }

    /// The address of an element of a SPIR-V buffer that is used element by element, or of any other buffer's one member.
    fn resource(&mut self, id: GlobalId, position: Value) -> Value {
        let (program, global) = (self.module.program, &self.module.program.globals[id.0]);
        let contents = match &global.ty {
            Type::Array(element, _) if self.module.elementwise.contains(&id) => {
                format!("[0 x {}]", self.module.ty(element))
            }
            ty => self.module.ty(&Type::Struct([ty.clone()].into())),
        };
        let (storage_class, is_writable) = if global.space == Space::Uniform { (2, 0) } else { (12, 1) };
        let ty = format!("target(\"spirv.VulkanBuffer\", {contents}, {storage_class}, {is_writable})");
        let binding = program.buffers().take_while(|&(other, _)| other != id).count();
        let name = format!("g{}", id.0);
        self.module.define(format!("@{name} = private constant [{} x i8] c\"{name}\\00\"", name.len() + 1));
        // LLVM works out these overloads and declares them itself.
        let operands = format!("i32 0, i32 {binding}, i32 1, i32 0, ptr @{name}");
        let handle = self.hoist(&ty, format!("call {ty} @llvm.spv.resource.handlefrombinding({operands})"));
        let pointer = pointer_type(self.module.target.address_space(global.space));
        self.raw(&pointer, format!("call {pointer} @llvm.spv.resource.getpointer({handle}, {position})"))
    }

    /// Whether a value moves member by member. Clang moves no whole aggregate, and SPIR-V's back end expects none.
    fn is_split(&self, ty: &Type) -> bool {
        self.module.target == Target::Spirv && ty.as_numeric().is_none() && !self.module.spells(Construct::CopyMemory)
    }

    fn offset(&mut self, address: &Value, ty: &Type, indices: &[Value]) -> Value {
        let indexed = self.module.ty(&stored(ty));
        self.raw(&address.ty, format!("getelementptr inbounds {indexed}, {address}, i32 0, {}", list(indices)))
    }

    pub fn load(&mut self, address: &Value, ty: &Type) -> Value {
        if self.is_split(ty) {
            let member = |(index, member): (u32, Type)| {
                let address = self.offset(address, ty, &[Value::i32(index)]);
                self.load(&address, &member)
            };
            let members = (0..).zip(ty.members()).map(member).collect();
            return self.assemble(ty, members);
        }
        let spelled = self.module.ty(&stored(ty));
        let held = self.raw(&spelled, format!("load {spelled}, {address}, align {}", alignment(ty)));
        self.unpacked(held, ty)
    }

    pub fn store(&mut self, address: &Value, ty: &Type, value: Value) {
        if self.is_split(ty) {
            for (index, member) in (0u32..).zip(ty.members()) {
                let position = Value::i32(index);
                let (part, address) =
                    (self.extract(ty, &value, &position, &member), self.offset(address, ty, &[position]));
                self.store(&address, &member, part);
            }
            return;
        }
        let held = self.packed(value, ty);
        self.lines.push(format!("store {held}, {address}, align {}", alignment(ty)));
    }
}
