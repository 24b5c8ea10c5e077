//! What each target says in its own way: its entry point, address spaces, ids, barriers and subgroup operations.

use crate::Target;
use crate::function::Printer;
use crate::syntax::{Value, list, suffix};
use diverge_kernel::{Builtin, Class, Construct, Kind, Op, Program, Scalar, Space, Subgroup, Type};

impl Target {
    pub(crate) fn triple(self) -> &'static str {
        match self {
            Target::Spirv => "spirv1.6-unknown-vulkan1.3-compute",
            Target::Amdgpu => "amdgcn-amd-amdhsa",
            Target::Nvptx => "nvptx64-nvidia-cuda",
        }
    }

    pub(crate) fn address_space(self, space: Space) -> u32 {
        match (self, space) {
            (_, Space::Workgroup) => 3,
            (Target::Spirv, Space::Function) => 0,
            (Target::Spirv, Space::Private | Space::Constant) => 10,
            (Target::Spirv, Space::Storage) => 11,
            (Target::Spirv, Space::Uniform) => 12,
            (Target::Amdgpu, Space::Function | Space::Private) => 5,
            (Target::Nvptx, Space::Function | Space::Private) => 0,
            (Target::Amdgpu, Space::Uniform) | (_, Space::Constant) => 4,
            (_, Space::Storage | Space::Uniform) => 1,
        }
    }

    /// The `syncscope` of a workgroup, or of the device.
    pub(crate) fn scope(self, is_workgroup: bool) -> &'static str {
        match (self, is_workgroup) {
            (Target::Nvptx, true) => "block",
            (_, true) => "workgroup",
            (Target::Amdgpu, false) => "agent",
            (_, false) => "device",
        }
    }
}

/// The judge defines other subgroup operations only on operands that a whole subgroup agrees on, and these never.
pub fn depends_on_subgroup_size(program: &Program) -> bool {
    let mut found = false;
    program.walk_exprs(&mut |expr| {
        found |= matches!(expr.kind, Kind::Subgroup(Subgroup::Elect | Subgroup::Reduce(Op::Add | Op::Xor)));
    });
    found
}

impl Printer<'_, '_> {
    /// The entry point's definition, up to its body.
    pub fn entry_head(&mut self) -> String {
        let (program, target) = (self.module.program, self.module.target);
        let size = program.workgroup_size.map(|count| count.to_string()).join(",");
        if target == Target::Spirv {
            return format!("void @main() convergent \"hlsl.shader\"=\"compute\" \"hlsl.numthreads\"=\"{size}\"");
        }
        let restriction = if self.module.spells(Construct::Decorations) { " noalias" } else { "" };
        let parameters = list(program.buffers().map(|(id, _)| {
            let address = self.module.global(id);
            format!("{}{restriction} {}", address.ty, address.name)
        }));
        if target == Target::Nvptx {
            return format!("ptx_kernel void @kernel_main({parameters}) convergent \"nvvm.reqntid\"=\"{size}\"");
        }
        let (count, node): (u32, _) =
            (program.workgroup_size.iter().product(), list(program.workgroup_size.map(Value::i32)));
        let bounds = format!("\"amdgpu-flat-work-group-size\"=\"{count},{count}\"");
        format!(
            "amdgpu_kernel void @kernel_main({parameters}) convergent {bounds} !reqd_work_group_size {}",
            self.module.node(&node)
        )
    }

    fn id(&mut self, name: &str, args: &[Value]) -> Value {
        let call = self.declared("i32", name, args);
        self.hoist("i32", call)
    }

    /// One component of a built-in value.
    pub fn builtin(&mut self, builtin: Builtin, axis: usize) -> Value {
        let (program, target, letter) = (self.module.program, self.module.target, ["x", "y", "z"][axis]);
        let name = match (target, builtin) {
            (Target::Spirv, Builtin::LocalIndex) => return self.id("llvm.spv.flattened.thread.id.in.group", &[]),
            (Target::Spirv, Builtin::LocalId) => "llvm.spv.thread.id.in.group.i32".into(),
            (Target::Spirv, Builtin::GlobalId) => "llvm.spv.thread.id.i32".into(),
            (Target::Spirv, Builtin::WorkgroupId) => "llvm.spv.group.id.i32".into(),
            (Target::Spirv, Builtin::WorkgroupCount) => "llvm.spv.num.workgroups.i32".into(),
            (Target::Amdgpu, Builtin::LocalId) => format!("llvm.amdgcn.workitem.id.{letter}"),
            (Target::Amdgpu, Builtin::WorkgroupId) => format!("llvm.amdgcn.workgroup.id.{letter}"),
            // It has no intrinsic: a runtime leaves it among the kernel's hidden arguments.
            (Target::Amdgpu, Builtin::WorkgroupCount) => return Value::i32(program.workgroup_count[axis]),
            (Target::Nvptx, Builtin::LocalId) => format!("llvm.nvvm.read.ptx.sreg.tid.{letter}"),
            (Target::Nvptx, Builtin::WorkgroupId) => format!("llvm.nvvm.read.ptx.sreg.ctaid.{letter}"),
            (Target::Nvptx, Builtin::WorkgroupCount) => format!("llvm.nvvm.read.ptx.sreg.nctaid.{letter}"),
            (_, Builtin::GlobalId) => {
                let group = self.builtin(Builtin::WorkgroupId, axis);
                return self.plus_local_id(&group, axis);
            }
            (_, Builtin::LocalIndex) => {
                let last = program.workgroup_size.iter().rposition(|&count| count > 1).unwrap_or(0);
                let outermost = self.builtin(Builtin::LocalId, last);
                return (0..last).rev().fold(outermost, |index, axis| self.plus_local_id(&index, axis));
            }
        };
        let axis = [Value::i32(axis as u32)];
        self.id(&name, if target == Target::Spirv { &axis } else { &[] })
    }

    /// `rows` of the workgroup's size along an axis, and this invocation's place along it.
    fn plus_local_id(&mut self, rows: &Value, axis: usize) -> Value {
        let (size, local) = (self.module.program.workgroup_size[axis], self.builtin(Builtin::LocalId, axis));
        let start = self.hoist("i32", format!("mul {rows}, {size}"));
        self.hoist("i32", format!("add {start}, {}", local.name))
    }

    /// Each target's barrier orders buffers as well as workgroup memory.
    pub fn barrier(&mut self) {
        match self.module.target {
            Target::Spirv => drop(self.convergent("void", "llvm.spv.group.memory.barrier.with.group.sync", &[])),
            Target::Nvptx => drop(self.convergent("void", "llvm.nvvm.barrier.cta.sync.aligned.all", &[Value::i32(0)])),
            Target::Amdgpu => {
                self.lines.push("fence syncscope(\"workgroup\") release".into());
                self.convergent("void", "llvm.amdgcn.s.barrier", &[]);
                self.lines.push("fence syncscope(\"workgroup\") acquire".into());
            }
        }
    }

    pub fn subgroup(&mut self, op: Subgroup, ty: &Type, value: Value) -> Value {
        let scalar = ty.scalar().expect("subgroup operations are checked");
        let mut lanes = self.leaves(ty, value);
        for lane in &mut lanes {
            *lane = match op {
                Subgroup::Reduce(op) => self.reduce(op, scalar, lane.clone()),
                Subgroup::AllEqual => self.combine_with_first(Op::Eq, scalar, &Type::BOOL, lane.clone()),
                _ => self.first(scalar, lane.clone()),
            };
        }
        if op != Subgroup::AllEqual {
            return self.assemble(ty, lanes);
        }
        let equal = lanes.into_iter().reduce(|a, b| self.binary("and", &a, &b)).expect("a value has a lane");
        self.reduce(Op::And, Scalar::Bool, equal)
    }

    fn reduce(&mut self, op: Op, scalar: Scalar, value: Value) -> Value {
        let sign = if scalar.class() == Class::Unsigned && matches!(op, Op::Min | Op::Max) { "u" } else { "" };
        let (vote, overload) = (if op == Op::And { "all" } else { "any" }, suffix(&scalar.into()));
        let ty = value.ty.clone();
        match (self.module.target, scalar, op) {
            (Target::Spirv, Scalar::Bool, _) => self.convergent(&ty, &format!("llvm.spv.wave.{vote}"), &[value]),
            (Target::Nvptx, Scalar::Bool, _) => {
                self.convergent(&ty, &format!("llvm.nvvm.vote.{vote}.sync"), &[Value::i32(-1), value])
            }
            (Target::Spirv, _, Op::Min | Op::Max) => {
                self.convergent(&ty, &format!("llvm.spv.wave.reduce.{sign}{op}.{overload}"), &[value])
            }
            (Target::Amdgpu, Scalar::U32 | Scalar::I32, _) => {
                self.convergent(&ty, &format!("llvm.amdgcn.wave.reduce.{sign}{op}.i32"), &[value, Value::i32(0)])
            }
            // The lanes agree, so one other stands for them all.
            _ => self.combine_with_first(op, scalar, &scalar.into(), value),
        }
    }

    fn combine_with_first(&mut self, op: Op, scalar: Scalar, ty: &Type, value: Value) -> Value {
        let first = self.first(scalar, value.clone());
        self.direct(op, scalar.class(), &scalar.into(), ty, &[value, first]).expect("it is one instruction")
    }

    /// The value of the subgroup's first lane, which is active because flow is uniform here.
    fn first(&mut self, scalar: Scalar, value: Value) -> Value {
        let ty = Type::from(scalar);
        if self.module.target == Target::Spirv {
            return self.convergent(
                &value.ty.clone(),
                &format!("llvm.spv.wave.readlane.{}", suffix(&ty)),
                &[value, Value::i32(0)],
            );
        }
        // The other targets move words.
        let bits = Type::from(Scalar::new(Class::Unsigned, scalar.bits()).unwrap_or(scalar));
        let words = Type::numeric(Scalar::U32, scalar.bits().div_ceil(32));
        let [widen, narrow] = if scalar.bits() < 32 { ["zext", "trunc"] } else { ["bitcast"; 2] };
        let value = self.cast("bitcast", &value, &bits);
        let value = self.cast(widen, &value, &words);
        let mut moved = self.leaves(&words, value);
        for word in &mut moved {
            *word = match self.module.target {
                Target::Amdgpu => self.convergent("i32", "llvm.amdgcn.readfirstlane.i32", std::slice::from_ref(word)),
                _ => self.convergent(
                    "i32",
                    "llvm.nvvm.shfl.sync.idx.i32",
                    &[Value::i32(-1), word.clone(), Value::i32(0), Value::i32(31)],
                ),
            };
        }
        let value = self.assemble(&words, moved);
        let value = self.cast(narrow, &value, &bits);
        self.cast("bitcast", &value, &ty)
    }
}
