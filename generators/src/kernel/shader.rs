//! Whole programs: the dispatch, the globals and the functions.

use super::builder::{Builder, Callee, Context, Source, empty_function};
use diverge_kernel::*;

const LANES: u32 = 32;

impl Builder<'_, '_> {
    pub fn shader(mut self) -> Program {
        self.globals();
        self.workgroup_memory();
        self.functions(|builder, is_entry| {
            let longest = if is_entry { builder.choices.weighted(&[(7, 9), (2, 16), (1, 32)]) } else { 4 };
            let size = builder.choices.between(1, longest);
            let needs_everyone = is_entry && (!builder.exchanges.is_empty() || builder.has(Construct::Subgroup));
            let context = Context { can_return: !needs_everyone, is_uniform: needs_everyone, ..builder.context };
            builder.budget = size;
            Body::Tree(builder.scope(context, |builder| {
                builder.open_function();
                if is_entry {
                    builder.fill_workgroup_memory();
                }
                builder.stmts(size);
                builder.close_function(is_entry)
            }))
        })
    }

    pub fn globals(&mut self) {
        let groups = if self.has(Construct::GridIds) { self.choices.between(1, 2) } else { 1 };
        let height = if groups == 1 && self.has(Construct::GridIds) { 1 << self.choices.below(3) } else { 1 };
        (self.program.workgroup_count, self.program.workgroup_size) =
            ([groups, 1, 1], [LANES / groups / height, height, 1]);
        self.declare_records();
        if self.has(Construct::Uniform) {
            let ty = self.record(4);
            self.readable_global(Space::Uniform, ty);
        }
        for _ in 0..self.count_of(Construct::Table, 2) {
            let ty = self.array_of_any(24);
            self.readable_global(Space::Constant, ty);
        }
        for _ in 0..self.count_of(Construct::Private, 2) {
            let ty = self.any_type();
            self.readable_global(Space::Private, ty);
        }
        for index in 0..self.count_of(Construct::SpecConstant, 3) {
            let scalar = self
                .scalar_where(|scalar| scalar.bits() == 32)
                .filter(|_| !self.choices.chance(20))
                .unwrap_or(Scalar::Bool);
            let bits = self.values(&scalar.into())[0];
            self.program.specs.push(Spec { scalar, bits });
            self.sources.push(Source {
                is_uniform: true,
                ..Source::value(Expr::leaf(scalar.into(), Kind::Spec(SpecId(index as usize))))
            });
        }
        for _ in 0..self.count_of(Construct::Atomic, 2) {
            let ty = Type::array(self.word().into(), 4);
            let (data, op) = (self.values(&ty), self.reduction());
            self.counters.push((self.program.add_global(Space::Storage, ty, Some(data)), op));
        }
        if self.has(Construct::ArrayLength) && self.program.globals[self.input.0].length == Length::Runtime {
            self.sources.push(Source::value(Expr::leaf(Type::U32, Kind::Length(self.input))));
        }
        if self.has(Construct::GridIds) && self.has(Construct::Vector) {
            self.sources
                .extend(self.choices.pick(&Builtin::ALL[1..]).map(|builtin| Source::value(Expr::builtin(builtin))));
        }
    }

    fn count_of(&mut self, feature: Construct, most: u32) -> u32 {
        if self.has(feature) { self.choices.between(1, most) } else { 0 }
    }

    fn reduction(&mut self) -> Op {
        self.choices.weighted(&[(3, Op::Add), (1, Op::Min), (1, Op::Max), (1, Op::And), (1, Op::Or), (1, Op::Xor)])
    }

    fn readable_global(&mut self, space: Space, ty: Type) {
        let data = self.values(&ty);
        let global = self.program.add_global(space, ty, Some(data));
        let is_private = space == Space::Private;
        self.sources.push(Source { is_uniform: !is_private, ..Source::place(self.program.global(global), is_private) });
    }

    fn workgroup_array(&mut self, element: Type) -> GlobalId {
        let global = self.program.add_global(
            Space::Workgroup,
            Type::array(element, self.program.workgroup_size.iter().product()),
            None,
        );
        if self.has(Construct::SpecLength) && self.has(Construct::SpecConstant) {
            self.program.globals[global.0].length = Length::Specialized;
        }
        global
    }

    fn workgroup_memory(&mut self) {
        if !(self.has(Construct::Workgroup) && self.has(Construct::Barrier)) {
            return;
        }
        let element = Some(self.any_type()).filter(|ty| (1..=6).contains(&ty.leaf_count())).unwrap_or(Type::U32);
        let array = self.workgroup_array(element);
        self.exchanges.push(array);
        if self.has(Construct::Atomic) {
            let (element, op) = (self.word().into(), self.reduction());
            let counters = self.workgroup_array(element);
            self.counters.push((counters, op));
        }
    }

    /// This invocation's element of each array of counters in workgroup memory.
    fn own_counters(&self) -> Vec<Expr> {
        let shared =
            self.counters.iter().filter(|(global, _)| self.program.globals[global.0].space == Space::Workgroup);
        shared.map(|&(global, _)| self.program.global(global).index(Expr::builtin(Builtin::LocalIndex))).collect()
    }

    fn fill_workgroup_memory(&mut self) {
        for target in self.own_counters() {
            let value = self.leaf(&target.ty);
            self.push(Stmt::Store { target, value });
        }
        for array in self.exchanges.clone() {
            self.exchange(array, false);
            self.sources.push(Source::place(self.program.global(array), false));
        }
    }

    /// Makes a few functions and then the entry point, each with the body that `body` gives.
    pub fn functions(mut self, mut body: impl FnMut(&mut Self, bool) -> Body) -> Program {
        let most = self.choices.between(1, 3);
        let helpers = self.count_of(Construct::Call, most);
        for index in 0..=helpers {
            let (is_entry, outer_sources) = (index == helpers, self.sources.len());
            (self.context, self.cost) = (Context { trips: 1, ..Context::default() }, 0);
            if !is_entry {
                self.signature();
            }
            self.function.body = body(&mut self, is_entry);
            self.sources.truncate(outer_sources);
            let (function, mut uses_privates) = (std::mem::replace(&mut self.function, empty_function()), false);
            function.walk_exprs(&mut |expr| uses_privates |= matches!(expr.kind, Kind::Global(global) if self.program.globals[global.0].space == Space::Private));
            function.walk_stmts(&mut |stmt| {
                uses_privates |= matches!(stmt, Stmt::Call { function, .. } if self.callees[function.0].uses_privates)
            });
            self.callees.push(Callee { cost: self.cost, is_called: false, uses_privates });
            self.program.functions.push(function);
        }
        self.finish()
    }

    fn signature(&mut self) {
        for _ in 0..self.choices.between(0, 3) {
            let (ty, is_pointer) = (self.any_type(), self.has(Construct::PointerParameter) && self.choices.chance(40));
            let local =
                self.function.add_local(ty, if is_pointer { Role::Pointer(Space::Function) } else { Role::Parameter });
            let expr = self.function.local(local);
            self.sources.push(if is_pointer {
                Source::place(expr, true)
            } else {
                Source { is_unread: true, ..Source::value(expr) }
            });
        }
        self.function.result = self.choices.chance(80).then(|| self.any_type());
    }

    /// Brings this invocation's inputs and a few variables into scope.
    pub fn open_function(&mut self) {
        let is_one_workgroup = self.program.workgroup_count == [1; 3];
        let lane = if is_one_workgroup {
            Expr::builtin(Builtin::LocalIndex)
        } else {
            Expr::builtin(Builtin::GlobalId).member(0)
        };
        // The values of a graph's block are not in scope in the next.
        self.lane = if self.has(Construct::Graph) { lane } else { self.bind(lane) };
        self.sources.push(Source::value(self.lane.clone()));
        let record = self.program.global(self.input).index(self.lane.clone());
        self.sources
            .extend((0..record.ty.member_count()).map(|field| Source::place(record.clone().member(field), false)));
        for _ in 0..self.count_of(Construct::Variable, 2) {
            self.declaration();
        }
    }

    /// Makes what the function computed reach its result or the output, and returns its last statement.
    pub fn close_function(&mut self, is_entry: bool) -> Option<Stmt> {
        if !is_entry {
            return self.function.result.is_some().then(|| self.return_stmt());
        }
        for index in (0..self.callees.len()).rev() {
            if !self.callees[index].is_called {
                self.call(FunctionId(index));
            }
        }
        for counter in self.own_counters() {
            self.push(Stmt::Barrier { storage: false });
            self.observe(counter);
        }
        self.sources.iter_mut().for_each(|source| source.is_unread |= source.is_writable);
        self.observe_unread(0);
        None
    }
}
