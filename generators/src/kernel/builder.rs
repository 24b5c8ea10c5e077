//! A program under construction: what is in scope, and how computed values reach the output.

use super::choices::Choices;
use super::edit;
use arbitrary::Unstructured;
use diverge_kernel::*;

/// Past this many leaves in each invocation's results, further values go unobserved.
const MOST_OUTPUT_LEAVES: usize = 96;

/// Adds one kind of statement.
pub(super) type Maker<B> = fn(&mut B);

/// Something that expressions can read.
pub(super) struct Source {
    pub expr: Expr,
    pub is_place: bool,
    pub is_writable: bool,
    /// Whether it is statically the same for the whole workgroup.
    pub is_uniform: bool,
    /// Whether it holds a computed value that nothing has read.
    pub is_unread: bool,
    pub is_counter: bool,
}

impl Source {
    pub fn value(expr: Expr) -> Source {
        Source { expr, is_place: false, is_writable: false, is_uniform: false, is_unread: false, is_counter: false }
    }

    pub fn place(expr: Expr, is_writable: bool) -> Source {
        Source { is_place: true, is_writable, ..Source::value(expr) }
    }
}

/// What the statements being generated may do.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    pub can_break: bool,
    pub can_continue: bool,
    pub can_return: bool,
    /// Whether the whole workgroup is sure to get here together.
    pub is_uniform: bool,
    /// Whether this is inside a loop's continuing block, which holds no loops.
    pub is_latch: bool,
    pub depth: u32,
    /// How many times the enclosing loops may repeat.
    pub trips: u32,
}

/// What is known of a finished function.
pub(super) struct Callee {
    /// Statements run by one call.
    pub cost: u32,
    pub is_called: bool,
    /// Whether it or a function it calls names a private global.
    pub uses_privates: bool,
}

pub(super) struct Builder<'a, 'b> {
    pub choices: Choices<'a, 'b>,
    pub features: Features,
    pub program: Program,
    pub scalars: Vec<Scalar>,
    pub types: Vec<Type>,
    /// The operations that the features allow, by the class of their operands.
    pub ops: [Vec<Op>; 4],
    pub has_rough_floats: bool,

    pub function: Function,
    pub stmts: Vec<Stmt>,
    pub sources: Vec<Source>,
    pub context: Context,
    /// Whether expressions may read only uniform sources.
    pub only_uniform: bool,
    /// The statements that this function may still get.
    pub budget: u32,
    pub cost: u32,
    pub callees: Vec<Callee>,

    /// This invocation's position in the buffers.
    pub lane: Expr,
    pub input: GlobalId,
    output: GlobalId,
    output_fields: Vec<Type>,
    /// Arrays of counters, each with the one operation that atomics apply to it.
    pub counters: Vec<(GlobalId, Op)>,
    /// Workgroup arrays with an element for each invocation.
    pub exchanges: Vec<GlobalId>,
}

pub(super) fn empty_function() -> Function {
    Function { locals: Vec::new(), result: None, body: Body::Tree(Vec::new()) }
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(bytes: &'a mut Unstructured<'b>, features: Features) -> Self {
        let mut choices = Choices(bytes);
        let allowed = |class| {
            Op::ALL.iter().copied().filter(|&op| op.takes(class) && features.has(Feature::op(op, class))).collect()
        };
        let spelling = features.iter().filter(|feature| feature.is_spelling()).collect();
        let mut builder = Builder {
            has_rough_floats: choices.chance(50),
            choices,
            features,
            program: Program { spelling, functions: Vec::new(), ..Program::default() },
            scalars: Vec::new(),
            types: Vec::new(),
            ops: Class::ALL.map(allowed),
            function: empty_function(),
            stmts: Vec::new(),
            sources: Vec::new(),
            context: Context::default(),
            only_uniform: false,
            budget: 0,
            cost: 0,
            callees: Vec::new(),
            lane: Expr::u32(0),
            input: GlobalId(0),
            output: GlobalId(1),
            output_fields: Vec::new(),
            counters: Vec::new(),
            exchanges: Vec::new(),
        };
        builder.choose_types();
        builder
    }

    pub fn has(&self, feature: impl Into<Feature>) -> bool {
        self.features.has(feature)
    }

    pub fn allows(&self, op: Op, scalar: Scalar) -> bool {
        op.accepts(scalar) && self.features.contains(Features::of_operation(op, scalar))
    }

    pub fn invocations(&self) -> u32 {
        self.program.workgroup_size.iter().chain(&self.program.workgroup_count).product()
    }

    /// Declares the input and output buffers. The output's type is settled by `finish`.
    pub fn declare_records(&mut self) {
        let (record, count) = (self.record(5), self.invocations());
        let inputs = Type::array(record, count);
        let data = self.values(&inputs);
        self.input = self.program.add_global(Space::Storage, inputs, Some(data));
        self.output = self.program.add_global(Space::Storage, Type::U32, None);
        for global in [self.input, self.output] {
            if self.has(Construct::RuntimeArray) && self.choices.chance(70) {
                self.program.globals[global.0].length = Length::Runtime;
            }
        }
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.cost += self.context.trips;
        self.stmts.push(stmt);
    }

    /// Computes a value here and gives it a name.
    pub fn bind(&mut self, expr: Expr) -> Expr {
        let local = self.function.add_local(expr.ty.clone(), Role::Value);
        self.push(Stmt::Let(local, expr));
        self.function.local(local)
    }

    /// Puts a computed value in scope, where something is sure to read it.
    pub fn offer(&mut self, value: Expr) {
        self.sources.push(Source { is_unread: true, ..Source::value(value) });
    }

    pub fn variable(&mut self, ty: Type, first: Option<Leaves>) -> Expr {
        let local = self.function.add_local(ty, Role::Variable(first));
        self.function.local(local)
    }

    /// Stores a value in a field of its own in this invocation's results.
    pub fn observe(&mut self, value: Expr) {
        if self.output_fields.iter().map(Type::leaf_count).sum::<usize>() >= MOST_OUTPUT_LEAVES {
            return;
        }
        let Some(mut value) = self.storable(value) else { return };
        let record =
            Expr { ty: Type::U32, kind: Kind::Index, args: vec![self.program.global(self.output), self.lane.clone()] };
        let target =
            Expr { ty: value.ty.clone(), kind: Kind::Member(self.output_fields.len() as u32), args: vec![record] };
        self.output_fields.push(value.ty.clone());
        if self.context.trips > 1 && value.ty.as_numeric().is_some() {
            // Adding keeps what earlier iterations computed.
            value = Expr::op(Op::Add, [target.clone(), value]);
        }
        self.push(Stmt::Store { target, value });
    }

    /// The value in a type that a buffer can hold, or `None` once its members have been observed in its place.
    fn storable(&mut self, value: Expr) -> Option<Expr> {
        if self.is_storable(&value.ty) {
            return Some(value);
        }
        // What is too wide for a buffer is stored in two parts.
        if let Type::Scalar(scalar) = value.ty
            && scalar.bits() == 64
        {
            if scalar.is_integer() {
                self.observe(Expr::op(Op::Shr, [value.clone(), Expr::u32(32)]).cast(Op::Convert, Type::U32));
            }
            let half = if scalar.is_integer() { Scalar::U32 } else { Scalar::F32 };
            return self.features.contains(Features::of_scalar(half)).then(|| value.cast(Op::Convert, half.into()));
        }
        let widened = edit::storable(value.clone()).filter(|widened| self.is_storable(&widened.ty));
        if widened.is_none() {
            (0..value.ty.member_count()).for_each(|member| self.observe(value.clone().member(member)));
        }
        widened
    }

    /// Observes what was computed but not read among the sources from `first` on.
    pub fn observe_unread(&mut self, first: usize) {
        for index in first..self.sources.len() {
            if std::mem::take(&mut self.sources[index].is_unread) {
                self.observe(self.sources[index].expr.clone());
            }
        }
    }

    /// Runs `fill` in a scope of its own and returns the statements that it made, then `last` if there is one.
    pub fn scope(&mut self, context: Context, fill: impl FnOnce(&mut Self) -> Option<Stmt>) -> Vec<Stmt> {
        let (outer_stmts, outer_context) =
            (std::mem::take(&mut self.stmts), std::mem::replace(&mut self.context, context));
        let outer_sources = self.sources.len();
        let last = fill(self);
        self.observe_unread(outer_sources);
        self.stmts.extend(last);
        self.sources.truncate(outer_sources);
        self.context = outer_context;
        std::mem::replace(&mut self.stmts, outer_stmts)
    }

    pub fn finish(mut self) -> Program {
        if self.output_fields.is_empty() {
            self.output_fields.push(Type::U32);
        }
        let record = Type::Struct(std::mem::take(&mut self.output_fields).into());
        let (output, records) = (Kind::Global(self.output), Type::array(record.clone(), self.invocations()));
        self.program.rewrite_exprs(&mut |expr| {
            if expr.kind == Kind::Index && expr.args[0].kind == output {
                (expr.ty, expr.args[0].ty) = (record.clone(), records.clone());
            }
        });
        // Results start as something other than zero, so that a dropped store shows.
        let first = Expr::number(&record, 77.0).as_literal().unwrap_or_default().repeat(self.invocations() as usize);
        let global = &mut self.program.globals[self.output.0];
        (global.ty, global.data) = (records, Some(first.into()));
        self.program
    }
}
