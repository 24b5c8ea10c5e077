//! A thin layer over LLVM's builder, in which a value is a vector with one element for each lane unless it says so.
//!
//! A vector of bools has 32 equal bits in each lane. LLVM would pack a long vector of single bits into bytes, and
//! unpack it again for every use.

use diverge_kernel::{Class, Scalar};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::{BasicType, BasicTypeEnum, VectorType};
use inkwell::values::{BasicValue, BasicValueEnum, FastMathFlags, FunctionValue, PointerValue, VectorValue};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};

pub(super) use inkwell::values::InstructionOpcode as Opcode;

pub(super) type Value<'c> = BasicValueEnum<'c>;

/// The builder only fails when it is misused.
#[track_caller]
pub(super) fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("the builder has a position and well-typed operands")
}

pub(super) struct Simd<'a, 'c> {
    pub context: &'c Context,
    pub module: &'a Module<'c>,
    pub builder: Builder<'c>,
    pub function: FunctionValue<'c>,
    /// Adds to the function's first block, which runs once and goes on to the second when the function is done.
    pub prologue: Builder<'c>,
    pub lanes: u32,
}

impl<'a, 'c> Simd<'a, 'c> {
    pub fn new(context: &'c Context, module: &'a Module<'c>, function: FunctionValue<'c>, lanes: u32) -> Self {
        let (builder, prologue) = (context.create_builder(), context.create_builder());
        let [first, second] = [(); 2].map(|()| context.append_basic_block(function, ""));
        prologue.position_at_end(first);
        prologue.position_before(&built(prologue.build_unconditional_branch(second)));
        builder.position_at_end(second);
        Simd { context, module, builder, function, prologue, lanes }
    }

    /// Emits into the prologue.
    pub fn once<T>(&mut self, emit: impl FnOnce(&Self) -> T) -> T {
        std::mem::swap(&mut self.builder, &mut self.prologue);
        let result = emit(self);
        std::mem::swap(&mut self.builder, &mut self.prologue);
        result
    }

    pub fn element(&self, scalar: Scalar) -> BasicTypeEnum<'c> {
        match (scalar.class(), scalar.bits()) {
            (Class::Float, 16) => self.context.f16_type().into(),
            (Class::Float, 32) => self.context.f32_type().into(),
            (Class::Float, _) => self.context.f64_type().into(),
            (_, 1) => self.context.bool_type().into(),
            (_, 8) => self.context.i8_type().into(),
            (_, 16) => self.context.i16_type().into(),
            (_, 32) => self.context.i32_type().into(),
            _ => self.context.i64_type().into(),
        }
    }

    pub fn vector(&self, scalar: Scalar) -> BasicTypeEnum<'c> {
        match self.element(if scalar == Scalar::Bool { Scalar::U32 } else { scalar }) {
            BasicTypeEnum::FloatType(float) => float.vec_type(self.lanes).into(),
            integer => integer.into_int_type().vec_type(self.lanes).into(),
        }
    }

    pub fn pointer(&self) -> BasicTypeEnum<'c> {
        self.context.ptr_type(AddressSpace::default()).into()
    }

    /// One number, not a vector.
    pub fn single(&self, scalar: Scalar, bits: u64) -> Value<'c> {
        let integer = self.element(unsigned(scalar)).into_int_type().const_int(bits & scalar.mask(), false);
        self.cast(Opcode::BitCast, integer.into(), self.element(scalar))
    }

    pub fn constant(&self, scalar: Scalar, bits: u64) -> Value<'c> {
        let (scalar, bits) =
            if scalar == Scalar::Bool { (Scalar::U32, (bits & 1).wrapping_neg()) } else { (scalar, bits) };
        VectorType::const_vector(&vec![self.single(scalar, bits); self.lanes as usize]).into()
    }

    pub fn number(&self, scalar: Scalar, number: f64) -> Value<'c> {
        self.constant(scalar, scalar.encode(number))
    }

    /// The `u32` position of each lane.
    pub fn positions(&self) -> Value<'c> {
        VectorType::const_vector(&(0..self.lanes).map(|lane| self.single(Scalar::U32, lane.into())).collect::<Vec<_>>())
            .into()
    }

    pub fn splat(&self, scalar: Scalar, single: Value<'c>) -> Value<'c> {
        let empty = self.vector(scalar).into_vector_type().get_poison();
        let first = built(self.builder.build_insert_element(empty, single, self.context.i32_type().const_zero(), ""));
        built(self.builder.build_shuffle_vector(first, empty, self.constant(Scalar::U32, 0).into_vector_value(), ""))
            .into()
    }

    pub fn binary(&self, opcode: Opcode, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        built(self.builder.build_binop(opcode, a, b, ""))
    }

    /// Lets the code generator fuse a float operation with its neighbour.
    pub fn contractible(&self, value: Value<'c>) -> Value<'c> {
        if let Some(instruction) = value.as_instruction_value() {
            let _ = instruction.set_fast_math_flags(FastMathFlags::AllowContract);
        }
        value
    }

    pub fn cast(&self, opcode: Opcode, value: Value<'c>, to: BasicTypeEnum<'c>) -> Value<'c> {
        if value.get_type() == to { value } else { built(self.builder.build_cast(opcode, value, to, "")) }
    }

    pub fn reinterpret(&self, value: Value<'c>, to: Scalar) -> Value<'c> {
        self.cast(Opcode::BitCast, value, self.vector(to))
    }

    /// Compares two vectors, or two single integers.
    pub fn compare(&self, predicate: IntPredicate, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        match (a, b) {
            (Value::IntValue(a), Value::IntValue(b)) => {
                built(self.builder.build_int_compare(predicate, a, b, "")).into()
            }
            _ => self.widen(built(self.builder.build_int_compare(
                predicate,
                a.into_vector_value(),
                b.into_vector_value(),
                "",
            ))),
        }
    }

    pub fn order(&self, predicate: FloatPredicate, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.widen(built(self.builder.build_float_compare(predicate, a.into_vector_value(), b.into_vector_value(), "")))
    }

    fn widen(&self, bits: VectorValue<'c>) -> Value<'c> {
        self.cast(Opcode::SExt, bits.into(), self.vector(Scalar::Bool))
    }

    /// A mask with one bit for each lane, as LLVM takes it.
    pub fn narrow(&self, mask: Value<'c>) -> VectorValue<'c> {
        let zeros = self.constant(Scalar::U32, 0).into_vector_value();
        built(self.builder.build_int_compare(IntPredicate::SLT, mask.into_vector_value(), zeros, ""))
    }

    pub fn select(&self, mask: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        built(self.builder.build_select(self.narrow(mask), then, otherwise, ""))
    }

    pub fn and_not(&self, mask: Value<'c>, removed: Value<'c>) -> Value<'c> {
        self.binary(Opcode::And, mask, self.binary(Opcode::Xor, removed, self.constant(Scalar::Bool, 1)))
    }

    /// A mask as one `u64`.
    pub fn bits(&self, mask: Value<'c>) -> Value<'c> {
        let lanes = std::num::NonZero::new(self.lanes).and_then(|lanes| self.context.custom_width_int_type(lanes).ok());
        let packed =
            self.cast(Opcode::BitCast, self.narrow(mask).into(), lanes.expect("there are 1 to 64 lanes").into());
        self.cast(Opcode::ZExt, packed, self.element(Scalar::U64))
    }

    /// One bool: whether any lane of a mask is on.
    pub fn any(&self, mask: Value<'c>) -> Value<'c> {
        self.compare(IntPredicate::NE, self.intrinsic("llvm.vector.reduce.or", &[mask]), self.single(Scalar::U32, 0))
    }

    /// Calls an intrinsic that is overloaded on its first argument.
    pub fn intrinsic(&self, name: &str, args: &[Value<'c>]) -> Value<'c> {
        self.overloaded(name, &[args[0].get_type()], args)
    }

    pub fn overloaded(&self, name: &str, types: &[BasicTypeEnum<'c>], args: &[Value<'c>]) -> Value<'c> {
        self.call(self.declaration(name, types), args)
    }

    fn declaration(&self, name: &str, types: &[BasicTypeEnum<'c>]) -> FunctionValue<'c> {
        let function = Intrinsic::find(name).and_then(|intrinsic| intrinsic.get_declaration(self.module, types));
        function.expect("LLVM 22 has this intrinsic")
    }

    pub fn call(&self, function: FunctionValue<'c>, args: &[Value<'c>]) -> Value<'c> {
        let args: Vec<_> = args.iter().map(|&arg| arg.into()).collect();
        built(self.builder.build_call(function, &args, "")).try_as_basic_value().unwrap_basic()
    }

    /// Calls a function of the runtime. Marking a call as rare keeps the spills around it off the usual path.
    pub fn call_host(&self, address: usize, args: &[Value<'c>], has_result: bool, is_rare: bool) -> Option<Value<'c>> {
        let types: Vec<_> = args.iter().map(|arg| arg.get_type().into()).collect();
        let ty = if has_result {
            self.context.i64_type().fn_type(&types, false)
        } else {
            self.context.void_type().fn_type(&types, false)
        };
        let callee = self.cast(Opcode::IntToPtr, self.single(Scalar::U64, address as u64), self.pointer());
        let args: Vec<_> = args.iter().map(|&arg| arg.into()).collect();
        let call = built(self.builder.build_indirect_call(ty, callee.into_pointer_value(), &args, ""));
        if is_rare {
            let cold = self.context.create_enum_attribute(Attribute::get_named_enum_kind_id("cold"), 0);
            call.add_attribute(AttributeLoc::Function, cold);
        }
        call.try_as_basic_value().basic()
    }

    /// A place on the stack.
    pub fn place(&self, ty: BasicTypeEnum<'c>) -> PointerValue<'c> {
        built(self.prologue.build_alloca(ty, ""))
    }

    /// A place on the stack that holds `first` when the function starts.
    pub fn variable(&self, first: Value<'c>) -> PointerValue<'c> {
        let place = self.place(first.get_type());
        built(self.prologue.build_store(place, first));
        place
    }

    pub fn load(&self, ty: BasicTypeEnum<'c>, place: PointerValue<'c>) -> Value<'c> {
        built(self.builder.build_load(ty, place, ""))
    }

    pub fn store(&self, place: PointerValue<'c>, value: Value<'c>) {
        built(self.builder.build_store(place, value));
    }

    /// Loads a vector from a buffer, where it need not be aligned.
    pub fn load_packed(&self, scalar: Scalar, place: PointerValue<'c>) -> Value<'c> {
        let value = self.load(self.vector(scalar), place);
        let _ = value.as_instruction_value().map(|load| load.set_alignment(1));
        value
    }

    pub fn store_packed(&self, place: PointerValue<'c>, value: Value<'c>) {
        let _ = built(self.builder.build_store(place, value)).set_alignment(1);
    }

    /// Other threads see such a store only after a [`fence`](Self::fence).
    pub fn store_uncached(&self, place: PointerValue<'c>, value: Value<'c>, alignment: u32) {
        let (store, yes) = (built(self.builder.build_store(place, value)), self.single(Scalar::U32, 1));
        let _ = store.set_alignment(alignment);
        let _ = store.set_metadata(self.context.metadata_node(&[yes.into()]), self.context.get_kind_id("nontemporal"));
    }

    pub fn fence(&self) {
        built(self.builder.build_fence(inkwell::AtomicOrdering::SequentiallyConsistent, false, ""));
    }

    /// Asks for the line at some distance from `place`, which need not exist.
    pub fn prefetch(&self, place: PointerValue<'c>, bytes: u64) {
        let ahead = self.offset(Scalar::U8, place, self.single(Scalar::U64, bytes));
        let [for_reading, in_all_caches, data] = [0, 3, 1].map(|flag| self.single(Scalar::U32, flag).into());
        let prefetch = self.declaration("llvm.prefetch", &[self.pointer()]);
        built(self.builder.build_call(prefetch, &[ahead.into(), for_reading, in_all_caches, data], ""));
    }

    /// The address of an element. With a vector of indices, a vector of addresses.
    pub fn offset(&self, scalar: Scalar, start: PointerValue<'c>, index: Value<'c>) -> Value<'c> {
        use inkwell::llvm_sys::core::LLVMBuildGEP2;
        use inkwell::types::AsTypeRef;
        use inkwell::values::AsValueRef;
        let (ty, mut index) = (self.element(scalar).as_type_ref(), index.as_value_ref());
        #[expect(unsafe_code)]
        // SAFETY: one index into an array of scalars is valid for any pointer. inkwell has no form for vectors.
        unsafe {
            Value::new(LLVMBuildGEP2(self.builder.as_mut_ptr(), ty, start.as_value_ref(), &mut index, 1, c"".as_ptr()))
        }
    }

    pub fn block(&self) -> BasicBlock<'c> {
        self.context.append_basic_block(self.function, "")
    }

    /// Ends the current block with a jump to `next`, and goes on there.
    pub fn enter(&self, next: BasicBlock<'c>) {
        built(self.builder.build_unconditional_branch(next));
        self.builder.position_at_end(next);
    }

    /// Jumps to `target` if a single bool holds, and goes on in a new block.
    pub fn jump_if(&self, condition: Value<'c>, target: BasicBlock<'c>) {
        let next = self.block();
        built(self.builder.build_conditional_branch(condition.into_int_value(), target, next));
        self.builder.position_at_end(next);
    }

    /// What one of two pieces of code gives, by a single bool.
    pub fn either(
        &self,
        condition: Value<'c>,
        then: impl FnOnce() -> Value<'c>,
        otherwise: impl FnOnce() -> Value<'c>,
    ) -> Value<'c> {
        let [first, second, join] = [(); 3].map(|()| self.block());
        built(self.builder.build_conditional_branch(condition.into_int_value(), first, second));
        let leave = |value: Value<'c>| {
            let last = self.builder.get_insert_block().expect("the builder has a position");
            self.enter(join);
            (value, last)
        };
        self.builder.position_at_end(first);
        let (then, first) = leave(then());
        self.builder.position_at_end(second);
        let (otherwise, second) = leave(otherwise());
        let phi = built(self.builder.build_phi(then.get_type().as_basic_type_enum(), ""));
        phi.add_incoming(&[(&then, first), (&otherwise, second)]);
        phi.as_basic_value()
    }
}

/// The unsigned type of the same size, or bool.
pub(super) fn unsigned(scalar: Scalar) -> Scalar {
    Scalar::new(Class::Unsigned, scalar.bits()).unwrap_or(scalar)
}
